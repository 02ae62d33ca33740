//! `apply_patch`: adds, changes, moves and deletes several files, all or none.

mod hunks;
mod parse;

use std::collections::HashSet;
use std::fs::Metadata;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use self::parse::{Action, Section};
use super::access::Target;
use super::change::{Plan, Rewrite, changed_since_read, check_new_text, check_size, load, shorten};
use super::{blocking, disk};
use crate::approvals::Subject;
use crate::error::{Code, Error, IoContext, Result};
use crate::sandbox::Access;
use crate::text::count;
use crate::tools::seen::Seen;
use crate::tools::{Output, Tool, ToolContext};

const MOST_FILES: usize = 200;
/// Every file is held in memory until all are written.
const MOST_BYTES: usize = 64 << 20;

pub struct ApplyPatch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    #[serde(alias = "input")]
    patch: String,
}

impl Tool for ApplyPatch {
    type Args = Args;
    const NAME: &'static str = "apply_patch";
    const DESCRIPTION: &'static str = "Add, edit, move (rename) and delete several files in one call: all changes are \
        made, or none. Give about three lines of context, and a file's hunks in order. The format:\n\
        *** Begin Patch\n*** Add File: path\n+each line\n*** Delete File: path\n*** Update File: path\n\
        *** Move to: path (optional)\n@@ a line above the change (optional)\n context\n-removed\n+added\n*** End Patch";
    const READ_ONLY: bool = false;

    fn subject(args: &Args) -> String {
        <Self as Tool>::writes(args).join(", ")
    }

    fn writes(args: &Args) -> Vec<String> {
        let paths = |Section { path, action }| match action {
            Action::Update { move_to: Some(destination), .. } => vec![path, destination],
            _ => vec![path],
        };
        parse::parse(&args.patch).unwrap_or_default().into_iter().take(MOST_FILES).flat_map(paths).collect()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        check_new_text(cx, &args.patch)?;
        let steps = blocking(cx, move |cx| plan(cx, &args.patch)).await?;
        for step in &steps {
            step.target.approve(cx, || Subject::Diff(step.plan.diff.clone())).await?;
        }
        blocking(cx, move |cx| carry_out(cx, &steps)).await
    }
}

/// What happens to one path.
struct Step {
    target: Target,
    plan: Plan,
    deletes: bool,
    /// The mode and owner that a moved file takes along.
    moved: Option<Metadata>,
}

fn plan(cx: &ToolContext, patch: &str) -> Result<Vec<Step>> {
    let too_large = || {
        let message = format!("a patch may touch {MOST_FILES} files of {} MiB in all", MOST_BYTES >> 20);
        Error::new(Code::TooLarge, message).hint("split it up")
    };
    let (mut steps, mut paths, mut bytes) = (Vec::new(), HashSet::new(), 0);
    let sections = Some(parse::parse(patch)?).filter(|sections| sections.len() <= MOST_FILES).ok_or_else(too_large)?;
    for section in sections {
        for step in steps_of(cx, section).map_err(unchanged)? {
            if !paths.insert(step.target.path.clone()) {
                return Err(unchanged(Error::invalid(format!("the patch names {} twice", step.target.name)))
                    .hint("put all of a file's hunks in one section"));
            }
            bytes += step.plan.old_bytes.as_ref().map_or(0, Vec::len);
            if bytes > MOST_BYTES {
                return Err(too_large());
            }
            steps.push(step);
        }
    }
    Ok(steps)
}

fn unchanged(error: Error) -> Error {
    Error { message: format!("{}; no file was changed", error.message), ..error }
}

fn steps_of(cx: &ToolContext, Section { path, action }: Section) -> Result<Vec<Step>> {
    let (move_to, hunks) = match action {
        Action::Add(content) => return Ok(vec![creation(cx, &path, content.into_bytes())?]),
        Action::Delete => return Ok(vec![deletion(cx, &path)?]),
        Action::Update { move_to, hunks } => (move_to, hunks),
    };
    let target = Target::judge(cx, Path::new(&path), Access::Write)?;
    let written: String = hunks.iter().flat_map(|hunk| &hunk.lines).map(|(_, text)| text.as_str()).collect();
    let plan = Plan::new(cx, &target, &written, |existing| {
        let text = hunks::apply(cx, &target.name, existing.ok_or_else(|| target.missing(cx))?, &hunks)?;
        check_size(text.len()).map(|()| Rewrite { text, note: String::new() })
    })?;
    let Some(destination) = move_to.filter(|typed| cx.policy.resolve(Path::new(typed)) != target.path) else {
        return Ok(vec![Step { target, plan, deletes: false, moved: None }]);
    };
    let mut arrival = creation(cx, &destination, plan.new_bytes)?;
    arrival.plan.is_known = plan.is_known;
    arrival.moved = load(&target)?.map(|(_, metadata)| metadata);
    Ok(vec![arrival, deletion(cx, &path)?])
}

