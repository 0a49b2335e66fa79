//! The faults that the generated cases have found, each in its smallest form.

use std::sync::LazyLock;

use crate::support::*;

static DATABASE: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE t (day Date, n Nullable(UInt8), long UInt64, wide UInt128, widest Int256, money Decimal(9, 2), vast Decimal(76, 0), far DateTime64(3, 'UTC')) ENGINE = Memory
         INSERT INTO t SELECT '2026-01-01', 5, 9007199254740993, 299, toInt256(repeat('9', 76)), 1.5, toDecimal256(repeat('9', 76), 0), '2299-01-01 00:00:00' FROM numbers(6)
         INSERT INTO t (day, n, far) VALUES ('2026-01-03', NULL, '2026-01-01 00:00:00.5')
         CREATE TABLE old ENGINE = Memory AS SELECT toDateTime64('1965-01-01 00:00:00.25', 3, 'UTC') AS at
         CREATE TABLE old_ticks ENGINE = Memory AS SELECT toDateTime64('1965-01-01 00:00:00', 9, 'UTC') - toIntervalNanosecond(1) AS at
         CREATE TABLE ends (at DateTime64(0, 'UTC'), most Decimal(38, 0), ratio Float32) ENGINE = Memory
         INSERT INTO ends VALUES ('1965-01-01 00:00:00', '-99999999999999999999999999999999999999', 1), ('2299-01-01 00:00:00', '99999999999999999999999999999999999999', 1073741824)
         CREATE TABLE huge ENGINE = Memory AS SELECT toDate('2026-01-01') + number % 2 AS day, number % 3 AS team, (1 + number % 2) * 1e300 AS x FROM numbers(60)
         CREATE TABLE hours ENGINE = Memory AS SELECT toDateTime('2017-10-13 00:00:00', 'America/Sao_Paulo') + number * 3600 AS at FROM numbers(120)",
    )
});

/// It is both of its own shards.
static SHARDED: LazyLock<ClickHouse> = LazyLock::new(|| {
    let clickhouse = ClickHouse::empty(*ENGINE, &[&own_cluster(2)]);
    clickhouse.run(
        "CREATE TABLE own_times ENGINE = Memory AS SELECT toDateTime('2026-01-01 10:00:00') AS at
         CREATE TABLE times AS own_times ENGINE = Distributed(own, default, own_times)
         CREATE TABLE own_autumn ENGINE = Memory AS SELECT toDateTime(1729987200 + number * 600, 'Europe/Berlin') AS at, toDateTime64(at, 3) AS fine FROM numbers(18)
         CREATE TABLE autumn AS own_autumn ENGINE = Distributed(own, default, own_autumn)
         CREATE TABLE l (id UInt8, most SimpleAggregateFunction(max, UInt8), users AggregateFunction(uniq, UInt8)) ENGINE = AggregatingMergeTree ORDER BY id
         CREATE TABLE t AS l ENGINE = Distributed(own, default, l, rand())
         CREATE VIEW v AS SELECT * FROM t
         CREATE TABLE own_rows ENGINE = ReplacingMergeTree(id) ORDER BY id AS SELECT 1 AS id
         CREATE TABLE doubled AS own_rows ENGINE = Distributed(own, default, own_rows, rand())
         CREATE VIEW with_final AS SELECT * FROM doubled FINAL
         CREATE TABLE summed ENGINE = SummingMergeTree ORDER BY id AS SELECT 1 AS id, 5 AS views, 0 AS buys",
    );
    clickhouse
});

fn client() -> StdioClient {
    Setup::new().user("readonly1").database(&DATABASE).stdio()
}

fn whole(client: &impl Mcp, table: &str, more: Value) -> Reply {
    client.call("aggregate", merged(json!({"table": table, "interval": "none"}), more))
}

#[test]
fn a_nullable_sum_is_zero_in_an_empty_bucket() {
    let arguments = json!({"table": "t", "time_column": "day", "metrics": ["sum(n)"]});
    assert_eq!(
        client().call("aggregate", arguments)["rows"],
        json!([["2026-01-01", 30], ["2026-01-02", 0], ["2026-01-03", null]])
    );
}

