//! VS Code's index of chats, in `state.vscdb`. It is the one thing of the user's that Threadtrim changes.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior};
use serde_json::{Map, Value, json};

use super::backups::Backups;
use super::pending::PendingEntry;
use super::{discover, running};
use crate::files::Publication;
use crate::json::{self, Node};
use crate::source::{CloneIdentity, InstallOutcome};
use crate::{Error, ErrorCode, Result, Roots, text};

const KEY: &str = "chat.ChatSessionStore.index";

/// How many chats VS Code lists: up to 1.99, and since its entries have a `timing`. Still later versions list 400.
const OLD_CHAT_LIMIT: usize = 25;
const CHAT_LIMIT: usize = 50;

fn database(chats: &Path) -> PathBuf {
    chats.with_file_name("state.vscdb")
}

fn stored_index(connection: &Connection) -> rusqlite::Result<Option<String>> {
    let text = |row: &rusqlite::Row| match row.get_ref(0)? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Ok(text::decode(bytes).into_owned()),
        _ => Ok(String::new()),
    };
    connection.query_row("SELECT value FROM ItemTable WHERE key = ?1", [KEY], text).optional()
}

/// Parses the index for reading only. A title can end in half an emoji, which this replaces.
fn parse_index(index: &str) -> serde_json::Result<Value> {
    serde_json::from_str(&json::mend_surrogates(index))
}

/// Every indexed chat, with its title unless it is empty. `None` where there is no database.
pub fn titles(chats: &Path) -> Result<Option<HashMap<String, Option<String>>>> {
    let path = database(chats);
    if !path.is_file() {
        return Ok(None);
    }
    let failed = |cause: &dyn Display| Error::io("read the chat titles in", &path, cause);
    let stored = crate::source::sqlite::open_read_only(&path).and_then(|connection| stored_index(&connection));
    let Some(stored) = stored.map_err(|error| failed(&error))? else { return Ok(Some(HashMap::default())) };
    let index = parse_index(&stored).map_err(|error| failed(&error))?;
    let titles = index["entries"].as_object().into_iter().flatten().map(|(id, entry)| {
        let title = entry["title"].as_str().filter(|title| entry["isEmpty"] != true && !title.trim().is_empty());
        (id.clone(), title.map(str::to_owned))
    });
    Ok(Some(titles.collect()))
}

/// Fails while VS Code runs, because it would overwrite a new entry. It locks the database only briefly, so we look for
/// its process.
pub fn check_closed(chats: &Path) -> Result<()> {
    let Some(evidence) = running::evidence(chats) else { return Ok(()) };
    let message =
        format!("VS Code is running ({evidence}), so its chat index cannot be changed. Close it, and try again");
    Err(Error::new(ErrorCode::VscodeLocked, message))
}

/// Whether a clone lies in a workspace that has no database, and so is not listed.
pub fn is_missing_for(clone: &CloneIdentity, roots: &Roots) -> bool {
    discover::folder_of(&clone.id.to_string(), roots).is_some_and(|chats| !database(&chats).exists())
}

/// Publishes the clone inside the transaction that lists it, so the index never names a file that is missing.
pub fn install(clone: Publication, chats: &Path, identity: &CloneIdentity, backups: &Path) -> Result<InstallOutcome> {
    check_closed(chats)?;
    let path = database(chats);
    if !path.exists() {
        // A VS Code without one keeps its index elsewhere, as code-server does, and would never read ours.
        clone.publish(|| Ok(()))?;
        let warning = format!("there is no {}, so VS Code's chat history will not list the clone", path.display());
        return Ok(InstallOutcome { backup: None, warnings: vec![warning] });
    }
    if !path.is_file() {
        return Err(Error::io("update", &path, "not a regular file"));
    }
    let failed = |error| update_failed(&path, &error);
    let mut connection = open_for_writing(&path).map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    let table = "CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)";
    transaction.execute(table, []).map_err(failed)?;
    let mut index = ChatIndex::open(stored_index(&transaction).map_err(failed)?).ok_or_else(|| {
        Error::io("update", &path, format_args!("its chat index is damaged or of a newer kind. Mend it, and try again"))
    })?;
    let warnings = index.full_warning().into_iter().collect();

    let backups = Backups::for_workspace(chats, backups);
    let backup = backups.add(&path, identity.id)?;
    let left = PendingEntry::left_in(backups.folder());
    let own = PendingEntry::write(backups.folder(), identity.id.to_string(), entry(identity));
    let published = own.and_then(|own| {
        for pending in left.iter().filter(|left| discover::has_chat(chats, &left.id)).chain([&own]) {
            index.add(&pending.id, &pending.entry);
        }
        let insert = "INSERT OR REPLACE INTO ItemTable (key, value) VALUES (?1, ?2)";
        let published = match transaction.execute(insert, [KEY, &index.text()]) {
            Ok(_) => clone.publish(|| transaction.commit().map_err(failed)),
            Err(error) => Err(failed(error)),
        };
        own.clear();
        published
    });
    if let Err(error) = published {
        // The database is as it was, so its copy only takes room. The first error is the one to report.
        let _ = std::fs::remove_file(&backup);
        return Err(error);
    }
    for pending in left {
        pending.clear();
    }
    backups.prune(&backup);
    Ok(InstallOutcome { backup: Some(backup), warnings })
}

