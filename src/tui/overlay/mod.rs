//! What opens over the panes. Overlays are one stack: only the top one is drawn, and it has the keyboard.

mod approval;
mod dialog;
mod followed;
mod form;
mod palette;
mod picker;
mod setup;
mod verb_form;

use std::rc::Rc;

pub use dialog::Dialog;
use form::Form;
pub use picker::Picker;
use ratatui::layout::Rect;

use super::canvas::{Canvas, Hit, below, indented};
use super::hints::Hints;
use super::state::State;
use super::widgets::feed::Feed;
use super::widgets::{Input, Motion};
use crate::command::verbs::inbox::Deny;

const WIDTH: u16 = 76;

/// What a choice does.
pub type Run = Rc<dyn Fn(&mut State)>;

pub enum Overlay {
    Picker(Box<Picker>),
    Form(Form),
    Dialog(Box<Dialog>),
}

/// A box of this size, a little above the middle and clear of the top and bottom rows.
fn centred(screen: Rect, width: u16, height: usize) -> Rect {
    let room = Rect { height: screen.height.saturating_sub(1), ..screen };
    let room = below(room, 1);
    let (width, height) = (width.min(room.width), height.min(room.height.into()) as u16);
    let area = below(indented(room, usize::from(room.width - width) / 2), usize::from(room.height - height) / 3);
    Rect { width, height, ..area }
}

impl Overlay {
    pub fn place(&mut self, screen: Rect, chat: Option<Rect>) -> Rect {
        match self {
            Self::Picker(picker) => centred(screen, WIDTH, picker.height()),
            Self::Form(form) => centred(screen, WIDTH, form.height(WIDTH.min(screen.width))),
            Self::Dialog(dialog) => dialog.place(screen, chat),
        }
    }

    pub fn feed(&mut self) -> Option<&mut Feed> {
        if let Self::Dialog(dialog) = self { Some(&mut dialog.body) } else { None }
    }

    pub fn feed_area(&self, area: Rect) -> Option<Rect> {
        if let Self::Dialog(dialog) = self { Some(dialog.split(area).0) } else { None }
    }

    /// The approval that this overlay asks for.
    pub fn question(&self) -> Option<u64> {
        if let Self::Dialog(dialog) = self { dialog.question } else { None }
    }

    pub fn input(&mut self) -> Option<&mut Input> {
        match self {
            Self::Picker(picker) => Some(&mut picker.query),
            Self::Form(form) => form.input(),
            Self::Dialog(_) => None,
        }
    }

    pub fn hints(&self) -> Hints {
        match self {
            Self::Picker(picker) if picker.has_options() => {
                &[("accept", "run"), ("next", "options"), ("close", "close")]
            }
            Self::Picker(_) => &[("accept", "choose"), ("move down", "next"), ("close", "close")],
            Self::Form(_) => {
                &[("accept", "go"), ("next", "next field"), ("move right", "change a choice"), ("close", "back")]
            }
            Self::Dialog(dialog) if dialog.typed.is_some() => {
                &[("accept", "choose"), ("close", "decline"), ("cancel", "interrupt")]
            }
            Self::Dialog(dialog) if dialog.chosen.is_none() => {
                &[("move down", "to answer, or type on"), ("close", "deny")]
            }
            Self::Dialog(dialog) if dialog.question.is_some() => {
                &[("accept", "choose"), ("close", "deny"), ("cancel", "interrupt"), ("scroll page-down", "scroll")]
            }
            Self::Dialog(dialog) if dialog.choices.is_empty() => {
                &[("close", "close"), ("scroll page-down", "scroll"), ("find", "find"), ("select", "select")]
            }
            Self::Dialog(_) => &[("accept", "choose"), ("close", "cancel")],
        }
    }

    pub fn draw(&self, state: &State, canvas: &mut Canvas) {
        // The chat stays within the mouse's reach behind a question.
        if self.question().is_none() {
            canvas.hit(canvas.buffer.area, Hit::Outside);
            canvas.fade();
        }
        let area = state.areas.overlay;
        canvas.hit(area, Hit::Inside);
        match self {
            Self::Picker(picker) => picker.draw(canvas, area),
            Self::Form(form) => form.draw(canvas, area),
            Self::Dialog(dialog) => dialog.draw(state, canvas, area),
        }
    }
}

impl State {
    pub(super) fn open(&mut self, overlay: impl Into<Overlay>) {
        self.end_selecting();
        self.overlays.push(overlay.into());
    }

    /// Takes the top overlay away without answering it.
    pub(super) fn drop_overlay(&mut self) {
        if let Some(Overlay::Picker(picker)) = self.overlays.pop() {
            picker.preview.inspect(|preview| preview(self, None));
        }
    }

    pub(super) fn close_overlay(&mut self) {
        match self.overlays.last().and_then(Overlay::question) {
            Some(id) => self.call_quietly(&Deny { id, reason: None }),
            None => self.drop_overlay(),
        }
    }

    pub(super) fn accept(&mut self) {
        match self.overlays.last() {
            Some(Overlay::Picker(_)) => self.pick(false),
            Some(Overlay::Form(_)) => self.submit_form(),
            Some(Overlay::Dialog(dialog)) => dialog.chosen.into_iter().for_each(|chosen| self.choose_in_dialog(chosen)),
            None => {}
        }
    }

    pub(super) fn next_in_overlay(&mut self) {
        match self.overlays.last_mut() {
            Some(Overlay::Picker(picker)) if picker.has_options() => self.pick(true),
            Some(Overlay::Form(form)) => form.next_field(),
            _ => self.move_in_overlay(Motion::Down),
        }
    }

    pub(super) fn move_in_overlay(&mut self, motion: Motion) {
        match self.overlays.last_mut() {
            Some(Overlay::Picker(picker)) => picker.go(motion),
            Some(Overlay::Form(form)) => form.go(motion),
            Some(Overlay::Dialog(dialog)) => dialog.go(motion),
            None => {}
        }
        self.preview_choice();
    }

    pub(super) fn click_in_overlay(&mut self, index: usize) {
        match self.overlays.last_mut() {
            Some(Overlay::Picker(picker)) => {
                picker.chosen = index;
                self.pick(false);
            }
            Some(Overlay::Form(form)) if index == form.fields.len() => self.submit_form(),
            Some(Overlay::Form(form)) => form.click(index),
            Some(Overlay::Dialog(_)) => self.choose_in_dialog(index),
            None => {}
        }
    }

    /// Returns whether the top overlay has a use of its own for this character.
    pub(super) fn overlay_takes(&mut self, typed: char) -> bool {
        match self.overlays.last_mut() {
            Some(Overlay::Form(form)) => typed == ' ' && form.change_choice(true),
            Some(Overlay::Dialog(_)) => self.type_in_dialog(typed),
            _ => false,
        }
    }

    pub(super) fn overlay_edited(&mut self) {
        match self.overlays.last_mut() {
            Some(Overlay::Picker(picker)) => picker.search(),
            Some(Overlay::Form(form)) => form.failure = None,
            _ => {}
        }
        self.preview_choice();
    }
}
