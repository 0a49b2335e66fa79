//! `--demo`.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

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
        [
            "billing",
            "couriers",
            "events",
            "logs",
            "orders",
            "pageviews",
            "shipments",
            "traces",
            "users"
        ]
    );
    assert_eq!(
        client.query("SELECT count() > 950000, max(ts) > now() - INTERVAL 1 DAY FROM events")["rows"],
        json!([[1, 1]])
    );
    assert_eq!(
        client.call("search_schema", json!({"query": "revenue"}))["matches"][0]["column"],
        "total"
    );
    one_search_leads_to_one_aggregate(&client);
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
        let found = client.call("find_anomalies", json!({"table": "traces", "metric": metric}));
        assert_eq!(found.each("anomalies", "where"), reply.each("drivers", "where"));
    }
    the_logs_tell_the_cause(&client);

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
    no_sql_reaches_a_file(&client, &folder, &address);
    client.server.child.kill().unwrap();
    eventually("the engine is gone", || {
        !folder.exists() && std::net::TcpStream::connect(&address).is_err()
    });
}

fn the_logs_tell_the_cause(client: &StdioClient) {
    let reply = client.call("find_patterns", json!({"table": "logs", "last": "3h"}));
    let first = &reply["patterns"][0];
    assert!(first["example"].to_string().contains("pool_size=5"), "{}", reply.text);
    let filter = first["filter"].as_str().unwrap();
    let trace = client.query(&format!("SELECT max(TraceId) FROM logs WHERE {filter}"));
    let query = &client.call("describe_table", json!({"table": "logs"}))["trace_query"];
    let params = json!({"trace_id": trace["rows"][0][0]});
    let rows = &client.call("run_query", json!({"query": query, "params": params}))["rows"];
    assert_eq!(rows.as_array().unwrap().len(), 2, "{rows}");
}

fn one_search_leads_to_one_aggregate(client: &StdioClient) {
    let question = "average delivery delay by courier name for Swiftpost and Northline";
    let found = once_learnt(client, "search_schema", json!({"query": question}));
    let mut names = found.each("matches", "value");
    names.retain(|it| !it.is_null());
    names.sort_by_key(Value::to_string);
    assert_eq!(names, ["Northline Freight", "Swiftpost Express"]);
    assert!(found.each("matches", "column").contains(&json!("dlvry_delay")), "{}", found.text);
    assert_has(&found["joins"][0], json!({"table": "shop.couriers", "on": {"courier": "code"}}));
    let arguments = json!({
        "table": "shipments", "interval": "none", "metrics": ["avg(dlvry_delay)"],
        "group_by": ["couriers.name"], "filters": [{"column": "couriers.name", "op": "in", "value": names}],
    });
    let sql = "SELECT if(courier = 'NL', 'Northline Freight', 'Swiftpost Express') AS name, avg(dlvry_delay) \
        FROM shipments WHERE courier IN ('NL', 'SP') GROUP BY name ORDER BY name";
    assert_eq!(client.call("aggregate", arguments)["rows"], client.query(sql)["rows"]);
}

/// Through the server, and then straight to the engine, as if a statement had got past our rules.
fn no_sql_reaches_a_file(client: &StdioClient, folder: &Path, address: &str) {
    let own = tempfile::tempdir().unwrap();
    let secret = own.path().join("secret.tsv");
    let new = own.path().join("new.tsv");
    fs::write(&secret, "PLANTED ${data}\n").unwrap();
    let secret = secret.display();
    let new = new.display();
    let mut attempts = vec![
        format!("SELECT * FROM (SELECT * FROM default.`{secret}` SETTINGS max_threads = 1)"),
        format!("SELECT * FROM `{secret}`"),
        format!("SELECT * FROM file('{secret}')"),
        format!(
            "SELECT 1 AS a SETTINGS format_template_resultset = '{secret}', format_template_row_format = '${{a:CSV}}' FORMAT Template"
        ),
        format!("INSERT INTO FUNCTION file('{new}', TSV, 'a UInt8') VALUES (1)"),
        format!("SELECT 1 AS a SETTINGS output_format_schema = '{new}' FORMAT Protobuf"),
        "CREATE DATABASE files ENGINE = Filesystem".into(),
        "DROP TABLE billing".into(),
    ];
    // No grant covers this function, so only the kernel can stop it.
    if has_landlock() {
        attempts.push(format!("SELECT file('{secret}')"));
        attempts.push("SELECT file('/proc/self/environ')".into());
    }
    let config = fs::read_to_string(folder.join("config.xml")).unwrap();
    let path = config.split_once("<url>").unwrap().1.split_once("/ping").unwrap().0;
    let send = |sql: &str| {
        let request = agent().post(format!("http://{address}{path}?user=demo&database=shop"));
        let mut reply = request.send(sql).unwrap();
        (reply.status() == 200, reply.body_mut().read_to_string().unwrap())
    };
    assert_eq!(send("SELECT count() FROM users"), (true, "50000\n".into()));
    for sql in attempts {
        let reply = client.query(&sql);
        assert!(reply.outcome() != "ok" && !reply.text.contains("PLANTED"), "{}", reply.text);
        let (has_run, text) = send(&sql);
        assert!(!has_run && !text.contains("PLANTED"), "{sql}: {text}");
    }
    assert_eq!(fs::read_dir(&own).unwrap().count(), 1);
    // These need `readonly=2`, and so a grant.
    for sql in
        ["SELECT * FROM format(TSV, '7')", "SELECT * FROM (SELECT 7 SETTINGS max_threads = 1)"]
    {
        assert_eq!(client.query(sql)["rows"], json!([[7]]), "{sql}");
    }
}

#[cfg(target_os = "linux")]
fn has_landlock() -> bool {
    use landlock::{AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr};
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessFs::ReadFile).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn has_landlock() -> bool {
    false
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
    let client = setup.env("PATH", format!("{}:/usr/bin:/bin", folder.path().display())).stdio();
    (client, folder)
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_handshake_does_not_wait_for_the_download_and_a_bad_one_is_discarded() {
    let (slow, _folder) = with_npm("exec sleep 600");
    slow.query_within(1, "SELECT 1").says("unavailable", "still being downloaded");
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
