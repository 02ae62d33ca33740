//! Variables from the process environment, then from `.env` in the data folder.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::env_file;
use crate::error::Result;
use crate::folders::Folders;

#[derive(Clone, Default)]
pub struct Env {
    process: BTreeMap<String, String>,
    file: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Process,
    File,
}

impl Env {
    pub fn load(folders: &Folders) -> Result<Self> {
        let process = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        Ok(Self { process, file: env_file::read(&folders.env_file())? })
    }

    /// The value of `name`. An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.find(name).map(|(value, _)| value)
    }

    pub fn find(&self, name: &str) -> Option<(&str, Source)> {
        [(&self.process, Source::Process), (&self.file, Source::File)]
            .into_iter()
            .filter_map(|(vars, source)| Some((vars.get(name)?.trim(), source)))
            .find(|(value, _)| !value.is_empty())
    }

    /// The variables that hold secrets: all of `.env` but its addresses and paths, and any that is named like one.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        let named_secret =
            |name: &str| ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|end| name.ends_with(end));
        let is_place = |value: &str| value.starts_with(['/', '~']) || (value.contains("://") && !value.contains('@'));
        let exported = self.process.iter().map(|(name, value)| (name.as_str(), value.trim()));
        exported
            .filter(move |(name, _)| named_secret(name))
            .chain(self.stored())
            .filter(move |(_, value)| !is_place(value))
    }

    /// Everything in `.env`, also where the process environment overrides it.
    pub fn stored(&self) -> impl Iterator<Item = (&str, &str)> {
        self.file.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

/// Names only, because the values are secrets.
impl std::fmt::Debug for Env {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.process.keys().chain(self.file.keys())).finish()
    }
}

/// An environment that holds just these variables.
impl<const N: usize> From<[(&str, &str); N]> for Env {
    fn from(vars: [(&str, &str); N]) -> Self {
        Self { process: vars.map(|(name, value)| (name.into(), value.into())).into(), file: BTreeMap::new() }
    }
}
