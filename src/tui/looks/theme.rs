//! Which style each role has.

use std::collections::BTreeMap;
use std::path::Path;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use toml::Spanned;

use super::{Inherits, Source, THEMES};
use crate::error::Result;
use crate::text::did_you_mean;
use crate::view::{Look, Role};

/// A role that a theme leaves out takes the style of its name without the last part.
const ROLES: &[(&str, Role)] = &[
    ("background", Role::Background),
    ("text", Role::Text),
    ("text.muted", Role::Muted),
    ("text.faint", Role::Faint),
    ("accent", Role::Accent),
    ("success", Role::Success),
    ("warning", Role::Warning),
    ("danger", Role::Danger),
    ("heading", Role::Heading),
    ("link", Role::Link),
    ("code", Role::Code),
    ("quote", Role::Quote),
    ("border", Role::Border),
    ("border.focus", Role::Focus),
    ("selection", Role::Selection),
    ("selection.row", Role::SelectedRow),
    ("diff.added", Role::Added),
    ("diff.added.word", Role::AddedWord),
    ("diff.removed", Role::Removed),
    ("diff.removed.word", Role::RemovedWord),
    ("syntax.keyword", Role::SyntaxKeyword),
    ("syntax.string", Role::SyntaxString),
    ("syntax.comment", Role::SyntaxComment),
    ("syntax.number", Role::SyntaxNumber),
    ("syntax.type", Role::SyntaxType),
    ("syntax.function", Role::SyntaxFunction),
];

/// How many colours the terminal shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Colours {
    None,
    #[default]
    Sixteen,
    Indexed,
    True,
}

impl Colours {
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let has = |name, word| variable(name).is_some_and(|value| value.contains(word));
        if variable("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            Self::None
        } else if has("COLORTERM", "truecolor") || has("COLORTERM", "24bit") || has("TERM", "direct") {
            Self::True
        } else if ["256", "kitty", "ghostty", "alacritty", "wezterm", "foot"].iter().any(|word| has("TERM", word)) {
            Self::Indexed
        } else {
            Self::Sixteen
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    inherits: Option<Spanned<String>>,
    ascii: Option<bool>,
    palette: BTreeMap<String, Spanned<String>>,
    roles: BTreeMap<Spanned<String>, Written>,
}

impl Inherits for File {
    fn parent(&self) -> Option<&Spanned<String>> {
        self.inherits.as_ref()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    fg: Option<Spanned<String>>,
    bg: Option<Spanned<String>>,
    bold: bool,
    dim: bool,
    italic: bool,
    underline: bool,
    reverse: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Theme {
    styles: Vec<(Role, Style)>,
    /// Our own lines and marks are drawn in ASCII.
    pub ascii: bool,
}

impl Theme {
    pub fn load(config: Option<&Path>, name: &str, colours: Colours) -> Result<Self> {
        let mut theme = Self::read(config, name)?;
        let used = || theme.styles.iter().flat_map(|(_, style)| [style.fg, style.bg]).flatten();
        // Squeezed into sixteen colours that the user chose, a palette can put dark on dark; these two always read.
        let stand_in = match colours {
            Colours::None if used().next().is_some() => Some("minimal"),
            Colours::Sixteen if used().any(|colour| matches!(colour, Color::Rgb(..) | Color::Indexed(16..))) => {
                Some("terminal")
            }
            _ => None,
        };
        if let Some(name) = stand_in {
            theme.styles = Self::read(None, name)?.styles;
        }
        for colour in theme.styles.iter_mut().flat_map(|(_, style)| [&mut style.fg, &mut style.bg]).flatten() {
            if let (Color::Rgb(red, green, blue), Colours::Indexed) = (*colour, colours) {
                *colour = Color::Indexed(anstyle_lossy::rgb_to_xterm(anstyle::RgbColor(red, green, blue)).0);
            }
        }
        Ok(theme)
    }

    fn read(config: Option<&Path>, name: &str) -> Result<Self> {
        let lineage = THEMES.lineage::<File>(config, name)?;
        let mut palette = BTreeMap::new();
        for (source, file) in &lineage {
            for (name, written) in &file.palette {
                palette.insert(name.as_str(), colour(written, source, &BTreeMap::new())?);
            }
        }
        let mut named = BTreeMap::new();
        for (source, file) in &lineage {
            for (role, written) in &file.roles {
                let (name, known) = (role.get_ref().as_str(), || ROLES.iter().map(|(name, _)| *name));
                if !known().any(|known| known == name) {
                    let hint = did_you_mean(name, known(), "docs/screen.md lists the roles");
                    return Err(source.error(role.span(), format!("there is no role `{name}`")).hint(hint));
                }
                named.insert(name, written.style(source, &palette)?);
            }
        }
        let style = |name: &'static str| {
            let mut names = std::iter::successors(Some(name), |name| Some(name.rsplit_once('.')?.0));
            names.find_map(|name| named.get(name).copied()).unwrap_or_default()
        };
        let ascii = lineage.iter().rev().find_map(|(_, file)| file.ascii).unwrap_or(false);
        Ok(Self { styles: ROLES.iter().map(|(name, role)| (*role, style(name))).collect(), ascii })
    }

    pub fn style(&self, look: impl Into<Look>) -> Style {
        let look = look.into();
        let style = self.styles.iter().find(|(role, _)| *role == look.role).map_or(Style::new(), |(_, style)| *style);
        with(
            style,
            [(look.bold, Modifier::BOLD), (look.italic, Modifier::ITALIC), (look.strike, Modifier::CROSSED_OUT)],
        )
    }
}

impl Written {
    fn style(&self, source: &Source, palette: &BTreeMap<&str, Color>) -> Result<Style> {
        let colour = |written: &Option<_>| written.as_ref().map(|written| colour(written, source, palette)).transpose();
        let switches = [self.bold, self.dim, self.italic, self.underline, self.reverse];
        let modifiers = [Modifier::BOLD, Modifier::DIM, Modifier::ITALIC, Modifier::UNDERLINED, Modifier::REVERSED];
        Ok(with(
            Style { fg: colour(&self.fg)?, bg: colour(&self.bg)?, ..Style::new() },
            switches.into_iter().zip(modifiers),
        ))
    }
}

fn with(style: Style, modifiers: impl IntoIterator<Item = (bool, Modifier)>) -> Style {
    modifiers.into_iter().filter(|(on, _)| *on).fold(style, |style, (_, modifier)| style.add_modifier(modifier))
}

fn colour(written: &Spanned<String>, source: &Source, palette: &BTreeMap<&str, Color>) -> Result<Color> {
    let name = written.get_ref();
    palette.get(name.as_str()).copied().or_else(|| name.parse().ok()).ok_or_else(|| {
        source
            .error(written.span(), format!("`{name}` is not a colour"))
            .hint("use #rrggbb, a number up to 255, a name such as cyan, or a name from the palette")
    })
}
