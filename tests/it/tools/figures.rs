//! The figures of `aggregate` and `explain_change`, on the values and times that are easy to get wrong.

use crate::support::*;

/// Runs `check` on the table `t`, under `readonly=1`, with an open key and with a restricted one.
fn with_each_key(columns: &str, rows: &str, check: impl Fn(&dyn Fn(&str, Value) -> Reply)) {
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE t ({columns}, secret String MATERIALIZED 'PLANTED') ENGINE = MergeTree ORDER BY ()
         INSERT INTO t {rows}"
    ));
    let names = columns.split(", ").filter_map(|column| Some(column.split_once(' ')?.0));
    let scope = json!({"allowedTables": ["t"], "allowedColumns": {"t": names.collect::<Vec<_>>()}});
    let setup = Setup::new().user("readonly1").database(&database);
    let server = setup.scopes(json!({"limited": scope, "open": {}})).http();
    for key in ["open", "limited"] {
        let client = server.client_with(key);
        check(&|tool, arguments| {
            let reply = client.call(tool, merged(json!({"table": "t"}), arguments));
            reply.says("ok", "");
            reply
        });
    }
}

#[test]
fn percentiles_interpolate_and_wide_numbers_do_not_overflow() {
    let columns = "d Decimal(9,2), n Nullable(Decimal(18,2)), none Nullable(Decimal(9,2)), wide Decimal(38,2), i Int64, u UInt64, signs Int64, huge Int128";
    let nines = "9".repeat(35);
    let huge = format!("1{}", "0".repeat(38));
    let rows = format!(
        "VALUES (10, NULL, NULL, '{nines}9.01', 5000000000000000000, 10000000000000000000, -9000000000000000000, '{huge}'), \
         (20, 0.01, NULL, '{nines}9.02', 5000000000000000000, 10000000000000000000, 9000000000000000000, '{huge}')"
    );
    with_each_key(columns, &rows, |call| {
        for (metric, expected) in [
            ("median(d)", json!("15")),
            ("p95(d)", json!("19.5")),
            ("p99.9(-d)", json!("-10.01")),
            ("p0(d)", json!("10")),
            ("p100(d)", json!("20")),
            ("p95(n)", json!("0.01")),
            ("median(n)", json!("0.01")),
            ("p95(none)", Value::Null),
            ("median(none)", Value::Null),
            ("median(wide)", json!(format!("{nines}9.015"))),
            ("p25(wide)", json!(format!("{nines}9.0125"))),
            ("sum(wide)", json!(format!("1{nines}8.03"))),
            ("sum(huge)", json!(huge.replace('1', "2"))),
            ("median(signs)", json!(0)),
        ] {
            let reply = call("aggregate", json!({"interval": "none", "metrics": [metric]}));
            assert_eq!(reply["rows"], json!([[expected]]), "{metric}");
        }
        for (column, expected) in [("i", 5e18), ("u", 1e19), ("huge", 1e38), ("wide", 1e36)] {
            let metrics = [format!("avg({column})")];
            let reply = call("aggregate", json!({"interval": "none", "metrics": metrics}));
            let cell = &reply["rows"][0][0];
            let average = cell.as_f64().or_else(|| cell.as_str()?.parse().ok()).unwrap();
            assert!((average / expected - 1.0).abs() < 1e-14, "{column}: {average}");
        }
    });
}

