//! Joins, as they are learnt from names, views and values.

use crate::support::*;

/// Each as `table own=other kind matched`, in order.
fn joins(client: &impl Mcp, table: &str) -> Vec<String> {
    let reply = once_learnt(client, "describe_table", json!({"table": table}));
    let text = |join: &Value| {
        let on = join["on"].as_object().unwrap().iter();
        let on =
            Vec::from_iter(on.map(|(own, other)| format!("{own}={}", other.as_str().unwrap())));
        let table = join["table"].as_str().unwrap().split_once('.').unwrap().1;
        format!("{table} {} {} {}", on.join(","), join["kind"].as_str().unwrap(), join["matched"])
    };
    let mut all = Vec::from_iter(reply.json["joins"].as_array().into_iter().flatten().map(text));
    all.sort();
    all
}

#[test]
fn a_join_needs_a_reason_and_rows_that_match() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE dim_customers (id UInt32, year UInt16, version UInt8) ENGINE = ReplacingMergeTree(version) ORDER BY id SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1
         INSERT INTO dim_customers SELECT number + 1, 2000 + number, 1 FROM numbers(8)
         INSERT INTO dim_customers VALUES (1, 2000, 2)
         CREATE TABLE ports (locode String, city String) ENGINE = Memory
         INSERT INTO ports VALUES ('NOOSL', 'Oslo'), ('PECLL', 'Callao'), ('INBOM', 'Mumbai')
         CREATE TABLE tariffs (lane String, day Date, rate UInt8) ENGINE = MergeTree ORDER BY (lane, day)
         INSERT INTO tariffs SELECT ['east', 'west'][number % 2 + 1], toDate('2026-01-01') + intDiv(number, 2), 7 FROM numbers(10)
         CREATE TABLE harvests (year UInt16, id UInt32) ENGINE = MergeTree ORDER BY year
         INSERT INTO harvests SELECT 2000 + number, number FROM numbers(30)
         CREATE TABLE vessels (id UInt32) ENGINE = Memory
         INSERT INTO vessels VALUES (500), (501), (502)
         CREATE TABLE crates (n UInt8, size String) ENGINE = Memory
         INSERT INTO crates VALUES (1, 'small'), (2, 'large')
         CREATE TABLE risk_source (k UInt64, level String) ENGINE = Memory
         INSERT INTO risk_source VALUES (1, 'low')
         CREATE DICTIONARY risks (k UInt64, level String) PRIMARY KEY k SOURCE(CLICKHOUSE(DB currentDatabase() TABLE 'risk_source')) LAYOUT(FLAT()) LIFETIME(0)
         CREATE TABLE shipments (id UInt32, year UInt16, customer_id Nullable(Int64), origin String, lane String, day Date, vessel_id UInt32, packing UInt8, hazard UInt64) ENGINE = MergeTree ORDER BY id
         INSERT INTO shipments SELECT number, 2000 + number % 5, if(number < 2, NULL, number % 10 + 1), ['NOOSL', 'PECLL'][number % 2 + 1], ['east', 'west'][number % 2 + 1], toDate('2026-01-01') + number % 5, number % 3, number % 2 + 1, 1 FROM numbers(20)
         CREATE VIEW packed AS SELECT c.size AS size, dictGet('risks', 'level', hazard) AS level FROM crates AS c JOIN shipments AS s ON c.n = s.packing",
    );
    let client = Setup::new().database(&database).stdio();
    // Of 20 shipments, 2 have no customer and 4 have one of the customers 9 and 10, who do not exist.
    let expected = [
        "crates packing=n many-to-one 1.0",
        "dim_customers customer_id=id many-to-one 0.7",
        "ports origin=locode many-to-one 1.0",
        "risks hazard=k many-to-one 1.0",
        "tariffs lane=lane,day=day many-to-one 1.0",
    ];
    assert_eq!(joins(&client, "shipments"), expected);
    assert_eq!(joins(&client, "ports"), ["shipments locode=origin one-to-many 1.0"]);
    assert_eq!(joins(&client, "harvests"), [""; 0]);
}

#[test]
fn a_key_is_found_anywhere_in_a_large_table() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE accounts (id UInt32) ENGINE = MergeTree ORDER BY id AS SELECT number FROM numbers(400000)
         CREATE TABLE logins (account_id UInt32) ENGINE = Memory AS SELECT 399997 + number % 4 FROM numbers(40)",
    );
    let client = Setup::new().database(&database).stdio();
    assert_eq!(joins(&client, "logins"), ["accounts account_id=id many-to-one 0.75"]);
}

#[test]
fn names_are_read_as_people_write_them() {
    let table = |name: &str, key: &str, select: &str| {
        format!(
            "CREATE TABLE {name} ENGINE = MergeTree ORDER BY ({key}) AS SELECT {select} FROM numbers(30)\n"
        )
    };
    let database = CLICKHOUSE.database_with(&[
        table("customers", "tenant_id, id", "1 AS tenant_id, number + 1 AS id"),
        table("raw_products", "id", "number + 1 AS id"),
        table("dim_products", "id", "number + 1 AS id"),
        table("ad_campaigns", "id", "number + 1 AS id"),
        table("groups", "id", "number + 1 AS id"),
        table("errors", "id", "number * 100 AS id"),
        table("rates", "date, currency", "toDate('2026-01-01') + number AS date, 'EUR' AS currency, 2 AS rate"),
        table("users", "id", "intDiv(number, 2) + 1 AS id"),
        table(
            "orders",
            "",
            "number % 2 + 1 AS tenant_id, number % 5 + 1 AS customer_id, number % 3 + 1 AS product_id, \
             number % 9 + 1 AS campaign_id, number % 5 + 1 AS age_group, 400 + number % 2 * 100 AS error_code, \
             toDate('2026-01-01') + number % 4 AS date, 'EUR' AS currency, number % 4 + 1 AS uid",
        ),
    ].concat());
    let expected = [
        "ad_campaigns campaign_id=id many-to-one 1.0",
        // The second tenant has no customers of its own.
        "customers tenant_id=tenant_id,customer_id=id many-to-one 0.5",
        "dim_products product_id=id many-to-one 1.0",
        "rates date=date,currency=currency many-to-one 1.0",
        "raw_products product_id=id many-to-one 1.0",
        "users uid=id many-to-many 1.0",
    ];
    assert_eq!(joins(&Setup::new().database(&database).stdio(), "orders"), expected);
}
