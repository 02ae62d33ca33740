//! All that it takes to reach one server, and the errors that name it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::{McpSettings, ServerSettings};
use crate::config::Secrets;
use crate::error::{Code, Error};
use crate::folders::Folders;
use crate::sandbox::{Policy, inherited_variables};
use crate::text::{head, plain};

/// What a server needs beyond a command's variables, to reach the desktop and containers.
const HOST_VARIABLES: [&str; 5] = ["HOME", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "DOCKER_HOST"];
const LONGEST_CAUSE: usize = 3000;

#[derive(Clone)]
pub struct Launch {
    pub settings: ServerSettings,
    pub(super) folders: Folders,
    /// Where its command runs.
    pub(super) folder: PathBuf,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) connect_timeout: Duration,
    pub(super) secrets: Secrets,
}

impl Launch {
    pub fn new(settings: &ServerSettings, all: &McpSettings, policy: &Policy, secrets: Secrets) -> Self {
        let folders = policy.folders.clone();
        // Not the workspace unless asked: `npx` and `python -m` run code from their folder, and the agent writes there.
        let folder =
            settings.cwd.as_ref().map_or(folders.home.clone(), |cwd| policy.workspace.join(folders.expand(cwd)));
        let mut variables = inherited_variables(policy);
        variables.extend(HOST_VARIABLES.into_iter().filter_map(|name| Some((name.into(), std::env::var(name).ok()?))));
        variables.extend(settings.env.clone());
        let connect_timeout = Duration::from_secs(all.connect_timeout_seconds);
        Self { settings: settings.clone(), folders, folder, variables, connect_timeout, secrets }
    }

    /// Whether a server that was started from `other` can serve for this one.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        (&self.settings, &self.folder) == (&other.settings, &other.folder)
    }

    /// `what` completes "the MCP server NAME …", and quotes the server only after its first line.
    pub(super) fn failure(&self, what: impl AsRef<str>) -> Error {
        let (name, what) = (&self.settings.name, self.secrets.mask(what.as_ref()));
        Error::new(Code::McpServer, format!("the MCP server `{name}` {}", plain(head(&what, LONGEST_CAUSE))))
            .hint(format!("check its settings, then run `agentos mcp doctor {name}`"))
    }

    pub(super) fn needs_login(&self, what: &str) -> Error {
        let name = &self.settings.name;
        let hint = match self.settings.unattended_issuer() {
            Some(_) => format!("the next call gets a new token; if that fails too, run `agentos mcp doctor {name}`"),
            None => format!("run `agentos mcp login {name}`, or give it a key in `headers`"),
        };
        Error { code: Code::McpLogin, ..self.failure(what) }.hint(hint)
    }
}

/// An error and those behind it.
pub(super) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}
