//! `web_search` and the `search` verbs.

use agentos::command::parse::slash_words;

use super::*;

const QUERY: &str = "c++ & 正";
const ENCODED: &str = "q=c%2B%2B+%26+%E6%AD%A3";

const DUCKDUCKGO: &str = r#"<div class="results">
  <div class="result result--ad"><a class="result__a" href="https://ad.test/">Buy</a></div>
  <div class="result web-result"><h2><a class="result__a" href="//a.test/l/?uddg=https%3A%2F%2Fone.test%2F&amp;rut=1">One</a></h2>
    <a class="result__snippet">Fish <b>&amp;</b> chips</a></div>
  <div class="result"><a class="result__a" href="javascript:void(0)">Script</a></div>
  <div class="result"><a class="result__a" href="https://two.test/">Two</a></div></div>"#;

/// All four providers, each finding the same.
fn providers() -> Site {
    Site::start(|request| {
        let results = |field: &str, snippet| {
            let first = json!({"title": "One", "url": "https://one.test/", field: snippet});
            json!([first, first, {"title": "Two", "url": "https://two.test/", field: null}])
        };
        match request.target.split('?').next().unwrap() {
            "/html/" => Reply::html(DUCKDUCKGO),
            "/res/v1/web/search" => Reply::json(
                &json!({"type": "search", "web": {"results": results("description", "Fish <strong>&amp;</strong> chips")}}),
            ),
            _ => Reply::json(&json!({"results": results("content", "Fish &\x1b[2J\nchips")})),
        }
    })
}

#[test]
fn each_provider_is_configured_asked_and_read_in_its_own_way() {
    let site = providers();
    let (home, sub_path) = (home_with_services_at(&site.url("")), site.url("/sx/"));
    let tavily_body = json!({"query": QUERY, "max_results": 5}).to_string();
    let cases = [
        (vec!["duckduckgo"], "POST /html/".to_owned(), ENCODED, "x-www-form-urlencoded".into()),
        (
            vec!["brave", "--api-key", KEY],
            format!("GET /res/v1/web/search?{ENCODED}&count=5"),
            "",
            format!("x-subscription-token: {KEY}"),
        ),
        (vec!["tavily", "--api-key", KEY], "POST /search".into(), &tavily_body, format!("authorization: bearer {KEY}")),
        (
            vec!["searxng", "--base-url", &sub_path],
            format!("GET /sx/search?{ENCODED}&format=json"),
            "",
            "agentos/".into(),
        ),
    ];
    let expected = json!([
        {"title": "One", "url": "https://one.test/", "snippet": "Fish & chips"},
        {"title": "Two", "url": "https://two.test/", "snippet": ""},
    ]);
    for (setup, line, body, header) in cases {
        let status = home.json(&[&["search", "configure"], &setup[..]].concat());
        assert_eq!(
            [&status["id"], &status["active"], &status["ready"]],
            [&json!(setup[0]), &json!(true), &json!(true)]
        );
        assert_eq!(
            home.json(&["search", "query", QUERY]),
            json!({"query": QUERY, "provider": setup[0], "results": expected})
        );
        let seen = site.seen().pop().unwrap();
        assert_eq!((format!("{} {}", seen.method, seen.target), seen.body.as_str()), (line, body));
        assert!(seen.headers.contains(&header), "{seen:?}");
    }
    let config = std::fs::read_to_string(home.root().join("config.toml")).unwrap();
    assert!(!config.contains(KEY) && !home.json(&["audit"]).to_string().contains(KEY));
    assert_eq!(home.json(&["env", "list", "--category=search"])["variables"][1]["source"], "file");
    assert_eq!(home.run(&["search", "query", "a", "b", "--limit=1"]).ok(), "One\nhttps://one.test/\nFish & chips\n");
}

