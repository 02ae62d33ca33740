//! The list of settings, read from the schema of their types.

use schemars::generate::SchemaSettings;
use serde_json::Value as Json;

use super::{Schema, name_part};
use crate::error::{Code, Error, Result};
use crate::text::{nearest, one_line};

#[derive(Clone, Debug)]
pub struct Key {
    /// Dotted, as in `llm.model`.
    pub name: String,
    pub description: String,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    List,
    /// A table of text under names that the user chooses.
    Map,
    /// A number or a switch.
    Literal,
}

impl Key {
    pub fn is_secret(&self) -> bool {
        ["api_key", "token", "password", "secret"].iter().any(|ending| self.name.ends_with(ending))
    }
}

pub fn keys<T: Schema>() -> Vec<Key> {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut keys = Vec::new();
    collect("", generator.into_root_schema_for::<T>().as_value(), &mut keys);
    keys
}

fn collect(prefix: &str, section: &Json, keys: &mut Vec<Key>) {
    for (name, schema) in section["properties"].as_object().into_iter().flatten() {
        let name = format!("{prefix}{name}");
        if schema.get("properties").is_some() {
            collect(&format!("{name}."), schema, keys);
            continue;
        }
        // An optional value has the type `[kind, "null"]`, and an enum may have none.
        let kind = match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
            Some("array") => Kind::List,
            Some("object") => Kind::Map,
            Some("integer" | "number" | "boolean") => Kind::Literal,
            _ => Kind::Text,
        };
        keys.push(Key { name, kind, description: one_line(schema["description"].as_str().unwrap_or_default()) });
    }
}

pub fn find_key<T: Schema>(name: &str) -> Result<Key> {
    let keys = keys::<T>();
    let parent = name.rsplit_once('.').map(|(parent, _)| parent);
    let found = keys.iter().find_map(|key| match key.kind {
        Kind::Map if Some(key.name.as_str()) == parent => {
            Some(Key { name: name.into(), kind: Kind::Text, ..key.clone() })
        }
        _ => (key.name == name).then(|| key.clone()),
    });
    found.ok_or_else(|| {
        let hint = if name.contains('=') {
            "write the key and its value with a space between".into()
        } else {
            suggest(name, &keys)
        };
        Error::new(Code::NotFound, format!("there is no setting `{}`", name_part(name))).hint(hint)
    })
}

/// Offers a key with a like name, or with the same name in another section.
pub(super) fn suggest(name: &str, keys: &[Key]) -> String {
    let last_word = |name: &str| name.rsplit('.').next().map(str::to_owned);
    let names = || keys.iter().map(|key| key.name.as_str());
    match names().find(|known| last_word(known) == last_word(name)).or_else(|| nearest(name, names())) {
        Some(known) => format!("did you mean `{known}`?"),
        None => "`agentos config get` lists every setting".into(),
    }
}
