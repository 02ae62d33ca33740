//! Reads the events of a streamed message. Events and blocks of unknown types are skipped.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Placed, Thought};
use crate::error::Error;
use crate::provider::completion::{Draft, PART_SIZE};
use crate::provider::failure::Failure;
use crate::provider::stream::{self, Events, Flow};
use crate::provider::{Replay, Stop, ToolCall, Usage};

/// Loosely typed, so that a new kind of event that reuses a field name cannot fail the reply.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    index: Value,
    message: Value,
    content_block: Value,
    delta: Value,
    usage: Value,
    error: Option<Value>,
}

enum Block {
    /// `opening` is the input that came with the start of the block, which counts only if none is streamed.
    Call {
        call: ToolCall,
        opening: String,
    },
    Thought(Placed<Thought<String>>),
}

#[derive(Default)]
pub struct Reader {
    blocks: Vec<Block>,
    /// From the server's index to a position in `blocks`.
    open: BTreeMap<Option<u64>, usize>,
}

impl Events for Reader {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<Flow, Failure> {
        let event: Event = stream::parse(data, draft.endpoint)?;
        if let Some(error) = &event.error {
            return Err(Failure::in_stream(draft.endpoint, error));
        }
        let index = event.index.as_u64();
        match event.kind.as_str() {
            "message_start" => read_usage(&event.message["usage"], &mut draft.usage),
            "content_block_start" => self.start(index, &event.content_block, draft)?,
            "content_block_delta" => self.extend(index, &event.delta, draft)?,
            "message_delta" => {
                read_usage(&event.usage, &mut draft.usage);
                draft.stop = event.delta["stop_reason"].as_str().map(read_stop).or(draft.stop);
            }
            "message_stop" => {
                draft.stop.get_or_insert(Stop::Done);
                return Ok(Flow::End);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let mut thoughts = Vec::new();
        for block in self.blocks.drain(..) {
            match block {
                Block::Call { call, opening } if call.arguments.is_empty() => {
                    draft.reply.calls.push(ToolCall { arguments: opening, ..call });
                }
                Block::Call { call, .. } => draft.reply.calls.push(call),
                // Without its signature a block would be refused.
                Block::Thought(Placed { block: Thought::Thinking { signature, .. }, .. }) if signature.is_empty() => {}
                Block::Thought(placed) => thoughts.push(placed),
            }
        }
        if !thoughts.is_empty() {
            let data = serde_json::to_value(thoughts).map_err(Error::internal)?;
            draft.reply.replay = Some(Replay { origin: draft.endpoint.origin(), data });
        }
        Ok(())
    }
}

impl Reader {
    fn start(&mut self, index: Option<u64>, start: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let field = |name| text(start, name).to_owned();
        let calls_before = self.blocks.iter().filter(|block| matches!(block, Block::Call { .. })).count();
        let thought = |block| Block::Thought(Placed { text_before: draft.reply.text.len(), calls_before, block });
        let block = match text(start, "type") {
            "tool_use" => {
                let given = start["input"].as_object().is_some_and(|input| !input.is_empty());
                let opening = if given { start["input"].to_string() } else { String::new() };
                Block::Call { call: ToolCall { id: field("id"), name: field("name"), ..ToolCall::default() }, opening }
            }
            "thinking" => thought(Thought::Thinking { thinking: field("thinking"), signature: field("signature") }),
            "redacted_thinking" => thought(Thought::RedactedThinking { data: field("data") }),
            "text" => return draft.text(text(start, "text")),
            _ => return Ok(()),
        };
        draft.grow(PART_SIZE + start.to_string().len())?;
        self.open.insert(index, self.blocks.len());
        self.blocks.push(block);
        draft.reasoning(text(start, "thinking"))
    }

    fn extend(&mut self, index: Option<u64>, delta: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.text(text(delta, "text"))?;
        draft.reasoning(text(delta, "thinking"))?;
        draft.grow(text(delta, "partial_json").len() + text(delta, "signature").len())?;
        match self.open.get(&index).and_then(|at| self.blocks.get_mut(*at)) {
            Some(Block::Call { call, .. }) => call.arguments.push_str(text(delta, "partial_json")),
            Some(Block::Thought(Placed { block: Thought::Thinking { thinking, signature }, .. })) => {
                thinking.push_str(text(delta, "thinking"));
                signature.push_str(text(delta, "signature"));
            }
            _ => {}
        }
        Ok(())
    }
}

fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}

fn read_stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::Length,
        "refusal" => Stop::Refusal,
        "pause_turn" => Stop::Pause,
        _ => Stop::Done,
    }
}

/// Counts are running totals, and a later event may leave some out.
fn read_usage(reported: &Value, usage: &mut Usage) {
    for (field, count) in [
        ("input_tokens", &mut usage.input_tokens),
        ("output_tokens", &mut usage.output_tokens),
        ("cache_read_input_tokens", &mut usage.cache_read_tokens),
        ("cache_creation_input_tokens", &mut usage.cache_write_tokens),
    ] {
        *count = reported[field].as_u64().filter(|tokens| *tokens > 0).unwrap_or(*count);
    }
}
