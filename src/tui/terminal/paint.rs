//! From one frame to the next in as few bytes as will do, because bytes are what an SSH link feels. ratatui's backend
//! is not used: it neither scrolls, nor erases to the end of a row, nor writes links.

use std::fmt::Write;
use std::ops::Range;

use ratatui::buffer::Cell;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier};

use crate::tui::canvas::{Canvas, steps};

/// Unchanged cells between two changes are written again up to this many, which costs less than moving over them.
const SHORT_GAP: usize = 4;
const MODIFIERS: [(Modifier, u8); 6] = [
    (Modifier::BOLD, 1),
    (Modifier::DIM, 2),
    (Modifier::ITALIC, 3),
    (Modifier::UNDERLINED, 4),
    (Modifier::REVERSED, 7),
    (Modifier::CROSSED_OUT, 9),
];

#[derive(Clone, Copy, Default, PartialEq)]
struct Pen {
    fg: Color,
    bg: Color,
    modifier: Modifier,
}

impl Pen {
    fn of(cell: &Cell) -> Self {
        Self { fg: cell.fg, bg: cell.bg, modifier: cell.modifier }
    }

    /// A space written with this pen shows nothing but the background.
    fn is_bare(self) -> bool {
        !self.modifier.intersects(Modifier::UNDERLINED | Modifier::REVERSED | Modifier::CROSSED_OUT)
    }
}

fn is_blank(cell: &Cell) -> bool {
    cell.symbol() == " " && Pen::of(cell).is_bare()
}

fn looks_same(a: &Cell, b: &Cell) -> bool {
    a == b || (is_blank(a) && is_blank(b) && a.bg == b.bg)
}

/// What the terminal shows, as far as we know.
#[derive(Default)]
pub struct Painter {
    area: Option<Rect>,
    is_ascii: bool,
    rows: Vec<Vec<Cell>>,
    caret: Option<Position>,
    pen: Pen,
    cursor: Option<(usize, usize)>,
    out: String,
}

impl Painter {
    /// The next frame is drawn whole.
    pub fn forget(&mut self) {
        self.area = None;
    }

    /// Empty when nothing has changed.
    pub fn paint(&mut self, canvas: &Canvas) -> String {
        let (area, is_ascii) = (canvas.buffer.area, canvas.theme.ascii);
        let rows: Vec<_> = canvas.buffer.content.chunks(usize::from(area.width).max(1)).collect();
        if (self.area, self.is_ascii) != (Some(area), is_ascii) {
            let blank = vec![vec![Cell::EMPTY; area.width.into()]; rows.len()];
            *self = Self {
                area: Some(area),
                is_ascii,
                rows: blank,
                out: "\x1b[?25l\x1b[0m\x1b[2J".into(),
                ..Self::default()
            };
        }
        let changed = |shown: &[Vec<Cell>]| {
            (0..rows.len()).filter(|y| shown.get(*y).map(Vec::as_slice) != rows.get(*y).copied()).collect::<Vec<_>>()
        };
        let mut dirty = changed(&self.rows);
        if dirty.len() > 2 {
            // The cursor would be seen to fly about where synchronized output is unknown.
            self.show_caret(None);
            if self.scroll(&rows, canvas.scrolling.start.into()..canvas.scrolling.end.into()) {
                dirty = changed(&self.rows);
            }
        }
        for (y, row) in dirty.into_iter().filter_map(|y| Some((y, *rows.get(y)?))) {
            self.paint_row(y, row, canvas);
        }
        self.show_caret(canvas.caret);
        let out = std::mem::take(&mut self.out);
        if out.is_empty() { out } else { format!("\x1b[?2026h{out}\x1b[?2026l") }
    }

    fn show_caret(&mut self, caret: Option<Position>) {
        caret.inspect(|caret| self.move_to(caret.x.into(), caret.y.into()));
        if std::mem::replace(&mut self.caret, caret).is_some() != caret.is_some() {
            self.out.push_str(if caret.is_some() { "\x1b[?25h" } else { "\x1b[?25l" });
        }
    }

