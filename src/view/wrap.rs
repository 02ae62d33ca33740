//! Breaks styled text into rows. Each line of the text gives at least one row, so empty text gives one.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;

use super::line::{Copied, Row, Span, columns};
use crate::text;

const TAB_STOP: usize = 4;
/// Wrapped rows hang under their line's indentation while that leaves them this much room.
const LEAST_HANGING_ROOM: usize = 16;
const NEVER_STARTS_ROW: &str = "、。，．：；！？）］｝」』】〉》ー…,.:;!?)]}";
const NEVER_ENDS_ROW: &str = "（［｛「『【〈《([{";

/// Wraps prose between words, or between wide characters. Escape sequences and control characters are dropped.
pub fn wrap(spans: &[Span], width: usize) -> Vec<Row> {
    lay_out(spans, text::plain, |line, rows| wrap_words(line, width, rows))
}

/// Wraps code and commands at the last column. Control characters are spelled out.
pub fn wrap_exact(spans: &[Span], width: usize) -> Vec<Row> {
    lay_out(spans, text::visible, |mut line, rows| {
        loop {
            let (taken, rest) = line.split_at(fitting(line, width));
            rows.push(Row {
                spans: to_spans(taken, width),
                joins_next: (!rest.is_empty()).then(String::new),
                whole: None,
            });
            line = rest;
            if line.is_empty() {
                break;
            }
        }
    })
}

/// One grapheme.
struct Cell<'a> {
    text: &'a str,
    width: usize,
    span: &'a Span,
    starts_span: bool,
}

impl Cell<'_> {
    fn is_space(&self) -> bool {
        matches!(self.text, " " | "\t")
    }
}

fn lay_out(spans: &[Span], clean: fn(&str) -> Cow<'_, str>, wrap_line: impl Fn(&[Cell], &mut Vec<Row>)) -> Vec<Row> {
    // Graphemes are found in the joined text, so that styling never changes where rows break.
    let mut joined = String::new();
    let mut extents = Vec::with_capacity(spans.len());
    for span in spans {
        let start = joined.len();
        joined.push_str(&clean(&span.text));
        extents.push((start..joined.len(), span));
    }
    let mut extents = extents.into_iter().peekable();
    let (mut rows, mut line, mut column) = (Vec::new(), Vec::new(), 0);
    for (offset, text) in joined.grapheme_indices(true) {
        while extents.next_if(|(extent, _)| extent.end <= offset).is_some() {}
        if text == "\n" {
            wrap_line(&line, &mut rows);
            line.clear();
            column = 0;
        } else if let Some((extent, span)) = extents.peek() {
            let width = if text == "\t" { TAB_STOP - column % TAB_STOP } else { columns(text) };
            line.push(Cell { text, width, span, starts_span: extent.start == offset });
            column += width;
        }
    }
    wrap_line(&line, &mut rows);
    rows
}

fn wrap_words(mut line: &[Cell], width: usize, rows: &mut Vec<Row>) {
    let indent: usize = line.iter().take_while(|cell| cell.is_space()).map(|cell| cell.width).sum();
    let mut hang = 0;
    loop {
        let room = width - hang;
        let most = fitting(line, room);
        let is_break = |at: &usize| matches!(line.get(at - 1..=*at), Some([before, after]) if may_break(before, after));
        let end = if most == line.len() { most } else { (1..=most).rev().find(is_break).unwrap_or(most) };
        let (taken, rest) = line.split_at(end);
        let (gap, rest) = rest.split_at(rest.iter().take_while(|cell| cell.is_space()).count());
        let joins_next = (!rest.is_empty()).then(|| gap.iter().map(|cell| cell.text).collect());
        let row = Row { spans: to_spans(taken, room), joins_next, whole: None };
        rows.push(if hang > 0 { row.prefixed(Span::padding(hang)) } else { row });
        line = rest;
        if line.is_empty() {
            break;
        }
        if indent + LEAST_HANGING_ROOM <= width {
            hang = indent;
        }
    }
}

fn may_break(before: &Cell, after: &Cell) -> bool {
    let is_wide = before.width > 1 || after.width > 1;
    let is_bound = || NEVER_ENDS_ROW.contains(before.text) || NEVER_STARTS_ROW.contains(after.text);
    !before.is_space() && (after.is_space() || (is_wide && !is_bound()))
}

/// How many cells go on a row. At least one does, so that wrapping always moves on.
fn fitting(line: &[Cell], room: usize) -> usize {
    let mut used = 0;
    let fits = |cell: &&Cell| {
        used += cell.width.min(room);
        used <= room
    };
    line.iter().take_while(fits).count()
}

fn to_spans(cells: &[Cell], room: usize) -> Vec<Span> {
    let needs_stand_in = |cell: &Cell| cell.text == "\t" || cell.width > room;
    let is_one_run = |a: &Cell, b: &Cell| std::ptr::eq(a.span, b.span) && !needs_stand_in(a) && !needs_stand_in(b);
    let to_span = |run: &[Cell]| {
        let first = run.first()?;
        let text = match first.text {
            "\t" => " ".repeat(first.width.min(room)),
            _ if first.width > room => "…".repeat(room.min(1)),
            _ => run.iter().map(|cell| cell.text).collect(),
        };
        let copy = match &first.span.copy {
            Copied::Same if needs_stand_in(first) => Copied::As(first.text.into()),
            Copied::As(_) if !first.starts_span => Copied::Nothing,
            copy => copy.clone(),
        };
        Some(Span { text, look: first.span.look, link: first.span.link.clone(), copy })
    };
    cells.chunk_by(is_one_run).filter_map(to_span).collect()
}
