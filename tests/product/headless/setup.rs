//! From a fresh home to a model that answers.

use super::*;

const KEY: &str = "key-0123456789abcdefghij";

#[test]
fn a_key_in_the_environment_is_a_whole_set_up() {
    let home = Home::new();
    assert_error(&home.error(&["-q", "go"]), (2, "NOT_CONFIGURED"), &["agentos onboard", "ANTHROPIC_API_KEY"]);
    assert_error(&home.error(&["onboard"]), (2, "NOT_CONFIGURED"), &["no local model server", "--base-url"]);
    home.json(&["chat", "--title", "first"]);
    fs::remove_file(home.root().join("config.toml")).unwrap();
    let status = home.with_variable("OPENAI_API_KEY", KEY).json(&["sessions", "status", "first"]);
    assert_eq!((&status["provider"], &status["problem"]), (&json!("openai"), &Value::Null));
}

#[test]
fn a_local_server_is_found_proved_and_saved() {
    let (home, model) = (Home::new(), MockModel::answering(|_| Step::text("ready")));
    home.json(&["config", "set", "local_servers.llama_cpp", &model.url()]);
    assert_eq!(column(&home.json(&["onboard", "scan"])["servers"], "provider"), ["llama_cpp"]);
    let expected = json!({"status": "ok", "provider": "llama_cpp", "model": "mock", "keyVariable": null});
    assert_eq!((home.json(&["onboard"]), model.requests().len()), (expected, 1));
    assert_eq!(home.json(&["-q", "go"])["usage"]["costUsd"], 0);

    // A provider that was chosen is never swapped for the local one.
    home.json(&["config", "unset", "llm.base_url"]);
    home.json(&["config", "set", "llm.provider", "anthropic"]);
    assert_error(&home.error(&["onboard"]), (2, "NOT_CONFIGURED"), &["ANTHROPIC_API_KEY"]);
}

#[test]
fn a_key_is_saved_only_once_it_works_and_goes_only_to_its_own_server() {
    let first = MockModel::start(vec![Step::http_error(401, "no"), Step::text("a"), Step::text("b"), Step::text("c")]);
    let (home, url) = (Home::new(), first.url());
    let before = home.config_text();
    let onboard = ["onboard", "--json", "--provider", "anthropic-compatible", "--base-url", &url, "--api-key-stdin"];
    assert_error(&home.pipe("\n", &onboard).error(), (2, "INVALID_ARGUMENT"), &["key is empty"]);
    assert_error(&home.pipe(KEY, &onboard).error(), (1, "PROVIDER_AUTH"), &[]);
    assert!(home.config_text() == before && !home.root().join("data/.env").exists());

    assert_eq!(home.pipe(KEY, &onboard).json()["keyVariable"], "LLM_API_KEY");
    assert!(!home.config_text().contains(KEY));
    assert_eq!(home.json(&["onboard", "--base-url", &url])["provider"], "anthropic-compatible");
    assert_eq!(home.json(&["-q", "go"])["text"], "c");
    assert_eq!(first.heads().last().unwrap().header("x-api-key"), Some(KEY));

    let second = MockModel::answering(|_| Step::text("ready"));
    assert_eq!(home.json(&["onboard", "--base-url", &second.url()])["provider"], "openai-compatible");
    home.say("go");
    assert!(!format!("{:?}", second.heads()).contains(KEY));
}

#[test]
fn one_of_many_models_must_be_named() {
    let two = || Step::raw(r#"{"data":[{"id":"small"},{"id":"large"}]}"#);
    let model = MockModel::answering(|_| Step::text("ready")).listing(vec![two(), two()]);
    let (home, url) = (Home::new(), model.url());
    assert_eq!(column(&home.json(&["models", "list", "--base-url", &url])["models"], "id"), ["small", "large"]);
    assert_error(&home.error(&["onboard", "--base-url", &url]), (2, "INVALID_ARGUMENT"), &["--model", "small, large"]);
    home.json(&["onboard", "--base-url", &url, "--model", "large", "--config", "new.toml"]);
    assert_eq!(home.json(&["-q", "go", "--config", "new.toml"])["model"], "large");
}
