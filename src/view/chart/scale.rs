//! From values to positions, and to the numbers that label them.

use super::Series;

#[derive(Clone, Copy)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
}

impl Scale {
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        Self { low, high }
    }

    /// Where `value` lies, from 0 to `last`. On a flat scale that is the middle.
    pub fn step(self, value: f64, last: usize) -> usize {
        // Halves, because the distance between two floats can be too large for one.
        let share = (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0);
        if share.is_finite() { ((share * last as f64).round() as usize).min(last) } else { last / 2 }
    }

    /// The value at a step, with the digits that tell it from its neighbours.
    pub fn tick(self, step: usize, last: usize) -> String {
        let value = between(self.low, self.high, step as f64 / last as f64);
        let (largest, distance) = (self.high.abs().max(self.low.abs()), self.high - self.low);
        let (unit, suffix) = unit_of(distance);
        match decimals(distance / unit, 3) {
            _ if self.low == self.high => number(value),
            _ if !PLAIN.contains(&largest) => format!("{value:.3e}"),
            decimals => grouped(value / unit, decimals) + suffix,
        }
    }
}

/// Beyond these, a number is written with an exponent.
const PLAIN: std::ops::Range<f64> = 1e-9..1e15;

fn between(from: f64, to: f64, share: f64) -> f64 {
    from * (1.0 - share) + to * share
}

fn unit_of(size: f64) -> (f64, &'static str) {
    [(1e12, "T"), (1e9, "B"), (1e6, "M")].into_iter().find(|(unit, _)| size >= *unit).unwrap_or((1.0, ""))
}

/// The decimals that show `size` to this many digits.
fn decimals(size: f64, digits: u8) -> usize {
    (f64::from(digits) - 1.0 - size.log10().floor()).clamp(0.0, 14.0) as usize
}

/// "1,234.5", "0.000012".
pub fn number(value: f64) -> String {
    if value != 0.0 && !PLAIN.contains(&value.abs()) {
        return format!("{value:.3e}");
    }
    grouped(value, decimals(value.abs(), 4).max(2)).trim_end_matches('0').trim_end_matches('.').into()
}

fn grouped(value: f64, decimals: usize) -> String {
    let mut text = format!("{:.decimals$}", value.abs());
    let whole = text.find('.').unwrap_or(text.len());
    (1..whole).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    let is_negative = value < 0.0 && text.contains(|digit| matches!(digit, '1'..='9'));
    if is_negative { format!("-{text}") } else { text }
}

/// The first `length` places of a series as `width` values. Few are joined by straight lines. Of many, each column
/// takes the one that moves the furthest, so that no spike is lost.
pub fn resampled(series: &Series, length: usize, width: usize) -> Vec<Option<f64>> {
    let stretched = |column: usize| {
        let place = (column * length.saturating_sub(1)) as f64 / width.saturating_sub(1).max(1) as f64;
        match (series.at(place.floor() as usize), series.at(place.ceil() as usize)) {
            (Some(from), Some(to)) => Some(between(from, to, place.fract())),
            _ => series.at(place.round() as usize),
        }
    };
    let mut last = series.known().next().unwrap_or_default();
    let squeezed = |column: usize| {
        let values = (column * length / width..(column + 1) * length / width).filter_map(|index| series.at(index));
        values.max_by(|a, b| (a - last).abs().total_cmp(&(b - last).abs())).inspect(|value| last = *value)
    };
    if length <= width { (0..width).map(stretched).collect() } else { (0..width).map(squeezed).collect() }
}
