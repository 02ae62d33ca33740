//! Replaces the older part of a conversation with a summary. The transcript loses nothing: it gains one entry, from
//! which later requests start.

mod digest;
mod plan;
mod summary;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::plan::Plan;
use super::TurnEvent;
use super::history::{self, History};
use super::window::Window;
use crate::error::{Code, Error, Result};
use crate::provider::{Client, Endpoint, ModelInfo};
use crate::sessions::{Body, Compaction, Session, Todo, card, transcript};
use crate::store::Store;
use crate::usage::{self, ContextUse, Spend};

/// The `[compaction]` section.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CompactionSettings {
    /// Summarise a conversation that fills the context window, without being asked.
    pub enabled: bool,
    /// How full the window may get before that, from 30 to 95.
    pub at_percent: u8,
    /// How long the model may take over a summary, before a list of the steps is used in its place.
    pub timeout_seconds: u64,
}

impl Default for CompactionSettings {
    fn default() -> Self {
        Self { enabled: true, at_percent: 85, timeout_seconds: 180 }
    }
}

impl CompactionSettings {
    pub fn validate(&self) -> Result<()> {
        if !(30..=95).contains(&self.at_percent) {
            return Err(Error::invalid("`compaction.at_percent` must be from 30 to 95"));
        }
        if !(1..=86_400).contains(&self.timeout_seconds) {
            return Err(Error::invalid("`compaction.timeout_seconds` must be from 1 to 86400"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause<'a> {
    Full,
    Overflow,
    Asked { focus: &'a str },
}

/// What a compaction works with. The session is locked.
pub struct Compactor<'a> {
    pub store: &'a Store,
    pub session: &'a Session,
    pub client: &'a Client,
    /// Or why there is no model to ask.
    pub endpoint: Result<&'a Endpoint, &'a Error>,
    pub model: &'a ModelInfo,
    pub settings: CompactionSettings,
    /// The size of the system prompt and the tools.
    pub fixed_bytes: usize,
    pub cancel: &'a CancellationToken,
    pub emit: &'a (dyn Fn(TurnEvent) + Sync),
}

impl Compactor<'_> {
    /// Compacts between turns, however empty the window is. `None` when there is nothing to summarise.
    pub async fn on_request(&self, focus: &str) -> Result<Option<Compaction>> {
        let window = Window::new(self.model.context_window, self.settings.at_percent);
        self.run(Cause::Asked { focus }, window, 1, &mut Spend::default()).await
    }

    /// The user's last `requests` messages stay as they are. What the summary costs is added to `spent`.
    pub(super) async fn run(
        &self,
        cause: Cause<'_>,
        window: Window,
        requests: usize,
        spent: &mut Spend,
    ) -> Result<Option<Compaction>> {
        let (entries, _) = history::load(self.store, self.session)?;
        let todos = Todo::reminder(self.store.read(|db| card::todos(db, self.session.id))?, window.capacity() / 10);
        let Some(plan) = Plan::new(&entries, cause, &window, self.fixed_bytes, requests, todos) else {
            return Ok(None);
        };
        let focus = if let Cause::Asked { focus } = cause { focus } else { "" };
        let (summary, problem) = match self.summarise(&plan, focus, window, spent).await {
            Ok(summary) => (summary, None),
            Err(error) if error.code == Code::Interrupted => return Err(error),
            Err(error) => (digest::of(plan.dropped, plan.summary_limit), Some(error.message)),
        };
        let tokens_before = window.tokens_in(self.fixed_bytes + History::of(entries.iter().cloned()).bytes());
        let mut compaction = Compaction { summary, problem, tokens_before, ..plan.carried };
        let bytes_after = history::size(&Body::Compaction(compaction.clone())) + plan.kept_bytes;
        compaction.tokens_after = window.tokens_in(self.fixed_bytes + bytes_after);

        let context = ContextUse { tokens: compaction.tokens_after, window: window.tokens };
        let (entry, totals) = self.store.write(|db| {
            let totals = usage::add_to_totals(db, &self.session.key, &Spend::default(), context)?;
            Ok((transcript::append(db, self.session.id, Body::Compaction(compaction.clone()))?, totals))
        })?;
        (self.emit)(TurnEvent::Entry { entry });
        (self.emit)(TurnEvent::Usage { totals });
        Ok(Some(compaction))
    }
}

/// The longest run at the end of `items` whose sizes add up to at most `room`.
fn latest_fitting<T>(items: impl DoubleEndedIterator<Item = T>, mut room: usize, size: impl Fn(&T) -> usize) -> Vec<T> {
    let fits = |item: &T| room.checked_sub(size(item)).inspect(|left| room = *left).is_some();
    let mut latest: Vec<_> = items.rev().take_while(fits).collect();
    latest.reverse();
    latest
}
