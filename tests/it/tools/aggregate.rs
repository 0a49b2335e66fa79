//! `aggregate`.

use crate::support::*;

#[test]
fn buckets_metrics_groups_and_filters_under_every_account() {
    for user in ACCOUNTS {
        let client = Setup::new().user(user).stdio();
        let reply = client.call("aggregate", json!({
            "table": "events", "from": "2026-01-01", "to": "2026-01-03", "group_by": ["kind"],
            "metrics": ["count", "SUM(amount)", "uniq(user_id)", "max(id)", "median(id)"],
            "filters": [{"column": "kind", "op": "in", "value": ["buy", "x' OR 1 --"]}, {"column": "id", "op": ">", "value": -1.5}],
        }));
        assert_eq!(
            reply["columns"],
            json!([
                "bucket",
                "kind",
                "count",
                "sum(amount)",
                "uniq(user_id)",
                "max(id)",
                "median(id)"
            ])
        );
        assert_eq!(
            reply["rows"],
            json!([
                ["2026-01-01", "buy", 8, 30, 8, 23, 12.5],
                ["2026-01-02", "buy", 8, 42, 8, 47, 36.5]
            ])
        );
        assert!(!reply["sql"].as_str().unwrap().contains("buy"));
        let again = client.call(
            "run_query",
            json!({"query": reply["sql"], "params": reply["params"], "fresh": true}),
        );
        assert_eq!(again["rows"], reply["rows"]);
    }
}

#[test]
fn a_filter_finer_than_its_column_is_not_rounded() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (price Decimal(10, 2), at DateTime('Asia/Tokyo'), n UInt8, f Float32, prices Array(Decimal(10, 2))) ENGINE = MergeTree ORDER BY (price, at, n)
        INSERT INTO t VALUES (1.5, '2026-01-01 09:00:00', 2, 0.1, [1.5])",
    );
    let client = Setup::new().database(&database).stdio();
    let filtered = |column, op, value| {
        let filters = json!([{"column": column, "op": op, "value": value}]);
        client.call("aggregate", json!({"table": "t", "filters": filters}))
    };
    for (column, op, value, matches) in [
        ("price", "=", json!(1.5), true),
        ("price", "=", json!(1.505), false),
        ("price", ">=", json!("1.505"), false),
        ("price", "<", json!(1.505), true),
        ("price", "<", json!(1e12), true),
        ("price", "in", json!([1.505, 2]), false),
        ("price", "in", json!([1.505, 1.5]), true),
        ("price", "not in", json!([1.505]), true),
        ("prices", "has", json!(1.505), false),
        ("prices", "has", json!(1.5), true),
        ("at", "<", json!("2026-01-01 09:00:00.5"), true),
        ("at", ">=", json!("2026-01-01T00:00:00.5Z"), false),
        ("at", "in", json!(["2026-01-01 09:00:00.5"]), false),
        ("at", "not in", json!(["2026-01-01 09:00:00.5"]), true),
        ("at", "in", json!(["2026-01-01T00:00:00.000Z"]), true),
        ("n", "=", json!(2.0), true),
        ("n", "<", json!(2.5), true),
        ("n", "in", json!([2.5, 258]), false),
        ("n", "in", json!([2.5, 2]), true),
        ("f", "=", json!(0.1), true),
    ] {
        let reply = filtered(column, op, value.clone());
        assert_eq!(reply["row_count"], u8::from(matches), "{column} {op} {value}: {}", reply.text);
    }
    filtered("price", "=", json!("much")).says("invalid_argument", "plain digits");
    filtered("price", "=", json!(1e30)).says("invalid_argument", "as a string");
}

