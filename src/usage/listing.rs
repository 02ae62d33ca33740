//! What a provider's own listing said about its models, which overrides the bundled catalogue.

use rusqlite::{OptionalExtension, params};

use crate::config::conceal_url;
use crate::error::Result;
use crate::provider::{Endpoint, ModelInfo, catalogue_entry};
use crate::store::{Json, Store};

pub fn remember(store: &Store, endpoint: &Endpoint, models: &[ModelInfo]) -> Result<()> {
    let server = conceal_url(&endpoint.base_url);
    store.write(|db| {
        db.execute("DELETE FROM model_listings WHERE base_url = ?", [&server])?;
        let mut insert = db.prepare("REPLACE INTO model_listings VALUES (?, ?, ?)")?;
        models.iter().try_for_each(|model| insert.execute(params![server, model.id, Json(model)]).map(drop))
    })
}

/// The window and prices of the endpoint's model, as far as anything knows them.
pub fn model_info(store: &Store, endpoint: &Endpoint) -> Result<ModelInfo> {
    let listed: Option<Json<ModelInfo>> = store.read(|db| {
        let sql = "SELECT info FROM model_listings WHERE base_url = ? AND model = ?";
        db.query_row(sql, [&conceal_url(&endpoint.base_url), &endpoint.model], |row| row.get(0)).optional()
    })?;
    let bundled = catalogue_entry(endpoint);
    Ok(match listed {
        Some(Json(listed)) => listed.or(bundled),
        None => bundled,
    })
}
