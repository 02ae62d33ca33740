//! Streamable HTTP, and logging in.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// Follows redirects, as a browser does.
const VISIT: &str = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])";

pub(super) struct Remote {
    server: Scripted,
    url: String,
    process: Child,
}

impl Remote {
    /// Adds it as `s`, with all its tools allowed.
    pub(super) fn start(home: &Home, traits: &[&str], flags: &[&str]) -> Self {
        let server = Scripted::new(home, "s");
        let mut python = std::process::Command::new("python3");
        python.args([SCRIPT, "http"]).arg(&server.0).args(traits).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = python.spawn().unwrap();
        let url = await_line(&mut process.stdout, "/mcp");
        home.json(&[&["mcp", "add", "s", &url, "--allow", "*"], flags].concat());
        Self { server, url, process }
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.process.wait().ok();
    }
}

#[test]
fn a_lost_session_is_renewed_and_a_failed_call_is_not_repeated() {
    let (home, model) = calling([json!({"act": "forget"}), json!({}), json!({"act": "break"})]);
    let proxy = home.dead_url();
    let home = home.with_variable("KEY", "k1").with_variable("http_proxy", proxy);
    let Remote { server, .. } = &Remote::start(&home, &[], &["-H", "Authorization: Bearer ${KEY}"]);
    assert_eq!(home.statuses(&[]), ["ok", "ok", "error"]);
    assert_holds(&sent_by(&model, "tool")[2], &["500", "not repeated"]);
    assert_eq!(column(&server.received("tools/call").into(), "key"), ["Bearer k1"; 3]);
    assert_eq!((server.received("initialize").len(), server.received("DELETE").len()), (2, 1));
}

#[test]
fn a_redirect_to_another_origin_is_not_followed() {
    let home = Home::new();
    let remote = Remote::start(&home, &[], &[]);
    home.json(&["mcp", "add", "moved", &remote.url.replace("/mcp", "/moved")]);
    home.json(&["mcp", "add", "dead", &home.dead_url()]);
    assert_error(&home.error(&["mcp", "inspect", "moved"]), (1, "MCP_SERVER"), &["307"]);
    assert_error(&home.error(&["mcp", "inspect", "dead"]), (1, "MCP_SERVER"), &["cannot be reached", "refused"]);
    assert!(remote.server.lines("received").is_empty());
}

