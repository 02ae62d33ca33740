//! Looking at the MCP servers.

use futures_util::future::join_all;

use super::prelude::*;
use crate::engine::Config;
use crate::mcp::{Health, LeftOut, ServerSettings};
use crate::text::count;
use crate::view::units;

const NO_SERVERS: &str = "No MCP servers are set up. Add one with `agentos mcp add` or `agentos mcp import`.";

arguments! {
    /// List the servers, without starting any.
    pub struct List {}

    /// Connect to a server, and show its tools and what each adds to a request.
    pub struct Inspect {
        /// The server.
        pub name: String,
    }

    /// Connect to the servers that are on, and say what is wrong with any.
    pub struct Doctor {
        /// Only this one.
        pub name: Option<String>,
    }
}

outputs! {
    #[derive(Copy)]
    pub enum State {
        Off,
        /// Not running in this process.
        Idle,
        Starting,
        Ready,
        Failed,
    }

    pub struct Row {
        pub name: String,
        /// Its command or address.
        pub target: String,
        pub state: State,
        pub protocol: Option<String>,
        /// The name and version that it gives itself.
        pub identity: Option<String>,
        pub tool_count: Option<usize>,
        /// About what all its tools would add to a request.
        pub tokens: Option<usize>,
        pub left_out: Vec<LeftOut>,
        pub error: Option<Error>,
    }

    pub struct Listing {
        pub servers: Vec<Row>,
    }

    pub struct Checked {
        pub servers: Vec<Row>,
    }

    pub struct Inspected {
        #[serde(flatten)]
        pub server: Row,
        pub tools: Vec<ToolRow>,
    }

    pub struct ToolRow {
        pub name: String,
        /// What the server calls it.
        pub own_name: String,
        pub description: String,
        pub input_schema: serde_json::Value,
        pub read_only_hint: bool,
        pub tokens: usize,
    }
}
crate::text::display_as_serialized!(State);

impl Row {
    fn new(server: &ServerSettings, health: &Health, config: &Config) -> Self {
        let idle = Self {
            name: server.name.clone(),
            target: config.secrets().mask(&server.target()).into(),
            state: if server.enabled && config.settings.mcp.enabled { State::Idle } else { State::Off },
            protocol: None,
            identity: None,
            tool_count: None,
            tokens: None,
            left_out: Vec::new(),
            error: None,
        };
        match health {
            Health::Stopped => idle,
            Health::Starting => Self { state: State::Starting, ..idle },
            Health::Failed(error) => Self { state: State::Failed, error: Some(error.clone()), ..idle },
            Health::Ready { protocol, identity, catalogue } => Self {
                state: if idle.state == State::Off { State::Off } else { State::Ready },
                protocol: Some(protocol.clone()),
                identity: identity.as_deref().map(|identity| crate::text::head(identity, 200).into()),
                tool_count: Some(catalogue.tools.len()),
                tokens: Some(catalogue.tokens()),
                left_out: catalogue.left_out.clone(),
                ..idle
            },
        }
    }

    fn size(&self) -> Option<String> {
        Some(format!("{}, about {} tokens", count(self.tool_count?, "tool"), units::tokens(self.tokens? as u64)))
    }

    fn warnings(&self) -> impl Iterator<Item = View> {
        self.left_out.iter().map(|tool| View::warning(&format!("`{}` is left out: {}", tool.name, tool.reason)))
    }
}

/// A server that failed earlier gets a new try.
async fn connect(cx: &Context, server: &ServerSettings, config: &Config) -> Result<Health> {
    let (pool, launch) = (cx.engine.mcp(), cx.engine.mcp_launch(server, config, &cx.workspace(None)?)?);
    if pool.find(&launch).is_some_and(|known| matches!(known.health(), Health::Failed(_))) {
        pool.release(&server.name);
    }
    Ok(pool.start(launch).settled().await)
}

impl Command for List {
    const SPEC: Spec = Spec::new("mcp list").reads().for_agent().shortcuts(&[("mcp", "{args}")]);
    type Output = Listing;

    async fn run(self, cx: &Context) -> Result<Listing> {
        let (config, workspace) = (cx.engine.config(None)?, cx.workspace(None)?);
        let row = |server| {
            let running = cx.engine.mcp().find(&cx.engine.mcp_launch(server, &config, &workspace)?);
            Ok(Row::new(server, &running.map_or(Health::Stopped, |running| running.health()), &config))
        };
        Ok(Listing { servers: config.settings.mcp.servers.iter().map(row).collect::<Result<_>>()? })
    }
}

