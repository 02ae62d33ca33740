//! The Chat pane: the open chats, their turns, and the composer that they share.

mod completion;
mod composer;
mod sending;
mod subagents;
mod tasks;
mod turn;
mod view;

use std::collections::VecDeque;
use std::path::PathBuf;

pub use composer::{Composer, PASTE_LIMIT};
use sending::Message;
use turn::Turn;

use super::state::{Pane, State};
use super::widgets::feed::{BlockId, Content, Feed};
use crate::approvals::Request;
use crate::command::verbs::chat::{self, Standing};
use crate::command::verbs::sessions::{Show, Transcript};
use crate::command::verbs::{inbox, screen};
use crate::error::Code;
use crate::sessions::{Body, Entry, Session, Status};
use crate::view::{Role, Span, View};

/// Entries are read a page at a time, so a long session opens as fast as a short one.
const PAGE: u32 = 60;
const SEARCH_PAGE: u32 = 5000;

#[derive(Default)]
pub struct Chat {
    pub key: String,
    pub standing: Option<Standing>,
    pub feed: Feed,
    pub tasks: tasks::Tasks,
    /// A turn ended while this chat was out of sight.
    pub is_unseen: bool,
    pub is_loading: bool,
    /// The ids of the first and last entries in the feed.
    shown: Option<(i64, i64)>,
    has_earlier: bool,
    is_loaded: bool,
    turn: Option<Turn>,
    /// What its turn in another process waits for.
    asked_elsewhere: Option<(u64, Request)>,
    /// The last turn failed or was interrupted, so what was queued after it must not run by itself.
    has_stopped_short: bool,
    /// The row of a `!command` that is running.
    errand: Option<BlockId>,
    /// Sent to the running turn, which has not taken them yet.
    steering: Vec<String>,
    /// For after the turn.
    queue: VecDeque<Message>,
    /// What was being typed when another chat was opened.
    draft: Option<Message>,
    /// What waits for the page that is being loaded.
    after_load: Option<fn(&mut State)>,
    label: Option<String>,
}

impl Chat {
    fn new(key: String, label: Option<String>) -> Self {
        Self { key, label, ..Self::default() }
    }

    pub fn session(&self) -> Option<&Session> {
        self.standing.as_ref().map(|standing| &standing.session)
    }

    pub fn workspace(&self) -> Option<PathBuf> {
        self.session().map(|session| session.workspace.clone())
    }

    pub fn is_busy(&self) -> bool {
        self.turn.is_some() || self.errand.is_some()
    }

    /// Busy, and not waiting for the user.
    pub fn is_working(&self) -> bool {
        self.is_busy() && self.question().is_none()
    }

    pub fn is_stopping(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.is_stopping)
    }

    pub fn runs_elsewhere(&self) -> bool {
        self.turn.is_none() && self.session().is_some_and(|session| session.status == Status::Running)
    }

    pub fn question(&self) -> Option<&(u64, Request)> {
        match &self.turn {
            Some(turn) => turn.questions.first(),
            None => self.asked_elsewhere.as_ref().filter(|_| self.runs_elsewhere()),
        }
    }

    /// Adds something that the user asked for, and brings it into sight.
    pub fn show(&mut self, content: Content) {
        self.feed.push(content);
        self.feed.scroll(super::widgets::Motion::Bottom);
    }

    pub fn note(&mut self, message: String) {
        self.feed.push(Content::Notice(message));
    }

    fn contents(&mut self, entry: Entry) -> Vec<Content> {
        self.count_as_shown(entry.id);
        let label = self.label.as_ref().filter(|_| matches!(entry.body, Body::User(_)));
        let label =
            label.map(|label| Content::Plain(View::Text(vec![Span::decoration(format!("◢ {label}"), Role::Accent)])));
        Content::of_entry(entry).into_iter().chain(label).collect()
    }

    fn count_as_shown(&mut self, id: i64) {
        self.shown = Some(self.shown.map_or((id, id), |(first, last)| (first.min(id), last.max(id))));
    }

    fn append(&mut self, entry: Entry) {
        self.contents(entry).into_iter().for_each(|content| _ = self.feed.push(content));
    }

    fn take_earlier(&mut self, Transcript { messages, has_more, .. }: Transcript) {
        let first = self.shown.map_or(i64::MAX, |(first, _)| first);
        let earlier = messages.into_iter().filter(|entry| entry.id < first);
        let contents: Vec<_> = earlier.flat_map(|entry| self.contents(entry)).collect();
        self.feed.prepend(contents.into_iter());
        (self.has_earlier, self.is_loaded) = (has_more, true);
    }

    /// Catches up with what a command or another process has done to the transcript.
    fn take_latest(&mut self, latest: Transcript) {
        let last = self.shown.map(|(_, last)| last);
        match latest.messages.iter().position(|entry| Some(entry.id) == last) {
            Some(known) => latest.messages.into_iter().skip(known + 1).for_each(|entry| self.append(entry)),
            None if last.is_none() && latest.messages.is_empty() => {}
            None => {
                // The output of the command that rewrote the transcript stays.
                let card = self.feed.pop().filter(|content| matches!(content, Content::Card { .. }));
                (self.feed, self.shown) = Default::default();
                card.map(|card| self.feed.push(card));
                self.take_earlier(latest);
            }
        }
    }
}

