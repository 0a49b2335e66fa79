//! What a scope closes although no rule says so: tables that no row policy filters, the table that a
//! misspelt rule meant, and copies of what the rules restrict.

use std::sync::LazyLock;

use crate::support::*;

const SECRET: &str = "PLANTED";

/// Every tool refuses `table` or leaves it out, and none gives a planted value. Returns the refusal of a query.
#[track_caller]
fn assert_closed(client: &impl Mcp, table: &str) -> Reply {
    let mut replies = vec![
        client.call("describe_table", json!({"table": table})),
        client.call("aggregate", json!({"table": table, "interval": "none"})),
        client.call("explain_query", json!({"query": format!("SELECT 1 FROM {table}")})),
        client.query(&format!("SHOW CREATE TABLE {table}")),
        client.fresh(&format!("SELECT * FROM {table}")),
    ];
    for reply in &replies {
        assert!(
            reply.outcome() == "forbidden" && !reply.text.contains(SECRET),
            "{table}: {}",
            reply.text
        );
    }
    let listed = client.call("list_tables", json!({})).each("tables", "name");
    let found = client.call("search_schema", json!({"query": table})).each("matches", "table");
    assert!(![listed, found].concat().contains(&json!(table)), "{table} is listed");
    let resources = client.ask("resources/list", json!({})).to_string();
    assert!(!resources.contains(&format!("/{table}\"")), "{resources}");
    replies.pop().unwrap()
}

#[track_caller]
fn assert_count(client: &impl Mcp, table: &str, count: u64) {
    let reply = client.fresh(&format!("SELECT count() FROM {table}"));
    assert_eq!(reply.json.get("rows"), Some(&json!([[count]])), "{table}: {}", reply.text);
}

/// With `log_comment`, which every engine has, no policy fails when the setting is left out.
fn settings() -> &'static [&'static str] {
    if ENGINE.is_full_server() { &["SQL_tenant", "log_comment"] } else { &["log_comment"] }
}

/// Each table of a database that is named after a setting, and its policy for the account `reader`.
const POLICIES: [(&str, &str); 12] = [
    ("filtered", "tenant = @"),
    ("logged", "tenant = @"),
    ("projected", "tenant = @"),
    ("ranked", "note = 'own'"),
    ("filtered_empty", "tenant = @"),
    ("narrowed", "tenant = @ AND id > 0"),
    ("by_uuid", "toUUID(tenant) = toUUID(@)"),
    ("by_mapping", "id IN (SELECT id FROM #.bare WHERE tenant = @)"),
    ("constant", "id > 0"),
    ("constant_empty", "id > 0"),
    ("ever_empty", "id > 0"),
    ("widened", "tenant = @ OR id > 0"),
];
const VIEWS_WITH_POLICIES: [&str; 3] = ["nested_view", "view_of_id", "view_of_share"];
const ACME: &str = "00000000-0000-4000-8000-000000000001";