#[test]
fn a_percentile_of_times_lies_between_them() {
    let columns = "day Date, old Nullable(Date32), at DateTime('Asia/Tokyo'), fine DateTime64(9,'Asia/Tokyo')";
    let rows = "VALUES ('2026-01-01', '1950-01-01', '2026-01-01 10:00:00', '2026-01-01 10:00:00.000000001'), ('2026-01-05', '1950-01-03', '2026-01-01 12:00:00', '2026-01-01 10:00:00.000000005')";
    with_each_key(columns, rows, |call| {
        let metrics = ["p25(day)", "median(old)", "median(at)", "p75(fine)"];
        let arguments = json!({"interval": "none", "metrics": metrics});
        assert_eq!(
            call("aggregate", arguments.clone())["rows"],
            json!([[
                "2026-01-02",
                "1950-01-02",
                "2026-01-01 11:00:00",
                "2026-01-01 10:00:00.000000004"
            ]])
        );
        let none = json!({"filters": [{"column": "day", "op": "<", "value": "2000-01-01"}]});
        assert_eq!(
            call("aggregate", merged(arguments, none))["rows"],
            json!([[null, null, null, null]])
        );
    });
}

#[test]
fn a_filter_that_excludes_a_value_keeps_the_rows_with_none() {
    let rows = "VALUES ('red', 1), ('blue', 2), (NULL, NULL)";
    with_each_key("team LowCardinality(Nullable(String)), n Nullable(UInt8)", rows, |call| {
        for (column, op, value, count) in [
            ("team", "!=", json!("red"), 2),
            ("team", "not in", json!(["red", "blue"]), 1),
            ("team", "not like", json!("r%"), 2),
            ("upper(team)", "not ilike", json!("r%"), 2),
            ("n", "!=", json!(1), 2),
            ("n", "!=", Value::Null, 2),
            ("n", "<", json!(2), 1),
        ] {
            let filters = json!([{"column": column, "op": op, "value": value}]);
            let reply = call("aggregate", json!({"interval": "none", "filters": filters}));
            assert_eq!(reply["rows"], json!([[count]]), "{filters}");
        }
    });
}

#[test]
fn whole_months_and_days_are_compared_with_those_before_by_the_calendar() {
    let rows = "SELECT toDateTime('2023-12-01 12:00:00', 'UTC') + number * 86400 AS at, toDate(at) FROM numbers(1000)";
    with_each_key("at DateTime('UTC'), day Date", rows, |call| {
        for (period, start, days) in [
            (json!({"from": "2025-06-01", "to": "2025-07-01"}), "2025-05-01", 31),
            (json!({"from": "2025-04-01", "to": "2025-07-01"}), "2025-01-01", 90),
            (json!({"from": "2025-01-01", "to": "2026-01-01"}), "2024-01-01", 366),
            (json!({"last": "1mo", "to": "2025-04-01"}), "2025-02-01", 28),
            (json!({"last": "30d", "to": "2025-07-01"}), "2025-05-02", 30),
            (json!({"from": "2025-03-31", "to": "2025-04-01"}), "2025-03-30", 1),
            (
                json!({"from": "2025-02-01", "to": "2025-03-01", "baseline_from": "2024-02-01"}),
                "2024-02-01",
                29,
            ),
            (
                json!({"from": "2025-02-01", "to": "2025-03-01", "baseline_to": "2025-01-01"}),
                "2024-12-01",
                31,
            ),
        ] {
            for (column, time) in [("at", " 00:00:00"), ("day", "")] {
                let more = json!({"time_column": column, "timezone": "Europe/Berlin"});
                let reply = call("explain_change", merged(period.clone(), more));
                assert_eq!(reply["baseline_period"]["from"], format!("{start}{time}"), "{period}");
                assert_eq!(reply["baseline"], days, "{period}");
            }
        }
    });
}

