//! An answer that must be JSON, valid under a schema.

use std::fs::File;
use std::path::Path;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use serde_json::Value;

use crate::error::{Error, IoContext, Result};
use crate::files::{decode, read_limited};
use crate::text::{head, is_unsafe};

const FILE_LIMIT: u64 = 1 << 20;
const COMPLAINT_LIMIT: usize = 2000;
/// The address by which the compiler knows the schema. Nothing is fetched from it.
const ADDRESS: &str = "schema:///answer.json";

pub struct AnswerSchema {
    source: String,
    schemas: Schemas,
    root: SchemaIndex,
}

impl AnswerSchema {
    /// `typed` is the path as the user wrote it.
    pub fn read(path: &Path, typed: &Path) -> Result<Self> {
        let name = typed.display().to_string();
        let text = decode(&read_limited(File::open(path).cannot("read", &name)?, FILE_LIMIT, &name)?, &name)?;
        let schema: Value = serde_json::from_str(&text).map_err(|cause| {
            Error::invalid(format!("{name} is not JSON: {cause}"))
                .hint("give a JSON Schema, such as {\"type\":\"object\"}")
        })?;
        let (source, mut schemas, mut compiler) = (schema.to_string(), Schemas::new(), Compiler::new());
        // The model is shown this file alone, so it could not follow a reference to another.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.enable_format_assertions();
        compiler.add_resource(ADDRESS, schema).map_err(|cause| unusable(&name, &cause))?;
        let root = compiler.compile(ADDRESS, &mut schemas).map_err(|cause| unusable(&name, &cause))?;
        Ok(Self { source, schemas, root })
    }

    pub(super) fn instruction(&self) -> String {
        format!(
            "\n\nA program reads your final reply. Use your tools as usual, then reply with one JSON value and nothing \
             else. It must be valid under this JSON Schema:\n{}",
            self.source
        )
    }

    /// The value in `reply`, or what is wrong with it.
    pub(super) fn check(&self, reply: &str) -> Result<Value, String> {
        let value = serde_json::from_str(reply).or_else(|cause| {
            let inner = fenced(reply).ok_or(cause)?;
            serde_json::from_str::<Value>(inner)
        });
        let value = value.map_err(|cause| format!("it is not JSON: {cause}"))?;
        if let Err(invalid) = self.schemas.validate(&value, self.root) {
            let causes: Vec<_> = invalid.causes.iter().map(ToString::to_string).collect();
            return Err(head(&causes.join("; "), COMPLAINT_LIMIT).into());
        }
        Ok(value)
    }
}

fn unusable(name: &str, cause: &CompileError) -> Error {
    match cause {
        CompileError::LoadUrlError { url, .. } => {
            Error::invalid(format!("{name} refers to another document, {}", url.trim_start_matches("schema:///")))
                .hint("nothing is fetched: put what `$ref` needs under `$defs`, and name a standard draft in `$schema`")
        }
        _ => {
            let cause = format!("{cause:#}").replace(ADDRESS, name);
            Error::invalid(format!("{name} is not a valid JSON Schema: {}", head(&cause, COMPLAINT_LIMIT)))
                .hint("correct it; without `$schema` it is read as draft 2020-12")
        }
    }
}

/// What is inside the reply's code block, where models like to put JSON.
fn fenced(reply: &str) -> Option<&str> {
    let (_, opened) = reply.split_once("```")?;
    let (block, _) = opened.rsplit_once("```")?;
    Some(block.strip_prefix("json").unwrap_or(block))
}

/// One line of JSON, with escapes for the characters that printing would drop.
pub(super) fn printable(value: &Value) -> String {
    let escape = |c: char| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    value.to_string().chars().map(escape).collect()
}
