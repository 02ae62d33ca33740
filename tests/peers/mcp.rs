//! The MCP project's own servers and its conformance suite, against the real binary.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::home::{Home, Ran};
use crate::model::{MockModel, Step};
use crate::peer;

/// A home with the peers' Node.js first on its PATH.
fn home(model: &MockModel) -> Home {
    let path =
        format!("{0}/node_modules/.bin:{0}/node/bin:{1}", peer("AGENTOS_PEER_MCP"), std::env::var("PATH").unwrap());
    let home = Home::with_model(model).with_variable("PATH", path);
    home.json(&["config", "set", "mcp.wait_seconds", "30"]);
    home
}

/// Adds a server as `peer`, runs a turn of `calls`, and returns its protocol and what the model was told.
fn exchange(server: &[&str], flags: &[&str], calls: &[(&str, Value)]) -> (Value, Vec<String>) {
    let steps = calls.iter().map(|(name, arguments)| Step::call(&format!("peer__{name}"), arguments.clone()));
    let model = MockModel::start(steps.chain([Step::text("done")]).collect());
    let home = home(&model);
    home.json(&[&["mcp", "add", "peer", "--allow", "*", "--"], server].concat());
    let checked = home.json(&["mcp", "doctor"])["servers"][0].take();
    assert_eq!(checked["leftOut"], json!([]));
    home.json(&[&["agent", "-m", "go"], flags].concat());
    let messages = model.requests().pop().unwrap()["messages"].take();
    let results = messages.as_array().unwrap().iter().filter(|message| message["role"] == "tool");
    (checked["protocol"].clone(), results.map(|result| result["content"].as_str().unwrap().into()).collect())
}

#[test]
fn the_everything_server_works_on_both_transports() {
    let cases = [
        ("echo", json!({"message": "héllo"}), "Echo: héllo"),
        ("get-sum", json!({"a": 2, "b": 3}), "is 5"),
        ("get-sum", json!({"a": "two"}), "Error: the tool failed"),
        ("get-tiny-image", json!({}), ".png]"),
        ("get-structured-content", json!({"location": "Chicago"}), "temperature"),
        ("get-resource-links", json!({"count": 1}), "[link to "),
        ("get-resource-reference", json!({}), "plaintext resource"),
        ("toggle-simulated-logging", json!({}), "Started"),
        ("trigger-long-running-operation", json!({"duration": 1, "steps": 4}), "completed"),
        ("trigger-elicitation-request", json!({}), "which was declined"),
    ];
    let calls = cases.clone().map(|(name, arguments, _)| (name, arguments));
    for server in [&["mcp-server-everything", "stdio"][..], &[&peer("AGENTOS_PEER_MCP_EVERYTHING")]] {
        let (protocol, results) = exchange(server, &[], &calls);
        assert_eq!((protocol, results.len()), (json!("2025-11-25"), cases.len()));
        results.iter().zip(&cases).for_each(|(result, (.., part))| assert!(result.contains(part), "{result}"));
    }
}

#[test]
fn the_newest_revision_works_on_both_transports_and_can_ask_for_input() {
    for server in
        [&["node", &format!("{}/modern.mjs", peer("AGENTOS_PEER_MCP"))][..], &[&peer("AGENTOS_PEER_MCP_MODERN")]]
    {
        for (permissions, expected) in [("full", "slow deploy to test"), ("restricted", "no deploy to test")] {
            let (protocol, results) =
                exchange(server, &["--permissions", permissions], &[("deploy", json!({"to": "test"}))]);
            assert!(protocol == "2026-07-28" && results[0].contains(expected), "{protocol}: {results:?}");
        }
    }
}

#[test]
fn the_newest_revision_tells_of_new_tools() {
    let model = MockModel::start(vec![Step::call("peer__grow", json!({})), Step::text("done")]);
    let home = home(&model);
    home.json(&[
        "mcp",
        "add",
        "peer",
        "--allow",
        "*",
        "--",
        "node",
        &format!("{}/modern.mjs", peer("AGENTOS_PEER_MCP")),
    ]);
    let mut chat = home.command(&["chat"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(chat.stdout.take().unwrap()).lines().map(Result::unwrap);
    writeln!(chat.stdin.as_ref().unwrap(), "go").unwrap();
    let has_grown = (0..100).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        writeln!(chat.stdin.as_ref().unwrap(), "/mcp inspect peer --json").unwrap();
        lines.find(|line| line.starts_with('{')).unwrap().contains("peer__grown")
    });
    assert!(chat.wait().unwrap().success() && has_grown);
}

fn conformance(arguments: &[&str]) -> Ran {
    // The model calls the server's first tool once.
    let model = MockModel::answering(|request| {
        let mut names =
            request["tools"].as_array().unwrap().iter().filter_map(|tool| tool["function"]["name"].as_str());
        let is_asked = request["messages"].as_array().unwrap().last().unwrap()["role"] == "user";
        let tool = names.find(|name| is_asked && name.starts_with("peer__"));
        tool.map_or(Step::text("done"), |name| Step::call(name, json!({"a": 2, "b": 3})))
    });
    let home = home(&model)
        .with_variable("AGENTOS", env!("CARGO_BIN_EXE_agentos"))
        .with_variable("BROWSER", "node -e 'fetch(process.argv[1])'")
        .with_variable("NODE_OPTIONS", format!("--import={}/loopback.mjs", peer("AGENTOS_PEER_MCP")));
    let mut suite = Command::new("conformance");
    suite.args(arguments).env_clear().envs(home.environment()).current_dir(home.workspace());
    suite.output().unwrap().into()
}

#[test]
fn the_conformance_suite_passes_in_client_mode() {
    let listing = conformance(&["list", "--client"]).ok();
    let scenarios = listing.lines().filter_map(|line| line.trim().strip_prefix("- ")?.split(' ').next());
    let scenarios: Vec<_> = scenarios.collect();
    assert_eq!(scenarios.len(), 26, "{listing}");
    let client = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/peers/mcp/client");
    let failure = |scenario| {
        let ran = conformance(&["client", "--command", client, "--scenario", scenario]);
        let has_passed = ran.status == Some(0) && ran.stderr.contains("0 failed, 0 warnings");
        (!has_passed).then(|| format!("{scenario}:\n{}{}", ran.stdout, ran.stderr))
    };
    let failures: Vec<_> = scenarios.into_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
