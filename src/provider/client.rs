//! Model calls, with the one retry layer.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::completion::Draft;
use super::failure::{Failure, Remedy};
use super::http::Http;
use super::quirks::Quirks;
use super::registry::Wire;
use super::stream::{self, Events};
use super::{Completion, Delta, Endpoint, Request, anthropic, chat};
use crate::error::{Error, Result};
use crate::sync::lock;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Ends the exchange with a server whose complaints contradict each other.
const MOST_ADAPTATIONS: u32 = 4;

/// Makes no connection and loads nothing until it is used. Share one, to share its connections.
#[derive(Default)]
pub struct Client {
    pub(super) http: Http,
    /// What refusals have taught us, by address and model.
    learned: Mutex<HashMap<(String, String), Quirks>>,
}

impl Client {
    /// Dropping the future cancels the call. After an error the caller keeps the text it got through `on_delta`.
    pub async fn complete(
        &self,
        endpoint: &Endpoint,
        request: Request<'_>,
        on_delta: &mut (dyn FnMut(Delta<'_>) + Send),
    ) -> Result<Completion> {
        let target = (endpoint.base_url.clone(), endpoint.origin());
        let mut quirks = lock(&self.learned).get(&target).cloned().unwrap_or_else(|| Quirks::of(endpoint));
        let (mut retries, mut adaptations) = (0, 0);
        loop {
            let mut draft = Draft::new(endpoint, on_delta);
            let outcome = self.attempt(request, &quirks, &mut draft).await;
            let untouched = draft.size() == 0;
            let Failure { error, remedy } = match outcome.and_then(|()| draft.finish(request)) {
                Ok(mut completion) => {
                    if adaptations > 0 {
                        let warning = || format!("`{}` takes tools only with its reasoning off", endpoint.model);
                        completion.warnings.extend(quirks.tools_without_reasoning.then(warning));
                        lock(&self.learned).insert(target, quirks);
                    }
                    return Ok(completion);
                }
                Err(failure) => failure,
            };
            tracing::warn!(
                provider = endpoint.provider,
                model = endpoint.model,
                "model call failed: {}",
                error.message
            );
            match remedy {
                Remedy::Adapt(complaint) if untouched && adaptations < MOST_ADAPTATIONS => {
                    let refused = encode(endpoint, request, &quirks)?;
                    quirks.adapt(&complaint, endpoint, request.messages);
                    if encode(endpoint, request, &quirks)? == refused {
                        return Err(error);
                    }
                    adaptations += 1;
                }
                Remedy::Retry(asked) if retries < endpoint.max_retries => {
                    let wait = asked.unwrap_or_else(|| backoff(retries));
                    retries += 1;
                    on_delta(Delta::Retry { attempt: retries, of: endpoint.max_retries, wait, reason: &error.message });
                    tokio::time::sleep(wait).await;
                }
                _ => return Err(error),
            }
        }
    }

    async fn attempt(&self, request: Request<'_>, quirks: &Quirks, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let endpoint = draft.endpoint;
        let (resource, mut events): (_, Box<dyn Events>) = match endpoint.info.wire {
            Wire::Chat => ("chat/completions", Box::<chat::Reader>::default()),
            Wire::Anthropic => ("messages", Box::<anthropic::Reader>::default()),
        };
        let sending = self.http.send(endpoint, endpoint.url_of(resource), Some(encode(endpoint, request, quirks)?));
        let sent = Instant::now();
        let response = timeout(endpoint.first_token_timeout, sending).await;
        let response = response.map_err(|_| stream::no_first_token(endpoint))??;
        stream::read(response, sent, events.as_mut(), draft).await?;
        events.finish(draft)
    }
}

fn encode(endpoint: &Endpoint, request: Request<'_>, quirks: &Quirks) -> Result<Vec<u8>> {
    match endpoint.info.wire {
        Wire::Chat => serde_json::to_vec(&chat::body(endpoint, request, quirks)),
        Wire::Anthropic => serde_json::to_vec(&anthropic::body(endpoint, request, quirks)),
    }
    .map_err(Error::internal)
}

/// Doubles each time. The random part keeps parallel runs from retrying in step.
fn backoff(retries: u32) -> Duration {
    let full = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(retries)).min(LONGEST_BACKOFF);
    full * fastrand::u32(75..=100) / 100
}
