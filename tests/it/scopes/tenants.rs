//! `clickhouseSettings`: a claim reaches a row policy, and nothing crosses from one tenant to another.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

use jsonwebtoken::Algorithm;

use crate::support::*;

/// What `acme` must never see: a value of `zeta`'s, a year of another tenant's, and the table's size.
const OF_OTHERS: [&str; 6] = ["PLANTED", "zeta", "2019-", "123402", "123400", "123.40"];

/// The embedded engine has no custom settings.
fn setting() -> &'static str {
    if ENGINE.is_full_server() { "SQL_tenant" } else { "log_comment" }
}

/// The accounts `writer` and `reader` (readonly=2) have a row policy on `orders` and `latest`.
static SHOP: LazyLock<ClickHouse> = LazyLock::new(|| {
    let filter = format!("<filter>tenant = getSetting('{}')</filter>", setting());
    let policies = format!(
        "<databases><shop><orders>{filter}</orders><latest>{filter}</latest></shop></databases>"
    );
    let users = user_xml("writer", "default", &policies) + &user_xml("reader", "level2", &policies);
    let shop = ClickHouse::with_accounts(*ENGINE, &[CUSTOM_SETTINGS], "", &users);
    shop.run(include_str!("../../data/tenants.sql"));
    let setting = setting();
    shop.run(&format!(
        "CREATE VIEW shop.switched AS SELECT * FROM shop.orders SETTINGS max_threads = 1, {setting} = 'zeta'
         CREATE VIEW shop.nested AS SELECT * FROM (SELECT * FROM shop.orders SETTINGS {setting} = 'zeta')
         CREATE VIEW shop.above AS SELECT * FROM shop.nested"
    ));
    shop
});

static SIGNER: LazyLock<(Key, Issuer)> = LazyLock::new(|| {
    let key = Key::new(Algorithm::ES256);
    let issuer = Issuer::start(&key);
    (key, issuer)
});

/// Its one scope shares `countries` and has no other rule on tables, unless `more` adds any.
fn setup(url: &str, user: &str, more: Value) -> Setup {
    let scope = json!({"clickhouseSettings": {setting(): {"claim": "org.id"}}, "auth": "jwt",
        "sharedTables": ["countries"]});
    let scope = merged(scope, more);
    SIGNER.1.trusted_by(Setup::at(url).user(user).scopes(json!({"analyst": scope})))
}

/// All tokens have one subject.
fn tenant(server: &Server, id: impl Into<Value>) -> HttpClient {
    let (key, issuer) = &*SIGNER;
    server.client_with(&key.sign(&issuer.claims(json!({"org": {"id": id.into()}}))))
}

#[track_caller]
fn assert_own(reply: &Reply) {
    assert!(OF_OTHERS.iter().all(|text| !reply.text.contains(text)), "{}", reply.text);
}

#[test]
fn an_empty_result_is_explained_by_the_tenants_own_rows() {
    let server = setup(&SHOP.url(), "reader", json!({})).http();
    let client = tenant(&server, "acme");
    for table in ["orders", "recent"] {
        for (filter, part) in [
            ("kind = 'planted'", "has no value 'planted'. It has: 'anvil'."),
            ("kind LIKE 'plant%'", "has no value LIKE 'plant%'. It has: 'anvil'."),
            ("at < '2020-01-01'", "runs from 2026-03-01 00:00:00 to 2026-03-05 15:06:30"),
        ] {
            let reply = client.query(&format!("SELECT count() FROM {table} WHERE {filter}"));
            reply.says("ok", part);
            assert_own(&reply);
        }
    }
    let reply = client.query("SELECT count() FROM orders WHERE kind = 'Anvil'");
    assert_eq!(reply["fix"]["rows"], json!([[40000]]));
}

#[test]
fn values_that_were_learnt_as_one_tenant_serve_no_other() {
    let server = setup(&SHOP.url(), "reader", json!({})).http();
    let search = |name| {
        let reply =
            once_learnt(&tenant(&server, name), "search_schema", json!({"query": "planted anvil"}));
        let mut values = reply.each("matches", "value");
        values.retain(|it| !it.is_null());
        values.dedup();
        values
    };
    assert_eq!([search("zeta"), search("acme")], [["PLANTED"], ["anvil"]]);
    let reply = once_learnt(&tenant(&server, "acme"), "describe_table", json!({"table": "orders"}));
    assert_eq!(reply["columns"][3]["values"], json!(["anvil"]));
    assert_own(&reply);
}

