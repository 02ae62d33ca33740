//! Searching, selecting and copying the text that is in sight.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::event::Effect;
use super::state::{FeedId, Pane, State};
use super::widgets::Input;
use super::widgets::feed::{Content, Feed, Point, Unit};
use crate::text::plain;

#[derive(Default)]
pub struct Find {
    pub query: Input,
    /// The last search found nothing, or nothing more.
    pub has_missed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Copyable {
    /// Copy the last answer, as Markdown
    Answer,
    /// Copy the last code block
    Code,
    /// Copy what is selected
    Selection,
}

impl State {
    pub(super) fn start_find(&mut self, text: &str) {
        if self.feed_area(self.focused_feed_id()).is_some() {
            self.end_selecting();
            self.find = Some(Find::default());
            self.edit(|query| query.insert(text));
        }
    }

    pub(super) fn find_afresh(&mut self) {
        self.each_feed(|feed| feed.selection = None);
        self.find_next(false);
    }

    pub(super) fn find_next(&mut self, down: bool) {
        let from = self.focused_feed().and_then(|feed| Some(feed.selection?.range().0));
        self.find_from(from, down);
    }

    /// A search upwards goes on into the part of the chat that is not loaded yet.
    pub(super) fn find_from(&mut self, from: Option<Point>, down: bool) {
        let Some(query) = self.find.as_ref().map(|find| find.query.text()) else { return };
        let has_missed =
            !query.trim().is_empty() && !self.focused_feed().is_some_and(|feed| feed.find(&query, from, down));
        self.find.iter_mut().for_each(|find| find.has_missed = has_missed);
        if has_missed && !down && self.focused_feed_id() == FeedId::Pane(Pane::Chat) {
            self.load_earlier_to_search();
        }
    }

    /// Keyboard selection starts at the match, if there is one.
    pub(super) fn start_selecting_by_key(&mut self) {
        self.find = None;
        self.focused_feed().map(Feed::show_caret);
    }

    pub(super) fn mark(&mut self, unit: Unit) {
        let Some(feed) = self.focused_feed() else { return };
        match (feed.selection, feed.caret) {
            (None, Some(caret)) => feed.select(caret, unit),
            _ => feed.selection = None,
        }
    }

    pub(super) fn end_selecting(&mut self) {
        self.find = None;
        self.each_feed(|feed| {
            feed.hide_caret();
            feed.selection = None;
        });
    }

    /// Returns whether anything was selected.
    pub(super) fn copy_selection(&mut self) -> bool {
        let mut selected = None;
        self.each_feed(|feed| selected = selected.take().or_else(|| feed.selected_text()));
        selected.map(|text| self.outbox.push(Effect::Copy(text))).is_some()
    }

    pub(super) fn copy(&mut self, what: Copyable) {
        if what == Copyable::Selection {
            // With nothing marked, the caret's line is meant.
            if self.focused_feed().is_some_and(|feed| feed.selection.is_none()) {
                self.mark(Unit::Line);
            }
            return if self.copy_selection() { self.end_selecting() } else { self.say("Nothing is selected") };
        }
        let mut answers = self.chat.feed.contents().rev().filter_map(|content| match content {
            Content::Answer { text, .. } => Some(text.trim()).filter(|text| !text.is_empty()),
            _ => None,
        });
        let found =
            if what == Copyable::Code { answers.find_map(last_code_block) } else { answers.next().map(Into::into) };
        drop(answers);
        match found {
            Some(text) => self.outbox.push(Effect::Copy(plain(&text).into())),
            None => self.say("There is none to copy yet"),
        }
    }
}

/// Without its last line break, so that a pasted command does not run by itself.
fn last_code_block(markdown: &str) -> Option<String> {
    let (mut last, mut is_inside) = (None, false);
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => (last, is_inside) = (Some(String::new()), true),
            Event::End(TagEnd::CodeBlock) => is_inside = false,
            Event::Text(text) if is_inside => last.get_or_insert_default().push_str(&text),
            _ => {}
        }
    }
    last.map(|code| code.trim_end_matches('\n').into())
}
