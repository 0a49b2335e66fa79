//! TLS, and what `check` says of each mistake.

use std::{fs, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{
    RootCertStore, ServerConfig, crypto::aws_lc_rs::default_provider, server::WebPkiClientVerifier,
};

use crate::support::*;

/// A TLS endpoint in front of ClickHouse, named `db.test`, and the files for a client of it.
struct Endpoint {
    proxy: Proxy,
    folder: tempfile::TempDir,
}

impl Endpoint {
    fn start(wants_client_certificate: bool) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let [(server, server_key), (client, client_key)] = ["db.test", "client.test"].map(|name| {
            let key = KeyPair::generate().unwrap();
            (
                CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority).unwrap(),
                key,
            )
        });
        let folder = tempfile::tempdir().unwrap();
        for (name, pem) in [
            ("ca", authority.pem()),
            ("cert", client.pem()),
            ("key", client_key.serialize_pem()),
            ("both", client.pem() + &client_key.serialize_pem()),
        ] {
            fs::write(folder.path().join(name), pem).unwrap();
        }
        let provider = Arc::new(default_provider());
        let mut roots = RootCertStore::empty();
        roots.add(authority.der().clone()).unwrap();
        let verifier = match wants_client_certificate {
            true => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .build()
                .unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap();
        let config = config.with_client_cert_verifier(verifier).with_single_cert(
            vec![server.der().clone()],
            server_key.serialize_der().try_into().unwrap(),
        );
        Self {
            proxy: Proxy::start(vec![CLICKHOUSE.port], Some(Arc::new(config.unwrap()).into())),
            folder,
        }
    }

    fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn setup(&self) -> Setup {
        Setup::at(&self.proxy.url().replace("http:", "https:")).user("readonly1")
    }

    fn trusting(&self) -> Setup {
        self.setup()
            .env("CLICKHOUSE_CA_CERT", self.file("ca"))
            .env("CLICKHOUSE_SERVER_HOST_NAME", "db.test")
    }
}

#[track_caller]
fn assert_check(setup: Setup, passes: bool, part: &str) {
    let (succeeded, output) = setup.check();
    assert!(succeeded == passes && output.contains(part), "expected {part:?}: {output}");
    assert!(!output.contains(PASSWORD) && !output.contains(&CLICKHOUSE.path), "{output}");
}

#[test]
fn certificates_are_verified() {
    let endpoint = Endpoint::start(false);
    assert_eq!(
        endpoint.trusting().stdio().query("SELECT count() FROM events")["rows"],
        json!([[2400]])
    );
    assert_check(endpoint.setup(), false, "CLICKHOUSE_CA_CERT");
    assert_check(
        endpoint.trusting().env("CLICKHOUSE_SERVER_HOST_NAME", ""),
        false,
        "CLICKHOUSE_SERVER_HOST_NAME",
    );
    assert_check(
        endpoint.trusting().env("CLICKHOUSE_CA_CERT", endpoint.file("key")),
        false,
        "no PEM certificate",
    );
    assert_check(endpoint.setup().env("CLICKHOUSE_VERIFY", "false"), true, "not checked");
    // This is how a system's trust store is named.
    assert_check(
        endpoint.trusting().env("CLICKHOUSE_CA_CERT", "").env("SSL_CERT_FILE", endpoint.file("ca")),
        true,
        &format!("ClickHouse {}", *ENGINE),
    );
}

#[test]
fn https_is_tunnelled_through_the_proxy_for_clickhouse_and_the_issuer() {
    let endpoint = Endpoint::start(false);
    let (asked, hosts) = std::sync::mpsc::channel();
    // The host names are known to the proxy alone.
    let port = gateway(endpoint.proxy.port, move |head| {
        asked.send(head.split(' ').take(2).collect::<Vec<_>>().join(" ")).unwrap();
        let may_pass = head.contains("Basic bWU6aHVzaA==") && head.contains("db.test");
        if may_pass { Ok(head.into()) } else { Err((407, String::new())) }
    });
    let setup = |login: &str| {
        endpoint
            .trusting()
            .env("CLICKHOUSE_URL", format!("https://db.test:8443/{}", CLICKHOUSE.path))
            .proxy("HTTPS_PROXY", &format!("http://{login}@127.0.0.1:{port}"))
    };
    assert_check(setup("me:hush"), true, "readonly=1");
    assert!(!String::from_utf8_lossy(&endpoint.proxy.sent.lock().unwrap()).contains("bWU6aHVzaA"));
    assert_check(setup("me:wrong"), false, "Check HTTPS_PROXY");
    let with_issuer = setup("me:hush")
        .scopes(json!({"reader": {}}))
        .env("CLICKHOUSE_MCP_OIDC_ISSUER", "https://issuer.test")
        .env("CLICKHOUSE_MCP_OIDC_AUDIENCE", "https://mcp.test/mcp");
    assert_check(with_issuer, false, "the proxy failed");
    assert!(hosts.try_iter().any(|request| request == "CONNECT issuer.test:443"));
}

