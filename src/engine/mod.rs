//! The embedded engine. It builds each feature on first use, carries events, and runs turns.

mod context;
mod errand;
mod events;
mod lineage;
mod live;
mod mcp;
mod plan;
mod questions;
mod safeguards;
mod settings;
pub mod socket;
mod subagents;
mod tasks;
mod turn;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use events::{Event, Events};
use futures_util::future::BoxFuture;
pub use lineage::Lineage;
pub use live::Live;
pub use settings::{Beside, Config, Notify, Permissions, ScreenSettings, Settings};
use tokio::net::UnixStream;
use tokio_util::task::TaskTracker;
pub use turn::TurnRequest;

use crate::config::workspace::WorkspaceFile;
use crate::config::{self, Env, Secrets};
use crate::error::{Code, Error, IoContext, Result};
use crate::folders::Folders;
use crate::sandbox::Policy;
use crate::sessions::Sessions;
use crate::store::Store;
use crate::sync::lock;
use crate::tasks::process::Supervisor;
use crate::tools::AnyTool;
use crate::{logging, provider};

/// Who a command runs for.
#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    /// A person at our CLI or TUI, or a process that can open the data folder.
    Operator,
    /// The model, through its `agentos` tool or its shell.
    Agent { session_key: String, workspace: PathBuf },
}

impl std::fmt::Display for Caller {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Operator => f.write_str("operator"),
            Self::Agent { session_key, .. } => f.write_str(session_key),
        }
    }
}

/// The way up to the command layer.
pub trait Commands: Send + Sync {
    /// Answers the commands that arrive on `stream`.
    fn serve(&self, engine: Engine, caller: Caller, stream: UnixStream) -> BoxFuture<'static, ()>;
    /// The tool through which the model runs commands.
    fn tool(&self, engine: Engine, caller: Caller) -> Box<dyn AnyTool>;
}

#[derive(Clone)]
pub struct Engine(Arc<Parts>);

struct Parts {
    folders: Folders,
    commands: &'static dyn Commands,
    events: Arc<Events>,
    models: provider::Client,
    mcp: crate::mcp::Pool,
    store: Mutex<Option<Store>>,
    socket: Mutex<Option<socket::Listening>>,
    live: Mutex<HashMap<String, Arc<Live>>>,
    warned: Mutex<HashSet<String>>,
    /// Work that must end before the process does.
    tasks: TaskTracker,
    processes: Arc<Supervisor>,
}

impl Engine {
    /// Touches nothing: every part starts when it is first used.
    pub fn new(folders: Folders, commands: &'static dyn Commands) -> Self {
        let (events, models, mcp, store, socket, live, warned, tasks) = Default::default();
        Self(Arc::new(Parts {
            folders,
            commands,
            events,
            models,
            mcp,
            store,
            socket,
            live,
            warned,
            tasks,
            processes: Arc::default(),
        }))
    }

    pub fn folders(&self) -> &Folders {
        &self.0.folders
    }

    pub fn events(&self) -> &Events {
        &self.0.events
    }

    pub fn models(&self) -> &provider::Client {
        &self.0.models
    }

    pub fn tasks(&self) -> &TaskTracker {
        &self.0.tasks
    }

    pub fn store(&self) -> Result<Store> {
        let mut slot = lock(&self.0.store);
        if let Some(store) = &*slot {
            return Ok(store.clone());
        }
        let data = &self.0.folders.data;
        let store = slot.insert(Store::open(data)?).clone();
        if crate::store::is_networked(data) {
            let advice = "set XDG_DATA_HOME to a local disk for speed";
            self.warn(format!(
                "{} is on a network file system, so a slower journal is in use; {advice}",
                data.display()
            ));
        }
        Ok(store)
    }

    pub fn sessions(&self) -> Result<Sessions> {
        Ok(Sessions::new(self.store()?, &self.0.folders.data))
    }

    /// Read afresh each time, so that a change applies at once. A trusted workspace's own file is laid over it.
    pub fn config(&self, workspace: Option<&Path>) -> Result<Config> {
        let Folders { config_file, .. } = &self.0.folders;
        // After a typo in --config, the defaults could send the work to another provider.
        if self.0.folders.has_named_config() && !config_file.exists() {
            return Err(Error::new(Code::NotFound, format!("there is no config file {}", config_file.display()))
                .hint("check the path after --config; `agentos config set` with it creates the file"));
        }
        let env = Env::load(&self.0.folders)?;
        let mut overrides = Vec::new();
        if let Some(file) = workspace.map(WorkspaceFile::find).transpose().unwrap_or_default().flatten() {
            let path = file.path.display();
            if file.is_trusted(&self.store()?)? {
                let found = file.overrides::<Settings>()?;
                found.refused.iter().for_each(|key| self.warn(format!("{path}: a workspace cannot set `{key}`")));
                overrides = found.allowed;
            } else {
                self.warn(format!(
                    "{path} is new or has changed, so it is ignored; read it, then run `agentos workspace trust`"
                ));
            }
        }
        let loaded = config::load::<Settings>(config_file, &env, overrides)?;
        logging::configure(loaded.settings.log_level, loaded.settings.observability.log_retention_days);
        loaded.warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(Config { settings: loaded.settings, env })
    }

    /// For masking in work that broken settings must not stop.
    pub fn secrets(&self) -> Secrets {
        let from_env = |_| Secrets::new(Env::load(&self.0.folders).unwrap_or_default().secrets());
        self.config(None).map_or_else(from_env, |config| config.secrets())
    }

    pub fn policy(&self, settings: &Settings, workspace: &Path, chosen: Option<Permissions>) -> Result<Policy> {
        Policy::new(settings.posture(chosen)?, workspace.into(), self.0.folders.clone())
            .with_settings(&settings.sandbox)
            .with_write_deny_globs(&settings.tools.workspace_write_deny_globs)
    }

    /// Each warning is given once.
    pub fn warn(&self, message: String) {
        if lock(&self.0.warned).insert(message.clone()) {
            tracing::warn!("{message}");
            self.0.events.publish(Event::Warning { message });
        }
    }

    /// Interrupts every turn.
    pub fn interrupt(&self) {
        lock(&self.0.live).values().for_each(|live| drop(live.interrupt()));
    }

    /// Stops every turn, waits until each is stored, and releases what this process holds.
    pub async fn shut_down(&self) {
        self.interrupt();
        self.0.tasks.close();
        tokio::join!(self.0.tasks.wait(), self.0.mcp.shut_down());
        self.0.processes.stop_all().await;
        lock(&self.0.socket).take();
        let live = std::mem::take(&mut *lock(&self.0.live));
        for key in live.keys() {
            if let Err(error) = self.sessions().and_then(|sessions| sessions.discard_if_unused(key)) {
                tracing::warn!("cannot tidy an empty session: {}", error.message);
            }
        }
    }
}

/// The real path of a folder that a person named.
pub fn real_folder(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().cannot("open the folder", path.display())?;
    if !real.is_dir() || real.to_str().is_none() {
        let message = format!("{} is not a folder with a UTF-8 name", path.display());
        return Err(Error::new(Code::InvalidArgument, message).hint("name a folder"));
    }
    Ok(real)
}

/// This program, for running it again as the sandbox helper.
pub fn own_binary() -> Result<PathBuf> {
    std::env::current_exe().cannot("find", "the agentos binary")
}
