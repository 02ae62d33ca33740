//! The `[llm]` section of the configuration.

use std::fmt;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{registry, route};
use crate::error::{Code, Error, Result};

const LONGEST_TIMEOUT_SECONDS: u64 = 86_400;

/// Which model answers, and how it is reached.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LlmSettings {
    /// Provider id. When unset, `base_url` means `openai-compatible`; else a well-known key in the environment decides.
    pub provider: Option<String>,
    /// Model id. When unset, the provider's default.
    pub model: Option<String>,
    /// Replaces the provider's address, as in `http://localhost:8080/v1`.
    pub base_url: Option<String>,
    /// The API key itself. Prefer `api_key_env`, which keeps it out of this file.
    pub api_key: Option<String>,
    /// The variable that holds the API key. When unset, the provider's usual one.
    pub api_key_env: Option<String>,
    /// Proxy for model calls, in place of `https_proxy` and `http_proxy`. Loopback addresses never use one.
    pub proxy: Option<String>,
    /// The most tokens in one reply; 0 leaves it to the provider.
    pub max_tokens: u32,
    /// The model's context window in tokens, in place of what the provider or the catalogue says.
    pub context_window: Option<u64>,
    /// Further attempts after a rate limit, a server error or a broken connection.
    pub max_retries: u32,
    /// Seconds to wait for a connection.
    pub connect_timeout_seconds: u64,
    /// Seconds to wait for a reply to begin. A local model can need minutes to read a long prompt.
    pub first_token_timeout_seconds: u64,
    /// Seconds of silence after which a reply that has begun counts as stalled.
    pub idle_timeout_seconds: u64,
    /// Models whose tool calls are run even when they are written as JSON or XML in the reply's text.
    pub text_tool_calls: Vec<String>,
}

impl Default for LlmSettings {
    fn default() -> Self {
        Self {
            provider: None,
            model: None,
            base_url: None,
            api_key: None,
            api_key_env: None,
            proxy: None,
            max_tokens: 0,
            context_window: None,
            max_retries: 3,
            connect_timeout_seconds: 10,
            first_token_timeout_seconds: 600,
            idle_timeout_seconds: 180,
            text_tool_calls: Vec::new(),
        }
    }
}

/// Leaves out the key, and the URLs, which can hold passwords.
impl fmt::Debug for LlmSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LlmSettings")
            .field("provider", &self.provider)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

impl LlmSettings {
    /// Checks the values that are set. Settings that are merely incomplete pass.
    pub fn validate(&self) -> Result<()> {
        given(&self.provider).map(registry::find).transpose()?;
        given(&self.base_url).map(parse_base_url).transpose()?;
        given(&self.proxy).map(|proxy| route::parse_proxy(proxy, "llm.proxy")).transpose()?;
        if given(&self.api_key_env).is_some_and(|name| !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')) {
            return Err(invalid("llm.api_key_env", "is not the name of a variable")
                .hint("give a name such as MY_API_KEY; the key itself goes in that variable"));
        }
        if self.context_window == Some(0) {
            return Err(invalid("llm.context_window", "is 0").hint("give a number of tokens, or unset it"));
        }
        let timeouts = [
            ("llm.connect_timeout_seconds", self.connect_timeout_seconds),
            ("llm.first_token_timeout_seconds", self.first_token_timeout_seconds),
            ("llm.idle_timeout_seconds", self.idle_timeout_seconds),
        ];
        match timeouts.iter().find(|(_, seconds)| !(1..=LONGEST_TIMEOUT_SECONDS).contains(seconds)) {
            Some((key, _)) => Err(invalid(key, "is out of range").hint(format!("use 1 to {LONGEST_TIMEOUT_SECONDS}"))),
            None => Ok(()),
        }
    }
}

/// A blank value counts as unset.
pub(super) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// Never quotes the value, which may be a secret pasted in the wrong place.
pub(super) fn invalid(key: &str, problem: &str) -> Error {
    Error::new(Code::InvalidConfig, format!("`{key}` {problem}"))
}

pub(super) fn parse_base_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        invalid("llm.base_url", "is not an http or https URL").hint("write it like http://localhost:8080/v1")
    })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("llm.base_url", "holds a user name or password")
            .hint("remove it, and name the key's variable in `llm.api_key_env`"));
    }
    Ok(url)
}
