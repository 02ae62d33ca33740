//! Choosing a provider and model, proving the choice with one call, and only then saving it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::{self, Env, Schema, env_file};
use crate::error::{Error, Result};
use crate::folders::Folders;
use crate::provider::{
    Client, Completion, Endpoint, LlmSettings, LocalServer, Message, ModelInfo, Request, UserMessage, providers,
};

/// Where a key goes when its provider has no variable of its own.
const OWN_KEY_VARIABLE: &str = "LLM_API_KEY";

// A provider and how to reach it. Whatever is left out comes from the current settings.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Choice {
    /// The provider's id, such as anthropic, openrouter, ollama or openai-compatible.
    #[arg(long)]
    pub provider: Option<String>,
    /// The server's address. Without --provider, a new one is taken to be openai-compatible.
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The variable that holds the API key.
    #[arg(long, value_name = "NAME")]
    pub api_key_env: Option<String>,
    /// The API key itself. It shows in the process list, so prefer --api-key-stdin.
    #[arg(long, value_name = "KEY", conflicts_with = "api_key_env")]
    pub api_key: Option<String>,
}

impl Choice {
    pub fn local(server: &LocalServer) -> Self {
        Self { provider: Some(server.provider.clone()), base_url: Some(server.base_url.clone()), ..Self::default() }
    }

    /// Naming the server that is in use again changes nothing, so its key and model stay.
    fn changes_server(&self, current: &LlmSettings) -> bool {
        let same_provider = self.provider.is_none() || self.provider == current.provider;
        (self.provider.is_some() || self.base_url.is_some()) && !(same_provider && self.base_url == current.base_url)
    }

    /// The settings that this choice would give. A key meant for the old server never goes to a new one.
    pub fn over(&self, current: &LlmSettings, local_servers: &BTreeMap<String, String>) -> Result<LlmSettings> {
        if self.api_key.as_deref().is_some_and(|key| key.trim().is_empty()) {
            return Err(Error::invalid("the API key is empty").hint("check the variable or command that it comes from"));
        }
        let mut llm = current.clone();
        if self.changes_server(current) {
            (llm.model, llm.api_key, llm.api_key_env) = (None, None, None);
            let moved = || local_servers.get(self.provider.as_ref()?).cloned();
            (llm.provider, llm.base_url) = (self.provider.clone(), self.base_url.clone().or_else(moved));
        }
        if self.api_key.is_some() || self.api_key_env.is_some() {
            (llm.api_key, llm.api_key_env) =
                (self.api_key.as_deref().map(|key| key.trim().into()), self.api_key_env.clone());
        }
        llm.validate().map(|()| llm)
    }
}

/// The model to use when none was named: the only one, or the provider's default.
pub fn obvious_model(provider: &str, listed: &Result<Vec<ModelInfo>>) -> Result<String> {
    let models = listed.as_deref().unwrap_or_default();
    let default = providers().iter().find(|known| known.id == provider).and_then(|known| known.default_model.clone());
    match (models, default) {
        ([only], _) => Ok(only.id.clone()),
        (_, Some(default)) if models.is_empty() || models.iter().any(|model| model.id == default) => Ok(default),
        ([], _) => Err(listed
            .clone()
            .err()
            .unwrap_or(Error::invalid("the server lists no models").hint("load one, or name it with --model"))),
        _ => {
            let some: Vec<_> = models.iter().take(8).map(|model| model.id.as_str()).collect();
            Err(Error::invalid(format!("the server has {} models", models.len()))
                .hint(format!("choose one with --model, such as {}", some.join(", "))))
        }
    }
}

pub async fn prove(client: &Client, endpoint: &Endpoint) -> Result<Completion> {
    let messages = [Message::User(UserMessage { text: "Reply with the one word: ready".into(), images: Vec::new() })];
    client.complete(endpoint, Request { system: "Be brief.", messages: &messages, tools: &[] }, &mut |_| {}).await
}

/// Writes the choice to the config file, and its key to `.env`. Returns the key's variable, if a key was given.
pub fn save<T: Schema>(
    folders: &Folders,
    env: &Env,
    choice: &Choice,
    current: &LlmSettings,
    llm: &LlmSettings,
    endpoint: &Endpoint,
) -> Result<Option<String>> {
    let mut changes =
        vec![("llm.provider", Some(endpoint.provider.as_str())), ("llm.model", Some(endpoint.model.as_str()))];
    if choice.changes_server(current) {
        changes.push(("llm.base_url", llm.base_url.as_deref()));
    }
    let mut key_variable = None;
    if let Some(key) = choice.api_key.as_deref().map(str::trim) {
        let usual =
            providers().iter().find(|known| known.id == endpoint.provider).and_then(|known| known.key_env.as_deref());
        // An exported variable wins over the file, so another value there would hide the key that was just proved.
        let hidden =
            |name: &&str| env.find(name).is_some_and(|(value, from)| from == config::Source::Process && value != key);
        let name = usual.filter(|name| llm.base_url.is_none() && !hidden(name)).unwrap_or(OWN_KEY_VARIABLE);
        env_file::write(folders, name, Some(key))?;
        key_variable = Some(name);
    }
    let named = key_variable.or(choice.api_key_env.as_deref());
    if choice.changes_server(current) || named.is_some() {
        changes.extend([("llm.api_key", None), ("llm.api_key_env", named)]);
    }
    config::apply::<T>(folders, &changes)?;
    Ok(key_variable.map(Into::into))
}