/// Takes a clone of ours out of the index, if it is there.
pub fn remove(chats: &Path, id: &str, backups: &Path) -> Result<()> {
    check_closed(chats)?;
    let path = database(chats);
    if !path.is_file() {
        return Ok(());
    }
    let failed = |error| update_failed(&path, &error);
    let mut connection = open_for_writing(&path).map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    let Some(mut index) = ChatIndex::open(stored_index(&transaction).map_err(failed)?) else { return Ok(()) };
    if index.stored.get("entries").and_then(|entries| entries.take(id)).is_none() {
        return Ok(());
    }
    let backups = Backups::for_workspace(chats, backups);
    let backup = backups.add(&path, uuid::Uuid::new_v4())?;
    transaction.execute("UPDATE ItemTable SET value = ?2 WHERE key = ?1", [KEY, &index.text()]).map_err(failed)?;
    transaction.commit().map_err(failed)?;
    backups.prune(&backup);
    Ok(())
}

fn open_for_writing(database: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(Duration::from_secs(3))?;
    Ok(connection)
}

fn update_failed(path: &Path, error: &rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DatabaseBusy | rusqlite::ErrorCode::DatabaseLocked) => {
            let message = format!("{} is locked by another program. Close VS Code, and try again", path.display());
            Error::new(ErrorCode::VscodeLocked, message)
        }
        _ => Error::io("update", path, format_args!("{error}. Mend it, and try again")),
    }
}

/// An index that VS Code would accept.
struct ChatIndex {
    /// What is written back, so that other entries keep their bytes.
    stored: Node,
    /// The entries as they were found.
    entries: Map<String, Value>,
}

impl ChatIndex {
    /// Returns `None` if VS Code would discard the index, as it does for one malformed entry.
    fn open(stored: Option<String>) -> Option<Self> {
        let stored = stored.unwrap_or_else(|| r#"{"version":1,"entries":{}}"#.to_owned());
        let index = parse_index(&stored).ok()?;
        let entries = index["entries"].as_object()?.clone();
        let mut stored = Node::Raw(stored.into());
        stored.get("entries")?.as_object()?;
        (index["version"] == 1 && entries.values().all(is_valid_entry)).then_some(Self { stored, entries })
    }

    /// Adds an entry, unless one with that id exists.
    fn add(&mut self, id: &str, entry: &Value) {
        if let Some(stored) = self.stored.get("entries")
            && is_valid_entry(entry)
            && !self.entries.contains_key(id)
        {
            stored.set(id, Node::new(entry.clone()));
        }
    }

    fn text(&self) -> String {
        text::decode(&self.stored.to_bytes()).into_owned()
    }

    /// A warning that names the chat which one more would push out of the history. External sessions are in the index
    /// too, but do not count.
    fn full_warning(&self) -> Option<String> {
        let is_timed = self.entries.values().any(|entry| entry.get("timing").is_some());
        let limit = if is_timed { CHAT_LIMIT } else { OLD_CHAT_LIMIT };
        let local: Vec<&Value> = self.entries.values().filter(|entry| entry["isExternal"] != true).collect();
        if local.len() < limit {
            return None;
        }
        let oldest = local.iter().min_by_key(|entry| entry["lastMessageDate"].as_i64())?;
        Some(format!(
            "this workspace lists {} chats, and some versions of VS Code keep only {limit}: {} may drop out of the \
             history, though its file stays",
            local.len(),
            oldest["title"],
        ))
    }
}

/// Whether VS Code accepts an entry.
fn is_valid_entry(entry: &Value) -> bool {
    entry["sessionId"].is_string() && entry["title"].is_string() && entry["lastMessageDate"].is_number()
}

fn entry(identity: &CloneIdentity) -> Value {
    let id = identity.id.to_string();
    let now = identity.now.as_millisecond();
    json!({
        "sessionId": id,
        "title": identity.title,
        "lastMessageDate": now,
        "timing": {"created": now, "lastRequestStarted": now, "lastRequestEnded": now},
        "initialLocation": "panel",
        "isImported": false,
        "isEmpty": false,
        "isExternal": false,
        "hasPendingEdits": false,
        "lastResponseState": 1,
    })
}
