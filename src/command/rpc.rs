//! Commands over a socket: one JSON call a line, and one JSON reply to each.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio_util::task::TaskTracker;

use super::{Call, Client, Output};
use crate::error::{Code, Error, IoContext, Result};

const CALL_LIMIT: u64 = 1 << 20;
/// A caller that stops reading must not keep the engine from exiting.
const WRITE_PATIENCE: Duration = Duration::from_secs(5);
/// No call that goes to another process runs a turn, so one that takes this long is stuck.
const REPLY_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Reply {
    Result(Output),
    Error(Error),
}

pub(super) async fn serve(client: Client, tasks: TaskTracker, stream: UnixStream) {
    let mut stream = BufReader::new(stream);
    while let Ok(Some(line)) = read_line(&mut stream, CALL_LIMIT).await {
        let _replying = tasks.token();
        let reply = match serde_json::from_str(&line) {
            Ok(call) => client.send(call).await.map_or_else(Reply::Error, Reply::Result),
            Err(cause) => Reply::Error(Error::invalid(format!("this is not a call: {cause}"))),
        };
        if !matches!(tokio::time::timeout(WRITE_PATIENCE, write_line(stream.get_mut(), &reply)).await, Ok(Ok(()))) {
            return;
        }
    }
}

pub async fn send(mut stream: UnixStream, call: &Call) -> Result<Output> {
    let exchange = async {
        write_line(&mut stream, call).await?;
        read_line(&mut BufReader::new(stream), u64::MAX).await
    };
    let silent =
        || Error::new(Code::Io, "the other agentos process did not answer").hint("check that it is not suspended");
    let line = tokio::time::timeout(REPLY_PATIENCE, exchange).await.map_err(|_| silent())?;
    match serde_json::from_str(&line.cannot("talk to", "the engine")?.ok_or_else(silent)?).map_err(Error::internal)? {
        Reply::Result(output) => Ok(output),
        Reply::Error(error) => Err(error),
    }
}

/// `None` at the end of the stream, or when a line is over the limit.
async fn read_line(stream: &mut (impl AsyncBufRead + Unpin), limit: u64) -> std::io::Result<Option<String>> {
    let mut line = String::new();
    stream.take(limit).read_line(&mut line).await?;
    Ok(line.ends_with('\n').then_some(line))
}

async fn write_line(stream: &mut UnixStream, message: &impl Serialize) -> std::io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line).await
}