static TENANTS: LazyLock<ClickHouse> = LazyLock::new(|| {
    let filters = |setting: &&str| {
        let of_views = VIEWS_WITH_POLICIES.map(|view| (view, "id = 1"));
        let filters = POLICIES.into_iter().chain(of_views).map(|(table, filter)| {
            let filter = filter.replace('@', &format!("getSetting('{setting}')"));
            let filter = filter.replace('#', setting).replace('>', "&gt;");
            format!("<{table}><filter>{filter}</filter></{table}>")
        });
        format!("<{setting}>{}</{setting}>", filters.collect::<String>())
    };
    let databases: String = settings().iter().map(filters).collect();
    let grants =
        settings().iter().map(|name| format!("<query>GRANT SELECT, dictGet ON {name}.*</query>"));
    let grants: String = grants.collect();
    let rights = format!("<grants>{grants}</grants><databases>{databases}</databases>");
    let users =
        [("reader", "level2"), ("counted", "level2"), ("guarded", "keyed"), ("fixed", "level1")]
            .map(|(name, profile)| user_xml(name, profile, &rights));
    let keyed = "<keyed><force_primary_key>1</force_primary_key></keyed>";
    let clickhouse = ClickHouse::with_accounts(*ENGINE, &[CUSTOM_SETTINGS], keyed, &users.concat());
    for database in settings() {
        clickhouse.run(&format!("CREATE DATABASE {database}"));
        for table in POLICIES.map(|(table, _)| table).into_iter().chain([
            "bare",
            "bare_empty",
            "bare_ever_empty",
            "copy",
        ]) {
            let engine = if table == "logged" { "Log" } else { "MergeTree ORDER BY id" };
            let projection = match table {
                "projected" => ", PROJECTION p (SELECT * ORDER BY note)",
                "ranked" => ", rank UInt64 MATERIALIZED id, INDEX i rank TYPE minmax GRANULARITY 1",
                _ => "",
            };
            clickhouse.run(&format!(
                "CREATE TABLE {database}.{table} (id UInt64, tenant String, note String{projection}) ENGINE = {engine}"
            ));
            if !table.ends_with("_empty") {
                fill(&clickhouse, database, table);
            }
        }
        let proxies = "CREATE VIEW #.over_filtered AS SELECT * FROM #.filtered
            CREATE VIEW #.over_bare AS SELECT * FROM #.over_filtered WHERE id IN (SELECT id FROM #.bare)
            CREATE VIEW #.nested_view AS SELECT * FROM (SELECT * FROM #.bare)
            CREATE VIEW #.view_of_id AS SELECT * FROM #.bare WHERE id >= {least:UInt64}
            CREATE VIEW #.view_of_share AS SELECT * FROM #.bare WHERE id >= intDiv(1, {parts:UInt8})
            CREATE VIEW #.bare_view_of_id AS SELECT * FROM #.bare WHERE id >= {least:UInt64}
            SYSTEM STOP MERGES #.ranked
            INSERT INTO #.ranked VALUES (9, '', 'other')
            CREATE VIEW #.best AS SELECT rank FROM #.ranked ORDER BY rank DESC LIMIT 1
            CREATE VIEW #.as_owner DEFINER = default SQL SECURITY DEFINER AS SELECT * FROM #.filtered
            CREATE MATERIALIZED VIEW #.copier TO #.copy AS SELECT * FROM #.filtered
            CREATE TABLE #.merged AS #.filtered ENGINE = Merge(#, '^filtered$')
            CREATE TABLE #.buffered AS #.filtered ENGINE = Buffer(#, filtered, 1, 1, 1, 1, 1, 1, 1)
            CREATE TABLE #.joined (id UInt64, note String) ENGINE = Join(ANY, LEFT, id)
            CREATE TABLE #.ids (id UInt64) ENGINE = Set
            CREATE DICTIONARY #.notes (id UInt64, note String) PRIMARY KEY id SOURCE(CLICKHOUSE(DB '#' TABLE 'bare')) LAYOUT(FLAT()) LIFETIME(0)";
        clickhouse.run(&proxies.replace('#', database));
    }
    clickhouse
});

fn fill(clickhouse: &ClickHouse, database: &str, table: &str) {
    let other = ACME.replace('1', "2");
    clickhouse.run(&format!(
        "INSERT INTO {database}.{table} VALUES (1, '{ACME}', 'own'), (2, '{other}', '{SECRET}')"
    ));
}

static SIGNER: LazyLock<(Key, Issuer)> = LazyLock::new(|| {
    let key = Key::new(jsonwebtoken::Algorithm::ES256);
    let issuer = Issuer::start(&key);
    (key, issuer)
});

fn for_tenants(setting: &str, more: Value) -> Setup {
    let scope = json!({"clickhouseSettings": {setting: {"claim": "tenant"}}, "auth": "jwt"});
    let setup = Setup::at(&TENANTS.url()).user("reader").database(setting);
    SIGNER.1.trusted_by(setup.scopes(json!({"analyst": merged(scope, more)})))
}

fn acme(server: &Server) -> HttpClient {
    let (key, issuer) = &*SIGNER;
    server.client_with(&key.sign(&issuer.claims(json!({"tenant": ACME}))))
}

#[test]
fn a_tenant_reads_only_what_a_policy_filters_by_tenant() {
    for setting in settings() {
        let server = for_tenants(setting, json!({})).http();
        let client = acme(&server);
        for table in ["filtered", "logged", "narrowed", "by_uuid", "by_mapping", "over_filtered"] {
            assert_count(&client, table, 1);
        }
        for table in ["bare", "constant", "widened", "copy", "over_bare"] {
            assert_closed(&client, table).says("forbidden", "sharedTables");
        }
        let (passes, output) =
            for_tenants(setting, json!({"allowedTables": [format!("{setting}.*")], "deniedTables": ["bare_empty", "constant_empty", "ever_empty", "bare_ever_empty", "ranked"]})).check();
        for part in [
            format!("no row policy for this account: {setting}.bare, {setting}.copy. Add"),
            format!("does not depend on the tenant: {setting}.constant. Add"),
            format!("does not exist gets rows from them: {setting}.widened. Add"),
        ] {
            assert!(!passes && output.contains(&part), "{output}");
        }
    }
}

