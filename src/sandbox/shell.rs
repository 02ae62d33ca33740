//! One session's shell: asks what must be asked, runs a command, and offers a retry when the sandbox was in its way.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::denial::{Denial, Scene};
use super::job::{self, Ending};
use super::launch::{Cell, Helper, create_own_folders};
use super::network::{Visit, Visitor};
use super::parent::OnConnection;
use super::paths::{Change, Layout, Watch};
use super::settings::Tier;
use super::{Background, LiveOutput, Policy, Posture, Verdict, caches, parts};
use crate::approvals::{Gate, Grant, Mode, Request, Subject};
use crate::config::Secrets;
use crate::error::{Code, Error, IoContext, Result};
use crate::sync::unless_cancelled;

/// How often one call runs again, each time with one more grant.
const MOST_RETRIES: usize = 4;

#[derive(Clone)]
pub struct ShellOptions {
    /// Our own binary.
    pub helper: PathBuf,
    /// Takes each connection from an `agentos` that a command started.
    pub on_engine_connection: OnConnection,
}

/// Starts nothing before its first command. Dropping it ends every process that its commands left running.
pub struct Shell {
    options: ShellOptions,
    session: Mutex<Option<Session>>,
}

pub struct Call<'a> {
    pub command: &'a str,
    pub workdir: &'a Path,
    pub timeout: Duration,
    /// The most output to return, in bytes.
    pub output_limit: usize,
    pub policy: &'a Arc<Policy>,
    pub gate: &'a Arc<Gate>,
    pub secrets: &'a Secrets,
    pub cancel: &'a CancellationToken,
    pub live: &'a LiveOutput,
}

#[derive(Debug)]
pub struct Outcome {
    pub ending: Ending,
    /// Standard output and error together, as plain text.
    pub output: String,
    /// What the sandbox or the operator refused.
    pub refusals: Vec<Error>,
    /// What else the caller should know, as sentences.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
enum Place {
    Foreground,
    Background,
}

struct Session {
    helper: Helper,
    /// The policy of the last command.
    policy: Arc<Policy>,
    idle: Option<Confinement>,
    has_crates: bool,
}

/// A cell, and what it was made from.
struct Confinement {
    cell: Cell,
    /// `None` outside a sandbox.
    layout: Option<Layout>,
    grants: Vec<Grant>,
    read_only: bool,
}

/// A shell for this process, where `agentos` inside a command reaches no engine.
impl Default for Shell {
    fn default() -> Self {
        Self::new(ShellOptions {
            helper: std::env::current_exe().unwrap_or_default(),
            on_engine_connection: Arc::new(drop),
        })
    }
}

impl Shell {
    pub fn new(options: ShellOptions) -> Self {
        Self { options, session: Mutex::default() }
    }

    /// Runs a command. Calls take turns.
    pub async fn run(&self, call: &Call<'_>) -> Result<Outcome> {
        self.run_in(Place::Foreground, call).await.map(|(outcome, _)| outcome)
    }

    /// Like [`Self::run`], but the command goes on past the call's timeout, for as long as its handle is kept.
    pub async fn start(&self, call: &Call<'_>) -> Result<(Outcome, Option<Background>)> {
        self.run_in(Place::Background, call).await
    }

