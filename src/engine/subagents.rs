//! `sessions_spawn`: hands tasks to child sessions, which run side by side, and returns their reports.

use std::sync::Arc;

use futures_util::future::join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::live::Running;
use super::{Config, Engine, Lineage, TurnRequest};
use crate::agent::TurnEvent;
use crate::approvals::Mode;
use crate::error::{Code, Error, Result};
use crate::provider::ToolStatus;
use crate::sessions::{Prompt, Session, Status, Subagent};
use crate::sync::lock;
use crate::text::{count, head, one_line};
use crate::tools::{AnyTool, AskUser, OUTPUT_LIMIT, Output, Tool, ToolContext, Worktree};
use crate::usage;

const DEEPEST: usize = 3;
const MOST_PER_TURN: usize = 100;
const BRIEFING: &str = "You are a subagent. The agent that gave you this task sees only your last message, so make that \
    a complete report.";

/// The `[subagents]` section.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SubagentSettings {
    /// How many levels of subagents there may be, at most 3; 0 for no subagents.
    pub max_depth: usize,
    /// How many subagents of one call run at the same time.
    pub max_parallel: usize,
    /// How many subagents one turn may start, at all levels together; at most 100.
    pub max_per_turn: usize,
}

impl Default for SubagentSettings {
    fn default() -> Self {
        Self { max_depth: 2, max_parallel: 4, max_per_turn: 16 }
    }
}

impl SubagentSettings {
    pub fn validate(&self) -> Result<()> {
        let limits = [
            ("max_depth", self.max_depth, 0..=DEEPEST),
            ("max_parallel", self.max_parallel, 1..=MOST_PER_TURN),
            ("max_per_turn", self.max_per_turn, 1..=MOST_PER_TURN),
        ];
        limits.into_iter().find(|(_, value, range)| !range.contains(value)).map_or(Ok(()), |(name, _, range)| {
            Err(Error::invalid(format!("`subagents.{name}` must be from {} to {}", range.start(), range.end())))
        })
    }
}

impl Engine {
    /// The tools that bring others in: the user, and subagents. They load on demand.
    pub(super) fn teamwork_tools(&self, session: &Session, config: &Config) -> Vec<Box<dyn AnyTool>> {
        let settings = config.settings.subagents;
        let spawn = Spawn { engine: self.clone(), session_key: session.key.clone(), settings };
        let mut tools: Vec<Box<dyn AnyTool>> = vec![Box::new(AskUser)];
        tools.extend((settings.max_depth > 0).then(|| Box::new(spawn) as _));
        tools
    }
}

struct Spawn {
    engine: Engine,
    session_key: String,
    settings: SubagentSettings,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    tasks: Vec<Task>,
}

#[derive(Deserialize, JsonSchema)]
struct Task {
    /// All that the subagent needs to know, and what to report. It sees nothing of this conversation.
    task: String,
    /// A few words, for the user.
    name: Option<String>,
    /// It may only read.
    #[serde(default)]
    read_only: bool,
    /// It works in a git worktree of HEAD, without uncommitted changes, and its work comes back as a branch.
    #[serde(default)]
    worktree: bool,
}

/// A subagent, from its session's creation to its report.
struct Child {
    session: Session,
    task: String,
    worktree: Option<Worktree>,
}

impl Tool for Spawn {
    type Args = Args;
    const NAME: &'static str = "sessions_spawn";
    const DESCRIPTION: &'static str = "Delegate tasks to subagents, which run in parallel, each with its own context and \
        your tools; returns their reports when all have ended. Use it for wide searches and independent parts of a \
        large job. Subagents that change the same files need a worktree each.";
    const READ_ONLY: bool = false;
    const NAMES_ITS_WRITES: bool = true;

    fn writes(args: &Args) -> Vec<String> {
        args.tasks.iter().any(|task| task.worktree).then(|| Worktree::FOLDER.into()).into_iter().collect()
    }

    fn subject(args: &Args) -> String {
        count(args.tasks.len(), "subagent")
    }

    async fn run(&self, Args { tasks }: Args, cx: &ToolContext) -> Result<Output> {
        let turn = self.engine.live_if_any(&self.session_key).and_then(|live| lock(&live.questions.turn).clone());
        let turn = turn.ok_or_else(|| Error::internal("subagents were asked for outside a turn"))?;
        self.admit(&tasks, &turn.lineage, cx)?;
        let sessions = self.engine.sessions()?;
        let children = self.prepare(tasks, &turn.lineage, cx).await?;
        let slots = Semaphore::new(self.settings.max_parallel);
        let ended = join_all(children.iter().map(|child| self.follow(child, &slots, &turn, cx))).await;

        let share = OUTPUT_LIMIT / 10 * 8 / children.len();
        let (mut reports, mut subagents) = (Vec::new(), Vec::new());
        // Only now, since the sandbox of a subagent that still ran would put a removed worktree's records back.
        for (child, (mut row, report)) in children.into_iter().zip(ended) {
            let mut text = format!("## {} ({}, session {})\n{}", row.title, row.status, row.key, head(&report, share));
            if report.len() > share {
                text += &format!("\n[Cut. For all of it, run the agentos command `sessions show {} -n 1`.]", row.key);
            }
            if let Some(worktree) = child.worktree {
                let left = worktree.close(&row.title, cx).await;
                text += &format!("\n[{left}]");
                row.summary.extend(left.place().map(|place| format!(" · {place}")));
                turn.lineage.publish(&self.engine, TurnEvent::Subagent { subagent: row.clone() });
                // So that it can still be read and continued. The operator may have deleted it meanwhile.
                let _ = sessions.adjust(child.session, &cx.policy.workspace, None);
            }
            reports.push(text);
            subagents.push(row);
        }
        let done = subagents.iter().filter(|row| row.status == Status::Done).count();
        let status = if done == 0 { ToolStatus::Error } else { ToolStatus::Ok };
        Ok(Output { status, subagents, ..Output::ok(reports.join("\n\n"), format!("{done} done")) })
    }
}

