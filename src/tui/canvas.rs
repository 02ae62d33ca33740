//! What views draw on: cells, and beside them the caret, the links and what a click would hit.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::{Color, Style};
use ratatui::widgets::{Block, BorderType, Widget};
use unicode_segmentation::UnicodeSegmentation;

use super::looks::Theme;
use super::state::{FeedId, Pane};
use crate::text::{fit, one_line};
use crate::view::{Look, Role, Row, Span, columns};

/// What lies under the pointer.
#[derive(Clone, Debug, PartialEq)]
pub enum Hit {
    /// A tab or a hint, with its command line.
    Command(String),
    Feed(FeedId),
    /// An item of the top overlay, or else of the pane's list.
    Item(Option<Pane>, usize),
    Pane(Pane),
    Divider,
    /// An overlay's own area, and what is around it.
    Inside,
    Outside,
}

#[derive(Default)]
pub struct Canvas {
    pub buffer: Buffer,
    pub theme: Arc<Theme>,
    pub caret: Option<Position>,
    /// Full-width rows that tend to move together, so that the terminal can scroll them.
    pub scrolling: Range<u16>,
    /// A cell has no room for a link, so its unused underline colour holds the link's key into this list.
    links: Vec<(Color, Arc<str>)>,
    hits: Vec<(Rect, Hit)>,
}

impl Canvas {
    pub fn start(&mut self, area: Rect, theme: &Arc<Theme>) {
        self.theme = theme.clone();
        self.buffer.resize(area);
        let blank = self.blank();
        self.buffer.content.fill(blank);
        (self.caret, self.scrolling) = (None, 0..0);
        self.links.clear();
        self.hits.clear();
    }

    fn blank(&self) -> Cell {
        let mut cell = Cell::EMPTY;
        cell.set_style(self.theme.style(Role::Background));
        cell
    }

    pub fn hit(&mut self, area: Rect, hit: Hit) {
        self.hits.push((area, hit));
    }

    pub fn hit_at(&self, position: Position) -> Option<Hit> {
        self.hits.iter().rev().find(|(area, _)| area.contains(position)).map(|(_, hit)| hit.clone())
    }

    pub fn link(&self, cell: &Cell) -> Option<&str> {
        self.links.iter().find(|(key, _)| *key == cell.underline_color).map(|(_, address)| address.as_ref())
    }

    /// Draws spans from the left of `area`'s first row, and returns what is left of that row.
    pub fn spans(&mut self, area: Rect, spans: &[Span]) -> Rect {
        let mut rest = area.intersection(self.buffer.area);
        rest.height = rest.height.min(1);
        for span in spans.iter().filter(|_| !area.is_empty()) {
            let mut style = self.theme.style(span.look);
            if let Some(address) = &span.link {
                let mut hasher = DefaultHasher::new();
                address.hash(&mut hasher);
                let key = Color::from_u32(hasher.finish() as u32);
                self.links.push((key, address.clone()));
                style = style.underline_color(key);
            }
            if !self.put(&mut rest, &span.text, style) {
                break;
            }
        }
        rest
    }

    /// Draws rows from the top of `area`, as many as fit.
    pub fn rows(&mut self, area: Rect, rows: &[Row]) {
        rows.iter().enumerate().for_each(|(index, line)| _ = self.spans(row(area, index), &line.spans));
    }

    /// Returns whether all of `text` fitted.
    fn put(&mut self, rest: &mut Rect, text: &str, style: Style) -> bool {
        for grapheme in text.graphemes(true).filter(|grapheme| !grapheme.contains(char::is_control)) {
            let width = columns(grapheme) as u16;
            if width > rest.width {
                return false;
            }
            for offset in 0..width {
                if let Some(cell) = self.buffer.cell_mut((rest.x + offset, rest.y)) {
                    cell.set_symbol(if offset == 0 { grapheme } else { " " }).set_style(style);
                }
            }
            (rest.x, rest.width) = (rest.x + width, rest.width - width);
        }
        true
    }

    /// One line of any text, cut to fit.
    pub fn text(&mut self, area: Rect, text: &str, look: impl Into<Look>) -> Rect {
        let line = one_line(crate::text::head(text, 4096));
        self.spans(area, &[Span::new(fit(&line, area.width.into()), look)])
    }

