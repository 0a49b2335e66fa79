//! Exact values, and the caps.

use crate::support::*;

const LOOK_ALIKE: &str =
    "'Code: 60. DB::Exception: only text. (UNKNOWN_TABLE) (version 1 (official build))'";

#[test]
fn values_are_exact_under_every_account() {
    let cases = [
        (
            "9007199254740991, -9007199254740991, 9007199254740992, toUInt256('1e0'::Float64), toInt128(-1)",
            json!([9007199254740991u64, -9007199254740991i64, "9007199254740992", 1, -1]),
        ),
        (
            "1e100, 1e-7, toFloat64(123456789012345678), [nan, -inf], toDecimal32(5, 2), [toDecimal64('-0.10', 2)]",
            json!([1e100, 1e-7, 123456789012345680u64, ["nan", "-inf"], "5", ["-0.1"]]),
        ),
        (
            r#"'a\tb\nc\\d\'e"f\0', '\\N', 'NULL', '', ['\\N', 'NULL', NULL, 'it\'s'], toFixedString('a', 2)"#,
            json!(["a\tb\nc\\d'e\"f\0", "\\N", "NULL", "", ["\\N", "NULL", null, "it's"], "a\0"]),
        ),
        (
            "true, [false], [unhex('FF')], map(unhex('FF'), 1), map('k', 1, 'k', 2), map(1, 'a')",
            json!([true, [false], [{"hex": "ff"}], [[{"hex": "ff"}, 1]], [["k", 1], ["k", 2]], {"1": "a"}]),
        ),
        (
            "(1, 'a'), CAST((1, [2]), 'Tuple(a UInt8, `b c` Array(UInt8))'), tuple(), [[], [[1]]], (1.5, 2)::Point",
            json!([[1, "a"], {"a": 1, "b c": [2]}, [], [[], [[1]]], [1.5, 2]]),
        ),
        (
            "toDate32('1901-02-03'), [toDate('2026-01-02')], toIPv6('::1'), toUUID('00000000-0000-0000-0000-000000000001'), CAST('a,\\'b', 'Enum(\\'a,\\\\\\'b\\' = 1)')",
            json!([
                "1901-02-03",
                ["2026-01-02"],
                "::1",
                "00000000-0000-0000-0000-000000000001",
                "a,'b"
            ]),
        ),
        (
            r#"'{"a":{"b":9007199254740993},"c":["x\\ty",1.5],"d":null}'::JSON, ['{"a":1}'::JSON], '{"p":1.25}'::JSON(p Decimal(9, 2))"#,
            json!([{"a": {"b": "9007199254740993"}, "c": ["x\ty", 1.5]}, [{"a": 1}], {"p": "1.25"}]),
        ),
        (
            "5::UInt8::Dynamic, 'text'::Dynamic, [1, 2]::Array(UInt8)::Dynamic, '007'::Dynamic, toUInt64(-1)::Dynamic, NULL::Dynamic",
            json!([5, "text", [1, 2], "007", "18446744073709551615", null]),
        ),
        (
            "toLowCardinality(toNullable('a')), CAST(5, 'SimpleAggregateFunction(sum, UInt64)'), INTERVAL 2 DAY",
            json!(["a", 5, 2]),
        ),
        (
            LOOK_ALIKE,
            json!([
                "Code: 60. DB::Exception: only text. (UNKNOWN_TABLE) (version 1 (official build))"
            ]),
        ),
        (r"'\r\n__exception__\r\n'", json!(["\r\n__exception__\r\n"])),
    ];
    for user in ACCOUNTS {
        let client = Setup::new().user(user).stdio();
        for (select, expected) in &cases {
            let reply = client.query(&format!("SELECT {select}"));
            if !ENGINE.at_least(25, 8) && ["::JSON", "::Dynamic"].iter().any(|t| select.contains(t))
            {
                reply.says("query_failed", "experimental");
            } else {
                assert_eq!(reply["rows"][0], *expected, "{select} as {user}");
            }
        }
    }
}

