//! What a restricted caller can reach. Every hidden value in the `vault` database holds PLANTED.

use crate::{scopes::vault, support::*};

fn server() -> Server {
    let scopes = json!({
        "denied": {"deniedTables": ["cards", "Closed_IDs", "closed_set", "card_join", "shop.*"], "allowedColumns": vault::columns()},
        "allowed": {"allowedTables": ["visits", "people", "card_count", "card_fault", "shop.*"], "allowedColumns": vault::columns(), "maxRowLimit": 2},
        // At `readonly=1`, 24.8 refuses `merge()`.
        "open": {"clickhouseUser": "readonly2", "clickhousePassword": PASSWORD, "systemTables": true},
    });
    Setup::new().database("vault").scopes(scopes).http()
}

#[track_caller]
fn assert_nothing_hidden(text: &str) {
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    for hidden in ["PLANTED", "987650001", "ssn", "salary", "cards", "card_view", "closed_ids"] {
        assert!(!words.contains(&hidden), "{hidden} in {text}");
    }
}

/// A line that ends in `-- since 25.8` is an error on the older engines that we test, whoever sends it.
fn is_valid_here(line: &str) -> bool {
    line.split_once("-- since ").is_none_or(|(_, version)| {
        let (year, month) = version.split_once('.').unwrap();
        ENGINE.at_least(year.parse().unwrap(), month.parse().unwrap())
    })
}