impl Present for Listing {
    fn view(&self) -> View {
        let number = |value: Option<usize>| Cell::muted(value.map(|value| value.to_string()).unwrap_or_default());
        let rows = self.servers.iter().map(|row| {
            let state = Cell::new(row.state, if row.error.is_some() { Role::Danger } else { Role::Text });
            [Cell::plain(&row.name), state, Cell::muted(&row.target), number(row.tool_count), number(row.tokens)]
        });
        let (name, state, target) = (Column::Whole("NAME"), Column::Whole("STATE"), Column::Shrinks("SERVER"));
        View::table([name, state, target, Column::Number("TOOLS"), Column::Number("TOKENS")], rows, NO_SERVERS)
    }
}

impl Command for Inspect {
    const SPEC: Spec = Spec::new("mcp inspect").reads();
    type Output = Inspected;

    async fn run(self, cx: &Context) -> Result<Inspected> {
        let config = cx.engine.config(None)?;
        let server = config.settings.mcp.find(&self.name)?;
        let health = connect(cx, server, &config).await?;
        let listed = match &health {
            Health::Ready { catalogue, .. } => catalogue.tools.as_slice(),
            Health::Failed(error) => return Err(error.clone()),
            _ => &[],
        };
        let tools = listed.iter().map(|tool| ToolRow {
            name: tool.spec.name.clone(),
            own_name: tool.own_name.clone(),
            description: tool.spec.description.clone(),
            input_schema: tool.spec.parameters.clone(),
            read_only_hint: tool.claims_read_only,
            tokens: tool.tokens,
        });
        Ok(Inspected { server: Row::new(server, &health, &config), tools: tools.collect() })
    }
}

impl Present for Inspected {
    fn view(&self) -> View {
        let server = &self.server;
        let summary = View::fields([
            ("Server", Some(server.target.clone())),
            ("Calls itself", server.identity.clone()),
            ("Protocol", server.protocol.clone()),
            ("Offers", server.size()),
        ]);
        let rows = self
            .tools
            .iter()
            .map(|tool| [Cell::plain(&tool.name), Cell::muted(tool.tokens), Cell::muted(&tool.description)]);
        let columns = [Column::Whole("TOOL"), Column::Number("TOKENS"), Column::Shrinks("DESCRIPTION")];
        let warnings = View::Lines(server.warnings().collect());
        View::Sections(vec![summary, View::table(columns, rows, "It has no tools."), warnings])
    }
}

impl Command for Doctor {
    const SPEC: Spec = Spec::new("mcp doctor").reads();
    type Output = Checked;

    async fn run(self, cx: &Context) -> Result<Checked> {
        let config = &cx.engine.config(None)?;
        let (all, is_named) = (&config.settings.mcp, self.name.is_some());
        let servers = match &self.name {
            Some(typed) => std::slice::from_ref(all.find(typed)?),
            None => &all.servers,
        };
        let checks = servers.iter().map(|server| async move {
            let is_wanted = is_named || (server.enabled && all.enabled);
            let health = if is_wanted { connect(cx, server, config).await? } else { Health::Stopped };
            Ok(Row::new(server, &health, config))
        });
        Ok(Checked { servers: join_all(checks).await.into_iter().collect::<Result<_>>()? })
    }

    fn verdict(output: &crate::command::Output) -> Result<()> {
        let servers = output.decode::<Checked>()?.servers;
        match servers.iter().filter(|row| !matches!(row.state, State::Ready | State::Off)).count() {
            0 => Ok(()),
            failed => Err(Error::new(Code::McpServer, format!("{} failed the check", count(failed, "server")))),
        }
    }
}

impl Present for Checked {
    fn view(&self) -> View {
        let lines = self.servers.iter().flat_map(|row| {
            let line = match (&row.error, row.size().zip(row.protocol.as_ref())) {
                (Some(error), _) => {
                    View::Text(vec![Span::new("× ", Role::Danger), Span::new(error.to_string(), Role::Text)])
                }
                (None, Some((size, protocol))) => View::done(format!("{}: {size}, protocol {protocol}", row.name)),
                (None, None) => View::muted(format!("- {} is {}", row.name, row.state)),
            };
            [line].into_iter().chain(row.warnings())
        });
        if self.servers.is_empty() { View::muted(NO_SERVERS) } else { View::Lines(lines.collect()) }
    }
}