fn creation(cx: &ToolContext, typed: &str, text: Vec<u8>) -> Result<Step> {
    let target = Target::judge(cx, Path::new(typed), Access::Write)?;
    if target.kind()?.is_some() {
        return Err(Error::new(Code::Conflict, format!("{} exists already", target.name))
            .hint("change it with `*** Update File`, or delete it first"));
    }
    let plan = Plan::new(cx, &target, "", |_| Ok(Rewrite { text, note: String::new() }))?;
    Ok(Step { target, plan, deletes: false, moved: None })
}

fn deletion(cx: &ToolContext, typed: &str) -> Result<Step> {
    let target = Target::judge(cx, Path::new(typed), Access::Write)?;
    // The target is the file that a link leads to, which is not the one that was named.
    if cx.policy.workspace.join(cx.policy.folders.expand(Path::new(typed))).is_symlink() {
        return Err(Error::invalid(format!("{typed} is a symbolic link")).hint("move or delete it with a command"));
    }
    let plan = Plan::new(cx, &target, "", |existing| match existing.ok_or_else(|| target.missing(cx))?.seen {
        Seen::Changed => Err(changed_since_read(&target.name)),
        Seen::Never | Seen::Current => Ok(Rewrite { text: Vec::new(), note: String::new() }),
    })?;
    let diff = plan.diff.replacen(&format!("\n+++ {}\n", target.name), "\n+++ /dev/null\n", 1);
    Ok(Step { target, plan: Plan { diff, ..plan }, deletes: true, moved: None })
}

fn carry_out(cx: &ToolContext, steps: &[Step]) -> Result<Output> {
    let found = steps.iter().map(|step| step.plan.check(cx, &step.target)).collect::<Result<Vec<_>>>();
    let found = found.map_err(unchanged)?;
    for (done, (step, metadata)) in steps.iter().zip(&found).enumerate() {
        if let Err(error) = step.write(metadata.as_ref()) {
            let stuck = steps.iter().zip(&found).take(done).filter(|(step, old)| step.revert(old.as_ref()).is_err());
            return Err(match stuck.map(|(step, _)| step.target.name.as_str()).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => unchanged(error),
                names => Error { message: format!("{}; {names} could not be put back", error.message), ..error },
            });
        }
    }
    for step in steps.iter().filter(|step| step.plan.is_known && !step.deletes) {
        cx.seen.record(&step.target.path, &step.plan.new_bytes);
    }
    let summary = match steps {
        [only] => only.plan.summary.clone(),
        _ => count(steps.len(), "file"),
    };
    Ok(Output {
        diff: Some(shorten(steps.iter().map(|step| step.plan.diff.as_str()).collect())),
        paths: steps.iter().map(|step| step.target.path.clone()).collect(),
        ..Output::ok(steps.iter().map(Step::describe).collect::<Vec<_>>().join("\n"), summary)
    })
}

impl Step {
    fn write(&self, old: Option<&Metadata>) -> Result<()> {
        let Target { path, name, .. } = &self.target;
        match self.deletes {
            true => disk::remove(path).cannot("delete", name),
            false => disk::replace(path, &self.plan.new_bytes, old.or(self.moved.as_ref())).cannot("write", name),
        }
    }

    fn revert(&self, old: Option<&Metadata>) -> std::io::Result<()> {
        match &self.plan.old_bytes {
            Some(bytes) => disk::replace(&self.target.path, bytes, old),
            None => disk::remove(&self.target.path),
        }
    }

    fn describe(&self) -> String {
        let verb = match self.plan.old_bytes {
            Some(_) if self.deletes => "Deleted",
            Some(_) => "Changed",
            None => "Created",
        };
        format!("{verb} {} ({}).", self.target.name, self.plan.summary)
    }
}
