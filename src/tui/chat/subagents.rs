//! Subagents: their rows in the parent's chat, and the ways in and out of their own.

use super::Chat;
use crate::agent::TurnEvent;
use crate::approvals::Request;
use crate::command::verbs::sessions::subagent_mark;
use crate::command::verbs::subagents::Subagents;
use crate::sessions::{Status, Subagent};
use crate::text::{head, one_line};
use crate::tui::overlay::Picker;
use crate::tui::state::{FeedId, State};
use crate::tui::widgets::feed::{BlockId, Content, Point};
use crate::tui::widgets::list::Item;

impl Chat {
    /// Whether its running turn has started any.
    pub fn has_subagents(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| !turn.subagents.is_empty())
    }

    fn row_of(&self, key: &str) -> Option<BlockId> {
        self.turn.as_ref()?.subagents.iter().find(|(known, _)| known == key).map(|(_, row)| *row)
    }

    fn subagent_mut(&mut self, key: &str) -> Option<&mut Subagent> {
        if let Content::Subagent(row) = self.feed.content_mut(self.row_of(key)?)? { Some(row) } else { None }
    }

    pub(super) fn show_subagent(&mut self, subagent: Subagent) {
        if let Some(row) = self.subagent_mut(&subagent.key) {
            *row = subagent;
        } else if let Some(turn) = &mut self.turn {
            turn.subagents.push((subagent.key.clone(), self.feed.push(Content::Subagent(subagent))));
        }
    }
}

impl State {
    /// The chat whose running turn has `key` at work as a subagent.
    pub(in crate::tui) fn parent_of(&self, key: &str) -> Option<&Chat> {
        let is_at_work = |row: &Content| matches!(row, Content::Subagent(row) if row.status == Status::Running);
        let has = |chat: &&Chat| chat.row_of(key).and_then(|row| chat.feed.content(row)).is_some_and(is_at_work);
        self.parked.iter().chain([&self.chat]).find(has)
    }

    /// The open chat, or the one at the top of the work that it is part of.
    pub(super) fn root_chat(&self) -> &Chat {
        std::iter::successors(Some(&self.chat), |chat| self.parent_of(&chat.key)).last().unwrap_or(&self.chat)
    }

    /// A subagent's questions come to the chat at the top, and can be answered from any chat under it.
    pub(in crate::tui) fn question(&self) -> Option<&(u64, Request)> {
        self.root_chat().question()
    }

    /// Says on a subagent's row what it is doing.
    pub(super) fn show_activity(&mut self, key: &str, event: &TurnEvent) {
        let activity = match event {
            TurnEvent::TurnStarted { .. } => "thinking".into(),
            TurnEvent::ToolStarted { name, subject, .. } => one_line(&format!("{name} {}", head(subject, 200))),
            _ => return,
        };
        let parent = self.parent_of(key).map(|parent| parent.key.clone());
        if let Some(row) = parent.and_then(|parent| self.chat_mut(&parent)?.subagent_mut(key)) {
            row.summary = activity;
        }
    }

    /// Opens the subagent whose row is at `point`, and returns whether there is one.
    pub(in crate::tui) fn open_subagent_at(&mut self, feed: FeedId, point: Point) -> bool {
        let content = self.feed(feed).and_then(|feed| feed.content(point.place.block));
        let Some(Content::Subagent(row)) = content.filter(|_| point.place.row == 0) else { return false };
        let key = row.key.clone();
        self.end_selecting();
        self.open_chat(key);
        true
    }

    pub(in crate::tui) fn open_or_fold_at_caret(&mut self) {
        let caret = self.focused_feed().and_then(|feed| feed.caret);
        if !caret.is_some_and(|caret| self.open_subagent_at(self.focused_feed_id(), caret)) {
            self.focused_feed().into_iter().for_each(|feed| feed.toggle_at_caret());
        }
    }

    pub(in crate::tui) fn open_subagents(&mut self) {
        self.call(&Subagents { session: self.chat.key.clone(), limit: None }, |state, listing| {
            let Some(listing) = state.reported(listing) else { return };
            if listing.sessions.is_empty() {
                return state.say("This chat has started no subagent");
            }
            let mut picker = Picker::new("Subagents");
            for session in listing.sessions {
                // One that waits for its turn has never run, so it is not done.
                let status = if session.message_count == 0 { "waiting".into() } else { session.status.to_string() };
                let item = Item::new(session.title, "").aside(status, subagent_mark(session.status).look.role);
                picker.add(item, move |state| state.open_chat(session.key.clone()));
            }
            state.open(picker);
        });
    }

    pub(in crate::tui) fn parent_key(&self) -> Option<&str> {
        // A chat that has only just opened does not know its session yet.
        let stored = || self.chat.session().filter(|session| session.is_subagent())?.parent_key.as_deref();
        self.parent_of(&self.chat.key).map(|parent| parent.key.as_str()).or_else(stored)
    }

    pub(in crate::tui) fn open_parent(&mut self) {
        match self.parent_key() {
            Some(key) => self.open_chat(key.into()),
            None => self.say("This chat is not a subagent's"),
        }
    }
}
