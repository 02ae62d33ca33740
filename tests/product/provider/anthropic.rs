//! The Anthropic Messages format.

use agentos::error::Code;

use super::*;
use crate::model::block_events;

type Block = (Value, Vec<Value>);

fn text(text: &str) -> Block {
    (json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": text})])
}

fn thinking(thought: &str, signature: &str) -> Block {
    let thought = json!({"type": "thinking_delta", "thinking": thought});
    (
        json!({"type": "thinking", "thinking": ""}),
        vec![thought, json!({"type": "signature_delta", "signature": signature})],
    )
}

fn tool_use(input: Value) -> Block {
    (json!({"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": input}), Vec::new())
}

fn closing(reason: &str) -> String {
    let usage = json!({"output_tokens": 7, "input_tokens": null});
    events([
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ])
}

fn message(blocks: Vec<Block>, reason: &str) -> Step {
    Step::raw(block_events(blocks) + &closing(reason))
}

#[tokio::test]
async fn a_request_has_merged_turns_safe_ids_and_cache_marks() {
    let mut rig = Rig::with(json!({"provider": "anthropic", "model": "claude-sonnet-5"}), vec![Step::text("ok")]);
    let denied = ToolResult { call_id: "functions.read:0".into(), status: ToolStatus::Denied, output: "no".into() };
    let body = rig
        .body(&[picture(""), called("functions.read:0", "{\"path\":\"x\"}"), Message::Tool(denied), user("go")])
        .await;
    let id = body["messages"][1]["content"][0]["id"].as_str().unwrap();
    assert!(id.chars().all(|c| c.is_ascii_alphanumeric()));
    let mark = json!({"type": "ephemeral"});
    let source = json!({"type": "base64", "media_type": "image/png", "data": "AAAA"});
    let expected = json!({
        "model": "claude-sonnet-5", "max_tokens": 32_000, "stream": true,
        "tools": [{"name": "read_file", "description": "Reads", "input_schema": rig.tools[0].parameters}],
        "system": [{"type": "text", "text": "Be brief.", "cache_control": mark}],
        "messages": [
            {"role": "user", "content": [{"type": "image", "source": source, "cache_control": mark}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "read_file", "input": {"path": "x"}}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": id, "content": "no", "is_error": true},
                {"type": "text", "text": "go", "cache_control": mark},
            ]},
        ],
    });
    assert_eq!(body, expected);
    let head = &rig.model.heads()[0];
    let headers = ["x-api-key", "anthropic-version", "authorization"].map(|name| head.header(name));
    assert_eq!((head.target(), headers), ("/v1/messages", [Some(KEY), Some("2023-06-01"), None]));
}

#[tokio::test]
async fn a_long_conversation_stays_within_four_marks_and_a_paused_reply_is_trimmed() {
    let history: Vec<_> = (0..9).flat_map(|_| [user("q"), said("a \n")]).collect();
    let body = Rig::new("anthropic", vec![Step::text("ok")]).body(&history).await;
    assert_eq!(body.to_string().matches("cache_control").count(), 3);
    assert_eq!(body["messages"][17]["content"], json!([{"type": "text", "text": "a"}]));
}

#[tokio::test]
async fn unknown_events_are_skipped_and_cache_counts_are_kept_apart() {
    let usage = json!({"input_tokens": 5, "output_tokens": 1, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 95});
    let start = json!({"type": "message_start", "message": {"usage": usage}});
    let opening = events([start, json!({"type": "ping"}), json!({"type": "novel", "index": "x", "delta": 1})]);
    let search = (json!({"type": "server_tool_use"}), vec![json!({"type": "input_json_delta", "partial_json": "{}"})]);
    let body = opening + &block_events([search, text("hi")]) + &closing("end_turn");
    let completion = Rig::new("anthropic", vec![Step::raw(body)]).ask().await;
    assert_eq!(completion.reply, Reply { text: "hi".into(), ..Reply::default() });
    assert_eq!((completion.usage, completion.usage.context_tokens()), (tokens(5, 7, 900, 95), 1007));
}

