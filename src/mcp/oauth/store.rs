//! What a login leaves in the data folder: one private file for each part, so that writers do not meet.

use std::marker::PhantomData;
use std::path::PathBuf;

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationMetadata, CredentialRefreshGuard, CredentialStore, StateStore, StoredAuthorizationState,
    StoredCredentials,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::folders::Folders;
use crate::mcp::Launch;
use crate::text::head;

/// Who we are to the authorization server, and where that is.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registration {
    pub metadata: AuthorizationMetadata,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub redirect_uri: String,
}

pub(super) struct Files {
    pub registration: Slot<Registration>,
    pub tokens: Slot<StoredCredentials>,
    /// A login that has begun has its own registration, so that the last one works until it ends.
    pub pending_registration: Slot<Registration>,
    pub pending: Slot<StoredAuthorizationState>,
    /// The server's last `WWW-Authenticate` header.
    pub challenge: Slot<String>,
}

pub(super) fn folder(folders: &Folders, server: &str) -> PathBuf {
    folders.data.join("mcp").join(server)
}

impl Files {
    /// They belong to the address too, so a token never goes to another server that takes over the name.
    pub fn of(launch: &Launch) -> Self {
        let address = format!("{:x}", Sha256::digest(launch.settings.url.as_deref().unwrap_or_default()));
        let folder = folder(&launch.folders, &launch.settings.name).join(head(&address, 16));
        Self {
            registration: Slot(folder.join("registration.json"), PhantomData),
            tokens: Slot(folder.join("tokens.json"), PhantomData),
            pending_registration: Slot(folder.join("pending-registration.json"), PhantomData),
            pending: Slot(folder.join("pending.json"), PhantomData),
            challenge: Slot(folder.join("challenge.json"), PhantomData),
        }
    }
}

pub(super) struct Slot<T>(PathBuf, PhantomData<fn() -> T>);

impl<T: Serialize + DeserializeOwned> Slot<T> {
    /// A damaged file counts as none, since a new login mends it.
    pub fn read(&self) -> Result<Option<T>> {
        Ok(files::read_text(&self.0)?.and_then(|text| serde_json::from_str(&text).ok()))
    }

    pub fn write(&self, value: &T) -> Result<()> {
        files::replace(&self.0, &serde_json::to_vec(value).map_err(Error::internal)?)
    }

    pub fn remove(&self) -> Result<()> {
        match std::fs::remove_file(&self.0) {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(()),
            outcome => outcome.cannot("remove", self.0.display()),
        }
    }
}

fn failed(error: Error) -> AuthError {
    AuthError::CredentialStoreError(error.message)
}

#[async_trait]
impl CredentialStore for Slot<StoredCredentials> {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.read().map_err(failed)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(&credentials).map_err(failed)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.remove().map_err(failed)
    }

    /// A refresh token may work only once, and other processes share it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.with_extension("lock");
        let locked = tokio::task::spawn_blocking(move || files::wait_for_lock(&path)).await;
        locked.map_err(Error::internal).flatten().map(|file| Some(CredentialRefreshGuard::new(file))).map_err(failed)
    }
}

#[async_trait]
impl StateStore for Slot<StoredAuthorizationState> {
    async fn save(&self, _: &str, state: StoredAuthorizationState) -> Result<(), AuthError> {
        self.write(&state).map_err(failed)
    }

    async fn load(&self, csrf_token: &str) -> Result<Option<StoredAuthorizationState>, AuthError> {
        Ok(self.read().map_err(failed)?.filter(|state| state.csrf_token == csrf_token))
    }

    async fn delete(&self, _: &str) -> Result<(), AuthError> {
        self.remove().map_err(failed)
    }
}
