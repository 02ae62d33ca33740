//! What Chat Completions servers really send.

use agentos::error::Code;
use proptest::prelude::*;

use super::*;

fn rig(step: Step) -> Rig {
    Rig::new("openai-compatible", vec![step])
}

/// The completion for these tool-call fragments, one to a chunk.
async fn assemble(fragments: Value, reason: &str) -> Completion {
    let deltas = fragments.as_array().unwrap().iter().map(|fragment| json!({"tool_calls": [fragment]})).collect();
    rig(chat_stream(deltas, reason)).ask().await
}

fn fragment(index: Option<u32>, id: &str, name: &str, arguments: &str) -> Value {
    json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}})
}

#[tokio::test]
async fn comments_and_every_framing_are_understood() {
    let body = ": OPENROUTER PROCESSING\r\n\r\ndata:{\"choices\":\r\ndata: [{\"delta\":{\"content\":\"界\"}}]}\r\n\r\n\
                data:\n\ndata: [DONE]";
    assert_eq!(rig(Step::raw(body)).ask().await.reply.text, "界");
}

#[tokio::test]
async fn usage_after_the_finish_is_kept_and_split_by_cache() {
    let details = json!({"cached_tokens": 60, "cache_write_tokens": 30});
    let router =
        json!({"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": details, "cost": 1.5e-7});
    let own_key =
        json!({"prompt_tokens": 9, "cost": 0.1, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.2}});
    for (choices, usage, expected, billed) in [
        (
            json!([]),
            json!({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 4}),
            tokens(5, 2, 4, 0),
            None,
        ),
        (
            json!(null),
            json!({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 50}),
            tokens(9, 41, 0, 0),
            None,
        ),
        (json!([{"delta": {"content": ""}}]), router, tokens(10, 7, 60, 30), Some("0.00000015")),
        (json!([]), own_key, tokens(9, 0, 0, 0), Some("0.3")),
    ] {
        let body = finish("length") + &events([json!({"choices": choices, "usage": usage})]);
        let completion = rig(Step::raw(body)).ask().await;
        assert_eq!((completion.usage, completion.stop), (expected, Stop::Length));
        assert_eq!(completion.billed_usd, billed.map(|amount| amount.parse().unwrap()));
    }
}

#[tokio::test]
async fn missing_usage_is_an_estimate_that_says_so() {
    let mut rig = rig(chat_stream(json!([{"content": "12345678"}]), "stop"));
    rig.tools.clear();
    assert_eq!(rig.ask().await.usage, Usage { estimated: true, ..tokens(3, 2, 0, 0) });
}

#[tokio::test]
async fn an_error_inside_a_200_fails_the_call_and_leaves_the_partial_text() {
    for (tail, code) in [
        ("data: {\"error\":{\"code\":402,\"message\":\"no luck\"}}\n\ndata: [DONE]\n\n", Code::ProviderQuota),
        ("data: {\"error\":\"no luck\"}\n\n", Code::ProviderError),
        ("data: {\"choices\":[{\"error\":{\"code\":401,\"message\":\"no luck\"}}]}\n\n", Code::ProviderAuth),
        ("{\"error\":\"no luck\"}\n", Code::ProviderError),
    ] {
        let mut rig = rig(Step::raw(chunks(json!([{"content": "half"}])) + tail));
        let error = rig.fail().await;
        assert_eq!((error.code, rig.text.as_str()), (code, "half"));
        assert!(error.message.ends_with(": no luck"), "{error}");
    }
}

#[tokio::test]
async fn a_cut_or_garbled_stream_is_never_a_success() {
    let start = chunks(json!([{"tool_calls": [fragment(Some(0), "a", "read_file", "{}")]}]));
    for tail in ["", "data: {\"choi", "data: {oops}\n\ndata: [DONE]\n\n", &finish("error")] {
        assert_eq!(rig(Step::raw(start.clone() + tail)).fail().await.code, Code::ProviderStream, "{tail}");
    }
}

