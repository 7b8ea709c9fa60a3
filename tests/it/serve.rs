//! The routes, over real HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::bands::long;
use crate::support::claude::{self, Log};
use crate::support::copilot::{self, WORKSPACE, chat, request};
use crate::support::{Home, Running, column, events, files_below, number, text};

struct Server {
    address: String,
    _process: Running,
}

impl Server {
    fn start(home: &Home) -> Self {
        let mut command = home.command(&["serve", "--port", "0", "--token", "secret"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let first = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        assert!(first.starts_with("http://127.0.0.1:"), "{first}");
        Self { address: first["http://".len()..].to_owned(), _process: Running(child) }
    }

    fn raw(&self, line: &str, headers: &str, body: &str) -> (u16, Value) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(format!("{line} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n{body}").as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap())
    }

    fn admitted(&self) -> String {
        format!("Host: {}\r\nAuthorization: Bearer secret\r\n", self.address)
    }

    fn get(&self, route: &str) -> (u16, Value) {
        self.raw(&format!("GET {route}"), &self.admitted(), "")
    }

    fn post(&self, route: &str, body: Value) -> (u16, Value) {
        let body = body.to_string();
        self.raw(&format!("POST {route}"), &format!("{}Content-Length: {}\r\n", self.admitted(), body.len()), &body)
    }

    fn clone_chat(&self, options: Value) -> (u16, Value) {
        self.post(
            "/api/copilot/clone",
            json!({"sessionId": copilot::ID, "workspaceHash": WORKSPACE, "options": options}),
        )
    }
}

fn code((status, body): (u16, Value)) -> String {
    format!("{status} {}", text(&body["error"]["code"]))
}

#[test]
fn projects_sessions_and_turns_are_what_the_commands_give() {
    let home = Home::new();
    let server = Server::start(&home);
    assert_eq!(code(server.get("/api/copilot/projects")), "503 SOURCE_UNAVAILABLE");
    copilot::workspace(&home, "empty", r#"{"folder":"file:///z"}"#);
    copilot::store_as(&home, "broken.json", "{");
    // A path is reported as it was given, so these get the system's own separators, as the server's have.
    let chat: std::path::PathBuf = copilot::store(&home, &copilot::working(2)).components().collect();
    let session: std::path::PathBuf = Log::working(3).store(&home).components().collect();
    for (api, source, project) in [("/api/copilot", "copilot", WORKSPACE), ("/api", "claude", "-home-dev-app")] {
        assert_eq!(server.get(&format!("{api}/projects")), (200, home.json(&["projects", "--source", source])));
        let listed = home.json(&["sessions", "--source", source, "--project", project]);
        assert_eq!(column(&listed["sessions"], "source"), json!([source]));
        assert_eq!(server.get(&format!("{api}/projects/{project}/sessions")), (200, listed));
        assert_eq!(code(server.get(&format!("{api}/projects/nope/sessions"))), "404 NOT_FOUND");
    }
    assert_eq!(server.get("/api/copilot/projects/empty/sessions").1["sessions"], json!([]));
    assert_eq!(server.get(&format!("/api/session/{}/turns", claude::ID)), (200, home.show(&session)));
    assert_eq!(server.get(&format!("/api/session/{}/turns?source=copilot", copilot::ID)), (200, home.show(&chat)));
    assert_eq!(code(server.get("/api/session/nope/turns")), "404 NOT_FOUND");
}

#[test]
fn a_log_of_events_is_listed_and_cloned_through_the_copilot_routes() {
    let home = Home::new();
    events::Events::working(2).store(&home);
    let server = Server::start(&home);
    let project = server.get("/api/copilot/projects").1["projects"][0]["folder"].take();
    let listed = server.get(&format!("/api/copilot/projects/{}/sessions", text(&project))).1;
    assert_eq!(column(&listed["sessions"], "sessionId"), json!([events::ID]));
    let asked = json!({"sessionId": events::ID, "workspaceHash": project, "options": {"removeToolCalls": true}});
    let (status, answer) = server.post("/api/copilot/clone", asked);
    assert!(status == 200 && number(&answer["stats"]["removedTokens"]) > 100, "{answer}");
    events::assert_sound(text(&answer["sessionPath"]).as_ref());
}

#[test]
fn a_chat_is_cloned_with_the_options_of_the_route() {
    let home = Home::new();
    copilot::store(&home, &chat((0..4).map(|n| request(&long(&format!("q{n}")), &long(&format!("a{n}"))))));
    let server = Server::start(&home);
    let bands =
        json!([{"start": 0, "end": 50, "level": "heavy-compress"}, {"start": 50, "end": 75, "level": "compress"}]);
    let (status, answer) =
        server.clone_chat(json!({"compressionBands": bands, "debugLog": true, "writeToDisk": false}));
    assert_eq!((status, &answer["success"], &answer["writtenToDisk"]), (200, &json!(true), &json!(false)));
    assert_eq!(answer["stats"]["compression"]["messagesCompressed"], 6);
    assert!(number(&answer["stats"]["compression"]["reductionPercent"]) > 65);
    assert!(std::fs::read_to_string(text(&answer["debugLogPath"])).unwrap().contains("src/q0.rs"));

    let (_, answer) = server.clone_chat(json!({"compressPercent": 50}));
    assert!(answer["stats"]["removedTurns"] == 2 && answer["stats"].get("compression").is_none(), "{answer}");
    assert_eq!(home.show(text(&answer["sessionPath"]).as_ref())["session"]["turnCount"], 2);

    for band in [json!({"start": 50, "end": 30, "level": "compress"}), json!({"start": 0, "end": 9, "level": "x"})] {
        assert_eq!(code(server.clone_chat(json!({"compressionBands": [band]}))), "400 INVALID_REQUEST");
    }
    assert_eq!(code(server.post("/api/copilot/clone", json!({"sessionId": copilot::ID}))), "400 INVALID_REQUEST");
    assert_eq!(code(server.clone_chat(json!({"fit": 5}))), "422 CANNOT_FIT");
    home.write("vscode/code.lock", std::process::id().to_string());
    assert_eq!(code(server.clone_chat(json!({}))), "409 VSCODE_LOCKED");
}

#[test]
fn a_key_that_has_no_effect_is_named() {
    let home = Home::new();
    Log::working(2).store(&home);
    let server = Server::start(&home);
    let band = json!({"start": 0, "end": 50, "level": "compress", "target": 5});
    let options = json!({"dryRun": true, "compressionBands": [band]});
    let (status, answer) = server.post("/api/clone", json!({"sessionId": claude::ID, "fit": 9, "options": options}));
    let named = "fit, options.dryRun, options.compressionBands[0].target.";
    assert!(status == 200 && answer["warnings"].to_string().contains(named), "{answer}");
    let (_, answer) = server.post("/api/clone", json!({"sessionId": claude::ID, "options": {"writeToDisk": false}}));
    assert!(!answer["warnings"].to_string().contains("ignored"), "{answer}");
    let (_, answer) = server.post("/api/clone", json!({"sessionId": claude::ID, "workspaceHash": "1c9b"}));
    assert!(answer["warnings"].to_string().contains("workspaceHash was ignored"), "{answer}");
}

#[test]
fn a_request_names_no_path_to_read_or_write() {
    let home = Home::new();
    let session = Log::working(2).store(&home);
    let outside = home.write("outside.jsonl", Log::working(1).text());
    let server = Server::start(&home);
    for id in [json!(outside), json!("../../../outside"), json!("../../../outside.jsonl")] {
        assert_eq!(code(server.post("/api/clone", json!({"sessionId": id}))), "404 NOT_FOUND");
    }
    assert_eq!(code(server.get("/api/projects/..%2F../sessions")), "404 NOT_FOUND");
    let options = json!({"removeToolCalls": true, "out": home.path().join("chosen.jsonl")});
    let (_, answer) = server.post("/api/clone", json!({"sessionId": claude::ID, "options": options}));
    let clone = std::path::Path::new(text(&answer["sessionPath"]));
    assert_eq!((clone.parent(), claude::blocks(clone, "tool_use").len()), (session.parent(), 0));
    assert!(!files_below(home.path()).contains_key(std::path::Path::new("chosen.jsonl")));
}

#[test]
fn strangers_and_large_bodies_are_refused() {
    let home = Home::recorded();
    let server = Server::start(&home);
    let own = server.admitted();
    let status = |line, headers: &str| server.raw(line, headers, "").0;
    assert_eq!(status("GET /api/projects", &own), 200);
    assert_eq!(status("GET /api/projects", &own.replace("secret", "guess")), 401);
    assert_eq!(status("GET /api/projects", &own.replace("Authorization", "X-Other")), 401);
    assert_eq!(status("GET /api/projects", &own.replace("127.0.0.1", "site.example")), 403);
    assert_eq!(status("GET /api/projects", &format!("{own}Origin: http://site.example\r\n")), 403);
    assert_eq!(status("DELETE /api/projects", &own), 405);
    assert_eq!(status("POST /api/clone", &format!("{own}Content-Length: 50000000\r\n")), 413);
}
