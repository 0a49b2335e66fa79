//! What the tools read of tables too large to scan. `benches/large_table.rs` has a billion rows.

mod world;

use self::world::{Case, DAY_ROWS};
use crate::support::*;

/// One test, since the tables take a while to make and the log must have no other server's queries.
#[test]
fn a_large_table_is_never_scanned_unasked_even_by_an_account_that_takes_no_limits() {
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    let database = world::build(&clickhouse, 250_000, 24);
    let setup = || Setup::at(&clickhouse.url()).user("readonly1").database(&database);
    let mut cases = world::cases();
    // A profile takes long, and is the same for each of these tables.
    for case in cases.iter_mut().filter(|case| case.tool == "describe_table") {
        let is_wanted = ["timed", "plain_view"].iter().any(|it| case.arguments["table"] == *it);
        case.arguments["profile"] = is_wanted.into();
    }
    let costs = world::measure(&clickhouse, &setup().stdio(), &cases);
    for (case, cost) in cases.iter().zip(&costs) {
        let Case { tool, arguments, days } = case;
        let reply = &cost.reply;
        assert_eq!(cost.fault(case), None, "{tool} {arguments}: {}", reply.text);
        reply.says(if *days == Some(0) { "not_found" } else { "ok" }, "");
        if *tool == "aggregate" && *days == Some(1) {
            let rows = reply["rows"].as_array().unwrap().iter();
            let sums = rows.map(|row| row.as_array().unwrap().last().unwrap().as_u64().unwrap());
            // The amounts run from 1 to 5, and February has no rows.
            let total = if arguments["from"] == "2026-02-01" { 0 } else { 3 * DAY_ROWS };
            assert_eq!(sums.sum::<u64>(), total, "{arguments}: {}", reply.text);
            assert_eq!(reply["partial"], json!([]), "{arguments}: {}", reply.text);
        }
    }

    let reply = |tool: &str, table: &str| {
        let is_it = |case: &Case| case.tool == tool && case.arguments["table"] == table;
        &costs[cases.iter().position(is_it).unwrap()].reply
    };
    let described = |table| reply("describe_table", table);
    let range = json!({"column": "ts", "min": "2025-12-01 00:00:00", "max": "2026-01-10 23:59:59"});
    for table in ["timed", "epoch", "sorted"] {
        assert_eq!(described(table)["time_range"], range, "{table}");
    }
    let days = json!({"column": "day", "min": "2025-12-01", "max": "2026-01-10"});
    assert_eq!(described("loaded")["time_range"], days);
    described("loaded").says("ok", "range of `ts` is left out");
    described("plain_view").says("ok", "rows that the view makes of the first 200000");
    assert_eq!(described("plain_view")["sample"].as_array().unwrap().len(), 3);
    described("rare_view").says("ok", "The sample is empty, as only the first");
    for view in ["grouped_view", "scalar_view", "set_view", "joined_view"] {
        described(view).says("ok", "No sample or profile was taken");
    }
    assert!(described("scalar_view")["current_rows"].as_str().unwrap().contains("FINAL"));
    assert_eq!(reply("aggregate", "derived")["time_column"], "ts");
    assert_eq!(reply("aggregate", "loaded")["time_column"], "day");
    reply("aggregate", "loaded").says("ok", "counted on their `day`");
    let drivers = reply("explain_change", "wide").each("drivers", "where");
    assert_eq!(drivers, [json!({"c0": "value 7", "c1": "value 9"})]);

    // A row that was loaded late is on another Date, and counts all the same where the time is asked for.
    clickhouse.run(&format!(
        "INSERT INTO {database}.loaded (ts, day) VALUES ('2026-01-05 12:00:00', '2026-01-09')"
    ));
    let scope = json!({"allowedColumns": {"loaded": ["ts", "day"], "derived": ["ts", "day"]}});
    let limited = setup().stdio_scope(&scope).stdio();
    let day = json!({"time_column": "ts", "from": "2026-01-05", "to": "2026-01-06"});
    for (table, rows) in [("loaded", DAY_ROWS + 1), ("derived", DAY_ROWS)] {
        let reply = limited.call("aggregate", merged(day.clone(), json!({"table": table})));
        assert_eq!(reply["rows"], json!([["2026-01-05", rows]]), "{}", reply.text);
    }
    // This view has no row from the start of its table.
    clickhouse.run(&format!(
        "CREATE VIEW {database}.recent AS SELECT ts FROM {database}.epoch WHERE ts >= 1768003200000"
    ));
    let reply = limited.call("aggregate", json!({"table": "recent", "timezone": "UTC"}));
    assert_eq!(reply["rows"], json!([["2026-01-10", DAY_ROWS]]), "{}", reply.text);
    // The data ends on a Saturday.
    let weeks =
        json!({"table": "timed", "interval": "week", "from": "2025-12-29", "to": "2026-01-19"});
    let reply = limited.call("aggregate", weeks);
    assert!(reply["partial"].as_array().unwrap().contains(&json!("2026-01-05")), "{}", reply.text);
}

