//! Within its columns, a column-limited key gets what an open key gets.

use crate::{
    scopes::vault::{self, assert_each_gets},
    support::*,
};

fn server() -> Server {
    let scopes = json!({"limited": vault::allow_list(), "open": {}});
    Setup::new().database("vault").scopes(scopes).http()
}

#[track_caller]
fn assert_same_answers(queries: &str) {
    let server = server();
    vault::assert_same_answers(
        &server.client_with("open"),
        &server.client_with("limited"),
        queries,
    );
}

#[test]
fn prewhere_keeps_its_place_before_final_and_joins() {
    assert_same_answers(
        "SELECT id, total FROM purchases FINAL PREWHERE total > 20 ORDER BY id
         SELECT id, total FROM purchases AS p FINAL PREWHERE p.total > 20 WHERE id < 5
         SELECT id, total FROM purchases PREWHERE total > 20 ORDER BY id SETTINGS final = 1
         SELECT sum(total) FROM (SELECT total FROM purchases FINAL PREWHERE total != 5)
         SELECT p.id, v.id FROM people AS p RIGHT JOIN visits AS v ON p.id = v.id PREWHERE p.id > 2 ORDER BY 1, 2
         SELECT p.id, b.id FROM people AS p FULL JOIN purchases AS b ON p.id = b.id PREWHERE p.id > 2 ORDER BY 1, 2",
    );
    // PREWHERE sees the old version of row 2, which FINAL would otherwise replace.
    let sql = "SELECT id, total FROM purchases FINAL PREWHERE total > 20 ORDER BY id";
    assert_eq!(server().client_with("limited").query(sql)["rows"], json!([[2, 30], [7, 40]]));
}

#[test]
fn a_star_leaves_out_alias_and_materialized_columns() {
    assert_same_answers(
        "SELECT * EXCEPT (markup, place) FROM purchases ORDER BY id, version
         SELECT p.* EXCEPT (markup, place) APPLY toString FROM purchases AS p ORDER BY id, version
         SELECT * EXCEPT '^(markup|place)' FROM purchases ORDER BY id, version SETTINGS asterisk_include_alias_columns = 1
         SELECT doubled, shout FROM purchases ORDER BY id, version",
    );
    let server = server();
    let client = server.client_with("limited");
    assert_eq!(
        client.query("SELECT * EXCEPT (markup, place) FROM purchases")["columns"],
        json!(["id", "name", "total", "version"])
    );
    assert_each_gets(
        &client,
        &["forbidden"],
        "SELECT markup_alias FROM purchases
         SELECT markup_copy FROM purchases",
    );
}

#[test]
fn a_matcher_takes_only_open_columns_and_says_so() {
    let server = server();
    let client = server.client_with("limited");
    let mut cases = vec![
        ("SELECT COLUMNS('s') FROM people", json!(["tags"])),
        ("SELECT id, COLUMNS('_alias') FROM purchases", json!(["id"])),
        ("SELECT * EXCEPT (markup) FROM purchases", json!(["id", "name", "total", "version"])),
        (
            "SELECT * EXCEPT (markup) FROM purchases SETTINGS asterisk_include_alias_columns = 1",
            json!(["id", "name", "total", "version", "doubled"]),
        ),
        (
            "SELECT * EXCEPT (markup) FROM purchases SETTINGS asterisk_include_materialized_columns = 1",
            json!(["id", "name", "total", "version", "shout"]),
        ),
    ];
    if ENGINE.at_least(26, 7) {
        cases.push(("SELECT id FROM people NATURAL JOIN contacts", json!(["id"])));
    }
    for (sql, columns) in cases {
        let reply = client.query(sql);
        reply.says("ok", "takes only the columns in your scope");
        assert_eq!(reply["columns"], columns, "{sql}");
    }
    // With no scope this is `c.email`, which would tell that `people` has an `email` too.
    let joined = client.query("SELECT c.email FROM people AS p JOIN contacts AS c ON p.id = c.id");
    assert_eq!(joined["columns"], json!(["email"]));
}

