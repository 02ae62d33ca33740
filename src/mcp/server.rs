//! The life of one server: it starts in the background, and starts again only when it is wanted.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::Connection;
use super::{Catalogue, Launch};
use crate::error::{Error, Result};
use crate::sync::lock;

/// How long a server that failed to start is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(60);

type Outcome = Option<Result<Arc<Connection>>>;

pub struct Server {
    pub(super) launch: Arc<Launch>,
    attempt: Mutex<Attempt>,
    /// Cancelled when the server is dropped, or the pool shuts down.
    stop: CancellationToken,
    tasks: TaskTracker,
}

#[derive(Clone)]
struct Attempt {
    started: Instant,
    outcome: watch::Receiver<Outcome>,
}

pub enum Health {
    Starting,
    Ready { protocol: String, identity: Option<String>, catalogue: Arc<Catalogue> },
    Stopped,
    Failed(Error),
}

impl Server {
    pub(super) fn start(launch: Launch, stop: CancellationToken, tasks: TaskTracker) -> Self {
        let launch = Arc::new(launch);
        Self { attempt: Mutex::new(Attempt::start(&launch, &stop, &tasks)), launch, stop, tasks }
    }

    pub fn health(&self) -> Health {
        let outcome = lock(&self.attempt).outcome.borrow().clone();
        match outcome {
            None => Health::Starting,
            Some(Err(error)) => Health::Failed(error),
            Some(Ok(connection)) => match connection.service.peer_info().filter(|_| !connection.is_closed()) {
                None => Health::Stopped,
                Some(info) => Health::Ready {
                    protocol: info.protocol_version.to_string(),
                    identity: info.server_info.as_ref().map(|server| format!("{} {}", server.name, server.version)),
                    catalogue: lock(&connection.catalogue).clone(),
                },
            },
        }
    }

    /// Returns once the server is ready or has failed.
    pub async fn settled(&self) -> Health {
        self.connection().await.ok();
        self.health()
    }

    /// Waits until the server has settled, or has been starting for `patience`.
    pub(super) async fn await_start(&self, patience: Duration) {
        let Attempt { started, mut outcome } = self.wanted();
        timeout(patience.saturating_sub(started.elapsed()), outcome.wait_for(Option::is_some)).await.ok();
    }

    pub(super) async fn connection(&self) -> Result<Arc<Connection>> {
        let mut outcome = self.wanted().outcome;
        let settled = outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        settled.unwrap_or_else(|| Err(self.launch.failure("was stopped")))
    }

    /// The present attempt, or a new one if that is over.
    fn wanted(&self) -> Attempt {
        let mut attempt = lock(&self.attempt);
        let is_over = match &*attempt.outcome.borrow() {
            None => false,
            Some(Ok(connection)) => connection.is_closed(),
            Some(Err(_)) => attempt.started.elapsed() > RETRY_AFTER + self.launch.connect_timeout,
        };
        if is_over {
            *attempt = Attempt::start(&self.launch, &self.stop, &self.tasks);
        }
        attempt.clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl Attempt {
    fn start(launch: &Arc<Launch>, stop: &CancellationToken, tasks: &TaskTracker) -> Self {
        let (publish, outcome) = watch::channel(None);
        tasks.spawn(run(launch.clone(), stop.clone(), publish));
        Self { started: Instant::now(), outcome }
    }
}

/// Every way out passes the end, where the process is stopped.
async fn run(launch: Arc<Launch>, stop: CancellationToken, publish: watch::Sender<Outcome>) {
    let mut process = None;
    let opening = timeout(launch.connect_timeout, Connection::open(&launch, &mut process));
    let opened = stop.run_until_cancelled(opening).await;
    match opened.map(|opened| opened.unwrap_or_else(|_| Err(too_slow(&launch)))) {
        None => {}
        Some(Ok(connection)) => {
            let connection = Arc::new(connection);
            publish.send_replace(Some(Ok(connection.clone())));
            stop.run_until_cancelled(connection.follow()).await;
            connection.close().await;
        }
        Some(Err(mut error)) => {
            if let Some(process) = &process {
                error = process.log.explain(error, &launch).await;
            }
            publish.send_replace(Some(Err(error)));
        }
    }
    if let Some(process) = process {
        process.stop().await;
    }
}

fn too_slow(launch: &Launch) -> Error {
    launch
        .failure(format!("was not ready after {:?}", launch.connect_timeout))
        .hint("check its settings, or raise `mcp.connect_timeout_seconds`")
}
