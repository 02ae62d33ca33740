//! The Anthropic Messages format.

mod reader;
mod request;

pub(super) use reader::Reader;
pub(super) use request::{body, usual_cap};
use serde::{Deserialize, Serialize};

/// A thinking block and its place in the reply. A list of these is the reply's replay data.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Placed<B> {
    /// Bytes of the reply's text that came before it.
    text_before: usize,
    calls_before: usize,
    block: B,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Thought<S> {
    Thinking { thinking: S, signature: S },
    RedactedThinking { data: S },
}
