//! One model call: what goes in, what streams out, and the checks on the finished reply.

use std::time::Duration;

use rust_decimal::Decimal;

use super::failure::Failure;
use super::{Endpoint, Message, Reply, ToolCall, ToolSpec, Usage, text_calls};

const LARGEST_REPLY: usize = 16 << 20;
/// What each call or block counts towards [`LARGEST_REPLY`], which so bounds their number as well.
pub(super) const PART_SIZE: usize = 16 << 10;
const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_IMAGE: usize = 1500;

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// What was streamed so far is void. Retry number `attempt`, counted from 1, starts after `wait`.
    Retry {
        attempt: u32,
        of: u32,
        wait: Duration,
        reason: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Done,
    /// Cut short by the output limit or the context window.
    Length,
    Refusal,
    /// The provider wants the conversation sent again as it is, to carry on.
    Pause,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub reply: Reply,
    pub usage: Usage,
    pub stop: Stop,
    /// What the provider says that it charged.
    pub billed_usd: Option<Decimal>,
    pub warnings: Vec<String>,
}

/// A reply while it streams in.
pub(super) struct Draft<'a> {
    pub endpoint: &'a Endpoint,
    pub reply: Reply,
    pub usage: Usage,
    /// Set once the server has said that the reply is over.
    pub stop: Option<Stop>,
    pub billed_usd: Option<Decimal>,
    size: usize,
    on_delta: &'a mut (dyn FnMut(Delta<'_>) + Send),
}

impl<'a> Draft<'a> {
    pub fn new(endpoint: &'a Endpoint, on_delta: &'a mut (dyn FnMut(Delta<'_>) + Send)) -> Self {
        let (reply, usage) = Default::default();
        Self { endpoint, reply, usage, stop: None, billed_usd: None, size: 0, on_delta }
    }

    /// How much of the reply has arrived.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Accounts for `bytes` that the caller keeps.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Failure> {
        self.size += bytes;
        if self.size > LARGEST_REPLY { Err(Failure::endless("a reply", LARGEST_REPLY)) } else { Ok(()) }
    }

    pub fn text(&mut self, text: &str) -> Result<(), Failure> {
        self.grow(text.len())?;
        if !text.is_empty() {
            self.reply.text.push_str(text);
            (self.on_delta)(Delta::Text(text));
        }
        Ok(())
    }

    pub fn reasoning(&mut self, text: &str) -> Result<(), Failure> {
        self.grow(text.len())?;
        if !text.is_empty() {
            self.reply.reasoning.push_str(text);
            (self.on_delta)(Delta::Reasoning(text));
        }
        Ok(())
    }

    pub fn finish(self, request: Request<'_>) -> Result<Completion, Failure> {
        let Self { endpoint, mut reply, mut usage, billed_usd, .. } = self;
        let stop = self.stop.ok_or_else(|| Failure::broken_stream("the reply was cut off before its end"))?;
        let mut warnings = Vec::from_iter(truncation_warning(endpoint, request, &usage));
        if usage.context_tokens() == 0 {
            usage = estimate(request, &reply);
        }
        if reply.calls.is_empty()
            && stop == Stop::Done
            && let Some(written) = text_calls::find(&reply.text, request)
        {
            match endpoint.runs_text_calls {
                true => (reply.text, reply.calls) = (written.prose, written.calls),
                false => warnings.push(format!(
                    "the server is not parsing tool calls, so one written as text was not run; turn on its tool \
                     parser (llama.cpp: --jinja), or add `{}` to `llm.text_tool_calls`",
                    endpoint.model
                )),
            }
        }
        for call in reply.calls.iter_mut().filter(|call| call.arguments.trim().is_empty()) {
            // After an early stop, no arguments may mean that they never came: leave JSON that cannot be run.
            call.arguments = if stop == Stop::Done { "{}" } else { "{" }.into();
        }
        make_ids_unique(&mut reply.calls, request.messages);
        Ok(Completion { reply, usage, stop, billed_usd, warnings })
    }
}

/// Some servers give no ids, and some start again from `call_0` in every reply.
fn make_ids_unique(calls: &mut [ToolCall], history: &[Message]) {
    let earlier = || history.iter().filter_map(Message::reply).flat_map(|reply| &reply.calls);
    let mut rest = calls;
    while let Some((call, before)) = rest.split_last_mut() {
        let same_id = |other: &ToolCall| other.id == call.id;
        if call.id.is_empty() || earlier().any(same_id) || before.iter().any(same_id) {
            call.id = "call_".chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(20)).collect();
        }
        rest = before;
    }
}

fn reply_texts(reply: &Reply) -> impl Iterator<Item = &str> {
    reply.calls.iter().map(|call| call.arguments.as_str()).chain([reply.text.as_str()])
}

fn prompt_texts(request: Request<'_>) -> Vec<&str> {
    let mut texts = vec![request.system];
    texts.extend(request.tools.iter().map(|tool| tool.description.as_str()));
    for message in request.messages {
        match message {
            Message::User(user) => texts.push(&user.text),
            Message::Assistant(reply) => texts.extend(reply_texts(reply)),
            Message::Tool(result) => texts.push(&result.output),
        }
    }
    texts
}

fn estimate(request: Request<'_>, reply: &Reply) -> Usage {
    let images = |message: &Message| if let Message::User(user) = message { user.images.len() } else { 0 };
    let images: usize = request.messages.iter().map(images).sum();
    let schemas: usize = request.tools.iter().map(|tool| tool.parameters.to_string().len()).sum();
    let prompt = schemas + prompt_texts(request).into_iter().map(str::len).sum::<usize>();
    let output = reply.reasoning.len() + reply_texts(reply).map(str::len).sum::<usize>();
    Usage {
        input_tokens: (prompt.div_ceil(BYTES_PER_TOKEN) + images * TOKENS_PER_IMAGE) as u64,
        output_tokens: output.div_ceil(BYTES_PER_TOKEN) as u64,
        estimated: true,
        ..Usage::default()
    }
}

/// Ollama drops the start of a prompt that outgrows its window, and reports success.
fn truncation_warning(endpoint: &Endpoint, request: Request<'_>, usage: &Usage) -> Option<String> {
    const SMALLEST_WINDOW: u64 = 1000;
    const MOST_BYTES_PER_TOKEN: u64 = 7;
    let read = usage.prompt_tokens();
    let self_hosted = endpoint.info.key_env.is_none();
    if !self_hosted || read < SMALLEST_WINDOW {
        return None;
    }
    // White space packs into very few tokens, so it proves nothing.
    let sent = prompt_texts(request).into_iter().flat_map(str::bytes).filter(|byte| !byte.is_ascii_whitespace());
    (sent.count() as u64 / MOST_BYTES_PER_TOKEN > read).then(|| {
        format!(
            "the server read only {read} tokens, so it has probably truncated the prompt; give it a larger context \
             window (Ollama: OLLAMA_CONTEXT_LENGTH)"
        )
    })
}
