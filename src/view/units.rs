//! Times and counts, as people read them.

use std::time::Duration;

use jiff::Timestamp;

/// "now", "5m ago", "3d ago".
pub fn ago(then: Timestamp, now: Timestamp) -> String {
    match now.as_second().saturating_sub(then.as_second()) {
        ..60 => "now".into(),
        seconds @ ..3600 => format!("{}m ago", seconds / 60),
        seconds @ ..86_400 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

/// "0.4s", "12m 05s".
pub fn elapsed(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds}.{}s", time.subsec_millis() / 100),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}

/// "950", "12.3k", "1.0M".
pub fn tokens(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..1_000_000 => format!("{}.{}k", count / 1000, count % 1000 / 100),
        _ => format!("{}.{}M", count / 1_000_000, count % 1_000_000 / 100_000),
    }
}

/// "950 B", "12.3 KiB", "1.0 MiB".
pub fn bytes(size: u64) -> String {
    let (shift, unit) = if size < 1 << 20 { (10, "KiB") } else { (20, "MiB") };
    let tenths = size.saturating_mul(10) >> shift;
    if size < 1 << 10 { format!("{size} B") } else { format!("{}.{} {unit}", tenths / 10, tenths % 10) }
}
