//! How a command's output describes itself to people. The CLI and the TUI both draw it.

use super::table::{Cell, Column, Table};
use super::{Chart, NoHighlights, Role, Row, Span, columns, diff_rows, markdown, wrap, wrap_exact};
use crate::error::Error;
use crate::text::plain;

#[derive(Clone, Debug, PartialEq)]
pub enum View {
    Text(Vec<Span>),
    Fields(Vec<(String, String)>),
    Table(Table),
    Chart(Chart),
    Markdown(String),
    Diff(String),
    /// Text that a program may read: it is never reflowed.
    Verbatim(String),
    /// Parts one under the other.
    Lines(Vec<View>),
    /// Parts with a blank row between them.
    Sections(Vec<View>),
}

/// The room that a view has.
#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub width: usize,
    /// Off in a pipe, where a line stays a line. Tables and charts fit the width either way.
    pub wraps: bool,
}

impl View {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(vec![Span::new(text, Role::Text)])
    }

    pub fn muted(text: impl Into<String>) -> Self {
        Self::Text(vec![Span::new(text, Role::Muted)])
    }

    /// Says that a change was made.
    pub fn done(text: impl Into<String>) -> Self {
        Self::Text(vec![Span::new("✓ ", Role::Success), Span::new(text, Role::Text)])
    }

    pub fn warning(message: &str) -> Self {
        Self::Text(vec![Span::new("warning: ", Role::Warning), Span::new(message, Role::Text)])
    }

    pub fn error(error: &Error) -> Self {
        let mut spans =
            vec![Span::new(format!("error[{}]: ", error.code), Role::Danger), Span::new(&error.message, Role::Text)];
        spans.extend(
            error.hint.iter().flat_map(|hint| [Span::new("\nhint: ", Role::Accent), Span::new(hint, Role::Text)]),
        );
        Self::Text(spans)
    }

    /// Fields that have no value are left out.
    pub fn fields<const N: usize>(fields: [(&str, Option<String>); N]) -> Self {
        Self::Fields(fields.into_iter().filter_map(|(label, value)| Some((label.into(), value?))).collect())
    }

    /// A table, or `when_empty` if it has no rows. The last columns are the first to go on a narrow screen.
    pub fn table<const N: usize>(
        columns: [Column; N],
        rows: impl Iterator<Item = [Cell; N]>,
        when_empty: &str,
    ) -> Self {
        let cells: Vec<Vec<Cell>> = rows.map(Into::into).collect();
        if cells.is_empty() { Self::muted(when_empty) } else { Self::Table(Table { columns: columns.into(), cells }) }
    }

    /// Exact text, alone or between sentences. A terminal that wraps it by itself can copy it whole.
    pub fn is_for_copying(&self) -> bool {
        match self {
            Self::Sections(parts) => {
                parts.iter().any(Self::is_for_copying)
                    && parts.iter().all(|part| matches!(part, Self::Text(_) | Self::Verbatim(_)))
            }
            other => matches!(other, Self::Verbatim(_)),
        }
    }

    pub fn rows(&self, page: Page) -> Vec<Row> {
        /// Wider than any line, and safe to add to.
        const UNLIMITED: usize = usize::MAX / 4;
        let line_width = if page.wraps { page.width } else { UNLIMITED };
        match self {
            Self::Text(spans) => wrap(spans, line_width),
            Self::Fields(fields) => field_rows(fields, line_width),
            Self::Table(table) => table.rows(page.width),
            Self::Chart(chart) => chart.rows(page.width),
            Self::Markdown(source) if page.wraps => markdown(source, page.width, &mut NoHighlights),
            Self::Diff(diff) if page.wraps => diff_rows(diff, page.width),
            Self::Verbatim(text) if page.wraps => wrap_exact(&[Span::new(text.trim_end(), Role::Text)], page.width),
            Self::Markdown(source) | Self::Diff(source) | Self::Verbatim(source) => {
                plain(source).lines().map(|line| vec![Span::new(line, Role::Text)].into()).collect()
            }
            Self::Lines(parts) => parts.iter().flat_map(|part| part.rows(page)).collect(),
            Self::Sections(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| part.rows(page)).filter(|rows| !rows.is_empty()).collect();
                parts.join(&Row::default())
            }
        }
    }
}

fn field_rows(fields: &[(String, String)], width: usize) -> Vec<Row> {
    let indent = fields.iter().map(|(label, _)| columns(label) + 2).max().unwrap_or(0).min(width / 2);
    let mut rows = Vec::new();
    for (label, value) in fields {
        let label = crate::text::fit(label, indent.saturating_sub(1));
        let label = if value.is_empty() { label.into() } else { format!("{label:indent$}") };
        let mut lead = Some(Span::new(label, Role::Muted));
        let mut value = wrap(&[Span::new(value, Role::Text)], width - indent);
        value.resize_with(value.len().max(1), Row::default);
        rows.extend(value.into_iter().map(|row| row.prefixed(lead.take().unwrap_or_else(|| Span::padding(indent)))));
    }
    rows
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn views_fit_their_page_and_hold_no_control_characters(text in "[a 正\n\t\x1b\r]{0,60}", width in 0usize..100) {
            let columns = [Column::Whole("KEY"), Column::Shrinks("TITLE"), Column::Number("N")];
            let table = View::table(columns, [[Cell::plain(&text), Cell::plain(&text), Cell::plain(7)]].into_iter(), "");
            let view = View::Sections(vec![table, View::fields([("Label", Some(text.clone()))]), View::text(&text)]);
            for row in view.rows(Page { width, wraps: true }) {
                prop_assert!(row.width() <= width && !row.text().contains(char::is_control), "{row:?}");
            }
        }
    }
}
