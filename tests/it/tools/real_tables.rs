//! `aggregate` on tables as people really make them.

use super::charts::has_colour;
use crate::support::*;

#[track_caller]
fn assert_rows(client: &impl Mcp, arguments: Value, expected: Value) -> Reply {
    let reply = client.call("aggregate", arguments.clone());
    reply.says("ok", "");
    assert_eq!(reply["rows"], expected, "{arguments}: {}", reply.text);
    reply
}

#[test]
fn the_time_is_used_and_its_date_prunes_only_where_no_row_is_lost() {
    let rows = "toDateTime('2026-01-01', 'UTC') + number * 60";
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE log (event_date Date, event_time DateTime('UTC'), inserted_at DateTime DEFAULT now()) ENGINE = MergeTree PARTITION BY toYYYYMM(event_date) ORDER BY event_date SETTINGS index_granularity = 512
         INSERT INTO log (event_time, event_date) SELECT {rows} AS t, toDate(t, 'Pacific/Kiritimati') FROM numbers(43200)
         CREATE TABLE derived (d Date MATERIALIZED toDate(seen), seen DateTime('UTC'), closed DateTime) ENGINE = MergeTree ORDER BY d SETTINGS index_granularity = 512
         INSERT INTO derived (seen) SELECT {rows} FROM numbers(43200)
         CREATE TABLE sampled (day Date, created DateTime('UTC'), shipped DateTime) ENGINE = MergeTree ORDER BY day SETTINGS index_granularity = 512
         INSERT INTO sampled SELECT toDate({rows} AS t), t, t + 400000 FROM numbers(43200)
         CREATE TABLE late (event_date Date DEFAULT toDate(event_time), event_time DateTime('UTC')) ENGINE = MergeTree ORDER BY event_date
         INSERT INTO late VALUES ('2026-01-10', '2026-01-10 23:00:00'), ('2026-02-20', '2026-01-10 23:30:00')
         CREATE TABLE orders (order_date Date, shipped_at DateTime) ENGINE = MergeTree ORDER BY order_date
         INSERT INTO orders VALUES ('2026-01-10', '2026-01-15 10:00:00')
         CREATE TABLE unclear (opened DateTime DEFAULT now(), closed DateTime) ENGINE = MergeTree ORDER BY ()"
    ));
    let client = Setup::new().user("readonly1").database(&database).stdio();
    let hour = json!({"interval": "hour", "from": "2026-01-11T08:00", "to": "2026-01-11T09:00", "timezone": "Asia/Tokyo"});
    for (table, time, count) in [
        ("log", "event_time", 60),
        ("derived", "seen", 60),
        ("sampled", "created", 60),
        ("late", "event_time", 2),
    ] {
        let arguments = merged(hour.clone(), json!({"table": table}));
        let reply = assert_rows(&client, arguments, json!([["2026-01-11 08:00:00", count]]));
        assert_eq!((&reply["time_column"], &reply["partial"]), (&json!(time), &json!([])));
        assert!(reply["rows_read"].as_u64().unwrap() < 8000, "{}", reply.text);
    }
    assert_rows(&client, json!({"table": "orders"}), json!([["2026-01-10", 1]]));
    client
        .call("aggregate", json!({"table": "unclear"}))
        .says("invalid_argument", "opened, closed");
    let old = client.call("aggregate", json!({"table": "log", "last": "7d"}));
    old.says("ok", "runs from 2026-01-01 00:00:00 to 2026-01-30 23:59:00");
}