#[test]
fn a_policy_is_found_under_a_profile_that_forbids_reading_a_whole_table() {
    let server = for_tenants("log_comment", json!({})).user("guarded").http();
    let read = |table: &str| acme(&server).query(&format!("SELECT note FROM {table} WHERE id < 9"));
    assert_eq!(read("filtered")["rows"], json!([["own"]]));
    read("bare").says("forbidden", "sharedTables");
}

#[test]
fn a_policy_is_not_tried_again_for_each_query() {
    let setup = for_tenants(settings()[0], json!({"allowedTables": ["filtered"]}));
    let began = std::time::Instant::now();
    let server = setup.user("counted").http();
    for number in 0..30 {
        let reply = acme(&server).query(&format!("SELECT id AS a{number} FROM filtered"));
        assert_eq!(reply["rows"], json!([[1]]));
    }
    let trials =
        TENANTS.logged("count()", "user = 'counted' AND startsWith(query, 'EXPLAIN actions')");
    // An answer is renewed once it is 5 s old.
    let most = 1 + began.elapsed().as_secs() / 5;
    assert!((1..=most).contains(&trials.parse().unwrap()), "{trials} against {most}");
}

#[test]
fn a_defined_tool_reads_no_table_that_is_closed_to_the_tenant() {
    let tools = "[tools.own]\ndescription = 'd'\nsql = 'SELECT note FROM filtered'\n\
        [tools.all]\ndescription = 'd'\nsql = 'SELECT note FROM bare'";
    let server =
        for_tenants(settings()[0], json!({"allowedTools": ["own", "all"]})).config(tools).http();
    assert_eq!(acme(&server).call("own", json!({}))["rows"], json!([["own"]]));
    let refused = json!(acme(&server).exchange(tool_call("all", json!({})))).to_string();
    assert!(refused.to_lowercase().contains("error") && !refused.contains(SECRET), "{refused}");
}

#[test]
fn a_row_policy_hides_rows_from_a_caller_who_is_no_tenant() {
    let scope = json!({"allowedTables": ["constant", "bare", "ever_empty", "bare_ever_empty", "nested_view", "view_of_id", "view_of_share", "bare_view_of_id"]});
    let setup = Setup::at(&TENANTS.url()).user("reader").database("log_comment");
    let client = setup.stdio_scope(&scope).stdio();
    let estimate = |table: &str| client.query(&format!("EXPLAIN ESTIMATE SELECT * FROM {table}"));
    estimate("constant").says("forbidden", "rows outside your scope");
    estimate("bare").says("ok", "bare");
    let sizes = client.call("list_tables", json!({"like": "%a%", "not_like": "%\\_%"}));
    assert_eq!(sizes.each("tables", "name"), ["bare", "constant"]);
    assert_eq!(sizes.each("tables", "total_rows"), [json!(2), Value::Null]);
    // Rows may arrive while the answer is remembered.
    estimate("ever_empty").says("forbidden", "rows outside your scope");
    estimate("nested_view").says("forbidden", "rows outside your scope");
    estimate("view_of_id(least = 1)").says("forbidden", "rows outside your scope");
    assert_eq!(estimate("view_of_share(parts = 1)").outcome(), "forbidden");
    estimate("bare_view_of_id(least = 1)").says("ok", "bare");
    estimate("bare_ever_empty").says("ok", "parts");
}

#[test]
fn a_setting_of_meaning_is_refused_unless_the_policy_is_a_plain_comparison() {
    let server = for_tenants(settings()[0], json!({})).http();
    let read = |table| {
        acme(&server).query(&format!("SELECT id FROM {table} SETTINGS transform_null_in = 1"))
    };
    for table in ["filtered", "over_filtered"] {
        assert_eq!(read(table)["rows"], json!([[1]]), "{table}");
    }
    for table in ["narrowed", "by_mapping"] {
        read(table).says("not_read_only", "transform_null_in");
    }
}

