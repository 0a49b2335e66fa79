//! Columns of other tables in `aggregate` and `explain_change`.

use std::sync::LazyLock;

use crate::support::*;

/// Of the seven orders, one has no user, one a deleted user and one a user who never was. Ann has
/// moved from the free plan, the third order has moved from her to Bob, and Cy's country is not listed.
///
/// `sales` has 400 rows a day for three days, at 10 each, but 30 for Bob on the last.
static TABLES: LazyLock<String> = LazyLock::new(|| {
    CLICKHOUSE.database_with(
        "CREATE TABLE countries (code String, name String) ENGINE = MergeTree ORDER BY code
        INSERT INTO countries VALUES ('PE', 'Peru'), ('FR', 'France')
        CREATE TABLE users (id UInt32, name String, plan LowCardinality(String), country String, born Date, attrs Map(String, String), tags Array(String), secret String, _peerdb_is_deleted UInt8) ENGINE = ReplacingMergeTree ORDER BY id
        SYSTEM STOP MERGES users
        INSERT INTO users VALUES (1, 'Ann', 'free', 'FR', '2000-01-01', {}, [], 'PLANTED', 0), (4, 'Di', 'free', 'FR', '2000-01-01', {}, [], 'PLANTED', 0)
        INSERT INTO users VALUES (1, 'Ann', 'pro', 'PE', '1990-05-01', {'age': '30'}, ['a'], 'PLANTED', 0), (2, 'Bob', 'free', 'FR', '1980-05-01', {'age': '50'}, ['a', 'b'], 'PLANTED', 0), (3, 'Cy', 'free', 'XX', '1990-07-01', {}, [], 'PLANTED', 0), (4, 'Di', 'free', 'FR', '2000-01-01', {}, [], 'PLANTED', 1)
        CREATE TABLE products (sku String, price Decimal(9, 2), kind String) ENGINE = MergeTree ORDER BY sku
        INSERT INTO products VALUES ('7', 1.00, 'tool'), ('8', 2.50, 'toy')
        CREATE TABLE depots (id UInt8, city String) ENGINE = MergeTree ORDER BY id
        INSERT INTO depots VALUES (0, 'Lima'), (1, 'Nice')
        CREATE TABLE orders (id UInt8, day Date, user_id Nullable(Int64), sku UInt16, origin UInt8, dest UInt8, qty UInt8, name String) ENGINE = ReplacingMergeTree ORDER BY id
        SYSTEM STOP MERGES orders
        INSERT INTO orders VALUES (3, '2026-01-01', 1, 8, 1, 1, 100, 'x')
        INSERT INTO orders VALUES (1, '2026-01-01', 1, 7, 0, 1, 1, 'x'), (2, '2026-01-01', 1, 8, 0, 1, 2, 'x'), (3, '2026-01-01', 2, 7, 0, 0, 4, 'x'), (4, '2026-01-02', 3, 8, 1, 0, 8, 'x'), (5, '2026-01-02', 4, 7, 0, 1, 16, 'x'), (6, '2026-01-02', 9, 7, 0, 1, 32, 'x'), (7, '2026-01-02', NULL, 9, 0, 1, 64, 'y')
        CREATE TABLE sales ENGINE = MergeTree ORDER BY at AS SELECT toDateTime('2026-01-01', 'UTC') + number * 216 AS at, number % 4 + 1 AS user_id, if(number >= 800 AND user_id = 2, 30, 10) AS price FROM numbers(1200)",
    )
});

/// The names and values do not show these. The joins to `users` are learnt.
fn setup() -> Setup {
    let database = &*TABLES;
    Setup::new().database(database).config(&format!(
        r#"[tables."{database}.orders"]
        joins = [
            {{ table = "{database}.products", on = {{ sku = "sku" }} }},
            {{ table = "{database}.depots", on = {{ origin = "id" }} }},
            {{ table = "{database}.depots", on = {{ dest = "id" }} }},
        ]
        [tables."{database}.users"]
        joins = [{{ table = "{database}.countries", on = {{ country = "code" }} }}]"#
    ))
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
    of_orders(&client, by("users.plan")).says("ok", "of the rows have no match in `users`");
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
fn a_key_that_has_come_to_repeat_is_used_only_where_its_rows_agree() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE users ENGINE = MergeTree ORDER BY id AS SELECT number AS id, 'free' AS plan, 'PE' AS country, 30 AS age FROM numbers(4)
        CREATE TABLE orders ENGINE = MergeTree ORDER BY tuple() AS SELECT number % 4 AS user_id, 1 AS qty FROM numbers(8)",
    );
    let client = Setup::new().database(&database).stdio();
    let by = |group: &str| of_orders(&client, json!({"group_by": [group]}));
    assert_rows(&by("users.age"), json!([[30, 8]]));
    CLICKHOUSE.run_in(&database, "INSERT INTO users VALUES (1, 'pro', 'PE', 30)");
    assert_rows(&by("users.country"), json!([["PE", 8]]));
    by("users.plan").says("invalid_argument", "same `id` that differ in `plan`");
}

#[test]
fn notes_on_a_callers_join_use_what_is_known() {
    let client = setup().stdio();
    client.call("describe_table", json!({"table": "orders"})).says("ok", "joins");
    let joined = |on: &str| {
        client.query(&format!("SELECT max(qty) FROM orders o FINAL JOIN users u FINAL ON {on}"))
    };
    joined("o.id = u.id").says("ok", "known between them is orders.user_id = users.id");
    assert!(!joined("user_id = u.id").notes().contains("known between"));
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