#[test]
fn unix_time_and_iso_text_are_times_and_prune() {
    let second = "(1767225600 + number * 60)";
    for (kind, value) in [
        ("UInt32", second.to_owned()),
        ("UInt64", format!("{second} * 1000 + 999")),
        ("Int64", format!("{second} * 1000000")),
        ("UInt64", format!("{second} * 1000000000")),
        ("String", format!("formatDateTime(toDateTime({second}), '%FT%TZ', 'UTC')")),
        ("String", format!("formatDateTime(toDateTime({second}), '%FT%T-09:00', 'Etc/GMT+9')")),
    ] {
        let database = CLICKHOUSE.database_with(&format!(
            "CREATE TABLE t (ts {kind}, response_time UInt32, inserted_at DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY ts SETTINGS index_granularity = 512
             INSERT INTO t (ts, response_time) SELECT {value}, 5 FROM numbers(43200)"
        ));
        let client = Setup::new().database(&database).stdio();
        let table = json!({"table": "t", "timezone": "UTC"});
        let days = merged(table.clone(), json!({"from": "2026-01-10", "to": "2026-01-11T06:00"}));
        let reply = assert_rows(&client, days, json!([["2026-01-10", 1440], ["2026-01-11", 360]]));
        assert_eq!(
            (&reply["time_column"], &reply["partial"]),
            (&json!("ts"), &json!(["2026-01-11"]))
        );
        assert!(reply["rows_read"].as_u64().unwrap() < 8000, "{}", reply.text);
        let all = merged(table.clone(), json!({"interval": "month"}));
        assert_rows(&client, all, json!([["2026-01-01", 43200]]));
        let hours =
            merged(table.clone(), json!({"interval": "hour", "last": "1h", "to": "2026-01-02"}));
        assert_rows(&client, hours, json!([["2026-01-01 23:00:00", 60]]));
        let old = client.call("aggregate", merged(table, json!({"last": "7d", "interval": "6h"})));
        old.says("ok", "runs from 2026-01-01 00:00:00");
    }
}

const SPANS: &str = r#"CREATE TABLE spans (at DateTime('UTC'), status LowCardinality(String), count UInt8, day UInt8, attrs Map(LowCardinality(String), String), nums Map(String, UInt8), peer Tuple(host String, port UInt16), body String, tags Array(String), secret String) ENGINE = MergeTree ORDER BY at
    INSERT INTO spans VALUES ('2026-01-01 10:00:00', 'Error', 1, 1, {'route': '/a', 'size': '1000'}, {'n': 4}, ('x', 80), '{"user": {"id": 7}}', ['p', 'q'], 'PLANTED'), ('2026-01-01 20:00:00', 'Ok', 2, 1, {'route': '/a', 'size': '600'}, {}, ('x', 80), '{"user": {"id": "7"}}', ['p'], 'PLANTED'), ('2026-01-01 21:00:00', 'Ok', 3, 1, {'route': '/b', 'size': '70'}, {}, ('y', 81), '{}', [], 'PLANTED'), ('2026-01-01 22:00:00', 'Ok', 4, 1, {'route': '/a'}, {}, ('x', 80), '', [], 'PLANTED')"#;

