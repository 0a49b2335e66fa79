//! A SELECT as the source of `aggregate` and `explain_change`.

use std::sync::LazyLock;

use crate::support::*;

/// 400 sales a day for three days, at 10 each, but 30 in the north on the last. `latest` has one
/// current row, worth 10, beside an older version and a deleted row.
static TABLES: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE sales ENGINE = MergeTree ORDER BY at AS SELECT toDateTime('2026-01-01', 'UTC') + number * 216 AS at, number % 4 AS shop, if(number >= 800 AND shop = 1, 30, 10) AS price, 'PLANTED' AS secret FROM numbers(1200)
        CREATE TABLE shops ENGINE = MergeTree ORDER BY id AS SELECT number AS id, if(id = 1, 'north', 'south') AS region FROM numbers(4)
        CREATE TABLE latest (id UInt8, day Date, total UInt32, _peerdb_is_deleted UInt8) ENGINE = ReplacingMergeTree ORDER BY id
        SYSTEM STOP MERGES latest
        INSERT INTO latest VALUES (1, '2026-01-02', 500, 0), (2, '2026-01-02', 90, 1)
        INSERT INTO latest VALUES (1, '2026-01-02', 10, 0)",
    )
});

const JOINED: &str = "SELECT at, region, price FROM sales JOIN shops ON shop = shops.id";

fn total(client: &impl Mcp, query: &str, metric: &str) -> Reply {
    client.call("aggregate", json!({"query": query, "interval": "none", "metrics": [metric]}))
}

#[test]
fn any_select_can_be_measured() {
    let client = Setup::new().user("readonly1").database(&TABLES).stdio();
    let by_day = client.call("aggregate", json!({
        "query": JOINED, "from": "2026-01-02", "to": "2026-01-05", "metrics": ["sum(price) / count() AS price"],
        "filters": [{"column": "upper(region)", "op": "=", "value": "NORTH"}], "chart": true,
    }));
    assert_eq!(
        by_day["rows"],
        json!([["2026-01-02", 10], ["2026-01-03", 30], ["2026-01-04", null]]),
        "{}",
        by_day.text
    );
    assert_eq!(
        (&by_day["time_column"], &by_day.image["mimeType"]),
        (&json!("at"), &json!("image/png"))
    );
    for (query, metric, expected) in [
        ("SELECT price FROM sales; -- all of them )", "count", 1200),
        ("SELECT price FROM sales ORDER BY at LIMIT 1100 FORMAT JSON", "count", 1100),
        ("WITH s AS (SELECT id FROM shops) SELECT id FROM s UNION ALL SELECT 7", "sum(id)", 13),
        ("SELECT shop, count() FROM sales GROUP BY shop", "max(`count()`) + 1", 301),
        ("SELECT price FROM sales WHERE shop IN (SELECT id FROM shops WHERE id > 2)", "count", 300),
    ] {
        let reply = total(&client, query, metric);
        assert_eq!(reply["rows"], json!([[expected]]), "{query}: {}", reply.text);
    }
    let as_text =
        json!({"query": "SELECT toString(toDate(at)) AS day FROM sales", "interval": "year"});
    assert_eq!(client.call("aggregate", as_text)["rows"], json!([["2026-01-01", 1200]]));

    let arguments =
        json!({"query": JOINED, "metric": "sum(price)", "from": "2026-01-03", "to": "2026-01-04"});
    let change = client.call("explain_change", arguments);
    assert_eq!([&change["baseline"], &change["current"]], [4000, 6000], "{}", change.text);
    assert_eq!(change.each("drivers", "where"), [json!({"region": "north"})]);
}

