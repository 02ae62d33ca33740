//! Variables from the process environment, then from `.env` in the data folder.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Env {
    process: BTreeMap<String, String>,
    file: BTreeMap<String, String>,
}

impl Env {
    /// The value of `name`. An empty value counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        [&self.process, &self.file]
            .into_iter()
            .filter_map(|vars| vars.get(name))
            .map(|v| v.trim())
            .find(|v| !v.is_empty())
    }
}

/// An environment that holds just these variables.
impl<const N: usize> From<[(&str, &str); N]> for Env {
    fn from(vars: [(&str, &str); N]) -> Self {
        Self {
            process: vars.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            file: BTreeMap::new(),
        }
    }
}
