//! The corrected query that comes with an answer, and checks that do not finish.

use std::sync::LazyLock;

use super::{QUIET, setup};
use crate::support::*;

static DATABASE: LazyLock<String> = LazyLock::new(|| {
    QUIET.database_with(
        "CREATE TABLE sales (id UInt8, at DateTime('UTC'), ms UInt64, paid Decimal(9, 2), tax Decimal(9, 2), rate Float32, city String, big Int64) ENGINE = MergeTree ORDER BY id
         INSERT INTO sales VALUES (1, '2026-11-01 10:00:00', 1793527200000, 3, 1, 0.1, 'Århus', 5000000000000000000), (2, '2026-11-03 10:00:00', 1793700000000, 5, 0, 0.5, '', 5000000000000000000)
         CREATE TABLE synced (id UInt8, paid Decimal(9, 2), version UInt8, _peerdb_is_deleted UInt8) ENGINE = ReplacingMergeTree(version) ORDER BY id
         SYSTEM STOP MERGES synced
         INSERT INTO synced VALUES (1, 7, 1, 0), (2, 90, 1, 0)
         INSERT INTO synced VALUES (1, 1, 2, 0), (2, 90, 2, 1)
         CREATE VIEW all_synced AS SELECT id, paid FROM synced
         CREATE TABLE signed (id UInt8, n UInt8, sign Int8, version UInt8) ENGINE = VersionedCollapsingMergeTree(sign, version) ORDER BY id
         INSERT INTO signed VALUES (1, 10, 1, 1), (2, 20, -1, 1)
         CREATE TABLE merged ENGINE = ReplacingMergeTree ORDER BY id AS SELECT number AS id FROM numbers(3)",
    )
});

