//! Which replicas there are, and which of them answer.

use std::{
    sync::{
        Arc, Once,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use http::{HeaderName, HeaderValue, StatusCode};
use tokio::sync::SetOnce;
use url::Url;

use super::{connector::Connector, web::Web};
use crate::{config::ClickHouseConfig, error::Result, store::Refreshed};

pub(super) const PING_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_EVERY: Duration = Duration::from_secs(1);
/// `/health` needs no token, so a flood of requests must not become a flood of pings.
const HEALTH_TTL: Duration = Duration::from_millis(200);

pub(in crate::clickhouse) struct Replica {
    /// Its place in the configured list.
    pub(crate) index: usize,
    pub(in crate::clickhouse) url: Url,
    pub(super) proxy_login: Option<(HeaderName, HeaderValue)>,
    /// Done once the log has said that its version is untested.
    pub(super) version_warning: Once,
    skipped: AtomicBool,
}

impl Replica {
    /// Without the path, which may be a secret.
    pub(super) fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(in crate::clickhouse) fn uses_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    async fn ping(&self, web: &Web) -> Option<StatusCode> {
        let url = format!("{}/ping", self.url.as_str().trim_end_matches('/'));
        web.get(&url).await.ok().map(|(status, _)| status)
    }
}

pub(in crate::clickhouse) struct Replicas {
    pub(in crate::clickhouse) connector: Connector,
    list: SetOnce<Result<Vec<Arc<Replica>>>>,
    web: Web,
    /// Whether any replica is healthy.
    health: Refreshed<bool>,
}

impl Replicas {
    pub(crate) fn new(config: &ClickHouseConfig) -> Result<Self, String> {
        let uses_tls = config.urls.iter().any(|url| url.scheme() == "https");
        let connector =
            Connector::new(&config.tls, &config.proxies, uses_tls, config.connect_timeout)?;
        Ok(Self {
            web: Web::over(connector.clone(), config.headers.clone(), PING_TIMEOUT),
            connector,
            list: SetOnce::new(),
            health: Refreshed::default(),
        })
    }

    pub(in crate::clickhouse) fn locate(&self, urls: Result<Vec<Url>>) {
        let replica = |(index, url): (usize, Url)| {
            let proxy_login =
                url.as_str().parse().ok().and_then(|uri| self.connector.proxies.login_for(&uri));
            Arc::new(Replica {
                index,
                url,
                proxy_login,
                version_warning: Once::new(),
                skipped: false.into(),
            })
        };
        let _ = self.list.set(urls.map(|urls| urls.into_iter().enumerate().map(replica).collect()));
    }

    pub(super) fn are_located(&self) -> bool {
        self.list.initialized()
    }

    pub(super) async fn located(&self) -> Result<()> {
        self.list.wait().await.as_ref().map(drop).map_err(Clone::clone)
    }

    /// In the configured order, with those being skipped as the last resort. Empty until located.
    pub(super) fn by_preference(&self) -> Vec<Arc<Replica>> {
        let mut list: Vec<_> = self.list.get().into_iter().flatten().flatten().cloned().collect();
        list.sort_by_cached_key(|replica| replica.skipped.load(Ordering::Relaxed));
        list
    }

    /// Skips `replica` until it answers a ping, which a healthy one does at once.
    pub(super) fn skip_while_down(&self, replica: &Arc<Replica>) {
        let has_others = matches!(self.list.get(), Some(Ok(list)) if list.len() > 1);
        if !has_others || replica.skipped.swap(true, Ordering::Relaxed) {
            return;
        }
        let replica = replica.clone();
        let web = self.web.clone();
        tokio::spawn(async move {
            let is_down =
                || async { replica.ping(&web).await.is_none_or(|status| status.is_server_error()) };
            if is_down().await {
                tracing::warn!(event = "replica_down", replica = replica.address());
                while is_down().await {
                    tokio::time::sleep(RETRY_EVERY).await;
                }
                tracing::info!(event = "replica_up", replica = replica.address());
            }
            replica.skipped.store(false, Ordering::Relaxed);
        });
    }

    pub(super) async fn ping(&self, replica: &Replica) -> Option<StatusCode> {
        replica.ping(&self.web).await
    }

    pub(crate) async fn is_any<F>(&self, is_healthy: impl Fn(Arc<Replica>) -> F) -> bool
    where
        F: Future<Output = bool> + Send + 'static,
    {
        let ask_all = || {
            let answers: FuturesUnordered<_> =
                self.by_preference().into_iter().map(&is_healthy).collect();
            async move { Ok(answers.any(std::future::ready).await) }
        };
        self.are_located()
            && self.health.get(HEALTH_TTL, ask_all).await.is_ok_and(|healthy| *healthy)
    }
}
