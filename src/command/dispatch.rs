//! The one way in. It checks authority and audits each change, so that no surface can skip either.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;

use super::agent_tool::AgentosTool;
use super::registry::{self, Verb};
use super::{Access, Command, Spec, rpc};
use crate::config::{conceal_url, name_part};
use crate::engine::{self, Caller, Commands, Engine, Event};
use crate::error::{Code, Error, Result};
use crate::folders::Folders;
use crate::sessions::Session;
use crate::sync::lock;
use crate::tools::AnyTool;
use crate::{audit, text};

const AUDITED_TEXT_LIMIT: usize = 2000;

/// A command on its way to an engine, in this process or another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub method: String,
    #[serde(default)]
    pub params: Value,
    /// The caller has agreed to whatever the command would ask to confirm.
    #[serde(default)]
    pub confirmed: bool,
    /// The folder that the caller is in, when that is not the engine's own.
    #[serde(default)]
    pub cwd: Option<PathBuf>,
}

impl Call {
    pub fn new<C: Command>(command: &C) -> Result<Self> {
        let params = serde_json::to_value(command).map_err(|cause| Error::invalid(cause.to_string()))?;
        Ok(Self { method: C::SPEC.method(), params, confirmed: false, cwd: None })
    }

    /// The same call, for all that came after `cursor`.
    pub fn after(mut self, cursor: &str) -> Self {
        if let Some(params) = self.params.as_object_mut() {
            params.extend([("after".into(), cursor.into()), ("limit".into(), Value::Null)]);
        }
        self
    }
}

/// What a command returned, as the JSON that `--json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output(Box<RawValue>);

impl Output {
    pub(super) fn new(output: &impl Serialize) -> Result<Self> {
        serde_json::value::to_raw_value(output).map(Self).map_err(Error::internal)
    }

    pub fn json(&self) -> &str {
        self.0.get()
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(self.json()).map_err(Error::internal)
    }
}

/// What a surface holds: commands in, events out.
#[derive(Clone)]
pub struct Client {
    engine: Engine,
    caller: Caller,
}

impl Client {
    pub fn new(engine: Engine, caller: Caller) -> Self {
        Self { engine, caller }
    }

    /// `subscriber` must not block. It is dropped once it returns false.
    pub fn subscribe(&self, subscriber: impl FnMut(Event) -> bool + Send + 'static) {
        self.engine.events().subscribe(subscriber);
    }

    pub async fn call<C: Command>(&self, command: &C) -> Result<C::Output> {
        self.send(Call::new(command)?).await?.decode()
    }

    /// Runs `call` as a task of its own. The engine's shutdown waits for a change, but a read ends with `unwanted`.
    pub fn spawn(&self, call: Call, unwanted: CancellationToken, then: impl FnOnce(Result<Output>) + Send + 'static) {
        let (client, only_reads) =
            (self.clone(), registry::by_method(&call.method).is_ok_and(|verb| !verb.spec.audited));
        self.engine.tasks().spawn(async move {
            tokio::select! {
                biased;
                output = client.send(call) => then(output),
                () = unwanted.cancelled(), if only_reads => {}
            }
        });
    }

    pub async fn send(&self, call: Call) -> Result<Output> {
        let _working = self.engine.tasks().token();
        let verb = registry::by_method(&call.method)?;
        let outcome = self.run_on_record(verb, call).await;
        if let Some(error) = outcome.as_ref().err().filter(|error| error.code.exit_status() == 1) {
            tracing::error!(command = verb.spec.path, code = %error.code, "{}", error.message);
        }
        outcome
    }

    async fn run_on_record(&self, verb: &Verb, Call { params, confirmed, cwd, .. }: Call) -> Result<Output> {
        let (spec, allowed) = (&verb.spec, self.authorize(&verb.spec));
        let begin =
            || audit::begin(&self.engine.store()?, &self.caller.to_string(), spec.path, &audited(spec, &params));
        let pending = (spec.audited || allowed.is_err()).then(begin).transpose()?;
        let notes = Arc::default();
        let cx = Context {
            engine: self.engine.clone(),
            caller: self.caller.clone(),
            confirmed,
            cwd,
            notes: Arc::clone(&notes),
        };
        let outcome = match allowed {
            Ok(()) => (verb.run)(cx, params).await,
            Err(forbidden) => Err(forbidden),
        };
        let failure = outcome.as_ref().err().map(|error| error.code);
        // The change is made, so a failure to note that must not be reported as its own.
        if let Some(Err(error)) = pending.map(|row| row.finish(&self.engine.store()?, failure, &lock(&notes))) {
            self.engine
                .warn(format!("the outcome of `{}` is missing from the audit trail: {}", spec.path, error.message));
        }
        outcome
    }

