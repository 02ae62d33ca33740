//! One conversation with a server, in either generation of the protocol.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ElicitRequestParams, ElicitResult, ElicitationCapability,
    Implementation, ListToolsRequest, PaginatedRequestParams, ProtocolVersion, ServerResult, SubscriptionFilter,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, RequestContext, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::{AuthClient, StreamableHttpClientTransport, Transport};
use rmcp::{ClientHandler, ErrorData, RoleClient, ServiceError};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::elicit::Desk;
use super::pace::Paced;
use super::stdio::{GRACE, Log, Process};
use super::{Catalogue, Launch, http, oauth};
use crate::error::{Error, Result};
use crate::sync::lock;

const MOST_PAGES: usize = 200;
const MOST_TOOLS: usize = 2000;
const LARGEST_LISTING: usize = 16 << 20;
/// The least time between two listings, for a server that announces changes without end.
const LISTING_REST: Duration = Duration::from_secs(1);

type Service = RunningService<RoleClient, Handler>;

pub(super) struct Connection {
    pub service: Service,
    pub launch: Arc<Launch>,
    pub catalogue: Mutex<Arc<Catalogue>>,
    /// Fires when the transport is gone.
    closed: CancellationToken,
    log: Log,
}

/// Answers what a server asks of us.
#[derive(Default)]
pub(super) struct Handler {
    pub desk: Desk,
    tools_changed: Notify,
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut elicitation = ElicitationCapability::default();
        elicitation.form = Some(Default::default());
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation = Some(elicitation);
        ClientConfig::new(capabilities, Implementation::new("agentos", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Ok(self.desk.ask(request).await)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

impl Connection {
    /// A command's process is left in `process` whatever happens, for the caller to stop.
    pub async fn open(launch: &Arc<Launch>, process: &mut Option<Process>) -> Result<Self> {
        let mut legacy = launch.settings.legacy;
        let (service, closed) = loop {
            let closed = CancellationToken::new();
            match connect(launch, legacy, process, &closed).await? {
                Ok(service) => break (service, closed),
                Err(cause) if !legacy && may_be_upset_by_the_probe(&cause, process.is_some()) => legacy = true,
                Err(cause) => return Err(refusal(launch, &cause)),
            }
            if let Some(first) = process.take() {
                first.stop().await;
            }
        };
        let log = process.as_ref().map(|process| process.log.clone()).unwrap_or_default();
        let connection = Self { service, launch: launch.clone(), catalogue: Mutex::default(), closed, log };
        connection.list_tools().await?;
        Ok(connection)
    }

    /// Keeps the catalogue up to date, and returns when the connection has ended.
    pub async fn follow(&self) {
        let changed = &self.service.service().tools_changed;
        let relist = async {
            loop {
                changed.notified().await;
                if !matches!(timeout(self.launch.connect_timeout, self.list_tools()).await, Ok(Ok(()))) {
                    tracing::warn!(server = self.launch.settings.name, "cannot list an MCP server's changed tools");
                }
                sleep(LISTING_REST).await;
            }
        };
        self.closed.run_until_cancelled(async { tokio::join!(relist, self.subscribe()) }).await;
    }

    /// The newest revision tells of changes only those who ask.
    async fn subscribe(&self) -> Option<()> {
        let info = self.service.peer_info().filter(|info| !info.protocol_version.has_initialize())?;
        info.capabilities.tools.as_ref()?.list_changed.filter(|tells| *tells)?;
        let mut changes = self.service.listen(SubscriptionFilter::builder().tools_list_changed().build()).await.ok()?;
        loop {
            changes.next().await.ok()??;
            self.service.service().tools_changed.notify_one();
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled() || self.service.is_closed()
    }

    pub async fn close(&self) {
        self.service.cancellation_token().cancel();
        timeout(GRACE, self.closed.cancelled()).await.ok();
    }

    /// Pages are read as plain JSON, because the library refuses a whole page for one bad tool.
    async fn list_tools(&self) -> Result<()> {
        let has_tools = self.service.peer_info().is_some_and(|info| info.capabilities.tools.is_some());
        let (mut tools, mut cursor, mut size) = (Vec::new(), None, 0);
        for _ in 0..MOST_PAGES {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor));
            let mut page = match self.service.send_request(ClientRequest::ListToolsRequest(request)).await {
                Ok(ServerResult::CustomResult(page)) => page.0,
                Ok(page) => serde_json::to_value(page).map_err(Error::internal)?,
                Err(ServiceError::McpError(_)) if !has_tools => return Ok(()),
                Err(cause) => return Err(self.failure(&cause)),
            };
            size += page.to_string().len();
            cursor = page["nextCursor"].as_str().filter(|next| !next.is_empty()).map(String::from);
            match page.get_mut("tools") {
                Some(Value::Array(listed)) => tools.append(listed),
                _ if !has_tools => {}
                _ => return Err(self.launch.failure("answered tools/list without a list of tools")),
            }
            if tools.len() > MOST_TOOLS || size > LARGEST_LISTING {
                break;
            }
            if cursor.is_none() {
                *lock(&self.catalogue) = Arc::new(Catalogue::new(&self.launch.settings.name, tools));
                return Ok(());
            }
        }
        let limit = format!("{MOST_TOOLS} tools, {MOST_PAGES} pages or {} MiB", LARGEST_LISTING >> 20);
        Err(self.launch.failure(format!("lists more than the limit of {limit}")))
    }

    fn failure(&self, cause: &ServiceError) -> Error {
        match cause {
            ServiceError::TransportSend(failed) => http::explain(&self.launch, failed),
            ServiceError::TransportClosed => self.launch.failure("closed the connection"),
            ServiceError::McpError(error) => self.launch.failure(format!("answered with an error:\n{}", error.message)),
            other => self.launch.failure(format!("failed:\n{other}")),
        }
    }

    /// Why a call got no result.
    pub async fn explain(&self, cause: &ServiceError) -> Error {
        self.log.explain(self.failure(cause), &self.launch).await
    }
}

async fn connect(
    launch: &Launch,
    legacy: bool,
    process: &mut Option<Process>,
    closed: &CancellationToken,
) -> Result<Result<Service, ClientInitializeError>> {
    let Some(url) = launch.settings.address() else {
        let (started, pipes) = Process::start(launch)?;
        *process = Some(started);
        return Ok(greet(pipes, legacy, closed).await);
    };
    let (client, config) = (http::client(launch, &url)?, http::config(launch, &url));
    Ok(match oauth::stored(launch).await? {
        Some(login) => {
            let client = AuthClient::new(client, login);
            greet(StreamableHttpClientTransport::with_client(client, config), legacy, closed).await
        }
        None => greet(StreamableHttpClientTransport::with_client(client, config), legacy, closed).await,
    })
}

async fn greet(
    transport: impl Transport<RoleClient> + 'static,
    legacy: bool,
    closed: &CancellationToken,
) -> Result<Service, ClientInitializeError> {
    let lifecycle = match legacy {
        true => ClientLifecycleMode::Initialize,
        false => ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None },
    };
    let transport = Paced::new(transport, closed.clone().drop_guard());
    Box::pin(serve_client_with_lifecycle(Handler::default(), transport, lifecycle)).await
}

/// Some older servers exit on any request before `initialize`, or answer it with something other than an error.
fn may_be_upset_by_the_probe(cause: &ClientInitializeError, is_process: bool) -> bool {
    match cause {
        ClientInitializeError::LegacyFallbackFailed { .. } => is_process,
        _ => cause.auth_challenge().is_none(),
    }
}

fn refusal(launch: &Launch, cause: &ClientInitializeError) -> Error {
    use ClientInitializeError::*;
    match cause {
        LegacyFallbackFailed { fallback, .. } => refusal(launch, fallback),
        TransportError { error, .. } if launch.settings.url.is_some() => http::explain(launch, error),
        TransportError { .. } | ConnectionClosed(_) => launch.failure("stopped before it was ready"),
        ExpectedInitResponse(_) | ExpectedInitResult(_) => launch.failure("does not answer as an MCP server does"),
        other => launch.failure(format!("refused the connection:\n{other}")),
    }
}
