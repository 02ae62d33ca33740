//! Chat without the full screen: a line in, the answer into the terminal's own scrollback.

use std::io::{IsTerminal, stdin};

use super::console::await_input;
use super::line_editor::LineEditor;
use super::run::Runner;
use crate::command::Action;
use crate::command::parse::{self, Flags, Parsed};
use crate::command::verbs::screen::Prepare;
use crate::error::{Code, Error, Result};
use crate::view::{Role, Span, View};

const PROMPT: &str = "› ";
const ADVICE: &str = "run agentos in a terminal, or use `agentos agent -m TEXT`";

pub async fn chat(mut runner: Runner, mut session_key: String) -> Result<()> {
    let typing = stdin().is_terminal();
    if !typing {
        await_input(ADVICE)?;
    }
    // A script learns of a failed turn from the exit status; a person has seen it.
    let mut outcome =
        Err(Error::new(Code::NoTerminal, "there is no terminal, and nothing on standard input").hint(ADVICE));
    let mut editor = (typing && runner.progress.out.is_terminal()).then(LineEditor::new).flatten();
    prepare(&runner, &session_key).await;
    while !runner.progress.out.is_closed() {
        if typing {
            outcome = Ok(());
        }
        let line = match &mut editor {
            Some(editor) => runner.until_signalled(editor.read(PROMPT)).await,
            None => runner.read_line(if typing { PROMPT } else { "" }).await,
        };
        let Some(line) = line else { break };
        if line.trim().is_empty() {
            continue;
        }
        outcome = Ok(());
        match submit(&mut runner, &session_key, line).await {
            Ok(None | Some(Action::Follow { .. } | Action::Say { .. })) => {}
            Ok(Some(Action::Quit)) => break,
            Ok(Some(Action::OpenChat { session_key: opened })) => {
                prepare(&runner, &opened).await;
                session_key = opened;
            }
            Ok(Some(Action::Edit { path })) => {
                crate::editor::edit(&path).unwrap_or_else(|error| runner.progress.err.error(&error, false))
            }
            Ok(Some(Action::OpenSetup)) => {
                runner.progress.err.note(&View::muted("Give /onboard its options here; see /help onboard."))
            }
            Err(error) if typing => runner.progress.err.error(&error, false),
            Err(error) => return Err(error),
        }
    }
    outcome
}

async fn submit(runner: &mut Runner, session_key: &str, line: String) -> Result<Option<Action>> {
    if let Some(command) = parse::slash_command(&line) {
        return match parse::slash(command, session_key)? {
            Parsed::Text(help) => runner.progress.out.line(help.trim_end()).map(|()| None),
            Parsed::Verb(invocation) => runner.run(&invocation).await,
        };
    }
    if let Some(label) = crate::text::assistant_label().filter(|_| runner.progress.out.is_terminal()) {
        runner.progress.out.view(&View::Text(vec![Span::new(label, Role::Accent)]))?;
    }
    runner.say(session_key, line, &Flags::default()).await.map(|_| None)
}

/// What is wrong with the settings is for the first turn to report.
async fn prepare(runner: &Runner, session_key: &str) {
    runner.client.call(&Prepare { session: session_key.into() }).await.ok();
}
