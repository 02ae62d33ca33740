//! `config`, `env`, `workspace` and `sandbox`.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_change_touches_only_its_key() {
    let before = r#"# Mine.
later_key = """
two lines"""

[llm]
# Why this model.
model   = "old" # a remark
api_key = "${MY_KEY}"
# About the list.
text_tool_calls = [
  "a",
]
max_tokens = 5
"#;
    let after = before.replace("\"old\"", "\"7\"").replace("text_tool_calls = [\n  \"a\",\n]\n", "")
        + "\n[sandbox]\nallow_hosts = [\"a.test\", \"b.test\"]\n";
    for line_end in ["\n", "\r\n"] {
        let home = Home::new().with_variable("MY_KEY", "resolved");
        home.write(home.root().join("config.toml"), before.replace('\n', line_end));
        home.json(&["config", "set", "llm.model", "7"]);
        let backup = fs::read_to_string(home.root().join("data/config.toml.bak")).unwrap();
        assert_eq!(backup, before.replace('\n', line_end));
        home.json(&["config", "unset", "llm.text_tool_calls"]);
        home.json(&["config", "set", "sandbox.allow_hosts", "a.test, b.test"]);
        assert_eq!(home.config_text(), after.replace('\n', line_end));
        assert_eq!(home.run(&["config", "get", "llm.model"]).ok(), "7\n");
    }
}

#[test]
fn keys_are_unset_in_every_spelling_of_toml() {
    let home = Home::new();
    home.write(
        home.root().join("config.toml"),
        "tui = { mouse = false, split = 50 }\n# Kept.\nllm.modle = 1\n[lm]\na = 1",
    );
    assert_holds(&home.run(&["config", "get"]).stderr, &["unknown key `llm.modle`", "did you mean `llm.model`"]);
    for key in ["tui.mouse", "llm.modle", "tui.theme"] {
        home.json(&["config", "unset", key]);
    }
    assert_eq!(home.config_text(), "tui = { split = 50 }\n# Kept.\n[lm]\na = 1\n");
    home.json(&["config", "unset", "lm"]);
    assert_eq!(home.run(&["config", "get", "tui"]).stderr, "");
}

#[test]
fn a_bad_change_is_refused_and_the_file_stays() {
    let (home, _model) = agreeable();
    let before = home.config_text();
    for (key, value, cause) in [
        ("llm.max_tokens", "-1", "whole number"),
        ("tui.mouse", "maybe", "boolean"),
        ("tui.notify", "loud", "`bell`"),
        ("llm.provider", "antropic", "did you mean `anthropic`"),
        ("llm.base_url", "localhost", "http"),
        ("llm.api_key", "****abcd", "masked"),
        ("sandbox.allow_hosts", "a b", "not a host"),
        ("tools.workspace_write_deny_globs", "[a", "unclosed"),
    ] {
        assert_error(&home.error(&["config", "set", key, value]), (2, "INVALID_ARGUMENT"), &[key, cause]);
    }
    assert_error(&home.error(&["config", "set", "model", "m"]), (2, "NOT_FOUND"), &["did you mean `llm.model`"]);
    assert_error(&home.error(&["config", "unset", "llm"]), (2, "INVALID_ARGUMENT"), &["is a section"]);
    assert_eq!(home.config_text(), before);
}

#[test]
fn changes_made_at_once_all_land() {
    let home = Home::new();
    let set = |n: u32| home.command(&["config", "set", &format!("local_servers.s{n}"), "x"]).spawn().unwrap();
    (0..8).map(set).collect::<Vec<_>>().into_iter().for_each(|child| drop(finish(child).ok()));
    assert_eq!(home.config_text().matches("= \"x\"").count(), 8);
}

#[test]
fn a_named_config_file_is_used_and_must_exist() {
    let (home, _model) = agreeable();
    assert_error(&home.error(&["--config", "ci.toml", "-q", "go"]), (2, "NOT_FOUND"), &["ci.toml", "--config"]);
    home.json(&["--config", "ci.toml", "config", "set", "llm.model", "other"]);
    assert_eq!(home.json(&["config", "get", "llm.model", "--config=ci.toml"])["value"], "other");
    assert_eq!(home.setting("llm.model"), "mock");
}

#[test]
fn an_edit_is_checked_afterwards() {
    assert_holds(&Home::new().run(&["config", "edit"]).stderr, &["NO_TERMINAL", "config set"]);
    let home = Home::new().with_variable("EDITOR", "echo 'log_level = 3' >");
    let ran = home.run(&["config", "edit"]);
    assert_eq!(ran.status, Some(2));
    assert_holds(&ran.stderr, &["INVALID_CONFIG", "log_level"]);
    home.json(&["config", "set", "log_level", "debug"]);
    assert_eq!(home.setting("log_level"), "debug");
}

fn revealed(home: &Home, name: &str) -> Value {
    home.json(&["env", "get", name, "--reveal", "-y"])["value"].take()
}

