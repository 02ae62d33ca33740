//! The `sessions` verbs and `reset`.

use super::*;

fn titles(home: &Home, args: &[&str]) -> Vec<String> {
    let listing = home.json(&[&["sessions"], args].concat());
    column(&listing["sessions"], "title").into_iter().map(Into::into).collect()
}

#[test]
fn a_listing_is_latest_first_and_filters_look_past_its_limit() {
    let (home, model) = agreeable();
    ["Élan\n  vital", "second", "third"].iter().for_each(|message| drop(home.say(message)));
    assert_eq!(model.requests().len(), 3);
    home.database().execute("UPDATE sessions SET updated_at = 0, status = 'failed' WHERE id = 1", []).unwrap();
    assert_eq!(titles(&home, &["list"]), ["third", "second", "Élan vital"]);
    assert_eq!(titles(&home, &["list", "-n", "1", "--search", "éLAN"]), ["Élan vital"]);
    assert_eq!(titles(&home, &["list", "-n", "1", "--status", "failed"]), ["Élan vital"]);
    for since in ["2h", "7d", "2001-02-03", "2001-02-03T04:05:06Z"] {
        assert_eq!(titles(&home, &["list", "--since", since, "--agent", "main"]), ["third", "second"]);
    }
    assert!(titles(&home, &["list", "--channel", "telegram"]).is_empty());
}

#[test]
fn a_session_is_found_by_key_name_or_prefix() {
    let (home, _model) = agreeable();
    let (key, other) = (home.say("deploy the site"), home.say("deploy the api"));
    let short = key.rsplit(':').next().unwrap();
    assert_eq!(home.json(&["sessions", "rename", &key, " Go\nlive "])["name"], "Go live");
    for typed in [&key, short, &short[..7], "Go live", "go l"] {
        assert_eq!(home.json(&["sessions", "resume", typed])["key"], key);
    }
    assert_error(&home.error(&["sessions", "show", "go lvie"]), (2, "NOT_FOUND"), &["did you mean `Go live`"]);
    assert_eq!(home.json(&["sessions", "rename", &key, &"正".repeat(200)])["name"], "正".repeat(120));
    assert_eq!(home.json(&["sessions", "rename", &key, "--clear"])["title"], "deploy the site");
    assert_error(&home.error(&["sessions", "show", "deploy"]), (2, "AMBIGUOUS"), &[&key, &other]);
    assert_eq!(home.pipe("more\n", &["sessions", "resume", "deploy the s"]).ok(), "ok\n");
    assert_eq!(home.pipe("more\n", &["chat", "--continue"]).ok(), "ok\n");
    assert_eq!(home.json(&["sessions", "show", &key])["messageCount"], 6);
}

#[test]
fn show_pages_backwards() {
    let (home, _model) = agreeable();
    home.pipe("one\ntwo\n", &[]).ok();
    let last = home.json(&["sessions", "show", "one", "-n", "2"]);
    assert_eq!((column(&last["messages"], "text"), &last["hasMore"]), (vec!["two", "ok"], &json!(true)));
    let first = home.json(&["sessions", "show", "one", "-n", "2", "--before", &last["messages"][0]["id"].to_string()]);
    assert_eq!((column(&first["messages"], "text"), &first["hasMore"]), (vec!["one", "ok"], &json!(false)));
}

#[test]
fn search_takes_any_text_literally() {
    let (home, _model) = agreeable();
    let said = ["fix foo-bar in a.rs", "请修复数据库连接", "go to 5% \"NEAR\" OR not", "foo bar"];
    said.iter().for_each(|message| drop(home.say(message)));
    for (query, found) in [
        ("foo-bar", 0),
        ("A.RS", 0),
        ("数据库", 1),
        ("连接", 1),
        ("go", 2),
        ("5%", 2),
        ("\"near\" OR", 2),
        ("foo in", 0),
    ] {
        assert_eq!(titles(&home, &["search", query]), [said[found]], "{query}");
    }
    assert_eq!(titles(&home, &["search", "bar", "foo"]), [said[3], said[0]]);
    for query in ["_", "\\", "f*", "(foo", "text:foo"] {
        assert!(titles(&home, &["search", query]).is_empty(), "{query}");
    }
    assert_error(&home.error(&["sessions", "search", " "]), (2, "INVALID_ARGUMENT"), &["1 to 64 words"]);
}

