//! The proxy: `CONNECT` tunnels, and plain HTTP with one request on each connection.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy, copy_bidirectional};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::{Target, Visitor};
use crate::error::{Code, Error, IoContext, Result};
use crate::sandbox::Policy;
use crate::sync::lock;

const LONGEST_HEAD: u64 = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// Each costs two of our descriptors. More wait their turn.
const MOST_CONNECTIONS: usize = 200;

/// Makes a TCP socket, IPv6 or not, in the sandbox's own network.
pub type InsideSockets = Box<dyn Fn(bool) -> BoxFuture<'static, Option<OwnedFd>> + Send + Sync>;

type Connection = BufReader<TcpStream>;

pub struct Proxy {
    pub port: u16,
    inside: Option<InsideSockets>,
    visitor: Mutex<Option<Visitor>>,
}

struct Request {
    target: Target,
    /// `None` for a tunnel.
    plain: Option<PlainRequest>,
}

struct PlainRequest {
    method: String,
    uri: http::Uri,
    /// Header lines, without those that were meant for the proxy.
    headers: Vec<u8>,
    /// `None` when the request has no known end: a chunked body or an upgrade.
    body_length: Option<u64>,
}

impl Proxy {
    pub fn new(port: u16, inside: Option<InsideSockets>) -> Self {
        Self { port, inside, visitor: Mutex::default() }
    }

    /// New connections count as this visitor's from now on.
    pub fn attend(&self, visitor: Visitor) {
        *lock(&self.visitor) = Some(visitor);
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                    Ok((client, _)) => drop(connections.spawn(self.clone().answer(client))),
                    // Out of descriptors, most likely.
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                },
                Some(_) = connections.join_next() => {}
            }
        }
    }

    async fn answer(self: Arc<Self>, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut client = BufReader::new(client);
        let visitor = lock(&self.visitor).clone().ok_or(io::ErrorKind::NotConnected)?;
        let Some(request) = Request::parse(&read_head(&mut client).await?) else {
            return refuse(client, &Error::invalid("this is a proxy, and takes CONNECT or a whole http:// URL")).await;
        };
        let upstream = upstream_for(visitor.policy(), &request);
        let server = match self.reach(&request, &visitor, upstream.as_ref()).await {
            Ok(Some(server)) => server,
            // The nearest thing to a refused connection. A script that waits for its server takes any reply as success.
            Ok(None) => return Ok(()),
            Err(refusal) => return refuse(client, &refusal).await,
        };
        server.set_nodelay(true)?;
        relay(request, client, BufReader::new(server), upstream).await
    }

    /// `None` when the target is a loopback port on which nothing listens.
    async fn reach(
        &self,
        request: &Request,
        visitor: &Visitor,
        upstream: Option<&Intercept>,
    ) -> Result<Option<TcpStream>> {
        let target = &request.target;
        if target.is_loopback() && matches!(visitor, Visitor::Command(_)) {
            for address in target.resolve().await? {
                if let Some(server) = self.connect_inside(address).await {
                    return Ok(Some(server));
                }
            }
            if !host_listens_on(target.port) {
                return Ok(None);
            }
        }
        let mut addresses = visitor.admit(target, upstream.is_some()).await?;
        if let Some(upstream) = upstream {
            addresses = upstream_target(upstream, request)?.resolve().await?;
        }
        let mut failure = io::ErrorKind::NotFound.into();
        for address in addresses {
            match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await.unwrap_or_else(|late| Err(late.into())) {
                Ok(server) => return Ok(Some(server)),
                Err(cause) => failure = cause,
            }
        }
        Err(failure).cannot("connect to", target)
    }

    async fn connect_inside(&self, address: SocketAddr) -> Option<TcpStream> {
        let socket = std::net::TcpStream::from(self.inside.as_ref()?(address.is_ipv6()).await?);
        socket.set_nonblocking(true).ok()?;
        TcpSocket::from_std_stream(socket).connect(address).await.ok()
    }
}

/// Spares the operator a question about a port where nothing is, without touching it. True when there is no telling.
fn host_listens_on(port: u16) -> bool {
    const LISTENING: &str = "0A";
    let suffix = format!(":{port:04X}");
    let is_listener = |row: &str| {
        let mut fields = row.split_whitespace();
        fields.nth(1).is_some_and(|local| local.ends_with(&suffix)) && fields.nth(1) == Some(LISTENING)
    };
    let lists = |table| std::fs::read_to_string(table).map(|rows| rows.lines().any(is_listener));
    lists("/proc/net/tcp").unwrap_or(true) || lists("/proc/net/tcp6").unwrap_or(false)
}

