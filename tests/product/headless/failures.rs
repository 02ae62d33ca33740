//! Each failure names its cause and its fix, and leaves a session that continues.

use super::*;

/// Fails a first turn, then continues the session. The model's last step must be "fine".
#[track_caller]
fn fails_then_continues(home: &Home, code: &str, words: &[&str], repair: impl FnOnce()) {
    let failure = home.error(&["agent", "-m", "go"]);
    assert_error(&failure, (1, code), words);
    let key = text(&failure.1["details"]["sessionKey"]);
    assert_eq!(home.json(&["sessions", "show", key])["status"], "failed");
    assert_eq!(column(&home.json(&["errors"])["errors"], "code"), [code]);
    repair();
    assert_eq!(home.json(&["agent", "--session", key, "-m", "again"])["text"], "fine");
}

#[test]
fn a_wrong_key() {
    let (home, _model) = scripted([Step::http_error(401, r#"{"error":{"message":"bad key"}}"#), Step::text("fine")]);
    let home = home.with_variable("MY_KEY", "wrong");
    home.json(&["config", "set", "llm.api_key_env", "MY_KEY"]);
    fails_then_continues(&home, "PROVIDER_AUTH", &["bad key", "MY_KEY"], || {});
}

#[test]
fn a_spent_quota() {
    let (home, _model) = scripted([Step::http_error(402, "no credit left"), Step::text("fine")]);
    fails_then_continues(&home, "PROVIDER_QUOTA", &["no credit left"], || {});
}

#[test]
fn a_dead_server() {
    let (home, model) = scripted([Step::text("fine")]);
    let point_at = |url: &str| drop(home.json(&["config", "set", "llm.base_url", url]));
    point_at(&home.dead_url());
    fails_then_continues(&home, "PROVIDER_UNREACHABLE", &[&home.dead_url(), "llm.base_url"], || point_at(&model.url()));
}

#[test]
fn a_cut_stream() {
    let (home, model) = scripted([Step::text("half of it").then_cut(), Step::text("fine")]);
    fails_then_continues(&home, "PROVIDER_STREAM", &[], || {});
    assert_eq!(sent_by(&model, "assistant"), ["half of it"]);
}

#[test]
fn a_cut_stream_is_retried_only_where_its_text_can_be_taken_back() {
    let cut = || Step::text("half").then_cut();
    let (home, _model) = scripted([cut(), Step::text("whole"), cut()]);
    home.json(&["config", "set", "llm.max_retries", "1"]);
    assert_eq!(home.json(&["agent", "-m", "go"])["text"], "whole");
    let piped = home.run(&["agent", "-m", "go"]);
    assert_eq!((piped.status, piped.stdout.as_str()), (Some(1), "half\n"));
    assert_holds(&piped.stderr, &["broke off", "--json"]);
}

#[test]
fn an_empty_reply_gets_one_nudge() {
    let (home, model) = scripted([Step::text(""), Step::text(" "), Step::text("fine")]);
    fails_then_continues(&home, "EMPTY_REPLY", &["empty reply twice"], || {
        assert_holds(&sent_by(&model, "user").concat(), &["Your reply was empty"]);
    });
}

#[test]
fn broken_arguments_and_unknown_tools_go_back_to_the_model() {
    let broken = r#"{"path": "a", "content": "cut sh"#;
    let calls = [("write_file", broken.into()), ("read_files", json!({})), ("list_dir", "".into())];
    let (home, model) = scripted([Step::calls(calls), Step::text("sorry")]);
    let calls = &home.json(&["agent", "-m", "go"])["toolCalls"];
    assert_eq!(column(calls, "status"), ["error", "error", "ok"]);
    assert_eq!((&calls[0]["arguments"], &calls[2]["arguments"]), (&json!(broken), &json!({})));
    assert!(!home.workspace().join("a").exists());
    assert_holds(&sent_by(&model, "tool").concat(), &["nothing was run", "did you mean `read_file`"]);
    for call in sent(&model)[2]["tool_calls"].as_array().unwrap() {
        assert!(serde_json::from_str::<Value>(text(&call["function"]["arguments"])).unwrap().is_object());
    }
}

#[test]
fn a_broken_config() {
    let (home, _model) = agreeable();
    let (key, sound) = (home.say("first"), home.config_text());
    let again = ["agent", "--session", &key, "-m", "again"];
    for (broken, words) in [
        ("[llm]\nmodel = “mock”", ["config.toml, line 2", "config edit"]),
        ("[llm]\nmax_tokens = \"many\"", ["a whole number in range in `llm.max_tokens`", "config set"]),
        ("[llm]\nmodel = \"${NO_SUCH}\"", ["${NO_SUCH} is not set", "env set NO_SUCH"]),
    ] {
        home.configure(broken);
        assert_error(&home.error(&again), (2, "INVALID_CONFIG"), &words);
        assert_eq!(home.json(&["sessions", "status", &key])["problem"]["code"], "INVALID_CONFIG");
    }
    home.write(home.root().join("config.toml"), sound);
    assert_eq!(home.json(&again)["text"], "ok");
}
