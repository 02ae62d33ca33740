//! The providers we know, read from `assets/providers.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::quirks::Quirks;
use crate::error::{Code, Error, Result};
use crate::text;

const TABLE: &str = include_str!("../../assets/providers.toml");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Wire {
    #[default]
    Chat,
    Anthropic,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderInfo {
    pub id: String,
    pub label: String,
    pub base_url: Option<String>,
    /// The variable that usually holds the key. A provider without one works without a key.
    pub key_env: Option<String>,
    pub default_model: Option<String>,
    /// Runs on the user's own hardware, so calls cost nothing.
    pub local: bool,
    pub(super) wire: Wire,
    /// The provider whose catalogue rows apply, when that is another one.
    pub(super) catalogue: Option<String>,
    /// Resells other makers' models: their limits apply, but not their prices.
    pub(super) gateway: bool,
    /// Models whose id starts with this are cached only up to marks in the request.
    pub(super) cache_marks_for: Option<String>,
    pub(super) quirks: Quirks,
}

pub fn providers() -> &'static [ProviderInfo] {
    static ALL: LazyLock<Vec<ProviderInfo>> = LazyLock::new(|| rows().filter_map(parse).collect());
    &ALL
}

/// Parses only the row asked for, because every turn starts here.
pub(super) fn find(id: &str) -> Result<ProviderInfo> {
    let first_line = format!("id = \"{id}\"\n");
    rows().find(|row| row.starts_with(&first_line)).and_then(parse).ok_or_else(|| {
        let ids: Vec<_> = providers().iter().map(|provider| provider.id.as_str()).collect();
        let otherwise = format!("set `llm.provider` to one of: {}", ids.join(", "));
        Error::new(Code::InvalidConfig, format!("unknown provider `{}`", text::head(id, 80)))
            .hint(text::did_you_mean(id, ids, &otherwise))
    })
}

fn rows() -> impl Iterator<Item = &'static str> {
    TABLE.split("[[provider]]\n").skip(1)
}

fn parse(row: &str) -> Option<ProviderInfo> {
    toml::from_str(row).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_parses_and_is_found_by_its_id() {
        assert_eq!(providers().len(), rows().count());
        for provider in providers() {
            assert_eq!(&find(&provider.id).unwrap(), provider);
        }
    }
}
