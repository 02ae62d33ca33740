//! The request body, borrowed from the conversation.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Placed, Thought};
use crate::provider::history::{self, Arguments, CacheMark, IdRule};
use crate::provider::quirks::Quirks;
use crate::provider::{Endpoint, Message, Reply, Request, ToolCall, ToolStatus, catalogue_entry};

/// The API demands a limit. A model's own maximum would take too much of the window away from the prompt.
const USUAL_OUTPUT_CAP: u64 = 32_000;
const UNKNOWN_MODEL_OUTPUT_CAP: u64 = 8192;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system: Option<[Marked<'a>; 1]>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Role,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheMark>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: &'a str,
        input: Arguments<'a>,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Thought(Thought<&'a str>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn usual_cap(endpoint: &Endpoint) -> u64 {
    catalogue_entry(endpoint).max_output.unwrap_or(UNKNOWN_MODEL_OUTPUT_CAP).min(USUAL_OUTPUT_CAP)
}

pub fn body<'a>(endpoint: &'a Endpoint, request: Request<'a>, quirks: &Quirks) -> impl Serialize + use<'a> {
    let mark = quirks.cache_marks.then_some(CacheMark::Ephemeral);
    let mut messages = turns(request.messages, quirks, &endpoint.origin());
    let points = history::cache_points(&mut messages, |turn| turn.role == Role::Assistant);
    points.filter_map(|turn| turn.content.last_mut()).for_each(|last| last.cache_control = mark);
    let tools = request.tools.iter();
    Body {
        model: &endpoint.model,
        max_tokens: endpoint.max_tokens.unwrap_or_else(|| usual_cap(endpoint)),
        stream: true,
        tools: tools
            .map(|t| Tool { name: &t.name, description: &t.description, input_schema: &t.parameters })
            .collect(),
        // The tools come first in the prompt, so this mark caches them too.
        system: text_block(request.system).map(|block| [Marked { block, cache_control: mark }]),
        messages,
    }
}

fn turns<'a>(messages: &'a [Message], quirks: &Quirks, origin: &str) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn> = Vec::new();
    for message in history::sendable(messages) {
        let (role, blocks) = match message {
            Message::User(user) => {
                let sources =
                    user.images.iter().map(|image| Source { media_type: &image.media_type, data: &image.base64 });
                (Role::User, sources.map(|source| Block::Image { source }).chain(text_block(&user.text)).collect())
            }
            Message::Assistant(reply) => {
                (Role::Assistant, reply_blocks(reply, quirks.replayable(&reply.replay, origin)))
            }
            Message::Tool(result) => {
                let tool_use_id = IdRule::Identifier.apply(&result.call_id);
                // An error with no content is refused.
                let content = if result.output.trim().is_empty() { "(no output)" } else { &result.output };
                (
                    Role::User,
                    vec![Block::ToolResult { tool_use_id, content, is_error: result.status != ToolStatus::Ok }],
                )
            }
        };
        let content = blocks.into_iter().map(|block| Marked { block, cache_control: None });
        match turns.last_mut().filter(|last| last.role == role) {
            Some(last) => last.content.extend(content),
            None => turns.push(Turn { role, content: content.collect() }),
        }
    }
    // A reply that the model is to carry on may not end in white space.
    if let Some(Turn { role: Role::Assistant, content }) = turns.last_mut()
        && let Some(Marked { block: Block::Text { text }, .. }) = content.last_mut()
    {
        *text = text.trim_end();
    }
    turns
}

/// A blank text block is refused.
fn text_block(text: &str) -> Option<Block<'_>> {
    (!text.trim().is_empty()).then_some(Block::Text { text })
}

fn call_block(call: &ToolCall) -> Block<'_> {
    let id = IdRule::Identifier.apply(&call.id);
    Block::ToolUse { id, name: history::tool_name(&call.name), input: Arguments::of(&call.arguments) }
}

/// Puts each thinking block back where it stood, since moving one counts as editing it.
fn reply_blocks<'a>(reply: &'a Reply, replay: Option<&'a Value>) -> Vec<Block<'a>> {
    let thoughts = replay.and_then(|data| Vec::<Placed<Thought<&str>>>::deserialize(data).ok());
    let mut blocks = Vec::new();
    let (mut text_used, mut calls_used) = (0, 0);
    for Placed { text_before, calls_before, block } in thoughts.into_iter().flatten() {
        if let (Some(text), Some(calls)) =
            (reply.text.get(text_used..text_before), reply.calls.get(calls_used..calls_before))
        {
            blocks.extend(text_block(text).into_iter().chain(calls.iter().map(call_block)));
            (text_used, calls_used) = (text_before, calls_before);
        }
        blocks.push(Block::Thought(block));
    }
    blocks.extend(reply.text.get(text_used..).and_then(text_block));
    blocks.extend(reply.calls.iter().skip(calls_used).map(call_block));
    blocks
}
