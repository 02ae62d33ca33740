//! Themes and keymaps: TOML that is built in, and that files in the config folder add to or replace.

mod key;
pub mod keymap;
mod theme;

use std::ops::Range;
use std::path::Path;

pub use key::Key;
pub use keymap::{Context, Keymap, Lookup};
use serde::de::DeserializeOwned;
pub use theme::{Colours, Theme};
use toml::Spanned;

use crate::error::{Code, Error, Result};
use crate::files::read_text;
use crate::text::{did_you_mean, head, one_line};

const DEEPEST_INHERITANCE: usize = 8;

/// One kind of file.
pub struct Shelf {
    pub folder: &'static str,
    built_in: &'static [(&'static str, &'static str)],
}

macro_rules! shelf {
    ($folder:literal: $($name:literal)*) => {
        Shelf { folder: $folder, built_in: &[$(($name, include_str!(concat!("../../../", $folder, "/", $name, ".toml")))),*] }
    };
}

pub const THEMES: Shelf = shelf!("themes": "terminal" "dark" "light" "high-contrast" "minimal" "ascii" "catppuccin" "dracula" "gruvbox" "nord" "tokyo-night");
pub const KEYMAPS: Shelf = shelf!("keymaps": "default" "vim" "emacs");

trait Inherits: DeserializeOwned {
    fn parent(&self) -> Option<&Spanned<String>>;
}

/// A file's text, for saying where in it a mistake is.
struct Source {
    origin: String,
    text: String,
}

impl Source {
    /// Whether it is the user's file, and not a built-in one.
    fn is_own(&self) -> bool {
        Path::new(&self.origin).is_absolute()
    }

    fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> Error {
        let line = head(&self.text, span.start).matches('\n').count() + 1;
        Error::new(Code::InvalidConfig, format!("{}, line {line}: {message}", self.origin))
    }
}

impl Shelf {
    pub fn names(&self, config: &Path) -> Vec<String> {
        let files = config.join(self.folder).read_dir().into_iter().flatten().flatten();
        let mut own: Vec<String> =
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.into())).collect();
        own.retain(|name| self.built_in.iter().all(|(known, _)| known != name));
        own.sort();
        self.built_in.iter().map(|(name, _)| (*name).into()).chain(own).collect()
    }

    /// The file called `name` and those it inherits from, oldest first. With no `config` folder, only built-in ones.
    fn lineage<T: Inherits>(&self, config: Option<&Path>, name: &str) -> Result<Vec<(Source, T)>> {
        let mut lineage: Vec<(Source, T)> = Vec::new();
        let mut next = Some(name.to_owned());
        while let Some(name) = next.take() {
            let path = config.map(|config| config.join(self.folder).join(format!("{name}.toml")));
            // A file that replaces a built-in one may also inherit from it.
            let path = path.filter(|path| lineage.iter().all(|(seen, _)| Path::new(&seen.origin) != path));
            let own = path.map(|path| read_text(&path).map(|text| text.map(|text| (path.display().to_string(), text))));
            let built_in = || {
                self.built_in.iter().find(|(known, _)| *known == name).map(|(_, text)| (name.clone(), (*text).into()))
            };
            let found = own.transpose()?.flatten().or_else(built_in).filter(|_| lineage.len() < DEEPEST_INHERITANCE);
            let Some((origin, text)) = found else { return Err(self.missing(&name, lineage.last(), config)) };
            let source = Source { origin, text };
            let file: T = toml::from_str(&source.text)
                .map_err(|cause| source.error(cause.span().unwrap_or_default(), one_line(cause.message())))?;
            // A file of a few lines that named no parent would otherwise leave no key to send or quit with.
            let base = self.built_in.iter().find(|(known, _)| *known == name).or(self.built_in.first());
            let base = base.filter(|_| source.is_own()).map(|(base, _)| (*base).to_owned());
            next = file.parent().map(|parent| parent.get_ref().clone()).or(base);
            lineage.push((source, file));
        }
        lineage.reverse();
        Ok(lineage)
    }

    fn missing<T: Inherits>(&self, name: &str, heir: Option<&(Source, T)>, config: Option<&Path>) -> Error {
        let message = format!("`{name}` is not among the {}, or inherits in a circle", self.folder);
        let names = config.map(|config| self.names(config)).unwrap_or_default();
        let error = match heir.and_then(|(source, file)| Some((source, file.parent()?))) {
            Some((source, parent)) => source.error(parent.span(), message),
            None => Error::new(Code::InvalidConfig, format!("`{name}` is not among the {}", self.folder)),
        };
        error.hint(did_you_mean(name, &names, &format!("choose from {}", names.join(", "))))
    }
}
