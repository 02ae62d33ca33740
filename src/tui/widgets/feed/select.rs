//! Selecting a feed's text, by pointer or by keyboard.

use ratatui::layout::{Position, Rect};
use unicode_segmentation::UnicodeSegmentation;

use super::{Feed, Place};
use crate::tui::widgets::Motion;
use crate::view::{Row, columns, copy_text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub place: Place,
    pub column: usize,
}

/// What a selection grows by.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Unit {
    Character,
    Word,
    /// A line of the source, however many rows it wraps to.
    Line,
}

/// The stretch where it began and the stretch where it now ends, each from its start to just past its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Selection {
    pub(super) anchor: (Point, Point),
    pub(super) head: (Point, Point),
    pub(super) unit: Unit,
}

impl Selection {
    pub fn range(&self) -> (Point, Point) {
        (self.anchor.0.min(self.head.0), self.anchor.1.max(self.head.1))
    }
}

/// A row's graphemes, each with the column that it starts in.
pub(super) fn cells(row: &Row) -> Vec<(usize, &str)> {
    let graphemes = row.spans.iter().flat_map(|span| span.text.graphemes(true));
    graphemes.scan(0, |next, grapheme| Some((std::mem::replace(next, *next + columns(grapheme)), grapheme))).collect()
}

/// Paths, addresses and identifiers count as one word.
fn is_word(grapheme: &str) -> bool {
    grapheme.chars().any(|c| c.is_alphanumeric() || "_-./:~@%+=#?&".contains(c))
}

impl Feed {
    /// The text at a position on the screen, or the nearest in sight.
    pub fn point_at(&self, area: Rect, position: Position) -> Option<Point> {
        let line = usize::from(position.y.saturating_sub(area.y));
        let place = *self.visible.get(line).or(self.visible.last())?;
        let column =
            usize::from(position.x.saturating_sub(area.x)).saturating_sub(self.block(place.block)?.content.indent());
        Some(Point { place, column: if line < self.visible.len() { column } else { area.width.into() } })
    }

    /// Stops the view from following new text, for as long as something is being selected.
    pub fn hold(&mut self) {
        (self.top, self.held) = (self.visible.first().copied(), true);
    }

    pub fn select(&mut self, point: Point, unit: Unit) {
        let stretch = self.stretch(point, unit);
        self.selection = Some(Selection { anchor: stretch, head: stretch, unit });
    }

    pub fn extend_selection(&mut self, point: Point) {
        self.selection =
            self.selection.map(|selection| Selection { head: self.stretch(point, selection.unit), ..selection });
    }

    fn stretch(&self, point: Point, unit: Unit) -> (Point, Point) {
        let at = |place, column| Point { place, column };
        match unit {
            Unit::Character => (point, at(point.place, point.column + 1)),
            Unit::Word => (self.word_edge(point, false), self.word_edge(point, true)),
            Unit::Line => {
                let joins = |row| self.row(Place { row, ..point.place }).is_some_and(|row| row.joins_next.is_some());
                let first = (0..point.place.row).rev().take_while(|row| joins(*row)).last().unwrap_or(point.place.row);
                let last = (point.place.row..).find(|row| !joins(*row)).unwrap_or(point.place.row);
                (
                    at(Place { row: first, ..point.place }, 0),
                    at(Place { row: last, ..point.place }, self.size.width.into()),
                )
            }
        }
    }

