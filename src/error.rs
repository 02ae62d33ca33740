//! The one error type: a stable code, a message that names the cause, and a hint that names the fix.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs. The code also picks the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    InvalidArgument,
    InvalidConfig,
    NotFound,
    Ambiguous,
    TooLarge,
    ConfirmationRequired,
    NoTerminal,
    NotConfigured,
    StdinSilent,
    Conflict,
    Interrupted,
    Forbidden,
    Denied,
    Io,
    Storage,
    Sandbox,
    Timeout,
    StepLimit,
    LoopDetected,
    EmptyReply,
    SchemaMismatch,
    Refused,
    ContextOverflow,
    ProviderAuth,
    ProviderQuota,
    ProviderUnreachable,
    ProviderTimeout,
    ProviderStream,
    ProviderError,
    McpServer,
    McpLogin,
    Internal,
}

impl Code {
    pub fn exit_status(self) -> u8 {
        use Code::*;
        match self {
            InvalidArgument | InvalidConfig | NotFound | Ambiguous | TooLarge | ConfirmationRequired | NoTerminal
            | NotConfigured | StdinSilent => 2,
            Conflict => 3,
            Interrupted => 130,
            _ => 1,
        }
    }
}

crate::text::display_as_serialized!(Code);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Box<serde_json::Map<String, serde_json::Value>>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, details: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// For a failure that only a bug can cause.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(Code::Internal, cause.to_string()).hint("this is a bug in agentos; the log folder has details")
    }

    pub fn interrupted() -> Self {
        Self::new(Code::Interrupted, "interrupted")
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn detail(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.details.get_or_insert_default().insert(key.into(), value.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

/// Names the action that an operating-system error came from.
pub trait IoContext<T> {
    /// `action` completes "cannot …", as in `cannot("read", path.display())`.
    fn cannot(self, action: &str, target: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> IoContext<T> for Result<T, E> {
    fn cannot(self, action: &str, target: impl fmt::Display) -> Result<T> {
        use std::io::ErrorKind::*;
        self.map_err(|cause| {
            let cause = cause.into();
            let error = |code| Error::new(code, format!("cannot {action} {target}: {cause}"));
            match cause.kind() {
                NotFound => error(Code::NotFound).hint("check the path"),
                IsADirectory => error(Code::InvalidArgument).hint("check the path"),
                PermissionDenied | ReadOnlyFilesystem => error(Code::Io).hint("check its owner and permissions"),
                StorageFull | QuotaExceeded => error(Code::Io).hint("free some disk space and try again"),
                _ => error(Code::Io),
            }
        })
    }
}
