//! Fields to fill in.

use std::rc::Rc;

use ratatui::layout::Rect;

use super::Overlay;
use crate::error::{Code, Error};
use crate::text::one_line;
use crate::tui::canvas::{Canvas, Hit, below, indented, row};
use crate::tui::layout::split_off;
use crate::tui::state::State;
use crate::tui::widgets::{Input, Motion};
use crate::view::{Page, Role, Row, Span, View, columns};

/// Under the fields, for the help of the one in focus.
const HELP_ROWS: usize = 2;

pub struct Field {
    label: String,
    help: String,
    pub is_required: bool,
    value: Value,
}

enum Value {
    Text(Box<Input>),
    Toggle(bool),
    /// The options and the chosen one. An empty option leaves the argument out.
    Choice(Vec<String>, usize),
}

impl Field {
    fn new(label: &str, help: &str, value: Value) -> Self {
        Self { label: label.into(), help: help.into(), is_required: false, value }
    }

    pub fn text(label: &str, help: &str) -> Self {
        Self::new(label, help, Value::Text(Box::default()))
    }

    pub fn secret(label: &str, help: &str) -> Self {
        Self::new(label, help, Value::Text(Input::secret().into()))
    }

    pub fn toggle(label: &str, help: &str) -> Self {
        Self::new(label, help, Value::Toggle(false))
    }

    pub fn choice(label: &str, help: &str, options: Vec<String>) -> Self {
        Self::new(label, help, Value::Choice(options, 0))
    }

    pub fn required(self, is_required: bool) -> Self {
        Self { is_required, ..self }
    }

    /// Takes a value in the form that [`Self::value`] gives.
    pub fn holding(mut self, text: &str) -> Self {
        match &mut self.value {
            Value::Text(input) => input.set(text),
            Value::Toggle(on) => *on = text == "true",
            Value::Choice(options, chosen) => *chosen = options.iter().position(|option| option == text).unwrap_or(0),
        }
        self
    }

    /// Empty when it is left out.
    fn value(&self) -> String {
        match &self.value {
            Value::Text(input) => input.text(),
            Value::Toggle(on) => if *on { "true" } else { "" }.into(),
            Value::Choice(options, chosen) => options.get(*chosen).cloned().unwrap_or_default(),
        }
    }

    fn is_missing(&self) -> bool {
        self.is_required && self.value().trim().is_empty()
    }
}

/// Takes the value of each field, in order.
type Submit = Rc<dyn Fn(&mut State, Vec<String>)>;

pub struct Form {
    title: String,
    about: String,
    pub(super) fields: Vec<Field>,
    pub(super) focus: usize,
    pub(super) failure: Option<Error>,
    is_running: bool,
    submit: Submit,
}

impl From<Form> for Overlay {
    fn from(form: Form) -> Self {
        Self::Form(form)
    }
}

impl Form {
    pub fn new(
        title: &str,
        about: &str,
        fields: Vec<Field>,
        submit: impl Fn(&mut State, Vec<String>) + 'static,
    ) -> Self {
        let focus = fields.iter().position(Field::is_missing).unwrap_or(0);
        Self {
            title: title.into(),
            about: about.into(),
            fields,
            focus,
            failure: None,
            is_running: false,
            submit: Rc::new(submit),
        }
    }

    pub(super) fn input(&mut self) -> Option<&mut Input> {
        if let Value::Text(input) = &mut self.fields.get_mut(self.focus)?.value { Some(input) } else { None }
    }

    pub(super) fn next_field(&mut self) {
        self.focus = (self.focus + 1) % self.fields.len().max(1);
    }

    /// Returns whether the field in focus is a toggle or a choice.
    pub(super) fn change_choice(&mut self, forward: bool) -> bool {
        match self.fields.get_mut(self.focus).map(|field| &mut field.value) {
            Some(Value::Toggle(on)) => *on = !*on,
            Some(Value::Choice(options, chosen)) => {
                *chosen = (*chosen + if forward { 1 } else { options.len().saturating_sub(1) }) % options.len().max(1)
            }
            _ => return false,
        }
        self.failure = None;
        true
    }

    pub(super) fn go(&mut self, motion: Motion) {
        match motion {
            Motion::Up => self.focus = self.focus.saturating_sub(1),
            Motion::Down => self.focus = (self.focus + 1).min(self.fields.len().saturating_sub(1)),
            Motion::Left | Motion::Right if self.change_choice(motion == Motion::Right) => {}
            _ => _ = self.input().map(|input| input.go(motion)),
        }
    }

    pub(super) fn click(&mut self, index: usize) {
        self.focus = index;
        self.change_choice(true);
    }

