//! What kind of thing an artifact is, and what a terminal can draw of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Error, Result};
use crate::files::decode_lossy;
use crate::sessions::Preview;
use crate::text::{head, plain};
use crate::view::{Chart, Form, Series};

pub const CHART: &str = "application/vnd.agentos.chart+json";
const CHART_LIMIT: usize = 2 << 20;
const MARKDOWN: &str = "text/markdown";
const BY_ENDING: &[(&str, &str)] = &[
    (".chart.json", CHART),
    (".json", "application/json"),
    (".md", MARKDOWN),
    (".csv", "text/csv"),
    (".html", "text/html"),
    (".svg", "image/svg+xml"),
    (".png", "image/png"),
    (".jpg", "image/jpeg"),
    (".jpeg", "image/jpeg"),
    (".gif", "image/gif"),
    (".webp", "image/webp"),
    (".mp3", "audio/mpeg"),
    (".wav", "audio/wav"),
    (".pdf", "application/pdf"),
    (".zip", "application/zip"),
];

#[derive(Clone, Copy)]
pub enum Extent {
    /// For a card.
    Start,
    /// As much as is worth scrolling through.
    Whole,
}

/// A JSON file that holds a chart is one, whether or not that was said.
pub fn mime(given: Option<&str>, name: &str, content: &[u8]) -> Result<String> {
    let (given, name) = (given.and_then(|mime| mime.split(';').next()).unwrap_or_default().trim(), name.to_lowercase());
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
    if given.len() <= 200 && given.split_once('/').is_some_and(|(kind, subkind)| is_word(kind) && is_word(subkind)) {
        return Ok(given.to_lowercase());
    } else if !given.is_empty() {
        let message = format!("`{}` is not a media type", head(given, 100));
        return Err(Error::invalid(message).hint("give one such as text/csv, or leave it out"));
    }
    let mime = match BY_ENDING.iter().find(|(ending, _)| name.ends_with(ending)) {
        Some((".json", _)) if chart(content).is_ok() => CHART,
        Some((_, mime)) => mime,
        None if decode_lossy(content.get(..4096).unwrap_or(content)).is_some() => "text/plain",
        None => "application/octet-stream",
    };
    Ok(mime.into())
}

pub fn of(mime: &str, content: &[u8], extent: Extent) -> Result<Option<Preview>> {
    if mime == CHART {
        return chart(content).map(|chart| Some(Preview::Chart(chart)));
    }
    let (bytes, lines) = match extent {
        Extent::Start => (1500, 12),
        Extent::Whole => (256 << 10, usize::MAX),
    };
    let start = content.get(..bytes).unwrap_or(content);
    let Some(text) = decode_lossy(start).filter(|_| mime.starts_with("text/") || mime.ends_with("json")) else {
        return Ok(None);
    };
    let kept: String = text.split_inclusive('\n').take(lines).collect();
    let more = if kept.len() < text.len() || start.len() < content.len() { "\n…" } else { "" };
    // The cut may have fallen inside a character.
    let text = format!("{}{more}", plain(kept.trim_end_matches(['\u{fffd}', '\n', '\r'])));
    Ok(Some(if mime == MARKDOWN { Preview::Markdown(text) } else { Preview::Text(text) }))
}

fn chart(content: &[u8]) -> Result<Chart> {
    #[derive(Deserialize)]
    struct Probe {
        candles: Option<serde::de::IgnoredAny>,
    }
    if content.len() > CHART_LIMIT {
        let message = format!("the chart is over the limit of {} MiB", CHART_LIMIT >> 20);
        return Err(Error::new(Code::TooLarge, message).hint("sample or sum its values first"));
    }
    let text = decode_lossy(content).unwrap_or_default();
    let chart = if parse::<Probe>(&text)?.candles.is_some() { parse::<Prices>(&text)?.closes() } else { parse(&text)? };
    chart.check().map(|()| chart)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        Error::invalid(format!("this is not a chart: {}", head(&cause.to_string(), 300))).hint(
            r#"write {"type":"line","labels":["a","b"],"series":[{"name":"n","values":[1,2]}]}; or bar, or sparkline"#,
        )
    })
}

/// The candlestick chart that market skills write.
#[derive(Deserialize)]
struct Prices {
    #[serde(default)]
    title: String,
    candles: Vec<Candle>,
}

#[derive(Deserialize)]
struct Candle {
    /// In seconds since 1970.
    time: i64,
    close: f64,
}

impl Prices {
    /// Candles come in any order, and the last one for a time counts.
    fn closes(self) -> Chart {
        let closes: BTreeMap<_, _> = self.candles.into_iter().map(|candle| (candle.time, candle.close)).collect();
        let pattern = if closes.keys().all(|time| time % 86_400 == 0) { "%F" } else { "%m-%d %RZ" };
        let label =
            |time: &i64| Timestamp::from_second(*time).map_or(time.to_string(), |at| at.strftime(pattern).to_string());
        let labels = closes.keys().map(label).collect();
        let series = vec![Series { name: "close".into(), values: closes.into_values().map(Some).collect() }];
        Chart { form: Form::Line, title: self.title, labels, series }
    }
}
