//! Every valid read runs, and nothing else does, under each kind of account.

use crate::support::*;

/// The table functions that reach nothing beyond the server's own tables.
#[rustfmt::skip]
pub(crate) const TABLE_FUNCTIONS: &[&str] = &[
    "numbers", "numbers_mt", "zeros", "zeros_mt", "generate_series", "generateSeries", "primes",
    "generateRandom", "values", "SQLStandardValues", "null", "format", "fuzzJSON", "fuzzQuery", "view",
    "merge", "dictionary", "mergeTreeIndex", "mergeTreeProjection",
];

#[test]
fn every_case_holds_under_every_account() {
    for (user, kind) in
        ACCOUNTS.into_iter().zip(["unrestricted", "readonly=1", "readonly=2", "readonly=2"])
    {
        let client = Setup::new().user(user).stdio();
        for line in include_str!("../../data/run_query.jsonl").lines() {
            let case: Value =
                line.replace("{SELF}", &format!("127.0.0.1:{}", CLICKHOUSE.port)).parse().unwrap();
            let reply = client.call("run_query", case["arguments"].clone());
            if case["accounts"].as_array().is_some_and(|accounts| !accounts.contains(&kind.into()))
            {
                reply.says("not_read_only", "SETTINGS");
                continue;
            }
            for (field, expected) in case["expect"].as_object().unwrap() {
                assert_eq!(&reply[field.as_str()], expected, "{} as {user}", case["name"]);
            }
            assert!(reply.text.len() <= 50_000);
        }
    }
}

#[test]
fn valid_reads_in_odd_spellings_run() {
    let client = Setup::new().stdio();
    for sql in include_str!("../../data/valid.sql").lines() {
        let sql = sql.replace("⏎", "\n");
        let reply = client.query(&sql);
        let expected = if ENGINE.is_too_old_for(&sql) { "query_failed" } else { "ok" };
        assert_eq!(reply.outcome(), expected, "{sql}: {}", reply.text);
    }
}

#[test]
fn writes_and_escapes_are_refused_before_clickhouse_sees_them() {
    let proxy = Proxy::to(CLICKHOUSE.port);
    let client = Setup::at(&proxy.url()).user("readonly2").stdio();
    for sql in include_str!("../../data/refused.sql").lines() {
        let sql = format!(
            "/*refused*/ {}",
            sql.replace("⏎", "\n").replace("{SELF}", &format!("127.0.0.1:{}", CLICKHOUSE.port))
        );
        let reply = client.call("run_query", json!({"query": sql, "params": {"f": "file"}}));
        assert_eq!(reply.outcome(), "not_read_only", "{sql}: {}", reply.text);
    }
    assert!(!String::from_utf8_lossy(&proxy.sent.lock().unwrap()).contains("/*refused*/"));
}

#[test]
fn every_table_function_outside_the_allow_list_is_refused() {
    let client = Setup::new().stdio();
    let names = CLICKHOUSE.run("SELECT name FROM system.table_functions");
    let closed: Vec<_> = names.lines().filter(|name| !TABLE_FUNCTIONS.contains(name)).collect();
    assert!(closed.len() > 30 && closed.contains(&"url"));
    for name in closed {
        for sql in [
            format!("SELECT * FROM {name}()"),
            format!("SELECT * FROM {name}(a = 1)"),
            format!("DESC {name}()"),
        ] {
            assert_eq!(client.query(&sql).outcome(), "not_read_only", "{sql}");
        }
    }
}

#[test]
fn clickhouse_enforces_readonly_and_the_timeout_too() {
    let sql = "SELECT getSetting('readonly'), getSetting('max_execution_time')";
    // From 26.11, level 1 would drop a view's own settings.
    let level = if ENGINE.at_least(26, 11) { 2 } else { 1 };
    for (user, expected) in ACCOUNTS.into_iter().zip([
        json!([level, 31]),
        json!([1, 0]),
        json!([2, 31]),
        json!([2, 20]),
    ]) {
        let row = Setup::new().user(user).stdio().query(sql)["rows"][0].clone();
        assert_eq!(row[0], expected[0], "{user}");
        // What is sent is the time that the call has left.
        let sent = row[1].as_f64().unwrap();
        let most = expected[1].as_f64().unwrap();
        assert!(sent <= most && (sent > 0.0) == (most > 0.0), "{user}: {sent}");
    }
}

#[test]
fn oversized_sql_is_refused() {
    let client = Setup::new().stdio();
    client.query(&format!("SELECT '{}'", "x".repeat(300_000))).says("invalid_argument", "262144");
    client
        .query(&format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)))
        .says("invalid_argument", "400 deep");
    let long = format!(
        "SELECT 7 IN ({})",
        (0..20_000).map(|n| n.to_string()).collect::<Vec<_>>().join(",")
    );
    assert_eq!(client.query(&long)["rows"], json!([[1]]));
}
