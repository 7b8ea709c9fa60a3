//! The names of threads, which the client appends to one file.

use std::ops::ControlFlow;
use std::path::Path;

use foldhash::HashMap;
use serde::Deserialize;

use crate::json::lenient::Raw;
use crate::json::stream::{self, LogRecord, LogSink};
use crate::{ErrorCode, Result, files, limits};

const INDEX: &str = "session_index.jsonl";

#[derive(Default)]
struct Titles {
    by_thread: HashMap<String, String>,
    first_torn: Option<String>,
}

/// The last name of each thread in a home.
pub fn read(home: &Path, warnings: &mut Vec<String>) -> HashMap<String, String> {
    let path = home.join(INDEX);
    let mut titles = Titles::default();
    let file = files::open_text(&path, limits::DOCUMENT_BYTES);
    match file.and_then(|file| stream::read(&path, file.reader, &mut titles)) {
        Err(error) if error.code() != ErrorCode::NotFound => warnings.push(format!("titles are unknown: {error}")),
        _ => warnings.extend(titles.first_torn.map(|torn| format!("{}: {torn}", path.display()))),
    }
    titles.by_thread
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct TitleLine<'a> {
    id: Raw<'a>,
    thread_name: Raw<'a>,
}

impl LogSink for Titles {
    type Fields<'a> = TitleLine<'a>;

    fn take(&mut self, _: LogRecord, entry: TitleLine) -> Result<ControlFlow<()>> {
        if let Some((id, name)) = entry.id.str().zip(entry.thread_name.str().filter(|name| !name.trim().is_empty())) {
            self.by_thread.insert(id.into_owned(), name.into_owned());
        }
        Ok(ControlFlow::Continue(()))
    }

    fn torn(&mut self, line: usize, cause: String) {
        self.first_torn.get_or_insert(format!("line {line} was skipped: {cause}"));
    }
}