#[test]
fn parameters_come_back_as_they_went_in() {
    let client = Setup::new().user("readonly1").stdio();
    // Up to 25.8, ClickHouse's own parser reads the first of these one step off.
    let tiny = if ENGINE.at_least(26, 7) { 2.638344616030823e-256 } else { 1e-10 };
    for (kind, value) in [
        ("String", json!("a'b\\c\t\n{x:UInt8}; --\\N")),
        ("String", json!("")),
        ("Nullable(String)", json!(null)),
        ("UInt64", json!("18446744073709551615")),
        ("Decimal(20, 3)", json!("12345678901234567.891")),
        ("Bool", json!(true)),
        // A JSON parser that is only nearly right reads these one step off.
        ("Float64", json!(0.21291890726713458)),
        ("Array(Float64)", json!([51.248178375505404, -36.573994842753436, tiny])),
        ("Array(Nullable(String))", json!(["a'b\\", "\t", null])),
        ("Map(String, Array(Int64))", json!({"k": [-1, "9007199254740993"]})),
        ("Tuple(UInt8, Date)", json!([1, "2026-01-02"])),
        ("Tuple(a Int8, b UInt8, c String)", json!({"c": "x", "a": -128, "b": 255})),
    ] {
        let reply = client.call(
            "run_query",
            json!({"query": format!("SELECT {{v:{kind}}} AS v"), "params": {"v": value}}),
        );
        assert_eq!(reply["rows"], json!([[value]]), "{kind}");
    }
    client.query("SELECT {v:UInt8}").says("invalid_argument", "`v` has no value");
}

