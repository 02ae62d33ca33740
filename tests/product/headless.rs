//! The command line, as people and scripts use it.

mod authority;
mod background;
mod compaction;
mod contract;
mod failures;
mod hooks;
mod inbox;
mod input;
mod long_task;
mod mcp;
mod planning;
mod processes;
mod schema;
mod secrets;
mod sessions;
mod settings;
mod setup;
mod storage;
mod subagents;
mod tasks;
mod toolbox;
mod turns;
mod undo;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::home::{Home, Ran};
use crate::model::{MockModel, Step};

/// A home whose model follows a script.
fn scripted(steps: impl IntoIterator<Item = Step>) -> (Home, MockModel) {
    let model = MockModel::start(steps.into_iter().collect());
    (Home::with_model(&model), model)
}

/// A home whose model says "ok" to everything.
fn agreeable() -> (Home, MockModel) {
    let model = MockModel::answering(|_| Step::text("ok"));
    (Home::with_model(&model), model)
}

fn shell(command: &str) -> Step {
    Step::call("exec_command", json!({"command": command}))
}

fn read(path: &str) -> Step {
    Step::call("read_file", json!({"path": path}))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// One field of each row.
fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap_or_default()).collect()
}

/// The messages of the latest request.
fn sent(model: &MockModel) -> Value {
    model.requests().pop().unwrap()["messages"].take()
}

/// The content of the latest request's messages that have `role`.
fn sent_by(model: &MockModel, role: &str) -> Vec<String> {
    let messages = sent(model);
    let said = messages.as_array().unwrap().iter().filter(|message| message["role"] == role);
    said.map(|message| text(&message["content"]).into()).collect()
}

#[track_caller]
fn assert_holds(whole: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(whole.contains(part), "`{part}` is not in:\n{whole}"));
}

/// Asserts the exit status and code of a failure, and words that its message or hint must hold.
#[track_caller]
fn assert_error((status, error): &(i32, Value), expected: (i32, &str), words: &[&str]) {
    assert_eq!((*status, text(&error["code"])), expected, "{error}");
    assert_holds(&format!("{}\n{}", text(&error["message"]), text(&error["hint"])), words);
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Reads up to the first line that holds `wanted`. It takes a byte at a time, so the rest stays in the pipe.
fn await_line(pipe: &mut Option<impl Read>, wanted: &str) -> String {
    let mut lines = BufReader::with_capacity(1, pipe.as_mut().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains(wanted)).unwrap_or_else(|| panic!("no line held `{wanted}`"))
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

impl Home {
    /// Runs one turn in a new session, and returns its key.
    fn say(&self, message: &str) -> String {
        text(&self.json(&["agent", "-m", message])["sessionKey"]).into()
    }

    /// Starts a run whose standard input is an open pipe.
    fn spawn(&self, args: &[&str]) -> Child {
        self.command(args).stdin(Stdio::piped()).spawn().unwrap()
    }

    fn pipe(&self, input: impl AsRef<[u8]>, args: &[&str]) -> Ran {
        let mut child = self.spawn(args);
        // A run may refuse its input before it has read it all.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        finish(child)
    }

    /// Runs in a terminal of 80 columns, typing each reply once its prompt shows. Returns all that was written.
    fn in_terminal(&self, args: &[&str], dialogue: &[(&str, &str)]) -> String {
        let pty = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
        let mut command = portable_pty::CommandBuilder::new(env!("CARGO_BIN_EXE_agentos"));
        command.env_clear();
        self.environment().into_iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(self.workspace());
        command.args(args);
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let (mut screen, mut keys) = (pty.master.try_clone_reader().unwrap(), pty.master.take_writer().unwrap());
        let (mut shown, mut byte) = (Vec::new(), [0]);
        for (prompt, reply) in dialogue {
            let start = shown.len();
            while !shown[start..].ends_with(prompt.as_bytes()) {
                screen.read_exact(&mut byte).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&shown)));
                shown.extend(byte);
            }
            writeln!(keys, "{reply}").unwrap();
        }
        screen.read_to_end(&mut shown).unwrap();
        child.wait().unwrap();
        agentos::text::plain(&String::from_utf8(shown).unwrap()).into()
    }

    fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.root().join("data/agentos.db")).unwrap()
    }

    fn config_text(&self) -> String {
        fs::read_to_string(self.root().join("config.toml")).unwrap()
    }

    fn setting(&self, key: &str) -> Value {
        self.json(&["config", "get", key])["value"].take()
    }

    fn transcript(&self, key: &str) -> Value {
        self.json(&["sessions", "show", key])["messages"].take()
    }

    /// Whether this machine gives commands the whole sandbox. The lesser tiers have tests of their own.
    fn has_namespaces(&self) -> bool {
        self.json(&["sandbox", "status"])["backend"] == "namespaces"
    }
}
