//! Draws the frame: tabs and status on top, the panes, and the top overlay. It only reads the state.

use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Hit};
use super::keys::Focus;
use super::layout::TasksArea;
use super::state::{FeedId, Pane, State};
use super::widgets::feed::Feed;
use crate::text::{fit, one_line};
use crate::view::{Look, Role, Span, columns, units};

const LONGEST_TITLE: usize = 40;
const CROWDED_CONTEXT: u64 = 80;

pub fn view(state: &State, canvas: &mut Canvas) {
    canvas.start(Rect::new(0, 0, state.size.width, state.size.height), &state.looks.theme);
    if let Some(areas) = state.areas.chat {
        canvas.hit(areas.whole, Hit::Pane(Pane::Chat));
        state.draw_chat(canvas, areas);
    }
    if let Some((pane, area)) = state.areas.side {
        canvas.hit(area, Hit::Pane(pane));
        match pane {
            Pane::Logs => state.draw_logs(canvas, area),
            _ => state.draw_sessions(canvas, area),
        }
        if state.areas.chat.is_some() {
            canvas.hit(Rect { x: area.x.saturating_sub(1), width: 2, ..area }, Hit::Divider);
        }
    }
    if let Some(overlay) = state.overlays.last() {
        overlay.draw(state, canvas);
    }
    let rest = state.draw_tabs(canvas, state.areas.top.inner(Margin::new(1, 0)));
    state.draw_status(canvas, Rect { width: rest.width.saturating_sub(1), ..rest });
    state.draw_foot(canvas);
}

impl State {
    pub(super) fn has_keyboard(&self, pane: Pane) -> bool {
        self.focus() == Focus::Pane(pane)
    }

    pub(super) fn border(&self, pane: Pane) -> Role {
        if self.has_keyboard(pane) { Role::Focus } else { Role::Border }
    }

    pub(super) fn draw_feed(&self, canvas: &mut Canvas, id: FeedId, feed: &Feed) {
        let Some(area) = self.feed_area(id) else { return };
        // The margin counts too, since a drag often starts just left of the text.
        canvas.hit(area.outer(Margin::new(if id == FeedId::Pane(Pane::Chat) { 2 } else { 1 }, 1)), Hit::Feed(id));
        feed.draw(canvas, area);
        let has_tasks_beside = self.areas.chat.is_some_and(|chat| matches!(chat.tasks, TasksArea::Beside(_)));
        if self.beside().is_none() && !has_tasks_beside && self.overlays.is_empty() {
            canvas.scrolling = area.top()..area.bottom();
        }
    }

    fn draw_tabs(&self, canvas: &mut Canvas, mut rest: Rect) -> Rect {
        for pane in Pane::ALL {
            let title = match pane == self.pane {
                true => Span::new(format!("[{}]", pane.title()), Look::from(Role::Accent).bold()),
                false => Span::new(
                    format!(" {} ", pane.title()),
                    if self.beside() == Some(pane) { Role::Text } else { Role::Muted },
                ),
            };
            let spans: Vec<_> = [title].into_iter().chain(self.badge(pane)).collect();
            let after = canvas.spans(rest, &spans);
            canvas.hit(
                Rect { width: after.x - rest.x, ..rest },
                Hit::Command(format!("pane open {}", pane.title().to_lowercase())),
            );
            rest = after;
        }
        rest
    }

    /// `●` counts what waits for a decision, and `•` what has ended unseen.
    fn badge(&self, pane: Pane) -> Option<Span> {
        let chats = match pane {
            Pane::Chat if !self.asks_question() => std::slice::from_ref(&self.chat),
            Pane::Sessions => &self.parked,
            _ => &[],
        };
        let asking = chats.iter().filter(|chat| chat.question().is_some()).count();
        let unseen = chats.iter().filter(|chat| chat.is_unseen).count();
        match (asking, unseen) {
            (0, 0) => None,
            (0, _) => Some(Span::new(format!("•{unseen} "), Role::Success)),
            _ => Some(Span::new(format!("●{asking} "), Role::Warning)),
        }
    }

    /// On a narrow screen the title shrinks first, and then parts drop from the left.
    fn draw_status(&self, canvas: &mut Canvas, area: Rect) {
        let Some(standing) = &self.chat.standing else { return };
        let (context, usage) = (standing.totals.context, standing.totals.usage);
        let used = context.percent().map_or(units::tokens(context.tokens), |percent| format!("{percent}%"));
        let role = if context.percent() >= Some(CROWDED_CONTEXT) { Role::Warning } else { Role::Muted };
        let parts = [
            standing.next_model.as_deref().map(|model| Span::new(fit(&one_line(model), 32), Role::Muted)),
            (context.tokens > 0).then(|| Span::new(format!("context {used}"), role)),
            usage.cost_label().filter(|_| context.tokens > 0).map(|cost| Span::new(cost, Role::Muted)),
        ];
        let mut parts: Vec<_> = parts.into_iter().flatten().collect();
        let width = |parts: &[Span]| parts.iter().map(|part| columns(&part.text) + 3).sum::<usize>();
        while width(&parts) > area.width.into() {
            parts.remove(0);
        }
        let room = usize::from(area.width).saturating_sub(width(&parts) + 2).min(LONGEST_TITLE);
        if room >= 8 && !standing.session.title.is_empty() {
            parts.insert(0, Span::new(fit(&standing.session.title, room), Role::Text));
        }
        canvas.right(area, &dotted(parts));
    }
}

/// The spans with ` · ` between them.
pub fn dotted(parts: impl IntoIterator<Item = Span>) -> Vec<Span> {
    parts.into_iter().flat_map(|part| [Span::new(" · ", Role::Faint), part]).skip(1).collect()
}
