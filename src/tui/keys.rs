//! From keys to command lines and typed text, and who has the keyboard.

use std::time::Duration;

use super::commands::Origin;
use super::looks::{Context, Key, Lookup};
use super::overlay::Overlay;
use super::state::{Pane, State, Timer};
use super::widgets::{Input, Motion};
use crate::view::Role;

/// No question opens within this time of a key, so that a word being typed cannot answer it.
const TYPING_PAUSE: Duration = Duration::from_millis(500);
/// The same, in the middle of a message.
const THINKING_PAUSE: Duration = Duration::from_millis(1500);
const FILTER_PAUSE: Duration = Duration::from_millis(40);
const LEAVING_TIME: Duration = Duration::from_secs(2);

/// Who has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Focus {
    Find,
    Select,
    Overlay,
    Pane(Pane),
}

impl State {
    pub(super) fn focus(&self) -> Focus {
        match () {
            () if self.find.is_some() => Focus::Find,
            () if self.is_selecting() => Focus::Select,
            () if !self.overlays.is_empty() => Focus::Overlay,
            () => Focus::Pane(self.pane),
        }
    }

    pub(super) fn contexts(&self) -> &'static [Context] {
        use Context::*;
        match self.focus() {
            Focus::Find => &[Find, Edit, Global],
            Focus::Select => &[Select, Global],
            Focus::Overlay => &[Dialog, Edit, Global],
            Focus::Pane(Pane::Chat) if self.composer.is_normal => &[Normal, Global],
            Focus::Pane(Pane::Chat) => &[Chat, Edit, Global],
            Focus::Pane(Pane::Sessions) => &[Sessions, Edit, Global],
            Focus::Pane(Pane::Logs) => &[Logs, Edit, Global],
        }
    }

    fn input(&mut self) -> Option<&mut Input> {
        match self.focus() {
            Focus::Find => self.find.as_mut().map(|find| &mut find.query),
            Focus::Select => None,
            Focus::Overlay => self.overlays.last_mut()?.input(),
            Focus::Pane(Pane::Chat) => Some(&mut self.composer.input),
            Focus::Pane(Pane::Sessions) => Some(&mut self.sessions.query),
            Focus::Pane(Pane::Logs) => Some(&mut self.logs.query),
        }
    }

    pub(super) fn press(&mut self, key: Key) {
        let is_for_question = |line: &str| {
            ["move up", "move down", "next", "close", "cancel"].contains(&line) || line.starts_with("scroll")
        };
        if self.question_is_passive()
            && !matches!(self.looks.keymap.lookup(self.contexts(), &[key]), Lookup::Run(line) if is_for_question(line))
        {
            self.drop_overlay();
        }
        self.take_key(key);
        self.note_typing();
    }

    pub(super) fn note_typing(&mut self) {
        self.restart(Timer::Quiet, if self.composer.input.is_empty() { TYPING_PAUSE } else { THINKING_PAUSE });
    }

    fn take_key(&mut self, key: Key) {
        self.read_has_failed = false;
        // An error stays while its reader sets about it.
        if self.toast.first().is_some_and(|start| start.look.role != Role::Danger) {
            self.toast.clear();
        }
        let character = key.character().filter(|_| self.chord.is_empty());
        if self.focus() == Focus::Overlay && character.is_some_and(|typed| self.overlay_takes(typed)) {
            return;
        }
        // `?` asks for help only where it cannot be part of a text.
        let in_pane = matches!(self.focus(), Focus::Pane(_));
        let is_typing =
            self.contexts().contains(&Context::Edit) && self.input().is_some_and(|i| !in_pane || !i.is_empty());
        let contexts = self.contexts();
        let contexts =
            contexts.strip_suffix(&[Context::Global]).filter(|_| is_typing && character.is_some()).unwrap_or(contexts);

        self.chord.push(key);
        let keymap = self.looks.keymap.clone();
        match keymap.lookup(contexts, &self.chord) {
            Lookup::Wait => {}
            Lookup::Run(line) => {
                self.chord.clear();
                self.run_binding(line);
            }
            Lookup::Unbound => {
                let typed: Option<String> = self.chord.drain(..).map(Key::character).collect();
                if let Some(typed) = typed.filter(|_| contexts.contains(&Context::Edit)) {
                    if typed == "!" && self.has_keyboard(Pane::Chat) && self.composer.input.is_empty() {
                        self.composer.is_shell = true;
                    }
                    self.edit(|input| input.insert(&typed));
                }
            }
        }
    }

    /// Runs what a key or a hint stands for.
    pub(super) fn run_binding(&mut self, line: &str) {
        for command in super::looks::keymap::commands(line) {
            let selected = self.sessions.selected().filter(|_| self.pane == Pane::Sessions);
            match selected.map(|session| session.key.as_str()) {
                None if command.contains("{selected}") => return,
                selected => self.run_line(&command.replace("{selected}", selected.unwrap_or_default()), Origin::Key),
            }
        }
    }

    pub(super) fn paste(&mut self, text: &str) {
        if self.asks_question() {
            self.drop_overlay();
        }
        match self.focus() {
            Focus::Pane(Pane::Chat) => self.paste_into_composer(text),
            _ => self.edit(|input| input.insert(crate::text::head(text, 64 << 10))),
        }
        self.note_typing();
    }

    /// Changes the text that has the keyboard, and then whatever depends on that text.
    pub(super) fn edit(&mut self, change: impl FnOnce(&mut Input)) {
        let Some(()) = self.input().map(change) else { return };
        match self.focus() {
            Focus::Find => self.find_afresh(),
            Focus::Select => {}
            Focus::Overlay => self.overlay_edited(),
            Focus::Pane(Pane::Chat) => self.draft_edited(),
            Focus::Pane(_) => self.restart(Timer::Filter, FILTER_PAUSE),
        }
    }

    pub(super) fn go(&mut self, motion: Motion) {
        let is_vertical = matches!(motion, Motion::Up | Motion::Down);
        match self.focus() {
            Focus::Find if is_vertical => self.find_next(motion == Motion::Down),
            Focus::Select => self.focused_feed().into_iter().for_each(|feed| feed.move_caret(motion)),
            Focus::Overlay => self.move_in_overlay(motion),
            Focus::Pane(Pane::Chat) => self.move_in_composer(motion),
            Focus::Pane(Pane::Sessions) if is_vertical => self.move_in_sessions(motion),
            Focus::Pane(Pane::Logs) if is_vertical => self.logs.feed.scroll(motion),
            Focus::Find | Focus::Pane(_) => self.input().into_iter().for_each(|input| _ = input.go(motion)),
        }
    }

    pub(super) fn scroll(&mut self, motion: Motion) {
        let is_by_row = matches!(motion, Motion::Up | Motion::Down);
        match (self.focus(), self.overlays.last()) {
            (Focus::Overlay, Some(Overlay::Picker(_))) => self.move_in_overlay(motion),
            (Focus::Pane(Pane::Sessions), _) if !is_by_row => self.move_in_sessions(motion),
            (Focus::Pane(Pane::Chat), _) if motion == Motion::Top => self.scroll_to_start(),
            _ => self.focused_feed().into_iter().for_each(|feed| feed.scroll(motion)),
        }
    }

    /// One step back.
    pub(super) fn close(&mut self) {
        match self.focus() {
            Focus::Find | Focus::Select => self.end_selecting(),
            Focus::Overlay => self.close_overlay(),
            Focus::Pane(Pane::Chat) => {}
            Focus::Pane(_) if self.input().is_some_and(|input| !input.is_empty()) => self.edit(|input| input.set("")),
            Focus::Pane(_) => self.open_pane(Pane::Chat),
        }
    }

    /// Stops the nearest thing. With nothing left to stop, a second press quits.
    pub(super) fn cancel(&mut self) {
        if !self.looks.settings.copy_on_select && self.copy_selection() {
            return self.end_selecting();
        }
        match self.focus() {
            Focus::Overlay if self.asks_question() => self.interrupt(),
            Focus::Pane(Pane::Chat) if self.chat.is_busy() && !self.chat.is_stopping() => self.interrupt(),
            Focus::Pane(Pane::Chat) if !self.composer.is_empty() => self.discard_draft(),
            Focus::Pane(Pane::Chat) if self.timers.contains_key(&Timer::Leaving) => self.quit(),
            Focus::Pane(Pane::Chat) => {
                self.say("Press it again to quit");
                self.restart(Timer::Leaving, LEAVING_TIME);
                self.restart(Timer::Toast, LEAVING_TIME);
            }
            _ => self.close(),
        }
    }
}
