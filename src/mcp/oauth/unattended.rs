//! Client credentials and cross-app access. Neither has a refresh token, so a new token is fetched whenever the last
//! is about to expire, and none is written to disk.

use std::path::Path;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use oauth2::basic::BasicTokenType;
use oauth2::{ClientSecret, TokenResponse};
use rmcp::transport::auth::enterprise::{EmaAuthorizationServer, EmaClientAuthentication, EmaExchangeRequest};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, ClientCredentialsConfig, CredentialStore,
    JwtSigningAlgorithm, OAuthClientConfig, OAuthTokenResponse, StoredCredentials, default_oauth_http_client,
};
use tokio::sync::Mutex;

use super::grants::{ClientCredentials, CrossApp, KeyAlgorithm, is_protected};
use super::{bare_manager, failure};
use crate::error::{Error, Result};
use crate::files;
use crate::mcp::Launch;

/// How long before its end a token is replaced, unless that is most of its life.
const MARGIN: Duration = Duration::from_secs(30);

/// What supplies the tokens. It already holds the first, so that wrong credentials are reported as such.
pub(super) async fn log_in(launch: &Launch, issuer: &str) -> Result<AuthorizationManager> {
    let outcome = async {
        let failed = |cause| failure(launch, &cause);
        let mut manager = bare_manager(launch).await?;
        manager.set_expected_issuer(issuer).map_err(failed)?;
        let metadata = manager.resolve_metadata().await.map_err(failed)?.metadata;
        if !is_protected(&metadata.token_endpoint) {
            return Err(launch.needs_login("names a token endpoint that is not https"));
        }
        let client_id = launch.settings.client_id.clone().unwrap_or_default();
        let resource = launch.settings.url.clone().unwrap_or_default();
        manager.set_metadata(metadata.clone());
        // The library wants a client before it will report a refused token. Nothing is ever redirected.
        manager.configure_client(OAuthClientConfig::new(&client_id, &resource)).map_err(failed)?;
        let tokens = Tokens { launch: launch.clone(), metadata, client_id, resource, held: Mutex::default() };
        tokens.current().await?;
        manager.set_credential_store(tokens);
        Ok(manager)
    };
    outcome.await.map_err(|error: Error| error.hint(check_hint(launch)))
}

fn check_hint(launch: &Launch) -> String {
    let section = if launch.settings.cross_app.is_some() { "cross_app" } else { "client_credentials" };
    format!("check its client and its `{section}` settings, then run `agentos mcp doctor {}`", launch.settings.name)
}

struct Tokens {
    launch: Launch,
    metadata: AuthorizationMetadata,
    client_id: String,
    resource: String,
    held: Mutex<Option<Held>>,
}

struct Held {
    token: OAuthTokenResponse,
    /// By the wall clock, which goes on while the machine sleeps.
    asked_at: SystemTime,
}

impl Held {
    fn is_fresh(&self) -> bool {
        let lasts = |life: Duration| self.asked_at.elapsed().is_ok_and(|age| age < life - MARGIN.min(life / 2));
        self.token.expires_in().is_none_or(lasts)
    }
}

impl Tokens {
    async fn current(&self) -> Result<OAuthTokenResponse> {
        let mut held = self.held.lock().await;
        if let Some(held) = held.as_ref().filter(|held| held.is_fresh()) {
            return Ok(held.token.clone());
        }
        let (settings, asked_at) = (&self.launch.settings, SystemTime::now());
        let mut token = match &settings.cross_app {
            Some(grant) => self.as_user(grant).await?,
            None => self.as_client(settings.client_credentials.as_ref()).await?,
        };
        // The library would try it, and without the client's credentials.
        token.set_refresh_token(None);
        Ok(held.insert(Held { token, asked_at }).token.clone())
    }

