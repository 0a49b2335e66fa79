//! Everything that talks to ClickHouse or reads its replies. The only user of the clickhouse crate.

mod account;
pub(crate) mod catalogue;
mod caveats;
mod connection;
mod connector;
mod control;
pub(crate) mod decoder;
pub(crate) mod engines;
mod error_names;
mod execution;
mod facts;
mod failure;
mod imposed;
mod path_databases;
pub(crate) mod plan;
mod profile;
mod proxied;
mod read_back;
mod replicas;
mod reply;
mod request;
mod row_mask;
pub(crate) mod row_set;
mod row_sink;
mod silent_limits;
pub(crate) mod sink;
pub(crate) mod subcolumns;
mod tls;
mod unmarked_error;
mod values;
mod view_settings;
mod wanted_settings;
mod web;

use std::sync::Arc;

use dashmap::DashMap;
use url::Url;

use self::replicas::{Replica, Replicas};
pub(crate) use self::{
    account::{Account, UrlSettings, limits_named},
    connection::Connection,
    error_names::error_name,
    execution::{Execution, Run},
    failure::{MAX_EXCEPTION, code, is_shard_down, unreadable},
    imposed::{Imposed, is_over_budget},
    profile::BYTES_TO_READ,
    row_mask::RowMask,
    row_set::RowSet,
    row_sink::RowSink,
    values::{Nested, write_cell},
    web::Web,
};
use crate::config::{ClickHouseConfig, Login};

/// One ClickHouse, or several replicas of one, under any number of logins.
pub(crate) struct Database {
    config: ClickHouseConfig,
    replicas: Arc<Replicas>,
    connections: DashMap<Login, Arc<Connection>>,
}

impl Database {
    /// Queries wait until [`Self::locate`] has said where ClickHouse is.
    pub(crate) fn new(config: ClickHouseConfig) -> Result<Self, String> {
        Ok(Self {
            replicas: Arc::new(Replicas::new(&config)?),
            connections: DashMap::new(),
            config,
        })
    }

    pub(crate) fn locate(&self, urls: crate::error::Result<Vec<Url>>) {
        self.replicas.locate(urls);
    }

    pub(crate) fn default_login(&self) -> &Login {
        &self.config.login
    }

    pub(crate) fn connection(&self, login: &Login) -> Arc<Connection> {
        if let Some(known) = self.connections.get(login) {
            return known.clone();
        }
        let new = || Arc::new(Connection::new(&self.config, login, self.replicas.clone()));
        self.connections.entry(login.clone()).or_insert_with(new).clone()
    }

    pub(crate) async fn is_healthy(&self) -> bool {
        let is_healthy = |replica: Arc<Replica>| {
            let connection = self.connection(self.default_login());
            // Scopes may have logins of their own, and leave the default one unused.
            let others_work = self
                .connections
                .iter()
                .any(|other| !Arc::ptr_eq(&other, &connection) && other.account().is_some());
            async move {
                connection.is_up(&replica).await
                    && (others_work || !connection.is_refused(&replica).await)
            }
        };
        self.replicas.is_any(is_healthy).await
    }
}
