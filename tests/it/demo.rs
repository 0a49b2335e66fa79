//! `--demo`.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

#[test]
fn the_demo_has_data_is_private_and_dies_with_its_parent() {
    let temporary = tempfile::tempdir().unwrap();
    let mut client = Setup::bare()
        .args(&["--demo"])
        .env("TMPDIR", temporary.path().display())
        .env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600)
        .stdio();
    assert_eq!(
        client.call("list_tables", json!({})).each("tables", "name"),
        ["billing", "events", "orders", "pageviews", "traces", "users"]
    );
    assert_eq!(
        client.query("SELECT count() > 950000, max(ts) > now() - INTERVAL 1 DAY FROM events")["rows"],
        json!([[1, 1]])
    );
    assert_eq!(
        client.call("search_schema", json!({"query": "revenue"}))["matches"][0]["column"],
        "total"
    );
    let orders =
        "SELECT count() FROM orders FINAL WHERE status != 'refunded' AND placed >= today() - 30";
    let revenue = client.call("revenue_by_country", json!({}));
    let counted = revenue["rows"].as_array().unwrap().iter().map(|row| row[2].as_u64().unwrap());
    assert_eq!(client.query(orders)["rows"], json!([[counted.sum::<u64>()]]));
    let conversion = client.call("purchase_conversion", json!({}));
    assert_eq!((&conversion["rows"][0][0], conversion.notes()), (&json!("mobile"), String::new()));
    for metric in ["avg(StatusCode = 'Error')", "p95(Duration)"] {
        let reply = client
            .call("explain_change", json!({"table": "traces", "metric": metric, "last": "3h"}));
        assert_eq!(
            reply.each("drivers", "where"),
            [json!({"ServiceName": "payment", "ResourceAttributes['cloud.region']": "eu-west-1"})]
        );
    }

    let folder = fs::read_dir(&temporary)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.join("port").exists())
        .unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o077, 0);
    let address = format!("127.0.0.1:{}", fs::read_to_string(folder.join("port")).unwrap().trim());
    for path in ["/?query=SELECT+1", "/query?query=SELECT+1", "/play", "/ping"] {
        assert_eq!(
            agent().get(format!("http://{address}{path}")).call().unwrap().status(),
            404,
            "{path}"
        );
    }
    client.server.child.kill().unwrap();
    eventually("the engine is gone", || {
        !folder.exists() && std::net::TcpStream::connect(&address).is_err()
    });
}

/// A demo whose `npm` is this shell script, with an empty cache folder.
fn with_npm(script: &str) -> (StdioClient, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("npm"), format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(folder.path().join("npm"), fs::Permissions::from_mode(0o755)).unwrap();
    let setup = Setup::bare()
        .args(&["--demo"])
        .env("CLICKHOUSE_MCP_LIBCHDB", "")
        .env("XDG_CACHE_HOME", folder.path().display());
    (
        setup
            .env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()))
            .env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 4)
            .stdio(),
        folder,
    )
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_handshake_does_not_wait_for_the_download_and_a_bad_one_is_discarded() {
    let (slow, _folder) = with_npm("exec sleep 600");
    slow.query("SELECT 1").says("unavailable", "still being downloaded");
    slow.server.wait_for_log("engine_download");

    let (corrupt, folder) = with_npm("echo wrong > chdb-lib-linux-x64-gnu-26.7.3-stable.1.tgz");
    corrupt.query("SELECT 1").says("unavailable", "checksum");
    let left: Vec<_> = fs::read_dir(folder.path().join("clickhouse-mcp-server"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name())
        .collect();
    assert_eq!(left, ["download.lock"]);
}

#[test]
fn a_library_that_is_not_there_is_named() {
    let client = Setup::bare()
        .args(&["--demo"])
        .env("CLICKHOUSE_MCP_LIBCHDB", "/nowhere/libchdb.so")
        .stdio();
    client.query("SELECT 1").says("unavailable", "/nowhere/libchdb.so");
}
