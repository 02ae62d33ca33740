//! What the agent waits for: an approval shown with exactly what would happen, a plan, or a question.

use std::rc::Rc;

use super::form::{Field, Form};
use super::{Dialog, Overlay, Picker};
use crate::approvals::{Request, Subject};
use crate::command::Command;
use crate::command::verbs::Done;
use crate::command::verbs::inbox::{Answer, Approve, Deny, List, reason_view, subject_view};
use crate::text::{fit, one_line};
use crate::tui::keys::Focus;
use crate::tui::state::{Pane, State, Timer};
use crate::tui::widgets::list::Item;
use crate::view::{Role, View, columns, units};

/// A longer choice could be cut on its row, so the text then shows them all.
const WIDEST_CHOICE: usize = 50;

fn approve(id: u64, session: bool, always: bool) -> impl Fn(&mut State) {
    move |state| state.call_quietly(&Approve { id, session, always })
}

/// Asks for one line, and stays open with it if the command that it makes fails.
fn line_form<C: Command<Output = Done>>(
    title: &'static str,
    about: &str,
    field: Field,
    command: impl Fn(String) -> C + 'static,
) -> Form {
    Form::new(title, about, vec![field], move |state, values| {
        state.call(&command(values.concat()), move |state, sent| match sent {
            Ok(_) => state.close_form(title),
            Err(error) => state.form_failed(title, &error),
        });
    })
}

fn deny_with_reason(id: u64, title: &'static str, help: &'static str) -> impl Fn(&mut State) {
    let deny = move |reason| Deny { id, reason: Some(reason) };
    move |state| state.open(line_form(title, "", Field::text("Reason", help), deny))
}

fn call_dialog(id: u64, request: &Request) -> Dialog {
    // In the text and not on the choices' rows, where it could be cut.
    let remembers = request
        .remembers()
        .map(|grants| View::muted(format!("This session, or always, the agent could then {grants}")));
    let can_remember = remembers.is_some();
    let body = View::Sections([reason_view(request), subject_view(request)].into_iter().chain(remembers).collect());
    let mut dialog = Dialog::page("Needs approval", body).choice('o', "Once", approve(id, false, false));
    if can_remember {
        dialog = dialog.choice('s', "This session", approve(id, true, false));
        dialog = dialog.choice('a', "Always, in this workspace", approve(id, false, true));
    }
    let help = "What the agent should do instead; it may be left empty";
    dialog.choice('d', "Deny, and say why", deny_with_reason(id, "Deny", help))
}

fn plan_dialog(id: u64, request: &Request) -> Dialog {
    let revise = deny_with_reason(id, "Keep planning", "What should change in the plan");
    Dialog::page("Plan", subject_view(request)).choice('y', "Approve, and start", approve(id, false, false)).choice(
        'n',
        "Keep planning, and say what to change",
        revise,
    )
}

fn question_dialog(id: u64, request: &Request, choices: &[String]) -> Dialog {
    let whole = choices.iter().any(|choice| columns(choice) > WIDEST_CHOICE).then(|| subject_view(request));
    let mut dialog =
        Dialog::page("Question", View::Sections([reason_view(request)].into_iter().chain(whole).collect()));
    for (digit, choice) in ('1'..='9').zip(choices) {
        let answer = Answer { id, text: vec![choice.clone()] };
        dialog = dialog.choice(digit, choice, move |state| state.call_quietly(&answer));
    }
    let question = fit(&one_line(&request.reason), 200).into_owned();
    let write = move |state: &mut State, start: &str| {
        let field = Field::text("Answer", "Enter sends it").holding(start).required(true);
        state.open(line_form("Your answer", &question, field, move |text| Answer { id, text: vec![text] }));
    };
    dialog.typed = Some(Rc::new(write.clone()));
    dialog.choice('0', "Type your own answer", move |state| write(state, ""))
}

impl State {
    pub(in crate::tui) fn asks_question(&self) -> bool {
        self.overlays.last().and_then(Overlay::question).is_some()
    }

    /// Keeps the stack in step with the open chat's first question.
    pub(in crate::tui) fn present_question(&mut self) {
        let open = self.question().map(|(id, _)| *id);
        self.overlays.retain(|overlay| overlay.question().is_none_or(|id| Some(id) == open));
        let is_free = self.focus() == Focus::Pane(Pane::Chat) && !self.timers.contains_key(&Timer::Quiet);
        let Some((id, request)) = self.question().filter(|_| is_free) else { return };
        let mut dialog = match &request.subject {
            Subject::Plan(_) => plan_dialog(*id, request),
            Subject::Choices(choices) => question_dialog(*id, request, choices),
            _ => call_dialog(*id, request),
        };
        (dialog.question, dialog.chosen) = (open, self.composer.input.is_empty().then_some(0));
        self.overlays.push(dialog.into());
    }

    /// All that waits, here or in another process. Each row leads to the chat where it can be answered.
    pub(in crate::tui) fn open_inbox(&mut self) {
        self.call(&List {}, |state, waiting| {
            let Some(waiting) = state.reported(waiting) else { return };
            if waiting.approvals.is_empty() {
                return state.say("Nothing is waiting for you");
            }
            let mut picker = Picker::new("Waiting for you");
            for question in waiting.approvals {
                let item = Item::new(one_line(&question.request.reason), "");
                let item = item.aside(units::ago(question.asked_at, state.time), Role::Muted);
                picker.add(item, move |state| state.open_chat(question.session_key.clone()));
            }
            state.open(picker);
        });
    }
}
