//! `find_anomalies`. How well it tells faults from noise is tested beside the code.

use std::sync::LazyLock;

use crate::support::*;

/// Ten days from 2 March 2026, with 120 calls an hour, evenly over 3 shops and 2 channels. On the 9th
/// from 10:00 to 13:00, shop `b` is five times slower by app. On the 10th, shop `c` sends nothing from
/// 04:00 to 08:00, and the rows from 15:00 to 17:00 are there twice.
static CALLS: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE calls (id UInt32, at DateTime('UTC'), day Date, shop String, tags Map(String, String), secret String, ms Float64) ENGINE = MergeTree ORDER BY at
        INSERT INTO calls SELECT number, toDateTime('2026-03-02 00:00:00', 'UTC') + number * 30 AS at, toDate(at), ['a', 'b', 'c'][number % 3 + 1] AS shop, map('channel', ['web', 'it\\'s app'][number % 2 + 1]), if(number % 6 = 1, 'PLANTED', 'other') AS secret, (90 + cityHash64(number) % 20) * if(secret = 'PLANTED' AND at >= '2026-03-09 10:00:00' AND at < '2026-03-09 13:00:00', 5, 1) FROM numbers(28800) WHERE NOT (shop = 'c' AND at >= '2026-03-10 04:00:00' AND at < '2026-03-10 08:00:00')
        INSERT INTO calls SELECT * FROM calls WHERE at >= '2026-03-10 15:00:00' AND at < '2026-03-10 17:00:00'",
    )
});

fn find(client: &impl Mcp, [from, to]: [&str; 2], more: Value) -> Reply {
    let window = json!({"table": "calls", "time_column": "at", "from": from, "to": to});
    client.call("find_anomalies", merged(window, more))
}

#[test]
fn a_restricted_key_finds_a_fault_in_its_own_columns_and_can_ask_why() {
    let columns = json!({"calls": ["id", "at", "shop", "tags", "ms"]});
    let scopes = json!({"k": {"allowedTables": ["calls"], "allowedColumns": columns}});
    let server = Setup::new().database(&CALLS).scopes(scopes).http();
    let client = server.client_with("k");
    let day = ["2026-03-09", "2026-03-10"];
    let arguments = json!({"metric": "p95(ms)", "timezone": "Asia/Kolkata", "interval": "30m"});
    let reply = find(&client, day, arguments);
    let terms = json!({"shop": "b", "tags['channel']": "it's app"});
    assert_eq!(reply.each("anomalies", "where"), std::slice::from_ref(&terms), "{}", reply.text);
    let found = &reply["anomalies"][0];
    let span = json!({"from": "2026-03-09 15:30:00+05:30", "to": "2026-03-09 18:30:00+05:30"});
    assert_has(found, merged(span.clone(), json!({"kind": "spike"})));
    assert!(!reply.text.contains("secret"), "{}", reply.text);

    let filter = |(column, value)| json!({"column": column, "op": "=", "value": value});
    let filters: Vec<_> = terms.as_object().unwrap().iter().map(filter).collect();
    let why = json!({"table": "calls", "metric": "min(ms) > 400", "filters": filters});
    assert_eq!(client.call("explain_change", merged(why, span))["current"], 1);
    assert_eq!(find(&client, day, json!({"dimensions": ["secret"]})).outcome(), "forbidden");
}

#[test]
fn gaps_and_copies_are_found_whatever_the_metric() {
    let client = Setup::new().user("readonly1").database(&CALLS).stdio();
    let day = ["2026-03-10", "2026-03-11"];
    let arguments = json!({"metric": "avg(ms)", "dimensions": ["shop"], "chart": true});
    let reply = find(&client, day, arguments.clone());
    let of_kind = |kind: &str| {
        let mut all = reply["anomalies"].as_array().unwrap().iter();
        all.find(|it| it["kind"] == kind).unwrap_or_else(|| panic!("{}", reply.text))
    };
    assert_eq!(reply.each("anomalies", "unit"), ["rows", "rows"], "{}", reply.text);
    assert_has(
        of_kind("gap"),
        json!({"from": "2026-03-10 04:00:00", "to": "2026-03-10 08:00:00", "where": {"shop": "c"}, "actual": 0}),
    );
    assert_has(
        of_kind("duplicates"),
        json!({"from": "2026-03-10 15:00:00", "to": "2026-03-10 17:00:00", "expected": 240, "actual": 480}),
    );
    assert!(!reply.image.is_null());
    assert_eq!(find(&client, day, merged(arguments, json!({"chart": false})))["cached"], true);
}

#[test]
fn an_old_table_is_stale_and_a_quiet_window_says_what_was_examined() {
    let client = Setup::new().database(&CALLS).stdio();
    let source = json!({"query": "SELECT at FROM calls WHERE at < '2026-03-09 00:00:00'"});
    let old = client.call("find_anomalies", source);
    assert_eq!(old.each("anomalies", "kind"), ["stale"], "{}", old.text);
    assert_eq!(old["anomalies"][0]["from"], "2026-03-09 00:00:00");

    let quiet = find(&client, ["2026-03-07", "2026-03-08"], json!({"dimensions": ["shop"]}));
    quiet.says("ok", "Nothing is unusual in `count` over 24 buckets");
    let week = ["2026-03-02", "2026-03-09"];
    find(&client, week, json!({"time_column": "day"})).says("ok", "Only 7 buckets");
    find(&client, week, json!({"interval": "1s"})).says("invalid_argument", "buckets");
    find(&client, ["2020-01-01", "2020-01-02"], json!({})).says("ok", "runs from 2026-03-02");
}

#[test]
fn lost_values_are_a_gap_but_a_nightly_load_and_monthly_rows_are_no_fault() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE lost ENGINE = Memory AS SELECT toDateTime('2026-03-02 00:00:00', 'UTC') + number * 120 AS at, if(at < '2026-03-09 18:00:00', number % 7, NULL) AS v FROM numbers(5760)
         CREATE TABLE nightly ENGINE = Memory AS SELECT toStartOfDay(now('UTC')) - 1 - number * 120 AS at FROM numbers(7200)
         CREATE TABLE monthly ENGINE = Memory AS SELECT toStartOfMonth(today()) - INTERVAL number % 24 MONTH AS day FROM numbers(2400)",
    );
    let client = Setup::new().database(&database).stdio();
    let lost =
        find(&client, ["2026-03-09", "2026-03-10"], json!({"table": "lost", "metric": "avg(v)"}));
    let gap = json!({"kind": "gap", "from": "2026-03-09 18:00:00", "to": "2026-03-10 00:00:00", "expected": 180});
    assert_has(&lost["anomalies"][0], gap);
    for table in ["nightly", "monthly"] {
        let reply = client.call("find_anomalies", json!({"table": table, "last": "14d"}));
        assert_eq!(reply["anomalies"], json!([]), "{}", reply.text);
    }
}