    async fn run_in(&self, place: Place, call: &Call<'_>) -> Result<(Outcome, Option<Background>)> {
        let mut slot = call.unless_cancelled(async { Ok(self.session.lock().await) }).await?;
        let session = match slot.take() {
            Some(session) if session.suits(call.policy) && session.helper.is_alive().await => session,
            _ => {
                let helper = call.unless_cancelled(Helper::start(call.policy, &self.options)).await?;
                Session { helper, policy: call.policy.clone(), idle: None, has_crates: false }
            }
        };
        let session = slot.insert(session);
        admit(call, session.helper.tier).await?;

        // One for all attempts, so that a retry does not ask about the same host again.
        let visit = Arc::new(Visit::new(call));
        let _over = visit.over.clone().drop_guard();
        session.helper.proxy.iter().for_each(|proxy| proxy.attend(Visitor::Command(visit.clone())));
        let mut granted = Vec::new();
        loop {
            let (mut outcome, denial, job) = session.attempt(place, call, &visit, &granted).await?;
            outcome.refusals.extend(visit.refusals());
            match denial.filter(|_| outcome.refusals.is_empty()) {
                Some(Denial::Grantable { reason, grant }) if granted.len() < MOST_RETRIES => {
                    match call.ask(format!("{reason} For a retry, the whole command runs again."), &grant).await {
                        Ok(()) => {
                            granted.push(grant);
                            continue;
                        }
                        Err(refusal) => outcome.refusals.push(explained(refusal, &reason)),
                    }
                }
                Some(Denial::Grantable { reason, .. } | Denial::Final(reason)) => {
                    outcome.refusals.push(Error::new(Code::Denied, reason));
                }
                Some(Denial::Likely(note)) => outcome.notes.push(note),
                None => {}
            }
            let rerun = |grant| format!("The command was blocked, and ran again with approval to {grant}.");
            outcome.notes.extend(granted.iter().map(rerun));
            return Ok((outcome, job));
        }
    }
}

impl Call<'_> {
    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        unless_cancelled(self.cancel, work).await
    }

    async fn ask(&self, reason: String, grant: &Grant) -> Result<()> {
        let request = Request::new(reason, Subject::Command(self.command.into()), grant.clone());
        self.unless_cancelled(self.gate.require(request)).await
    }
}

/// The operator's own refusal does not say what was refused.
pub fn explained(refusal: Error, reason: &str) -> Error {
    match refusal.message.contains(reason) {
        true => refusal,
        false => Error { message: format!("{reason} ({})", refusal.message), ..refusal },
    }
}

/// Refuses the command, or asks about it, where the mode or the lack of a sandbox calls for that.
async fn admit(call: &Call<'_>, tier: Tier) -> Result<()> {
    let is_unconfined = tier == Tier::None;
    let (reason, flag) = match (call.gate.mode(), call.policy.posture) {
        (Mode::ReadOnly, _) if is_unconfined => {
            let message = "commands cannot run in read-only mode without a sandbox to keep them from writing";
            return Err(Error::new(Code::Denied, message).hint("use the file tools, or ask to leave read-only mode"));
        }
        (_, Posture::On) if is_unconfined => {
            ("No sandbox is available to confine this command.", "--permissions bypass")
        }
        (_, Posture::Ask) => ("The sandbox is off, so this command would run unconfined.", "--permissions bypass"),
        (Mode::AskFirst, _) => ("In ask-first mode, every command asks.", "--mode default"),
        _ => return Ok(()),
    };
    let mut reason = reason.to_owned();
    if call.workdir != call.policy.workspace {
        reason += &format!(" It runs in {}.", call.workdir.display());
    }
    // A remembered `cargo test` was meant for this project, and not for any folder on the machine.
    let grants = call.workdir.starts_with(&call.policy.workspace).then(|| parts::grants(call.command)).flatten();
    let subject = Subject::Command(call.command.into());
    let request = Request { reason, subject, grants: grants.unwrap_or_default(), headless_flag: flag.into() };
    call.unless_cancelled(call.gate.require(request)).await
}

impl Session {
    /// Whether the helper can serve `policy`. Any other difference needs only a new cell.
    fn suits(&self, policy: &Policy) -> bool {
        let shape = |p: &Policy| (p.posture == Posture::On, p.settings.backend, p.newest_landlock_abi);
        shape(&self.policy) == shape(policy)
            && (&self.policy.workspace, &self.policy.folders) == (&policy.workspace, &policy.folders)
            && self.helper.run_folder.exists()
    }