    fn heading(&self, width: u16) -> Vec<Row> {
        let rows = View::muted(&self.about).rows(Page { width: width.into(), wraps: true });
        rows.into_iter().chain([Row::default()]).filter(|_| !self.about.is_empty()).collect()
    }

    fn footing(&self, width: u16) -> Vec<Row> {
        let view = match &self.failure {
            _ if self.is_running => View::muted("Working…"),
            Some(error) => View::error(error),
            None => View::muted(self.fields.get(self.focus).map_or("", |field| &field.help)),
        };
        let mut rows = view.rows(Page { width: width.into(), wraps: true });
        rows.resize_with(rows.len().max(HELP_ROWS), Row::default);
        rows
    }

    pub(super) fn height(&self, width: u16) -> usize {
        let width = width.saturating_sub(4);
        self.heading(width).len() + self.fields.len() + 1 + self.footing(width).len() + 2
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let inside = canvas.panel(area, &[Span::new(one_line(&self.title), Role::Text)], Role::Focus);
        let (heading, footing) = (self.heading(inside.width), self.footing(inside.width));
        let (fields, foot) =
            split_off(below(inside, heading.len()), (footing.len() + 1).min(usize::from(inside.height) * 3 / 4) as u16);
        canvas.rows(inside, &heading);
        canvas.rows(below(foot, 1), &footing);

        let label_width = self.fields.iter().map(|field| columns(&field.label)).max().unwrap_or(0) + 5;
        let first = (self.focus + 1).saturating_sub(fields.height.into());
        for (index, field) in self.fields.iter().enumerate().skip(first) {
            let (line, has_focus) = (row(fields, index - first), index == self.focus);
            canvas.hit(line, Hit::Item(None, index));
            let label = Span::new(
                format!("{}{}", field.label, if field.is_required { "*" } else { "" }),
                if has_focus { Role::Text } else { Role::Muted },
            );
            canvas.spans(line, &[Span::new(if has_focus { "▌ " } else { "  " }, Role::Accent), label]);
            let area = indented(line, label_width);
            match (&field.value, field.value()) {
                (Value::Text(input), _) => input.draw(canvas, area, "·", has_focus),
                (Value::Toggle(on), _) => _ = canvas.text(area, if *on { "[x]" } else { "[ ]" }, Role::Text),
                (Value::Choice(..), value) => {
                    _ = canvas.text(
                        area,
                        &format!("‹ {} ›", if value.is_empty() { "not set" } else { &value }),
                        Role::Text,
                    )
                }
            }
        }
        let border = split_off(area, 1).1;
        canvas.label(border, &[Span::new("[ Go ]", Role::Accent)], true);
        canvas.hit(indented(border, usize::from(border.width).saturating_sub(10)), Hit::Item(None, self.fields.len()));
    }
}

impl State {
    pub(super) fn submit_form(&mut self) {
        let Some(Overlay::Form(form)) = self.overlays.last_mut() else { return };
        if let Some((index, field)) = form.fields.iter().enumerate().find(|(_, field)| field.is_missing()) {
            // Enter on a field that is filled goes on to the next that is needed.
            form.failure = (index == form.focus).then(|| Error::invalid(format!("{} is needed", field.label)));
            form.focus = index;
        } else if !std::mem::replace(&mut form.is_running, true) {
            let (submit, values) = (form.submit.clone(), form.fields.iter().map(Field::value).collect());
            submit(self, values);
        }
    }

    /// The form with this title, which is no longer waiting. It may have been closed meanwhile.
    pub(in crate::tui) fn finished_form(&mut self, title: &str) -> Option<&mut Form> {
        let mut forms = self
            .overlays
            .iter_mut()
            .filter_map(|overlay| if let Overlay::Form(form) = overlay { Some(form) } else { None });
        let form = forms.rfind(|form| form.title == title)?;
        form.is_running = false;
        Some(form)
    }

    pub(in crate::tui) fn form_failed(&mut self, title: &str, error: &Error) {
        match self.finished_form(title) {
            // The command would have asked for its secret on the terminal.
            Some(form) if error.code == Code::NoTerminal => {
                let is_secret = |field: &Field| matches!(&field.value, Value::Text(input) if input.is_secret());
                form.focus = form.fields.iter().position(is_secret).unwrap_or(form.focus);
            }
            Some(form) => form.failure = Some(error.clone()),
            None => self.complain(error),
        }
    }

    pub(in crate::tui) fn close_form(&mut self, title: &str) {
        self.overlays.retain(|overlay| !matches!(overlay, Overlay::Form(form) if form.title == title));
    }
}
