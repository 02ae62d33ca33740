//! The private loopback and the proxy. Every server here is the test's own, on loopback.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentos::approvals::{Decision, Grant};
use agentos::provider::ToolStatus;
use agentos::sandbox::{Backend, SandboxSettings};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::sandbox_rig::{Rig, probe};

/// A server outside the sandbox. It records each request's head, and also plays a proxy that tunnels to itself.
struct Server {
    address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let heads = server.heads.clone();
        tokio::spawn(async move {
            loop {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let mut is_tunnel = true;
                while is_tunnel {
                    let mut head = String::new();
                    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap() > 0 {}
                    is_tunnel = head.starts_with("CONNECT");
                    heads.lock().unwrap().push(head);
                    let body = if is_tunnel { "" } else { "outside" };
                    stream.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{body}").as_bytes()).await.unwrap();
                }
            }
        });
        server
    }

    fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

fn namespaces() -> Option<Rig> {
    Rig::tier(Backend::Namespaces, "work")
}

#[tokio::test]
async fn a_server_on_the_hosts_loopback_needs_one_approval() {
    let (Some(rig), server) = (namespaces(), Server::start().await) else { return };
    let (get, tunnel) = (probe(&format!("get {}", server.address)), probe(&format!("tunnel {}", server.address)));
    assert_eq!(rig.run(&probe(&format!("direct {}", server.address))).await.status, ToolStatus::Error);

    let text = rig.denied(&format!("{get}; {tunnel}")).await;
    assert!(text.contains("403") && text.contains(&format!("--allow-host {}", server.address)), "{text}");
    assert_eq!((rig.asked_grants(), server.heads()), (vec![Grant::Host(server.address.clone())], vec![]));

    rig.answer(Decision::Once);
    assert_eq!(rig.ok(&format!("{get} & {get} & {tunnel} & wait")).await, "outside".repeat(3));
    assert_eq!(rig.questions().len(), 1);
    rig.answer(Decision::Deny { reason: Some("not that one".into()) });
    let text = rig.denied(&get).await;
    assert!(text.contains("not that one") && text.contains(&server.address), "{text}");

    rig.answer(Decision::Session);
    assert_eq!([rig.ok(&get).await, rig.ok(&get).await], ["outside", "outside"]);
    assert_eq!(
        server.heads().last().unwrap(),
        &format!("GET /a?b HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", server.address)
    );
    rig.denied(&probe(&format!("get {}", Server::start().await.address))).await;
}

#[tokio::test]
async fn the_clock_stops_while_a_question_is_open() {
    let (Some(rig), server) = (namespaces(), Server::start().await) else { return };
    *rig.operator.thinking_time.lock().unwrap() = Duration::from_secs(4);
    rig.answer(Decision::Once);
    let output = rig.call(&probe(&format!("get {}", server.address)), None, 3.0).await.unwrap();
    assert_eq!(output.text, "exit_code=0\noutside");
}

#[tokio::test]
async fn the_agents_own_server_needs_no_approval_and_outlives_a_new_grant() {
    let Some(rig) = namespaces() else { return };
    rig.ok(&format!("{} & until test -s port; do sleep 0.01; done", probe("serve port"))).await;
    let port = rig.read("work/port").unwrap();
    rig.cx.gate.allow(Grant::Write(rig.root.join("outside")));
    for action in ["direct 127.0.0.1", "get localhost", "tunnel 127.0.0.1"] {
        assert_eq!(rig.ok(&probe(&format!("{action}:{port}"))).await, "inside");
    }
    let vacant = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    assert_eq!(rig.run(&probe(&format!("get {vacant}"))).await.status, ToolStatus::Error);
    assert_eq!(rig.questions(), []);
}

#[tokio::test]
async fn the_users_own_proxy_is_used_and_its_password_stays_outside() {
    let (Some(mut rig), upstream) = (namespaces(), Server::start().await) else { return };
    let url = format!("http://me:pw@{}", upstream.address);
    rig.set_variables(&[("https_proxy", &url), ("HTTP_PROXY", &url)]);
    rig.change_settings(SandboxSettings { allow_hosts: vec!["*.listed.invalid".into()], ..Default::default() });
    rig.answer(Decision::Once);
    assert_eq!(rig.ok(&probe("tunnel asked.invalid:443")).await, "outside");
    assert_eq!(rig.ok(&probe("get a.listed.invalid:80")).await, "outside");
    assert_eq!(rig.asked_grants(), [Grant::Host("asked.invalid".into())]);
    let [connect, _, plain] = upstream.heads().try_into().unwrap();
    assert!(
        connect.starts_with("CONNECT asked.invalid:443 ") && plain.starts_with("GET http://a.listed.invalid:80/a?b ")
    );
    assert!([connect, plain].iter().all(|head| head.contains("Proxy-Authorization: Basic bWU6cHc=\r\n")));
    assert!(!rig.ok("env").await.contains("me:pw"));
}

#[tokio::test]
async fn without_namespaces_the_network_is_all_or_nothing() {
    let (Some(rig), server) = (Rig::tier(Backend::Landlock, "work"), Server::start().await) else { return };
    let direct = probe(&format!("direct {}", server.address));
    rig.denied(&direct).await;
    assert_eq!((rig.asked_grants(), server.heads()), (vec![Grant::Network], vec![]));
    rig.answer(Decision::Once);
    assert!(rig.ok(&direct).await.starts_with("outside"));
    rig.denied(&direct).await;
    assert!(rig.ok(&format!("{direct} | cat")).await.contains("kept the command off the network"));
}

#[tokio::test]
async fn cargo_test_can_bind_loopback() {
    for rig in Rig::tiers("work") {
        rig.write("work/Cargo.toml", "[package]\nname = \"a\"\nedition = \"2021\"\n[workspace]");
        let test = r#"#[test] fn binds() {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        }"#;
        rig.write("work/src/lib.rs", test);
        rig.answer(Decision::Once);
        assert!(rig.ok("cargo test --offline").await.contains("test binds ... ok"));
        assert_eq!(rig.asked_grants(), if rig.backend == Backend::Namespaces { vec![] } else { vec![Grant::Network] });
    }
}
