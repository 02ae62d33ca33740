//! What Enter does: a message, a steer, a slash command or a shell command. Nothing that was typed is ever dropped.

use std::path::PathBuf;

use super::composer::Entry;
use super::turn::Turn;
use crate::command::parse::{mentions, slash_command};
use crate::command::verbs::agent::{Agent, SessionFlags};
use crate::command::verbs::{chat, screen, sessions};
use crate::error::{Code, Result};
use crate::text::{head, one_line};
use crate::tui::commands::{Origin, without_secrets};
use crate::tui::overlay::Picker;
use crate::tui::state::State;
use crate::tui::widgets::Motion;
use crate::tui::widgets::feed::{Content, RunningTool};
use crate::tui::widgets::list::Item;
use crate::view::{Role, Span, View};

#[derive(Clone, Debug, Default)]
pub(super) struct Message {
    pub text: String,
    pub files: Vec<PathBuf>,
}

impl State {
    /// `queues` holds a message until the running turn has ended, where it would otherwise steer that turn.
    pub(in crate::tui) fn submit(&mut self, queues: bool) {
        if self.complete(queues) || self.composer.is_blank() || (queues && !self.chat.is_busy()) {
            return;
        }
        let (typed, is_shell) = (self.composer.input.text(), self.composer.is_shell);
        let message = self.take_draft();
        // Judged as typed, so that a chip never becomes a command by its first character.
        let command = slash_command(&typed).and(message.text.strip_prefix('/'));
        let errand = message.text.strip_prefix('!').filter(|command| is_shell && !command.trim().is_empty());
        let remembered = command.map_or(message.text.clone(), |line| format!("/{}", without_secrets(line)));
        self.composer.remember(Entry { text: remembered, is_shell });
        if command.or(errand).is_some() {
            self.composer.files.clone_from(&message.files);
        }
        match (command, errand) {
            (Some(line), _) => self.run_line(line, Origin::Chat(self.chat.key.clone())),
            (_, Some(_)) if self.chat.errand.is_some() => {
                self.say("A command is still running");
                self.return_to_composer(Message { files: Vec::new(), ..message });
                self.composer.is_shell = true;
            }
            (_, Some(command)) => self.run_errand(command.trim().into()),
            _ if self.chat.turn.is_some() && !queues && message.files.is_empty() => self.steer(message),
            _ => self.enqueue(message),
        }
    }

    fn enqueue(&mut self, message: Message) {
        self.chat.queue.push_back(message);
        self.chat.has_stopped_short = false;
        self.chat.feed.scroll(Motion::Bottom);
        self.advance(&self.chat.key.clone());
    }

    /// Sends the message that a command stands for, after the turn that is running if there is one.
    pub(in crate::tui) fn say_in(&mut self, key: String, text: String) {
        self.open_chat(key);
        self.enqueue(Message { text, files: Vec::new() });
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
            mention: mentions(&message.text),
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
        let steer =
            screen::Steer { session: key.clone(), message: message.text.clone(), mention: mentions(&message.text) };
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
            let Content::User { entry_id, text, files } = content else { continue };
            let fork =
                chat::Fork { session: self.chat.key.clone(), through: Some(entry_id - 1), ..chat::Fork::default() };
            // Piped text has no file to be read from again, and a mention attaches its own.
            let named = files.iter().filter(|name| *name != "stdin" && !mentions(text).contains(name));
            let message = Message { text: text.clone(), files: named.map(Into::into).collect() };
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
        if self.chat.has_earlier {
            picker.add(Item::new("Earlier messages…", ""), |state| state.load_far_earlier(Self::open_rewrite));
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
