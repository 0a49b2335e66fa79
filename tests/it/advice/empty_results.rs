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
    let is_probe = format!("position(query, 'editDistance') AND position(query, '{database}')");
    let probes = QUIET.logged("count()", &is_probe);
    assert_ne!(probes, "0");
    for sql in [
        "SELECT count() FROM spans WHERE status = 'Error'",
        "SELECT status, 0 AS zero, count() FROM spans WHERE status = 'Error' GROUP BY status",
        "SELECT count() FROM spans WHERE length(status) = 9",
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
    client.query(sql).says("ok", "mean 'Error'?");
    let sql =
        "SELECT count() FROM spans, values('owner String', 'x') AS v WHERE v.owner = 'PRIVATE1'";
    assert_eq!(client.query(sql).notes(), "");
}
