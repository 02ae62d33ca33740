//! The panes other than Chat, and moving between them.

mod logs;
pub mod sessions;

pub use logs::Logs;
use ratatui::layout::Rect;
pub use sessions::Sessions;

use super::canvas::{Canvas, below};
use super::layout::inside;
use super::state::{Pane, State};
use super::widgets::Input;
use crate::error::Error;
use crate::view::{Page, Role, Span, View};

/// How a pane's latest request stands.
#[derive(Default)]
pub struct Fetch {
    /// Only the answer to the newest request counts.
    ticket: u64,
    has_answer: bool,
    failure: Option<Error>,
}

impl Fetch {
    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    fn begin(&mut self) -> u64 {
        self.ticket += 1;
        self.ticket
    }

    fn end<T>(&mut self, ticket: u64, result: Result<T, Error>) -> Option<T> {
        let result = Some(result).filter(|_| ticket == self.ticket)?;
        (self.has_answer, self.failure) = (true, result.as_ref().err().cloned());
        result.ok()
    }

    /// Draws the failed, loading or empty state. Returns whether the pane is in none of them.
    fn draw(&self, canvas: &mut Canvas, area: Rect, when_empty: Option<&str>) -> bool {
        let view = match (&self.failure, when_empty) {
            (Some(error), _) => View::error(error),
            (None, Some(_)) if !self.has_answer => View::muted("Loading…"),
            (None, Some(advice)) => View::muted(advice),
            (None, None) => return true,
        };
        let rows = view.rows(Page { width: area.width.into(), wraps: true });
        canvas.rows(area, &rows);
        false
    }
}

/// The part of a panel below its filter row.
pub fn under_filter(panel: Rect) -> Rect {
    below(inside(panel), 2)
}

impl State {
    pub(super) fn open_pane(&mut self, pane: Pane) {
        self.end_selecting();
        while !self.overlays.is_empty() {
            self.drop_overlay();
        }
        self.pane = pane;
        if pane == Pane::Sessions {
            self.sessions.start_at = Some(self.chat.key.clone());
        }
        if pane != Pane::Chat && self.beside().is_some() {
            self.set_beside(pane.as_beside());
        }
        self.refresh_pane(pane);
    }

    pub(super) fn open_next_pane(&mut self) {
        let mut after = Pane::ALL.into_iter().skip_while(|pane| *pane != self.pane).skip(1);
        self.open_pane(after.next().unwrap_or_default());
    }

    pub(super) fn refresh_pane(&mut self, pane: Pane) {
        match pane {
            Pane::Chat => {}
            Pane::Sessions => self.fetch_sessions(),
            Pane::Logs => self.fetch_logs(),
        }
    }

    /// A panel whose first row takes text to filter by.
    fn draw_filtered(
        &self,
        canvas: &mut Canvas,
        pane: Pane,
        area: Rect,
        title: &[Span],
        (query, placeholder): (&Input, &str),
    ) {
        let inside = canvas.panel(area, title, self.border(pane));
        let field = canvas.spans(inside, &[Span::new("› ", Role::Accent)]);
        query.draw(canvas, field, placeholder, self.has_keyboard(pane));
    }
}
