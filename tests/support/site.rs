//! A web site on loopback, and turns that call tools against it. It needs `home.rs` and `model.rs` as its siblings.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::home::Home;
use super::model::{MockModel, Step};

/// It serves until the tests end.
pub struct Site {
    pub address: SocketAddr,
    seen: Arc<Mutex<Vec<Seen>>>,
}

/// A request that arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub target: String,
    /// Lines of `name: value`, in lower case.
    pub headers: String,
    pub body: String,
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    ending: Ending,
}

pub enum Ending {
    Complete,
    /// Sends the body again and again.
    Never,
    Stall,
}

impl Reply {
    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let empty = Self { status: 200, headers: String::new(), body: body.into(), ending: Ending::Complete };
        empty.header("content-type", content_type)
    }

    pub fn html(page: &str) -> Self {
        Self::new("text/html; charset=utf-8", page)
    }

    pub fn json(value: &Value) -> Self {
        Self::new("application/json", value.to_string())
    }

    pub fn redirect(status: u16, to: &str) -> Self {
        Self::html("").status(status).header("location", to)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

impl Site {
    pub fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { address: listener.local_addr().unwrap(), seen: Arc::default() };
        let seen = site.seen.clone();
        let answer = Arc::new(move |request: &Seen| {
            seen.lock().unwrap().push(request.clone());
            answer(request)
        });
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let answer = answer.clone();
                std::thread::spawn(move || serve(&socket, &*answer));
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// The flag that lists this site.
    pub fn listed(&self) -> String {
        format!("--allow-host={}", self.address)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

fn serve(mut socket: &TcpStream, answer: &dyn Fn(&Seen) -> Reply) -> io::Result<()> {
    let mut reader = BufReader::new(socket);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some((first, headers)) = head.split_first() else { return Ok(()) };
    let (headers, words) = (headers.join("\n").to_lowercase(), first.split(' ').collect::<Vec<_>>());
    let length = headers.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;

    let reply = answer(&Seen { method: words[0].into(), target: words[1].into(), headers, body });
    write!(socket, "HTTP/1.1 {} Mock\r\nconnection: close\r\n{}\r\n", reply.status, reply.headers)?;
    socket.write_all(&reply.body)?;
    match reply.ending {
        Ending::Complete => Ok(()),
        Ending::Stall => io::copy(&mut socket, &mut io::sink()).map(drop),
        Ending::Never => loop {
            socket.write_all(&reply.body)?;
        },
    }
}

/// What a tool call gave the model.
#[derive(Debug)]
pub struct Called {
    pub status: String,
    pub text: String,
}

impl Called {
    #[track_caller]
    pub fn assert(&self, status: &str, parts: &[&str]) {
        assert_eq!(self.status, status, "{}", self.text);
        parts.iter().for_each(|part| assert!(self.text.contains(part), "`{part}` is not in:\n{}", self.text));
    }
}

impl Home {
    /// Runs one turn in which the model makes these calls, one after the other.
    pub fn call<const N: usize>(&self, flags: &[&str], calls: [(&str, Value); N]) -> [Called; N] {
        let steps = calls.into_iter().map(|(name, arguments)| Step::call(name, arguments));
        let model = self.script(steps.chain([Step::text("done")]).collect());
        let report = self.json(&[&["agent", "-m", "go"], flags].concat());
        let messages = model.requests().pop().unwrap()["messages"].take();
        let results = messages.as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        let called = results.zip(report["toolCalls"].as_array().unwrap()).map(|(result, call)| {
            let [status, text] = [&call["status"], &result["content"]].map(|text| text.as_str().unwrap().into());
            Called { status, text }
        });
        called.collect::<Vec<_>>().try_into().unwrap()
    }

    /// Changes the model to one that follows `steps`, and keeps the other settings.
    pub fn script(&self, steps: Vec<Step>) -> MockModel {
        let model = MockModel::start(steps);
        self.set(&[("llm.base_url", &model.url()), ("llm.model", "mock")]);
        model
    }

    pub fn set(&self, settings: &[(&str, &str)]) {
        settings.iter().for_each(|(key, value)| drop(self.json(&["config", "set", key, value])));
    }
}
