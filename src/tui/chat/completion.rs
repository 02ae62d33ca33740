//! Completing `/` commands, their arguments, and `@` files.

use crate::command::verbs::screen;
use crate::command::{parse, registry};
use crate::engine::Settings;
use crate::tui::commands::OFFERED;
use crate::tui::state::{Pane, State};
use crate::tui::widgets::Motion;
use crate::tui::widgets::list::{self, Item, fuzzy};

const MOST_OFFERED: usize = 50;
/// Stands for the word at the caret while a slash command is spelled out.
const CARET: &str = "\u{e000}";

pub struct Completion {
    /// Each row, and the text that it puts in.
    pub offers: Vec<(Item, String)>,
    pub chosen: usize,
    /// The text before the caret that an offer replaces.
    typed: String,
    /// Enter takes the chosen offer. It never runs one, so that a guess cannot do harm.
    takes_enter: bool,
}

impl Completion {
    pub fn go(&mut self, motion: Motion) {
        self.chosen = list::moved(self.chosen, self.offers.len(), motion).unwrap_or(self.chosen);
        self.takes_enter = true;
    }

    fn of(typed: &str, offers: Vec<(Item, String)>) -> Option<Self> {
        (!offers.is_empty()).then(|| Self { offers, chosen: 0, typed: typed.into(), takes_enter: false })
    }

    /// Lets Enter finish a word that `is_start` of the best offer, unless it is whole already.
    fn finishing(self, is_start: impl Fn(&str) -> bool) -> Self {
        let is_whole = self.offers.iter().any(|(_, text)| *text == self.typed);
        Self { takes_enter: !is_whole && self.offers.first().is_some_and(|(_, text)| is_start(text)), ..self }
    }

    /// The best matches of `typed` among `items`, each of which puts in its own label.
    fn among(typed: &str, items: Vec<Item>) -> Option<Self> {
        let best = fuzzy(typed, items.iter().map(|item| item.label.as_str())).into_iter().take(MOST_OFFERED);
        Self::of(
            typed,
            best.filter_map(|index| items.get(index)).map(|item| (item.clone(), item.label.clone())).collect(),
        )
    }
}

impl State {
    pub(in crate::tui) fn offer_completion(&mut self) {
        let (before, _) = self.composer.input.around_caret();
        let (before, text) = (crate::text::tail(before, 1000).to_owned(), self.composer.input.text());
        let word = before.rsplit(' ').next().unwrap_or_default();
        let command =
            before.strip_prefix('/').filter(|_| parse::slash_command(&text).is_some() && !text.contains('\n'));
        self.composer.completion = match (command, word.strip_prefix('@')) {
            (Some(line), _) => self.complete_command(line, word),
            (None, Some(path)) => self.complete_path(path, true).map(|paths| {
                paths.finishing(|best| !path.is_empty() && best.to_lowercase().contains(&path.to_lowercase()))
            }),
            (None, None) => None,
        };
    }

    fn complete_command(&mut self, line: &str, word: &str) -> Option<Completion> {
        if !line.contains(' ') || OFFERED.iter().any(|(name, _)| name.starts_with(line)) {
            let fitting = OFFERED.iter().filter(|(name, _)| !line.contains(' ') || name.starts_with(line));
            let names = Completion::among(line, fitting.map(|(name, summary)| Item::new(*name, summary)).collect());
            return names.map(|names| names.finishing(|_| !line.ends_with(' ')));
        }
        let named = |names: &[String]| names.iter().map(|name| Item::new(name, "")).collect();
        let items = match line.split_once(' ')? {
            ("theme", _) => named(&self.looks.theme_names),
            ("keymap", _) => named(&self.looks.keymap_names),
            ("file" | "image", path) => return self.complete_path(path, false),
            _ => self.arguments(line.strip_suffix(word)?, word)?,
        };
        Completion::among(word, items)
    }

    /// What the verb's schema says can come after `start`.
    fn arguments(&mut self, start: &str, word: &str) -> Option<Vec<Item>> {
        let words = parse::slash_words(&format!("{start}{CARET}"), &self.chat.key).ok()?;
        let (verb, given) = registry::by_words(&words)?;
        let (command, at) = (parse::command(verb), given.iter().position(|word| word.contains(CARET))?);
        let help = |help: Option<&clap::builder::StyledStr>| help.map(ToString::to_string).unwrap_or_default();
        let mut options = command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_help_heading().is_none());
        if word.starts_with('-') {
            return Some(
                options
                    .filter_map(|arg| Some(Item::new(format!("--{}", arg.get_long()?), help(arg.get_help()))))
                    .collect(),
            );
        }
        let takes_value = |word: &str| {
            command.get_opts().find(|arg| arg.get_long() == word.strip_prefix("--") && arg.get_action().takes_values())
        };
        let (earlier, own) = (given.get(..at)?, given.get(at)?);
        let option = takes_value(own.split('=').next()?).or_else(|| takes_value(earlier.last()?));
        let values = earlier.iter().filter(|word| takes_value(word).is_some()).count();
        let position = earlier.iter().filter(|word| !word.starts_with('-')).count().saturating_sub(values);
        let arg = option.or_else(|| options.by_ref().filter(|arg| arg.is_positional()).nth(position))?;
        Some(match (verb.spec.path.split(' ').next(), arg.get_id().as_str()) {
            (Some("config"), "key") => {
                crate::config::keys::<Settings>().into_iter().map(|key| Item::new(key.name, key.description)).collect()
            }
            (_, "session") => self.session_items(),
            _ => arg
                .get_possible_values()
                .iter()
                .map(|value| Item::new(value.get_name(), help(value.get_help())))
                .collect(),
        })
    }

    fn session_items(&mut self) -> Vec<Item> {
        if !self.sessions.is_asked_for() {
            self.refresh_pane(Pane::Sessions);
        }
        self.sessions
            .all()
            .map(|session| Item::new(session.key.rsplit(':').next().unwrap_or_default(), &session.title))
            .collect()
    }

    /// The files are listed again for each message, since the agent keeps adding to them.
    fn complete_path(&mut self, typed: &str, quotes: bool) -> Option<Completion> {
        let Some(paths) = &self.composer.paths else {
            self.composer.paths = Some(Vec::new());
            self.call(&screen::Files {}, |state, found| {
                let files = state.reported(found).map(|found| found.files).unwrap_or_default();
                state.composer.paths.iter_mut().for_each(|paths| paths.clone_from(&files));
                state.offer_completion();
            });
            return None;
        };
        let best = fuzzy(typed, paths.iter().map(String::as_str)).into_iter().take(MOST_OFFERED);
        let text = |path: &String| if quotes && path.contains(' ') { format!("\"{path}\"") } else { path.clone() };
        Completion::of(
            typed,
            best.filter_map(|index| paths.get(index)).map(|path| (Item::new(path, ""), text(path))).collect(),
        )
    }

    /// Returns whether the key was spent on a completion.
    pub(super) fn complete(&mut self, is_tab: bool) -> bool {
        let taken = self.composer.completion.as_ref().filter(|completion| is_tab || completion.takes_enter);
        taken.map(|completion| completion.chosen).map(|chosen| self.complete_with(chosen)).is_some()
    }

    pub(in crate::tui) fn complete_with(&mut self, index: usize) {
        let Some(Completion { offers, typed, .. }) = self.composer.completion.take() else { return };
        let Some((_, text)) = offers.get(index) else { return };
        self.edit(|input| {
            input.erase_before(typed.chars().count());
            input.insert(&format!("{text} "));
        });
    }
}
