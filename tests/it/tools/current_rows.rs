//! Old versions, cancelled rows and deleted rows count in no tool's figures.

use std::sync::LazyLock;

use crate::support::*;

/// No table here merges its parts.
static DATABASE: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE piped (id UInt32, at DateTime('UTC'), team UInt8, total UInt32, twice UInt64 ALIAS total * 2, _peerdb_synced_at DateTime64(9) DEFAULT now64(), _peerdb_is_deleted Int8, _peerdb_version Int64) ENGINE = ReplacingMergeTree(_peerdb_version) ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
         INSERT INTO piped (id, at, team, total, _peerdb_is_deleted, _peerdb_version) SELECT number, 1767225600 + number % 2 * 86400, number % 5, 1, 0, 1 FROM numbers(100)
         INSERT INTO piped (id, at, team, total, _peerdb_is_deleted, _peerdb_version) SELECT number, 1767225600 + number % 2 * 86400, number % 5, 1, 1, 2 FROM numbers(10, 90)
         CREATE VIEW whole AS SELECT * FROM piped
         CREATE VIEW narrow AS SELECT id, at, total FROM piped FINAL
         CREATE VIEW nested AS SELECT a.at AS at, b.total AS total FROM narrow AS a JOIN piped AS b ON a.id = b.id
         CREATE VIEW clean AS SELECT * FROM piped FINAL WHERE _peerdb_is_deleted = 0
         CREATE VIEW gone AS SELECT * FROM piped FINAL WHERE _peerdb_is_deleted = 1
         CREATE VIEW renamed AS SELECT total, _peerdb_is_deleted AS gone FROM piped FINAL
         CREATE VIEW newest AS SELECT id, argMax(total, _peerdb_version) AS total, argMax(_peerdb_is_deleted, _peerdb_version) AS _peerdb_is_deleted FROM piped GROUP BY id
         CREATE VIEW windowed AS SELECT _peerdb_is_deleted, toUInt32(count() OVER () / 10) AS total FROM piped
         CREATE VIEW tested_first AS SELECT id, argMax(total, _peerdb_version) AS total FROM piped WHERE _peerdb_is_deleted = 0 GROUP BY id
         CREATE VIEW mentioned AS SELECT total, toBool(_peerdb_is_deleted) AS gone FROM piped FINAL
         CREATE VIEW early AS SELECT total FROM piped PREWHERE _peerdb_is_deleted < 1
         CREATE VIEW half_tested AS SELECT total FROM piped FINAL WHERE _peerdb_is_deleted = 0 UNION ALL SELECT total FROM piped FINAL
         CREATE TABLE change_log (id UInt8, total UInt8, __deleted UInt8) ENGINE = MergeTree ORDER BY id
         INSERT INTO change_log VALUES (1, 10, 0), (2, 90, 0), (2, 90, 1)
         CREATE TABLE stamped (id UInt8, total UInt8, own UInt8 MATERIALIZED id, __deleted UInt8) ENGINE = ReplacingMergeTree ORDER BY id
         INSERT INTO stamped VALUES (1, 10, 0), (2, 10, 0), (3, 90, 1)
         CREATE VIEW distinct_totals AS SELECT DISTINCT * EXCEPT (id, __deleted) FROM stamped FINAL
         CREATE TABLE fivetran (id UInt8, total UInt8, _fivetran_synced DateTime64(9, 'UTC'), _fivetran_deleted Bool) ENGINE = ReplacingMergeTree(_fivetran_synced) ORDER BY id
         INSERT INTO fivetran VALUES (1, 10, '2026-01-01', false), (2, 90, '2026-01-01', true)
         CREATE TABLE airbyte (id UInt8, total UInt8, _ab_cdc_deleted_at Nullable(String)) ENGINE = ReplacingMergeTree ORDER BY id
         INSERT INTO airbyte VALUES (1, 10, NULL), (2, 90, '2026-01-01T00:00:00Z')
         CREATE TABLE airbyte_timed (id UInt8, total UInt8, _ab_cdc_deleted_at Nullable(DateTime64(3))) ENGINE = ReplacingMergeTree ORDER BY id
         INSERT INTO airbyte_timed VALUES (1, 10, NULL), (2, 90, '2026-01-01')
         CREATE TABLE debezium (id UInt8, total UInt8, __deleted LowCardinality(String)) ENGINE = ReplacingMergeTree ORDER BY id
         INSERT INTO debezium VALUES (1, 10, 'false'), (2, 90, 'true')
         CREATE TABLE versioned (id UInt8, total UInt8, polarity Int8, version UInt8) ENGINE = VersionedCollapsingMergeTree(polarity, version) ORDER BY id
         INSERT INTO versioned VALUES (1, 10, 1, 1), (2, 20, -1, 1)
         CREATE TABLE collapsing (id UInt8, total UInt8, polarity Int8) ENGINE = CollapsingMergeTree(polarity) ORDER BY id
         INSERT INTO collapsing VALUES (1, 10, 1), (2, 20, -1)
         CREATE TABLE summed (page String, source String, views UInt64, buys UInt64, small UInt8) ENGINE = SummingMergeTree ORDER BY page SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
         INSERT INTO summed VALUES ('a', 'x', 5, 0, 200), ('b', 'x', 5, 4, 0)
         INSERT INTO summed VALUES ('a', 'y', 5, 0, 200)
         CREATE VIEW summed_view AS SELECT source, views AS total FROM summed
         CREATE TABLE sales (id UInt8, at DateTime('UTC'), total UInt8) ENGINE = ReplacingMergeTree ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
         INSERT INTO sales VALUES (1, '2026-01-01 10:00:00', 10), (2, '2026-01-02 10:00:00', 10)
         INSERT INTO sales VALUES (2, '2026-01-02 10:00:00', 10)
         CREATE VIEW sales_view AS SELECT * FROM sales
         CREATE VIEW sale_ids AS SELECT id FROM sales
         CREATE VIEW by_set AS SELECT toUInt8(number) AS total FROM numbers(5) WHERE total IN sale_ids
         CREATE TABLE thinned ENGINE = MergeTree ORDER BY id AS SELECT number AS id FROM numbers(10)
         DELETE FROM thinned WHERE id < 6",
    )
});

