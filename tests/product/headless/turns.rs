//! What a turn prints, what the model is sent, and where a turn stops.

use super::*;

#[test]
fn json_reports_the_answer_the_calls_and_the_exact_cost() {
    let priced = json!({"data": [{"id": "mock", "pricing": {"prompt": "0.000003", "completion": "0.000015"}}]});
    let steps = vec![read("a.txt"), read("missing.txt"), Step::text("It says hello."), Step::text("again")];
    let model = MockModel::start(steps).listing(vec![Step::raw(priced.to_string())]);
    let home = Home::with_model(&model);
    home.write("a.txt", "hello");
    let report = home.json(&["agent", "-m", "read it"]);
    let expected = json!({
        "status": "ok", "sessionKey": report["sessionKey"], "text": "It says hello.", "reasoning": "", "model": "mock",
        "toolCalls": [
            {"name": "read_file", "arguments": {"path": "a.txt"}, "status": "ok"},
            {"name": "read_file", "arguments": {"path": "missing.txt"}, "status": "error"},
        ],
        "usage": {
            "inputTokens": 300, "outputTokens": 30, "cacheReadTokens": 0, "cacheWriteTokens": 0,
            "estimated": false, "costUsd": null,
        },
        "truncated": false,
    });
    assert_eq!(report, expected);

    home.json(&["models", "list"]);
    assert_holds(&home.run(&["-q", "more", "--json"]).ok(), &["\"costUsd\":0.00045}"]);
    assert_holds(&home.run(&["sessions", "status", "more"]).ok(), &["$0.0004"]);
    assert_eq!(home.database().query_row("SELECT count(*) FROM usage", [], |row| row.get(0)), Ok(4));
}

#[test]
fn text_mode_keeps_progress_and_escape_sequences_off_standard_output() {
    let (home, _model) = scripted([read("a.txt"), Step::text("All \x1b[?1049hdone")]);
    home.write("a.txt", "hello\n");
    let ran = home.run(&["-q", "read it"]);
    assert_eq!(ran.stderr, "✓ read_file a.txt · 1 line\n");
    assert_eq!(ran.ok(), "All done\n");
}

