//! What we and the helper process tell each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::caches::Seed;
use super::settings::Tier;

/// The only argument of a helper process.
pub const HELPER_ARGUMENT: &str = "__sandbox-helper";

/// The descriptor on which commands can reach the engine. It is high, because scripts reuse the low ones.
pub const ENGINE_DESCRIPTOR: i32 = 199;

/// The first message to a helper. It answers with the Landlock ABI in use.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub tier: Tier,
    pub newest_landlock_abi: i32,
    /// Holds the engine's socket. The helper removes it when it ends.
    pub run_folder: PathBuf,
}

/// An answer from the helper, or why there is none.
pub type Reply<T> = Result<T, String>;

/// A request to the keeper. A new socket comes with it, on which it is served.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Start a cell, which reads a [`Plan`] and then [`Step`]s.
    Cell,
    /// Send back a listener on the sandbox's loopback.
    Listener,
    /// Send back an unconnected TCP socket of the sandbox's network.
    Socket { ipv6: bool },
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub rules: Option<Rules>,
    /// The program and arguments that a command's text is appended to.
    pub launcher: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    /// The pipe for the output comes with it, and in the background one each for errors and input. The answer is the
    /// exit code.
    Run { command: String, workdir: PathBuf, seeds: Vec<Seed>, in_background: bool },
    /// Signals the process group of the last command.
    Signal(i32),
}

/// All paths are real. In each set, a folder sorts before what it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub writable: BTreeSet<PathBuf>,
    /// Exceptions inside `writable`.
    pub read_only: BTreeSet<PathBuf>,
    /// The temp folder and the caches: writable even inside `read_only`.
    pub own: BTreeSet<PathBuf>,
    pub hidden: BTreeSet<PathBuf>,
    /// Hidden files that should read as empty.
    pub blank: BTreeSet<PathBuf>,
    /// Whether commands may use the host's network directly.
    pub network: bool,
}

impl Rules {
    pub fn allows_write(&self, path: &Path) -> bool {
        let under = |roots: &BTreeSet<PathBuf>| path.ancestors().any(|folder| roots.contains(folder));
        under(&self.own) || (under(&self.writable) && !under(&self.read_only))
    }

    /// The writable folders around `read_only` paths. Renaming one would carry such a path out from under its rule.
    pub fn pinned(&self) -> BTreeSet<&Path> {
        let around = self.read_only.iter().flat_map(|path| path.ancestors().skip(1));
        around.filter(|folder| self.allows_write(folder)).collect()
    }
}
