//! Listing, describing and searching.

use crate::support::*;

#[test]
fn tables_are_listed_in_pages_that_miss_nothing() {
    let creates: String = (0..30)
        .map(|n| format!("CREATE TABLE t{n:02} (a UInt8) ENGINE = Memory COMMENT 'number {n}'\n"))
        .collect();
    let database = CLICKHOUSE.database_with(&creates);
    let client =
        Setup::new().user("readonly1").env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 1500).stdio();
    for detailed in [false, true] {
        let mut names = Vec::new();
        let mut token = Value::Null;
        while names.is_empty() || !token.is_null() {
            let page = client.call("list_tables", json!({"database": database, "page_token": token, "include_detailed_columns": detailed}));
            assert!(page.text.len() <= 1500 && page["total_tables"] == 30);
            names.extend(page.each("tables", "name"));
            token = page["next_page_token"].clone();
        }
        assert_eq!(names, (0..30).map(|n| format!("t{n:02}")).collect::<Vec<_>>());
    }
    let some = client.call(
        "list_tables",
        json!({"database": database, "like": "t1%", "not_like": "%0", "page_size": "1"}),
    );
    assert_eq!(
        some["tables"],
        json!([{"name": "t11", "engine": "Memory", "total_rows": 0, "total_bytes": 0, "comment": "number 11"}])
    );
    assert_eq!(some["total_tables"], 9);
    client
        .call("list_tables", json!({"database": "shopp"}))
        .says("not_found", "Did you mean: shop");
    client.call("list_tables", json!({"page_token": "?"})).says("invalid_argument", "page_token");
}

#[test]
fn no_name_or_comment_spoils_a_listing() {
    let database = CLICKHOUSE.database_with(
        r"CREATE TABLE `bad\xFF` (`zeppelin\xFF` UInt8 DEFAULT length('\xFF')) ENGINE = Memory COMMENT '\xFF'
          CREATE TABLE good (a UInt8 COMMENT 'Code: 60. DB::Exception: x (version 1 (official build))\n') ENGINE = Memory",
    );
    let client = Setup::new().user("readonly1").database(&database).stdio();
    let tables = client.call("list_tables", json!({"include_detailed_columns": true}));
    assert_eq!(tables.each("tables", "name"), ["bad\u{FFFD}", "good"]);
    assert_eq!(tables["tables"][1]["columns"][0]["name"], "a");
}

#[test]
fn a_table_is_described_with_a_sample() {
    for user in ACCOUNTS {
        let client = Setup::new().user(user).stdio();
        let events = once_learnt(&client, "describe_table", json!({"table": "shop.events"}));
        assert_eq!(
            events["columns"][3],
            json!({"name": "kind", "type": "LowCardinality(String)", "default": "", "comment": "what the user did",
                "values": ["buy", "cart", "view"]})
        );
        let facts = ["engine", "comment", "sorting_key", "partition_key", "total_rows"]
            .map(|field| &events[field]);
        assert_eq!(
            json!(facts),
            json!(["MergeTree", "one row per user action", "kind, ts", "toYYYYMM(ts)", 2400])
        );
        assert_eq!(events["sample"].as_array().unwrap().len(), 3);
        assert_eq!(
            client.call("describe_table", json!({"table": "users"}))["columns"][3]["default"],
            "'NZ'"
        );
        assert_eq!(
            client.call("describe_table", json!({"table": "收成 log-v2"}))["sample"],
            json!([[7]])
        );
        client.call("describe_table", json!({"table": "orders"})).says("ok", "FINAL");
        client
            .call("describe_table", json!({"table": "Events"}))
            .says("not_found", "Did you mean: events");
    }
}

#[test]
fn a_sample_that_cannot_be_taken_does_not_fail_the_call() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE a_set (a UInt8) ENGINE = Set
         CREATE VIEW failing AS SELECT throwIf(number = 0) AS a FROM numbers(1)
         CREATE VIEW `with.dot` AS SELECT number FROM numbers(9) WHERE number BETWEEN {low:UInt8} AND {high:Nullable(UInt8)} + {low:UInt8}",
    );
    let client = Setup::new().database(&database).stdio();
    for table in ["a_set", "failing", "with.dot"] {
        let reply = client.call("describe_table", json!({"table": table, "profile": true}));
        assert!(
            reply["sample"] == json!([]) && reply.notes().contains("No sample"),
            "{}",
            reply.text
        );
    }
    let view = client.call("describe_table", json!({"table": format!("{database}.with.dot")}));
    assert_eq!(
        view["parameters"],
        json!([{"name": "low", "type": "UInt8"}, {"name": "high", "type": "Nullable(UInt8)"}])
    );
}

#[test]
fn a_profile_is_right_and_says_when_it_is_a_sample() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE small ENGINE = Memory AS SELECT if(number < 2, NULL, least(number, 5)) AS n, toDecimal32(number, 1) AS d, [1] AS list FROM numbers(8)
         CREATE TABLE large ENGINE = Memory AS SELECT number FROM numbers(150000)",
    );
    let client = Setup::new().user("readonly1").database(&database).stdio();
    let small = client.call("describe_table", json!({"table": "small", "profile": true}));
    let mut profiles = small.each("columns", "profile");
    assert_eq!(profiles[0]["top"].take()[0], 5);
    assert_eq!(profiles[0]["top_shares"].take(), json!([0.375, 0.125, 0.125]));
    assert_eq!(
        json!(profiles),
        json!([{"null_share": 0.25, "distinct": 4, "min": 2, "max": 5, "top": null, "top_shares": null}, {"null_share": 0.0, "distinct": 8, "min": "0", "max": "7"}, null])
    );
    small.says("ok", "all 8 rows");
    client
        .call("describe_table", json!({"table": "large", "profile": true}))
        .says("ok", "from all over the table");
}