/// The keys that may read every column that says which rows count.
const KEYS: [&str; 3] = ["open", "restricted", "limited"];

fn server() -> Server {
    let piped = ["id", "at", "team", "total", "twice", "_peerdb_is_deleted"];
    let scopes = json!({
        "open": {},
        "restricted": {"deniedTables": ["system.one"]},
        "limited": {"allowedColumns": {"piped": piped, "versioned": ["total", "polarity"], "summed": ["page", "views", "buys"]}},
        "blind": {"allowedColumns": {"piped": ["id", "at", "total"], "versioned": ["id", "total"]}},
        "views": {"allowedTables": ["narrow", "sales_view", "clean"]},
    });
    Setup::new().user("readonly1").database(&DATABASE).scopes(scopes).http()
}

fn measure(client: &impl Mcp, table: &str, metric: &str, more: Value) -> Reply {
    let arguments = json!({"table": table, "metrics": [metric], "interval": "none"});
    client.call("aggregate", merged(arguments, more))
}

#[track_caller]
fn assert_total(client: &impl Mcp, table: &str, total: u32) {
    let reply = measure(client, table, "sum(total)", json!({}));
    assert_eq!(
        (&reply["rows"], reply.notes()),
        (&json!([[total]]), String::new()),
        "{}",
        reply.text
    );
}

fn explain(client: &impl Mcp, table: &str) -> Reply {
    let arguments =
        json!({"table": table, "metric": "sum(total)", "from": "2026-01-02", "to": "2026-01-03"});
    client.call("explain_change", arguments)
}