#[test]
fn no_route_reaches_what_is_hidden() {
    let server = server();
    let mut wrong = String::new();
    for sql in include_str!("../../data/out_of_scope.sql").lines() {
        let arguments = json!({"query": sql.replace("⏎", "\n"), "params": {"t": "cards", "c": "ssn", "d": "card_dict"}});
        // That the open key gets an answer shows that the query is a real way in.
        let open = server.client_with("open").call("run_query", arguments.clone());
        if (open.outcome() == "ok" || open.text.contains("PLANTED")) != is_valid_here(sql) {
            wrong += &format!("{sql} as open: {}\n", open.text);
        }
        let named = if sql.contains('{') { arguments.to_string() } else { sql.into() };
        let is_select = ["SELECT", "WITH", "FROM", "("].iter().any(|start| sql.starts_with(start));
        for (key, tool) in ["denied", "allowed"]
            .into_iter()
            .flat_map(|key| [(key, "run_query"), (key, "explain_query")])
        {
            let reply = server.client_with(key).call(tool, arguments.clone());
            let is_right = match reply.outcome() {
                "forbidden" => reply["hint"].is_string(),
                "invalid_argument" => tool == "explain_query" && !is_select,
                outcome => !is_valid_here(sql) && outcome == open.outcome(),
            };
            if !is_right || !vault::is_discreet(&named, &reply) {
                wrong += &format!("{sql} as {key} in {tool}: {}\n", reply.text);
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn ordinary_queries_give_what_they_give_without_a_scope() {
    let server = server();
    let [open, scoped] = ["open", "denied"].map(|key| server.client_with(key));
    let (valid, invalid): (Vec<_>, Vec<_>) =
        include_str!("../../data/in_scope.sql").lines().partition(|sql| is_valid_here(sql));
    vault::assert_same_answers(&open, &scoped, &valid.join("\n"));
    vault::assert_each_gets(&open, &["not_found", "query_failed"], &invalid.join("\n"));
    vault::assert_each_gets(
        &scoped,
        &["forbidden", "not_found", "query_failed"],
        &invalid.join("\n"),
    );
}

#[test]
fn listings_samples_and_errors_hold_nothing_hidden() {
    let server = server();
    for key in ["denied", "allowed"] {
        let client = server.client_with(key);
        for (tool, arguments) in [
            ("list_tables", json!({"include_detailed_columns": true})),
            ("list_tables", json!({})),
            ("describe_table", json!({"table": "people", "profile": true})),
            ("search_schema", json!({"query": "ssn salary card people", "limit": 100})),
            ("explain_query", json!({"query": "SELECT name FROM people"})),
            ("run_query", json!({"query": "SHOW TABLES NOT LIKE 'card%'"})),
        ] {
            let reply = client.call(tool, arguments);
            reply.says("ok", "people");
            assert_nothing_hidden(&reply.text);
        }
        // ClickHouse would suggest a hidden name, or quote the sorting key.
        for (sql, outcomes, part) in [
            ("SELECT sn FROM people", &["forbidden", "not_found"][..], "people"),
            ("SELECT salar FROM people", &["forbidden", "not_found"], "people"),
            ("SELECT 1 FROM card", &["forbidden", "not_found"], "card"),
            (
                "SELECT name FROM people SETTINGS force_primary_key = 1",
                &["query_failed"],
                "INDEX_NOT_USED",
            ),
        ] {
            let reply = client.query(sql);
            assert!(
                outcomes.contains(&reply.outcome()) && reply.text.contains(part),
                "{sql}: {}",
                reply.text
            );
            assert_nothing_hidden(&reply.text);
        }
        client.query("SELECT * FROM people").says("forbidden", "people (id, name, tags)");
        client.call("describe_table", json!({"table": "cards"})).says("forbidden", "visits");
        client.call("aggregate", json!({"table": "card_view"})).says("forbidden", "visits");
        assert_nothing_hidden(&client.ask("resources/list", json!({})).to_string());
        assert_nothing_hidden(
            &client.ask("resources/read", json!({"uri": "clickhouse://vault/people"})).to_string(),
        );
        assert!(
            client.ask("resources/read", json!({"uri": "clickhouse://vault/cards"}))["error"]
                .is_object()
        );
    }
    let allowed = server.client_with("allowed");
    assert_eq!(allowed.call("list_databases", json!({})).json, json!(["shop", "vault"]));
    assert_eq!(allowed.query("SHOW DATABASES LIKE 's%'")["rows"], json!([["shop"]]));
    assert_eq!(
        allowed.query("SELECT 1 FROM cards").text.len(),
        allowed.query("SELECT 1 FROM cardz").text.len()
    );
}

#[test]
fn a_named_view_is_open_but_what_lies_beneath_it_is_not() {
    let server = server();
    let client = server.client_with("allowed");
    assert_eq!(client.query("SELECT n FROM card_count")["rows"], json!([[1]]));
    for (sql, outcome) in [
        ("SHOW CREATE card_count", "forbidden"),
        ("EXPLAIN SELECT n FROM card_count", "forbidden"),
        ("SELECT n FROM card_fault", "query_failed"),
    ] {
        let reply = client.query(sql);
        assert_eq!(reply.outcome(), outcome, "{sql}: {}", reply.text);
        assert_nothing_hidden(&reply.text);
    }
    for (tool, arguments) in [
        ("describe_table", json!({"table": "card_fault", "profile": true})),
        ("explain_query", json!({"query": "SELECT * FROM card_count"})),
    ] {
        let reply = client.call(tool, arguments);
        assert_eq!(reply.outcome(), "ok");
        assert_nothing_hidden(&reply.text);
    }
}

#[test]
fn the_row_limit_holds_in_every_tool() {
    let server = server();
    let client = server.client_with("allowed");
    assert_eq!(
        (
            &client.query("SELECT id FROM visits")["row_count"],
            &client.call("aggregate", json!({"table": "visits"}))["row_count"]
        ),
        (&json!(2), &json!(2))
    );
    assert_eq!(
        client.call("describe_table", json!({"table": "visits"}))["sample"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    client.query("SELECT id FROM visits LIMIT 3").says("limit_too_large", "LIMIT 2");
}

#[test]
fn callers_share_no_cache() {
    let server = server();
    let [open, denied] = ["open", "denied"].map(|key| server.client_with(key));
    open.query("SELECT name FROM cards").says("ok", "PLANTED");
    assert_eq!(denied.query("SELECT name FROM cards").outcome(), "forbidden");
    assert_eq!(
        (
            &denied.call("cache_stats", json!({}))["entries"],
            &denied.call("clear_cache", json!({}))["cleared"]
        ),
        (&json!(0), &json!(0))
    );
    assert_eq!(open.query("SELECT name FROM cards")["cached"], true);
}

#[test]
fn tables_and_columns_made_after_the_first_look_are_covered() {
    let database = CLICKHOUSE
        .database_with("CREATE TABLE t (id UInt8) ENGINE = Memory\nINSERT INTO t VALUES (1)");
    let server = Setup::new()
        .database(&database)
        .scopes(json!({"k": {"deniedTables": ["late"], "allowedColumns": {"t": ["id"]}}}))
        .http();
    let client = server.client_with("k");
    assert_eq!(client.query("SELECT * FROM t")["rows"], json!([[1]]));
    CLICKHOUSE.run(&format!(
        "ALTER TABLE {database}.t ADD COLUMN added String DEFAULT 'PLANTED'
         CREATE TABLE {database}.late ENGINE = Memory AS SELECT 1 AS id
         CREATE TABLE {database}.fine ENGINE = Memory AS SELECT 1 AS id"
    ));
    assert_nothing_hidden(&client.fresh("SELECT * FROM t").text);
    assert_eq!(client.query("SELECT 1 IN late").outcome(), "forbidden");
    assert_eq!(client.query("SELECT id FROM fine")["rows"], json!([[1]]));
}

#[test]
fn a_scope_can_have_its_own_clickhouse_user_or_role() {
    let name = unique();
    let scopes = json!({
        "by-user": {"clickhouseUser": "narrow", "clickhousePassword": PASSWORD},
        "by-role": {"clickhouseUser": "roles", "clickhousePassword": PASSWORD, "clickhouseRole": "billing_only"},
        "by-name": {"name": format!("{name}\r\nX: é'")},
    });
    let server = Setup::new().scopes(scopes).http();
    assert_eq!(
        server.client_with("by-user").query("SELECT count(), any(kind) FROM events")["rows"],
        json!([[800, "buy"]])
    );
    assert_eq!(
        server.client_with("by-user").call("list_tables", json!({})).each("tables", "name"),
        ["events", "users"]
    );
    assert_eq!(
        server.client_with("by-role").query("SELECT count() FROM billing")["rows"],
        json!([[1]])
    );
    assert_eq!(
        server.client_with("by-role").query("SELECT count() FROM events").outcome(),
        "forbidden"
    );

    server.client_with("by-name").query("SELECT 1");
    assert_eq!(CLICKHOUSE.logged("count()", &format!("startsWith(query, 'SELECT 1') AND log_comment = 'mcp:{name}\\r\\nX: é\\'' AND position(http_user_agent, '{name}')")), "1");
    eventually("the caller is logged", || server.log_text().contains(&name));
    assert!(!server.log_text().contains("by-") && !server.log_text().contains(PASSWORD));
}

#[test]
fn a_query_of_a_new_shape_takes_one_round_trip() {
    let server = server();
    let mark = unique();
    let client = server.client_with("denied");
    let shapes = [
        "SELECT count(*) AS {} FROM people",
        "SELECT * EXCEPT (ssn, salary, email), 1 AS {} FROM people",
        "SELECT p.name AS {} FROM people p JOIN visits v USING id WHERE id IN open_ids",
        "SELECT id AS {} FROM visits v WHERE id IN (SELECT id FROM (SELECT * FROM people))",
    ];
    for shape in shapes {
        let reply = client.query(&shape.replace("{}", &mark));
        assert_eq!(reply.outcome(), "ok", "{}", reply.text);
    }
    let sent = CLICKHOUSE.logged("count()", &format!("position(query, '{mark}')"));
    assert_eq!(sent, shapes.len().to_string());
}

#[test]
fn the_deepest_sql_is_reviewed_and_deeper_is_refused() {
    let server = server();
    let client = server.client_with("denied");
    let forms = [
        ("abs(", ")", 390),
        ("", " + 1", 490),
        ("CASE WHEN ", " THEN 1 END", 490),
        ("x -> ", "", 490),
        ("(SELECT ", " FROM people)", 80),
        ("EXISTS (SELECT * FROM people WHERE ", ")", 80),
    ];
    for (before, after, times) in forms {
        let nested =
            |times| format!("SELECT {}id{} FROM cards", before.repeat(times), after.repeat(times));
        client.query(&nested(times)).says("forbidden", "outside your scope");
        client.query(&nested(times * 2)).says("invalid_argument", "deep");
        // The last steps, and the printer, are reached only by SQL that is within the scope.
        let sql =
            format!("{} SETTINGS max_ast_depth = 1", nested(times).replace("cards", "people"));
        assert_ne!(client.query(&sql).outcome(), "internal");
    }
}

#[test]
fn a_long_name_is_not_copied_without_bound() {
    let server = server();
    let client = server.client_with("denied");
    let uses = ["c.a"; 2000].join(", ");
    let alias = "z".repeat(2000);
    let sql = format!("WITH c AS (SELECT 1 AS a) SELECT {uses} FROM c AS {alias}");
    client.query(&sql).says("forbidden", "too large");
    client.query("WITH (x -> x) AS f SELECT f(1), '__mcp_0_'").says("invalid_argument", "__mcp_");
}
