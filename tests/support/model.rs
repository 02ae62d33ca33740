//! A scripted model server on loopback. It speaks Chat Completions and Anthropic Messages, and lists the model `mock`.
//! Every reply reports 100 input and 10 output tokens.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

/// The answer to one request.
#[derive(Clone, Debug)]
pub struct Step {
    status: u16,
    headers: String,
    body: Body,
    ending: Ending,
}

#[derive(Clone, Debug)]
enum Body {
    Reply { text: String, calls: Vec<(String, String)> },
    Raw(Vec<u8>),
}

#[derive(Clone, Debug)]
enum Ending {
    Complete,
    Stall,
    Cut,
    Repeat(Vec<u8>, Duration),
}

impl Step {
    fn new(body: Body) -> Self {
        Self { status: 200, headers: String::new(), body, ending: Ending::Complete }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Body::Reply { text: text.into(), calls: Vec::new() })
    }

    /// Arguments given as a JSON string go out as they are, valid or not.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let written = |arguments: Value| arguments.as_str().map_or_else(|| arguments.to_string(), Into::into);
        let calls = calls.into_iter().map(|(name, arguments)| (name.into(), written(arguments))).collect();
        Self::new(Body::Reply { text: String::new(), calls })
    }

    pub fn http_error(status: u16, body: impl Into<String>) -> Self {
        Self { status, ..Self::raw(body.into()) }
    }

    /// A 200 response with exactly this body.
    pub fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self::new(Body::Raw(bytes.as_ref().into()))
    }

    /// Streams `text`, then stalls until the client goes away.
    pub fn stall_after(text: impl Into<String>) -> Self {
        Self::text(text).then_stall()
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Leaves the response open until the client goes away.
    pub fn then_stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    /// Drops the connection before the response is complete.
    pub fn then_cut(self) -> Self {
        Self { ending: Ending::Cut, ..self }
    }

    /// Sends `bytes` again and again until the client goes away.
    pub fn then_repeat(self, bytes: impl AsRef<[u8]>, pause: Duration) -> Self {
        Self { ending: Ending::Repeat(bytes.as_ref().into(), pause), ..self }
    }
}

/// The first line and the headers of a request.
#[derive(Clone, Debug)]
pub struct Head(Vec<String>);

impl Head {
    pub fn target(&self) -> &str {
        self.0[0].split(' ').nth(1).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.0.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

pub struct MockModel {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    answer: Box<dyn Fn(&Value) -> Step + Send + Sync>,
    listings: Mutex<Vec<Step>>,
    requests: Mutex<Vec<Value>>,
    heads: Mutex<Vec<Head>>,
    connections: AtomicUsize,
    call_ids: AtomicUsize,
    stopped: AtomicBool,
}

impl MockModel {
    /// Answers with `steps` in order, and then with HTTP 400.
    pub fn start(steps: Vec<Step>) -> Self {
        let steps = Mutex::new(steps.into_iter());
        Self::answering(move |_| {
            steps.lock().unwrap().next().unwrap_or(Step::http_error(400, "the script has run out"))
        })
    }

    /// Gives each conversation the first script whose words start its first message, however they interleave.
    pub fn per_task<const N: usize>(scripts: [(&'static str, Vec<Step>); N]) -> Self {
        Self::answering(move |request| {
            let messages = request["messages"].as_array().unwrap();
            let first = messages[1]["content"].as_str().unwrap_or_default();
            let said = messages.iter().filter(|message| message["role"] == "assistant").count();
            let script = scripts.iter().find(|(task, _)| first.starts_with(task));
            script.and_then(|(_, steps)| steps.get(said).cloned()).unwrap_or(Step::http_error(400, "no such step"))
        })
    }

    pub fn answering(answer: impl Fn(&Value) -> Step + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            answer: Box::new(answer),
            listings: Mutex::default(),
            requests: Mutex::default(),
            heads: Mutex::default(),
            connections: 0.into(),
            call_ids: 0.into(),
            stopped: false.into(),
        });
        let model = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.stopped.load(SeqCst)) {
                state.connections.fetch_add(1, SeqCst);
                let state = state.clone();
                std::thread::spawn(move || state.serve(socket));
            }
        });
        model
    }

    /// Answers the next requests for the model list with `pages`.
    pub fn listing(self, pages: Vec<Step>) -> Self {
        self.state.listings.lock().unwrap().extend(pages.into_iter().rev());
        self
    }

    pub fn url(&self) -> String {
        self.root_url() + "/v1"
    }

    pub fn root_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The bodies of the model calls so far.
    pub fn requests(&self) -> Vec<Value> {
        self.state.requests.lock().unwrap().clone()
    }

    /// The heads of all requests so far.
    pub fn heads(&self) -> Vec<Head> {
        self.state.heads.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(SeqCst)
    }
}

