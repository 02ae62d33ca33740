//! Logging in to a server with OAuth. A login begins and ends in separate steps, so that the end can come from a
//! browser's redirect or be pasted into another process.

mod browser;
mod grants;
mod store;
mod unattended;

pub use browser::{Browser, Callback};
pub use grants::{ClientCredentials, CrossApp};
use reqwest::Url;
use rmcp::transport::auth::{AuthError, AuthorizationManager, AuthorizationMetadata, OAuthClientConfig};
use store::{Files, Registration};

use super::launch::causes;
use super::settings::is_name_character;
use super::{Launch, http};
use crate::error::{Error, IoContext, Result};
use crate::folders::Folders;
use crate::provider::read_into;

const LARGEST_METADATA: usize = 1 << 20;

/// What supplies and refreshes the tokens of a finished login, if there is one.
pub(super) async fn stored(launch: &Launch) -> Result<Option<AuthorizationManager>> {
    if let Some(issuer) = launch.settings.unattended_issuer() {
        return Box::pin(unattended::log_in(launch, issuer)).await.map(Some);
    }
    match Files::of(launch).registration.read()? {
        Some(registration) => resume(launch, registration).await.map(Some),
        None => Ok(None),
    }
}

/// The challenge says where to log in, and for which scopes.
pub(super) fn keep_challenge(launch: &Launch, challenge: &str) {
    if let Err(error) = Files::of(launch).challenge.write(&challenge.into()) {
        tracing::warn!("{}", error.message);
    }
}

/// Returns the address at which the user agrees. It redirects to `callback`.
pub async fn begin(launch: &Launch, callback: &Callback) -> Result<Url> {
    let (settings, files, failed) = (&launch.settings, Files::of(launch), |cause| failure(launch, &cause));
    let mut manager = manager(launch).await?;
    let challenge = files.challenge.read()?;
    let metadata = match manager.resolve_metadata_from_challenge(challenge.as_deref()).await {
        Ok(found) => found.metadata,
        Err(cause) => own_metadata(launch, &cause).await.ok_or_else(|| failed(cause))?,
    };
    manager.set_metadata(metadata.clone());

    let mut scopes = manager.select_initial_scopes(&[]).await;
    if !settings.scopes.is_empty() {
        scopes.clone_from(&settings.scopes);
    }
    // A login for one more permission must not lose the others.
    scopes.extend(files.tokens.read()?.into_iter().flat_map(|tokens| tokens.granted_scopes));
    scopes.sort();
    scopes.dedup();
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();

    let redirect_uri = callback.address();
    let (client_id, client_secret) = match &settings.client_id {
        Some(id) => (id.clone(), settings.client_secret.clone()),
        None => {
            let client = manager.register_client("agentos", &redirect_uri, &scopes).await.map_err(|cause| {
                failed(cause).hint("register a client with the service, and set the server's `client_id`")
            })?;
            (client.client_id, client.client_secret)
        }
    };
    let registration = Registration { metadata, client_id, client_secret, redirect_uri };
    files.pending_registration.write(&registration)?;
    introduce(&mut manager, registration).map_err(failed)?;
    let address = manager.get_authorization_url(&scopes).await.map_err(failed)?;
    // It goes to a program that opens whatever it is given.
    let address = Url::parse(&address).ok().filter(|address| matches!(address.scheme(), "http" | "https"));
    address.ok_or_else(|| launch.failure("names a login page that is not a web address"))
}

/// Under revision 2025-03-26 a server publishes the metadata at its own root, even for an issuer that has a path. The
/// library calls that a mismatch. It is safe while every address is on the server's own origin.
async fn own_metadata(launch: &Launch, refusal: &AuthError) -> Option<AuthorizationMetadata> {
    let AuthError::AuthorizationServerMismatch { expected_issuer, .. } = refusal else { return None };
    let root =
        launch.settings.address()?.join("/").ok().filter(|root| Url::parse(expected_issuer).as_ref() == Ok(root))?;
    let request = http::client(launch, &root).ok()?.get(root.join(".well-known/oauth-authorization-server").ok()?);
    let (mut response, mut body) = (request.timeout(launch.connect_timeout).send().await.ok()?, Vec::new());
    read_into(&mut response, &mut body, LARGEST_METADATA).await.ok()?;
    let metadata: AuthorizationMetadata = serde_json::from_slice(&body).ok()?;
    let addresses = [metadata.issuer.as_ref()?, &metadata.authorization_endpoint, &metadata.token_endpoint];
    let is_own = |address: &String| Url::parse(address).is_ok_and(|address| address.origin() == root.origin());
    let is_safe = addresses.into_iter().chain(&metadata.registration_endpoint).all(is_own);
    is_safe.then_some(metadata)
}

