//! What `describe_table` and `explain_query` say is in and around a table.

use std::sync::LazyLock;

use crate::support::*;

/// `spans` is sorted by service, and has more rows than a profile may read.
static DATABASE: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE spans (service LowCardinality(String), ts DateTime('UTC'), attrs Map(LowCardinality(String), String)) ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY (service, ts)
         INSERT INTO spans SELECT toString(number % 5), 1767225600 + number * 2, if(number % 4 = 0, map('host', 'a', 'route', 'b'), map('host', 'a')) FROM numbers(1500000)
         CREATE TABLE pay (id UInt32, team UInt8, code UInt32, age UInt32, wage UInt32 TTL day + INTERVAL 70 YEAR, day Date, INDEX by_code code TYPE bloom_filter(0.01), INDEX high wage TYPE minmax, PROJECTION teams (SELECT team, count() GROUP BY team), PROJECTION costs (SELECT team, sum(wage) GROUP BY team)) ENGINE = MergeTree ORDER BY id TTL day + INTERVAL 80 YEAR
         INSERT INTO pay SELECT number, number % 5, number, number, 1, '2026-01-01' FROM numbers(400000)
         CREATE TABLE raw (k UInt8) ENGINE = Null
         CREATE TABLE kept (k UInt8) ENGINE = ReplacingMergeTree ORDER BY k
         CREATE TABLE audit (k UInt8) ENGINE = Memory
         CREATE MATERIALIZED VIEW keeper TO kept AS SELECT k FROM raw
         CREATE MATERIALIZED VIEW auditor TO audit AS SELECT k FROM raw
         CREATE VIEW loose AS SELECT k FROM kept
         CREATE VIEW looser AS SELECT k FROM loose
         CREATE VIEW exact AS SELECT k FROM kept FINAL
         CREATE TABLE crumbs ENGINE = MergeTree PARTITION BY number ORDER BY () AS SELECT number FROM numbers(100)
         CREATE TABLE stamps ENGINE = MergeTree ORDER BY time_ms AS SELECT toUInt64(1767225600000 + number * 1000) AS time_ms FROM numbers(61)",
    )
});

fn describe(client: &impl Mcp, table: &str) -> Reply {
    client.call("describe_table", json!({"table": table}))
}

#[test]
fn a_profile_is_drawn_from_all_over_the_table() {
    let limited = json!({"allowedColumns": {"spans": ["service", "attrs"]}});
    let scopes = json!({"open": {}, "named": {"allowedTables": ["spans"]}, "limited": limited});
    let server = Setup::new().user("readonly1").database(&DATABASE).scopes(scopes).http();
    for key in ["open", "named", "limited"] {
        let arguments = json!({"table": "spans", "profile": true});
        let spans = server.client_with(key).call("describe_table", arguments);
        spans.says("ok", "from all over the table");
        let profiles = spans.each("columns", "profile");
        let is_near = |share: &Value, right: f64| (share.as_f64().unwrap() - right).abs() < 0.05;
        for profile in &profiles {
            assert!(
                profile["sample_rows"].as_u64().is_some_and(|rows| rows <= 100_000),
                "{profile}"
            );
        }
        assert_eq!(profiles[0]["distinct"], 5, "{}", spans.text);
        assert!(is_near(&profiles[0]["top_shares"][0], 0.2), "{}", spans.text);
        let keys = &profiles.last().unwrap()["keys"];
        assert_eq!(keys[0], json!({"key": "host", "share": 1.0}));
        assert!(keys[1]["key"] == "route" && is_near(&keys[1]["share"], 0.25), "{keys}");
    }
}

#[test]
fn the_time_range_is_that_of_every_row() {
    let client = Setup::new().user("readonly1").database(&DATABASE).stdio();
    let spans = client.call("describe_table", json!({"table": "spans", "profile": true}));
    let first = "2026-01-01 00:00:00";
    let last = "2026-02-04 17:19:58";
    assert_eq!(spans["time_range"], json!({"column": "ts", "min": first, "max": last}));
    assert_eq!(spans["columns"][1]["profile"]["max"], last);
    let stamps = describe(&client, "stamps");
    stamps.says("ok", "Unix milliseconds");
    let in_server_zone = CLICKHOUSE.run("SELECT toDateTime(1767225660)");
    assert_eq!(stamps["time_range"]["max"], in_server_zone);
    assert!(!describe(&client, "crumbs").text.contains("time_range"));
}

#[test]
fn a_table_shows_its_layout_and_neighbours() {
    let client = Setup::new().user("readonly1").database(&DATABASE).stdio();
    let name = |table: &str| format!("{}.{table}", *DATABASE);
    let pay = describe(&client, "pay");
    assert_eq!(
        pay["indexes"][0],
        json!({"name": "by_code", "type": "bloom_filter(0.01)", "expression": "code"})
    );
    assert_eq!(
        pay["projections"][0],
        json!({"name": "teams", "query": "SELECT team, count() GROUP BY team"})
    );
    assert_eq!(pay["ttl"], "day + toIntervalYear(80); column `wage`: day + toIntervalYear(70)");
    assert_eq!((&pay["parts"], pay.notes().as_str()), (&json!(1), ""));
    describe(&client, "crumbs").says("ok", "too many parts for its size (100,");

    assert_eq!(describe(&client, "raw").each("feeds", "table"), [name("audit"), name("kept")]);
    assert_eq!(
        describe(&client, "kept")["reads_from"],
        json!([{"table": name("raw"), "via": name("keeper")}])
    );
    let keeper = describe(&client, "keeper");
    assert_eq!(keeper["reads_from"], json!([{"table": name("raw")}]));
    assert_eq!(keeper["feeds"], json!([{"table": name("kept")}]));
    assert_eq!(describe(&client, "loose")["query"], format!("SELECT k FROM {}", name("kept")));
    for (view, is_noted) in [("loose", true), ("looser", true), ("exact", false)] {
        assert_eq!(describe(&client, view).notes().contains("FINAL"), is_noted, "{view}");
    }
}

