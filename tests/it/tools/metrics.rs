//! Metrics that are expressions, in `aggregate` and `explain_change`.

use std::sync::LazyLock;

use crate::support::*;

/// In `visits`, each of 4 shops has 500 rows on 1 January and 500 on the 2nd. A row has 1 to 10
/// views, and as many clicks in one row of 5. On the 2nd, shop 3 has those in three rows of 5.
static TABLES: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE t (day Date, `paid by` String, u UInt32, big UInt64, total Decimal(10, 2), tax Nullable(Decimal(10, 2)), ok Bool, attrs Map(String, String), secret UInt8) ENGINE = MergeTree ORDER BY day
        INSERT INTO t VALUES ('2026-01-01', 'card', 1, 18446744073709551615, 10, 1, true, {'n': '2'}, 1), ('2026-01-01', 'card', 1, 18446744073709551615, 20, NULL, false, {}, 1), ('2026-01-01', 'cash', 2, 0, 0.01, NULL, false, {'n': '4'}, 1), ('2026-01-03', 'gift', 4000000000, 2, 49.99, 2, false, {}, 1)
        CREATE TABLE states (day Date, k UInt8, u AggregateFunction(uniq, UInt64), s AggregateFunction(sum, UInt64)) ENGINE = AggregatingMergeTree ORDER BY (day, k)
        INSERT INTO states SELECT '2026-01-01', number % 2, uniqState(intDiv(number, 2)), sumState(number) FROM numbers(10) GROUP BY 2
        CREATE TABLE summed (k UInt8, a Int64, b Int64) ENGINE = SummingMergeTree ORDER BY k
        INSERT INTO summed VALUES (1, 0, 5), (2, 6, 0)
        CREATE TABLE visits ENGINE = MergeTree ORDER BY day AS SELECT toDate('2026-01-01') + intDiv(number, 2000) AS day, number % 4 AS shop, number % 7 AS lane, intDiv(number, 20) % 10 + 1 AS views, views * (intDiv(number, 4) % 5 < if(number >= 2000 AND shop = 3, 3, 1)) AS clicks FROM numbers(4000)",
    )
});

fn whole(client: &impl Mcp, table: &str, metrics: Value) -> Reply {
    client.call("aggregate", json!({"table": table, "interval": "none", "metrics": metrics}))
}

