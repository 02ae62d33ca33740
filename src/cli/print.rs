//! Writing to standard output and standard error.

use std::io::{ErrorKind, IsTerminal, Write};

use crossterm::style::{Attribute, Color, ContentStyle};

use crate::error::{Error, IoContext, Result};
use crate::view::{Look, Page, Role, View};

const PIPE_WIDTH: usize = 80;

pub struct Printer {
    out: Box<dyn Write>,
    is_terminal: bool,
    closed: bool,
}

impl Printer {
    pub fn stdout() -> Self {
        Self { is_terminal: std::io::stdout().is_terminal(), out: Box::new(std::io::stdout()), closed: false }
    }

    pub fn stderr() -> Self {
        Self { is_terminal: std::io::stderr().is_terminal(), out: Box::new(std::io::stderr()), closed: false }
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// The reader has gone, as `head` does. That is no error.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn write(&mut self, text: &str) -> Result<()> {
        let written = self.out.write_all(text.as_bytes()).and_then(|()| self.out.flush());
        self.closed |= written.as_ref().is_err_and(|cause| cause.kind() == ErrorKind::BrokenPipe);
        if self.closed { Ok(()) } else { written.cannot("write", "the output") }
    }

    pub fn line(&mut self, text: &str) -> Result<()> {
        self.write(&format!("{text}\n"))
    }

    pub fn view(&mut self, view: &View) -> Result<()> {
        let width = match self.is_terminal {
            true => crossterm::terminal::size().ok().map(|(columns, _)| usize::from(columns)),
            false => std::env::var("COLUMNS").ok().and_then(|columns| columns.parse::<u16>().ok()).map(usize::from),
        };
        // The terminal wraps verbatim text by itself, and then copies it as one line.
        let wraps = self.is_terminal && !view.is_for_copying();
        let page = Page { width: width.filter(|width| *width > 0).unwrap_or(PIPE_WIDTH), wraps };
        let coloured = self.is_terminal && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut text = String::new();
        for row in view.rows(page) {
            for span in &row.spans {
                text += &if coloured { style(span.look).apply(&span.text).to_string() } else { span.text.clone() };
            }
            text.push('\n');
        }
        self.write(&text)
    }

    /// For standard error, where a failure to write has nowhere left to be reported.
    pub fn note(&mut self, view: &View) {
        let _ = self.view(view);
    }

    pub fn error(&mut self, error: &Error, as_json: bool) {
        match as_json {
            true => drop(self.line(&serde_json::json!({ "error": error }).to_string())),
            false => self.note(&View::error(error)),
        }
    }
}

/// The terminal's own palette, so that it reads on any background.
fn style(look: Look) -> ContentStyle {
    use Role::*;
    let foreground_color = match look.role {
        Accent | Link | Code | Heading => Some(Color::DarkCyan),
        Success | Added | AddedWord => Some(Color::DarkGreen),
        Warning => Some(Color::DarkYellow),
        Danger | Removed | RemovedWord => Some(Color::DarkRed),
        _ => None,
    };
    let attributes = [
        (look.bold || matches!(look.role, AddedWord | RemovedWord), Attribute::Bold),
        (look.italic, Attribute::Italic),
        (look.strike, Attribute::CrossedOut),
        (matches!(look.role, Muted | Faint | Border), Attribute::Dim),
    ];
    let attributes: Vec<_> = attributes.into_iter().filter_map(|(on, attribute)| on.then_some(attribute)).collect();
    ContentStyle { foreground_color, attributes: attributes.as_slice().into(), ..ContentStyle::default() }
}
