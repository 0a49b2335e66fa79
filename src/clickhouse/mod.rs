//! Everything that talks to ClickHouse or reads its replies.

mod account;
pub(crate) mod client;
pub(crate) mod decode;

use std::sync::Arc;

use dashmap::DashMap;
use url::Url;

use self::client::replicas::{Replica, Replicas};
pub(crate) use self::{
    account::{
        Account, UrlSettings, profile::BYTES_TO_READ, profile_sets, scope_settings::ScopeSettings,
    },
    client::{
        error_names::error_name,
        execution::{Execution, Run, STOP_TIMEOUT},
        failure::{MAX_EXCEPTION, code, unreadable},
        login::LoginClient,
        web::Web,
    },
    decode::{
        row_mask::RowMask,
        row_set::{Checks, Fix, RowSet},
        row_sink::RowSink,
        typed_rows::{Fetch, LookupRow, ROWS_A_BATCH, TypedRows, in_batches, lossy},
        values::{Nested, write_cell},
    },
};
use crate::config::{ClickHouseConfig, Login};

/// One ClickHouse, or several replicas of one, under any number of logins.
pub(crate) struct Clients {
    config: ClickHouseConfig,
    replicas: Arc<Replicas>,
    by_login: DashMap<Login, Arc<LoginClient>>,
}

impl Clients {
    /// Queries wait until [`Self::locate`] has said where ClickHouse is.
    pub(crate) fn new(config: ClickHouseConfig) -> Result<Self, String> {
        Ok(Self { replicas: Arc::new(Replicas::new(&config)?), by_login: DashMap::new(), config })
    }

    pub(crate) fn locate(&self, urls: crate::error::Result<Vec<Url>>) {
        self.replicas.locate(urls);
    }

    pub(crate) fn default_login(&self) -> &Login {
        &self.config.login
    }

    pub(crate) fn of_login(&self, login: &Login) -> Arc<LoginClient> {
        if let Some(known) = self.by_login.get(login) {
            return known.clone();
        }
        let new = || Arc::new(LoginClient::new(&self.config, login, self.replicas.clone()));
        self.by_login.entry(login.clone()).or_insert_with(new).clone()
    }

    pub(crate) async fn is_healthy(&self) -> bool {
        let is_healthy = |replica: Arc<Replica>| {
            let client = self.of_login(self.default_login());
            // Scopes may have logins of their own, and leave the default one unused.
            let others_work = self
                .by_login
                .iter()
                .any(|other| !Arc::ptr_eq(&other, &client) && other.account().is_some());
            async move {
                client.is_up(&replica).await && (others_work || !client.is_refused(&replica).await)
            }
        };
        self.replicas.is_any(is_healthy).await
    }
}
