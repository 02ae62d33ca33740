//! Adds, switches and removes the `[[mcp.servers]]` of the config file. They work on a file whose other servers are
//! broken, since that is how it gets repaired.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use super::settings::{ServerSettings, position};
use crate::config::{self, Env};
use crate::error::{Code, Error, Result};
use crate::folders::Folders;

/// A server's keys, in the order in which they are written.
pub type Section = Vec<(&'static str, toml::Value)>;

/// Returns the server as it will be read back, with its `${NAME}` references filled in.
pub fn add(folders: &Folders, entry: Section) -> Result<ServerSettings> {
    // A reference that is not set would make the whole file unreadable.
    let mut expanded = toml::Value::Table(entry.iter().map(|(key, value)| (key.to_string(), value.clone())).collect());
    config::expand(&mut expanded, &Env::load(folders)?)?;
    let server: ServerSettings = expanded.try_into().map_err(|cause| {
        Error::invalid(format!("the server's settings are not valid: {}", cause.message()))
            .hint("command and url are text, args is a list of text, and env and headers are tables of text")
    })?;
    edit(folders, |entries| {
        server.validate(&names(entries))?;
        let mut table = Table::new();
        for (key, value) in entry {
            table.insert(key, Item::Value(value.to_string().parse().map_err(Error::internal)?));
        }
        entries.push(table);
        Ok(())
    })?;
    Ok(server)
}

/// Returns the server's whole name.
pub fn remove(folders: &Folders, typed: &str) -> Result<String> {
    edit(folders, |entries| {
        let (at, name) = find(entries, typed)?;
        entries.remove(at);
        Ok(name)
    })
}

/// Returns the server's whole name.
pub fn set_enabled(folders: &Folders, typed: &str, enabled: bool) -> Result<String> {
    edit(folders, |entries| {
        let (at, name) = find(entries, typed)?;
        if let Some(entry) = entries.get_mut(at) {
            entry["enabled"] = toml_edit::value(enabled);
        }
        Ok(name)
    })
}

fn names(entries: &ArrayOfTables) -> Vec<&str> {
    entries.iter().map(|entry| entry.get("name").and_then(Item::as_str).unwrap_or_default()).collect()
}

fn find(entries: &ArrayOfTables, typed: &str) -> Result<(usize, String)> {
    let names = names(entries);
    position(&names, typed).map(|at| (at, names[at].into()))
}

fn edit<T>(folders: &Folders, change: impl FnOnce(&mut ArrayOfTables) -> Result<T>) -> Result<T> {
    let misshapen = || {
        Error::new(Code::InvalidConfig, "the config file does not hold its servers as [[mcp.servers]] sections")
            .hint("correct it with `agentos config edit`")
    };
    config::rewrite(folders, |text| {
        let mut document: DocumentMut = text.parse().map_err(Error::internal)?;
        let mut new_section = Table::new();
        new_section.set_implicit(true);
        let section = document.entry("mcp").or_insert(new_section.into()).as_table_mut().ok_or_else(misshapen)?;
        let mut entries = match section.remove("servers") {
            Some(item) if !item.as_array().is_some_and(|list| list.is_empty()) => {
                item.into_array_of_tables().map_err(|_| misshapen())?
            }
            _ => ArrayOfTables::new(),
        };
        let outcome = change(&mut entries)?;
        section.insert("servers", entries.into());
        *text = document.to_string();
        Ok(outcome)
    })
}
