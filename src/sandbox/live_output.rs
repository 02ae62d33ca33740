//! The end of a running command's output, for people to watch.

use std::time::Duration;

use tokio::sync::watch;

use crate::config::Secrets;
use crate::text;

/// Far more than is shown, so that a secret is masked whole before the cut.
const HELD: usize = 16 << 10;
const SHOWN: usize = 2000;
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct LiveOutput(watch::Sender<Vec<u8>>);

impl LiveOutput {
    pub fn push(&self, bytes: &[u8]) {
        self.0.send_modify(|held| {
            held.extend(bytes.get(bytes.len().saturating_sub(HELD)..).unwrap_or_default());
            held.drain(..held.len().saturating_sub(HELD));
        });
    }

    /// Calls `show` with the latest lines whenever there are new ones, a few times a second at most. It never ends.
    pub async fn watch(&self, secrets: &Secrets, show: impl Fn(String)) {
        let mut held = self.0.subscribe();
        while held.changed().await.is_ok() {
            tokio::time::sleep(PAUSE).await;
            let latest = String::from_utf8_lossy(&held.borrow_and_update()).into_owned();
            // An unfinished line may end in half of a secret.
            if let Some((lines, _)) = latest.rsplit_once(['\n', '\r']) {
                show(text::tail(&secrets.mask(&text::plain(lines)), SHOWN).into());
            }
        }
    }
}
