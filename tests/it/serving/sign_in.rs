//! The official TypeScript client signs in through a real issuer, `oidc-provider`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use crate::support::*;

#[test]
#[ignore = "needs the npm packages of tests/clients, which .ci/run installs"]
fn the_official_client_signs_in_and_gets_the_narrowest_scope() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/target/clients/sign_in.mjs");
    let mut node = Command::new("node")
        .arg(script)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(node.stdout.take().unwrap()).lines().map(Result::unwrap);
    let server = Setup::new()
        .scopes(json!({"admin": {"auth": "jwt"}, "analyst": {"name": "analyst", "allowedTables": ["events"], "auth": "jwt"}}))
        .env("CLICKHOUSE_MCP_OIDC_ISSUER", lines.next().unwrap())
        .env("CLICKHOUSE_MCP_OIDC_AUDIENCE", "clickhouse-mcp")
        .http();
    write!(node.stdin.take().unwrap(), "http://{}/mcp", server.address).unwrap();
    // The issuer prints notices too.
    let report = lines.filter_map(|line| line.parse::<Value>().ok()).last();
    assert!(node.wait().unwrap().success(), "{}", server.log_text());

    let report = report.unwrap();
    assert_eq!(report["asked"]["code_challenge_method"], "S256");
    assert_eq!([&report["asked"]["scope"], &report["granted"]], ["analyst"; 2]);
    assert_eq!(report["forms"], json!(["login", "consent"]));
    assert_eq!(Reply::of(&report["events"])["rows"], json!([[2400]]));
    assert_eq!(Reply::of(&report["users"]).outcome(), "forbidden");
    assert_eq!(server.wait_for_log("tool_call")["caller"], "analyst:ada");
}
