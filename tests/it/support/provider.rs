//! A summarising provider on loopback, whose replies a test chooses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
}

#[derive(Debug, Clone)]
pub enum Reply {
    Http {
        status: u16,
        headers: String,
        body: String,
    },
    Dropped,
    /// Holds the connection until the client closes it.
    Silent,
}

impl Reply {
    pub fn status(status: u16, body: Value) -> Self {
        Self::Http { status, headers: String::new(), body: body.to_string() }
    }

    /// A chat completion with this choice.
    pub fn choice(choice: Value) -> Self {
        Self::status(200, json!({"choices": [choice]}))
    }

    pub fn summary(text: &str) -> Self {
        Self::choice(json!({"message": {"content": text}, "finish_reason": "stop"}))
    }

    pub fn header(mut self, line: &str) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            *headers += &format!("{line}\r\n");
        }
        self
    }
}

pub struct Provider {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Provider {
    /// `answer` gets each request with its number, from 0.
    pub fn start(answer: impl Fn(usize, &Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let provider = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), seen: Arc::default() };
        let seen = provider.seen.clone();
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let seen = seen.clone();
                let answer = answer.clone();
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    let mut seen = seen.lock().unwrap();
                    let number = seen.len();
                    seen.push(request.clone());
                    drop(seen);
                    send(stream, answer(number, &request)).ok()
                });
            }
        });
        provider
    }

    /// Gives these replies in order, and the last one from then on.
    pub fn scripted(replies: Vec<Reply>) -> Self {
        Self::start(move |number, _| replies[number.min(replies.len() - 1)].clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some(Request { head, body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn send(mut stream: TcpStream, reply: Reply) -> std::io::Result<()> {
    match reply {
        Reply::Http { status, headers, body } => {
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
            )
        }
        Reply::Dropped => Ok(()),
        Reply::Silent => stream.read(&mut [0]).map(drop),
    }
}
