//! Running a command line, and showing what comes of it. No verb has code of its own here.

use std::sync::LazyLock;

use super::actions::{Action, LISTED};
use super::event::{Effect, reader};
use super::overlay::Dialog;
use super::state::{Pane, State};
use super::widgets::feed::Content;
use crate::command::parse::{self, Parsed};
use crate::command::registry::{self, Presented, Verb};
use crate::command::verbs::process;
use crate::command::{self, Call, Command, Console};
use crate::error::{Code, Error, Result};
use crate::view::{Page, View};

/// Where a command came from, which decides where its output goes.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// Typed in the chat with this key: a card there.
    Chat(String),
    /// A key or the palette: a toast, or a view of its own.
    Key,
    /// The same, but the form with this title stays open to show a failure.
    Form(String),
}

/// A person is there, but has no standard input to give.
struct Attended;

impl Console for Attended {
    fn is_attended(&self) -> bool {
        true
    }
}

/// All that can follow a `/`, each with its summary.
pub static OFFERED: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let actions =
        LISTED.iter().filter(|action| action.is_offered).map(|action| (action.line.as_str(), action.summary.clone()));
    let (verbs, shortcuts): (Vec<_>, Vec<_>) =
        parse::slash_names().into_iter().partition(|(name, _)| name.contains(' '));
    let summarised = |(name, verb): (&'static str, &Verb)| (name, verb.summary());
    shortcuts.into_iter().map(summarised).chain(actions).chain(verbs.into_iter().map(summarised)).collect()
});

/// What a command line does, in a few words.
pub fn summary(line: &str) -> String {
    let starts =
        |name: &str| line.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ';']));
    let actions = LISTED.iter().map(|action| (action.line.as_str(), &action.summary));
    let known = actions.chain(OFFERED.iter().map(|(name, summary)| (*name, summary))).filter(|(name, _)| starts(name));
    known.max_by_key(|(name, _)| name.len()).map(|(_, summary)| summary.clone()).unwrap_or_default()
}

/// Refuses a keymap's command that could never run.
pub fn check(line: &str) -> Result<()> {
    let verb = || parse::slash(&line.replace("{selected}", "key"), "key").map(drop);
    match Action::read(line).map_or_else(verb, |action| action.map(drop)) {
        Err(error) if !parse::lacks_arguments(&error) => Err(error),
        _ => Ok(()),
    }
}

/// `line` as it may be shown and remembered: only its start, where the rest may hold a secret. That goes for a
/// mistyped command too.
pub fn without_secrets(line: &str) -> &str {
    let words = parse::slash_words(line, "").unwrap_or_else(|_| line.split_whitespace().map(Into::into).collect());
    let first = line.split_whitespace().next().unwrap_or_default();
    // A shortcut such as `/mcp` takes a mistyped `/mcp add` for its own arguments.
    let is_near_secret = |verb: &Verb| verb.spec.may_hold_secret() && verb.spec.path.split(' ').next() == Some(first);
    match registry::by_words(&words) {
        Some((verb, _)) if verb.spec.may_hold_secret() => verb.spec.path,
        Some(_) if registry::typed().any(is_near_secret) && parse::parse(&words).is_err() => first,
        None if Action::read(line).is_none() => first,
        _ => line,
    }
}

impl State {
    pub(super) fn run_line(&mut self, line: &str, origin: Origin) {
        let title = format!("/{}", without_secrets(line));
        let ran = match Action::read(line) {
            // The engine's list lacks the screen's own actions.
            None if line.trim() == "help" => {
                let rows = OFFERED.iter().map(|(name, summary)| (format!("/{name}"), summary.clone()));
                return self.show_output(&title, View::Fields(rows.collect()), Origin::Key);
            }
            Some(action) => action.map(|action| self.act(action)),
            None => parse::slash_words(line, &self.chat.key)
                .and_then(|words| self.run_words(&words, &title, origin.clone())),
        };
        if let Err(error) = ran {
            self.show_failure(&title, &error, origin);
        }
    }

