//! Settings, the `.env` file and secrets. Features declare their own sections; the engine puts them together.

mod edit;
mod env;
pub mod env_file;
mod keys;
mod load;
mod secrets;
pub mod workspace;

pub use edit::{Change, apply, create_if_missing, rewrite};
pub use env::{Env, Source};
pub use keys::{Key, find_key, keys};
pub use load::{Loaded, expand, load, lookup};
use schemars::JsonSchema;
pub use secrets::{Secrets, conceal, conceal_url, looks_like_token, name_part};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;

/// The whole of `config.toml`. The doc comments on its fields are the reference for its keys.
pub trait Schema: Default + Serialize + DeserializeOwned + JsonSchema {
    /// Checks what types alone cannot. It must accept a file that sets just one key.
    fn validate(&self) -> Result<()>;
}
