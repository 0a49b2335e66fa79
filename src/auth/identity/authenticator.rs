//! From a key or a token to a caller.

use std::sync::Arc;

use arc_swap::ArcSwap;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio_util::sync::CancellationToken;

use super::{
    Denial,
    narrowest::narrowest,
    oidc::{Issuer, Token},
    subjects::Subjects,
};
use crate::{
    auth::{
        Caller,
        scope::{Connections, Credential, ExportRows, Fingerprint, Scope},
        scope_file,
    },
    config::{AuthConfig, Config, OidcConfig, ScopeSource},
    text::{clip, read_file},
};

/// The most characters of a subject in a caller's name.
const NAMED_SUBJECT: usize = 100;
/// How much of its digest stands for the subject of a token that has none.
const NAMED_DIGEST_BYTES: usize = 8;

/// A scope that JWTs name. Each subject is a caller of its own, with its own cache and limits.
struct TokenScope {
    claim: String,
    /// Holds the scope, and stands for all its subjects in checks. No token leads to it.
    model: Arc<Caller>,
    subjects: Arc<Subjects>,
}

#[derive(Default)]
struct Rules {
    /// Each one's identity is the digest of its key.
    keys: Vec<Arc<Caller>>,
    token_scopes: Vec<Arc<TokenScope>>,
    /// The OAuth scopes that a client is told to ask for.
    suggested: Vec<String>,
}

/// Each key and its scope, read but not yet in force.
pub(crate) struct Scopes(Vec<(String, Scope)>);

pub(crate) struct Authenticator {
    config: AuthConfig,
    /// The name of each connection.
    connections: Vec<String>,
    default_database: String,
    rules: ArcSwap<Rules>,
    issuer: Option<Issuer>,
    anyone: Arc<Caller>,
}

fn digest(text: &str) -> [u8; 32] {
    Sha256::digest(text).into()
}

/// What the logs call a token's subject.
fn subject_name(scope: Option<&Scope>, subject: &str) -> String {
    let scope = scope.and_then(|scope| scope.name.as_deref()).unwrap_or("jwt");
    format!("{scope}:{}", clip(subject, NAMED_SUBJECT))
}

impl Authenticator {
    pub(crate) fn new(config: &Config) -> Result<Self, String> {
        let connections = config.connections().map(|it| it.name.clone()).collect();
        let (config, clickhouse) = (config.auth.clone(), &config.default.clickhouse);
        let authenticator = Self {
            issuer: config
                .oidc
                .clone()
                .map(|oidc| Issuer::new(oidc, &clickhouse.proxies))
                .transpose()?,
            anyone: Caller::unrestricted("open"),
            rules: ArcSwap::default(),
            default_database: clickhouse.database.clone(),
            config,
            connections,
        };
        authenticator.replace_scopes(authenticator.read_scopes()?)?;
        Ok(authenticator)
    }

    /// Callers whose scope is unchanged keep their calls, cache and limits; the others are
    /// revoked. On a fault, nothing changes.
    pub(crate) fn replace_scopes(&self, Scopes(scopes): Scopes) -> Result<(), String> {
        let (old, mut new) = (self.rules.load_full(), Rules::default());
        for ((key, scope), number) in scopes.into_iter().zip(1..) {
            // Once JWTs are accepted, a scope's name is public, so being a key takes opting in.
            let usual = if self.issuer.is_some() { Credential::Jwt } else { Credential::Key };
            // A name is logged, so it is never something that may be a key.
            let is_public = scope.credential == Some(Credential::Jwt);
            let name = |kind: &str| {
                let given = scope.name.clone().filter(|name| is_public || *name != key);
                given.unwrap_or_else(|| {
                    if is_public { key.clone() } else { format!("{kind}-{number}") }
                })
            };
            if scope.credential.unwrap_or(usual) == Credential::Jwt {
                let kept = old
                    .token_scopes
                    .iter()
                    .find(|old| old.claim == key && old.model.scope == scope);
                let name = name("jwt");
                let made = || TokenScope {
                    model: Caller::new(
                        digest(&format!("\0{key}")),
                        name,
                        scope,
                        CancellationToken::new(),
                    ),
                    claim: key,
                    subjects: Subjects::new(),
                };
                new.token_scopes.push(kept.cloned().unwrap_or_else(|| made().into()));
            } else if scope.settings.has_claims() {
                return Err(format!(
                    "Scope number {number} takes a setting from a claim, but is for a key, which has no claims. Give the setting a literal value, or use the scope with JWTs (CLICKHOUSE_MCP_OIDC_ISSUER)"
                ));
            } else {
                let identity = digest(&key);
                let kept =
                    old.keys.iter().find(|old| old.identity == identity && old.scope == scope);
                let name = name("key");
                let made = || Caller::new(identity, name, scope, CancellationToken::new());
                new.keys.push(kept.cloned().unwrap_or_else(made));
            }
        }
        new.suggested = self.scopes_to_suggest(&new.token_scopes);
        let dropped_keys =
            old.keys.iter().filter(|old| !new.keys.iter().any(|new| Arc::ptr_eq(old, new)));
        let dropped_scopes = old
            .token_scopes
            .iter()
            .filter(|old| !new.token_scopes.iter().any(|new| Arc::ptr_eq(old, new)));
        let dropped: Vec<_> = dropped_keys
            .map(|key| &key.revoked)
            .chain(dropped_scopes.map(|scope| &scope.model.revoked))
            .collect();
        self.rules.store(new.into());
        dropped.into_iter().for_each(CancellationToken::cancel);
        Ok(())
    }

