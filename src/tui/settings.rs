//! The screen's settings, theme and keymap: loading them, choosing them, and keeping the last good ones.

use std::path::PathBuf;
use std::sync::Arc;

use super::event::Effect;
use super::looks::{Colours, KEYMAPS, Keymap, Shelf, THEMES, Theme};
use super::overlay::Picker;
use super::state::State;
use super::widgets::list::Item;
use crate::command::verbs::{config, screen};
use crate::engine::ScreenSettings;
use crate::error::Error;
use crate::view::Role;

#[derive(Clone, Default)]
pub struct Looks {
    pub(super) settings: ScreenSettings,
    pub(super) theme: Arc<Theme>,
    pub(super) keymap: Arc<Keymap>,
    pub(super) theme_names: Vec<String>,
    pub(super) keymap_names: Vec<String>,
    /// The name that the user wants above each answer.
    pub(super) label: Option<String>,
    config: PathBuf,
    colours: Colours,
    problem: Option<Error>,
}

impl Looks {
    /// Reads the files in the `config` folder that `settings` name.
    pub fn load(config: PathBuf, colours: Colours, label: Option<String>, settings: ScreenSettings) -> Self {
        let mut looks = Self { config, colours, label, settings, ..Self::default() }.reloaded();
        let usual = ScreenSettings::default();
        if looks.theme == Arc::default() {
            looks.theme = Theme::load(None, &usual.theme, colours).unwrap_or_default().into();
        }
        if looks.keymap.commands().next().is_none() {
            looks.keymap = Keymap::load(None, &usual.keymap, super::commands::check).unwrap_or_default().into();
        }
        looks
    }

    /// A file with a mistake in it changes nothing.
    fn reloaded(self) -> Self {
        let theme = Theme::load(Some(&self.config), &self.settings.theme, self.colours);
        let keymap = Keymap::load(Some(&self.config), &self.settings.keymap, super::commands::check);
        Self {
            problem: theme.as_ref().err().or(keymap.as_ref().err()).cloned(),
            theme: theme.map_or(self.theme, Arc::new),
            keymap: keymap.map_or(self.keymap, Arc::new),
            theme_names: THEMES.names(&self.config),
            keymap_names: KEYMAPS.names(&self.config),
            ..self
        }
    }
}

impl State {
    pub(super) fn report_looks(&mut self) {
        self.looks.problem.take().inspect(|problem| self.complain(problem));
    }

    pub(super) fn reload_settings(&mut self) {
        self.refresh_standing();
        self.call(&screen::Settings {}, |state, settings| {
            if let Some(settings) = state.reported(settings) {
                state.outbox.push(Effect::CaptureMouse(settings.mouse));
                state.looks.settings = settings;
                state.load_looks(None);
            }
        });
    }

    /// `theme` is shown in place of the configured one.
    fn load_looks(&mut self, theme: Option<&str>) {
        let mut looks = self.looks.clone();
        looks.settings.theme = theme.map_or(looks.settings.theme, Into::into);
        self.work(
            || looks.reloaded(),
            |state, loaded| {
                state.looks = Looks { settings: state.looks.settings.clone(), ..loaded };
                state.report_looks();
            },
        );
    }

    pub(super) fn save_setting(&mut self, name: &str, value: impl ToString) {
        self.call(&config::Set { key: format!("tui.{name}"), value: value.to_string() }, |state, saved| {
            state.reported(saved).inspect(|_| state.reload_settings());
        });
    }

    pub(super) fn toggle_mouse(&mut self) {
        let captured = !self.looks.settings.mouse;
        self.looks.settings.mouse = captured;
        self.outbox.push(Effect::CaptureMouse(captured));
        self.save_setting("mouse", captured);
        self.say(if captured { "The mouse scrolls, clicks and copies" } else { "The terminal has the mouse" });
    }

    pub(super) fn choose_theme(&mut self, name: Option<String>) {
        let Looks { theme_names, settings, .. } = &self.looks;
        let picker = chooser(&THEMES, "theme", theme_names, &settings.theme).previewing(Self::load_looks);
        self.choose(picker, name);
    }

    pub(super) fn choose_keymap(&mut self, name: Option<String>) {
        self.choose(chooser(&KEYMAPS, "keymap", &self.looks.keymap_names, &self.looks.settings.keymap), name);
    }

    /// A name that is not known becomes the start of a search.
    fn choose(&mut self, picker: Picker, name: Option<String>) {
        match name.as_deref().and_then(|name| picker.labelled(name)) {
            Some(run) => run(self),
            None => self.open(picker.searching(&name.unwrap_or_default())),
        }
    }
}

fn chooser(shelf: &Shelf, setting: &'static str, names: &[String], current: &str) -> Picker {
    let mut picker = Picker::new(format!("Choose from {}/", shelf.folder));
    for name in names.iter().cloned() {
        let item = Item::new(&name, "").aside(if name == current { "in use" } else { "" }, Role::Muted);
        picker.add(item, move |state| state.save_setting(setting, &name));
    }
    picker.starting_at(names.iter().position(|name| name == current).unwrap_or(0))
}
