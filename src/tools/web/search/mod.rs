//! Web search, for the `web_search` tool and the `search` verbs.

mod duckduckgo;
mod providers;

use std::sync::Arc;

pub use providers::SearchProvider;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::service::Service;
use super::{Part, Web, http};
use crate::error::{Code, Error, Result};
use crate::sync::unless_cancelled;
use crate::text::{count, head, one_line};
use crate::tools::{Output, Tool, ToolContext};

const MOST_RESULTS: usize = 20;
/// In characters. Brave takes no more.
const QUERY_LIMIT: usize = 400;
const ANSWER_LIMIT: u64 = 2 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub title: String,
    pub url: String,
    pub snippet: String,
}

impl Hit {
    /// `None` unless `url` is a web address.
    fn new(title: &str, url: &str, snippet: &str) -> Option<Self> {
        let url = url.parse().ok().filter(|url| http::target(url).is_ok())?;
        Some(Self { title: one_line(head(title, 300)), url: url.into(), snippet: one_line(head(snippet, 800)) })
    }
}

pub fn check_result_count(wanted: usize) -> Result<()> {
    if (1..=MOST_RESULTS).contains(&wanted) {
        return Ok(());
    }
    Err(Error::invalid(format!("a search cannot return {wanted} results")).hint(format!("use 1 to {MOST_RESULTS}")))
}

impl Web {
    pub fn search_provider(&self) -> SearchProvider {
        self.search_provider.unwrap_or_default()
    }

    pub fn search_address(&self, provider: SearchProvider) -> Option<&str> {
        self.settings.search(provider).base_url.as_deref().or(provider.usual_address())
    }

    pub fn search_key_variable(&self, provider: SearchProvider) -> Option<&str> {
        let named = self.settings.search(provider).api_key_env.as_deref().filter(|name| !name.is_empty());
        named.or(provider.usual_key_variable())
    }

    /// Fails with what `provider` still lacks. Nothing is sent.
    pub fn check_search(&self, provider: SearchProvider) -> Result<()> {
        self.search_service(provider)?.key().map(drop)
    }

    pub async fn search(&self, provider: SearchProvider, query: &str, wanted: Option<usize>) -> Result<Vec<Hit>> {
        let wanted = wanted.unwrap_or(self.search_max_results);
        check_result_count(wanted)?;
        let mut hits = provider.ask(&self.search_service(provider)?, &checked_query(query)?, wanted).await?;
        let mut seen = std::collections::HashSet::new();
        hits.retain(|hit| seen.insert(hit.url.clone()));
        hits.truncate(wanted);
        Ok(hits)
    }

    fn search_service(&self, provider: SearchProvider) -> Result<Service<'_>> {
        let (label, section) = (provider.label(), provider.id());
        let base_url = self.search_address(provider).ok_or_else(|| {
            Error::new(Code::NotConfigured, format!("{label} needs the address of an instance"))
                .hint(format!("run `agentos search configure {section} --base-url URL`"))
        })?;
        let (key_variable, timeout) = (self.search_key_variable(provider), self.timeout());
        Ok(Service { web: self, label, section, base_url, key_variable, timeout, limit: ANSWER_LIMIT })
    }
}

fn checked_query(typed: &str) -> Result<String> {
    let query = one_line(typed);
    if (1..=QUERY_LIMIT).contains(&query.chars().count()) {
        return Ok(query);
    }
    Err(Error::invalid(format!("a query has 1 to {QUERY_LIMIT} characters")).hint("give a few words to search for"))
}

pub struct WebSearch(pub Arc<Web>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    query: String,
    /// At most 20.
    max_results: Option<usize>,
}

impl Tool for WebSearch {
    type Args = Args;
    const NAME: &'static str = "web_search";
    const DESCRIPTION: &'static str = "Search the web. Returns titles, URLs and snippets; web_fetch reads a result.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.query.clone()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let (web, provider, query) = (&self.0, self.0.search_provider(), checked_query(&args.query)?);
        let searching = async {
            // Nobody chose this service, so it is a host like any other.
            if web.search_provider.is_none() {
                let target = http::target(&web.search_service(provider)?.url("")?)?;
                web.visit(cx).permit(&target, &format!("Search {}: {query}", provider.label())).await.map_err(
                    |refusal| {
                        refusal
                            .hint(format!("the operator can allow searches with `agentos search configure {provider}`"))
                    },
                )?;
            }
            web.search(provider, &query, args.max_results.map(|wanted| wanted.clamp(1, MOST_RESULTS))).await
        };
        let hits = unless_cancelled(&cx.cancel, searching).await?;
        let summary = count(hits.len(), "result");
        if hits.is_empty() {
            return Ok(Output::ok("Nothing was found. Try other words.", summary));
        }
        let entry = |(n, Hit { title, url, snippet }): (usize, &Hit)| format!("{n}. {title}\n{url}\n{snippet}\n\n");
        let listing = Part::first(cx, provider.label(), &(1..).zip(&hits).map(entry).collect::<String>());
        Ok(Output::ok(listing.or_more(|_| "Narrow the search.".into()), summary))
    }
}