    pub(super) fn run_words(&mut self, words: &[String], title: &str, origin: Origin) -> Result<()> {
        let called = parse::parse(words).and_then(|parsed| match parsed {
            Parsed::Verb(invocation) => Ok(Ok((invocation.verb, invocation.call(&Attended)?))),
            Parsed::Text(help) => Ok(Err(help)),
        });
        let is_incomplete = |error: &Error| parse::lacks_arguments(error) || error.code == Code::NoTerminal;
        match (called, registry::by_words(words)) {
            (Ok(Ok((verb, call))), _) => {
                self.run_call(verb, Call { cwd: self.chat.workspace(), ..call }, title.into(), origin)
            }
            (Ok(Err(help)), _) => self.show_output(title, View::Verbatim(help), origin),
            (Err(error), Some((verb, given))) if is_incomplete(&error) && !matches!(origin, Origin::Form(_)) => {
                self.open_form(verb, given)
            }
            (Err(error), _) => return Err(error),
        }
        Ok(())
    }

    fn run_call(&mut self, verb: &'static Verb, call: Call, title: String, origin: Origin) {
        let again = Call { confirmed: true, ..call.clone() };
        let show = move |state: &mut Self, presented: Result<Presented>| match presented {
            Err(error) if error.code == Code::ConfirmationRequired => {
                if let Origin::Form(title) = &origin {
                    state.finished_form(title);
                }
                let confirmed =
                    move |state: &mut Self| state.run_call(verb, again.clone(), title.clone(), origin.clone());
                state.open(Dialog::confirm(confirmation(&error.message), confirmed));
            }
            Err(error) => state.show_failure(&title, &error, origin),
            // The Logs pane follows the other logs.
            Ok((view, Some(command::Action::Follow { cursor }))) if verb.spec.path == process::Logs::SPEC.path => {
                state.follow(None, origin);
                state.open_followed(&title, view, verb, again.after(&cursor));
            }
            Ok((view, action)) => {
                let is_followed = matches!(action, Some(command::Action::Follow { .. }));
                let origin = state.follow(action, origin);
                if !is_followed {
                    state.show_output(&title, view, origin);
                }
                // What asks first may have deleted messages.
                if verb.spec.confirms {
                    state.recall(false);
                }
                if verb.spec.audited {
                    state.refresh();
                }
            }
        };
        self.running.push((verb.spec.path, self.now));
        self.send(
            call,
            |output| (verb.present)(&output),
            move |state, presented| {
                state.running.extract_if(.., |(path, _)| *path == verb.spec.path).next();
                show(state, presented);
            },
        );
    }

    /// Does what an output asks for. Returns where its view should then go.
    fn follow(&mut self, action: Option<command::Action>, origin: Origin) -> Origin {
        if let Origin::Form(title) = &origin {
            self.close_form(title);
        }
        match action {
            None => return origin,
            Some(command::Action::OpenChat { session_key }) if origin == Origin::Chat(session_key.clone()) => {
                return origin;
            }
            Some(command::Action::OpenChat { session_key }) => self.open_chat(session_key),
            Some(command::Action::Say { session_key, message }) => self.say_in(session_key, message),
            Some(command::Action::OpenSetup) => self.open_setup(),
            Some(command::Action::Follow { .. }) => self.open_pane(Pane::Logs),
            Some(command::Action::Quit) => self.quit(),
            Some(command::Action::Edit { path }) => self.outbox.push(Effect::EditFile(
                path,
                reader(|state, edited| _ = state.reported(edited).map(|()| state.reload_settings())),
            )),
        }
        Origin::Key
    }

    fn show_output(&mut self, title: &str, view: View, origin: Origin) {
        if view == View::Sections(Vec::new()) {
            return;
        }
        if matches!(&origin, Origin::Chat(key) if *key == self.chat.key) {
            return self.chat.show(Content::Card { title: title.into(), view });
        }
        let page = Page { width: usize::from(self.size.width).saturating_sub(4), wraps: true };
        match view {
            View::Text(spans) if view.rows(page).len() <= 1 => self.show_toast(spans),
            view => self.open(Dialog::page(title, view)),
        }
    }

    fn show_failure(&mut self, title: &str, error: &Error, origin: Origin) {
        match origin {
            Origin::Chat(_) => self.show_output(title, View::error(error), origin),
            Origin::Form(title) => self.form_failed(&title, error),
            Origin::Key => self.complain(error),
        }
    }
}

/// A question may carry a preview in its later lines, which must keep their layout.
fn confirmation(question: &str) -> View {
    match question.split_once('\n') {
        Some((first, rest)) => View::Lines(vec![View::text(first), View::Verbatim(rest.into())]),
        None => View::text(question),
    }
}
