//! Finding text in a feed. A match becomes the selection.

use super::select::cells;
use super::{BlockId, Feed, Place, Point, Selection, Unit};
use crate::view::columns;

impl Feed {
    /// Selects the nearest match above or below `from`, ignoring case. Returns whether there is one.
    pub fn find(&mut self, query: &str, from: Option<Point>, down: bool) -> bool {
        let query = query.to_lowercase();
        let Some(word) = query.split_whitespace().max_by_key(|word| word.len()) else { return false };
        let from = from.unwrap_or(Point {
            place: Place { block: if down { self.first - 1 } else { self.end() }, row: 0 },
            column: 0,
        });
        let blocks: Vec<_> = if down {
            (from.place.block..self.end()).collect()
        } else {
            (self.first..=from.place.block).rev().collect()
        };
        let found = blocks.into_iter().find_map(|id| {
            let mut matches =
                self.block(id)?.content.may_hold(word).then(|| self.matches_or_unfolded(id, &query))?.into_iter();
            if down { matches.find(|(start, _)| *start > from) } else { matches.rfind(|(start, _)| *start < from) }
        });
        if let Some(stretch) = found {
            self.selection = Some(Selection { anchor: stretch, head: stretch, unit: Unit::Character });
            self.reveal(stretch.0.place, usize::from(self.size.height) / 3);
        }
        found.is_some()
    }

    /// A folded block is opened when that is where the match lies.
    fn matches_or_unfolded(&mut self, id: BlockId, query: &str) -> Vec<(Point, Point)> {
        let was_expanded = self.block(id).is_some_and(|block| block.expanded);
        for expanded in [was_expanded, true] {
            self.block_mut(id)
                .filter(|block| block.expanded != expanded)
                .into_iter()
                .for_each(|block| block.set_expanded(expanded));
            let found = self.matches(id, query);
            if !found.is_empty() {
                return found;
            }
        }
        self.block_mut(id).into_iter().for_each(|block| block.set_expanded(was_expanded));
        Vec::new()
    }

    /// Searches the block with its wrapped rows joined again, so that a match may span them.
    fn matches(&mut self, id: BlockId, query: &str) -> Vec<(Point, Point)> {
        self.height(id);
        // For each grapheme: where it starts in `text`, where it is on the screen, and its width.
        let (mut text, mut origins) = (String::new(), Vec::new());
        for (row, shown) in self.block(id).map(|block| block.rows()).unwrap_or_default().iter().enumerate() {
            let gutter = shown.gutter_width();
            for (column, grapheme) in cells(shown).into_iter().filter(|(column, _)| *column >= gutter) {
                origins.push((text.len(), Point { place: Place { block: id, row }, column }, columns(grapheme)));
                text.extend(grapheme.chars().flat_map(char::to_lowercase));
            }
            text.push_str(shown.joins_next.as_deref().unwrap_or("\n"));
        }
        let origin = |byte: usize| origins.get(origins.partition_point(|(start, ..)| *start <= byte).checked_sub(1)?);
        let stretch = |(at, found): (usize, &str)| {
            let ((_, start, _), (_, last, width)) = (origin(at)?, origin(at + found.len() - 1)?);
            Some((*start, Point { column: last.column + width, ..*last }))
        };
        text.match_indices(query).filter_map(stretch).collect()
    }
}
