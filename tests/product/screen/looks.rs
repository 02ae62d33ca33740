//! Themes and keymaps.

use agentos::tui::Event;
use agentos::tui::looks::{Colours, KEYMAPS, Keymap, THEMES, Theme};
use agentos::view::Role;
use ratatui::style::Color;

use super::*;

fn save(rig: &mut Rig, file: &str, content: impl AsRef<[u8]>) {
    rig.home.write(rig.home.root().join(file), content);
    rig.event(Event::ConfigChanged).wait(200);
}

fn background(rig: &Rig) -> Color {
    rig.canvas.buffer[(0, 0)].bg
}

#[test]
fn every_built_in_file_is_listed_and_loads() {
    let nowhere = std::path::Path::new("/nonexistent");
    for shelf in [THEMES, KEYMAPS] {
        assert_eq!(shelf.names(nowhere).len(), std::fs::read_dir(shelf.folder).unwrap().count());
    }
    for name in KEYMAPS.names(nowhere) {
        let keymap = Keymap::load(None, &name, agentos::tui::check).unwrap();
        keymap.commands().for_each(|line| assert_eq!(agentos::tui::check(line), Ok(()), "{name}: {line}"));
    }
    for name in THEMES.names(nowhere) {
        let accent = |colours| Theme::load(None, &name, colours).unwrap().style(Role::Accent).fg;
        assert!(!matches!(accent(Colours::Indexed), Some(Color::Rgb(..))), "{name}");
        assert!(!matches!(accent(Colours::Sixteen), Some(Color::Rgb(..) | Color::Indexed(16..))), "{name}");
        assert_eq!(accent(Colours::None), None, "{name}");
    }
}

#[test]
fn a_theme_is_previewed_taken_back_and_saved() {
    let mut rig = rig();
    let dark = background(rig.keys("/theme<enter><down>"));
    assert_eq!((dark, background(rig.keys("<esc>"))), (Color::Rgb(0x14, 0x16, 0x1b), Color::Reset));
    rig.keys("/theme dark<enter>").restart(80, 24);
    assert_eq!(background(&rig), dark);
}

#[test]
fn a_broken_theme_names_its_line_and_keeps_the_last_good_one() {
    let mut rig = Rig::new(home(), 200, 24);
    save(&mut rig, "themes/mine.toml", "\u{feff}inherits = \"dark\"\r\npalette = { back = \"#010203\" }\r\n");
    assert_eq!(background(rig.keys("/theme mine<enter>")), Color::Rgb(1, 2, 3));
    for (text, complaint) in [
        ("\n[roles]\naccent = { fg = \"puce\" }", "mine.toml, line 3: `puce` is not a colour"),
        ("[roles]\nacent = {}", "did you mean `accent`?"),
        ("inherits = \"mine\"", "mine.toml, line 1"),
        ("\n[roles", "mine.toml, line 2"),
    ] {
        save(&mut rig, "themes/mine.toml", text);
        assert_eq!(background(rig.shows(complaint)), Color::Rgb(1, 2, 3));
    }
}

#[test]
fn a_keymap_binds_chords_to_verbs_and_a_broken_one_changes_nothing() {
    let mut rig = Rig::new(home(), 200, 24);
    save(&mut rig, "keymaps/default.toml", "[chat]\n\"ctrl-x r\" = \"mode read-only\"\n\"j k\" = \"palette\"\n");
    rig.keys("<ctrl-x>").shows("ctrl-x …").keys("r").shows("The mode is read-only").keys("jam").shows("› jam");
    save(&mut rig, "keymaps/default.toml", "[chat]\nenter = \"sned\"\n");
    rig.shows("default.toml, line 2").keys("jk").shows("Type to search");
}

#[test]
fn vim_and_emacs_keys_edit_the_draft() {
    let mut rig = rig();
    rig.keys("/keymap vim<enter>one two<esc>bdwIzero <esc>").shows("▪ zero one").hides("two");
    rig.keys("A<ctrl-u>/keymap emacs<enter>ab<ctrl-b><ctrl-k>c<ctrl-y>")
        .shows("› acb")
        .keys("<ctrl-x>b")
        .shows("[Sessions]");
}
