//! Secrets stay out of what is shown, stored and sent.

use super::*;

const SECRET: &str = "sk-live-Zq8Lw3Xv9Rt5Yp2Mn7Kd4";

/// The logs, the database and its write-ahead log.
fn records(home: &Home) -> String {
    let data = home.root().join("data");
    let logs = fs::read_dir(data.join("logs")).into_iter().flatten().map(|file| file.unwrap().path());
    let files = logs.chain([data.join("agentos.db"), data.join("agentos.db-wal")]);
    files.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).collect()
}

#[track_caller]
fn assert_clean(text: &str) {
    assert!(!text.contains(&SECRET[8..24]), "{text}");
}

#[test]
fn a_secret_typed_in_the_wrong_place_is_never_repeated() {
    let (home, _model) = agreeable();
    for line in [
        "env set MY_KEY=$",
        "env set MY_KEY=$ --value x",
        "env set MY_KEY $",
        "env set $ --value MY_KEY",
        "env get MY_KEY=$",
        "env unset $",
        "env import $",
        "config set llm.api_key=$",
        "config set llm.api_key=$ x",
        "config set llm.api_key = $",
        "config set $ llm.api_key",
        "config set llm.apikey $",
        "config set llm.max_tokens $",
        "config set llm.provider $",
        "config set llm.api_key_env $",
        "config set llm.base_url http://me:$@localhost",
        "config get llm.api_key=$",
        "config unset llm.api_key=$",
        "onboard --api-key-env $",
        "onboard $",
        "onboard --provider nobody --api-key $",
        "models list --provider nobody --base-url http://localhost/?key=$",
    ] {
        let line = line.replace('$', SECRET);
        let (status, error) = home.error(&line.split(' ').collect::<Vec<_>>());
        assert_eq!(status, 2, "{line}");
        assert_clean(&error.to_string());
    }
    home.json(&["config", "set", "llm.model", SECRET]);
    assert_clean(&records(&home));
}

#[test]
fn settings_are_shown_and_audited_without_their_secrets() {
    let home = Home::new().with_variable("MY_TOKEN", SECRET);
    for (key, value) in [
        ("llm.api_key", "$-a"),
        ("llm.proxy", "me:$@localhost:1"),
        ("llm.base_url", "http://localhost:1/v1?key=$"),
        ("llm.model", "plain-model"),
    ] {
        assert_clean(&home.run(&["config", "set", key, &value.replace('$', SECRET)]).ok());
    }
    home.json(&["config", "set", "local_servers.vllm", "http://localhost:1/${MY_TOKEN}"]);
    assert_clean(&(home.run(&["config", "get"]).ok() + &records(&home)));
    assert_holds(&home.run(&["audit"]).ok(), &["config set ok key=llm.model value=plain-model"]);
    home.configure("log_level = \"${MY_TOKEN}\"");
    assert_error(&home.error(&["config", "get"]), (2, "INVALID_CONFIG"), &["[secret:MY_TOKEN]"]);
}

#[test]
fn the_model_and_the_records_get_a_mask_that_cannot_be_written_back() {
    let write_back = Step::call("write_file", json!({"path": "app.env", "content": "KEY=[secret:MY_KEY]\nB=2\n"}));
    let quoting = Step::http_error(400, format!("bad key {SECRET}"));
    let (home, model) = scripted([read("app.env"), shell("cat app.env"), write_back, quoting]);
    home.json(&["config", "set", "log_level", "debug"]);
    home.json(&["env", "set", "MY_KEY", "--value", SECRET]);
    home.json(&["config", "set", "llm.api_key_env", "MY_KEY"]);
    let content = format!("KEY={SECRET}\nTOKEN=get()\n");
    let file = home.write("app.env", &content);
    home.write("AGENTS.md", &content);
    let ran = home.pipe(&content, &["agent", "--events", "--permissions", "bypass", "-f", "app.env", "-m", &content]);
    assert_holds(&ran.stderr, &["bad key"]);

    let results = sent_by(&model, "tool");
    results[..2].iter().for_each(|result| assert_holds(result, &["KEY=[secret:MY_KEY]", "TOKEN=get()"]));
    assert_holds(&results[2], &["would destroy the real value"]);
    assert_eq!(fs::read_to_string(file).unwrap(), content);
    assert_clean(&[ran.stdout, ran.stderr, json!(model.requests()).to_string(), records(&home)].concat());
}

#[test]
fn an_export_masks_what_became_a_secret_later() {
    let (home, _model) = agreeable();
    let key = home.say(&format!("my key is {SECRET}"));
    home.json(&["env", "set", "MY_KEY", "--value", SECRET]);
    for format in ["md", "json"] {
        assert_clean(&home.run(&["sessions", "export", &key, "--format", format, "-o", "-"]).ok());
    }
}

#[test]
fn an_artifact_is_masked_even_with_a_byte_that_is_not_text() {
    let (home, _model) = scripted([Step::call("publish_artifact", json!({"path": "notes.txt"})), Step::text("ok")]);
    home.json(&["env", "set", "MY_API_KEY", "--value", "hunter2-hunter2-hunter2"]);
    home.write("notes.txt", b"k=hunter2-hunter2-hunter2\n\xff");
    let shown = home.run(&["agent", "-m", "go", "--events"]).ok() + &home.run(&["artifacts", "show", "1"]).ok();
    assert!(shown.contains("[secret:MY_API_KEY]") && !shown.contains("hunter2"), "{shown}");
}
