//! Which command line each key runs, and where.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::{Inherits, KEYMAPS, Key};
use crate::error::{Error, Result};

/// Where the keyboard's focus is. Several apply at once, the most specific first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Chat,
    Normal,
    Sessions,
    Logs,
    Dialog,
    Find,
    Select,
    Edit,
    Global,
}

type Section = BTreeMap<Spanned<String>, String>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    inherits: Option<Spanned<String>>,
    chat: Section,
    normal: Section,
    sessions: Section,
    logs: Section,
    dialog: Section,
    find: Section,
    select: Section,
    edit: Section,
    global: Section,
}

impl Inherits for File {
    fn parent(&self) -> Option<&Spanned<String>> {
        self.inherits.as_ref()
    }
}

#[derive(Clone, Debug)]
struct Binding {
    context: Context,
    keys: Vec<Key>,
    line: String,
}

/// The newest file's bindings come first, each file's in the order written.
#[derive(Clone, Debug, Default)]
pub struct Keymap(Vec<Binding>);

#[derive(Debug, PartialEq)]
pub enum Lookup<'a> {
    Run(&'a str),
    /// These keys begin a chord.
    Wait,
    Unbound,
}

impl Keymap {
    /// `check` refuses a command that could never run. Built-in files are checked by the tests instead.
    pub fn load(config: Option<&Path>, name: &str, check: fn(&str) -> Result<()>) -> Result<Self> {
        use Context::*;
        let mut bindings: Vec<Binding> = Vec::new();
        for (source, file) in KEYMAPS.lineage::<File>(config, name)? {
            let File { chat, normal, sessions, logs, dialog, find, select, edit, global, .. } = file;
            let contexts = [Chat, Normal, Sessions, Logs, Dialog, Find, Select, Edit, Global];
            let sections = contexts.into_iter().zip([chat, normal, sessions, logs, dialog, find, select, edit, global]);
            let mut written: Vec<_> =
                sections.flat_map(|(context, section)| section.into_iter().map(move |pair| (context, pair))).collect();
            written.sort_by_key(|(_, (keys, _))| std::cmp::Reverse(keys.span().start));
            for (context, (names, line)) in written {
                let keys: Result<Vec<Key>, _> = names.get_ref().split(' ').map(str::parse).collect();
                let keys = keys.map_err(|problem| source.error(names.span(), problem))?;
                if source.is_own() {
                    commands(&line)
                        .try_for_each(check)
                        .map_err(|error| Error { hint: error.hint, ..source.error(names.span(), error.message) })?;
                }
                bindings.retain(|old| {
                    old.context != context || !(old.keys.starts_with(&keys) || keys.starts_with(&old.keys))
                });
                bindings.splice(..0, (!line.is_empty()).then_some(Binding { context, keys, line }));
            }
        }
        Ok(Self(bindings))
    }

    pub fn lookup(&self, contexts: &[Context], pressed: &[Key]) -> Lookup<'_> {
        match self.within(contexts).find(|binding| binding.keys.starts_with(pressed)) {
            Some(binding) if binding.keys == pressed => Lookup::Run(&binding.line),
            Some(_) => Lookup::Wait,
            None => Lookup::Unbound,
        }
    }

    fn within<'a>(&'a self, contexts: &[Context]) -> impl Iterator<Item = &'a Binding> {
        contexts.iter().flat_map(|context| self.0.iter().filter(move |binding| binding.context == *context))
    }

    fn works(&self, contexts: &[Context], binding: &Binding) -> bool {
        self.lookup(contexts, &binding.keys) == Lookup::Run(&binding.line)
    }

    /// The keys that work in these contexts, each with its command line.
    pub fn active(&self, contexts: &[Context]) -> Vec<(String, &str)> {
        let working = self.within(contexts).filter(|binding| self.works(contexts, binding));
        working.map(|binding| (name(&binding.keys), binding.line.as_str())).collect()
    }

    /// The key to name for `line` in a hint.
    pub fn key_for(&self, contexts: &[Context], line: &str) -> Option<String> {
        let found = self.within(contexts).find(|binding| binding.line == line && self.works(contexts, binding));
        found.map(|binding| name(&binding.keys))
    }

    /// Every command that a key runs.
    pub fn commands(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|binding| commands(&binding.line))
    }
}

/// One key can run several commands, with `;` between them.
pub fn commands(line: &str) -> impl Iterator<Item = &str> {
    line.split("; ").map(str::trim).filter(|command| !command.is_empty())
}

pub fn name(keys: &[Key]) -> String {
    keys.iter().map(Key::to_string).collect::<Vec<_>>().join(" ")
}