#[test]
fn a_bucket_is_partial_where_steady_data_begins_or_ends_in_it() {
    for (kept, more, partial) in [
        ("n < 360", json!({}), json!(["2026-01-19"])),
        ("n < 360", json!({"metrics": ["sum(n)"]}), json!(["2026-01-19"])),
        ("n < 360", json!({"from": "2026-01-05", "to": "2026-02-09"}), json!(["2026-01-19"])),
        ("n < 360 AND n % 24 = 0", json!({"time_column": "day"}), json!(["2026-01-19"])),
        ("n >= 72", json!({}), json!(["2026-01-05"])),
        ("n BETWEEN 8 AND 99", json!({"interval": "day"}), json!(["2026-01-05", "2026-01-09"])),
        ("n >= 0", json!({"metrics": ["sum(n)"]}), json!([])),
        ("n % 168 < 120", json!({"metrics": ["sum(n)"]}), json!([])),
        ("n % 24 BETWEEN 9 AND 16", json!({"metrics": ["sum(n)"], "interval": "day"}), json!([])),
        ("n IN (100, 200, 300, 490, 510)", json!({"metrics": ["sum(n)"]}), json!([])),
        // The data goes on after the window, so this is a true drop.
        ("n NOT BETWEEN 360 AND 503", json!({"to": "2026-01-26"}), json!([])),
    ] {
        // Five weeks of hours, from a Monday.
        let rows = format!(
            "SELECT toDateTime('2026-01-05', 'UTC') + number * 3600 AS at, toDate(at), number AS n FROM numbers(840) WHERE {kept}"
        );
        with_each_key("at DateTime('UTC'), day Date, n UInt32", &rows, |call| {
            let base = json!({"time_column": "at", "interval": "week"});
            let reply = call("aggregate", merged(base, more.clone()));
            assert_eq!(reply["partial"], partial, "{kept}: {}", reply.text);
            assert!(!reply.notes().contains("may be partial"), "{}", reply.text);
        });
    }
}

#[test]
fn a_filter_makes_no_bucket_partial() {
    // The data ends at noon on 20 January.
    let rows = "SELECT toDateTime('2026-01-01', 'UTC') + number * 3600, number FROM numbers(468)";
    with_each_key("at DateTime('UTC'), n UInt32", rows, |call| {
        for (kept, partial) in
            [("n BETWEEN 110 AND 220", json!([])), ("n >= 110", json!(["2026-01-20"]))]
        {
            let filters = json!([{"column": kept, "op": "=", "value": 1}]);
            let reply = call("aggregate", json!({"filters": filters}));
            assert_eq!(reply["partial"], partial, "{kept}: {}", reply.text);
            assert!(!reply.notes().contains("may be partial"), "{}", reply.text);
        }
    });
}

#[test]
fn a_window_with_an_open_end_is_scanned_once() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE scanned_once (at DateTime64(3, 'UTC')) ENGINE = MergeTree ORDER BY ()
         INSERT INTO scanned_once SELECT toDateTime('2026-01-01', 'UTC') + number FROM numbers(36000)",
    );
    let server = Setup::new().database(&database).scopes(json!({"open": {}})).http();
    let client = server.client_with("open");
    for (arguments, buckets) in [
        (json!({"interval": "hour"}), 10),
        (json!({"interval": "10m", "from": "2026-01-01"}), 60),
        (json!({"interval": "10m", "to": "2026-01-01T11:00"}), 66),
    ] {
        let reply = client.call("aggregate", merged(json!({"table": "scanned_once"}), arguments));
        assert_eq!(reply["row_count"], buckets, "{}", reply.text);
    }
    let scans = CLICKHOUSE.logged("count()", "query LIKE '%scanned_once%GROUP BY%'");
    assert_eq!(scans, "3");
}

#[test]
fn a_shorter_month_comes_with_the_change_that_its_length_makes() {
    let rows = "SELECT toDateTime('2026-01-01', 'UTC') + number * 600, 2 FROM numbers(9000)";
    with_each_key("at DateTime('UTC'), n UInt8", rows, |call| {
        let of = |metric: &str| {
            call(
                "explain_change",
                json!({"metric": metric, "from": "2026-02-01", "to": "2026-03-01"}),
            )
        };
        of("count")
            .says("ok", "a change of -432. Per day, the metric is 144 against the baseline's 144.");
        of("sum(n)").says("ok", "a change of -864. Per day, the metric is 288 against");
        for metric in ["avg(n)", "uniq(n)"] {
            assert!(!of(metric).notes().contains("Per day"), "{metric}");
        }
    });
}

