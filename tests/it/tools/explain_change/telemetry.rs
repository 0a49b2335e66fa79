//! The kinds of incident that telemetry has, each planted in the same spans.

use std::sync::LazyLock;

use crate::support::*;

/// 3,600 spans on 3 March 2026 and as many on the next day, spread evenly over 3 services with 2
/// operations each, 6 hosts and 2 platforms. Every 25th of each combination fails, and `luck` runs
/// from 0 to 24 in each.
const SPANS: &str = "CREATE VIEW spans AS SELECT number AS n, n >= 3600 AS late, toDateTime('2026-03-03', 'UTC') + n * 24 AS Timestamp, ['cart', 'pay', 'web'][n % 3 + 1] AS ServiceName, concat(ServiceName, ['.get', '.put'][intDiv(n, 3) % 2 + 1]) AS SpanName, concat('h', toString(intDiv(n, 6) % 6)) AS host, ['android', 'ios'][intDiv(n, 36) % 2 + 1] AS platform, intDiv(n, 72) % 25 AS luck FROM numbers(7200)";

static TABLES: LazyLock<String> = LazyLock::new(|| {
    let view = |name: &str, attrs: &str, fails: &str, rows: &str| {
        format!(
            "CREATE VIEW {name} AS SELECT Timestamp, ServiceName, SpanName, map('host', host, 'ip', upper(host), 'platform', platform{attrs}) AS attrs, luck = 0 OR late AND ({fails}) AS failed FROM ({rows})"
        )
    };
    let all = "SELECT * FROM spans";
    let small: String =
        (0..30).map(|it| format!(", 'k{it}', toString(cityHash64(n, {it}) % 2)")).collect();
    let android = "platform = 'android' AND luck < 8";
    let tables = [
        SPANS.into(),
        view("replaced", ", 'ver', if(late, 'v2', 'v1')", android, all),
        view(
            "rolling",
            ", 'ver', if(late AND host > 'h1', 'v2', 'v1')",
            &format!("host > 'h1' AND {android}"),
            all,
        ),
        // The service with the new version always failed more than the others.
        "CREATE VIEW healthy AS SELECT Timestamp, ServiceName, concat(ServiceName, toString(late AND ServiceName = 'pay' AND host > 'h2')) AS ver, luck < if(ServiceName = 'pay', 10, 1) + late AS failed FROM spans".into(),
        view("hosts", "", "host IN ('h1', 'h3', 'h4') AND luck < 4", all),
        view("crowded", &small, "SpanName = 'pay.put' AND luck < 10", all),
        "CREATE VIEW marked AS SELECT Timestamp, ServiceName, if(late AND luck IN (1, 2), map('retry', toString(n)), map()) AS attrs, luck = 0 OR late AND luck = 1 AS failed FROM spans".into(),
        view(
            "two",
            "",
            "ServiceName = 'web' AND luck < 14 OR SpanName = 'pay.put' AND host = 'h0' AND luck < 18",
            all,
        ),
        view(
            "added",
            "",
            "0",
            "SELECT * REPLACE (if(is_added, 'pay.new', SpanName) AS SpanName) FROM (SELECT *, arrayJoin(if(n BETWEEN 4000 AND 4242 AND n % 3 = 1, [0, 1], [0])) AS is_added FROM spans)",
        ),
        view("twice", "", "0", &format!("{all} UNION ALL {all} WHERE late")),
    ];
    CLICKHOUSE.database_with(&tables.join("\n"))
});

fn explain(table: &str, more: Value) -> Reply {
    let day =
        json!({"table": table, "metric": "avg(failed)", "from": "2026-03-04", "to": "2026-03-05"});
    Setup::new().database(&TABLES).stdio().call("explain_change", merged(day, more))
}

#[track_caller]
fn assert_drivers(reply: &Reply, expected: Value) {
    assert_eq!(Value::from(reply.each("drivers", "where")), expected, "{}", reply.text);
}

#[test]
fn a_new_version_is_blamed_only_where_it_is_worse() {
    for table in ["replaced", "rolling"] {
        let reply = explain(table, json!({}));
        assert_drivers(&reply, json!([{"attrs['platform']": "android", "attrs['ver']": "v2"}]));
        assert_has(
            &reply["drivers"][0],
            json!({"cause": "new", "current": 0.32, "expected": 0.04}),
        );
    }
    assert_drivers(&explain("healthy", json!({})), json!([]));
}

#[test]
fn values_that_fail_alike_are_one_driver() {
    let reply = explain("hosts", json!({"chart": true}));
    assert_drivers(&reply, json!([{"attrs['host']": ["h1", "h3", "h4"]}]));
    assert_has(&reply["drivers"][0], json!({"baseline": 0.04, "current": 0.16, "share": 1.0}));
    assert!(!reply.text.contains("'ip'"), "{}", reply.text);
}

#[test]
fn the_operation_is_examined_among_many_small_attributes() {
    let reply = explain("crowded", json!({}));
    assert_drivers(&reply, json!([{"SpanName": "pay.put"}]));
    assert_eq!(reply["drivers"][0]["also"], json!({"ServiceName": "pay"}));
    assert!(reply.text.len() < 1000, "{}", reply.text);
}

