//! `explain_change`.

mod scenarios;
mod telemetry;

use std::sync::LazyLock;

use crate::support::*;

/// 1,200 sales on Tuesday 3 March 2026 and as many on Wednesday, spread evenly over 4 shops, 3
/// channels and 5 tiers. Each costs 10.25, but 30.25 on Wednesday in shop 2 by app. Those sales
/// also fail. Every row of shop 0 on Wednesday has an older version with a wrong price.
static SALES: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE sales (id UInt32, at DateTime('UTC'), day Date, ms UInt64, batch UInt8, shop UInt8, tags Map(LowCardinality(String), String), tier Nullable(String), hidden String, price Decimal(10, 2), failed Bool, code UInt16) ENGINE = ReplacingMergeTree ORDER BY (at, id)
        SYSTEM STOP MERGES sales
        CREATE VIEW made AS SELECT number AS id, toDateTime('2026-03-03 00:00:00', 'UTC') + number * 72 AS at, toDate(at) AS day, toUInt64(at) * 1000 AS ms, intDiv(number, 300) AS batch, number % 4 AS shop, map('channel', ['web', 'it\\'s app', 'till'][number % 3 + 1]) AS tags, nullIf(toString(number % 5), '0') AS tier, if(shop = 2 AND number % 3 = 1, 'PLANTED', 'other') AS hidden, if(failed, 30.25, 10.25) AS price, number >= 1200 AND hidden = 'PLANTED' AS failed, if(failed, 500, 200) AS code FROM numbers(2400)
        INSERT INTO sales SELECT * REPLACE (999 AS price) FROM (SELECT * FROM made WHERE shop = 0 AND id >= 1200)
        INSERT INTO sales SELECT * FROM made",
    )
});

fn wednesday(client: &impl Mcp, more: Value) -> Reply {
    let day = json!({"table": "sales", "from": "2026-03-04", "to": "2026-03-05"});
    client.call("explain_change", merged(day, more))
}

#[test]
fn figures_are_exact_final_and_take_three_scans_under_every_account() {
    for user in ["default", "readonly1", "readonly2"] {
        let client = Setup::new().user(user).database(&SALES).stdio();
        let arguments = json!({"metric": "sum(price)", "dimensions": ["shop", "tags", "tier"]});
        let reply = wednesday(&client, arguments.clone());
        assert_eq!(
            [&reply["baseline"], &reply["current"], &reply["change"], &reply["drivers"]],
            [
                &json!("12300"),
                &json!("14300"),
                &json!("2000"),
                &json!([{
                    "where": {"tags['channel']": "it's app", "shop": 2},
                    "current": "3025", "baseline": "1025", "change": "2000", "share": 1.0,
                }])
            ]
        );
        assert_eq!(reply["baseline_period"]["from"], "2026-03-03 00:00:00");
        assert_eq!(reply.notes(), "");
        assert!(reply["rows_read"].as_u64().unwrap() <= 3 * 2700, "{}", reply.text);
        assert_eq!(reply["cached"], false);
        assert_eq!(wednesday(&client, arguments)["cached"], true);
    }
}

#[test]
fn any_time_column_serves_and_misleading_dimensions_are_left_out() {
    let client = Setup::new().database(&SALES).stdio();
    for time in ["at", "day", "ms"] {
        let arguments = json!({"metric": "avg(failed)", "time_column": time, "timezone": "UTC"});
        let reply = wednesday(&client, arguments);
        assert_eq!(
            reply.each("drivers", "where"),
            [json!({"hidden": "PLANTED"})],
            "{}",
            reply.text
        );
        assert_eq!(reply.each("drivers", "cause"), ["within"]);
        assert_eq!(reply.each("drivers", "within"), [0.08333]);
        assert!(
            ["code", "batch"].iter().all(|name| reply.notes().contains(name)),
            "{}",
            reply.text
        );
    }
}

#[test]
fn two_causes_are_both_found_and_null_is_a_value() {
    let client = Setup::new().database(&SALES).stdio();
    let reply = wednesday(
        &client,
        json!({
            "metric": "sum(10 + if(id >= 1200, 20 * isNull(tier) + 10 * (shop = 1), 0))",
            "dimensions": ["shop", "tier", "tags['channel']"],
        }),
    );
    assert_eq!(
        reply.each("drivers", "where"),
        [json!({"tier": null}), json!({"shop": 1})],
        "{}",
        reply.text
    );
    assert_eq!(reply["rest"]["change"], 0);
}

#[test]
fn rows_that_only_change_label_are_no_second_cause() {
    let client = Setup::new().database(&SALES).stdio();
    let dimensions = ["hidden", "id >= 1200 AND id % 25 = 0"];
    let reply = wednesday(&client, json!({"metric": "sum(price)", "dimensions": dimensions}));
    assert_eq!(reply.each("drivers", "where"), [json!({"hidden": "PLANTED"})], "{}", reply.text);
}

