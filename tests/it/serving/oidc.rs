//! JWTs from a loopback issuer, with real signatures.

use std::sync::atomic::Ordering;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, get_current_timestamp};

use crate::support::*;

#[test]
fn only_a_good_token_with_a_known_scope_gets_in() {
    let key = Key::new(Algorithm::RS256);
    let issuer = Issuer::start(&key);
    let server = issuer.setup().http();
    let status = |token: &str| server.client_with(token).status();
    let now = get_current_timestamp();
    for (changes, expected) in [
        (json!({}), 200),
        (json!({"exp": now - 60}), 401),
        (json!({"exp": null}), 401),
        (json!({"nbf": now + 600}), 401),
        (json!({"aud": "other"}), 401),
        (json!({"aud": null}), 401),
        (json!({"iss": "https://other.example.test"}), 401),
        (json!({"iss": null}), 401),
        (json!({"scope": "openid"}), 403),
        (json!({"scope": "a-key"}), 403),
        (json!({"scope": null}), 403),
    ] {
        assert_eq!(status(&key.sign(&issuer.claims(changes.clone()))), expected, "{changes}");
    }
    let claims = issuer.claims(json!({}));
    let forged = Key { header: key.header.clone(), ..Key::new(Algorithm::RS256) };
    let mut shared = Key {
        header: key.header.clone(),
        private: EncodingKey::from_secret(key.public().to_string().as_bytes()).unwrap(),
    };
    shared.header.alg = Algorithm::HS256;
    let unsigned = format!(
        "{}.{}.",
        BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#),
        BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())
    );
    assert_eq!(
        [&forged.sign(&claims), &shared.sign(&claims), &unsigned, "analyst", "admin", "a-key"]
            .map(status),
        [401, 401, 401, 401, 401, 200]
    );

    let analyst = server.client_with(&key.sign(&claims));
    assert_eq!(
        (
            analyst.query("SELECT 1 FROM events").outcome(),
            analyst.query("SELECT 1 FROM users").outcome()
        ),
        ("ok", "forbidden")
    );
    assert_eq!(issuer.fetches.load(Ordering::Relaxed), 1);
}

