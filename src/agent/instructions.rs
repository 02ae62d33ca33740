//! The system prompt, and the AGENTS.md files that add to it.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::Secrets;
use crate::error::{Error, IoContext, Result};
use crate::files::decode_lossy;
use crate::sandbox::{Access, Policy, Verdict};
use crate::sessions::Instructions;
use crate::text::unix_lines;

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
    policy: Arc<Policy>,
    secrets: Arc<Secrets>,
    budget: Budget,
    visited: HashSet<PathBuf>,
    /// Files that were cut or skipped, for the user.
    pub problems: Vec<String>,
}

impl Finder {
    /// `given` are the files that the transcript already holds.
    pub fn new<'a>(
        policy: Arc<Policy>,
        secrets: Arc<Secrets>,
        budget: Budget,
        given: impl IntoIterator<Item = &'a Instructions>,
    ) -> Self {
        let visited = given.into_iter().filter_map(|given| given.path.parent()).map(Path::to_owned).collect();
        Self { policy, secrets, budget, visited, problems: Vec::new() }
    }

    /// The files that hold for the whole workspace, the most general first.
    pub fn standing(&mut self) -> Vec<Instructions> {
        let policy = self.policy.clone();
        let workspace = &policy.workspace;
        let repository = workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace);
        let project = workspace.ancestors().take_while(|folder| folder.starts_with(repository));
        // Nearest first, so that it is the most general file that runs out of budget.
        let mut found: Vec<_> = project.filter_map(|folder| self.visit(folder, Some(repository))).collect();
        found.extend(self.visit(&policy.folders.config, None));
        found.reverse();
        found
    }

    /// The files not yet given from the folders between the workspace and `path`, outermost first.
    pub fn for_path(&mut self, path: &Path) -> Vec<Instructions> {
        let workspace = &self.policy.workspace.clone();
        let folders = path.ancestors().skip(usize::from(!path.is_dir())).take_while(|dir| dir.starts_with(workspace));
        let mut found: Vec<_> = folders.filter_map(|folder| self.visit(folder, Some(workspace))).collect();
        found.reverse();
        found
    }

    /// `project` is the untrusted tree that `folder` belongs to, if any.
    fn visit(&mut self, folder: &Path, project: Option<&Path>) -> Option<Instructions> {
        if !self.visited.insert(folder.into()) {
            return None;
        }
        let path = FILE_NAMES.iter().map(|name| folder.join(name)).find(|path| path.is_file())?;
        // A cloned repository could link its AGENTS.md to a secret.
        let real = self.policy.resolve(&path);
        let forbidden = || matches!(self.policy.judge(&real, Access::Read, &[]), Verdict::Forbid { .. });
        let text = match project {
            Some(root) if !real.starts_with(root) || forbidden() => {
                Err(Error::invalid(format!("{} is a link that leads out of the project", path.display())))
            }
            _ => self.read(&path),
        };
        let text =
            text.map_err(|error| self.problems.push(format!("Skipped instructions: {}.", error.message))).ok()?;
        (!text.is_empty()).then(|| Instructions { text: self.secrets.mask(&text).into(), path })
    }

    fn read(&mut self, path: &Path) -> Result<String> {
        let limit = self.budget.per_file.min(self.budget.total);
        let mut bytes = Vec::new();
        let enough = (limit as u64).saturating_add(2).saturating_mul(4);
        File::open(path).and_then(|file| file.take(enough).read_to_end(&mut bytes)).cannot("read", path.display())?;
        let whole =
            decode_lossy(&bytes).ok_or_else(|| Error::invalid(format!("{} is not UTF-8 text", path.display())))?;
        let whole = unix_lines(&whole);
        let text: String = whole.chars().take(limit).collect();
        if text.len() < whole.len() {
            let raise = "raise `bootstrap_max_chars` and `bootstrap_total_max_chars` for more";
            self.problems.push(format!("Only the first {limit} characters of {} were used; {raise}.", path.display()));
        }
        self.budget.total -= text.chars().count();
        Ok(text.trim().into())
    }
}

/// Holds nothing that changes between turns, so that providers can cache it.
pub(super) fn system_prompt(policy: &Policy, standing: &[Instructions]) -> String {
    let workspace = policy.workspace.display();
    let mut prompt = format!("{SYSTEM_PROMPT}\nWorkspace: {workspace}\nSystem: {}", std::env::consts::OS);
    if !standing.is_empty() {
        prompt += "\n\nFollow these instructions from the user and the project. A later file wins over an earlier one.";
    }
    prompt.extend(standing.iter().map(quote));
    prompt
}

pub(super) fn quote(instructions: &Instructions) -> String {
    format!("\n\n<instructions file=\"{}\">\n{}\n</instructions>", instructions.path.display(), instructions.text)
}
