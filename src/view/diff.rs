//! Lays out a unified diff.

use similar::{Algorithm, DiffOp, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::line::{Role, Row, Span};
use super::wrap::wrap_exact;

/// Comparing words is quadratic at worst, so a longer run of changed lines gets no emphasis.
const EMPHASIS_LIMIT: usize = 4_000;
/// Line numbers go when they would leave less room than this.
const LEAST_ROOM: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Context,
    Removed,
    Added,
    /// The start of a hunk that follows another.
    Gap,
    File,
    Note,
}

struct Line<'a> {
    kind: Kind,
    number: Option<usize>,
    text: &'a str,
}

/// Rows with line numbers, signs and the changed words marked. Files are named only when there are several.
pub fn diff_rows(unified_diff: &str, width: usize) -> Vec<Row> {
    let mut lines = parse(unified_diff);
    if lines.iter().filter(|line| line.kind == Kind::File).count() <= 2 {
        lines.retain(|line| line.kind != Kind::File);
    }
    let digits = lines.iter().filter_map(|line| line.number).max().map(|number| number.to_string().len());
    let digits = digits.filter(|digits| digits + 3 + LEAST_ROOM <= width);
    let is_change = |line: &Line| matches!(line.kind, Kind::Removed | Kind::Added);
    let runs = lines.chunk_by(|a, b| is_change(a) && is_change(b));
    let styled = runs.flat_map(|run| run.iter().zip(style(run)));
    styled.flat_map(|(line, spans)| line_rows(line, &spans, digits, width)).collect()
}

fn parse(diff: &str) -> Vec<Line<'_>> {
    let mut lines: Vec<Line> = Vec::new();
    // The lines that the hunk has yet to give. Only they tell a removed `-- x` from a `--- x` header.
    let (mut old, mut new) = (0..0, 0..0);
    for whole in diff.split_terminator('\n') {
        let (sign, text) = whole.split_at_checked(1).unwrap_or((" ", whole));
        let (kind, number, text) = match sign {
            "-" if !old.is_empty() => (Kind::Removed, old.next(), text),
            "+" if !new.is_empty() => (Kind::Added, new.next(), text),
            " " if !old.is_empty() => (Kind::Context, old.next().and(new.next()), text),
            _ if whole.starts_with("--- ") || whole.starts_with("+++ ") => (Kind::File, None, whole),
            _ => match hunk_ranges(whole) {
                Some(ranges) => {
                    [old, new] = ranges;
                    if lines.last().is_none_or(|line| line.kind == Kind::File) {
                        continue;
                    }
                    (Kind::Gap, None, "⋮")
                }
                None => (Kind::Note, None, whole),
            },
        };
        lines.push(Line { kind, number, text });
    }
    lines
}

fn hunk_ranges(header: &str) -> Option<[std::ops::Range<usize>; 2]> {
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    let range = |text: &str| {
        let (start, length) = text.split_once(',').unwrap_or((text, "1"));
        let start: usize = start.parse().ok()?;
        Some(start..start.checked_add(length.parse().ok()?)?)
    };
    Some([range(old)?, range(new)?])
}

fn role(kind: Kind) -> Role {
    match kind {
        Kind::Removed => Role::Removed,
        Kind::Added => Role::Added,
        Kind::Context => Role::Muted,
        Kind::File => Role::Heading,
        Kind::Gap | Kind::Note => Role::Faint,
    }
}

/// The spans of each line in a run.
fn style(run: &[Line]) -> Vec<Vec<Span>> {
    let Some([mut removed, mut added]) = changed_words(run).map(|sides| sides.map(Vec::into_iter)) else {
        return run.iter().map(|line| vec![Span::new(line.text, role(line.kind))]).collect();
    };
    let style_line = |line: &Line| {
        let (changed, emphasis) = match line.kind {
            Kind::Removed => (&mut removed, Role::RemovedWord),
            _ => (&mut added, Role::AddedWord),
        };
        let words: Vec<_> = words(line.text).zip(changed).collect();
        let to_span = |words: &[(&str, bool)]| {
            let role = if words.iter().any(|(_, changed)| *changed) { emphasis } else { role(line.kind) };
            Span::new(words.iter().map(|(word, _)| *word).collect::<String>(), role)
        };
        words.chunk_by(|a, b| a.1 == b.1).map(to_span).collect()
    };
    run.iter().map(style_line).collect()
}

/// Unicode reads `self.name` as one word; code does not.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_word_bounds().flat_map(|word| word.split_inclusive(['.', ':']))
}

/// Whether each removed and each added word changed. `None` when the sides share too little for that to help.
fn changed_words(run: &[Line]) -> Option<[Vec<bool>; 2]> {
    if run.len() < 2 || run.iter().map(|line| line.text.len()).sum::<usize>() > EMPHASIS_LIMIT {
        return None;
    }
    let side = |kind| run.iter().filter(|line| line.kind == kind).flat_map(|line| words(line.text)).collect::<Vec<_>>();
    let (old, new) = (side(Kind::Removed), side(Kind::Added));
    let mut changed = [vec![true; old.len()], vec![true; new.len()]];
    let ink = |words: &[&str]| words.iter().map(|word| word.trim().len()).sum::<usize>();
    let mut shared = 0;
    for op in capture_diff_slices(Algorithm::Myers, &old, &new) {
        if let DiffOp::Equal { .. } = op {
            shared += ink(old.get(op.old_range())?);
            changed[0].get_mut(op.old_range())?.fill(false);
            changed[1].get_mut(op.new_range())?.fill(false);
        }
    }
    (shared * 5 >= ink(&old) + ink(&new)).then_some(changed)
}

fn line_rows(line: &Line, spans: &[Span], digits: Option<usize>, width: usize) -> Vec<Row> {
    let sign = match line.kind {
        Kind::Removed => "- ",
        Kind::Added => "+ ",
        _ => "  ",
    };
    let sign = Span::decoration(crate::text::head(sign, width.saturating_sub(1)), role(line.kind));
    let mut number = line.number.map(|number| number.to_string());
    let room = width - sign.width() - digits.map_or(0, |digits| digits + 1);
    // Every row repeats the sign, so that a wrapped line cannot pass for a line of another kind.
    let add_gutter = |row: Row| match (row.prefixed(sign.clone()), digits) {
        (row, Some(digits)) => {
            row.prefixed(Span::decoration(format!("{:>digits$} ", number.take().unwrap_or_default()), Role::Faint))
        }
        (row, None) => row,
    };
    wrap_exact(spans, room).into_iter().map(add_gutter).collect()
}
