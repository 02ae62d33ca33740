//! Walks a folder in parallel, and gives results in an order that does not depend on who found them first.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::access::Target;
use super::results_limit;
use crate::error::{Error, Result};
use crate::sync::lock;
use crate::text;
use crate::tools::{Output, ToolContext};

const PATTERN_LIMIT: usize = 4_000;

/// A walk below `root` that leaves out `.git`, what the policy hides and what git ignores, and follows no link.
pub fn walker(cx: &ToolContext, root: &Target) -> Result<WalkBuilder> {
    root.kind()?.ok_or_else(|| root.missing(cx))?;
    let hidden: HashSet<PathBuf> = cx.policy.hidden().into_iter().collect();
    // In a repository, ignore files above its top must not count. Outside one, `.gitignore` should still count.
    let is_in_repository = root.path.ancestors().any(|folder| folder.join(".git").exists());
    let mut builder = WalkBuilder::new(&root.path);
    builder.standard_filters(!root.path.ancestors().any(has_endless_ignore_file));
    builder.hidden(false).ignore(false).require_git(is_in_repository).current_dir(&cx.policy.workspace);
    builder.filter_entry(move |entry| {
        let would_hang =
            || entry.file_type().is_some_and(|kind| kind.is_dir()) && has_endless_ignore_file(entry.path());
        entry.file_name() != ".git" && !hidden.contains(entry.path()) && !would_hang()
    });
    Ok(builder)
}

/// The walker reads `.gitignore` to its end even when it is a pipe, or a link to a device.
fn has_endless_ignore_file(folder: &Path) -> bool {
    folder.join(".gitignore").metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// Hands every entry to a visitor, of which each thread makes one. Entries that cannot be read are passed over.
pub fn visit<V: FnMut(DirEntry) + Send>(cx: &ToolContext, walker: &WalkBuilder, new_visitor: impl Fn() -> V) {
    walker.build_parallel().run(|| {
        let mut visitor = new_visitor();
        Box::new(move |entry| {
            entry.into_iter().for_each(&mut visitor);
            if cx.cancel.is_cancelled() { WalkState::Quit } else { WalkState::Continue }
        })
    });
}

pub fn check_pattern(pattern: &str) -> Result<()> {
    if (1..=PATTERN_LIMIT).contains(&pattern.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!("a pattern must be 1 to {PATTERN_LIMIT} bytes long")).hint("give a short pattern"))
}

/// A glob for paths below a folder. Without a slash it matches a name at any depth, as in `.gitignore`.
pub fn glob(pattern: &str) -> Result<GlobSet> {
    check_pattern(pattern)?;
    let anchored =
        if pattern.contains('/') { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    let invalid =
        |cause| Error::invalid(format!("the glob is not valid: {cause}")).hint("write it like `src/**/*.{rs,toml}`");
    // A set, because compiling a lone glob panics where this returns an error.
    GlobBuilder::new(&anchored).literal_separator(true).build().and_then(|glob| GlobSet::new([glob])).map_err(invalid)
}

pub fn below<'a>(root: &Target, entry: &'a DirEntry) -> &'a Path {
    entry.path().strip_prefix(&root.path).unwrap_or(entry.path())
}

/// The first results in sorted order, however many are offered.
pub struct First<T> {
    most: usize,
    /// Holds one too many, to show that there are more.
    kept: Mutex<BTreeSet<T>>,
}

impl<T: Ord> First<T> {
    pub fn new(most: usize) -> Self {
        Self { most, kept: Mutex::default() }
    }

    /// `false` when `result` comes too late in the order to be kept.
    pub fn offer(&self, result: T) -> bool {
        let mut kept = lock(&self.kept);
        if kept.len() > self.most {
            if kept.last().is_some_and(|last| *last < result) {
                return false;
            }
            kept.pop_last();
        }
        kept.insert(result)
    }

    /// Whether the results are full, and the last of them passes `test`.
    pub fn is_full_before(&self, test: impl FnOnce(&T) -> bool) -> bool {
        let kept = lock(&self.kept);
        kept.len() > self.most && kept.last().is_some_and(test)
    }

    /// A line for each result that `describe` accepts, then what to do about any that were left out.
    pub fn report(self, cx: &ToolContext, noun: &str, advice: &str, describe: impl Fn(&T) -> Option<String>) -> Output {
        let kept = lock(&self.kept);
        let (mut text, mut shown, mut has_more) = (String::new(), 0, kept.len() > self.most);
        for line in kept.iter().take(self.most).filter_map(describe) {
            if text.len() + line.len() >= results_limit(cx) {
                has_more = true;
                break;
            }
            text.extend([&line, "\n"]);
            shown += 1;
        }
        let count = text::count(shown, noun);
        if cx.cancel.is_cancelled() {
            text += "[Interrupted; there may be more.]\n";
        } else if has_more {
            text += &format!("[These are the first {count}; {advice}.]\n");
        } else if shown == 0 {
            text = format!("[{count}.]\n");
        }
        Output::ok(text, if has_more { format!("first {count}") } else { count })
    }
}
