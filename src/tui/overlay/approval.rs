//! The agent's question, shown with exactly what would happen.

use super::form::{Field, Form};
use super::{Dialog, Overlay};
use crate::approvals::{Request, Subject};
use crate::command::verbs::approvals::{Approve, Deny};
use crate::text::visible;
use crate::tui::keys::Focus;
use crate::tui::state::{Pane, State, Timer};
use crate::view::{Look, Span, View};

fn dialog(id: u64, request: &Request) -> Dialog {
    let subject = match &request.subject {
        Subject::Diff(diff) => View::Diff(diff.clone()),
        Subject::Command(text) | Subject::Path(text) => View::Verbatim(visible(text).into()),
    };
    let reason = View::Text(vec![Span::new(visible(&request.reason), Look::default().bold())]);
    let approve = |session, always| move |state: &mut State| state.call_quietly(&Approve { id, session, always });
    // In the text and not on the choices' rows, where it could be cut.
    let remembers = request
        .remembers()
        .map(|grants| View::muted(format!("This session, or always, the agent could then {grants}")));
    let can_remember = remembers.is_some();
    let body = View::Sections([reason, subject].into_iter().chain(remembers).collect());
    let mut dialog = Dialog::page("Needs approval", body).choice('o', "Once", approve(false, false));
    if can_remember {
        dialog = dialog.choice('s', "This session", approve(true, false)).choice(
            'a',
            "Always, in this workspace",
            approve(false, true),
        );
    }
    let deny = move |state: &mut State| {
        let submit = move |state: &mut State, reasons: Vec<String>| {
            state.overlays.pop();
            state.deny(id, reasons.into_iter().next());
        };
        state.open(Form::new(
            "Deny",
            "",
            vec![Field::text("Reason", "What the agent should do instead; it may be left empty")],
            submit,
        ));
    };
    dialog.question = Some(id);
    dialog.choice('d', "Deny, and say why", deny)
}

impl State {
    pub(in crate::tui) fn asks_question(&self) -> bool {
        self.overlays.last().and_then(Overlay::question).is_some()
    }

    /// Keeps the stack in step with the open chat's first question.
    pub(in crate::tui) fn present_question(&mut self) {
        let open = self.chat.question().map(|(id, _)| *id);
        self.overlays.retain(|overlay| overlay.question().is_none_or(|id| Some(id) == open));
        let is_free = self.focus() == Focus::Pane(Pane::Chat) && !self.timers.contains_key(&Timer::Quiet);
        if let Some((id, request)) = self.chat.question().filter(|_| is_free) {
            self.overlays.push(dialog(*id, request).into());
        }
    }

    pub(super) fn deny(&mut self, id: u64, reason: Option<String>) {
        self.call_quietly(&Deny { id, reason });
    }
}
