//! Collects rows behind the gutters of the quotes and list items that hold them.

use crate::view::line::{Copied, Role, Row, Span};

/// Nested blocks stop indenting here, or sooner on a narrow page.
const DEEPEST_INDENT: usize = 60;

pub struct Page {
    pub rows: Vec<Row>,
    /// How many rows came before this page.
    earlier_rows: usize,
    width: usize,
    gutters: Vec<Gutter>,
    /// For each open container: where its rows begin, and whether there was room for its gutter.
    containers: Vec<(usize, bool)>,
}

struct Gutter {
    /// A list item's marker, until the item's first row takes it.
    marker: Option<Span>,
    rest: Span,
    width: usize,
}

impl Page {
    pub fn new(width: usize, earlier_rows: usize) -> Self {
        Self { rows: Vec::new(), earlier_rows, width, gutters: Vec::new(), containers: Vec::new() }
    }

    /// The number of rows in the document so far.
    pub fn height(&self) -> usize {
        self.earlier_rows + self.rows.len()
    }

    /// The width that the gutters leave.
    pub fn room(&self) -> usize {
        self.width - self.indent()
    }

    /// How many spans the gutters put before each row.
    pub fn gutter_spans(&self) -> usize {
        self.gutters.len()
    }

    pub fn is_top_level(&self) -> bool {
        self.containers.is_empty()
    }

    /// Whether the innermost container has no row yet.
    pub fn is_at_start(&self) -> bool {
        self.height() == self.containers.last().map_or(0, |(first_row, _)| *first_row)
    }

    pub fn open_bar(&mut self, bar: &str) {
        self.open(None, Span::decoration(bar, Role::Border));
    }

    pub fn open_item(&mut self, marker: Span) {
        let rest = Span::padding(marker.width());
        self.open(Some(marker), rest);
    }

    /// Swaps the bullet of the item that has just opened. `false` if it has no bullet.
    pub fn replace_bullet(&mut self, with: Span) -> bool {
        let marker = self.gutters.last_mut().and_then(|gutter| gutter.marker.as_mut());
        marker.filter(|marker| marker.width() == with.width()).map(|marker| *marker = with).is_some()
    }

    pub fn close(&mut self) {
        if self.gutters.last().is_some_and(|gutter| gutter.marker.is_some()) {
            self.push(Row::default());
        }
        if let Some((_, true)) = self.containers.pop() {
            self.gutters.pop();
        }
    }

    pub fn push(&mut self, mut row: Row) {
        // A copied list keeps its nesting, but other text in it, such as a command, is copied without indentation.
        let keeps_indent = self.gutters.iter().any(|gutter| gutter.marker.is_some());
        let gutters = self.gutters.iter_mut().map(|gutter| match gutter.marker.take() {
            Some(marker) => marker,
            None if keeps_indent && gutter.rest.text.trim().is_empty() => {
                Span { copy: Copied::Same, ..gutter.rest.clone() }
            }
            None => gutter.rest.clone(),
        });
        row.spans.splice(0..0, gutters);
        self.rows.push(row);
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = Row>) {
        rows.into_iter().for_each(|row| self.push(row));
    }

    fn indent(&self) -> usize {
        self.gutters.iter().map(|gutter| gutter.width).sum()
    }

    fn open(&mut self, marker: Option<Span>, rest: Span) {
        let width = rest.width();
        let fits = self.indent() + width <= DEEPEST_INDENT.min(self.width / 2);
        self.containers.push((self.height(), fits));
        self.gutters.extend(fits.then_some(Gutter { marker, rest, width }));
    }
}