#[test]
fn an_estimate_does_not_depend_on_the_rows_of_other_tenants() {
    let server = for_tenants(settings()[0], json!({})).http();
    // Only another tenant's row has the id 2, and no row has 9.
    let [hidden, absent] = [2, 9].map(|id| {
        let query = format!("SELECT note FROM projected WHERE id >= {id} AND note > 'A'");
        acme(&server).call("explain_query", json!({ "query": query })).json
    });
    assert_eq!(hidden, absent);
    assert_eq!(hidden["tables"][0]["keys_used"], json!(["id"]));
}

#[test]
fn a_correlated_subquery_works_behind_the_barrier() {
    let server = for_tenants(settings()[0], json!({})).http();
    for (condition, count) in [
        ("NOT EXISTS (SELECT * FROM narrowed AS i WHERE i.tenant = o.tenant AND i.id != o.id)", 1),
        ("o.id = (SELECT max(id) FROM narrowed AS i WHERE i.note = o.note)", 1),
        ("EXISTS (SELECT * FROM narrowed AS i WHERE i.id < o.id)", 0),
    ] {
        let reply =
            acme(&server).query(&format!("SELECT count() FROM filtered AS o WHERE {condition}"));
        if ENGINE.at_least(25, 8) {
            assert_eq!(reply["rows"], json!([[count]]), "{condition}: {}", reply.text);
        } else {
            assert_eq!(reply.outcome(), "query_failed", "24.8 has no such subqueries");
        }
    }
}

#[test]
fn the_top_rows_are_not_lost_to_hidden_ones_that_rank_higher() {
    let top = "SELECT rank FROM ranked ORDER BY rank DESC LIMIT 1";
    for (user, sql) in [("reader", top), ("fixed", top), ("reader", "SELECT rank + 0 FROM best")] {
        let setup = Setup::at(&TENANTS.url()).user(user).database("log_comment");
        let reply =
            setup.stdio_scope(&json!({"allowedTables": ["ranked", "best"]})).stdio().query(sql);
        assert_eq!(reply["rows"], json!([[1]]), "{user}: {sql}: {}", reply.text);
    }
}

#[test]
fn a_policy_for_another_account_does_not_count() {
    for setting in settings() {
        let server = for_tenants(setting, json!({})).user("readonly2").http();
        let reply = acme(&server).query("SELECT * FROM filtered");
        reply.says("forbidden", "sharedTables");
    }
}

#[test]
fn an_empty_table_gives_nothing_away_once_it_is_filled() {
    for setting in settings() {
        let server = for_tenants(setting, json!({})).http();
        let client = acme(&server);
        assert_count(&client, "filtered_empty", 0);
        assert_closed(&client, "bare_empty");
        let read = |table: &str| client.fresh(&format!("SELECT * FROM {table}"));
        read("constant_empty");
        for table in ["filtered_empty", "bare_empty", "constant_empty"] {
            fill(&TENANTS, setting, table);
        }
        assert_count(&client, "filtered_empty", 1);
        read("bare_empty").says("forbidden", "sharedTables");
        read("constant_empty").says("forbidden", "sharedTables");
    }
}

#[test]
fn shared_tables_opens_what_no_policy_filters() {
    let setting = settings()[0];
    let skipping = ["as_owner", "copier", "merged", "buffered", "joined", "ids", "notes"];
    let named = [&skipping[..], &["bare", "over_bare", "filtered"]].concat();
    let server = for_tenants(setting, json!({"allowedTables": named})).http();
    let client = acme(&server);
    for table in skipping.into_iter().chain(["bare", "over_bare"]) {
        client.query(&format!("SELECT * FROM {table}")).says("forbidden", "sharedTables");
    }
    let by_key =
        ["dictGet('notes', 'note', 2)", "joinGet('joined', 'note', toUInt64(2))", "2 IN ids"];
    for call in by_key {
        client.query(&format!("SELECT {call}")).says("forbidden", "sharedTables");
    }

    let every = format!("{setting}.*");
    for shared in [json!(named), json!([every])] {
        let more = json!({"allowedTables": named, "sharedTables": shared});
        let server = for_tenants(setting, more.clone()).http();
        let client = acme(&server);
        for (table, count) in [("bare", 2), ("as_owner", 2), ("over_bare", 1), ("filtered", 1)] {
            assert_count(&client, table, count);
        }
        client.query(&format!("SELECT {}", by_key[0])).says("ok", SECRET);
        assert_closed(&client, "copy");
        let (passes, output) = for_tenants(setting, more).check();
        assert!(passes, "{output}");
    }

    // A `*` is no sign that a view which skips the policy was meant.
    let server = for_tenants(setting, json!({"sharedTables": [every]})).http();
    assert_count(&acme(&server), "bare", 2);
    assert_closed(&acme(&server), "as_owner");
}

