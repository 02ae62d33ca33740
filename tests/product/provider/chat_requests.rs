//! What is sent to Chat Completions servers.

use super::*;

fn ok() -> Step {
    Step::text("ok")
}

fn foreign_history() -> [Message; 3] {
    [user("hi"), called("a", "{}"), result("a", "ok")]
}

#[tokio::test]
async fn a_request_holds_only_what_was_asked_for_and_is_stable() {
    let mut rig = Rig::new("openai", vec![ok(), ok(), ok()]);
    let history = [picture("see"), called("a", "{\"path\": \"x\"}"), result("a", "text")];
    let body = rig.body(&history).await;
    let tool = json!({"name": "read_file", "description": "Reads", "parameters": rig.tools[0].parameters});
    let call =
        json!({"type": "function", "id": "a", "function": {"name": "read_file", "arguments": "{\"path\": \"x\"}"}});
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let expected = json!({
        "model": "mock", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": tool}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [image, {"type": "text", "text": "see"}]},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "content": "text", "tool_call_id": "a"},
        ],
    });
    assert_eq!(body, expected);
    assert_eq!(rig.body(&history).await.to_string(), body.to_string());
    assert_eq!(rig.model.heads()[0].header("authorization").unwrap(), format!("Bearer {KEY}"));
    rig.tools.clear();
    assert_eq!(rig.body(&history).await.get("tools"), None);
}

#[tokio::test]
async fn neighbouring_turns_merge_and_empty_ones_go() {
    let history = [user("a"), said(" "), user("b"), said("c"), said("d"), user("e")];
    let body = Rig::new("llama_cpp", vec![ok()]).body(&history).await;
    let contents: Vec<_> = body["messages"].as_array().unwrap().iter().map(|turn| &turn["content"]).collect();
    assert_eq!(contents, ["Be brief.", "a\n\nb", "c\n\nd", "e"]);
}

#[tokio::test]
async fn arguments_are_replayed_as_a_json_object_on_both_wires() {
    for written in ["", "{\"a\": \"cu", "[1]", "{}{}", "{\"a\": \"\\ud800\"}"] {
        let expected = if written.is_empty() { json!({}) } else { json!({"invalid_arguments": written}) };
        let history = [user("hi"), called("a", written), result("a", "refused")];
        let chat = Rig::new("openai", vec![ok()]).body(&history).await;
        assert_eq!(chat["messages"][2]["tool_calls"][0]["function"]["arguments"], expected.to_string());
        let messages = Rig::new("anthropic", vec![ok()]).body(&history).await;
        assert_eq!(messages["messages"][1]["content"][0]["input"], expected);
    }
}

