//! From `config.toml` to typed settings.

use std::path::Path;

use toml::{Table, Value};

use super::keys::{keys, suggest};
use super::{Env, Schema, Secrets};
use crate::error::{Code, Error, Result};
use crate::files::read_text;
use crate::text::{head, one_line};

pub struct Loaded<T> {
    pub settings: T,
    pub warnings: Vec<String>,
}

/// Reads `path`, which need not exist, and lays `overrides` over it.
pub fn load<T: Schema>(path: &Path, env: &Env, overrides: Vec<(String, Value)>) -> Result<Loaded<T>> {
    let mut table = parse(&read_text(path)?.unwrap_or_default(), path)?;
    let in_file = |error: Error| {
        // The message may quote a value that came from a variable.
        let hint = error.hint.unwrap_or_else(|| "correct it with `agentos config set` or `agentos config edit`".into());
        Error::new(
            Code::InvalidConfig,
            format!("{}: {}", path.display(), Secrets::new(env.secrets()).mask(&error.message)),
        )
        .hint(hint)
    };
    table.iter_mut().try_for_each(|(_, value)| expand(value, env)).map_err(in_file)?;
    overrides.into_iter().for_each(|(key, value)| insert(&mut table, &key, value));
    let (settings, unknown) = typed::<T>(table).map_err(in_file)?;
    let warn = |key: String| format!("{}: unknown key `{key}`; {}", path.display(), suggest(&key, &keys::<T>()));
    Ok(Loaded { settings, warnings: unknown.into_iter().map(warn).collect() })
}

pub(super) fn parse(text: &str, path: &Path) -> Result<Table> {
    text.parse().map_err(|cause: toml::de::Error| {
        // The parser's own report quotes the line, which may hold a key.
        let before = head(text, cause.span().map_or(0, |span| span.start));
        let line = before.matches('\n').count() + 1;
        Error::new(Code::InvalidConfig, format!("{}, line {line}: {}", path.display(), one_line(cause.message())))
            .hint("correct it with `agentos config edit`; text needs straight quotes, as in model = \"name\"")
    })
}

/// The settings, and the keys that none of them knows.
pub(super) fn typed<T: Schema>(table: Table) -> Result<(T, Vec<String>)> {
    let mut unknown = Vec::new();
    let settings: T = serde_ignored::deserialize(table, |key| unknown.push(key.to_string()))
        .map_err(|cause| Error::invalid(in_plain_words(&cause.to_string())))?;
    settings.validate()?;
    Ok((settings, unknown))
}

fn in_plain_words(cause: &str) -> String {
    let reword = |text: String, kind| text.replace(&format!("expected {kind}"), "expected a whole number in range");
    ["u8", "u32", "u64", "usize"].into_iter().fold(one_line(cause), reword)
}

/// Replaces each `${NAME}` in text.
pub fn expand(value: &mut Value, env: &Env) -> Result<()> {
    match value {
        Value::Table(table) => table.iter_mut().try_for_each(|(_, value)| expand(value, env)),
        Value::Array(items) => items.iter_mut().try_for_each(|value| expand(value, env)),
        Value::String(text) if text.contains("${") => {
            let (mut expanded, mut rest) = (String::new(), text.as_str());
            while let Some((before, (name, after))) =
                rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
            {
                let unset =
                    || Error::invalid(format!("${{{name}}} is not set")).hint(format!("run `agentos env set {name}`"));
                expanded.extend([before, env.get(name).ok_or_else(unset)?]);
                rest = after;
            }
            *text = expanded + rest;
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn insert(table: &mut Table, key: &str, value: Value) {
    match key.split_once('.') {
        None => drop(table.insert(key.into(), value)),
        Some((section, rest)) => {
            if let Value::Table(section) = table.entry(section).or_insert_with(|| Table::new().into()) {
                insert(section, rest, value);
            }
        }
    }
}

/// The value under a dotted key.
pub fn lookup<'a>(settings: &'a serde_json::Value, key: &str) -> &'a serde_json::Value {
    key.split('.').fold(settings, |section, name| &section[name])
}
