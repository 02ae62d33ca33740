//! Joins the MCP servers to the settings and to a turn.

use std::path::Path;
use std::sync::Arc;

use super::{Config, Engine, Permissions};
use crate::error::Result;
use crate::mcp::{Launch, Offer, Pool, Server, ServerSettings};
use crate::tools::Profile;

impl Engine {
    pub fn mcp(&self) -> &Pool {
        &self.0.mcp
    }

    pub fn mcp_launch(&self, server: &ServerSettings, config: &Config, workspace: &Path) -> Result<Launch> {
        // Sessions of any posture share a server, so none of them widens its environment.
        let policy = self.policy(&config.settings, workspace, Some(Permissions::Restricted))?;
        Ok(Launch::new(server, &config.settings.mcp, &policy, config.secrets()))
    }

    /// Starts, in the background, the servers that a turn in `workspace` would use, and stops any that none would.
    pub fn start_mcp(&self, profile: Profile, config: &Config, workspace: &Path) -> Result<Vec<Arc<Server>>> {
        if profile != Profile::Full {
            return Ok(Vec::new());
        }
        let is_on = config.settings.mcp.enabled && config.settings.tools.enabled;
        let servers = config.settings.mcp.servers.iter().filter(|server| is_on && server.enabled);
        Ok(self.mcp().keep(servers.map(|server| self.mcp_launch(server, config, workspace)).collect::<Result<_>>()?))
    }

    /// A server that is not there is a warning, and never the end of the turn.
    pub(super) async fn mcp_tools(&self, profile: Profile, config: &Config, workspace: &Path) -> Offer {
        let servers = self
            .start_mcp(profile, config, workspace)
            .map_err(|error| self.warn(error.to_string()))
            .unwrap_or_default();
        let mut offer = Offer::gather(&servers, &config.settings.mcp).await;
        offer.warnings.drain(..).for_each(|warning| self.warn(warning));
        offer
    }
}