#[test]
fn a_fork_goes_its_own_way() {
    let (home, model) = agreeable();
    home.pipe("one\ntwo\n", &[]).ok();
    let through = home.transcript("one")[1]["id"].to_string();
    let fork = home.json(&["sessions", "fork", "one", "--through", &through, "--name", "branch"]);
    assert_eq!(fork["parentKey"], home.json(&["sessions", "show", "one"])["key"]);
    home.json(&["sessions", "model", "branch", "other"]);
    assert_eq!(home.json(&["agent", "-s", "branch", "-m", "three"])["model"], "other");
    assert_eq!(sent_by(&model, "assistant"), ["ok"]);
    assert_eq!(column(&home.transcript("branch"), "text"), ["one", "ok", "three", "ok"]);
    assert_eq!(column(&home.transcript("one"), "text"), ["one", "ok", "two", "ok"]);
    home.json(&["sessions", "model", "branch", ""]);
    assert_eq!(home.json(&["sessions", "status", "branch"])["nextModel"], "mock");
}

#[test]
fn a_reset_keeps_the_key_and_the_old_transcript() {
    let (home, model) = agreeable();
    let key = home.say("old topic");
    let kept = home.json(&["reset", "--key", &key])["previousKey"].take();
    home.json(&["agent", "-s", &key, "-m", "new topic"]);
    assert_eq!(column(&sent(&model), "role"), ["system", "user"]);
    assert_eq!(column(&home.transcript(text(&kept)), "text"), ["old topic", "ok"]);
    assert_eq!(titles(&home, &["list"]), ["new topic", "old topic (before reset)"]);
}

#[test]
fn exports_hold_the_tool_calls() {
    let (home, _model) = scripted([read("a.md"), Step::text("done")]);
    home.write("a.md", "```\nfenced\n```\n");
    let key = home.say("go");
    let markdown = home.run(&["sessions", "export", "go", "-o", "-"]).ok();
    assert_holds(&markdown, &["# go\n", "**Call: read_file**", r#"{"path":"a.md"}"#, "\n````\n", "fenced", "done"]);
    home.json(&["sessions", "export", "go", "--format", "json"]);
    let exported = fs::read(home.workspace().join(format!("{key}.json"))).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&exported).unwrap(), home.json(&["sessions", "show", "go"]));
}

#[test]
fn deleting_needs_a_yes_and_leaves_nothing_to_find() {
    let (home, _model) = agreeable();
    ["first topic", "second topic"].iter().for_each(|message| drop(home.say(message)));
    assert_error(&home.error(&["sessions", "delete", "first"]), (2, "CONFIRMATION_REQUIRED"), &["2 messages", "-y"]);
    assert_holds(&home.in_terminal(&["sessions", "delete", "first"], &[("[y/N] ", "")]), &["nothing was changed"]);
    assert_holds(&home.in_terminal(&["sessions", "delete", "first"], &[("[y/N] ", "y")]), &["Deleted"]);
    assert_eq!(titles(&home, &["search", "topic"]), ["second topic"]);
    home.json(&["sessions", "delete", "second", "-y"]);
    assert!(titles(&home, &["list"]).is_empty());
}

#[test]
fn the_key_that_chat_gives_a_program_can_be_used() {
    let home = crate::home::Home::new();
    let opened = home.json(&["chat"]);
    assert_eq!(home.json(&["sessions", "show", opened["key"].as_str().unwrap()])["key"], opened["key"]);
}
