//! Background processes, seen from the agent and from a second terminal.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

fn start(command: &str) -> Step {
    Step::call("background_process", json!({"command": command}))
}

fn manage(action: &str, mut arguments: Value) -> Step {
    arguments["action"] = action.into();
    Step::call("process", arguments)
}

/// A turn that runs `steps` and then stays open.
fn held_open(steps: impl IntoIterator<Item = Step>) -> (Home, MockModel, Child) {
    let (home, model) = scripted(steps.into_iter().chain([Step::stall_after("holding\n")]));
    let mut child = home.command(&["agent", "-m", "go"]).spawn().unwrap();
    await_line(&mut child.stdout, "holding");
    (home, model, child)
}

fn end(child: Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    finish(child);
}

/// A `sleep` that can be told from every other on the machine.
fn unique_sleep() -> String {
    format!("sleep 600.{}", fastrand::u32(..))
}

fn is_alive(command: &str) -> bool {
    let wanted = format!("{}\0", command.replace(' ', "\0"));
    let mut processes = fs::read_dir("/proc").unwrap().flatten();
    processes.any(|entry| fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == wanted.as_bytes()))
}

#[test]
fn the_tools_are_loaded_on_demand() {
    let (home, model) = scripted([Step::call("tool_search", json!({"query": "process todo"})), Step::text("ok")]);
    home.say("go");
    let [first, second] = [0, 1].map(|at| model.requests()[at]["tools"].to_string());
    for name in ["background_process", "process", "execute_code", "todo", "publish_artifact"] {
        assert!(first.contains(name) && !first.contains(&format!(r#""name":"{name}""#)), "{name}");
    }
    assert_holds(&second, &[r#""name":"process""#, r#""name":"todo""#]);
}

#[test]
fn another_terminal_lists_reads_follows_and_stops_a_process() {
    let sleep = unique_sleep();
    let command = format!("trap 'echo bye; exit 3' TERM; echo out; sleep .1; echo err >&2; {sleep} & wait");
    let (home, model, child) = held_open([start(&command)]);
    assert_holds(&sent_by(&model, "tool")[0], &["Process 1, running"]);
    assert_eq!(column(&home.json(&["process", "list"])["processes"], "status"), ["running"]);
    eventually(|| home.run(&["process", "logs", "trap"]).ok() == "out\nerr\n" && is_alive(&sleep));
    assert_eq!(home.run(&["process", "logs", "1", "--stream", "stdout"]).ok(), "out\n");
    assert_eq!(home.run(&["process", "logs", "1", "--lines", "1"]).ok(), "err\n");

    let mut following = home.command(&["process", "logs", "1", "--follow"]).spawn().unwrap();
    await_line(&mut following.stdout, "err");
    let stopped = home.json(&["process", "stop", "1"]);
    assert_eq!((text(&stopped["status"]), &stopped["exitCode"]), ("stopped", &json!(3)));
    assert_eq!(finish(following).ok(), "bye\n⊘ Process 1: stopped\n");
    assert!(!is_alive(&sleep));
    assert_eq!(home.json(&["process", "stop", "1"]), stopped);
    assert_error(&home.error(&["process", "logs", "9"]), (2, "NOT_FOUND"), &["process list"]);
    assert_error(&home.error(&["process", "logs", "1", "--after", "x"]), (2, "INVALID_ARGUMENT"), &["cursor"]);
    end(child, Signal::SIGTERM);
}

#[test]
fn a_process_that_ignores_sigterm_is_killed() {
    let sleeps = [unique_sleep(), unique_sleep()];
    let (home, _model, child) = held_open(sleeps.iter().map(|sleep| start(&format!("trap '' TERM; {sleep} | cat"))));
    eventually(|| sleeps.iter().all(|sleep| is_alive(sleep)));
    assert_error(&home.error(&["process", "stop", "trap"]), (2, "AMBIGUOUS"), &["2, 1"]);
    assert_eq!(home.json(&["process", "stop", "1", "--signal", "sigkill"])["exitCode"], 137);
    let asked = Instant::now();
    assert_eq!(home.json(&["process", "stop", "trap"])["exitCode"], 137);
    assert!(asked.elapsed() >= Duration::from_secs(5) && !sleeps.iter().any(|sleep| is_alive(sleep)));
    end(child, Signal::SIGTERM);
}

#[test]
fn no_process_outlives_its_engine() {
    for (signal, status) in [(Signal::SIGTERM, "stopped"), (Signal::SIGKILL, "lost")] {
        let (own, escaped) = (unique_sleep(), unique_sleep());
        let (home, _model, child) = held_open([start(&format!("setsid {escaped} & {own} &"))]);
        eventually(|| is_alive(&own) && is_alive(&escaped));
        assert_eq!(home.json(&["process", "list"])["processes"][0]["status"], "running");
        end(child, signal);
        eventually(|| !is_alive(&own) && !is_alive(&escaped));
        assert_eq!(home.json(&["process", "list"])["processes"][0]["status"], status);
    }
}

#[test]
fn the_agent_writes_to_a_process_waits_for_it_and_pages_its_log() {
    let (home, model) = scripted([
        start("while read line; do sleep .3; echo \"got $line\"; done; seq 300; exit 4"),
        manage("write", json!({"id": 1, "data": "one\n"})),
        manage("wait", json!({"session_id": "1", "data": "got"})),
        manage("wait", json!({"id": 1, "timeout": 0.1})),
        manage("eof", json!({"id": 1})),
        manage("wait", json!({"id": 1, "limit": 1})),
        manage("logs", json!({"id": 1, "offset": 3, "limit": 2})),
        manage("write", json!({"id": 1, "data": "late\n"})),
        manage("list", json!({})),
        Step::text("ok"),
    ]);
    home.say("go");
    let results = sent_by(&model, "tool");
    assert_holds(&results[2], &["running", "Lines 1 to 1:\ngot one"]);
    assert_holds(&results[3], &["running", "No new output"]);
    assert_holds(&results[5], &["exit 4", "\n300\n"]);
    assert!(results[6].ends_with("Lines 3 to 4:\n2\n3\n"), "{}", results[6]);
    assert_holds(&results[7], &["process 1 is not running"]);
    assert_holds(&results[8], &["Process 1, exit 4", "while read"]);
}

#[test]
fn a_process_has_the_sandbox_and_the_approvals_of_a_command() {
    let script =
        || [start("touch ~/outside"), start("cat"), manage("write", json!({"id": 2, "data": "x"})), Step::text("ok")];
    let (home, model) = scripted(script().into_iter().chain(script()));
    let calls = home.json(&["agent", "-m", "go"])["toolCalls"].take();
    assert_eq!(column(&calls, "status"), ["denied", "ok", "ok"]);
    assert_holds(&sent_by(&model, "tool")[0], &["exit 1", "--add-dir"]);
    assert!(!home.user_folder().join("outside").exists());
    let calls = home.json(&["agent", "-m", "again", "--mode", "ask-first"])["toolCalls"].take();
    assert_eq!(column(&calls, "status"), ["denied", "denied", "error"]);
    assert_eq!(home.json(&["process", "list"])["processes"].as_array().unwrap().len(), 2);
}

#[test]
fn input_to_an_unconfined_process_asks_like_a_command() {
    let (home, _model) =
        scripted([start("sh"), manage("write", json!({"id": 1, "data": "touch typed\n"})), Step::text("ok")]);
    let dialogue = [("deny: ", "o"), ("deny: ", "d")];
    let shown = home.in_terminal(&["agent", "-m", "go", "--permissions", "on"], &dialogue);
    assert_holds(&shown, &["type this into process 1", "touch typed", "⊘ process"]);
    assert!(!home.workspace().join("typed").exists());
}

#[test]
fn a_blocked_start_runs_again_after_an_approval() {
    let (home, _model) = scripted([start("mkdir ~/notes/made && cat"), Step::text("ok")]);
    home.write(home.user_folder().join("notes/a"), "");
    assert_holds(&home.in_terminal(&["agent", "-m", "go"], &[("deny: ", "o")]), &["process 1, running"]);
    assert!(home.user_folder().join("notes/made").exists());
}

#[test]
fn later_commands_reach_a_server_and_a_timeout_ends_it() {
    let serve = json!({"command": "python3 -m http.server 8123 -b 127.0.0.1"});
    let fetch = "import urllib.request as r; print(r.urlopen('http://127.0.0.1:8123/page').read())";
    let (home, model) = scripted([
        Step::call("background_process", serve),
        Step::call("background_process", json!({"command": "cat", "timeout": 0.2})),
        manage("wait", json!({"id": 2})),
        manage("wait", json!({"id": 1, "data": "Serving", "timeout": 3})),
        Step::call("execute_code", json!({"code": fetch})),
        Step::text("ok"),
    ]);
    // Only there is the port the sandbox's own.
    if home.has_namespaces() {
        home.write("page", "served");
        home.say("go");
        assert_holds(&sent_by(&model, "tool").concat(), &["Process 2, timed out", "b'served'"]);
    }
}

#[test]
fn a_flood_leaves_a_bounded_clean_log() {
    let flood =
        r"yes 'a line of a flood' | head -c 200000000; head -c 30000000 /dev/zero; printf '\n\033[31m\377'; cat key";
    let (home, model) = scripted([start(flood), manage("wait", json!({"id": 1})), Step::text("ok")]);
    let home = home.with_variable("OPENAI_API_KEY", "sk-0123456789abcdef");
    home.write("key", "sk-0123456789abcdef");
    home.say("go");
    assert!(sent_by(&model, "tool").iter().all(|result| result.len() < 21_000));
    let log = home.run(&["process", "logs", "1", "--lines", "99999999"]).ok();
    assert!(log.len() < 1_200_000 && log.ends_with("\n\u{fffd}[secret:OPENAI_API_KEY]\n"), "{}", log.len());
    home.json(&["sessions", "delete", "go", "-y"]);
    assert!(!home.database().prepare("SELECT 1 FROM process_output").unwrap().exists([]).unwrap());
}

#[test]
fn an_agent_reaches_only_its_own_sessions_processes() {
    let stop = Step::call("agentos", json!({"command": "process stop 1"}));
    let (home, model) = scripted([
        start("cat"),
        Step::stall_after("holding\n"),
        stop,
        manage("stop", json!({"id": 1})),
        Step::text("ok"),
    ]);
    let mut child = home.command(&["agent", "-m", "go"]).spawn().unwrap();
    await_line(&mut child.stdout, "holding");
    home.say("other");
    assert_eq!(sent_by(&model, "tool").iter().filter(|result| result.contains("not in the process list")).count(), 2);
    assert_eq!(home.json(&["process", "list", "-s", "go"])["processes"][0]["status"], "running");
    end(child, Signal::SIGTERM);
}
