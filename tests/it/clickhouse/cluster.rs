//! Every tool on two shards, from a node that holds one and from a node that holds none.

use std::sync::LazyLock;

use crate::support::*;

const HITS_A_SHARD: u64 = 200_000;

/// Each shard has two versions of one sale: the totals come to 36.25, or 15.75 with FINAL.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    let (on_shards, everywhere) =
        include_str!("../../data/cluster.sql").split_once("\n\n").unwrap();
    cluster.run("CREATE DATABASE shop\nCREATE DATABASE parts");
    for (id, (shard, totals)) in cluster.shards.iter().zip([[10.0, 5.5], [10.5, 10.25]]).enumerate()
    {
        shard.run(on_shards);
        for total in totals {
            shard.run(&format!(
                "INSERT INTO shop.sales_local VALUES ({id}, '2026-01-01 10:00:00', 'north', {total}, 'PLANTED')"
            ));
        }
        shard.run(&format!(
            "INSERT INTO parts.hits SELECT number, cityHash64(number) % 5, 'PLANTED' FROM numbers({HITS_A_SHARD})"
        ));
    }
    cluster.run(everywhere);
    cluster.shards[0].run("INSERT INTO shop.regions VALUES ('north')");
    cluster.shards[1].run("SYSTEM SYNC REPLICA shop.regions");
    cluster.run(&format!("CREATE USER granted IDENTIFIED BY '{PASSWORD}'"));
    let script = Setup::at(&cluster.shards[0].url()).scopes(scopes(true)).grants();
    let script = script.replace("TO `default`;", "TO granted;");
    cluster.run(&statements(&script).collect::<Vec<_>>().join("\n"));
    cluster
});

fn scopes(has_roles: bool) -> Value {
    let columns = json!({"sales": ["id", "at", "region", "total"], "shop.hits": ["id", "kind"]});
    let mut scopes = json!({
        "named": {"allowedTables": ["sales", "hits", "slow"], "allowedColumns": columns},
        "whole": {"allowedTables": ["sales", "hits"]},
        "limited": {"allowedColumns": columns},
        "no_hits": {"deniedTables": ["shop.hits"]},
        "no_sales": {"deniedTables": ["SALES"]},
        "shard_only": {"allowedTables": ["shop.*", "sales_local"], "deniedTables": ["sales"]},
    });
    for (index, scope) in scopes.as_object_mut().unwrap().values_mut().enumerate() {
        scope["name"] = json!(format!("s{index}"));
        if has_roles {
            scope["clickhouseRole"] = json!(format!("mcp_s{index}"));
        }
    }
    if !has_roles {
        scopes["open"] = json!({});
    }
    scopes
}

fn setup(node: &ClickHouse, has_roles: bool) -> Setup {
    let user = if has_roles { "granted" } else { "default" };
    Setup::at(&node.url()).user(user).scopes(scopes(has_roles))
}

/// On a shard and on the gateway, without grants and with them.
fn everywhere(test: impl Fn(&ClickHouse, &Server, bool)) {
    for (place, node) in [("a shard", &CLUSTER.shards[0]), ("the gateway", &CLUSTER.gateway)] {
        for has_roles in [false, true] {
            println!("on {place}, roles: {has_roles}");
            test(node, &setup(node, has_roles).http(), has_roles);
        }
    }
}

