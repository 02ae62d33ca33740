//! Asking a server for its models, and finding servers on this machine.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::catalogue::{MILLION, dollars};
use super::failure::Failure;
use super::registry::Wire;
use super::{Client, Endpoint, LlmSettings, ModelInfo, Prices, ProviderInfo, Rates, http, providers};
use crate::config::Env;
use crate::error::{Code, Error, Result};

const LISTING_TIMEOUT: Duration = Duration::from_secs(30);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const LARGEST_PAGE: usize = 16 << 20;
const LONGEST_ID: usize = 1024;
const MOST_MODELS: usize = 20_000;

/// Where OpenRouter, vLLM, Groq, Mistral, Anthropic and llama.cpp put the window. llama.cpp's `n_ctx_train` is left
/// out because the server usually runs with less.
const WINDOW_FIELDS: &[&str] = &[
    "/context_length",
    "/max_model_len",
    "/context_window",
    "/max_context_length",
    "/max_input_tokens",
    "/meta/n_ctx",
];
const OUTPUT_FIELDS: &[&str] = &["/top_provider/max_completion_tokens", "/max_completion_tokens", "/max_tokens"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalServer {
    pub provider: String,
    pub label: String,
    pub base_url: String,
    pub models: Vec<ModelInfo>,
}

#[derive(Deserialize)]
struct Page<'a> {
    /// Required, so that another program on the port is not taken for a model server. Null when Ollama has no models.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    data: Option<Vec<&'a RawValue>>,
    has_more: Option<bool>,
    last_id: Option<String>,
}

impl Client {
    /// The server's models in its own order, with the windows and prices that it states.
    pub async fn list_models(&self, endpoint: &Endpoint) -> Result<Vec<ModelInfo>> {
        let listing = timeout(LISTING_TIMEOUT, self.read_pages(endpoint)).await.map_err(|_| {
            Error::new(Code::ProviderTimeout, format!("{} did not list its models in time", endpoint.base_url))
                .hint("check the server, or name the model yourself in `llm.model`")
        })?;
        listing.map_err(|failure| failure.error)
    }

    /// Probes all local providers at once. `base_urls` replaces their usual addresses, by provider id.
    pub async fn find_local(&self, base_urls: &BTreeMap<String, String>) -> Vec<LocalServer> {
        let local = providers().iter().filter(|provider| provider.local);
        let probes = local.map(|provider| self.probe(provider, base_urls.get(&provider.id)));
        futures_util::future::join_all(probes).await.into_iter().flatten().collect()
    }

    async fn probe(&self, provider: &ProviderInfo, base_url: Option<&String>) -> Option<LocalServer> {
        let settings =
            LlmSettings { provider: Some(provider.id.clone()), base_url: base_url.cloned(), ..LlmSettings::default() };
        let endpoint = Endpoint::resolve_for_listing(&settings, &Env::default()).ok()?;
        let models = timeout(PROBE_TIMEOUT, self.read_pages(&endpoint)).await.ok()?.ok()?;
        let label = provider.label.clone();
        Some(LocalServer { provider: endpoint.provider, label, base_url: endpoint.base_url, models })
    }

    async fn read_pages(&self, endpoint: &Endpoint) -> Result<Vec<ModelInfo>, Failure> {
        let (mut models, mut seen) = (Vec::new(), HashSet::new());
        let mut url = endpoint.url_of("models");
        loop {
            let body = self.fetch(endpoint, url).await?;
            let page: Page = serde_json::from_str(&body).map_err(|_| Failure::not_an_api(endpoint, &body))?;
            let known = models.len();
            let listed = page.data.into_iter().flatten().filter_map(read_model);
            models.extend(listed.filter(|model| seen.insert(model.id.clone())).take(MOST_MODELS - known));
            // A page with nothing new means that the server ignores the cursor.
            let Some(last) = models.get(known..).and_then(<[_]>::last).filter(|_| page.has_more == Some(true)) else {
                return Ok(models);
            };
            let cursor = if endpoint.info.wire == Wire::Anthropic { "after_id" } else { "after" };
            url = endpoint.url_of("models");
            url.query_pairs_mut().append_pair(cursor, page.last_id.as_ref().unwrap_or(&last.id));
        }
    }

    async fn fetch(&self, endpoint: &Endpoint, url: Url) -> Result<String, Failure> {
        let (mut response, mut body) = (self.http.send(endpoint, url, None).await?, Vec::new());
        let read = http::read_into(&mut response, &mut body, LARGEST_PAGE).await;
        read.map_err(|cause| Failure::unreachable(endpoint, cause))?;
        match body.len() {
            LARGEST_PAGE => Err(Failure::endless("a model list", LARGEST_PAGE)),
            _ => Ok(String::from_utf8_lossy(&body).into()),
        }
    }
}

fn read_model(entry: &RawValue) -> Option<ModelInfo> {
    let entry: Value = serde_json::from_str(entry.get()).ok()?;
    let tokens = |fields: &[&str]| fields.iter().find_map(|field| entry.pointer(field)?.as_u64().filter(|n| *n > 0));
    let rate = |name: &str| Some(dollars(&entry["pricing"][name])?.checked_mul(MILLION)?.normalize());
    let prices = rate("prompt").zip(rate("completion")).map(|(input, output)| Prices {
        rates: Rates { input, output, cache_read: rate("input_cache_read"), cache_write: rate("input_cache_write") },
        long_prompt: None,
    });
    let id = entry["id"].as_str().filter(|id| id.len() <= LONGEST_ID && !id.contains(char::is_control))?;
    // Gemini lists `models/NAME` for the model that is called as `NAME`.
    let id = if entry["owned_by"] == "google" { id.trim_start_matches("models/") } else { id };
    Some(ModelInfo { id: id.into(), context_window: tokens(WINDOW_FIELDS), max_output: tokens(OUTPUT_FIELDS), prices })
}
