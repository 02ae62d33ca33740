//! What Enter does: a message, a steer, a slash command or a shell command. Nothing that was typed is ever dropped.

use std::path::PathBuf;

use super::turn::Turn;
use crate::command::parse::slash_command;
use crate::command::verbs::agent::{Agent, SessionFlags};
use crate::command::verbs::{chat, screen, sessions};
use crate::error::{Code, Result};
use crate::text::{head, one_line};
use crate::tui::commands::{Origin, guarded_verb};
use crate::tui::overlay::Picker;
use crate::tui::state::State;
use crate::tui::widgets::Motion;
use crate::tui::widgets::feed::{Content, RunningTool};
use crate::tui::widgets::list::Item;
use crate::view::{Role, Span, View};

const MOST_MENTIONS: usize = 50;

#[derive(Clone, Debug, Default)]
pub(super) struct Message {
    pub text: String,
    pub files: Vec<PathBuf>,
}

impl Message {
    /// The words that may be `@file`. The engine attaches those that are.
    fn mentions(&self) -> Vec<String> {
        let mut names = Vec::<String>::new();
        let starts = self.text.match_indices('@').filter_map(|(at, _)| self.text.split_at_checked(at));
        for (_, rest) in starts
            .filter(|(before, _)| before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == '('))
            .take(MOST_MENTIONS)
        {
            let rest = head(rest.trim_start_matches('@'), 4096);
            let quoted = rest.strip_prefix('"').and_then(|rest| Some(rest.split_once('"')?.0));
            let bare = || {
                rest.split(char::is_whitespace)
                    .next()
                    .unwrap_or_default()
                    .trim_end_matches(['.', ',', ';', ':', '?', '!', ')'])
            };
            let name = quoted.unwrap_or_else(bare);
            if !name.is_empty() && !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        names
    }
}

impl State {
    /// `queues` holds a message until the running turn has ended, where it would otherwise steer that turn.
    pub(in crate::tui) fn submit(&mut self, queues: bool) {
        if self.complete(queues) || self.composer.is_blank() || (queues && !self.chat.is_busy()) {
            return;
        }
        let typed = self.composer.input.text();
        let message = self.take_draft();
        // Judged as typed, so that a paste never becomes a command by its first character.
        let command = slash_command(&typed).and(message.text.strip_prefix('/'));
        if command.and_then(guarded_verb).is_none() {
            self.composer.remember(&message.text);
        }
        let errand =
            message.text.strip_prefix('!').filter(|command| typed.starts_with('!') && !command.trim().is_empty());
        if command.or(errand).is_some() {
            self.composer.files.clone_from(&message.files);
        }
        match (command, errand) {
            (Some(line), _) => self.run_line(line, Origin::Chat(self.chat.key.clone())),
            (_, Some(_)) if self.chat.errand.is_some() => {
                self.say("A command is still running");
                self.return_to_composer(Message { files: Vec::new(), ..message });
            }
            (_, Some(command)) => self.run_errand(command.trim().into()),
            _ if self.chat.turn.is_some() && !queues && message.files.is_empty() => self.steer(message),
            _ => {
                self.chat.queue.push_back(message);
                self.chat.has_stopped_short = false;
                self.chat.feed.scroll(Motion::Bottom);
                self.advance(&self.chat.key.clone());
            }
        }
    }

    /// Starts the next queued message once the chat is idle. After a failure, the queue is the user's to send again.
    pub(super) fn advance(&mut self, key: &str) {
        let (now, is_open) = (self.now, key == self.chat.key);
        let Some(chat) = self.chat_mut(key).filter(|chat| chat.turn.is_none()) else { return };
        if chat.has_stopped_short {
            while is_open && self.take_back_queued() {}
            return;
        }
        let Some(message) = chat.queue.pop_front() else { return };
        chat.turn = Some(Turn::new(now));
        self.keep_draft_soon();
        let (key, flags) = (key.to_owned(), SessionFlags { session: Some(key.into()), ..SessionFlags::default() });
        let Message { text, files } = message.clone();
        let turn = Agent {
            message: Some(text),
            file: files,
            mention: message.mentions(),
            flags,
            attended: true,
            ..Agent::default()
        };
        self.call(&turn, move |state, answered| {
            // A turn that began has told of its own failure.
            let began = |details: &serde_json::Map<_, _>| details.contains_key("sessionKey");
            let Some(error) = answered.err().filter(|error| !error.details.as_deref().is_some_and(began)) else {
                return;
            };
            let Some(chat) = state.chat_mut(&key) else { return };
            (chat.turn, chat.has_stopped_short) = (None, true);
            chat.queue.push_front(message);
            match error.code {
                Code::NotConfigured => state.open_setup(),
                _ => chat.show(Content::Failure(error)),
            }
            state.advance(&key);
        });
    }

