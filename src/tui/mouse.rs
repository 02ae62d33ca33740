//! Clicks, drags and the wheel.

use std::time::Duration;

use ratatui::layout::Position;

use super::canvas::Hit;
use super::event::Pointer;
use super::state::{FeedId, Pane, State, Timer};
use super::widgets::Motion;
use super::widgets::feed::{Point, Unit};

const DOUBLE_CLICK_TIME: Duration = Duration::from_millis(400);
const AUTOSCROLL_STEP: Duration = Duration::from_millis(40);
const WHEEL_ROWS: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct Mouse {
    position: Position,
    pressed_at: Duration,
    /// How many presses came in a row at this position.
    clicks: u8,
    drag: Option<Drag>,
}

#[derive(Clone, Copy)]
enum Drag {
    /// `was_selected` tells a click that only clears a selection from one that folds a block.
    Text {
        feed: FeedId,
        from: Point,
        was_selected: bool,
    },
    Divider,
}

impl State {
    pub(super) fn point(&mut self, pointer: Pointer, position: Position, hit: Option<Hit>) {
        match pointer {
            Pointer::Press => self.press_at(position, hit),
            Pointer::Drag => self.drag_to(position),
            Pointer::Release => self.release(),
            Pointer::WheelUp | Pointer::WheelDown => self.wheel(hit, pointer == Pointer::WheelDown),
        }
    }

    fn press_at(&mut self, position: Position, hit: Option<Hit>) {
        let repeats =
            position == self.mouse.position && self.now - self.mouse.pressed_at.min(self.now) < DOUBLE_CLICK_TIME;
        let clicks = if repeats { self.mouse.clicks % 3 + 1 } else { 1 };
        self.mouse = Mouse { position, pressed_at: self.now, clicks, drag: None };
        if let Some(Hit::Command(line)) = hit {
            return self.run_binding(&line);
        }
        let mut was_selected = false;
        self.each_feed(|feed| was_selected |= feed.selection.is_some());
        self.end_selecting();
        match hit {
            Some(Hit::Feed(id)) => self.start_selecting(id, was_selected),
            Some(Hit::Item(None, index)) => self.click_in_overlay(index),
            Some(Hit::Item(Some(Pane::Chat), index)) => self.complete_with(index),
            Some(Hit::Item(Some(pane), index)) => {
                self.pane = pane;
                self.click_session(index, clicks > 1);
            }
            Some(Hit::Pane(pane)) => self.pane = pane,
            Some(Hit::Divider) => self.mouse.drag = Some(Drag::Divider),
            Some(Hit::Outside) => self.close_overlay(),
            Some(Hit::Inside | Hit::Command(_)) | None => {}
        }
    }

    fn start_selecting(&mut self, id: FeedId, was_selected: bool) {
        if let FeedId::Pane(pane) = id {
            self.pane = pane;
        }
        let (Mouse { position, clicks, .. }, area) = (self.mouse, self.feed_area(id));
        let Some((area, feed)) = area.zip(self.feed(id)) else { return };
        let Some(from) = feed.point_at(area, position) else { return };
        feed.hold();
        match clicks {
            2 => feed.select(from, Unit::Word),
            3 => feed.select(from, Unit::Line),
            _ => {}
        }
        self.mouse.drag = Some(Drag::Text { feed: id, from, was_selected });
    }

    fn drag_to(&mut self, position: Position) {
        if std::mem::replace(&mut self.mouse.position, position) == position {
            return;
        }
        self.mouse.clicks = 0;
        match self.mouse.drag {
            Some(Drag::Divider) => {
                self.looks.settings.split =
                    (u32::from(position.x) * 100).div_ceil(self.size.width.max(1).into()).min(100) as u8;
            }
            Some(Drag::Text { .. }) => self.extend_selection(),
            None => {}
        }
    }

    fn extend_selection(&mut self) {
        let (Some(Drag::Text { feed: id, from, .. }), position) = (self.mouse.drag, self.mouse.position) else {
            return;
        };
        let Some((area, feed)) = self.feed_area(id).zip(self.feed(id)) else { return };
        if feed.selection.is_none() {
            feed.select(from, Unit::Character);
        }
        feed.point_at(area, position).inspect(|point| feed.extend_selection(*point));
        if !(area.top()..area.bottom()).contains(&position.y) {
            self.start(Timer::Autoscroll, AUTOSCROLL_STEP);
        }
    }

    /// While the pointer is held past an edge, the view moves that way: faster, the further past it is.
    pub(super) fn autoscroll(&mut self) {
        let (Some(Drag::Text { feed: id, .. }), y) = (self.mouse.drag, self.mouse.position.y) else { return };
        let Some((area, feed)) = self.feed_area(id).zip(self.feed(id)) else { return };
        let past = area.top().saturating_sub(y) + (y + 1).saturating_sub(area.bottom());
        feed.scroll_by(past.into(), y >= area.bottom());
        self.lay_out();
        self.extend_selection();
    }

    fn release(&mut self) {
        match self.mouse.drag.take() {
            Some(Drag::Divider) => self.save_setting("split", self.looks.settings.split),
            Some(Drag::Text { feed: id, from, was_selected }) => {
                let copies = self.looks.settings.copy_on_select;
                let Some(feed) = self.feed(id) else { return };
                feed.held = false;
                let selection = feed.selection;
                match selection {
                    None if was_selected || self.open_subagent_at(id, from) => {}
                    None => self.feed(id).into_iter().for_each(|feed| feed.click(from)),
                    Some(_) if copies => _ = self.copy_selection(),
                    _ => {}
                }
            }
            None => {}
        }
    }

    fn wheel(&mut self, hit: Option<Hit>, down: bool) {
        let motion = if down { Motion::Down } else { Motion::Up };
        let id = match hit {
            Some(Hit::Item(None, _) | Hit::Inside) if self.feed(FeedId::Overlay).is_none() => {
                return self.move_in_overlay(motion);
            }
            Some(Hit::Item(Some(Pane::Sessions), _) | Hit::Pane(Pane::Sessions)) => {
                return self.move_in_sessions(motion);
            }
            Some(Hit::Item(Some(Pane::Chat), _)) => return self.move_in_composer(motion),
            Some(Hit::Feed(id)) => id,
            Some(Hit::Pane(pane)) => FeedId::Pane(pane),
            _ => self.focused_feed_id(),
        };
        self.feed(id).into_iter().for_each(|feed| feed.scroll_by(WHEEL_ROWS, down));
    }
}
