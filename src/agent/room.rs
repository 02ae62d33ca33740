//! Keeps a running turn inside the model's context window.

use super::compact::{Cause, Compactor};
use super::history;
use super::turn::{Progress, Turn};
use crate::error::{Error, Result};
use crate::sessions::Compaction;
use crate::sync::lock;
use crate::tools::{SessionSearch, Tool};
use crate::usage::listing;

/// A smaller number in an error message is not a context window.
const SMALLEST_WINDOW: u64 = 512;

impl Turn<'_> {
    /// Compacts before a request, if the user asked for that or the window is nearly full.
    pub(super) async fn make_room(&self, progress: &mut Progress<'_>) -> Result<()> {
        let asked = std::mem::take(&mut *lock(&self.steering.compactions));
        for (focus, done) in asked {
            // The user may have stopped waiting.
            let _ = done.send(self.compact(Cause::Asked { focus: &focus }, progress).await?);
        }
        if self.options.compaction.enabled && progress.is_full() {
            self.compact(Cause::Full, progress).await?;
        }
        Ok(())
    }

    /// Acts on a provider's refusal of a long request. Returns whether another request could fare better.
    pub(super) async fn recover_from_overflow(&self, overflow: &Error, progress: &mut Progress<'_>) -> Result<bool> {
        let stated = overflow.details.as_ref().and_then(|details| details.get("contextWindow")?.as_u64());
        let news = stated.filter(|tokens| *tokens >= SMALLEST_WINDOW && Some(*tokens) != progress.window.tokens);
        if let Some(tokens) = news {
            progress.window.tokens = news;
            listing::learn_window(self.store, self.endpoint, tokens)?;
        }
        // Some servers count the room asked for the reply, which the next request lowers to fit.
        if news.is_some() && !progress.is_full() && self.endpoint.output_cap().is_some() {
            return Ok(true);
        }
        if news.is_none() || !progress.is_full() {
            progress.window.refused(progress.request_bytes());
        }
        Ok(self.options.compaction.enabled && self.compact(Cause::Overflow, progress).await?.is_some())
    }

    async fn compact(&self, cause: Cause<'_>, progress: &mut Progress<'_>) -> Result<Option<Compaction>> {
        let compactor = Compactor {
            store: self.store,
            session: self.session,
            client: self.client,
            endpoint: Ok(self.endpoint),
            model: &self.model,
            settings: self.options.compaction,
            fixed_bytes: progress.fixed_bytes,
            cancel: &self.cx.cancel,
            emit: self.emit,
        };
        let compaction = compactor.run(cause, progress.window, progress.requests, &mut progress.report.usage).await?;
        if compaction.is_some() {
            progress.history.restart(history::load(self.store, self.session)?.0);
            self.tools.recall(SessionSearch::NAME, "");
        }
        Ok(compaction)
    }
}

impl Progress<'_> {
    pub(super) fn request_bytes(&self) -> usize {
        self.fixed_bytes + self.history.bytes()
    }

    fn is_full(&self) -> bool {
        self.request_bytes() > self.window.full_at()
    }
}
