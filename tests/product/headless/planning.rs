//! Plan mode, and the verbs that stand for a message.

use super::undo::write;
use super::*;

fn present(plan: &str) -> Step {
    Step::call("exit_plan_mode", json!({"plan": plan}))
}

fn is_planning(home: &Home, key: &str) -> bool {
    home.json(&["sessions", "status", key])["planning"].as_bool().unwrap()
}

#[test]
fn nothing_changes_until_the_plan_is_approved_and_then_the_old_mode_holds() {
    let steps = [write("a", "1"), present("1. First try"), present("1. Second try"), write("a", "2"), Step::text("ok")];
    let (home, model) = scripted(steps);
    let turn = home.start_waiting(&["--plan", "--mode", "ask-first"]);
    home.json(&["approvals", "deny", &home.await_question("First try"), "--reason", "add tests"]);
    let id = home.await_question("Second try");
    assert!(is_planning(&home, "go") && !home.workspace().join("a").exists());
    home.json(&["approvals", "approve", &id]);
    home.json(&["approvals", "approve", &home.await_question("change a.")]);
    assert_eq!(column(&finish(turn).json()["toolCalls"], "status"), ["denied", "denied", "ok", "ok"]);
    assert_holds(&sent_by(&model, "tool").concat(), &["exit_plan_mode first", "changed: add tests", "Carry it out"]);
    assert!(!is_planning(&home, "go") && home.workspace().join("a").exists());
}

#[test]
fn commands_cannot_write_in_plan_mode_whatever_else_was_allowed() {
    let (home, _model) = agreeable();
    let extra = home.write("../extra/old", "").with_file_name("");
    home.write("kept", "text");
    let sandboxed = home.json(&["sandbox", "status"])["backend"] != "none";
    for permissions in ["restricted", "full"] {
        let commands = ["cat kept", "touch new", "rm kept", &format!("touch {}new", extra.display())].map(shell);
        let model = MockModel::start(commands.into_iter().chain([Step::text("ok")]).collect());
        home.json(&["config", "set", "llm.base_url", &model.url()]);
        let flags = ["--plan", "--add-dir", extra.to_str().unwrap(), "--permissions", permissions];
        let report = home.json(&[&["agent", "-m", "go"], &flags[..]].concat());
        let reading = if sandboxed && permissions == "restricted" { "ok" } else { "denied" };
        assert_eq!(column(&report["toolCalls"], "status"), [reading, "denied", "denied", "denied"]);
        assert!(home.workspace().join("kept").exists() && !home.workspace().join("new").exists());
        assert!(!extra.join("new").exists());
    }
}

#[test]
fn with_nobody_there_plan_mode_lasts_until_it_is_turned_off() {
    let done = || Step::text("ok");
    let (home, model) =
        scripted([present("1. Do"), Step::text("1. Do"), write("a", "1"), done(), write("a", "1"), done()]);
    let offers_the_way_out = || model.requests().pop().unwrap()["tools"].to_string().contains("exit_plan_mode");
    assert_eq!(home.run(&["plan", "add", "a", "file"]).ok(), "1. Do\n");
    assert_holds(&sent(&model).to_string(), &["add a file", "in plan mode", "nobody is there to approve"]);
    assert_eq!(home.json(&["agent", "-c", "-m", "do it"])["toolCalls"][0]["status"], "denied");
    assert!(offers_the_way_out() && is_planning(&home, text(&home.json(&["sessions", "fork", "add a"])["key"])));

    assert_error(&home.error(&["plan", "off"]), (2, "INVALID_ARGUMENT"), &["--session"]);
    assert_holds(&home.run(&["plan", "off", "-s", "add a file"]).ok(), &["Plan mode is off"]);
    assert_eq!(home.json(&["agent", "-s", "add a file", "-m", "now"])["toolCalls"][0]["status"], "ok");
    assert!(!offers_the_way_out());
}

#[test]
fn plan_mode_reaches_a_turn_that_runs_in_another_process() {
    let (home, _model) = scripted([super::inbox::ask("Ready?", &[]), write("a", "1"), Step::text("ok")]);
    let turn = home.start_waiting(&[]);
    let id = home.await_question("Ready?");
    home.json(&["plan", "-c"]);
    home.json(&["approvals", "answer", &id, "yes"]);
    assert_eq!(column(&finish(turn).json()["toolCalls"], "status"), ["ok", "denied"]);
}

#[test]
fn a_plan_is_approved_in_a_terminal() {
    let (home, _model) = scripted([present("1. Add **a**"), write("a", "1"), Step::text("ok")]);
    assert_holds(&home.in_terminal(&["plan", "add a"], &[("keep planning: ", "y")]), &["Add a", "approved"]);
    assert!(home.workspace().join("a").exists());
}

#[test]
fn init_and_review_run_a_turn_headless_and_in_the_open_chat() {
    let (home, model) = agreeable();
    assert_eq!(home.json(&["review", "the", "locking"])["text"], "ok");
    assert_holds(&sent_by(&model, "user")[0], &["Review the current changes", "the locking"]);
    assert_holds(&home.run(&["init", "--events"]).ok(), &["turnStarted", "turnEnded"]);
    assert_eq!(home.pipe("hello\n/init it's small\n/review\n", &["chat"]).ok(), "ok\nok\nok\n");
    let [hello, init, review] = &sent_by(&model, "user")[..] else { panic!() };
    assert!(hello.contains("hello") && init.contains("AGENTS.md") && init.contains("it's small"), "{init}");
    assert_holds(review, &["git diff HEAD"]);
}