#[test]
fn deleted_and_cancelled_rows_are_not_counted() {
    let server = server();
    for key in KEYS {
        let client = server.client_with(key);
        let flagged = ["piped", "fivetran", "airbyte", "airbyte_timed", "debezium"];
        for table in flagged.into_iter().chain(["versioned", "collapsing"]) {
            assert_total(&client, table, 10);
            let described = client.call("describe_table", json!({"table": table}));
            let rows = described["current_rows"].as_str().expect(&described.text);
            let total = client.query(&format!("SELECT sum(total) FROM ({rows})"));
            assert_eq!((&total["rows"], total.notes()), (&json!([[10]]), String::new()), "{rows}");
        }
        assert_eq!(measure(&client, "piped", "sum(twice)", json!({}))["rows"], json!([[20]]));
        let change = explain(&client, "piped");
        assert_has(&change.json, json!({"baseline": 5, "current": 5, "time_column": "at"}));
        assert!(!change.text.contains("_peerdb"), "{}", change.text);
    }
}

/// ClickHouse 25.8 shares what it learns of a condition between queries with and without FINAL.
#[test]
fn an_earlier_query_without_final_does_not_bring_deleted_rows_back() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt8, total UInt8, __deleted UInt8) ENGINE = ReplacingMergeTree ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
         INSERT INTO t VALUES (1, 10, 0), (2, 90, 0)
         INSERT INTO t VALUES (2, 90, 1)",
    );
    let client = Setup::new().user("readonly1").database(&database).stdio();
    for clause in ["WHERE", "PREWHERE"] {
        let sql = format!("SELECT count() FROM t {clause} __deleted = 0");
        assert_eq!(client.query(&sql)["rows"], json!([[2]]));
    }
    assert_total(&client, "t", 10);
}

#[test]
fn a_call_that_names_the_flag_gets_the_deleted_rows() {
    let filters = json!({"filters": [{"column": "_peerdb_is_deleted", "op": "=", "value": 1}]});
    let reply = measure(&server().client_with("open"), "piped", "count", filters);
    assert_eq!(reply["rows"], json!([[90]]));
    reply.says("ok", "Deleted rows are not left out");
}

#[test]
fn a_sync_time_is_not_taken_in_silence() {
    let server = server();
    let client = server.client_with("open");
    client.call("aggregate", json!({"table": "fivetran"})).says("ok", "loaded or last synced");
    let named = json!({"table": "fivetran", "time_column": "_fivetran_synced"});
    assert!(!client.call("aggregate", named).notes().contains("loaded"));
}

#[test]
fn a_query_that_does_not_test_the_flag_gets_a_note() {
    let server = server();
    for key in ["open", "restricted"] {
        let client = server.client_with(key);
        for (sql, is_noted) in [
            ("SELECT count() FROM piped FINAL", true),
            ("SELECT id, _peerdb_is_deleted FROM piped FINAL", true),
            ("SELECT count() FROM piped FINAL WHERE NOT _peerdb_is_deleted", false),
            (
                "SELECT count() FROM piped AS a FINAL, piped AS b FINAL WHERE a._peerdb_is_deleted = 0",
                true,
            ),
            ("SELECT count() FROM narrow", true),
            ("SELECT count() FROM clean", false),
            ("SELECT count() FROM sales FINAL", false),
        ] {
            let reply = client.query(sql);
            assert_eq!(
                reply.notes().contains("`_peerdb_is_deleted` = 0"),
                is_noted,
                "{sql}: {}",
                reply.text
            );
        }
    }
}

#[test]
fn a_hidden_flag_or_sign_gives_a_note_that_does_not_name_it() {
    let server = server();
    let client = server.client_with("blind");
    for reply in [
        measure(&client, "piped", "count", json!({})),
        measure(&client, "versioned", "count", json!({})),
        explain(&client, "piped"),
        client.query("SELECT count() FROM piped FINAL"),
        client.call("describe_table", json!({"table": "piped"})),
        client.call("describe_table", json!({"table": "versioned"})),
    ] {
        reply.says("ok", "in a column outside your scope");
        assert!(
            !reply.text.contains("peerdb") && !reply.text.contains("polarity"),
            "{}",
            reply.text
        );
    }
}

