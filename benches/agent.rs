//! What agentos itself costs in a long turn and in a search, each beside what it is compared with.
//!
//! `step` should grow from 10 to 1,000 by no more than `request` does, and `grep_search` should take at most 1.5 times
//! what `ripgrep` takes. It needs `rg` on PATH.
#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use agentos::config::Env;
use agentos::provider::{Client, Endpoint, Message, Reply, Request, ToolCall, ToolResult, ToolStatus, UserMessage};
use divan::Bencher;
use serde_json::{Value, json};
use tempfile::TempDir;

const STEPS: [usize; 2] = [10, 1000];
const SAMPLES: u32 = 30;
/// Few enough matches that neither search stops early.
const PATTERNS: [&str; 2] = ["needle_7", r"\w+_7\(\d+\)"];
const LINE: &str = "    let total = items.iter().map(|item| item.price).sum();\n";

fn main() {
    divan::main();
}

/// The model's end of one connection. It does no work, so the time from its reply to the next request is the client's.
struct Model {
    connection: BufReader<TcpStream>,
    request: Vec<u8>,
    calls: usize,
}

impl Model {
    fn accept(listener: &TcpListener) -> Self {
        let (socket, _) = listener.accept().unwrap();
        socket.set_nodelay(true).unwrap();
        let mut model = Self { connection: BufReader::new(socket), request: Vec::new(), calls: 0 };
        model.await_request();
        model
    }

    fn await_request(&mut self) {
        let head = (&mut self.connection).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let length = head.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
        self.request.resize(length.expect("the client left"), 0);
        self.connection.read_exact(&mut self.request).unwrap();
    }

    /// Calls a tool, and waits for the request with its result.
    fn call(&mut self, name: &str, arguments: &Value) {
        self.calls += 1;
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let calls = json!([{"index": 0, "id": format!("call_{}", self.calls), "function": function}]);
        let usage = json!({"prompt_tokens": self.request.len() / 4, "completion_tokens": 10});
        let event =
            json!({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}], "usage": usage});
        let body = format!("data: {event}\n\ndata: [DONE]\n\n");
        let head = format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}", body.len());
        self.connection.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        self.await_request();
    }

    fn read_next_lines(&mut self) {
        self.call("read_file", &page(self.calls));
    }

    fn last_result(&self) -> String {
        let request: Value = serde_json::from_slice(&self.request).unwrap();
        request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().into()
    }
}

/// No two near each other are the same, or the turn would be stopped as a loop.
fn page(step: usize) -> Value {
    json!({"path": "source", "offset": step % 50 + 1, "limit": 5})
}

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    (listener, url)
}

/// The real binary, in the middle of a turn.
struct Turn {
    process: Child,
    model: Model,
    _home: TempDir,
}

impl Turn {
    fn start(workspace: &Path) -> Self {
        let (home, (listener, url)) = (TempDir::new().unwrap(), listen());
        fs::write(home.path().join("config.toml"), format!("[llm]\nbase_url = \"{url}\"\nmodel = \"bench\"")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_agentos"));
        command.args(["agent", "-m", "go", "--max-iterations", "0", "--json"]).current_dir(workspace);
        command.env_clear().env("HOME", home.path()).env("AGENTOS_HOME", home.path());
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
        Self { process, model: Model::accept(&listener), _home: home }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// A whole step: read the reply, store it, run `read_file`, store that, and send the next request.
#[divan::bench(args = STEPS, sample_count = SAMPLES, sample_size = 1)]
fn step(bencher: Bencher, number: usize) {
    let workspace = TempDir::new().unwrap();
    fs::write(workspace.path().join("source"), LINE.repeat(100)).unwrap();
    let mut turn = Turn::start(workspace.path());
    (1..number).for_each(|_| turn.model.read_next_lines());
    bencher.bench_local(|| turn.model.read_next_lines());
    assert!(turn.model.last_result().contains(LINE));
}

/// Only building and sending a request with that many steps in it.
#[divan::bench(args = STEPS, sample_count = SAMPLES, sample_size = 1)]
fn request(bencher: Bencher, steps: usize) {
    let (listener, url) = listen();
    let exchange = |step| {
        let (id, arguments) = (format!("call_{step}"), page(step).to_string());
        let call = ToolCall { id: id.clone(), name: "read_file".into(), arguments, replay: None };
        let output = format!("10\t{LINE}").repeat(5) + "[Lines 10-14 of 100; continue with offset=15.]\n";
        let result = ToolResult { call_id: id, status: ToolStatus::Ok, output };
        [Message::Assistant(Reply { calls: vec![call], ..Reply::default() }), Message::Tool(result)]
    };
    let first = Message::User(UserMessage { text: "go".into(), images: Vec::new() });
    let messages: Vec<_> = [first].into_iter().chain((0..steps).flat_map(exchange)).collect();
    let sender = std::thread::spawn(move || {
        let settings = serde_json::from_value(json!({"base_url": url, "model": "bench", "max_retries": 0})).unwrap();
        let (endpoint, client) = (Endpoint::resolve(&settings, &Env::default(), None).unwrap(), Client::default());
        let tools: Vec<_> = agentos::tools::core().iter().map(|tool| tool.spec()).collect();
        let request =
            Request { system: include_str!("../assets/system_prompt.md"), messages: &messages, tools: &tools };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { while client.complete(&endpoint, request, &mut |_| {}).await.is_ok() {} });
    });
    let mut model = Model::accept(&listener);
    bencher.bench_local(|| model.read_next_lines());
    drop((model, listener));
    sender.join().unwrap();
}

/// A repository of 10,000 files and 120 MB, in which 10 lines match.
fn repository() -> TempDir {
    let root = TempDir::new().unwrap();
    fs::create_dir(root.path().join(".git")).unwrap();
    fs::write(root.path().join(".gitignore"), "target/\n*.log\n").unwrap();
    for number in 0..10_000 {
        let folder = root.path().join(format!("crate{}/module{}", number / 500, number / 25));
        fs::create_dir_all(&folder).unwrap();
        let needle = if number % 1000 == 999 { "needle_7(42);\n" } else { "" };
        fs::write(folder.join(format!("file{number}.rs")), LINE.repeat(200) + needle).unwrap();
    }
    root
}

/// The whole step that makes the call, as `ripgrep` is the whole process.
#[divan::bench(args = PATTERNS, sample_count = SAMPLES, sample_size = 1)]
fn grep_search(bencher: Bencher, pattern: &str) {
    let root = repository();
    let mut turn = Turn::start(root.path());
    let model = &mut turn.model;
    bencher.bench_local(|| model.call("grep_search", &json!({"pattern": pattern, "max_results": 100 + model.calls})));
    assert_eq!(model.last_result().lines().count(), 10);
}

#[divan::bench(args = PATTERNS, sample_count = SAMPLES, sample_size = 1)]
fn ripgrep(bencher: Bencher, pattern: &str) {
    let root = repository();
    let mut command = Command::new("rg");
    command.args(["--no-config", "--hidden", "--line-number", pattern, "."]).current_dir(root.path());
    bencher.bench_local(|| {
        let found = command.output().expect("this benchmark needs `rg` on PATH");
        assert_eq!(found.stdout.lines().count(), 10);
    });
}
