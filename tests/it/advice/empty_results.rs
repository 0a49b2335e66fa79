//! The notes on a result that is empty or all zeros.

use super::{QUIET, setup};
use crate::support::*;

fn spans() -> String {
    QUIET.database_with(
        "CREATE TABLE spans (ts DateTime('UTC'), status LowCardinality(String), owner Nullable(String), attrs Map(LowCardinality(String), String)) ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY ts
         INSERT INTO spans SELECT toDateTime('2026-01-01', 'UTC') + number * 3600, ['Ok', 'Error'][number % 2 + 1], concat('private', toString(number)), map('http.route', '/checkout') FROM numbers(48)",
    )
}

#[test]
fn a_near_value_a_near_key_or_the_range_is_named() {
    let database = spans();
    for user in ACCOUNTS {
        let client = setup().user(user).database(&database).stdio();
        for (sql, part) in [
            ("SELECT count() FROM spans WHERE status = 'ERROR'", "Did you mean 'Error'?"),
            ("SELECT ts FROM spans s WHERE 'eror' = s.status", "Did you mean 'Error'?"),
            ("SELECT count(), countIf(status = 'error') FROM spans", "Did you mean 'Error'?"),
            (
                "WITH c AS (SELECT * FROM spans) SELECT ts FROM c WHERE status IN ('OK')",
                "mean 'Ok'?",
            ),
            ("SELECT count() FROM spans WHERE status = 'Failed'", "It has: 'Error', 'Ok'."),
            ("SELECT count() FROM spans WHERE attrs['route'] != ''", "mean 'http.route'?"),
            (
                "SELECT attrs['http_route'] AS r, count() FROM spans GROUP BY r",
                "mean 'http.route'?",
            ),
            (
                "SELECT count() FROM spans WHERE attrs['http.route'] = '/Checkout'",
                "mean '/checkout'?",
            ),
            (
                "SELECT count() FROM spans WHERE status = 'Ok' AND ts > '2026-06-01'",
                "runs from 2026-01-01 00:00:00 to 2026-01-02 23:00:00",
            ),
            ("SELECT ts FROM spans WHERE toDate(ts) = today() + 999", "runs from 2026-01-01"),
        ] {
            client.query(sql).says("ok", part);
        }
        let sql = "SELECT count() FROM spans WHERE status = {status:String}";
        let arguments = json!({"query": sql, "params": {"status": "ERROR"}});
        client.call("run_query", arguments).says("ok", "Did you mean 'Error'?");
        let filters = json!([{"column": "status", "op": "=", "value": "ERROR"}]);
        let arguments =
            json!({"table": "spans", "from": "2026-01-01", "to": "2026-01-03", "filters": filters});
        client.call("aggregate", arguments).says("ok", "Did you mean 'Error'?");
    }
}

#[test]
fn other_results_get_no_note_and_no_probe() {
    let database = spans();
    let client = setup().database(&database).stdio();
    let sql = "SELECT count() FROM spans WHERE status = 'Unset'";
    client.query(sql).says("ok", "It has");
    let is_probe = format!("position(query, 'probe_value') AND position(query, '{database}')");
    let probes = QUIET.logged("count()", &is_probe);
    assert_ne!(probes, "0");
    for sql in [
        "SELECT count() FROM spans WHERE status = 'Error'",
        "SELECT status, 0 AS zero, count() FROM spans WHERE status = 'Error' GROUP BY status",
        "SELECT status, 0 AS zero FROM spans WHERE status = 'Error' AND ts > '2020-01-01'",
        "SELECT count() FROM spans WHERE length(status) = 9",
        "SELECT status, count() FROM spans WHERE status IN ('Ok', 'Error') GROUP BY status",
        "SELECT count() FROM (SELECT status FROM spans UNION ALL SELECT 'x') WHERE status = 'y'",
        "SELECT lower(status) AS status FROM spans WHERE status = 'unset'",
    ] {
        assert_eq!(client.query(sql).notes(), "", "{sql}");
    }
    assert_eq!(QUIET.logged("count()", &is_probe), probes);
    // Both values exist, so neither is to blame.
    let sql = "SELECT count() FROM spans WHERE status = 'Ok' AND owner = 'private1'";
    assert_eq!(client.query(sql).notes(), "");
}

#[test]
fn a_probe_stays_within_the_scope() {
    let scope = json!({"allowedTables": ["spans"], "allowedColumns": {"spans": ["ts", "status"]}});
    let server = setup().database(&spans()).scopes(json!({ "k": scope })).http();
    // The last of the look-ups at start-up, which leave the catalogue warm.
    server.wait_for_log("scope_enforcement");
    let client = server.client_with("k");
    let sql = "SELECT count() FROM spans WHERE status = 'ERROR'";
    let reply = client.query(sql);
    reply.says("ok", "mean 'Error'?");
    assert_eq!(reply["fix"]["rows"], json!([[24]]));
    let sql =
        "SELECT count() FROM spans, values('owner String', 'x') AS v WHERE v.owner = 'PRIVATE1'";
    assert_eq!(client.query(sql).notes(), "");
}