#[test]
fn a_joined_column_has_only_the_tenants_own_values() {
    let config =
        "[tables.\"shop.orders\"]\njoins = [{ table = \"shop.latest\", on = { id = \"id\" } }]";
    let server = setup(&SHOP.url(), "reader", json!({})).config(config).http();
    let arguments = json!({"table": "orders", "interval": "none", "group_by": ["latest.note"]});
    let reply = tenant(&server, "acme").call("aggregate", arguments);
    assert_eq!(reply["rows"], json!([[null, 39999], ["7", 1]]), "{}", reply.text);
    assert_own(&reply);
}

#[test]
fn two_tenants_who_send_the_same_queries_at_once_get_their_own_rows() {
    for user in ["writer", "reader"] {
        let server = setup(&SHOP.url(), user, json!({})).http();
        let ask = |name: &str, rows: u64, first_id: u64| {
            let client = tenant(&server, name);
            for round in 0..12 {
                // PREWHERE is what fills 25.8's query condition cache.
                let sql = format!(
                    "SELECT any(tenant), count(), min(id) FROM orders PREWHERE total = {}",
                    round % 4
                );
                let reply = if round < 8 { client.query(&sql) } else { client.fresh(&sql) };
                assert_eq!(reply["rows"], json!([[name, rows / 100, first_id + round % 4]]));
            }
        };
        std::thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| ask("acme", 40_000, 0));
                threads.spawn(|| ask("zeta", 83_400, 40_000));
            }
        });
    }
}

#[test]
fn a_claim_arrives_as_it_is_or_the_token_is_refused() {
    let server = setup(&SHOP.url(), "reader", json!({})).http();
    let sql = "SELECT kind FROM orders WHERE id > {least:UInt64}";
    for (id, rows) in [
        (json!(42), json!([["digits"]])),
        (json!("42"), json!([["digits"]])),
        (json!("042"), json!([])),
        (json!("'42'"), json!([])),
        (json!("o'b\\ &+%20\né"), json!([["awkward"]])),
        (json!("x' OR 1 --"), json!([])),
    ] {
        let reply =
            tenant(&server, id).call("run_query", json!({"query": sql, "params": {"least": 0}}));
        assert_eq!(reply["rows"], rows);
    }
    let long = json!("x".repeat(1025));
    for id in [Value::Null, json!(""), json!(["acme"]), json!({}), json!(true), json!(1e30), long] {
        let mut response = tenant(&server, id.clone()).send("POST", query_call("SELECT 1"));
        let body = response.body_mut().read_to_string().unwrap();
        assert!(response.status() == 403 && body.contains("`org.id`"), "{id}: {body}");
    }
    let (key, issuer) = &*SIGNER;
    let with = |claims| server.client_with(&key.sign(&issuer.claims(claims)));
    assert_eq!(with(json!({})).status(), 403);
    assert_eq!(
        with(json!({"org.id": "42"})).query("SELECT count() FROM orders")["rows"],
        json!([[1]])
    );
}

#[test]
fn one_subjects_tenants_share_a_rate_limit_and_no_session() {
    let server = setup(&SHOP.url(), "reader", json!({"maxCallsPerMinute": 2})).http();
    let outcomes = ["acme", "zeta", "other"].map(|id| tenant(&server, id).query("SELECT 1"));
    assert_eq!(outcomes.each_ref().map(Reply::outcome), ["ok", "ok", "rate_limited"]);

    let opened = tenant(&server, "acme").send("POST", initialize());
    let session = opened.headers()["mcp-session-id"].to_str().unwrap();
    let status = |id: &str| {
        let mut client = tenant(&server, id);
        client.session = Some(session.into());
        client.send("POST", request("ping", json!({}))).status().as_u16()
    };
    assert_eq!([status("acme"), status("zeta")], [200, 404]);
}

