//! Settings and environment, resolved into one model at one address.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use reqwest::Url;

use super::registry::{self, ProviderInfo, Wire, providers};
use super::route::Route;
use super::settings::{LlmSettings, given, invalid, parse_base_url};
use crate::config::Env;
use crate::error::{Code, Error, Result};

/// A shorter key is a local server's placeholder, and hiding it would mangle ordinary words.
const SHORTEST_HIDDEN_KEY: usize = 8;

#[derive(Clone)]
pub struct Endpoint {
    pub provider: String,
    /// Empty only after [`Endpoint::resolve_for_listing`].
    pub model: String,
    pub base_url: String,
    pub(super) info: ProviderInfo,
    pub(super) url: Url,
    pub(super) route: Route,
    pub(super) key: Option<Key>,
    pub(super) max_tokens: Option<u64>,
    pub(super) max_retries: u32,
    pub(super) first_token_timeout: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) runs_text_calls: bool,
}

#[derive(Clone)]
pub(super) struct Key {
    pub value: String,
    /// The variable or setting that it came from.
    pub source: String,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint({} at {})", self.origin(), self.base_url)
    }
}

impl Endpoint {
    /// With no `provider` set, a `base_url` means `openai-compatible`; else the first well-known key in `env` decides.
    pub fn resolve(settings: &LlmSettings, env: &Env, model_override: Option<&str>) -> Result<Self> {
        let mut endpoint = Self::resolve_for_listing(settings, env)?;
        if let Some(model) = model_override.map(str::trim).filter(|model| !model.is_empty()) {
            endpoint.model = model.into();
        }
        if endpoint.model.is_empty() {
            return Err(not_configured(format!("no model is chosen for `{}`", endpoint.provider), "set `llm.model`"));
        }
        endpoint.runs_text_calls = settings.text_tool_calls.contains(&endpoint.model);
        Ok(endpoint)
    }

    /// The limit on a reply's tokens that requests carry, if any.
    pub fn output_cap(&self) -> Option<u64> {
        self.max_tokens.or_else(|| (self.info.wire == Wire::Anthropic).then(|| super::anthropic::usual_cap(self)))
    }

    /// With that limit lowered to `room`. Some servers refuse a request whose prompt and limit together do not fit.
    pub fn capped(&self, room: u64) -> Cow<'_, Self> {
        match self.output_cap() {
            Some(cap) if cap > room => Cow::Owned(Self { max_tokens: Some(room), ..self.clone() }),
            _ => Cow::Borrowed(self),
        }
    }

    /// Like [`Endpoint::resolve`], but needs no model.
    pub fn resolve_for_listing(settings: &LlmSettings, env: &Env) -> Result<Self> {
        settings.validate()?;
        let info = choose_provider(settings, env)?;
        let url = base_url(settings, &info)?;
        Ok(Self {
            provider: info.id.clone(),
            model: given(&settings.model).or(info.default_model.as_deref()).unwrap_or_default().into(),
            // Shown and stored, so without the query, which some services use for a token.
            base_url: url.origin().ascii_serialization() + url.path().trim_end_matches('/'),
            route: Route::to(&url, settings, env)?,
            key: find_key(settings, env, &info)?,
            max_tokens: (settings.max_tokens > 0).then_some(settings.max_tokens.into()),
            max_retries: settings.max_retries,
            first_token_timeout: Duration::from_secs(settings.first_token_timeout_seconds),
            idle_timeout: Duration::from_secs(settings.idle_timeout_seconds),
            runs_text_calls: false,
            url,
            info,
        })
    }

    /// Names this model in a [`super::Replay`].
    pub(super) fn origin(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }

    /// The address of an API resource such as `models`.
    pub(super) fn url_of(&self, resource: &str) -> Url {
        let base = self.url.path().trim_end_matches('/');
        let version = if self.info.wire == Wire::Anthropic && !base.ends_with("/v1") { "/v1" } else { "" };
        let mut url = self.url.clone();
        url.set_path(&format!("{base}{version}/{resource}"));
        url
    }

    /// Servers quote the key back in their errors.
    pub(super) fn hide_key(&self, text: &str) -> String {
        match &self.key {
            Some(key) if key.value.len() >= SHORTEST_HIDDEN_KEY => text.replace(&key.value, "[key]"),
            _ => text.into(),
        }
    }
}

fn not_configured(message: impl Into<String>, alternative: &str) -> Error {
    Error::new(Code::NotConfigured, message).hint(format!("run `agentos onboard`, or {alternative}"))
}

fn choose_provider(settings: &LlmSettings, env: &Env) -> Result<ProviderInfo> {
    if let Some(id) = given(&settings.provider).or(given(&settings.base_url).and(Some("openai-compatible"))) {
        return registry::find(id);
    }
    // Guessing here would send the key to a company that did not issue it.
    if given(&settings.api_key).is_some() {
        return Err(not_configured("`llm.api_key` is set, but no provider", "set `llm.provider`"));
    }
    let decides = |name: &str| given(&settings.api_key_env).map_or(env.get(name).is_some(), |chosen| chosen == name);
    let found = providers().iter().find(|provider| provider.key_env.as_deref().is_some_and(decides));
    found
        .cloned()
        .ok_or_else(|| not_configured("no model provider is set up", "export a key such as ANTHROPIC_API_KEY"))
}

fn base_url(settings: &LlmSettings, info: &ProviderInfo) -> Result<Url> {
    let missing = || not_configured(format!("`{}` needs the address of a server", info.id), "set `llm.base_url`");
    let mut url = parse_base_url(given(&settings.base_url).or(info.base_url.as_deref()).ok_or_else(missing)?)?;
    // People paste the address of the call itself, or a local server's bare host and port.
    let path = url.path().trim_end_matches('/');
    let path = path.strip_suffix("/chat/completions").or(path.strip_suffix("/messages")).unwrap_or(path);
    let usual = || info.base_url.as_deref().and_then(|url| url.rsplit('/').next()).unwrap_or("v1");
    let path = if path.is_empty() && info.local { usual() } else { path }.to_owned();
    url.set_path(&path);
    Ok(url)
}

fn find_key(settings: &LlmSettings, env: &Env, info: &ProviderInfo) -> Result<Option<Key>> {
    let (value, source) = match (given(&settings.api_key), given(&settings.api_key_env).or(info.key_env.as_deref())) {
        (Some(value), _) => (value, "llm.api_key"),
        (None, Some(name)) => {
            let missing = || not_configured(format!("`{}` needs a key in {name}", info.id), "set that variable");
            (env.get(name).ok_or_else(missing)?, name)
        }
        (None, None) => return Ok(None),
    };
    if !value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(invalid(source, "holds a space or a character that no API key has").hint("paste the key again"));
    }
    Ok(Some(Key { value: value.into(), source: source.into() }))
}