#[tokio::test]
async fn a_refused_output_cap_is_swapped_then_dropped_and_that_is_remembered() {
    let old =
        refusal(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.");
    let new =
        Step::http_error(422, r#"{"detail":[{"type":"extra_forbidden","loc":["body","max_completion_tokens"]}]}"#);
    let (a, b) = ("max_tokens", "max_completion_tokens");
    for (provider, refusals, expected) in [
        ("openai-compatible", vec![old.clone()], vec![a, b, b]),
        ("openai", vec![new.clone()], vec![b, a, a]),
        ("groq", vec![old, new], vec![a, b, "", ""]),
    ] {
        let mut rig = Rig::with(json!({"provider": provider, "max_tokens": 99}), [refusals, vec![ok(), ok()]].concat());
        rig.ask().await;
        rig.ask().await;
        let cap = |body: &Value| [a, b].map(|name| if body[name] == 99 { name } else { "" }).concat();
        assert_eq!(rig.model.requests().iter().map(cap).collect::<Vec<_>>(), expected);
    }
}

#[tokio::test]
async fn a_complaint_that_changes_nothing_is_not_retried() {
    for complaint in ["max_tokens is too large: 99", "invalid signature"] {
        let mut rig = Rig::with(json!({"max_tokens": 99, "max_retries": 3}), vec![refusal(400, complaint)]);
        assert!(rig.fail().await.message.ends_with(complaint));
        assert_eq!(rig.model.requests().len(), 1);
    }
}

#[tokio::test]
async fn other_complaints_change_the_part_they_name() {
    let no_reasoning = "Function tools with reasoning_effort are not supported; set reasoning_effort to 'none'.";
    for (complaint, path, expected, warnings) in [
        ("Unrecognized request argument: stream_options", "/stream_options", None, 0),
        ("reasoning_content is missing in message 2", "/messages/2/reasoning_content", Some(json!(" ")), 0),
        (no_reasoning, "/reasoning_effort", Some(json!("none")), 1),
    ] {
        let mut rig = Rig::new("openai-compatible", vec![refusal(400, complaint), ok()]);
        assert_eq!(rig.send(&foreign_history()).await.unwrap().warnings.len(), warnings);
        assert_eq!(rig.model.requests()[1].pointer(path), expected.as_ref());
    }
}

#[tokio::test]
async fn reasoning_content_returns_only_to_its_origin_and_not_once_refused() {
    let thought = chat_stream(json!([{"reasoning_content": "hm"}, {"content": "yes"}]), "stop");
    let mut rig =
        Rig::new("deepseek", vec![thought, ok(), ok(), refusal(400, "reasoning_content is not allowed"), ok()]);
    let history = exchange(&rig.ask().await.reply);
    let replayed = |body: Value| body["messages"][2]["reasoning_content"].clone();
    assert_eq!(replayed(rig.body(&history).await), "hm");
    assert_eq!(replayed(rig.body(&foreign_history()).await), " ");
    assert_eq!(replayed(rig.body(&history).await), Value::Null);
    assert_eq!(replayed(Rig::new("groq", vec![ok()]).body(&history).await), Value::Null);
}

#[tokio::test]
async fn a_gemini_signature_returns_on_its_own_call() {
    let signed = |signature| json!({"google": {"thought_signature": signature}});
    let call = |id| json!({"tool_calls": [{"id": id, "function": {"name": "read_file", "arguments": "{}"}}]});
    let deltas = json!([call("a"), {"tool_calls": [{"extra_content": signed("sig")}]}, call("b")]);
    let mut rig = Rig::new("gemini", vec![chat_stream(deltas, "stop"), ok(), ok()]);
    let history = exchange(&rig.ask().await.reply);
    let extras = |body: Value| [0, 1].map(|at| body["messages"][2]["tool_calls"][at]["extra_content"].clone());
    assert_eq!(extras(rig.body(&history).await), [signed("sig"), Value::Null]);
    assert_eq!(extras(rig.body(&foreign_history()).await)[0], signed("skip_thought_signature_validator"));
    assert_eq!(extras(Rig::new("openai", vec![ok()]).body(&history).await), [Value::Null, Value::Null]);
}

#[tokio::test]
async fn reasoning_details_return_as_whole_blocks_in_order() {
    let text = |text, signature| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "xyz"});
    let details = [text("Let ", ""), text("me", ""), text("", "sig"), text("Again", "sig2"), sealed.clone()];
    let deltas = details.iter().map(|detail| json!({"reasoning_details": [detail]})).chain([json!({"content": "x"})]);
    let mut rig = Rig::new("openrouter", vec![chat_stream(deltas.collect(), "stop"), ok()]);
    let history = exchange(&rig.ask().await.reply);
    let expected = json!([text("Let me", "sig"), text("Again", "sig2"), sealed]);
    assert_eq!(rig.body(&history).await["messages"][2]["reasoning_details"], expected);
}

#[tokio::test]
async fn mistral_gets_nine_character_ids_and_a_reply_between_tool_and_user() {
    for changes in [json!({"provider": "mistral"}), json!({"provider": "vllm", "model": "Devstral-Small"})] {
        let history = [user("hi"), called("toolu_01", "{}"), result("toolu_01", "ok"), user("stop")];
        let turns = Rig::with(changes, vec![ok()]).body(&history).await["messages"].take();
        let id = turns[2]["tool_calls"][0]["id"].as_str().unwrap();
        assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
        assert_eq!([&turns[3]["tool_call_id"], &turns[4]["role"], &turns[5]["role"]], [id, "assistant", "user"]);
    }
}

#[tokio::test]
async fn openrouter_gets_cache_marks_for_anthropic_models_only() {
    let history = [user("a"), said("b"), user("c"), called("x", "{}"), result("x", "d")];
    for (model, expected) in [("anthropic/claude-sonnet-5", vec![0, 3, 5]), ("openai/gpt-6-sol", vec![])] {
        let body = Rig::with(json!({"provider": "openrouter", "model": model}), vec![ok()]).body(&history).await;
        let marked = |at: &usize| body["messages"][at]["content"][0]["cache_control"] == json!({"type": "ephemeral"});
        assert_eq!((0..6).filter(marked).collect::<Vec<_>>(), expected);
    }
}
