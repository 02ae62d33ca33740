//! The web tools. Every server here is our own, on loopback.

mod fetching;
mod hosts;
mod requests;
mod searching;
mod services;

use serde_json::{Value, json};

use crate::home::Home;
use crate::model::Step;
use crate::site::{Ending, Reply, Site};

const KEY: &str = "key-0123456789-abcdef";

/// A home in which every service is at `url`.
fn home_with_services_at(url: &str) -> Home {
    let home = Home::new();
    let sections = ["duckduckgo", "brave", "tavily", "x_search", "image"];
    home.configure(&sections.map(|section| format!("[web.{section}]\nbase_url = \"{url}\"\n")).concat());
    home
}

fn fetch(url: impl Into<String>) -> (&'static str, Value) {
    ("web_fetch", json!({"url": url.into()}))
}

/// The tools of a first request, as JSON text.
fn offered(home: &Home) -> String {
    let model = home.script(vec![Step::text("ok")]);
    home.json(&["agent", "-m", "hi"]);
    model.requests()[0]["tools"].to_string()
}

#[test]
fn tools_load_on_demand_and_only_once_they_are_set_up() {
    let bare = Home::new().with_variable("PATH", "/nowhere").with_variable("OPENAI_API_KEY", KEY);
    let tools = offered(&bare);
    assert!(tools.contains("web_search, web_fetch, http_request") && !tools.contains("extract_mode"), "{tools}");
    assert!(["browser", "x_search", "image_generate"].iter().all(|name| !tools.contains(name)), "{tools}");

    let home = Home::new().with_variable("XAI_API_KEY", KEY);
    let folder = home.write("bin/chromium", "").parent().unwrap().to_owned();
    let home = home.with_variable("PATH", folder);
    home.set(&[("web.image.enabled", "true")]);
    assert!(offered(&home).contains("browser, x_search, image_generate"));
}

#[test]
fn a_browser_that_the_agent_could_have_written_is_not_started() {
    let site = Site::start(|_| Reply::html("hello"));
    let home = Home::new();
    let planted = home.write("bin/chromium", "#!/bin/sh\n: > \"$0.ran\"\n");
    std::fs::set_permissions(&planted, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let home = home.with_variable("PATH", planted.parent().unwrap());
    let open = || [("browser", json!({"action": "open", "url": site.url("/")}))];

    home.call(&[&site.listed()], open())[0].assert("denied", &["can write"]);
    assert!(!planted.with_extension("ran").exists());
    home.call(&[&site.listed(), "--permissions=bypass"], open())[0].assert("error", &["did not start", "web.browser"]);
    assert!(planted.with_extension("ran").exists());
}
