//! A conversation that outgrows the context window.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use agentos::command::verbs::{agent, context};
use agentos::command::{Client, start_engine};
use agentos::engine::Caller;

use super::*;

pub fn is_for_a_summary(request: &Value) -> bool {
    request["messages"][0]["content"].as_str().is_some_and(|system| system.starts_with("You write the notes"))
}

/// What a provider checks before it answers: each call is followed by its result, and no result lacks a call.
#[track_caller]
pub fn assert_paired(request: &Value) {
    let mut awaited = std::collections::VecDeque::new();
    for message in request["messages"].as_array().unwrap() {
        match text(&message["role"]) {
            "tool" => assert_eq!(awaited.pop_front(), Some(text(&message["tool_call_id"]))),
            _ => assert!(awaited.is_empty(), "{request}"),
        }
        awaited.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| text(&call["id"])));
    }
    assert!(awaited.is_empty(), "{request}");
}

pub fn overflow(message: &str) -> Step {
    Step::http_error(400, json!({"error": {"message": message, "code": "context_length_exceeded"}}).to_string())
}

pub fn compactions(home: &Home, key: &str) -> Vec<Value> {
    let entries = home.json(&["sessions", "show", key, "-n", "5000"])["messages"].take();
    entries.as_array().unwrap().iter().filter(|entry| entry["role"] == "compaction").cloned().collect()
}

/// A home whose model follows `steps`, and answers each request for a summary through `summary`.
fn summarising(
    steps: impl IntoIterator<Item = Step>,
    summary: impl Fn(&Value) -> Step + Send + Sync + 'static,
) -> (Home, MockModel) {
    let steps = std::sync::Mutex::new(Vec::from_iter(steps).into_iter());
    let model = MockModel::answering(move |request| match is_for_a_summary(request) {
        true => summary(request),
        false => steps.lock().unwrap().next().unwrap_or(Step::text("ok")),
    });
    let home = Home::with_model(&model);
    for n in 0..30 {
        home.write(format!("f{n}"), format!("fact-{n}-of-the-file\n{}", "filler and more filler\n".repeat(150)));
    }
    (home, model)
}

fn notes(_: &Value) -> Step {
    Step::text("THE NOTES")
}

fn reads(files: std::ops::Range<usize>) -> impl Iterator<Item = Step> {
    files.map(|n| read(&format!("f{n}")))
}

fn set_window(home: &Home, tokens: u32) {
    home.json(&["config", "set", "llm.context_window", &tokens.to_string()]);
}

fn asked_for_summaries(model: &MockModel) -> Vec<String> {
    let asked = model.requests().into_iter().filter(is_for_a_summary);
    asked.map(|request| text(&request["messages"][1]["content"]).into()).collect()
}

#[test]
fn a_full_window_is_compacted_and_the_rules_and_the_request_stay_word_for_word() {
    let (home, model) = summarising([read("deep/a")].into_iter().chain(reads(0..20)), notes);
    set_window(&home, 10_000);
    home.write("AGENTS.md", "ROOT RULES");
    home.write("deep/AGENTS.md", "NESTED RULES");
    home.write("deep/a", "");
    home.write("spec.txt", "THE ATTACHED SPEC");
    let ran = home.run(&["agent", "-m", "read  them\nall 正", "-f", "spec.txt"]);
    assert!(ran.stderr.contains("\nCompacted the conversation from") && !ran.stderr.contains("warning"), "{ran:?}");
    assert_eq!(ran.ok(), "ok\n");

    for request in model.requests().iter().filter(|request| !is_for_a_summary(request)) {
        assert_paired(request);
        assert!(request.to_string().len() < 40_000);
        assert_holds(text(&request["messages"][1]["content"]), &["read  them\nall 正", "THE ATTACHED SPEC", "<date>"]);
    }
    let last = sent(&model).to_string();
    assert_holds(&last, &["ROOT RULES", "NESTED RULES", "THE NOTES", "fact-19-"]);
    assert!(!last.contains("fact-0-") && last.matches("NESTED RULES").count() == 1);
    let asked = asked_for_summaries(&model);
    assert!(asked.len() >= 2 && asked[0].contains("fact-0-") && asked[1].starts_with("<notes>\nTHE NOTES"));

    let shown = home.json(&["sessions", "show", "read them"]);
    assert_eq!(shown["usage"]["inputTokens"], 100 * model.requests().len());
    assert_holds(&shown.to_string(), &["fact-0-"]);
    assert_holds(&home.run(&["sessions", "show", "read them"]).ok(), &["Compacted the conversation", "THE NOTES"]);
}

