//! What holds for every verb.

use agentos::command::Reach;
use agentos::command::registry::VERBS;

use super::*;
use crate::site::{Reply, Site};

/// A call that succeeds, for each verb that needs arguments.
const ARGUMENTS: &[(&str, &str)] = &[
    ("agent", "-m hi"),
    ("plan", "off -s topic"),
    ("sessions show", "topic"),
    ("sessions search", "topic"),
    ("sessions subagents", "topic"),
    ("sessions rename", "topic --clear"),
    ("sessions resume", "topic"),
    ("sessions fork", "topic --name copy"),
    ("sessions diff", "topic"),
    ("sessions undo", "topic -y"),
    ("sessions redo", "topic -y"),
    ("sessions compact", "topic"),
    ("sessions export", "topic"),
    ("sessions abort", "topic"),
    ("sessions delete", "copy -y"),
    ("sessions status", "topic"),
    ("sessions mode", "topic"),
    ("sessions model", "topic"),
    ("reset", "--key hi"),
    ("approvals revoke", "--all"),
    ("search configure", "searxng"),
    ("search query", "topic"),
    ("todo list", "topic"),
    ("todo clear", "topic"),
    ("process logs", "1"),
    ("process stop", "1"),
    ("artifacts publish", "agentos.toml --session topic"),
    ("artifacts show", "1"),
    ("artifacts save", "1 --output saved"),
    ("config set", "log_level debug"),
    ("config unset", "log_level"),
    ("env get", "OPENAI_API_KEY"),
    ("env set", "MY_KEY --value 1"),
    ("env unset", "MY_KEY -y"),
    ("mcp add", "docs true"),
    ("mcp import", "servers.json"),
    ("mcp inspect", "docs"),
    ("mcp login", "docs"),
    ("mcp logout", "docs"),
    ("mcp disable", "docs"),
    ("mcp enable", "docs"),
    ("mcp remove", "docs"),
    ("completions", "bash"),
];

/// Each verb's path, and the words that call it, in an order in which they all succeed.
fn calls() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    VERBS.iter().filter(|verb| verb.spec.reach == Reach::Everywhere).map(|verb| {
        let arguments = ARGUMENTS.iter().find(|(path, _)| *path == verb.spec.path).map_or("", |(_, words)| words);
        (verb.spec.path, verb.spec.path.split(' ').chain(arguments.split_whitespace()).collect())
    })
}

/// A home with something long in every listing.
fn furnished() -> (Home, MockModel) {
    let long = "正 a-very-long-word".repeat(12);
    let (home, model) = agreeable();
    home.write("agentos.toml", "agent_max_iterations = 9");
    home.write("servers.json", json!({"mcpServers": {"long": {"command": long, "disabled": true}}}).to_string());
    home.say(&format!("topic {long}"));
    let found = json!({"results": [{"title": long, "url": format!("https://a.test/{long}"), "content": long}]});
    let searxng = Site::start(move |_| Reply::json(&found));
    home.json(&["search", "configure", "searxng", "--base-url", &searxng.url("")]);
    home.json(&["env", "set", &"LONG_NAME".repeat(12), "--value", &long]);
    let grant = json!({"kind": "write", "target": long}).to_string();
    let rule = [home.workspace().display().to_string(), grant];
    home.database().execute("INSERT INTO approval_rules VALUES (1, ?, ?, 0)", rule).unwrap();
    let process = "INSERT INTO processes VALUES (1, 1, '', ?, 'exited', 0, 0, 1, '[]')";
    home.database().execute(process, [long]).unwrap();
    (home, model)
}

fn assert_conventional(value: &Value) {
    value.as_array().into_iter().flatten().for_each(assert_conventional);
    for (key, inner) in value.as_object().into_iter().flatten() {
        assert!(key.starts_with(char::is_lowercase) && key.chars().all(char::is_alphanumeric), "`{key}` in {value}");
        if key == "at" || key.ends_with("At") {
            text(inner).parse::<jiff::Timestamp>().unwrap();
        }
        // These hold the names of settings, as the file spells them.
        if key != "value" && !(key == "settings" && inner.is_object()) {
            assert_conventional(inner);
        }
    }
}

#[test]
fn json_is_one_conventional_object_or_one_error() {
    let (home, _model) = furnished();
    for (path, words) in calls() {
        let misspelt = home.error(&[&words[..], &["--no-such-flag"]].concat());
        assert_error(&misspelt, (2, "INVALID_ARGUMENT"), &["--no-such-flag", &format!("agentos {path} --help")]);
        assert_holds(text(&home.json(&[&words[..], &["--help"]].concat())["text"]), &[&format!("agentos {path}")]);
        // They need another program or a question that waits, and have tests of their own.
        let need_more = [
            "env import",
            "mcp inspect",
            "mcp doctor",
            "mcp login",
            "approvals approve",
            "approvals deny",
            "approvals answer",
        ];
        if !need_more.contains(&path) {
            let output = home.json(&words);
            assert!(output.is_object(), "{path}: {output}");
            assert_conventional(&output);
        }
    }
    assert_error(&home.error(&["sesions"]), (2, "INVALID_ARGUMENT"), &["'sessions'"]);
    assert_error(&home.error(&["sessions"]), (2, "INVALID_ARGUMENT"), &["list, show"]);
    assert_error(&home.error(&["exit"]), (2, "INVALID_ARGUMENT"), &["inside the workstation"]);
    assert_eq!(home.run(&["--version"]).ok(), format!("{}\n", env!("CARGO_PKG_VERSION")));
    assert_eq!(home.json(&["-V"]), json!({"version": env!("CARGO_PKG_VERSION")}));
}

#[test]
fn output_for_people_fits_80_columns() {
    let (home, _model) = furnished();
    let takes_the_screen_or_is_verbatim =
        ["chat", "onboard", "sessions resume", "config edit", "config path", "completions"];
    for (path, words) in calls() {
        let mut shown = home.run(&[&words[..], &["--help"]].concat()).ok();
        if !takes_the_screen_or_is_verbatim.contains(&path) {
            shown += &home.in_terminal(&words, &[]);
        }
        shown.lines().for_each(|line| assert!(agentos::view::columns(line) <= 80, "{path}: {line}"));
    }
}

#[test]
fn a_pipe_gets_no_colour_and_tables_that_fit() {
    let (home, _model) = furnished();
    for words in [&["sessions", "list"][..], &["sessions", "search", "word"], &["env", "list"], &["approvals", "rules"]]
    {
        let table = home.run(words).ok();
        assert!(table.lines().count() > 1 && !table.contains('\x1b'), "{table}");
        assert!(table.lines().all(|line| agentos::view::columns(line) <= 80), "{table}");
    }
    let wide = home.with_variable("COLUMNS", "65535").run(&["sessions", "list"]).ok();
    assert!(!wide.contains('…'), "{wide}");
}