/// 24 countries with 100 visits each. A user's visits are `view`, `cart` and `checkout` in turn.
const VISITS: &str = "CREATE TABLE visits (id UInt32, ts DateTime('UTC'), plat LowCardinality(String), country String, step Nullable(String), size Enum('Small', 'Large'), tags Array(String), attrs Map(String, String), message String) ENGINE = MergeTree ORDER BY id
    INSERT INTO visits SELECT number, toDateTime('2026-01-01', 'UTC') + number, ['ios', 'android', 'web ', 'TV', 'tv', 'tv'][number % 6 + 1], splitByChar(' ', 'AR AT AU BE BR CA CH CN DE DK ES FI FR GB IE IN IT JP MX NL NO PL SE US')[number % 24 + 1], ['view', 'cart', 'checkout'][number % 3 + 1], 'Small', if(number < 7, ['Sale'], []), map('Plan', if(number < 9, 'Pro', 'Free')), concat('Order ', toString(number), if(number < 5, ' FAILED', ' paid')) FROM numbers(2400)
    CREATE VIEW by_plat AS SELECT plat AS platform, upper(country) AS place, count() AS n FROM visits GROUP BY platform, place
    CREATE VIEW shouted AS SELECT upper(step) AS step FROM visits";

#[test]
fn a_text_that_differs_only_in_case_or_spaces_is_corrected() {
    let database = QUIET.database_with(VISITS);
    let client = setup().user("readonly1").database(&database).stdio();
    for (sql, part, rows) in [
        ("count() FROM visits WHERE plat = 'iOS'", "no value 'iOS'. Did you mean 'ios'?", 400),
        ("count() FROM visits WHERE plat = 'web'", "mean 'web '?", 400),
        ("count() FROM visits WHERE plat IN ('android', ' iOS')", "mean 'ios'?", 800),
        ("count() FROM visits WHERE plat = 'iOS' AND country = 'ar'", "mean 'AR'?", 100),
        ("count() FROM visits WHERE lower(country) = 'US'", "mean 'us'?", 100),
        ("count() FROM visits WHERE has(tags, 'sale')", "mean 'Sale'?", 7),
        (
            "count() FROM visits WHERE attrs['plan'] = 'pro'",
            "no key 'plan'. Did you mean 'Plan'?",
            9,
        ),
        ("count() FROM visits WHERE message LIKE '%failed%'", "matches 'Order 0 FAILED'", 5),
        ("count() FROM visits WHERE startsWith(message, 'order 239')", "ILIKE", 11),
        ("count() FROM visits WHERE message = 'order 2399 PAID'", "mean 'Order 2399 paid'?", 1),
        ("sum(n) FROM by_plat WHERE platform = 'iOS'", "`plat` in `visits` has no", 400),
        ("count() FROM shouted WHERE step = 'cart'", "mean 'CART'?", 800),
        (
            "max(level) FROM (SELECT windowFunnel(9)(ts, step = 'view', step = 'Cart', step = 'checkout') AS level FROM visits)",
            "mean 'cart'?",
            3,
        ),
    ] {
        let Reply { json, .. } = &client.query(&format!("SELECT {sql}"));
        assert!(json["notes"].to_string().contains(part), "{sql}: {json}");
        assert_eq!(json["fix"]["rows"], json!([[rows]]), "{sql}: {json}");
    }
    let reply = client.query("SELECT count() FROM visits WHERE size IN ('small')");
    // 24.8 refuses a text that the Enum lacks.
    reply.says(if ENGINE.at_least(25, 8) { "ok" } else { "query_failed" }, "'Small'");
    let is_probe =
        format!("position(query, '`size` AS probe_value') AND position(query, '{database}')");
    assert_eq!(QUIET.logged("count()", &is_probe), "0");
}