#[test]
fn a_later_turn_and_a_fork_start_from_the_same_compacted_request() {
    let (home, model) = summarising(reads(0..9), notes);
    set_window(&home, 10_000);
    let key = home.say("go");
    let compacted = model.requests().pop().unwrap();
    assert_eq!(compactions(&home, &key).len(), 1);
    home.json(&["sessions", "fork", &key, "--name", "copy"]);
    for session in [&key, "copy"] {
        home.json(&["agent", "--session", session, "-m", "more"]);
        assert!(sent(&model).as_array().unwrap().starts_with(compacted["messages"].as_array().unwrap()));
        assert_eq!(model.requests().pop().unwrap()["tools"], compacted["tools"]);
    }
}

#[test]
fn the_providers_own_count_brings_a_compaction_forward() {
    let call = json!({"index": 0, "id": "c", "function": {"name": "list_dir", "arguments": "{}"}});
    let dense = crate::model::events([
        json!({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 17_500, "completion_tokens": 10}}),
    ]);
    let (home, _model) = summarising(reads(0..8).chain([Step::raw(dense + "data: [DONE]\n\n")]), notes);
    set_window(&home, 20_000);
    let done = compactions(&home, &home.say("go"));
    assert!(done.len() == 1 && done[0]["tokensBefore"].as_u64() > Some(17_500), "{done:?}");
}

#[test]
fn an_overflow_is_compacted_and_retried_and_the_stated_window_is_kept() {
    let refusal = overflow("This model's maximum context length is 8000 tokens.");
    let (home, model) = summarising(reads(0..10).chain([refusal]), notes);
    let report = home.json(&["agent", "-m", "the request"]);
    assert_eq!((&report["text"], &report["usage"]["inputTokens"]), (&json!("ok"), &json!(1200)));
    assert_holds(&sent(&model).to_string(), &["the request", "THE NOTES", "fact-9-"]);
    assert!(model.requests().pop().unwrap().to_string().len() < 32_000);
    assert_eq!(home.json(&["context"])["contextWindow"], 8000);
}

#[test]
fn an_overflow_that_states_no_window_is_compacted_too_unless_that_is_turned_off() {
    let steps = reads(0..5).chain([overflow("too long"), overflow("too long")]);
    let (home, model) = summarising(steps, notes);
    home.json(&["config", "set", "compaction.enabled", "false"]);
    assert_error(&home.error(&["agent", "-m", "go"]), (1, "CONTEXT_OVERFLOW"), &["/compact", "compaction.enabled"]);
    home.json(&["config", "unset", "compaction.enabled"]);
    assert_eq!(home.json(&["agent", "-c", "-m", "the request"])["text"], "ok");
    assert!(sent_by(&model, "user").last().unwrap().ends_with("the request"));
    assert_eq!(compactions(&home, "go").len(), 1);
}

#[test]
fn a_request_that_can_never_fit_fails_and_the_session_goes_on() {
    let model = MockModel::answering(|request| match request.to_string().len() {
        ..40_000 => Step::text("ok"),
        _ => overflow("maximum context length is 10000"),
    });
    let home = Home::with_model(&model);
    home.write("huge", "word ".repeat(100_000));
    assert_error(&home.error(&["agent", "-m", "go", "-f", "huge"]), (1, "CONTEXT_OVERFLOW"), &["larger window"]);
    assert_eq!(model.requests().len(), 1);
    assert_eq!(home.json(&["agent", "-c", "-m", "never mind"])["text"], "ok");
}