    fn authorize(&self, spec: &Spec) -> Result<()> {
        if self.caller == Caller::Operator || spec.access == Access::Agent {
            return Ok(());
        }
        Err(Error::new(Code::Forbidden, format!("`{}` is for the operator only", spec.path))
            .hint("ask the user to run it; `agentos help` lists what the agent may run"))
    }
}

/// The arguments that were given, without the private ones and cut to a sensible length.
fn audited(spec: &Spec, params: &Value) -> Map<String, Value> {
    let shown = |(name, value): (&String, &Value)| {
        let shown = match value {
            _ if spec.private.contains(&name.as_str()) || spec.secrets.contains(&name.as_str()) => return None,
            Value::Null | Value::Bool(false) => return None,
            Value::Array(items) if items.is_empty() => return None,
            Value::String(text) if spec.name == Some(name) => name_part(text).into(),
            Value::String(text) => text::head(&conceal_url(text), AUDITED_TEXT_LIMIT).into(),
            other => other.clone(),
        };
        Some((name.clone(), shown))
    };
    params.as_object().into_iter().flatten().filter_map(shown).collect()
}

/// What a running command has.
pub struct Context {
    pub engine: Engine,
    pub caller: Caller,
    confirmed: bool,
    cwd: Option<PathBuf>,
    notes: Arc<Mutex<Map<String, Value>>>,
}

impl Context {
    /// Adds to the audit row what the arguments alone do not say.
    pub fn note(&self, name: &str, text: &str) {
        lock(&self.notes).insert(name.into(), text::head(text, AUDITED_TEXT_LIMIT).into());
    }

    /// Fails with the question, which a surface with a person at it asks before it sends the call again.
    pub fn confirm(&self, question: String) -> Result<()> {
        if self.confirmed {
            Ok(())
        } else {
            Err(Error::new(Code::ConfirmationRequired, question).hint("pass -y to confirm"))
        }
    }

    /// The workspace that the caller is confined to, if it is.
    pub fn scope(&self) -> Option<&Path> {
        match &self.caller {
            Caller::Operator => None,
            Caller::Agent { workspace, .. } => Some(workspace),
        }
    }

    /// A path as the caller means it.
    pub fn path(&self, typed: &Path) -> PathBuf {
        self.cwd.as_deref().unwrap_or(Path::new("")).join(self.engine.folders().expand(typed))
    }

    /// The workspace that was named, or else the caller's folder. The agent always gets its own.
    pub fn workspace(&self, named: Option<&Path>) -> Result<PathBuf> {
        let named = || self.path(named.unwrap_or(Path::new(".")));
        engine::real_folder(&self.scope().map_or_else(named, Into::into))
    }

    /// A session by key, name or prefix, among those that the caller may see.
    pub fn session(&self, typed: &str) -> Result<Session> {
        self.engine.sessions()?.find(typed, self.scope()).inspect(|session| self.note("session", &session.key))
    }

    /// Runs `command` in the process whose turn `session` is running, when that is another one.
    pub async fn run_in_owner<C: Command>(&self, session: &Session, command: &C) -> Result<Option<C::Output>> {
        let owner = session.owner.as_deref().filter(|owner| !self.engine.is_listening_as(owner));
        let is_running = || self.engine.sessions()?.is_running(session);
        let Some(owner) = owner.filter(|_| self.caller == Caller::Operator) else { return Ok(None) };
        if !is_running()? {
            return Ok(None);
        }
        match self.run_in(owner, command).await {
            // The turn ended and its process left while the call was on its way.
            Err(_) if !is_running()? => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Runs `command` as the operator, in the engine that listens as `owner`.
    pub async fn run_in<C: Command>(&self, owner: &str, command: &C) -> Result<C::Output> {
        rpc::send(engine::socket::connect(self.engine.folders(), owner).await?, &Call::new(command)?).await?.decode()
    }
}

/// An engine that can reach the commands.
pub fn start_engine(folders: Folders) -> Engine {
    Engine::new(folders, &Registry)
}

struct Registry;

impl Commands for Registry {
    fn serve(&self, engine: Engine, caller: Caller, stream: UnixStream) -> BoxFuture<'static, ()> {
        let tasks = engine.tasks().clone();
        Box::pin(rpc::serve(Client::new(engine, caller), tasks, stream))
    }

    fn tool(&self, engine: Engine, caller: Caller) -> Box<dyn AnyTool> {
        Box::new(AgentosTool(Client::new(engine, caller)))
    }
}