#[test]
fn partial_and_unlike_periods_are_named_and_bad_arguments_refused() {
    let client = Setup::new().database(&SALES).stdio();
    for (arguments, outcome, part) in [
        (json!({}), "ok", "within what noise"),
        (json!({"metric": "avg(id)"}), "ok", "spread evenly"),
        (json!({"to": "2026-03-06"}), "ok", "current period may be partial: its last 24 hours"),
        (json!({"to": "2026-03-06"}), "ok", "baseline period may be partial: its first 24 hours"),
        (
            json!({"baseline_from": "2026-03-03T12:00", "baseline_to": "2026-03-04"}),
            "ok",
            "differ in length",
        ),
        (json!({"from": "2026-03-04T18:00"}), "ok", "times of day"),
        (json!({"baseline_from": "2026-03-01"}), "ok", "more weekend"),
        (json!({"baseline_from": "2026-03-01"}), "ok", "baseline period has no rows"),
        (
            json!({"to": "2060-01-01", "baseline_from": "2026-03-03", "baseline_to": "2026-03-04"}),
            "ok",
            "still to come",
        ),
        (
            json!({"from": null, "last": "1d", "timezone": "Asia/Tokyo"}),
            "ok",
            "\"current\":1200,\"baseline\":750",
        ),
        (json!({"from": null, "to": null, "last": "1d", "time_column": "day"}), "ok", "no rows"),
        (json!({"from": null}), "invalid_argument", "no start"),
        (json!({"baseline_from": "2026-03-03T12:00"}), "invalid_argument", "overlaps"),
        (json!({"baseline_to": "soon"}), "invalid_argument", "`baseline_to`"),
        (json!({"timezone": "Mars/Base"}), "invalid_argument", "time zone"),
        (json!({"metric": "max(price)"}), "invalid_argument", "p99"),
        (json!({"metric": "p50(at)"}), "invalid_argument", "not a number"),
        (json!({"dimensions": ["arrayJoin([1, 2])"]}), "invalid_argument", "one plain value"),
        (json!({"dimensions": ["shopp"]}), "not_found", "shop"),
    ] {
        wednesday(&client, arguments).says(outcome, part);
    }
}

#[test]
fn a_restricted_key_gets_only_its_own_columns_rows_and_cache() {
    let columns = json!({"sales": ["at", "shop", "tags", "tier", "price", "id"]});
    let scopes = json!({
        "open": {},
        "narrow": {"allowedTables": ["sales"], "allowedColumns": columns, "maxRowLimit": 1},
    });
    let server = Setup::new().database(&SALES).scopes(scopes).http();
    let [open, narrow] = ["open", "narrow"].map(|key| server.client_with(key));
    wednesday(&open, json!({"metric": "sum(price)"})).says("ok", "PLANTED");
    for metric in ["sum(price)", "p95(price)"] {
        let reply = wednesday(&narrow, json!({"metric": metric}));
        assert_eq!(
            reply.each("drivers", "where"),
            [json!({"tags['channel']": "it's app", "shop": 2})]
        );
        assert!(
            !reply.text.contains("PLANTED") && !reply.text.contains("hidden"),
            "{}",
            reply.text
        );
    }
    wednesday(&narrow, json!({"metric": "uniq(id)"})).says("ok", "\"current\":1200");
    let two_causes = "sum(10 + if(id >= 1200, 20 * isNull(tier) + 10 * (shop = 1), 0))";
    let reply = wednesday(&narrow, json!({"metric": two_causes, "dimensions": ["shop", "tier"]}));
    assert_eq!(reply.each("drivers", "where"), [json!({"tier": null})]);
    assert_eq!(reply["truncated"], true);
    for arguments in [
        json!({"table": "made"}),
        json!({"dimensions": ["hidden"]}),
        json!({"dimensions": ["lower(hidden)"]}),
        json!({"metric": "avg(hidden = 'other')"}),
        json!({"filters": [{"column": "hidden", "op": "=", "value": "other"}]}),
    ] {
        let reply = wednesday(&narrow, arguments);
        assert_eq!(reply.outcome(), "forbidden", "{}", reply.text);
    }
}

#[test]
fn the_answer_fits_the_byte_cap() {
    let client = Setup::new().database(&SALES).env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 2000).stdio();
    let mut dimensions: Vec<_> =
        (0..10).map(|n| format!("'{}'", n.to_string().repeat(300))).collect();
    dimensions.push("shop".into());
    let reply = wednesday(&client, json!({"metric": "sum(price)", "dimensions": dimensions}));
    assert!(reply.text.len() <= 2000 && reply["truncated"] == true, "{}", reply.text);
    assert_eq!(reply.each("drivers", "where"), [json!({"shop": 2})]);
}

#[test]
fn leaving_stops_the_scan() {
    let mark = unique();
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE VIEW {mark} AS SELECT now() - 60 AS at, toString(rand() % 2) AS side FROM shop.slow"
    ));
    let server = Setup::new().database(&database).env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 600).http();
    let call = tool_call("explain_change", json!({"table": mark, "last": "1h"}));
    let socket = server.client().begin(call);
    CLICKHOUSE.wait_for_running(&mark, 1);
    drop(socket);
    CLICKHOUSE.wait_for_running(&mark, 0);
}

#[test]
fn its_definition_is_small() {
    let list = Setup::new().stdio().ask("tools/list", json!({}));
    let tools = list["result"]["tools"].as_array().unwrap();
    let own = tools.iter().find(|tool| tool["name"] == "explain_change").unwrap().to_string();
    println!("{} of {} bytes", own.len(), list.to_string().len());
    assert!(own.len() <= 2100);
}
