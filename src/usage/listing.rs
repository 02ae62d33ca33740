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

/// Keeps the window that the server stated in a refusal, until its models are listed again.
pub fn learn_window(store: &Store, endpoint: &Endpoint, tokens: u64) -> Result<()> {
    let known = listed(store, endpoint)?.unwrap_or_default();
    let info = ModelInfo { id: endpoint.model.clone(), context_window: Some(tokens), ..known };
    let row = params![conceal_url(&endpoint.base_url), endpoint.model, Json(&info)];
    store.write(|db| db.execute("REPLACE INTO model_listings VALUES (?, ?, ?)", row).map(drop))
}

/// The window and prices of the endpoint's model, as far as anything knows them.
pub fn model_info(store: &Store, endpoint: &Endpoint) -> Result<ModelInfo> {
    let bundled = catalogue_entry(endpoint);
    Ok(match listed(store, endpoint)? {
        Some(listed) => listed.or(bundled),
        None => bundled,
    })
}

fn listed(store: &Store, endpoint: &Endpoint) -> Result<Option<ModelInfo>> {
    store.read(|db| {
        let sql = "SELECT info FROM model_listings WHERE base_url = ? AND model = ?";
        let info = |row: &rusqlite::Row| row.get(0).map(|Json(info)| info);
        db.query_row(sql, [&conceal_url(&endpoint.base_url), &endpoint.model], info).optional()
    })
}
