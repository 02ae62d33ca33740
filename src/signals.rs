//! The signals that ask us to stop.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{IoContext, Result};

/// Interrupt, terminate and hang-up. Once caught, they no longer end the process by themselves.
pub struct Signals([Signal; 3]);

impl Signals {
    pub fn catch() -> Result<Self> {
        let catch = |kind| signal(kind).cannot("catch", "signals");
        Ok(Self([catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?, catch(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    }
}
