//! Changes keys in `config.toml`, leaving comments, order and unknown keys as they are.

use toml_edit::{DocumentMut, Item, TableLike, Value};

use super::keys::{Kind, find_key};
use super::{Schema, load};
use crate::error::{Code, Error, Result};
use crate::files;
use crate::folders::Folders;

/// A key, and its new value as a person types it; `None` returns it to its default.
pub type Change<'a> = (&'a str, Option<&'a str>);

/// Makes all the changes or none, and keeps a copy of the file as it was.
pub fn apply<T: Schema>(folders: &Folders, changes: &[Change]) -> Result<()> {
    let path = &folders.config_file;
    let _editing = files::wait_for_lock(&folders.data.join("run/config.lock"))?;
    let before = files::read_text(path)?.unwrap_or_default();
    load::parse(&before, path)?;
    let mut document: DocumentMut = before.parse().map_err(Error::internal)?;
    for (key, typed) in changes {
        match typed {
            Some(typed) => set(document.as_table_mut(), key, checked::<T>(key, typed)?)?,
            // A misspelt key that is in the file can be removed too.
            None if remove(document.as_table_mut(), key) => {}
            None => drop(find_key::<T>(key)?),
        }
    }
    let mut after = document.to_string();
    if before.contains("\r\n") {
        after = after.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if after == before {
        return Ok(());
    }
    if !before.is_empty() {
        files::replace(&folders.config_backup(), before.as_bytes())?;
    }
    files::replace(path, after.as_bytes())
}

/// Checks the value by itself, so that a file with one bad value can be repaired key by key.
fn checked<T: Schema>(key: &str, typed: &str) -> Result<Value> {
    let value = match (find_key::<T>(key)?.kind, typed.trim().parse::<Value>()) {
        (Kind::Text, _) => typed.into(),
        (Kind::List, Ok(Value::Array(items))) => items.into(),
        (Kind::List, _) => typed.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
        (Kind::Map | Kind::Literal, parsed) => parsed.unwrap_or_else(|_| typed.into()),
    };
    // A reference is stored as it is, and checked when it is used.
    if !(value.is_str() && typed.contains("${") && find_key::<T>(key)?.kind == Kind::Text) {
        let mut alone = toml::Table::new();
        load::insert(&mut alone, key, value.to_string().parse().map_err(Error::internal)?);
        load::typed::<T>(alone).map_err(|error| {
            let hint = error.hint.unwrap_or_else(|| format!("`agentos config get {key} --json` describes it"));
            Error::invalid(format!("Invalid value for {key}: {}", error.message)).hint(hint)
        })?;
    }
    Ok(value)
}

fn set(table: &mut dyn TableLike, key: &str, mut value: Value) -> Result<()> {
    if let Some((name, rest)) = key.split_once('.') {
        let mut new_section = toml_edit::Table::new();
        new_section.set_implicit(true);
        let section = table.entry(name).or_insert(new_section.into()).as_table_like_mut().ok_or_else(|| {
            Error::new(Code::InvalidConfig, format!("`{name}` is a value in the config file, but must be a section"))
                .hint(format!("remove it with `agentos config unset {name}`"))
        })?;
        return set(section, rest, value);
    }
    let slot = table.entry(key).or_insert(Item::None);
    if let Some(old) = slot.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *slot = Item::Value(value);
    Ok(())
}

fn remove(table: &mut dyn TableLike, key: &str) -> bool {
    match key.split_once('.') {
        Some((name, rest)) => table.get_mut(name).and_then(Item::as_table_like_mut).is_some_and(|t| remove(t, rest)),
        None => table.remove(key).is_some(),
    }
}
