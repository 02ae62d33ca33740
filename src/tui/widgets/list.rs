//! A list with one chosen row, and fuzzy matching to fill it.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::Rect;

use super::Motion;
use crate::tui::canvas::{Canvas, Hit, indented, row};
use crate::tui::state::Pane;
use crate::view::{Role, Span, columns};

const PAGE: usize = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    pub label: String,
    pub detail: String,
    /// Set against the right edge.
    pub aside: Vec<Span>,
}

impl Item {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), aside: Vec::new() }
    }

    pub fn aside(self, text: impl Into<String>, role: Role) -> Self {
        Self { aside: vec![Span::new(text, role)], ..self }
    }
}

/// The row that `motion` leads to from `chosen`, or `None` for a motion that does not apply to a list.
pub fn moved(chosen: usize, length: usize, motion: Motion) -> Option<usize> {
    let row = match motion {
        Motion::Up => chosen.saturating_sub(1),
        Motion::Down => chosen + 1,
        Motion::PageUp => chosen.saturating_sub(PAGE),
        Motion::PageDown => chosen + PAGE,
        Motion::Top => 0,
        Motion::Bottom => length,
        _ => return None,
    };
    Some(row.min(length.saturating_sub(1)))
}

/// The indexes of the texts that match `query`, best first; equal ones keep their order.
pub fn fuzzy<'a>(query: &str, texts: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let pattern =
        Pattern::new(crate::text::head(query, 200), CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut scratch) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let mut score = |text: &str| {
        let score = pattern.score(Utf32Str::new(text, &mut scratch), &mut matcher)?;
        // Of two that match equally well, the shorter has less that was not asked for.
        Some((std::cmp::Reverse(score), if query.is_empty() { 0 } else { text.len() }))
    };
    let mut scored: Vec<_> = texts.enumerate().filter_map(|(index, text)| Some((score(text)?, index))).collect();
    scored.sort_unstable();
    scored.into_iter().map(|(_, index)| index).collect()
}

/// Draws the page of `items` that holds the chosen one. `owner` is the pane that a click belongs to.
pub fn draw(canvas: &mut Canvas, area: Rect, items: &[&Item], chosen: usize, owner: Option<Pane>) {
    let height = usize::from(area.height);
    let first = chosen.saturating_sub(height / 2).min(items.len().saturating_sub(height));
    let with_detail = items.iter().filter(|item| !item.detail.is_empty());
    let label_width =
        with_detail.map(|item| columns(&item.label)).max().unwrap_or(0).min(usize::from(area.width) * 2 / 5);
    for (index, item) in items.iter().enumerate().skip(first).take(height) {
        let line = row(area, index - first);
        canvas.hit(line, Hit::Item(owner, index));
        if index == chosen {
            canvas.restyle(line, Role::SelectedRow);
        }
        let rest = canvas.spans(line, &[Span::new(if index == chosen { "▌ " } else { "  " }, Role::Accent)]);
        let rest = canvas.right(Rect { width: rest.width.saturating_sub(1), ..rest }, &item.aside);
        let rest = Rect { width: rest.width.saturating_sub(u16::from(!item.aside.is_empty()) * 2), ..rest };
        let after = canvas.text(rest, &item.label, Role::Text);
        canvas.text(indented(rest, label_width.max((after.x - rest.x).into()) + 2), &item.detail, Role::Muted);
    }
}
