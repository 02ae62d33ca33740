//! The verbs that open a chat, and that see and set how it runs.

use super::Done;
use super::agent::SessionFlags;
use super::prelude::*;
use super::sessions::session_fields;
use crate::approvals::Mode;
use crate::engine::Permissions;
use crate::provider::Endpoint;
use crate::sandbox::Posture;
use crate::sessions::Session;
use crate::usage::{self, Totals};

arguments! {
    /// Start a chat in the workstation, or continue one.
    pub struct Chat {
        #[command(flatten)]
        #[serde(flatten)]
        pub flags: SessionFlags,
        /// Give the session this name.
        #[arg(long)]
        pub title: Option<String>,
        /// Changes nothing: every chat runs on its own engine.
        #[arg(long, hide = true)]
        pub standalone: bool,
        /// A program asked, and may use the key later, so the session stays even if nothing is said in it.
        #[arg(skip)]
        pub keep: bool,
    }

    /// Open a session in the workstation.
    pub struct Resume {
        /// A key, a name or the start of either.
        pub session: String,
    }

    /// Copy a session, to take it another way.
    pub struct Fork {
        /// A key, a name or the start of either.
        pub session: String,
        /// A name for the copy.
        #[arg(long)]
        pub name: Option<String>,
        /// Copy only up to this entry, by its id in `sessions show --json`.
        #[arg(long, value_name = "ID")]
        pub through: Option<i64>,
        /// Open the copy in the workstation.
        #[arg(long)]
        pub open: bool,
    }

    /// Give a session a fresh transcript. The old one is kept as a session of its own.
    pub struct Reset {
        /// The session: a key, a name or the start of either.
        #[arg(long)]
        pub key: String,
        /// Open it in the workstation afterwards.
        #[arg(long)]
        pub open: bool,
    }

    /// Show a session's model, permissions, context and cost.
    pub struct Status {
        /// A key, a name or the start of either.
        pub session: String,
    }

    /// Set how much a session may do unasked.
    pub struct SetMode {
        /// A key, a name or the start of either.
        pub session: String,
        /// Without one, the next mode in the cycle.
        pub mode: Option<Mode>,
    }

    /// Choose a session's model.
    pub struct SetModel {
        /// A key, a name or the start of either.
        pub session: String,
        /// Without one, the session returns to the configured model.
        pub model: Option<String>,
    }

    /// Set how this session's commands are confined, until agentos exits.
    pub struct SetPermissions {
        /// A key, a name or the start of either.
        pub session: String,
        /// Without one, show what holds now.
        pub permissions: Option<Permissions>,
    }

    /// Leave the workstation.
    pub struct Exit {}
}

outputs! {
    pub struct Opened {
        #[serde(flatten)]
        pub session: Session,
        /// After a reset, the session that holds the old transcript.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub previous_key: Option<String>,
        /// Whether the workstation is to open it.
        pub open: bool,
    }

    /// How a session's next turn would run.
    pub struct Standing {
        #[serde(flatten)]
        pub session: Session,
        #[serde(flatten)]
        pub totals: Totals,
        pub provider: Option<String>,
        pub next_model: Option<String>,
        pub posture: Option<Posture>,
        /// The workspace, with `~` for the home folder.
        pub place: String,
        /// Why no turn can run now.
        pub problem: Option<Error>,
    }

    pub struct Leaving {}
}

impl Opened {
    fn new(session: Session, open: bool) -> Self {
        Self { session, previous_key: None, open }
    }
}

impl Present for Opened {
    fn view(&self) -> View {
        match (&self.previous_key, &self.session.parent_key) {
            (Some(kept), _) => View::done(format!("Started afresh. The old transcript is kept as {kept}")),
            (None, Some(parent)) if !self.session.is_subagent() => {
                View::done(format!("{} is a fork of {parent}", self.session.key))
            }
            (None, _) => View::Sections(Vec::new()),
        }
    }

    fn action(&self) -> Option<Action> {
        self.open.then(|| Action::OpenChat { session_key: self.session.key.clone() })
    }
}

impl Command for Chat {
    const SPEC: Spec = Spec::new("chat").shortcuts(&[("new", "--title={text}")]);
    type Output = Opened;

    fn gather(&mut self, console: &dyn Console) -> Result<()> {
        self.keep = console.is_program();
        Ok(())
    }

    async fn run(self, cx: &Context) -> Result<Opened> {
        let (flags, sessions) = (self.flags, cx.engine.sessions()?);
        let existing = flags.existing_session(cx)?;
        let (workspace, grants) = (flags.folder(existing.as_ref(), cx)?, flags.grants(cx)?);
        let mut session = existing.map_or_else(|| sessions.create(&workspace), Ok)?;
        session = sessions.adjust(session, &workspace, flags.mode)?;
        if flags.plan {
            session = cx.engine.set_planning(&session, true)?;
        }
        if let Some(title) = self.title {
            session = sessions.rename(&session, &title)?;
        }
        if let Some(model) = flags.model {
            session = sessions.pin_model(&session, Some(&model))?;
        }
        if !self.keep || !grants.is_empty() || flags.permissions.is_some() {
            cx.engine.live(&session)?.widen(&grants, flags.permissions);
        }
        Ok(Opened::new(session, true))
    }
}

impl Command for Resume {
    const SPEC: Spec = Spec::new("sessions resume").reads().shortcuts(&[("resume", "-- {text}")]);
    type Output = Opened;

    async fn run(self, cx: &Context) -> Result<Opened> {
        Ok(Opened::new(cx.session(&self.session)?, true))
    }
}

