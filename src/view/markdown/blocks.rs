//! Walks the blocks of a document, without recursion, and notes where layout could start again.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Tag, TagEnd};

use super::code::{Unpainted, gather};
use super::inline::Inline;
use super::page::Page;
use super::{Checkpoint, Events, Inside, NeedsWholeBlock};
use crate::view::line::{Look, Role, Row, Span};
use crate::view::wrap::{wrap, wrap_exact};

const WIDEST_PROSE: usize = 120;

pub struct Blocks<'a> {
    pub source: &'a str,
    pub page: Page,
    pub unpainted: Vec<Unpainted>,
    /// The block that layout started inside, until its first event is seen.
    pub resumed: Inside,
    /// The last checkpoint found, and the last that is not inside a block.
    pub latest: Option<Checkpoint>,
    pub latest_block: Option<Checkpoint>,
    inline: Inline,
    lists: Vec<List>,
    quote_depth: usize,
}

struct List {
    next_number: Option<u64>,
    has_items: bool,
}

impl<'a> Blocks<'a> {
    pub fn new(source: &'a str, from: &Checkpoint, width: usize) -> Self {
        Self {
            source,
            page: Page::new(width, from.rows),
            unpainted: Vec::new(),
            resumed: from.inside.clone(),
            latest: None,
            latest_block: None,
            inline: Inline::default(),
            lists: Vec::new(),
            quote_depth: 0,
        }
    }

    pub fn lay_out(&mut self, events: Events) -> Result<(), NeedsWholeBlock> {
        use TagEnd::{Emphasis, Image, Link, Strikethrough, Strong};
        let is_inline = |tag| matches!(tag, Emphasis | Strong | Strikethrough | Link | Image);
        while let Some((event, range)) = events.next() {
            match event {
                Event::Start(tag) if !is_inline(tag.to_end()) => self.open(tag, range, events)?,
                Event::End(tag) if !is_inline(tag) => self.close(tag),
                Event::Rule => {
                    self.begin_block(range.start);
                    let rule = Span::new("─".repeat(self.prose_room()), Role::Border).copied_as("---");
                    self.page.push(vec![rule].into());
                }
                Event::TaskListMarker(done) => self.task_marker(done),
                event => {
                    // The text of a tight list item comes with no paragraph around it.
                    if !self.inline.is_open() {
                        self.begin_text(range.start, self.text_look());
                    }
                    self.inline.event(event);
                }
            }
        }
        Ok(())
    }

    /// Notes that the rows so far are what the source before `offset` gives, whatever follows.
    pub fn mark(&mut self, offset: usize, inside: Inside) {
        let checkpoint = Checkpoint { offset, rows: self.page.height(), inside };
        if let Inside::Nothing = checkpoint.inside {
            self.latest_block = Some(checkpoint.clone());
        }
        self.latest = Some(checkpoint);
    }