#[test]
fn what_names_something_hidden_is_left_out() {
    let scope = json!({
        "deniedTables": ["audit"],
        "allowedColumns": {"pay": ["id", "team", "code", "age", "day"]},
    });
    let server = Setup::new().database(&DATABASE).scopes(json!({"k": scope})).http();
    let client = server.client_with("k");
    let pay = describe(&client, "pay");
    let raw = describe(&client, "raw");
    assert_eq!(pay.each("indexes", "name"), ["by_code"]);
    assert_eq!(pay.each("projections", "name"), ["teams"]);
    assert_eq!(pay["ttl"], "day + toIntervalYear(80)");
    assert_eq!(raw.each("feeds", "table"), [format!("{}.kept", *DATABASE)]);
    let plan = client.call("explain_query", json!({"query": "SELECT id FROM pay WHERE age = 1"}));
    plan.says("ok", "by_code");
    for text in [&pay.text, &raw.text, &plan.text] {
        let hidden = ["wage", "high", "costs", "audit"];
        assert!(!hidden.iter().any(|name| text.contains(name)), "{text}");
    }
}

#[test]
fn a_plan_is_the_same_after_the_query_has_run() {
    for (user, end) in [("default", ""), ("readonly1", ""), ("default", "SETTINGS max_threads = 1")]
    {
        let client = Setup::new().user(user).database(&DATABASE).stdio();
        for age in [7, 999_999] {
            let sql = format!("SELECT id FROM pay WHERE age = {age} {end}");
            assert_eq!(client.query(&sql).outcome(), "ok");
            let plan = client.call("explain_query", json!({"query": sql}));
            assert_eq!(plan["tables"][0]["rows"], 400_000, "{user}: {}", plan.text);
            plan.says("ok", "The skip index `by_code` serves");
            plan.says("ok", "could add a bloom_filter skip index on `age`");
        }
    }
}

#[test]
fn a_plan_names_the_projection_that_it_reads() {
    let client = Setup::new().user("readonly1").database(&DATABASE).stdio();
    let sql = "SELECT team, count() FROM pay GROUP BY team";
    let plan = client.call("explain_query", json!({"query": sql}));
    let figures = ["projection", "rows", "total_parts", "total_granules"];
    assert_eq!(json!(figures.map(|it| &plan["tables"][0][it])), json!(["teams", 5, 1, 49]));
    assert_eq!(plan.notes(), "");
}

/// Both shards are the one server, so each part's name is on both. The 64 partitions are alike.
#[test]
fn a_large_table_is_profiled_at_bounded_cost_directly_and_through_shards() {
    let clickhouse = ClickHouse::empty(Engine::V25_8, &[&own_cluster(2)]);
    clickhouse.run(
        "CREATE DATABASE shop
         CREATE TABLE shop.part (k UInt8, day UInt8, INDEX ends k TYPE minmax) ENGINE = MergeTree PARTITION BY day ORDER BY k
         INSERT INTO shop.part SELECT number % 12, intDiv(number, 187500) FROM numbers(12000000)
         CREATE TABLE shop.whole AS shop.part ENGINE = Distributed(own, shop, part)",
    );
    let client = Setup::at(&clickhouse.url()).stdio();
    for table in ["shop.part", "shop.whole"] {
        let described = client.call("describe_table", json!({"table": table, "profile": true}));
        assert_eq!(described["columns"][0]["profile"]["distinct"], 12, "{}", described.text);
        assert_eq!(described.each("indexes", "name"), ["ends"]);
        assert_eq!(described.text.contains("\"parts\""), table == "shop.part");
    }
    assert_eq!(describe(&client, "shop.whole")["reads_from"], json!([{"table": "shop.part"}]));
    let most_read = clickhouse.query_log("max(read_rows)", "1");
    assert!((100_000..3_000_000).contains(&most_read.parse::<u64>().unwrap()), "{most_read}");
}

#[test]
fn only_the_figures_of_a_sample_are_marked_as_such() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE many ENGINE = MergeTree ORDER BY id AS SELECT number AS id FROM numbers(2000000)
         CREATE TABLE few ENGINE = MergeTree ORDER BY id AS SELECT number AS id FROM numbers(20)",
    );
    let client = Setup::new().database(&database).stdio();
    let profile = |table| client.call("describe_table", json!({"table": table, "profile": true}));
    let many = profile("many");
    many.says("ok", "`max` are the sample's");
    let figures = &many["columns"][0]["profile"];
    assert!(figures["distinct"].is_u64() && figures["distinct"] == figures["sample_rows"]);
    assert_eq!(
        profile("few")["columns"][0]["profile"],
        json!({"null_share": 0.0, "distinct": 20, "min": 0, "max": 19})
    );
}

#[test]
fn a_sample_that_is_cut_off_names_its_own_time_limit() {
    let database = CLICKHOUSE.database_with(
        "CREATE VIEW slow AS SELECT count() AS n FROM numbers(600) WHERE NOT sleepEachRow(0.1) SETTINGS max_block_size = 1",
    );
    let client = Setup::new().database(&database).stdio();
    describe(&client, "slow").says("ok", "did not finish within 5 s");
}