    /// Where the word at `point` starts or ends. A word that was broken by the wrap goes on in the next row.
    fn word_edge(&self, mut point: Point, end: bool) -> Point {
        let is_broken = |place: Place| {
            self.row(place).is_some_and(|row| row.joins_next.as_deref() == Some("") && row.gutter_width() < row.width())
        };
        while let Some(row) = self.row(point.place) {
            let (cells, Point { place, column }) = (cells(row), point);
            let (before, after) =
                cells.split_at(cells.partition_point(|(start, _)| *start <= column).saturating_sub(1));
            let Some((start, under)) = after.first().filter(|(_, under)| is_word(under) && column < row.width()) else {
                break;
            };
            let word = |(_, grapheme): &&(usize, &str)| is_word(grapheme);
            if end {
                let (last, grapheme) = after.iter().take_while(word).last().unwrap_or(&(*start, *under)).to_owned();
                let next = Place { row: place.row + 1, ..place };
                match self.row(next).filter(|_| last + columns(grapheme) == row.width() && is_broken(place)) {
                    Some(below) => point = Point { place: next, column: below.gutter_width() },
                    None => return Point { place, column: last + columns(grapheme) },
                }
            } else {
                let first = before.iter().rev().take_while(word).last().map_or(*start, |(start, _)| *start);
                let above = place
                    .row
                    .checked_sub(1)
                    .map(|row| Place { row, ..place })
                    .filter(|above| first <= row.gutter_width() && is_broken(*above));
                match above.and_then(|above| Some((above, self.row(above)?))).filter(|(_, row)| cells_end_in_word(row))
                {
                    Some((above, row)) => point = Point { place: above, column: row.width() - 1 },
                    None => return Point { place, column: first },
                }
            }
        }
        point
    }

    /// The selected source text, without gutters, borders or the line breaks of wrapping.
    pub fn selected_text(&mut self) -> Option<String> {
        let (start, end) = self.selection?.range();
        let (mut rows, mut next) = (Vec::new(), Some(start.place));
        while let Some(place) = next.filter(|place| *place <= end.place) {
            next = self.neighbour(place, true);
            rows.push(self.row(place).cloned().unwrap_or_default());
        }
        Some(copy_text(&rows, (0, start.column), (rows.len().checked_sub(1)?, end.column)))
            .filter(|text| !text.is_empty())
    }

    /// Starts keyboard selection at what is selected, or else at the last row in sight.
    pub fn show_caret(&mut self) {
        let last = self.visible.iter().rfind(|place| self.row(**place).is_some());
        let last = last.map(|place| Point { place: *place, column: self.row(*place).map_or(0, Row::gutter_width) });
        self.caret = self.selection.take().map(|selection| selection.range().0).or(last);
        if self.caret.is_some() {
            self.hold();
        }
    }

    pub fn hide_caret(&mut self) {
        (self.caret, self.held) = (None, false);
    }

    pub fn move_caret(&mut self, motion: Motion) {
        let Some(Point { place, column }) = self.caret else { return };
        let row = self.row(place).cloned().unwrap_or_default();
        let cells = cells(&row);
        let starts = || cells.iter().map(|(start, _)| *start);
        let pairs = cells.iter().zip([&(0, " ")].into_iter().chain(&cells));
        let mut words =
            pairs.filter(|((_, this), (_, before))| is_word(this) && !is_word(before)).map(|((start, _), _)| *start);
        let (last, page) = (starts().next_back().unwrap_or(0), self.size.height.into());
        let (place, column) = match motion {
            Motion::Left => (place, starts().rfind(|start| *start < column).unwrap_or(0)),
            Motion::Right => (place, starts().find(|start| *start > column).unwrap_or(last)),
            Motion::WordLeft => (place, words.take_while(|start| *start < column).last().unwrap_or(0)),
            Motion::WordRight => (place, words.find(|start| *start > column).unwrap_or(last)),
            Motion::LineStart => (place, row.gutter_width()),
            Motion::LineEnd => (place, last),
            Motion::Up | Motion::Down => (self.walk(place, 1, motion == Motion::Down), column),
            Motion::PageUp | Motion::TurnUp => (self.walk(place, page, false), column),
            Motion::PageDown | Motion::TurnDown => (self.walk(place, page, true), column),
            Motion::Top | Motion::Bottom => (self.edge(motion == Motion::Bottom), 0),
        };
        self.caret = Some(Point { place, column });
        self.extend_selection(Point { place, column });
        self.reveal(place, 0);
    }
}

fn cells_end_in_word(row: &Row) -> bool {
    cells(row).last().is_some_and(|(_, grapheme)| is_word(grapheme))
}