#[test]
fn where_the_intent_is_open_there_is_a_note_and_no_fix() {
    let database = QUIET.database_with(VISITS);
    let client = setup().database(&database).stdio();
    for (sql, part) in [
        ("count() FROM visits WHERE country = 'United States'", "mean 'US'? It has: 'US', "),
        ("count() FROM visits WHERE country IN ('US', 'Germany')", "'DE'"),
        ("count() FROM visits WHERE plat = 'Tv'", "mean 'TV' or 'tv'?"),
        ("count() FROM visits WHERE plat = 'iOS' AND step = 'crat'", "mean 'ios'?"),
        ("count() FROM visits WHERE message = 'Order 2399 piad'", "mean 'Order 2399 paid'?"),
        ("count() FROM visits WHERE message LIKE 'FAILED'", "ILIKE '%FAILED%'"),
        ("count() FROM visits WHERE step ILIKE '%basket%'", "ILIKE '%basket%'. It has: "),
        ("retention(step = 'view', step = 'chekout') FROM visits", "mean 'checkout'?"),
        ("sequenceMatch('(?1)')(ts, step = 'view', step = 'carts') FROM visits", "mean 'cart'?"),
        (
            "count() FROM visits WHERE step = 'view' UNION ALL SELECT count() FROM visits WHERE step = 'crat'",
            "mean 'cart'?",
        ),
        // No LIMIT would bound a probe of what the view works out.
        ("count() FROM by_plat WHERE place = 'us'", "not checked for filters that match nothing"),
    ] {
        let reply = client.query(&format!("SELECT {sql}"));
        reply.says("ok", part);
        assert!(reply.json["fix"].is_null(), "{}", reply.text);
    }
    for sql in ["plat IN ('ios', 'iOS')", "plat IN ('ios', 'android') OR step = 'cart'"] {
        assert_eq!(client.query(&format!("SELECT count() FROM visits WHERE {sql}")).notes(), "");
    }
}

#[test]
fn a_large_table_is_sampled_where_its_keys_point() {
    let attach = "ALTER TABLE big ATTACH PARTITION '2026-01-01' FROM seed\n".repeat(24);
    let database = QUIET.database_with(&format!(
        "CREATE TABLE big (day Date, app LowCardinality(String), plat LowCardinality(String), seen Date) ENGINE = MergeTree PARTITION BY day ORDER BY app SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
         CREATE TABLE seed AS big
         INSERT INTO seed SELECT '2026-01-01', 'mail', 'android', '2026-01-01' FROM numbers(500000)
         {attach}
         INSERT INTO big VALUES ('2026-01-02', 'shop', 'ios', '2026-01-02')
         CREATE VIEW rare AS SELECT plat, seen FROM big WHERE app = 'none'"
    ));
    for user in ["default", "readonly1"] {
        let client = setup().user(user).database(&database).stdio();
        let sampled = "in the rows that were sampled. Did you mean";
        for (sql, part) in [
            ("big WHERE day = '2026-01-02' AND plat = 'iOS'", format!("{sampled} 'ios'?")),
            ("big WHERE app = 'Shop'", format!("{sampled} 'shop'?")),
            ("rare WHERE plat = 'androd'", format!("{sampled} 'android'?")),
            ("big WHERE day > '2027-01-01'", "runs from 2026-01-01 to 2026-01-02".into()),
        ] {
            client.query(&format!("SELECT count() FROM {sql}")).says("ok", &part);
        }
        assert_eq!(client.query("SELECT count() FROM rare WHERE seen > '2027-01-01'").notes(), "");
    }
    // A sample cannot show that an answer which is not blank is wrong.
    let sql = "SELECT count(), 0 FROM big WHERE app IN ('shop', 'Mail')";
    let reply = setup().database(&database).stdio().query(sql);
    reply.says("ok", "Did you mean 'mail'?");
    assert!(reply.json["fix"].is_null(), "{}", reply.text);
    let most = QUIET
        .query_log("max(read_rows), max(memory_usage)", &format!("has(databases, '{database}')"));
    let (rows, bytes) = most.split_once('\t').unwrap();
    assert!((3_000_000..6_000_000).contains(&rows.parse::<u64>().unwrap()), "{most}");
    assert!(bytes.parse::<u64>().unwrap() < 100_000_000, "{most}");
}

#[test]
fn a_view_over_a_hidden_table_shows_only_its_own_values() {
    let database = QUIET.database_with(&format!(
        "{VISITS}\nCREATE VIEW phones AS SELECT plat FROM visits WHERE plat = 'android'"
    ));
    let scope = json!({"allowedTables": ["phones", "shouted"]});
    let client = setup().database(&database).stdio_scope(&scope).stdio();
    let reply = client.query("SELECT count() FROM phones WHERE plat = 'iOS'");
    assert_eq!(reply["unchecked"], true);
    assert!(!reply.text.contains("ios") && !reply.text.contains("visits"), "{}", reply.text);
    let reply = client.query("SELECT count() FROM shouted WHERE step = 'cart'");
    reply.says("ok", "`step` in `shouted` has no value 'cart'. Did you mean 'CART'?");
}

#[test]
fn a_probe_that_does_not_finish_is_reported() {
    // The query reads no row. Its probe reads one, which takes longer than a probe may.
    let database = QUIET.database_with(
        "CREATE TABLE t (id UInt8) ENGINE = MergeTree PARTITION BY id ORDER BY id
         INSERT INTO t VALUES (1)
         CREATE VIEW slow AS SELECT id, toString(id + sleepEachRow(2.9)) AS name FROM t",
    );
    let client = setup().database(&database).stdio();
    let reply = client.query("SELECT id FROM slow WHERE id = 2 AND name = 'x'");
    reply.says("ok", "not checked for filters that match nothing");
    assert_eq!(reply["unchecked"], true);
}
