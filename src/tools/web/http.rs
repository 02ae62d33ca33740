//! One request to an address that the model chose: each hop is permitted, and each body is bounded.

use std::net::SocketAddr;
use std::time::Duration;

use reqwest::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION,
    TRANSFER_ENCODING,
};
use reqwest::{Client, Method, Response, StatusCode, Url, Version};

use super::Web;
use crate::config::conceal_url;
use crate::error::{Code, Error, Result};
use crate::files::read_limited;
use crate::provider::{LlmSettings, Route, root_cause};
use crate::sandbox::Target;
use crate::text::{head, one_line};
use crate::tools::ToolContext;

/// The largest body that is read, in bytes, before and after it is unpacked.
pub const BODY_LIMIT: u64 = 32 << 20;
const URL_LIMIT: usize = 8192;
const MOST_REDIRECTS: usize = 10;

pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    pub timeout: Duration,
}

/// A URL as a model writes it. Without a scheme it is taken to be HTTPS.
pub fn parse_url(typed: &str) -> Result<Url> {
    let typed = typed.trim();
    let has_scheme = typed.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    let parsed = if has_scheme { Url::parse(typed) } else { Url::parse(&format!("https://{typed}")) };
    let url = parsed.ok().filter(|_| !typed.starts_with('/')).ok_or_else(|| not_a_web_url(typed))?;
    target(&url).map(|_| url)
}

pub fn target(url: &Url) -> Result<Target> {
    if url.as_str().len() > URL_LIMIT {
        let message = format!("the URL is over the limit of {URL_LIMIT} bytes");
        return Err(Error::new(Code::TooLarge, message).hint("send long data in the body of a request"));
    }
    let target = Target::from_url(url.as_str()).filter(|_| matches!(url.scheme(), "http" | "https"));
    target.ok_or_else(|| not_a_web_url(url.as_str()))
}

fn not_a_web_url(typed: &str) -> Error {
    Error::invalid(format!("`{}` is not an http or https URL", one_line(head(typed, 200))))
        .hint("give a whole address, such as https://example.com/page; files are read with read_file")
}

/// How an error names a URL: short, and without a login or query.
fn named(url: &Url) -> String {
    head(&conceal_url(url.as_str()), 200).into()
}

impl Outgoing {
    /// As the operator is shown it.
    pub fn describe(&self) -> String {
        let headers =
            self.headers.iter().map(|(name, value)| format!("\n{name}: {}", String::from_utf8_lossy(value.as_bytes())));
        let body = self.body.iter().map(|body| format!("\n\n{body}"));
        format!("{} {}{}", self.method, self.url, headers.chain(body).collect::<String>())
    }

    /// Becomes the request that `response` redirects to, if it does.
    fn follow(&mut self, response: &Response) -> Result<bool> {
        let status = response.status().as_u16();
        let location = response.headers().get(LOCATION).filter(|_| matches!(status, 301..=303 | 307 | 308));
        let Some(location) = location.map(|value| String::from_utf8_lossy(value.as_bytes())) else { return Ok(false) };
        let next = self.url.join(&location).map_err(|_| not_a_web_url(&location))?;
        if next.origin() != self.url.origin() {
            // Any header may be a credential, and it was meant for the first site only.
            self.headers.clear();
        }
        if (status == 303 && self.method != Method::HEAD) || (status < 303 && self.method == Method::POST) {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(CONTENT_TYPE);
        }
        self.url = next;
        Ok(true)
    }
}

impl Web {
    /// Returns the response at the end of any redirects, with its body unread.
    pub(super) async fn send(&self, cx: &ToolContext, mut request: Outgoing) -> Result<Response> {
        let first = request.url.clone();
        for redirects in 0..=MOST_REDIRECTS {
            let response = self.send_once(cx, &request).await.map_err(|error| match redirects {
                0 => error,
                _ => Error { message: format!("after a redirect from {}: {}", named(&first), error.message), ..error },
            })?;
            if !request.follow(&response)? {
                return Ok(response);
            }
        }
        let message = format!("{} redirects in a loop, or more than {MOST_REDIRECTS} times", named(&first));
        Err(Error::new(Code::Io, message).hint("the site may need cookies: try the browser, or another source"))
    }

