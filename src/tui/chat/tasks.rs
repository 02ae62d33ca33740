//! A chat's to-do list and background processes: panels beside it when it is wide, or else a row each above the
//! composer. They show no clock, so only news redraws them.

use ratatui::layout::Rect;

use crate::command::verbs::{process, todo};
use crate::sessions::{Todo, TodoStatus};
use crate::tasks::process::{Process, Status};
use crate::text::{fit, one_line};
use crate::tui::canvas::{Canvas, Hit, below, row};
use crate::tui::state::State;
use crate::tui::view::dotted;
use crate::tui::widgets::feed::hanging;
use crate::view::{Role, Row, Span};

const MOST_ROWS_OF_AN_ITEM: usize = 3;

#[derive(Default)]
pub struct Tasks {
    pub todos: Vec<Todo>,
    /// Newest first: those that run, and those that have failed since the last message.
    processes: Vec<Process>,
}

impl Tasks {
    pub fn take_process(&mut self, process: Process) {
        let has_failed = process.status != Status::Stopped && process.exit_code != Some(0);
        self.processes.retain(|known| known.id != process.id);
        self.processes.extend(has_failed.then_some(process));
        self.processes.sort_by_key(|process| -process.id);
    }

    pub fn forget_failures(&mut self) {
        self.processes.retain(Process::is_running);
    }

    /// The step in hand, or else the next. A list that is done has none, and is not shown.
    fn current(&self) -> Option<usize> {
        let first = |status| self.todos.iter().position(|todo| todo.status == status);
        first(TodoStatus::InProgress).or_else(|| first(TodoStatus::Pending))
    }

    /// The rows of the compact form.
    pub fn height(&self) -> u16 {
        u16::from(self.current().is_some()) + u16::from(!self.processes.is_empty())
    }

    fn progress(&self) -> String {
        format!("{}/{}", Todo::count_done(&self.todos), self.todos.len())
    }

    pub fn draw_rows(&self, canvas: &mut Canvas, mut area: Rect) {
        if let Some(todo) = self.current().and_then(|index| self.todos.get(index)) {
            let [mark, text] = todo.spans();
            let rest = canvas.spans(area, &[mark, Span::new(format!("{}  ", self.progress()), Role::Muted)]);
            canvas.text(rest, &text.text, Role::Text);
            canvas.hit(row(area, 0), Hit::Command("todo".into()));
            area = below(area, 1);
        }
        let Some((process, others)) = self.processes.split_first() else { return };
        let more = (!others.is_empty()).then(|| Span::new(format!("  +{} in /ps", others.len()), Role::Muted));
        let line = canvas.right(row(area, 0), more.as_slice());
        let rest = canvas.spans(line, &heading(process, usize::from(line.width) / 2));
        if let Some(latest) = process.latest.last() {
            let rest = canvas.spans(rest, &[Span::new(" · ", Role::Faint)]);
            canvas.text(rest, latest, Role::Muted);
        }
        canvas.hit(row(area, 0), Hit::Command("ps".into()));
        canvas.hit(line, logs_of(process));
    }

    pub fn draw_panels(&self, canvas: &mut Canvas, mut area: Rect) {
        let title = |name, aside: String| dotted([Span::new(name, Role::Text), Span::new(aside, Role::Muted)]);
        let wanted = self.processes.iter().map(|process| 1 + process.latest.len()).sum::<usize>();
        let reserved = if wanted == 0 { 0 } else { (wanted + 2).min(usize::from(area.height) / 2) };
        if let Some(current) = self.current() {
            let room = usize::from(area.height).saturating_sub(reserved + 2);
            let rows = self.todo_rows(current, area.width.saturating_sub(4).into(), room);
            let panel = Rect { height: area.height.min(rows.len() as u16 + 2), ..area };
            let inside = canvas.panel(panel, &title("To do", self.progress()), Role::Border);
            canvas.rows(inside, &rows);
            canvas.hit(panel, Hit::Command("todo".into()));
            area = below(area, panel.height.into());
        }
        let Some(each) = usize::from(area.height.saturating_sub(2)).checked_div(self.processes.len()) else { return };
        let lines = |process: &Process| process.latest.len().min(each.saturating_sub(1));
        let height = self.processes.iter().map(|process| 1 + lines(process)).sum::<usize>() as u16 + 2;
        let panel = Rect { height: area.height.min(height), ..area };
        let mut rest = canvas.panel(panel, &title("Processes", self.processes.len().to_string()), Role::Border);
        for process in &self.processes {
            canvas.hit(rest, logs_of(process));
            canvas.spans(rest, &heading(process, rest.width.into()));
            for (index, line) in process.latest.iter().skip(process.latest.len() - lines(process)).enumerate() {
                let after = canvas.spans(row(rest, index + 1), &[Span::new("│ ", Role::Faint)]);
                canvas.text(after, line, Role::Muted);
            }
            rest = below(rest, 1 + lines(process));
        }
    }

    /// At most `room` rows, with the current step among them.
    fn todo_rows(&self, current: usize, width: usize, room: usize) -> Vec<Row> {
        let item = |todo: &Todo| {
            let [mark, text] = todo.spans();
            let shown = fit(&text.text, width.saturating_sub(8) * MOST_ROWS_OF_AN_ITEM);
            hanging(mark, &[Span::new(shown, text.look)], width)
        };
        let items: Vec<_> = self.todos.iter().map(item).collect();
        let before: usize = items.iter().take(current).map(Vec::len).sum();
        let rows = items.concat();
        let first = before.saturating_sub(room / 3).min(rows.len().saturating_sub(room));
        let has_more = rows.len() > first + room;
        let mut rows: Vec<_> = rows.into_iter().skip(first).take(room).collect();
        if let Some(last) = rows.last_mut().filter(|_| has_more && room > 1) {
            *last = vec![Span::new("… more in /todo", Role::Faint)].into();
        }
        rows
    }
}

/// `× 3 npm run dev · exit 1`
fn heading(process: &Process, width: usize) -> Vec<Span> {
    let (mark, status) = process.standing();
    let id = Span::new(format!(" {} ", process.id), Role::Muted);
    let status = Span::new(if process.is_running() { String::new() } else { format!(" · {status}") }, mark.look);
    let room = width.saturating_sub(mark.width() + id.width() + status.width());
    vec![mark, id, Span::new(fit(&one_line(&process.command), room), Role::Text), status]
}

fn logs_of(process: &Process) -> Hit {
    Hit::Command(format!("process logs {} --follow", process.id))
}

impl State {
    /// Catches up with what was stored before the chat opened, or by another process.
    pub(super) fn refresh_tasks(&mut self) {
        let key = self.chat.key.clone();
        // A failure shows already, from the call for the chat's standing.
        self.call(&todo::List { session: key.clone() }, {
            let key = key.clone();
            move |state, listed| {
                if let Some((chat, listed)) = state.chat_mut(&key).zip(listed.ok()) {
                    chat.tasks.todos = listed.todos;
                }
            }
        });
        self.call(&process::List { session: Some(key.clone()) }, move |state, listed| {
            let Some((chat, listed)) = state.chat_mut(&key).zip(listed.ok()) else { return };
            let known = std::mem::take(&mut chat.tasks.processes);
            let shows = |process: &Process| process.is_running() || known.iter().any(|old| old.id == process.id);
            listed.processes.into_iter().filter(shows).for_each(|process| chat.tasks.take_process(process));
        });
    }
}