    /// Lets the terminal move the rows of `region`, if that leaves less to write. The guess only affects the cost.
    fn scroll(&mut self, rows: &[&[Cell]], region: Range<usize>) -> bool {
        let (Some(new), Some(old)) = (rows.get(region.clone()), self.rows.get_mut(region.clone())) else {
            return false;
        };
        let (new, before): (Vec<_>, Vec<_>) =
            new.iter().zip(&*old).map(|(new, old)| (fingerprint(new), fingerprint(old))).unzip();
        let saved = |(distance, up): (usize, bool)| -> usize {
            let (new, before) =
                (new.iter().skip(if up { 0 } else { distance }), before.iter().skip(if up { distance } else { 0 }));
            new.zip(before).filter(|(new, before)| new == before).map(|((_, ink), _)| ink).sum()
        };
        let best = (1..new.len())
            .rev()
            .flat_map(|distance| [(distance, false), (distance, true)])
            .max_by_key(|shift| saved(*shift));
        let Some((distance, up)) = best.filter(|shift| saved(*shift) > saved((0, true)) + 24) else { return false };
        let fresh = if up { old.len() - distance..old.len() } else { 0..distance };
        if up {
            old.rotate_left(distance)
        } else {
            old.rotate_right(distance)
        }
        old.get_mut(fresh).unwrap_or_default().iter_mut().for_each(|row| row.fill(Cell::EMPTY));
        self.use_pen(Pen::default());
        // Deleting and inserting lines works on more terminals than the scroll commands do.
        let _ = write!(
            self.out,
            "\x1b[{0};{1}r\x1b[{0}H\x1b[{distance}{2}\x1b[r",
            region.start + 1,
            region.end,
            if up { 'M' } else { 'L' }
        );
        self.cursor = None;
        true
    }

    fn paint_row(&mut self, y: usize, row: &[Cell], canvas: &Canvas) {
        let Some(mut shown) = self.rows.get_mut(y).map(std::mem::take) else { return };
        let background = row.last().map_or(Color::Reset, |cell| cell.bg);
        // Terminals disagree on how wide such characters are, so their row is erased and nothing is assumed of it.
        let is_unsure = |cell: &Cell| {
            cell.symbol().len() > 3 || (!cell.symbol().is_ascii() && crate::view::columns(cell.symbol()) > 1)
        };
        if row.iter().chain(&shown).any(is_unsure) {
            self.erase_from(0, y, background);
            shown.fill(Cell::EMPTY.clone().set_bg(background).clone());
        }
        let is_background = |cell: &Cell| is_blank(cell) && cell.bg == background;
        let end = row.iter().rposition(|cell| !is_background(cell)).map_or(0, |last| last + 1);
        let differs: Vec<_> = row.iter().zip(&shown).take(end).map(|(new, old)| !looks_same(new, old)).collect();
        let (mut link, mut covered) = (None, 0);
        for (x, cell, width) in steps(row).take_while(|(x, ..)| *x < end) {
            covered = x + width;
            let ahead = if self.cursor == Some((x, y)) { SHORT_GAP } else { 0 };
            if !differs.iter().skip(x).take(1 + ahead).any(|differs| *differs) {
                continue;
            }
            self.move_to(x, y);
            self.use_link(&mut link, canvas.link(cell));
            if !(is_blank(cell) && self.pen.is_bare() && self.pen.bg == cell.bg) {
                self.use_pen(Pen::of(cell));
            }
            self.out.push_str(if self.is_ascii { ascii(cell.symbol()) } else { cell.symbol() });
            self.cursor = Some((covered, y)).filter(|_| cell.symbol().len() <= 3 && covered < row.len());
        }
        self.use_link(&mut link, None);
        if !shown.iter().skip(covered).all(is_background) {
            self.erase_from(covered, y, background);
        }
        shown.clone_from_slice(row);
        self.rows.get_mut(y).into_iter().for_each(|row| *row = std::mem::take(&mut shown));
    }

    fn erase_from(&mut self, x: usize, y: usize, bg: Color) {
        self.move_to(x, y);
        if !self.pen.is_bare() || self.pen.bg != bg {
            self.use_pen(Pen { bg, ..Pen::default() });
        }
        self.out.push_str("\x1b[K");
    }

