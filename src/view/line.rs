//! Rows of styled text, and the source text behind them.

use std::ops::Range;
use std::sync::Arc;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// What text means. Themes map roles to colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Text,
    Muted,
    Faint,
    Accent,
    Success,
    Warning,
    Danger,
    Heading,
    Link,
    Code,
    Quote,
    Border,
    Focus,
    Background,
    Selection,
    SelectedRow,
    Added,
    Removed,
    AddedWord,
    RemovedWord,
    SyntaxKeyword,
    SyntaxString,
    SyntaxComment,
    SyntaxNumber,
    SyntaxType,
    SyntaxFunction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Look {
    pub role: Role,
    pub bold: bool,
    pub italic: bool,
    pub strike: bool,
}

impl Look {
    pub const fn bold(self) -> Self {
        Self { bold: true, ..self }
    }
}

impl From<Role> for Look {
    fn from(role: Role) -> Self {
        Self { role, ..Self::default() }
    }
}

/// What a selected span puts on the clipboard.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Copied {
    #[default]
    Same,
    Nothing,
    /// This text, whole, when any part of the span is selected: a real tab for its spaces.
    As(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub text: String,
    pub look: Look,
    pub link: Option<Arc<str>>,
    pub copy: Copied,
}

impl Span {
    pub fn new(text: impl Into<String>, look: impl Into<Look>) -> Self {
        Self { text: text.into(), look: look.into(), link: None, copy: Copied::Same }
    }

    /// A gutter, border or padding: shown, but never copied.
    pub fn decoration(text: impl Into<String>, look: impl Into<Look>) -> Self {
        Self { copy: Copied::Nothing, ..Self::new(text, look) }
    }

    pub fn padding(width: usize) -> Self {
        Self::decoration(" ".repeat(width), Role::Text)
    }

    pub fn copied_as(self, source: impl Into<String>) -> Self {
        Self { copy: Copied::As(source.into()), ..self }
    }

    pub fn width(&self) -> usize {
        columns(&self.text)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Row {
    pub spans: Vec<Span>,
    /// Set when the source has no line break after this row. Holds the white space that the wrap swallowed.
    pub joins_next: Option<String>,
    /// On the first of several rows whose text runs in columns: how many they are, and what a copy of them all gives.
    pub whole: Option<Box<(usize, String)>>,
}

impl Row {
    pub fn width(&self) -> usize {
        self.spans.iter().map(Span::width).sum()
    }

    /// The text as shown, decorations included.
    pub fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    /// The columns at its start that are only decoration.
    pub fn gutter_width(&self) -> usize {
        self.spans.iter().take_while(|span| span.copy == Copied::Nothing).map(Span::width).sum()
    }

    pub fn prefixed(mut self, span: Span) -> Self {
        self.spans.insert(0, span);
        self
    }

    /// A row that a copy leaves out altogether, line break and all.
    pub(super) fn ornament(spans: Vec<Span>) -> Self {
        Self { joins_next: Some(String::new()), ..spans.into() }
    }

    fn copy(&self, selected: Range<usize>, out: &mut String) {
        let mut column = 0;
        let mut is_selected = |text: &str| {
            let start = column;
            column += columns(text);
            start < selected.end && (column > selected.start || start >= selected.start)
        };
        for span in &self.spans {
            match &span.copy {
                Copied::Same => out.extend(span.text.graphemes(true).filter(|grapheme| is_selected(grapheme))),
                Copied::Nothing => _ = is_selected(&span.text),
                Copied::As(source) => out.extend(is_selected(&span.text).then_some(source.as_str())),
            }
        }
    }
}

impl From<Vec<Span>> for Row {
    fn from(spans: Vec<Span>) -> Self {
        Self { spans, ..Self::default() }
    }
}

/// The terminal columns that `text` takes when it is drawn a grapheme at a time.
pub fn columns(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    // Unicode gives the half-width katakana sound marks no width, but terminals give each a cell.
    text.graphemes(true).map(UnicodeWidthStr::width).sum::<usize>() + text.matches(['\u{ff9e}', '\u{ff9f}']).count()
}

/// The source text from `start` up to `end`, each a row and a column. A wide character counts if either half does.
pub fn copy_text(rows: &[Row], start: (usize, usize), end: (usize, usize)) -> String {
    let mut out = String::new();
    if start >= end {
        return out;
    }
    let mut index = start.0;
    while let Some(row) = rows.get(index).filter(|_| index <= end.0) {
        let from = if index == start.0 { start.1 } else { 0 };
        let reaches_end_of = |last: usize| {
            let ink = rows.get(last).map_or(0, |row| columns(row.text().trim_end_matches([' ', '│'])));
            end >= (last, ink)
        };
        match row
            .whole
            .as_deref()
            .filter(|(height, _)| from <= row.gutter_width() && reaches_end_of(index + height - 1))
        {
            Some((height, text)) => {
                out.push_str(text);
                index += height - 1;
            }
            None => row.copy(from..if index == end.0 { end.1 } else { usize::MAX }, &mut out),
        }
        if index < end.0 && index + 1 < rows.len() {
            out.push_str(row.joins_next.as_deref().unwrap_or("\n"));
        }
        index += 1;
    }
    out
}
