//! The real npm, in the default sandbox, against a registry on this machine's loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use crate::home::Home;
use crate::model::{MockModel, Step};
use crate::pty::Pty;

/// Serves the one package `greeting`, and returns the registry's address.
fn registry(home: &Home) -> String {
    let folder = home.user_folder();
    home.write(folder.join("package/package.json"), r#"{"name": "greeting", "version": "1.0.0"}"#);
    home.write(folder.join("package/index.js"), "module.exports = 'hello ' + 6 * 7");
    let tarball = Command::new("tar").args(["-cz", "package"]).current_dir(folder).output().unwrap().stdout;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let version = json!({"name": "greeting", "version": "1.0.0", "dist": {"tarball": format!("{url}/greeting.tgz")}});
    let listing =
        json!({"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}).to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head: String =
                BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let body = if head.contains("/greeting.tgz ") { &tarball } else { listing.as_bytes() };
            let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            let _ = socket.write_all(&[head.as_bytes(), body].concat());
        }
    });
    url
}

#[test]
fn npm_install_needs_one_approval() {
    let command = "npm install --no-audit --no-update-notifier greeting && node -p 'require(\"greeting\")'";
    let model =
        MockModel::start(vec![Step::call("exec_command", json!({"command": command})), Step::text("Installed.")]);
    let home = Home::with_model(&model);
    home.write(".npmrc", format!("registry={}\n", registry(&home)));
    home.write("package.json", "{}");
    Pty::workstation(&home, &[])
        .send("go\r")
        .wait_for("Needs approval")
        .wait_for("127.0.0.1")
        .send("o")
        .wait_for("Installed.");
    assert!(model.requests()[1].to_string().contains("hello 42"), "{}", model.requests()[1]);
}
