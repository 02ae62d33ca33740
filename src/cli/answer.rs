//! The agent's questions, asked and answered a line at a time.

use crate::approvals::{Request, Subject};
use crate::command::Call;
use crate::command::verbs::inbox::{Answer, Approve, Deny};
use crate::error::Result;

/// What can be typed in answer.
pub fn prompt(request: &Request) -> String {
    match &request.subject {
        Subject::Choices(choices) if choices.is_empty() => "Your answer: ".into(),
        Subject::Choices(_) => "A number, or your own answer: ".into(),
        Subject::Plan(_) => "y approve, n [what to change] keep planning: ".into(),
        _ => {
            let remembering = request.remembers().map(|grants| format!("s this session, a always ({grants}), "));
            format!("o once, {}d [reason] deny: ", remembering.unwrap_or_default())
        }
    }
}

/// The call that `line` stands for, if it is an answer. The end of the input denies.
pub fn read(id: u64, request: &Request, line: Option<&str>) -> Option<Result<Call>> {
    let Some(line) = line.map(str::trim) else { return Some(Call::new(&Deny { id, reason: None })) };
    let (word, reason) = line.split_once(' ').unwrap_or((line, ""));
    let approve = |session, always| Call::new(&Approve { id, session, always });
    Some(match (&request.subject, word.to_lowercase().as_str()) {
        (_, "") => return None,
        (Subject::Choices(_), _) => Call::new(&Answer { id, text: vec![line.into()] }),
        (_, "d" | "deny" | "n" | "no") => Call::new(&Deny { id, reason: Some(reason.into()) }),
        // "a smaller change, please" must not approve anything.
        _ if !reason.is_empty() => return None,
        (_, "o" | "once" | "y" | "yes") => approve(false, false),
        (_, "s" | "session") => approve(true, false),
        (_, "a" | "always") => approve(false, true),
        _ => return None,
    })
}