#[test]
fn a_row_that_arrives_late_is_not_lost_to_an_earlier_check_of_the_date() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (day Date DEFAULT toDate(ts), ts DateTime('UTC')) ENGINE = MergeTree PARTITION BY day ORDER BY ()
         INSERT INTO t (ts) VALUES ('2026-01-01 10:00:00'), ('2026-01-02 10:00:00')",
    );
    let client = Setup::new().database(&database).stdio();
    let count = |from, to| {
        client.call("aggregate", json!({"table": "t", "from": from, "to": to}))["rows"][0][1]
            .clone()
    };
    assert_eq!(count("2026-01-01", "2026-01-02"), 1);
    CLICKHOUSE
        .run(&format!("INSERT INTO {database}.t VALUES ('2026-01-20', '2026-01-02 11:00:00')"));
    assert_eq!(count("2026-01-02", "2026-01-03"), 2);
}

#[test]
fn the_unit_of_a_time_is_learnt_in_a_view_that_needs_more_memory_than_a_sample_may() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY () AS SELECT toUInt32(number) AS id, toUInt32(1767225600) AS at FROM numbers(2500000)
         CREATE VIEW v AS SELECT id, max(toUInt64(at)) AS ts FROM t GROUP BY id",
    );
    let arguments = json!({"table": "v", "interval": "year", "timezone": "UTC"});
    let reply = Setup::new().database(&database).stdio().call("aggregate", arguments);
    assert_eq!(reply["rows"], json!([["2026-01-01", 2_500_000]]), "{}", reply.text);
}

#[test]
fn a_better_baseline_is_suggested_only_where_the_table_has_rows() {
    let table = |name: &str, days: u32| {
        format!(
            "CREATE TABLE {name} ENGINE = MergeTree ORDER BY ts AS SELECT toDateTime('2026-03-05', 'UTC') - 1 - number * 60 AS ts FROM numbers({days} * 1440)"
        )
    };
    let tables = [table("one", 1), table("two", 2), table("nine", 9)];
    let client = Setup::new().database(&CLICKHOUSE.database_with(&tables.join("\n"))).stdio();
    let notes = |table, last| {
        client
            .call("explain_change", json!({"table": table, "to": "2026-03-05", "last": last}))
            .notes()
    };
    assert!(notes("nine", "3h").contains("a week before"));
    assert!(notes("two", "3h").contains("a day before"));
    let short = notes("one", "3h");
    assert!(short.contains("times of day") && !short.contains("baseline_from"), "{short}");
    assert!(!notes("nine", "10m").contains("times of day"));
}

#[test]
fn a_table_too_wide_for_one_query_is_profiled_in_several() {
    let columns: Vec<_> = (1..=150).map(|at| format!("number * {at} AS c{at}")).collect();
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY () AS SELECT {} FROM numbers(17000)",
        columns.join(", ")
    ));
    let client =
        Setup::new().database(&database).env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 200_000).stdio();
    let reply = client.call("describe_table", json!({"table": "t", "profile": true}));
    reply.says("ok", "covers all 17000 rows");
    let greatest: Vec<_> =
        reply.each("columns", "profile").iter().map(|it| it["max"].clone()).collect();
    assert_eq!(greatest, (1..=150).map(|at| json!(16_999 * at)).collect::<Vec<_>>());
}

#[test]
fn a_column_that_takes_too_much_memory_leaves_the_others_their_profile() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt32, body String ALIAS repeat(toString(id % 10), 100000)) ENGINE = MergeTree ORDER BY id
         INSERT INTO t SELECT number FROM numbers(2000)",
    );
    let client = Setup::new().database(&database).stdio();
    let reply = client.call("describe_table", json!({"table": "t", "profile": true}));
    reply.says("ok", "too much memory to profile: body");
    assert_eq!(reply["columns"][0]["profile"]["max"], 1999, "{}", reply.text);
}
