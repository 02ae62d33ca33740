//! `grep_search`: lines by regular expression.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use globset::GlobSet;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::DirEntry;
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::{Target, name_of};
use super::walk::{First, below, check_pattern, glob, visit, walker};
use super::{Cancellable, blocking, disk};
use crate::error::{Error, Result};
use crate::text;
use crate::tools::{Output, Tool, ToolContext};

const DEFAULT_RESULTS: usize = 100;
const MOST_RESULTS: usize = 2_000;
/// A longer line is shown only around its first match.
const EXCERPT_LIMIT: usize = 400;
/// The search of a file stops at a line longer than this.
const LINE_LIMIT: usize = 16 << 20;

pub struct GrepSearch;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Regular expression for one line, in ripgrep's syntax. Start with (?i) to ignore case.
    pattern: String,
    /// File or folder to search (default: the workspace).
    path: Option<String>,
    /// Only files that match this glob, such as `*.rs`.
    include: Option<String>,
    /// Default 100.
    max_results: Option<usize>,
}

impl Tool for GrepSearch {
    type Args = Args;
    const NAME: &'static str = "grep_search";
    const DESCRIPTION: &'static str = "Search inside files, giving path:line:text. Skips binary files, and what git \
        ignores unless path names it. Prefer this to grep in a shell.";
    const READ_ONLY: bool = true;

    fn subject(args: &Args) -> String {
        args.pattern.clone()
    }

    async fn run(&self, args: Args, cx: &ToolContext) -> Result<Output> {
        let root = Target::readable(cx, args.path.as_ref()).await?;
        blocking(cx, move |cx| Search::new(cx, &root, &args)?.run()).await
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hit {
    path: PathBuf,
    line: u64,
    excerpt: String,
}

struct Search<'a> {
    cx: &'a ToolContext,
    root: &'a Target,
    regex: RegexMatcher,
    include: Option<GlobSet>,
    hits: First<Hit>,
    unreadable: AtomicUsize,
}

impl<'a> Search<'a> {
    fn new(cx: &'a ToolContext, root: &'a Target, args: &Args) -> Result<Self> {
        check_pattern(&args.pattern)?;
        let regex =
            RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&args.pattern);
        let regex = regex.map_err(|cause| {
            Error::invalid(format!("the pattern is not valid: {cause}"))
                .hint("put a backslash before each of ( ) [ ] { } . * + ? | that should match itself")
        })?;
        let include = args.include.as_deref().filter(|pattern| !pattern.is_empty()).map(glob).transpose()?;
        let most = args.max_results.filter(|most| *most > 0).unwrap_or(DEFAULT_RESULTS).min(MOST_RESULTS);
        Ok(Self { cx, root, regex, include, hits: First::new(most), unreadable: AtomicUsize::new(0) })
    }

    fn run(self) -> Result<Output> {
        let search = &self;
        visit(self.cx, &walker(self.cx, self.root)?, || {
            let mut searcher =
                SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LINE_LIMIT)).build();
            // A clone has its own scratch space, which threads would otherwise compete for.
            let regex = search.regex.clone();
            move |entry| {
                if search.wants(&entry) && search.search_file(&mut searcher, &regex, entry.path()).is_err() {
                    search.unreadable.fetch_add(1, Ordering::Relaxed);
                }
            }
        });
        let describe = |hit: &Hit| Some(format!("{}:{}:{}", name_of(self.cx, &hit.path), hit.line, hit.excerpt));
        let mut output = self.hits.report(self.cx, "match", "narrow the search or raise max_results", describe);
        if let unreadable @ 1.. = self.unreadable.into_inner() {
            output.text += &format!("[{} could not be read to the end.]\n", text::count(unreadable, "file"));
        }
        Ok(output)
    }

    fn wants(&self, entry: &DirEntry) -> bool {
        let is_included = |glob: &GlobSet| entry.depth() == 0 || glob.is_match(below(self.root, entry));
        entry.file_type().is_some_and(|kind| kind.is_file())
            && self.include.as_ref().is_none_or(is_included)
            && !self.hits.is_full_before(|last| last.path < entry.path())
    }

    fn search_file(&self, searcher: &mut Searcher, regex: &RegexMatcher, path: &Path) -> std::io::Result<()> {
        let keep = |line, text: &str| Ok(self.hits.offer(Hit { path: path.into(), line, excerpt: self.excerpt(text) }));
        searcher.search_reader(regex, Cancellable(disk::open_file(path)?, &self.cx.cancel), sinks::Lossy(keep))
    }

    fn excerpt(&self, line: &str) -> String {
        // Masked before the cut, which could otherwise leave half a secret.
        let line = self.cx.secrets.mask(line.trim_end_matches(['\r', '\n']));
        if line.len() <= EXCERPT_LIMIT {
            return line.into_owned();
        }
        let found = self.regex.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
        let rest = text::tail(&line, line.len() - found.saturating_sub(EXCERPT_LIMIT / 4));
        let mark = |is_cut| if is_cut { "…" } else { "" };
        [mark(rest.len() < line.len()), text::head(rest, EXCERPT_LIMIT), mark(rest.len() > EXCERPT_LIMIT)].concat()
    }
}