    /// The configured scopes, and an open one for each full-access token. It blocks.
    pub(crate) fn read_scopes(&self) -> Result<Scopes, String> {
        let mut scopes = match &self.config.scopes {
            None => Vec::new(),
            Some(ScopeSource::Inline(json)) => {
                scope_file::parse(json).map_err(|fault| format!("MCP_AUTH_SCOPES {fault}"))?
            }
            Some(ScopeSource::File(path)) => {
                let json = read_file(path).map_err(|error| format!("cannot be read: {error}"));
                let scopes = json.and_then(|json| scope_file::parse(&json));
                scopes
                    .map_err(|fault| format!("MCP_AUTH_SCOPES_FILE ({}) {fault}", path.display()))?
            }
        };
        let known = Connections::Only(self.connections.as_slice().into());
        if let Some(index) = scopes.iter().position(|(_, it)| !it.connections.is_within(&known)) {
            return Err(format!(
                "Scope number {} names a connection that the config file (--config) does not define; the connections are {}",
                index + 1,
                self.connections.join(", ")
            ));
        }
        let token = self.config.full_access_token.as_ref();
        if scopes.iter().any(|(key, _)| Some(key) == token) {
            return Err(
                "CLICKHOUSE_MCP_AUTH_TOKEN is also the key of a scope; give each its own".into()
            );
        }
        let api_key = self
            .config
            .api_key
            .as_ref()
            .filter(|key| self.config.scopes.is_none() && Some(*key) != token);
        for (key, name) in [(token, "auth-token"), (api_key, "api-key")] {
            let scope = Scope {
                name: Some(name.into()),
                credential: Some(Credential::Key),
                connections: Connections::All,
                export_rows: ExportRows::Usual,
                fingerprint: key.map(|key| Fingerprint::of(key, "")).unwrap_or_default(),
                ..Scope::default()
            };
            scopes.extend(key.map(|key| (key.trim().to_owned(), scope)));
        }
        Ok(Scopes(scopes))
    }

    /// The caller on stdio: whoever holds `MCP_API_KEY`.
    pub(crate) async fn process_caller(&self) -> Result<Arc<Caller>, Denial> {
        match self.config.scopes {
            Some(_) => self.request_caller(self.config.api_key.as_deref()).await,
            None => Ok(self.anyone.clone()),
        }
    }

    pub(crate) async fn request_caller(&self, bearer: Option<&str>) -> Result<Arc<Caller>, Denial> {
        if self.config.is_open() {
            return Ok(self.anyone.clone());
        }
        let bearer = bearer.ok_or(Denial::Missing)?.trim();
        let sent = digest(bearer);
        // Every key is compared, so the time taken says nothing of which one came closest.
        let matching = |found, key: &Arc<Caller>| {
            if key.identity.ct_eq(&sent).into() { Some(key.clone()) } else { found }
        };
        if let Some(caller) = self.rules.load().keys.iter().fold(None, matching) {
            return Ok(caller);
        }
        let token = self
            .issuer
            .as_ref()
            .ok_or(Denial::Invalid("It is not a known key."))?
            .verify(bearer)
            .await?;
        let rules = self.rules.load();
        let named = rules.token_scopes.iter().find(|scope| token.scopes.contains(&scope.claim));
        // Without a subject, nothing says that two tokens are one person's.
        let subject = token
            .subject
            .clone()
            .unwrap_or_else(|| format!("token-{}", hex::encode(&sent[..NAMED_DIGEST_BYTES])));
        let named =
            named.ok_or_else(|| Denial::NoScope { caller: subject_name(None, &subject) })?;
        self.token_caller(named, &subject, &token)
    }

