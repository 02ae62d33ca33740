//! Confines what the agent's commands and file tools can touch. `docs/sandbox.md` is the manual.

mod background;
mod caches;
mod capture;
mod denial;
mod environment;
mod helper;
mod job;
mod launch;
mod live_output;
mod network;
mod parent;
mod parts;
mod paths;
mod plan;
mod policy;
mod seatbelt;
mod settings;
mod shell;
mod status;
mod wire;

pub use background::{Background, Happening, Stream};
pub use capture::Capture;
pub use environment::{inherited_variables, names_secret};
pub use helper::run_helper_if_asked;
pub use job::Ending;
pub use live_output::LiveOutput;
pub use network::{Target, WebVisit, normalize_host};
pub use parent::parent_engine;
pub use policy::{Access, Policy, Posture, Verdict};
pub use settings::{Backend, SandboxSettings};
pub use shell::{Call, Outcome, Shell, ShellOptions};
pub use status::{Protection, Status, status};
