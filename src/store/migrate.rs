//! The schema, as migrations that are only ever appended to.

use rusqlite::Connection;

use super::Store;
use crate::error::{Code, Error, Result};

/// A released migration never changes. `user_version` counts those that were applied.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_core.sql"),
    include_str!("migrations/002_checkpoints.sql"),
    include_str!("migrations/006_tasks.sql"),
    include_str!("migrations/007_inbox.sql"),
];

fn applied(db: &Connection) -> rusqlite::Result<usize> {
    db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|version| version as usize)
}

pub(super) fn is_current(store: &Store) -> Result<bool> {
    let (found, known) = (store.read(applied)?, MIGRATIONS.len());
    if found > known {
        let path = store.0.path.display();
        let message = format!("{path} was written by a newer agentos (format {found}; this one reads up to {known})");
        return Err(Error::new(Code::Storage, message).hint("upgrade agentos; the file was left as it is"));
    }
    Ok(found == known)
}

pub(super) fn run(store: &Store) -> Result<()> {
    store.write(|db| {
        for (version, sql) in (1..).zip(MIGRATIONS).skip(applied(db)?) {
            db.execute_batch(sql)?;
            db.pragma_update(None, "user_version", version)?;
        }
        Ok(())
    })
}