#[test]
fn stray_times_neither_crowd_out_the_data_nor_fill_the_gap() {
    let rows = "SELECT multiIf(number = 0, toDateTime64('1970-01-01', 3, 'UTC'), number = 200, toDateTime64('1900-01-01', 3, 'UTC'), number = 201, toDateTime64('2299-01-01', 3, 'UTC'), toDateTime64('2026-01-01', 3, 'UTC') + number * 3600), number FROM numbers(202)";
    with_each_key("at DateTime64(3,'UTC'), n UInt8", rows, |call| {
        let only = |kept: &str| json!({"filters": [{"column": kept, "op": "=", "value": 1}]});
        let total = |reply: &Reply| -> u64 {
            let rows = reply["rows"].as_array().unwrap().iter();
            rows.map(|row| row.as_array().unwrap().last().unwrap().as_u64().unwrap()).sum()
        };
        for more in
            [json!({}), json!({"time_column": "toDateTime(at)"}), json!({"group_by": ["n % 2"]})]
        {
            let reply = call("aggregate", merged(only("n < 200"), more));
            assert_eq!((&reply["rows"][0][0], total(&reply)), (&json!("2026-01-01"), 199));
            reply.says("ok", "1 earlier row, at 1970-01-01");
            assert_eq!(reply["truncated"], true);
        }
        for interval in ["hour", "6h", "3d", "week", "month"] {
            let reply = call("aggregate", json!({"interval": interval}));
            reply.says("ok", "1 later row, at 229");
            assert!(total(&reply) >= 199, "{}", reply.text);
        }
        for window in [
            json!({}),
            json!({"from": "1900-01-01"}),
            json!({"to": "2299-12-31"}),
            json!({"from": "1900-01-01", "to": "2299-12-31"}),
        ] {
            let arguments = merged(only("n IN (1, 2, 200, 201)"), json!({"interval": "minute"}));
            let reply = call("aggregate", merged(arguments, window));
            assert_eq!((&reply["row_count"], total(&reply)), (&json!(61), 2), "{}", reply.text);
        }
        let newest = call("aggregate", merged(only("n < 200"), json!({"interval": "minute"})));
        let last = newest["rows"].as_array().unwrap().last();
        assert_eq!(last, Some(&json!(["2026-01-09 07:00:00", 1])));
        let none = merged(
            only("n > 250"),
            json!({"interval": "second", "from": "1900-01-01", "to": "2299-01-01"}),
        );
        assert_eq!(call("aggregate", none)["rows"], json!([]));
    });
}

#[test]
fn hours_follow_a_clock_that_changes_by_half_an_hour() {
    let rows = "SELECT toDateTime(arrayJoin(['2026-04-04', '2026-10-03']), 'UTC') + number * 600 AS at, at FROM numbers(144)";
    with_each_key("at DateTime('UTC'), fine DateTime64(3)", rows, |call| {
        for (day, interval, expected) in [
            ("2026-10-04", "hour", vec![("00:00", 6), ("01:00", 6), ("02:30", 3), ("03:00", 6)]),
            ("2026-10-04", "2h", vec![("00:00", 12), ("02:30", 9)]),
            ("2026-04-05", "hour", vec![("00:00", 6), ("01:00", 9), ("02:00", 6), ("03:00", 6)]),
        ] {
            let expected =
                expected.iter().map(|(time, rows)| json!([format!("{day} {time}:00"), rows]));
            let expected: Value = expected.collect();
            for column in ["at", "fine"] {
                let arguments = json!({"time_column": column, "interval": interval, "from": day, "to": format!("{day}T04:00"), "timezone": "Australia/Lord_Howe"});
                assert_eq!(call("aggregate", arguments)["rows"], expected);
            }
        }
    });
}
