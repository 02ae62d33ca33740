//! A scrolling column of blocks, for the transcript and for any other long text. Only the blocks in sight are laid
//! out, and the view and the selection are held by block and row, so they stay put while text arrives.

mod block;
mod content;
mod highlights;
mod search;
mod select;

use std::collections::VecDeque;
use std::time::Duration;

use block::Block;
pub use content::{Content, RunningTool, hanging};
pub use highlights::HighlightCache;
use ratatui::layout::{Rect, Size};
pub use select::{Point, Selection, Unit};

use super::Motion;
use crate::tui::canvas::{Canvas, indented, row};
use crate::view::{Role, Row};

/// Blocks are numbered in order, without gaps; earlier pages take numbers below zero.
pub type BlockId = i64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: BlockId,
    pub row: usize,
}

#[derive(Default)]
pub struct Feed {
    blocks: VecDeque<Block>,
    first: BlockId,
    size: Size,
    now: Duration,
    /// The first row in sight. `None` follows the bottom.
    top: Option<Place>,
    /// A drag or the keyboard is selecting, so the view must not start following.
    pub held: bool,
    all_expanded: bool,
    visible: Vec<Place>,
    pub selection: Option<Selection>,
    /// The caret of keyboard selection.
    pub caret: Option<Point>,
}