#[test]
fn a_numeric_parameter_is_exact_or_refused() {
    let client = Setup::new().stdio();
    let select = |kind: &str, json: &str| {
        let params = format!(r#"{{"v": {json}}}"#);
        client.call("run_query", json!({"query": format!("SELECT {{v:{kind}}}"), "params": params}))
    };
    for (kind, json, expected) in [
        ("UInt64", "5.0", "5"),
        ("Int64", "1700000000000001.0", "1700000000000001"),
        ("Array(Int32)", "[1e6, true]", "[1000000,1]"),
        ("Decimal(20, 10)", "1e-7", r#""0.0000001""#),
        ("String", "18446744073709551615", r#""18446744073709551615""#),
    ] {
        select(kind, json).says("ok", &format!("[[{expected}]]"));
    }
    for (kind, json, fault) in [
        ("Decimal(38, 0)", "18446744073709551617", "as a string"),
        ("Decimal(38, 6)", "12345678901234.567891", "as a string"),
        ("Array(String)", "[18446744073709551617]", "as a string"),
        ("UInt8", "256", "range"),
        ("Nullable(Int8)", "-129", "range"),
        ("UInt64", r#""18446744073709551616""#, "range"),
        ("Map(UInt8, Int32)", r#"{"1": 2147483648}"#, "range"),
    ] {
        select(kind, json).says("invalid_argument", fault);
    }
    select("DateTime", r#""2026-03-01 09:30:00 PST""#).says("query_failed", "A time is like");
}

#[test]
fn states_and_zoneless_times_are_explained() {
    let client = Setup::new().stdio();
    let state = client
        .query("SELECT quantileState(0.9)(id), groupArrayState(repeat('x', 200)) FROM events");
    assert_eq!(
        (&state["rows"], &state["truncated"]),
        (&json!([["<state>", "<state>"]]), &json!(false))
    );
    state.says("ok", "quantileMerge(0.9)");
    assert_eq!(client.query("SELECT toDateTime(0)")["timezone"], "UTC");
    assert_eq!(
        client.query("SELECT [toDateTime(0)] SETTINGS session_timezone = 'Asia/Tokyo'")["timezone"],
        "Asia/Tokyo"
    );
    assert!(client.query("SELECT ts FROM events LIMIT 1").json.get("timezone").is_none());
}

#[test]
fn totals_are_told_from_empty_strings_and_survive_the_cap() {
    let client = Setup::new().stdio();
    let strings = client
        .query("SELECT max(note) FROM events WHERE id < 2 GROUP BY id WITH TOTALS ORDER BY id");
    assert_eq!(
        (&strings["rows"], &strings["totals"]),
        (&json!([["drop table; later"], [""]]), &json!(["drop table; later"]))
    );
    assert_eq!(client.query("SELECT arrayJoin(['', 'a', ''])")["rows"], json!([[""], ["a"], [""]]));
    let capped = client.query("SELECT id, count() FROM events GROUP BY id WITH TOTALS");
    assert_eq!(
        (&capped["row_count"], &capped["truncated"], &capped["totals"]),
        (&json!(1000), &json!(true), &json!([0, 2400]))
    );
}

#[test]
fn an_error_after_many_rows_is_an_error() {
    for user in ACCOUNTS {
        let client =
            Setup::new().user(user).env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 5_000_000).stdio();
        let sql = "SELECT repeat('x', 3000), throwIf(number = 9, 'boom') FROM slow UNION ALL SELECT '', 0 WHERE 0";
        client.query(sql).says("query_failed", "boom");
    }
}

/// Rows, a block each, until row `failing` throws `message`.
fn failing_query(columns: &str, failing: u32, message: &str) -> String {
    format!(
        "SELECT {columns} FROM numbers(2000) WHERE NOT throwIf(number = {failing}, '{message}') SETTINGS max_block_size = 1"
    )
}

/// Each row is long enough that 300 of them overflow any buffer, so the error comes in mid-reply.
#[test]
fn an_error_in_mid_reply_is_an_error_whatever_the_rows_and_the_message_hold() {
    let client = Setup::new().env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 9_000_000).stdio();
    let look_alike = format!("concat(repeat('x', 4000), {LOOK_ALIKE})");
    for columns in
        ["repeat('x', 4000)", "number, repeat('x', 4000)", &look_alike, &format!("1, {look_alike}")]
    {
        // At 999 and 1,000, the error's text arrives just as the row cap is reached.
        for (failing, message) in
            [(300, "boom"), (300, r"boom\t1\r2"), (999, r"boom\n1\n2\n3"), (1000, "boom")]
        {
            let reply = client.query(&failing_query(columns, failing, message));
            assert_eq!(
                reply.outcome(),
                "query_failed",
                "{columns} at {failing}: {:.300}",
                reply.text
            );
            reply.says("query_failed", "boom");
        }
    }
}

#[test]
fn rows_that_look_like_an_error_are_rows() {
    let client =
        Setup::new().user("readonly1").env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 9_000_000).stdio();
    let text = LOOK_ALIKE.trim_matches('\'');
    // The first fits in ClickHouse's buffer, the second does not, and the third passes the row cap.
    for (count, shown) in [(1, 1), (400, 400), (5000, 1000)] {
        let reply = client.query(&format!(
            "SELECT if(number % 2 = {count} % 2, repeat('x', 8000), {LOOK_ALIKE}) FROM numbers({count})"
        ));
        assert_eq!(
            (&reply["row_count"], &reply["rows"][shown - 1]),
            (&json!(shown), &json!([text]))
        );
    }
}

#[test]
fn each_replica_is_read_as_its_own_version() {
    let mut newest = ClickHouse::empty(Engine::V26_7, &[]);
    let setup = Setup::at(&format!("{},{}", newest.url(), CLICKHOUSE.url())).database("default");
    let client = setup.env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 9_000_000).stdio();
    for engine in [Engine::V26_7, *ENGINE] {
        let reply =
            client.fresh(&format!("SELECT startsWith(version(), '{engine}.'), {LOOK_ALIKE}"));
        assert_eq!(reply["rows"][0][0], 1);
        client.fresh(&failing_query("repeat('x', 4000)", 300, "boom")).says("query_failed", "boom");
        newest.kill();
    }
}

#[test]
fn a_profiles_date_format_is_reset_with_parameters_as_without() {
    let mut site = Administered::new(ClickHouse::empty(*ENGINE, &[]));
    let user = site.add_account(&[], &[("date_time_output_format", "unix_timestamp")]);
    let client = Setup::at(&site.clickhouse.url()).database("default").user(&user).stdio();
    let select = |text: &str| {
        let sql = "SELECT toDateTime(60, 'UTC'), {date_format:String}";
        client.call("run_query", json!({"query": sql, "params": {"date_format": text}}))
    };
    assert_eq!(select("a&b=é +%\n")["rows"], json!([["1970-01-01 00:01:00", "a&b=é +%\n"]]));
    match select(&"x".repeat(70_000)) {
        long if ENGINE.at_least(25, 8) => long.says("ok", "1970-01-01 00:01:00"),
        long => long.says("invalid_argument", "date_time_output_format"),
    }
}

#[test]
fn the_byte_cap_drops_rows_before_it_cuts_cells() {
    for cap in [1000, 3000, 50_000] {
        let client = Setup::new().env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", cap).stdio();
        let wide = (0..2000).map(|n| format!("{n} AS column_{n}")).collect::<Vec<_>>().join(", ");
        for (sql, is_cut) in [
            ("SELECT repeat('收\"', 30) FROM events", false),
            (
                "SELECT id, if(id = 1, repeat('x', 900000), 'y') FROM events WHERE id < 3 ORDER BY id",
                false,
            ),
            (
                "SELECT 1, repeat('收\\n', 90000), range(50000), repeat(unhex('FF'), 90000), 'end'",
                true,
            ),
            (&format!("SELECT length('{}'), repeat('x', 60000)", "y".repeat(60_000)), true),
            (&format!("SELECT {wide}, repeat('x', 60000)"), false),
        ] {
            let reply = client.query(sql);
            assert!(reply.text.len() <= cap && reply["row_count"] != 0, "{cap}: {}", reply.text);
            assert_eq!(reply["truncated"], true);
            assert_eq!(
                reply["rows"].to_string().contains("…[cut]"),
                is_cut,
                "{cap}: {}",
                reply.text
            );
            assert_eq!(
                reply["rows"][0].as_array().unwrap().len(),
                reply["columns"].as_array().unwrap().len()
            );
            assert!(reply.notes().contains("bytes"));
        }
        assert!(
            client.query(&format!("SELECT nope, '{}'", "\\\\".repeat(50_000))).text.len() <= cap
        );
    }
}

#[test]
fn a_profile_cannot_make_a_partial_result_look_whole() {
    let client = Setup::new().user("breaking").stdio();
    client
        .query("SELECT id FROM events WHERE id < 500")
        .says("query_failed", "Limit for result exceeded");
    assert_eq!(client.query("SELECT NULL, 1")["rows"], json!([[null, 1]]));
}

#[test]
fn a_parameter_that_clickhouse_would_change_is_refused() {
    let scopes = json!({"open": {}, "limited": {"allowedTables": ["events"]}});
    let server = Setup::new().user("readonly1").scopes(scopes).http();
    for client in ["open", "limited"].map(|key| server.client_with(key)) {
        let ask = |tool: &str, kind: &str, value: &Value| {
            let query = format!("SELECT toString({{v:{kind}}})");
            client.call(tool, json!({"query": query, "params": {"v": value}}))
        };
        for (kind, value) in [
            ("Date", json!("2026-02-31")),
            ("DATE", json!("1950-01-01")),
            ("Nullable(Date32)", json!("20260231")),
            ("DateTime", json!("2026-02-31 00:00:00")),
            ("DateTime", json!(1_700_000_000_000u64)),
            ("DateTime64(1)", json!("2026-03-01 00:00:00.25")),
            ("Decimal(5,1)", json!(1.26)),
            ("Decimal(5,1)", json!("126e-2")),
            ("INT", json!(3_000_000_000u64)),
            ("String", json!(null)),
            ("UInt8", json!("")),
            ("Array(String)", json!(["a", null])),
            ("Array(Date)", json!("['2026-02-31']")),
            ("Array(UInt8)", json!("[300,]")),
            ("Map(String, Tuple(UInt8, Int8))", json!("{'a': (1, -129)}")),
        ] {
            for tool in ["run_query", "explain_query"] {
                ask(tool, kind, &value).says("invalid_argument", "`v` must be");
            }
        }
        for (kind, value, expected) in [
            ("Date", json!("2026/03/01"), "2026-03-01"),
            ("Date", json!(20260301), "2026-03-01"),
            ("DateTime('UTC')", json!(1_700_000_000), "2023-11-14 22:13:20"),
            ("DateTime('UTC')", json!("2106-01-01 00:00:00"), "2106-01-01 00:00:00"),
            ("DateTime64(2, 'UTC')", json!("1700000000.25"), "2023-11-14 22:13:20.25"),
            ("Decimal(5,1)", json!("1.20"), "1.2"),
            ("Decimal(5,1)", json!("1e2"), "100"),
            ("Decimal(38,20)", json!("1.2345678901234567891e2"), "123.45678901234567891"),
            ("DateTime('America/New_York')", json!("1969-12-31 19:00:00"), "1969-12-31 19:00:00"),
            ("Float64", json!("-inf"), "-inf"),
            ("UInt8", json!(true), "1"),
            ("Enum8('a' = 1)", json!(1), "a"),
            ("String", json!({"a": 1}), r#"{"a":1}"#),
            ("Array(Nullable(Date))", json!("['2026-03-01', NULL]"), "['2026-03-01',NULL]"),
            ("Map(String, Tuple(UInt8, Int8))", json!("{'a': (1, -128)}"), "{'a':(1,-128)}"),
        ] {
            assert_eq!(ask("run_query", kind, &value)["rows"], json!([[expected]]), "{kind}");
        }
        let twice = json!({"query": "SELECT {v:String}, {v:Date}", "params": {"v": "2026-02-31"}});
        client.call("run_query", twice).says("invalid_argument", "must be a date");
    }
}
