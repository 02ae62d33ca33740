//! Lines over a shared axis.

use super::scale::{Scale, number, resampled};
use super::{Chart, colour, widest};
use crate::text::{fit, one_line};
use crate::view::{Role, Row, Span, columns};

const HEIGHT: usize = 10;
const TICK_EVERY: usize = 3;
const NARROWEST_PLOT: usize = 12;

/// Level, upright, and the corners. Each series has its own, so that they differ without colour.
const PENS: [[char; 6]; 4] = [
    ['─', '│', '╭', '╮', '╰', '╯'],
    ['━', '┃', '┏', '┓', '┗', '┛'],
    ['═', '║', '╔', '╗', '╚', '╝'],
    ['┄', '┆', '┌', '┐', '└', '┘'],
];

/// Rows from the bottom up.
type Plot = Vec<Vec<(char, Role)>>;

/// `None` when there is no room for a plot.
pub fn rows(chart: &Chart, width: usize) -> Option<Vec<Row>> {
    let scale = Scale::of(chart.known());
    let top = if scale.low == scale.high { 0 } else { HEIGHT - 1 };
    let tick = |step: usize| if step.is_multiple_of(TICK_EVERY) { scale.tick(step, top) } else { String::new() };
    let ticks: Vec<_> = (0..=top).map(tick).collect();
    let margin = widest(&ticks) + 1;
    let room = width.checked_sub(margin + 1).filter(|room| *room >= NARROWEST_PLOT)?;

    let mut plot = vec![vec![(' ', Role::Text); room]; top + 1];
    let mut legend = Vec::new();
    for (index, (series, pen)) in chart.series.iter().zip(PENS.iter().cycle()).enumerate() {
        let steps = resampled(series, chart.length(), room).into_iter().map(|value| Some(scale.step(value?, top)));
        trace(&mut plot, steps, *pen, colour(index));
        let key = Span::new(format!("{0}{0} ", pen[0]), colour(index));
        let name = one_line(&series.name);
        let name = Span::new(format!("{}  ", fit(&name, room / 2)), Role::Text);
        let last = series.known().next_back().map(|last| Span::new(format!("last {}", number(last)), Role::Muted));
        if chart.series.len() > 1 || !series.name.is_empty() {
            legend.push([Span::padding(margin + 1), key, name].into_iter().chain(last).collect::<Vec<_>>().into());
        }
    }
    let row = |(tick, cells): (&String, &Vec<(char, Role)>)| {
        let axis = Span::new(if tick.is_empty() { "│" } else { "┤" }, Role::Border);
        let runs = cells
            .chunk_by(|a, b| a.1 == b.1)
            .filter_map(|run| Some(Span::new(run.iter().map(|(glyph, _)| glyph).collect::<String>(), run.first()?.1)));
        let tick = Span::new(format!("{tick:>0$} ", margin - 1), Role::Muted);
        [tick, axis].into_iter().chain(runs).collect::<Vec<_>>().into()
    };
    let indent = |by| Span::new(" ".repeat(by), Role::Text);
    let foot = vec![indent(margin), Span::new(format!("└{}", "─".repeat(room)), Role::Border)];
    let labels =
        (!chart.labels.is_empty()).then(|| vec![indent(margin + 1), Span::new(axis(chart, room), Role::Muted)]);
    Some(
        ticks
            .iter()
            .zip(&plot)
            .rev()
            .map(row)
            .chain([foot.into()])
            .chain(labels.map(Row::from))
            .chain(legend)
            .collect(),
    )
}

fn trace(plot: &mut Plot, steps: impl Iterator<Item = Option<usize>>, pen: [char; 6], role: Role) {
    let [level, upright, top_left, top_right, bottom_left, bottom_right] = pen;
    let mut previous = None;
    for (column, step) in steps.enumerate() {
        let from = std::mem::replace(&mut previous, step);
        let Some((from, to)) = from.or(step).zip(step) else { continue };
        for (height, cells) in plot.iter_mut().enumerate().take(from.max(to) + 1).skip(from.min(to)) {
            let glyph = match (height == from, height == to, to > from) {
                (true, true, _) => level,
                (true, false, true) => bottom_right,
                (true, false, false) => top_right,
                (false, true, true) => top_left,
                (false, true, false) => bottom_left,
                (false, false, _) => upright,
            };
            cells.get_mut(column).into_iter().for_each(|cell| *cell = (glyph, role));
        }
    }
}

/// The first and last labels, and as many between them as have room, each under its value.
fn axis(chart: &Chart, room: usize) -> String {
    const GAP: usize = 3;
    let last = chart.length().saturating_sub(1);
    let label = |index| fit(&chart.label(index), room / 2 - 1).into_owned();
    let (mut text, end) = (label(0), if last > 0 { label(last) } else { String::new() });
    let end_at = room.saturating_sub(columns(&end));
    let stride = (last * (columns(&text).max(columns(&end)) + GAP)).div_ceil(room).max(1);
    for index in (stride..last).step_by(stride) {
        let (label, used) = (label(index), columns(&text));
        let at = (index * (room - 1) / last).saturating_sub(columns(&label) / 2);
        if at >= used + GAP && at + columns(&label) + GAP <= end_at {
            text += &format!("{}{label}", " ".repeat(at - used));
        }
    }
    format!("{text}{}{end}", " ".repeat(end_at.saturating_sub(columns(&text)))).trim_end().into()
}
