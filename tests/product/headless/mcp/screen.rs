//! MCP in the workstation and in an inline chat.

use super::http::Remote;
use super::*;
use crate::pty::{AGENTOS, Pty};
use crate::rig::Rig;

#[test]
fn a_call_waits_for_the_operator_who_sees_its_arguments() {
    let (home, model) = calling([json!({"say": "hello"})]);
    let server = home.serve("s", &[], "");
    let mut pty = Pty::workstation(&home, &[]);
    for (turn, (key, calls)) in [("d", 0), ("o", 1)].into_iter().enumerate() {
        pty.send("go\r").wait_for("wants to call s__run").wait_for("\"say\": \"hello\"");
        // A question takes no key in its first moments.
        pty.pump(Duration::from_secs(1));
        assert_eq!(server.received("tools/call").len(), 0);
        pty.send(key);
        if key == "d" {
            pty.wait_for("Reason").send("\r");
        }
        pty.wait_until("the answer", |pty| pty.screen().matches("done").count() > turn);
        assert_eq!(server.received("tools/call").len(), calls);
        assert_holds(sent_by(&model, "tool").last().unwrap(), &[["denied", "hello"][calls]]);
    }
}

#[test]
fn servers_start_when_a_chat_is_opened_or_resumed_on_either_surface() {
    let (home, _model) = calling([]);
    let key = home.json(&["agent", "-m", "go"])["sessionKey"].take();
    let server = home.serve("s", &[], "");
    let ways = [&["chat"][..], &["sessions", "resume", text(&key)]];
    let cases = ["TERM=xterm", "TERM=dumb"].into_iter().flat_map(|surface| ways.map(|way| (surface, way)));
    for (earlier, (surface, way)) in cases.enumerate() {
        let mut pty = Pty::start(&home, &[&["env", surface, AGENTOS], way].concat());
        pty.wait_until("the server's start", |_| server.lines("starts").len() > earlier);
    }
}

#[test]
fn what_is_typed_for_a_server_is_neither_shown_nor_remembered() {
    let mut rig = Rig::new(calling([]).0, 100, 50);
    let url = rig.home.dead_url();
    for line in [
        format!("/mcp add a {url} -H 'X-Key: swordfish' --client-id us --client-secret swordfish"),
        format!("/mcp add b {url} -H Authorization: Bearer swordfish"),
        format!("/mcp add b {url} -H 'X-Key: swordfish"),
        "/mcp add b -e PLAIN=swordfish -- true".into(),
        "/mcp add c -e swordfish -- true".into(),
        "/mcp ad c -e PLAIN=swordfish -- true".into(),
        "/mcp login a --redirect http://127.0.0.1/?code=swordfish".into(),
    ] {
        rig.keys(&line).keys("<enter>").hides("swordfish").keys("<up>").hides("swordfish").keys("<ctrl-c>");
    }
    rig.keys("/mcp add -e PLAIN=swordfish -H X-Key:swordfish --client-id us --client-secret swordfish<enter>");
    rig.shows("client secret").hides("swordfish").keys("<esc>");
    rig.keys("/mcp add d -e FORM=swordfish<enter>").hides("swordfish").keys("true<enter>").hides("swordfish");
    assert_holds(&rig.home.config_text(), &["X-Key = \"swordfish", "PLAIN = \"swordfish", "FORM = \"swordfish"]);
    assert!(!rig.home.json(&["audit"]).to_string().contains("swordfish"));
}

#[test]
fn the_login_address_can_be_copied_whole() {
    let (home, _model) = calling([]);
    let _remote = Remote::start(&home, &["oauth"], &[]);
    let is_whole =
        |address: &str| address.len() > 200 && address.ends_with("%2Fmcp") && !address.contains(char::is_whitespace);
    let shown = home.in_terminal(&["mcp", "login", "s", "--no-browser"], &[]);
    assert!(shown.lines().map(str::trim).any(is_whole), "{shown}");

    let mut rig = Rig::new(home, 80, 40);
    // As a card, and as the page that follows a form.
    for keys in ["/mcp login s --no-browser<enter>", "/new<enter>/mcp login --no-browser<enter>s<enter>"] {
        let at = rig.keys(keys).wait(1000).find("authorization?");
        let copied = rig.click(at).click(at).click(at).copied.pop().unwrap();
        assert!(copied.starts_with("http://") && is_whole(&copied), "{copied}");
    }
}
