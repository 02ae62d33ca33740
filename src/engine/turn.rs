//! Puts together what a turn needs, runs it under the session's lock, and stores how it ended.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::live::Running;
use super::{Caller, Config, Engine, Lineage, Permissions, Settings, plan};
use crate::agent::{AnswerSchema, Budget, Options, Report, Turn, TurnEvent};
use crate::approvals::{Grant, Mode};
use crate::error::{Code, Error, Result};
use crate::provider::Endpoint;
use crate::sessions::{Body, Prompt, Session, Status, transcript};
use crate::sync::lock;
use crate::tasks::artifact;
use crate::tools::{self, ApplyPatch, SessionSearch, ToolContext, Toolbox};

#[derive(Default)]
pub struct TurnRequest {
    /// `None` starts a new session.
    pub session: Option<Session>,
    /// A real path.
    pub workspace: PathBuf,
    pub prompt: Prompt,
    pub model: Option<String>,
    pub mode: Option<Mode>,
    /// Turn plan mode on first.
    pub plan: bool,
    /// The turn whose subagent this one is.
    pub parent: Option<Arc<Lineage>>,
    pub permissions: Option<Permissions>,
    pub grants: Vec<Grant>,
    pub strict_reads: bool,
    pub timeout: Option<Duration>,
    pub max_steps: Option<u32>,
    pub dry_run: bool,
    /// Someone is there to answer approvals.
    pub attended: bool,
    /// Streamed text cannot be taken back.
    pub output_is_final: bool,
    /// The answer must be JSON that is valid under this.
    pub schema: Option<AnswerSchema>,
}

impl Engine {
    pub async fn run_turn(&self, mut request: TurnRequest) -> Result<Report> {
        if self.0.tasks.is_closed() {
            return Err(Error::interrupted());
        }
        let config = self.config(Some(request.parent.as_deref().map_or(&*request.workspace, Lineage::workspace)))?;
        let pinned = request.session.as_ref().and_then(|session| session.pinned_model.as_deref());
        let endpoint = Endpoint::resolve(&config.settings.llm, &config.env, request.model.as_deref().or(pinned))?;

        let (store, sessions) = (self.store()?, self.sessions()?);
        let session = request.session.take().map_or_else(|| sessions.create(&request.workspace), Ok)?;
        let turn_lock = sessions.lock(&session)?;
        let session = sessions.adjust(session, &request.workspace, request.mode)?;
        let session = if request.plan { self.set_planning(&session, true)? } else { session };
        request.prompt.attachments.extend(session.planning.then(plan::reminder));
        let lineage = Lineage::new(&session, &request);
        let running = Running {
            cancel: lineage.cancel.clone(),
            lineage: lineage.clone(),
            ended: CancellationToken::new(),
            attended: request.attended,
            steering: Arc::default(),
        };
        let _announce_end = running.ended.clone().drop_guard();
        self.notice_lost_processes(Some(&session)).await?;
        let cx = self.tool_context(&session, &config, &request, &running)?;
        let model = self.model_info(&endpoint, &config)?;
        let profile = config.settings.tools.profile;
        let built_in = self.tools(&session, &config)?;

        let prompt = std::mem::take(&mut request.prompt).masked(&cx.secrets);
        let hooks = self.admit(&session, &config, &cx, &prompt).await?;
        let (session, entry) = sessions.begin_turn(&session, &self.listen()?, &endpoint.model, prompt)?;
        let safeguards = self.safeguards(&lineage, &config, &cx, &entry, hooks)?;
        let questions = self.live(&session)?.questions.clone();
        *lock(&questions.turn) = Some(running.clone());
        let emit = |event| lineage.publish(self, event);
        emit(TurnEvent::TurnStarted { session: session.clone() });
        let began = entry.at;
        emit(TurnEvent::Entry { entry });

        // After the turn is announced, so that the wait for a server is seen and can be interrupted.
        let mcp = cx.cancel.run_until_cancelled(self.mcp_tools(profile, &config, &session.workspace)).await;
        let tools = mcp.unwrap_or_default().join(built_in).within(profile);
        let options = options(&config, &request);
        let (client, endpoint) = (self.models(), &endpoint);
        let turn = Turn {
            store: &store,
            session: &session,
            client,
            endpoint,
            model,
            tools,
            cx,
            options,
            safeguards,
            schema: request.schema.as_ref(),
            steering: &running.steering,
            emit: &emit,
        };
        let mut report =
            Report { session_key: session.key.clone(), model: endpoint.model.clone(), ..Report::default() };
        let outcome = within(request.timeout, &turn.cx.cancel, turn.run(&mut report)).await;
        turn.finish(&outcome, &report).await;

        *lock(&questions.turn) = None;
        report.usage.add(&lineage.spent_below());
        let ended = self.store_ending(&session, outcome.as_ref().err());
        drop(turn_lock);
        emit(TurnEvent::TurnEnded {
            session: ended.clone().unwrap_or(Session { status: Status::Failed, ..session.clone() }),
        });
        match outcome.and(ended) {
            Ok(_) => Ok(Report { artifacts: artifact::since(&store, &session, began)?, ..report }),
            Err(error) => Err(error.detail("sessionKey", report.session_key).detail("text", report.text)),
        }
    }

