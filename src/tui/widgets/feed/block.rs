//! One block of a feed, with its rows as last laid out.

use std::ops::Range;
use std::time::Duration;

use super::{Content, HighlightCache};
use crate::view::{MarkdownStream, Row};

pub(super) struct Block {
    pub content: Content,
    pub expanded: bool,
    /// The width that `laid` is for.
    width: Option<usize>,
    laid: Laid,
}

enum Laid {
    Rows(Vec<Row>),
    /// Streamed and stored answers take this one path, so they cannot look different.
    Markdown(Box<MarkdownStream>),
}

impl Block {
    pub fn new(content: Content, expanded: bool) -> Self {
        Self { content, expanded, width: None, laid: Laid::Rows(Vec::new()) }
    }

    pub fn content_mut(&mut self) -> &mut Content {
        self.width = None;
        &mut self.content
    }

    pub fn set_expanded(&mut self, expanded: bool) {
        if self.content.folds() {
            (self.expanded, self.width) = (expanded, None);
        }
    }

    pub fn grow(&mut self, delta: &str) {
        if let Content::Answer { text, .. } | Content::Reasoning { text, .. } = &mut self.content {
            text.push_str(delta);
        }
        match &mut self.laid {
            Laid::Markdown(stream) => stream.push(delta),
            Laid::Rows(_) => self.width = None,
        }
    }

    pub fn settle(&mut self, whole: &str) {
        if let Content::Answer { text, streaming } | Content::Reasoning { text, streaming } = &mut self.content {
            *streaming = false;
            if text != whole || matches!(self.laid, Laid::Rows(_)) {
                (*text, self.width) = (whole.into(), None);
            }
        }
    }

    pub fn lay_out(&mut self, feed_width: usize, now: Duration) {
        let width = feed_width.saturating_sub(self.content.indent());
        let is_stale = self.width.replace(width) != Some(width) || matches!(self.content, Content::Running(_));
        if is_stale {
            self.laid = match self.content.markdown() {
                Some(source) => {
                    let mut stream = Box::new(MarkdownStream::new(width));
                    stream.push(source);
                    Laid::Markdown(stream)
                }
                None => Laid::Rows(self.content.rows(width, self.expanded, now)),
            };
        }
        match (&mut self.laid, &self.content) {
            (Laid::Markdown(stream), Content::Answer { streaming: true, .. }) => stream.layout(),
            (Laid::Markdown(stream), _) => stream.finish(),
            (Laid::Rows(_), _) => {}
        }
    }

    pub fn paint(&mut self, rows: Range<usize>, highlights: &mut HighlightCache) {
        if let Laid::Markdown(stream) = &mut self.laid {
            stream.paint(rows, highlights);
        }
    }

    pub fn rows(&self) -> &[Row] {
        match &self.laid {
            Laid::Rows(rows) => rows,
            Laid::Markdown(stream) => stream.rows(),
        }
    }
}