#[test]
fn aliases_and_qualifiers_mean_what_they_mean_without_a_scope() {
    assert_same_answers(
        "SELECT name AS people FROM people ORDER BY people
         SELECT people, count() FROM (SELECT name AS people FROM people, visits WHERE people.id = visits.id) GROUP BY 1 ORDER BY 1
         SELECT people.id FROM people AS p ORDER BY 1
         SELECT vault.people.id, p.name FROM people p ORDER BY 1
         SELECT people.name FROM visits AS people ORDER BY id
         SELECT id step FROM people ORDER BY step
         SELECT id step FROM visits ORDER BY step
         SELECT id top, name fill FROM people first ORDER BY first.id
         SELECT id, count() OVER (PARTITION BY id % 2 ORDER BY name) FROM people ORDER BY id
         SELECT COLUMNS('^(id|name)$') APPLY(x -> toString(x)) FROM people ORDER BY id",
    );
}

#[test]
fn only_the_virtual_columns_that_tell_nothing_of_the_data_are_open() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt64, pin String) ENGINE = MergeTree PARTITION BY pin ORDER BY intHash32(id) SAMPLE BY intHash32(id)
         INSERT INTO t VALUES (1, 'PLANTED-pin')
         CREATE TABLE m AS t ENGINE = Merge(currentDatabase(), '^t$')",
    );
    let scope = json!({"allowedTables": ["t", "m", "d"], "allowedColumns": {"t": ["id"], "m": ["id"], "d": ["id"]}});
    let server =
        Setup::new().database(&database).scopes(json!({"limited": scope, "open": {}})).http();
    let [open, limited] = ["open", "limited"].map(|key| server.client_with(key));
    vault::assert_same_answers(
        &open,
        &limited,
        "SELECT id, _sample_factor FROM t SAMPLE 1
         SELECT sum(_sample_factor) FROM t SAMPLE 0.99
         SELECT id, _table, _database FROM m",
    );
    assert_each_gets(
        &limited,
        &["forbidden"],
        "SELECT _partition_value FROM t
         SELECT _partition_id FROM t
         SELECT _part FROM t
         SELECT id FROM t WHERE t._partition_value.1 LIKE 'P%'
         SELECT `_part` FROM m",
    );
}

#[test]
fn a_distributed_table_has_its_shard_number() {
    let clickhouse = ClickHouse::empty(*ENGINE, &[&own_cluster(1)]);
    clickhouse.run(
        "CREATE TABLE t ENGINE = MergeTree ORDER BY id AS SELECT 5 AS id, 'PLANTED-pin' AS pin
         CREATE TABLE d AS t ENGINE = Distributed(own, default, t)",
    );
    assert_eq!(clickhouse.run("SELECT id, _shard_num FROM d"), "5\t1");
    let scopes = json!({"k": {"allowedTables": ["d"], "allowedColumns": {"d": ["id"]}}});
    let server = Setup::at(&clickhouse.url()).database("default").scopes(scopes).http();
    let client = server.client_with("k");
    assert_eq!(client.query("SELECT id, _shard_num FROM d")["rows"], json!([[5, 1]]));
    assert_each_gets(&client, &["forbidden"], "SELECT pin, _shard_num FROM d\nSELECT * FROM d");
    client.query("SELECT shardNum(), COLUMNS('^id$') FROM d").says("forbidden", "_shard_num");
}

#[test]
fn one_field_of_a_tuple_can_be_allowed() {
    assert_same_answers(
        "SELECT place.city FROM purchases ORDER BY 1
         SELECT p.place.city, `place.city` FROM purchases AS p WHERE place.city != 'Oslo' ORDER BY 1
         SELECT place.city AS city, count() FROM purchases FINAL GROUP BY city ORDER BY city",
    );
    assert_each_gets(
        &server().client_with("limited"),
        &["forbidden"],
        "SELECT place FROM purchases
         SELECT place.doorcode FROM purchases
         SELECT place.2 FROM purchases
         SELECT place.* FROM purchases
         SELECT tupleElement(place, 'doorcode') FROM purchases
         SELECT untuple(place) FROM purchases
         SELECT p.doorcode FROM (SELECT place AS p FROM purchases)",
    );
}