#[test]
fn the_agent_searches_unasked_only_with_a_provider_that_the_operator_chose() {
    let site = providers();
    let home = home_with_services_at(&site.url(""));
    let search = || [("web_search", json!({"query": "fish", "max_results": 1}))];
    home.call(&[], search())[0].assert("denied", &["agentos search configure duckduckgo"]);
    assert!(site.seen().is_empty());

    home.json(&["search", "configure", "duckduckgo"]);
    let [found] = home.call(&[], search());
    found.assert("ok", &["<untrusted source=\"DuckDuckGo\"", "1. One\nhttps://one.test/\nFish & chips\n</untrusted>"]);
    for command in ["search configure searxng", "search query fish"] {
        home.call(&[], [("agentos", json!({"command": command}))])[0].assert("denied", &["operator only"]);
    }
}

#[test]
fn a_provider_that_could_not_search_is_not_chosen() {
    let home = Home::new();
    let before = std::fs::read(home.root().join("config.toml")).unwrap();
    for (line, code, words) in [
        ("configure brave", "NOT_CONFIGURED", "env set BRAVE_SEARCH_API_KEY"),
        ("configure searxng", "NOT_CONFIGURED", "--base-url"),
        ("configure searxng --base-url localhost:8080", "INVALID_CONFIG", "web.searxng.base_url"),
        ("configure tavily --api-key-env sk-secret", "INVALID_CONFIG", "not the name of a variable"),
        ("configure tavily --api-key k --max-results 0", "INVALID_ARGUMENT", "1 to 20"),
        ("configure duckduckgo --api-key k", "INVALID_ARGUMENT", "takes no key"),
        ("status brav", "INVALID_ARGUMENT", "brave"),
    ] {
        let (status, error) = home.error(&["search"].into_iter().chain(line.split(' ')).collect::<Vec<_>>());
        assert!(status == 2 && error["code"] == code && error.to_string().contains(words), "{line}: {error}");
    }
    assert_eq!(std::fs::read(home.root().join("config.toml")).unwrap(), before);
    let listed = home.json(&["search", "list"]);
    let column = |name| listed["providers"].as_array().unwrap().iter().map(|row| row[name] == true).collect::<Vec<_>>();
    assert_eq!([column("active"), column("ready")], [[true, false, false, false]; 2]);
}

#[test]
fn a_failure_is_never_taken_for_an_empty_result() {
    let json = |status, body: Value| (status, body.to_string());
    for (provider, (status, body), expected) in [
        ("duckduckgo", (200, "<div class=no-results>".into()), "\"results\":[]"),
        ("duckduckgo", (202, "<div class=anomaly-modal__title>".into()), "proof that a person"),
        ("duckduckgo", (200, "<h1>Sign in to the Wi-Fi".into()), "web.duckduckgo.base_url"),
        ("brave", json(200, json!({"type": "search"})), "\"results\":[]"),
        ("brave", json(422, json!({"error": {"detail": format!("Bad token {KEY}")}})), "check the key in BRAVE"),
        ("brave", json(200, json!([])), "not what Brave Search sends"),
        ("tavily", json(432, json!({"detail": {"error": "Plan used up"}})), "PROVIDER_QUOTA"),
        ("tavily", json(307, json!({})), "HTTP 307"),
        ("searxng", (403, String::new()), "search.formats"),
        ("searxng", json(200, json!({"results": [], "unresponsive_engines": [["a", "timeout"]]})), "did not answer"),
    ] {
        let site = Site::start(move |_| Reply::html(&body).status(status).header("location", "/elsewhere"));
        let home = home_with_services_at(&site.url(""));
        let home = home.with_variable("BRAVE_SEARCH_API_KEY", KEY).with_variable("TAVILY_API_KEY", KEY);
        home.set(&[("web.searxng.base_url", &site.url(""))]);
        let ran = home.run(&["search", "query", "fish", "--provider", provider, "--json"]);
        let said = ran.stdout.replace([' ', '\n'], "") + &ran.stderr;
        assert!(said.contains(expected) && !said.contains(KEY) && site.seen().len() == 1, "{provider}: {said}");
    }
}

#[test]
fn slash_search_finds_sessions_unless_a_verb_follows() {
    let words = |line| slash_words(line, "key").unwrap().join("|");
    assert_eq!(words("search failed deploy"), "sessions|search|--|failed deploy");
    assert_eq!(words("search status brave"), "search|status|brave");
    assert_eq!(words("sessions search status"), "sessions|search|status");
    assert_eq!(words("web what's new"), "search|query|--|what's new");
}
