//! Charts of `run_query` and `explain_change`. What each shape of result becomes is tested beside the code.

use crate::support::*;

const BLUE: [u8; 3] = [0, 114, 178];
const ORANGE: [u8; 3] = [230, 159, 0];
const GREY: [u8; 3] = [153, 153, 153];
const DARKEST_CELL: [u8; 3] = [8, 69, 148];

fn area(reply: &Reply, colour: [u8; 3]) -> usize {
    reply.pixels().chunks(3).filter(|pixel| *pixel == colour).count()
}

pub(crate) fn has_colour(reply: &Reply, colour: [u8; 3]) -> bool {
    area(reply, colour) > 0
}

fn chart(client: &impl Mcp, kind: impl Into<Value>, sql: &str) -> Reply {
    client.call("run_query", json!({"query": sql, "chart": kind.into()}))
}

#[test]
fn each_kind_is_drawn_from_one_cached_result() {
    let client = Setup::new().stdio();
    let sql = "SELECT toMonday(ts) AS week, kind, sum(toDecimal64(amount, 2)) FROM events GROUP BY week, kind";
    let plain = chart(&client, false, sql);
    assert_eq!((&plain.image, &plain["cached"]), (&Value::Null, &json!(false)));
    for kind in ["auto", "line", " Bar", "STACKED", "scatter", "heatmap"] {
        let reply = chart(&client, kind, sql);
        assert_has(&reply.json, json!({"cached": true, "rows": plain["rows"]}));
        assert_eq!(reply["chart"], json!({"rows": plain["row_count"]}));
        assert!(
            has_colour(&reply, if kind == "heatmap" { DARKEST_CELL } else { ORANGE }),
            "{kind}"
        );
    }
    for kind in [json!("pie"), json!(true)] {
        chart(&client, kind, sql)
            .says("invalid_argument", "auto, line, bar, stacked, scatter, heatmap");
    }

    let bars = chart(&client, "bar", "SELECT 'a', toUInt256(300), toDecimal32(100, 2)");
    let ratio = area(&bars, BLUE) as f64 / area(&bars, ORANGE) as f64;
    assert!((2.8..3.1).contains(&ratio), "{ratio}");

    for (sql, note, has_image) in [
        ("SELECT name, email FROM users", "it needs a number", false),
        ("SELECT name, id FROM users WHERE 0", "no rows", false),
        (
            "SELECT kind, count() FROM events GROUP BY kind WITH TOTALS",
            "In all: count 2,400.",
            true,
        ),
        ("SELECT arrayJoin(['Рим', '東京']) AS city, 1", r#"draw: [1] \"東京\"."#, true),
        ("SELECT ts, [1, nan, NULL][id + 1] FROM events WHERE id < 3", "for 2 values", true),
    ] {
        let reply = chart(&client, "bar", sql);
        reply.says("ok", note);
        assert_eq!(
            (!reply.image.is_null(), &reply["rows"]),
            (has_image, &client.query(sql)["rows"])
        );
    }
}

#[test]
fn a_chart_has_more_rows_than_the_model_and_its_notes_keep_to_the_cap() {
    let client = Setup::new().env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 2000).stdio();
    let reply =
        chart(&client, "line", "SELECT concat('東京', toString(number)), number FROM numbers(500)");
    assert!(reply.text.len() <= 2000 && has_colour(&reply, BLUE), "{}", reply.text);
    assert_has(&reply.json, json!({"chart": {"rows": 500}, "truncated": true}));
    reply.says("ok", "[1] ");

    let client = Setup::new().stdio();
    for (rows, limit, drawn) in
        [(3000, "", 3000), (20_000, "LIMIT 4000", 4000), (20_000, "", 10_000)]
    {
        let reply = chart(
            &client,
            "auto",
            &format!("SELECT number, number % 7 FROM numbers({rows}) {limit}"),
        );
        assert_has(
            &reply.json,
            json!({"row_count": 1000, "truncated": true, "chart": {"rows": drawn}}),
        );
        reply.says("ok", "Only the first 1000 rows are shown.");
        assert_eq!(reply.notes().contains("first 10,000 rows were read"), drawn == 10_000);
    }
    // 91 days have 2,184 hours.
    let query = "SELECT toDateTime('2026-01-01', 'UTC') + number * 3600 AS at FROM numbers(2184)";
    let hourly =
        client.call("aggregate", json!({"query": query, "interval": "hour", "chart": true}));
    assert_has(&hourly.json, json!({"row_count": 1000, "chart": {"rows": 2184}}));
}

#[test]
fn a_restricted_key_charts_only_what_it_may_read() {
    let scopes = json!({"narrow": {"allowedTables": ["events"], "maxRowLimit": 5}});
    let server = Setup::new().scopes(scopes).http();
    let client = server.client_with("narrow");
    let reply = chart(&client, "scatter", "SELECT id, amount FROM events");
    reply.says("ok", "Only the first 5 rows were read");
    assert_eq!(reply["chart"], json!({"rows": 5}));
    assert!(has_colour(&reply, BLUE));
    let refused = chart(&client, "bar", "SELECT card, id FROM billing");
    assert_eq!((refused.outcome(), &refused.image), ("forbidden", &Value::Null));

    let arguments =
        json!({"table": "events", "from": "2026-01-05", "to": "2026-01-06", "chart": true});
    let change = client.call("explain_change", arguments);
    change.says("ok", "Only the last 5 of 24 buckets are drawn.");
    assert!(has_colour(&change, GREY) && has_colour(&change, BLUE));
}