    fn tool_context(
        &self,
        session: &Session,
        config: &Config,
        request: &TurnRequest,
        running: &Running,
    ) -> Result<ToolContext> {
        let live = self.live(session)?;
        live.gate.set_mode(session.mode);
        live.gate.set_planning(session.planning);
        live.widen(&request.grants, request.permissions);
        let mut policy = self.policy(&config.settings, &session.workspace, live.permissions())?;
        policy.strict_reads = request.strict_reads;
        Ok(ToolContext {
            policy: Arc::new(policy),
            gate: live.gate.clone(),
            shell: live.shell.clone(),
            seen: live.seen.clone(),
            secrets: Arc::new(config.secrets()),
            cancel: running.cancel.clone(),
            live: Default::default(),
            output_limit: tools::OUTPUT_LIMIT,
        })
    }

    pub(super) fn tools(&self, session: &Session, config: &Config) -> Result<Toolbox> {
        if !config.settings.tools.enabled {
            return Ok(Toolbox::default());
        }
        let caller = Caller::Agent { session_key: session.key.clone(), workspace: session.workspace.clone() };
        let offered = tools::core().into_iter().chain([self.0.commands.tool(self.clone(), caller)]);
        let history = SessionSearch { sessions: self.sessions()?, own: session.clone() };
        let own: [Box<dyn tools::AnyTool>; 2] = [Box::new(ApplyPatch), Box::new(history)];
        let own = own.into_iter().chain(self.tasks_of(session)?.tools());
        let deferred = own.chain(self.teamwork_tools(session, config)).chain(config.web().tools());
        Ok(Toolbox::new(offered.chain(self.plan_tool(session)).collect(), deferred.collect()))
    }

    fn store_ending(&self, session: &Session, failure: Option<&Error>) -> Result<Session> {
        let status = Status::after(failure);
        tracing::info!(session = session.key, model = session.model, %status, "turn ended");
        if let Some(error) = failure {
            let entry = self.store()?.write(|db| transcript::append(db, session.id, Body::Failure(error.clone())))?;
            self.0.events.publish_turn(&session.key, TurnEvent::Entry { entry });
        }
        self.sessions()?.end_turn(session, status)
    }
}

fn options(Config { settings, .. }: &Config, request: &TurnRequest) -> Options {
    Options {
        max_steps: request.max_steps.unwrap_or(settings.agent_max_iterations),
        parallel_calls: settings.tools.parallel_calls,
        instructions: instruction_budget(settings),
        compaction: settings.compaction,
        dry_run: request.dry_run,
        output_is_final: request.output_is_final && request.schema.is_none(),
    }
}

pub(super) fn instruction_budget(settings: &Settings) -> Budget {
    Budget { per_file: settings.bootstrap_max_chars, total: settings.bootstrap_total_max_chars }
}

/// Past the limit the turn is interrupted rather than dropped, so that it stores what it has.
async fn within(
    limit: Option<Duration>,
    cancel: &CancellationToken,
    turn: impl Future<Output = Result<()>>,
) -> Result<()> {
    let Some(limit) = limit else { return turn.await };
    let mut turn = std::pin::pin!(turn);
    if let Ok(outcome) = tokio::time::timeout(limit, &mut turn).await {
        return outcome;
    }
    cancel.cancel();
    turn.await.map_err(|_| {
        Error::new(Code::Timeout, format!("stopped at the time limit of {limit:?}"))
            .hint("continue the session to go on, or raise --timeout")
    })
}
