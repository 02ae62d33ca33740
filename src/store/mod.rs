//! The SQLite file that every agentos process shares. Each feature keeps its own SQL.

mod column;
mod migrate;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use column::{Json, Millis, Word};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::error::{Code, Error, Result};
use crate::files::wait_for_lock;
use crate::folders::create_private;
use crate::sync::lock;

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    connection: Mutex<Connection>,
    path: PathBuf,
}

impl Store {
    pub fn open(data_folder: &Path) -> Result<Self> {
        create_private(data_folder)?;
        let path = data_folder.join("agentos.db");
        let connection = Connection::open(&path).map_err(|cause| explain(&path, cause))?;
        let store = Self(Arc::new(Shared { connection: Mutex::new(connection), path }));
        store.read(configure)?;
        if !migrate::is_current(&store)? {
            // Changing the journal mode ignores the busy timeout, so first starts take turns.
            let _first_start = wait_for_lock(&data_folder.join("run/migrate.lock"))?;
            store.read(|db| db.pragma_update(None, "journal_mode", journal_mode(data_folder)))?;
            migrate::run(&store)?;
        }
        Ok(store)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&lock(&self.0.connection)).map_err(|cause| explain(&self.0.path, cause))
    }

    /// Runs `change` as one transaction. The write lock is taken first, because upgrading a read fails without waiting.
    pub fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let mut connection = lock(&self.0.connection);
        connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .and_then(|transaction| {
                let value = change(&transaction)?;
                transaction.commit().map(|()| value)
            })
            .map_err(|cause| explain(&self.0.path, cause))
    }
}

fn configure(db: &Connection) -> rusqlite::Result<()> {
    db.busy_timeout(BUSY_TIMEOUT)?;
    db.set_prepared_statement_cache_capacity(64);
    // A checkpoint on every exit would cost a short run several disk flushes. A short log keeps the next start quick.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = FAST;
         PRAGMA wal_autocheckpoint = 400; PRAGMA journal_size_limit = 4194304;",
    )
}

/// A write-ahead log needs shared memory, which a network file system cannot give to two machines.
fn journal_mode(data_folder: &Path) -> &'static str {
    if !is_networked(data_folder) {
        return "WAL";
    }
    tracing::warn!("the data folder is on a network file system; using SQLite's slower rollback journal");
    "TRUNCATE"
}

/// Whether `folder` is on NFS or SMB.
pub fn is_networked(folder: &Path) -> bool {
    nix::sys::statfs::statfs(folder).is_ok_and(|stats| {
        #[cfg(target_os = "linux")]
        return is_network_magic(stats.filesystem_type().0 as u32);
        #[cfg(not(target_os = "linux"))]
        return matches!(stats.filesystem_type_name(), "nfs" | "smbfs");
    })
}

/// NFS, SMB, SMB2 and CIFS, from statfs(2).
#[cfg(target_os = "linux")]
fn is_network_magic(magic: u32) -> bool {
    matches!(magic, 0x6969 | 0x517b | 0xfe53_4d42 | 0xff53_4d42)
}

fn explain(path: &Path, cause: rusqlite::Error) -> Error {
    let hint = match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "free some disk space and try again; what was stored is intact",
        Some(ErrorCode::DatabaseBusy) => "another program holds it locked; close that program and try again",
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => "check the owner and permissions of the data folder",
        Some(ErrorCode::SystemIoFailure) => "check the disk and its free space",
        _ if cause.sqlite_extended_error_code() == Some(rusqlite::ffi::SQLITE_CORRUPT_VTAB)
            || cause.to_string().contains("fts5") =>
        {
            "the search index is damaged; rebuild it with `agentos sessions reindex`"
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "the file was left as it is; restore a backup, or move it aside to start afresh"
        }
        _ => "the log folder has details",
    };
    Error::new(Code::Storage, format!("cannot use the database {}: {cause}", path.display())).hint(hint)
}

#[cfg(test)]
mod tests {
    #[test]
    fn bundled_sqlite_has_the_wal_reset_fix() {
        assert!(rusqlite::version_number() >= 3_051_003);
    }
}