#[test]
fn grants_leaves_out_a_tenants_table_that_has_no_policy() {
    let setting = settings()[0];
    let more = json!({"allowedTables": ["filtered", "bare", "copy"], "sharedTables": ["copy"]});
    // The policies are not for the administrator, and the reader may not list them.
    for user in ["default", "reader"] {
        let script = for_tenants(setting, more.clone()).user(user).grants();
        let grants =
            |table: &str| statements(&script).any(|it| it.contains(&format!("`{table}` TO")));
        assert_eq!(["filtered", "bare", "copy"].map(grants), [true, false, true], "{script}");
        assert!(script.contains("sharedTables"), "{script}");
    }
}

/// Two shards and no ZooKeeper. Their cluster is `two`.
static SHARDS: LazyLock<[ClickHouse; 2]> = LazyLock::new(|| {
    let engine = if ENGINE.is_full_server() { *ENGINE } else { Engine::V25_8 };
    let ports = [free_port(), free_port()];
    let secret = unique();
    let clusters = format!(
        "<two><secret>{secret}</secret>{}</two><one><secret>{secret}</secret>{}</one>",
        ports.map(|port| shard_xml(&[port])).concat(),
        shard_xml(&ports)
    );
    let shards = ports
        .map(|port| ClickHouse::empty(engine, &[&node_config(port, &clusters), CUSTOM_SETTINGS]));
    for (index, shard) in shards.iter().enumerate() {
        shard.run(&format!(
            "CREATE DATABASE shop
             CREATE USER reader IDENTIFIED BY '{PASSWORD}' SETTINGS readonly = 2
             GRANT SELECT ON shop.* TO reader
             CREATE USER remote IDENTIFIED BY '{PASSWORD}' SETTINGS readonly = 2
             GRANT SELECT ON shop.* TO remote
             GRANT REMOTE, CREATE TEMPORARY TABLE ON *.* TO remote
             CREATE TABLE shop.ledger ENGINE = MergeTree ORDER BY id AS SELECT 1 AS id, '{SECRET}' AS card
             CREATE TABLE shop.payments AS shop.ledger ENGINE = Distributed(two, shop, ledger)
             CREATE USER partial IDENTIFIED BY '{PASSWORD}' SETTINGS readonly = 2"
        ));
        for table in ["whole", "half", "later"] {
            shard.run(&format!(
                "CREATE TABLE shop.{table}_local (id UInt64, tenant String, note String) ENGINE = MergeTree ORDER BY id
                 CREATE TABLE shop.{table} AS shop.{table}_local ENGINE = Distributed(two, shop, {table}_local)"
            ));
            if index == 0 || table == "whole" {
                shard.run(&format!(
                    "CREATE ROW POLICY p ON shop.{table}_local USING tenant = getSetting('SQL_tenant') TO reader, remote"
                ));
            }
            if index == 0 || table != "later" {
                fill(shard, "shop", &format!("{table}_local"));
            }
        }
        shard.run("CREATE TABLE shop.mirrored AS shop.half_local ENGINE = Distributed(one, shop, half_local)");
    }
    shards
});

#[test]
fn a_shard_that_lacks_the_policy_closes_its_table() {
    let setup = |node: usize, user: &str, tables: Value| {
        let scope = json!({"allowedTables": tables, "clickhouseSettings": {"SQL_tenant": ACME}});
        Setup::at(&SHARDS[node].url()).user(user).stdio_scope(&scope)
    };
    for node in [0, 1] {
        let client = setup(node, "reader", json!(["whole", "half"])).stdio();
        assert_count(&client, "whole", 2);
        assert_closed(&client, "half").says("forbidden", "sharedTables");
        let (passes, output) = setup(node, "reader", json!(["whole", "half"])).check();
        assert!(
            !passes && output.contains("as a shard ") && output.contains(": shop.half. Add"),
            "{output}"
        );
        let (passes, output) = setup(node, "reader", json!(["whole"])).check();
        assert!(passes, "{output}");
    }
    // This node's own replica has the policy, and is the one that answers for now.
    let client = setup(0, "remote", json!(["mirrored"])).stdio();
    client.query("SELECT * FROM mirrored").says("forbidden", "sharedTables");

    // 24.8 shows no other shard's plan, so it takes rows there to tell.
    if *ENGINE == Engine::V24_8 {
        fill(&SHARDS[1], "shop", "later_local");
    }
    let client = setup(0, "reader", json!(["later"])).stdio();
    client.query("SELECT * FROM later").says("forbidden", "sharedTables");
}