    /// Draws spans against the right edge if they fit, and returns what is left of the row.
    pub fn right(&mut self, area: Rect, spans: &[Span]) -> Rect {
        let Some(spare) = usize::from(area.width).checked_sub(spans.iter().map(Span::width).sum()) else { return area };
        self.spans(Rect { x: area.x + spare as u16, width: area.width - spare as u16, ..area }, spans);
        Rect { width: spare as u16, ..area }
    }

    /// Pushes the panes into the background.
    pub fn fade(&mut self) {
        let mut faint = self.blank();
        faint.set_style(self.theme.style(Role::Faint));
        let (width, length) = (usize::from(self.buffer.area.width), self.buffer.content.len());
        for cell in self.buffer.content.get_mut(width..length.saturating_sub(width)).unwrap_or_default() {
            (cell.fg, cell.bg, cell.modifier) = (faint.fg, faint.bg, faint.modifier);
        }
    }

    pub fn restyle(&mut self, area: Rect, role: Role) {
        self.buffer.set_style(area, self.theme.style(role));
    }

    /// An empty rounded panel with `title` set into its border. Returns the area inside.
    pub fn panel(&mut self, area: Rect, title: &[Span], border: Role) -> Rect {
        let (area, blank) = (area.intersection(self.buffer.area), self.blank());
        for row in area.rows() {
            // Half of a wide character cannot be shown.
            let before = row.x.checked_sub(1).and_then(|x| self.buffer.cell_mut((x, row.y)));
            before.filter(|cell| columns(cell.symbol()) > 1).map(|cell| cell.set_symbol(" "));
            let start = usize::from(row.y) * usize::from(self.buffer.area.width) + usize::from(row.x);
            self.buffer.content.get_mut(start..start + usize::from(row.width)).unwrap_or_default().fill(blank.clone());
        }
        let frame = Block::bordered().border_type(BorderType::Rounded).border_style(self.theme.style(border));
        frame.render(area, &mut self.buffer);
        self.label(row(area, 0), title, false);
        area.inner(Margin::new(2, 1))
    }

    /// Sets a label into a border's row, at its left or its right.
    pub fn label(&mut self, border: Rect, spans: &[Span], at_right: bool) {
        let room = border.inner(Margin::new(2, 0));
        let width = (spans.iter().map(Span::width).sum::<usize>() + 2).min(room.width.into()) as u16;
        let area = Rect { x: if at_right { room.right() - width } else { room.x }, width, ..room };
        let blank = self.blank();
        for position in area.positions().filter(|_| !spans.is_empty()) {
            self.buffer.cell_mut(position).into_iter().for_each(|cell| *cell = blank.clone());
        }
        self.spans(area.inner(Margin::new(1, 0)), spans);
    }

    /// The screen as lines of text.
    pub fn to_text(&self) -> String {
        let line =
            |cells: &[Cell]| steps(cells).map(|(_, cell, _)| cell.symbol()).collect::<String>().trim_end().to_owned();
        self.buffer.content.chunks(usize::from(self.buffer.area.width).max(1)).map(line).collect::<Vec<_>>().join("\n")
    }
}

/// A row's characters, each with its column and width.
pub fn steps(cells: &[Cell]) -> impl Iterator<Item = (usize, &Cell, usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (column, cell) = (next, cells.get(next)?);
        let width = columns(cell.symbol()).max(1);
        next += width;
        Some((column, cell, width))
    })
}

/// Row `index` of `area`; empty when there is no such row.
pub fn row(area: Rect, index: usize) -> Rect {
    let index = index.min(area.height.into()) as u16;
    Rect { y: area.y + index, height: u16::from(index < area.height), ..area }
}

/// `area` without its first `rows` rows.
pub fn below(area: Rect, rows: usize) -> Rect {
    let rows = rows.min(area.height.into()) as u16;
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}

/// `area` without its first `columns` columns.
pub fn indented(area: Rect, columns: usize) -> Rect {
    let columns = columns.min(area.width.into()) as u16;
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}
