//! `web_fetch`: a page or a PDF as text.

use std::sync::{Arc, Mutex};

use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::http::{self, BODY_LIMIT, Outgoing};
use super::read::{self, ExtractMode};
use super::{PART_LIMIT, Part, Web};
use crate::error::{Error, Result};
use crate::provider::ToolStatus;
use crate::sync::lock;
use crate::sync::unless_cancelled;
use crate::text::count;
use crate::tools::{Output, Tool, ToolContext};

/// How much of an error page is shown, in bytes.
const ERROR_PAGE_LIMIT: usize = 1000;

pub struct WebFetch {
    web: Arc<Web>,
    /// Kept so that its later parts cost no request, and fit the first.
    last: Mutex<Option<Arc<Page>>>,
}

struct Page {
    asked: (Url, ExtractMode),
    /// After redirects.
    url: Url,
    status: StatusCode,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    url: String,
    /// Default markdown. text leaves out the addresses of links; raw is the source.
    extract_mode: Option<ExtractMode>,
    /// At most 28000, the default.
    max_chars: Option<usize>,
    /// Where to go on in a long page.
    offset: Option<usize>,
}

impl Tool for WebFetch {
    type Args = Args;
    const NAME: &'static str = "web_fetch";
    const DESCRIPTION: &'static str = "Read a web page as Markdown, or the text of a PDF or other document at a URL. \
        Runs no scripts. The user is asked about each new host.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.url.clone()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let (asked, offset) =
            ((http::parse_url(&args.url)?, args.extract_mode.unwrap_or_default()), args.offset.unwrap_or(0));
        let kept =
            lock(&self.last).clone().filter(|page| offset > 0 && page.asked == asked && page.status.is_success());
        let page = match kept {
            Some(page) => page,
            None => Arc::new(unless_cancelled(&cx.cancel, self.fetch(cx, asked)).await?),
        };
        *lock(&self.last) = Some(page.clone());
        page.show(cx, offset, args.max_chars.unwrap_or(PART_LIMIT))
    }
}

impl WebFetch {
    pub fn new(web: Arc<Web>) -> Self {
        Self { web, last: Mutex::default() }
    }

    async fn fetch(&self, cx: &ToolContext, (asked, mode): (Url, ExtractMode)) -> Result<Page> {
        let (headers, timeout) = (HeaderMap::new(), self.web.timeout());
        let request = Outgoing { method: Method::GET, url: asked.clone(), headers, body: None, timeout };
        let response = self.web.send(cx, request).await?;
        let (url, status, content_type) = (response.url().clone(), response.status(), http::content_type(&response));
        let reading = async {
            let text = match read::is_media(&content_type) {
                true => None,
                false => read::text(http::body(response, BODY_LIMIT).await?, &content_type, &url, mode).await?,
            };
            text.ok_or_else(|| {
                Error::invalid("the URL holds binary data, not text").hint("save it with http_request's output_path")
            })
        };
        // Of a failure, the status is what counts.
        let text = reading.await.or_else(|error| if status.is_success() { Err(error) } else { Ok(String::new()) })?;
        Ok(Page { asked: (asked, mode), url, status, text })
    }
}

impl Page {
    fn show(&self, cx: &ToolContext, offset: usize, limit: usize) -> Result<Output> {
        let source = self.url.as_str();
        if !self.status.is_success() {
            let status = http::status_line(self.status);
            let text = format!("Error: {status}\n{}", Part::of(cx, source, &self.text, 0, ERROR_PAGE_LIMIT).marked);
            return Ok(Output { status: ToolStatus::Error, ..Output::ok(text, status) });
        }
        if self.text.trim().is_empty() {
            return Ok(Output::ok("The page has no text. If scripts draw it, it needs a browser.", "no text"));
        }
        let part = Part::of(cx, source, &self.text, offset, limit);
        if part.is_past_the_end {
            let message = format!("offset {offset} is past the end of the text, which has {} bytes", self.text.len());
            return Err(Error::invalid(message).hint("use the offset that the last part named"));
        }
        let text = part.or_more(|next| format!("Call again with offset={next}, of {}.", self.text.len()));
        Ok(Output::ok(text, count(self.text.lines().count(), "line")))
    }
}