    async fn attempt(
        &mut self,
        place: Place,
        call: &Call<'_>,
        visit: &Visit,
        granted: &[Grant],
    ) -> Result<(Outcome, Option<Denial>, Option<Background>)> {
        let mut grants = call.gate.grants()?;
        grants.extend_from_slice(granted);
        grants.retain(|grant| matches!(grant, Grant::Write(_) | Grant::WriteProtected(_) | Grant::Network));
        // Held here during the run, so that abandoning the call closes the cell, which ends the command.
        let mut held = call.unless_cancelled(self.confine(call, grants)).await?;
        if held.layout.is_some()
            && !self.has_crates
            && let Some(crates) = caches::crates(call.policy, call.command)
        {
            held.cell.seeds.extend(crates);
            self.has_crates = true;
        }
        let watch = held.layout.as_ref().map(Watch::begin);
        let (Confinement { mut cell, layout, grants, read_only }, asking) = (held, visit.asking.subscribe());
        let finished = match place {
            Place::Foreground => job::run(&mut cell, call, asking).await.map(|finished| (finished, Some(cell), None)),
            Place::Background => {
                let is_confined = layout.is_some();
                Background::begin(cell, is_confined, call, asking).await.map(|(start, job)| (start, None, Some(job)))
            }
        };
        let changes = watch.map(|mut watch| watch.undo_changes()).unwrap_or_default();
        let (finished, free_cell, job) = finished.cannot("run a command in", call.workdir.display())?;

        let output = finished.capture.into_text(call.output_limit, call.secrets);
        let denial = match (&layout, finished.ending) {
            (Some(layout), Ending::Exited(code)) => {
                Scene { call, rules: &layout.rules, grants: &grants, tier: self.helper.tier }.find(code, &output)
            }
            _ => None,
        };
        let free_cell = free_cell.filter(|_| finished.ending != Ending::Lost);
        self.idle = free_cell.map(|cell| Confinement { cell, layout, grants, read_only });
        let in_background =
            |log: PathBuf| format!("A background process is still running. Its output goes to {}.", log.display());
        let notes = finished.background_log.map(in_background).into_iter().collect();
        let mut refusals = Vec::new();
        for change in changes {
            refusals.extend(review(call, change).await.err());
        }
        Ok((Outcome { ending: finished.ending, output, refusals, notes }, denial, job))
    }

    /// The idle cell if it still fits, else a new one.
    async fn confine(&mut self, call: &Call<'_>, grants: Vec<Grant>) -> Result<Confinement> {
        let (tier, read_only) = (self.helper.tier, call.gate.mode() == Mode::ReadOnly);
        let same_policy = std::mem::replace(&mut self.policy, call.policy.clone()) == *call.policy;
        let idle = self.idle.take().filter(|idle| same_policy && idle.cell.channel.is_idle());
        let fits = |idle: &Confinement| {
            idle.grants == grants && idle.read_only == read_only && idle.layout.as_ref().is_none_or(Layout::is_current)
        };
        let idle = match idle {
            Some(idle) if fits(&idle) => return Ok(idle),
            stale => stale,
        };
        create_own_folders(call.policy)?;
        let layout = (tier != Tier::None).then(|| Layout::survey(call.policy, tier, &grants, read_only));
        let cell = match (idle, &layout) {
            (Some(Confinement { cell, layout: Some(old), .. }), Some(new)) if old.confines_like(new) => cell,
            _ => self.helper.open_cell(call.policy, layout.as_ref().map(|layout| &layout.rules)).await?,
        };
        Ok(Confinement { cell, layout, grants, read_only })
    }
}

/// Offers to bring back a change to a protected path that has just been undone.
async fn review(call: &Call<'_>, change: Change) -> Result<()> {
    let path = &change.guard.path;
    if let Some(cause) = &change.stuck {
        let message =
            format!("The command changed the protected path {}, and undoing that failed: {cause}.", path.display());
        return Err(Error::new(Code::Denied, message).hint("tell the user to inspect it before anything else"));
    }
    let undone = |reason| format!("{reason} The command changed it, and that was undone.");
    let mut refusal = match change.guard.kind.verdict(path, path) {
        Verdict::Ask { reason, grant } => {
            let reason = undone(reason);
            match call.ask(format!("{reason} The change can be put back."), &grant).await {
                Ok(()) => return change.redo().cannot("write", path.display()),
                Err(refusal) => explained(refusal, &reason),
            }
        }
        Verdict::Forbid { reason } => Error::new(Code::Denied, undone(reason)),
        Verdict::Allow => return Ok(()),
    };
    if let Some(copy) = change.save_copy(&call.policy.temp_folder()) {
        refusal.message += &format!(" What was undone is kept in {}.", copy.display());
    }
    Err(refusal)
}
