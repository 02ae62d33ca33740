//! A wrapped command is dragged over with the mouse, and arrives byte for byte by each route to the clipboard.

use std::process::Command;

use crate::home::Home;
use crate::model::{MockModel, Step};
use crate::peer;
use crate::pty::{AGENTOS, Pty};

const COMMAND: &str = "curl --silent --header 'X-Name: 正确 ✅'\t--output /tmp/a/very/long/path/that/goes/on/and/on/for/ever.json \\\n  https://example.com/end";

fn model() -> MockModel {
    MockModel::start(vec![Step::text(format!("Run:\n\n```sh\n{COMMAND}\n```\n\nDone."))])
}

fn copy(home: &Home, words: &[&str], route: &str) -> Pty {
    let mut pty = Pty::start(home, words);
    pty.wait_for("sandbox on").send("go\r").wait_for("Done.").wait_for("enter send");
    assert!(!pty.screen().lines().any(|row| row.contains("curl") && row.contains("ever.json")), "it should wrap");
    pty.select("curl", "/end").wait_for(route);
    pty
}

fn output(command: &mut Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

#[test]
fn to_the_x11_clipboard() {
    let (model, display) = (model(), peer("AGENTOS_PEER_DISPLAY"));
    let home = Home::with_model(&model).with_variable("DISPLAY", &display);
    let _owner = copy(&home, &[AGENTOS], "to the system clipboard");
    assert_eq!(output(Command::new("xclip").args(["-display", &display, "-selection", "clipboard", "-out"])), COMMAND);
}

#[test]
fn through_tmux_on_its_default_settings() {
    let model = model();
    let home = Home::with_model(&model);
    let socket = home.user_folder().join("tmux").display().to_string();
    let mut pty = copy(
        &home,
        &["tmux", "-S", &socket, "-f", "/dev/null", "new-session", AGENTOS, ";", "set", "destroy-unattached"],
        "through tmux",
    );
    let buffer = output(Command::new("tmux").args(["-S", &socket, "show-buffer"]));
    pty.wait_until("tmux to pass it on", |pty| pty.clipboard().is_some()).send("\x11").exit_code();
    assert_eq!((buffer.as_str(), pty.clipboard().as_deref()), (COMMAND, Some(COMMAND)));
}

#[test]
fn through_ssh() {
    let (model, key, port) = (model(), peer("AGENTOS_PEER_SSH_KEY"), peer("AGENTOS_PEER_SSH_PORT"));
    let home = Home::with_model(&model);
    let variables: Vec<_> =
        home.environment().iter().map(|(name, value)| format!("{}={}", name.display(), value.display())).collect();
    let variables = shlex::try_join(variables.iter().map(String::as_str)).unwrap();
    let remote = format!("cd {} && exec env {variables} {AGENTOS}", home.workspace().display());
    let options = [
        "-F",
        "/dev/null",
        "-o",
        "StrictHostKeyChecking=no",
        "-o",
        "UserKnownHostsFile=/dev/null",
        "-o",
        "BatchMode=yes",
    ];
    let mut pty = copy(
        &home,
        &[&["ssh", "-t", "-i", &key, "-p", &port], &options[..], &["127.0.0.1", &remote]].concat(),
        "through OSC 52",
    );
    assert_eq!(pty.clipboard().as_deref(), Some(COMMAND));
    assert_eq!(pty.send("\x11").exit_code(), 0);
}
