//! What each model call used and cost.

pub mod listing;
mod usd;

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
pub use usd::Usd;

use crate::provider::{Endpoint, Usage};
use crate::store::{Json, Millis};

/// The usage of one call, or of many added up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    #[serde(flatten)]
    pub tokens: Usage,
    /// Null when the price of any call is unknown.
    pub cost_usd: Option<Usd>,
}

impl Default for Spend {
    fn default() -> Self {
        Self { tokens: Usage::default(), cost_usd: Some(Usd::default()) }
    }
}

impl Spend {
    pub fn add(&mut self, other: &Spend) {
        let (sum, more) = (&mut self.tokens, &other.tokens);
        sum.input_tokens = sum.input_tokens.saturating_add(more.input_tokens);
        sum.output_tokens = sum.output_tokens.saturating_add(more.output_tokens);
        sum.cache_read_tokens = sum.cache_read_tokens.saturating_add(more.cache_read_tokens);
        sum.cache_write_tokens = sum.cache_write_tokens.saturating_add(more.cache_write_tokens);
        sum.estimated |= more.estimated;
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(a, b)| Usd(a.0.saturating_add(b.0)));
    }

    /// What was added since these totals were `earlier`.
    pub fn since(&self, earlier: &Spend) -> Spend {
        let (now, then) = (self.tokens, earlier.tokens);
        let tokens = Usage {
            input_tokens: now.input_tokens.saturating_sub(then.input_tokens),
            output_tokens: now.output_tokens.saturating_sub(then.output_tokens),
            cache_read_tokens: now.cache_read_tokens.saturating_sub(then.cache_read_tokens),
            cache_write_tokens: now.cache_write_tokens.saturating_sub(then.cache_write_tokens),
            ..now
        };
        Spend { tokens, cost_usd: self.cost_usd.zip(earlier.cost_usd).map(|(a, b)| Usd(a.0.saturating_sub(b.0))) }
    }

    /// The cost as people read it. `~` marks an estimate.
    pub fn cost_label(&self) -> Option<String> {
        self.cost_usd.map(|cost| format!("{}{cost}", if self.tokens.estimated { "~" } else { "" }))
    }
}

/// How full the model's context window was after the last call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContextUse {
    pub tokens: u64,
    pub window: Option<u64>,
}

impl ContextUse {
    pub fn percent(&self) -> Option<u64> {
        self.tokens.saturating_mul(100).checked_div(self.window?)
    }
}

/// A session's running totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub usage: Spend,
    pub context: ContextUse,
}

/// Stores one call. It takes a connection, so that the call's reply can be stored in the same transaction.
pub fn record(db: &Connection, session_key: Option<&str>, endpoint: &Endpoint, spend: &Spend) -> rusqlite::Result<()> {
    let tokens = &spend.tokens;
    let counts = [tokens.input_tokens, tokens.output_tokens, tokens.cache_read_tokens, tokens.cache_write_tokens];
    let [input, output, cache_read, cache_write] = counts.map(|count| i64::try_from(count).unwrap_or(i64::MAX));
    let (provider, model) = (&endpoint.provider, &endpoint.model);
    db.prepare_cached("INSERT INTO usage VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(params![
        Millis::now(),
        session_key,
        provider,
        model,
        input,
        output,
        cache_read,
        cache_write,
        tokens.estimated,
        spend.cost_usd
    ])?;
    Ok(())
}

pub fn totals(db: &Connection, session_key: &str) -> rusqlite::Result<Totals> {
    let mut query = db.prepare_cached("SELECT tokens, cost_usd, context FROM usage_totals WHERE session_key = ?")?;
    let found = query.query_row([session_key], |row| {
        // Totals that are damaged become unknown, so that they cannot stop the session.
        let tokens = row.get(0).map(|Json(tokens)| tokens).unwrap_or_default();
        let context = row.get(2).map(|Json(context)| context).unwrap_or_default();
        Ok(Totals { usage: Spend { tokens, cost_usd: row.get(1).unwrap_or_default() }, context })
    });
    Ok(found.optional()?.unwrap_or_default())
}

/// Adds `spend` to a session's totals, and notes how full its context now is.
pub fn add_to_totals(
    db: &Connection,
    session_key: &str,
    spend: &Spend,
    context: ContextUse,
) -> rusqlite::Result<Totals> {
    let mut totals = Totals { context, ..totals(db, session_key)? };
    totals.usage.add(spend);
    let row = params![session_key, Json(totals.usage.tokens), totals.usage.cost_usd, Json(context)];
    db.prepare_cached("REPLACE INTO usage_totals VALUES (?, ?, ?, ?)")?.execute(row)?;
    Ok(totals)
}