impl Drop for MockModel {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

impl State {
    fn serve(&self, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut reader = BufReader::new(&socket);
        loop {
            let head = Head((&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect());
            if head.0.is_empty() {
                return Ok(());
            }
            let mut body = vec![0; head.header("content-length").map_or(0, |length| length.parse().unwrap())];
            reader.read_exact(&mut body)?;
            self.heads.lock().unwrap().push(head.clone());
            let path = head.target().split('?').next().unwrap();
            let anthropic = path.ends_with("/v1/messages");
            let step = if anthropic || path.ends_with("/v1/chat/completions") {
                let request: Value = serde_json::from_slice(&body)?;
                self.requests.lock().unwrap().push(request.clone());
                (self.answer)(&request)
            } else if path.ends_with("/v1/models") {
                let usual = Step::raw(json!({"object": "list", "data": [{"id": "mock"}]}).to_string());
                self.listings.lock().unwrap().pop().unwrap_or(usual)
            } else {
                Step::http_error(404, "not served here")
            };
            if !self.play(step, anthropic, &socket)? {
                return Ok(());
            }
        }
    }

    /// Returns whether the connection can take another request.
    fn play(&self, step: Step, anthropic: bool, mut socket: &TcpStream) -> io::Result<bool> {
        let complete = matches!(step.ending, Ending::Complete);
        let body = match step.body {
            Body::Raw(bytes) => bytes,
            Body::Reply { text, calls } => {
                let id = || format!("call_{}", self.call_ids.fetch_add(1, SeqCst) + 1);
                let calls: Vec<_> = calls.into_iter().map(|(name, arguments)| [id(), name, arguments]).collect();
                let (content, closing) =
                    if anthropic { message_events(&text, &calls) } else { chat_events(&text, &calls) };
                (content + if complete { &closing } else { "" }).into()
            }
        };
        let Step { status, headers, .. } = step;
        let kind = if body.starts_with(b"{") { "application/json" } else { "text/event-stream" };
        let head =
            format!("HTTP/1.1 {status} Mock\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n{headers}\r\n");
        socket.write_all(&[head.as_bytes(), &chunk(&body), if complete { b"0\r\n\r\n" } else { b"" }].concat())?;
        match step.ending {
            Ending::Complete | Ending::Cut => {}
            Ending::Stall => drop(io::copy(&mut socket, &mut io::sink())),
            Ending::Repeat(bytes, pause) => loop {
                socket.write_all(&chunk(&bytes))?;
                std::thread::sleep(pause);
            },
        }
        Ok(complete)
    }
}

fn chunk(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_empty() { Vec::new() } else { [format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat() }
}

/// These values as server-sent events.
pub fn events(values: impl IntoIterator<Item = Value>) -> String {
    let name = |value: &Value| value["type"].as_str().map(|kind| format!("event: {kind}\n")).unwrap_or_default();
    values.into_iter().map(|value| format!("{}data: {value}\n\n", name(&value))).collect()
}

/// The events that carry a reply, and those that close it.
fn chat_events(text: &str, calls: &[[String; 3]]) -> (String, String) {
    let words = text.split_inclusive(' ').map(|word| json!({"content": word}));
    let fragments = calls.iter().enumerate().map(|(index, [id, name, arguments])| {
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
    });
    let closing = [
        json!({"choices": [{"delta": {}, "finish_reason": if calls.is_empty() { "stop" } else { "tool_calls" }}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}),
    ];
    let content = words.chain(fragments).map(|delta| json!({"choices": [{"delta": delta}]}));
    (events(content), events(closing) + "data: [DONE]\n\n")
}

fn message_events(text: &str, calls: &[[String; 3]]) -> (String, String) {
    let words = text.split_inclusive(' ').map(|word| json!({"type": "text_delta", "text": word})).collect();
    let text = (!text.is_empty()).then(|| (json!({"type": "text", "text": ""}), words));
    let uses = calls.iter().map(|[id, name, arguments]| {
        let input = json!({"type": "input_json_delta", "partial_json": arguments});
        (json!({"type": "tool_use", "id": id, "name": name, "input": {}}), vec![input])
    });
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    let closing = [
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}),
        json!({"type": "message_stop"}),
    ];
    let opening = json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 0}}});
    (events([opening]) + &block_events(text.into_iter().chain(uses)), events(closing))
}

/// The Anthropic events for content blocks, each given as its start and its deltas.
pub fn block_events(blocks: impl IntoIterator<Item = (Value, Vec<Value>)>) -> String {
    let mut all = Vec::new();
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        all.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        all.extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        all.push(json!({"type": "content_block_stop", "index": index}));
    }
    events(all)
}