#[test]
fn an_expression_is_as_exact_as_a_short_form() {
    let client = Setup::new().user("readonly1").database(&TABLES).stdio();
    let cases = [
        ("countIf(ok) / count() AS rate", json!(0.25)),
        ("count(distinct u)", json!(3)),
        ("count(*)", json!(4)),
        ("sum(total) / count AS mean", json!(20)),
        ("sum(tax) / sum(total)", json!(0.0375)),
        ("min(total / 8)", json!(0.00125)),
        ("round(100 * sumIf(total, ok) / sum(total), 1)", json!(12.5)),
        ("sum(big) FILTER (WHERE u = 1)", json!("36893488147419103230")),
        ("sum(DISTINCT big)", json!("18446744073709551617")),
        ("max(big) - min(big)", json!("18446744073709551615")),
        ("sum(u) * sum(u) * 2", json!("32000000064000000032")),
        ("sumIf(big, u > 1) * 0.5 + sqrt(sumIf(big, u > 1) + 2)", json!(3)),
        ("(sum(u) + sum(u)) * (sum(u) + 1)", json!("32000000072000000040")),
        ("abs(sum(u)) * 10000000000", json!("40000000040000000000")),
        ("max(big) * max(big)", json!("340282366920938463426481119284349108225")),
        ("multiply(plus(max(big), 1), 2)", json!("36893488147419103232")),
        ("if(count() > 0, sum(u), NULL) * 10000000000", json!("40000000040000000000")),
        ("CASE WHEN count() > 0 THEN max(big) ELSE 0 END + 1", json!("18446744073709551616")),
        ("round(intDiv(sum(u), 2)) * 10000000000", json!("20000000020000000000")),
        ("negate(max(big))", json!("-18446744073709551615")),
        ("max(CASE WHEN ok THEN total / 8 + 100 ELSE total END)", json!(101.25)),
        ("min(day) + intDiv(min(big), 2) + 1", json!("2026-01-02")),
        ("countIf(false)", json!(0)),
        ("-max(big)", json!("-18446744073709551615")),
        ("ifNull(max(big), 0) + 1", json!("18446744073709551616")),
        ("countIf(NOT ok)", json!(3)),
        ("count(DISTINCT CASE WHEN ok THEN u END)", json!(1)),
        ("min(CASE WHEN ok THEN total / 8000 ELSE total END)", json!(0.00125)),
        ("min(least(tax / 800, total))", json!(0.00125)),
        ("quantile(0.5)(total)", json!("15")),
        ("p12.5(u) * 2", json!(2)),
        ("quantileIf(0.5)(day, u > 1)", json!("2026-01-02")),
        ("minIf(day, u = 9)", Value::Null),
        ("argMaxIf(total, day, u = 9)", Value::Null),
        ("count() / countIf(u = 9)", Value::Null),
        ("argMax(`paid by`, day)", json!("gift")),
        ("sum(attrs['n']) / count(attrs['n'])", json!(3)),
    ];
    let reply = whole(&client, "t", cases.iter().map(|case| case.0).collect());
    for (at, (metric, expected)) in cases.iter().enumerate() {
        assert_eq!(reply["rows"][0][at], *expected, "{metric}: {}", reply.text);
    }
    assert_eq!(reply["columns"].as_array().unwrap()[..3], ["rate", "count(distinct u)", "count"]);
    assert_eq!(reply.notes().matches("read as a number").count(), 1, "{}", reply.text);
    assert!(!["Decimal", "1970"].iter().any(|it| reply.notes().contains(it)), "{}", reply.text);

    let short = whole(&client, "t", json!(["UNIQ( paid by )", "uniq(`paid by`)", "P99.9(u * 1)"]));
    assert_eq!(short["columns"], json!(["uniq(paid by)", "uniq(paid by)_", "p99.9(u * 1)"]));
    let states = json!(["sum(s) / uniq(u)", "sumIf(s, k = 1)", "uniqMerge(u) + 1"]);
    assert_eq!(whole(&client, "states", states)["rows"], json!([[9, 25, 6]]));
    assert_eq!(whole(&client, "summed", json!(["sum(a) / count()"]))["rows"], json!([[3]]));
}

#[test]
fn named_metrics_are_filled_ranked_and_drawn() {
    let client = Setup::new().database(&TABLES).stdio();
    let filled = client.call("aggregate", json!({
        "table": "t", "chart": true, "filters": [{"column": "total", "op": "<", "value": 50}, {"column": "total", "op": ">", "value": 1}],
        "metrics": ["sum(total) AS total", "sum(total) / 2 AS half", "countIf(ok) / count() AS ok", "count() - uniq(u) AS again"],
    }));
    assert_eq!(filled["columns"], json!(["bucket", "total", "half", "ok", "again"]));
    assert_eq!(
        filled["rows"],
        json!([
            ["2026-01-01", "30", 15, 0.5, 1],
            ["2026-01-02", "0", 0, null, 0],
            ["2026-01-03", "49.99", 24.995, 0, 0]
        ])
    );
    assert_eq!(filled.image["mimeType"], "image/png");
    let of_key =
        json!({"query": "SELECT day, map('n', u) AS m FROM t", "metrics": ["sum(m['n'])"]});
    assert_eq!(client.call("aggregate", of_key)["rows"][1], json!(["2026-01-02", 0]));
    let ranked = client.call("aggregate", json!({
        "table": "t", "interval": "none", "group_by": ["paid by"], "top": 1, "metrics": ["countIf(u = 2) / count() AS u", "sum(u) / count() AS mean"],
    }));
    assert_eq!(ranked["rows"], json!([["cash", 1, 2], ["(other)", 0, 1_333_333_334]]));
}