#[test]
fn every_interval_matches_the_calendar_and_shows_empty_buckets() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (at DateTime('UTC'), day Date MATERIALIZED toDate(at), fine Nullable(DateTime64(3, 'UTC')) MATERIALIZED at, old Date32 MATERIALIZED toDate32(at) - INTERVAL 100 YEAR, v UInt8) ENGINE = MergeTree ORDER BY at
         INSERT INTO t VALUES ('2026-03-01 10:20:00', 4), ('2026-03-01 10:59:59', 6)",
    );
    let client = Setup::new().user("readonly1").database(&database).stdio();
    for (interval, from, to, buckets, filled) in [
        (
            "15 minutes",
            "2026-03-01T10:05",
            "2026-03-01T11:00",
            vec![
                "2026-03-01 10:00:00",
                "2026-03-01 10:15:00",
                "2026-03-01 10:30:00",
                "2026-03-01 10:45:00",
            ],
            vec![0, 1, 0, 1],
        ),
        (
            "hour",
            "2026-03-01T10:00:00+01:00",
            "2026-03-01 11:00:00.5Z",
            vec!["2026-03-01 09:00:00", "2026-03-01 10:00:00", "2026-03-01 11:00:00"],
            vec![0, 2, 0],
        ),
        (
            "12 hours",
            "2026-03-01",
            "2026-03-02",
            vec!["2026-03-01 00:00:00", "2026-03-01 12:00:00"],
            vec![2, 0],
        ),
        (
            "day",
            "2026-02-28",
            "2026-03-03",
            vec!["2026-02-28", "2026-03-01", "2026-03-02"],
            vec![0, 2, 0],
        ),
        ("week", "2026-02-25", "2026-03-03", vec!["2026-02-23", "2026-03-02"], vec![2, 0]),
        (
            "month",
            "2026-01-31",
            "2026-04-01",
            vec!["2026-01-01", "2026-02-01", "2026-03-01"],
            vec![0, 0, 2],
        ),
        (
            "quarter",
            "2025-12-31",
            "2026-04-02",
            vec!["2025-10-01", "2026-01-01", "2026-04-01"],
            vec![0, 2, 0],
        ),
        ("year", "2025-06-01", "2027-01-01", vec!["2025-01-01", "2026-01-01"], vec![0, 2]),
    ] {
        let expected: Vec<_> = buckets.iter().zip(filled).collect();
        for column in ["at", "fine", "day"] {
            let reply = client.call("aggregate", json!({"table": "t", "time_column": column, "interval": interval, "from": from, "to": to}));
            match column == "day" && buckets[0].len() > 10 {
                true => reply.says("invalid_argument", "no time of day"),
                false => assert_eq!(reply["rows"], json!(expected), "{}", reply.text),
            }
        }
    }
    assert_eq!(
        client.call("aggregate", json!({"table": "t", "time_column": "old", "interval": "month"}))
            ["rows"],
        json!([["1926-03-01", 2]])
    );
    let gap = client.call("aggregate", json!({"table": "t", "from": "2026-03-01", "last": null, "to": "2026-03-03", "group_by": "day", "metrics": "[\"avg(v)\", \"sum(v)\"]"}));
    assert_eq!(
        gap["rows"],
        json!([["2026-03-01", "2026-03-01", 5, 10], ["2026-03-02", null, null, 0]])
    );
    assert_eq!(
        client.call("aggregate", json!({"table": "t", "last": "24h", "to": "2026-03-02"}))["rows"],
        json!([["2026-03-01", 2]])
    );
    for (column, interval, last, buckets) in
        [("at", "hour", "24h", 25), ("fine", "6h", "24h", 5), ("day", "day", "7d", 7)]
    {
        let reply = client.call(
            "aggregate",
            json!({"table": "t", "time_column": column, "interval": interval, "last": last}),
        );
        assert_eq!(reply["row_count"], buckets, "{}", reply.text);
    }
}

#[test]
fn times_outside_the_range_of_datetime_do_not_wrap_round() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE old (at DateTime64(3, 'Asia/Kolkata')) ENGINE = MergeTree ORDER BY at
        INSERT INTO old VALUES ('1960-01-01 00:59:59.5'), ('1960-01-01 02:00:00')
        CREATE TABLE recent (at DateTime('UTC'), day Date) ENGINE = MergeTree ORDER BY at
        INSERT INTO recent VALUES ('2026-01-01 00:00:00', '2026-01-01')
        CREATE TABLE edge (day Date32) ENGINE = MergeTree ORDER BY day
        INSERT INTO edge VALUES ('1900-01-01')",
    );
    let client = Setup::new().database(&database).stdio();
    for (arguments, expected) in [
        (
            json!({"table": "old", "interval": "hour"}),
            json!([
                ["1960-01-01 00:00:00", 1],
                ["1960-01-01 01:00:00", 0],
                ["1960-01-01 02:00:00", 1]
            ]),
        ),
        (
            json!({"table": "old", "interval": "30 minutes", "last": "1h", "to": "1960-01-01T01:00"}),
            json!([["1960-01-01 00:00:00", 0], ["1960-01-01 00:30:00", 1]]),
        ),
        (
            json!({"table": "old", "interval": "2 hours"}),
            json!([["1960-01-01 00:00:00", 1], ["1960-01-01 02:00:00", 1]]),
        ),
        (
            json!({"table": "recent", "from": "1960-01-01", "to": "1960-01-03"}),
            json!([["1960-01-01", 0], ["1960-01-02", 0]]),
        ),
        (
            json!({"table": "recent", "time_column": "day", "from": "2200-01-01", "to": "2200-01-02"}),
            json!([["2200-01-01", 0]]),
        ),
        (
            json!({"table": "recent", "interval": "hour", "from": "2200-01-01", "to": "2200-01-01T01:00"}),
            json!([["2200-01-01 00:00:00", 0]]),
        ),
        (
            json!({"table": "recent", "interval": "100 years", "last": "300q", "to": "2027-01-01"}),
            json!([["1900-01-01", 0], ["2000-01-01", 1]]),
        ),
        (json!({"table": "edge", "from": "1900-01-01"}), json!([["1900-01-01", 1]])),
    ] {
        assert_eq!(client.call("aggregate", arguments.clone())["rows"], expected, "{arguments}");
    }
    client
        .call("aggregate", json!({"table": "old", "last": "1000y"}))
        .says("invalid_argument", "1900");
}

