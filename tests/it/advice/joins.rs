//! The traps of joins: their fixes on each kind of account, on shards, and on large tables.

use std::sync::LazyLock;

use crate::support::*;

/// Three people, of whom `cy` has no visit. One visit is by nobody who is known.
const SMALL: &str = "
CREATE TABLE people ENGINE = MergeTree ORDER BY id AS SELECT * FROM values('id UInt8, name String', (1, 'al'), (2, 'bo'), (3, 'cy'))
CREATE TABLE visits (id UInt8, page LowCardinality(String), day Date, spent UInt8, tags Array(String), twice UInt16 MATERIALIZED 2 * spent) ENGINE = MergeTree ORDER BY id
INSERT INTO visits VALUES (1, 'home', '2026-01-01', 5, []), (1, 'shop', '2026-01-02', 7, []), (2, 'home', '2026-01-03', 9, []), (4, 'home', '2026-01-04', 1, [])";

/// `items` has 6 million rows, two for each of its `sale`s, whose numbers run the other way from
/// those of `sales`. So the first rows of the two never meet.
const LARGE: &str = "
CREATE TABLE seed (n UInt32) ENGINE = MergeTree ORDER BY n AS SELECT number FROM numbers(600000)
CREATE TABLE items (n UInt32, sale UInt32 ALIAS 2999999 - intDiv(n, 2), kind UInt8 ALIAS n % 25) ENGINE = MergeTree ORDER BY n AS SELECT number FROM numbers(6000000)
CREATE TABLE sales ENGINE = MergeTree ORDER BY sale AS SELECT toUInt32(number) AS sale, 1 AS total FROM numbers(3000000)
CREATE TABLE kinds ENGINE = MergeTree ORDER BY kind AS SELECT toUInt8(number) AS kind, 10 AS price FROM numbers(25)
CREATE TABLE one_kind ENGINE = MergeTree ORDER BY kind AS SELECT toUInt8(0) AS kind
CREATE VIEW by_kind AS SELECT kind, n % 2 AS odd, count() AS sold FROM items GROUP BY kind, odd";

/// `tenant` sees the rows of `few` and of `many` that are below 10, which are the same.
static CLICKHOUSE: LazyLock<ClickHouse> = LazyLock::new(|| {
    let filter = "<filter>n &lt; 10</filter>";
    let policies =
        format!("<databases><j><few>{filter}</few><many>{filter}</many></j></databases>");
    let users = user_xml("tenant", "level1", &policies) + &user_xml("nulls", "nulls", "");
    let profile = "<nulls><readonly>1</readonly><join_use_nulls>1</join_use_nulls></nulls>";
    let clickhouse = ClickHouse::with_accounts(*ENGINE, &[], profile, &users);
    clickhouse.run("CREATE DATABASE j");
    let hidden = "
CREATE TABLE few ENGINE = MergeTree ORDER BY tuple() AS SELECT number AS n FROM numbers(20)
CREATE TABLE many ENGINE = MergeTree ORDER BY tuple() AS SELECT number AS n FROM numbers(600000)
CREATE VIEW seen AS SELECT id, spent FROM visits WHERE id < 4";
    clickhouse.run_in("j", &[SMALL, LARGE, hidden].concat());
    clickhouse
});

fn setup(user: &str) -> Setup {
    Setup::at(&CLICKHOUSE.url()).user(user).database("j")
}