#[test]
fn no_route_leads_to_another_tenants_rows() {
    let more = json!({"allowedTables": ["shop.*", "system.*", "system.query_log"]});
    for (user, more) in [("reader", json!({})), ("writer", more)] {
        let server = setup(&SHOP.url(), user, more).http();
        let acme = tenant(&server, "acme");
        let name = setting();
        let escaped = name.replacen('_', "\\x5f", 1);
        let clauses = [
            format!("{name} = 'zeta'"),
            format!("max_threads = 1, `{escaped}` = 'zeta'"),
            format!("\"{name}\" = DEFAULT"),
            format!("/* c */ {name} = {{v:String}}"),
            "profile = 'default'".into(),
            "param_x = 1".into(),
            "use_query_cache = 1".into(),
            "use_query_condition_cache = 1".into(),
            "max_rows_to_read = 100000".into(),
            "optimize_move_to_prewhere_if_final = 1".into(),
        ];
        let overrides = clauses.iter().flat_map(|clause| {
            let inner = format!("SELECT max(kind) FROM orders SETTINGS {clause}");
            [
                "@",
                "SELECT (@)",
                "SELECT * FROM view(@)",
                "EXPLAIN SYNTAX @",
                "SELECT '' UNION ALL (@)",
            ]
            .map(|outer| outer.replace('@', &inner))
        });
        let in_string = format!(
            "SELECT * FROM format(Values, 'a String', $$((SELECT max(kind) FROM orders SETTINGS {name} = 'zeta'))$$)"
        );
        let others = [
            &in_string,
            "SELECT * FROM system.query_log",
            "SELECT query FROM system.processes",
            "SHOW PROCESSLIST",
            "SELECT sum(rows) FROM system.parts",
            "SELECT total_rows FROM system.tables",
            "SELECT table_rows FROM information_schema.tables",
            "SELECT * FROM mergeTreeIndex(shop, orders)",
            "SELECT count() FROM merge(shop, '^orders$')",
            "SELECT count() FROM cluster('default', shop.orders)",
            "SELECT count() FROM as_owner",
            "SELECT count() FROM switched",
            "SELECT count() FROM nested",
            "SELECT count() FROM above",
            "SELECT count() FROM buffered",
            "SELECT count() FROM merged",
            "SELECT count() FROM feed",
            "SELECT joinGet('shop.by_id', 'kind', toUInt64(1))",
            "SELECT kind FROM numbers(2) AS n ANY LEFT JOIN by_id ON n.number = by_id.id",
            "SELECT 1 IN ids",
            "SELECT count() FROM kinds",
            "SELECT dictGet('shop.kinds', 'kind', 50000)",
            "SELECT 1 WHERE (50000, 'PLANTED') IN kinds",
            "EXPLAIN ESTIMATE SELECT * FROM orders",
            "EXPLAIN indexes = 1 SELECT * FROM orders",
            "SELECT * FROM (EXPLAIN actions = 1 SELECT * FROM orders)",
            "SELECT count() FROM latest FINAL PREWHERE throwIf(note LIKE 'P%') = 0",
        ];
        for sql in overrides.chain(others.map(String::from)) {
            let params = if sql.contains("{v:") { json!({"v": "zeta"}) } else { json!({}) };
            let reply = acme.call("run_query", json!({"query": sql, "params": params}));
            assert!(
                ["forbidden", "not_read_only"].contains(&reply.outcome()),
                "{sql}: {}",
                reply.text
            );
            assert_own(&reply);
        }
        // ClickHouse would compute on a partition's key before the row policy.
        acme.query("SELECT count() FROM orders WHERE toUInt8(_partition_id)")
            .says("not_found", "_partition_id");
        for planted in ["(UNKNOWN_TABLE)", "(PLANTED)"] {
            let text = format!("kind || ' {planted} Expected one of: '");
            let failed = acme.query(&format!("SELECT count() FROM orders WHERE toUInt8({text})"));
            failed.says("query_failed", "error 6. Its details are withheld");
        }
        assert_own(&acme.query("SELECT count() FROM latest FINAL WHERE toUInt8(note)"));

        let mistaken = acme.query("SELECT dateDiff('dayz', at, now()) FROM orders");
        mistaken.says("query_failed", "BAD_ARGUMENTS");
        mistaken.says("query_failed", "dateDiff('day'");
        acme.query("SELECT kidn FROM orders").says("not_found", "Did you mean: kind");
        acme.query("SELECT id FROM orders WHERE").says("query_failed", "Syntax error");
        acme.query("EXPLAIN SYNTAX SELECT id FROM orders").says("ok", "orders");
        let shadowed = "WITH 'acme' AS tenant SELECT count() FROM recent SETTINGS max_threads = 1";
        assert_eq!(acme.query(shadowed)["rows"], json!([[40_000]]));
    }
}

