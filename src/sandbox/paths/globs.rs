//! `tools.workspace_write_deny_globs`.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};

use crate::error::{Code, Error, Result};

/// How many entries of a workspace are searched for matches.
const MOST_ENTRIES: usize = 20_000;

#[derive(Clone, Debug, Default)]
pub struct DenyGlobs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl PartialEq for DenyGlobs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl DenyGlobs {
    pub fn new(globs: &[String]) -> Result<Self> {
        // To deny all that a folder holds is to deny the folder.
        let tidy = |glob: &String| glob.trim_start_matches("./").trim_end_matches("/**").trim_matches('/').to_owned();
        let patterns: Vec<_> = globs.iter().map(tidy).filter(|pattern| !pattern.is_empty()).collect();
        let compiled: Result<Vec<_>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
        let set = compiled.and_then(GlobSet::new).map_err(|cause| {
            Error::new(Code::InvalidConfig, cause.to_string()).hint("correct `tools.workspace_write_deny_globs`")
        })?;
        Ok(Self { patterns, set })
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether a path from the workspace, or a folder around it, matches as a whole or by its name.
    pub fn matches(&self, relative: &Path) -> bool {
        relative
            .ancestors()
            .any(|path| path.file_name().is_some_and(|n| self.set.is_match(n) || self.set.is_match(path)))
    }

    /// The paths that match now, and those that a pattern spells out in full.
    pub fn expand(&self, workspace: &Path) -> Vec<PathBuf> {
        let literal = self.patterns.iter().filter(|pattern| !pattern.contains(['*', '?', '[', '{', '\\']));
        let mut found: Vec<_> = literal.map(|pattern| workspace.join(pattern)).collect();
        // Breadth first, so that a huge build folder cannot use up the search before the top of the project.
        let mut folders: std::collections::VecDeque<_> =
            (!self.is_empty()).then(|| workspace.to_owned()).into_iter().collect();
        let mut budget = MOST_ENTRIES;
        while let Some(folder) = folders.pop_front().filter(|_| budget > 0) {
            for entry in folder.read_dir().into_iter().flatten().flatten().take(budget) {
                budget -= 1;
                let path = entry.path();
                if path.strip_prefix(workspace).is_ok_and(|relative| self.matches(relative)) {
                    found.push(path);
                } else if entry.file_name() != ".git" && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push_back(path);
                }
            }
        }
        found
    }
}