#[test]
fn a_role_that_revokes_only_the_distributed_table_opens_no_shard_table() {
    let node = &SHARDS[0];
    node.run(
        "CREATE ROLE by_hand
         GRANT SELECT ON shop.* TO by_hand
         REVOKE SELECT ON shop.whole FROM by_hand
         REVOKE SELECT ON shop.payments FROM by_hand
         GRANT by_hand TO partial",
    );
    let denied = json!({"deniedTables": ["whole", "payments"]});
    let with_role = merged(denied.clone(), json!({"clickhouseRole": "by_hand"}));
    let with_user =
        merged(denied, json!({"clickhouseUser": "partial", "clickhousePassword": PASSWORD}));
    // In the first, no login can see the Distributed tables. In the second, the connection's can.
    for (user, scope) in [("partial", with_role), ("reader", with_user)] {
        let setup = || Setup::at(&node.url()).user(user).stdio_scope(&scope);
        let client = setup().stdio();
        assert_closed(&client, "whole_local");
        assert_closed(&client, "ledger");
        assert_count(&client, "half_local", 2);
        let (_, output) = setup().check();
        assert!(output.contains("can also read: shop.ledger, shop.whole_local"), "{output}");
        assert!(!output.contains("enforced by ClickHouse too"), "{output}");
    }
}

/// Its own, since a rule with a bare name applies in every database.
static SHOP: LazyLock<ClickHouse> = LazyLock::new(|| {
    let clickhouse = ClickHouse::empty(*ENGINE, &[]);
    clickhouse.run(include_str!("../../data/copies.sql"));
    clickhouse
});

fn scoped(scope: Value) -> Setup {
    Setup::at(&SHOP.url()).stdio_scope(&scope)
}

#[test]
fn a_near_miss_closes_the_table_that_it_resembles() {
    for scope in [
        json!({"deniedTables": ["biling"]}),
        json!({"deniedTables": ["shpo.billing"]}),
        json!({"deniedTables": ["Shop.Billings"]}),
        json!({"deniedTables": ["shop_billing"]}),
        json!({"allowedColumns": {"biling": ["id"]}}),
        json!({"allowedTables": ["billing", "plans"], "allowedColumns": {"biling": ["id"]}}),
    ] {
        let client = scoped(scope.clone()).stdio();
        assert_closed(&client, "billing")
            .says("forbidden", "correcting deniedTables or allowedColumns");
        assert_closed(&client, "daily");
        assert_count(&client, "plans", 1);
        let (passes, output) = scoped(scope.clone()).check();
        assert!(!passes && output.contains("is closed: shop.billing. Correct"), "{output}");
        let script = scoped(scope).grants();
        let last = statements(&script).filter(|it| it.contains("`billing`")).last();
        assert!(last.is_none_or(|line| line.starts_with("REVOKE")), "{script}");
    }
    let client = scoped(json!({"deniedTables": ["archiv.*"]})).stdio();
    assert_eq!(client.query("SELECT * FROM archive.cards").outcome(), "forbidden");
}

#[test]
fn a_rule_that_is_no_slip_closes_nothing_else() {
    for (scope, is_warned_of) in [
        (json!({"deniedTables": ["weather"]}), true),
        (json!({"deniedTables": ["plan"]}), false),
        (json!({"allowedTables": ["plans"], "deniedTables": ["plants"]}), true),
        (json!({"allowedTables": ["plans", "plants"], "allowedColumns": {"plants": ["id"]}}), true),
    ] {
        assert_count(&scoped(scope.clone()).stdio(), "plans", 1);
        let (passes, output) = scoped(scope).check();
        assert!(passes && output.contains("check the spelling") == is_warned_of, "{output}");
    }
}

