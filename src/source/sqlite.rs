//! Opens a client's SQLite database without writing beside it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

/// How long a read waits for a client that is writing.
const BUSY_TIMEOUT: Duration = Duration::from_millis(200);

pub fn open_read_only(database: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    // Even a reader makes a missing write-ahead log, unless it is told that nothing can change.
    let connection = match url::Url::from_file_path(database) {
        Ok(url) if lacks_write_ahead_log(database) => {
            Connection::open_with_flags(format!("{url}?immutable=1"), flags | OpenFlags::SQLITE_OPEN_URI)?
        }
        _ => Connection::open_with_flags(database, flags)?,
    };
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Whether a database uses a write-ahead log and has none now, which means that no program has it open.
fn lacks_write_ahead_log(database: &Path) -> bool {
    // The header's 19th byte is 2 in that mode.
    let mut header = [0; 19];
    let uses_log = File::open(database).and_then(|mut file| file.read_exact(&mut header)).is_ok() && header[18] == 2;
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    uses_log && !Path::new(&log).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_leaves_no_file_beside_the_database() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state.vscdb");
        let setup = "PRAGMA journal_mode = WAL; CREATE TABLE shelf (jars); INSERT INTO shelf VALUES (3)";
        Connection::open(&path).unwrap().execute_batch(setup).unwrap();
        let jars = open_read_only(&path).unwrap().query_row("SELECT jars FROM shelf", [], |row| row.get(0));
        assert_eq!(jars, Ok(3));
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
