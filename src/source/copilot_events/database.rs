//! Copies the SQLite database that holds a session's todos.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
use rusqlite::types::{Value, ValueRef};

use crate::secrets::Redactor;
use crate::source::sqlite;
use crate::{Error, Result, files, limits};

pub const FILE: &str = "session.db";

/// A copy is made in memory.
const MOST_BYTES: u64 = 4 * limits::SMALL_FILE_BYTES;

/// How long a copy waits for a client that is writing.
const COPY_BUSY_TIMEOUT: Duration = Duration::from_secs(2);

type CopyResult<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The bytes of a consistent copy, with what the write-ahead log holds and with no free pages. `scratch` is a folder
/// for a temporary file, which gets the content only once that is redacted.
pub fn copy(database: &Path, redactor: Option<&Redactor>, scratch: &Path) -> Result<Vec<u8>> {
    files::open_regular(database, MOST_BYTES)?;
    files::create_private_dir(scratch)?;
    let folder = files::scratch_folder(scratch)?;
    copy_through(database, redactor, &folder.path().join(FILE)).map_err(|error| Error::io("copy", database, error))
}

fn copy_through(database: &Path, redactor: Option<&Redactor>, temporary: &Path) -> CopyResult<Vec<u8>> {
    let original = sqlite::open_read_only(database)?;
    original.busy_timeout(COPY_BUSY_TIMEOUT)?;
    let mut copy = Connection::open_in_memory()?;
    // One step copies every page under one lock.
    if Backup::new(&original, &mut copy)?.step(-1)? != StepResult::Done {
        return Err("the client is writing to it".into());
    }
    if let Some(redactor) = redactor {
        redact(&copy, redactor)?;
    }
    copy.execute("VACUUM INTO ?1", [temporary.to_str().ok_or("the temporary folder's path is not UTF-8")?])?;
    Ok(std::fs::read(temporary)?)
}

fn strings(connection: &Connection, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<Vec<String>> {
    connection.prepare(sql)?.query_map(parameters, |row| row.get(0))?.collect()
}

/// The agent can make tables of its own, so every value of every table is redacted.
fn redact(copy: &Connection, redactor: &Redactor) -> CopyResult<()> {
    // A trigger could write an old value to another table.
    copy.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    copy.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA ignore_check_constraints = ON")?;
    for statement in strings(copy, "SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL", [])? {
        // A full-text index keeps its words in a form that no pattern matches.
        if statement.starts_with("CREATE VIRTUAL") || redactor.redact(&statement) != statement {
            return Err("it has a table that cannot be redacted".into());
        }
    }
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    for table in strings(copy, "SELECT name FROM sqlite_schema WHERE type = 'table'", [])? {
        for column in strings(copy, "SELECT name FROM pragma_table_info(?1)", [&table])? {
            redact_column(copy, &quoted(&table), &quoted(&column), redactor)?;
        }
    }
    Ok(())
}

fn redact_column(copy: &Connection, table: &str, column: &str, redactor: &Redactor) -> CopyResult<()> {
    let mut replacements = Vec::new();
    let mut query = copy.prepare(&format!("SELECT {column} FROM {table}"))?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let value = row.get_ref(0)?;
        let (ValueRef::Text(old) | ValueRef::Blob(old)) = value else { continue };
        let new = redactor.redact_bytes(old).into_owned();
        if new == old {
            continue;
        }
        replacements.push(match value {
            ValueRef::Text(_) => [Value::Text(String::from_utf8(old.to_vec())?), Value::Text(String::from_utf8(new)?)],
            _ => [Value::Blob(old.to_vec()), Value::Blob(new)],
        });
    }
    for old_and_new in replacements {
        copy.execute(&format!("UPDATE {table} SET {column} = ?2 WHERE {column} = ?1 COLLATE BINARY"), old_and_new)?;
    }
    Ok(())
}
