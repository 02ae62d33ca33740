//! Windows and prices of models, from `assets/models.tsv`.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::{Endpoint, Usage};

const CATALOGUE: &str = include_str!("../../assets/models.tsv");

/// Prices are per this many tokens.
pub(super) const MILLION: Decimal = Decimal::from_parts(1_000_000, 0, 0, false, 0);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelInfo {
    pub id: String,
    pub context_window: Option<u64>,
    pub max_output: Option<u64>,
    pub prices: Option<Prices>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    #[serde(flatten)]
    pub rates: Rates,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_prompt: Option<LongPrompt>,
}

/// US dollars per million tokens. Cached tokens with no rate of their own cost as much as input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rates {
    pub input: Decimal,
    pub output: Decimal,
    pub cache_read: Option<Decimal>,
    pub cache_write: Option<Decimal>,
}

/// The rates for a whole call once its prompt passes a size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LongPrompt {
    pub above_tokens: u64,
    pub rates: Rates,
}

impl ModelInfo {
    /// Fills what is unknown here from `fallback`.
    pub fn or(self, fallback: ModelInfo) -> ModelInfo {
        ModelInfo {
            id: self.id,
            context_window: self.context_window.or(fallback.context_window),
            max_output: self.max_output.or(fallback.max_output),
            prices: self.prices.or(fallback.prices),
        }
    }

    /// What a call cost in US dollars, if the prices are known.
    pub fn cost(&self, usage: &Usage) -> Option<Decimal> {
        let prices = self.prices?;
        let long = prices.long_prompt.filter(|long| usage.prompt_tokens() > long.above_tokens);
        let rates = long.map_or(prices.rates, |long| long.rates);
        let parts = [
            (usage.input_tokens, rates.input),
            (usage.output_tokens, rates.output),
            (usage.cache_read_tokens, rates.cache_read.unwrap_or(rates.input)),
            (usage.cache_write_tokens, rates.cache_write.unwrap_or(rates.input)),
        ];
        let add = |sum: Decimal, (tokens, rate): (u64, Decimal)| sum.checked_add(rate.checked_mul(tokens.into())?);
        Some(parts.into_iter().try_fold(Decimal::ZERO, add)?.checked_div(MILLION)?.normalize())
    }
}

/// What the bundled catalogue knows of the endpoint's model.
pub fn catalogue_entry(endpoint: &Endpoint) -> ModelInfo {
    let (info, model) = (&endpoint.info, endpoint.model.as_str());
    let unknown = ModelInfo { id: model.into(), ..ModelInfo::default() };
    if info.local {
        return ModelInfo { prices: Some(Prices::default()), ..unknown };
    }
    let catalogue = info.catalogue.as_ref().unwrap_or(&info.id);
    let known = row(&format!("\n{catalogue}\t{model}\t")).or_else(|| info.gateway.then(|| makers_limits(model))?);
    unknown.or(known.unwrap_or_default())
}

/// A gateway's `anthropic/claude-opus-5.5:nitro` is its maker's `claude-opus-5-5`.
fn makers_limits(model: &str) -> Option<ModelInfo> {
    let name = model.rsplit('/').next()?.split(':').next().filter(|name| name.contains(char::is_alphabetic))?;
    let found = row(&format!("\t{name}\t")).or_else(|| row(&format!("\t{}\t", name.replace('.', "-"))))?;
    Some(ModelInfo { prices: None, ..found })
}

/// Reads the columns that follow `key`. A text search takes microseconds, where parsing the file would not.
fn row(key: &str) -> Option<ModelInfo> {
    let columns: Vec<_> = CATALOGUE.split_once(key)?.1.split('\n').next()?.split('\t').collect();
    let tokens = |column: usize| columns.get(column)?.parse().ok().filter(|tokens| *tokens > 0);
    let rates = |column: usize| {
        let mut rates = columns.get(column)?.split(',');
        let mut next = || rates.next()?.parse().ok();
        Some(Rates { input: next()?, output: next()?, cache_read: next(), cache_write: next() })
    };
    let long_prompt = tokens(3).zip(rates(4)).map(|(above_tokens, rates)| LongPrompt { above_tokens, rates });
    let prices = rates(2).map(|rates| Prices { rates, long_prompt });
    Some(ModelInfo { id: String::new(), context_window: tokens(0), max_output: tokens(1), prices })
}

/// An amount that a server sent as a number or a string. A negative one means that it varies.
pub(super) fn dollars(value: &serde_json::Value) -> Option<Decimal> {
    let text = value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))?;
    let amount: Decimal = text.parse().or_else(|_| Decimal::from_scientific(&text)).ok()?;
    (amount >= Decimal::ZERO).then_some(amount)
}
