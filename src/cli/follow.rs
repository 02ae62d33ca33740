//! `--follow`: runs a command again whenever the data folder changes.

use std::sync::Arc;

use tokio::sync::Notify;

use super::print::Printer;
use crate::command::parse::Invocation;
use crate::command::{Action, Client, NoConsole};
use crate::error::Result;
use crate::folders::{Folders, create_private};
use crate::watch::Watch;

pub async fn follow(client: &Client, folders: &Folders, invocation: &Invocation, mut cursor: String) -> Result<()> {
    let changed = Arc::new(Notify::new());
    let wake = changed.clone();
    let mut watch = Watch::new(move |_| wake.notify_one())?;
    create_private(&folders.logs())?;
    watch.set(&folders.logs(), true);
    watch.set(&folders.data, true);
    let mut out = Printer::stdout();
    while !out.is_closed() {
        let (view, next) = (invocation.verb.present)(&client.send(invocation.call(&NoConsole)?.after(&cursor)).await?)?;
        out.view(&view)?;
        let Some(Action::Follow { cursor: moved }) = next else { break };
        cursor = moved;
        changed.notified().await;
        // The file changes just before the commit shows, and changes come in bursts.
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    Ok(())
}