#[test]
fn a_marker_is_named_by_the_rows_that_have_it() {
    assert_drivers(&explain("marked", json!({})), json!([{"mapContains(attrs, 'retry')": true}]));
}

#[test]
fn a_small_severe_incident_is_listed_beside_a_loud_one() {
    let reply = explain("two", json!({}));
    let small = json!({"SpanName": "pay.put", "attrs['host']": "h0"});
    assert_drivers(&reply, json!([{"ServiceName": "web"}, small]));
    assert_eq!(reply["drivers"][1]["also"], json!({"ServiceName": "pay", "attrs['ip']": "H0"}));
}

#[test]
fn a_value_that_comes_or_goes_is_not_noise() {
    let reply = explain("added", json!({"metric": "count"}));
    assert_drivers(&reply, json!([{"SpanName": "pay.new"}]));
    assert_has(&reply["drivers"][0], json!({"cause": "new", "current": 81}));
    let backwards = json!({"metric": "count", "from": "2026-03-03", "to": "2026-03-04", "baseline_from": "2026-03-04"});
    assert_eq!(explain("added", backwards).each("drivers", "cause"), ["gone"]);
}

#[test]
fn a_loss_a_month_and_a_new_provider_are_not_taken_for_labels() {
    // Each day has 1,000 rows in each of 4 groups. Of web's, 50 stay, 550 go to app and 400 are lost.
    let database = CLICKHOUSE.database_with(
        "CREATE VIEW base AS SELECT number >= 4000 AS late, toDateTime('2026-03-03', 'UTC') + intDiv(number * 108, 5) AS at, number % 4 AS part, intDiv(number, 4) % 1000 AS n FROM numbers(8000)
        CREATE VIEW loss AS SELECT at, ['web', 'app', 'till', 'phone'][if(late AND part = 0 AND n >= 50, 2, part + 1)] AS channel FROM base WHERE NOT (late AND part = 0 AND n >= 600)
        CREATE VIEW months AS SELECT at, ['DE', 'FR', 'IT', 'ES'][part + 1] AS country, if(late, 'June', 'May') AS month, if(late, 'v2', 'v1') AS appVersion, 10 + 2 * (n % 2) + 8 * (part = 0) * (1 + late) AS basket FROM base
        CREATE VIEW providers AS SELECT at, if(failed, 'new', toString(part)) AS provider, late AND n < 100 AS failed FROM base",
    );
    let client = Setup::new().database(&database).stdio();
    let ask = |more| {
        client
            .call("explain_change", merged(json!({"from": "2026-03-04", "to": "2026-03-05"}), more))
    };
    let reply = ask(json!({"table": "loss"}));
    assert_has(&reply["drivers"][0], json!({"where": {"channel": "web"}, "change": -950}));

    let basket = |other| {
        ask(json!({"table": "months", "metric": "avg(basket)", "dimensions": ["country", other]}))
    };
    let reply = basket("month");
    assert_drivers(&reply, json!([{"country": "DE"}]));
    let values = |it: &Value| ["baseline", "current"].map(|side| it[side].as_f64());
    assert_eq!(values(&reply["drivers"][0]), [Some(19.0), Some(27.0)]);
    // Germany's rows on v1 are in no driver, so the rest began at (19 + 3 * 11) / 4.
    let reply = basket("appVersion");
    assert_drivers(&reply, json!([{"country": "DE", "appVersion": "v2"}]));
    assert_eq!(values(&reply["rest"]), [Some(13.0), Some(11.0)]);

    let reply = ask(json!({"table": "providers", "metric": "avg(failed)"}));
    assert_drivers(&reply, json!([{"provider": "new"}]));
}

#[test]
fn a_day_that_was_loaded_twice_has_duplicates() {
    let reply = explain("twice", json!({"metric": "count"}));
    reply.says("ok", "current period has duplicates: about 50% of its 7200 rows");
    assert!(!reply.notes().contains("evenly"), "{}", reply.text);
}

#[test]
fn two_sets_of_rows_are_told_apart() {
    let failed = |value| json!([{"column": "failed", "op": "=", "value": value}]);
    let sets = json!({"metric": "count", "filters": failed(1), "baseline_filters": failed(0)});
    let reply = explain("hosts", sets.clone());
    assert_drivers(&reply, json!([{"attrs['host']": ["h1", "h3", "h4"]}]));
    assert_has(&reply.json, json!({"current": 360, "baseline": 3240}));
    let always = explain("hosts", merged(sets.clone(), json!({"from": null, "to": null})));
    assert_has(&always.json, json!({"current": 504, "baseline": 6696}));
    let others = explain("hosts", merged(sets.clone(), json!({"filters": []})));
    assert_eq!(others["drivers"], reply["drivers"]);
    explain("hosts", merged(sets, json!({"filters": failed(0)})))
        .says("invalid_argument", "same rows");
}