    async fn send_once(&self, cx: &ToolContext, request: &Outgoing) -> Result<Response> {
        let Outgoing { method, url, headers, body, timeout } = request;
        let (visit, target, route) = (self.visit(cx), target(url)?, self.route(url)?);
        visit.permit(&target, &request.describe()).await?;
        let addresses = visit.addresses(&target, route.proxy.is_some()).await?;
        let client = client(&route, url, Some(&addresses), *timeout)?;
        let mut builder = client.request(method.clone(), url.clone()).headers(headers.clone());
        if let Some(body) = body {
            builder = builder.body(body.clone());
        }
        builder.send().await.map_err(|cause| failure(url, cause))
    }

    pub(super) fn route(&self, url: &Url) -> Result<Route> {
        Route::to(url, &LlmSettings::default(), &self.env)
    }
}

/// With `addresses`, the client connects to the host of `url` at those and no others.
pub fn client(route: &Route, url: &Url, addresses: Option<&[SocketAddr]>, timeout: Duration) -> Result<Client> {
    let built = route.builder().and_then(|mut builder| {
        if let Some((name, addresses)) = url.domain().zip(addresses) {
            builder = builder.resolve_to_addrs(name, addresses);
        }
        let usual = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]);
        builder.default_headers(usual).timeout(timeout).build()
    });
    built.map_err(|cause| failure(url, cause))
}

pub fn failure(url: &Url, cause: reqwest::Error) -> Error {
    if cause.is_timeout() {
        return Error::new(Code::Timeout, format!("{} did not answer in time", named(url)))
            .hint("try again later; `web.timeout_seconds` sets the limit");
    }
    Error::new(Code::Io, format!("cannot get {}: {}", named(url), root_cause(cause)))
        .hint("check the address, the connection and any proxy variable")
}

/// Reads the whole body, and stops as soon as it is known to be over `limit` bytes.
pub async fn body(mut response: Response, limit: u64) -> Result<Vec<u8>> {
    let url = response.url().clone();
    let too_large = Error::new(Code::TooLarge, format!("{} is over the limit of {} MiB", named(&url), limit >> 20))
        .hint("download it with a command instead");
    if response.content_length().is_some_and(|length| length > limit) {
        return Err(too_large);
    }
    let mut bytes = Vec::new();
    let ends_by_closing = response.version() <= Version::HTTP_11
        && ![CONTENT_LENGTH, TRANSFER_ENCODING].iter().any(|name| response.headers().contains_key(name));
    // Many servers that end a body by hanging up do not close their TLS session first.
    let broke = |cause: reqwest::Error| match ends_by_closing && !cause.is_timeout() {
        true => Ok(None),
        false => Err(failure(&url, cause)),
    };
    while let Some(chunk) = response.chunk().await.or_else(broke)? {
        if (bytes.len() + chunk.len()) as u64 > limit {
            return Err(too_large);
        }
        bytes.extend(chunk);
    }
    let is_packed = response.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip");
    if !is_packed || bytes.is_empty() {
        return Ok(bytes);
    }
    let unpack = move || read_limited(flate2::read::MultiGzDecoder::new(bytes.as_slice()), limit, &named(&url));
    let unpacked = tokio::task::spawn_blocking(unpack).await.map_err(Error::internal)?;
    unpacked.map_err(|error| if error.code == Code::TooLarge { too_large } else { error })
}

/// In lower case, with its parameters; empty when the server gave none.
pub fn content_type(response: &Response) -> String {
    response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase()
}

/// "HTTP 404 Not Found", in the standard's words and not the server's.
pub fn status_line(status: StatusCode) -> String {
    format!("HTTP {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_addresses_are_taken() {
        assert_eq!(parse_url(" example.com/?to=http://a ").unwrap().as_str(), "https://example.com/?to=http://a");
        assert_eq!(parse_url("HTTP://Bücher.example:80").unwrap().as_str(), "http://xn--bcher-kva.example/");
        for typed in ["", "/etc/passwd", "file:///etc/passwd", "ftp://a.test", "javascript:alert(1)", "data:,x", "a b"]
        {
            assert_eq!(parse_url(typed).unwrap_err().code, Code::InvalidArgument, "{typed}");
        }
        assert_eq!(parse_url(&format!("a.test/{}", "x".repeat(URL_LIMIT))).unwrap_err().code, Code::TooLarge);
    }
}
