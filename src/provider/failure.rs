//! What a failed attempt means, and whether another could succeed.

use std::time::Duration;

use serde_json::Value;

use super::{Endpoint, route};
use crate::error::{Code, Error};
use crate::text;

/// A server that asks for a longer wait is out of quota, not busy.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const LONGEST_QUOTE: usize = 600;

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "prompt is too long",
    "prompt too long",
    "maximum context length",
    "maximum prompt length",
    "exceeds the available context size",
    "exceed_context_size_error",
    "exceeds the context window",
    "exceed context limit",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "context length of only",
    "reduce the length of the messages",
    "input is too long",
];
/// Each of these is directly followed by the size of the window.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is",
    "maximum context length of",
    "maximum prompt length is",
    "available context size",
    "\"n_ctx\":",
    "tokens allowed",
    "token limit:",
    "context length of only",
    "configured limit of",
    "for model with",
    " > ",
];
const SPENT: &[&str] = &[
    "insufficient_quota",
    "insufficient balance",
    "insufficient credits",
    "credit balance",
    "billing_hard_limit",
    "usage limit",
    "per day",
    "per-day",
    "perday",
];
const BAD_KEY: &[&str] = &["api key not valid", "api_key_invalid", "invalid_api_key", "valid api key"];

#[derive(Debug)]
pub(super) struct Failure {
    pub error: Error,
    pub remedy: Remedy,
}

#[derive(Debug)]
pub(super) enum Remedy {
    None,
    /// The same request again, after the wait that the server asked for, if it did.
    Retry(Option<Duration>),
    /// A different request might pass. Holds the server's words in lower case.
    Adapt(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, remedy: Remedy::None }
    }
}

impl Failure {
    pub fn transient(error: Error) -> Self {
        Self { error, remedy: Remedy::Retry(None) }
    }

    pub fn broken_stream(message: impl Into<String>) -> Self {
        Self::transient(Error::new(Code::ProviderStream, message).hint("try again; if it repeats, check the server"))
    }

    pub fn endless(what: &str, limit: usize) -> Self {
        Error::new(Code::ProviderStream, format!("the server sent {what} of more than {} MiB", limit >> 20))
            .hint("check `llm.base_url`, or set `llm.max_tokens` to stop a runaway model")
            .into()
    }

    /// A successful response that holds something other than the API's answer, such as a web page.
    pub fn not_an_api(endpoint: &Endpoint, body: &str) -> Self {
        let message = format!("{} did not answer like a model server: {}", endpoint.base_url, quote(endpoint, body));
        Error::new(Code::ProviderError, message).hint("check `llm.base_url`; it usually ends in /v1").into()
    }

    /// No response came.
    pub fn unreachable(endpoint: &Endpoint, cause: reqwest::Error) -> Self {
        let timed_out = cause.is_timeout();
        let not_running = cause.is_connect() && route::is_loopback(&endpoint.url);
        let cause = root_cause(cause);
        let via = if endpoint.route.proxy.is_some() { " (a proxy is set)" } else { "" };
        let error =
            |code, hint| Error::new(code, format!("cannot reach {}{via}: {cause}", endpoint.base_url)).hint(hint);
        if timed_out {
            Self::transient(error(Code::ProviderTimeout, "check the network, or raise `llm.connect_timeout_seconds`"))
        } else if cause.contains("certificate") {
            error(Code::ProviderUnreachable, "check `llm.base_url`, or add its issuer to the system's CA certificates")
                .into()
        } else if not_running {
            error(Code::ProviderUnreachable, "start the server, or check `llm.base_url`").into()
        } else {
            Self::transient(error(Code::ProviderUnreachable, "check the network, any proxy, and `llm.base_url`"))
        }
    }

    /// An error object inside a response that began well.
    pub fn in_stream(endpoint: &Endpoint, error: &Value) -> Self {
        let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
        let stated =
            number(&error["code"]).and_then(|code| code.try_into().ok()).filter(|code| (400..600).contains(code));
        let status = stated.unwrap_or(match error["type"].as_str().unwrap_or_default() {
            "invalid_request_error" => 400,
            "authentication_error" => 401,
            "billing_error" => 402,
            "permission_error" => 403,
            "not_found_error" => 404,
            "rate_limit_error" => 429,
            "overloaded_error" => 529,
            _ => 500,
        });
        Self::classify(endpoint, "failed mid-reply", status, &error.to_string(), None)
    }

