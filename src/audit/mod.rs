//! The record of every change, and of every command that was refused.

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::{Code, Result};
use crate::store::{Json, Millis, Store};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub at: Timestamp,
    pub caller: String,
    pub command: String,
    pub arguments: Map<String, Value>,
    /// `ok`, an error code, or null while it runs or when its process died.
    pub outcome: Option<String>,
}

/// A change that has been recorded, and whose outcome is not yet.
pub struct Pending(i64);

/// Recorded before the change is made, so that nothing happens off the record.
pub fn begin(store: &Store, caller: &str, command: &str, arguments: &Map<String, Value>) -> Result<Pending> {
    store.write(|db| {
        db.prepare_cached("INSERT INTO audit (at, caller, command, arguments) VALUES (?, ?, ?, ?)")?
            .insert(params![Millis::now(), caller, command, Json(arguments)])
            .map(Pending)
    })
}

impl Pending {
    /// `notes` join the arguments: what the command found them to mean.
    pub fn finish(self, store: &Store, failure: Option<Code>, notes: &Map<String, Value>) -> Result<()> {
        let outcome = failure.map_or_else(|| "ok".into(), |code| code.to_string());
        let sql = "UPDATE audit SET outcome = ?, arguments = json_patch(arguments, ?) WHERE id = ?";
        store.write(|db| db.execute(sql, params![outcome, Json(notes), self.0]).map(drop))
    }
}

/// The latest records after row `after` that hold `search`, oldest first, and the last row that there is.
pub fn latest(store: &Store, after: i64, search: &str, limit: u32) -> Result<(Vec<Record>, i64)> {
    let sql = "SELECT at, caller, command, arguments, outcome FROM audit
               WHERE id > ? AND id <= ? AND instr(lower(concat_ws(' ', caller, command, arguments, outcome)), lower(?))
               ORDER BY id DESC LIMIT ?";
    store.read(|db| {
        let last = db.query_row("SELECT coalesce(max(id), 0) FROM audit", [], |row| row.get(0))?;
        let mut records = db
            .prepare(sql)?
            .query_map(params![after, last, search, limit], |row| {
                let (Millis(at), Json(arguments)) = (row.get(0)?, row.get(3)?);
                Ok(Record { at, caller: row.get(1)?, command: row.get(2)?, arguments, outcome: row.get(4)? })
            })?
            .collect::<rusqlite::Result<Vec<_>>>()?;
        records.reverse();
        Ok((records, last))
    })
}
