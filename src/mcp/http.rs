//! A server that is reached over streamable HTTP.

use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};

use super::launch::causes;
use super::{Launch, oauth};
use crate::error::{Error, Result};
use crate::provider::{is_loopback, root_cause};

const MOST_REDIRECTS: usize = 5;

pub(super) fn client(launch: &Launch, url: &Url) -> Result<reqwest::Client> {
    // Any other redirect would lose the message, or carry the headers to an address that nobody chose.
    let origin = url.origin();
    let redirects = Policy::custom(move |attempt| {
        let keeps_body = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let is_safe = keeps_body && attempt.url().origin() == origin && attempt.previous().len() <= MOST_REDIRECTS;
        if is_safe { attempt.follow() } else { attempt.stop() }
    });
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("agentos/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(launch.connect_timeout)
        .redirect(redirects)
        .retry(reqwest::retry::never())
        // As the library's own client does: a reply's stream is left unfinished, which stalls the next use.
        .pool_max_idle_per_host(0);
    if is_loopback(url) {
        builder = builder.no_proxy();
        if url.scheme() == "http" {
            // Loading the system's roots takes milliseconds.
            builder = builder.tls_certs_only([]);
        }
    }
    builder.build().map_err(|cause| launch.failure(format!("cannot be reached: {}", root_cause(cause))))
}

pub(super) fn config(launch: &Launch, url: &Url) -> StreamableHttpClientTransportConfig {
    StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(launch.settings.header_map().collect())
        .reinit_on_expired_session(true)
}

/// Says why a message did not get through, on any transport, and never quotes the address: it may hold a key.
pub(super) fn explain(launch: &Launch, failed: &DynamicTransportError) -> Error {
    let deepest = |error| causes(error).last().map(ToString::to_string).unwrap_or_default();
    let Some(error) = failed.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() else {
        return launch.failure(format!("has stopped reading: {}", deepest(failed)));
    };
    if let Some(challenge) = error.auth_challenge() {
        oauth::keep_challenge(launch, challenge);
    }
    match error {
        StreamableHttpError::AuthRequired(_) => launch.needs_login("needs a login"),
        StreamableHttpError::UnexpectedServerResponse(reply) if reply.starts_with("HTTP 401") => {
            launch.needs_login("needs a login")
        }
        StreamableHttpError::InsufficientScope(_) => launch.needs_login("needs a login with more permissions"),
        StreamableHttpError::Client(cause) => {
            let why = cause.status().map_or_else(|| deepest(cause), |status| status.to_string());
            launch.failure(format!("cannot be reached: {why}"))
        }
        other => launch.failure(format!("failed:\n{other}")),
    }
}
