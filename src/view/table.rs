//! Tables that fit the screen: columns shrink, then the last ones go.

use super::{Look, Role, Row, Span, columns};
use crate::text::{fit, one_line};

const GAP: usize = 2;
/// A column that shrinks keeps this much.
const LEAST_WIDTH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Column {
    /// Always shown whole, as an id must be.
    Whole(&'static str),
    /// Cut when space is short.
    Shrinks(&'static str),
    Number(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cell(String, Look);

impl Cell {
    pub fn new(text: impl ToString, look: impl Into<Look>) -> Self {
        Self(one_line(&text.to_string()), look.into())
    }

    pub fn plain(text: impl ToString) -> Self {
        Self::new(text, Role::Text)
    }

    pub fn muted(text: impl ToString) -> Self {
        Self::new(text, Role::Muted)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) cells: Vec<Vec<Cell>>,
}

impl Table {
    pub(super) fn rows(&self, width: usize) -> Vec<Row> {
        let titles: Vec<_> = self.columns.iter().map(|column| Cell::muted(column.title())).collect();
        let lines = || [&titles].into_iter().chain(&self.cells);
        let widest =
            |at| lines().filter_map(|line| line.get(at)).map(|cell: &Cell| columns(&cell.0)).max().unwrap_or(0);
        let widths = self.widths((0..self.columns.len()).map(widest).collect(), width);
        lines().map(|line| self.row(line, &widths)).collect()
    }

    fn widths(&self, natural: Vec<usize>, room: usize) -> Vec<usize> {
        let capped = |cap: usize, shown: usize| -> Vec<usize> {
            let fitted = |(column, width): (&Column, &usize)| match column {
                Column::Shrinks(_) => cap.min(*width),
                _ => *width,
            };
            self.columns.iter().zip(&natural).take(shown).map(fitted).collect()
        };
        let fits = |widths: &Vec<usize>| widths.iter().map(|width| width + GAP).sum::<usize>() <= room + GAP;
        let widest = natural.iter().copied().fold(LEAST_WIDTH, usize::max).min(room);
        let layouts =
            (1..=natural.len()).rev().flat_map(|shown| (LEAST_WIDTH..=widest).rev().map(move |cap| (cap, shown)));
        layouts.map(|(cap, shown)| capped(cap, shown)).find(fits).unwrap_or_else(|| vec![room])
    }

    fn row(&self, line: &[Cell], widths: &[usize]) -> Row {
        let mut spans = Vec::new();
        let mut pending = 0;
        for ((Cell(text, look), column), width) in line.iter().zip(&self.columns).zip(widths) {
            let text = fit(text, *width);
            let spare = width.saturating_sub(columns(&text));
            let before = if matches!(column, Column::Number(_)) { spare } else { 0 };
            if text.is_empty() {
                pending += width + GAP;
                continue;
            }
            spans.extend([Span::new(" ".repeat(pending + before), Role::Text), Span::new(text, *look)]);
            pending = spare - before + GAP;
        }
        spans.into()
    }
}

impl Column {
    fn title(self) -> &'static str {
        let (Self::Whole(title) | Self::Shrinks(title) | Self::Number(title)) = self;
        title
    }
}