    /// The line that holds `offset` and those after it, if `count` of them have ended.
    pub fn lines_from(&self, offset: usize, count: usize) -> Option<&'a str> {
        let rest = self.source.get(line_start(self.source, offset)..)?;
        rest.get(..=rest.match_indices('\n').nth(count - 1)?.0)
    }

    fn open(&mut self, tag: Tag, range: Range<usize>, events: Events) -> Result<(), NeedsWholeBlock> {
        match tag {
            Tag::Paragraph => self.begin_text(range.start, self.text_look()),
            Tag::Heading { level, .. } => self.begin_text(range.start, heading_look(level)),
            Tag::Item => self.open_item(range.start),
            _ => self.begin_block(range.start),
        }
        match tag {
            Tag::BlockQuote(_) => {
                self.quote_depth += 1;
                self.page.open_bar("▎ ");
            }
            Tag::List(first_number) => self.lists.push(match std::mem::take(&mut self.resumed) {
                Inside::List { next_number } => List { next_number, has_items: true },
                _ => List { next_number: first_number, has_items: false },
            }),
            Tag::HtmlBlock => {
                let html = Span::new(gather(events).0.trim_end(), Role::Muted);
                self.page.extend(wrap_exact(&[html], self.page.room()));
            }
            Tag::CodeBlock(kind) => self.code(kind, range, events)?,
            Tag::Table(alignments) => self.table(&alignments, range.start, events)?,
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, tag: TagEnd) {
        self.end_text();
        match tag {
            TagEnd::BlockQuote(_) => {
                self.quote_depth -= 1;
                self.page.close();
            }
            TagEnd::Item => self.page.close(),
            TagEnd::List(_) => _ = self.lists.pop(),
            _ => {}
        }
    }

    fn begin_block(&mut self, start: usize) {
        self.end_text();
        if !matches!(self.resumed, Inside::Nothing) {
            return;
        }
        // With no blank line, how a line parses can depend on the one before, such as a link definition.
        if self.page.is_top_level() && self.follows_blank_line(start) && self.is_decided(start) {
            self.mark(line_start(self.source, start), Inside::Nothing);
        }
        if !self.page.is_at_start() && (self.page.is_top_level() || self.follows_blank_line(start)) {
            self.page.push(Row::default());
        }
    }

    fn begin_text(&mut self, start: usize, look: Look) {
        self.begin_block(start);
        self.inline.begin(look);
    }

    fn end_text(&mut self) {
        let spans = self.inline.take();
        if !spans.is_empty() {
            self.page.extend(wrap(&spans, self.prose_room()));
        }
    }

    fn open_item(&mut self, start: usize) {
        let Some(list) = self.lists.last_mut() else { return };
        let number = list.next_number;
        list.next_number = number.map(|number| number + 1);
        if std::mem::replace(&mut list.has_items, true) {
            if self.page.is_top_level() && self.is_decided(start) {
                self.mark(line_start(self.source, start), Inside::List { next_number: number });
            }
            self.page.extend(self.follows_blank_line(start).then(Row::default));
        }
        let bullet = if self.lists.len() % 2 == 1 { "• " } else { "◦ " };
        self.page.open_item(match number {
            Some(number) => Span::new(format!("{number}. "), Role::Accent),
            None => Span::new(bullet, Role::Accent).copied_as("- "),
        });
    }

    fn task_marker(&mut self, done: bool) {
        let (shown, source, role) = if done { ("✓ ", "[x] ", Role::Success) } else { ("☐ ", "[ ] ", Role::Muted) };
        if !self.page.replace_bullet(Span::new(shown, role).copied_as(format!("- {source}"))) {
            self.inline.begin(self.text_look());
            self.inline.text(source, role.into());
        }
    }

    /// Whether no later text can take back the block that starts at `offset`. A table's second line can.
    fn is_decided(&self, offset: usize) -> bool {
        self.lines_from(offset, 2).is_some()
    }

    fn follows_blank_line(&self, offset: usize) -> bool {
        let before = self.source.get(..line_start(self.source, offset)).and_then(|text| text.strip_suffix('\n'));
        let is_blank = |c| matches!(c, ' ' | '\t') || (c == '>' && self.quote_depth > 0);
        before.is_some_and(|text| text.trim_end_matches(is_blank).ends_with('\n'))
    }

    fn text_look(&self) -> Look {
        if self.quote_depth > 0 { Role::Quote.into() } else { Look::default() }
    }

    fn prose_room(&self) -> usize {
        self.page.room().min(WIDEST_PROSE)
    }
}

pub fn line_start(source: &str, offset: usize) -> usize {
    source.get(..offset).and_then(|before| before.rfind('\n')).map_or(0, |newline| newline + 1)
}

fn heading_look(level: HeadingLevel) -> Look {
    match level {
        HeadingLevel::H1 | HeadingLevel::H2 => Look::from(Role::Heading).bold(),
        HeadingLevel::H3 => Look::default().bold(),
        _ => Look { italic: true, ..Look::default().bold() },
    }
}