    fn move_to(&mut self, x: usize, y: usize) {
        let _ = match self.cursor.replace((x, y)) {
            Some(at) if at == (x, y) => Ok(()),
            Some((from, row)) if row == y && from < x => write!(self.out, "\x1b[{}C", x - from),
            _ => write!(self.out, "\x1b[{};{}H", y + 1, x + 1),
        };
    }

    fn use_link<'a>(&mut self, open: &mut Option<&'a str>, wanted: Option<&'a str>) {
        if std::mem::replace(open, wanted) != wanted {
            self.out.push_str("\x1b]8;;");
            for byte in wanted.unwrap_or_default().bytes() {
                let _ = if byte.is_ascii_graphic() {
                    self.out.write_char(byte.into())
                } else {
                    write!(self.out, "%{byte:02X}")
                };
            }
            self.out.push_str("\x1b\\");
        }
    }

    fn use_pen(&mut self, pen: Pen) {
        let mut from = std::mem::replace(&mut self.pen, pen);
        if from == pen {
            return;
        }
        let mut codes = Vec::new();
        if !pen.modifier.contains(from.modifier) || pen == Pen::default() {
            codes.push(String::new());
            from = Pen::default();
        }
        let added = MODIFIERS.iter().filter(|(modifier, _)| (pen.modifier - from.modifier).contains(*modifier));
        codes.extend(added.map(|(_, code)| code.to_string()));
        codes.extend((pen.fg != from.fg).then(|| colour_code(pen.fg, 30)));
        codes.extend((pen.bg != from.bg).then(|| colour_code(pen.bg, 40)));
        let _ = write!(self.out, "\x1b[{}m", codes.join(";"));
    }
}

/// A cheap stand-in for a row's text, and how many of its cells have ink.
fn fingerprint(row: &[Cell]) -> (u64, usize) {
    let bytes = row.iter().map(|cell| cell.symbol().bytes().next_back().unwrap_or(b' '));
    bytes.fold((0, 0), |(hash, ink), byte| {
        (hash.wrapping_mul(131).wrapping_add(byte.into()), ink + usize::from(byte != b' '))
    })
}

fn colour_code(colour: Color, base: u8) -> String {
    use Color::*;
    let named = [
        Black,
        Red,
        Green,
        Yellow,
        Blue,
        Magenta,
        Cyan,
        Gray,
        DarkGray,
        LightRed,
        LightGreen,
        LightYellow,
        LightBlue,
        LightMagenta,
        LightCyan,
        White,
    ];
    match (colour, named.iter().position(|known| *known == colour).map(|index| index as u8)) {
        (Rgb(red, green, blue), _) => format!("{};2;{red};{green};{blue}", base + 8),
        (Indexed(index @ ..8), _) | (_, Some(index @ ..8)) => (base + index).to_string(),
        (Indexed(index @ ..16), _) | (_, Some(index)) => (base + 52 + index).to_string(),
        (Indexed(index), _) => format!("{};5;{index}", base + 8),
        _ => (base + 9).to_string(),
    }
}

fn ascii(symbol: &str) -> &str {
    match symbol {
        "─" | "━" | "·" | "–" => "-",
        "│" | "▌" | "▎" | "┃" => "|",
        "╭" | "╮" | "╰" | "╯" | "┌" | "┐" | "└" | "┘" | "├" | "┤" | "┬" | "┴" | "┼" | "✓" => {
            "+"
        }
        "┏" | "┓" | "┗" | "┛" | "╔" | "╗" | "╚" | "╝" => "+",
        "═" => "=",
        "║" | "▏" | "▍" | "▋" | "▊" | "▉" => "|",
        "┄" | "▂" | "▃" => ".",
        "┆" | "▄" | "▅" => ":",
        "▁" => "_",
        "▆" | "▇" | "█" | "◆" => "#",
        "›" | "▸" | "↳" | "◢" => ">",
        "‹" => "<",
        "▾" | "↓" => "v",
        "↑" => "^",
        "●" | "•" | "◦" | "▪" => "*",
        "×" | "☑" => "x",
        "☐" => "o",
        "⊘" => "!",
        "…" => "~",
        "“" | "”" => "\"",
        "⠋" | "⠙" | "⠹" => "/",
        "⠸" | "⠼" => "-",
        "⠴" | "⠦" | "⠧" => "\\",
        "⠇" | "⠏" => "|",
        other => other,
    }
}
