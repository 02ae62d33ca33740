//! The operator's commands around tool calls and turns.

use super::undo::{obedient, write};
use super::*;

/// Adds `[[hooks]]` tables, each as its moment, its command and any more lines.
fn hook(home: &Home, hooks: &[(&str, &str, &str)]) {
    // Where there is no sandbox, a sandboxed hook would need approval.
    if !home.has_namespaces() {
        home.json(&["config", "set", "permissions.default_mode", "bypass"]);
    }
    let table =
        |(on, command, more): &(_, _, _)| format!("\n[[hooks]]\non = \"{on}\"\ncommand = '''{command}'''\n{more}\n");
    home.write(home.root().join("config.toml"), home.config_text() + &hooks.iter().map(table).collect::<String>());
}

#[test]
fn hooks_run_in_order_and_are_told_what_happens() {
    let name = "a '$(touch injected)' b";
    let (home, _model) = scripted([write(name, "text"), Step::text("the answer")]);
    let log = r#"cat >> inputs; echo "$AGENTOS_HOOK|$AGENTOS_TOOL|$AGENTOS_STATUS|$AGENTOS_FILE" >> variables"#;
    hook(&home, &["after_turn", "after_tool", "before_tool", "before_turn"].map(|on| (on, log, "")));
    let key = home.say("the request");

    let file = home.workspace().join(name).display().to_string();
    let variables =
        format!("before_turn|||\nbefore_tool|write_file||{file}\nafter_tool|write_file|ok|{file}\nafter_turn||done|\n");
    assert_eq!((home.read("variables"), home.read("injected")), (variables, "absent".into()));
    let inputs: Value = home.read("inputs").lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(column(&inputs, "sessionKey"), [&key; 4]);
    assert_eq!(inputs[1]["arguments"], json!({"path": name, "content": "text"}));
    assert_holds(&column(&inputs, "text").join("|"), &["the request||Created ", "|the answer"]);
}

#[test]
fn a_failing_hook_blocks_the_calls_that_it_names() {
    let (home, model) = scripted([write("a", "forbidden"), write("b", "fine"), read("forbidden"), Step::text("done")]);
    home.write("forbidden", "x");
    let check = "if grep -q forbidden; then echo not that word >&2; exit 7; fi";
    hook(&home, &[("before_tool", check, r#"tools = ["write_*", "edit_file"]"#)]);
    assert_eq!(column(&home.json(&["agent", "-m", "go"])["toolCalls"], "status"), ["denied", "ok", "ok"]);
    assert_holds(&sent_by(&model, "tool")[0], &["before_tool hook", "exit 7", "not that word", "was not run"]);
    assert_eq!((home.read("a"), home.read("b")), ("absent".into(), "fine".into()));
}

#[test]
fn a_hook_that_hangs_floods_or_is_missing_blocks_with_a_short_reason() {
    for (command, reason) in
        [("sleep 60", "timed out after 1 s"), ("yes", "timed out"), ("no-such-program", "exit 127")]
    {
        let (home, model) = scripted([write("a", "x"), Step::text("done")]);
        hook(&home, &[("before_tool", command, "timeout = 1")]);
        home.say("go");
        let told = &sent_by(&model, "tool")[0];
        assert!(told.contains(reason) && told.len() < 5000 && home.read("a") == "absent", "{told}");
    }
}

#[test]
fn a_message_that_a_hook_blocks_is_neither_sent_nor_stored() {
    let (home, model) = agreeable();
    hook(&home, &[("before_turn", "! grep -q password", "")]);
    let key = home.say("hello");
    assert_error(&home.error(&["agent", "-s", &key, "-m", "my password"]), (1, "DENIED"), &["before_turn", "not sent"]);
    assert_eq!((model.requests().len(), home.transcript(&key).as_array().unwrap().len()), (1, 2));
}

#[test]
fn a_hook_that_fails_afterwards_is_reported_and_stops_nothing() {
    let (home, model) = scripted([write("a", "x"), Step::text("done"), Step::http_error(400, "no")]);
    hook(
        &home,
        &[("after_tool", "echo lint: bad name; false", ""), ("after_turn", "echo was $AGENTOS_STATUS; false", "")],
    );
    let ran = home.run(&["agent", "-m", "go"]);
    assert_holds(&ran.stderr, &["hook failed", "after_turn hook", "was done"]);
    assert_eq!((ran.ok(), home.read("a")), ("done\n".into(), "x".into()));
    assert_holds(&sent_by(&model, "tool")[0], &["Created a", "lint: bad name"]);
    assert_holds(&home.run(&["agent", "-m", "again"]).stderr, &["was failed"]);
}

#[test]
fn what_hooks_change_is_undone_with_the_turn() {
    let (home, _model) = obedient();
    hook(&home, &[("after_tool", r#"echo formatted > "$AGENTOS_FILE""#, ""), ("after_turn", "touch stamp", "")]);
    home.turn("write a x");
    assert_eq!((home.read("a"), home.read("stamp")), ("formatted\n".into(), "".into()));
    home.undo(&[]);
    assert_eq!(fs::read_dir(home.workspace()).unwrap().count(), 0);
}

#[test]
fn a_hook_is_sandboxed_unless_it_says_otherwise() {
    let (home, _model) = agreeable();
    let home = home.with_variable("MY_TOKEN", "hunter2-hunter2");
    let probe = |name| format!("echo \"$MY_TOKEN\" > {name}; touch ~/{name}; true");
    hook(&home, &[("before_turn", &probe("confined"), ""), ("before_turn", &probe("free"), "sandbox = false")]);
    home.say("go");
    assert_eq!((home.read("confined"), home.read("free")), ("\n".into(), "hunter2-hunter2\n".into()));
    let written = ["confined", "free"].map(|name| home.user_folder().join(name).exists());
    assert_eq!(written, [!home.has_namespaces(), true]);
}

#[test]
fn stopping_a_turn_stops_its_hook() {
    let (home, _model) = scripted([write("a", "x")]);
    hook(&home, &[("before_tool", "touch started; sleep 600", "timeout = 600"), ("after_turn", "touch ended", "")]);
    let child = home.command(&["agent", "-m", "go"]).spawn().unwrap();
    eventually(|| home.read("started").is_empty());
    home.json(&["sessions", "abort", "go"]);
    assert_eq!(
        (finish(child).status, home.read("a"), home.read("ended")),
        (Some(130), "absent".into(), "absent".into())
    );
}

#[test]
fn a_workspace_cannot_set_hooks_even_when_trusted() {
    let (home, _model) = agreeable();
    home.write("agentos.toml", "[[hooks]]\non = \"before_turn\"\ncommand = \"touch ran\"\nsandbox = false\n");
    home.say("untrusted");
    assert_eq!(home.json(&["workspace", "trust"])["ignored"], json!(["hooks"]));
    home.say("trusted");
    assert_eq!(home.read("ran"), "absent");
}

#[test]
fn a_hook_that_is_written_wrongly_is_an_error_and_not_skipped() {
    for (on, command, more, words) in [
        ("pre_tool", "true", "", "before_tool"),
        ("before_tool", " ", "", "`command`"),
        ("before_tool", "true", "tools = [\"[\"]", "glob"),
        ("before_tool", "true", "timeout = 0", "`timeout`"),
        ("after_turn", "true", "tools = [\"x\"]", "`tools`"),
    ] {
        let (home, _model) = agreeable();
        hook(&home, &[(on, command, more)]);
        assert_error(&home.error(&["agent", "-m", "go"]), (2, "INVALID_CONFIG"), &[words]);
    }
}
