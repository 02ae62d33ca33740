//! A real llama.cpp server, through both wire formats. Its tiny model proves the formats, not good judgement.

use agentos::config::Env;
use agentos::error::{Code, Result};
use agentos::provider::*;
use serde_json::{Value, json};

/// The `--ctx-size` in `tests/peers/run`.
const WINDOW: u64 = 2048;

fn both_wires() -> [Endpoint; 2] {
    let url = crate::peer("AGENTOS_PEER_LLAMA");
    ["llama_cpp", "anthropic-compatible"].map(|provider| {
        let settings = json!({"provider": provider, "base_url": url, "max_tokens": 48, "max_retries": 0});
        Endpoint::resolve(&serde_json::from_value(settings).unwrap(), &Env::default(), Some("smol")).unwrap()
    })
}

fn user(text: &str) -> Message {
    Message::User(UserMessage { text: text.into(), images: Vec::new() })
}

/// The completion, and the pieces in which its text came.
async fn ask(endpoint: &Endpoint, messages: &[Message], tools: &[ToolSpec]) -> Result<(Completion, Vec<String>)> {
    let mut pieces = Vec::new();
    let mut collect = |delta: Delta<'_>| {
        if let Delta::Text(text) = delta {
            pieces.push(text.to_owned());
        }
    };
    let completion =
        Client::default().complete(endpoint, Request { system: "", messages, tools }, &mut collect).await?;
    Ok((completion, pieces))
}

#[tokio::test]
async fn text_streams_in_pieces_with_real_usage() {
    for endpoint in both_wires() {
        let (completion, pieces) = ask(&endpoint, &[user("What is the capital of France?")], &[]).await.unwrap();
        assert!(completion.reply.text.contains("Paris"), "{endpoint:?}: {completion:?}");
        assert!(pieces.len() > 1);
        assert_eq!(pieces.concat(), completion.reply.text);
        let usage = completion.usage;
        assert!(!usage.estimated && usage.output_tokens >= pieces.len() as u64, "{usage:?}");
        // The same count whether or not the prompt was in the server's cache.
        assert_eq!(usage.prompt_tokens(), 16, "{endpoint:?}: {usage:?}");
    }
}

#[tokio::test]
async fn a_tool_is_called_and_its_result_is_taken_back() {
    let tools = [ToolSpec {
        name: "get_weather".into(),
        description: "The weather in a city".into(),
        parameters: json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}),
    }];
    for endpoint in both_wires() {
        let mut messages = vec![user("Weather in Paris?")];
        let (first, _) = ask(&endpoint, &messages, &tools).await.unwrap();
        let [call] = &first.reply.calls[..] else { panic!("{endpoint:?}: {first:?}") };
        assert_eq!((call.name.as_str(), first.stop), ("get_weather", Stop::Done));
        assert_eq!(serde_json::from_str::<Value>(&call.arguments).unwrap(), json!({"city": "Paris"}));

        let result = ToolResult { call_id: call.id.clone(), status: ToolStatus::Ok, output: "sunny ".repeat(50) };
        messages.extend([Message::Assistant(first.reply.clone()), Message::Tool(result)]);
        let (second, _) = ask(&endpoint, &messages, &tools).await.unwrap();
        let grown = second.usage.prompt_tokens() - first.usage.context_tokens();
        assert!(grown >= 50, "{endpoint:?}: the call and its result should be in the prompt, which grew by {grown}");
        assert!(second.usage.output_tokens > 0);
    }
}

#[tokio::test]
async fn the_model_is_listed_with_the_window_it_runs_with() {
    for endpoint in both_wires() {
        let models = Client::default().list_models(&endpoint).await.unwrap();
        assert_eq!(models, [ModelInfo { id: "smol".into(), context_window: Some(WINDOW), ..ModelInfo::default() }]);
    }
}

#[tokio::test]
async fn a_prompt_past_the_window_is_an_overflow_that_states_the_window() {
    for endpoint in both_wires() {
        let error = ask(&endpoint, &[user(&"word ".repeat(3000))], &[]).await.unwrap_err();
        assert_eq!(error.code, Code::ContextOverflow, "{endpoint:?}: {error}");
        assert_eq!(error.details.unwrap()["contextWindow"], WINDOW);
    }
}