#[test]
fn keys_paths_and_expressions_serve_anywhere_and_stay_in_their_place() {
    let database = CLICKHOUSE.database_with(&format!(
        "{SPANS}\nCREATE TABLE vault ENGINE = Memory AS SELECT 'PLANTED' AS word"
    ));
    let columns = ["at", "status", "count", "day", "attrs", "nums", "peer", "body", "tags"];
    let scope = json!({"allowedTables": ["spans"], "allowedColumns": {"spans": columns}});
    let server =
        Setup::new().database(&database).scopes(json!({"limited": scope, "open": {}})).http();
    let base = json!({"table": "spans", "interval": "none"});
    let filter = |column: &str, op: &str, value: Value| json!({"filters": [{"column": column, "op": op, "value": value}]});
    for (key, refusal) in [("open", "not_found"), ("limited", "forbidden")] {
        let client = server.client_with(key);
        for (more, expected) in [
            (json!({"group_by": ["attrs['route']"]}), json!([["/a", 3], ["/b", 1]])),
            (json!({"group_by": ["peer.host", "peer.2"]}), json!([["x", 80, 3], ["y", 81, 1]])),
            (json!({"group_by": ["body.user.id"]}), json!([["7", 2], [null, 2]])),
            (json!({"group_by": ["arrayJoin(tags)"]}), json!([["p", 2], ["q", 1]])),
            (json!({"group_by": ["count > 1 -- why"]}), json!([[1, 3], [0, 1]])),
            (json!({"group_by": ["toDate(at + INTERVAL 1 day)"]}), json!([["2026-01-02", 4]])),
            (json!({"group_by": ["attrs['route']"], "top": 1}), json!([["/a", 3], ["(other)", 1]])),
            (
                json!({"group_by": ["status"], "top": 1, "metrics": ["avg(status = 'Error')"], "interval": "day"}),
                json!([["2026-01-01", "(other)", 0], ["2026-01-01", "Error", 1]]),
            ),
            (
                json!({"metrics": ["count", "avg(status = 'Error')", "sum(count * 2)", "sum(CAST(count AS Int8))"]}),
                json!([[4, 0.25, 20, 10]]),
            ),
            (
                json!({"metrics": ["max(attrs['size'])", "avg(nums['n'])", "count(attrs['size'])"]}),
                json!([[1000, 4, 3]]),
            ),
            (json!({"metrics": ["sum(arrayCount(status -> status = 'p', tags))"]}), json!([[2]])),
            (
                merged(filter("count", ">", json!(9)), json!({"metrics": ["min(count)"]})),
                json!([[null]]),
            ),
            (filter("attrs['size']", ">=", json!(500)), json!([[2]])),
            (filter("attrs['size']", "=", json!(70)), json!([[1]])),
            (filter("attrs['size']", "is null", Value::Null), json!([[1]])),
            (filter("count = 1 OR count = 2", "=", json!(false)), json!([[2]])),
            (
                merged(filter("at", "<", json!("2026-01-02")), json!({"timezone": "Asia/Tokyo"})),
                json!([[1]]),
            ),
            (
                merged(
                    filter("at", "in", json!(["2026-01-01 19:00:00"])),
                    json!({"timezone": "Asia/Tokyo"}),
                ),
                json!([[1]]),
            ),
        ] {
            assert_rows(&client, merged(base.clone(), more), expected);
        }
        for text in [
            "1) OR (1",
            "count, day",
            "count AS day",
            "(count AS day)",
            "day FROM vault --",
            "day; SELECT 1",
            "tuple(*)",
            "untuple(peer)",
            "{v0:String}",
            "day /*",
            "$a$",
            "SELECT 1",
            "sum(day) OVER ()",
        ] {
            for more in [json!({"group_by": [text]}), filter(text, "=", json!(1))] {
                client
                    .call("aggregate", merged(base.clone(), more))
                    .says(refusal, "one expression");
            }
            // These two make a whole expression of aggregates.
            if !["1) OR (1", "count, day"].contains(&text) {
                let metric = json!({"metrics": [format!("uniq({text})")]});
                client
                    .call("aggregate", merged(base.clone(), metric))
                    .says("invalid_argument", "one expression");
            }
        }
        let repeating =
            merged(base.clone(), json!({"metrics": ["count", "uniq(arrayJoin(tags))"]}));
        client.call("aggregate", repeating).says("invalid_argument", "repeat rows");
    }
    for text in ["lower(secret)", "secret.a", "(SELECT word FROM vault)"] {
        let arguments = merged(base.clone(), json!({"group_by": [text]}));
        server.client_with("open").call("aggregate", arguments.clone()).says("ok", "");
        let refused = server.client_with("limited").call("aggregate", arguments);
        assert!(refused.outcome() != "ok" && !refused.text.contains("PLANTED"), "{}", refused.text);
    }
}

#[test]
fn partial_buckets_are_named_and_drawn_differently() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t ENGINE = Memory AS SELECT toDateTime('2026-01-01', 'Europe/Berlin') + number * 3600 AS at, toDate(at) AS day FROM numbers(1000)
         CREATE TABLE live ENGINE = Memory AS SELECT now() - number * 86400 * 400 AS at FROM numbers(2)",
    );
    let client = Setup::new().database(&database).stdio();
    for (column, interval, from, to, partial) in [
        ("at", "week", "2026-01-07", "2026-01-29", json!(["2026-01-05", "2026-01-26"])),
        ("day", "week", "2026-01-07", "2026-01-26", json!(["2026-01-05"])),
        ("at", "week", "2026-01-05", "2026-01-26", json!([])),
        ("day", "month", "2026-01-01", "2026-02-10", json!(["2026-02-01"])),
        ("at", "6h", "2026-01-05", "2026-01-05T13:00", json!(["2026-01-05 12:00:00"])),
    ] {
        let reply = client.call("aggregate", json!({"table": "t", "time_column": column, "interval": interval, "from": from, "to": to, "chart": true}));
        assert_eq!(reply["partial"], partial, "{}", reply.text);
        let marks = [reply.notes().contains("partial"), has_colour(&reply, [255, 243, 205])];
        assert_eq!(marks, [partial != json!([]); 2], "{}", reply.text);
    }
    let live = client.call("aggregate", json!({"table": "live", "interval": "year"}));
    assert_eq!(live["partial"], json!([live["rows"].as_array().unwrap().last().unwrap()[0]]));
    let bars = client.call(
        "aggregate",
        json!({"table": "t", "interval": "none", "group_by": ["day"], "chart": true}),
    );
    assert!(has_colour(&bars, [0, 114, 178]) && bars["chart"] == json!({"rows": 42}));
}

