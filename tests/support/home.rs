//! A user's machine in a temp folder, and the real binary run on it. It needs `model.rs` as its sibling module `model`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::model::MockModel;

pub struct Home {
    /// The real path of `_temp`, which holds `home`, `agentos` and `work`.
    base: PathBuf,
    root: PathBuf,
    variables: Vec<(OsString, OsString)>,
    /// Bound but not listening, so the port stays ours and refuses every connection.
    dead: TcpSocket,
    _temp: TempDir,
}

/// How a run ended. `status` is `None` when a signal ended it.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    /// No model is set up.
    pub fn new() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let base = temp.path().canonicalize().unwrap();
        let dead = TcpSocket::new_v4().unwrap();
        dead.bind(([127, 0, 0, 1], 0).into()).unwrap();
        ["home", "work"].iter().for_each(|name| fs::create_dir(base.join(name)).unwrap());
        let home = Self { root: base.join("agentos"), base, variables: Vec::new(), dead, _temp: temp };
        home.configure("");
        home
    }

    /// Uses `model`, and retries nothing.
    pub fn with_model(model: &MockModel) -> Self {
        let home = Self::new();
        home.configure(&format!("[llm]\nbase_url = \"{}\"\nmodel = \"mock\"\nmax_retries = 0\n", model.url()));
        home
    }

    /// Adds a variable to the environment of every run.
    pub fn with_variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Moves AGENTOS_HOME to this path in the temp folder.
    pub fn with_root(mut self, relative: &str) -> Self {
        let root = self.base.join(relative);
        fs::create_dir_all(root.parent().unwrap()).unwrap();
        fs::rename(std::mem::replace(&mut self.root, root), &self.root).unwrap();
        self
    }

    /// Replaces config.toml with `toml`, and a last section that keeps set-up away from the usual local ports.
    pub fn configure(&self, toml: &str) {
        let local = agentos::provider::providers().iter().filter(|provider| provider.local);
        let moved: String = local.map(|provider| format!("{} = \"{}/v1\"\n", provider.id, self.dead_url())).collect();
        write(&self.root.join("config.toml"), format!("{toml}\n[local_servers]\n{moved}"));
    }

    /// A loopback address at which nothing answers.
    pub fn dead_url(&self) -> String {
        format!("http://{}", self.dead.local_addr().unwrap())
    }

    /// AGENTOS_HOME.
    pub fn root(&self) -> PathBuf {
        self.root.clone()
    }

    /// HOME.
    pub fn user_folder(&self) -> PathBuf {
        self.base.join("home")
    }

    /// The current folder of every run.
    pub fn workspace(&self) -> PathBuf {
        self.base.join("work")
    }

    /// Writes a file, and the folders on the way. A relative path starts in the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.workspace().join(path);
        write(&path, content);
        path
    }

    /// The whole environment of a run. Its proxy is dead, so a hosted provider's usual address is never reached.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let usual = [
            ("HOME", self.user_folder().into()),
            ("AGENTOS_HOME", self.root().into()),
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("https_proxy", self.dead_url().into()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
        ];
        usual.into_iter().map(|(name, value)| (name.into(), value)).chain(self.variables.clone()).collect()
    }

    /// The binary in the workspace, with no standard input and both outputs piped.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_agentos"));
        command.args(args).env_clear().envs(self.environment()).current_dir(self.workspace());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.command(args).output().unwrap().into()
    }

    /// Runs with `--json`, which must succeed.
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[&["--json"], args].concat()).json()
    }

    /// Runs with `--json`, which must fail.
    pub fn error(&self, args: &[&str]) -> (i32, Value) {
        self.run(&[&["--json"], args].concat()).error()
    }
}

impl Default for Home {
    fn default() -> Self {
        Self::new()
    }
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self.stdout
    }

    /// The contract of a `--json` success: exactly one document on standard output.
    #[track_caller]
    pub fn json(self) -> Value {
        let stdout = self.ok();
        serde_json::from_str(&stdout).unwrap_or_else(|cause| panic!("{cause}: {stdout}"))
    }

    /// The contract of a `--json` failure: no standard output, and the error on the last line of standard error.
    #[track_caller]
    pub fn error(self) -> (i32, Value) {
        assert!(self.stdout.is_empty() && matches!(self.status, Some(1..=3 | 130)), "{self:#?}");
        let last: Value = serde_json::from_str(self.stderr.lines().last().unwrap_or_default()).unwrap_or_default();
        let error = &last["error"];
        assert!(error["code"].is_string() && error["message"].is_string(), "{self:#?}");
        let known = |key: &String| ["code", "message", "hint", "details"].contains(&key.as_str());
        assert!(error.as_object().unwrap().keys().all(known), "{error}");
        (self.status.unwrap(), error.clone())
    }
}
