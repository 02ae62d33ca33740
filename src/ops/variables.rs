//! The variables that agentos knows of, and where their values can come from.

use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Env, Source, name_part};
use crate::error::{Code, Error, Result};
use crate::provider::providers;
use crate::tools::web::SearchProvider;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    Provider,
    Search,
    Image,
    Audio,
    Memory,
    Skill,
    Custom,
}
crate::text::display_as_serialized!(Category);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub category: Category,
    pub description: String,
    /// Where its value comes from; null when it is not set.
    pub source: Option<Source>,
    /// The program that `env import` can copy it from, when that is installed.
    pub importable_from: Option<String>,
}

/// A token that another program holds, and the command that prints it.
struct Importable {
    name: &'static str,
    description: &'static str,
    program: &'static str,
    arguments: &'static [&'static str],
}

const IMPORTABLE: &[Importable] =
    &[Importable { name: "GITHUB_TOKEN", description: "GitHub access", program: "gh", arguments: &["auth", "token"] }];

/// The known variables, then whatever else `.env` holds.
pub fn list(env: &Env) -> Vec<Variable> {
    let keys = providers().iter().filter_map(|provider| provider.key_env.as_deref());
    let keys = keys.chain(SearchProvider::ALL.iter().filter_map(|provider| provider.usual_key_variable()));
    let names = keys.chain(IMPORTABLE.iter().map(|known| known.name)).chain(env.stored().map(|(name, _)| name));
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).map(|name| describe(name, env)).collect()
}

pub fn describe(name: &str, env: &Env) -> Variable {
    let importable = IMPORTABLE.iter().find(|known| known.name == name);
    let search = SearchProvider::ALL.iter().find(|provider| provider.usual_key_variable() == Some(name));
    let (category, description) = match providers().iter().find(|provider| provider.key_env.as_deref() == Some(name)) {
        Some(provider) => (Category::Provider, format!("API key for {}", provider.label)),
        None if let Some(search) = search => (Category::Search, format!("API key for {}", search.label())),
        None => {
            importable.map_or((Category::Custom, String::new()), |known| (Category::Skill, known.description.into()))
        }
    };
    let installed =
        |program| std::env::split_paths(env.get("PATH").unwrap_or_default()).any(|dir| dir.join(program).is_file());
    Variable {
        name: name.into(),
        category,
        description,
        source: env.find(name).map(|(_, source)| source),
        importable_from: importable.map(|known| known.program).filter(|program| installed(*program)).map(Into::into),
    }
}

/// Asks the program that holds `name` for its value.
pub async fn fetch(name: &str) -> Result<String> {
    let Importable { program, arguments, .. } =
        IMPORTABLE.iter().find(|known| known.name == name).ok_or_else(|| {
            let name = name_part(name);
            Error::new(Code::NotFound, format!("no program is known to hold {name}"))
                .hint(format!("run `agentos env set {name}`"))
        })?;
    let printed =
        tokio::process::Command::new(program).args(*arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(20), printed).await.ok().and_then(Result::ok);
    let token =
        output.filter(|output| output.status.success()).and_then(|output| String::from_utf8(output.stdout).ok());
    token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()).ok_or_else(|| {
        Error::new(Code::NotFound, format!("`{program} {}` gave no token", arguments.join(" ")))
            .hint(format!("install {program} and sign in to it, or run `agentos env set {name}`"))
    })
}