/// The user's own proxy, if their variables name one for this request.
fn upstream_for(policy: &Policy, request: &Request) -> Option<Intercept> {
    let value =
        |name: &str| policy.variable(name).or_else(|| policy.variable(&name.to_uppercase())).unwrap_or_default();
    let matcher = Matcher::builder().all(value("all_proxy")).http(value("http_proxy")).https(value("https_proxy"));
    let scheme = if request.plain.is_some() { "http" } else { "https" };
    let uri = format!("{scheme}://{}", request.target).parse().ok()?;
    matcher.no(value("no_proxy")).build_lossy().intercept(&uri).filter(|_| !request.target.is_loopback())
}

fn upstream_target(upstream: &Intercept, request: &Request) -> Result<Target> {
    // What followed such a request could be another, for a host that nobody approved.
    if request.plain.as_ref().is_some_and(|plain| plain.body_length.is_none()) {
        return Err(Error::invalid("plain HTTP through the user's proxy needs a Content-Length").hint("use HTTPS"));
    }
    let uri = upstream.uri();
    Target::from_url(&uri.to_string()).filter(|_| uri.scheme_str() == Some("http")).ok_or_else(|| {
        Error::new(Code::Sandbox, format!("the sandbox cannot use the proxy {uri}")).hint("name an http:// proxy")
    })
}

async fn read_head(connection: &mut Connection) -> io::Result<Vec<u8>> {
    let (mut head, mut limited) = (Vec::new(), connection.take(LONGEST_HEAD));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") && limited.read_until(b'\n', &mut head).await? > 0 {}
    Ok(head)
}

impl Request {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut slots = [httparse::EMPTY_HEADER; 128];
        let mut parsed = httparse::Request::new(&mut slots);
        parsed.parse(head).ok().filter(httparse::Status::is_complete)?;
        let (method, url) = (parsed.method?, parsed.path?);
        if method == "CONNECT" {
            return Some(Self { target: Target::from_authority(url)?, plain: None });
        }
        let uri = url.parse().ok().filter(|uri: &http::Uri| uri.scheme_str() == Some("http"))?;
        let (mut headers, mut length, mut is_chunked, mut connection) = (Vec::new(), None, false, "close");
        for header in parsed.headers.iter() {
            match header.name.to_lowercase().as_str() {
                "host" | "connection" | "keep-alive" | "proxy-connection" | "proxy-authorization" => continue,
                "content-length" if length.is_some() => return None,
                "content-length" => length = Some(str::from_utf8(header.value).ok()?.parse().ok()?),
                "transfer-encoding" => is_chunked = true,
                "upgrade" => connection = "upgrade",
                _ => {}
            }
            headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        let authority = uri.authority()?.as_str().rsplit('@').next()?;
        headers.splice(..0, format!("Host: {authority}\r\nConnection: {connection}\r\n").into_bytes());
        let body_length = (!is_chunked && connection == "close").then_some(length.unwrap_or(0));
        let target = Target::from_authority(authority)?;
        Some(Self { target, plain: Some(PlainRequest { method: method.into(), uri, headers, body_length }) })
    }
}

async fn relay(
    request: Request,
    mut client: Connection,
    mut server: Connection,
    upstream: Option<Intercept>,
) -> io::Result<()> {
    let target = request.target;
    let login = upstream.as_ref().and_then(|upstream| upstream.basic_auth()?.to_str().ok());
    let login = login.map(|login| format!("Proxy-Authorization: {login}\r\n")).unwrap_or_default();
    match request.plain {
        // The user's proxy gives the answer, and the client reads it as ours.
        None if upstream.is_some() => {
            server.write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n").as_bytes()).await?;
            let answer = read_head(&mut server).await?;
            client.write_all(&answer).await?;
            if !answer.split(|byte| *byte == b' ').nth(1).is_some_and(|status| status.starts_with(b"2")) {
                return Ok(());
            }
        }
        None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?,
        Some(PlainRequest { method, uri, headers, body_length }) => {
            let origin = upstream.as_ref().map(|_| format!("http://{target}")).unwrap_or_default();
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            let line = format!("{method} {origin}{}{query} HTTP/1.1\r\n{login}", uri.path());
            server.write_all(&[line.as_bytes(), &headers, b"\r\n"].concat()).await?;
            if let Some(length) = body_length {
                return exchange(client, server, length).await;
            }
        }
    }
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Passes on `length` bytes of body and the response, until either side hangs up.
async fn exchange(client: Connection, server: Connection, length: u64) -> io::Result<()> {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), tokio::io::split(server));
    let upload = async {
        copy(&mut (&mut from_client).take(length), &mut to_server).await?;
        // A further request could be for another host, so it ends the connection, and the client sends it on a new one.
        from_client.read(&mut [0]).await
    };
    tokio::select! {
        sent = upload => sent.map(drop),
        received = copy(&mut from_server, &mut to_client) => received.map(drop),
    }
}

async fn refuse(mut client: Connection, error: &Error) -> io::Result<()> {
    let status = match error.code {
        Code::Denied => "403 Forbidden",
        Code::InvalidArgument => "400 Bad Request",
        _ => "502 Bad Gateway",
    };
    let body = format!("agentos sandbox: {error}\n");
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all((head + &body).as_bytes()).await
}
