//! Tables: columns where they fit, and a record for each row where they do not.

use pulldown_cmark::{Alignment, Event, Tag, TagEnd};

use super::blocks::Blocks;
use super::inline::Inline;
use super::{Events, Inside, NeedsWholeBlock};
use crate::view::line::{Look, Role, Row, Span};
use crate::view::wrap::wrap;

/// A column is not squeezed to less than this.
const NARROWEST_COLUMN: usize = 12;
/// In a table of more bytes than this, a cell that is still arriving does not widen its column. Its markup shows
/// until it is closed, so each row would otherwise have the whole table laid out again.
const SHORT_TABLE: usize = 2_000;
const SEPARATOR: &str = " │ ";
const SEPARATOR_WIDTH: usize = 3;

type Cell = Vec<Span>;

struct Record {
    cells: Vec<Cell>,
    /// Where its line ends in the source.
    end: usize,
}

impl Blocks<'_> {
    pub fn table(&mut self, alignments: &[Alignment], start: usize, events: Events) -> Result<(), NeedsWholeBlock> {
        let records = read(events);
        let Some((header, body)) = records.split_first() else { return Ok(()) };
        let room = self.page.room();
        let (start, head, earlier_widths) = match std::mem::take(&mut self.resumed) {
            Inside::Table { start, head, widths } => (start, Some(head), Some(widths)),
            _ => (start, self.lines_from(start, 2).map(String::from), None),
        };
        let has_ended = |record: &&Record| self.source.get(..record.end).is_some_and(|text| text.ends_with('\n'));
        let (settled, open) = body.split_at(body.iter().take_while(has_ended).count());
        let base = earlier_widths.clone().unwrap_or_else(|| vec![1; alignments.len()]);
        let settled_widths = widen(base, [header].into_iter().chain(settled), room);
        let may_widen = self.source.len() - start <= SHORT_TABLE || self.source.ends_with('|');
        let widths = widen(settled_widths.clone(), open.iter().filter(|_| may_widen), room);
        let is_resumed = earlier_widths.is_some();
        if earlier_widths.is_some_and(|earlier| earlier != widths) {
            return Err(NeedsWholeBlock);
        }

        let columns = squeeze(&widths, room);
        match &columns {
            _ if is_resumed => {}
            Some(columns) => {
                self.page.extend(grid_rows(header, columns, alignments));
                let rule = columns.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─");
                self.page.push(Row::ornament(vec![Span::decoration(rule, Role::Border)]));
            }
            None if body.is_empty() => self.page.extend(header.cells.iter().flat_map(|cell| wrap(cell, room))),
            None => {}
        }
        let mut head = head.filter(|_| self.page.is_top_level() && widths == settled_widths);
        for (index, record) in body.iter().enumerate() {
            if let Some(columns) = &columns {
                self.page.extend(grid_rows(record, columns, alignments));
            } else {
                self.page.extend((is_resumed || index > 0).then(Row::default));
                self.page.extend(record_rows(header, record, room));
            }
            if let Some(head) = head.take_if(|_| index + 1 == settled.len()) {
                self.mark(record.end, Inside::Table { start, head, widths: widths.clone() });
            }
        }
        Ok(())
    }
}

/// The header and then the body.
fn read(events: Events) -> Vec<Record> {
    let (mut records, mut cells, mut inline) = (Vec::new(), Vec::new(), Inline::default());
    for (event, range) in events {
        match event {
            Event::Start(Tag::TableCell) => inline.begin(Look { bold: records.is_empty(), ..Look::default() }),
            Event::End(TagEnd::TableCell) => cells.push(inline.take()),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                records.push(Record { cells: std::mem::take(&mut cells), end: range.end });
            }
            Event::End(TagEnd::Table) => break,
            // The only way to break a line in a cell.
            Event::InlineHtml(html) if matches!(&*html, "<br>" | "<br/>" | "<br />") => inline.event(Event::HardBreak),
            event => inline.event(event),
        }
    }
    records
}

/// Grows `widths` until each cell fits on one row, or its column is as wide as the page.
fn widen<'a>(mut widths: Vec<usize>, records: impl IntoIterator<Item = &'a Record>, room: usize) -> Vec<usize> {
    for record in records {
        for (width, cell) in widths.iter_mut().zip(&record.cells) {
            *width = wrap(cell, usize::MAX).iter().map(|row| row.width().min(room)).fold(*width, usize::max);
        }
    }
    widths
}

/// Narrows the widest columns until all fit. `None` if that would make them too narrow to read.
fn squeeze(widths: &[usize], room: usize) -> Option<Vec<usize>> {
    let room = room.checked_sub(widths.len().saturating_sub(1) * SEPARATOR_WIDTH)?;
    let capped = |cap: usize| widths.iter().map(move |width| cap.min(*width));
    let widest = widths.iter().copied().fold(NARROWEST_COLUMN, usize::max);
    (NARROWEST_COLUMN..=widest).rev().find(|cap| capped(*cap).sum::<usize>() <= room).map(|cap| capped(cap).collect())
}

fn grid_rows(record: &Record, columns: &[usize], alignments: &[Alignment]) -> Vec<Row> {
    let mut cells: Vec<_> =
        record.cells.iter().zip(columns).map(|(cell, width)| wrap(cell, *width).into_iter()).collect();
    let height = cells.iter().map(ExactSizeIterator::len).max().unwrap_or(0);
    let next_row = |_| {
        let (mut spans, mut owed) = (Vec::new(), 0);
        for (index, ((cell, width), alignment)) in cells.iter_mut().zip(columns).zip(alignments).enumerate() {
            let part = cell.next().unwrap_or_default();
            let spare = width.saturating_sub(part.width());
            let before = match alignment {
                Alignment::Right => spare,
                Alignment::Center => spare / 2,
                Alignment::Left | Alignment::None => 0,
            };
            spans.extend((owed > 0).then(|| Span::padding(owed)));
            spans.extend((index > 0).then(|| Span::new(SEPARATOR, Role::Border).copied_as("\t")));
            spans.extend((before > 0).then(|| Span::padding(before)));
            spans.extend(part.spans);
            owed = spare - before;
        }
        Row::from(spans)
    };
    let mut rows: Vec<_> = (0..height).map(next_row).collect();
    if let [first, _, ..] = rows.as_mut_slice() {
        let text = |cell: &Cell| crate::text::one_line(&cell.iter().map(|span| span.text.as_str()).collect::<String>());
        first.whole = Some((height, record.cells.iter().map(text).collect::<Vec<_>>().join("\t")).into());
    }
    rows
}

fn record_rows<'a>(header: &'a Record, record: &'a Record, room: usize) -> impl Iterator<Item = Row> + 'a {
    header.cells.iter().zip(&record.cells).flat_map(move |(name, value)| {
        let colon = (!name.is_empty()).then(|| Span::new(": ", Role::Muted));
        wrap(&name.iter().cloned().chain(colon).chain(value.iter().cloned()).collect::<Vec<_>>(), room)
    })
}
