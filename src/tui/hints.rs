//! The bottom row: the keys that help right now, or else a toast or the search.

use std::time::Duration;

use ratatui::layout::{Margin, Rect};

use super::canvas::{Canvas, Hit, indented};
use super::keys::Focus;
use super::layout::split_off;
use super::looks::keymap;
use super::state::{Pane, State};
use super::widgets::spinner;
use crate::view::{Role, Span, columns, wrap};

const TALLEST_TOAST: usize = 6;
/// A command that takes longer than this is shown to be running.
const SLOW_COMMAND: Duration = Duration::from_millis(200);

/// Command lines and their labels, the most useful first.
pub type Hints = &'static [(&'static str, &'static str)];

impl State {
    fn hints(&self) -> Hints {
        match self.focus() {
            Focus::Find => &[("move up", "earlier"), ("move down", "later"), ("close", "close")],
            Focus::Select => &[
                ("mark", "mark"),
                ("copy selection", "copy"),
                ("close", "leave"),
                ("mark line", "mark line"),
                ("fold", "fold"),
            ],
            Focus::Overlay => self.overlays.last().map_or(&[], |overlay| overlay.hints()),
            Focus::Pane(Pane::Chat) if self.composer.completion.is_some() => {
                &[("queue", "complete"), ("move down", "next"), ("interrupt", "dismiss")]
            }
            Focus::Pane(Pane::Chat) if self.composer.is_normal => {
                &[("draft insert", "insert"), ("send", "send"), ("select", "select"), ("palette", "commands")]
            }
            Focus::Pane(Pane::Chat) if self.parent_key().is_some() => {
                &[("parent", "back to its chat"), ("interrupt", "stop it"), ("send", "send"), ("expand", "expand")]
            }
            Focus::Pane(Pane::Chat) if self.chat.has_subagents() => {
                &[("interrupt", "interrupt"), ("subagents", "open a subagent"), ("send", "steer"), ("queue", "queue")]
            }
            Focus::Pane(Pane::Chat) if self.chat.is_busy() => &[
                ("interrupt", "interrupt"),
                ("send", "steer"),
                ("queue", "queue"),
                ("expand", "expand"),
                ("palette", "commands"),
            ],
            Focus::Pane(Pane::Chat) => &[
                ("send", "send"),
                ("newline", "new line"),
                ("palette", "commands"),
                ("mode", "mode"),
                ("copy answer", "copy answer"),
                ("find", "find"),
            ],
            Focus::Pane(Pane::Sessions) => &[
                ("sessions resume {selected}", "open"),
                ("sessions rename {selected}", "rename"),
                ("sessions fork {selected} --open", "fork"),
                ("sessions delete {selected}", "delete"),
                ("sessions export {selected}", "export"),
                ("new", "new"),
            ],
            Focus::Pane(Pane::Logs) => &[
                ("filter source", "source"),
                ("filter level", "level"),
                ("scroll bottom", "follow"),
                ("close", "back"),
            ],
        }
    }

    /// The key that runs `line` just now.
    pub(super) fn key_for(&self, line: &str) -> Option<String> {
        self.looks.keymap.key_for(self.contexts(), line)
    }

    pub(super) fn draw_foot(&self, canvas: &mut Canvas) {
        let mut area = self.areas.bottom.inner(Margin::new(2, 0));
        if let Some(find) = &self.find {
            let rest = canvas.spans(area, &[Span::new("find ", Role::Accent)]);
            let field = Rect { width: rest.width / 2, ..rest };
            let miss = if self.chat.is_loading { "searching… " } else { "no match " };
            let field = canvas.right(field, &[Span::new(if find.has_missed { miss } else { "" }, Role::Warning)]);
            find.query.draw(canvas, field, "", true);
            area = indented(rest, (rest.width / 2 + 1).into());
        } else if !self.chord.is_empty() {
            canvas.text(area, &format!("{} …", keymap::name(&self.chord)), Role::Accent);
            return;
        } else if !self.toast.is_empty() && self.draw_toast(canvas, area) {
            return;
        } else if let Some((path, _)) = self.running.first().filter(|(_, began)| self.now >= *began + SLOW_COMMAND) {
            area = canvas.text(area, &format!("{} {path}", spinner(self.now)), Role::Accent);
            area = indented(area, 3);
        } else if let Some(key) = self.key_for("keys").filter(|_| matches!(self.focus(), Focus::Pane(_))) {
            let help = indented(area, usize::from(area.width).saturating_sub(columns(&key) + 5));
            hint(canvas, help, &key, "help", "keys");
            area.width = area.width.saturating_sub(help.width + 2);
        }
        for (index, (key, label, line)) in
            self.hints().iter().filter_map(|(line, label)| Some((self.key_for(line)?, label, line))).enumerate()
        {
            let gap = if index == 0 { "" } else { " · " };
            if columns(gap) + columns(&key) + 1 + label.len() > area.width.into() {
                break;
            }
            area = canvas.spans(area, &[Span::new(gap, Role::Faint)]);
            area = hint(canvas, area, &key, label, line);
        }
    }

    /// Returns whether it took the row. A long one gets a panel at the top instead, clear of where people type.
    fn draw_toast(&self, canvas: &mut Canvas, row_area: Rect) -> bool {
        if let [only] = wrap(&self.toast, row_area.width.into()).as_slice() {
            canvas.spans(row_area, &only.spans);
            return true;
        }
        let rows = wrap(&self.toast, usize::from(row_area.width).saturating_sub(4));
        let height = rows.len().min(TALLEST_TOAST) as u16 + 2;
        let (area, _) = split_off(Rect { y: 1, height: row_area.y, ..row_area }, row_area.y.saturating_sub(height));
        let inside = canvas.panel(area, &[], Role::Warning);
        canvas.rows(inside, &rows);
        false
    }
}

/// Returns what is left of the row.
fn hint(canvas: &mut Canvas, area: Rect, key: &str, label: &str, line: &str) -> Rect {
    let rest = canvas.spans(area, &[Span::new(key, Role::Text), Span::new(format!(" {label}"), Role::Muted)]);
    canvas.hit(Rect { width: rest.x.saturating_sub(area.x), ..area }, Hit::Command(line.into()));
    rest
}
