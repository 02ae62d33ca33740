//! Charts in text. Their values are for drawing only, so they are floats even when they stand for money.

mod bar;
mod line;
mod scale;
mod spark;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Look, Role, Row, Span, columns, wrap};
use crate::error::{Error, Result};
use crate::text::{fit, one_line};

const WIDEST: usize = 100;
const MOST_VALUES: usize = 10_000;
const MOST_BARS: usize = 100;
const MOST_SPARKLINES: usize = 50;
const LONGEST_TEXT: usize = 200;
const COLOURS: [Role; 4] = [Role::Accent, Role::Warning, Role::Success, Role::Muted];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chart {
    #[serde(rename = "type")]
    pub form: Form,
    #[serde(default)]
    pub title: String,
    /// One for each value of a series: the names of bars, or the x axis.
    #[serde(default, deserialize_with = "labels")]
    #[schemars(with = "Vec<String>")]
    pub labels: Vec<String>,
    pub series: Vec<Series>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Line,
    Bar,
    Sparkline,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Series {
    #[serde(default)]
    pub name: String,
    // `None` is a gap.
    pub values: Vec<Option<f64>>,
}

/// Years and hours are often written as numbers.
fn labels<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    let text = |label: serde_json::Value| label.as_str().map_or_else(|| label.to_string(), Into::into);
    Ok(Vec::deserialize(source)?.into_iter().map(text).collect())
}

impl Series {
    fn at(&self, index: usize) -> Option<f64> {
        self.values.get(index).copied().flatten().filter(|value| value.is_finite())
    }

    fn known(&self) -> impl DoubleEndedIterator<Item = f64> {
        (0..self.values.len()).filter_map(|index| self.at(index))
    }
}

