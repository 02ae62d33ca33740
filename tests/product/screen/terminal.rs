//! The real binary on a real terminal.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::json;

use super::home;
use crate::home::Home;
use crate::model::{MockModel, Step};
use crate::pty::{AGENTOS, Pty};

#[test]
fn a_turn_greps_edits_tests_asks_once_and_is_resumed() {
    let model = MockModel::start(vec![
        Step::call("grep_search", json!({"pattern": "total"})),
        Step::call("read_file", json!({"path": "cart.sh"})),
        Step::call("edit_file", json!({"path": "cart.sh", "old_text": "total=1", "new_text": "total=2"})),
        Step::call(
            "exec_command",
            json!({"command": ". ./cart.sh; echo got-$total; until [ -e go ]; do sleep 0.05; done"}),
        ),
        Step::call("write_file", json!({"path": "../note.md", "content": "fixed\n"})),
        Step::text("All **done**.\x1b[?1049l\x1b]52;c;eA==\x07"),
        Step::text("Welcome back."),
    ]);
    let home = Home::with_model(&model);
    home.write("cart.sh", "total=1\n");
    let mut pty = Pty::workstation(&home, &[]);
    pty.send("fix the total\r").wait_for("+ total=2").wait_for("│ got-2");
    home.write("go", "");
    pty.wait_for("Needs approval").send("o").wait_for("All done.").wait_for("enter send");
    assert!(pty.emulator.screen().alternate_screen() && pty.clipboard().is_none());
    assert_eq!(pty.send("\x11").exit_code(), 0);
    assert!(pty.is_restored() && pty.screen().contains("agentos chat --session agent:main:cli:"));
    assert_eq!(std::fs::read_to_string(home.workspace().join("../note.md")).unwrap(), "fixed\n");

    let mut pty = Pty::workstation(&home, &["chat", "--continue"]);
    pty.wait_for("+ total=2").send("again\r").wait_for("Welcome back.");
    assert!(model.requests()[6].to_string().contains("got-2"));
}

#[test]
fn a_steer_reaches_the_turn_and_escape_stops_it() {
    let model = MockModel::start(vec![
        Step::call("exec_command", json!({"command": "until [ -e go ]; do sleep 0.05; done"})),
        Step::stall_after("Thinking aloud "),
    ]);
    let home = Home::with_model(&model).with_variable("AGENTOS_ASSISTANT_LABEL", "Hani");
    let mut pty = Pty::workstation(&home, &[]);
    pty.send("start\r")
        .wait_for("◢ Hani")
        .wait_for("Working")
        .send("use tabs\r")
        .wait_for("steering")
        .pump(Duration::from_millis(300));
    home.write("go", "");
    pty.wait_for("Thinking aloud").send("\x1b").wait_for("Interrupted");
    assert!(model.requests()[1].to_string().contains("use tabs"));
    pty.send("!echo $((6 * 7))\r").wait_for("  42");
}

#[test]
fn each_signal_stores_the_turn_and_restores_the_terminal() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
        let model = MockModel::start(vec![Step::stall_after("so far ")]);
        let home = Home::with_model(&model);
        let mut pty = Pty::workstation(&home, &[]);
        pty.send("go\r").wait_for("so far").send("unsent").wait_for("unsent").signal(signal).exit_code();
        assert!(pty.is_restored(), "{signal}");
        Pty::workstation(&home, &["chat", "--continue"])
            .wait_for("so far")
            .wait_for("Interrupted")
            .wait_for("› unsent");
    }
}

#[test]
fn a_draft_outlives_a_kill() {
    let home = home();
    let mut pty = Pty::workstation(&home, &[]);
    let kept = || {
        rusqlite::Connection::open(home.root().join("data/agentos.db"))
            .unwrap()
            .query_row("SELECT 1 FROM unsent", [], |_| Ok(()))
            .is_ok()
    };
    pty.send("half a thought").wait_until("the draft to be kept", |_| kept()).signal(Signal::SIGKILL).exit_code();
    Pty::workstation(&home, &[]).wait_for("› half a thought");
}

