//! Columns of other tables in `aggregate` and `explain_change`.

use std::sync::LazyLock;

use crate::support::*;

/// Of the seven orders, one has no user, one a deleted user and one a user who never was. Ann has
/// moved from the free plan, the third order has moved from her to Bob, and Cy's country is not listed.
///
/// `sales` has 400 rows a day for three days, at 10 each, but 30 for Bob on the last.
const FIXTURE: &str = "CREATE TABLE countries (code String, name String) ENGINE = MergeTree ORDER BY code
    INSERT INTO countries VALUES ('PE', 'Peru'), ('FR', 'France')
    CREATE TABLE users (id UInt32, name String, plan LowCardinality(String), country String, born Date, attrs Map(String, String), tags Array(String), secret String, _peerdb_is_deleted UInt8) ENGINE = ReplacingMergeTree ORDER BY id
    SYSTEM STOP MERGES users
    INSERT INTO users VALUES (1, 'Ann', 'free', 'FR', '2000-01-01', {}, [], 'PLANTED', 0), (4, 'Di', 'free', 'FR', '2000-01-01', {}, [], 'PLANTED', 0)
    INSERT INTO users VALUES (1, 'Ann', 'pro', 'PE', '1990-05-01', {'age': '30'}, ['a'], 'PLANTED', 0), (2, 'Bob', 'free', 'FR', '1980-05-01', {'age': '50'}, ['a', 'b'], 'PLANTED', 0), (3, 'Cy', 'free', 'XX', '1990-07-01', {}, [], 'PLANTED', 0), (4, 'Di', 'free', 'FR', '2000-01-01', {}, [], 'PLANTED', 1)
    CREATE TABLE products (sku String, price Decimal(9, 2), kind String, batch UInt8) ENGINE = MergeTree ORDER BY sku
    INSERT INTO products VALUES ('7', 1.00, 'tool', 1), ('7', 1.00, 'tool', 2), ('8', 2.50, 'toy', 1)
    CREATE TABLE depots (id UInt8, city String) ENGINE = MergeTree ORDER BY id
    INSERT INTO depots VALUES (0, 'Lima'), (1, 'Nice')
    CREATE TABLE orders (id UInt8, day Date, user_id Nullable(Int64), sku UInt16, origin UInt8, dest UInt8, qty UInt8, name String) ENGINE = ReplacingMergeTree ORDER BY id
    SYSTEM STOP MERGES orders
    INSERT INTO orders VALUES (3, '2026-01-01', 1, 8, 1, 1, 100, 'x')
    INSERT INTO orders VALUES (1, '2026-01-01', 1, 7, 0, 1, 1, 'x'), (2, '2026-01-01', 1, 8, 0, 1, 2, 'x'), (3, '2026-01-01', 2, 7, 0, 0, 4, 'x'), (4, '2026-01-02', 3, 8, 1, 0, 8, 'x'), (5, '2026-01-02', 4, 7, 0, 1, 16, 'x'), (6, '2026-01-02', 9, 7, 0, 1, 32, 'x'), (7, '2026-01-02', NULL, 9, 0, 1, 64, 'y')
    CREATE TABLE sales ENGINE = MergeTree ORDER BY at AS SELECT toDateTime('2026-01-01', 'UTC') + number * 216 AS at, number % 4 + 1 AS user_id, if(number >= 800 AND user_id = 2, 30, 10) AS price FROM numbers(1200)";

static TABLES: LazyLock<String> = LazyLock::new(|| CLICKHOUSE.database_with(FIXTURE));

/// Too few rows match for these to be learnt.
const JOINS: [[&str; 4]; 6] = [
    ["orders", "user_id", "users", "id"],
    ["orders", "sku", "products", "sku"],
    ["orders", "origin", "depots", "id"],
    ["orders", "dest", "depots", "id"],
    ["sales", "user_id", "users", "id"],
    ["users", "country", "countries", "code"],
];

fn declared(setup: Setup, database: &str) -> Setup {
    setup.database(database).env("STUB_JOINS", JOINS.map(|it| it.join(" ")).join(";"))
}