fn events(home: &Home) -> Value {
    let printed = home.run(&["agent", "-m", "go", "--events"]).ok();
    printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn events_are_json_lines_from_start_to_end() {
    let (home, _model) = scripted([read("a.txt"), Step::text("two words")]);
    let events = events(&home);
    let expected = "turnStarted entry entry usage toolStarted entry text text entry usage turnEnded";
    assert_eq!(column(&events, "type").join(" "), expected);
    assert_eq!(column(&events, "delta").concat(), "two words");
    assert!(column(&events, "sessionKey").iter().all(|key| *key == events[0]["session"]["key"]));
    assert_eq!(events[10]["session"]["status"], "done");
}

#[test]
fn neighbouring_reads_run_together_and_a_write_runs_alone() {
    let look = || ("read_file", json!({"path": "a"}));
    let calls = Step::calls([look(), look(), ("write_file", json!({"path": "a", "content": "new"})), look()]);
    let (home, model) = scripted([calls.clone(), Step::text("done"), calls, Step::text("done")]);
    let order = || {
        let mark = |event: &Value| match (text(&event["type"]), event["entry"]["role"].as_str()) {
            ("toolStarted", _) => "(",
            (_, Some("tool")) => ")",
            _ => "",
        };
        events(&home).as_array().unwrap().iter().map(mark).collect::<String>()
    };
    assert_eq!(order(), "(())()()");
    let results = sent_by(&model, "tool");
    assert!(results[1].starts_with("Error") && results[3].contains("new"), "{results:?}");
    home.json(&["config", "set", "tools.parallel_calls", "false"]);
    assert_eq!(order(), "()()()()");
}

#[test]
fn a_continued_session_sends_the_same_prefix() {
    let (home, model) = agreeable();
    assert_error(&home.error(&["agent", "-c", "-m", "hi"]), (2, "NOT_FOUND"), &["no session", "--continue"]);
    let key = home.say("first");
    home.json(&["agent", "--workspace", home.user_folder().to_str().unwrap(), "-m", "later, but elsewhere"]);
    assert_eq!(home.json(&["agent", "--continue", "-m", "second"])["sessionKey"], key);
    assert_eq!(home.json(&["agent", "--session", &key, "--model", "other", "-m", "third"])["model"], "other");

    let requests = model.requests();
    for (earlier, later) in [(&requests[0], &requests[2]), (&requests[2], &requests[3])] {
        assert!(later["messages"].as_array().unwrap().starts_with(earlier["messages"].as_array().unwrap()));
        assert_eq!(earlier["tools"].to_string(), later["tools"].to_string());
    }
    assert_eq!(requests[3]["model"], "other");
    assert_eq!(column(&sent(&model), "role"), ["system", "user", "assistant", "user", "assistant", "user"]);
    assert!(sent_by(&model, "user")[0].contains("<date>") && !sent_by(&model, "system")[0].contains("<date>"));
}

#[test]
fn a_timeout_keeps_what_was_said() {
    let (home, _model) = scripted([Step::stall_after("half of it")]);
    let failure = home.error(&["agent", "-m", "go", "--timeout", "2"]);
    assert_error(&failure, (1, "TIMEOUT"), &["2s", "--timeout"]);
    assert_eq!(failure.1["details"]["text"], "half of it");
    assert_eq!(column(&home.transcript("go"), "text"), ["go", "half of it", ""]);
}

#[test]
fn the_step_limit_and_a_loop_each_stop_the_turn() {
    let model = MockModel::answering(|_| read("a.txt"));
    let home = Home::with_model(&model);
    let limited = home.error(&["agent", "-m", "go", "--max-iterations", "2"]);
    assert_error(&limited, (1, "STEP_LIMIT"), &["2 steps", "--max-iterations"]);
    assert_eq!(model.requests().len(), 2);

    assert_error(&home.error(&["agent", "-m", "go"]), (1, "LOOP_DETECTED"), &["same calls 5 times"]);
    assert_eq!(model.requests().len(), 2 + 5);
    assert_holds(&sent_by(&model, "user")[1], &["Change your approach"]);
}

#[test]
fn a_dry_run_reads_but_changes_nothing() {
    let write = Step::call("write_file", json!({"path": "b", "content": ""}));
    let (home, _model) = scripted([read("a"), write, shell("touch c"), Step::text("plan")]);
    home.write("a", "text");
    let report = home.json(&["agent", "-m", "go", "--dry-run", "--permissions", "full"]);
    assert_eq!(column(&report["toolCalls"], "status"), ["ok", "denied", "denied"]);
    assert_eq!(fs::read_dir(home.workspace()).unwrap().count(), 1);
}

#[test]
fn instructions_go_from_general_to_particular_and_nested_ones_come_once() {
    let (home, model) = scripted([read("deep/a"), read("deep/b"), Step::text("ok"), read("deep/a"), Step::text("ok")]);
    home.write(home.root().join("AGENTS.md"), "GLOBAL");
    home.write(".git/HEAD", "");
    home.write("CLAUDE.md", "REPOSITORY\rRULES");
    home.write("app/AGENTS.md", "\u{feff}WORKSPACE");
    home.write("app/CLAUDE.md", "SHADOWED");
    home.write("app/deep/AGENTS.md", "NESTED");
    ["app/deep/a", "app/deep/b"].iter().for_each(|path| drop(home.write(path, "text")));
    home.json(&["agent", "--workspace", "app", "-m", "go"]);
    home.json(&["agent", "--session", "go", "-m", "again"]);

    let system = sent_by(&model, "system").concat();
    let places = ["GLOBAL", "REPOSITORY\nRULES", "\nWORKSPACE"].map(|rule| system.find(rule).unwrap());
    assert!(places.is_sorted() && !system.contains("SHADOWED") && !system.contains("NESTED"), "{system}");
    let nested: Vec<_> = sent_by(&model, "tool").iter().map(|result| result.contains("NESTED")).collect();
    assert_eq!(nested, [true, false, false]);
}

#[test]
fn instructions_that_are_too_long_or_link_to_a_secret_are_reported() {
    let (home, model) = agreeable();
    let link = home.workspace().join("AGENTS.md");
    std::os::unix::fs::symlink(home.write(home.user_folder().join(".ssh/id"), "PRIVATE"), link).unwrap();
    home.write(home.root().join("AGENTS.md"), "正".repeat(30_000));
    assert_holds(&home.run(&["-q", "go"]).stderr, &["AGENTS.md is a link", "first 20000 characters"]);
    let system = sent_by(&model, "system").concat();
    assert_eq!((system.contains("PRIVATE"), system.matches('正').count()), (false, 20_000));
}

#[test]
fn inline_chat_runs_messages_and_slash_commands_from_a_pipe() {
    let (home, model) = scripted([Step::text("hello"), Step::text("fine")]);
    let shown = home.pipe("hi\n\n/rename it's mine\n/use other\n/etc/hosts is odd\n/status\n/exit\nunsent\n", &[]).ok();
    assert!(shown.starts_with("hello\n"), "{shown}");
    assert_holds(&shown, &["fine\n", "it's mine", "4 messages", "other on openai-compatible"]);
    assert_eq!((model.requests().len(), sent_by(&model, "user")[1].as_str()), (2, "/etc/hosts is odd"));

    let typo = home.pipe("/staus\n", &[]);
    assert_eq!(typo.status, Some(2));
    assert_holds(&typo.stderr, &["did you mean `/status`"]);
    assert_holds(&home.run(&[]).stderr, &["NO_TERMINAL", "agentos agent -m"]);
    assert_eq!(home.database().query_row("SELECT count(*) FROM sessions", [], |row| row.get(0)), Ok(1));
}
