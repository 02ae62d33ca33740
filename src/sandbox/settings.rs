//! The `[sandbox]` section of the config file.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxSettings {
    /// Run the agent's commands in the sandbox. Without it, every command asks.
    pub sandbox: bool,
    /// The strongest kind of sandbox to use. A machine that lacks it gets the next one down.
    pub backend: Backend,
    /// More paths that the agent may read. Naming a credential store here opens it.
    pub extra_ro_mounts: Vec<PathBuf>,
    /// More paths that the agent may write.
    pub extra_rw_mounts: Vec<PathBuf>,
    /// Hosts that commands may reach without asking: `example.com`, `*.example.com` or `127.0.0.1:4873`.
    pub allow_hosts: Vec<String>,
    /// More environment variables for commands to inherit. A name may end in `*`.
    pub pass_env: Vec<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        let (backend, extra_ro_mounts, extra_rw_mounts, allow_hosts, pass_env) = Default::default();
        Self { sandbox: true, backend, extra_ro_mounts, extra_rw_mounts, allow_hosts, pass_env }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Auto,
    Namespaces,
    Landlock,
    Seatbelt,
    None,
}

/// The kind of sandbox that is really in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Namespaces,
    Landlock,
    Seatbelt,
    None,
}

impl Backend {
    /// The sandboxes to try, strongest first.
    pub(super) fn tiers(self) -> &'static [Tier] {
        match self {
            Self::None => &[],
            _ if cfg!(target_os = "macos") => &[Tier::Seatbelt],
            Self::Landlock => &[Tier::Landlock],
            _ => &[Tier::Namespaces, Tier::Landlock],
        }
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The Landlock ABI that first controls each thing.
pub mod abi {
    /// Before it, Landlock refuses every rename between folders, which no build survives.
    pub const RENAME: i32 = 2;
    #[cfg(target_os = "linux")]
    pub const TRUNCATE: i32 = 3;
    /// Signals and abstract sockets.
    pub const SCOPES: i32 = 6;
    pub const UNIX_SOCKETS: i32 = 9;
}