#[test]
fn an_outer_joins_fix_gives_nulls_with_or_without_a_setting() {
    let left = "FROM people p LEFT JOIN visits v ON v.id = p.id";
    let cases = [
        (format!("SELECT page, day {left} WHERE name = 'cy'"), json!([[null, null]])),
        (format!("SELECT v.* EXCEPT (id, day) {left} WHERE p.id = 3"), json!([[null, null, []]])),
        (
            format!("SELECT page, count() {left} GROUP BY page ORDER BY 1"),
            json!([["home", 2], ["shop", 1], [null, 1]]),
        ),
        (format!("SELECT count() {left} WHERE day < '2026-01-02'"), json!([[1]])),
        (format!("SELECT sum(CASE WHEN twice < 12 THEN 1 ELSE 0 END) {left}"), json!([[1]])),
        (format!("SELECT sum(spent) {left} GROUP BY name ORDER BY name"), json!([[12], [9], [null]])),
        (format!("SELECT name || '/' || page {left} WHERE p.id = 3"), json!([[null]])),
        (format!("SELECT name {left} ORDER BY day LIMIT 1"), json!([["al"]])),
        (format!("SELECT name {left} WHERE v.id IS NULL AND page IS NULL"), json!([["cy"]])),
        (
            "SELECT id, name, spent FROM people FULL JOIN visits USING (id) WHERE id > 2 ORDER BY id".into(),
            json!([[3, "cy", null], [4, null, 1]]),
        ),
        (
            "WITH s AS (SELECT id, sum(spent) AS n FROM visits GROUP BY id) SELECT min(n) FROM s RIGHT JOIN people USING (id)".into(),
            json!([[9]]),
        ),
    ];
    let narrow = json!({"allowedColumns": {"people": ["id", "name"]}});
    for (user, scope, advice) in
        [("default", narrow, "join_use_nulls"), ("readonly1", json!({}), "toNullable")]
    {
        let client = setup(user).stdio_scope(&scope).stdio();
        for (sql, rows) in &cases {
            let reply = client.query(sql);
            assert_eq!(&reply["fix"]["rows"], rows, "{user}: {sql}\n{}", reply.text);
            assert_eq!(client.query(reply["fix"]["sql"].as_str().unwrap()).json.get("fix"), None);
            assert!(reply.notes().contains(advice), "{}", reply.text);
            assert_eq!(reply.text.contains("SETTINGS"), user == "default", "{}", reply.text);
        }
    }
    let with_nulls = setup("nulls").stdio();
    for (sql, rows) in &cases[..4] {
        let reply = with_nulls.query(sql);
        assert_eq!((&reply["rows"], &*reply.notes()), (rows, ""), "{sql}");
    }
    let behind_view = setup("default").stdio_scope(&json!({"allowedTables": ["people", "seen"]}));
    let sql = "SELECT min(spent) FROM people LEFT JOIN seen USING (id)";
    assert_eq!(behind_view.stdio().query(sql)["fix"]["rows"], json!([[5]]));
}

#[test]
fn where_the_intent_is_open_there_is_a_fact_and_no_fix() {
    let client = setup("readonly1").stdio();
    for (sql, says) in [
        (
            "SELECT sum(length(name)) FROM visits JOIN people USING (id)",
            "2 rows became 3, 1.5 each. So",
        ),
        (
            "SELECT sum(price) FROM kinds JOIN one_kind USING (kind)",
            "drops 96% of the rows of `kinds` (24 of 25)",
        ),
        (
            "SELECT sum(p.id) FROM people p JOIN visits v ON v.id = p.id LEFT ARRAY JOIN tags AS tag",
            "repeats rows of `p`",
        ),
    ] {
        let reply = client.query(sql);
        reply.says("ok", says);
        assert_eq!(reply.json.get("fix"), None);
    }
    let any = client.query("SELECT sum(spent) FROM visits ANY INNER JOIN people USING (id)");
    assert_eq!(any["fix"]["rows"], json!([[21]]));
    // The join cannot be run again for either, but only one of them could repeat a row.
    let joins = "JOIN visits v ON v.id = p.id LEFT ARRAY JOIN tags AS tag WHERE spent > p.id";
    let notes = |item| client.query(&format!("SELECT {item} FROM people p {joins}")).notes();
    assert!(notes("sum(p.id)").contains("not checked for a join that repeats rows"));
    assert_eq!(notes("sum(spent)"), "");
}