impl Chart {
    /// Refuses a chart from outside that is too large, or that would not show what its author meant.
    pub fn check(&self) -> Result<()> {
        let (series, values) = (self.series.len(), self.series.iter().map(|series| series.values.len()).sum::<usize>());
        let mut texts = self.labels.iter().chain(self.series.iter().map(|series| &series.name)).chain([&self.title]);
        let is_even = |series: &Series| self.labels.is_empty() || series.values.len() == self.labels.len();
        let refuse = |problem: String, hint| Err(Error::invalid(format!("the chart {problem}")).hint(hint));
        match self.form {
            _ if self.known().next().is_none() => refuse("has no values".into(), "give each series its `values`"),
            _ if values > MOST_VALUES => refuse(format!("has over {MOST_VALUES} values"), "sample or sum them first"),
            _ if texts.any(|text| text.len() > LONGEST_TEXT) => {
                refuse(format!("has a title, name or label of over {LONGEST_TEXT} bytes"), "shorten it")
            }
            _ if !self.series.iter().all(is_even) => refuse(
                format!("has {} labels, and a series of another length", self.labels.len()),
                "give one value for each label, with null for a gap",
            ),
            Form::Line | Form::Bar if series > COLOURS.len() => {
                refuse(format!("has over {} series", COLOURS.len()), "split it, or use the type sparkline")
            }
            Form::Bar if self.length() * series > MOST_BARS => {
                refuse(format!("has over {MOST_BARS} bars"), "keep the largest, or use the type line")
            }
            Form::Sparkline if series > MOST_SPARKLINES => {
                refuse(format!("has over {MOST_SPARKLINES} series"), "split it")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn rows(&self, width: usize) -> Vec<Row> {
        let width = width.min(WIDEST);
        let title = Some(one_line(&self.title)).filter(|title| !title.is_empty());
        let title = title.map(|title| wrap(&[Span::new(title, Look::default().bold())], width));
        let body = match self.form {
            _ if self.known().next().is_none() => vec![vec![Span::new("No values", Role::Muted)].into()],
            Form::Line => line::rows(self, width).unwrap_or_else(|| spark::rows(self, width)),
            Form::Bar => bar::rows(self, width),
            Form::Sparkline => spark::rows(self, width),
        };
        title.into_iter().flatten().chain(body.into_iter().map(|row| clipped(row, width))).collect()
    }

    fn known(&self) -> impl Iterator<Item = f64> {
        self.series.iter().flat_map(Series::known)
    }

    fn length(&self) -> usize {
        self.series.iter().map(|series| series.values.len()).max().unwrap_or(0)
    }

    fn label(&self, index: usize) -> String {
        self.labels.get(index).map_or_else(|| (index + 1).to_string(), |label| one_line(label))
    }

    /// The series' names, as a column of at most `room`.
    fn names(&self, room: usize) -> Vec<String> {
        column(self.series.iter().map(|series| one_line(&series.name)).collect(), room)
    }
}

fn colour(series: usize) -> Role {
    COLOURS.get(series % COLOURS.len()).copied().unwrap_or_default()
}

fn widest(texts: &[String]) -> usize {
    texts.iter().map(|text| columns(text)).max().unwrap_or(0)
}

/// `texts` cut to `room` and padded to one width, with a gap after them unless all are empty.
fn column(texts: Vec<String>, room: usize) -> Vec<String> {
    let texts: Vec<_> = texts.iter().map(|text| fit(text, room).into_owned()).collect();
    let width = Some(widest(&texts)).filter(|width| *width > 0).map_or(0, |width| width + 2);
    texts.into_iter().map(|text| format!("{text}{}", " ".repeat(width - columns(&text)))).collect()
}

/// A number that does not fit is left out whole, since part of it would mislead.
fn clipped(mut row: Row, width: usize) -> Row {
    while row.width() > width || row.spans.last().is_some_and(|span| span.text.trim().is_empty()) {
        row.spans.pop();
    }
    row
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn drawn(json: &str, width: usize) -> Vec<String> {
        serde_json::from_str::<Chart>(json).unwrap().rows(width).iter().map(Row::text).collect()
    }

    #[test]
    fn bars_grow_both_ways_from_zero() {
        let rows = drawn(r#"{"type":"bar","labels":["up","down",2026],"series":[{"values":[10,-5,null]}]}"#, 25);
        assert_eq!(rows, ["up         │██████████ 10", "down  █████│ -5", "2026       │ –"]);
    }

    #[test]
    fn a_spike_survives_when_there_are_more_values_than_columns() {
        let mut values = vec![Some(1.0); 5000];
        values[3333] = Some(90.0);
        for (form, peak) in [(Form::Line, '╭'), (Form::Sparkline, '█')] {
            let series = vec![Series { name: String::new(), values: values.clone() }];
            let top = Chart { form, title: String::new(), labels: Vec::new(), series }.rows(60).remove(0).text();
            assert_eq!(top.matches(peak).count(), 1, "{top}");
        }
    }

    #[test]
    fn the_axis_tells_close_and_tiny_values_apart() {
        for (values, top, bottom) in [
            ("3150.25, 3150.5", "3,150.500", "3,150.250"),
            ("0.0000012, 0.0000015", "0.00000150", "0.00000120"),
            ("2e9, 5e9", "5.00B", "2.00B"),
        ] {
            let rows = drawn(&format!(r#"{{"type":"line","series":[{{"values":[{values}]}}]}}"#), 60);
            assert!(rows[0].starts_with(top) && rows[9].starts_with(bottom), "{rows:#?}");
        }
    }

    fn any_chart() -> impl Strategy<Value = Chart> {
        let text = || "[a 正\n\x1b]{0,30}";
        let value = prop::option::of(prop_oneof![prop::num::f64::ANY, -9.0..9.0, Just(f64::MAX), Just(f64::MIN)]);
        let series = (text(), prop::collection::vec(value, 0..150)).prop_map(|(name, values)| Series { name, values });
        let form = prop::sample::select(&[Form::Line, Form::Bar, Form::Sparkline][..]);
        (form, text(), prop::collection::vec(text(), 0..5), prop::collection::vec(series, 0..6))
            .prop_map(|(form, title, labels, series)| Chart { form, title, labels, series })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_chart_fits_any_width(chart in any_chart(), width in 0usize..130) {
            for row in chart.rows(width) {
                prop_assert!(row.width() <= width && !row.text().contains(char::is_control), "{row:?}");
            }
        }
    }
}
