//! The verbs that stand for a message: `plan`, `init` and `review`. Each asks its surface to send one.

use super::agent::SessionFlags;
use super::chat::Chat;
use super::prelude::*;
use crate::sessions::Session;

const INIT: &str = include_str!("../../../assets/prompts/init.md");
const REVIEW: &str = include_str!("../../../assets/prompts/review.md");
const IN_OPEN_CHAT: &str = "--session={session} -- {text}";

arguments! {
    /// Plan before anything changes: read-only until you approve the plan.
    pub struct Plan {
        /// What to plan. Without it, only turn plan mode on; `off` turns it off.
        pub request: Vec<String>,
        #[command(flatten)]
        #[serde(flatten)]
        pub flags: SessionFlags,
    }

    /// Have the agent draft an AGENTS.md for this project.
    pub struct Init {
        /// What it should cover, or leave out.
        pub focus: Vec<String>,
        #[command(flatten)]
        #[serde(flatten)]
        pub flags: SessionFlags,
    }

    /// Have the agent review the current changes.
    pub struct Review {
        /// What to look at, or for: a branch, a path, a concern.
        pub focus: Vec<String>,
        #[command(flatten)]
        #[serde(flatten)]
        pub flags: SessionFlags,
    }
}

outputs! {
    pub struct Prompted {
        pub session_key: String,
        pub planning: bool,
        /// For the surface to send, as if it had been typed.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub message: Option<String>,
    }
}

impl Prompted {
    fn new(session: Session, message: Option<String>) -> Self {
        Self { session_key: session.key, planning: session.planning, message }
    }
}

impl Present for Prompted {
    fn view(&self) -> View {
        match self {
            Self { message: Some(_), .. } => View::Sections(Vec::new()),
            Self { planning: true, .. } => View::done("Plan mode is on: nothing changes until you approve a plan"),
            Self { planning: false, .. } => View::done("Plan mode is off"),
        }
    }

    fn action(&self) -> Option<Action> {
        self.message.clone().map(|message| Action::Say { session_key: self.session_key.clone(), message })
    }
}

async fn open(flags: SessionFlags, cx: &Context) -> Result<Session> {
    Chat { flags, ..Chat::default() }.run(cx).await.map(|opened| opened.session)
}

fn with_focus(prompt: &str, focus: &[String]) -> Option<String> {
    Some(format!("{prompt}\n{}", focus.join(" ")).trim().into())
}

impl Command for Plan {
    const SPEC: Spec = Spec::new("plan").prompts().private(&["request"]).shortcuts(&[("plan", IN_OPEN_CHAT)]);
    type Output = Prompted;

    async fn run(self, cx: &Context) -> Result<Prompted> {
        let request = self.request.join(" ");
        let is_off = request.trim() == "off";
        let message = Some(request).filter(|request| !is_off && !request.trim().is_empty());
        match self.flags.existing_session(cx)? {
            None if message.is_none() => {
                return Err(Error::invalid("there is nothing to plan, and no session to switch")
                    .hint("say what to plan, or name a session with --session"));
            }
            Some(session) if message.is_none() => {
                let flags = SessionFlags { session: Some(session.key.clone()), ..SessionFlags::default() };
                if let Some(switched) = cx.run_in_owner(&session, &Self { flags, ..self.clone() }).await? {
                    return Ok(switched);
                }
            }
            _ => {}
        }
        let session = cx.engine.set_planning(&open(self.flags, cx).await?, !is_off)?;
        cx.note("planning", if is_off { "off" } else { "on" });
        Ok(Prompted::new(session, message))
    }
}

impl Command for Init {
    const SPEC: Spec = Spec::new("init").prompts().private(&["focus"]).shortcuts(&[("init", IN_OPEN_CHAT)]);
    type Output = Prompted;

    async fn run(self, cx: &Context) -> Result<Prompted> {
        Ok(Prompted::new(open(self.flags, cx).await?, with_focus(INIT, &self.focus)))
    }
}

impl Command for Review {
    const SPEC: Spec = Spec::new("review").prompts().private(&["focus"]).shortcuts(&[("review", IN_OPEN_CHAT)]);
    type Output = Prompted;

    async fn run(self, cx: &Context) -> Result<Prompted> {
        Ok(Prompted::new(open(self.flags, cx).await?, with_focus(REVIEW, &self.focus)))
    }
}