/// A query, what its note says, and the rows that its author meant.
#[rustfmt::skip]
const TRAPS: &[(&str, &str, &str)] = &[
    ("SELECT sum(paid) FROM synced", "FINAL", r#"[["1"]]"#),
    ("SELECT count() FROM synced FINAL", "deleted rows", "[[1]]"),
    ("SELECT count() FROM synced PREWHERE paid > 5", "FINAL", "[[0]]"),
    ("SELECT sum(paid) FROM all_synced", "view", r#"[["1"]]"#),
    ("SELECT sum(n) FROM signed FINAL", "cancel rows", "[[10]]"),
    ("SELECT paid FROM synced WHERE id IN (SELECT argMin(id, at) FROM sales)", "FINAL", r#"[["1"]]"#),
    ("SELECT count() FROM sales JOIN synced ON synced.id = sales.id", "FINAL", "[[1]]"),
    ("SELECT sum(tax) / sum(paid) FROM sales", "Decimal", "[[0.125]]"),
    ("SELECT id FROM sales ORDER BY tax / (paid * 100), id", "Decimal", "[[2],[1]]"),
    ("SELECT arrayMap(x -> lower(x), [city]) FROM sales WHERE id = 1", "A to Z", r#"[[["århus"]]]"#),
    ("SELECT id * 2 AS id FROM sales WHERE id = 2", "hides the column", "[[4]]"),
    ("SELECT count() FROM sales WHERE at BETWEEN '2026-11-01' AND '2026-11-03'", "rest of that day", "[[2]]"),
    ("SELECT count() FROM sales WHERE at = '2026-11-03'", "only at 00:00:00", "[[1]]"),
    ("SELECT toDate(ms) FROM sales WHERE id = 1", "milliseconds", r#"[["2026-11-01"]]"#),
    ("SELECT count() FROM sales WHERE ms > toDateTime('2026-11-02', 'UTC')", "milliseconds", "[[1]]"),
    ("SELECT count() FROM sales WHERE toDayOfWeek(at) IN (0, 6)", "7 for Sunday", "[[1]]"),
    ("SELECT id FROM sales WHERE city IS NULL", "not Nullable", "[[2]]"),
    ("SELECT lagInFrame(id) OVER (ORDER BY id) FROM sales ORDER BY id", "no row to take", "[[null],[1]]"),
    ("SELECT leadInFrame(id) OVER (ORDER BY id) FROM sales ORDER BY id", "never sees", "[[2],[null]]"),
    ("SELECT min(toDate(at)) FROM sales WHERE id > 2", "1970-01-01", "[[null]]"),
    ("SELECT maxIf(paid, id > 2), count() FROM sales", "no rows to take", "[[null,2]]"),
    ("SELECT sum(big) FROM sales", "wrapped", r#"[["10000000000000000000"]]"#),
    ("SELECT sum(big) / 1000 / (1000 * 1000) / pow(10, 9) FROM sales", "wrapped", "[[10]]"),
    ("SELECT count() FROM sales WHERE (paid / 2)::numeric = 2.5", "Decimal(10, 0)", "[[1]]"),
    ("SELECT if(count() > 1, minIf(toDate(at), id > 2), NULL) FROM sales", "1970-01-01", "[[null]]"),
    ("SELECT avg(big) > 0, max(big) FROM sales", "wrapped", r#"[[1,"5000000000000000000"]]"#),
    ("SELECT count() FROM sales WHERE rate = 0.1", "Float32", "[[1]]"),
    ("SELECT count() FROM sales WHERE lower(city) = 'århus'", "A to Z", "[[1]]"),
    ("SELECT max(length(city)) FROM sales", "counts bytes", "[[5]]"),
    ("SELECT round(100 * sum(tax)::numeric / sum(paid)::numeric, 1) FROM sales", "Decimal(10, 0)", r#"[["12.5"]]"#),
    ("SELECT CAST(id / 3 AS numeric(5, 2)) FROM sales WHERE id = 2", "does not round", r#"[["0.67"]]"#),
    ("SELECT round(avg(id) + 1) FROM sales", "half down", "[[3]]"),
    ("SELECT (id + 10) / 10 * 10 FROM sales WHERE id = 2", "intDiv", "[[10]]"),
    ("SELECT toYear(DATE '1950-06-01')", "1970 to 2149", "[[1950]]"),
    ("SELECT id + 10 AS id, id * 2 FROM sales WHERE paid = 3", "other items", "[[11,2]]"),
    ("SELECT 1 FROM sales EXCEPT SELECT 2", "duplicate rows", "[[1]]"),
    ("SELECT id FROM sales UNION ALL SELECT 0 AS id ORDER BY id DESC LIMIT 1", "last SELECT", "[[2]]"),
    ("SELECT count() - uniq(number) FROM numbers(100000)", "estimate", "[[0]]"),
];

#[test]
fn a_trap_comes_with_a_fix_that_gives_the_rows_that_were_meant() {
    let limited = json!({"deniedTables": ["merged"], "allowedColumns": {"sales": ["id", "at", "ms", "paid", "tax", "rate", "city", "big"]}});
    let open = setup().database(&DATABASE).stdio();
    let strict = setup().database(&DATABASE).user("readonly1").stdio_scope(&limited).stdio();
    for (client, (sql, says, meant)) in
        [&open, &strict].into_iter().flat_map(|client| TRAPS.iter().map(move |trap| (client, trap)))
    {
        let meant: Value = serde_json::from_str(meant).unwrap();
        let reply = client.query(sql);
        reply.says("ok", says);
        assert_ne!(reply["rows"], meant, "{sql}");
        assert_eq!(reply["fix"]["rows"], meant, "{sql}: {}", reply.text);
        let fixed = client.query(reply["fix"]["sql"].as_str().unwrap());
        assert_has(&fixed.json, json!({"rows": meant}));
        assert!(
            fixed.json["fix"].is_null() && fixed.json["unchecked"].is_null(),
            "{sql}: {}",
            fixed.text
        );
    }
}

#[test]
fn a_fix_has_a_setting_only_if_the_account_takes_one() {
    let sql = "SELECT id, count() AS n FROM sales GROUP BY ROLLUP(id) ORDER BY n DESC LIMIT 1";
    let reply = setup().database(&DATABASE).stdio().query(sql);
    assert_eq!(reply["fix"]["rows"], json!([[null, 2]]));
    let reply = setup().database(&DATABASE).user("readonly1").stdio().query(sql);
    reply.says("ok", "grouping()");
    assert!(reply.json["fix"].is_null());
}

#[test]
fn several_traps_get_one_fix_and_only_those_that_matter_get_a_note() {
    let client = setup().database(&DATABASE).stdio();
    let call = json!({
        "query": "SELECT sum(paid) / (SELECT sum(paid) FROM sales), (SELECT count() FROM merged) FROM synced WHERE id < {most:UInt8}",
        "params": {"most": 9},
    });
    for is_cached in [false, true] {
        let reply = client.call("run_query", call.clone());
        assert_has(&reply.json, json!({"rows": [["23.5", 3]], "cached": is_cached}));
        assert_eq!(reply["fix"]["rows"], json!([[0.125, 3]]));
        let notes = reply.notes();
        assert!(notes.contains("`synced`") && notes.contains("Decimal"), "{notes}");
        assert!(!notes.contains("`merged`"), "{notes}");
    }
}

#[test]
fn a_fix_that_changes_no_row_is_not_mentioned() {
    let client = setup().database(&DATABASE).stdio();
    for sql in [
        "SELECT count() FROM merged",
        "SELECT tax / paid FROM sales WHERE id = 2",
        "SELECT min(tax) FROM sales",
        "SELECT count() FROM sales WHERE toString(id)::numeric = 2",
        "SELECT count(), uniq(number % 70000) FROM numbers(200000)",
        "SELECT count() FROM (SELECT minIf(at, tax > 0) AS first FROM sales GROUP BY id) WHERE first = 0",
        "SELECT if(id = 0, 'Total', toString(id)), count() FROM sales GROUP BY id WITH ROLLUP",
        "SELECT arrayMap(x -> lower(x), [toString(id)]) FROM sales",
        "SELECT hex(substring(MD5(city), 1, 4)) FROM sales",
        "SELECT count() FROM synced FINAL WHERE _peerdb_is_deleted = 1",
    ] {
        let reply = client.query(sql);
        assert!(reply.notes().is_empty() && reply.json["fix"].is_null(), "{}", reply.text);
    }
}

#[test]
fn rows_that_differ_on_every_run_prove_no_trap() {
    let client = setup().database(&DATABASE).stdio();
    let reply = client.query("SELECT round(avg(id), 2), generateUUIDv4() FROM sales");
    assert_has(&reply.json, json!({"unchecked": true}));
    assert!(reply.json["fix"].is_null() && !reply.notes().contains("half down"), "{}", reply.text);
}

#[test]
fn a_costly_fix_is_offered_but_not_run() {
    let database = QUIET.database_with(
        "CREATE TABLE large (id UInt32) ENGINE = ReplacingMergeTree ORDER BY id
         INSERT INTO large SELECT number FROM numbers(5100000) SETTINGS optimize_on_insert = 0
         SYSTEM STOP MERGES large
         INSERT INTO large VALUES (1)
         CREATE VIEW plain AS SELECT number AS n FROM numbers(5100000)",
    );
    let client = setup().database(&database).stdio();
    for items in ["min(n)", "sum(n) / 1000, max(n * 1000)"] {
        let reply = client.query(&format!("SELECT {items} FROM plain"));
        assert!(reply.notes().is_empty(), "{}", reply.text);
    }
    for user in ["default", "readonly1"] {
        let client = setup().database(&database).user(user).stdio();
        let whole = client.query("SELECT count() FROM large");
        assert_eq!(whole["fix"], json!({"sql": "SELECT count() FROM large FINAL"}), "{user}");
        let few = client.query("SELECT count() FROM large WHERE id < 10");
        assert_eq!(few["fix"]["rows"], json!([[10]]), "{user}");
    }
}

#[test]
fn a_fixs_rows_take_only_the_room_that_the_answer_leaves() {
    let client = setup().database(&DATABASE).env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 4000).stdio();
    let reply = client.query("SELECT toDecimal64(number, 2) / toDecimal64(3, 2) FROM numbers(200)");
    assert_has(&reply.json, json!({"row_count": 200, "truncated": false}));
    assert_has(&reply["fix"], json!({"truncated": true}));
    assert_eq!(reply["fix"]["rows"][3], json!([1]));
    assert!(reply.text.len() <= 4000);
}

#[test]
fn a_check_that_does_not_finish_is_named_and_the_answer_is_not_kept() {
    // The query reads no row of the view, but a probe of its column waits for ever.
    let database = QUIET.database_with(
        "CREATE VIEW stalled AS SELECT number + sleepEachRow(0.5) AS ms FROM numbers(1000) SETTINGS max_block_size = 1",
    );
    let client = setup().database(&database).stdio();
    for _ in 0..2 {
        let reply = client.query("SELECT toDate(ms) FROM stalled WHERE 0");
        assert_has(&reply.json, json!({"unchecked": true, "cached": false}));
        reply.says("ok", "not checked for milliseconds");
    }
    let recursive = "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r";
    for is_cached in [false, true] {
        assert_has(&client.query(recursive).json, json!({"unchecked": true, "cached": is_cached}));
    }
}
