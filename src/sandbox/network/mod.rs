//! The only way from a sandboxed command to another machine: an HTTP proxy that asks about each host.

mod host;
mod proxy;
mod visit;

pub use host::normalize_host;
pub use proxy::Proxy;
pub use visit::Visit;
