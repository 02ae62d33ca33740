//! The tools that reach the web. `docs/web.md` is the manual.

mod browser;
mod fetch;
mod http;
mod image;
mod read;
mod request;
mod search;
mod service;
mod settings;
mod x_search;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use read::{html::markdown, run_reader_if_asked};
pub use search::{Hit, SearchProvider, check_result_count};
pub use settings::WebSettings;

use super::{AnyTool, ToolContext};
use crate::approvals::{Grant, Mode, Request, Subject};
use crate::config::Env;
use crate::error::{Code, Error, Result};
use crate::sandbox::WebVisit;
use crate::text;

/// The most outside text in one result, in bytes. Marking it as untrusted can add three tenths.
const PART_LIMIT: usize = 28_000;

/// What the web tools of one turn share.
pub struct Web {
    settings: WebSettings,
    /// `None` until the operator has chosen one.
    search_provider: Option<SearchProvider>,
    search_max_results: usize,
    env: Env,
    visit: OnceLock<Arc<WebVisit>>,
}

impl Web {
    pub fn new(settings: WebSettings, search_provider: Option<SearchProvider>, max_results: usize, env: Env) -> Self {
        Self { settings, search_provider, search_max_results: max_results, env, visit: OnceLock::new() }
    }

    /// The tools that are set up. None starts anything before it is called.
    pub fn tools(self) -> Vec<Box<dyn AnyTool>> {
        let web = Arc::new(self);
        let mut tools: Vec<Box<dyn AnyTool>> = vec![
            Box::new(search::WebSearch(web.clone())),
            Box::new(fetch::WebFetch::new(web.clone())),
            Box::new(request::HttpRequest(web.clone())),
        ];
        if browser::installed(&web).next().is_some() {
            tools.push(Box::new(browser::Browser::new(web.clone())));
        }
        if web.settings.x_search.enabled && web.env.get(&web.settings.x_search.api_key_env).is_some() {
            tools.push(Box::new(x_search::XSearch(web.clone())));
        }
        if web.settings.image.enabled {
            tools.push(Box::new(image::ImageGenerate(web)));
        }
        tools
    }

    fn visit(&self, cx: &ToolContext) -> &Arc<WebVisit> {
        self.visit.get_or_init(|| Arc::new(WebVisit::new(&cx.policy, &cx.gate, &cx.cancel)))
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.settings.timeout_seconds)
    }
}

/// Holds an action that can change something on a site to the session's mode.
async fn permit_change(cx: &ToolContext, action: String) -> Result<()> {
    match cx.gate.mode() {
        Mode::Default => Ok(()),
        Mode::ReadOnly => Err(Error::new(Code::Denied, "this session is read-only, so it can only read from the web")
            .hint("describe the step instead, or ask the operator to switch modes")),
        Mode::AskFirst => {
            let reason = "The agent wants to do something that can change a site.".into();
            let headless_flag = Grant::Edit(Default::default()).headless_flag();
            cx.gate.require(Request { reason, subject: Subject::Path(action), grants: Vec::new(), headless_flag }).await
        }
    }
}

/// A stretch of outside text, marked as untrusted.
struct Part {
    marked: String,
    /// Where the text goes on, if it does.
    next: Option<usize>,
    is_past_the_end: bool,
}

impl Part {
    fn of(cx: &ToolContext, source: &str, whole: &str, offset: usize, limit: usize) -> Self {
        // Masked before it is cut, because half a secret would not be recognised.
        let whole = cx.secrets.mask(whole);
        let rest = text::tail(&whole, whole.len().saturating_sub(offset));
        // Within the call's limit, since output that is stored and paged back would lose its marker.
        let part = text::head(rest, limit.clamp(100, PART_LIMIT).min(cx.output_limit / 4 * 3));
        let next = (part.len() < rest.len()).then(|| whole.len() - rest.len() + part.len());
        Self { marked: text::untrusted(source, part), next, is_past_the_end: rest.is_empty() }
    }

    fn first(cx: &ToolContext, source: &str, whole: &str) -> Self {
        Self::of(cx, source, whole, 0, PART_LIMIT)
    }

    /// The text, and if there is more, how to get it.
    fn or_more(self, advice: impl FnOnce(usize) -> String) -> String {
        self.marked + &self.next.map(|next| format!("\n[There is more. {}]", advice(next))).unwrap_or_default()
    }
}
