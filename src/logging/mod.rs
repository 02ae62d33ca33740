//! The application log: JSON lines in the data folder, one file a day.

mod read;

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

pub use read::{Line, Query, bad_cursor, read};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::Level;
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::layer::{Layer, SubscriberExt};

use crate::folders::create_private;
use crate::sync::lock;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    #[serde(alias = "ERROR")]
    Error,
    #[serde(alias = "WARN", alias = "WARNING", alias = "warning")]
    Warn,
    #[default]
    #[serde(alias = "INFO")]
    Info,
    #[serde(alias = "DEBUG")]
    Debug,
}
crate::text::display_as_serialized!(LogLevel);

pub const DEFAULT_RETENTION_DAYS: usize = 14;

/// Settings load after logging starts, and only when a command needs them. Until then no file is pruned.
static LIMITS: Mutex<(Level, Option<usize>)> = Mutex::new((Level::INFO, None));

pub fn configure(level: LogLevel, retention_days: usize) {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    *lock(&LIMITS) = (level, Some(retention_days).filter(|days| *days > 0));
}

/// Starts logging to `folder`. Nothing is opened before the first line.
pub fn start(folder: PathBuf) {
    static FILE: OnceLock<Option<RollingFileAppender>> = OnceLock::new();
    let writer = move || -> Box<dyn Write> {
        use tracing_subscriber::fmt::MakeWriter;
        match FILE.get_or_init(|| open(&folder)) {
            Some(file) => Box::new(file.make_writer()),
            None => Box::new(std::io::sink()),
        }
    };
    // Our own lines only: libraries log request details, which may hold keys.
    let ours = dynamic_filter_fn(|line, _| line.target().starts_with("agentos") && *line.level() <= lock(&LIMITS).0);
    let layer =
        tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false).log_internal_errors(false);
    let subscriber = tracing_subscriber::registry().with(layer.with_writer(writer).with_filter(ours));
    // Fails only when a subscriber is already set, which then keeps working.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

fn open(folder: &std::path::Path) -> Option<RollingFileAppender> {
    create_private(folder).ok()?;
    let daily =
        RollingFileAppender::builder().rotation(Rotation::DAILY).filename_prefix("agentos").filename_suffix("log");
    let kept = lock(&LIMITS).1;
    // The appender deletes down to one below its limit when it opens.
    kept.into_iter().fold(daily, |daily, days| daily.max_log_files(days + 1)).build(folder).ok()
}
