//! Plan mode: a session is read-only until the operator approves the agent's plan.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Engine;
use crate::agent::TurnEvent;
use crate::approvals::{Decision, Mode, Request, Subject};
use crate::error::{Code, Error, Result};
use crate::sessions::{Attachment, Content, Session};
use crate::text::head;
use crate::tools::{AnyTool, Output, Tool, ToolContext};

const LONGEST_PLAN: usize = 40_000;
/// A call's row keeps no more than this, and must say where it was cut.
const SHOWN_AFTERWARDS: usize = 1990;
const REMINDER: &str = "The session is in plan mode: files cannot change, and commands can only read. \
    The user wants a plan for this request first, presented with exit_plan_mode.";

impl Engine {
    /// Takes effect at once, also in a turn that is running in this process.
    pub fn set_planning(&self, session: &Session, is_planning: bool) -> Result<Session> {
        let session = self.sessions()?.set_planning(session, is_planning)?;
        self.live_if_any(&session.key).inspect(|live| live.gate.set_planning(is_planning));
        Ok(session)
    }

    /// The way out of plan mode, for a session that is in it.
    pub(super) fn plan_tool(&self, session: &Session) -> Option<Box<dyn AnyTool>> {
        session.planning.then(|| Box::new(ExitPlanMode { engine: self.clone(), session: session.clone() }) as _)
    }
}

/// Goes with each message in plan mode. In the system prompt it would spoil the provider's cache.
pub(super) fn reminder() -> Attachment {
    Attachment { name: "plan mode".into(), content: Content::Text(REMINDER.into()) }
}

struct ExitPlanMode {
    engine: Engine,
    session: Session,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// In Markdown: what will change and where, in what order, and how it will be checked.
    plan: String,
}

impl Tool for ExitPlanMode {
    type Args = Args;
    const NAME: &'static str = "exit_plan_mode";
    const DESCRIPTION: &'static str = "Present your plan for the user's approval. In plan mode nothing can change, so \
        read and search until you know what to do, then call this. If it is approved, carry the plan out.";
    // It runs alone, so that the calls after it have the answer.
    const READ_ONLY: bool = false;
    const NAMES_ITS_WRITES: bool = true;

    fn subject(args: &Args) -> String {
        let shown = head(&args.plan, SHOWN_AFTERWARDS);
        format!("{shown}{}", if shown.len() < args.plan.len() { "…" } else { "" })
    }

    async fn run(&self, Args { plan }: Args, cx: &ToolContext) -> Result<Output> {
        if !cx.gate.is_planning() {
            return Ok(Output::ok("Plan mode is off already. Carry the plan out.", "plan mode is off"));
        }
        if plan.trim().is_empty() || plan.len() > LONGEST_PLAN {
            return Err(Error::invalid(format!("a plan takes 1 to {LONGEST_PLAN} bytes")).hint("give the main steps"));
        }
        let request = Request::once("Carry out this plan?", Subject::Plan(plan));
        let refused = |message: String, hint| Err(Error::new(Code::Denied, message).hint(hint));
        match cx.cancel.run_until_cancelled(cx.gate.ask(request)).await.filter(|_| !cx.cancel.is_cancelled()) {
            None => Err(Error::interrupted()),
            Some(None) => refused(
                "nobody is there to approve the plan".into(),
                "plan mode stays on; give the whole plan as your final answer",
            ),
            Some(Some(Decision::Deny { reason: None })) => {
                refused("the user did not approve the plan".into(), "stop, and ask what should change")
            }
            Some(Some(Decision::Deny { reason: Some(wish) } | Decision::Reply { text: wish })) => {
                refused(format!("the user wants the plan changed: {wish}"), "revise it, and present it again")
            }
            Some(Some(Decision::Once | Decision::Session | Decision::Always)) => self.approved(cx),
        }
    }
}

impl ExitPlanMode {
    fn approved(&self, cx: &ToolContext) -> Result<Output> {
        self.engine.set_planning(&self.session, false)?;
        self.engine.0.events.publish_turn(&self.session.key, TurnEvent::PlanApproved);
        let next = match cx.gate.mode() {
            Mode::ReadOnly => "The session's own mode is read-only, so ask the user to switch modes.",
            Mode::Default | Mode::AskFirst => "Carry it out now.",
        };
        Ok(Output::ok(format!("The user approved the plan, and plan mode is off. {next}"), "approved"))
    }
}
