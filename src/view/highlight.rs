//! Finds the syntax roles in a block of code.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::line::{Role, Span};

/// Code past any of these limits stays plain.
const CODE_LIMIT: usize = 256 << 10;
const LINE_LIMIT: usize = 2_000;
const TIME_LIMIT: Duration = Duration::from_secs(5);

/// The first entry that is a prefix of a scope gives its role.
const SCOPE_ROLES: &[(&str, Role)] = &[
    ("comment", Role::SyntaxComment),
    ("string", Role::SyntaxString),
    ("constant", Role::SyntaxNumber),
    ("keyword.operator.word", Role::SyntaxKeyword),
    ("keyword.operator", Role::Text),
    ("keyword", Role::SyntaxKeyword),
    ("storage", Role::SyntaxKeyword),
    ("variable.language", Role::SyntaxKeyword),
    ("entity.name.tag", Role::SyntaxKeyword),
    ("entity.name.function", Role::SyntaxFunction),
    ("variable.function", Role::SyntaxFunction),
    ("support.function", Role::SyntaxFunction),
    ("support.macro", Role::SyntaxFunction),
    ("entity", Role::SyntaxType),
    ("support.type", Role::SyntaxType),
    ("support.class", Role::SyntaxType),
    ("meta.interpolation", Role::Text),
    ("markup.inserted", Role::Added),
    ("markup.deleted", Role::Removed),
    ("markup.heading", Role::Heading),
    ("meta.diff", Role::Muted),
];

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
static ROLES: LazyLock<Vec<(Scope, Role)>> =
    LazyLock::new(|| SCOPE_ROLES.iter().filter_map(|(name, role)| Some((Scope::new(name).ok()?, *role))).collect());

/// The roles in one block of code. The default has none, and draws it plain.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Highlighted {
    /// Each role with the byte offset at which it ends.
    runs: Vec<(usize, Role)>,
}

impl Highlighted {
    /// All of `code`, even if these roles were found in some other text.
    pub fn spans(&self, code: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        let mut start = 0;
        for &(end, role) in self.runs.iter().chain([&(code.len(), Role::Text)]) {
            if let Some(text) = code.get(start..end) {
                spans.push(Span::new(text, role));
                start = end;
            }
        }
        spans
    }

    fn extend_to(&mut self, end: usize, scopes: &ScopeStack) {
        let role_of = |scope: &Scope| ROLES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        let role = scopes.as_slice().iter().rev().find_map(role_of).map_or(Role::Text, |(_, role)| *role);
        match self.runs.last_mut() {
            Some(last) if last.0 == end || last.1 == role => last.0 = end,
            _ => self.runs.push((end, role)),
        }
    }
}

/// A cache of [`highlight`] results, which is too slow to call while drawing.
pub trait Highlights {
    /// `None` draws the code plain for now; a stream asks again later.
    fn get(&mut self, language: &str, code: &str) -> Option<Arc<Highlighted>>;
}

pub struct NoHighlights;

impl Highlights for NoHighlights {
    fn get(&mut self, _language: &str, _code: &str) -> Option<Arc<Highlighted>> {
        None
    }
}

/// `None` when the language, a name or a file extension, is unknown. The first call loads the syntaxes.
pub fn highlight(language: &str, code: &str) -> Option<Highlighted> {
    let language = language.to_lowercase();
    let token = match language.as_str() {
        "shell" | "console" => "bash",
        "jsx" => "tsx",
        "jsonc" | "jsonl" => "json",
        "golang" => "go",
        "csharp" => "cs",
        other => other,
    };
    let mut state = ParseState::new(SYNTAXES.find_syntax_by_token(token)?);
    let (mut found, mut scopes, mut offset) = (Highlighted::default(), ScopeStack::new(), 0);
    let started = Instant::now();
    for line in code.split_inclusive('\n') {
        if line.len() > LINE_LIMIT || offset > CODE_LIMIT || started.elapsed() > TIME_LIMIT {
            break;
        }
        for (column, change) in state.parse_line(line, &SYNTAXES).ok()? {
            found.extend_to(offset + column, &scopes);
            scopes.apply(&change).ok()?;
        }
        offset += line.len();
        found.extend_to(offset, &scopes);
    }
    Some(found)
}
