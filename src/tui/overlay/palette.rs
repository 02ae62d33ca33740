//! The list of every command, and the list of keys.

use std::rc::Rc;

use super::Picker;
use crate::command::{parse, registry};
use crate::tui::commands::{OFFERED, Origin, summary};
use crate::tui::state::State;
use crate::tui::widgets::list::Item;
use crate::view::Role;

const PALETTE: &str = "Commands";

impl State {
    pub(in crate::tui) fn open_palette(&mut self) {
        if matches!(self.overlays.last(), Some(super::Overlay::Picker(open)) if open.is_titled(PALETTE)) {
            return self.drop_overlay();
        }
        let mut picker = Picker::new(PALETTE);
        for (line, summary) in OFFERED.iter() {
            let item = Item::new(*line, summary).aside(self.key_for(line).unwrap_or_default(), Role::Muted);
            picker.add(item, |state| state.run_line(line, Origin::Key));
        }
        picker.typed = Some(Rc::new(|state, line| state.run_line(line.trim_start_matches('/'), Origin::Key)));
        picker.options = Some(Rc::new(|state, line| {
            let words = parse::slash_words(line, &state.chat.key).unwrap_or_default();
            match registry::by_words(&words) {
                Some((verb, given)) => state.open_form(verb, given),
                None => state.say(format!("`{line}` has no options")),
            }
        }));
        self.open(picker);
    }

    pub(in crate::tui) fn open_keys(&mut self) {
        let mut bound: Vec<(&str, Vec<String>)> = Vec::new();
        let keymap = self.looks.keymap.clone();
        for (key, line) in keymap.active(self.contexts()) {
            match bound.iter_mut().find(|(known, _)| *known == line) {
                Some((_, keys)) => keys.push(key),
                None => bound.push((line, vec![key])),
            }
        }
        // Everyone knows the editing keys, so they come last.
        bound.sort_by_key(|(line, _)| line.starts_with("move ") || line.starts_with("erase "));
        let mut picker = Picker::new("Keys");
        for (line, keys) in bound {
            let (item, line) = (
                Item::new(keys.iter().take(2).cloned().collect::<Vec<_>>().join(", "), summary(line)),
                line.to_owned(),
            );
            picker.add(item, move |state| state.run_binding(&line));
        }
        self.open(picker);
    }
}