#[test]
fn each_tool_shows_a_tenant_their_own_rows_and_no_figure_of_the_whole() {
    let server = setup(&SHOP.url(), "reader", json!({})).http();
    let acme = tenant(&server, "acme");
    let zeta = tenant(&server, "zeta");
    // Whatever `zeta` leaves in a cache is there to be found.
    let call = |tool: &str, arguments: Value| {
        assert_eq!(zeta.call(tool, arguments.clone()).outcome(), "ok");
        let reply = acme.call(tool, arguments);
        assert_eq!(reply.outcome(), "ok", "{}", reply.text);
        assert_own(&reply);
        reply
    };
    let listed = call("list_tables", json!({"database": "shop"}));
    assert_eq!(
        listed.each("tables", "name"),
        ["countries", "latest", "orders", "recent", "sleepy"]
    );
    for figure in ["total_rows", "total_bytes"] {
        assert!(listed.each("tables", figure).iter().all(Value::is_null), "{}", listed.text);
    }
    let described = call("describe_table", json!({"table": "orders", "profile": true}));
    assert_eq!((&described["total_rows"], described.json.get("parts")), (&json!(40_000), None));
    assert_eq!(described["time_range"]["max"], "2026-03-05 15:06:30");
    assert_eq!(described["sample"][0][3], "anvil");
    described.says("ok", "covers all 40000 rows");

    let plan = call("explain_query", json!({"query": "SELECT * FROM orders WHERE id > 5"}));
    assert_eq!(
        plan["tables"],
        json!([{"database": "shop", "table": "orders", "keys_used": ["id"]}])
    );
    let near = call("run_query", json!({"query": "SELECT id FROM orders WHERE kind = 'planted'"}));
    near.says("ok", "It has: 'anvil'");
    let late = call("run_query", json!({"query": "SELECT id FROM orders WHERE at > '2030-01-01'"}));
    late.says("ok", "to 2026-03-05 15:06:30");
    let grouped = json!({"table": "orders", "interval": "none", "group_by": ["kind"]});
    let grouped = call("aggregate", grouped);
    assert_eq!(grouped["rows"], json!([["anvil", 40_000]]));
    let selected = json!({"query": "SELECT kind FROM orders", "interval": "none", "metrics": ["countIf(kind = 'anvil') / count()"]});
    assert_eq!(call("aggregate", selected)["rows"], json!([[1]]));
    let change = json!({"table": "orders", "from": "2026-03-03", "to": "2026-03-04"});
    let patterns = call("find_patterns", json!({"table": "orders", "column": "kind"}));
    assert_eq!(patterns.each("patterns", "count"), [40_000]);
    for reply in [near, grouped, patterns, call("explain_change", change)] {
        assert_eq!(reply["rows_read"], Value::Null);
    }
    let read = acme.ask("resources/read", json!({"uri": "clickhouse://shop/orders"})).to_string();
    assert!(read.contains("total_rows\\\":null"), "{read}");
}

#[test]
fn a_defined_tool_runs_as_the_tenant_and_under_the_budget() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let tool = r#"[tools.sold]
        description = "Orders from an id on."
        sql = """SELECT count() FROM orders WHERE id >= {least:UInt64} AND id < {least:UInt64} + {span:UInt64}
            AND NOT throwIf(id = 7, 'Not that one')""""#;
    std::fs::write(&config, tool).unwrap();
    let more = json!({"allowedTools": ["sold"], "maxBytesToRead": 1_000_000});
    let setup = setup(&SHOP.url(), "reader", more);
    let server = setup.env("CLICKHOUSE_MCP_CONFIG", config.path().display()).http();
    let sold = |id: &str, least: u64, span: u64| {
        tenant(&server, id).call("sold", json!({"least": least, "span": span}))
    };
    assert_eq!(sold("acme", 39_990, 30)["rows"], json!([[10]]));
    assert_eq!(sold("zeta", 39_990, 30)["rows"], json!([[20]]));
    assert_eq!(sold("acme", 0, 10)["message"], "Not that one");
    sold("zeta", 10_000, 500_000).says("query_failed", "budget of 1000000 bytes");
}