#[test]
fn a_window_that_reaches_past_what_the_key_can_hold_loses_no_rows() {
    for (kind, keys) in [
        ("DateTime('UTC')", "ORDER BY at"),
        ("DateTime", "PARTITION BY toYYYYMM(at) ORDER BY toStartOfHour(at)"),
        ("DateTime64(3)", "PARTITION BY toMonday(at) ORDER BY toDate(at)"),
        ("Date", "PARTITION BY toYYYYMM(at) ORDER BY at"),
    ] {
        let database = CLICKHOUSE.database_with(&format!(
            "CREATE TABLE t (at {kind}) ENGINE = MergeTree {keys} AS SELECT toDateTime('2025-06-01') + number * 86400 FROM numbers(3)"
        ));
        let client = Setup::new().database(&database).stdio();
        for mut arguments in [
            json!({"from": "1970-01-01", "timezone": "Europe/Berlin"}),
            json!({"from": "1970-01-01", "timezone": "America/Lima"}),
            json!({"from": "1900-01-01"}),
            json!({"last": "100y"}),
            json!({"to": "2110-01-01"}),
            json!({"from": "2025-01-01", "to": "2160-01-01"}),
        ] {
            (arguments["table"], arguments["interval"]) = ("t".into(), "year".into());
            let reply = client.call("aggregate", arguments.clone());
            let filled: Vec<_> =
                reply["rows"].as_array().unwrap().iter().filter(|row| row[1] != 0).collect();
            assert_eq!(filled, [&json!(["2025-01-01", 3])], "{kind} {arguments}");
        }
    }
}

/// A DateTime64 with no window takes other SQL, as it may hold such times.
#[test]
fn a_datetime64_gets_the_same_buckets_as_a_datetime() {
    let database = CLICKHOUSE.database_with("CREATE TABLE t ENGINE = Memory AS SELECT start, at, addMilliseconds(toDateTime64(at, 3), 999) AS fine FROM (SELECT arrayJoin(['2026-03-08', '2026-11-01']) AS start, toDateTime(start, 'UTC') + number * 599 AS at FROM numbers(100) WHERE number NOT BETWEEN 60 AND 80)");
    let client = Setup::new().database(&database).stdio();
    for start in ["2026-03-08", "2026-11-01"] {
        for zone in ["America/New_York", "Asia/Kathmandu"] {
            for interval in ["100 seconds", "15 minutes", "hour", "2 hours", "day"] {
                let rows = |column| {
                    let filters = json!([{"column": "start", "op": "=", "value": start}]);
                    let arguments = json!({"table": "t", "time_column": column, "filters": filters, "interval": interval, "timezone": zone});
                    client.call("aggregate", arguments)["rows"].clone()
                };
                assert_eq!(rows("fine"), rows("at"), "{start}, {zone}, {interval}");
            }
        }
    }
}

#[test]
fn buckets_follow_daylight_saving() {
    let database = CLICKHOUSE.database_with("CREATE TABLE t ENGINE = Memory AS SELECT toDateTime('2026-01-01', 'UTC') + number * 3600 AS at FROM numbers(8760)");
    let client = Setup::new().database(&database).stdio();
    let rows = |interval, from, to, zone| {
        client.call(
            "aggregate",
            json!({"table": "t", "interval": interval, "from": from, "to": to, "timezone": zone}),
        )["rows"]
            .clone()
    };
    const YORK: &str = "America/New_York";
    assert_eq!(
        rows("day", "2026-03-07", "2026-03-10", YORK),
        json!([["2026-03-07", 24], ["2026-03-08", 23], ["2026-03-09", 24]])
    );
    assert_eq!(rows("day", "2026-11-01", "2026-11-02", YORK), json!([["2026-11-01", 25]]));
    assert_eq!(
        rows("12 hours", "2026-11-01", "2026-11-02", YORK),
        json!([["2026-11-01 00:00:00", 13], ["2026-11-01 12:00:00", 12]])
    );
    assert_eq!(
        rows("2 hours", "2026-03-08", "2026-03-08T06:00", YORK),
        json!([["2026-03-08 00:00:00", 2], ["2026-03-08 03:00:00", 1], ["2026-03-08 04:00:00", 2]])
    );
    assert_eq!(
        rows("hour", "2026-11-01T00:00", "2026-11-01T02:00", YORK),
        json!([["2026-11-01 00:00:00", 1], ["2026-11-01 01:00:00", 1], ["2026-11-01 01:00:00", 1]])
    );
    assert_eq!(
        rows("hour", "2026-06-01T00:00", "2026-06-01T02:00", "Asia/Kolkata"),
        json!([["2026-06-01 00:00:00", 1], ["2026-06-01 01:00:00", 1]])
    );
}

