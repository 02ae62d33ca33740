//! `http_request`: any method, with the response as it came.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::http::{self, BODY_LIMIT, Outgoing};
use super::settings::LONGEST_TIMEOUT_SECONDS;
use super::{Part, Web, permit_change, read};
use crate::error::{Code, Error, Result};
use crate::provider::ToolStatus;
use crate::sync::unless_cancelled;
use crate::text::{head, one_line};
use crate::tools::files::NewFile;
use crate::tools::{Output, Tool, ToolContext};

const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];
/// These say where a request goes and where it ends, which must stay as it was approved.
const OWN_HEADERS: [&str; 6] = ["host", "content-length", "transfer-encoding", "connection", "upgrade", "te"];
const MOST_HEADERS: usize = 100;
const SENT_LIMIT: usize = 1 << 20;
/// How much of a response's headers is shown, in bytes.
const HEADERS_LIMIT: usize = 4000;

pub struct HttpRequest(pub Arc<Web>);

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    url: String,
    /// Default GET.
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    // Models often write a JSON body as the object itself.
    #[schemars(with = "Option<String>")]
    body: Option<Value>,
    /// Seconds, at most 600.
    timeout: Option<u64>,
    /// Save the body to this new file instead of showing it.
    output_path: Option<String>,
}

impl Tool for HttpRequest {
    type Args = Args;
    const NAME: &'static str = "http_request";
    const DESCRIPTION: &'static str = "Send an HTTP request to an API, or download a file. Returns the status, \
        headers and body. The user is asked about each new host.";
    const READ_ONLY: bool = false;
    const NAMES_ITS_WRITES: bool = true;

    fn writes(args: &Args) -> Vec<String> {
        args.output_path.iter().filter(|path| !path.is_empty()).cloned().collect()
    }

    fn subject(args: &Args) -> String {
        format!("{} {}", args.method.as_deref().unwrap_or("GET"), args.url)
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let request = args.outgoing(self.0.timeout())?;
        unless_cancelled(&cx.cancel, self.exchange(cx, request, args.output_path.as_deref())).await
    }
}

impl HttpRequest {
    async fn exchange(&self, cx: &ToolContext, request: Outgoing, output_path: Option<&str>) -> Result<Output> {
        if !request.method.is_safe() {
            permit_change(cx, request.describe()).await?;
        }
        let file = match output_path.filter(|path| !path.is_empty()) {
            Some(path) => Some(NewFile::at(cx, path).await?),
            None => None,
        };
        let response = self.0.send(cx, request).await?;
        let (url, status, content_type) = (response.url().clone(), response.status(), http::content_type(&response));
        let line = |(name, value): (&HeaderName, &HeaderValue)| {
            format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()))
        };
        let headers: String = response.headers().iter().map(line).collect();
        let summary = http::status_line(status);
        // The request has taken effect, so its status is part of any failure from here on.
        let bytes = http::body(response, BODY_LIMIT).await;
        let bytes = bytes.map_err(|error| Error { message: format!("{summary}, but {}", error.message), ..error })?;

        let (body, note, paths) = match file.filter(|_| status.is_success()) {
            Some(file) => file.save(cx, bytes).await.map(|saved| (String::new(), saved.text, saved.paths))?,
            None => match read::decode(&bytes, &content_type).filter(|_| !read::is_media(&content_type)) {
                Some(body) => (body, String::new(), Vec::new()),
                None => (
                    String::new(),
                    format!("{} bytes of binary data; output_path saves them.", bytes.len()),
                    Vec::new(),
                ),
            },
        };
        let shown = Part::first(cx, url.as_str(), &format!("{}\n{body}", head(&headers, HEADERS_LIMIT)));
        let text = format!("{summary}\n{}\n{note}", shown.or_more(|_| "output_path saves it all.".into()));
        let status = if status.as_u16() < 400 { ToolStatus::Ok } else { ToolStatus::Error };
        Ok(Output { status, paths, ..Output::ok(text.trim_end(), summary) })
    }
}

impl Args {
    fn outgoing(&self, usual_timeout: Duration) -> Result<Outgoing> {
        let typed = self.method.as_deref().unwrap_or("GET").trim().to_uppercase();
        let method = typed.parse::<Method>().ok().filter(|_| METHODS.contains(&typed.as_str())).ok_or_else(|| {
            Error::invalid(format!("`{}` is not a method", head(&typed, 40)))
                .hint(format!("use {}", METHODS.join(", ")))
        })?;
        if self.headers.as_ref().is_some_and(|headers| headers.len() > MOST_HEADERS) {
            return Err(Error::new(Code::TooLarge, format!("there are over {MOST_HEADERS} headers")).hint("send fewer"));
        }
        let given = self.headers.iter().flatten().map(|(name, value)| header(name, value));
        let mut headers: HeaderMap = given.collect::<Result<_>>()?;
        let body = self.body.as_ref().map(|body| body.as_str().map_or_else(|| body.to_string(), Into::into));
        if body.as_ref().is_some_and(|body| body.len() > SENT_LIMIT) {
            let message = format!("the body is over the limit of {} MiB", SENT_LIMIT >> 20);
            return Err(Error::new(Code::TooLarge, message).hint("upload it with a command instead"));
        }
        let is_json = |body: &String| body.starts_with(['{', '[']) && serde_json::from_str::<Value>(body).is_ok();
        if body.as_ref().is_some_and(is_json) {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        let seconds = self.timeout.filter(|seconds| *seconds > 0).map(|seconds| seconds.min(LONGEST_TIMEOUT_SECONDS));
        let timeout = seconds.map_or(usual_timeout, Duration::from_secs);
        Ok(Outgoing { method, url: http::parse_url(&self.url)?, headers, body, timeout })
    }
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let parsed = name.parse::<HeaderName>().ok().filter(|name| !OWN_HEADERS.contains(&name.as_str()));
    parsed.zip(value.parse().ok()).ok_or_else(|| {
        Error::invalid(format!("the header `{}` cannot be sent", one_line(head(name, 100))))
            .hint(format!("a header is one line, and these are set for you: {}", OWN_HEADERS.join(", ")))
    })
}
