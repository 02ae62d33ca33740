//! Signals, kills, closed pipes, and processes that share a home.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

/// Starts a turn in a new session titled "go", and waits until text streams.
fn streaming(home: &Home) -> Child {
    let mut child = home.command(&["agent", "-m", "go", "--events"]).spawn().unwrap();
    await_line(&mut child.stdout, r#""type":"text""#);
    child
}

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

fn status(home: &Home) -> Value {
    home.json(&["sessions", "list"])["sessions"][0]["status"].take()
}

#[test]
fn a_signal_saves_the_turn_and_exits_130() {
    for sent in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let (home, _model) = scripted([Step::stall_after("half")]);
        let child = streaming(&home);
        signal(&child, sent);
        let ran = finish(child);
        assert_eq!(ran.status, Some(130));
        assert_holds(&ran.stdout, &["turnEnded"]);
        assert_holds(&ran.stderr, &["INTERRUPTED", "sessionKey"]);
        assert_eq!((status(&home), home.transcript("go")[1]["text"].take()), (json!("interrupted"), json!("half")));
    }
}

#[test]
fn a_kill_mid_stream_keeps_the_text() {
    let (home, model) = scripted([Step::stall_after("half of it"), Step::text("fine")]);
    let child = streaming(&home);
    eventually(|| {
        home.database().prepare("SELECT 1 FROM drafts WHERE body LIKE '%of it%'").unwrap().exists([]).unwrap()
    });
    signal(&child, Signal::SIGKILL);
    finish(child);
    assert_eq!(status(&home), "interrupted");
    assert_eq!(home.json(&["agent", "--continue", "-m", "again"])["text"], "fine");
    assert_eq!(sent_by(&model, "assistant"), ["half of it"]);
}

#[test]
fn a_signal_or_a_kill_mid_tool_ends_the_command_and_never_repeats_it() {
    for (sent, told) in [(Signal::SIGKILL, "may or may not have run"), (Signal::SIGINT, "interrupted the command")] {
        let command = "echo ran >> log; exec 3> alive; sleep 60; echo survived >&3";
        let (home, model) = scripted([shell(command), Step::text("fine")]);
        let alive = home.workspace().join("alive");
        nix::unistd::mkfifo(&alive, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let permissions = if home.has_namespaces() { "restricted" } else { "bypass" };
        let child = home.command(&["agent", "-m", "go", "--permissions", permissions]).spawn().unwrap();
        let alive = fs::File::open(alive).unwrap();
        signal(&child, sent);
        assert_eq!(std::io::read_to_string(alive).unwrap(), "");
        finish(child);

        assert_eq!(home.json(&["agent", "--continue", "-m", "again"])["text"], "fine");
        assert_holds(&sent_by(&model, "tool").concat(), &[told]);
        assert_eq!(fs::read_to_string(home.workspace().join("log")).unwrap(), "ran\n");
    }
}

#[test]
fn a_reader_that_leaves_stops_the_turn_quietly() {
    let more = crate::model::events([json!({"choices": [{"delta": {"content": "more\n"}}]})]);
    let (home, _model) = scripted([Step::text("first\n").then_repeat(more, Duration::from_millis(5))]);
    let mut child = home.command(&["agent", "-m", "go"]).spawn().unwrap();
    await_line(&mut child.stdout.take(), "first");
    let ran = finish(child);
    assert_eq!((ran.status, ran.stderr.as_str(), status(&home)), (Some(0), "", json!("interrupted")));
    assert!(text(&home.transcript("go")[1]["text"]).starts_with("first\n"));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let listed = Ran::from(home.command(&["sessions", "list"]).stdout(writer).output().unwrap());
    assert_eq!((listed.status, listed.stderr.as_str()), (Some(0), ""));
}

#[test]
fn thirty_two_runs_at_once_on_a_fresh_home_are_all_stored() {
    let (home, _model) = agreeable();
    let start = |n: u32| home.command(&["agent", "--json", "-m", &format!("run {n}")]).spawn().unwrap();
    let running: Vec<_> = (0..32).map(start).collect();
    running.into_iter().for_each(|child| assert_eq!(finish(child).json()["text"], "ok"));
    let listed = &home.json(&["sessions", "list", "--status", "done"])["sessions"];
    assert_eq!(listed.as_array().unwrap().iter().filter(|session| session["messageCount"] == 2).count(), 32);
    assert_eq!(column(&home.json(&["audit"])["records"], "outcome"), ["ok"; 32]);
}

#[test]
fn another_process_can_abort_a_turn_but_not_share_it() {
    let long = "long".repeat(40);
    for root in ["short"].into_iter().chain(cfg!(target_os = "linux").then_some(long.as_str())) {
        let (home, _model) = scripted([Step::stall_after("half")]);
        let home = home.with_root(root);
        let child = streaming(&home);
        assert_eq!(status(&home), "running");
        assert_error(&home.error(&["agent", "-s", "go", "-m", "too"]), (3, "CONFLICT"), &["sessions abort"]);
        assert_error(&home.error(&["sessions", "delete", "go", "-y"]), (3, "CONFLICT"), &[]);
        assert_error(&home.error(&["reset", "--key", "go"]), (1, "REFUSED"), &["running"]);
        assert_eq!(home.json(&["sessions", "mode", "go", "read-only"])["message"], "The mode is read-only");

        assert_eq!(home.json(&["sessions", "abort", "go"])["aborted"], true);
        assert_eq!((status(&home), finish(child).status), (json!("interrupted"), Some(130)));
        assert_eq!(home.json(&["sessions", "abort", "go"])["aborted"], false);
    }
}

#[test]
fn logs_errors_and_audit_can_be_followed() {
    let (home, _model) = scripted([Step::http_error(400, "first trouble"), Step::http_error(400, "second trouble")]);
    home.error(&["agent", "-m", "go", "--model", "first"]);
    let mut followers = ["logs", "errors", "audit"].map(|verb| home.command(&[verb, "--follow"]).spawn().unwrap());
    followers.iter_mut().for_each(|child| drop(await_line(&mut child.stdout, "first")));
    let cursors = ["errors", "audit"].map(|verb| home.json(&[verb])["cursor"].take());

    home.error(&["agent", "-m", "go", "--model", "second"]);
    for mut child in followers {
        await_line(&mut child.stdout, "second");
        signal(&child, Signal::SIGTERM);
        finish(child);
    }
    let count = |args: &[&str], rows: &str| home.json(args)[rows].as_array().unwrap().len();
    assert_eq!(count(&["errors", "--after", text(&cursors[0])], "errors"), 1);
    assert_eq!(count(&["audit", "--after", text(&cursors[1])], "records"), 1);
    assert_eq!(count(&["logs", "--search", "turn ended"], "logs"), 2);
    assert_eq!(count(&["logs", "--level", "error", "--search", "SECOND"], "logs"), 1);
    assert_eq!(home.json(&["audit", "-n", "1"])["records"][0]["arguments"]["model"], "second");
    assert_error(&home.error(&["logs", "--after", "x"]), (2, "INVALID_ARGUMENT"), &["cursor"]);
    assert_error(&home.error(&["logs", "--follow"]), (2, "INVALID_ARGUMENT"), &["--json"]);
}
