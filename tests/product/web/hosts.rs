//! Which hosts are reached. Rules about other machines are tested on the decision alone.

use std::net::SocketAddr;

use agentos::approvals::{Decision, Grant};
use agentos::error::Code;
use agentos::sandbox::{Backend, Posture, Target, WebVisit};

use super::*;
use crate::sandbox_rig::Rig;

fn visit(rig: &Rig) -> WebVisit {
    WebVisit::new(&rig.cx.policy, &rig.cx.gate, &rig.cx.cancel)
}

fn target(authority: &str) -> Target {
    Target::from_authority(authority).unwrap()
}

#[tokio::test]
async fn each_host_is_asked_about_once_and_the_grant_is_the_one_that_commands_use() {
    let rig = Rig::new(Posture::On, Backend::Auto, "work");
    rig.operator.answers.lock().unwrap().extend([Decision::Once, Decision::Deny { reason: None }, Decision::Session]);
    let turn = visit(&rig);
    for _ in 0..2 {
        turn.permit(&target("once.test:443"), "GET").await.unwrap();
        assert_eq!(turn.permit(&target("no.test:443"), "GET").await.unwrap_err().code, Code::Denied);
        turn.permit(&target("kept.test:443"), "GET").await.unwrap();
    }
    assert_eq!(rig.operator.asked.lock().unwrap().len(), 3);
    assert_eq!(rig.cx.gate.grants().unwrap(), [Grant::Host("kept.test".into())]);

    let next_turn = visit(&rig);
    next_turn.permit(&target("kept.test:80"), "GET").await.unwrap();
    let refusal = next_turn.permit(&target("once.test:443"), "GET").await.unwrap_err();
    assert_eq!(refusal.hint.unwrap(), "run with `--allow-host once.test`");
}

#[tokio::test]
async fn a_private_address_is_refused_unasked_and_after_a_lookup_until_it_is_listed() {
    for posture in [Posture::On, Posture::Ask, Posture::Bypass] {
        let rig = Rig::new(posture, Backend::Auto, "work");
        rig.cx.gate.allow(Grant::Host("wiki.test".into()));
        let (turn, name) = (visit(&rig), target("wiki.test:80"));
        let public: SocketAddr = "192.0.2.1:80".parse().unwrap();
        for private in ["10.0.0.5:80", "169.254.0.1:80", "127.0.0.1:80", "[fd00::1]:80"] {
            let address = private.parse().unwrap();
            assert_eq!(turn.permit(&target(private), "GET").await.unwrap_err().code, Code::Denied);
            assert_eq!(turn.permitted_addresses(&name, vec![address, public]).unwrap(), [public]);
            let refusal = turn.permitted_addresses(&name, vec![address]).unwrap_err();
            assert!(refusal.hint.unwrap().contains(&format!("--allow-host {private}")));

            rig.cx.gate.allow(Grant::Host(private.into()));
            turn.permit(&target(private), "GET").await.unwrap();
            assert_eq!(turn.permitted_addresses(&name, vec![address]).unwrap(), [address]);
        }
        assert_eq!(turn.permit(&target("new.test:80"), "GET").await.is_ok(), posture == Posture::Bypass);
        assert_eq!(rig.operator.asked.lock().unwrap().len(), usize::from(posture != Posture::Bypass));
    }
}

#[test]
fn an_unlisted_server_is_not_reached_in_any_spelling_or_by_a_redirect() {
    let inner = Site::start(|_| Reply::html("inside"));
    let (port, inner_url) = (inner.address.port(), inner.url("/"));
    let outer = Site::start(move |_| Reply::redirect(302, &inner_url));
    let spellings = ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]
        .map(|host| fetch(format!("http://{host}:{port}")));
    let home = Home::new();
    for result in home.call(&[&outer.listed()], spellings) {
        result.assert("denied", &["private address", "sandbox.allow_hosts"]);
    }
    for result in
        home.call(&[&outer.listed()], [fetch(outer.url("/")), ("http_request", json!({"url": outer.url("/")}))])
    {
        result.assert("denied", &["after a redirect", &format!("--allow-host {}", inner.address)]);
    }
    assert!(inner.seen().is_empty());

    home.call(&["--permissions=full"], [fetch(outer.url("/"))])[0].assert("ok", &["inside"]);
    home.set(&[("sandbox.allow_hosts", &inner.address.to_string())]);
    home.call(&[], [fetch(format!("http://localhost:{port}"))])[0].assert("ok", &["inside"]);
}
