//! The operator's commands, run before and after a tool call or a turn. `docs/hooks.md` is the manual.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use globset::{Glob, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::approvals::Gate;
use crate::config::Secrets;
use crate::error::{Code, Error, IoContext, Result};
use crate::folders::create_private;
use crate::sandbox::{Call, Ending, Policy, Posture, Shell};
use crate::text::{fit, head, one_line};

const OUTPUT_LIMIT: usize = 4000;
const LONGEST_COMMAND: usize = 100_000;
const LONGEST_VARIABLE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    BeforeTurn,
    BeforeTool,
    AfterTool,
    AfterTurn,
}
crate::text::display_as_serialized!(Moment);

/// One `[[hooks]]` table.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hook {
    pub on: Moment,
    pub command: String,
    /// Globs of tool names. With none, every tool.
    #[serde(default)]
    pub tools: Vec<String>,
    /// Seconds.
    #[serde(default = "usual_timeout")]
    pub timeout: u32,
    #[serde(default = "confined")]
    pub sandbox: bool,
}

fn usual_timeout() -> u32 {
    60
}

fn confined() -> bool {
    true
}

impl Hook {
    pub fn validate(&self) -> Result<()> {
        let problem = match self.tool_names() {
            Err(cause) => cause.to_string(),
            _ if self.command.trim().is_empty() || self.command.contains('\0') => {
                "`command` must be a shell command".into()
            }
            _ if self.command.len() > LONGEST_COMMAND => format!("`command` is over {LONGEST_COMMAND} bytes"),
            _ if self.timeout == 0 => "`timeout` must be at least 1 second".into(),
            _ if !self.tools.is_empty() && matches!(self.on, Moment::BeforeTurn | Moment::AfterTurn) => {
                "`tools` is only for before_tool and after_tool".into()
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("a {} hook: {problem}", self.on)).hint("correct it with `agentos config edit`"))
    }

    fn tool_names(&self) -> Result<GlobSet, globset::Error> {
        GlobSet::new(self.tools.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>()?)
    }
}

/// What a hook is told, as JSON on its standard input. What does not apply is left out.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Facts<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<&'a Value>,
    /// The file that the call writes, or has read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<&'a str>,
    /// The user's message, the call's result, or the turn's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Input<'a> {
    hook: Moment,
    session_key: &'a str,
    workspace: &'a Path,
    #[serde(flatten)]
    facts: Facts<'a>,
}

/// Where hooks run: in a shell and under a gate of their own, so that the agent's mode does not bind them.
pub struct Place {
    pub session_key: String,
    pub policy: Arc<Policy>,
    pub gate: Arc<Gate>,
    pub shell: Arc<Shell>,
    pub secrets: Arc<Secrets>,
}

pub struct Hooks {
    hooks: Vec<(Hook, GlobSet)>,
    place: Place,
}

impl Hooks {
    pub fn new(hooks: &[Hook], place: Place) -> Result<Self> {
        let compile = |hook: &Hook| Ok((hook.clone(), hook.tool_names().map_err(Error::internal)?));
        Ok(Self { hooks: hooks.iter().map(compile).collect::<Result<_>>()?, place })
    }

    pub(super) fn at(&self, moment: Moment, tool: Option<&str>) -> impl Iterator<Item = &Hook> {
        let fits = move |names: &GlobSet| names.is_empty() || tool.is_some_and(|tool| names.is_match(tool));
        self.hooks.iter().filter(move |(hook, names)| hook.on == moment && fits(names)).map(|(hook, _)| hook)
    }

    /// Runs the hooks of `moment` in order, as far as the first that fails.
    pub async fn run(&self, moment: Moment, facts: Facts<'_>, cancel: &CancellationToken) -> Result<()> {
        let Place { session_key, policy, secrets, .. } = &self.place;
        let input = Input { hook: moment, session_key, workspace: &policy.workspace, facts };
        for hook in self.at(moment, facts.tool) {
            let failure = match self.run_one(hook, &input, cancel).await {
                Ok(None) => continue,
                _ if cancel.is_cancelled() => return Err(Error::interrupted()),
                Ok(Some(failure)) => failure,
                Err(error) => format!("could not run: {}", error.message),
            };
            let name = one_line(&secrets.mask(&hook.command));
            return Err(Error::new(Code::Denied, format!("the {moment} hook `{}` {failure}", fit(&name, 60))));
        }
        Ok(())
    }

    /// Returns how it failed, if it did.
    async fn run_one(&self, hook: &Hook, input: &Input<'_>, cancel: &CancellationToken) -> Result<Option<String>> {
        let Place { policy, gate, shell, secrets, .. } = &self.place;
        // Sandboxed commands can read the cache folder but not write it, so the agent cannot forge a hook's input.
        let folder = &policy.folders.cache;
        create_private(folder)?;
        let mut file =
            tempfile::Builder::new().prefix("hook-").tempfile_in(folder).cannot("write in", folder.display())?;
        let line = serde_json::to_string(input).map_err(Error::internal)? + "\n";
        file.write_all(line.as_bytes()).cannot("write in", folder.display())?;

        let mut policy = Policy::clone(policy);
        policy.posture = match policy.posture {
            _ if !hook.sandbox => Posture::Full,
            Posture::Ask => Posture::Bypass,
            posture => posture,
        };
        let call = Call {
            command: &script(hook, input, file.path())?,
            workdir: input.workspace,
            timeout: Duration::from_secs(hook.timeout.into()),
            output_limit: OUTPUT_LIMIT,
            policy: &Arc::new(policy),
            gate,
            secrets,
            cancel,
            live: &Default::default(),
        };
        let outcome = shell.run(&call).await?;
        let how = match outcome.ending {
            Ending::Exited(0) => return Ok(None),
            Ending::Exited(code) => format!("failed with exit {code}"),
            Ending::TimedOut => format!("timed out after {} s", hook.timeout),
            Ending::Cancelled | Ending::Lost => "was killed".into(),
        };
        let refusals = outcome.refusals.iter().map(|refusal| refusal.message.as_str());
        let lines = [how.as_str(), outcome.output.trim()].into_iter().chain(refusals);
        Ok(Some(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")))
    }
}

/// The hook's command, after a line that sets its variables and its standard input.
fn script(hook: &Hook, input: &Input, input_file: &Path) -> Result<String> {
    let quote = |text: &str| {
        shlex::try_quote(head(text, LONGEST_VARIABLE))
            .map(String::from)
            .map_err(|cause| Error::invalid(cause.to_string()))
    };
    let (moment, Facts { tool, file, status, .. }) = (hook.on.to_string(), input.facts);
    let variables = [
        ("HOOK", Some(&*moment)),
        ("SESSION", Some(input.session_key)),
        ("TOOL", tool),
        ("FILE", file),
        ("STATUS", status),
    ];
    let assign =
        |(name, value): (&str, Option<&str>)| Ok(format!(" AGENTOS_{name}={}", quote(value.unwrap_or_default())?));
    let variables = variables.into_iter().map(assign).collect::<Result<String>>()?;
    Ok(format!("export{variables}; exec < {} || exit\n{}", quote(&input_file.to_string_lossy())?, hook.command))
}
