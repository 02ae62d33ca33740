//! `x_search` and `image_generate`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0";

fn bodies(site: &Site) -> Vec<Value> {
    site.seen().iter().map(|seen| serde_json::from_str(&seen.body).unwrap()).collect()
}

#[test]
fn x_is_searched_with_checked_filters_and_an_answer_without_sources_is_flagged() {
    let site = Site::start(|request| {
        let notes = if request.body.contains("rust") {
            json!([{"type": "url_citation", "url": "https://x.test/1"}])
        } else {
            json!([])
        };
        let message = json!({"type": "message", "content": [{"type": "output_text", "text": format!("Liked. {KEY}"), "annotations": notes}]});
        Reply::json(&json!({"output": [{"type": "custom_tool_call"}, message]}))
    });
    let home = home_with_services_at(&site.url("/v1")).with_variable("GROK", KEY);
    home.set(&[("web.x_search.api_key_env", "GROK"), ("web.x_search.reasoning_effort", "low")]);
    let calls = [
        json!({"query": "rust", "allowed_x_handles": ["@rustlang"], "from_date": "2026-01-31"}),
        json!({"query": "other"}),
        json!({"query": "a", "allowed_x_handles": ["a"], "excluded_x_handles": ["b"]}),
        json!({"query": "a", "to_date": "2026-02-30"}),
    ];
    let [cited, uncited, both, date] = home.call(&[], calls.map(|arguments| ("x_search", arguments)));
    cited.assert("ok", &["Liked. [secret:GROK]\n\nhttps://x.test/1\n</untrusted>"]);
    uncited.assert("ok", &["No post is cited"]);
    both.assert("error", &["give one list"]);
    date.assert("error", &["not a date"]);

    let (seen, sent) = (site.seen(), bodies(&site));
    assert!(seen.len() == 2 && seen[0].target == "/v1/responses" && seen[0].headers.contains(KEY), "{seen:?}");
    assert_eq!(
        sent[0]["tools"],
        json!([{"type": "x_search", "allowed_x_handles": ["rustlang"], "from_date": "2026-01-31"}])
    );
    assert_eq!(sent[0]["reasoning"]["effort"], "low");
}

#[test]
fn a_picture_is_paid_for_only_when_it_can_be_kept() {
    let site = Site::start(|request| match request.body.contains("junk") {
        true => Reply::json(&json!({"data": [{"b64_json": BASE64_STANDARD.encode("#!/bin/sh")}]})),
        false => Reply::json(&json!({"data": [{"b64_json": BASE64_STANDARD.encode(PNG)}]})),
    });
    let home = home_with_services_at(&site.url("/v1"));
    home.set(&[("web.image.enabled", "true")]);
    let draw = |arguments| ("image_generate", arguments);
    home.call(&[], [draw(json!({"prompt": "a fox"}))])[0].assert("error", &["env set OPENAI_API_KEY"]);

    let home = home.with_variable("OPENAI_API_KEY", KEY);
    home.call(&["--mode=read-only"], [draw(json!({"prompt": "a fox"}))])[0].assert("denied", &["read-only"]);
    let calls = [
        json!({"prompt": "a fox", "path": "art/fox.png", "size": "1024x1024"}),
        json!({"prompt": "a hen", "path": "art/fox.png"}),
        json!({"prompt": "a hen", "model": "other"}),
        json!({"prompt": "junk", "path": "junk.png"}),
    ];
    let [fox, again, hen, junk] = home.call(&[], calls.map(draw));
    fox.assert("ok", &["art/fox.png", "PNG"]);
    again.assert("error", &["left alone"]);
    hen.assert("ok", &["to image-20"]);
    junk.assert("error", &["web.image.base_url"]);
    assert_eq!(std::fs::read(home.workspace().join("art/fox.png")).unwrap(), PNG);
    assert!(!home.workspace().join("junk.png").exists());
    let sent = bodies(&site);
    assert_eq!(sent[0], json!({"model": "gpt-image-1", "prompt": "a fox", "size": "1024x1024"}));
    assert_eq!((sent.len(), &sent[1]["response_format"]), (3, &json!("b64_json")));
}