impl Spawn {
    /// Counts `tasks` against the turn's limit, unless they are refused.
    fn admit(&self, tasks: &[Task], lineage: &Lineage, cx: &ToolContext) -> Result<()> {
        let SubagentSettings { max_depth, max_per_turn, .. } = self.settings;
        let refused = |message: String, hint: &str| Err(Error::new(Code::Denied, message).hint(hint));
        let mut started = lock(&lineage.root().started);
        let (left, wants_worktree) = (max_per_turn.saturating_sub(*started), tasks.iter().any(|task| task.worktree));
        if tasks.is_empty() || tasks.iter().any(|task| task.task.trim().is_empty()) {
            Err(Error::invalid("there is no task, or one is empty").hint("say what each subagent is to do"))
        } else if lineage.depth() >= max_depth {
            refused(format!("`subagents.max_depth` is {max_depth}, so you cannot delegate"), "do the work yourself")
        } else if tasks.len() > left {
            let message = format!("`subagents.max_per_turn` is {max_per_turn}, and this turn has {left} left");
            refused(message, "start fewer, or do the work yourself")
        } else if wants_worktree && (lineage.depth() > 0 || cx.gate.mode() == Mode::ReadOnly) {
            refused("a subagent or a read-only session cannot make a worktree".into(), "leave `worktree` out")
        } else {
            *started += tasks.len();
            Ok(())
        }
    }

    async fn prepare(&self, tasks: Vec<Task>, lineage: &Lineage, cx: &ToolContext) -> Result<Vec<Child>> {
        let mut worktrees = Worktree::open_all(tasks.iter().filter(|task| task.worktree).count(), cx).await?;
        let sessions = self.engine.sessions()?;
        let child = |task: Task| {
            let worktree = task.worktree.then(|| worktrees.pop()).flatten();
            let workspace = worktree.as_ref().map_or(&cx.policy.workspace, |worktree| &worktree.workspace);
            let mode = if task.read_only { Mode::ReadOnly } else { cx.gate.mode() };
            let title = task.name.as_ref().filter(|name| !name.trim().is_empty()).unwrap_or(&task.task);
            let session = sessions.create_subagent(&lineage.session, workspace, mode, &cx.secrets.mask(title))?;
            Ok(Child { session, task: task.task, worktree })
        };
        tasks.into_iter().map(child).collect()
    }

    /// Runs a child once there is a slot for it, and keeps its row up to date. Returns the row and the report.
    async fn follow(&self, child: &Child, slots: &Semaphore, turn: &Running, cx: &ToolContext) -> (Subagent, String) {
        let show = |status, summary| {
            let row = Subagent { key: child.session.key.clone(), title: child.session.title.clone(), status, summary };
            turn.lineage.publish(&self.engine, TurnEvent::Subagent { subagent: row.clone() });
            row
        };
        show(Status::Running, "waiting".into());
        let _slot = slots.acquire().await;
        let outcome = Box::pin(self.run_turn(child, turn, cx)).await;
        // Its background processes end with it.
        self.engine.release(&child.session.key);
        let (status, report) = match outcome {
            Ok(report) => (Status::Done, report),
            Err(error) => {
                let said = error.details.as_ref().and_then(|details| details.get("text")?.as_str()).unwrap_or_default();
                (Status::after(Some(&error)), format!("Error: {}\n{said}", error.message))
            }
        };
        let totals = self.engine.store().and_then(|store| store.read(|db| usage::totals(db, &child.session.key)));
        let cost = totals.ok().and_then(|totals| totals.usage.cost_label());
        let ending = match status {
            Status::Failed => one_line(head(report.lines().next().unwrap_or_default(), 200)),
            status => status.to_string(),
        };
        (show(status, [ending].into_iter().chain(cost).collect::<Vec<_>>().join(" · ")), report)
    }

    async fn run_turn(&self, child: &Child, turn: &Running, cx: &ToolContext) -> Result<String> {
        self.engine.start_live(&child.session, Some(&cx.gate))?;
        let request = TurnRequest {
            session: Some(child.session.clone()),
            workspace: child.session.workspace.clone(),
            prompt: Prompt { text: format!("{}\n\n{BRIEFING}", child.task.trim()), attachments: Vec::new() },
            model: turn.lineage.model.clone(),
            max_steps: turn.lineage.max_steps,
            permissions: Some(cx.policy.posture.into()),
            strict_reads: cx.policy.strict_reads,
            attended: turn.attended,
            parent: Some(Arc::clone(&turn.lineage)),
            ..TurnRequest::default()
        };
        self.engine.run_turn(request).await.map(|report| report.text)
    }
}
