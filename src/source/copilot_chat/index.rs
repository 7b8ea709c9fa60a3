//! VS Code's index of chats, in `state.vscdb`. It is the one thing of the user's that Threadtrim changes.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension, TransactionBehavior};
use serde_json::{Value, json};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::discover;
use crate::files::{self, Existing, Publication, Staged};
use crate::json::{self, Node};
use crate::source::{Identity, Installed};
use crate::{Error, ErrorCode, Result, limits, text};

const KEY: &str = "chat.ChatSessionStore.index";
const INSTEAD: &str = "or save the clone with --out (Save as…) and open it with \"Chat: Import Chat\"";

fn database(chats: &Path) -> PathBuf {
    chats.with_file_name("state.vscdb")
}

fn stored_index(connection: &Connection) -> rusqlite::Result<Option<Vec<u8>>> {
    let bytes = |row: &rusqlite::Row| match row.get_ref(0)? {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            Ok(json::mend_surrogates(&text::decode(bytes)).into_owned().into_bytes())
        }
        _ => Ok(Vec::new()),
    };
    connection.query_row("SELECT value FROM ItemTable WHERE key = ?1", [KEY], bytes).optional()
}

/// Every indexed chat, with its title unless it is empty. `None` where there is no database.
pub fn titles(chats: &Path) -> Result<Option<HashMap<String, Option<String>>>> {
    let path = database(chats);
    if !path.is_file() {
        return Ok(None);
    }
    let failed = |cause: &dyn Display| Error::io("read the chat titles in", &path, cause);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let stored = Connection::open_with_flags(&path, flags).and_then(|connection| {
        connection.busy_timeout(Duration::from_millis(200))?;
        stored_index(&connection)
    });
    let Some(stored) = stored.map_err(|error| failed(&error))? else { return Ok(Some(HashMap::default())) };
    let index: Value = serde_json::from_slice(&stored).map_err(|error| failed(&error))?;
    let titles = index["entries"].as_object().into_iter().flatten().map(|(id, entry)| {
        let title = entry["title"].as_str().filter(|title| entry["isEmpty"] != true && !title.trim().is_empty());
        (id.clone(), title.map(str::to_owned))
    });
    Ok(Some(titles.collect()))
}

/// A running VS Code would overwrite a new entry. It locks the database only briefly, so its process is what tells.
pub fn check_closed(chats: &Path) -> Result<()> {
    let Some(lock) = discover::data_folder(chats).map(|data| data.join("code.lock")) else { return Ok(()) };
    let Some(pid) = files::read_text(&lock, limits::SMALL_FILE_BYTES).ok().and_then(|text| text.parse::<Pid>().ok())
    else {
        return Ok(());
    };
    let has_ended = |mut system: System| {
        let _ =
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, ProcessRefreshKind::nothing());
        system.process(pid).is_none_or(|process| process.status() == ProcessStatus::Zombie)
    };
    if System::new().is_ok_and(has_ended) {
        return Ok(());
    }
    let message =
        format!("VS Code is running (process {pid}), so its chat index cannot be changed. Close it, {INSTEAD}");
    Err(Error::new(ErrorCode::VscodeLocked, message))
}

/// Publishes the clone inside the transaction that lists it, so the index never names a file that is missing.
pub fn install(clone: Publication, chats: &Path, identity: &Identity, backups: &Path) -> Result<Installed> {
    check_closed(chats)?;
    let path = database(chats);
    let failed = |error: rusqlite::Error| match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DatabaseBusy | rusqlite::ErrorCode::DatabaseLocked) => {
            let message = format!("{} is locked by another program. Close VS Code, {INSTEAD}", path.display());
            Error::new(ErrorCode::VscodeLocked, message)
        }
        _ => Error::io("update", &path, format_args!("{error}. Mend it, {INSTEAD}")),
    };
    let existed = path.exists();
    if existed && !path.is_file() {
        return Err(Error::io("update", &path, "not a regular file"));
    }
    let mut connection = Connection::open(&path).map_err(failed)?;
    connection.busy_timeout(Duration::from_secs(3)).map_err(failed)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
    let table = "CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)";
    transaction.execute(table, []).map_err(failed)?;
    let stored = stored_index(&transaction).map_err(failed)?;
    let (index, warning) = with_entry(stored, identity).ok_or_else(|| {
        Error::io("update", &path, format_args!("its chat index is damaged or of a newer kind. Mend it, {INSTEAD}"))
    })?;
    let backup = existed.then(|| back_up(&path, backups, identity)).transpose()?;
    transaction
        .execute("INSERT OR REPLACE INTO ItemTable (key, value) VALUES (?1, ?2)", [KEY, &index])
        .map_err(failed)?;
    clone.publish(|| transaction.commit().map_err(failed))?;
    Ok(Installed { backup, warnings: warning.into_iter().collect() })
}

/// The index with the clone in it, and a warning if it is full. `None` if VS Code would discard the index.
fn with_entry(stored: Option<Vec<u8>>, identity: &Identity) -> Option<(String, Option<String>)> {
    let stored = stored.unwrap_or_else(|| br#"{"version":1,"entries":{}}"#.to_vec());
    let parsed: Value = serde_json::from_slice(&stored).ok()?;
    let entries = parsed["entries"].as_object().filter(|_| parsed["version"] == 1)?;
    let is_sound = |e: &Value| e["sessionId"].is_string() && e["title"].is_string() && e["lastMessageDate"].is_number();
    if !entries.values().all(is_sound) {
        return None;
    }
    let limit = if entries.values().any(|entry| entry.get("timing").is_some()) { 50 } else { 25 };
    let oldest =
        entries.values().min_by_key(|entry| entry["lastMessageDate"].as_i64()).filter(|_| entries.len() >= limit);
    let warning = oldest.map(|oldest| {
        format!(
            "this workspace lists {} chats, and some versions of VS Code keep only {limit}: {} may drop out of the \
             history, though its file stays",
            entries.len(),
            oldest["title"],
        )
    });
    let (id, now) = (identity.id.to_string(), identity.now.as_millisecond());
    let entry = json!({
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
    });
    let mut index = Node::Raw(stored.into());
    index.get("entries")?.set(&id, Node::new(entry));
    Some((String::from_utf8(index.to_bytes().into()).ok()?, warning))
}

/// Copies the database through SQLite, which includes a write-ahead log. The caller holds the write lock.
fn back_up(database: &Path, backups: &Path, identity: &Identity) -> Result<PathBuf> {
    files::create_private_dir(backups)?;
    let path = backups.join(format!("state-{}-{}.vscdb", identity.now.strftime("%Y%m%d-%H%M%S"), identity.id));
    let staged = Staged::write(&path, |_| Ok(()))?;
    let source = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY);
    let copied = source.and_then(|source| source.backup(rusqlite::MAIN_DB, staged.path(), None::<fn(_)>));
    copied.map_err(|error| Error::io("back up", database, error))?;
    staged.publish(Existing::Refuse)?;
    Ok(path)
}