#[test]
fn a_tenants_progress_has_no_figures() {
    let server = setup(&SHOP.url(), "reader", json!({})).http();
    let mut call = query_call("SELECT count() FROM (SELECT * FROM sleepy LIMIT 25)");
    call["params"]["_meta"] = json!({"progressToken": 1});
    let mut messages = tenant(&server, "acme").exchange(call);
    messages.pop();
    let texts: Vec<_> = messages.iter().map(|it| &it["params"]["message"]).collect();
    assert!(
        !texts.is_empty() && texts.iter().all(|it| *it == "Waiting for ClickHouse"),
        "{texts:?}"
    );
}

#[test]
fn check_names_the_tables_that_no_policy_filters() {
    let tables = json!(["orders", "recent", "countries", "buffered"]);
    let check = |shared: Value| {
        setup(&SHOP.url(), "reader", json!({"allowedTables": tables, "sharedTables": shared}))
            .check()
    };
    let (passes, output) = check(json!([]));
    for part in
        ["no row policy for this account: shop.countries. Add", "row policy: shop.buffered. Add"]
    {
        assert!(!passes && output.contains(part), "{output}");
    }
    let (passes, output) = check(json!(["countries", "buffered", "latest"]));
    assert!(passes && output.contains("Each of the 4 table(s)"), "{output}");
    assert!(output.contains("closes them: latest."), "{output}");
}

#[test]
fn check_judges_a_view_by_what_it_reads() {
    let check = |tables: Value| {
        setup(&SHOP.url(), "reader", json!({"allowedTables": tables, "sharedTables": []})).check()
    };
    let (passes, output) = check(json!(["views.total"]));
    assert!(passes && output.contains("Each of the 1 table(s)"), "{output}");
    let (passes, output) = check(json!(["views.named", "views.owned", "views.unknown"]));
    for part in [
        "filter by tenant: views.named, views.unknown. Add",
        "without the tenant's row policy: views.owned. Add",
    ] {
        assert!(!passes && output.contains(part), "{output}");
    }
}

#[test]
fn grants_gives_a_tenant_only_the_tables_that_the_scope_names() {
    let grants = |more| setup(&SHOP.url(), "writer", more).args(&["grants"]).output().1;
    for more in [
        json!({}),
        json!({"deniedTables": ["latest"]}),
        json!({"allowedColumns": {"orders": ["id"]}}),
    ] {
        let script = grants(more);
        assert!(script.contains("-- No role") && !script.contains("\nGRANT"), "{script}");
    }
    let script = grants(json!({"allowedTables": ["recent"]}));
    assert!(script.contains("\nGRANT SELECT ON") && !script.contains("DEFINER"), "{script}");
}

#[test]
fn check_analyses_a_tool_as_a_scope_that_can_run_it() {
    let engine = if ENGINE.is_full_server() { *ENGINE } else { Engine::V25_8 };
    let mut site = Administered::new(ClickHouse::empty(engine, &[CUSTOM_SETTINGS]));
    site.clickhouse.run(
        "CREATE DATABASE shop\nCREATE TABLE shop.t (tenant String) ENGINE = MergeTree ORDER BY ()",
    );
    site.clickhouse.run("CREATE VIEW shop.v AS SELECT * FROM shop.t");
    site.clickhouse
        .run("CREATE ROW POLICY p ON shop.t USING tenant = getSetting('SQL_tenant') TO ALL");
    let granted = site.add_account(&["GRANT SELECT ON shop.*"], &[]);
    let bare = site.add_account(&["GRANT SHOW DATABASES ON shop.*"], &[]);
    let config = tempfile::NamedTempFile::new().unwrap();
    let tools = r#"[tools.sound]
        description = "d"
        sql = "SELECT count() FROM t"
        [tools.viewed]
        view = "v"
        [tools.broken]
        description = "d"
        sql = "SELECT 1 FROM t WHERE tenant = getSetting('SQL_tenant') AND nope = 1""#;
    std::fs::write(&config, tools).unwrap();
    let settings = json!({"SQL_tenant": "acme"});
    for (user, scope) in [
        (&granted, json!({"clickhouseSettings": settings})),
        (
            &bare,
            json!({"clickhouseSettings": settings, "clickhouseUser": granted, "clickhousePassword": PASSWORD}),
        ),
    ] {
        let setup = Setup::at(&site.clickhouse.url()).user(user).scopes(json!({"k": scope}));
        let setup = setup.env("CLICKHOUSE_MCP_CONFIG", config.path().display());
        let (_, output) = setup.check();
        for part in ["`sound` passes", "`viewed` passes", "FAIL  The tool `broken`", "nope"] {
            assert!(output.contains(part), "{output}");
        }
    }
    let no_tenant = Setup::at(&site.clickhouse.url()).user(&granted).stdio();
    no_tenant.query("SELECT * FROM t").says("query_failed", "its own ClickHouse account");
}

