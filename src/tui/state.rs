//! All that the screen knows.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Size;

use super::chat::{Chat, Composer};
use super::event::Effect;
use super::find::Find;
use super::layout::Areas;
use super::looks::Key;
use super::mouse::Mouse;
use super::overlay::Overlay;
use super::panes::{Logs, Sessions};
use super::settings::Looks;
use super::widgets::feed::{Feed, HighlightCache};
use crate::command::{Call, Command, Output};
use crate::engine::Beside;
use crate::error::{Error, Result};
use crate::view::{Role, Span};

const TOAST_TIME: Duration = Duration::from_secs(4);
const ERROR_TOAST_TIME: Duration = Duration::from_secs(12);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Pane {
    /// Go to the chat
    #[default]
    Chat,
    /// Find, preview and manage sessions
    Sessions,
    /// Read the log, the audit trail and errors
    Logs,
}

impl Pane {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Sessions, Self::Logs];

    pub fn title(self) -> &'static str {
        match self {
            Self::Chat => "Chat",
            Self::Sessions => "Sessions",
            Self::Logs => "Logs",
        }
    }

    pub fn as_beside(self) -> Beside {
        match self {
            Self::Chat => Beside::None,
            Self::Sessions => Beside::Sessions,
            Self::Logs => Beside::Logs,
        }
    }
}

/// A text that can be scrolled, searched and selected: a pane's, or the top overlay's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedId {
    Pane(Pane),
    Overlay,
}

impl FeedId {
    pub fn all() -> impl Iterator<Item = Self> {
        Pane::ALL.map(Self::Pane).into_iter().chain([Self::Overlay])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Toast,
    Draft,
    Autoscroll,
    Settings,
    Data,
    /// Typing in a pane's filter has paused.
    Filter,
    /// Typing has paused, so a question may take the keyboard.
    Quiet,
    /// No more has followed the letter that was typed at a question.
    Answer,
    /// A second cancel would quit.
    Leaving,
}

#[derive(Default)]
pub struct State {
    pub(super) size: Size,
    pub(super) now: Duration,
    pub(super) time: Timestamp,
    pub(super) looks: Looks,
    pub(super) areas: Areas,
    /// The pane that has the keyboard.
    pub(super) pane: Pane,
    pub(super) chat: Chat,
    /// Other chats that are running, or have something unseen or unsent.
    pub(super) parked: Vec<Chat>,
    pub(super) composer: Composer,
    pub(super) sessions: Sessions,
    pub(super) logs: Logs,
    pub(super) overlays: Vec<Overlay>,
    pub(super) find: Option<Find>,
    /// The commands that have not answered yet, and when each began.
    pub(super) running: Vec<(&'static str, Duration)>,
    /// The keys of a chord so far.
    pub(super) chord: Vec<Key>,
    pub(super) mouse: Mouse,
    pub(super) window_is_hidden: bool,
    pub(super) watches_data: bool,
    /// A failure is logged, which changes the data folder. Until the next key, such a change must not start another read.
    pub(super) read_has_failed: bool,
    pub(super) toast: Vec<Span>,
    pub(super) timers: BTreeMap<Timer, Duration>,
    pub(super) highlights: HighlightCache,
    pub(super) outbox: Vec<Effect>,
}

impl State {
    /// Runs a command in the open chat's workspace.
    pub(super) fn call<C: Command<Output: 'static>>(
        &mut self,
        command: &C,
        then: impl FnOnce(&mut Self, Result<C::Output>) + Send + 'static,
    ) {
        match Call::new(command) {
            Ok(call) => self.send(Call { cwd: self.chat.workspace(), ..call }, |output| output.decode(), then),
            Err(error) => then(self, Err(error)),
        }
    }

    /// Runs a command of which only a failure is worth showing.
    pub(super) fn call_quietly<C: Command<Output: 'static>>(&mut self, command: &C) {
        self.call(command, |state, result| _ = state.reported(result));
    }

    /// `read` runs beside the engine, so that a large output never holds up a frame.
    pub(super) fn send<T: Send + 'static>(
        &mut self,
        call: Call,
        read: impl FnOnce(Output) -> Result<T> + Send + 'static,
        then: impl FnOnce(&mut Self, Result<T>) + Send + 'static,
    ) {
        let reader = move |output: Result<Output>| super::event::reader(then)(output.and_then(read));
        self.outbox.push(Effect::Call(call, Box::new(reader)));
    }

    pub(super) fn work<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.outbox.push(Effect::Work(Box::new(|| {
            let result = work();
            Box::new(|state| then(state, result))
        })));
    }

    /// Starts `timer` afresh.
    pub(super) fn restart(&mut self, timer: Timer, wait: Duration) {
        self.timers.insert(timer, self.now + wait);
    }

    /// Starts `timer` unless it is running, so that a stream of causes cannot put it off for ever.
    pub(super) fn start(&mut self, timer: Timer, wait: Duration) {
        self.timers.entry(timer).or_insert(self.now + wait);
    }

    pub(super) fn say(&mut self, text: impl Into<String>) {
        self.show_toast(vec![Span::new(text, Role::Text)]);
    }

    pub(super) fn show_toast(&mut self, spans: Vec<Span>) {
        self.toast = spans;
        self.restart(Timer::Toast, TOAST_TIME);
    }

    pub(super) fn complain(&mut self, error: &Error) {
        let hint = error.hint.iter().map(|hint| Span::new(format!(" · {hint}"), Role::Muted));
        self.toast = [Span::new(format!("× {}", error.message), Role::Danger)].into_iter().chain(hint).collect();
        self.restart(Timer::Toast, ERROR_TOAST_TIME);
    }

    /// The value, or `None` once its error is on show.
    pub(super) fn reported<T>(&mut self, result: Result<T>) -> Option<T> {
        result.inspect_err(|error| self.complain(error)).ok()
    }

    pub(super) fn feed(&mut self, id: FeedId) -> Option<&mut Feed> {
        match id {
            FeedId::Pane(Pane::Chat) => Some(&mut self.chat.feed),
            FeedId::Pane(Pane::Sessions) => Some(&mut self.sessions.preview),
            FeedId::Pane(Pane::Logs) => Some(&mut self.logs.feed),
            FeedId::Overlay => self.overlays.last_mut()?.feed(),
        }
    }

    pub(super) fn focused_feed_id(&self) -> FeedId {
        if self.overlays.is_empty() { FeedId::Pane(self.pane) } else { FeedId::Overlay }
    }

    pub(super) fn focused_feed(&mut self) -> Option<&mut Feed> {
        self.feed(self.focused_feed_id())
    }

    /// Every feed that can be in sight.
    pub(super) fn each_feed(&mut self, mut change: impl FnMut(&mut Feed)) {
        for id in FeedId::all() {
            self.feed(id).map(&mut change);
        }
    }

    /// Whether the keyboard is selecting text.
    pub(super) fn is_selecting(&self) -> bool {
        let feed = match (self.overlays.last(), self.pane) {
            (Some(Overlay::Dialog(dialog)), _) => &dialog.body,
            (Some(_), _) => return false,
            (None, Pane::Chat) => &self.chat.feed,
            (None, Pane::Sessions) => &self.sessions.preview,
            (None, Pane::Logs) => &self.logs.feed,
        };
        feed.caret.is_some()
    }
}
