//! The model client, against a scripted server on loopback.

mod anthropic;
mod chat_requests;
mod chat_streams;
mod failures;
mod setup;

use std::time::Duration;

use agentos::config::Env;
use agentos::error::{Error, Result};
use agentos::provider::*;
use serde_json::{Value, json};

use crate::model::{MockModel, Step, events};

const KEY: &str = "sk-test-0123456789";
const WIRES: [&str; 2] = ["openai-compatible", "anthropic-compatible"];

fn settings(values: Value) -> LlmSettings {
    serde_json::from_value(values).unwrap()
}

/// A client pointed at a scripted server, and what it streamed.
struct Rig {
    model: MockModel,
    client: Client,
    endpoint: Endpoint,
    tools: Vec<ToolSpec>,
    text: String,
    reasoning: String,
    retries: Vec<(u32, u32, Duration)>,
}

impl Rig {
    fn new(provider: &str, steps: Vec<Step>) -> Self {
        Self::with(json!({"provider": provider}), steps)
    }

    fn with(changes: Value, steps: Vec<Step>) -> Self {
        let model = MockModel::start(steps);
        let mut values = json!({"base_url": model.url(), "model": "mock", "api_key": KEY, "max_retries": 0});
        values.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let endpoint = Endpoint::resolve(&settings(values), &Env::default(), None).unwrap();
        let parameters =
            json!({"type": "object", "properties": {"path": {"type": "string"}, "limit": {"type": "integer"}}});
        let tools = vec![ToolSpec { name: "read_file".into(), description: "Reads".into(), parameters }];
        let (client, text, reasoning, retries) = Default::default();
        Self { model, client, endpoint, tools, text, reasoning, retries }
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Completion> {
        let mut on_delta = |delta: Delta<'_>| match delta {
            Delta::Text(text) => self.text += text,
            Delta::Reasoning(text) => self.reasoning += text,
            Delta::Retry { attempt, of, wait, .. } => {
                (self.text, self.reasoning) = Default::default();
                self.retries.push((attempt, of, wait));
            }
        };
        let request = Request { system: "Be brief.", messages, tools: &self.tools };
        sendable(self.client.complete(&self.endpoint, request, &mut on_delta)).await
    }

    async fn ask(&mut self) -> Completion {
        self.send(&[user("hi")]).await.unwrap()
    }

    async fn fail(&mut self) -> Error {
        self.send(&[user("hi")]).await.unwrap_err()
    }

    /// The body of the last request made for `messages`.
    async fn body(&mut self, messages: &[Message]) -> Value {
        self.send(messages).await.unwrap();
        self.model.requests().pop().unwrap()
    }
}

fn sendable<F: Future + Send>(future: F) -> F {
    future
}

fn user(text: &str) -> Message {
    Message::User(UserMessage { text: text.into(), images: Vec::new() })
}

fn picture(text: &str) -> Message {
    let images = vec![Image { media_type: "image/png".into(), base64: "AAAA".into() }];
    Message::User(UserMessage { text: text.into(), images })
}

fn said(text: &str) -> Message {
    Message::Assistant(Reply { text: text.into(), ..Reply::default() })
}

fn called(id: &str, arguments: &str) -> Message {
    let call = ToolCall { id: id.into(), name: "read_file".into(), arguments: arguments.into(), replay: None };
    Message::Assistant(Reply { calls: vec![call], ..Reply::default() })
}

fn result(id: &str, output: &str) -> Message {
    Message::Tool(ToolResult { call_id: id.into(), status: ToolStatus::Ok, output: output.into() })
}

/// A question, `reply` as it comes back from storage, and a result for each of its calls.
fn exchange(reply: &Reply) -> Vec<Message> {
    let stored = serde_json::from_str(&serde_json::to_string(reply).unwrap()).unwrap();
    let results = reply.calls.iter().map(|call| result(&call.id, "ok"));
    [user("hi"), Message::Assistant(stored)].into_iter().chain(results).collect()
}

/// Chat Completions chunks that hold these deltas.
fn chunks(deltas: Value) -> String {
    events(deltas.as_array().unwrap().iter().map(|delta| json!({"choices": [{"delta": delta}]})))
}

fn finish(reason: &str) -> String {
    events([json!({"choices": [{"delta": {}, "finish_reason": reason}]})])
}

fn chat_stream(deltas: Value, reason: &str) -> Step {
    Step::raw(chunks(deltas) + &finish(reason) + "data: [DONE]\n\n")
}

fn refusal(status: u16, message: &str) -> Step {
    Step::http_error(status, json!({"error": {"message": message}}).to_string())
}

fn calls_of(completion: &Completion) -> Vec<(&str, &str)> {
    completion.reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

fn tokens(input_tokens: u64, output_tokens: u64, cache_read_tokens: u64, cache_write_tokens: u64) -> Usage {
    Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, estimated: false }
}

#[tokio::test]
async fn text_and_calls_stream_over_one_connection_on_both_wires() {
    for wire in WIRES {
        let both = Step::calls([("read_file", json!({"path": "a"})), ("list_dir", json!(""))]);
        let mut rig = Rig::new(wire, vec![both, Step::call("read_file", json!("{oops")), Step::text("all is well 界")]);
        assert_eq!(calls_of(&rig.ask().await), [("read_file", r#"{"path":"a"}"#), ("list_dir", "{}")]);
        assert_eq!(calls_of(&rig.ask().await), [("read_file", "{oops")]);
        let last = rig.ask().await;
        assert_eq!((last.reply.text.as_str(), rig.text.as_str()), ("all is well 界", "all is well 界"));
        assert_eq!((last.usage, last.stop, last.warnings.len()), (tokens(100, 10, 0, 0), Stop::Done, 0));
        assert_eq!((rig.model.connections(), rig.model.heads().len()), (1, 3), "{wire}");
    }
}