#[test]
fn a_rule_on_a_table_that_the_account_cannot_see_is_no_slip() {
    let mut site = Administered::new(ClickHouse::empty(*ENGINE, &[]));
    let user = site.add_account(&["GRANT SELECT ON shop.*", "REVOKE SELECT ON shop.plan"], &[]);
    site.clickhouse.run(
        "CREATE DATABASE shop
         CREATE TABLE shop.plan (id UInt8) ENGINE = MergeTree ORDER BY id
         CREATE TABLE shop.plans (id UInt8) ENGINE = MergeTree ORDER BY id",
    );
    let setup = || {
        Setup::at(&site.clickhouse.url())
            .user(&user)
            .stdio_scope(&json!({"deniedTables": ["plan"]}))
    };
    assert_count(&setup().stdio(), "plans", 0);
    let (passes, output) = setup().check();
    assert!(passes, "{output}");
}

#[test]
fn a_table_that_is_filled_from_a_restricted_one_is_closed_like_it() {
    for scope in [
        json!({"deniedTables": ["billing"]}),
        json!({"allowedColumns": {"billing": ["id"]}}),
        json!({"allowedTables": ["shop.*"], "deniedTables": ["billing"]}),
    ] {
        let client = scoped(scope.clone()).stdio();
        for table in ["daily", "monthly", "over_daily", "enriched", "from_archive", "flushed"] {
            assert_closed(&client, table).says("forbidden", "allowedTables");
        }
        assert_count(&client, "plan_copies", 1);
        let (passes, output) = scoped(scope.clone()).check();
        assert!(passes && output.contains("what it fills is closed: shop.monthly."), "{output}");
        let script = scoped(scope).grants();
        assert!(script.contains("REVOKE SELECT, dictGet ON `shop`.`monthly`"), "{script}");
    }
    let scope = json!({"allowedTables": ["shop.*", "daily"], "deniedTables": ["billing"]});
    let client = scoped(scope).stdio();
    for table in ["daily", "monthly", "over_daily"] {
        assert_count(&client, table, 1);
    }
    assert_closed(&client, "enriched");
}

#[test]
fn a_column_that_is_computed_from_hidden_data_is_hidden() {
    let hidden = ["by_alias", "by_default", "stored", "by_join", "is_billed", "shouted"];
    for scope in [
        json!({"deniedTables": ["billing", "card_join", "card_ids"]}),
        json!({"allowedTables": ["orders", "order_merge", "plans", "plan_names"]}),
    ] {
        let client = scoped(scope.clone()).stdio();
        for table in ["orders", "order_merge"] {
            for column in hidden {
                let reply = client.query(&format!("SELECT {column} FROM {table}"));
                assert_eq!(reply.outcome(), "forbidden", "{table}.{column}: {}", reply.text);
            }
        }
        assert_eq!(
            client.query("SELECT id, doubled, plan FROM orders")["rows"],
            json!([[1, 2, "free"]])
        );
        let described = client.call("describe_table", json!({"table": "orders", "profile": true}));
        assert_eq!(described.each("columns", "name"), ["id", "doubled", "plan"]);
        let grouped = json!({"table": "orders", "interval": "none", "group_by": ["by_alias"]});
        let grouped = client.call("aggregate", grouped);
        assert_eq!(grouped.outcome(), "forbidden", "{}", grouped.text);
        for reply in [
            described,
            client.query("SELECT * FROM orders"),
            client.call("list_tables", json!({"include_detailed_columns": true})),
            client.call("search_schema", json!({"query": "alias"})),
        ] {
            assert!(
                !reply.text.contains(SECRET) && !reply.text.contains("by_alias"),
                "{}",
                reply.text
            );
        }
        let (passes, output) = scoped(scope.clone()).check();
        assert!(passes && output.contains("orders.by_alias"), "{output}");
        let script = scoped(scope).grants();
        let grant = statements(&script).filter(|it| it.contains("`orders`")).last().unwrap();
        assert!(grant.starts_with("GRANT SELECT(`doubled`, `id`, `plan`,"), "{script}");
    }
    let client = scoped(json!({"deniedTables": ["billing"]})).stdio();
    assert_count(&client, "order_ids", 1);
    assert_closed(&client, "order_cards");
    assert_closed(&client, "order_copies");

    let scope = json!({"deniedTables": ["billing"], "allowedColumns": {"orders": ["by_alias"]}});
    scoped(scope).stdio().query("SELECT by_alias FROM orders").says("ok", SECRET);
}
