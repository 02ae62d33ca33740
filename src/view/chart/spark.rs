//! One row for each series, on a scale of its own.

use super::scale::{Scale, number, resampled};
use super::{Chart, Series, widest};
use crate::view::{Role, Row, Span};

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LONGEST: usize = 48;

pub fn rows(chart: &Chart, width: usize) -> Vec<Row> {
    let names = chart.names(width / 4);
    let last = |series: &Series| series.known().next_back().map(number).unwrap_or_default();
    let lasts: Vec<_> = chart.series.iter().map(last).collect();
    let digits = widest(&lasts);
    let room = width.saturating_sub(widest(&names) + digits + 2).min(chart.length()).min(LONGEST);
    let row = |((series, name), last): ((&Series, &String), &String)| {
        let scale = Scale::of(series.known());
        let level = |value: Option<f64>| LEVELS.get(scale.step(value?, LEVELS.len() - 1));
        let line = resampled(series, chart.length(), room).into_iter().map(|value| level(value).unwrap_or(&' '));
        let range = (scale.low < scale.high).then(|| format!("  {} to {}", number(scale.low), number(scale.high)));
        Row::from(vec![
            Span::new(name, Role::Text),
            Span::new(line.collect::<String>(), Role::Accent),
            Span::new(format!("  {last:>digits$}"), Role::Text),
            Span::new(range.unwrap_or_default(), Role::Muted),
        ])
    };
    chart.series.iter().zip(&names).zip(&lasts).map(row).collect()
}
