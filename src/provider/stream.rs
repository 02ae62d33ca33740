//! Reads a streamed response to its end, within the time limits.

use std::time::Duration;

use reqwest::Response;
use serde::Deserialize;
use tokio::time::{Instant, timeout, timeout_at};

use super::Endpoint;
use super::completion::Draft;
use super::failure::{Failure, quote, root_cause};
use super::sse::Decoder;
use crate::error::{Code, Error, Result};

/// Keep-alive lines restart a timeout, but alone they can stretch it only this many times.
const KEEP_ALIVE_PATIENCE: u32 = 5;
/// How long a finished reply waits for its usage figures.
const USAGE_WAIT: Duration = Duration::from_secs(2);
/// How long to wait for the end of the body after the last event. Reaching it lets the connection be used again.
const DRAIN_WAIT: Duration = Duration::from_millis(20);

#[derive(PartialEq)]
pub(super) enum Flow {
    More,
    End,
}

/// Turns one wire format's events into a reply.
pub(super) trait Events: Send {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<Flow, Failure>;

    /// Hands over whatever was still being collected.
    fn finish(&mut self, draft: &mut Draft<'_>) -> Result<(), Failure>;
}

pub(super) fn parse<'a, T: Deserialize<'a>>(data: &'a str, endpoint: &Endpoint) -> Result<T, Failure> {
    let malformed = |_| Failure::broken_stream(format!("the server sent a malformed event: {}", quote(endpoint, data)));
    serde_json::from_str(data).map_err(malformed)
}

pub(super) fn no_first_token(endpoint: &Endpoint) -> Failure {
    let seconds = endpoint.first_token_timeout.as_secs();
    // Not retried: the next attempt would be as slow, and the wait was long already.
    Error::new(Code::ProviderTimeout, format!("{} did not begin its reply within {seconds} s", endpoint.provider))
        .hint("raise `llm.first_token_timeout_seconds`, or choose a faster model")
        .into()
}

fn stalled(endpoint: &Endpoint) -> Failure {
    let seconds = endpoint.idle_timeout.as_secs();
    let error = Error::new(Code::ProviderTimeout, format!("the reply stalled for {seconds} s"));
    Failure::transient(error.hint("try again, or raise `llm.idle_timeout_seconds`"))
}

/// `sent` is when the request went out.
pub(super) async fn read(
    mut response: Response,
    sent: Instant,
    events: &mut dyn Events,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    let endpoint = draft.endpoint;
    let mut decoder = Decoder::default();
    let (mut last_byte, mut last_progress) = (sent, sent);
    loop {
        let size = draft.size();
        let limit = match draft.stop {
            Some(_) => USAGE_WAIT,
            None if size == 0 => endpoint.first_token_timeout,
            None => endpoint.idle_timeout,
        };
        let deadline = (last_byte + limit).min(last_progress + limit * KEEP_ALIVE_PATIENCE);
        // A timeout alone never fires while bytes keep coming.
        let next = if Instant::now() < deadline { timeout_at(deadline, response.chunk()).await.ok() } else { None };
        let chunk = match next {
            Some(Ok(Some(chunk))) => chunk,
            Some(Ok(None)) => return read_remains(decoder, events, draft),
            _ if draft.stop.is_some() => return Ok(()),
            Some(Err(cause)) => {
                return Err(Failure::broken_stream(format!("the reply was cut off: {}", root_cause(cause))));
            }
            None if size == 0 => return Err(no_first_token(endpoint)),
            None => return Err(stalled(endpoint)),
        };
        let mut bytes = &*chunk;
        while let Some(data) = decoder.next(&mut bytes)? {
            if !data.trim().is_empty() && events.read(&data, draft)? == Flow::End {
                let _ = timeout(DRAIN_WAIT, response.chunk()).await;
                return Ok(());
            }
        }
        last_byte = Instant::now();
        if draft.size() > size {
            last_progress = last_byte;
        }
    }
}

/// At the end of the body there may be an event with no blank line after it, a bare JSON error, or no stream at all.
fn read_remains(decoder: Decoder, events: &mut dyn Events, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let is_json = |text: &str| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let (open_event, stray) = decoder.finish();
    if is_json(&open_event) || open_event.trim() == "[DONE]" {
        events.read(&open_event, draft)?;
    }
    if draft.stop.is_some() || stray.trim().is_empty() {
        return Ok(());
    }
    if is_json(&stray) {
        events.read(&stray, draft)?;
    }
    match draft.stop {
        None if draft.size() == 0 => Err(Failure::not_an_api(draft.endpoint, &stray)),
        _ => Ok(()),
    }
}