    async fn as_client(&self, grant: Option<&ClientCredentials>) -> Result<OAuthTokenResponse> {
        let (settings, failed) = (&self.launch.settings, |cause| failure(&self.launch, &cause));
        let (client_id, scopes, resource) =
            (self.client_id.clone(), settings.scopes.clone(), Some(self.resource.clone()));
        let client = match grant {
            Some(ClientCredentials { key_file: Some(file), key_algorithm, .. }) => {
                ClientCredentialsConfig::PrivateKeyJwt {
                    client_id,
                    signing_key: self.read(file)?.into(),
                    signing_algorithm: (*key_algorithm).into(),
                    token_endpoint_audience: None,
                    scopes,
                    resource,
                }
            }
            _ => {
                let client_secret = settings.client_secret.clone().unwrap_or_default();
                ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource }
            }
        };
        let mut manager = bare_manager(&self.launch).await?;
        manager.set_metadata(self.metadata.clone());
        manager.validate_client_credentials_metadata(&client).map_err(failed)?;
        manager.configure_client_credentials(&client).map_err(failed)?;
        exchange(manager, client).await?.map_err(failed)
    }

    async fn as_user(&self, grant: &CrossApp) -> Result<OAuthTokenResponse> {
        let (settings, metadata) = (&self.launch.settings, &self.metadata);
        let proof = |secret: &Option<String>| match secret {
            Some(secret) => EmaClientAuthentication::ClientSecretBasic(ClientSecret::new(secret.clone())),
            None => EmaClientAuthentication::None,
        };
        let provider = EmaAuthorizationServer::new(&grant.idp_issuer, &grant.idp_token_endpoint, &grant.idp_client_id)
            .with_client_authentication(proof(&grant.idp_client_secret));
        let issuer = metadata.issuer.as_ref().unwrap_or(&grant.issuer);
        let server = EmaAuthorizationServer::new(issuer, &metadata.token_endpoint, &self.client_id)
            .with_client_authentication(proof(&settings.client_secret));
        let id_token = self.read(&grant.id_token_file)?;
        let http = default_oauth_http_client().map_err(|cause| failure(&self.launch, &cause))?;
        let request = EmaExchangeRequest::new_with_id_token(provider, server, &self.resource, id_token.trim());
        let granted = request.with_scopes(&settings.scopes).exchange(&http, &http).await;
        let granted = granted.map_err(|cause| self.launch.needs_login(&format!("cannot be logged in to: {cause}")))?;
        let mut token = OAuthTokenResponse::new(granted.access_token, BasicTokenType::Bearer, Default::default());
        token.set_expires_in(granted.expires_in.as_ref());
        Ok(token)
    }

    /// Read anew for each token, because another program may renew the file.
    fn read(&self, file: &Path) -> Result<String> {
        let folders = &self.launch.folders;
        let path = folders.home.join(folders.expand(file));
        let missing = || self.launch.needs_login(&format!("cannot be logged in to: there is no {}", path.display()));
        files::read_text(&path)?.ok_or_else(missing)
    }
}

/// On a thread of its own, because the library's future is not `Send`. The exit does not wait for that thread.
async fn exchange(
    manager: AuthorizationManager,
    client: ClientCredentialsConfig,
) -> Result<Result<OAuthTokenResponse, AuthError>> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let work = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        sender.send(runtime.map(|runtime| runtime.block_on(manager.exchange_client_credentials(&client)))).ok();
    };
    std::thread::Builder::new().spawn(work).map_err(Error::internal)?;
    outcome.await.map_err(Error::internal)?.map_err(Error::internal)
}

/// The library asks its store before every request, which makes that the place to renew.
#[async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let token = self.current().await.map_err(|error| AuthError::TokenRefreshFailed(error.message))?;
        let stored = StoredCredentials::new(self.client_id.clone(), Some(token), Vec::new(), None);
        Ok(Some(stored.with_issuer(self.metadata.issuer.clone())))
    }

    async fn save(&self, stored: StoredCredentials) -> Result<(), AuthError> {
        let asked_at = SystemTime::now();
        *self.held.lock().await = stored.token_response.map(|token| Held { token, asked_at });
        Ok(())
    }

    async fn clear(&self) -> Result<(), AuthError> {
        *self.held.lock().await = None;
        Ok(())
    }
}

impl From<KeyAlgorithm> for JwtSigningAlgorithm {
    fn from(algorithm: KeyAlgorithm) -> Self {
        match algorithm {
            KeyAlgorithm::Rs256 => Self::RS256,
            KeyAlgorithm::Rs384 => Self::RS384,
            KeyAlgorithm::Rs512 => Self::RS512,
            KeyAlgorithm::Es256 => Self::ES256,
            KeyAlgorithm::Es384 => Self::ES384,
        }
    }
}