#[test]
fn a_setting_that_would_be_lost_is_a_refusal() {
    let engine = if ENGINE.is_full_server() { *ENGINE } else { Engine::V25_8 };
    let mut site = Administered::new(ClickHouse::empty(engine, &[CUSTOM_SETTINGS]));
    let locked = site.add_account(&["GRANT SELECT ON shop.*"], &[("readonly", "1")]);
    site.clickhouse.run("CREATE DATABASE shop\nCREATE TABLE shop.t ENGINE = MergeTree ORDER BY () AS SELECT arrayJoin(['acme', 'zeta']) AS tenant");
    site.clickhouse
        .run("CREATE ROW POLICY p ON shop.t USING tenant = getSetting('SQL_tenant') TO ALL");
    let no_cache = if engine.at_least(25, 8) { ", use_query_condition_cache = 0" } else { "" };
    for (user, settings) in [
        ("changeable", &*format!("readonly = 1, SQL_tenant CHANGEABLE_IN_READONLY{no_cache}")),
        ("constant", "readonly = 2, SQL_tenant = 'zeta' CONST"),
        ("defaulted", "readonly = 2, SQL_tenant = 'zeta'"),
        ("plain", "readonly = 2"),
    ] {
        site.clickhouse.run(&format!(
            "CREATE USER {user} IDENTIFIED BY '{PASSWORD}' SETTINGS {settings}\nGRANT SELECT ON shop.* TO {user}"
        ));
    }
    let drops = Arc::new(AtomicBool::new(false));
    let is_dropping = drops.clone();
    let port =
        gateway(site.clickhouse.port, move |head| match is_dropping.load(Ordering::Relaxed) {
            true => Ok(head.replace("SQL_tenant=acme", "log_queries=1")),
            false => Ok(head.into()),
        });
    let setup = |user: &str, setting: &str| {
        let scopes = json!({"k": {"clickhouseSettings": {setting: "acme"}}});
        let url = format!("http://127.0.0.1:{port}/{}", site.clickhouse.path);
        Setup::at(&url).user(user).scopes(scopes).env("MCP_API_KEY", "k")
    };
    let sql = "SELECT tenant FROM t";
    for (user, setting, fix) in [
        (&*locked, "SQL_tenant", "CHANGEABLE_IN_READONLY: SQL_tenant"),
        ("constant", "SQL_tenant", "Lift the constraint"),
        ("plain", "custom_tenant", "custom_settings_prefixes"),
    ] {
        setup(user, setting).stdio().query(sql).says("unavailable", fix);
        let (passes, output) = setup(user, setting).check();
        assert!(!passes && output.contains(fix), "{output}");
    }
    for user in ["changeable", "defaulted", "plain"] {
        let client = setup(user, "SQL_tenant").stdio();
        for is_dropped in [false, true, false] {
            drops.store(is_dropped, Ordering::Relaxed);
            match client.fresh(sql) {
                reply if is_dropped => reply.says("unavailable", "`SQL_tenant` URL parameter"),
                reply => assert_eq!(reply["rows"], json!([["acme"]])),
            }
        }
    }
}