#[test]
fn over_the_cap_the_largest_groups_of_the_whole_window_are_kept() {
    // The higher groups are the larger, but only from the 21st day.
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t ENGINE = Memory AS SELECT toDate('2026-01-01') + intDiv(number, 300) AS day, number % 300 AS shop, if(number < 6000, 300 - shop, shop * 10) AS n FROM numbers(9000)",
    );
    let client = Setup::new().database(&database).stdio();
    let reply = client.call(
        "aggregate",
        json!({"table": "t", "group_by": ["shop"], "metrics": ["sum(n)"], "chart": true}),
    );
    reply.says("ok", "over the whole window");
    let rows = reply["rows"].as_array().unwrap();
    let last_day: Vec<_> =
        rows.iter().filter(|row| row[0] == "2026-01-30").map(|row| &row[1]).collect();
    assert!((292..300).all(|shop| last_day.contains(&&json!(shop.to_string()))), "{last_day:?}");
    let total: u64 = rows.iter().map(|row| row[2].as_u64().unwrap()).sum();
    assert_eq!((total, &reply["truncated"]), (20 * 45_150 + 10 * 448_500, &json!(true)));

    // With room for one row a bucket, the largest group alone spans the window.
    let year = json!({"table": "t", "group_by": ["shop"], "metrics": ["sum(n)"], "from": "2024-03-01", "to": "2026-01-31"});
    let reply = client.call("aggregate", year);
    reply.says("ok", "only the largest");
    assert_eq!(reply["rows"].as_array().unwrap().last(), Some(&json!(["2026-01-30", 299, 2990])));
}

#[test]
fn a_load_time_does_not_stand_in_for_a_key_that_cannot_be_read() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY day AS SELECT 20260110 AS day, now() AS inserted_at
         CREATE TABLE accounts (account UInt32, created_at DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY account
         INSERT INTO accounts VALUES (1500000000, '2026-01-10 12:00:00')",
    );
    let client = Setup::new().database(&database).stdio();
    client.call("aggregate", json!({"table": "t"})).says("invalid_argument", "rows were loaded");
    let day = json!([["2026-01-10", 1]]);
    assert_rows(&client, json!({"table": "t", "time_column": "YYYYMMDDToDate(day)"}), day.clone());
    assert_rows(&client, json!({"table": "accounts"}), day);
}

#[test]
fn a_distributed_table_is_ranked_over_all_its_shards() {
    let nodes = two_shards();
    // `both` is the largest route, though on neither shard.
    for (node, own) in nodes.iter().zip(["left", "right"]) {
        node.run(&format!(
            "CREATE TABLE t (day Date, ts UInt64, attrs Map(String, String), pin String) ENGINE = MergeTree PARTITION BY day ORDER BY ()
             INSERT INTO t SELECT '2026-01-01', 1767261600000 + number, map('route', if(number < 3, '{own}', 'both'), 'n', '2'), '' FROM numbers(5)
             CREATE TABLE d AS t ENGINE = Distributed(two, default, t)"
        ));
    }
    let scope = json!({"allowedTables": ["d"], "allowedColumns": {"d": ["day", "ts", "attrs"]}});
    let server = Setup::at(&nodes[0].url())
        .database("default")
        .scopes(json!({"limited": scope, "open": {}}))
        .http();
    let base = json!({"table": "d", "group_by": ["attrs['route']"], "top": 1, "metrics": ["count", "avg(attrs['n'])"], "timezone": "UTC", "from": "2026-01-01T06:00", "to": "2026-01-01T12:00"});
    for key in ["open", "limited"] {
        let client = server.client_with(key);
        let none = merged(base.clone(), json!({"interval": "none"}));
        assert_rows(&client, none, json!([["both", 4, 2], ["(other)", 6, 2]]));
        for (interval, bucket) in [("day", "2026-01-01"), ("6h", "2026-01-01 06:00:00")] {
            let arguments = merged(base.clone(), json!({"interval": interval}));
            assert_rows(
                &client,
                arguments,
                json!([[bucket, "(other)", 6, 2], [bucket, "both", 4, 2]]),
            );
        }
        client.call("aggregate", json!({"table": "d", "last": "1h"})).says("ok", "runs from");
    }
}