#[test]
fn a_login_in_the_browser_is_kept_refreshed_and_bound_to_its_address() {
    let (home, _model) = calling([json!({})]);
    let home = home.with_variable("BROWSER", format!("python3 -c '{VISIT}'"));
    let Remote { server, url, .. } = &Remote::start(&home, &["oauth"], &[]);
    assert_error(&home.error(&["mcp", "inspect", "s"]), (1, "MCP_LOGIN"), &["agentos mcp login s"]);
    assert_eq!(home.json(&["mcp", "login", "s"]), json!({"name": "s", "loginUrl": null}));
    for _ in 0..3 {
        assert_eq!(home.statuses(&[]), ["ok"]);
        fs::write(server.0.join("expired"), "").unwrap();
    }
    let keys = Value::from(server.received("tools/call"));
    assert_eq!(column(&keys, "key"), ["Bearer access-1", "Bearer access-2", "Bearer access-3"]);
    let folder = fs::read_dir(home.root().join("data/mcp/s")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(folder.join("tokens.json").metadata().unwrap().permissions().mode() & 0o077, 0);

    let config = home.config_text();
    fs::write(home.root().join("config.toml"), config.replace(url, &format!("{url}2"))).unwrap();
    assert_error(&home.error(&["mcp", "inspect", "s"]), (1, "MCP_LOGIN"), &[]);
    fs::write(home.root().join("config.toml"), config).unwrap();
    home.json(&["mcp", "inspect", "s"]);
    home.json(&["mcp", "logout", "s"]);
    assert_error(&home.error(&["mcp", "inspect", "s"]), (1, "MCP_LOGIN"), &[]);
}

#[test]
fn without_a_browser_the_address_is_printed_and_the_redirect_pasted() {
    let home = Home::new();
    let remote = Remote::start(&home, &["oauth"], &[]);
    let finish = |redirect: &str| home.run(&["mcp", "login", "s", "--json", "--redirect", redirect]);
    assert_error(&finish("x").error(), (2, "INVALID_ARGUMENT"), &["no login is waiting"]);
    let shown = home.run(&["mcp", "login", "s"]).ok();
    let address = shown.lines().find(|line| line.starts_with("http://127.0.0.1")).unwrap();
    let stay = "import http.client, sys; c = http.client.HTTPConnection(sys.argv[1].split('/')[2]); \
        c.request('GET', '/' + sys.argv[1].split('/', 3)[3]); c.getresponse()";
    assert!(std::process::Command::new("python3").args(["-c", stay, address]).status().unwrap().success());
    let redirect = fs::read_to_string(remote.server.0.join("redirect")).unwrap();

    assert_error(&finish(&format!("{redirect}x")).error(), (2, "INVALID_ARGUMENT"), &["not the redirect"]);
    let denied = redirect.replace("code=granted", "error=access_denied");
    assert_error(&finish(&denied).error(), (1, "MCP_LOGIN"), &["access_denied"]);
    finish(&redirect).json();
    assert_eq!(home.json(&["mcp", "inspect", "s"])["toolCount"], 1);
    assert!(!home.json(&["audit"]).to_string().contains("granted"));
    home.json(&["mcp", "remove", "s"]);
    assert!(!home.root().join("data/mcp/s").exists());
}

#[test]
fn metadata_for_another_issuer_cannot_send_the_login_elsewhere() {
    let home = Home::new();
    let _remote = Remote::start(&home, &["oauth", "foreign"], &[]);
    assert_error(&home.error(&["mcp", "login", "s"]), (1, "MCP_LOGIN"), &["issuer mismatch"]);
}

/// `s` logs in as the client `us`. Its issuer is its own origin with `path`.
fn with_client_credentials(home: &Home, traits: &[&str], secret: &str, path: &str) -> Remote {
    let remote = Remote::start(home, traits, &["--client-id", "us", "--client-secret", secret]);
    home.append(&format!("[mcp.servers.client_credentials]\nissuer = \"{}\"", remote.url.replace("/mcp", path)));
    remote
}

#[test]
fn a_clients_token_is_replaced_before_it_expires_in_the_same_session() {
    let (home, _model) = calling([json!({"act": "dawdle"}), json!({})]);
    let Remote { server, url, .. } = &with_client_credentials(&home, &["oauth", "brief"], "ours", "");
    assert_eq!(home.statuses(&[]), ["ok", "ok"]);
    let calls = server.received("tools/call");
    assert!(calls[0]["key"] != calls[1]["key"] && server.received("initialize").len() == 1);
    assert_eq!(server.lines("grants")[0]["resource"], **url);
    assert!(!home.root().join("data/mcp").exists());
    assert_error(&home.error(&["mcp", "login", "s"]), (2, "INVALID_ARGUMENT"), &["logs in by itself"]);
}

#[test]
fn a_clients_revoked_token_costs_one_call() {
    let (home, model) = calling([json!({"act": "revoke"}), json!({}), json!({"again": true})]);
    let remote = with_client_credentials(&home, &["oauth"], "ours", "");
    assert_eq!(home.statuses(&[]), ["ok", "error", "ok"]);
    assert_holds(&sent_by(&model, "tool")[1], &["the next call gets a new token"]);
    assert_eq!(remote.server.lines("grants").len(), 2);
}

#[test]
fn a_clients_secret_goes_only_to_its_issuer_and_a_wrong_one_is_reported() {
    for (path, says, requests) in [("/other", "issuer", 0), ("", "invalid_grant", 1)] {
        let home = Home::new();
        let remote = with_client_credentials(&home, &["oauth"], "not-ours", path);
        assert_error(&home.error(&["mcp", "inspect", "s"]), (1, "MCP_LOGIN"), &[says, "client_credentials"]);
        assert_eq!(remote.server.lines("grants").len(), requests);
    }
}

#[test]
fn a_login_that_cannot_work_is_refused_with_the_settings() {
    let grant = "[mcp.servers.client_credentials]\nissuer";
    for (settings, says) in [
        (format!("{grant} = 'https://login.invalid'"), "client_id"),
        (format!("client_id = 'us'\n{grant} = 'https://login.invalid'"), "key_file"),
        (format!("client_id = 'us'\nclient_secret = 'ours'\n{grant} = 'http://login.invalid'"), "not https"),
    ] {
        let home = Home::new();
        home.configure(&format!("[[mcp.servers]]\nname = 's'\nurl = '{}'\n{settings}\n", home.dead_url()));
        assert_holds(&home.error(&["mcp", "list"]).1.to_string(), &[says]);
    }
}