impl Command for Fork {
    const SPEC: Spec = Spec::new("sessions fork").shortcuts(&[("fork", "{session} --open --name={text}")]);
    type Output = Opened;

    async fn run(self, cx: &Context) -> Result<Opened> {
        let sessions = cx.engine.sessions()?;
        let fork = sessions.fork(&cx.session(&self.session)?, self.through)?;
        Ok(Opened::new(sessions.rename(&fork, &self.name.unwrap_or_default())?, self.open))
    }
}

impl Command for Reset {
    const SPEC: Spec =
        Spec::new("reset").shortcuts(&[("reset", "--key={session} --open"), ("clear", "--key={session} --open")]);
    type Output = Opened;

    async fn run(self, cx: &Context) -> Result<Opened> {
        let session = cx.session(&self.key)?;
        let kept = cx
            .engine
            .sessions()?
            .reset(&session, |db, from, to| {
                crate::checkpoint::hand_over(db, from, to)
                    .and_then(|()| crate::tasks::artifact::hand_over(db, from, to))
            })
            .map_err(|error| match error.code {
                Code::Conflict => Error { code: Code::Refused, ..error },
                _ => error,
            })?;
        cx.engine
            .store()?
            .write(|db| usage::add_to_totals(db, &session.key, &Default::default(), Default::default()))?;
        Ok(Opened { previous_key: kept.map(|kept| kept.key), ..Opened::new(cx.session(&session.key)?, self.open) })
    }
}

impl Standing {
    fn of(session: Session, cx: &Context) -> Result<Self> {
        let totals = cx.engine.store()?.read(|db| usage::totals(db, &session.key))?;
        let chosen = cx.engine.live_if_any(&session.key).and_then(|live| live.permissions());
        let config = cx.engine.config(Some(&session.workspace));
        let config = config.as_ref().map_err(Clone::clone);
        let posture = config.clone().and_then(|config| config.settings.posture(chosen));
        let endpoint = config
            .and_then(|config| Endpoint::resolve(&config.settings.llm, &config.env, session.pinned_model.as_deref()));
        Ok(Self {
            provider: endpoint.as_ref().ok().map(|endpoint| endpoint.provider.clone()),
            next_model: endpoint.as_ref().ok().map(|endpoint| endpoint.model.clone()),
            posture: posture.as_ref().ok().copied(),
            problem: posture.err().or(endpoint.err()),
            place: cx.engine.folders().abbreviate(&session.workspace),
            session,
            totals,
        })
    }
}

impl Present for Standing {
    fn view(&self) -> View {
        let mut fields = session_fields(&self.session, &self.totals);
        let model = self
            .next_model
            .as_ref()
            .zip(self.provider.as_ref())
            .map(|(model, provider)| format!("{model} on {provider}"));
        fields.retain(|(label, _)| label != "Model");
        fields.extend(model.map(|model| ("Model".into(), model)));
        fields.extend(self.posture.map(|posture| ("Sandbox".into(), super::sandbox::describe(posture).into())));
        View::Sections([View::Fields(fields)].into_iter().chain(self.problem.iter().map(View::error)).collect())
    }
}

impl Command for Status {
    const SPEC: Spec =
        Spec::new("sessions status").reads().for_agent().shortcuts(&[("status", "{session}"), ("cost", "{session}")]);
    type Output = Standing;

    async fn run(self, cx: &Context) -> Result<Standing> {
        Standing::of(cx.session(&self.session)?, cx)
    }
}

impl Command for SetMode {
    const SPEC: Spec = Spec::new("sessions mode").shortcuts(&[("mode", "{session} {args}")]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let session = cx.session(&self.session)?;
        if let Some(done) = cx.run_in_owner(&session, &self).await? {
            return Ok(done);
        }
        let mode = self.mode.unwrap_or(session.mode.next());
        cx.engine.sessions()?.set_mode(&session, mode)?;
        cx.engine.live_if_any(&session.key).inspect(|live| live.gate.set_mode(mode));
        Done::new(format!("The mode is {mode}"))
    }
}

impl Command for SetModel {
    const SPEC: Spec = Spec::new("sessions model").shortcuts(&[("use", "{session} {args}")]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let model = self.model.as_deref().map(str::trim).filter(|model| !model.is_empty());
        cx.engine.sessions()?.pin_model(&cx.session(&self.session)?, model)?;
        Done::new(format!("This session uses {}", model.unwrap_or("the configured model")))
    }
}

impl Command for SetPermissions {
    const SPEC: Spec =
        Spec::new("sessions permissions").screen_only().shortcuts(&[("permissions", "{session} {args}")]);
    type Output = Done;

    async fn run(self, cx: &Context) -> Result<Done> {
        let session = cx.session(&self.session)?;
        let live = cx.engine.live(&session)?;
        live.widen(&[], self.permissions);
        let posture = cx.engine.config(None)?.settings.posture(live.permissions())?;
        let when = if session.status == crate::sessions::Status::Running { ", from the next turn" } else { "" };
        Done::new(format!("Sandbox {}{when}", super::sandbox::describe(posture)))
    }
}

impl Present for Leaving {
    fn view(&self) -> View {
        View::Sections(Vec::new())
    }

    fn action(&self) -> Option<Action> {
        Some(Action::Quit)
    }
}

impl Command for Exit {
    const SPEC: Spec = Spec::new("exit").reads().screen_only().shortcuts(&[("exit", ""), ("quit", "")]);
    type Output = Leaving;

    async fn run(self, _: &Context) -> Result<Leaving> {
        Ok(Leaving {})
    }
}