#[test]
fn a_view_gives_the_current_rows_of_its_tables() {
    let server = server();
    for key in ["open", "restricted"] {
        let client = server.client_with(key);
        for view in [
            "whole",
            "narrow",
            "nested",
            "clean",
            "renamed",
            "newest",
            "windowed",
            "tested_first",
            "distinct_totals",
        ] {
            assert_total(&client, view, 10);
        }
        assert_total(&client, "gone", 90);
        assert_has(&explain(&client, "sales_view").json, json!({"baseline": 10, "current": 10}));
        for table in ["clean", "thinned"] {
            let described = client.call("describe_table", json!({"table": table}));
            assert!(!described.text.contains("current_rows"), "{}", described.text);
        }
    }
    let client = server.client_with("views");
    assert_total(&client, "clean", 10);
    for view in ["narrow", "sales_view"] {
        let reply = explain(&client, view);
        reply.says("ok", "may pass on old versions of rows, or deleted ones");
        assert!(!reply.text.contains("piped") && !reply.text.contains("peerdb"), "{}", reply.text);
    }
}

#[test]
fn rows_that_cannot_be_corrected_safely_are_read_as_stored_with_a_note() {
    let server = server();
    let client = server.client_with("open");
    for (table, total, note) in [
        ("early", 100, "may pass on old versions"),
        ("mentioned", 100, "may pass on old versions"),
        ("by_set", 3, "may pass on old versions"),
        ("half_tested", 110, "may pass on old versions"),
        ("summed_view", 15, "may pass on old versions"),
        ("change_log", 190, "does not merge a row's versions"),
    ] {
        let reply = measure(&client, table, "sum(total)", json!({}));
        assert_eq!(reply["rows"], json!([[total]]), "{table}: {}", reply.text);
        reply.says("ok", note);
    }
}

#[test]
fn a_corrected_view_keeps_its_row_policies() {
    let policy = |table: &str| {
        format!(
            "<databases><default><{table}><filter>id = 1</filter></{table}></default></databases>"
        )
    };
    let users =
        user_xml("on_table", "level1", &policy("t")) + &user_xml("on_view", "level1", &policy("v"));
    let clickhouse = ClickHouse::with_accounts(*ENGINE, &[], "", &users);
    clickhouse.run(
        "CREATE TABLE t (id UInt8, total UInt8) ENGINE = ReplacingMergeTree ORDER BY id
         SYSTEM STOP MERGES t
         INSERT INTO t VALUES (1, 10), (2, 100)
         INSERT INTO t VALUES (1, 10)
         CREATE VIEW v AS SELECT * FROM t",
    );
    let scopes = json!({"open": {}, "named": {"allowedTables": ["t", "v"]}});
    let as_user = |user: &str| {
        Setup::at(&clickhouse.url()).user(user).database("default").scopes(scopes.clone()).http()
    };
    let on_table = as_user("on_table");
    let on_view = as_user("on_view");
    for key in ["open", "named"] {
        assert_total(&on_table.client_with(key), "v", 10);
        let reply = measure(&on_view.client_with(key), "v", "sum(total)", json!({}));
        assert_eq!(reply["rows"], json!([[20]]), "{}", reply.text);
        reply.says("ok", "may pass on old versions");
    }
}

#[test]
fn a_summing_table_keeps_its_zeros_and_says_what_it_cannot_keep() {
    let server = server();
    for key in KEYS {
        let reply = measure(&server.client_with(key), "summed", "avg(buys)", json!({}));
        assert_eq!(reply["rows"], json!([[2]]), "{}", reply.text);
    }
    let client = server.client_with("open");
    let by = |column: &str| measure(&client, "summed", "sum(buys)", json!({"group_by": [column]}));
    assert_eq!(
        (&by("page")["rows"], by("page").notes()),
        (&json!([["b", 4], ["a", 0]]), String::new())
    );
    by("source").says("ok", "split or filtered by `source` can be wrong");
    measure(&client, "summed", "sum(small)", json!({})).says("ok", "passes 255 wraps round");
}

#[test]
fn the_size_leaves_out_rows_that_a_lightweight_delete_removed() {
    let server = server();
    for key in KEYS {
        let described = server.client_with(key).call("describe_table", json!({"table": "thinned"}));
        assert_eq!(described["total_rows"], 4, "{}", described.text);
    }
}

