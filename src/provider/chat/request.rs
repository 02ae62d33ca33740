//! The request body, borrowed from the conversation.

use std::borrow::Cow;
use std::sync::LazyLock;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{REASONING_CONTENT, REASONING_DETAILS};
use crate::provider::history::{self, Arguments, CacheMark, IdRule};
use crate::provider::quirks::{OutputCap, Quirks, ReasoningReplay};
use crate::provider::{Endpoint, Image, Message, Reply, Request, ToolSpec};

/// Gemini's documented stand-in for a call that it did not sign.
static UNSIGNED: LazyLock<Value> =
    LazyLock::new(|| json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<StreamOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function")]
enum Tool<'a> {
    #[serde(rename = "function")]
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    System,
    #[default]
    User,
    Assistant,
    Tool,
}

#[derive(Default, Serialize)]
struct Turn<'a> {
    role: Role,
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
}

impl<'a> Turn<'a> {
    fn new(role: Role, text: &'a str) -> Self {
        Self { role, content: Content { text: text.into(), ..Content::default() }, ..Self::default() }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: Cow<'a, str>,
}

#[derive(Default)]
struct Content<'a> {
    text: Cow<'a, str>,
    images: Vec<&'a Image>,
    cache_mark: Option<CacheMark>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<CacheMark>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    #[serde(serialize_with = "data_url")]
    url: &'a Image,
}

fn data_url<S: Serializer>(image: &&Image, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("data:{};base64,{}", image.media_type, image.base64))
}

/// A plain string wherever one will do, since some servers take nothing else.
impl Serialize for Content<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.images.is_empty() && (self.cache_mark.is_none() || self.text.is_empty()) {
            return serializer.serialize_str(&self.text);
        }
        let images = self.images.iter().map(|&url| Part::ImageUrl { image_url: ImageUrl { url } });
        let text = (!self.text.is_empty()).then_some(Part::Text { text: &self.text, cache_control: self.cache_mark });
        serializer.collect_seq(images.chain(text))
    }
}

pub fn body<'a>(endpoint: &'a Endpoint, request: Request<'a>, quirks: &Quirks) -> impl Serialize + use<'a> {
    let cap = |name| endpoint.max_tokens.filter(|_| quirks.output_cap == name);
    let tool =
        |ToolSpec { name, description, parameters }: &'a ToolSpec| Tool::Function { name, description, parameters };
    Body {
        model: &endpoint.model,
        stream: true,
        stream_options: (!quirks.no_stream_options).then_some(StreamOptions { include_usage: true }),
        max_tokens: cap(OutputCap::MaxTokens),
        max_completion_tokens: cap(OutputCap::MaxCompletionTokens),
        reasoning_effort: (quirks.tools_without_reasoning && !request.tools.is_empty()).then_some("none"),
        tools: request.tools.iter().map(tool).collect(),
        messages: turns(request, quirks, &endpoint.origin()),
    }
}

fn turns<'a>(request: Request<'a>, quirks: &Quirks, origin: &str) -> Vec<Turn<'a>> {
    let ids = if quirks.mistral_rules { IdRule::NineAlphanumerics } else { IdRule::Short };
    let mut turns = Vec::with_capacity(request.messages.len() + 1);
    if !request.system.is_empty() {
        let mut system = Turn::new(Role::System, request.system);
        system.content.cache_mark = quirks.cache_marks.then_some(CacheMark::Ephemeral);
        turns.push(system);
    }
    for message in history::sendable(request.messages) {
        let turn = match message {
            Message::User(user) => {
                if quirks.mistral_rules && turns.last().is_some_and(|last| last.role == Role::Tool) {
                    turns.push(Turn::new(Role::Assistant, "Noted."));
                }
                let mut turn = Turn::new(Role::User, &user.text);
                turn.content.images.extend(&user.images);
                turn
            }
            Message::Assistant(reply) => assistant_turn(reply, quirks, origin, ids),
            Message::Tool(result) => {
                Turn { tool_call_id: Some(ids.apply(&result.call_id)), ..Turn::new(Role::Tool, &result.output) }
            }
        };
        push_merged(&mut turns, turn);
    }
    if quirks.cache_marks {
        for turn in history::cache_points(&mut turns, |turn| turn.role == Role::Assistant) {
            turn.content.cache_mark = Some(CacheMark::Ephemeral);
        }
    }
    turns
}

/// Many chat templates refuse two turns in a row from the same speaker.
fn push_merged<'a>(turns: &mut Vec<Turn<'a>>, mut turn: Turn<'a>) {
    let same_speaker =
        |last: &mut Turn| last.role == turn.role && last.role != Role::Tool && last.tool_calls.is_empty();
    if let Some(Turn { mut content, .. }) = turns.pop_if(same_speaker) {
        let gap = if content.text.is_empty() || turn.content.text.is_empty() { "" } else { "\n\n" };
        content.text.to_mut().extend([gap, &turn.content.text]);
        content.images.append(&mut turn.content.images);
        turn.content = content;
    }
    turns.push(turn);
}

fn assistant_turn<'a>(reply: &'a Reply, quirks: &Quirks, origin: &str, ids: IdRule) -> Turn<'a> {
    let replayed = |key| quirks.replayable(&reply.replay, origin)?.get(key);
    let own_reasoning = replayed(REASONING_CONTENT).map(|_| reply.reasoning.as_str());
    let calls = reply.calls.iter().enumerate().map(|(position, call)| Call {
        id: ids.apply(&call.id),
        function: Function {
            name: history::tool_name(&call.name),
            arguments: Arguments::of(&call.arguments).into_text(),
        },
        extra_content: quirks
            .replayable(&call.replay, origin)
            .or_else(|| (quirks.signed_calls && position == 0).then(|| &*UNSIGNED)),
    });
    Turn {
        reasoning_content: match quirks.reasoning {
            ReasoningReplay::Own => own_reasoning,
            // Not empty, which some of these servers take for missing.
            ReasoningReplay::Always => own_reasoning.or(Some(" ")),
            ReasoningReplay::Never => None,
        },
        reasoning_details: replayed(REASONING_DETAILS),
        tool_calls: calls.collect(),
        ..Turn::new(Role::Assistant, &reply.text)
    }
}