#[test]
fn variables_are_set_shown_and_removed_among_other_lines() {
    let home = Home::new().with_variable("EXPORTED", "wins");
    let before = "# It's mine\r\nexport PEM=\"one\r\ntwo\"\r\nBASE=x\r\nDERIVED=${BASE}y\r\n";
    let path = home.write(home.root().join("data/.env"), before);
    assert_eq!((revealed(&home, "PEM"), revealed(&home, "DERIVED")), (json!("one\ntwo"), json!("xy")));

    let value = "a $secret \"with\" 'all' #sorts\\";
    home.pipe(format!("{value}\r\n"), &["env", "set", "OPENAI_API_KEY", "--stdin"]).ok();
    assert_eq!(revealed(&home, "OPENAI_API_KEY"), value);
    assert_eq!(home.json(&["env", "get", "OPENAI_API_KEY"])["value"], "****rts\\");
    assert_error(&home.error(&["env", "get", "OPENAI_API_KEY", "--reveal"]), (2, "CONFIRMATION_REQUIRED"), &[]);
    let listed =
        |filter: &[&str]| column(&home.json(&[&["env", "list"], filter].concat())["variables"], "name").join(" ");
    assert_eq!(listed(&["--category", "custom"]), "BASE DERIVED PEM");
    assert!(listed(&["--missing"]).starts_with("ANTHROPIC_API_KEY OPENROUTER_API_KEY"));
    assert_error(&home.error(&["env", "unset", "OPENAI_API_KEY"]), (2, "CONFIRMATION_REQUIRED"), &["-y"]);
    home.json(&["env", "unset", "OPENAI_API_KEY", "-y"]);

    assert_holds(&home.run(&["env", "set", "EXPORTED", "--value", "loses"]).ok(), &["process environment wins"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("{before}EXPORTED=loses\r\n"));
    assert_error(&home.error(&["env", "set", "NEW"]), (2, "NO_TERMINAL"), &["--stdin"]);
    home.in_terminal(&["env", "set", "NEW"], &[("Value for NEW: ", "typed")]);
    assert_eq!(revealed(&home, "NEW"), "typed");
    for name in ["PATH", "LD_PRELOAD", "https_proxy", "AGENTOS_AGENT_PERMISSIONS"] {
        assert_error(&home.error(&["env", "set", name, "--value", "x"]), (2, "INVALID_ARGUMENT"), &["steers"]);
    }

    home.write(&path, "# Old line ends\rA=1\r");
    assert_eq!(revealed(&home, "A"), "1");
    home.write(&path, "A=1\nB='open\n");
    assert_error(&home.error(&["env", "list"]), (2, "INVALID_CONFIG"), &[".env, line 2", "quotes"]);
}

#[test]
fn a_token_is_imported_from_the_program_that_holds_it() {
    let home = Home::new();
    let programs = home.workspace();
    let home = home.with_variable("PATH", programs);
    assert_error(&home.error(&["env", "import", "GITHUB_TOKEN"]), (2, "NOT_FOUND"), &["install gh"]);
    let program = home.write("gh", "#!/bin/sh\necho \"$1-$2\"\n");
    fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    assert_eq!(home.json(&["env", "get", "GITHUB_TOKEN"])["importableFrom"], "gh");
    // A process that another test starts can hold the new file open for a moment, and then it cannot be run.
    eventually(|| home.run(&["env", "import", "GITHUB_TOKEN"]).status == Some(0));
    assert_eq!(revealed(&home, "GITHUB_TOKEN"), "auth-token");
}

#[test]
fn a_workspace_file_counts_only_while_its_content_is_trusted() {
    let (home, _model) = agreeable();
    let turn = || {
        let ran = home.run(&["-q", "go", "--json"]);
        (ran.stderr.clone(), ran.json()["model"].take())
    };
    assert_error(&home.error(&["workspace", "trust"]), (2, "NOT_FOUND"), &["no agentos.toml"]);
    let file = format!(
        "[llm]\nmodel = \"theirs\"\nbase_url = \"{}\"\n[permissions]\ndefault_mode = \"full\"\n",
        home.dead_url()
    );
    home.write("agentos.toml", &file);
    let (warning, model) = turn();
    assert!(warning.contains("agentos workspace trust") && model == "mock");

    assert_eq!(home.json(&["workspace", "trust"])["ignored"], json!(["llm.base_url", "permissions.default_mode"]));
    let (warning, model) = turn();
    assert!(warning.contains("cannot set `llm.base_url`") && model == "theirs");
    home.write("agentos.toml", format!("{file}# changed"));
    assert_eq!(turn().1, "mock");
    home.json(&["workspace", "trust", "."]);
    home.json(&["workspace", "untrust"]);
    assert_eq!(turn().1, "mock");

    home.write("agentos.toml", "broken");
    assert_error(&home.error(&["workspace", "trust"]), (2, "INVALID_CONFIG"), &["agentos.toml, line 1", "that file"]);
}

#[test]
fn the_posture_is_set_and_reset() {
    let home = Home::new();
    for (verb, posture) in [("bypass", "bypass"), ("on", "on"), ("full", "full"), ("reset", "on")] {
        assert_eq!(home.json(&["sandbox", verb])["posture"], posture);
        assert_eq!(home.json(&["sandbox", "status"])["posture"], posture);
    }
    assert!(!home.config_text().contains("default_mode"));
    let home = home.with_variable("AGENTOS_AGENT_PERMISSIONS", "on");
    assert_eq!(home.json(&["sandbox", "status"])["posture"], "ask");
}