fn setup() -> Setup {
    declared(Setup::new(), &TABLES)
}

fn of_orders(client: &impl Mcp, more: Value) -> Reply {
    let usual = json!({"table": "orders", "interval": "none", "metrics": ["sum(qty)"]});
    client.call("aggregate", merged(usual, more))
}

fn filter(column: &str, op: &str, value: impl Into<Value>) -> Value {
    json!({"filters": [{"column": column, "op": op, "value": value.into()}]})
}

/// The rows are `expected`, and no note takes the server's own join for a trap.
#[track_caller]
fn assert_rows(reply: &Reply, expected: Value) {
    if std::env::var("SHOW").is_ok() {
        println!("{}\n", reply.text);
    }
    assert_eq!(reply["rows"], expected, "{}", reply.text);
    for alarm in ["outer join", "join repeats", "not checked", "FINAL"] {
        assert!(!reply.notes().contains(alarm), "{}", reply.text);
    }
}

#[test]
fn each_row_counts_once_with_the_current_row_that_it_looks_up() {
    let client = setup().user("readonly1").stdio();
    let by = |group: &str| json!({"group_by": [group]});
    let metrics = |metrics: &[&str]| json!({"metrics": metrics});
    for (arguments, expected) in [
        (by("users.plan"), json!([[null, 112], ["free", 12], ["pro", 3]])),
        (by("countries.name"), json!([[null, 120], ["France", 4], ["Peru", 3]])),
        (by("upper(users.plan) || orders.name"), json!([[null, 112], ["FREEx", 12], ["PROx", 3]])),
        (by("users.attrs['age']"), json!([[null, 120], ["50", 4], ["30", 3]])),
        (by("orders.name"), json!([["y", 64], ["x", 63]])),
        (filter("countries.name", "=", "Peru"), json!([[3]])),
        (filter("users.plan", "!=", "free"), json!([[115]])),
        (filter("users.name", "is null", Value::Null), json!([[112]])),
        (filter("users.tags", "has", "b"), json!([[4]])),
        (
            metrics(&["countIf(users.plan = 'free') AS `users.plan`", "uniq(users.name)", "count"]),
            json!([[2, 3, 7]]),
        ),
        (
            metrics(&["sum(qty * products.price)", "max(products.price / 8)"]),
            json!([["78", 0.3125]]),
        ),
        (metrics(&["sum(users.attrs['age'])", "avg(length(users.name))"]), json!([[110, 2.75]])),
        (
            merged(by("users.name"), json!({"top": 2})),
            json!([[null, 112], ["Cy", 8], ["(other)", 7]]),
        ),
    ] {
        assert_rows(&of_orders(&client, arguments), expected);
    }
    of_orders(&client, by("users.plan")).says("ok", "no match in a joined table has null");
    of_orders(&client, metrics(&["sum(products.price)"])).says("ok", "once for each row that");
    of_orders(&client, filter("countries.name", "=", "peru")).says("ok", "'Peru'");
}

#[test]
fn buckets_go_by_the_tables_own_time_or_a_joined_one() {
    let client = setup().stdio();
    let by_day =
        json!({"interval": "day", "group_by": ["products.kind"], "top": 1, "to": "2026-01-03"});
    assert_rows(
        &of_orders(&client, merged(by_day, filter("users.plan", "=", "free"))),
        json!([["2026-01-01", "(other)", 4], ["2026-01-02", "toy", 8]]),
    );
    let by_birth = of_orders(&client, json!({"interval": "10 years", "time_column": "users.born"}));
    assert_eq!(
        by_birth["rows"],
        json!([["1980-01-01", 4], ["1990-01-01", 11]]),
        "{}",
        by_birth.text
    );
    by_birth.says("ok", "has no time, and is left out");
}