#[test]
fn the_room_asked_for_a_reply_is_lowered_to_fit() {
    let model = MockModel::answering(|request| match request["max_tokens"].as_u64().unwrap() {
        ..15_000 => Step::text("ok"),
        _ => overflow("This model's maximum context length is 16000 tokens. However, you requested 17500 tokens."),
    });
    let home = Home::with_model(&model);
    home.json(&["config", "set", "llm.max_tokens", "15500"]);
    assert!(compactions(&home, &home.say("go")).is_empty());
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn compact_works_in_an_almost_empty_window_and_takes_a_focus() {
    let (home, model) = summarising(reads(0..3), notes);
    let shown = home.pipe("/compact\nthe task\n/compact the user's \"API\" --changes\nnext\n", &[]).ok();
    assert_holds(&shown, &["nothing to compact", "THE NOTES"]);
    assert!(asked_for_summaries(&model)[0].ends_with("focus on: the user's \"API\" --changes"));
    let last = sent(&model).to_string();
    assert!(last.contains("the task") && last.contains("THE NOTES") && !last.contains("fact-0-"), "{last}");

    let done = &home.json(&["sessions", "compact", "the task"])["compaction"];
    assert_eq!(column(&done["requests"], "text").first(), Some(&"the task"));
    assert_eq!(home.json(&["sessions", "status", "the task"])["context"]["tokens"], done["tokensAfter"]);
    assert_error(&home.error(&["sessions", "compact", "the task", &"x".repeat(3000)]), (2, "TOO_LARGE"), &["focus"]);
}

#[test]
fn compact_works_however_the_model_fails() {
    let failures = [
        (Step::http_error(500, "down"), "down"),
        (Step::text(" "), "wrote no summary"),
        (Step::text("half").then_cut(), "stands in"),
        (Step::stall_after("slow"), "within 1 s"),
        (overflow("always too long"), "always too long"),
    ];
    for (failure, words) in failures {
        let (home, model) = summarising(reads(0..3), move |_| failure.clone());
        home.json(&["config", "set", "compaction.timeout_seconds", if words == "within 1 s" { "1" } else { "60" }]);
        let key = home.say("the task");
        let ran = home.run(&["sessions", "compact", &key, "--json"]);
        assert_holds(&ran.stderr, &["A list of steps stands in", words]);
        let done = &ran.json()["compaction"];
        assert!(done["tokensAfter"].as_u64() < done["tokensBefore"].as_u64());
        home.json(&["agent", "-c", "-m", "next"]);
        assert_holds(&sent_by(&model, "user")[0], &["the task", "- read_file f0: ok, 151 lines"]);
    }
}

#[test]
fn compact_needs_no_model_and_a_turn_outlives_a_failed_summary() {
    let (home, _model) = summarising(reads(0..12), |_| Step::http_error(500, "down"));
    set_window(&home, 10_000);
    let key = home.say("go");
    assert_holds(text(&compactions(&home, &key)[0]["problem"]), &["down"]);
    home.configure("");
    assert_holds(&home.run(&["sessions", "compact", &key]).ok(), &["read_file f0", "read_file f10"]);
}

#[test]
fn a_summary_that_overflows_is_written_in_pieces() {
    let pieces = AtomicUsize::new(0);
    let (home, model) = summarising(reads(0..12), move |request| match text(&request["messages"][1]["content"]) {
        asked if asked.len() > 12_000 => overflow("too long"),
        _ => Step::text(format!("PIECE {}", pieces.fetch_add(1, SeqCst))),
    });
    let done = &home.json(&["sessions", "compact", &home.say("go")])["compaction"];
    assert!(done["problem"].is_null() && text(&done["summary"]).starts_with("PIECE"), "{done}");
    let asked = asked_for_summaries(&model);
    assert!(asked.iter().any(|question| question.starts_with("<notes>\nPIECE 0")));
    let answered: String = asked.into_iter().filter(|question| question.len() <= 12_000).collect();
    (0..10).for_each(|n| assert_eq!(answered.matches(&format!("fact-{n}-")).count(), 1));
}

#[test]
fn neither_an_endless_summary_nor_a_heap_of_rules_fills_the_window() {
    let steps = (0..12).map(|n| read(&format!("d{n}/a")));
    let (home, model) = summarising(steps, |_| Step::text("正".repeat(50_000)));
    set_window(&home, 10_000);
    for n in 0..12 {
        home.write(format!("d{n}/a"), "");
        home.write(format!("d{n}/AGENTS.md"), format!("RULE-{n}. ").repeat(400));
    }
    home.say("go");
    assert!(model.requests().iter().all(|request| request.to_string().len() < 40_000));
    assert_holds(&sent(&model).to_string(), &["正正", &"RULE-9. ".repeat(399), &"RULE-11. ".repeat(399)]);
}

#[test]
fn a_compaction_that_is_stopped_changes_nothing() {
    let (home, model) = summarising(reads(0..12), |_| Step::stall_after("never done"));
    set_window(&home, 10_000);
    let turn = home.command(&["agent", "-m", "go", "--json"]).spawn().unwrap();
    eventually(|| asked_for_summaries(&model).len() == 1);
    assert_error(&home.error(&["sessions", "compact", "go"]), (3, "CONFLICT"), &["running a turn"]);
    home.json(&["sessions", "abort", "go"]);
    assert_eq!(finish(turn).error().0, 130);

    let before = home.transcript("go");
    let mut compacting = home.command(&["sessions", "compact", "go"]).spawn().unwrap();
    eventually(|| asked_for_summaries(&model).len() == 2);
    compacting.kill().unwrap();
    compacting.wait().unwrap();
    assert!(home.transcript("go") == before && compactions(&home, "go").is_empty());
}

#[test]
fn an_undo_takes_a_compaction_back_and_a_later_one_keeps_the_undone_turn_out() {
    let (home, model) = summarising(reads(0..3), notes);
    let key = home.say("first");
    home.json(&["agent", "-c", "-m", "second"]);
    home.json(&["sessions", "compact", &key]);
    home.json(&["sessions", "undo", &key, "-y"]);
    assert!(compactions(&home, &key).is_empty());
    home.json(&["sessions", "compact", &key]);
    home.run(&["sessions", "redo", &key, "-y"]);
    home.json(&["agent", "-c", "-m", "third"]);
    let last = sent_by(&model, "user").concat();
    assert!(last.contains("THE NOTES") && !last.contains("second"), "{last}");
}

#[tokio::test]
async fn a_turn_in_the_same_process_compacts_before_its_next_request() {
    let (home, model) = summarising(reads(0..30), notes);
    let engine = start_engine(agentos::folders::Folders::under(home.user_folder(), &home.root()));
    let client = Client::new(engine.clone(), Caller::Operator);
    let flags = agent::SessionFlags { workspace: Some(home.workspace()), ..Default::default() };
    let turn = agent::Agent { message: Some("go".into()), flags, ..Default::default() };
    let compact = async {
        while model.heads().len() < 3 {
            tokio::task::yield_now().await;
        }
        client.call(&context::Compact { session: "go".into(), focus: Vec::new() }).await
    };
    let (answered, compacted) = tokio::join!(client.call(&turn), compact);
    engine.shut_down().await;
    assert!(answered.is_ok(), "{answered:?}");
    assert_eq!(compacted.unwrap().compaction.unwrap().summary, "THE NOTES");
    assert_holds(&sent(&model).to_string(), &["THE NOTES", "fact-29-"]);
}

#[test]
fn what_was_compacted_can_be_found_and_read_again() {
    let search = |arguments| Step::call("session_search", arguments);
    let steps = [Step::text("elsewhere"), Step::text("nearby")].into_iter().chain(reads(0..3)).chain([
        Step::text("read"),
        search(json!({"query": "FACT-1- filler", "entry": 0, "session": ""})),
        search(json!({"entry": 9})),
        search(json!({"query": "zebra", "session": "all"})),
        search(json!({"query": "zebra", "session": "zebra near"})),
        search(json!({"query": "zebra", "session": "zebra far"})),
        search(json!({"entry": 1})),
        search(json!({})),
    ]);
    let (home, model) = summarising(steps, notes);
    home.json(&["agent", "--workspace", home.user_folder().to_str().unwrap(), "-m", "zebra far"]);
    home.say("zebra near");
    let key = home.say("go");
    home.json(&["sessions", "compact", &key]);
    assert_eq!(column(&home.json(&["sessions", "search", "f1"])["sessions"], "key"), [&key]);

    home.json(&["agent", "--session", &key, "-m", "look it up"]);
    let results = sent_by(&model, "tool");
    assert!(results[0].starts_with("entry 9: ") && results[0].ends_with("[1 match.]"), "{results:?}");
    assert_eq!(results[1].matches("filler and more filler").count(), 150);
    assert!(results[2].contains("zebra near") && !results[2].contains("zebra far"), "{results:?}");
    assert_holds(&results[3], &["entry 3: "]);
    assert!(results[4..].iter().all(|result| result.starts_with("Error")) && results.len() == 7, "{results:?}");
}

#[test]
fn the_to_do_list_outlasts_compactions_and_a_long_one_is_cut_to_its_next_steps() {
    for (length, told) in [(3, "Your to-do list:\n[done] step 0"), (50, "reads it all:\n[pending] step 2")] {
        let item = |n| json!({"text": format!("step {n} {}", "x".repeat(150)), "status": if n < 2 { "done" } else { "pending" }});
        let plan = Step::call("todo", json!({"items": (0..length).map(item).collect::<Vec<_>>()}));
        let (home, model) = summarising([plan].into_iter().chain(reads(0..20)), notes);
        set_window(&home, 10_000);
        let key = home.say("go");
        assert!(compactions(&home, &key).len() > 1);
        home.json(&["agent", "-c", "-m", "on"]);
        assert_paired(&model.requests().pop().unwrap());
        assert_holds(&sent_by(&model, "user").concat(), &[told]);
        assert_eq!(home.json(&["todo", "list", &key])["todos"].as_array().unwrap().len(), length);
    }
}
