//! An OIDC issuer on loopback, and keys that sign real JWTs.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{Router, routing::get};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp, jwk::Jwk};

use super::*;

pub(crate) const AUDIENCE: &str = "https://mcp.example.test/mcp";

pub(crate) struct Key {
    pub(crate) header: Header,
    pub(crate) private: EncodingKey,
}

impl Key {
    pub(crate) fn new(algorithm: Algorithm) -> Self {
        let private = if algorithm == Algorithm::RS256 {
            let pair = aws_lc_rs::rsa::KeyPair::generate(aws_lc_rs::rsa::KeySize::Rsa2048).unwrap();
            let pkcs8: aws_lc_rs::encoding::Pkcs8V1Der =
                aws_lc_rs::encoding::AsDer::as_der(&pair).unwrap();
            // PKCS #8 is a fixed 26-byte header in front of the PKCS #1 key that is wanted here.
            EncodingKey::from_rsa_der(&pkcs8.as_ref()[26..])
        } else {
            EncodingKey::from_ec_der(
                EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)
                    .unwrap()
                    .to_pkcs8v1()
                    .unwrap()
                    .as_ref(),
            )
        };
        let mut header = Header::new(algorithm);
        header.kid = Some(unique());
        Self { header, private }
    }

    pub(crate) fn public(&self) -> Value {
        let mut jwk = json!(Jwk::from_encoding_key(&self.private, self.header.alg).unwrap());
        jwk["kid"] = json!(self.header.kid);
        jwk
    }

    pub(crate) fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.private).unwrap()
    }
}

pub(crate) struct Issuer {
    pub(crate) url: String,
    keys: Arc<Mutex<Value>>,
    pub(crate) fetches: Arc<AtomicUsize>,
    /// While it is locked, a fetch gets no answer.
    pub(crate) stall: Arc<tokio::sync::Mutex<()>>,
}

impl Issuer {
    pub(crate) fn start(key: &Key) -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/realm", listener.local_addr().unwrap());
        let issuer =
            Self { url, keys: Arc::default(), fetches: Arc::default(), stall: Arc::default() };
        issuer.publish(key);
        let discovery =
            json!({"issuer": issuer.url, "jwks_uri": format!("{}/keys", issuer.url)}).to_string();
        let open = json!({
            "issuer": format!("{}/open", issuer.url), "jwks_uri": format!("{}/keys", issuer.url),
            "authorization_endpoint": issuer.url, "token_endpoint": issuer.url,
            "registration_endpoint": issuer.url, "code_challenge_methods_supported": ["S256"],
        });
        let keys = issuer.keys.clone();
        let fetches = issuer.fetches.clone();
        let stall = issuer.stall.clone();
        let serve_keys = async move |headers: http::HeaderMap| {
            // Common firewall rules block a request that has none.
            assert!(headers.contains_key("user-agent"));
            fetches.fetch_add(1, Ordering::Relaxed);
            drop(stall.lock().await);
            keys.lock().unwrap().to_string()
        };
        let routes = Router::new()
            .route("/realm/.well-known/openid-configuration", get(discovery))
            .route("/realm/open/.well-known/openid-configuration", get(open.to_string()))
            .route("/realm/keys", get(serve_keys));
        RUNTIME.spawn(async { axum::serve(listener, routes).await });
        issuer
    }

    pub(crate) fn publish(&self, key: &Key) {
        *self.keys.lock().unwrap() = json!({"keys": [{"kty": "future"}, key.public()]});
    }

    pub(crate) fn setup(&self) -> Setup {
        let scopes = json!({"analyst": {"allowedTables": ["events"], "auth": "jwt"}, "admin": {}, "a-key": {"auth": "key"}});
        self.trusted_by(Setup::new().scopes(scopes))
    }

    pub(crate) fn trusted_by(&self, setup: Setup) -> Setup {
        setup
            .env("CLICKHOUSE_MCP_OIDC_ISSUER", &self.url)
            .env("CLICKHOUSE_MCP_OIDC_AUDIENCE", AUDIENCE)
    }

    /// Good claims, but for `changes`. A null removes a claim.
    pub(crate) fn claims(&self, changes: Value) -> Value {
        let mut claims = json!({"iss": self.url, "aud": [AUDIENCE], "sub": "one", "exp": get_current_timestamp() + 600, "scope": "openid analyst"});
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        claims
    }
}