#[test]
fn a_client_certificate_is_presented() {
    let endpoint = Endpoint::start(true);
    assert_check(endpoint.trusting(), false, "CLICKHOUSE_CLIENT_CERT");
    assert_check(
        endpoint.trusting().env("CLICKHOUSE_CLIENT_CERT", endpoint.file("both")),
        true,
        "readonly=1",
    );
    let pair = || {
        endpoint
            .trusting()
            .env("CLICKHOUSE_CLIENT_CERT", endpoint.file("cert"))
            .env("CLICKHOUSE_CLIENT_CERT_KEY", endpoint.file("key"))
    };
    assert_check(pair(), true, "readonly=1");
    // With no password the certificate is the login, which only ClickHouse's own TLS port can accept.
    assert_check(pair().env("CLICKHOUSE_PASSWORD", ""), false, "refused the login");
    assert!(
        String::from_utf8_lossy(&endpoint.proxy.sent.lock().unwrap())
            .contains("x-clickhouse-ssl-certificate-auth: on")
    );
}

#[test]
fn each_mistake_is_named() {
    let tls = Endpoint::start(false);
    let down = Proxy::to(CLICKHOUSE.port);
    let native = Proxy::to(CLICKHOUSE.port);
    down.set(Fault::Down);
    // A stand-in with the native port's own reply, since the embedded engine serves only HTTP here.
    native.set(Fault::Answer("HTTP/1.0 400 Bad Request\r\nContent-Length: 42\r\n\r\nPort 9000 is for clickhouse-client program"));
    assert_check(Setup::at(&native.url()), false, "native port");
    assert_check(Setup::at(&tls.proxy.url()), false, "use https://");
    assert_check(
        Setup::at(&CLICKHOUSE.url().replace("http:", "https:"))
            .env("CLICKHOUSE_CONNECT_TIMEOUT", 3),
        false,
        "http://",
    );
    assert_check(Setup::at(&format!("{}/wrong", CLICKHOUSE.url())), false, "Check the path");
    assert_check(
        Setup::new().user("readonly1").env("CLICKHOUSE_PASSWORD", "wrong"),
        false,
        "password is wrong",
    );
    assert_check(Setup::new().database("nowhere"), false, "CLICKHOUSE_DATABASE");
    assert_check(Setup::new().env("CLICKHOUSE_ROLE", "nobody"), false, "CLICKHOUSE_ROLE");
    assert_check(
        Setup::new().scopes(json!({"k": {"clickhouseUser": "readonly1"}})),
        false,
        "clickhousePassword",
    );
    assert_check(
        Setup::at(&format!("{},{}", CLICKHOUSE.url(), down.url())),
        false,
        &format!("FAIL  http://127.0.0.1:{}", down.port),
    );
    assert_check(Setup::new().env("CACHE_TTL_MS", "soon"), false, "CACHE_TTL_MS");
}

#[test]
fn check_reports_on_the_account() {
    assert_check(Setup::new(), true, "readonly=0");
    assert_check(Setup::new().user("readonly2"), true, "can be cancelled, with KILL QUERY");
    assert_check(Setup::new().user("narrow2"), true, "can be cancelled, by closing");
    assert_check(Setup::new().user("narrow"), true, "no way to stop a query");
}

#[test]
fn a_new_account_has_only_its_grants_and_settings_on_the_chosen_engine() {
    let mut site = Administered::new(ClickHouse::with_shop());
    site.apply(
        "CREATE ROLE most
         GRANT SELECT ON shop.* TO most
         REVOKE SELECT ON shop.events FROM most",
    );
    let user = site.add_account(&["GRANT most"], &[("max_threads", "3")]);
    let client = Setup::at(&site.clickhouse.url()).user(&user).stdio();
    let sql = format!(
        "SELECT startsWith(version(), '{}.'), getSetting('max_threads') FROM users LIMIT 1",
        *ENGINE
    );
    assert_eq!(client.query(&sql)["rows"], json!([[1, 3]]));
    assert_eq!(client.query("SELECT count() FROM events")["error"], "forbidden");
    let stranger = site.add_account(&[], &[]);
    let refusal =
        site.clickhouse.try_as(&stranger, "default", "SELECT id FROM shop.users").unwrap_err();
    assert!(refusal.contains("ACCESS_DENIED"), "{refusal}");
}
