//! A workspace's own `agentos.toml`, which counts only while the operator trusts that exact content.

use std::path::{Path, PathBuf};

use rusqlite::{OptionalExtension, params};
use sha2::{Digest, Sha256};
use toml::Value;

use super::Schema;
use super::load::{self, parse};
use crate::error::{Code, Error, Result};
use crate::files::read_text;
use crate::store::Store;

/// All that a workspace may set. Nothing here chooses where data goes or what the agent may touch.
pub const ALLOWED_KEYS: &[&str] = &[
    "agent_max_iterations",
    "bootstrap_max_chars",
    "bootstrap_total_max_chars",
    "llm.model",
    "llm.max_tokens",
    "tools.enabled",
    "tools.parallel_calls",
];

pub struct WorkspaceFile {
    pub path: PathBuf,
    text: String,
}

/// What a file sets, and the keys in it that no workspace may set.
#[derive(Default)]
pub struct Overrides {
    pub allowed: Vec<(String, Value)>,
    pub refused: Vec<String>,
}

impl WorkspaceFile {
    pub fn find(workspace: &Path) -> Result<Option<Self>> {
        let path = workspace.join("agentos.toml");
        // A clone can hold a link to a pipe or a device under this name.
        let text = if path.is_file() { read_text(&path)? } else { None };
        Ok(text.map(|text| Self { path, text }))
    }

    pub fn overrides<T: Schema>(&self) -> Result<Overrides> {
        let mut pending: Vec<_> =
            parse(&self.text, &self.path).map_err(|error| error.hint("correct that file"))?.into_iter().rev().collect();
        let mut overrides = Overrides::default();
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Table(section) => {
                    pending.extend(section.into_iter().rev().map(|(k, v)| (format!("{key}.{k}"), v)))
                }
                value if ALLOWED_KEYS.contains(&key.as_str()) => overrides.allowed.push((key, value)),
                _ => overrides.refused.push(key),
            }
        }
        let mut alone = toml::Table::new();
        overrides.allowed.iter().for_each(|(key, value)| load::insert(&mut alone, key, value.clone()));
        load::typed::<T>(alone).map_err(|error| {
            Error::new(Code::InvalidConfig, format!("{}: {}", self.path.display(), error.message))
                .hint("correct that file")
        })?;
        Ok(overrides)
    }

    fn hash(&self) -> String {
        format!("{:x}", Sha256::digest(&self.text))
    }

    pub fn is_trusted(&self, store: &Store) -> Result<bool> {
        let sql = "SELECT hash FROM trusted_workspaces WHERE path = ?";
        let trusted = store.read(|db| db.query_row(sql, [self.path.to_string_lossy()], |row| row.get(0)).optional())?;
        Ok(trusted == Some(self.hash()))
    }

    pub fn set_trusted(&self, store: &Store, trusted: bool) -> Result<()> {
        let path = self.path.to_string_lossy();
        store.write(|db| match trusted {
            true => db.execute("REPLACE INTO trusted_workspaces VALUES (?, ?)", params![path, self.hash()]),
            false => db.execute("DELETE FROM trusted_workspaces WHERE path = ?", [path]),
        })?;
        Ok(())
    }
}
