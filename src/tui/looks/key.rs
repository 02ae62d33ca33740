//! A key press, and its name in keymaps and hints.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub code: KeyCode,
    pub modifiers: KeyModifiers,
}

const MODIFIERS: [(&str, KeyModifiers); 3] =
    [("ctrl-", KeyModifiers::CONTROL), ("alt-", KeyModifiers::ALT), ("shift-", KeyModifiers::SHIFT)];

const NAMES: &[(&str, KeyCode)] = &[
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

impl Key {
    /// A character carries its own case, so Shift is folded into it.
    pub fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        match code {
            KeyCode::Char(c) if modifiers.contains(KeyModifiers::SHIFT) => {
                Self { code: KeyCode::Char(c.to_ascii_uppercase()), modifiers: modifiers - KeyModifiers::SHIFT }
            }
            _ => Self { code, modifiers },
        }
    }

    /// The character that this key types, if it types one.
    pub fn character(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let (mut rest, mut modifiers) = (name, KeyModifiers::NONE);
        let strip =
            |text: &str, prefix: &str| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        while let Some((prefix, modifier)) = MODIFIERS.iter().find(|(prefix, _)| strip(rest, prefix)) {
            (rest, modifiers) = (rest.get(prefix.len()..).unwrap_or_default(), modifiers | *modifier);
        }
        let named = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(rest)).map(|(_, code)| *code);
        let function = || rest.strip_prefix(['f', 'F'])?.parse().ok().filter(|n| (1..=12).contains(n)).map(KeyCode::F);
        // Terminals do not tell Ctrl+P from Ctrl+p.
        let folded = |c: char| if modifiers.contains(KeyModifiers::CONTROL) { c.to_ascii_lowercase() } else { c };
        let code = named.or_else(function).or_else(|| rest.parse().ok().map(folded).map(KeyCode::Char));
        code.map(|code| Self::new(code, modifiers))
            .ok_or_else(|| format!("`{name}` is not a key; write it like ctrl-p, alt-enter or f2"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        MODIFIERS
            .iter()
            .filter(|(_, held)| self.modifiers.contains(*held))
            .try_for_each(|(prefix, _)| f.write_str(prefix))?;
        match (NAMES.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (_, KeyCode::F(n)) => write!(f, "f{n}"),
            (_, code) => write!(f, "{code}"),
        }
    }
}
