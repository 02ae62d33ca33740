//! The `[mcp]` section of the config file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::oauth::{ClientCredentials, CrossApp};
use crate::config::{conceal, conceal_url, looks_like_token};
use crate::error::{Code, Error, Result};
use crate::sandbox::names_secret;
use crate::text::{did_you_mean, head};

pub(super) const LONGEST_NAME: usize = 32;
const MOST_SERVERS: usize = 64;
const LONGEST_TIMEOUT: u64 = 86_400;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpSettings {
    /// Give the agent the tools of the MCP servers.
    pub enabled: bool,
    /// How long a server may take to start and list its tools.
    pub connect_timeout_seconds: u64,
    /// How long a turn waits for a server that is still starting, counted from the server's start.
    pub wait_seconds: u64,
    /// The most MCP tools that a request offers directly. The others load through tool_search.
    pub max_direct_tools: usize,
    /// The servers. `agentos mcp add` writes them, and mcp.md lists their keys.
    pub servers: Vec<ServerSettings>,
}

impl Default for McpSettings {
    fn default() -> Self {
        Self { enabled: true, connect_timeout_seconds: 30, wait_seconds: 5, max_direct_tools: 20, servers: Vec::new() }
    }
}

/// It is serialized only to be shown, and the agent may look, so all that can be a secret is concealed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerSettings {
    pub name: String,
    pub enabled: bool,
    pub command: Option<String>,
    #[serde(serialize_with = "without_tokens")]
    pub args: Vec<String>,
    #[serde(serialize_with = "names_only")]
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    #[serde(serialize_with = "without_token")]
    pub url: Option<String>,
    #[serde(serialize_with = "names_only")]
    pub headers: BTreeMap<String, String>,
    /// The tools that run without asking, by the server's own names. `*` is all of them.
    pub allow: Vec<String>,
    pub tool_timeout_seconds: u64,
    /// Go straight to `initialize`, for a server that leaves `server/discover` unanswered.
    pub legacy: bool,
    pub client_id: Option<String>,
    #[serde(skip_serializing)]
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    /// The loopback port of the OAuth redirect; 0 takes a free one.
    pub callback_port: u16,
    /// The authorization server may have a private address although `url` has a name.
    pub private_login: bool,
    pub client_credentials: Option<ClientCredentials>,
    pub cross_app: Option<CrossApp>,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            name: String::new(),
            enabled: true,
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            url: None,
            headers: BTreeMap::new(),
            allow: Vec::new(),
            tool_timeout_seconds: 30,
            legacy: false,
            client_id: None,
            client_secret: None,
            scopes: Vec::new(),
            callback_port: 0,
            private_login: false,
            client_credentials: None,
            cross_app: None,
        }
    }
}

impl McpSettings {
    pub fn validate(&self) -> Result<()> {
        check_timeout("mcp.connect_timeout_seconds", self.connect_timeout_seconds)?;
        let names = self.names();
        self.servers.iter().enumerate().try_for_each(|(at, server)| server.validate(&names[..at]))
    }

    fn names(&self) -> Vec<&str> {
        self.servers.iter().map(|server| server.name.as_str()).collect()
    }

    /// A server by its name, or by a start that only one name has.
    pub fn find(&self, typed: &str) -> Result<&ServerSettings> {
        Ok(&self.servers[position(&self.names(), typed)?])
    }

    /// The credentials among the variables and headers, by name.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        self.servers.iter().flat_map(|server| {
            let named = server.env.iter().chain(&server.headers).filter(|(name, _)| names_secret(name));
            // The last word, because a header's value may start with its scheme.
            let values = named.filter_map(|(name, value)| Some((name.as_str(), value.split_whitespace().last()?)));
            let provider = server.cross_app.iter().flat_map(|grant| &grant.idp_client_secret);
            values.chain(server.client_secret.iter().chain(provider).map(|secret| ("client_secret", secret.as_str())))
        })
    }
}

pub(super) fn position(names: &[&str], typed: &str) -> Result<usize> {
    let starting: Vec<_> = (0..names.len()).filter(|at| !typed.is_empty() && names[*at].starts_with(typed)).collect();
    match (names.iter().position(|name| *name == typed), starting.as_slice()) {
        (Some(at), _) | (None, &[at]) => Ok(at),
        (None, []) => Err(Error::new(Code::NotFound, format!("there is no MCP server `{}`", head(typed, 100)))
            .hint(did_you_mean(typed, names, "`agentos mcp list` shows them"))),
        (None, several) => {
            let several: Vec<_> = several.iter().map(|at| names[*at]).collect();
            Err(Error::new(Code::Ambiguous, format!("`{typed}` starts several names: {}", several.join(", ")))
                .hint("type more of the name"))
        }
    }
}