    pub fn from_status(endpoint: &Endpoint, status: u16, body: &str, wait: Option<Duration>) -> Self {
        Self::classify(endpoint, &format!("answered HTTP {status}"), status, body, wait)
    }

    fn classify(endpoint: &Endpoint, event: &str, status: u16, body: &str, wait: Option<Duration>) -> Self {
        let json = serde_json::from_str::<Value>(body).ok();
        // Written out again, so that escapes such as `\u003e` do not hide a phrase.
        let words = json.as_ref().map_or_else(|| body.to_lowercase(), |json| json.to_string().to_lowercase());
        let said = quote(endpoint, json.as_ref().and_then(message_in).unwrap_or(body));
        let message = format!("{} {event}{}{said}", endpoint.provider, if said.is_empty() { "" } else { ": " });
        let error = |code, hint: &str| Error::new(code, &message).hint(hint).detail("status", status);
        let wait = wait.or_else(|| number_after(&words, "retry in").map(|s| Duration::from_secs(s.saturating_add(1))));
        let transient = matches!(status, 408 | 409 | 425 | 429 | 500 | 502..);
        let spent = mentions(&words, SPENT) || (words.contains("exceeded your current quota") && wait.is_none());

        if status != 429 && mentions(&words, OVERFLOW) {
            let error = error(Code::ContextOverflow, "start a new session, or choose a model with a larger window");
            let window = BEFORE_WINDOW.iter().find_map(|phrase| number_after(&words, phrase)).filter(|size| *size > 0);
            window.into_iter().fold(error, |error, window| error.detail("contextWindow", window)).into()
        } else if let Some(reset) = wait.filter(|wait| transient && *wait > LONGEST_WAIT) {
            let code = if status == 429 { Code::ProviderQuota } else { Code::ProviderError };
            let at = jiff::Timestamp::now().checked_add(reset).unwrap_or(jiff::Timestamp::MAX);
            let hint = format!("try again after {at:.0}, or choose another model");
            error(code, &hint).detail("retryAfterSeconds", reset.as_secs()).into()
        } else if status == 402 || (spent && status < 500 && wait.is_none()) {
            error(Code::ProviderQuota, "add credit or raise the limit with the provider, or choose another one").into()
        } else if matches!(status, 401 | 403) || (status == 400 && mentions(&words, BAD_KEY)) {
            let hint = match &endpoint.key {
                Some(key) => format!("check the key in `{}` and what it may use, or run `agentos onboard`", key.source),
                None => "no key was sent; name its variable in `llm.api_key_env`".into(),
            };
            error(Code::ProviderAuth, &hint).into()
        } else if transient {
            let hint = "try again shortly, or choose another model";
            Self { error: error(Code::ProviderError, hint), remedy: Remedy::Retry(wait) }
        } else {
            let error = error(Code::ProviderError, refusal_hint(status, &words));
            Self { error, remedy: if matches!(status, 400 | 422) { Remedy::Adapt(words) } else { Remedy::None } }
        }
    }
}

fn refusal_hint(status: u16, words: &str) -> &'static str {
    match status {
        300..400 => "redirects are not followed, to protect the key; set `llm.base_url` to the final address",
        404 | 405 => "check `llm.model`, and `llm.base_url`, which usually ends in /v1",
        413 => "send less, or start a new session",
        _ if mentions(words, &["max_tokens", "max_completion_tokens"]) => "change `llm.max_tokens`",
        _ => "check `llm.model`, and that the model supports tools and any images that were sent",
    }
}

pub(super) fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// A server's words, made safe and short enough to show.
pub(super) fn quote(endpoint: &Endpoint, said: &str) -> String {
    text::head(&endpoint.hide_key(&text::one_line(said)), LONGEST_QUOTE).into()
}

/// The innermost error is the one that says what happened. The outer ones repeat the URL.
pub fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Finds the sentence in any of the error shapes in use. OpenRouter keeps the upstream's under `metadata.raw`.
pub fn message_in(body: &Value) -> Option<&str> {
    let inner = ["/0", "/error", "/metadata/raw", "/message", "/detail"];
    body.as_str().or_else(|| inner.iter().find_map(|path| message_in(body.pointer(path)?)))
}

fn number_after(text: &str, phrase: &str) -> Option<u64> {
    let rest = text.split_once(phrase)?.1.trim_start_matches([' ', '(']);
    rest.chars().take_while(|c| c.is_ascii_digit() || *c == ',').filter(|c| *c != ',').collect::<String>().parse().ok()
}
