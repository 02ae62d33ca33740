//! The servers of this process, and the tools that they give a turn.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::tool::McpTool;
use super::{Health, Launch, McpSettings, Server};
use crate::error::Result;
use crate::sync::{lock, unless_cancelled};
use crate::text::count;
use crate::tools::{AnyTool, Toolbox};

/// The room in a request for the tools that are offered directly, however few they are.
const DIRECT_TOKENS: usize = 6000;

#[derive(Default)]
pub struct Pool {
    servers: Mutex<Vec<Arc<Server>>>,
    closing: CancellationToken,
    tasks: TaskTracker,
}

#[derive(Default)]
pub struct Offer {
    pub direct: Vec<Box<dyn AnyTool>>,
    pub deferred: Vec<Box<dyn AnyTool>>,
    pub warnings: Vec<String>,
}

impl Pool {
    /// The server for `launch`, if this process has started it.
    pub fn find(&self, launch: &Launch) -> Option<Arc<Server>> {
        lock(&self.servers).iter().find(|server| server.launch.is_same(launch)).cloned()
    }

    pub fn start(&self, launch: Launch) -> Arc<Server> {
        self.find(&launch).unwrap_or_else(|| {
            let server = Arc::new(Server::start(launch, self.closing.child_token(), self.tasks.clone()));
            lock(&self.servers).push(server.clone());
            server
        })
    }

    /// A server stops once no running turn holds it.
    pub fn release(&self, name: &str) {
        lock(&self.servers).retain(|server| server.launch.settings.name != name);
    }

    /// Starts these servers, and releases those that have been changed, switched off or removed.
    pub fn keep(&self, launches: Vec<Launch>) -> Vec<Arc<Server>> {
        lock(&self.servers).retain(|server| launches.iter().any(|launch| launch.settings == server.launch.settings));
        launches.into_iter().map(|launch| self.start(launch)).collect()
    }

    /// For a long wait, which must not hold up the exit.
    pub async fn unless_closing<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        unless_cancelled(&self.closing, work).await
    }

    pub async fn shut_down(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl Offer {
    pub fn join(self, tools: Toolbox) -> Toolbox {
        tools.with(self.direct, self.deferred)
    }

    /// A server's tools are all direct or all deferred, and the first servers get the room.
    pub async fn gather(servers: &[Arc<Server>], settings: &McpSettings) -> Self {
        let patience = Duration::from_secs(settings.wait_seconds);
        join_all(servers.iter().map(|server| server.await_start(patience))).await;
        let (mut offer, mut tokens) = (Self::default(), 0);
        for server in servers {
            let name = &server.launch.settings.name;
            let catalogue = match server.health() {
                Health::Ready { catalogue, .. } => catalogue,
                absent => {
                    offer.warnings.push(explain_absence(name, absent));
                    continue;
                }
            };
            if !catalogue.left_out.is_empty() {
                let lost = count(catalogue.left_out.len(), "tool");
                offer
                    .warnings
                    .push(format!("{lost} of `{name}` cannot be used; `agentos mcp inspect {name}` says why"));
            }
            let tools = catalogue.tools.iter().map(|listed| McpTool { server: server.clone(), listed: listed.clone() });
            let tools = tools.map(|tool| Box::new(tool) as Box<dyn AnyTool>);
            let is_few = offer.direct.len() + catalogue.tools.len() <= settings.max_direct_tools;
            if is_few && tokens + catalogue.tokens() <= DIRECT_TOKENS {
                tokens += catalogue.tokens();
                offer.direct.extend(tools);
            } else {
                offer.deferred.extend(tools);
            }
        }
        offer
    }
}

fn explain_absence(name: &str, health: Health) -> String {
    match health {
        Health::Failed(error) => error.to_string(),
        Health::Starting => format!(
            "the MCP server `{name}` is still starting, so this turn goes without it; `mcp.wait_seconds` sets the wait"
        ),
        _ => format!("the MCP server `{name}` stopped right after it started; try `agentos mcp doctor {name}`"),
    }
}
