//! An issuer's published keys: finding them, and keeping them fresh.

use std::{sync::Arc, time::Duration};

use jsonwebtoken::{
    DecodingKey, Header,
    jwk::{Jwk, PublicKeyUse},
};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    clickhouse::Web,
    config::{OidcConfig, Proxies},
    error::{Kind, Result},
    store::{Dated, Refreshed},
};

/// A key that the issuer has withdrawn stops working within this time.
const REFRESH_AFTER: Duration = Duration::from_secs(300);
/// How long known keys outlast an issuer that cannot be reached.
const TRUST_FOR: Duration = Duration::from_secs(3600);
/// For this long after a failed fetch, a token with a known key does not wait for the next.
const ASSUME_DOWN_FOR: Duration = Duration::from_secs(60);
/// An unknown key id causes a fetch, so anyone could otherwise make us flood the issuer.
const FETCH_COOLDOWN: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Keys {
    list: Vec<(Jwk, DecodingKey)>,
    /// The issuer's discovery document.
    metadata: Value,
}

impl Keys {
    pub(super) fn matching(&self, header: &Header) -> impl Iterator<Item = &DecodingKey> {
        let fits = move |(jwk, key): &&(Jwk, DecodingKey)| {
            let id = &jwk.common.key_id;
            let algorithm = jwk.common.key_algorithm;
            (header.kid.is_none() || *id == header.kid)
                && key.family().algorithms().contains(&header.alg)
                && algorithm
                    .is_none_or(|algorithm| algorithm.to_string().parse().ok() == Some(header.alg))
        };
        self.list.iter().filter(fits).map(|(_, key)| key)
    }
}

pub(super) struct SigningKeys {
    source: Arc<KeyLocation>,
    keys: Refreshed<Keys>,
}

impl SigningKeys {
    pub(super) fn new(issuer: &str, proxies: &Proxies) -> Result<Self, String> {
        let web = Web::public(proxies, FETCH_TIMEOUT)?;
        let next_fetch = Instant::now().into();
        let source = KeyLocation { issuer: issuer.into(), web, next_fetch };
        Ok(Self { source: source.into(), keys: Refreshed::default() })
    }

    /// The keys to try a token against. `None` if there are none that can still be trusted.
    pub(super) async fn for_token(&self, header: &Header) -> Option<Dated<Keys>> {
        let load = || self.source.clone().load();
        let trusted = || self.keys.last().filter(|keys| keys.as_of.elapsed() < TRUST_FOR);
        let max_age = match trusted().filter(|keys| keys.matching(header).next().is_some()) {
            Some(keys) if self.keys.has_failed_within(ASSUME_DOWN_FOR) => {
                if keys.as_of.elapsed() > REFRESH_AFTER / 2 {
                    self.keys.refresh(load);
                }
                return Some(keys);
            }
            Some(_) => REFRESH_AFTER,
            // Waiting, not refusing: the key may have been published a moment ago.
            None if trusted().is_some() => Duration::ZERO,
            // With no keys at all, a fetch that is under way will do.
            None => REFRESH_AFTER,
        };
        self.keys.get(max_age, load).await.ok().or_else(trusted)
    }

    /// Fetches the keys, and returns how many are usable, with the discovery document.
    pub(super) async fn inspect(&self) -> Result<(usize, Value), String> {
        self.source.fetch().await.map(|keys| (keys.list.len(), keys.metadata))
    }

    /// The issuer's own spelling of its name, unless it has never answered.
    pub(super) async fn issuer_name(&self) -> Option<String> {
        let keys = match self.keys.last() {
            None if !self.keys.has_failed_within(FETCH_COOLDOWN) => {
                self.keys.get(REFRESH_AFTER, || self.source.clone().load()).await.ok()
            }
            known => known,
        };
        keys?.metadata["issuer"].as_str().map(String::from)
    }
}

struct KeyLocation {
    issuer: String,
    web: Web,
    next_fetch: Mutex<Instant>,
}

impl KeyLocation {
    /// Runs in a task of its own, so the cool-down holds whether or not anyone still waits.
    async fn load(self: Arc<Self>) -> Result<Keys> {
        let mut next_fetch = self.next_fetch.lock().await;
        tokio::time::sleep_until(*next_fetch).await;
        let fetched = self.fetch().await;
        *next_fetch = Instant::now() + FETCH_COOLDOWN;
        fetched.map_err(|error| {
            tracing::warn!(event = "jwks_fetch", error);
            Kind::Unavailable.because(error)
        })
    }

    async fn fetch(&self) -> Result<Keys, String> {
        let issuer = self.issuer.trim_end_matches('/');
        // The third slash is the first after `https://`.
        let path_start = issuer.match_indices('/').nth(2).map_or(issuer.len(), |(at, _)| at);
        let (origin, path) = issuer.split_at(path_start);
        let metadata =
            match self.document(&format!("{issuer}/.well-known/openid-configuration")).await {
                Ok(metadata) => metadata,
                Err(error) => self
                    .document(&format!("{origin}/.well-known/oauth-authorization-server{path}"))
                    .await
                    .or(Err(error))?,
            };
        if metadata["issuer"].as_str().map(|name| name.trim_end_matches('/')) != Some(issuer) {
            return Err("the discovery document names another issuer".into());
        }
        let url = metadata["jwks_uri"].as_str().filter(|url| OidcConfig::is_trustworthy(url));
        let set = self.document(url.ok_or("the discovery document has no https jwks_uri")?).await?;
        // A key of a kind that we do not know must not spoil the others.
        let usable = set["keys"].as_array().into_iter().flatten().filter_map(|json| {
            let jwk: Jwk = serde_json::from_value(json.clone()).ok()?;
            let signs = matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature));
            DecodingKey::from_jwk(&jwk).ok().filter(|_| signs).map(|key| (jwk, key))
        });
        Ok(Keys { list: usable.collect(), metadata })
    }

    async fn document(&self, url: &str) -> Result<Value, String> {
        match self.web.get(url).await.map_err(|error| format!("{url}: {error}"))? {
            (status, body) if status.is_success() => {
                serde_json::from_slice(&body).map_err(|error| format!("{url}: {error}"))
            }
            (status, _) => Err(format!("{url}: {status}")),
        }
    }
}
