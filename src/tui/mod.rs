use crate::command::Client;
use crate::error::Result;
use crate::folders::Folders;
pub enum Start {
    Chat { session_key: String },
    Setup,
}
pub async fn run(_: Client, _: Folders, _: Start) -> Result<Option<String>> {
    Ok(None)
}
