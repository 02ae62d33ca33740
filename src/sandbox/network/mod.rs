//! The only way from a sandboxed command to another machine: an HTTP proxy that asks about each host. Web
//! tools follow the same rules.

mod host;
mod proxy;
mod visit;
mod visitor;
mod web;

pub use host::{Target, normalize_host};
pub use proxy::Proxy;
pub use visit::Visit;
pub use visitor::Visitor;
pub use web::WebVisit;
