//! The one way from a path that the model typed to a path that a tool may touch.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::disk::{self, Kind};
use crate::approvals::{Grant, Mode, Request, Subject};
use crate::error::{Code, Error, IoContext, Result};
use crate::sandbox::{Access, Verdict};
use crate::sync::unless_cancelled;
use crate::text;
use crate::tools::ToolContext;

const PATH_LIMIT: usize = 4096;
const MOST_SUGGESTION_CANDIDATES: usize = 5_000;

/// A path that the policy does not forbid.
#[derive(Clone)]
pub struct Target {
    /// A real path. Only [`disk`] opens it, in case a link has since been put in its way.
    pub path: PathBuf,
    pub name: String,
    /// What the operator must agree to first, and why.
    question: Option<(String, Grant)>,
}

impl Target {
    pub fn judge(cx: &ToolContext, typed: &Path, access: Access) -> Result<Self> {
        if typed.as_os_str().len() > PATH_LIMIT {
            return Err(Error::invalid(format!("the path is longer than {PATH_LIMIT} bytes")).hint("check the path"));
        }
        let mode = cx.gate.mode();
        if access == Access::Write && mode == Mode::ReadOnly {
            let hint = match cx.gate.is_planning() {
                true => "this is plan mode: present your plan with exit_plan_mode first",
                false => "describe the change instead, or ask the operator to switch modes",
            };
            return Err(Error::new(Code::Denied, "this session is read-only, so no file can change").hint(hint));
        }
        let path = cx.policy.resolve(typed);
        let name = name_of(cx, &path);
        let question = match cx.policy.judge(&path, access, &cx.gate.grants()?) {
            Verdict::Forbid { reason } => return Err(Error::new(Code::Denied, reason)),
            Verdict::Ask { reason, grant } => Some((reason, grant)),
            Verdict::Allow if access == Access::Write && mode == Mode::AskFirst => {
                Some((format!("The agent wants to change {name}."), Grant::Edit(path.clone())))
            }
            Verdict::Allow => None,
        };
        Ok(Self { path, name, question })
    }

    /// A path that may be read now. With none given, the workspace.
    pub async fn readable(cx: &ToolContext, typed: Option<impl AsRef<Path>>) -> Result<Self> {
        let target = Self::judge(cx, typed.as_ref().map_or(Path::new("."), AsRef::as_ref), Access::Read)?;
        target.approve(cx, || Subject::Path(target.path.display().to_string())).await?;
        Ok(target)
    }

    pub fn needs_approval(&self) -> bool {
        self.question.is_some()
    }

    pub async fn approve(&self, cx: &ToolContext, subject: impl FnOnce() -> Subject) -> Result<()> {
        let Some((reason, grant)) = self.question.clone() else { return Ok(()) };
        let asking = cx.gate.require(Request::new(reason, subject(), grant));
        unless_cancelled(&cx.cancel, asking).await
    }

    /// `None` when nothing is there.
    pub fn kind(&self) -> Result<Option<Kind>> {
        match disk::kind(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            kind => kind.map(Some).cannot("open", &self.name),
        }
    }

    /// Opens an ordinary file. Anything else is refused unopened, as opening a pipe or device can block or act.
    pub fn open(&self) -> Result<Option<File>> {
        let refuse = |what, hint| Err(Error::invalid(format!("{} is {what}, not a file", self.name)).hint(hint));
        match self.kind()? {
            None => Ok(None),
            Some(Kind::File { .. }) => disk::open_file(&self.path).map(Some).cannot("open", &self.name),
            Some(Kind::Folder) => refuse("a folder", "list_dir shows what it holds"),
            Some(Kind::Link) => refuse("a symbolic link", "it leads in a circle, or it has just changed"),
            Some(Kind::Special) => refuse("a pipe, socket or device", "file tools work only on ordinary files"),
        }
    }

    /// Says that nothing is there, and offers the neighbour with the nearest name.
    pub fn missing(&self, cx: &ToolContext) -> Error {
        let mut places = self.path.ancestors().zip(self.path.ancestors().skip(1));
        let suggestion = places.find(|(_, folder)| folder.is_dir()).and_then(|(absent, folder)| {
            let may_read = |path| Self::judge(cx, path, Access::Read).ok().filter(|target| !target.needs_approval());
            may_read(folder)?;
            let entries = folder.read_dir().ok()?.flatten().take(MOST_SUGGESTION_CANDIDATES);
            let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            let nearest = folder.join(text::nearest(absent.file_name()?.to_str()?, names)?);
            may_read(&nearest.join(self.path.strip_prefix(absent).ok()?))
        });
        let hint = match suggestion.filter(|target| matches!(target.kind(), Ok(Some(_)))) {
            Some(target) => format!("did you mean `{}`?", target.name),
            None => "find it with glob_search".into(),
        };
        Error::new(Code::NotFound, format!("{} does not exist", self.name)).hint(hint)
    }
}

/// A path as the model should type it: from the workspace when it is inside. It is always one line.
pub fn name_of(cx: &ToolContext, path: &Path) -> String {
    let short = path.strip_prefix(&cx.policy.workspace).unwrap_or(path);
    if short.as_os_str().is_empty() { ".".into() } else { short.to_string_lossy().replace('\n', "\\n") }
}
