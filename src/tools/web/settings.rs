//! The `[web]` section of the config file.

use std::path::PathBuf;

use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::SearchProvider;
use crate::config::env_file;
use crate::error::{Code, Error, Result};

pub const LONGEST_TIMEOUT_SECONDS: u64 = 600;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebSettings {
    /// Seconds that one request or one step of the browser may take, from 1 to 600.
    pub timeout_seconds: u64,
    /// The browser's program, by its whole path. When unset, Chromium or Chrome on PATH.
    pub browser: Option<PathBuf>,
    pub duckduckgo: SearchService,
    pub brave: SearchService,
    pub tavily: SearchService,
    pub searxng: SearchService,
    pub x_search: XSearchSettings,
    pub image: ImageSettings,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SearchService {
    /// The search provider's address, in place of its usual one.
    pub base_url: Option<String>,
    /// The variable that holds the search provider's key, in place of its usual one.
    pub api_key_env: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct XSearchSettings {
    /// Offer `x_search` when its key is set.
    pub enabled: bool,
    /// The address of xAI's API.
    pub base_url: String,
    /// The variable that holds the key for xAI.
    pub api_key_env: String,
    /// The model that searches X.
    pub model: String,
    /// How hard that model thinks, such as low or high. When unset, its own default.
    pub reasoning_effort: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageSettings {
    /// Offer `image_generate`. The provider bills each picture.
    pub enabled: bool,
    /// The address of OpenAI's Images API, or of a server that speaks it.
    pub base_url: String,
    /// The variable that holds that server's key; empty for a server that needs none.
    pub api_key_env: String,
    /// The model that draws.
    pub model: String,
}

impl Default for WebSettings {
    fn default() -> Self {
        let (browser, duckduckgo, brave, tavily, searxng, x_search, image) = Default::default();
        Self { timeout_seconds: 30, browser, duckduckgo, brave, tavily, searxng, x_search, image }
    }
}

impl Default for XSearchSettings {
    fn default() -> Self {
        let [base_url, api_key_env, model] = ["https://api.x.ai/v1", "XAI_API_KEY", "grok-4.5"].map(Into::into);
        Self { enabled: true, base_url, api_key_env, model, reasoning_effort: None }
    }
}

impl Default for ImageSettings {
    fn default() -> Self {
        let usual = ["https://api.openai.com/v1", "OPENAI_API_KEY", "gpt-image-1"];
        let [base_url, api_key_env, model] = usual.map(Into::into);
        Self { enabled: false, base_url, api_key_env, model }
    }
}

impl WebSettings {
    pub(super) fn search(&self, provider: SearchProvider) -> &SearchService {
        match provider {
            SearchProvider::Duckduckgo => &self.duckduckgo,
            SearchProvider::Brave => &self.brave,
            SearchProvider::Tavily => &self.tavily,
            SearchProvider::Searxng => &self.searxng,
        }
    }

    pub fn search_mut(&mut self, provider: SearchProvider) -> &mut SearchService {
        match provider {
            SearchProvider::Duckduckgo => &mut self.duckduckgo,
            SearchProvider::Brave => &mut self.brave,
            SearchProvider::Tavily => &mut self.tavily,
            SearchProvider::Searxng => &mut self.searxng,
        }
    }

    /// The variables that these settings name as holding keys.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.services().filter_map(|(.., variable)| variable)
    }

    /// Never quotes a value, which may be a secret pasted in the wrong place.
    pub fn validate(&self) -> Result<()> {
        let invalid = |key: &str, problem, hint: &str| {
            Err(Error::new(Code::InvalidConfig, format!("`web.{key}` {problem}")).hint(hint))
        };
        if !(1..=LONGEST_TIMEOUT_SECONDS).contains(&self.timeout_seconds) {
            return invalid("timeout_seconds", "is out of range", &format!("use 1 to {LONGEST_TIMEOUT_SECONDS}"));
        }
        if self.browser.as_ref().is_some_and(|path| !path.is_absolute()) {
            return invalid("browser", "is not a whole path", "write it like /usr/bin/chromium");
        }
        let is_web = |url: &str| Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        for (section, url, variable) in self.services() {
            if !url.is_none_or(is_web) {
                let hint = "write it like http://localhost:8080";
                return invalid(&format!("{section}.base_url"), "is not an http or https URL", hint);
            }
            if variable.is_some_and(|name| !name.is_empty() && env_file::check_name(name).is_err()) {
                let hint = "give a name such as MY_API_KEY; the key itself goes in that variable";
                return invalid(&format!("{section}.api_key_env"), "is not the name of a variable", hint);
            }
        }
        Ok(())
    }

    /// Each service's section, address and key variable, where they are set.
    fn services(&self) -> impl Iterator<Item = (&str, Option<&str>, Option<&str>)> {
        let search = SearchProvider::ALL.into_iter().map(|provider| {
            let SearchService { base_url, api_key_env } = self.search(provider);
            (provider.id(), base_url.as_deref(), api_key_env.as_deref())
        });
        let Self { x_search: x, image, .. } = self;
        let others = [("x_search", &x.base_url, &x.api_key_env), ("image", &image.base_url, &image.api_key_env)];
        search.chain(others.map(|(section, url, variable)| (section, Some(url.as_str()), Some(variable.as_str()))))
    }
}
