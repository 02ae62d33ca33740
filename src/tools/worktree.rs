//! A git worktree for a subagent. A repository's settings can make git run programs, so git runs as the parent's own
//! commands do: in its sandbox, and under its mode.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{ExecArgs, ExecCommand, Tool, ToolContext};
use crate::error::{Code, Error, IoContext, Result};
use crate::provider::ToolStatus;
use crate::text::tail;

/// In the workspace, which is the one place where the parent may write.
const FOLDER: &str = ".agentos-worktrees";
const GIT: &str = "git -c core.hooksPath=/dev/null";
/// A ref of the worktree alone, at the commit that it started from.
const BASE: &str = "refs/worktree/base";
/// A commit holds only a pointer to a submodule or a nested repository, so removing the worktree would lose its files.
const NO_INNER_REPOSITORY: &str = "git -c core.quotePath=false ls-files --stage | sed -n '/^160000/p' | cut -f 2- | \
    while IFS= read -r inner; do [ -z \"$(ls -A \"./$inner\" 2>&1)\" ] || \
    { echo \"$inner is a repository of its own\"; exit 1; }; done";
const UNCHANGED: &str = "nothing changed";
const PATIENCE_SECONDS: f64 = 600.0;

pub struct Worktree {
    /// The folder in the checkout that stands for the parent's workspace.
    pub workspace: PathBuf,
    checkout: PathBuf,
    name: String,
}

/// What is left of a worktree.
pub enum Left {
    Nothing,
    Branch { name: String, changes: String },
    Folder { path: PathBuf, why: String },
}

impl Worktree {
    pub const FOLDER: &str = FOLDER;

    /// All of them, or none.
    pub async fn open_all(number: usize, cx: &ToolContext) -> Result<Vec<Self>> {
        let mut opened = Vec::new();
        while opened.len() < number {
            match Self::open(cx).await {
                Ok(worktree) => opened.push(worktree),
                Err(error) => return opened.iter().try_for_each(Self::remove).and(Err(error)),
            }
        }
        Ok(opened)
    }

    async fn open(cx: &ToolContext) -> Result<Self> {
        let failed = |error: Error| {
            Error { message: format!("cannot make a worktree: {}", error.message), ..error }
                .hint("it needs a git repository with a commit; or leave `worktree` out")
        };
        let parent = &cx.policy.workspace;
        let top = parent.ancestors().find(|folder| folder.join(".git").exists());
        let inner = top.and_then(|top| parent.strip_prefix(top).ok());
        let inner = inner.ok_or_else(|| failed(Error::invalid("the workspace is not in a git repository")))?;
        let name = format!("{:08x}", fastrand::u32(..));
        let checkout = parent.join(FOLDER).join(&name);
        let script = format!(
            "git rev-parse --verify HEAD >/dev/null && mkdir -p {FOLDER} && echo '/*' >{FOLDER}/.gitignore && \
             {GIT} worktree add -q --detach {FOLDER}/{name} && cd {FOLDER}/{name} && \
             {GIT} update-ref {BASE} HEAD && mkdir -p ./{}",
            quoted(&inner.to_string_lossy())
        );
        let worktree = Self { workspace: checkout.join(inner).components().collect(), checkout, name };
        let made = run(script, parent, cx).await.and_then(|_| {
            // A link in the repository could lead the subagent's workspace anywhere.
            let is_real = cx.policy.resolve(&worktree.workspace) == worktree.workspace;
            is_real.then_some(()).ok_or_else(|| Error::invalid("its path leads through a symbolic link"))
        });
        match made {
            Ok(()) => Ok(worktree),
            Err(error) => {
                // There may be nothing to remove.
                let _ = worktree.remove();
                Err(failed(error))
            }
        }
    }

    /// Commits what changed to a new branch, and removes the worktree. If that fails, the worktree stays as it is.
    pub async fn close(self, title: &str, cx: &ToolContext) -> Left {
        let branch = format!("agentos/{}", self.name);
        // Without the first check, a worktree that lost its link would have git commit in the user's own checkout.
        let script = format!(
            "git rev-parse --verify {BASE} >/dev/null && git add -A && {NO_INNER_REPOSITORY} && {{ git diff --cached --quiet || \
             {GIT} -c user.name=agentos -c user.email=agentos@localhost commit -q --no-gpg-sign -m {}; }} && \
             if git diff --quiet {BASE} HEAD; then echo {UNCHANGED}; \
             else {GIT} branch {branch} && git diff --stat --stat-count=10 {BASE} HEAD; fi",
            quoted(title)
        );
        // What was done before an interrupt is kept too.
        let cx = ToolContext { cancel: Default::default(), ..cx.clone() };
        match run(script, &self.checkout, &cx).await {
            Ok(changes) => {
                self.remove().unwrap_or_else(|error| tracing::warn!("{}", error.message));
                if changes.ends_with(UNCHANGED) { Left::Nothing } else { Left::Branch { name: branch, changes } }
            }
            Err(error) => Left::Folder { path: self.checkout, why: error.message },
        }
    }

    /// Not through git, since the sandbox guards the records of every worktree against commands.
    fn remove(&self) -> Result<()> {
        let link = crate::files::read_text(&self.checkout.join(".git"))?.unwrap_or_default();
        let records = link.strip_prefix("gitdir:").map(|path| self.checkout.join(path.trim()));
        let records = records.filter(|path| path.ends_with(Path::new("worktrees").join(&self.name)));
        for folder in records.iter().chain([&self.checkout]).filter(|folder| folder.exists()) {
            std::fs::remove_dir_all(folder).cannot("remove", folder.display())?;
        }
        let folder = self.checkout.parent().filter(|folder| !folder.is_symlink());
        if let Some(folder) = folder.filter(|folder| folder.read_dir().is_ok_and(|entries| entries.count() == 1)) {
            let removed = std::fs::remove_file(folder.join(".gitignore")).and_then(|()| std::fs::remove_dir(folder));
            removed.cannot("remove", folder.display())?;
        }
        Ok(())
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

async fn run(command: String, folder: &Path, cx: &ToolContext) -> Result<String> {
    let workdir = Some(folder.to_string_lossy().into_owned());
    let ran = ExecCommand.run(ExecArgs { command, workdir, timeout: Some(PATIENCE_SECONDS) }, cx).await?;
    // The first line is the exit code.
    let output = tail(ran.text.split_once('\n').map_or("", |(_, output)| output).trim(), 1000);
    match ran.status {
        ToolStatus::Ok => Ok(output.into()),
        ToolStatus::Denied => Err(Error::new(Code::Denied, output)),
        ToolStatus::Error => Err(Error::new(Code::Io, output)),
    }
}

impl Left {
    /// Where the work is, if there is any.
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Nothing => None,
            Self::Branch { name, .. } => Some(format!("branch {name}")),
            Self::Folder { path, .. } => Some(format!("left in {}", path.display())),
        }
    }
}

impl fmt::Display for Left {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("It changed nothing in its worktree."),
            Self::Branch { name, changes } => {
                write!(f, "Its changes are not in the workspace, but on the branch {name}:\n{changes}")
            }
            Self::Folder { path, why } => write!(f, "Its work was left uncommitted in {}: {why}", path.display()),
        }
    }
}
