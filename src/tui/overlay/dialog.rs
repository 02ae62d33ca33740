//! A text to read, and perhaps choices under it.

use std::rc::Rc;
use std::time::Duration;

use ratatui::layout::Rect;

use super::followed::Followed;
use super::picker::WithText;
use super::{Overlay, Run, WIDTH, centred};
use crate::text::one_line;
use crate::tui::canvas::{Canvas, below};
use crate::tui::layout::{inside, split_off};
use crate::tui::state::{FeedId, State, Timer};
use crate::tui::widgets::Motion;
use crate::tui::widgets::feed::{Content, Feed};
use crate::tui::widgets::list::{self, Item};
use crate::view::{Role, Span, View};

const WIDEST_PAGE: u16 = 124;
/// A letter answers a question unless another follows within this time.
const WORD_PAUSE: Duration = Duration::from_millis(450);

pub struct Dialog {
    pub body: Feed,
    title: String,
    /// Each with the letter that takes it.
    pub(super) choices: Vec<(char, Item, Run)>,
    /// `None` while a half-typed message still has the keyboard.
    pub(super) chosen: Option<usize>,
    /// A choice's letter was typed at a question, and may yet turn out to start a word.
    letter: Option<char>,
    /// The approval that it asks for. Such a dialog stands at the foot of the chat, and stays until that is answered.
    pub(super) question: Option<u64>,
    /// Takes a character that is no choice's letter, as the start of a text.
    pub(super) typed: Option<WithText>,
    pub(super) followed: Option<Followed>,
}

impl From<Dialog> for Overlay {
    fn from(dialog: Dialog) -> Self {
        Self::Dialog(dialog.into())
    }
}

impl Dialog {
    pub fn page(title: &str, view: View) -> Self {
        Self {
            body: Feed::page(Content::Plain(view)),
            title: one_line(title),
            choices: Vec::new(),
            chosen: Some(0),
            letter: None,
            question: None,
            typed: None,
            followed: None,
        }
    }

    /// Enter alone says no.
    pub fn confirm(question: View, confirmed: impl Fn(&mut State) + 'static) -> Self {
        Self::page("Confirm", question).choice('n', "No", |_| {}).choice('y', "Yes", confirmed)
    }

    pub(super) fn choice(mut self, letter: char, label: &str, run: impl Fn(&mut State) + 'static) -> Self {
        self.choices.push((letter, Item::new(format!("{letter}  {label}"), ""), Rc::new(run)));
        self
    }

    pub(super) fn is_titled(&self, title: &str) -> bool {
        self.title == title
    }

    /// The choices, and a blank row above them.
    fn choice_rows(&self) -> u16 {
        self.choices.len() as u16 + u16::from(!self.choices.is_empty())
    }

    pub(super) fn place(&mut self, screen: Rect, chat: Option<Rect>) -> Rect {
        let dock = chat.filter(|_| self.question.is_some());
        let usual = if self.choices.is_empty() {
            WIDEST_PAGE.min(screen.width.saturating_sub(4))
        } else {
            WIDTH.min(screen.width)
        };
        let width = dock.map_or(usual, |chat| chat.width);
        let height = self.body.measure(width.saturating_sub(4), screen.height).saturating_add(self.choice_rows() + 2);
        match dock {
            Some(chat) => split_off(chat, height.min(chat.height.saturating_sub(chat.height / 8))).1,
            None => centred(screen, width, height.into()),
        }
    }

    /// The text and the choices.
    pub(super) fn split(&self, area: Rect) -> (Rect, Rect) {
        let (body, choices) = split_off(inside(area), self.choice_rows());
        (body, below(choices, 1))
    }

    pub(super) fn go(&mut self, motion: Motion) {
        self.letter = None;
        match (self.choices.len(), self.chosen) {
            (0, _) => self.body.scroll(motion),
            (_, None) => self.chosen = Some(0),
            (length, Some(chosen)) => self.chosen = list::moved(chosen, length, motion).or(self.chosen),
        }
    }

    pub(super) fn draw(&self, state: &State, canvas: &mut Canvas, area: Rect) {
        let role = if self.choices.is_empty() { Role::Focus } else { Role::Warning };
        canvas.panel(area, &[Span::new(&self.title, Role::Text)], role);
        state.draw_feed(canvas, FeedId::Overlay, &self.body);
        let items: Vec<_> = self.choices.iter().map(|(_, item, _)| item).collect();
        list::draw(canvas, self.split(area).1, &items, self.chosen.unwrap_or(items.len()), None);
        // What is approved must never seem shorter than it is.
        let more = match self.body.overflow() {
            (_, true) => "↓ more below",
            (true, false) => "↑ more above",
            (false, false) => return,
        };
        canvas.label(split_off(area, 1).1, &[Span::new(more, role)], true);
    }
}

impl State {
    pub(super) fn choose_in_dialog(&mut self, index: usize) {
        let Some(Overlay::Dialog(dialog)) = self.overlays.last_mut() else { return };
        let run = dialog.choices.get(index).map(|(.., run)| run.clone());
        dialog.letter = None;
        if dialog.question.is_none() {
            self.overlays.pop();
        }
        // The second half of a double press must not answer the next question.
        self.note_typing();
        run.inspect(|run| run(self));
    }

    /// A question opens unasked, so what is typed at it may be the start of a message.
    pub(super) fn type_in_dialog(&mut self, typed: char) -> bool {
        let Some(Overlay::Dialog(dialog)) = self.overlays.last_mut() else { return false };
        let before = dialog.letter.take();
        let choice = dialog.choices.iter().position(|(letter, ..)| *letter == typed).filter(|_| before.is_none());
        let text: String = before.into_iter().chain([typed]).collect();
        match (choice, dialog.question, dialog.typed.clone()) {
            (Some(index), None, _) => self.choose_in_dialog(index),
            (Some(index), Some(_), _) => {
                (dialog.chosen, dialog.letter) = (Some(index), Some(typed));
                self.restart(Timer::Answer, WORD_PAUSE);
            }
            (None, _, Some(write)) => write(self, &text),
            (None, Some(_), None) => {
                self.drop_overlay();
                self.edit(|input| input.insert(&text));
            }
            (None, None, None) if typed == 'q' && dialog.choices.is_empty() => self.drop_overlay(),
            (None, None, None) => return false,
        }
        true
    }

    pub(in crate::tui) fn answer_by_letter(&mut self) {
        if let Some(Overlay::Dialog(dialog)) = self.overlays.last()
            && let Some(chosen) = dialog.letter.and(dialog.chosen)
        {
            self.choose_in_dialog(chosen);
        }
    }

    /// Whether a question is on show, but the half-typed message under it has the keyboard.
    pub(in crate::tui) fn question_is_passive(&self) -> bool {
        matches!(self.overlays.last(), Some(Overlay::Dialog(dialog)) if dialog.chosen.is_none())
    }
}
