//! A session with a temp home, a scripted operator and the real helper.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agentos::approvals::{Approver, Decision, Gate, Grant, Request};
use agentos::error::Result;
use agentos::folders::Folders;
use agentos::provider::ToolStatus;
use agentos::sandbox::{Backend, Policy, Posture, SandboxSettings, Shell, ShellOptions, status};
use agentos::store::Store;
use agentos::tools::{ExecArgs, ExecCommand, Output, Tool, ToolContext};
use futures_util::future::BoxFuture;
use tokio::io::AsyncWriteExt;

pub const HELPER: &str = env!("CARGO_BIN_EXE_agentos");
pub const SECRET: &str = "fake-secret-value";

/// Gives its answers in turn. With none left, there is nobody to ask.
#[derive(Default)]
pub struct Operator {
    pub answers: Mutex<VecDeque<Decision>>,
    pub asked: Mutex<Vec<Request>>,
    pub thinking_time: Mutex<Duration>,
}

impl Approver for Operator {
    fn ask(&self, request: Request) -> BoxFuture<'_, Option<Decision>> {
        self.asked.lock().unwrap().push(request);
        let thinking_time = *self.thinking_time.lock().unwrap();
        Box::pin(async move {
            tokio::time::sleep(thinking_time).await;
            self.answers.lock().unwrap().pop_front()
        })
    }
}

pub struct Rig {
    pub cx: ToolContext,
    pub operator: Arc<Operator>,
    pub backend: Backend,
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    _folder: tempfile::TempDir,
}

/// Whether this machine has the tier. One that lacks it must say so.
fn is_available(rig: &Rig) -> bool {
    let found = status(&rig.cx.policy, Path::new(HELPER));
    let wanted = serde_json::to_value(rig.backend).unwrap();
    let explanation = found.protections[0].note.clone().unwrap_or_default();
    assert!(wanted == found.backend || explanation.contains(wanted.as_str().unwrap()), "{found:?}");
    wanted == found.backend
}

impl Rig {
    /// One rig for each Linux tier that this machine has, working in `workspace` under the temp root.
    pub fn tiers(workspace: &str) -> impl Iterator<Item = Self> {
        [Backend::Namespaces, Backend::Landlock].into_iter().filter_map(|backend| Self::tier(backend, workspace))
    }

    pub fn tier(backend: Backend, workspace: &str) -> Option<Self> {
        cfg!(target_os = "linux").then(|| Self::new(Posture::On, backend, workspace)).filter(is_available)
    }

