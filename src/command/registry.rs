//! The list of verbs.

use clap::ArgMatches;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::verbs::{
    agent, approvals, artifacts, chat, config, context, env, help, inbox, logs, mcp, mcp_setup, onboard, process,
    prompts, sandbox, screen, search, session_files, sessions, subagents, todo, undo, workspace,
};
use super::{Action, Call, Command, Console, Context, Output, Present, Reach, Spec};
use crate::error::{Code, Error, Result};
use crate::text::{did_you_mean, head};
use crate::view::View;

pub static VERBS: &[Verb] = &[
    verb::<chat::Chat>(),
    verb::<agent::Agent>(),
    verb::<prompts::Plan>(),
    verb::<prompts::Init>(),
    verb::<prompts::Review>(),
    verb::<onboard::Onboard>(),
    verb::<onboard::Scan>(),
    verb::<onboard::Models>(),
    verb::<sessions::List>(),
    verb::<sessions::Show>(),
    verb::<sessions::Search>(),
    verb::<subagents::Subagents>(),
    verb::<sessions::Rename>(),
    verb::<chat::Resume>(),
    verb::<chat::Fork>(),
    verb::<undo::Diff>(),
    verb::<undo::Undo>(),
    verb::<undo::Redo>(),
    verb::<context::Compact>(),
    verb::<session_files::Export>(),
    verb::<sessions::Abort>(),
    verb::<sessions::Delete>(),
    verb::<chat::Status>(),
    verb::<chat::SetMode>(),
    verb::<chat::SetModel>(),
    verb::<chat::SetPermissions>(),
    verb::<session_files::Reindex>(),
    verb::<chat::Reset>(),
    verb::<context::Price>(),
    verb::<inbox::List>(),
    verb::<inbox::Approve>(),
    verb::<inbox::Deny>(),
    verb::<inbox::Answer>(),
    verb::<approvals::Rules>(),
    verb::<approvals::Revoke>(),
    verb::<todo::List>(),
    verb::<todo::Clear>(),
    verb::<process::List>(),
    verb::<process::Logs>(),
    verb::<process::Stop>(),
    verb::<artifacts::Publish>(),
    verb::<artifacts::List>(),
    verb::<artifacts::Show>(),
    verb::<artifacts::Save>(),
    verb::<sandbox::Status>(),
    verb::<sandbox::On>(),
    verb::<sandbox::Bypass>(),
    verb::<sandbox::Full>(),
    verb::<sandbox::Reset>(),
    verb::<search::List>(),
    verb::<search::Status>(),
    verb::<search::Configure>(),
    verb::<search::Query>(),
    verb::<workspace::Trust>(),
    verb::<workspace::Untrust>(),
    verb::<config::Get>(),
    verb::<config::Set>(),
    verb::<config::Unset>(),
    verb::<config::Paths>(),
    verb::<config::Edit>(),
    verb::<env::List>(),
    verb::<env::Get>(),
    verb::<env::Set>(),
    verb::<env::Unset>(),
    verb::<env::Import>(),
    verb::<mcp_setup::Add>(),
    verb::<mcp_setup::Import>(),
    verb::<mcp::List>(),
    verb::<mcp::Inspect>(),
    verb::<mcp::Doctor>(),
    verb::<mcp_setup::Login>(),
    verb::<mcp_setup::Logout>(),
    verb::<mcp_setup::Disable>(),
    verb::<mcp_setup::Enable>(),
    verb::<mcp_setup::Remove>(),
    verb::<logs::Logs>(),
    verb::<logs::Errors>(),
    verb::<logs::Audit>(),
    verb::<help::Help>(),
    verb::<help::Completions>(),
    verb::<chat::Exit>(),
    verb::<screen::Settings>(),
    verb::<screen::Recall>(),
    verb::<screen::KeepDraft>(),
    verb::<screen::Prepare>(),
    verb::<screen::Files>(),
    verb::<screen::Steer>(),
    verb::<screen::Shell>(),
];

/// What each group of verbs is about.
pub(super) const NOUNS: &[(&str, &str)] = &[
    ("models", "See a provider's models"),
    ("sessions", "Find, continue, export and delete conversations"),
    ("approvals", "Answer what waits, and revoke what the agent may do unasked"),
    ("todo", "See the agent's to-do list"),
    ("process", "See and stop the agent's background processes"),
    ("artifacts", "See and save the files and charts that the agent hands over"),
    ("sandbox", "See and set how the agent's commands are confined"),
    ("search", "Choose a web search provider, and try it"),
    ("workspace", "Trust a folder's own agentos.toml"),
    ("config", "Read and change settings"),
    ("env", "Keep API keys and other variables"),
    ("mcp", "Give the agent the tools of MCP servers"),
];

/// How an output looks, and what it asks for next.
pub type Presented = (View, Option<Action>);

/// A [`Command`] with its types erased.
pub struct Verb {
    pub spec: Spec,
    pub(super) arguments: fn(clap::Command) -> clap::Command,
    pub(super) call: fn(&ArgMatches, Option<&dyn Console>) -> Result<Call>,
    pub(super) run: fn(Context, Value) -> BoxFuture<'static, Result<Output>>,
    pub present: fn(&Output) -> Result<Presented>,
    pub verdict: fn(&Output) -> Result<()>,
}

const fn verb<C: Command>() -> Verb {
    Verb {
        spec: C::SPEC,
        arguments: C::augment_args,
        call: |matches, console| {
            let mut command = C::from_arg_matches(matches).map_err(Error::internal)?;
            console.map(|console| command.gather(console)).transpose()?;
            Call::new(&command)
        },
        run: |cx, params| {
            Box::pin(async move {
                let params = if params.is_null() { Value::Object(Default::default()) } else { params };
                let command: C = serde_json::from_value(params).map_err(|cause| Error::invalid(cause.to_string()))?;
                Output::new(&command.run(&cx).await?)
            })
        },
        present: |output| output.decode::<C::Output>().map(|output| (output.view(), output.action())),
        verdict: C::verdict,
    }
}

impl Verb {
    /// The first line of its help.
    pub fn summary(&self) -> String {
        (self.arguments)(clap::Command::new("")).get_about().map(ToString::to_string).unwrap_or_default()
    }
}

/// The verbs that a person can type.
pub fn typed() -> impl Iterator<Item = &'static Verb> {
    VERBS.iter().filter(|verb| verb.spec.reach != Reach::Internal)
}

pub fn by_method(method: &str) -> Result<&'static Verb> {
    VERBS.iter().find(|verb| verb.spec.path.split(' ').eq(method.split('.'))).ok_or_else(|| {
        Error::new(Code::NotFound, format!("there is no method `{}`", head(method, 100))).hint(did_you_mean(
            method,
            VERBS.iter().map(|verb| verb.spec.method()),
            "call `help` for the list",
        ))
    })
}

/// The verb with the longest path that `words` start with, and the words after it.
pub fn by_words(words: &[String]) -> Option<(&'static Verb, &[String])> {
    let after = |verb: &'static Verb| {
        let (path, rest) = words.split_at_checked(verb.spec.path.split(' ').count())?;
        verb.spec.path.split(' ').eq(path).then_some((verb, rest))
    };
    typed().filter_map(after).min_by_key(|(_, rest)| rest.len())
}