#[test]
fn the_terminal_is_lent_to_the_shell_and_the_editor_and_taken_again() {
    let home = home().with_variable("EDITOR", "sh editor.sh").with_variable("PS1", "shell> ");
    home.write("editor.sh", "echo in the editor; read line; echo \"$(cat \"$1\") $line\" > \"$1\"");
    let mut pty = Pty::start(&home, &["sh", "-i"]);
    pty.wait_for("shell>").send(&format!("{AGENTOS}\r")).wait_for("sandbox on").send("before").wait_for("› before");
    assert!(pty.send("\x1a").wait_for("Stopped").is_restored());
    pty.send("fg\r").wait_for("› before").send("\x07").wait_for("in the editor");
    assert!(pty.is_restored());
    pty.send("after\r")
        .wait_for("› before after")
        .resize(60, 16)
        .wait_until("a new layout", |pty| pty.screen().lines().nth(13).is_some_and(|row| row.contains("› before")));
    assert_ne!(pty.emulator.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    pty.send("\x1bm").wait_until("the mouse to be free", |pty| {
        pty.emulator.screen().mouse_protocol_mode() == vt100::MouseProtocolMode::None
    });
    pty.send("\x11").wait_until("the shell", |pty| pty.is_restored());
}

#[test]
fn an_idle_screen_writes_nothing_and_a_saved_theme_applies_at_once() {
    let home = home().with_variable("COLORTERM", "truecolor");
    let mut pty = Pty::workstation(&home, &[]);
    let written = pty.wait_for("every command").pump(Duration::from_millis(300)).bytes.len();
    assert_eq!(pty.pump(Duration::from_millis(500)).bytes.len(), written);
    home.write(home.root().join("themes/terminal.toml"), "[roles]\nbackground = { bg = \"#010203\" }\n");
    pty.wait_until("the theme", |pty| {
        pty.emulator.screen().cell(3, 0).unwrap().bgcolor() == vt100::Color::Rgb(1, 2, 3)
    });
}

#[test]
fn the_sessions_pane_follows_another_process() {
    let model = MockModel::start(vec![Step::text("from a pipeline")]);
    let home = Home::with_model(&model);
    let mut pty = Pty::workstation(&home, &[]);
    pty.send("\x14").wait_for("No sessions yet");
    home.run(&["agent", "-m", "elsewhere"]).ok();
    pty.wait_for("from a pipeline");
}

#[test]
fn with_no_model_the_first_screen_is_the_card_and_a_broken_config_is_named() {
    Pty::workstation(&Home::new(), &[]).wait_for("Set up a model").wait_for("needs a key");
    let home = Home::new();
    home.configure("[llm\n");
    Pty::start(&home, &[AGENTOS]).wait_for("config.toml").wait_for("Ask anything");
}

#[test]
fn inline_mode_keeps_the_scrollback_and_asks_there() {
    let model = MockModel::start(vec![
        Step::call("write_file", json!({"path": "../note.md", "content": "x\n"})),
        Step::text("Saved it."),
    ]);
    let home = Home::with_model(&model)
        .with_variable("AGENTOS_CHAT_FULLSCREEN", "0")
        .with_variable("AGENTOS_ASSISTANT_LABEL", "Hani");
    let mut pty = Pty::start(&home, &[AGENTOS]);
    pty.wait_for("›")
        .send("\x1b[200~one\rtwo\x1b[201~\r")
        .wait_for("o once")
        .send("o\r")
        .wait_for("Saved it.")
        .wait_for("Hani");
    assert!(model.requests()[0].to_string().contains("one\\ntwo") && !pty.emulator.screen().alternate_screen());
    pty.wait_until("the prompt", |pty| pty.screen().matches('›').count() == 2).signal(Signal::SIGTERM).exit_code();
    assert!(pty.is_restored());
}
