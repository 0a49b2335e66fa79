//! The variables that say who may call.

use std::path::PathBuf;

use url::{Host, Url};

use super::Variables;

#[derive(Clone)]
pub(crate) enum ScopeSource {
    Inline(String),
    File(PathBuf),
}

#[derive(Clone)]
pub(crate) struct OidcConfig {
    pub(crate) issuer: String,
    /// A token must be for one of these.
    pub(crate) audiences: Vec<String>,
    /// `None` for the usual claims of OAuth scopes.
    pub(crate) scope_claim: Option<String>,
    /// What the issuer puts before the name of each of our scopes.
    pub(crate) scope_prefix: String,
    /// What clients are told to ask for. `None` leaves the choice to the server.
    pub(crate) request_scopes: Option<Vec<String>>,
}

#[derive(Clone)]
pub(crate) struct AuthConfig {
    pub(crate) scopes: Option<ScopeSource>,
    pub(crate) api_key: Option<String>,
    pub(crate) full_access_token: Option<String>,
    pub(crate) oidc: Option<OidcConfig>,
}

impl AuthConfig {
    pub(super) fn read(env: &mut Variables) -> Self {
        let inline = env.text("MCP_AUTH_SCOPES").map(ScopeSource::Inline);
        let file = env.path("MCP_AUTH_SCOPES_FILE").map(ScopeSource::File);
        if inline.is_some() && file.is_some() {
            env.fault("MCP_AUTH_SCOPES", "and MCP_AUTH_SCOPES_FILE are both set; keep one");
        }
        let scopes = inline.or(file);
        let oidc = OidcConfig::read(env);
        if oidc.is_some() && scopes.is_none() {
            env.fault(
                "CLICKHOUSE_MCP_OIDC_ISSUER",
                "needs MCP_AUTH_SCOPES or MCP_AUTH_SCOPES_FILE, for tokens to name",
            );
        }
        Self {
            scopes,
            api_key: env.text("MCP_API_KEY"),
            full_access_token: env.text("CLICKHOUSE_MCP_AUTH_TOKEN"),
            oidc,
        }
    }

    /// Whether HTTP callers need no token.
    pub(crate) fn is_open(&self) -> bool {
        self.scopes.is_none() && self.api_key.is_none() && self.full_access_token.is_none()
    }
}

impl OidcConfig {
    fn read(env: &mut Variables) -> Option<Self> {
        const ISSUER: &str = "CLICKHOUSE_MCP_OIDC_ISSUER";
        const PREFIX: &str = "CLICKHOUSE_MCP_OIDC_SCOPE_PREFIX";
        const REQUEST: &str = "CLICKHOUSE_MCP_OIDC_REQUEST_SCOPES";
        let scope_claim = env.text("CLICKHOUSE_MCP_OIDC_SCOPE_CLAIM");
        let prefix = env.text(PREFIX);
        if prefix.as_ref().is_some_and(|prefix| !Self::is_scope_name(prefix)) {
            env.fault(PREFIX, "must be ASCII with no space, quote or backslash");
        }
        let request_scopes = env.list(REQUEST).map(|items| {
            items.iter().flat_map(|it| it.split_whitespace()).map(String::from).collect::<Vec<_>>()
        });
        let is_plain = |name: &str| Self::is_scope_name(name) && !name.contains(['[', ']', '\'']);
        if request_scopes.iter().flatten().any(|name| !is_plain(name)) {
            env.fault(REQUEST, "must be names in ASCII, with no quote, bracket or backslash");
        }
        let is_unused = scope_claim.is_none() && prefix.is_none() && request_scopes.is_none();
        match (env.text(ISSUER), env.list("CLICKHOUSE_MCP_OIDC_AUDIENCE")) {
            (None, None) if is_unused => return None,
            (Some(issuer), Some(audiences)) if Self::is_trustworthy(&issuer) => {
                let scope_prefix = prefix.unwrap_or_default();
                return Some(Self { issuer, audiences, scope_claim, scope_prefix, request_scopes });
            }
            (Some(_), Some(_)) => env.fault(ISSUER, "must be an https URL, or http on loopback"),
            _ => env
                .fault(ISSUER, "and CLICKHOUSE_MCP_OIDC_AUDIENCE must both be set to accept JWTs"),
        }
        None
    }

    /// Whether the claim holds OAuth scopes, which a client asks for, rather than roles or groups.
    pub(crate) fn reads_oauth_scopes(&self) -> bool {
        matches!(self.scope_claim.as_deref(), None | Some("scope" | "scp"))
    }

    /// Whether RFC 6749 allows it as a scope's name, which also makes it fit for a header.
    pub(crate) fn is_scope_name(text: &str) -> bool {
        text.chars().all(|c| c.is_ascii_graphic() && !matches!(c, '"' | '\\'))
    }

    /// Whether signing keys fetched from `url` cannot be swapped on the way.
    pub(crate) fn is_trustworthy(url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| match (url.scheme(), url.host()) {
            ("https", Some(_)) | ("http", Some(Host::Domain("localhost"))) => true,
            ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
            ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
            _ => false,
        })
    }
}
