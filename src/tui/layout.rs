//! Where everything goes.

use ratatui::layout::{Margin, Rect};

use super::canvas::{below, indented, row};
use super::state::{FeedId, Pane, State};
use crate::engine::Beside;

/// From this width a pane can stand beside Chat.
const WIDE: u16 = 120;
const NARROWEST_SIDE: u16 = 40;
const WIDEST_TASKS: u16 = 56;
const TALLEST_COMPOSER: u16 = 10;
/// Below this height no row is spent on spacing.
const ROOMY: u16 = 20;

#[derive(Default)]
pub struct Areas {
    pub top: Rect,
    pub bottom: Rect,
    pub chat: Option<ChatAreas>,
    /// The pane other than Chat that is in sight.
    pub side: Option<(Pane, Rect)>,
    pub overlay: Rect,
}

#[derive(Clone, Copy)]
pub struct ChatAreas {
    pub whole: Rect,
    pub feed: Rect,
    /// Messages that wait for the turn, and attachments.
    pub waiting: Rect,
    pub composer: Rect,
    pub tasks: TasksArea,
}

/// Where the to-do list and the processes go: beside the transcript, or above the composer.
#[derive(Clone, Copy)]
pub enum TasksArea {
    Beside(Rect),
    Above(Rect),
}

impl Areas {
    pub fn pane(&self, pane: Pane) -> Option<Rect> {
        match pane {
            Pane::Chat => self.chat.map(|chat| chat.whole),
            _ => self.side.filter(|(side, _)| *side == pane).map(|(_, area)| area),
        }
    }
}

/// `area` in two: all but its last `rows` rows, and those.
pub fn split_off(area: Rect, rows: u16) -> (Rect, Rect) {
    let height = area.height.saturating_sub(rows);
    (Rect { height, ..area }, below(area, height.into()))
}

/// Inside a panel's border and padding.
pub fn inside(panel: Rect) -> Rect {
    panel.inner(Margin::new(2, 1))
}

/// Where the composer's text goes, after its prompt.
pub fn typing_area(composer: Rect) -> Rect {
    indented(inside(composer), 2)
}

impl State {
    /// The pane that stands beside Chat, if one does at this width.
    pub(super) fn beside(&self) -> Option<Pane> {
        (self.size.width >= WIDE && self.looks.settings.beside != Beside::None).then(|| self.side_pane())
    }

    pub(super) fn side_pane(&self) -> Pane {
        let chosen = Pane::ALL.into_iter().find(|pane| pane.as_beside() == self.looks.settings.beside);
        [Some(self.pane), chosen].into_iter().flatten().find(|pane| *pane != Pane::Chat).unwrap_or(Pane::Sessions)
    }

    pub(super) fn toggle_beside(&mut self) {
        if self.size.width < WIDE {
            return self.say(format!("A pane stands beside Chat from {WIDE} columns"));
        }
        let side = self.side_pane();
        self.set_beside(if self.beside().is_some() { Beside::None } else { side.as_beside() });
        self.refresh_pane(side);
    }

    pub(super) fn set_beside(&mut self, beside: Beside) {
        if std::mem::replace(&mut self.looks.settings.beside, beside) != beside {
            self.save_setting("beside", beside);
        }
    }

    pub(super) fn lay_out(&mut self) {
        let screen = Rect::new(0, 0, self.size.width, self.size.height);
        let spacing = u16::from(screen.height >= ROOMY);
        let (body, bottom) = split_off(below(screen, 1), 1);
        let (chat, side) = match (self.beside(), self.pane) {
            (Some(side), _) => {
                let share = usize::from(body.width) * usize::from(self.looks.settings.split) / 100;
                let width = share.min((body.width - NARROWEST_SIDE).into()).max(NARROWEST_SIDE.into());
                (Some(Rect { width: width as u16, ..body }), Some((side, indented(body, width + 1))))
            }
            (None, Pane::Chat) => (Some(body), None),
            (None, pane) => (None, Some((pane, body))),
        };
        let chat = chat.map(|whole| self.chat_areas(whole, spacing));
        let side = side.map(|(pane, area)| (pane, below(area, spacing.into())));
        let overlay = self.overlays.last_mut().map(|overlay| overlay.place(screen, chat.map(|chat| chat.whole)));
        self.areas = Areas { top: row(screen, 0), bottom, chat, side, overlay: overlay.unwrap_or_default() };

        let (now, mut highlights) = (self.now, std::mem::take(&mut self.highlights));
        for id in FeedId::all() {
            if let Some((area, feed)) = self.feed_area(id).zip(self.feed(id)) {
                feed.frame(area.as_size(), now, &mut highlights);
            }
        }
        self.highlights = highlights;
        self.chat.is_unseen &= chat.is_none();
    }

    fn chat_areas(&mut self, whole: Rect, spacing: u16) -> ChatAreas {
        let typed = self.composer.input.measure(typing_area(whole).width);
        let (rest, composer) = split_off(whole, typed.min(TALLEST_COMPOSER).min(whole.height / 3).max(1) + 2);
        let (rest, waiting) = split_off(rest, (self.waiting_rows().len() as u16).min(rest.height / 2));
        let (rest, tasks) = match self.chat.tasks.height() {
            1.. if rest.width >= WIDE => {
                let width = rest.width - (rest.width * 3 / 10).min(WIDEST_TASKS);
                (Rect { width, ..rest }, TasksArea::Beside(below(indented(rest, width.into()), spacing.into())))
            }
            rows => {
                let (rest, strip) = split_off(rest, rows.min(rest.height / 4));
                (rest, TasksArea::Above(strip.inner(Margin::new(2, 0))))
            }
        };
        let mut feed = rest.inner(Margin::new(2, spacing));
        // A question covers the foot of the chat, and the call that it is about must stay in sight.
        if let Some(question) = self.overlays.last_mut().filter(|overlay| overlay.question().is_some()) {
            let top = question.place(whole, Some(whole)).y;
            feed.height = feed.height.min(top.saturating_sub(feed.y + spacing));
        }
        ChatAreas { whole, feed, waiting, composer, tasks }
    }

    pub(super) fn feed_area(&self, id: FeedId) -> Option<Rect> {
        let area = match id {
            FeedId::Pane(Pane::Chat) => self.areas.chat?.feed,
            FeedId::Pane(Pane::Sessions) => inside(super::panes::sessions::split(self.areas.pane(Pane::Sessions)?).1),
            FeedId::Pane(Pane::Logs) => super::panes::under_filter(self.areas.pane(Pane::Logs)?),
            FeedId::Overlay => self.overlays.last()?.feed_area(self.areas.overlay)?,
        };
        Some(area).filter(|area| !area.is_empty())
    }
}
