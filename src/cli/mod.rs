//! The headless surface: a command line in, text or JSON out.

mod answer;
mod console;
mod follow;
mod inline;
mod line_editor;
mod print;
mod progress;
mod run;
mod words;

use std::process::ExitCode;

use console::Stdio;
use print::Printer;
use run::Runner;

use crate::command::parse::{self, Invocation, Parsed};
use crate::command::{Action, Client, Console, Reach, rpc, start_engine};
use crate::engine::{Caller, Engine};
use crate::error::{Code, Error, IoContext, Result};
use crate::folders::Folders;
use crate::view::View;
use crate::{editor, logging, sandbox, tui};

pub fn main() -> ExitCode {
    let typed: Vec<_> = std::env::args_os().skip(1).collect();
    let wants_json = typed.iter().take_while(|word| *word != "--").any(|word| word == "--json" || word == "--events");
    match words::read(typed).and_then(|words| start(&words, wants_json)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            Printer::stderr().error(&error, wants_json);
            error.code.exit_status().into()
        }
    }
}

fn start(words: &[String], wants_json: bool) -> Result<()> {
    let print = |name: &str, text: &str| match wants_json {
        true => Printer::stdout().line(&serde_json::json!({ name: text }).to_string()),
        false => Printer::stdout().line(text),
    };
    if words.first().is_some_and(|first| first == "--version" || first == "-V") {
        return print("version", env!("CARGO_PKG_VERSION"));
    }
    let invocation = match parse::parse(words)? {
        Parsed::Text(help) => return print("text", help.trim_end()),
        Parsed::Verb(invocation) => invocation,
    };
    let spec = &invocation.verb.spec;
    if spec.reach != Reach::Everywhere {
        return Err(
            Error::invalid(format!("`{}` works only inside the workstation", spec.path)).hint("open it with `agentos`")
        );
    }
    if invocation.flags.events && !spec.streams {
        return Err(Error::invalid(format!("`{}` has no events", spec.path)).hint("use --json"));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start", "the runtime")?;
    let outcome = runtime.block_on(async {
        match sandbox::parent_engine() {
            Some(parent) => as_agent(&invocation, parent?).await,
            None => as_operator(&invocation).await,
        }
    });
    // A lookup of a dead name server must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Inside the agent's shell, every command goes to the engine that started that shell.
async fn as_agent(invocation: &Invocation, parent: std::os::unix::net::UnixStream) -> Result<()> {
    let call = invocation.agent_call(&Stdio { may_ask: false })?;
    let stream = parent.set_nonblocking(true).and_then(|()| tokio::net::UnixStream::from_std(parent));
    let output = rpc::send(stream.cannot("reach", "the parent engine")?, &call).await?;
    run::show(invocation, &output).map(drop)
}

async fn as_operator(invocation: &Invocation) -> Result<()> {
    let mut folders = Folders::from_env()?;
    if let Some(path) = &invocation.flags.config {
        folders.config_file = std::path::absolute(path).cannot("resolve", path.display())?;
    }
    logging::start(folders.logs());
    let engine = start_engine(folders);
    let outcome = operate(&engine, invocation).await;
    engine.shut_down().await;
    outcome
}

async fn operate(engine: &Engine, invocation: &Invocation) -> Result<()> {
    let console = Stdio { may_ask: !invocation.flags.json && !invocation.flags.events };
    let mut runner = Runner::new(Client::new(engine.clone(), Caller::Operator), console);
    let action = runner.run(invocation).await?;
    if invocation.flags.json {
        return Ok(());
    }
    let start = match action {
        None | Some(Action::Quit | Action::Say { .. }) => return Ok(()),
        Some(Action::Edit { path }) => return edit_config(engine, &mut runner, &path),
        Some(Action::OpenChat { session_key }) if !console::wants_full_screen() => {
            return inline::chat(runner, session_key).await;
        }
        Some(Action::OpenChat { session_key }) => tui::Start::Chat { session_key },
        Some(Action::Follow { cursor }) => {
            return follow::follow(&runner.client, engine.folders(), invocation, cursor).await;
        }
        Some(Action::OpenSetup) => tui::Start::Setup,
    };
    let farewell = tui::run(runner.into_client(), engine.folders().clone(), start).await?;
    farewell.map_or(Ok(()), |line| Printer::stdout().view(&View::muted(line)))
}

fn edit_config(engine: &Engine, runner: &mut Runner, path: &std::path::Path) -> Result<()> {
    let has_editor = ["VISUAL", "EDITOR"].iter().any(|name| std::env::var_os(name).is_some());
    if !runner.console.is_attended() && !has_editor {
        return Err(
            Error::new(Code::NoTerminal, "an editor needs a terminal").hint("use `agentos config set KEY VALUE`")
        );
    }
    editor::edit(path)?;
    let checked = engine.config(None).map(drop);
    runner.show_warnings();
    checked
}
