//! Changes keys in `config.toml`, leaving comments, order and unknown keys as they are.

use std::ops::Range;

use toml_edit::{Document, DocumentMut, Item, TableLike, Value};

use super::keys::{Kind, find_key, keys};
use super::{Schema, load, looks_like_token, name_part};
use crate::error::{Code, Error, Result};
use crate::files;
use crate::folders::Folders;
use crate::text::head;

/// A key, and its new value as a person types it; `None` returns it to its default.
pub type Change<'a> = (&'a str, Option<&'a str>);

/// Makes all the changes or none.
pub fn apply<T: Schema>(folders: &Folders, changes: &[Change]) -> Result<()> {
    rewrite(folders, |text| {
        for (key, typed) in changes {
            *text = match typed {
                Some(typed) => {
                    let mut document: DocumentMut = text.parse().map_err(Error::internal)?;
                    set(document.as_table_mut(), key, checked::<T>(key, typed)?)?;
                    document.to_string()
                }
                None => without::<T>(std::mem::take(text), key)?,
            };
        }
        Ok(())
    })
}

/// Lets `change` edit the file's text, which is valid TOML, and keeps a copy of the file as it was.
pub fn rewrite<T>(folders: &Folders, change: impl FnOnce(&mut String) -> Result<T>) -> Result<T> {
    let path = &folders.config_file;
    let _editing = files::wait_for_lock(&folders.data.join("run/config.lock"))?;
    let before = files::read_text(path)?.unwrap_or_default();
    load::parse(&before, path)?;
    let mut after = before.clone();
    let outcome = change(&mut after)?;
    if before.contains("\r\n") {
        after = after.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    if after == before {
        return Ok(outcome);
    }
    if !before.is_empty() {
        files::replace(&folders.config_backup(), before.as_bytes())?;
    }
    files::replace(path, after.as_bytes()).map(|()| outcome)
}

/// Gives an editor a file to open.
pub fn create_if_missing(folders: &Folders) -> Result<()> {
    if folders.config_file.exists() {
        return Ok(());
    }
    files::replace(&folders.config_file, b"# agentos settings. `agentos config get` lists them all.\n")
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
            // The value may be a secret under the wrong key. A message quotes it whole, or its first 80 bytes.
            let shown = if looks_like_token(typed) { name_part(typed) } else { typed.into() };
            let cause = error.message.replace(typed, head(typed, 80)).replace(head(typed, 80), head(&shown, 80));
            Error::invalid(format!("Invalid value for {key}: {cause}")).hint(hint)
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

/// A misspelt key or section that is in the file can be removed too.
fn without<T: Schema>(mut text: String, key: &str) -> Result<String> {
    let document = Document::parse(text.clone()).map_err(Error::internal)?;
    let Some(item) = find(document.as_item(), key) else { return find_key::<T>(key).map(|_| text) };
    let section = format!("{key}.");
    if let Some(inner) = keys::<T>().iter().find(|known| item.is_table_like() && known.name.starts_with(&section)) {
        return Err(
            Error::invalid(format!("`{key}` is a section")).hint(format!("name one key, such as `{}`", inner.name))
        );
    }
    // Cut from the text, because the editor would take the comments above the key with it.
    if let Some(lines) = own_lines(&document, key) {
        text.replace_range(lines, "");
        return Ok(text);
    }
    let mut document = document.into_mut();
    remove(document.as_table_mut(), key);
    Ok(document.to_string())
}

fn find<'a>(root: &'a Item, key: &str) -> Option<&'a Item> {
    key.split('.').try_fold(root, |section, name| section.as_table_like()?.get(name))
}

/// The lines that hold `key = value` and no other key.
fn own_lines(document: &Document<String>, key: &str) -> Option<Range<usize>> {
    let (root, text) = (document.as_item(), document.raw());
    key.rsplit_once('.').map_or(Some(root), |(section, _)| find(root, section))?.as_table()?;
    let value = find(root, key)?.as_value()?.span()?;
    let start = text.get(..value.start)?.rfind('\n').map_or(0, |at| at + 1);
    Some(start..text.get(value.end..)?.find('\n').map_or(text.len(), |at| value.end + at + 1))
}

fn remove(table: &mut dyn TableLike, key: &str) -> Option<Item> {
    match key.split_once('.') {
        Some((name, rest)) => remove(table.get_mut(name)?.as_table_like_mut()?, rest),
        None => table.remove(key),
    }
}
