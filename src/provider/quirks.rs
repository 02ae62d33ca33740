//! How one server departs from its wire format: known from its row, or learned from its refusals.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde::Deserialize;
use serde_json::Value;

use super::failure::mentions;
use super::registry::Wire;
use super::{Endpoint, Message, Replay};

const MISTRAL_FAMILIES: &[&str] = &["mistral", "ministral", "magistral", "devstral", "codestral", "mixtral", "pixtral"];
const UNWANTED: &[&str] =
    &["unsupported", "not supported", "unknown", "unrecognized", "unexpected", "extra", "not permitted", "not allowed"];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Quirks {
    pub output_cap: OutputCap,
    pub reasoning: ReasoningReplay,
    pub no_stream_options: bool,
    /// Call ids are nine letters or digits, and a user turn cannot follow a tool result.
    pub mistral_rules: bool,
    /// The first call of each reply must carry a thought signature.
    pub signed_calls: bool,
    #[serde(skip)]
    pub cache_marks: bool,
    /// OpenAI's recent models take tools in this format only with reasoning turned off.
    #[serde(skip)]
    pub tools_without_reasoning: bool,
    /// Fingerprints of replays that were in a request refused for a signature. Later ones are still sent.
    #[serde(skip)]
    refused: BTreeSet<u64>,
}

/// The parameter that limits a reply's length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OutputCap {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
    Neither,
}

/// When an assistant message carries `reasoning_content`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ReasoningReplay {
    /// When this model sent it.
    #[default]
    Own,
    Always,
    Never,
}

impl Quirks {
    pub fn of(endpoint: &Endpoint) -> Self {
        let info = &endpoint.info;
        let marked = info.cache_marks_for.as_ref().is_some_and(|start| endpoint.model.starts_with(start));
        Self {
            mistral_rules: info.quirks.mistral_rules || mentions(&endpoint.model.to_lowercase(), MISTRAL_FAMILIES),
            cache_marks: marked || info.wire == Wire::Anthropic,
            ..info.quirks.clone()
        }
    }

    /// The replay's data, if it may go to `origin`.
    pub fn replayable<'a>(&self, replay: &'a Option<Replay>, origin: &str) -> Option<&'a Value> {
        let replay = replay.as_ref().filter(|replay| replay.origin == origin)?;
        (self.refused.is_empty() || !self.refused.contains(&fingerprint(replay))).then_some(&replay.data)
    }

    /// Changes whatever a server's lower-case `complaint` about a request points at.
    pub fn adapt(&mut self, complaint: &str, endpoint: &Endpoint, messages: &[Message]) {
        let unwanted = |name| complaint.contains(name) && mentions(complaint, UNWANTED);
        let swapped = self.output_cap != endpoint.info.quirks.output_cap;
        if unwanted("max_tokens") && self.output_cap == OutputCap::MaxTokens {
            self.output_cap = if swapped { OutputCap::Neither } else { OutputCap::MaxCompletionTokens };
        } else if unwanted("max_completion_tokens") && self.output_cap == OutputCap::MaxCompletionTokens {
            self.output_cap = if swapped { OutputCap::Neither } else { OutputCap::MaxTokens };
        }
        self.no_stream_options |= complaint.contains("stream_options");
        self.cache_marks &= !complaint.contains("cache_control");
        self.mistral_rules |= mentions(complaint, &["length of 9", "role 'user' after role 'tool'"]);
        self.tools_without_reasoning |= complaint.contains("reasoning_effort to 'none'");
        self.signed_calls |= complaint.contains("thought_signature");
        if complaint.contains("reasoning_content") {
            let demanded = mentions(complaint, &["missing", "passed back", "required"]);
            self.reasoning = if demanded { ReasoningReplay::Always } else { ReasoningReplay::Never };
        }
        if mentions(complaint, &["signature", "redacted_thinking", "encrypted content"]) {
            let replies = messages.iter().filter_map(Message::reply);
            let replays =
                replies.flat_map(|reply| reply.calls.iter().flat_map(|call| &call.replay).chain(&reply.replay));
            self.refused.extend(replays.map(fingerprint));
        }
    }
}

fn fingerprint(replay: &Replay) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(&replay.data)
}