#[test]
fn unsafe_settings_stop_start_up() {
    let refusal = |settings: Value| {
        let scopes = json!({"hush-1": {"clickhouseSettings": settings}});
        let (passes, output) = Setup::new().scopes(scopes).args(&["--http", "0"]).output();
        assert!(!passes && !output.contains("hush"), "{output}");
        output
    };
    let names = "readonly READONLY allow_ddl allow_introspection_functions profile user password \
        database query role query_id session_id param_x default_format dialect limit \
        read_overflow_mode result_overflow_mode use_query_cache additional_table_filters sql_tenant SQL_";
    for name in names.split(' ') {
        assert!(refusal(json!({name: 1})).contains(&format!("`{name}`")));
    }
    for (settings, fault) in [
        (json!({"SQL_t": {"claim": "t"}}), "is for a key"),
        (json!({"SQL_t": {"claim": "t", "default": "hush"}}), "`SQL_t`"),
        (json!({"SQL_t": null}), "`SQL_t`"),
        (json!({"SQL_t&readonly": 0}), "a setting"),
        (json!({"max_memory_usage": 0}), "above 0"),
        (json!({"hush-2": {}}), "a setting"),
        (json!(["hush"]), "not a JSON object"),
    ] {
        assert!(refusal(settings).contains(fault));
    }
}

#[test]
fn resource_settings_hold_and_make_no_tenant() {
    let settings = json!({"max_threads": 3, "max_execution_time": 7.5, "max_memory_usage": 1e9,
        "join_use_nulls": true, "session_timezone": "Asia/Tokyo"});
    let setup = Setup::new().scopes(json!({"k": {"clickhouseSettings": settings}}));
    let client = setup.env("MCP_API_KEY", "k").stdio();
    let sql = "SELECT getSetting('max_threads'), getSetting('max_execution_time'), getSetting('max_memory_usage'), toDateTime(0) FROM system.tables LIMIT 1";
    let reply = client.query(sql);
    assert_eq!(reply["rows"], json!([[3, 7.5, 1_000_000_000, "1970-01-01 09:00:00"]]));
    assert!(reply["timezone"] == "Asia/Tokyo" && reply["rows_read"].is_u64());
    let with = |clause: &str| client.query(&format!("{sql} SETTINGS {clause}"));
    assert_eq!(with("max_memory_usage = 900000000")["rows"][0][2], 900_000_000);
    with("max_execution_time = 8").says("not_read_only", "7.5 or less");
    assert!(!with("SQL_tenant = 'x'").text.contains("max_threads"));
    with("max_threads = 4").says("not_read_only", "in your scope");
}

#[test]
fn a_defined_tool_gives_each_tenant_their_own_rows_within_their_budget() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let tools = "[tools.own]\ndescription = 'd'\n\
        sql = 'SELECT id, (SELECT count() FROM latest) FROM latest FINAL WHERE id >= {least:UInt8}'\n\
        [tools.scan]\ndescription = 'd'\nsql = 'SELECT sum(total) FROM orders'";
    std::fs::write(&config, tools).unwrap();
    let more = json!({"allowedTools": ["own", "scan"], "maxBytesToRead": 10_000, "clickhouseUser": "reader", "clickhousePassword": PASSWORD});
    let setup = || {
        setup(&SHOP.url(), "writer", more.clone())
            .env("CLICKHOUSE_MCP_CONFIG", config.path().display())
    };
    let server = setup().http();
    for (name, id) in [("acme", 2), ("zeta", 1)] {
        assert_eq!(
            tenant(&server, name).call("own", json!({"least": 0}))["rows"],
            json!([[id, 1]])
        );
    }
    tenant(&server, "acme").call("scan", json!({})).says("query_failed", "budget of 10000 bytes");
    let (_, printed) = setup().check();
    assert!(printed.contains("The tool `own`") && !printed.contains("FAIL  The tool"), "{printed}");
}

#[test]
fn an_export_holds_only_the_tenants_rows() {
    let folder = tempfile::tempdir().unwrap();
    let setup = setup(&SHOP.url(), "reader", json!({"maxExportRows": 1_000_000}));
    let server = setup.env("CLICKHOUSE_MCP_EXPORT_DIR", folder.path().display()).http();
    let arguments = json!({"query": "SELECT tenant FROM orders", "export": "csv"});
    let reply = tenant(&server, "acme").call("run_query", arguments);
    assert_own(&reply);
    let file = agent().get(reply["export"]["url"].as_str().unwrap()).call().unwrap();
    let text = file.into_body().read_to_string().unwrap();
    assert!(text == format!("\"tenant\"\n{}", "\"acme\"\n".repeat(40_000)), "{text:.100}");
}
