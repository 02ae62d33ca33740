//! Servers that are slow, dead, hung or stubborn.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

impl Scripted {
    fn has_processes(&self) -> bool {
        let starts = self.lines("starts");
        assert!(!starts.is_empty());
        starts.iter().flat_map(|start| start["pids"].as_array().unwrap()).any(|pid| {
            let listing = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
            listing.unwrap().stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
        })
    }

    /// Well before its own processes would give up.
    #[track_caller]
    fn assert_ends(&self) {
        let started = Instant::now();
        eventually(|| !self.has_processes());
        assert!(started.elapsed() < Duration::from_secs(15));
    }
}

#[test]
fn a_server_that_is_dead_or_slow_costs_the_turn_only_a_warning() {
    let (home, model) = agreeable();
    home.append("[mcp]\nwait_seconds = 3");
    home.json(&["mcp", "add", "absent", "no-such-program"]);
    home.json(&["mcp", "add", "dead", "--", "sh", "-c", "echo >> starts; echo no database >&2"]);
    home.json(&["mcp", "add", "slow", "--", "sleep", "60"]);
    let started = Instant::now();
    let ran = home.run(&["agent", "-m", "go", "--json"]);
    assert!(started.elapsed() < Duration::from_secs(20));
    assert_holds(&ran.stderr, &["cannot start `no-such-program`", "no database", "`slow` is still starting"]);
    assert_eq!((ran.json()["text"].take(), offered(&model)), (json!("ok"), vec![]));

    // One try for each generation of the protocol, however many turns follow.
    fs::remove_file(home.user_folder().join("starts")).unwrap();
    home.pipe("one\ntwo\nthree\n", &["chat"]).ok();
    assert_eq!(fs::read_to_string(home.user_folder().join("starts")).unwrap(), "\n\n");
}

#[test]
fn the_doctor_reports_each_server_and_exits_1_for_a_failure() {
    let home = Home::new();
    home.serve("brittle", &["brittle"], "");
    let deaf = home.serve("deaf", &["deaf"], "legacy = true");
    let off = home.serve("off", &[], "enabled = false");
    assert_eq!(column(&home.json(&["mcp", "list"])["servers"], "state"), ["idle", "idle", "off"]);
    assert!(deaf.lines("starts").is_empty());
    let report = home.json(&["mcp", "doctor"]);
    assert_eq!(column(&report["servers"], "state"), ["ready", "ready", "off"]);
    assert_eq!(column(&report["servers"], "protocol"), ["2025-06-18", "2025-06-18", ""]);
    assert!(off.lines("starts").is_empty() && deaf.received("server/discover").is_empty());

    home.serve("unending", &["unending"], "");
    let ran = home.run(&["mcp", "doctor", "--json"]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(ran.status, Some(1));
    assert_holds(text(&report["servers"][3]["error"]["message"]), &["200 pages"]);
}

#[test]
fn a_server_that_never_answers_is_timed_out_and_ended_with_its_children() {
    let home = Home::new();
    home.append("[mcp]\nconnect_timeout_seconds = 4");
    let server = home.serve("s", &["silent", "stubborn"], "");
    assert_error(&home.error(&["mcp", "inspect", "s"]), (1, "MCP_SERVER"), &["not ready after 4s", "warming up"]);
    server.assert_ends();
}

#[test]
fn no_server_outlives_an_exit_an_interrupt_or_a_kill() {
    for signal in [None, Some(Signal::SIGINT), Some(Signal::SIGKILL)] {
        let (home, _model) = calling([json!({"act": signal.map(|_| "hang")})]);
        let server = home.serve("s", &["stubborn"], ALLOWED);
        let child = home.command(&["agent", "-m", "go"]).spawn().unwrap();
        eventually(|| !server.received("tools/call").is_empty());
        if let Some(signal) = signal {
            assert!(server.has_processes());
            kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        }
        let expected = signal.map_or(Some(0), |signal| (signal == Signal::SIGINT).then_some(130));
        assert_eq!(finish(child).status, expected);
        server.assert_ends();
    }
}

#[test]
fn a_hung_call_is_cancelled_and_the_server_stays_in_use() {
    let (home, model) = calling([json!({"act": "hang"}), json!({})]);
    let server = home.serve("s", &[], &format!("{ALLOWED}\ntool_timeout_seconds = 2"));
    assert_eq!(home.statuses(&[]), ["error", "ok"]);
    assert_holds(&sent_by(&model, "tool")[0], &["within 2s", "may have taken effect"]);
    let cancelled = &server.received("notifications/cancelled")[0]["params"]["requestId"];
    assert_eq!(*cancelled, server.received("tools/call")[0]["id"]);
}

#[test]
fn after_a_crash_or_an_endless_line_the_next_call_restarts_the_server_and_none_is_repeated() {
    let (home, model) = calling([json!({"act": "crash"}), json!({"act": "endless"}), json!({})]);
    let server = home.serve("s", &[], ALLOWED);
    assert_eq!(home.statuses(&[]), ["error", "error", "ok"]);
    let results = sent_by(&model, "tool");
    assert_holds(&results[0], &["closed the connection", "out of cheese\n</untrusted>", "not repeated"]);
    assert_holds(&results[1], &["limit of 16 MiB"]);
    assert_eq!((server.lines("starts").len(), server.received("tools/call").len()), (3, 3));
}

#[cfg(target_os = "linux")]
#[test]
fn a_flood_takes_no_memory_and_ends_at_the_timeout() {
    let (home, model) = calling([json!({"act": "flood"})]);
    let server = home.serve("s", &[], &format!("{ALLOWED}\ntool_timeout_seconds = 5"));
    let mut chat = home.spawn(&["chat"]);
    writeln!(chat.stdin.as_ref().unwrap(), "go").unwrap();
    await_line(&mut chat.stdout, "done");
    let status = fs::read_to_string(format!("/proc/{}/status", chat.id())).unwrap();
    let kibibytes = status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap();
    assert!(kibibytes.parse::<u64>().unwrap() < 16 << 10, "{status}");
    assert_holds(&sent_by(&model, "tool")[0], &["within 5s"]);
    finish(chat).ok();
    server.assert_ends();
}

#[test]
fn a_chat_starts_its_servers_at_once_and_follows_changes() {
    let (home, model) = calling([json!({"act": "grow"})]);
    let server = home.serve("s", &[], ALLOWED);
    let mut chat = home.spawn(&["chat"]);
    let mut submit = |line: &str, reply| {
        writeln!(chat.stdin.as_ref().unwrap(), "{line}").unwrap();
        await_line(&mut chat.stdout, reply);
    };
    submit("/mcp", "python3");
    submit("go", "done");
    eventually(|| server.received("tools/list").len() == 2);
    eventually(|| {
        submit("again", "done");
        offered(&model)[0]["name"] == "s__grown"
    });
    submit("/mcp disable s", "is off");
    submit("and again", "done");
    assert!(offered(&model).is_empty());
    server.assert_ends();
    assert_eq!(server.lines("starts").len(), 1);
    finish(chat).ok();
}
