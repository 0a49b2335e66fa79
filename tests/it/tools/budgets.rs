//! `maxBytesToRead`.

use std::sync::LazyLock;

use crate::support::*;

/// Less than one column of `hits`, and more than a granule of all of them.
const BUDGET: u64 = 1_000_000;
const SCAN: &str = "SELECT sum(cost) FROM hits";

static DATABASE: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE hits (site UInt64, at DateTime, cost UInt64) ENGINE = MergeTree PARTITION BY toYYYYMM(at) ORDER BY site
         INSERT INTO hits SELECT number, toDateTime('2026-03-01') + number, 2 FROM numbers(500000)
         CREATE VIEW costs AS SELECT site, cost FROM hits",
    )
});

fn with_scope(setup: Setup, scope: Value) -> StdioClient {
    setup.stdio_scope(&scope).stdio()
}

#[test]
fn a_scan_past_the_budget_is_stopped_and_told_what_to_filter_on() {
    for user in ["default", "readonly2"] {
        let setup = Setup::new().user(user).database(&DATABASE);
        let client = with_scope(setup, json!({"maxBytesToRead": BUDGET}));
        let nested = format!("SELECT ({SCAN} SETTINGS max_threads = 1)");
        for reply in [
            client.query(SCAN),
            client.query("SELECT sum(cost) FROM costs"),
            client.query(
                "SELECT sum(cost) FROM (SELECT cost FROM costs UNION ALL SELECT cost FROM hits)",
            ),
            client.query(&nested),
            client.call("explain_query", json!({"query": nested})),
            client.call("aggregate", json!({"table": "hits", "metrics": ["sum(cost)"]})),
        ] {
            reply.says("query_failed", "budget of 1000000 bytes");
            reply.says("query_failed", "partition key (toYYYYMM(at)) or its sorting key (site)");
            assert_eq!(reply["hint"].to_string().matches("Filter `hits`").count(), 1);
        }
        assert_eq!(client.query(&format!("{SCAN} WHERE site < 10"))["rows"], json!([[20]]));
        for clause in [
            "max_bytes_to_read = 1000001",
            "max_bytes_to_read = 0",
            "max_bytes_to_read = DEFAULT",
            "max_bytes_to_read = 1, `max_bytes_to_read` = '1G'",
            "read_overflow_mode = 'break'",
        ] {
            for sql in
                [format!("{SCAN} SETTINGS {clause}"), format!("SELECT ({SCAN} SETTINGS {clause})")]
            {
                assert_eq!(client.query(&sql).outcome(), "not_read_only", "{sql}");
            }
        }
        let lowered =
            client.query(&format!("{SCAN} WHERE site < 10 SETTINGS max_bytes_to_read = 9"));
        lowered.says("query_failed", "max bytes: 9.00 B");
    }
}

#[test]
fn our_own_look_ups_are_not_charged_and_the_hint_keeps_to_the_scope() {
    let scope = json!({"maxBytesToRead": 1, "allowedColumns": {"hits": ["at", "cost"]}});
    let client = with_scope(Setup::new().database(&DATABASE), scope);
    assert_eq!(client.call("list_tables", json!({})).each("tables", "total_rows"), [500_000]);
    client.call("search_schema", json!({"query": "cost"})).says("ok", "hits");
    client.call("explain_query", json!({"query": SCAN})).says("ok", "500000");
    let described = client.call("describe_table", json!({"table": "hits", "profile": true}));
    described.says("ok", "No sample could be taken: The query reads more than your budget");
    described.says("ok", "No profile could be taken: The query reads more than your budget");
    let refused = client.query(SCAN);
    refused.says("query_failed", "toYYYYMM(at)");
    assert!(!refused.text.contains("site"), "{}", refused.text);
}

#[test]
fn the_accounts_profile_is_never_loosened_and_never_cuts_silently() {
    let profiles = "<lower><max_bytes_to_read>2000000</max_bytes_to_read></lower>\
        <cutting><readonly>2</readonly><read_overflow_mode>break</read_overflow_mode></cutting>\
        <capped><constraints><max_bytes_to_read><max>2000000</max></max_bytes_to_read></constraints></capped>\
        <enough><readonly>1</readonly><max_bytes_to_read>2000000</max_bytes_to_read></enough>\
        <stuck><readonly>1</readonly><max_bytes_to_read>2000000</max_bytes_to_read><read_overflow_mode>break</read_overflow_mode></stuck>";
    let users =
        ["lower", "cutting", "capped", "enough", "stuck"].map(|name| user_xml(name, name, ""));
    let clickhouse = ClickHouse::with_accounts(*ENGINE, &[], profiles, &users.concat());
    let dropping =
        gateway(clickhouse.port, |head| Ok(head.replace("max_bytes_to_read=", "priority=")));
    for (port, user, outcome, part) in [
        (clickhouse.port, "lower", "query_failed", "max bytes: 1.91 MiB"),
        (clickhouse.port, "capped", "query_failed", "max bytes: 1.91 MiB"),
        (clickhouse.port, "enough", "query_failed", "max bytes: 1.91 MiB"),
        (clickhouse.port, "cutting", "query_failed", "budget of 5000000 bytes"),
        (clickhouse.port, "stuck", "unavailable", "`read_overflow_mode`"),
        (clickhouse.port, "readonly1", "unavailable", "CHANGEABLE_IN_READONLY: max_bytes_to_read"),
        (dropping, "readonly2", "unavailable", "`max_bytes_to_read` URL parameter"),
    ] {
        let setup = Setup::at(&format!("http://127.0.0.1:{port}/{}", clickhouse.path));
        let setup = setup.user(user).database("default");
        let client = with_scope(setup, json!({"maxBytesToRead": 5_000_000}));
        client.query("SELECT sum(number) FROM numbers(1000000)").says(outcome, part);
    }
}