impl ServerSettings {
    /// `earlier` names the servers that come before this one.
    pub(super) fn validate(&self, earlier: &[&str]) -> Result<()> {
        let name = &self.name;
        if earlier.contains(&name.as_str()) {
            return Err(Error::new(Code::Conflict, format!("there is already an MCP server `{name}`"))
                .hint(format!("choose another name, or run `agentos mcp remove {name}`")));
        }
        if earlier.len() >= MOST_SERVERS {
            return Err(Error::new(Code::TooLarge, format!("there can be at most {MOST_SERVERS} MCP servers"))
                .hint("remove one with `agentos mcp remove`"));
        }
        // `__` must mark where the server's part of a tool name ends, or one server's rules could cover another's tools.
        let is_usable = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.len() <= LONGEST_NAME
            && name.chars().all(is_name_character)
            && !(name.contains("__") || name.ends_with('_'));
        if !is_usable {
            return Err(Error::invalid(format!("`{}` cannot name an MCP server", head(name, 100))).hint(format!(
                "start with a letter, and use up to {LONGEST_NAME} letters, digits, hyphens and single underscores"
            )));
        }
        check_timeout(&format!("tool_timeout_seconds of the MCP server `{name}`"), self.tool_timeout_seconds)?;
        let wrong = |what: &str, hint: &str| Err(Error::invalid(format!("the MCP server `{name}` {what}")).hint(hint));
        match (self.command.as_deref().filter(|command| !command.trim().is_empty()), &self.url) {
            (Some(_), Some(_)) | (None, None) => wrong("needs either a command or a url", "give exactly one of them"),
            (Some(_), None) if !self.headers.is_empty() => wrong("has headers but no url", "give a command `env`"),
            (Some(_), None) if self.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) => {
                wrong("has a variable without a valid name", "write each as NAME=VALUE")
            }
            (None, Some(_)) if !self.env.is_empty() || !self.args.is_empty() => {
                wrong("has env or args but no command", "give a url `headers`")
            }
            (None, Some(_)) if self.address().is_none() => {
                wrong("has a url that is not an http or https address", "write it like https://example.com/mcp")
            }
            _ if self.header_map().count() < self.headers.len() => {
                wrong("has a header that HTTP cannot carry", "use a name without spaces, and a value of one line")
            }
            _ => self.grant_problem().map_or(Ok(()), |(what, hint)| wrong(what, hint)),
        }
    }

    pub(super) fn address(&self) -> Option<Url> {
        Url::parse(self.url.as_deref()?).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
    }

    pub(super) fn header_map(&self) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
        self.headers.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.parse().ok()?)))
    }

    /// The address or the command line, safe to show.
    pub fn target(&self) -> String {
        let start = self.url.as_deref().map(hide_tokens).or_else(|| self.command.clone());
        start.into_iter().chain(shown_arguments(&self.args)).collect::<Vec<_>>().join(" ")
    }
}

/// What every provider accepts in a tool's name.
pub(super) fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn check_timeout(what: &str, seconds: u64) -> Result<()> {
    match seconds {
        1..=LONGEST_TIMEOUT => Ok(()),
        _ => Err(Error::invalid(format!("{what} must be from 1 to {LONGEST_TIMEOUT}")).hint("give it in seconds")),
    }
}

/// Some services put the key in the path of their address, or take it as an argument.
fn hide_tokens(text: &str) -> String {
    let hide = |part: &str| if looks_like_token(part) { "****".into() } else { part.to_owned() };
    conceal_url(text).split('/').map(hide).collect::<Vec<_>>().join("/")
}

fn shown_arguments(words: &[String]) -> impl Iterator<Item = String> {
    let before = [""].into_iter().chain(words.iter().map(String::as_str));
    before.zip(words).map(|(before, word)| match word.split_once('=') {
        _ if before.starts_with('-') && !before.contains('=') && names_secret(before) => "****".into(),
        Some((name, _)) if names_secret(name) => format!("{}=****", hide_tokens(name)),
        _ => hide_tokens(word),
    })
}

fn without_token<S: Serializer>(text: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    text.as_deref().map(hide_tokens).serialize(serializer)
}

fn without_tokens<S: Serializer>(words: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(shown_arguments(words))
}

fn names_only<S: Serializer>(values: &BTreeMap<String, String>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|(name, value)| (name, conceal(value))))
}