#[test]
fn a_select_keeps_its_settings_and_reads_current_rows() {
    let client = Setup::new().database(&TABLES).stdio();
    let unmatched = "SELECT region FROM latest FINAL LEFT JOIN shops ON total = shops.id WHERE NOT _peerdb_is_deleted";
    for query in [unmatched.to_owned(), format!("{unmatched} UNION ALL SELECT NULL")] {
        let reply =
            total(&client, &format!("{query} SETTINGS join_use_nulls = 1"), "count(region)");
        assert_eq!(reply["rows"], json!([[0]]), "{}", reply.text);
    }
    let current = total(&client, "SELECT total FROM latest", "sum(total)");
    current.says("ok", "changed to read only current rows");
    assert_eq!(current["rows"], json!([[10]]));
    let stored = "SELECT day, total FROM latest SETTINGS final = 0";
    let reply = total(&client, stored, "sum(total)");
    assert_eq!(reply["rows"], json!([[600]]));
    reply.says("ok", "FINAL");
    let arguments = json!({"query": stored, "from": "2026-01-02", "to": "2026-01-03"});
    client.call("explain_change", arguments).says("ok", "FINAL");
}

#[test]
fn a_select_is_run_once_for_one_answer() {
    let client = Setup::new().database(&TABLES).stdio();
    let marker = "run_once_marker";
    let query = format!("SELECT at, shop, sum(price) AS {marker} FROM sales GROUP BY at, shop");
    client.call("aggregate", json!({
        "query": query, "group_by": ["shop % 2"], "metrics": [format!("sum({marker} * 2) / count()")],
    })).says("ok", "2026-01-03");
    let reads = format!(
        "position(query, '{marker}') AND position(query, 'sales') AND NOT position(query, 'LIMIT 0')"
    );
    assert_eq!(CLICKHOUSE.logged("count()", &reads), "1");
}

#[test]
fn what_is_not_one_select_is_refused() {
    let client = Setup::new().database(&TABLES).stdio();
    for (arguments, kind, part) in [
        (json!({}), "invalid_argument", "`table` is missing"),
        (json!({"table": "sales", "query": JOINED}), "invalid_argument", "both"),
        (json!({"database": "other", "query": JOINED}), "invalid_argument", "`database`"),
        (json!({"query": "SHOW TABLES"}), "invalid_argument", "not a SELECT"),
        (json!({"query": "SELECT at FROM sales WHERE"}), "invalid_argument", "mistake"),
        (json!({"query": "DROP TABLE sales"}), "not_read_only", ""),
        (json!({"query": "SELECT at FROM sales SETTINGS readonly = 0"}), "not_read_only", ""),
        (json!({"query": "SELECT at, prize FROM sales"}), "not_found", "price"),
        (json!({"query": JOINED, "group_by": ["shop"]}), "not_found", "gives no column `shop`"),
        (json!({"query": "SELECT at, at + 1 AS b FROM sales"}), "invalid_argument", "at, b"),
    ] {
        client.call("aggregate", arguments).says(kind, part);
    }
    assert_ne!(total(&client, "SELECT 1) AS a, (SELECT 2", "count").outcome(), "ok");
}

#[test]
fn a_select_stays_within_the_callers_scope() {
    let scopes = json!({
        "narrow": {"allowedTables": ["sales"], "allowedColumns": {"sales": ["at", "price"]}},
        "tools": {"allowedTools": ["aggregate", "explain_change"]},
    });
    let server = Setup::new().database(&TABLES).scopes(scopes).http();
    let [narrow, tools] = ["narrow", "tools"].map(|key| server.client_with(key));
    let open = total(&narrow, "SELECT at, price FROM sales", "sum(price) / 1000");
    assert_eq!(open["rows"], json!([[14]]), "{}", open.text);
    for query in [JOINED, "SELECT secret AS price FROM sales"] {
        assert_eq!(total(&narrow, query, "max(price)").outcome(), "forbidden", "{query}");
    }
    let starred = total(&narrow, "SELECT * FROM sales", "max(secret)");
    assert!(starred.outcome() != "ok" && !starred.text.contains("PLANTED"), "{}", starred.text);

    assert!(narrow.tools().to_string().contains("in place of table"));
    for tool in tools.tools().as_array().unwrap() {
        assert_eq!(tool["inputSchema"]["properties"].get("query"), None);
        let arguments = json!({"query": JOINED, "last": "1d"});
        tools.call(tool["name"].as_str().unwrap(), arguments).says("forbidden", "allowedTools");
    }
}