impl Feed {
    /// A feed that is read from its start.
    pub fn page(content: Content) -> Self {
        let mut feed = Self { top: Some(Place::default()), held: true, ..Self::default() };
        feed.push(content);
        feed
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn start(&self) -> Point {
        Point { place: Place { block: self.first, row: 0 }, column: 0 }
    }

    fn end(&self) -> BlockId {
        self.first + self.blocks.len() as BlockId
    }

    pub fn push(&mut self, content: Content) -> BlockId {
        self.blocks.push_back(Block::new(content, self.all_expanded));
        self.end() - 1
    }

    pub fn pop(&mut self) -> Option<Content> {
        self.blocks.pop_back().map(|block| block.content)
    }

    pub fn prepend(&mut self, contents: impl DoubleEndedIterator<Item = Content>) {
        for content in contents.rev() {
            self.blocks.push_front(Block::new(content, self.all_expanded));
            self.first -= 1;
        }
    }

    /// Drops the oldest blocks beyond `most`, unless the reader has scrolled back.
    pub fn keep_latest(&mut self, most: usize) {
        let excess = if self.is_following() { self.blocks.len().saturating_sub(most) } else { 0 };
        self.blocks.drain(..excess);
        self.first += excess as BlockId;
    }

    fn block(&self, id: BlockId) -> Option<&Block> {
        self.blocks.get(usize::try_from(id - self.first).ok()?)
    }

    fn block_mut(&mut self, id: BlockId) -> Option<&mut Block> {
        self.blocks.get_mut(usize::try_from(id - self.first).ok()?)
    }

    pub fn content(&self, id: BlockId) -> Option<&Content> {
        self.block(id).map(|block| &block.content)
    }

    /// For changing a block, which is then laid out again.
    pub fn content_mut(&mut self, id: BlockId) -> Option<&mut Content> {
        self.block_mut(id).map(Block::content_mut)
    }

    /// Adds streamed text to a block.
    pub fn grow(&mut self, id: BlockId, delta: &str) {
        self.block_mut(id).into_iter().for_each(|block| block.grow(delta));
    }

    /// Gives a streamed block its final text.
    pub fn settle(&mut self, id: BlockId, text: &str) {
        self.block_mut(id).into_iter().for_each(|block| block.settle(text));
    }

    pub fn contents(&self) -> impl DoubleEndedIterator<Item = &Content> {
        self.blocks.iter().map(|block| &block.content)
    }

    /// Lays the block out if need be. Its height includes the blank row that parts it from the next.
    fn height(&mut self, id: BlockId) -> usize {
        let (width, now) = (self.size.width.into(), self.now);
        let Some(block) = self.block_mut(id) else { return 0 };
        block.lay_out(width, now);
        let (rows, hugs) =
            (block.rows().len(), block.content.hugs() && block.rows().len() <= block.content.usual_rows());
        let parted = rows > 0 && self.block(id + 1).is_some_and(|next| !(hugs && next.content.hugs()));
        rows + usize::from(parted)
    }

    fn row(&self, place: Place) -> Option<&Row> {
        self.block(place.block)?.rows().get(place.row)
    }

    /// The row before or after `place`.
    fn neighbour(&mut self, place: Place, down: bool) -> Option<Place> {
        let height = self.height(place.block);
        if down && place.row + 1 < height {
            return Some(Place { row: place.row + 1, ..place });
        }
        if !down && place.row.min(height) > 0 {
            return Some(Place { row: place.row.min(height) - 1, ..place });
        }
        let (first, end) = (self.first, self.end());
        let mut blocks = (1..)
            .map(|step| if down { place.block + step } else { place.block - step })
            .take_while(|id| (first..end).contains(id));
        blocks.find_map(|block| {
            self.height(block).checked_sub(1).map(|last| Place { block, row: if down { 0 } else { last } })
        })
    }

    /// `rows` away from `place`, or as far as there is.
    fn walk(&mut self, mut place: Place, rows: usize, down: bool) -> Place {
        for _ in 0..rows {
            let Some(next) = self.neighbour(place, down) else { break };
            place = next;
        }
        place
    }

    /// The first or the last row.
    fn edge(&mut self, last: bool) -> Place {
        let outside = Place { block: if last { self.end() } else { self.first - 1 }, row: 0 };
        self.neighbour(outside, !last).unwrap_or(Place { block: self.first, row: 0 })
    }

    /// The first row in sight when the last one is at the bottom.
    fn lowest_top(&mut self) -> Place {
        let last = self.edge(true);
        self.walk(last, usize::from(self.size.height).saturating_sub(1), false)
    }

    /// Works out what is in sight. It runs before each draw.
    pub fn frame(&mut self, size: Size, now: Duration, highlights: &mut HighlightCache) {
        if size.width != self.size.width && self.size.width > 0 {
            self.reflow(size.width);
        }
        (self.size, self.now) = (size, now);
        let (top, at_bottom) = self.top_in_sight();
        self.top = (self.held || !at_bottom).then_some(top);
        self.visible.clear();
        let mut next = if top.row < self.height(top.block) { Some(top) } else { self.neighbour(top, true) };
        while let Some(place) = next.filter(|_| self.visible.len() < size.height.into()) {
            self.visible.push(place);
            next = self.neighbour(place, true);
        }
        let runs = self.visible.chunk_by(|a, b| a.block == b.block).filter_map(|run| Some((*run.first()?, run.len())));
        for (start, rows) in runs.collect::<Vec<_>>() {
            self.block_mut(start.block)
                .into_iter()
                .for_each(|block| block.paint(start.row..start.row + rows, highlights));
        }
    }

    /// The first row to show, and whether the last row is then in sight. Far from the bottom, that is not laid out.
    fn top_in_sight(&mut self) -> (Place, bool) {
        if let Some(top) = self.top {
            let top = top.max(Place { block: self.first, row: 0 });
            let last_in_sight = self.walk(top, usize::from(self.size.height).saturating_sub(1), true);
            if self.neighbour(last_in_sight, true).is_some() {
                return (top, false);
            }
        }
        (self.lowest_top(), true)
    }

    /// Rows change with the width: the view keeps its share of the way through its block, and a selection cannot stay.
    fn reflow(&mut self, width: u16) {
        let before = self.top.map(|top| (top, self.height(top.block)));
        self.size.width = width;
        self.top = before.map(|(top, height)| Place { row: top.row * self.height(top.block) / height.max(1), ..top });
        self.selection = None;
        self.caret =
            self.caret.map(|caret| Point { place: self.top.unwrap_or(Place { row: 0, ..caret.place }), column: 0 });
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    /// Whether there are rows above, and below, those in sight.
    pub fn overflow(&self) -> (bool, bool) {
        let (Some(top), Some(bottom)) = (self.visible.first(), self.visible.last()) else { return (false, false) };
        let more_below = bottom.block + 1 < self.end() || self.row(Place { row: bottom.row + 1, ..*bottom }).is_some();
        (*top > Place { block: self.first, row: 0 }, more_below)
    }

    /// Whether the view is close enough to the start that earlier entries should be fetched.
    pub fn nears_start(&self) -> bool {
        const MARGIN: BlockId = 20;
        self.visible
            .first()
            .is_none_or(|top| top.block - self.first < MARGIN && top.row < 4 * usize::from(self.size.height))
    }

    /// The rows that all the blocks take at `width`, counting no further than `most`.
    pub fn measure(&mut self, width: u16, most: u16) -> u16 {
        if width != self.size.width {
            self.reflow(width);
        }
        (self.first..self.end()).map(|id| self.height(id)).sum::<usize>().min(most.into()) as u16
    }

    pub fn scroll_by(&mut self, rows: usize, down: bool) {
        let (top, _) = self.top_in_sight();
        self.top = Some(self.walk(top, rows, down));
    }

    pub fn scroll(&mut self, motion: Motion) {
        let page = usize::from(self.size.height).saturating_sub(2).max(1);
        match motion {
            Motion::Up | Motion::Down => self.scroll_by(1, motion == Motion::Down),
            Motion::PageUp | Motion::PageDown => self.scroll_by(page, motion == Motion::PageDown),
            Motion::Top => self.top = Some(self.edge(false)),
            Motion::Bottom => self.top = None,
            Motion::TurnUp | Motion::TurnDown => {
                let (top, _) = self.top_in_sight();
                let starts = (self.first..self.end()).map(|block| Place { block, row: 0 });
                let mut turns = starts
                    .filter(|place| self.block(place.block).is_some_and(|b| matches!(b.content, Content::User { .. })));
                self.top = match motion {
                    Motion::TurnUp => turns.rfind(|turn| *turn < top).or(Some(Place { block: self.first, row: 0 })),
                    _ => turns.find(|turn| *turn > top),
                };
            }
            _ => {}
        }
    }

    /// Scrolls as little as it takes to have `place` in sight, with `margin` rows around it.
    fn reveal(&mut self, place: Place, margin: usize) {
        let (top, _) = self.top_in_sight();
        let highest = self.walk(place, usize::from(self.size.height).saturating_sub(1 + margin), false);
        self.top = Some(top.max(highest).min(self.walk(place, margin, false)));
    }

    /// A click opens a block anywhere, but folds it only on its heading, since its text is there to be selected.
    pub fn click(&mut self, point: Point) {
        if point.place.row == 0 || self.block(point.place.block).is_some_and(|block| !block.expanded) {
            self.toggle(point.place.block);
        }
    }

    pub fn toggle_at_caret(&mut self) {
        if let Some(Point { place, .. }) = self.caret {
            self.toggle(place.block);
            self.caret = Some(Point { place: Place { row: 0, ..place }, column: 0 });
        }
    }

    /// Opens or folds one block, keeping its first row where it is.
    fn toggle(&mut self, id: BlockId) {
        let top = self.top_in_sight().0.min(Place { block: id, row: 0 });
        if let Some(block) = self.block_mut(id).filter(|block| block.content.folds()) {
            block.set_expanded(!block.expanded);
            (self.top, self.selection) = (Some(top), None);
        }
    }

    pub fn toggle_all(&mut self) {
        self.all_expanded = !self.all_expanded;
        self.blocks.iter_mut().for_each(|block| block.set_expanded(self.all_expanded));
        self.selection = None;
    }

    pub fn draw(&self, canvas: &mut Canvas, area: Rect) {
        let selected = self.selection.map(|selection| selection.range());
        for (index, place) in self.visible.iter().enumerate() {
            let Some(block) = self.block(place.block) else { continue };
            let line = indented(row(area, index), block.content.indent());
            let shown = block.rows().get(place.row);
            if let Some(shown) = shown {
                // A changed line is a band across the whole width.
                let band = shown
                    .spans
                    .iter()
                    .map(|span| span.look.role)
                    .find(|role| matches!(role, Role::Added | Role::Removed));
                let rest = canvas.spans(line, &shown.spans);
                band.inspect(|role| canvas.restyle(rest, *role));
            }
            if let Some((shown, (start, end))) =
                shown.zip(selected).filter(|(_, (start, end))| (start.place..=end.place).contains(place))
            {
                let from = if *place == start.place { start.column } else { 0 }.max(shown.gutter_width());
                let to = if *place == end.place { end.column } else { usize::MAX }.min(shown.width());
                let marked = indented(line, from);
                canvas.restyle(
                    Rect { width: marked.width.min(to.saturating_sub(from) as u16), ..marked },
                    Role::Selection,
                );
            }
            if let Some(caret) = self.caret.filter(|caret| caret.place == *place && !line.is_empty()) {
                canvas.caret = Some(indented(line, caret.column.min(usize::from(line.width) - 1)).as_position());
            }
        }
    }
}