#[test]
fn the_newest_version_counts_whichever_shard_has_it() {
    let nodes = two_shards();
    let rows = [
        ["(1, '2026-01-01', 100, 'old', 1)", "(1, 40, 1, 0), (2, 7, 1, 0)", "(1, 100, 1, 1)"],
        ["(1, '2026-01-02', 40, NULL, 2)", "(2, 7, 2, 1)", "(1, 100, -1, 1), (1, 40, 1, 2)"],
    ];
    for (node, [replaced, deleted, cancelled]) in nodes.iter().zip(rows) {
        node.run(&format!(
            "CREATE TABLE r (id UInt8, day Date, total UInt8, tag Nullable(String), revision UInt8) ENGINE = ReplacingMergeTree(revision) ORDER BY (id, id % 2)
             CREATE TABLE d (id UInt8, total UInt8, revision UInt8, gone UInt8) ENGINE = ReplacingMergeTree(revision, gone) ORDER BY id
             CREATE TABLE c (id UInt8, total UInt8, sign Int8, revision UInt8) ENGINE = VersionedCollapsingMergeTree(sign, revision) ORDER BY id
             INSERT INTO r VALUES {replaced}
             INSERT INTO d VALUES {deleted}
             INSERT INTO c VALUES {cancelled}
             CREATE TABLE replaced AS r ENGINE = Distributed(two, default, r, rand())
             CREATE TABLE deleted AS d ENGINE = Distributed(two, default, d)
             CREATE TABLE cancelled AS c ENGINE = Distributed(two, default, c)
             CREATE TABLE by_id AS r ENGINE = Distributed(two, default, r, cityHash64(id))
             CREATE VIEW viewed AS SELECT total FROM replaced FINAL"
        ));
    }
    let scopes = json!({
        "open": {},
        "named": {"allowedTables": ["replaced", "deleted", "cancelled"]},
        "blind": {"allowedColumns": {"replaced": ["id", "total"]}},
    });
    let server =
        Setup::at(&nodes[0].url()).user("readonly1").database("default").scopes(scopes).http();
    for key in ["open", "named"] {
        let client = server.client_with(key);
        for table in ["replaced", "deleted", "cancelled"] {
            assert_total(&client, table, 40);
        }
        assert_eq!(measure(&client, "replaced", "count(tag)", json!({}))["rows"], json!([[0]]));
        let old_day = json!({"from": "2026-01-01", "to": "2026-01-02"});
        assert_eq!(measure(&client, "replaced", "count", old_day)["rows"], json!([[0]]));
    }
    let open = server.client_with("open");
    assert_total(&open, "viewed", 40);
    let by_id = open.call("describe_table", json!({"table": "by_id"}));
    assert_eq!(by_id["current_rows"], "SELECT * FROM `default`.`by_id` FINAL");
    let blind = measure(&server.client_with("blind"), "replaced", "sum(total)", json!({}));
    blind.says("ok", "versions on several shards");
    assert!(!blind.text.contains("revision"), "{}", blind.text);

    // Only the first node has the table that is looked up.
    nodes[0].run("CREATE TABLE revisions ENGINE = MergeTree ORDER BY revision AS SELECT toUInt8(number + 1) AS revision, toString(revision) AS label FROM numbers(2)");
    let config = "[tables.\"default.by_id\"]\njoins = [{ table = \"default.revisions\", on = { revision = \"revision\" } }]";
    let joining = Setup::at(&nodes[0].url()).database("default").config(config).stdio();
    let by_label =
        measure(&joining, "by_id", "sum(total)", json!({"group_by": ["revisions.label"]}));
    assert_eq!(by_label["rows"], json!([["1", 100], ["2", 40]]), "{}", by_label.text);

    // The manual gives 200,000 rows as the most that are merged across shards.
    nodes[0].run(
        "CREATE TABLE l ENGINE = ReplacingMergeTree(id) ORDER BY id AS SELECT number AS id FROM numbers(200001)
         CREATE TABLE large AS l ENGINE = Distributed(two, default, l, rand())",
    );
    nodes[1].run("CREATE TABLE l (id UInt64) ENGINE = ReplacingMergeTree(id) ORDER BY id");
    measure(&open, "large", "count", json!({})).says("ok", "versions on several shards");
}