#[test]
fn a_hidden_first_column_changes_nothing_of_the_rest() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (secret String, id UInt8, name String) ENGINE = MergeTree ORDER BY id
         INSERT INTO t VALUES ('PLANTED-a', 1, 'ann'), ('PLANTED-b', 2, 'bob')",
    );
    let scopes = json!({"k": {"allowedColumns": {"t": ["id", "name"]}}, "open": {}});
    let server = Setup::new().database(&database).scopes(scopes).http();
    let client = server.client_with("k");
    crate::scopes::vault::assert_same_answers(
        &server.client_with("open"),
        &client,
        "SELECT * EXCEPT (secret) FROM t WHERE id IN (SELECT 1 + number FROM numbers(2)) ORDER BY 1 DESC LIMIT 1
         SELECT * EXCEPT (secret), if(id = 1, 'a', 'b') FROM t ORDER BY id
         SELECT count() FROM (SELECT * FROM t)
         SELECT max(id) FROM (SELECT * EXCEPT (secret) FROM t UNION ALL SELECT 3, 'cy')",
    );
}

#[test]
fn subqueries_that_would_be_far_larger_than_the_query_are_refused() {
    let names: Vec<_> = (0..100).map(|number| format!("c{number}")).collect();
    let columns = names.join(" UInt8, ");
    let database = CLICKHOUSE
        .database_with(&format!("CREATE TABLE t ({columns} UInt8, secret String) ENGINE = Memory"));
    let server = Setup::new()
        .database(&database)
        .scopes(json!({"k": {"allowedColumns": {"t": names}}}))
        .http();
    let sql = format!("SELECT * EXCEPT (secret) FROM {}", ["t"; 750].join(","));
    server.client_with("k").query(&sql).says("forbidden", "too large");
}

#[test]
fn a_keyword_reads_no_hidden_column_of_its_name() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt8, YEAR String, ALL String) ENGINE = Memory
         INSERT INTO t VALUES (1, 'PLANTED-a', 'z'), (2, 'PLANTED-b', 'a')",
    );
    let scopes = json!({"k": {"allowedColumns": {"t": ["id"]}}});
    let server = Setup::new().database(&database).scopes(scopes).http();
    assert_each_gets(
        &server.client_with("k"),
        &["forbidden", "not_read_only"],
        "WITH (x, y) -> x AS dateDiff SELECT dateDiff(year, 1) FROM t
         SELECT id FROM t ORDER BY ALL SETTINGS enable_order_by_all = 0",
    );
}

#[test]
fn a_name_after_in_is_not_taken_for_a_cte_where_it_may_be_a_column() {
    let reply = server()
        .client_with("limited")
        .query("WITH tags AS (SELECT 'z') SELECT 'a' IN tags FROM people");
    reply.says("invalid_argument", "another name");
}

#[test]
fn a_star_loses_no_column_to_a_computed_one_of_its_name() {
    assert_same_answers(
        "SELECT p.* EXCEPT (markup, place), s.* FROM purchases AS p JOIN (SELECT 'PEN' AS shout) AS s ON p.shout = s.shout
         SELECT * EXCEPT (markup, place) FROM purchases ORDER BY id, version SETTINGS asterisk_include_alias_columns = 0",
    );
    let sql = "SELECT * EXCEPT (markup, place) FROM purchases AS p JOIN (SELECT 'PEN' AS shout) AS s ON p.shout = s.shout";
    server().client_with("limited").query(sql).says("forbidden", "a.*, b.*");
}
