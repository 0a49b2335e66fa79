//! Notes, hints, plans and progress.

use super::{QUIET, setup};
use crate::support::*;

#[test]
fn a_read_that_can_count_unmerged_rows_gets_a_note() {
    let database = QUIET.database_with(
        "CREATE TABLE summed (k UInt8, v UInt64) ENGINE = SummingMergeTree ORDER BY k
         CREATE TABLE signed (k UInt8, v UInt64, s Int8) ENGINE = CollapsingMergeTree(s) ORDER BY k
         CREATE TABLE states (k UInt8, u AggregateFunction(uniq, UInt8)) ENGINE = AggregatingMergeTree ORDER BY k
         CREATE MATERIALIZED VIEW rolled ENGINE = SummingMergeTree ORDER BY k AS SELECT k, v FROM summed
         CREATE TABLE merged AS shop.orders ENGINE = Merge('shop', '^orders$')
         CREATE VIEW raw AS SELECT * FROM shop.orders
         CREATE VIEW clean AS SELECT * FROM shop.orders FINAL",
    );
    let client = setup().database(&database).stdio();
    for (sql, is_noted) in [
        ("SELECT sum(total) FROM shop.orders", true),
        ("SELECT sum(total) FROM shop.orders AS o FINAL", false),
        ("SELECT sum(total) FROM shop.orders SETTINGS final = 1", false),
        ("SELECT 'FINAL', total AS final FROM shop.orders -- FINAL", true),
        ("SELECT 1 FROM shop.orders AS a FINAL JOIN shop.orders AS b USING id", true),
        (
            "SELECT sum(t) FROM (SELECT argMax(total, version) AS t FROM shop.orders GROUP BY id)",
            false,
        ),
        ("WITH summed AS (SELECT 1) SELECT count() FROM summed, shop.events", false),
        ("SELECT k, sum(v) FROM summed GROUP BY k", false),
        ("SELECT avg(v) FROM summed", true),
        ("SELECT sum(v * s) FROM signed", false),
        ("SELECT sum(v) FROM signed", true),
        ("SELECT uniqMerge(u) FROM states", false),
        ("SELECT count() FROM states", true),
        ("SELECT count() FROM rolled", true),
        ("SELECT count() FROM merged", true),
        ("SELECT count() FROM raw", true),
        ("SELECT count() FROM clean", false),
    ] {
        // A plan is judged by its form alone, with no run to show that FINAL changes nothing.
        let plan = client.call("explain_query", json!({"query": sql}));
        assert_eq!(plan.notes().contains("FINAL"), is_noted, "{sql}");
    }
    assert_eq!(client.query("DESCRIBE shop.orders").notes(), "");
    QUIET.run(&format!(
        "CREATE TABLE {database}.late (k UInt8) ENGINE = ReplacingMergeTree ORDER BY k"
    ));
    client.call("explain_query", json!({"query": "SELECT count() FROM late"})).says("ok", "FINAL");
}

#[test]
fn the_note_costs_only_the_run_of_its_fix() {
    let server = setup().scopes(json!({"open": {}, "k": {"deniedTables": []}})).http();
    // The last of the look-ups at start-up.
    server.wait_for_log("scope_enforcement");
    let client = server.client_with("open");
    client.query("SELECT count() FROM orders");
    let before = server.metric("queries_total{outcome=\"ok\"}");
    client.query("SELECT sum(total) FROM orders").says("ok", "FINAL");
    assert_eq!(server.metric("queries_total{outcome=\"ok\"}"), before + 2.0);
}