#[test]
fn a_challenge_leads_to_the_issuer() {
    let issuer = Issuer::start(&Key::new(Algorithm::ES256));
    let server = issuer.setup().http();
    let response = server.client().send("POST", initialize());
    let challenge = response.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains(r#"resource_metadata="https://mcp.example.test/.well-known/oauth-protected-resource/mcp""#), "{challenge}");
    let expected = json!({"resource": AUDIENCE, "authorization_servers": [issuer.url], "bearer_methods_supported": ["header"], "scopes_supported": ["analyst"]});
    assert_eq!(server.get("/.well-known/oauth-protected-resource/mcp").1, expected.to_string());
}

#[test]
fn keys_rotate_and_a_session_follows_its_subject() {
    let old = Key::new(Algorithm::ES256);
    let new = Key::new(Algorithm::ES256);
    let issuer = Issuer::start(&old);
    let server = issuer.setup().env("CLICKHOUSE_MCP_OIDC_SCOPE_CLAIM", "access.roles").http();
    let client = |key: &Key, subject| {
        server.client_with(
            &key.sign(&issuer.claims(json!({"sub": subject, "access": {"roles": ["x", "admin"]}}))),
        )
    };
    let first = client(&old, "one").in_session();
    issuer.publish(&new);
    let [mut renewed, mut other] = [client(&new, "one"), client(&new, "two")];
    (renewed.session, other.session) = (first.session.clone(), first.session.clone());
    assert_eq!([renewed.status(), other.status(), first.status()], [200, 404, 401]);
}

#[test]
fn a_client_that_asks_for_all_it_is_told_of_gets_the_narrowest_scope() {
    let key = Key::new(Algorithm::ES256);
    let issuer = Issuer::start(&key);
    let scopes = json!({
        "admin": {"auth": "jwt"},
        "staff": {"allowedTables": ["shop.*"], "auth": "jwt"},
        "analyst": {"allowedTables": ["events"], "auth": "jwt"},
    });
    let server = issuer.setup().scopes(scopes).http();
    let client =
        |scope: &str| server.client_with(&key.sign(&issuer.claims(json!({"scope": scope}))));
    for (refused, status) in [(server.client(), 401), (client("openid"), 403)] {
        let response = refused.send("POST", initialize());
        let challenge = response.headers()["www-authenticate"].to_str().unwrap();
        assert!(
            response.status() == status && challenge.contains(r#" scope="analyst","#),
            "{challenge}"
        );
    }
    let metadata: Value = server.get("/.well-known/oauth-protected-resource").1.parse().unwrap();
    assert_eq!(metadata["scopes_supported"], json!(["analyst"]));
    let outcome = |scope| client(scope).query("SELECT 1 FROM users").outcome().to_owned();
    assert_eq!(["analyst", "analyst admin"].map(outcome), ["forbidden", "ok"]);

    // A restricted scope whose name may be a key is not published, and nor is the open one.
    let scopes = json!({"admin": {"auth": "jwt"}, "maybe-a-key": {"allowedTables": ["events"]}});
    let server = issuer.setup().scopes(scopes).http();
    assert!(!server.get("/.well-known/oauth-protected-resource").1.contains("scopes_supported"));
}

#[test]
fn unknown_keys_from_clients_that_hang_up_share_one_fetch() {
    let key = Key::new(Algorithm::ES256);
    let issuer = Issuer::start(&key);
    let server = issuer.setup().http();
    let stall = issuer.stall.blocking_lock();
    let client = |key: &Key| server.client_with(&key.sign(&issuer.claims(json!({}))));
    for _ in 0..10 {
        let _socket = client(&Key::new(Algorithm::ES256)).begin(initialize());
        eventually("a fetch", || issuer.fetches.load(Ordering::Relaxed) > 0);
        // Once this is answered, the server has seen the request above.
        server.get("/metrics");
    }
    drop(stall);
    assert_eq!((client(&key).status(), issuer.fetches.load(Ordering::Relaxed)), (200, 1));
}

#[test]
fn entra_and_cognito_tokens_get_in_only_if_they_are_for_this_server() {
    let key = Key::new(Algorithm::ES256);
    let issuer = Issuer::start(&key);
    let server = issuer
        .setup()
        .env("CLICKHOUSE_MCP_OIDC_AUDIENCE", format!("client-1, {AUDIENCE}"))
        .env("CLICKHOUSE_MCP_OIDC_SCOPE_PREFIX", "api://mcp/")
        .http();
    let cognito = |client: &str, usage: &str, audience: Value| json!({"aud": audience, "client_id": client, "token_use": usage, "scope": "openid api://mcp/analyst"});
    for (changes, expected) in [
        (json!({"aud": "client-1", "scope": null, "scp": "User.Read analyst"}), 200),
        (json!({"aud": "client-2", "azp": "client-1", "scope": null, "scp": "analyst"}), 401),
        (json!({"scope": null, "scp": ["analyst"]}), 200),
        (json!({"scope": "api://other/analyst"}), 403),
        (cognito("client-1", "access", Value::Null), 200),
        (cognito("client-2", "access", Value::Null), 401),
        (cognito("client-1", "id", Value::Null), 401),
        (cognito("client-1", "access", json!("other")), 401),
        (cognito("client-1", "access", json!([])), 401),
        (json!({"aud": null, "token_use": "access"}), 401),
    ] {
        let token = key.sign(&issuer.claims(changes.clone()));
        assert_eq!(server.client_with(&token).status(), expected, "{changes}");
    }
    let response = server.client().send("POST", initialize());
    let challenge = response.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains(r#"scope="api://mcp/analyst", resource_metadata="https://mcp.ex"#));
}

#[test]
fn the_log_says_why_a_token_was_refused_but_not_each_time_and_never_the_token() {
    let key = Key::new(Algorithm::ES256);
    let issuer = Issuer::start(&key);
    let server = issuer.setup().http();
    let forged = Key { header: key.header.clone(), ..Key::new(Algorithm::ES256) };
    let signed = |changes| key.sign(&issuer.claims(changes));
    for (token, reason) in [
        (signed(json!({"exp": 1})), "expired"),
        (signed(json!({"aud": "other"})), "CLICKHOUSE_MCP_OIDC_AUDIENCE"),
        (signed(json!({"iss": "other"})), "CLICKHOUSE_MCP_OIDC_ISSUER"),
        (signed(json!({"scope": "other"})), "CLICKHOUSE_MCP_OIDC_SCOPE_CLAIM"),
        (forged.sign(&issuer.claims(json!({}))), "signature"),
        (unique(), "known key"),
    ] {
        (0..5).for_each(|_| assert_ne!(server.client_with(&token).status(), 200));
        eventually(reason, || json!(server.logs("token_refused")).to_string().contains(reason));
        assert!(token.split('.').all(|part| !server.log_text().contains(part)));
    }
    assert!(server.logs("token_refused").len() <= 12);
}

#[test]
fn clients_get_the_issuers_own_spelling_and_the_scopes_to_ask_for() {
    let issuer = Issuer::start(&Key::new(Algorithm::ES256));
    let setup = || {
        let typed = issuer.setup().env("CLICKHOUSE_MCP_OIDC_ISSUER", format!("{}/", issuer.url));
        typed.env("CLICKHOUSE_MCP_OIDC_SCOPE_CLAIM", "roles")
    };
    let server =
        setup().env("CLICKHOUSE_MCP_OIDC_REQUEST_SCOPES", "api://x/use openid, email").http();
    assert_has(
        &server.get("/.well-known/oauth-protected-resource").1.parse().unwrap(),
        json!({"authorization_servers": [issuer.url], "scopes_supported": ["api://x/use", "openid", "email"]}),
    );
    let (_, output) = setup().env("CLICKHOUSE_MCP_OIDC_REQUEST_SCOPES", "[a, b]").check();
    assert!(output.contains("no quote, bracket"), "{output}");
    let (_, output) = setup().check();
    for missing in ["cannot sign in", "authorization_endpoint", "PKCE", "OIDC_REQUEST_SCOPES"] {
        assert!(output.contains(missing), "{output}");
    }
    let (_, output) =
        setup().env("CLICKHOUSE_MCP_OIDC_ISSUER", format!("{}/open", issuer.url)).check();
    for said in ["can sign in by dynamic", "cannot sign in by client ID", "OIDC_REQUEST_SCOPES"] {
        assert!(output.contains(said), "{output}");
    }
}
