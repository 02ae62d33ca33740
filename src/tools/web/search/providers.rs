//! The search providers, and how each is asked.

use reqwest::header::ACCEPT;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Hit, duckduckgo};
use crate::error::{Code, Error, Result};
use crate::tools::web::read::html;
use crate::tools::web::service::Service;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum SearchProvider {
    #[default]
    Duckduckgo,
    Brave,
    Tavily,
    Searxng,
}
crate::text::display_as_serialized!(SearchProvider);

struct Facts {
    id: &'static str,
    label: &'static str,
    address: Option<&'static str>,
    key_variable: Option<&'static str>,
}

impl SearchProvider {
    pub const ALL: [Self; 4] = [Self::Duckduckgo, Self::Brave, Self::Tavily, Self::Searxng];

    fn facts(self) -> Facts {
        let (id, label, address, key_variable) = match self {
            Self::Duckduckgo => ("duckduckgo", "DuckDuckGo", Some("https://html.duckduckgo.com"), None),
            Self::Brave => {
                ("brave", "Brave Search", Some("https://api.search.brave.com"), Some("BRAVE_SEARCH_API_KEY"))
            }
            Self::Tavily => ("tavily", "Tavily", Some("https://api.tavily.com"), Some("TAVILY_API_KEY")),
            Self::Searxng => ("searxng", "SearXNG", None, None),
        };
        Facts { id, label, address, key_variable }
    }

    pub fn id(self) -> &'static str {
        self.facts().id
    }

    pub fn label(self) -> &'static str {
        self.facts().label
    }

    pub(super) fn usual_address(self) -> Option<&'static str> {
        self.facts().address
    }

    pub fn usual_key_variable(self) -> Option<&'static str> {
        self.facts().key_variable
    }

    /// Some providers return more than `wanted`.
    pub(super) async fn ask(self, service: &Service<'_>, query: &str, wanted: usize) -> Result<Vec<Hit>> {
        match self {
            Self::Duckduckgo => duckduckgo::search(service, query).await,
            Self::Brave => brave(service, query, wanted).await,
            Self::Tavily => {
                let answer = service.post_json("search", &json!({"query": query, "max_results": wanted})).await?;
                hits(&answer["results"], "content", str::to_owned).ok_or_else(|| service.unexpected())
            }
            Self::Searxng => searxng(service, query).await,
        }
    }
}

async fn brave(service: &Service<'_>, query: &str, wanted: usize) -> Result<Vec<Hit>> {
    let mut url = service.url("res/v1/web/search")?;
    url.query_pairs_mut().extend_pairs([("q", query), ("count", &wanted.to_string())]);
    let key = service.key()?.unwrap_or_default();
    let asking = service.call(url, |client, url| {
        Ok(client.get(url).header(ACCEPT, "application/json").header("x-subscription-token", key))
    });
    let answer = service.json(&asking.await?)?;
    // Its snippets are HTML, and with nothing found there is no `web`.
    let plain = |markup: &str| html::parse(markup).map(|tree| html::text_of(&tree.root())).unwrap_or_default();
    let found = hits(&answer["web"]["results"], "description", plain);
    found.or((answer["type"] == "search").then(Vec::new)).ok_or_else(|| service.unexpected())
}

async fn searxng(service: &Service<'_>, query: &str) -> Result<Vec<Hit>> {
    let mut url = service.url("search")?;
    url.query_pairs_mut().extend_pairs([("q", query), ("format", "json")]);
    let body = service.call(url, |client, url| service.signed(client.get(url))).await.map_err(|error| {
        let is_forbidden = error.details.as_ref().and_then(|details| details.get("status")) == Some(&json!(403));
        if is_forbidden { error.hint("add json to `search.formats` in the instance's settings.yml") } else { error }
    })?;
    let answer = service.json(&body)?;
    let found = hits(&answer["results"], "content", str::to_owned).ok_or_else(|| service.unexpected())?;
    if found.is_empty() && answer["unresponsive_engines"].get(0).is_some() {
        return Err(Error::new(Code::ProviderError, "SearXNG found nothing, and some of its engines did not answer")
            .hint("try other words, or again later"));
    }
    Ok(found)
}

/// `None` unless `results` is a list. `read` makes text of the field named `snippet`.
fn hits(results: &Value, snippet: &str, read: impl Fn(&str) -> String) -> Option<Vec<Hit>> {
    let hit = |result: &Value| {
        let field = |name| result[name].as_str().unwrap_or_default();
        Hit::new(field("title"), field("url"), &read(field(snippet)))
    };
    Some(results.as_array()?.iter().filter_map(hit).collect())
}