#[test]
fn a_figure_of_256_bits_fails_rather_than_wrap_round() {
    let client = client();
    let product = whole(&client, "t", json!({"metrics": ["max(widest) * 7"]}));
    product.says("query_failed", "does not fit in 256 bits");
    for column in ["widest", "vast"] {
        let of = |function: &str| {
            whole(&client, "t", json!({"metrics": [format!("{function}({column})")]}))
        };
        of("sum").says("query_failed", "does not fit in 256 bits");
        if column == "vast" {
            of("median").says("query_failed", "does not fit in 256 bits");
        }
        let average = of("avg")["rows"][0][0].as_f64().unwrap();
        assert!((average / (6e76 / 7.0) - 1.0).abs() < 1e-14, "{column}: {average}");
    }
}

#[test]
fn a_filter_is_exact_at_the_ends_of_its_columns_range() {
    let client = client();
    for (column, op, value, count) in [
        ("long", ">", json!("9007199254740992.5"), 6),
        ("long", "=", json!("9007199254740992.5"), 0),
        ("long", ">", json!(-0.5), 7),
        ("wide", "=", json!("340282366920938463463374607431768211755"), 0),
        ("vast", ">", json!(2.5), 6),
        ("money", "in", json!([1.5, 99_999_999_999.5]), 6),
        ("money", "not in", json!([1.505]), 7),
        ("far", ">", json!("2026-01-01T00:00:00.5Z"), 6),
        ("far", "in", json!(["2299-01-01T00:00:00Z"]), 6),
    ] {
        let filters = json!([{"column": column, "op": op, "value": value}]);
        let reply = whole(&client, "t", json!({"filters": filters}));
        assert_eq!(reply["rows"], json!([[count]]), "{filters}");
    }
}

#[test]
fn a_filter_keeps_the_fraction_of_a_second_before_1970() {
    let client = client();
    for op in ["=", "in"] {
        let filters = json!([{"column": "at", "op": op, "value": "1965-01-01T00:00:00.25Z"}]);
        assert_eq!(whole(&client, "old", json!({"filters": filters}))["rows"], json!([[1]]));
    }
}

#[test]
fn a_datetime64_of_whole_seconds_is_filtered_in_all_its_years() {
    for (op, value) in [
        ("=", "1965-01-01T00:00:00Z"),
        (">", "2200-01-01T00:00:00Z"),
        ("<", "2299-01-01T00:00:00Z"),
    ] {
        let filters = json!([{"column": "at", "op": op, "value": value}]);
        assert_eq!(whole(&client(), "ends", json!({"filters": filters}))["rows"], json!([[1]]));
    }
}

#[test]
fn the_difference_of_two_values_is_taken_in_a_wider_type() {
    let reply =
        whole(&client(), "ends", json!({"metrics": ["max(most) - min(most)", "p25(ratio)"]}));
    assert_eq!(reply["rows"], json!([["199999999999999999999999999999999999998", 268_435_456.75]]));
}

#[test]
fn the_last_nanosecond_of_a_bucket_before_1970_stays_in_it() {
    for (interval, start) in [("hour", "1964-12-31 23:00:00"), ("15m", "1964-12-31 23:45:00")] {
        let reply = client().call("aggregate", json!({"table": "old_ticks", "interval": interval}));
        assert_eq!(reply["rows"], json!([[start, 1]]));
    }
}

#[test]
fn a_window_on_a_datetime64_keeps_its_last_second_and_uses_the_index() {
    for key in ["at", "(toDate(at), at)", "toStartOfHour(at)", "toDateTime(at)"] {
        // There are 10 rows a second, and the last 100 of the 1,000 are on 2 January.
        let database = CLICKHOUSE.database_with(&format!(
            "CREATE TABLE t ENGINE = MergeTree ORDER BY {key} SETTINGS index_granularity = 4 AS SELECT toDateTime64('2026-01-01 23:58:30', 3, 'UTC') + toIntervalMillisecond(number * 100) AS at, number AS n FROM numbers(1000)"
        ));
        let client = Setup::new().user("readonly1").database(&database).stdio();
        let reply = whole(&client, "t", json!({"to": "2026-01-02", "metrics": ["uniq(n)"]}));
        assert_eq!(reply["rows"], json!([[900]]), "{key}");
        let filters = json!([{"column": "at", "op": ">", "value": 1_767_312_000}]);
        let reply = whole(&client, "t", json!({"filters": filters, "metrics": ["uniq(n)"]}));
        assert_eq!(reply["rows"], json!([[99]]), "{key}");
        let reply = whole(&client, "t", json!({"to": "2026-01-01", "metrics": ["uniq(n)"]}));
        assert!(reply["rows_read"].as_u64().unwrap() < 100, "{key}: {}", reply.text);
    }
}

