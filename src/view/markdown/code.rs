//! Code blocks: a label, a gutter and, once the block is closed, syntax roles.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event};

use super::blocks::{Blocks, line_start};
use super::{Events, Inside, NeedsWholeBlock};
use crate::text;
use crate::view::highlight::Highlights;
use crate::view::line::{Role, Row, Span};
use crate::view::wrap::wrap_exact;

/// A closed block that is still drawn plain.
pub struct Unpainted {
    pub rows: Range<usize>,
    language: String,
    code: String,
    gutter_spans: usize,
    room: usize,
}

impl Unpainted {
    /// Gives the block's rows their syntax roles. `false` if those are not ready.
    pub fn paint(&self, rows: &mut [Row], highlights: &mut dyn Highlights) -> bool {
        let Some(found) = highlights.get(&self.language, &self.code) else { return false };
        let painted = wrap_exact(&found.spans(&self.code), self.room);
        let block = rows.get_mut(self.rows.start..).unwrap_or_default();
        // The last row is the nothing that follows the final line break.
        let length = painted.len() - 1;
        for (row, painted) in block.iter_mut().zip(painted).take(length) {
            row.spans.truncate(self.gutter_spans);
            row.spans.extend(painted.spans);
        }
        true
    }
}

impl Blocks<'_> {
    pub fn code(&mut self, kind: CodeBlockKind, block: Range<usize>, events: Events) -> Result<(), NeedsWholeBlock> {
        let resumed = std::mem::take(&mut self.resumed);
        let is_resumed = matches!(resumed, Inside::Code { .. });
        let fence = if is_resumed { resumed.opening() } else { self.lines_from(block.start, 1).unwrap_or_default() };
        let fence_end = if is_resumed { block.start } else { line_start(self.source, block.start) + fence.len() };
        let (code, code_end) = gather(events);
        let after_code = self.source.get(code_end.unwrap_or(fence_end)..block.end).unwrap_or_default();
        let has_closing_fence = !fence.is_empty() && after_code.contains(['`', '~']);
        let is_closed = has_closing_fence || block.end < self.source.len();
        if is_resumed && is_closed {
            return Err(NeedsWholeBlock);
        }

        let language = language(&kind);
        if !is_resumed && !language.is_empty() {
            let label = text::fit(&format!("╭ {language}"), self.page.room()).into_owned();
            let label = wrap_exact(&[Span::decoration(label, Role::Faint)], self.page.room());
            self.page.extend(label.into_iter().map(|row| Row::ornament(row.spans)));
        }
        let can_resume = self.page.is_top_level() && kind.is_fenced() && !fence.is_empty();
        self.page.open_bar("│ ");
        let (first_row, gutter_spans, room) = (self.page.height(), self.page.gutter_spans(), self.page.room());
        let rows = |lines: &str| wrap_exact(&[Span::new(lines, Role::Text)], room);
        let (whole_lines, last_line) = code.rsplit_once('\n').map_or((None, &*code), |(all, last)| (Some(all), last));
        self.page.extend(whole_lines.into_iter().flat_map(rows));
        if can_resume && !is_closed && whole_lines.is_some() {
            self.mark(line_start(self.source, self.source.len()), Inside::Code { fence: fence.into() });
        }
        // A closing fence that has only begun to arrive would flash up as code.
        if !last_line.trim_matches([' ', '`', '~']).is_empty() {
            self.page.extend(rows(last_line));
        }
        self.page.close();

        if can_resume && has_closing_fence && self.source.get(block.end..).is_some_and(|rest| rest.starts_with('\n')) {
            self.mark(block.end + 1, Inside::Nothing);
        }
        if is_closed && !language.is_empty() && code.ends_with('\n') {
            self.unpainted.push(Unpainted { rows: first_row..self.page.height(), language, code, gutter_spans, room });
        }
        Ok(())
    }
}

/// The text up to the end of a code or HTML block, and where it ends in the source.
pub fn gather(events: Events) -> (String, Option<usize>) {
    let (mut all, mut end) = (String::new(), None);
    while let Some((Event::Text(part) | Event::Html(part), range)) = events.next() {
        all.push_str(&part);
        end = Some(range.end);
    }
    (text::plain(&all).into_owned(), end)
}

fn language(kind: &CodeBlockKind) -> String {
    match kind {
        CodeBlockKind::Fenced(info) => text::one_line(info).split([' ', ',']).next().unwrap_or_default().into(),
        CodeBlockKind::Indented => String::new(),
    }
}
