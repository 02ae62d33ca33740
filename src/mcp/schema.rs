//! Repairs the input schemas that would make a provider refuse the whole request.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

const CHOICES: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const MOST_BRANCHES: usize = 32;

/// `None` when it does not describe an object. What is loosened here, the server still checks.
pub(super) fn repair(schema: Value) -> Option<Schema> {
    let mut schema = match schema {
        Value::Object(schema) => schema,
        Value::Null | Value::Bool(true) => Schema::new(),
        _ => return None,
    };
    let is_object =
        |kind: &Value| kind == "object" || kind.as_array().is_some_and(|all| all.contains(&json!("object")));
    if !schema.get("type").is_none_or(is_object) {
        return None;
    }
    flatten(&mut schema);
    for key in CHOICES.into_iter().chain(["$schema", "$ref", "not", "enum"]) {
        schema.shift_remove(key);
    }
    schema.insert("type".into(), "object".into());
    mend(&mut schema);
    Some(schema)
}

/// The top level must be a plain object, so it takes in the properties of what it refers to or chooses between.
fn flatten(schema: &mut Schema) {
    let root = Value::Object(schema.clone());
    let resolved = |part: &Value| part["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
    let branches =
        |key| root[key].as_array().into_iter().flatten().take(MOST_BRANCHES).map(|part| resolved(part).unwrap_or(part));
    let binding = || [&root].into_iter().chain(resolved(&root)).chain(branches("allOf"));
    let mut properties = Schema::new();
    for part in binding().chain(branches("anyOf")).chain(branches("oneOf")) {
        for (name, property) in part["properties"].as_object().into_iter().flatten() {
            match properties.get_mut(name) {
                // Branches differ in the field that tells them apart, and each must stay possible.
                Some(known) if known != property && !binding().any(|part| part["properties"].get(name).is_some()) => {
                    match known.get_mut("anyOf").and_then(Value::as_array_mut) {
                        Some(choices) => choices.push(property.clone()),
                        None => *known = json!({"anyOf": [known.take(), property]}),
                    }
                }
                Some(_) => {}
                None => drop(properties.insert(name.clone(), property.clone())),
            }
        }
    }
    let is_required = |name: &&String| {
        binding().filter_map(|part| part["required"].as_array()).flatten().any(|required| required == *name)
    };
    let required: Vec<_> = properties.keys().filter(is_required).cloned().collect();
    schema.insert("properties".into(), properties.into());
    if required.is_empty() {
        schema.shift_remove("required")
    } else {
        schema.insert("required".into(), required.into())
    };
}

/// The depth is bounded by the JSON parser's own limit.
fn mend(schema: &mut Schema) {
    if schema.get("type").is_some_and(|kind| kind == "array") {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    // An old draft put `required: true` on the property itself.
    if schema.get("required").is_some_and(|required| !required.is_array()) {
        schema.shift_remove("required");
    }
    for (key, value) in schema {
        let inner: Vec<_> = match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => named.values_mut().collect(),
            (key, Value::Array(choices)) if CHOICES.contains(&key) => choices.iter_mut().collect(),
            ("items" | "additionalProperties", Value::Object(one)) => {
                mend(one);
                continue;
            }
            _ => continue,
        };
        for part in inner {
            match part {
                Value::Object(part) => mend(part),
                other => *other = json!({}),
            }
        }
    }
}

pub(super) fn arguments(schema: &Schema) -> impl Iterator<Item = &String> {
    schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::keys)
}

/// `renamed` holds the server's names under ours.
pub(super) fn rename(schema: &mut Schema, renamed: &BTreeMap<String, String>) {
    for (ours, own) in renamed {
        if let Some(Value::Object(properties)) = schema.get_mut("properties")
            && let Some(property) = properties.shift_remove(own)
        {
            properties.insert(ours.clone(), property);
        }
        let required = schema.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten();
        required.filter(|name| *name == own).for_each(|name| *name = ours.as_str().into());
    }
}
