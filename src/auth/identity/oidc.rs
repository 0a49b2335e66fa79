//! Verifies JWTs against an OIDC issuer's published keys.

use jsonwebtoken::{AlgorithmFamily, Validation, errors::ErrorKind};
use serde_json::Value;

use super::{Denial, signing_keys::SigningKeys};
use crate::config::{OidcConfig, Proxies};

const CLOCK_SKEW_SECONDS: u64 = 5;
const BAD_SIGNATURE: &str = "Its signature is wrong.";

pub(super) struct Token {
    pub(super) subject: Option<String>,
    pub(super) scopes: Vec<String>,
    claims: Value,
}

impl Token {
    pub(super) fn claim(&self, name: &str) -> Option<&Value> {
        claim(&self.claims, name)
    }
}

/// A name may have dots of its own, or be a path: some issuers nest roles, as in `realm_access.roles`.
fn claim<'a>(claims: &'a Value, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| name.split('.').try_fold(claims, |value, part| value.get(part)))
}

pub(crate) struct Issuer {
    pub(crate) config: OidcConfig,
    keys: SigningKeys,
}

impl Issuer {
    pub(super) fn new(config: OidcConfig, proxies: &Proxies) -> Result<Self, String> {
        Ok(Self { keys: SigningKeys::new(&config.issuer, proxies)?, config })
    }

    pub(super) async fn verify(&self, jwt: &str) -> Result<Token, Denial> {
        let header = jsonwebtoken::decode_header(jwt)
            .map_err(|_| Denial::Invalid("It is neither a known key nor a signed JWT."))?;
        // With a shared-secret algorithm, anyone who can read the key set could sign.
        if AlgorithmFamily::Hmac.algorithms().contains(&header.alg) {
            return Err(Denial::Invalid("It is signed with a shared secret, not a public key."));
        }
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[
            self.config.issuer.trim_end_matches('/'),
            &format!("{}/", self.config.issuer.trim_end_matches('/')),
        ]);
        // `check_audience` does that.
        validation.validate_aud = false;
        validation.set_required_spec_claims(&["exp", "iss"]);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW_SECONDS);

        let keys = self.keys.for_token(&header).await.ok_or(Denial::IssuerUnreachable)?;
        let mut verified = Err("The issuer publishes no key with its `kid` and `alg`.");
        for key in keys.matching(&header) {
            let decoded = jsonwebtoken::decode::<Value>(jwt, key, &validation);
            verified = decoded.map_err(|error| reason(error.kind()));
            if !matches!(verified, Err(BAD_SIGNATURE)) {
                break;
            }
        }
        let claims = verified.map_err(Denial::Invalid)?.claims;
        self.check_audience(&claims).map_err(Denial::Invalid)?;
        Ok(Token {
            subject: claims["sub"].as_str().map(Into::into),
            scopes: self.scopes(&claims),
            claims,
        })
    }

    fn check_audience(&self, claims: &Value) -> Result<(), &'static str> {
        let is_ours = |name: &Value| self.config.audiences.iter().any(|ours| name == ours);
        let other = "Its `aud` is not in CLICKHOUSE_MCP_OIDC_AUDIENCE.";
        let (is_for_us, fault) = match &claims["aud"] {
            // Cognito's access tokens name only the app client that they were issued to.
            Value::Null if claims["token_use"] == "access" => (
                is_ours(&claims["client_id"]),
                "It has no `aud`, and its `client_id` is not in CLICKHOUSE_MCP_OIDC_AUDIENCE.",
            ),
            Value::Null => (false, "It has no `aud`."),
            Value::Array(names) => (names.iter().any(is_ours), other),
            name => (is_ours(name), other),
        };
        if is_for_us { Ok(()) } else { Err(fault) }
    }

    fn scopes(&self, claims: &Value) -> Vec<String> {
        let claim = match &self.config.scope_claim {
            Some(name) => claim(claims, name),
            // Entra and Okta use the second.
            None => claims.get("scope").or_else(|| claims.get("scp")),
        };
        let names = match claim {
            Some(Value::String(text)) if self.config.reads_oauth_scopes() => {
                text.split(' ').collect()
            }
            Some(Value::String(text)) => vec![text.as_str()],
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };
        // Cognito leaves the prefix in its tokens, and Entra takes it off.
        let prefix = self.config.scope_prefix.as_str();
        names.into_iter().map(|name| name.strip_prefix(prefix).unwrap_or(name).into()).collect()
    }

    /// Fetches the signing keys, and returns how many are usable, with the discovery document.
    pub(crate) async fn inspect(&self) -> Result<(usize, Value), String> {
        self.keys.inspect().await
    }

    /// Clients compare this with the issuer's own name, to the last slash.
    pub(crate) async fn published_name(&self) -> String {
        self.keys.issuer_name().await.unwrap_or_else(|| self.config.issuer.clone())
    }
}

fn reason(fault: &ErrorKind) -> &'static str {
    match fault {
        ErrorKind::InvalidSignature => BAD_SIGNATURE,
        ErrorKind::ExpiredSignature => "It has expired.",
        ErrorKind::ImmatureSignature => "It is not valid yet; check this server's clock.",
        ErrorKind::InvalidIssuer => "Its `iss` is not CLICKHOUSE_MCP_OIDC_ISSUER.",
        ErrorKind::MissingRequiredClaim(_) => "It lacks `exp` or `iss`.",
        _ => "It is a malformed JWT.",
    }
}
