//! The one queue of all that waits for the operator, in whichever process it was asked.

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Request;
use crate::error::Result;
use crate::store::{Json, Millis, Store};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub id: u64,
    /// The chat that it belongs to. A subagent's question belongs to the chat that started the work.
    pub session_key: String,
    #[serde(flatten)]
    pub request: Request,
    pub asked_at: Timestamp,
    /// The engine that waits for the answer.
    #[serde(skip)]
    pub owner: String,
}

/// Returns the question's id.
pub fn add(store: &Store, owner: &str, session_key: &str, request: &Request) -> Result<u64> {
    let sql = "INSERT INTO inbox (owner, session_key, request, asked_at) VALUES (?, ?, ?, ?)";
    let row = params![owner, session_key, Json(request), Millis::now()];
    store.write(|db| db.prepare_cached(sql)?.insert(row)).map(i64::cast_unsigned)
}

pub fn remove(store: &Store, id: u64) -> Result<()> {
    store.write(|db| db.execute("DELETE FROM inbox WHERE id = ?", [id.cast_signed()]).map(drop))
}

/// Oldest first, and with those that a killed process left behind.
pub fn all(store: &Store) -> Result<Vec<Question>> {
    store.read(|db| {
        db.prepare_cached("SELECT id, session_key, request, asked_at, owner FROM inbox ORDER BY id")?
            .query_map([], |row| {
                let (id, Json(request), Millis(asked_at)) = (i64::cast_unsigned(row.get(0)?), row.get(2)?, row.get(3)?);
                Ok(Question { id, session_key: row.get(1)?, request, asked_at, owner: row.get(4)? })
            })?
            .collect()
    })
}