fn readers_of_sales(has_roles: bool) -> impl Iterator<Item = &'static str> {
    let keys = ["named", "whole", "limited", "no_hits"].into_iter();
    keys.chain((!has_roles).then_some("open")).inspect(|key| println!("  as {key}"))
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn every_tool_is_right_on_a_distributed_table() {
    everywhere(|_, server, has_roles| {
        for key in readers_of_sales(has_roles) {
            let client = server.client_with(key);
            let unmerged = client.query("SELECT sum(total) FROM sales");
            assert_eq!(unmerged["rows"], json!([[36.25]]));
            unmerged.says("ok", "Add FINAL");
            let merged = client.query("SELECT sum(total) FROM sales FINAL");
            assert_eq!((&merged["rows"], merged.notes()), (&json!([[15.75]]), String::new()));
            if key != "no_hits" {
                assert_eq!(client.query("SELECT count() FROM hits").notes(), "");
            }

            let arguments = json!({"table": "sales", "metrics": ["sum(total)"], "interval": "day"});
            client.call("aggregate", arguments).says("ok", "15.75");

            let described =
                client.call("describe_table", json!({"table": "sales", "profile": true}));
            assert_eq!(described["total_rows"], 4);
            assert_eq!(described["sample"].as_array().unwrap().len(), 3);
            described.says("ok", "Add FINAL");
            assert!(has_roles || described["sorting_key"] == "id", "{}", described.text);

            let listed = client.call("list_tables", json!({"like": "sales"}));
            assert_eq!(listed.each("tables", "total_rows"), [Value::Null]);
            assert_eq!(listed.each("tables", "total_bytes"), [Value::Null]);

            let plan =
                client.call("explain_query", json!({"query": "SELECT sum(total) FROM sales"}));
            plan.says("ok", "other shards would read is not counted");

            let found = client.call("search_schema", json!({"query": "total"}));
            let tables = found.each("matches", "table");
            assert!(tables.contains(&json!("sales")), "{}", found.text);
            assert!(!tables.contains(&json!("sales_local")), "{}", found.text);
        }
    });
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn a_rule_on_a_distributed_table_covers_its_other_names() {
    let others = ["sales_local", "sales_view", "sales_merge", "sales_again", "sales_by_view"];
    everywhere(|node, server, has_roles| {
        let is_refused = |key: &str, sql: &str| {
            let reply = server.client_with(key).query(sql);
            // A table may be on other nodes only, or hidden from the role itself.
            let may_be_absent = has_roles || node.port == CLUSTER.gateway.port;
            let is_absent = may_be_absent && reply.outcome() == "not_found";
            assert!(reply.outcome() == "forbidden" || is_absent, "{key}: {sql}: {}", reply.text);
            assert!(!reply.text.contains("PLANTED"), "{}", reply.text);
        };
        for table in others {
            is_refused("no_sales", &format!("SELECT id FROM {table}"));
            is_refused("whole", &format!("SELECT id FROM {table}"));
            is_refused("named", &format!("SELECT id FROM {table}"));
            is_refused("limited", &format!("SELECT card FROM {table}"));
        }
        is_refused("no_hits", "SELECT id FROM parts.hits");
        is_refused("limited", "SELECT pin FROM parts.hits");
        is_refused("limited", "SELECT * FROM sales");
        is_refused("whole", "SELECT (1, 1, '') IN parts.hits");
        is_refused("shard_only", "SELECT id FROM sales");
        if node.port != CLUSTER.gateway.port {
            let rows = |key, sql| server.client_with(key).query(sql)["rows"].clone();
            assert_eq!(rows("limited", "SELECT sum(total) FROM sales_local"), json!([[15.5]]));
            assert_eq!(
                rows("shard_only", "SELECT any(card) FROM sales_local"),
                json!([["PLANTED"]])
            );
            assert_eq!(rows("no_sales", "SELECT region FROM regions"), json!([["north"]]));
        }
    });
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn check_accepts_the_grants_on_shard_tables_and_no_more() {
    for node in [&CLUSTER.shards[0], &CLUSTER.gateway] {
        let mut scopes = scopes(true);
        scopes.as_object_mut().unwrap().retain(|name, _| ["named", "whole"].contains(&&**name));
        let check = |scopes: &Value| setup(node, true).scopes(scopes.clone()).check();
        let (is_well, printed) = check(&scopes);
        assert!(is_well && printed.matches("is enforced by ClickHouse").count() == 2, "{printed}");
        scopes["named"]["clickhouseRole"] = scopes["whole"]["clickhouseRole"].clone();
        let (_, printed) = check(&scopes);
        assert!(printed.contains("shop.sales_local"), "{printed}");
    }
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn a_column_limited_group_by_is_done_on_the_shards() {
    for node in [&CLUSTER.shards[0], &CLUSTER.gateway] {
        let moved_once = |server: &Server, key: &str| -> u64 {
            let mark = unique();
            let sql = format!("SELECT kind, count() AS {mark}, max(id) FROM hits GROUP BY kind");
            let reply = server.client_with(key).query(&sql);
            let counts =
                reply["rows"].as_array().unwrap().iter().map(|row| row[1].as_u64().unwrap());
            assert_eq!(counts.sum::<u64>(), 2 * HITS_A_SHARD);
            let logged = format!(
                "SYSTEM FLUSH LOGS\nSELECT sum(ProfileEvents['NetworkReceiveBytes']) FROM system.query_log \
                 WHERE type = 'QueryFinish' AND startsWith(query_id, 'mcp-') AND position(query, '{mark}')"
            );
            eventually("the query's log", || node.run(&logged) != "0");
            node.run(&logged).parse().unwrap()
        };
        // The shards also send reports of progress, more of them the slower a run is.
        let moved = |has_roles: bool, key: &str| {
            let server = setup(node, has_roles).http();
            (0..3).map(|_| moved_once(&server, key)).min().unwrap()
        };
        let open = moved(false, "open");
        for (has_roles, key) in
            [(false, "named"), (false, "limited"), (true, "named"), (true, "limited")]
        {
            let limited = moved(has_roles, key);
            println!("{key}, roles: {has_roles}: {limited} bytes against {open}");
            assert!(limited <= 2 * open, "{key}: {limited} against {open}");
        }
    }
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn cancelling_stops_the_query_on_every_shard() {
    everywhere(|_, server, has_roles| {
        // No other test reads this table. Behind a barrier, the shards see none of the caller's text.
        let running = || {
            let sql = "SELECT count() FROM system.processes WHERE startsWith(initial_query_id, 'mcp-') \
                 AND NOT startsWith(query, 'EXPLAIN') AND position(query, 'slow')";
            CLUSTER.shards.each_ref().map(|shard| shard.run(sql) != "0")
        };
        let client = server.client_with(if has_roles { "named" } else { "open" });
        let socket =
            client.begin(query_call("SELECT count() FROM slow WHERE toString(number) != ''"));
        eventually("running on both shards", || running() == [true; 2]);
        drop(socket);
        eventually("stopped on both shards", || running() == [false; 2]);
    });
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn only_an_unrestricted_caller_reads_a_plain_table_across_a_cluster() {
    for user in ["default", "readonly1", "readonly2"] {
        let server = setup(&CLUSTER.gateway, false).user(user).http();
        let open = server.client_with("open");
        for source in [
            "clusterAllReplicas(two, shop.regions)",
            "cluster('two', 'shop', 'regions')",
            "cluster('two', currentDatabase(), regions)",
        ] {
            let sql = format!("SELECT count() FROM {source}");
            assert_eq!(open.query(&sql)["rows"], json!([[2]]), "{user}: {sql}");
            assert_eq!(server.client_with("no_hits").query(&sql).outcome(), "forbidden");
        }
        for sql in [
            "SELECT * FROM cluster(two, numbers(1))",
            "SELECT * FROM cluster(two, view(SELECT 1))",
            "SELECT 1 IN cluster(two, numbers(1))",
            "DESCRIBE clusterAllReplicas(two, (numbers(1)))",
        ] {
            open.query(sql).says("not_read_only", "plainly named table");
        }
        let by_address = format!("SELECT * FROM cluster('127.0.0.1:{}', system.one)", free_port());
        open.query(&by_address).says("query_failed", "CLUSTER_DOESNT_EXIST");
        let plan =
            open.call("explain_query", json!({"query": "SELECT * FROM cluster(two, parts.hits)"}));
        plan.says("ok", "not counted");
    }
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn a_budget_is_for_all_the_shards_together() {
    // Each shard reads 4 bytes a row.
    let sql = "SELECT uniqExact(id) FROM hits";
    let a_shard = HITS_A_SHARD * 4;
    let scopes = json!({"one": {"maxBytesToRead": a_shard * 3 / 2}, "both": {"maxBytesToRead": a_shard * 3}});
    for node in [&CLUSTER.shards[0], &CLUSTER.gateway] {
        let server = Setup::at(&node.url()).scopes(scopes.clone()).http();
        server.client_with("one").query(sql).says("query_failed", "your budget");
        assert_eq!(server.client_with("both").query(sql)["rows"], json!([[HITS_A_SHARD]]));
    }
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn a_gateway_table_named_as_its_shard_table_gets_advice_and_says_when_a_shard_is_down() {
    // Its own, since it kills a shard.
    let mut cluster = Cluster::start();
    cluster.run("CREATE DATABASE shop");
    for shard in &cluster.shards {
        shard.run("CREATE TABLE shop.t ENGINE = ReplacingMergeTree ORDER BY id AS SELECT 1 AS id");
    }
    cluster.gateway.run("CREATE TABLE shop.t (id UInt8) ENGINE = Distributed(two, shop, t)");
    let scopes = json!({"open": {}, "named": {"allowedTables": ["t"]}});
    let server = Setup::at(&cluster.gateway.url()).scopes(scopes).http();
    for key in ["open", "named"] {
        let reply = server.client_with(key).query("SELECT count() FROM t");
        assert_eq!(reply["rows"], json!([[2]]), "{}", reply.text);
        reply.says("ok", "Add FINAL");
    }
    // A lost shard's code and words, from a query that has itself to blame.
    let reply =
        server.client_with("open").query("SELECT toInt32('') AS `while receiving packet from`");
    reply.says("query_failed", "Cannot parse");
    assert!(!reply.text.contains("is not answering"), "{}", reply.text);

    cluster.shards[1].kill();
    for key in ["open", "named"] {
        let reply = server.client_with(key).query("SELECT sum(id) FROM t");
        reply.says("query_failed", "is not answering. Try again later.");
    }
}

#[test]
#[ignore = "needs Java and ZooKeeper, which .ci/run installs"]
fn a_tenant_reads_a_gateway_table_named_as_its_shard_table_if_each_shard_filters_it() {
    // Its own, since the others list every table of theirs.
    let (cluster, database) = (Cluster::start(), unique());
    let (table, user) = (format!("{database}.t"), unique());
    cluster
        .run(&format!("CREATE DATABASE {database}\nCREATE USER {user} IDENTIFIED BY '{PASSWORD}'"));
    for shard in &cluster.shards {
        shard.run(&format!(
            "CREATE TABLE {table} (tenant String, n UInt8) ENGINE = MergeTree ORDER BY tenant
             INSERT INTO {table} VALUES ('acme', 1), ('bolt', 10)"
        ));
    }
    cluster.gateway.run(&format!(
        "CREATE TABLE {table} (tenant String, n UInt8) ENGINE = Distributed(two, {database}, t)"
    ));
    cluster.run(&format!("GRANT SELECT ON {table} TO {user}"));
    let policy =
        format!("CREATE ROW POLICY p ON {table} USING tenant = getSetting('SQL_tenant') TO {user}");
    let scope = json!({
        "allowedTables": [table], "clickhouseUser": user, "clickhousePassword": PASSWORD,
        "clickhouseSettings": {"SQL_tenant": "acme"},
    });
    let sum = || {
        let setup = Setup::at(&cluster.gateway.url()).database(&database).stdio_scope(&scope);
        setup.stdio().query("SELECT sum(n) FROM t")
    };
    cluster.gateway.run(&policy);
    cluster.shards[0].run(&policy);
    assert_eq!(sum().outcome(), "forbidden");
    cluster.shards[1].run(&policy);
    assert_eq!(sum()["rows"], json!([[2]]));

    // Where the shards may be asked, one that has a proxy closes the table.
    cluster.run(&format!("GRANT REMOTE, CREATE TEMPORARY TABLE ON *.* TO {user}"));
    assert_eq!(sum()["rows"], json!([[2]]));
    cluster.shards[1].run(&format!(
        "RENAME TABLE {table} TO {table}_rows
         GRANT SELECT ON {table}_rows TO {user}
         CREATE TABLE {table} AS {table}_rows ENGINE = Merge({database}, '^t_rows$')"
    ));
    assert_eq!(sum().outcome(), "forbidden");
}