#[test]
fn a_change_is_traced_to_a_joined_column() {
    let client = setup().stdio();
    for (dimension, driver) in [
        ("countries.name", json!({"countries.name": "France"})),
        ("users.attrs", json!({"users.attrs['age']": "50"})),
    ] {
        let arguments = json!({
            "table": "sales", "metric": "sum(price)", "from": "2026-01-03", "to": "2026-01-04", "dimensions": [dimension],
        });
        let change =
            client.call("explain_change", merged(arguments, filter("users.name", "!=", "Ann")));
        assert_eq!([&change["baseline"], &change["current"]], [3000, 5000], "{}", change.text);
        assert_eq!(change.each("drivers", "where"), [driver], "{}", change.text);
    }
}

#[test]
fn a_column_with_no_one_meaning_is_refused() {
    let client = setup().stdio();
    for (group, kind, part) in [
        ("products.batch", "invalid_argument", "same `sku` that differ in `batch`"),
        ("depots.city", "invalid_argument", "depots_via_origin.city (orders.origin = depots.id)"),
        ("depots_via_qty.city", "invalid_argument", "depots_via_dest.city"),
        ("sales.price", "not_found", "joins to: depots, products, users"),
        ("users.plam", "not_found", "Did you mean: plan"),
    ] {
        of_orders(&client, json!({"group_by": [group]})).says(kind, part);
    }
    let groups = ["depots_via_origin.city", "depots_via_dest.city", "products_via_sku.kind"];
    assert_rows(
        &of_orders(&client, merged(json!({"group_by": groups}), filter("qty", "<", 16))),
        json!([
            ["Nice", "Lima", "toy", 8],
            ["Lima", "Lima", "tool", 4],
            ["Lima", "Nice", "toy", 2],
            ["Lima", "Nice", "tool", 1]
        ]),
    );
    let of_select = json!({"query": "SELECT * FROM orders", "group_by": ["users.plan"]});
    client.call("aggregate", of_select).says("not_found", "join that table in the SELECT");
}

#[test]
fn what_a_scope_hides_is_answered_like_what_is_not_there() {
    let scope = json!({
        "allowedTables": ["orders", "users"], "allowedTools": ["aggregate"],
        "allowedColumns": {"users": ["id", "plan", "country", "_peerdb_is_deleted"]},
        "clickhouseSettings": {"join_use_nulls": true},
    });
    let client = setup().stdio_scope(&scope).stdio();
    let by = |group: &str| of_orders(&client, json!({"group_by": [group]}));
    assert_rows(&by("users.plan"), json!([[null, 112], ["free", 12], ["pro", 3]]));
    for (text, hidden, missing) in
        [("users.NAME", "secret", "sacred"), ("lower(NAME.name)", "countries", "continents")]
    {
        let [of_hidden, of_missing] = [hidden, missing].map(|name| by(&text.replace("NAME", name)));
        assert_ne!(of_hidden.outcome(), "ok");
        assert_eq!(of_hidden.text.replace(hidden, missing), of_missing.text);
    }
}