impl State {
    pub(super) fn chat_mut(&mut self, key: &str) -> Option<&mut Chat> {
        [&mut self.chat].into_iter().chain(&mut self.parked).find(|chat| chat.key == key)
    }

    /// The chat that is left keeps running.
    pub(super) fn open_chat(&mut self, key: String) {
        if key != self.chat.key {
            self.leave_draft();
            let parked = self.parked.extract_if(.., |chat| chat.key == key).next();
            let mut opened = parked.unwrap_or_else(|| Chat::new(key.clone(), self.looks.label.clone()));
            // Warnings from before the first chat opened.
            if self.chat.key.is_empty() {
                std::mem::swap(&mut opened.feed, &mut self.chat.feed);
            }
            self.parked.push(std::mem::replace(&mut self.chat, opened));
            self.parked
                .retain(|chat| chat.is_busy() || chat.is_unseen || !chat.queue.is_empty() || chat.draft.is_some());
            self.chat.draft.take().into_iter().for_each(|draft| self.return_to_composer(draft));
            self.composer.paths = None;
            // What is wrong with the settings is for the first turn to report.
            self.call(&screen::Prepare { session: key.clone() }, |_, _| {});
        }
        self.open_pane(Pane::Chat);
        self.refresh_standing();
        if !self.chat.is_loaded {
            self.load_earlier(PAGE);
        }
        self.advance(&key);
    }

    pub(super) fn refresh_standing(&mut self) {
        self.refresh_tasks();
        let key = self.chat.key.clone();
        self.call(&chat::Status { session: key.clone() }, move |state, standing| match standing {
            _ if key != state.chat.key => {}
            Ok(standing) => state.take_standing(standing),
            Err(error) if error.code == Code::NotFound && state.chat.standing.is_some() => state.run_binding("new"),
            Err(error) => {
                state.complain(&error);
                state.read_has_failed = true;
            }
        });
    }

    fn take_standing(&mut self, standing: Standing) {
        let (session, problem) = (&standing.session, standing.problem.clone());
        let has_changed = self.chat.session().is_some_and(|known| {
            (known.message_count, known.updated_at, known.status)
                != (session.message_count, session.updated_at, session.status)
        });
        let is_first = self.chat.standing.replace(standing).is_none();
        if has_changed && self.chat.turn.is_none() {
            let session = self.chat.key.clone();
            self.call(&Show { session, limit: Some(PAGE), before: None }, |state, latest| {
                let Some(latest) = state.reported(latest) else { return };
                state
                    .chat_mut(&latest.session.key)
                    .filter(|chat| !chat.is_busy())
                    .into_iter()
                    .for_each(|chat| chat.take_latest(latest.clone()));
            });
        }
        if self.chat.runs_elsewhere() {
            self.call(&inbox::List {}, |state, waiting| {
                let mut waiting = state.reported(waiting).into_iter().flat_map(|waiting| waiting.approvals);
                let first = waiting.find(|question| question.session_key == state.chat.key);
                state.chat.asked_elsewhere = first.map(|question| (question.id, question.request));
            });
        }
        match problem.filter(|_| is_first) {
            Some(problem) if problem.code == Code::NotConfigured => self.open_setup(),
            Some(problem) => self.chat.show(Content::Failure(problem)),
            None => {}
        }
    }

    pub(super) fn load_earlier_if_near(&mut self) {
        if self.areas.chat.is_some() && self.chat.has_earlier && self.chat.feed.nears_start() {
            self.load_earlier(PAGE);
        }
    }

    pub(super) fn load_earlier_to_search(&mut self) {
        if self.chat.has_earlier {
            self.load_earlier(SEARCH_PAGE);
        }
    }

    fn load_far_earlier(&mut self, then: fn(&mut Self)) {
        self.chat.after_load = Some(then);
        self.load_earlier(SEARCH_PAGE);
    }

    /// Going back to the bottom stops the loading.
    pub(super) fn scroll_to_start(&mut self) {
        self.chat.feed.scroll(super::widgets::Motion::Top);
        if self.chat.has_earlier {
            self.load_far_earlier(|state| {
                if !state.chat.feed.is_following() {
                    state.scroll_to_start();
                }
            });
        }
    }

    fn load_earlier(&mut self, limit: u32) {
        if std::mem::replace(&mut self.chat.is_loading, true) {
            return;
        }
        let (key, before) = (self.chat.key.clone(), self.chat.shown.map(|(first, _)| first));
        self.call(&Show { session: key.clone(), limit: Some(limit), before }, move |state, page| {
            let page = state.reported(page);
            let Some(chat) = state.chat_mut(&key) else { return };
            let start = chat.feed.start();
            (chat.is_loading, chat.has_earlier) = (false, false);
            page.into_iter().for_each(|page| chat.take_earlier(page));
            chat.after_load.take().filter(|_| key == state.chat.key).inspect(|then| then(state));
            if state.find.as_ref().is_some_and(|find| find.has_missed) {
                state.find_from(Some(start), false);
            }
        });
    }
}
