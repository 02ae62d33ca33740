//! Child sessions: what they see, what they may do, what they cost, and how they end.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::inbox::ask;
use super::undo::write;
use super::*;

mod worktrees;

fn spawn(tasks: Value) -> Step {
    Step::call("sessions_spawn", json!({"tasks": tasks}))
}

fn tasks(texts: &[&str]) -> Step {
    spawn(texts.iter().map(|task| json!({"task": task})).collect())
}

fn team<const N: usize>(scripts: [(&'static str, Vec<Step>); N]) -> (Home, MockModel) {
    let model = MockModel::per_task(scripts);
    (Home::with_model(&model), model)
}

fn subagents(home: &Home) -> Value {
    home.json(&["sessions", "list", "--channel", "subagent"])["sessions"].take()
}

/// What the tools told the session whose first message holds `task`.
fn heard_by(model: &MockModel, task: &str) -> String {
    let request = model.requests().into_iter().rfind(|request| request["messages"][1].to_string().contains(task));
    let messages = request.unwrap()["messages"].take();
    let results = messages.as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    results.map(|message| text(&message["content"])).collect()
}

#[test]
fn subagents_have_their_own_context_and_their_cost_rolls_up_through_every_level() {
    let priced = json!({"data": [{"id": "mock", "pricing": {"prompt": "0.000003", "completion": "0.000015"}}]});
    let model = MockModel::per_task([
        ("private", vec![spawn(json!([{"task": "alpha", "name": "Reader"}, {"task": "beta"}])), Step::text("all")]),
        ("alpha", vec![read("a.txt"), Step::text("alpha's report")]),
        ("beta", vec![tasks(&["gamma"]), Step::text("beta's report")]),
        ("gamma", vec![tasks(&["delta"]), Step::text("gamma's report")]),
    ]);
    let model = model.listing(vec![Step::raw(priced.to_string())]);
    let home = Home::with_model(&model);
    home.write("a.txt", "a long file");
    home.json(&["models", "list"]);
    let report = home.json(&["agent", "-m", "private"]);
    let heard = heard_by(&model, "private");
    assert_holds(&heard, &["## Reader (done", "alpha's report", "beta's report"]);
    assert!(!heard.contains("a long file") && !heard.contains("gamma's"), "{heard}");
    assert_eq!(model.requests().iter().filter(|request| request.to_string().contains("private")).count(), 2);
    assert_holds(&heard_by(&model, "gamma"), &["`subagents.max_depth` is 2"]);

    let totals = home.json(&["sessions", "status", "private"]);
    assert_eq!((&totals["usage"], &totals["context"]["tokens"]), (&report["usage"], &json!(110)));
    assert_eq!(
        (&report["usage"]["inputTokens"], report["usage"]["costUsd"].to_string()),
        (&json!(800), "0.0036".into())
    );
    assert_eq!(home.database().query_row("SELECT count(*) FROM usage", [], |row| row.get(0)), Ok(8));
}

#[test]
fn subagents_stay_out_of_the_users_lists_and_go_with_their_chat() {
    let (home, _model) = team([
        ("survey it", vec![tasks(&["survey"]), Step::text("mine"), Step::text("again")]),
        ("survey", vec![Step::text("hidden words")]),
    ]);
    let ran = home.run(&["agent", "-m", "survey it"]);
    assert_holds(&ran.stderr, &["Started the subagent survey", "✓ subagent survey"]);
    assert_eq!(ran.ok(), "mine\n");
    assert_eq!(column(&home.json(&["sessions", "list"])["sessions"], "title"), ["survey it"]);
    assert_eq!(home.json(&["sessions", "search", "hidden"])["sessions"], json!([]));
    assert_eq!(home.json(&["sessions", "show", "survey"])["title"], "survey it");

    let key = home.json(&["sessions", "subagents", "survey it"])["sessions"][0]["key"].take();
    assert_holds(&home.run(&["sessions", "show", "survey it"]).ok(), &[text(&key)]);
    assert_holds(&home.run(&["sessions", "show", text(&key)]).ok(), &["Subagent of", "hidden words"]);
    let kept = home.json(&["reset", "--key", "survey it"])["previousKey"].take();
    assert_eq!(subagents(&home)[0]["parentKey"], kept);
    home.json(&["sessions", "delete", text(&kept), "-y"]);
    assert_eq!(subagents(&home), json!([]));
}

#[test]
fn as_many_run_at_once_as_the_settings_allow_and_no_more_start() {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let parent = [tasks(&["part"; 6]), tasks(&["part"; 4]), tasks(&["part"; 2]), tasks(&[]), Step::text("ok")];
    let model = MockModel::answering(move |request| {
        if !request["messages"][1].to_string().contains("part") {
            return parent[request["messages"].as_array().unwrap().len() / 2 - 1].clone();
        }
        MOST.fetch_max(RUNNING.fetch_add(1, SeqCst) + 1, SeqCst);
        eventually(|| MOST.load(SeqCst) >= 2);
        std::thread::sleep(Duration::from_millis(50));
        RUNNING.fetch_sub(1, SeqCst);
        Step::text("done")
    });
    let home = Home::with_model(&model);
    home.json(&["config", "set", "subagents.max_parallel", "2"]);
    home.json(&["config", "set", "subagents.max_per_turn", "5"]);
    assert_eq!(column(&home.json(&["agent", "-m", "go"])["toolCalls"], "status"), ["denied", "ok", "denied", "error"]);
    assert_eq!((MOST.load(SeqCst), subagents(&home).as_array().unwrap().len()), (2, 4));
    assert_holds(text(&home.error(&["config", "set", "subagents.max_parallel", "0"]).1["message"]), &["from 1 to"]);
}

#[test]
fn a_subagent_has_no_more_authority_than_its_parent() {
    let tries = |name| vec![write(name, ""), write("../outside", ""), Step::text("tried")];
    let both = spawn(json!([{"task": "plain"}, {"task": "reader", "read_only": true}]));
    let (home, model) = team([("go", vec![both, Step::text("ok")]), ("plain", tries("p")), ("reader", tries("r"))]);
    let written = || ["p", "r", "../outside"].map(|name| home.workspace().join(name).exists());
    for flags in [&["--plan"][..], &["--mode", "read-only"], &["--mode", "ask-first"], &["--dry-run"]] {
        home.json(&[&["agent", "-m", "go"], flags].concat());
        assert_eq!(written(), [false; 3], "{flags:?}");
    }
    let ran = home.run(&["agent", "-m", "go"]);
    assert_holds(&ran.stderr, &["to allow it, run with `--add-dir"]);
    assert_holds(&heard_by(&model, "reader"), &["read-only"]);
    assert_eq!(written(), [true, false, false]);
    home.json(&["agent", "-m", "go", "--add-dir", ".."]);
    assert_eq!(written(), [true, false, true]);
}

#[test]
fn a_subagents_questions_reach_the_operator_and_a_stricter_mode_reaches_it() {
    let child = vec![write("a", "1"), write("a", "2"), ask("Go on?", &[]), write("a", "3"), Step::text("done")];
    let (home, _model) = team([("go", vec![tasks(&["Writer"]), write("a", "4"), Step::text("ok")]), ("Writer", child)]);
    let turn = home.start_waiting(&["--mode", "ask-first"]);
    let id = home.await_question("Subagent “Writer”: The agent wants to change a.");
    assert_eq!(home.inbox()[0]["sessionKey"], home.json(&["sessions", "status", "go"])["key"]);
    home.json(&["approvals", "approve", &id, "--session"]);
    let id = home.await_question("Go on?");
    assert_eq!(home.json(&["sessions", "status", "go"])["usage"]["inputTokens"], 400);
    home.json(&["sessions", "mode", "go", "read-only"]);
    home.json(&["approvals", "answer", &id, "yes"]);
    finish(turn).ok();
    assert_eq!(fs::read_to_string(home.workspace().join("a")).unwrap(), "2");
}

#[test]
fn one_subagent_fails_or_is_stopped_and_the_others_report() {
    let (home, model) = team([
        ("go", vec![tasks(&["slow", "broken", "wordy"]), Step::text("ok")]),
        ("slow", vec![Step::stall_after("half")]),
        ("broken", vec![Step::http_error(400, "bad luck")]),
        ("wordy", vec![Step::text("x".repeat(100_000))]),
    ]);
    let mut turn = home.command(&["agent", "-m", "go", "--events"]).spawn().unwrap();
    let half: Value = serde_json::from_str(&await_line(&mut turn.stdout, r#""delta":"half""#)).unwrap();
    let rest = std::thread::spawn(|| finish(turn));
    assert_eq!(home.json(&["sessions", "abort", text(&half["sessionKey"])])["aborted"], true);
    rest.join().unwrap().ok();
    let heard = heard_by(&model, "go");
    assert_holds(&heard, &["slow (interrupted", "half", "broken (failed", "bad luck", "wordy (done", "[Cut."]);
    assert!(heard.len() < 20_000);
}

#[test]
fn cancel_reaches_every_level_and_those_that_wait() {
    let (home, model) = team([
        ("go", vec![tasks(&["middle", "queued"])]),
        ("middle", vec![tasks(&["deep"])]),
        ("deep", vec![shell("touch started; sleep 300")]),
    ]);
    home.json(&["config", "set", "subagents.max_parallel", "1"]);
    let turn = home.command(&["agent", "-m", "go", "--permissions", "bypass"]).spawn().unwrap();
    eventually(|| home.workspace().join("started").exists());
    home.json(&["sessions", "abort", "go"]);
    assert_eq!(finish(turn).status, Some(130));
    assert_eq!((column(&subagents(&home), "status"), model.requests().len()), (vec!["interrupted"; 3], 3));
}

#[test]
fn undo_takes_back_what_subagents_changed() {
    let (home, _model) = team([
        ("go", vec![tasks(&["one", "two"]), Step::text("ok")]),
        ("one", vec![write("a", "1"), Step::text("done")]),
        ("two", vec![write("b", "2"), Step::text("done")]),
    ]);
    let written = || ["a", "b"].map(|name| home.workspace().join(name).exists());
    let key = home.say("go");
    assert_eq!(written(), [true; 2]);
    home.json(&["sessions", "undo", &key, "-y"]);
    assert_eq!(written(), [false; 2]);
}