#[tokio::test]
async fn a_finished_reply_survives_whatever_the_connection_does_next() {
    let body = chunks(json!([{"content": "ok"}])) + &finish("stop");
    let done = Step::raw(body.clone() + "data: [DONE]\n\n");
    for step in [done.then_stall(), Step::raw(&body).then_cut(), Step::raw(&body).then_stall()] {
        assert_eq!(rig(step).ask().await.reply.text, "ok");
    }
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let call = json!({"id": "a", "function": {"name": "read_file", "arguments": {"path": "x"}}});
    let body = json!({"choices": [{"message": {"content": "ok", "tool_calls": [call]}, "finish_reason": "stop"}]});
    let completion = rig(Step::raw(format!("{body:#}"))).ask().await;
    assert_eq!((completion.reply.text.as_str(), calls_of(&completion)), ("ok", vec![("read_file", r#"{"path":"x"}"#)]));
}

#[tokio::test]
async fn fragments_find_their_call_in_every_dialect() {
    let (f, zero, one) = (fragment, Some(0), Some(1));
    let dialects = [
        (
            "interleaved",
            [f(zero, "a", "r", "{\"n\""), f(one, "b", "r", "{\"n\""), f(zero, "", "", ":1}"), f(one, "", "", ":2}")],
        ),
        (
            "no index, by id",
            [f(None, "a", "r", "{\"n\""), f(None, "b", "r", "{\"n\""), f(None, "a", "", ":1}"), f(None, "", "", ":2}")],
        ),
        (
            "all at index 0",
            [f(zero, "a", "r", "{\"n\":1}"), f(zero, "b", "r", "{\"n\""), f(zero, "", "", ":2"), f(zero, "", "", "}")],
        ),
        (
            "name repeated",
            [f(zero, "a", "r", "{\"n\""), f(zero, "", "r", ":1}"), f(one, "b", "r", "{\"n\""), f(one, "b", "r", ":2}")],
        ),
        (
            "fresh ids",
            [f(zero, "a", "r", ""), f(zero, "x", "", "{\"n\":1}"), f(one, "b", "r", ""), f(one, "y", "", "{\"n\":2}")],
        ),
        (
            "nothing but names",
            [f(None, "", "r", "{\"n\""), f(None, "", "", ":1}"), f(None, "", "r", "{\"n\""), f(None, "", "", ":2}")],
        ),
        (
            "one id for all",
            [f(zero, "a", "r", "{\"n\""), f(one, "a", "r", "{\"n\""), f(zero, "a", "", ":1}"), f(one, "a", "", ":2}")],
        ),
    ];
    for (dialect, fragments) in dialects {
        let completion = assemble(json!(fragments), "tool_calls").await;
        assert_eq!(calls_of(&completion), [("r", r#"{"n":1}"#), ("r", r#"{"n":2}"#)], "{dialect}");
        let [first, second] = [0, 1].map(|at| completion.reply.calls[at].id.as_str());
        assert!(first != second && !first.is_empty() && !second.is_empty(), "{dialect}");
        assert!(first == "a" || dialect == "nothing but names", "{dialect}");
    }
}

#[tokio::test]
async fn an_id_that_the_history_already_holds_is_replaced() {
    let mut rig = rig(Step::call("read_file", json!({})));
    let completion = rig.send(&[user("hi"), called("call_1", "{}"), result("call_1", "ok")]).await.unwrap();
    assert_ne!(completion.reply.calls[0].id, "call_1");
}

#[tokio::test]
async fn null_is_the_same_as_absent() {
    let deltas = json!([
        {"content": null, "tool_calls": [{"index": 0, "id": "a", "function": {"name": "r"}}]},
        {"content": null, "tool_calls": null, "reasoning": null},
        {"tool_calls": [{"index": 0, "id": null, "function": {"name": null, "arguments": "{\"n\":1}"}}]},
        {"tool_calls": [{"index": 0, "function": null}]},
        null,
    ]);
    assert_eq!(calls_of(&rig(chat_stream(deltas, "tool_calls")).ask().await), [("r", r#"{"n":1}"#)]);
}

#[tokio::test]
async fn arguments_are_repaired_only_when_they_are_truly_empty() {
    for (sent, reason, kept, stop) in [
        ("", "stop", "{}", Stop::Done),
        ("", "a_new_reason", "{}", Stop::Done),
        ("{\"a\": oops}", "tool_calls", "{\"a\": oops}", Stop::Done),
        ("{\"a\": \"cu", "length", "{\"a\": \"cu", Stop::Length),
        ("", "length", "{", Stop::Length),
        ("", "content_filter", "{", Stop::Refusal),
    ] {
        let completion = assemble(json!([fragment(Some(0), "a", "r", sent)]), reason).await;
        assert_eq!((calls_of(&completion), completion.stop), (vec![("r", kept)], stop));
    }
}

#[tokio::test]
async fn reasoning_is_kept_apart_under_any_name() {
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]);
    let both = json!({"reasoning": "hm", "reasoning_content": "hm"});
    for delta in [json!({"reasoning_content": "hm"}), json!({"reasoning": "hm"}), both, json!({"content": parts})] {
        let mut rig = rig(chat_stream(json!([delta, {"content": "yes"}]), "stop"));
        let reply = rig.ask().await.reply;
        assert_eq!([reply.reasoning, reply.text, rig.reasoning, rig.text], ["hm", "yes", "hm", "yes"]);
    }
}

#[tokio::test]
async fn only_a_leading_think_block_is_reasoning_wherever_it_is_split() {
    for (content, reasoning, text) in [
        ("\n<think>a < 界</th</think>\n\nUse `<think>x</think>`", "a < 界</th", "Use `<think>x</think>`"),
        ("<think>never closed</", "never closed</", ""),
        (" <thin", "", " <thin"),
        ("<thing>", "", "<thing>"),
    ] {
        for (at, _) in content.char_indices() {
            let mut rig = rig(chat_stream(json!([{"content": content[..at]}, {"content": content[at..]}]), "stop"));
            let reply = rig.ask().await.reply;
            assert_eq!([reply.reasoning, reply.text, rig.reasoning, rig.text], [reasoning, text, reasoning, text]);
        }
    }
}

#[tokio::test]
async fn empty_and_refused_replies_reach_the_caller_as_they_are() {
    assert_eq!(rig(chat_stream(json!([]), "stop")).ask().await.reply, Reply::default());
    let refused = rig(chat_stream(json!([{"refusal": "No."}]), "stop")).ask().await;
    assert_eq!((refused.reply.text.as_str(), refused.stop), ("No.", Stop::Refusal));
}

const JSON_CALL: &str = r#"{"name": "read_file", "arguments": {"path": "1", "limit": 2}}"#;

fn opted_in(text: &str) -> Rig {
    Rig::with(json!({"text_tool_calls": ["mock"]}), vec![Step::text(text)])
}

#[tokio::test]
async fn a_call_written_as_text_is_a_warning_unless_the_model_is_opted_in() {
    let xml = "<function=read_file>\n<parameter=path>\n1\n</parameter>\n<parameter=limit>2</parameter></function>";
    for (text, prose) in [
        (JSON_CALL.to_owned(), ""),
        (format!("```json\n{JSON_CALL}\n```"), ""),
        (format!("Looking.\n<tool_call>{JSON_CALL}</tool_call>"), "Looking."),
        (format!("<tool_call>\n{xml}\n</tool_call>"), ""),
    ] {
        let warned = rig(Step::text(&text)).ask().await;
        assert_eq!((&warned.reply.text, warned.reply.calls.len()), (&text, 0));
        assert!(warned.warnings[0].contains("not parsing tool calls"));

        let run = opted_in(&text).ask().await;
        assert_eq!(calls_of(&run), [("read_file", r#"{"path":"1","limit":2}"#)]);
        assert_eq!((run.reply.text.as_str(), run.warnings.len()), (prose, 0));
    }
}

#[tokio::test]
async fn examples_unknown_tools_and_echoes_of_tool_output_are_not_calls() {
    let tagged = format!("<tool_call>{JSON_CALL}</tool_call>");
    for (text, output) in [(&format!("So:\n```\n{tagged}"), ""), (&tagged.replace("read_", ""), ""), (&tagged, &tagged)]
    {
        let completion = opted_in(text).send(&[user("hi"), called("a", "{}"), result("a", output)]).await.unwrap();
        assert_eq!((&completion.reply.text, completion.reply.calls.len()), (text, 0));
    }
}

#[tokio::test]
async fn a_server_that_read_far_less_than_was_sent_earns_a_warning() {
    for (read, warnings) in [(4096, 1), (19_000, 0)] {
        let body = finish("stop") + &events([json!({"usage": {"prompt_tokens": read}})]);
        let completion =
            Rig::new("ollama", vec![Step::raw(body)]).send(&[user(&"word ".repeat(20_000))]).await.unwrap();
        assert_eq!(completion.warnings.iter().filter(|warning| warning.contains("truncated")).count(), warnings);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_fragments_lose_no_arguments_and_replay_as_json(
        pieces in prop::collection::vec((prop::option::of(0..3u32), "[ab]?", "[rw]?", "[{}\":界1]{0,4}"), 0..8),
    ) {
        let fragments = pieces.iter().map(|(index, id, name, arguments)| fragment(*index, id, name, arguments)).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let reply = runtime.block_on(assemble(fragments, "stop")).reply;
        let sent: usize = pieces.iter().map(|piece| piece.3.matches('界').count()).sum();
        prop_assert_eq!(reply.calls.iter().map(|call| call.arguments.matches('界').count()).sum::<usize>(), sent);

        let body = runtime.block_on(rig(Step::text("ok")).body(&exchange(&reply)));
        for call in body["messages"][2]["tool_calls"].as_array().into_iter().flatten() {
            let arguments: Value = serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
            prop_assert!(arguments.is_object() && call["function"]["name"] != "");
        }
    }
}