#[test]
fn errors_give_the_next_step() {
    let client = setup().stdio();
    client
        .query("SELECT sum(revenue) FROM orders")
        .says("not_found", "Did you mean: total (gross revenue)");
    client.query("SELECT e.userid FROM events AS e").says("not_found", "Did you mean: user_id");
    assert!(!client.query("SELECT nothing FROM events").text.contains("LIMIT"));
    client.query("SELECT 1 FROM evnets").says("not_found", "Did you mean: events");
    client.query("SHOW CREATE TABLE evnets").says("not_found", "search_schema");
    client.query("SELECT 1 FROM shopp.events").says("not_found", "Did you mean: shop");
    client.query("SHOW TABLES FROM shopp").says("not_found", "list_databases");
    client.query("SELECT 1 FROM events WHERE").says("query_failed", "Syntax error");
    client
        .query_within(1, "SELECT count() FROM events, slow")
        .says("timeout", "partition key (toYYYYMM(ts)) or its sorting key (kind, ts)");
    let small = setup().user("small").stdio();
    small
        .query("SELECT groupArray(repeat(note, 90000) || toString(range(30000 + id))) FROM events")
        .says("query_failed", "Filter `events` on");
}

#[test]
fn a_plan_says_what_is_read_and_what_would_help() {
    for user in ACCOUNTS {
        let client = setup().user(user).stdio();
        let sql = "SELECT sum(amount) FROM events WHERE ts >= {since:DateTime} AND kind = 'buy' LIMIT 5000";
        let pruned = client.call(
            "explain_query",
            json!({"query": sql, "params": {"since": "2026-04-01 00:00:00"}}),
        );
        let scan = &pruned["tables"][0];
        let figures =
            ["table", "rows", "total_rows", "parts", "total_parts", "granules", "total_granules"]
                .map(|field| &scan[field]);
        assert_eq!(json!(figures), json!(["events", 240, 2400, 1, 4, 1, 4]));
        assert!(
            scan["keys_used"].as_array().unwrap().contains(&json!("kind"))
                && pruned.notes().is_empty(),
            "{}",
            pruned.text
        );

        let full = client
            .call("explain_query", json!({"query": "SELECT throwIf(amount >= 0) FROM events"}));
        assert_eq!(full["tables"][0]["keys_used"], json!([]));
        full.says("ok", "partition key (toYYYYMM(ts)) or its sorting key (kind, ts)");
        client
            .call("explain_query", json!({"query": "SELECT count() FROM events"}))
            .says("ok", "metadata");
        client
            .call("explain_query", json!({"query": "SELECT revenue FROM orders"}))
            .says("not_found", "total");
        client
            .call("explain_query", json!({"query": "DROP TABLE events"}))
            .says("not_read_only", "DROP");
    }
}

fn with_progress(sql: &str) -> Value {
    let mut call = tool_call("run_query", json!({"query": sql, "fresh": true}));
    call["params"]["_meta"] = json!({"progressToken": "p"});
    call
}

#[test]
fn a_long_query_reports_progress_on_every_transport() {
    let check = |client: &dyn Mcp| {
        let call = with_progress("SELECT count() FROM (SELECT * FROM slow LIMIT 35)");
        let mut received = client.exchange(call);
        assert_eq!(Reply::of(&received.pop().unwrap())["rows"], json!([[35]]));
        assert!(!received.is_empty());
        assert!(received.iter().all(|message| message["params"]["progressToken"] == "p"));
        assert!(received.is_sorted_by(
            |a, b| a["params"]["progress"].as_f64() < b["params"]["progress"].as_f64()
        ));
    };
    on_each_transport(|| setup().user("readonly1"), check);
}

#[test]
fn progress_says_how_many_rows_have_been_read() {
    for user in ["default", "readonly1"] {
        let client = setup().user(user).stdio();
        let mark = unique();
        let call = with_progress(&slow_query(&mark));
        client.write(call.to_string().as_bytes());
        // The first may come before the query has begun. A timeout would end the list.
        let mut texts =
            std::iter::from_fn(|| Some(client.read()["params"]["message"].as_str()?.to_owned()));
        assert!(texts.any(|text| text.contains("rows read")), "{user}");
        client.exchange(cancellation(&call));
        QUIET.wait_for_running(&mark, 0);
    }
}
