//! HTTPS on the listener.

use std::{io::Read, path::Path};

use crate::support::*;

fn serving(folder: &Path) -> Setup {
    Setup::new()
        .env("CLICKHOUSE_MCP_TLS_CERT", folder.join("cert.pem").display())
        .env("CLICKHOUSE_MCP_TLS_KEY", folder.join("key.pem").display())
}

fn answers(address: &str) -> bool {
    agent().get(format!("http://{address}/health")).call().is_ok()
}

#[test]
fn a_reload_changes_the_certificate_and_keeps_sessions_and_calls() {
    let folder = tempfile::tempdir().unwrap();
    let old = Certificate::write(folder.path());
    let server = serving(folder.path()).http();
    let trusts_old = old.tunnel(&server.address);
    assert!(answers(&trusts_old) && !answers(&server.address));
    // One that never begins its handshake holds up nobody.
    let _silent = std::net::TcpStream::connect(&server.address).unwrap();
    let client = HttpClient::stateless(&trusts_old).in_session();
    let mark = unique();
    let slow = query_call(&format!("SELECT count() AS {mark} FROM (SELECT 1 FROM slow LIMIT 20)"));
    let mut running = client.clone().header("Connection", "close").begin(slow);
    CLICKHOUSE.wait_for_running(&mark, 1);

    let trusts_new = Certificate::write(folder.path()).tunnel(&server.address);
    assert!(!answers(&trusts_new));
    server.reload("certificate_reloaded");
    assert!(answers(&trusts_new) && !answers(&trusts_old));
    let mut answer = String::new();
    running.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("[[20]]"), "{answer}");
    let mut moved = HttpClient::stateless(&trusts_new);
    moved.session = client.session.clone();
    assert_eq!(moved.query("SELECT 7")["rows"], json!([[7]]));

    // As when a renewal has written only one of the two files.
    let key = std::fs::read(folder.path().join("key.pem")).unwrap();
    Certificate::write(folder.path());
    std::fs::write(folder.path().join("key.pem"), key).unwrap();
    let fault = server.reload("certificate_reload_failed").to_string();
    assert!(fault.contains("is not the key of") && answers(&trusts_new), "{fault}");
}

#[test]
fn a_doubtful_certificate_never_means_plain_http() {
    let folder = tempfile::tempdir().unwrap();
    Certificate::write(folder.path());
    let file = |name: &str| folder.path().join(name).display().to_string();
    for (variable, value, part) in [
        ("CLICKHOUSE_MCP_TLS_CERT", String::new(), "needs CLICKHOUSE_MCP_TLS_CERT"),
        ("CLICKHOUSE_MCP_TLS_CERT", file("key.pem"), "no PEM certificate"),
        ("CLICKHOUSE_MCP_TLS_KEY", file("none.pem"), "none.pem"),
        ("CLICKHOUSE_MCP_TLS_KEY", String::new(), "no PEM private key"),
        ("CLICKHOUSE_MCP_TLS_CERTIFICATE", file("cert.pem"), "is not a setting"),
    ] {
        for command in [&["--http", "0"][..], &["check"]] {
            let (is_ok, printed) =
                serving(folder.path()).env(variable, &value).args(command).output();
            assert!(!is_ok && printed.contains(part), "{part}: {printed}");
        }
    }
}
