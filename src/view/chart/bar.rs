//! Bars that lie on their side, so that each has room for its label and its value.

use super::scale::{Scale, number};
use super::{Chart, colour, column, widest};
use crate::view::{Role, Row, Span, columns};

const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

pub fn rows(chart: &Chart, width: usize) -> Vec<Row> {
    let labels = column((0..chart.length()).map(|index| chart.label(index)).collect(), width / 4);
    let names = if chart.series.len() > 1 { chart.names(width / 6) } else { vec![String::new()] };
    let numbers: Vec<_> = chart.known().map(number).collect();
    let room = width.saturating_sub(widest(&labels) + widest(&names) + widest(&numbers) + 2);
    let scale = Scale::of(chart.known().chain([0.0]));
    let zero = if scale.low < 0.0 { scale.step(0.0, room) } else { 0 };

    let mut rows = Vec::new();
    for (place, label) in labels.iter().enumerate() {
        for (index, (series, name)) in chart.series.iter().zip(&names).enumerate() {
            let value = series.at(place);
            let (left, right) = match value {
                Some(value) if value < 0.0 => (zero.saturating_sub(scale.step(value, room)), 0),
                // However small, it is more than nothing.
                Some(value) if value > 0.0 => (0, scale.step(value, room * 8).saturating_sub(zero * 8).max(1)),
                _ => (0, 0),
            };
            let spans = vec![
                Span::new(if index == 0 { label.clone() } else { " ".repeat(columns(label)) }, Role::Text),
                Span::new(name, Role::Muted),
                Span::new(format!("{:>zero$}", "█".repeat(left)), colour(index)),
                Span::new("│", Role::Border),
                Span::new("█".repeat(right / 8) + EIGHTHS.get(right % 8).unwrap_or(&""), colour(index)),
                Span::new(format!(" {}", value.map_or("–".into(), number)), Role::Muted),
            ];
            rows.push(spans.into());
        }
    }
    rows
}
