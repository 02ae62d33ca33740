//! Settings, the `.env` file and secrets.

mod env;
mod secrets;

pub use env::Env;
pub use secrets::Secrets;