/// Ends the login with the address that the browser was sent to.
pub async fn finish(launch: &Launch, redirect: &str) -> Result<()> {
    let files = Files::of(launch);
    let again = format!("run `agentos mcp login {}` to start again", launch.settings.name);
    let (Some(registration), Some(pending)) = (files.pending_registration.read()?, files.pending.read()?) else {
        return Err(Error::invalid("no login is waiting for a redirect").hint(again));
    };
    let redirect = Url::parse(redirect.trim()).ok();
    let part = |name| redirect.as_ref()?.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
    if part("state").is_none_or(|state| state != pending.csrf_token) {
        return Err(Error::invalid("that address is not the redirect of the waiting login")
            .hint("copy the whole address that the browser ended at, and put it in quotes"));
    }
    let Some(code) = part("code") else {
        let why = part("error_description").or_else(|| part("error")).unwrap_or_default();
        return Err(launch.needs_login(&format!("refused the login: {why}")).hint(again));
    };
    let manager = resume(launch, registration.clone()).await?;
    let issuer = part("iss");
    let exchange = manager.exchange_code_for_token_with_issuer(&code, &pending.csrf_token, issuer.as_deref());
    exchange.await.map_err(|cause| failure(launch, &cause).hint(again))?;
    files.registration.write(&registration)?;
    files.pending_registration.remove()?;
    files.challenge.remove()
}

/// Deletes a server's tokens. Returns whether anything was kept for it.
pub fn forget(folders: &Folders, server: &str) -> Result<bool> {
    let folder = store::folder(folders, server);
    // The name may come from a config file that no longer loads.
    let is_kept = !server.is_empty() && server.chars().all(is_name_character) && folder.exists();
    if is_kept {
        std::fs::remove_dir_all(&folder).cannot("remove", folder.display())?;
    }
    Ok(is_kept)
}

/// It keeps its tokens in memory.
async fn bare_manager(launch: &Launch) -> Result<AuthorizationManager> {
    let url = launch.settings.url.as_deref().unwrap_or_default();
    let created = match launch.settings.private_login {
        true => AuthorizationManager::new_allowing_private_addresses(url).await,
        false => AuthorizationManager::new(url).await,
    };
    created.map_err(|cause| failure(launch, &cause))
}

async fn manager(launch: &Launch) -> Result<AuthorizationManager> {
    let (mut manager, files) = (bare_manager(launch).await?, Files::of(launch));
    manager.set_credential_store(files.tokens);
    manager.set_state_store(files.pending);
    Ok(manager)
}

async fn resume(launch: &Launch, registration: Registration) -> Result<AuthorizationManager> {
    let mut manager = manager(launch).await?;
    introduce(&mut manager, registration).map_err(|cause| failure(launch, &cause))?;
    Ok(manager)
}

fn introduce(manager: &mut AuthorizationManager, registration: Registration) -> Result<(), AuthError> {
    let mut client = OAuthClientConfig::new(registration.client_id, registration.redirect_uri);
    client.client_secret = registration.client_secret;
    manager.set_metadata(registration.metadata);
    manager.configure_client(client)
}

fn failure(launch: &Launch, cause: &AuthError) -> Error {
    let deepest = causes(cause).skip(1).last().map(|deepest| format!(": {deepest}")).unwrap_or_default();
    launch
        .needs_login(&format!("cannot be logged in to:\n{cause}{deepest}"))
        .hint("check its url; set `private_login = true` if its login page is on a private network")
}
