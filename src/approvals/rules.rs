//! Grants approved with "always". Each holds in one workspace.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Grant;
use crate::error::Result;
use crate::store::{Json, Millis, Store};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub id: i64,
    pub grant: Grant,
    pub created_at: Timestamp,
}

pub fn list(store: &Store, workspace: &Path) -> Result<Vec<Rule>> {
    store.read(|db| {
        db.prepare_cached("SELECT id, grant_json, created_at FROM approval_rules WHERE workspace = ? ORDER BY id")?
            .query_map([workspace.to_string_lossy()], |row| {
                let (Json(grant), Millis(created_at)) = (row.get(1)?, row.get(2)?);
                Ok(Rule { id: row.get(0)?, grant, created_at })
            })?
            .collect()
    })
}

pub fn add(store: &Store, workspace: &Path, grants: &[Grant]) -> Result<()> {
    store.write(|db| {
        let sql = "INSERT OR IGNORE INTO approval_rules (workspace, grant_json, created_at) VALUES (?, ?, ?)";
        let insert = |grant| db.execute(sql, params![workspace.to_string_lossy(), Json(grant), Millis::now()]);
        grants.iter().try_for_each(|grant| insert(grant).map(drop))
    })
}

/// Revokes one rule of the workspace, or all of them, and returns how many went.
pub fn revoke(store: &Store, workspace: &Path, id: Option<i64>) -> Result<usize> {
    let sql = "DELETE FROM approval_rules WHERE workspace = ?1 AND (?2 IS NULL OR id = ?2)";
    store.write(|db| db.execute(sql, params![workspace.to_string_lossy(), id]))
}