    /// Each tier, and then no sandbox at all.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::tiers("work").chain([Self::new(Posture::Bypass, Backend::Auto, "work")])
    }

    pub fn new(posture: Posture, backend: Backend, workspace: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, workspace) = (root.join("home"), root.join(workspace));
        let config = home.join(".config/agentos");
        let (data, cache) = (home.join(".local/share/agentos"), home.join(".cache/agentos"));
        let folders = Folders { home: home.clone(), config_file: config.join("config.toml"), config, data, cache };
        for made in [&workspace, &root.join("outside")] {
            std::fs::create_dir_all(made).unwrap();
        }
        let operator = Arc::new(Operator::default());
        let gate = Gate::new(Store::open(&folders.data).unwrap(), workspace.clone(), operator.clone());
        let policy = Policy::new(posture, workspace.clone(), folders);
        let cx = ToolContext {
            policy: Arc::new(policy.with_settings(&SandboxSettings { backend, ..Default::default() })),
            gate: Arc::new(gate),
            shell: Arc::new(Shell::new(ShellOptions { helper: HELPER.into(), on_engine_connection: Arc::new(greet) })),
            seen: Arc::default(),
            secrets: Arc::default(),
            cancel: Default::default(),
            live: Default::default(),
            output_limit: agentos::tools::OUTPUT_LIMIT,
        };
        let mut rig = Self { cx, operator, backend, root, home, workspace, _folder: folder };
        rig.set_variables(&[]);
        rig.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        rig
    }

    pub fn change_policy(&mut self, change: impl FnOnce(Policy) -> Policy) {
        self.cx.policy = Arc::new(change(Policy::clone(&self.cx.policy)));
    }

    pub fn change_settings(&mut self, settings: SandboxSettings) {
        let settings = SandboxSettings { backend: self.backend, ..settings };
        self.change_policy(|policy| policy.with_settings(&settings));
    }

    /// Makes the user's environment these variables, and those that find the tools.
    pub fn set_variables(&mut self, extra: &[(&str, &str)]) {
        let finds_tools = |name: &str| name == "PATH" || name.starts_with("RUSTUP_");
        let mut variables: BTreeMap<_, _> = std::env::vars().filter(|(name, _)| finds_tools(name)).collect();
        let rustup = std::env::home_dir().unwrap().join(".rustup");
        variables.entry("RUSTUP_HOME".into()).or_insert(rustup.display().to_string());
        variables.extend(extra.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        self.change_policy(|policy| policy.with_variables(variables));
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> Option<String> {
        std::fs::read_to_string(self.root.join(path)).ok()
    }

    /// Runs a script in the temp root as the user would, outside any sandbox.
    pub fn host(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.root).env_clear().env("HOME", &self.home);
        let output = shell.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn answer(&self, decision: Decision) {
        self.operator.answers.lock().unwrap().push_back(decision);
    }

    /// The questions since the last call.
    pub fn questions(&self) -> Vec<Request> {
        std::mem::take(&mut self.operator.asked.lock().unwrap())
    }

    pub fn asked_grants(&self) -> Vec<Grant> {
        self.questions().into_iter().flat_map(|request| request.grants).collect()
    }

    pub async fn call(&self, command: &str, workdir: Option<&str>, timeout: f64) -> Result<Output> {
        let args = ExecArgs { command: command.into(), workdir: workdir.map(Into::into), timeout: Some(timeout) };
        ExecCommand.run(args, &self.cx).await
    }

    pub async fn run(&self, command: &str) -> Output {
        self.call(command, None, 120.0).await.unwrap()
    }

    /// The output of a command that must succeed.
    pub async fn ok(&self, command: &str) -> String {
        self.expect(command, ToolStatus::Ok).await.strip_prefix("exit_code=0\n").unwrap().into()
    }

    pub async fn denied(&self, command: &str) -> String {
        self.expect(command, ToolStatus::Denied).await
    }

    async fn expect(&self, command: &str, status: ToolStatus) -> String {
        let output = self.run(command).await;
        assert_eq!(output.status, status, "{:?} `{command}`: {}", self.backend, output.text);
        output.text
    }
}

fn greet(mut stream: tokio::net::UnixStream) {
    tokio::spawn(async move { stream.write_all(b"hello from the engine").await });
}

/// A command that runs this test binary as the small program `action` of `sandbox_processes::probe`.
pub fn probe(action: &str) -> String {
    let binary = std::env::current_exe().unwrap();
    format!("PROBE='{action}' '{}' --exact sandbox_processes::probe --nocapture 2>&1 >/dev/null", binary.display())
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.expect(what);
}

/// Whether any process has `marker` in its command line.
pub fn is_running(marker: &str) -> bool {
    if cfg!(target_os = "linux") {
        let lines = std::fs::read_dir("/proc").unwrap().flatten().flat_map(|e| std::fs::read(e.path().join("cmdline")));
        return lines.into_iter().any(|line| String::from_utf8_lossy(&line).contains(marker));
    }
    std::process::Command::new("pgrep").args(["-f", marker]).output().unwrap().status.success()
}

/// A long sleep that `is_running` can tell from every other.
pub fn unique_seconds() -> String {
    format!("300.{:09}", fastrand::u32(..1_000_000_000))
}
