//! Lays out markdown as it arrives.

use std::cell::RefCell;
use std::ops::Range;

use pulldown_cmark::{BrokenLink, Event, Options, Parser, Tag};

use super::blocks::Blocks;
use super::code::Unpainted;
use super::links::Links;
use super::{Checkpoint, NeedsWholeBlock};
use crate::text::unix_lines;
use crate::view::highlight::Highlights;
use crate::view::line::Row;

const SYNTAX: Options = Options::ENABLE_TABLES.union(Options::ENABLE_TASKLISTS).union(Options::ENABLE_STRIKETHROUGH);
/// A tail of up to this many bytes is laid out on every frame.
const SHORT_TAIL: usize = 16 << 10;
/// Longer tails may cost, in all, this many passes over the source.
const MOST_PASSES: usize = 64;

#[derive(Default)]
pub struct MarkdownStream {
    width: usize,
    source: String,
    /// The source with every line ending as LF. All offsets are into this.
    text: String,
    rows: Vec<Row>,
    /// How much of the source the rows show.
    shown: usize,
    /// Where the next layout starts, and the start of the block that this lies in.
    checkpoint: Checkpoint,
    block_start: Checkpoint,
    links: Links,
    unpainted: Vec<Unpainted>,
    /// The bytes laid out so far in long tails.
    spent: usize,
}

impl MarkdownStream {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn push(&mut self, delta: &str) {
        let unseen = delta.strip_prefix('\n').filter(|_| self.source.ends_with('\r')).unwrap_or(delta);
        self.text.push_str(&unix_lines(unseen));
        self.source.push_str(delta);
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn row(&self, index: usize) -> Option<&Row> {
        self.rows.get(index)
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn into_rows(self) -> Vec<Row> {
        self.rows
    }

    /// Brings the rows up to date for a frame.
    ///
    /// Blocks settle one by one, and so do the lines, items and rows of a top-level code block, list or table. A tail
    /// of over 16 KiB that cannot settle, such as one huge paragraph, may be shown some 2% short until [`Self::finish`].
    pub fn layout(&mut self) {
        self.catch_up(self.text.len().saturating_mul(MOST_PASSES));
    }

    /// [`Self::layout`] with nothing put off: the rows are those of [`super::markdown`].
    pub fn finish(&mut self) {
        self.catch_up(usize::MAX);
    }

    fn catch_up(&mut self, allowance: usize) {
        while self.shown < self.text.len() {
            let tail = self.text.len() - self.checkpoint.offset;
            if tail > SHORT_TAIL {
                if self.spent + tail > allowance {
                    return;
                }
                self.spent += tail;
            }
            self.lay_out_tail();
        }
    }

    /// Either shows all of the source, or moves the checkpoint back to where new text has changed the rows.
    fn lay_out_tail(&mut self) {
        let Checkpoint { offset, rows: settled_rows, inside } = &self.checkpoint;
        let tail = [inside.opening(), self.text.get(*offset..).unwrap_or_default()].concat();
        let place = |local: usize| offset + local.saturating_sub(inside.opening().len());
        let links = RefCell::new(&mut self.links);
        let resolve = |label: &str| links.borrow_mut().resolve(label);
        let defined_earlier = |link: BrokenLink| resolve(&link.reference).map(|address| (address, "".into()));
        let parser = Parser::new_with_broken_link_callback(&tail, SYNTAX, Some(defined_earlier));
        let definitions = links.borrow().new_in(parser.reference_definitions(), place);
        if *offset > 0 && links.borrow().are_changed_by(&definitions) {
            (self.checkpoint, self.block_start, self.links) = Default::default();
            return;
        }

        let mut events = parser.into_offset_iter().map(|(mut event, range)| {
            if let Event::Start(Tag::Link { id, dest_url, .. } | Tag::Image { id, dest_url, .. }) = &mut event
                && let Some(address) = resolve(id)
            {
                *dest_url = address;
            }
            (event, place(range.start)..place(range.end))
        });
        let mut blocks = Blocks::new(&self.text, &self.checkpoint, self.width);
        if let Err(NeedsWholeBlock) = blocks.lay_out(&mut events) {
            self.checkpoint = self.block_start.clone();
            return;
        }
        drop(events);

        self.rows.truncate(*settled_rows);
        self.rows.append(&mut blocks.page.rows);
        self.unpainted.truncate(self.unpainted.partition_point(|block| block.rows.start < *settled_rows));
        self.unpainted.append(&mut blocks.unpainted);
        self.shown = self.text.len();
        if let Some(checkpoint) = blocks.latest {
            self.checkpoint = checkpoint;
        }
        if let Some(checkpoint) = blocks.latest_block {
            self.block_start = checkpoint;
        }
        self.links.settle(definitions, self.checkpoint.offset);
    }

    /// Gives syntax roles to the code blocks that reach into `rows`, as far as `code` has them ready.
    pub fn paint(&mut self, rows: Range<usize>, code: &mut dyn Highlights) {
        let first = self.unpainted.partition_point(|block| block.rows.end <= rows.start);
        let end = self.unpainted.partition_point(|block| block.rows.start < rows.end).max(first);
        self.unpainted.extract_if(first..end, |block| block.paint(&mut self.rows, code)).for_each(drop);
    }
}