#[tokio::test]
async fn overload_inside_a_stream_is_retried_and_voids_the_text() {
    let error = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let overloaded = Step::raw(block_events([text("void")]) + &events([error]));
    let mut rig =
        Rig::with(json!({"provider": "anthropic", "max_retries": 1}), vec![overloaded.clone(), Step::text("ok")]);
    assert_eq!((rig.ask().await.reply.text, rig.text, rig.retries.len()), ("ok".into(), "ok".into(), 1));
    let error = Rig::new("anthropic", vec![overloaded]).fail().await;
    assert_eq!((error.code, &error.details.unwrap()["status"]), (Code::ProviderError, &json!(529)));
}

#[tokio::test]
async fn stop_reasons_map_and_a_call_cut_before_its_input_is_not_runnable() {
    for (reason, input, stop, arguments) in [
        ("tool_use", json!({}), Stop::Done, "{}"),
        ("a_new_reason", json!({"n": 1}), Stop::Done, "{\"n\":1}"),
        ("max_tokens", json!({}), Stop::Length, "{"),
        ("model_context_window_exceeded", json!({}), Stop::Length, "{"),
        ("refusal", json!({}), Stop::Refusal, "{"),
        ("pause_turn", json!({"n": 1}), Stop::Pause, "{\"n\":1}"),
    ] {
        let completion = Rig::new("anthropic", vec![message(vec![tool_use(input)], reason)]).ask().await;
        assert_eq!((completion.stop, calls_of(&completion)), (stop, vec![("read_file", arguments)]));
    }
    let cut = Step::raw(block_events([tool_use(json!({}))]));
    assert_eq!(Rig::new("anthropic", vec![cut]).fail().await.code, Code::ProviderStream);
}

#[tokio::test]
async fn signed_thinking_returns_unchanged_in_place_and_only_to_its_origin() {
    let redacted = json!({"type": "redacted_thinking", "data": "xyz"});
    let blocks = vec![
        thinking("\"界\"\n", "sig"),
        text("So."),
        (redacted.clone(), vec![]),
        tool_use(json!({})),
        thinking("cut", ""),
    ];
    let mut rig = Rig::new("anthropic", vec![message(blocks, "tool_use"), Step::text("ok")]);
    let reply = rig.ask().await.reply;
    assert_eq!([&reply.reasoning, &rig.reasoning], ["\"界\"\ncut"; 2]);
    let signed = json!({"type": "thinking", "thinking": "\"界\"\n", "signature": "sig"});
    let (said, call) = (json!({"type": "text", "text": "So."}), tool_use(json!({})).0);
    assert_eq!(rig.body(&exchange(&reply)).await["messages"][1]["content"], json!([signed, said, redacted, call]));

    let mut other = Rig::with(json!({"provider": "anthropic", "model": "other"}), vec![Step::text("ok")]);
    assert_eq!(other.body(&exchange(&reply)).await["messages"][1]["content"], json!([said, call]));
}

#[tokio::test]
async fn a_refused_signature_is_stripped_for_good_while_later_ones_still_return() {
    let signed = |signature| message(vec![thinking("hm", signature), text("yes")], "end_turn");
    let refused = refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let mut rig = Rig::new("anthropic", vec![signed("stale"), refused, signed("fresh"), Step::text("ok")]);
    let mut history = Vec::new();
    for _ in 0..3 {
        history.push(user("next"));
        history.push(Message::Assistant(rig.send(&history).await.unwrap().reply));
    }
    let held = |body: &Value| ["stale", "fresh"].map(|signature| body.to_string().contains(signature));
    let held: Vec<_> = rig.model.requests().iter().map(held).collect();
    assert_eq!(held, [[false, false], [true, false], [false, false], [false, true]]);
}
