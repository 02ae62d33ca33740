//! Keeps a chatty server from taking the thread or the memory.

use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage, ServerNotification};
use rmcp::transport::Transport;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tokio_util::sync::DropGuard;

const BURST: u32 = 256;
const REST: Duration = Duration::from_millis(2);
/// Past this, a server is not reading our answers, and its requests are dropped.
const MOST_UNANSWERED: usize = 64;

#[derive(Default)]
pub(super) struct Pace {
    taken: u32,
    resting_until: Option<Instant>,
}

impl Pace {
    /// Rests after each burst. A rest that is cancelled is taken up by the next call.
    pub async fn take(&mut self) {
        self.taken = (self.taken + 1) % BURST;
        if self.taken == 0 {
            self.resting_until = Some(Instant::now() + REST);
        }
        if let Some(end) = self.resting_until {
            tokio::time::sleep_until(end).await;
            self.resting_until = None;
        }
    }
}

/// The library starts a task for each message, so it gets only those that we act on.
pub(super) struct Paced<T> {
    transport: T,
    pace: Pace,
    answers: Arc<Semaphore>,
    _closed: DropGuard,
}

impl<T> Paced<T> {
    /// `closed` fires once the library has let go of the transport.
    pub fn new(transport: T, closed: DropGuard) -> Self {
        Self { transport, pace: Pace::default(), answers: Arc::new(Semaphore::new(MOST_UNANSWERED)), _closed: closed }
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Paced<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let is_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let (answers, sending) = (self.answers.clone(), self.transport.send(message));
        async move { sending.await.inspect(|()| answers.add_permits(is_answer.into())) }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            self.pace.take().await;
            let message = self.transport.receive().await?;
            let is_wanted = match &message {
                JsonRpcMessage::Request(_) => self.answers.try_acquire().map(|permit| permit.forget()).is_ok(),
                JsonRpcMessage::Notification(told) => matches!(
                    told.notification,
                    ServerNotification::ToolListChangedNotification(_)
                        | ServerNotification::SubscriptionsAcknowledgedNotification(_)
                        | ServerNotification::CancelledNotification(_)
                ),
                _ => true,
            };
            if is_wanted {
                return Some(message);
            }
        }
    }

    fn close(&mut self) -> impl Future<Output = Result<(), T::Error>> + Send {
        self.transport.close()
    }
}