    /// Moves the last queued message back into the composer. Returns whether there was one.
    pub(super) fn take_back_queued(&mut self) -> bool {
        self.chat.queue.pop_back().map(|message| self.return_to_composer(message)).is_some()
    }

    fn steer(&mut self, message: Message) {
        let key = self.chat.key.clone();
        self.chat.steering.push(message.text.clone());
        let steer = screen::Steer { session: key.clone(), message: message.text.clone(), mention: message.mentions() };
        self.call(&steer, move |state, taken| {
            let Some(chat) = state.chat_mut(&key) else { return };
            chat.steering.extract_if(.., |text| *text == message.text).next();
            if taken.is_err() {
                chat.queue.push_back(message);
                state.advance(&key);
            }
            state.keep_draft_soon();
        });
    }

    fn run_errand(&mut self, command: String) {
        let key = self.chat.key.clone();
        let running =
            RunningTool { name: "!".into(), subject: command.clone(), started: self.now, tail: String::new() };
        self.chat.errand = Some(self.chat.feed.push(Content::Running(running)));
        self.chat.feed.scroll(Motion::Bottom);
        self.call(&screen::Shell { session: key.clone(), command: command.clone() }, move |state, ran| {
            let Some(chat) = state.chat_mut(&key) else { return };
            if let Some(row) = chat.errand.take().and_then(|id| chat.feed.content_mut(id)) {
                *row = Content::Card { title: format!("!{command}"), view: errand_view(ran) };
            }
        });
    }

    /// Dismisses the completion or the selection if there is one, and else stops the turn.
    pub(in crate::tui) fn escape(&mut self) {
        match self.composer.completion.take() {
            None if self.chat.feed.selection.is_some() => self.end_selecting(),
            None => self.interrupt(),
            Some(_) => {}
        }
    }

    pub(in crate::tui) fn interrupt(&mut self) {
        if self.chat.is_busy() || self.chat.runs_elsewhere() {
            self.chat.turn.iter_mut().for_each(|turn| turn.is_stopping = true);
            self.call_quietly(&sessions::Abort { session: self.chat.key.clone() });
        }
    }

    pub(in crate::tui) fn open_rewrite(&mut self) {
        let mut picker = Picker::new("Edit a message, in a fork of this chat");
        for content in self.chat.feed.contents().rev() {
            let Content::User { entry_id, text, .. } = content else { continue };
            let fork =
                chat::Fork { session: self.chat.key.clone(), through: Some(entry_id - 1), ..chat::Fork::default() };
            let message = Message { text: text.clone(), files: Vec::new() };
            picker.add(Item::new(one_line(head(text, 400)), ""), move |state| {
                let message = message.clone();
                state.call(&fork, |state, forked| {
                    let Some(forked) = state.reported(forked) else { return };
                    state.open_chat(forked.session.key);
                    state.return_to_composer(message);
                    state.say("This is a fork; the original chat is kept in Sessions");
                });
            });
        }
        self.open(picker);
    }
}

fn errand_view(ran: Result<screen::Ran>) -> View {
    match ran {
        Ok(ran) => {
            let ending = vec![sessions::status_mark(ran.status), Span::new(format!(" {}", ran.summary), Role::Muted)];
            let output = Some(Content::without_exit_code(&ran.output)).filter(|output| !output.is_empty());
            View::Lines(
                output.map(|output| View::Verbatim(output.into())).into_iter().chain([View::Text(ending)]).collect(),
            )
        }
        Err(error) => View::error(&error),
    }
}