#[test]
fn what_is_no_metric_is_refused_with_its_cause() {
    let client = Setup::new().database(&TABLES).stdio();
    for (metrics, part) in [
        (json!(["total"]), "`total` is in no aggregate"),
        (json!(["sum(max(u))"]), "inside another"),
        (json!(["sum(u) / sum(sum(u)) OVER ()"]), "window function"),
        (json!(["sum(u) AS n", "count() AS n"]), "two columns"),
        (json!(["sum(u) AS src"]), "needs for itself"),
        (json!(["sumState(u)"]), "unfinished state"),
        (json!(["sum(day) / 2"]), "which is a Date"),
    ] {
        whole(&client, "t", metrics).says("invalid_argument", part);
    }
    whole(&client, "t", json!(["sum(totl) / 2"])).says("not_found", "Did you mean: total");
    whole(&client, "t", json!(["uniq(payed by)"])).says("not_found", "paid by");
    whole(&client, "states", json!(["uniqHLL12(u)"])).says("invalid_argument", "uniqMerge");
}

#[test]
fn a_metric_stays_within_the_callers_scope() {
    let scopes = json!({
        "narrow": {"allowedTables": ["t"], "allowedColumns": {"t": ["day", "u", "ok"]}},
        "tools": {"allowedTools": ["aggregate", "explain_change"]},
    });
    let server = Setup::new().database(&TABLES).scopes(scopes).http();
    let [narrow, tools] = ["narrow", "tools"].map(|key| server.client_with(key));
    for client in [&narrow, &tools] {
        assert_eq!(whole(client, "t", json!(["countIf(ok) / count()"]))["rows"], json!([[0.25]]));
    }
    let of_other_table = "count() + (SELECT max(a) FROM summed)";
    for metric in
        ["countIf(secret = 1)", "argMax(u, secret)", "sum(u) FILTER (WHERE secret)", of_other_table]
    {
        assert_eq!(whole(&narrow, "t", json!([metric])).outcome(), "forbidden", "{metric}");
    }
    for metric in [
        of_other_table,
        "countIf(u IN summed)",
        "count() IN (SELECT 1)",
        "topK((SELECT 1))(u)",
        "max(dictGet('d', 'a', u))",
        "joinGet('j', 'a', count())",
    ] {
        whole(&tools, "t", json!([metric])).says("forbidden", "allowedTools");
    }
}

#[test]
fn a_change_is_split_where_the_rows_add_up_to_it() {
    let client = Setup::new().user("readonly1").database(&TABLES).stdio();
    let explain = |metric| {
        let arguments =
            json!({"table": "visits", "metric": metric, "from": "2026-01-02", "to": "2026-01-03"});
        client.call("explain_change", arguments)
    };
    for (metric, baseline, current, within) in [
        ("countIf(clicks > 0)", 400.0, 600.0, None),
        ("(sum(views) - sum(clicks)) / 100 AS missed", 88.0, 77.0, None),
        ("100 * countIf(clicks > 0) / count()", 20.0, 30.0, Some(10.0)),
        ("round(100 * sum(clicks) / sum(views), 1)", 20.0, 30.0, Some(10.0)),
        ("1 - sum(clicks) / nullIf(sum(views), 0)", 0.8, 0.7, Some(-0.1)),
        ("10 * avg(clicks) FILTER (WHERE views = 10)", 20.0, 30.0, Some(10.0)),
    ] {
        let reply = explain(metric);
        let figures = ["baseline", "current"].map(|period| reply[period].as_f64());
        assert_eq!(figures, [Some(baseline), Some(current)], "{metric}: {}", reply.text);
        assert_eq!(
            reply.each("drivers", "where"),
            [json!({"shop": 3})],
            "{metric}: {}",
            reply.text
        );
        let driver = &reply["drivers"][0];
        assert_eq!(
            (driver["share"].as_f64(), driver["within"].as_f64()),
            (Some(1.0), within),
            "{metric}"
        );
    }
    for (metric, figures) in [
        ("sum(clicks) / uniq(shop)", [550, 825]),
        ("max(views) * sum(clicks)", [22_000, 33_000]),
        ("sum(clicks) / sum(views - 5) * 10", [22, 33]),
    ] {
        let reply = explain(metric);
        reply.says("ok", "not split among segments");
        assert_eq!([&reply["baseline"], &reply["current"]], figures, "{metric}");
        assert_eq!(reply["drivers"], json!([]));
    }
}
