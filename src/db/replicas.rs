//! Which replicas there are, and which of them answer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use futures_util::{StreamExt, stream::FuturesUnordered};
use http::StatusCode;
use tokio::sync::{Mutex, SetOnce};
use url::Url;

use super::connector::{Connector, Web};
use crate::{config::ClickHouseConfig, error::Result};

const PING_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_EVERY: Duration = Duration::from_secs(1);
/// `/health` needs no token, so a flood of requests must not become a flood of pings.
const HEALTH_TTL: Duration = Duration::from_millis(200);

pub(super) struct Replica {
    pub(super) url: Url,
    skipped: AtomicBool,
}

impl Replica {
    /// Without the path, which may be a secret.
    pub(super) fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    async fn ping(&self, web: &Web) -> Option<StatusCode> {
        let url = format!("{}/ping", self.url.as_str().trim_end_matches('/'));
        web.get(&url).await.ok().map(|(status, _)| status)
    }
}

pub(super) struct Replicas {
    pub(super) connector: Connector,
    list: SetOnce<Result<Vec<Arc<Replica>>>>,
    web: Web,
    /// When the replicas were last pinged, and whether any answered.
    health: ArcSwapOption<(Instant, bool)>,
    pinging: Arc<Mutex<()>>,
}

impl Replicas {
    pub(super) fn new(config: &ClickHouseConfig) -> Result<Self, String> {
        let uses_tls = config.urls.iter().any(|url| url.scheme() == "https");
        let connector = Connector::new(&config.tls, uses_tls, config.connect_timeout)?;
        Ok(Self {
            web: Web::over(connector.clone(), PING_TIMEOUT),
            connector,
            list: SetOnce::new(),
            health: ArcSwapOption::empty(),
            pinging: Arc::default(),
        })
    }

    pub(super) fn locate(&self, urls: Result<Vec<Url>>) {
        let replica = |url| Arc::new(Replica { url, skipped: false.into() });
        let _ = self.list.set(urls.map(|urls| urls.into_iter().map(replica).collect()));
    }

    pub(super) fn are_located(&self) -> bool {
        self.list.initialized()
    }

    /// In the configured order, with those being skipped as the last resort.
    pub(super) async fn by_preference(&self) -> Result<Vec<Arc<Replica>>> {
        let mut list = self.list.wait().await.clone()?;
        list.sort_by_cached_key(|replica| replica.skipped.load(Ordering::Relaxed));
        Ok(list)
    }

    /// Skips `replica` until it answers a ping, which a healthy one does at once.
    pub(super) fn suspect(&self, replica: &Arc<Replica>) {
        let has_others = matches!(self.list.get(), Some(Ok(list)) if list.len() > 1);
        if !has_others || replica.skipped.swap(true, Ordering::Relaxed) {
            return;
        }
        let (replica, web) = (replica.clone(), self.web.clone());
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

    /// An answer that is half spent is renewed in the background, so that steady polling never
    /// waits for a busy ClickHouse.
    pub(super) async fn any_answers(self: &Arc<Self>) -> bool {
        if let Some(healthy) = self.health_within(HEALTH_TTL / 2) {
            return healthy;
        }
        let Some(healthy) = self.health_within(HEALTH_TTL) else {
            let _alone = self.pinging.lock().await;
            return match self.health_within(HEALTH_TTL) {
                Some(healthy) => healthy,
                None => self.ping_all().await,
            };
        };
        if let Ok(alone) = self.pinging.clone().try_lock_owned() {
            let replicas = self.clone();
            tokio::spawn(async move {
                replicas.ping_all().await;
                drop(alone);
            });
        }
        healthy
    }

    fn health_within(&self, max_age: Duration) -> Option<bool> {
        let (checked, healthy) = **self.health.load().as_ref()?;
        (checked.elapsed() < max_age).then_some(healthy)
    }

    async fn ping_all(&self) -> bool {
        let Some(Ok(list)) = self.list.get() else {
            return false;
        };
        let pings: FuturesUnordered<_> =
            list.iter().map(|replica| replica.ping(&self.web)).collect();
        let healthy = pings.any(|status| async move { status == Some(StatusCode::OK) }).await;
        self.health.store(Some((Instant::now(), healthy).into()));
        healthy
    }
}