    /// A subject is a separate caller for each set of values that its tokens give to the settings.
    fn token_caller(
        &self,
        entry: &TokenScope,
        subject: &str,
        token: &Token,
    ) -> Result<Arc<Caller>, Denial> {
        let settings = &entry.model.scope.settings;
        let values = settings.has_claims().then(|| settings.of_token(|name| token.claim(name)));
        let values = values.transpose().map_err(|fault| Denial::BadClaim {
            caller: subject_name(Some(&entry.model.scope), subject),
            fault,
        })?;
        let subject = self.subject_in(entry, subject).ok_or(Denial::TooManySubjects)?;
        let Some(values) = values else { return Ok(subject) };
        // A key or a subject's text starts otherwise.
        let identity = digest(&format!("\x01{}{}", hex::encode(subject.identity), values.key()));
        let caller = entry.subjects.get_or_make(identity, || subject.with_values(identity, values));
        caller.ok_or(Denial::TooManySubjects)
    }

    fn subject_in(&self, entry: &TokenScope, subject: &str) -> Option<Arc<Caller>> {
        // No key can hold a control character, so this cannot be a key's digest.
        let identity = digest(&format!("\0{}\0{subject}", entry.claim));
        entry.subjects.get_or_make(identity, || {
            let Caller { scope, revoked, .. } = &*entry.model;
            Caller::new(
                identity,
                subject_name(Some(scope), subject),
                scope.clone(),
                revoked.clone(),
            )
        })
    }

    /// One caller for each scope, named by it.
    pub(crate) fn callers(&self) -> Vec<Arc<Caller>> {
        let rules = self.rules.load();
        let models = rules.token_scopes.iter().map(|scope| &scope.model);
        rules.keys.iter().chain(models).cloned().collect()
    }

    /// What fires when the scope with this fingerprint ends. `None` if it is not in force.
    pub(crate) fn revocation_of(&self, fingerprint: &[u8; 32]) -> Option<CancellationToken> {
        let anyone = self.config.is_open().then(|| self.anyone.clone());
        let mut callers = self.callers().into_iter().chain(anyone);
        Some(callers.find(|it| it.scope_fingerprint() == *fingerprint)?.revoked.clone())
    }

    pub(crate) fn has_allowed_tools(&self) -> bool {
        let rules = self.rules.load();
        let models = rules.token_scopes.iter().map(|scope| &scope.model);
        rules.keys.iter().chain(models).any(|caller| caller.allowed_tools().is_some())
    }

    pub(crate) fn issuer(&self) -> Option<&Issuer> {
        self.issuer.as_ref()
    }

    /// The OAuth scopes that a client should ask for. Each is fit to go in a header.
    pub(crate) fn suggested_scopes(&self) -> Vec<String> {
        self.rules.load().suggested.clone()
    }

    fn scopes_to_suggest(&self, entries: &[Arc<TokenScope>]) -> Vec<String> {
        let Some(oidc) = &self.config.oidc else { return Vec::new() };
        if oidc.request_scopes.is_some() || !oidc.reads_oauth_scopes() {
            return oidc.request_scopes.clone().unwrap_or_default();
        }
        let named = entries.iter().map(|entry| (entry.claim.as_str(), &entry.model.scope));
        // An entry that does not say it is for JWTs may be a key left over from before them.
        let public = named.filter(|(name, scope)| {
            scope.credential == Some(Credential::Jwt) && OidcConfig::is_scope_name(name)
        });
        let all: Vec<_> = entries.iter().map(|entry| &entry.model.scope).collect();
        let names = narrowest(&public.collect::<Vec<_>>(), &all, &self.default_database);
        names.into_iter().map(|name| format!("{}{name}", oidc.scope_prefix)).collect()
    }
}
