//! The system prompt, and the AGENTS.md files that add to it.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, IoContext, Result};
use crate::files::decode_lossy;
use crate::sandbox::{Access, Verdict};
use crate::sessions::Instructions;
use crate::tools::ToolContext;

const SYSTEM_PROMPT: &str = include_str!("../../assets/system_prompt.md");

/// A folder's first file of these counts.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];

/// How many characters of instructions the model is given.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub per_file: usize,
    pub total: usize,
}

/// Hands out each folder's instructions once.
pub(super) struct Finder {
    budget: Budget,
    visited: HashSet<PathBuf>,
    /// Files that were cut or skipped, for the user.
    pub problems: Vec<String>,
}

impl Finder {
    /// `given` are the files that the transcript already holds.
    pub fn new<'a>(budget: Budget, given: impl Iterator<Item = &'a Path>) -> Self {
        Self { budget, visited: given.filter_map(Path::parent).map(Path::to_owned).collect(), problems: Vec::new() }
    }

    /// Holds nothing that changes between turns, so that providers can cache it.
    pub fn system_prompt(&mut self, cx: &ToolContext) -> String {
        let workspace = &cx.policy.workspace;
        let repository = workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace);
        let project = workspace.ancestors().take_while(|folder| folder.starts_with(repository));
        // Nearest first, so that it is the most general file that runs out of budget.
        let mut found: Vec<_> = project.filter_map(|folder| self.visit(folder, Some(repository), cx)).collect();
        found.extend(self.visit(&cx.policy.folders.config, None, cx));
        let mut prompt =
            format!("{SYSTEM_PROMPT}\nWorkspace: {}\nSystem: {}", workspace.display(), std::env::consts::OS);
        if !found.is_empty() {
            prompt +=
                "\n\nFollow these instructions from the user and the project. A later file wins over an earlier one.";
        }
        prompt.extend(found.iter().rev().map(quote));
        prompt
    }

    /// The files not yet given from the folders between the workspace and `path`, outermost first.
    pub fn for_path(&mut self, path: &Path, cx: &ToolContext) -> Vec<Instructions> {
        let workspace = &cx.policy.workspace;
        let folders = path.ancestors().skip(usize::from(!path.is_dir())).take_while(|dir| dir.starts_with(workspace));
        let mut found: Vec<_> = folders.filter_map(|folder| self.visit(folder, Some(workspace), cx)).collect();
        found.reverse();
        found
    }

    /// `project` is the untrusted tree that `folder` belongs to, if any.
    fn visit(&mut self, folder: &Path, project: Option<&Path>, cx: &ToolContext) -> Option<Instructions> {
        if !self.visited.insert(folder.into()) {
            return None;
        }
        let path = FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())?;
        // A cloned repository could link its AGENTS.md to a secret.
        let real = cx.policy.resolve(&path);
        let forbidden = || matches!(cx.policy.judge(&real, Access::Read, &[]), Verdict::Forbid { .. });
        let text = match project {
            Some(root) if !real.starts_with(root) || forbidden() => {
                Err(Error::invalid(format!("{} is a link that leads out of the project", path.display())))
            }
            _ => self.read(&path),
        };
        let text =
            text.map_err(|error| self.problems.push(format!("Skipped instructions: {}.", error.message))).ok()?;
        (!text.is_empty()).then(|| Instructions { text: cx.secrets.mask(&text).into(), path })
    }

    fn read(&mut self, path: &Path) -> Result<String> {
        let limit = self.budget.per_file.min(self.budget.total);
        let mut bytes = Vec::new();
        let enough = (limit as u64).saturating_add(2).saturating_mul(4);
        File::open(path).and_then(|file| file.take(enough).read_to_end(&mut bytes)).cannot("read", path.display())?;
        let whole =
            decode_lossy(&bytes).ok_or_else(|| Error::invalid(format!("{} is not UTF-8 text", path.display())))?;
        let whole = whole.replace("\r\n", "\n").replace('\r', "\n");
        let text: String = whole.chars().take(limit).collect();
        if text.len() < whole.len() {
            let raise = "raise `bootstrap_max_chars` and `bootstrap_total_max_chars` for more";
            self.problems.push(format!("Only the first {limit} characters of {} were used; {raise}.", path.display()));
        }
        self.budget.total -= text.chars().count();
        Ok(text.trim().into())
    }
}

pub(super) fn quote(instructions: &Instructions) -> String {
    format!("\n\n<instructions file=\"{}\">\n{}\n</instructions>", instructions.path.display(), instructions.text)
}
