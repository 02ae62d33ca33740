//! A server's tools, under names and schemas that every provider accepts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::schema;
use super::settings::is_name_character;
use crate::provider::ToolSpec;
use crate::text::{head, plain};

const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 4000;
const LARGEST_SCHEMA: usize = 64 << 10;
const BYTES_PER_TOKEN: usize = 4;

#[derive(Default)]
pub struct Catalogue {
    /// By name, so that the request stays cacheable when a server lists them in another order.
    pub tools: Vec<Arc<Listed>>,
    pub left_out: Vec<LeftOut>,
}

pub struct Listed {
    pub spec: ToolSpec,
    /// What the server calls it.
    pub own_name: String,
    /// What the server calls the arguments that had to be renamed.
    pub(super) renamed: BTreeMap<String, String>,
    /// The server's word, which never stands in for an approval.
    pub claims_read_only: bool,
    /// About what it adds to a request.
    pub tokens: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub name: String,
    pub reason: String,
}

impl Catalogue {
    pub fn new(server: &str, mut tools: Vec<Value>) -> Self {
        let own_name = |tool: &Value| tool["name"].as_str().unwrap_or_default().to_owned();
        tools.sort_by_cached_key(own_name);
        let own_names: Vec<_> = tools.iter().map(own_name).collect();
        let names = usable_names(&format!("{server}__"), &own_names);
        let (mut catalogue, mut taken) = (Self::default(), HashSet::new());
        for ((tool, own_name), name) in tools.into_iter().zip(&own_names).zip(names) {
            let listed = match taken.insert(name.clone()) {
                _ if own_name.is_empty() => Err("it has no name"),
                false => Err("another tool has its name"),
                true => Listed::new(name, own_name, tool),
            };
            match listed {
                Ok(listed) => catalogue.tools.push(Arc::new(listed)),
                Err(why) => catalogue.left_out.push(LeftOut { name: head(own_name, 100).into(), reason: why.into() }),
            }
        }
        catalogue
    }

    pub fn tokens(&self) -> usize {
        self.tools.iter().map(|tool| tool.tokens).sum()
    }
}

impl Listed {
    fn new(name: String, own_name: &str, mut tool: Value) -> Result<Self, &'static str> {
        if tool["inputSchema"].to_string().len() > LARGEST_SCHEMA {
            return Err("its input schema is over the limit of 64 KiB");
        }
        let mut parameters = schema::repair(tool["inputSchema"].take()).ok_or("its input schema is not an object")?;
        let own_arguments: Vec<_> = schema::arguments(&parameters).cloned().collect();
        let renamed = usable_names("", &own_arguments).into_iter().zip(own_arguments).filter(|(ours, own)| ours != own);
        let renamed = renamed.collect();
        schema::rename(&mut parameters, &renamed);
        let description =
            [&tool["description"], &tool["title"]].into_iter().find_map(Value::as_str).unwrap_or(own_name);
        let description = plain(head(description, LONGEST_DESCRIPTION)).into_owned();
        let parameters = Value::Object(parameters);
        let size = name.len() + description.len() + parameters.to_string().len();
        Ok(Self {
            spec: ToolSpec { name, description, parameters },
            own_name: own_name.into(),
            renamed,
            claims_read_only: tool["annotations"]["readOnlyHint"] == true,
            tokens: size.div_ceil(BYTES_PER_TOKEN),
        })
    }
}

/// Each name behind `prefix`. One that is too long, or that would become like another, ends in a hash of itself.
fn usable_names(prefix: &str, own_names: &[String]) -> Vec<String> {
    let cleaned = |own: &str| format!("{prefix}{}", own.replace(|c| !is_name_character(c), "_"));
    let mut users = HashMap::<_, usize>::new();
    own_names.iter().for_each(|own| *users.entry(cleaned(own)).or_default() += 1);
    let usable = |own: &String| {
        let name = cleaned(own);
        let is_unique = users.get(&name) == Some(&1) || name.strip_prefix(prefix) == Some(own);
        if is_unique && (1..=LONGEST_NAME).contains(&name.len()) {
            return name;
        }
        format!("{}_{}", head(&name, LONGEST_NAME - 9), head(&format!("{:x}", Sha256::digest(own)), 8))
    };
    own_names.iter().map(usable).collect()
}