#[test]
fn a_wide_table_stays_within_the_cap() {
    let columns: Vec<_> = (0..300)
        .map(|n| {
            format!(
                "measurement_{n} String DEFAULT repeat('v', 300) COMMENT '{}'",
                "words ".repeat(30)
            )
        })
        .collect();
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE wide (id UInt8, {}) ENGINE = MergeTree ORDER BY id\nINSERT INTO wide (id) VALUES (1), (2), (3)",
        columns.join(", ")
    ));
    for cap in [1000, 5000, 50_000] {
        let client =
            Setup::new().database(&database).env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", cap).stdio();
        let described = client.call("describe_table", json!({"table": "wide", "profile": true}));
        assert!(
            described.text.len() <= cap && described.notes().contains("Left out"),
            "{}",
            described.text
        );
        assert_eq!(described.each("columns", "name").len() == 301, cap == 50_000);
        for (tool, arguments) in [
            ("list_tables", json!({"include_detailed_columns": true})),
            ("search_schema", json!({"query": "measurement", "limit": 900})),
        ] {
            let reply = client.call(tool, arguments);
            assert!(reply.text.len() <= cap && !reply.notes().is_empty(), "{}", reply.text);
        }
    }
}

#[test]
fn search_ranks_by_name_and_comment_and_sees_changes() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE parcels (id UInt8, trackingNumber String, fee UInt8 COMMENT 'cost of postage') ENGINE = Memory COMMENT 'outbound shipments'
         CREATE TABLE couriers (id UInt8, parcel_count UInt8) ENGINE = Memory",
    );
    let client = Setup::new().user("readonly1").stdio();
    let best = |query: &str| {
        let reply = client.call("search_schema", json!({"query": query, "database": database}));
        json!([reply["matches"][0]["table"], reply["matches"][0]["column"]])
    };
    assert_eq!(best("TRACKING_NUMBER"), json!(["parcels", "trackingNumber"]));
    assert_eq!(best("trakcing"), json!(["parcels", "trackingNumber"]));
    assert_eq!(best("postage"), json!(["parcels", "fee"]));
    assert_eq!(best("parcel"), json!(["parcels", null]));
    assert_eq!(best("shipment"), json!(["parcels", null]));
    assert_eq!(best("courier id"), json!(["couriers", "id"]));
    CLICKHOUSE.run(&format!("ALTER TABLE {database}.couriers ADD COLUMN vehicle String"));
    assert_eq!(best("vehicle"), json!(["couriers", "vehicle"]));

    let everywhere = client.call("search_schema", json!({"query": "id"}));
    assert!(everywhere.text.len() < 3000 && everywhere.notes().contains("more matched"));
    assert!(!everywhere.each("matches", "database").contains(&json!("system")));
    client.call("search_schema", json!({"query": "zzzzqq"})).says("ok", "Nothing matched");
    client
        .call("search_schema", json!({"query": "id", "database": "nowhere"}))
        .says("not_found", "nowhere");
}

#[test]
fn schemas_are_resources_with_completion() {
    let client = Setup::new().stdio();
    let template = client.ask("resources/templates/list", json!({}))["result"]["resourceTemplates"]
        [0]["uriTemplate"]
        .clone();
    let listed = client.ask("resources/list", json!({}));
    let resources = listed["result"]["resources"].as_array().unwrap();
    let odd = resources.iter().find(|resource| resource["name"] == "shop.收成 log-v2").unwrap();
    let read = client.ask("resources/read", json!({"uri": odd["uri"]}));
    assert!(read["result"]["contents"][0]["text"].as_str().unwrap().contains("crate no"));
    assert_eq!(
        client.ask("resources/read", json!({"uri": "clickhouse://shop/nope"}))["error"]["code"],
        -32002
    );

    let complete = |name, value| {
        let params = json!({"ref": {"type": "ref/resource", "uri": template}, "argument": {"name": name, "value": value}, "context": {"arguments": {"database": "vault"}}});
        client.ask("completion/complete", params)["result"]["completion"]["values"].clone()
    };
    assert_eq!(
        (complete("database", "SH"), complete("table", "peo")),
        (json!(["shop"]), json!(["people"]))
    );
}

#[test]
fn a_restricted_show_tables_works_when_the_names_would_not_fit_in_a_query() {
    // Both the open names and the hidden ones come to more than 256 KiB.
    let names = |prefix: &str| -> Vec<_> {
        (0..150).map(|number| format!("{prefix}{number:03}{}", "x".repeat(2000))).collect()
    };
    let open = names("open");
    let hidden = names("hidden");
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    clickhouse.run("CREATE DATABASE many ENGINE = Memory");
    for name in open.iter().chain(&hidden) {
        clickhouse.run(&format!("CREATE TABLE many.{name} (a UInt8) ENGINE = Null"));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let scopes = json!({"allow": {"allowedTables": open}, "deny": {"deniedTables": hidden}});
    std::fs::write(&file, scopes.to_string()).unwrap();
    let server = Setup::at(&clickhouse.url())
        .database("many")
        .env("MCP_AUTH_SCOPES_FILE", file.path().display())
        .env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 1_000_000)
        .http();
    for key in ["allow", "deny"] {
        for (sql, expected) in [
            ("SHOW TABLES", &open[..]),
            ("SHOW TABLES LIKE '%007x%'", &open[7..8]),
            ("SHOW TABLES FROM many NOT ILIKE 'OPEN0%' LIMIT 2", &open[100..102]),
        ] {
            let rows: Vec<_> = expected.iter().map(|name| [name]).collect();
            assert!(server.client_with(key).query(sql)["rows"] == json!(rows), "{sql} as {key}");
        }
    }
}