#[test]
fn merging_engines_are_read_rightly() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE states (day Date, u AggregateFunction(uniq, UInt64), q AggregateFunction(quantilesExact(0.5, 0.9), UInt64), n SimpleAggregateFunction(sum, UInt64)) ENGINE = AggregatingMergeTree ORDER BY day
         SYSTEM STOP MERGES states
         INSERT INTO states SELECT '2026-01-01', uniqState(number), quantilesExactState(0.5, 0.9)(number), toUInt64(-1) - 10 FROM numbers(10)
         INSERT INTO states SELECT '2026-01-01', uniqState(number), quantilesExactState(0.5, 0.9)(number), 10 FROM numbers(5, 10)
         INSERT INTO states SELECT '2026-01-02', uniqState(number), quantilesExactState(0.5, 0.9)(number), 1 FROM numbers(1)",
    );
    let client = Setup::new().user("readonly1").stdio();
    let orders =
        client.call("aggregate", json!({"table": "orders", "metrics": ["count", "sum(total)"]}));
    assert_eq!(
        (&orders["rows"], orders.notes()),
        (&json!([["2026-03-01", 2, "15.75"]]), String::new())
    );
    let states = client.call("aggregate", json!({"table": "states", "database": database, "interval": "month", "metrics": ["uniq(u)", "p100(q)", "sum(n)"]}));
    assert_eq!(states["rows"], json!([["2026-01-01", 15, 14, "18446744073709551616"]]));
}

#[test]
fn a_time_column_that_prunes_nothing_is_noted() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY keyed AS SELECT toDateTime('2026-01-01') + number AS keyed, toDateTime('2026-01-01') + cityHash64(number) % 345600 AS loose FROM numbers(345600)",
    );
    let client = Setup::new().database(&database).stdio();
    let notes = |column| {
        client
            .call("aggregate", json!({"table": "t", "time_column": column, "from": "2026-01-02"}))
            .notes()
    };
    assert!(notes("loose").contains("`loose` prunes nothing") && notes("keyed").is_empty());
}

#[test]
fn bad_arguments_name_the_cause() {
    let client = Setup::new().stdio();
    for (mut arguments, kind, part) in [
        (json!({"table": "users"}), "invalid_argument", "no Date or DateTime"),
        (json!({"time_column": "id"}), "invalid_argument", "not a date"),
        (json!({"interval": "0 days"}), "invalid_argument", "interval"),
        (json!({"metrics": ["sum(amount) FROM billing --)"]}), "invalid_argument", "not a metric"),
        (json!({"metrics": ["sleep(amount)"]}), "invalid_argument", "not a metric"),
        (json!({"metrics": ["sum(note)"]}), "invalid_argument", "String"),
        (json!({"group_by": ["Kind"]}), "not_found", "Did you mean: kind"),
        (
            json!({"filters": [{"column": "id", "op": "= 1 OR", "value": 1}]}),
            "invalid_argument",
            "unknown op",
        ),
        (json!({"filter": []}), "invalid_argument", "filters"),
        (json!({"from": "2026-02-30"}), "invalid_argument", "`from`"),
        (json!({"from": "2026-02-02", "to": "2026-02-02"}), "invalid_argument", "exclusive"),
        (json!({"from": "2026-02-02", "last": "1d"}), "invalid_argument", "both"),
        (json!({"timezone": "Mars/Base'"}), "invalid_argument", "time zone"),
    ] {
        arguments.as_object_mut().unwrap().entry("table").or_insert("events".into());
        client.call("aggregate", arguments).says(kind, part);
    }
}

#[test]
fn a_chart_has_every_row_of_the_result() {
    let client = Setup::new().stdio();
    for (mut arguments, note) in [
        (json!({"group_by": ["kind"], "metrics": ["count", "avg(amount)"]}), ""),
        (json!({"interval": "year"}), ""),
        (
            json!({"interval": "month", "group_by": ["user_id"]}),
            "(other) adds up all but the 9 largest",
        ),
    ] {
        (arguments["table"], arguments["chart"]) = (json!("events"), json!(true));
        let reply = client.call("aggregate", arguments);
        reply.says("ok", note);
        assert_eq!(reply["chart"], json!({"rows": reply["row_count"]}));
        assert!(reply.pixels().iter().any(|value| *value < 100));
    }
}
