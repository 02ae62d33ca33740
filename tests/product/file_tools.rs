//! The file tools, called as the model calls them, on real files.

mod editing;
mod guards;
mod patching;
mod reading;
mod searching;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agentos::approvals::{Approver, Decision, Gate, Request};
use agentos::config::Secrets;
use agentos::error::{Code, Error, Result};
use agentos::folders::Folders;
use agentos::sandbox::{Policy, Posture};
use agentos::store::Store;
use agentos::tools::{self, Output, ToolContext};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

const SECRET: &str = "sk-made-up-0123456789";

type Answer = Box<dyn Fn() -> Option<Decision> + Send>;

struct Operator {
    questions: Mutex<Vec<Request>>,
    answer: Mutex<Answer>,
}

impl Approver for Operator {
    fn ask(&self, request: Request) -> BoxFuture<'_, Option<Decision>> {
        self.questions.lock().unwrap().push(request);
        Box::pin(std::future::ready(self.answer.lock().unwrap()()))
    }
}

/// A workspace that is also the home folder, with `../outside` beside it.
struct Desk {
    cx: ToolContext,
    operator: Arc<Operator>,
    runtime: tokio::runtime::Runtime,
    _folder: tempfile::TempDir,
}

impl Desk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let workspace = root.join("home");
        fs::create_dir(&workspace).unwrap();
        let folders = Folders::under(workspace.clone(), &root.join("agentos"));
        let operator = Arc::new(Operator { questions: Mutex::default(), answer: Mutex::new(Box::new(|| None)) });
        let cx = ToolContext {
            gate: Arc::new(Gate::new(Store::open(&folders.data).unwrap(), workspace.clone(), operator.clone())),
            policy: Arc::new(Policy::new(Posture::On, workspace, folders)),
            shell: Arc::default(),
            seen: Arc::default(),
            secrets: Arc::new(Secrets::new([("KEY", SECRET)])),
            cancel: Default::default(),
            live: Default::default(),
            output_limit: tools::OUTPUT_LIMIT,
        };
        Self { cx, operator, runtime: tokio::runtime::Builder::new_current_thread().build().unwrap(), _folder: folder }
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let desk = Self::new();
        desk.put(name, content);
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.cx.policy.workspace.join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    fn pipe(&self, name: &str) {
        nix::unistd::mkfifo(&self.path(name), nix::sys::stat::Mode::S_IRWXU).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    fn answer(&self, answer: impl Fn() -> Option<Decision> + Send + 'static) {
        *self.operator.answer.lock().unwrap() = Box::new(answer);
    }

    fn questions(&self) -> Vec<Request> {
        self.operator.questions.lock().unwrap().clone()
    }

    fn call(&self, name: &str, arguments: Value) -> Result<Output> {
        let tool = tools::core()
            .into_iter()
            .chain([Box::new(tools::ApplyPatch) as _])
            .find(|tool| tool.name() == name)
            .unwrap();
        let output = self.runtime.block_on(tool.call(&arguments.to_string(), &self.cx))?;
        assert!(output.text.len() <= tools::OUTPUT_LIMIT);
        Ok(output)
    }

    fn says(&self, name: &str, arguments: Value) -> String {
        self.call(name, arguments).unwrap().text
    }

    fn read(&self, path: &str) -> Result<Output> {
        self.call("read_file", json!({ "path": path }))
    }

    fn write(&self, path: &str, content: &str) -> Result<Output> {
        self.call("write_file", json!({ "path": path, "content": content }))
    }

    fn edit(&self, path: &str, old: &str, new: &str) -> Result<Output> {
        self.call("edit_file", json!({ "path": path, "old_text": old, "new_text": new }))
    }
}

#[track_caller]
fn refused(result: Result<Output>, code: Code, words: &str) -> Error {
    let error = result.unwrap_err();
    assert!(error.code == code && error.to_string().contains(words), "{error:?}");
    error
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn the_specs_are_small_and_in_a_fixed_order() {
    let specs: Vec<_> = tools::core().iter().take(6).map(|tool| tool.spec()).collect();
    let names: Vec<_> = specs.iter().map(|spec| spec.name.as_str()).collect();
    assert_eq!(names, ["read_file", "write_file", "edit_file", "list_dir", "glob_search", "grep_search"]);
    let size: usize = specs.iter().map(|spec| spec.description.len() + spec.parameters.to_string().len()).sum();
    assert!(size < 3_000, "{size}");
}
