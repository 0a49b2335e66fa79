//! `find_patterns`.

use std::sync::LazyLock;

use crate::support::*;

/// `logs` has 2,000 lines on each of two days, and one more on the second. `names` has more shapes
/// than are fetched, and `noise` has as many with nothing in common.
static TABLES: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        r"CREATE TABLE logs (id UInt32, at DateTime64(3, 'UTC'), SeverityText LowCardinality(String), Body String, secret String) ENGINE = ReplacingMergeTree ORDER BY id
        SYSTEM STOP MERGES logs
        INSERT INTO logs VALUES (1, '2026-03-04 01:00:00', 'INFO', 'an old version', '')
        INSERT INTO logs SELECT number, toDateTime('2026-03-03 00:00:00', 'UTC') + intDiv(number, 2000) * 86400 + number % 2000, 'INFO', multiIf(number < 50, concat('warming slot ', toString(number)), number % 2000 >= if(number < 2000, 1990, 1800), concat('retry ', toString(number), ' of job ', hex(sipHash64(number))), number % 2 = 0, concat('served /p/', toString(number), ' in ', toString(number % 97), ' ms'), concat('login of ', char(103 + number % 19, 103 + number % 17), ' worked')), 'PLANTED' FROM numbers(4000)
        INSERT INTO logs VALUES (4000, '2026-03-04 09:30:00.250', 'ERROR', 'disk sda1 isn\'t writable', '')
        CREATE TABLE odd (note Nullable(String), tags Map(String, String)) ENGINE = Memory
        INSERT INTO odd SELECT [NULL, '', concat('bad \xff\0 byte ', char(103 + number % 11), ' [a|b] {\\} here'), concat('long ', repeat('word ', 20000), toString(number)), concat('größe ', toString(number))][number % 5 + 1] AS note, map('k', ifNull(note, '')) FROM numbers(500)
        CREATE TABLE names (message String) ENGINE = Memory
        INSERT INTO names SELECT if(number = 7, 'user store is corrupt', concat('user ', translate(toString(number + 1000000), '0123456789', 'ghijklmnop'), if(number % 2, ' signed in', ' (guest) left'))) FROM numbers(6000)
        CREATE TABLE noise (message String) ENGINE = Memory
        INSERT INTO noise SELECT if(number < 100, 'all is well', translate(toString(number), '0123456789', 'ghijklmnop')) FROM numbers(6000)",
    )
});

fn second_day() -> Value {
    json!({"table": "logs", "from": "2026-03-04", "to": "2026-03-05"})
}

/// `rows` is what follows FROM, up to the filter.
#[track_caller]
fn assert_filters_select_the_counts(client: &impl Mcp, reply: &Reply, rows: &str) {
    let filters = reply.each("patterns", "filter");
    let counts: Vec<_> =
        filters.iter().map(|it| format!("countIf({})", it.as_str().unwrap())).collect();
    let counted = client.query(&format!("SELECT {} FROM {rows}", counts.join(", ")));
    assert_eq!(counted["rows"], json!([reply.each("patterns", "count")]), "{}", counted.text);
}

#[test]
fn changes_come_first_with_exact_counts_within_a_scope() {
    let open = ["id", "at", "SeverityText", "Body"];
    let scopes = json!({"narrow": {"allowedTables": ["logs"], "allowedColumns": {"logs": open}}});
    let server = Setup::new().user("readonly1").database(&TABLES).scopes(scopes).http();
    let client = server.client_with("narrow");
    let reply = client.call("find_patterns", second_day());
    let expected = [
        ("disk <*> isn't writable", json!("new"), 1, 0),
        ("retry <*> of job <*>", json!("grown"), 200, 10),
        ("warming slot <*>", json!("vanished"), 0, 50),
        ("login of <*> worked", Value::Null, 900, 970),
        ("served <*> in <*>", Value::Null, 900, 970),
    ];
    assert_eq!(reply["total_patterns"], expected.len(), "{}", reply.text);
    for (at, (template, change, count, baseline)) in expected.into_iter().enumerate() {
        let figures = json!({"template": template, "change": change, "count": count, "baseline_count": baseline});
        assert_has(&reply["patterns"][at], figures);
    }
    let new = &reply["patterns"][0];
    assert_has(
        new,
        json!({"example": "disk sda1 isn't writable", "first_seen": "2026-03-04 09:30:00"}),
    );
    assert!(reply.text.len() < 2300, "{}", reply.text);
    assert_filters_select_the_counts(&client, &reply, "logs FINAL WHERE at >= '2026-03-04'");
    assert_eq!(client.call("find_patterns", second_day())["cached"], true);

    let filter = json!({"column": reply["patterns"][3]["filter"], "op": "=", "value": 1});
    let logins =
        client.call("find_patterns", json!({"table": "logs", "filters": [filter], "chart": true}));
    assert_eq!(logins.each("patterns", "count"), [1870], "{}", logins.text);
    assert!(!logins.text.contains("baseline") && !logins.pixels().is_empty());

    let first = client.call("find_patterns", merged(second_day(), json!({"limit": 1})));
    first.says("ok", "4 more patterns");
    for hidden in
        [json!({"column": "secret"}), json!({"column": "lower(secret)"}), json!({"table": "odd"})]
    {
        let reply = client.call("find_patterns", merged(json!({"table": "logs"}), hidden));
        assert!(reply.outcome() != "ok" && !reply.text.contains("PLANTED"), "{}", reply.text);
    }
}

#[test]
fn any_text_is_grouped_and_a_table_needs_no_time() {
    let client = Setup::new().database(&TABLES).stdio();
    for column in [Value::Null, json!("tags['k']")] {
        let reply =
            client.call("find_patterns", json!({"table": "odd", "column": column, "limit": 9}));
        assert_eq!(reply.each("patterns", "count"), [200, 100, 100, 100], "{}", reply.text);
        assert_filters_select_the_counts(&client, &reply, "odd");
    }
    assert_eq!(
        client.call("find_patterns", json!({"table": "odd", "last": "1h"})).outcome(),
        "invalid_argument"
    );
}

#[test]
fn endless_words_hide_no_rare_line_and_what_is_left_over_is_told() {
    let client = Setup::new().database(&TABLES).stdio();
    let names = client.call("find_patterns", json!({"table": "names"}));
    let templates = ["user <*> (guest) left", "user <*> signed in", "user store is corrupt"];
    assert_eq!(names.each("patterns", "template"), templates, "{}", names.text);
    assert_eq!(names.each("patterns", "count"), [3000, 2999, 1]);
    assert_filters_select_the_counts(&client, &names, "names");

    let noise = client.call("find_patterns", json!({"table": "noise"}));
    noise.says("ok", "of the 6000 lines read are too varied");
    assert_has(&noise["patterns"][0], json!({"template": "all is well", "count": 100}));
}

#[test]
fn a_new_value_is_news_and_a_baseline_that_began_late_is_not() {
    // There is a line a minute, from four hours before the baseline ends.
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE logs (at DateTime('UTC'), message String) ENGINE = Memory
         INSERT INTO logs SELECT toDateTime('2026-03-03 20:00:00', 'UTC') + number * 60, concat('backup ended with status ', if(number = 1000, 'FAILED', '0')) FROM numbers(1680)",
    );
    let reply = Setup::new().database(&database).stdio().call("find_patterns", second_day());
    assert_eq!(reply.each("patterns", "count"), [1, 1439], "{}", reply.text);
    assert_has(
        &reply["patterns"][0],
        json!({"template": "backup ended with status FAILED", "change": "new"}),
    );
    assert_eq!(reply["patterns"][1]["change"], Value::Null);
}
