//! Shared HTTP clients, and sending one authenticated request.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Response, Url};
use tokio::time::timeout;

use super::Endpoint;
use super::failure::{Failure, root_cause};
use super::registry::Wire;
use super::route::Route;
use crate::error::{Code, Error, Result};
use crate::sync::lock;

const LARGEST_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Http(Mutex<HashMap<Route, reqwest::Client>>);

impl Http {
    /// Posts `body`, or gets `url` when there is none. Only a successful response is returned.
    pub async fn send(&self, endpoint: &Endpoint, url: Url, body: Option<Vec<u8>>) -> Result<Response, Failure> {
        let client = self.client(&endpoint.route)?;
        let request = match body {
            Some(body) => client.post(url).header(CONTENT_TYPE, "application/json").body(body),
            None => client.get(url),
        };
        let sent = request.headers(headers(endpoint)?).send().await;
        let mut response = sent.map_err(|cause| Failure::unreachable(endpoint, cause))?;
        if response.status().is_success() {
            return Ok(response);
        }
        // The status is what counts, so a body that stalls or breaks is used as far as it came.
        let mut body = Vec::new();
        let _ = timeout(ERROR_BODY_TIMEOUT, read_into(&mut response, &mut body, LARGEST_ERROR_BODY)).await;
        let wait = retry_after(response.headers());
        Err(Failure::from_status(endpoint, response.status().as_u16(), &String::from_utf8_lossy(&body), wait))
    }

    fn client(&self, route: &Route) -> Result<reqwest::Client> {
        let mut clients = lock(&self.0);
        if let Some(client) = clients.get(route) {
            return Ok(client.clone());
        }
        let client = route.builder().and_then(reqwest::ClientBuilder::build).map_err(|cause| {
            Error::new(Code::ProviderUnreachable, format!("cannot set up a connection: {}", root_cause(cause)))
                .hint("install the system's CA certificates, and check any proxy setting")
        })?;
        clients.insert(route.clone(), client.clone());
        Ok(client)
    }
}

fn headers(endpoint: &Endpoint) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let (name, scheme) = match endpoint.info.wire {
        Wire::Chat => (AUTHORIZATION, "Bearer "),
        Wire::Anthropic => {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            (reqwest::header::HeaderName::from_static("x-api-key"), "")
        }
    };
    if let Some(key) = &endpoint.key {
        let mut value = HeaderValue::try_from(format!("{scheme}{}", key.value)).map_err(Error::internal)?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Reads the body up to `limit` bytes.
pub async fn read_into(response: &mut Response, body: &mut Vec<u8>, limit: usize) -> reqwest::Result<()> {
    while body.len() < limit
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk.iter().take(limit - body.len()));
    }
    Ok(())
}

/// `Retry-After` holds seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = value.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
    Some(date.duration_since(jiff::Timestamp::now()).try_into().unwrap_or_default())
}