#[test]
#[ignore]
fn odd() {
    let db = CLICKHOUSE.database_with(&format!("CREATE TABLE d (id UInt8, e Enum8('a' = 1, 'b' = 2), t Tuple(x UInt8, y String), `n.a` Array(UInt8), body String, ts UInt32, `odd name` Nullable(String), u UUID, s SimpleAggregateFunction(max, UInt8), m Map(String, UInt8), f Float64, al String ALIAS concat(body, 'x'), pid UInt8 {}) ENGINE = MergeTree ORDER BY id
    INSERT INTO d (id, e, t, `n.a`, body, ts, `odd name`, s, m, f, pid) VALUES (1, 'b', (1, 'p'), [1, 2], '{{\"k\": 5}}', 1767225600, 'Århus', 3, {{'k': 1}}, nan, 1)
    CREATE TABLE f ENGINE = MergeTree ORDER BY tuple() AS SELECT number AS d_id, toDate('2026-01-01') + number AS day, 2 AS n FROM numbers(3)", if matches!(*ENGINE, Engine::V24_8) {""} else {", j JSON DEFAULT '{\"a\": 1}'"}));
    let client = Setup::new()
        .database(&db)
        .env("STUB_JOINS", "f d_id d id;d pid d id")
        .env("STUB_JOINS", "f d_id d id")
        .stdio();
    let show = |more: Value| {
        let r = client
            .call("aggregate", merged(json!({"table": "f", "interval": "none"}), more.clone()));
        println!(
            "{more} => {}",
            if r.outcome() == "ok" {
                format!("{} {}", r["rows"], r.notes())
            } else {
                r.text.clone()
            }
        );
    };
    for g in [
        "d.e",
        "d.t",
        "d.t.x",
        "d.t.1",
        "d.n.a",
        "d.n.a[1]",
        "arrayJoin(d.n.a)",
        "d.body.k",
        "d.`odd name`",
        "lower(d.`odd name`)",
        "d.u",
        "d.s",
        "d.m",
        "d.f",
        "d.al",
        "d.j.a",
        "d.j",
        "d.id",
        "d.id IS NULL",
        "f.nope",
        "f.n + d.id",
        "d.id + nope",
        "x.y",
        "length(d.n.a)",
        "d.m['k'] / 2",
        "CASE WHEN`d`.id = 1 THEN 1 END",
    ] {
        show(json!({"group_by": [g]}));
    }
    for m in [
        "sum(d.t.1)",
        "sum(d.m['k'])",
        "sum((d.m)['k'])",
        "max(d.n.a[1])",
        "avg(d.body.k)",
        "p95(d.id)",
        "stddevPop(d.id)",
        "argMax(d.e, day)",
        "sum(f.n) / sum(d.id)",
        "count(d.id)",
        "sumIf(n, d.e = 'a')",
        "count() AS _joined1",
    ] {
        show(json!({"metrics": [m]}));
    }
    show(filter("d.e", "=", "a"));
    show(filter("d.e", "in", json!(["b"])));
    show(filter("d.e", "not in", json!(["b"])));
    show(filter("d.odd name", "=", "x"));
    show(filter("d.`odd name`", "like", "x%"));
    show(json!({"time_column": "d.ts", "interval": "day"}));
    show(
        json!({"time_column": "d.ts", "interval": "day", "from": "2020-01-01", "to": "2020-01-03"}),
    );
    show(json!({"interval": "day", "group_by": ["d.e"]}));
    show(
        json!({"interval": "day", "metrics": ["sum(d.id)"], "from": "2020-01-01", "to": "2020-01-03"}),
    );
}

#[test]
#[ignore = "starts two servers"]
fn shards() {
    let [one, two] = two_shards();
    for node in [&one, &two] {
        node.run(FIXTURE);
    }
    two.run("DROP TABLE users\nDROP TABLE countries\nDROP TABLE products");
    for node in [&one, &two] {
        node.run("RENAME TABLE orders TO o, sales TO s\nCREATE TABLE orders AS o ENGINE = Distributed(two, default, o)\nCREATE TABLE sales AS s ENGINE = Distributed(two, default, s)");
    }
    let client = declared(Setup::at(&one.url()), "default").stdio();
    assert_rows(
        &of_orders(&client, json!({"group_by": ["users.plan"]})),
        json!([[null, 224], ["free", 24], ["pro", 6]]),
    );
    assert_rows(
        &of_orders(&client, json!({"group_by": ["countries.name"]})),
        json!([[null, 240], ["France", 8], ["Peru", 6]]),
    );
    assert_rows(
        &of_orders(&client, json!({"group_by": ["upper(users.name)"], "top": 2})),
        json!([[null, 224], ["CY", 16], ["(other)", 14]]),
    );
    let by_day =
        json!({"interval": "day", "group_by": ["products.kind"], "top": 1, "to": "2026-01-03"});
    assert_rows(
        &of_orders(&client, merged(by_day, filter("users.plan", "=", "free"))),
        json!([["2026-01-01", "(other)", 8], ["2026-01-02", "toy", 16]]),
    );
    for d in ["countries.name", "users.attrs"] {
        let change = client.call("explain_change", json!({"table": "sales", "metric": "sum(price)", "from": "2026-01-03", "to": "2026-01-04", "dimensions": [d]}));
        println!("{}", change.text);
        assert_eq!(change.each("drivers", "where").len(), 1);
    }
}