/// On 27 October 2024, Berlin had the hour from 02:00 twice. The rows begin with the first, and come
/// every 10 minutes on each of two shards.
#[test]
fn a_time_in_a_repeated_hour_reaches_the_shards_unchanged() {
    let client = Setup::at(&SHARDED.url()).database("default").stdio();
    let end = "2024-10-27T02:30:00+01:00";
    for column in ["at", "fine"] {
        let filters = json!([{"column": column, "op": "<", "value": end}]);
        for cut in [json!({"to": end, "time_column": column}), json!({"filters": filters})] {
            assert_eq!(whole(&client, "autumn", cut.clone())["rows"], json!([[18]]), "{cut}");
        }
        let window = json!({"from": "2024-10-27T02:00:00+01:00", "to": end, "time_column": column});
        let reply =
            client.call("aggregate", merged(window, json!({"table": "autumn", "interval": "15m"})));
        assert_eq!(reply["rows"], json!([["2024-10-27 02:00:00", 4], ["2024-10-27 02:15:00", 2]]));
    }
}

#[test]
fn floats_too_large_to_square_are_still_compared() {
    let arguments =
        json!({"table": "huge", "metric": "avg(x)", "from": "2026-01-02", "to": "2026-01-03"});
    assert_eq!(client().call("explain_change", arguments)["change"], 1e300);
}

/// On 15 October 2017, the clocks of São Paulo went from 23:59 to 01:00.
#[test]
fn a_day_with_no_midnight_begins_at_its_first_instant() {
    let client = client();
    for (window, hours) in [
        (json!({"from": "2017-10-14", "to": "2017-10-15"}), 24),
        (json!({"from": "2017-10-15", "to": "2017-10-16"}), 23),
        (json!({"last": "1d", "to": "2017-10-15"}), 24),
        (json!({"last": "1d", "to": "2017-10-16"}), 23),
    ] {
        assert_eq!(whole(&client, "hours", window.clone())["rows"], json!([[hours]]), "{window}");
    }
}

#[test]
fn a_merge_table_takes_final_if_it_is_new_or_only_some_of_its_tables_do() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE a_old ENGINE = MergeTree ORDER BY id AS SELECT 0 AS id
         CREATE TABLE first AS a_old ENGINE = Merge(currentDatabase(), '^a_')",
    );
    let client = Setup::new().user("readonly1").database(&database).stdio();
    assert_eq!(whole(&client, "first", json!({}))["rows"], json!([[1]]));
    CLICKHOUSE.run(&format!(
        "CREATE TABLE {database}.b_new (id UInt8) ENGINE = ReplacingMergeTree ORDER BY id
         INSERT INTO {database}.b_new SETTINGS optimize_on_insert = 0 VALUES (1), (1)
         CREATE TABLE {database}.second (id UInt8) ENGINE = Merge({database}, '^[ab]_')"
    ));
    assert_eq!(whole(&client, "second", json!({}))["rows"], json!([[2]]));
}

#[test]
fn a_distributed_table_with_no_zone_takes_a_window_with_an_offset() {
    let client = Setup::at(&SHARDED.url()).database("default").stdio();
    let window = json!({"from": "2026-01-01T11:00:00+01:00", "to": "2026-01-01T10:00:00.5Z"});
    assert_eq!(whole(&client, "times", window)["rows"], json!([[2]]));
}

#[test]
fn a_select_gets_the_current_rows_where_final_is_not_enough() {
    let client = Setup::at(&SHARDED.url()).database("default").stdio();
    for (source, metric, figure) in [("with_final", "count", 1), ("summed FINAL", "avg(buys)", 0)] {
        let query = format!("SELECT * FROM {source}");
        let arguments = json!({"query": query, "metrics": [metric], "interval": "none"});
        assert_eq!(client.call("aggregate", arguments)["rows"], json!([[figure]]), "{source}");
    }
}

#[test]
fn totals_that_may_be_split_among_shards_are_noted_unless_they_are_merged() {
    let client = Setup::at(&SHARDED.url()).database("default").stdio();
    for (table, metric, is_noted) in [
        ("t", "count", true),
        ("t", "sum(most)", true),
        ("t", "uniq(users)", false),
        ("v", "count", true),
    ] {
        let reply = whole(&client, table, json!({"metrics": [metric]}));
        assert_eq!(reply.notes().contains("on each shard"), is_noted, "{}", reply.text);
    }
    let arguments = json!({"query": "SELECT * FROM t", "interval": "none"});
    client.call("aggregate", arguments).says("ok", "on each shard");
}
