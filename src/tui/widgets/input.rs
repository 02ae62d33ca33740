//! A place to type. This is the only type that knows the text area library.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;
use tui_textarea::{AtomicRange, CursorMove, CursorRenderMode, TextArea, WrapMode};
use unicode_segmentation::UnicodeSegmentation;

use super::Motion;
use crate::text::{plain, unix_lines};
use crate::tui::canvas::Canvas;
use crate::view::Role;

pub struct Input {
    area: TextArea<'static>,
    multi_line: bool,
}

impl Default for Input {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        // The terminal's own cursor marks the caret, because input methods put their window there.
        area.set_cursor_render_mode(CursorRenderMode::Hidden);
        area.set_undo_coalescing(true);
        Self { area, multi_line: false }
    }
}

impl Input {
    pub fn multi_line() -> Self {
        let mut input = Self { multi_line: true, ..Self::default() };
        input.area.set_wrap_mode(WrapMode::Word);
        input
    }

    pub fn secret() -> Self {
        let mut input = Self::default();
        input.area.set_mask_char('•');
        input
    }

    pub fn is_secret(&self) -> bool {
        self.area.mask_char().is_some()
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn set(&mut self, text: &str) {
        self.area.clear();
        self.insert(text);
    }

    pub fn insert(&mut self, text: &str) {
        let text = plain(&unix_lines(text)).into_owned();
        match text.parse::<char>() {
            Ok(c) if c != '\n' => self.area.insert_char(c),
            _ if self.multi_line => drop(self.area.insert_str(text)),
            _ => drop(self.area.insert_str(text.trim_matches('\n').replace('\n', " "))),
        }
    }

    /// The caret's line, before and after it.
    pub fn around_caret(&self) -> (&str, &str) {
        let (row, column) = self.area.cursor();
        let line = self.area.lines().get(row).map_or("", String::as_str);
        line.char_indices().nth(column).and_then(|(at, _)| line.split_at_checked(at)).unwrap_or((line, ""))
    }

    /// How many characters the next grapheme has, so that a joined emoji moves and goes as one.
    fn step(&self, motion: Motion) -> usize {
        let (before, after) = self.around_caret();
        let grapheme =
            if motion == Motion::Left { before.graphemes(true).next_back() } else { after.graphemes(true).next() };
        grapheme.map_or(1, |grapheme| grapheme.chars().count())
    }

    /// Returns whether the caret moved.
    pub fn go(&mut self, motion: Motion) -> bool {
        let before = self.area.cursor();
        let (movement, times) = match motion {
            Motion::Left => (CursorMove::Back, self.step(motion)),
            Motion::Right => (CursorMove::Forward, self.step(motion)),
            Motion::Up => (CursorMove::Up, 1),
            Motion::Down => (CursorMove::Down, 1),
            Motion::WordLeft => (CursorMove::WordBack, 1),
            Motion::WordRight => (CursorMove::WordForward, 1),
            Motion::LineStart => (CursorMove::Head, 1),
            Motion::LineEnd => (CursorMove::End, 1),
            Motion::Top | Motion::PageUp | Motion::TurnUp => (CursorMove::Top, 1),
            Motion::Bottom | Motion::PageDown | Motion::TurnDown => (CursorMove::Bottom, 1),
        };
        (0..times).for_each(|_| self.area.move_cursor(movement));
        self.area.cursor() != before
    }

    pub fn erase(&mut self, motion: Motion) {
        match motion {
            Motion::Left => self.erase_before(self.step(motion)),
            Motion::Right => (0..self.step(motion)).for_each(|_| _ = self.area.delete_next_char()),
            Motion::WordLeft => _ = self.area.delete_word(),
            Motion::WordRight => _ = self.area.delete_next_word(),
            Motion::LineStart => _ = self.area.delete_line_by_head(),
            Motion::LineEnd => _ = self.area.delete_line_by_end(),
            _ => _ = self.area.clear(),
        }
    }

    pub fn erase_before(&mut self, characters: usize) {
        (0..characters).for_each(|_| _ = self.area.delete_char());
    }

    pub fn undo(&mut self) {
        self.area.undo();
    }

    pub fn redo(&mut self) {
        self.area.redo();
    }

    /// Puts back what was last erased.
    pub fn yank(&mut self) {
        self.area.paste();
    }

    /// Makes each of `labels` one unit for the caret, drawn in `style`.
    pub fn mark_chips<'a>(&mut self, labels: impl Iterator<Item = &'a str>, style: Style) {
        self.area.clear_custom_highlight();
        let (mut ranges, mut highlights) = (Vec::new(), Vec::new());
        for label in labels {
            for (row, line) in self.area.lines().iter().enumerate() {
                for (at, _) in line.match_indices(label) {
                    let start_col = crate::text::head(line, at).chars().count();
                    ranges.push(AtomicRange { row, start_col, end_col: start_col + label.chars().count() });
                    highlights.push(((row, at), (row, at + label.len())));
                }
            }
        }
        // Labels never overlap; if they did, they would only be editable as plain text.
        let _ = self.area.try_set_atomic_ranges(ranges);
        highlights.into_iter().for_each(|range| self.area.custom_highlight(range, style, 1));
    }

    /// The rows that the text takes at this width.
    pub fn measure(&mut self, width: u16) -> u16 {
        self.area.measure(width.max(1)).content_rows
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect, placeholder: &str, focused: bool) {
        let area = area.intersection(canvas.buffer.area);
        if area.is_empty() {
            return;
        }
        (&self.area).render(area, &mut canvas.buffer);
        if self.is_empty() {
            canvas.text(area, placeholder, Role::Faint);
        }
        if focused {
            canvas.caret = self.area.rendered_cursor_position().or(Some(area.as_position()));
        }
    }
}