#[test]
fn probes_of_large_tables_are_bounded_by_their_shape() {
    let client = setup("readonly1").stdio();
    for (sql, says) in [
        // The index leaves few rows, so the measure is exact.
        (
            "SELECT sum(price) FROM items JOIN kinds USING (kind) WHERE n >= 5999900",
            "25 rows became 100, 4.0 each. So",
        ),
        (
            "SELECT sum(price) FROM items JOIN kinds USING (kind) WHERE n % 1001 = 5",
            "in a sample, 25 rows",
        ),
        ("SELECT sum(price) FROM kinds JOIN by_kind USING (kind)", "25 rows became 50"),
        (
            "SELECT sum(price) FROM kinds JOIN (SELECT DISTINCT kind, n % 2 FROM items) i USING (kind)",
            "25 rows became 50",
        ),
        (
            "SELECT sum(total) FROM items JOIN sales USING (sale) WHERE sales.sale % 1000 = 0",
            "repeats rows of `sales`",
        ),
        ("SELECT sum(n) FROM items JOIN one_kind USING (kind)", "drops 96%"),
        ("SELECT sum(n) FROM items JOIN kinds USING (kind)", ""),
        ("SELECT sum(n) FROM items LEFT JOIN kinds USING (kind) GROUP BY price", ""),
        ("SELECT sum(total) FROM sales JOIN seed ON seed.n = intDiv(sale, 5)", ""),
    ] {
        let notes = client.query(sql).notes();
        let is_right = notes.contains(says) && notes.is_empty() == says.is_empty();
        // On a busy machine a probe may run out of time, and the answer must then say so.
        assert!(is_right || notes.contains("busy or slow"), "{sql}: {notes}");
    }
    let most = CLICKHOUSE.run(
        "SYSTEM FLUSH LOGS
         SELECT max(read_rows) BETWEEN 65000 AND 5000000, max(memory_usage) < 100000000, max(read_rows), max(memory_usage) FROM system.query_log WHERE user = 'readonly1' AND query LIKE '%toFloat64%ifNull%'",
    );
    assert!(most.starts_with("1\t1\t"), "{most}");
}

#[test]
fn a_note_is_the_same_however_many_rows_are_hidden() {
    let client = setup("tenant").stdio_scope(&json!({"deniedTables": ["sales"]})).stdio();
    for table in ["few", "many"] {
        let sql = format!("SELECT sum(id) FROM people JOIN {table} AS t ON id = n % 2 + 1");
        client.query(&sql).says("ok", "more than once: 2 rows became 10, 5.0 each. If");
    }
}

#[test]
fn shards_number_their_rows_together_and_see_all_of_a_local_table() {
    let nodes = two_shards();
    for (shard, node) in nodes.iter().enumerate() {
        // Each shard has a click by each of the users 0 to 3, and two of those users.
        node.run(&format!(
            "CREATE TABLE own_clicks ENGINE = Memory AS SELECT number AS user, 1 AS cost FROM numbers(4)
             CREATE TABLE own_users ENGINE = Memory AS SELECT number + 2 * {shard} AS user FROM numbers(2)
             CREATE TABLE copied ENGINE = Memory AS SELECT number AS user FROM numbers(4)
             CREATE TABLE uploaded ENGINE = Memory AS SELECT number AS user FROM numbers(3 - 3 * {shard})
             CREATE TABLE clicks AS own_clicks ENGINE = Distributed(two, default, own_clicks)
             CREATE TABLE users AS own_users ENGINE = Distributed(two, default, own_users)"
        ));
    }
    let client = Setup::at(&nodes[0].url()).user("readonly1").database("default").stdio();
    for (rest, written, right) in [
        ("WHERE user IN (SELECT user FROM own_users)", 4, 8),
        ("JOIN own_users ON own_users.user = clicks.user", 4, 8),
        ("WHERE user NOT IN uploaded", 5, 2),
    ] {
        let reply = client.query(&format!("SELECT count() FROM clicks {rest}"));
        reply.says("ok", "sees only its own rows");
        assert_eq!(
            (&reply["rows"], &reply["fix"]["rows"]),
            (&json!([[written]]), &json!([[right]]))
        );
    }
    assert_eq!(client.query("SELECT sum(cost) FROM clicks JOIN copied USING (user)").notes(), "");
    // Only the user 0 has two matches.
    let twice =
        "SELECT sum(cost) FROM clicks JOIN (SELECT number % 4 AS k FROM numbers(5)) n ON k = user";
    client.query(twice).says("ok", "8 rows became 10");
}
