//! The sessions that an agent starts for parts of its work. They are kept apart from the user's own chats.

use std::path::Path;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Session, Sessions, Status, by_id, clean_name, insert};
use crate::approvals::Mode;
use crate::error::Result;
use crate::store::Word;

pub(super) const KEY_PREFIX: &str = "agent:main:subagent:";
/// Holds for a row of `sessions` that is a subagent's.
pub(super) const IS_SUBAGENT: &str = "key GLOB 'agent:main:subagent:*'";

/// A subagent as its parent's transcript shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subagent {
    pub key: String,
    pub title: String,
    pub status: Status,
    /// What it is doing, or how it ended, in a few words.
    pub summary: String,
}

impl Session {
    pub fn is_subagent(&self) -> bool {
        self.key.starts_with(KEY_PREFIX)
    }
}

impl Sessions {
    pub fn create_subagent(&self, parent: &Session, workspace: &Path, mode: Mode, title: &str) -> Result<Session> {
        self.store.write(|db| {
            let id = insert(db, KEY_PREFIX, workspace)?;
            let sql = "UPDATE sessions SET name = ?, mode = ?, pinned_model = ?, parent_key = ? WHERE id = ?";
            db.execute(sql, params![clean_name(title), Word(mode), parent.pinned_model, parent.key, id])?;
            by_id(db, id)
        })
    }
}
