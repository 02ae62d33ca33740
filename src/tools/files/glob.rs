//! `glob_search`: files by name.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::access::{Target, name_of};
use super::walk::{First, below, glob, visit, walker};
use super::{blocking, disk};
use crate::error::Result;
use crate::tools::{Output, Tool, ToolContext};

const MOST_FILES: usize = 500;

pub struct GlobSearch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Such as `src/**/*.{ts,tsx}`. Without a slash it matches names at any depth.
    pattern: String,
    /// Folder to search (default: the workspace).
    path: Option<String>,
}

impl Tool for GlobSearch {
    type Args = Args;
    const NAME: &'static str = "glob_search";
    const DESCRIPTION: &'static str = "Find files by name. Skips what git ignores, unless you name that folder.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.pattern.clone()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let (folder, pattern) = split_folder(&args.pattern);
        let matcher = glob(&pattern)?;
        let root = Target::readable(cx, Some(Path::new(&args.path.unwrap_or_default()).join(folder))).await?;
        blocking(cx, move |cx| {
            let found = First::new(MOST_FILES);
            visit(cx, &walker(cx, &root)?, || {
                |entry| {
                    if entry.file_type().is_some_and(|kind| !kind.is_dir()) && matcher.is_match(below(&root, &entry)) {
                        found.offer(entry.into_path());
                    }
                }
            });
            // The walk goes by path, so a name counts only if it is still there when no link is followed.
            Ok(found.report(cx, "file", "narrow the pattern", |path| disk::kind(path).ok().map(|_| name_of(cx, path))))
        })
        .await
    }
}

/// Takes the leading folders that hold no wildcard off a pattern, so that they are judged and walked as a path.
fn split_folder(pattern: &str) -> (&str, String) {
    let literal = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
    match literal.rfind('/').and_then(|slash| pattern.split_at_checked(slash + 1)) {
        Some((folder, "")) => (folder, "*".into()),
        Some((folder, rest)) => (folder, format!("./{rest}")),
        None => ("", pattern.into()),
    }
}
