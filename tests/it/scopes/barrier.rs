//! Where rows are hidden, a caller's expressions never run on them, and keys still prune.

use crate::support::*;

/// The caller may read only the views, which have the even ids.
fn server() -> Server {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt64, at DateTime64(3, 'UTC'), owner String, customer LowCardinality(String), blockNumber UInt64, INDEX i customer TYPE set(0)) ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 100
         INSERT INTO t SELECT number, toDateTime(number, 'UTC'), if(number % 2, 'zeta', 'acme'), if(number % 2, 'PLANTED', '7'), if(number % 2, 18446744073709551615, 1) FROM numbers(100000)
         CREATE VIEW own AS SELECT id, at, customer, blockNumber FROM t WHERE owner = 'acme'
         CREATE VIEW own_codes AS SELECT id AS uid, toInt32(customer::String) AS code FROM t WHERE owner = 'acme'
         CREATE VIEW own_ids AS SELECT id FROM t WHERE owner = 'acme'",
    );
    let scopes = json!({"k": {"allowedTables": ["own", "own_codes", "own_ids"]}, "open": {}});
    Setup::new().database(&database).scopes(scopes).http()
}

#[test]
fn an_expression_that_would_fail_on_a_hidden_row_does_not() {
    let server = server();
    let client = server.client_with("k");
    for (sql, rows) in [
        ("SELECT sum(throwIf(match(customer, '^P'))) FROM own", json!([[0]])),
        ("SELECT count() FROM own WHERE blockNumber = CAST(1 AS DateTime64(0))", json!([[50_000]])),
        ("SELECT count() FROM own WHERE blockNumber < addDays('2026-01-01', 1)", json!([[50_000]])),
        (
            "SELECT count() FROM own WHERE blockNumber < toDate32('2026-01-01') + INTERVAL 1 HOUR",
            json!([[50_000]]),
        ),
        ("SELECT count() FROM own_codes WHERE code = 7", json!([[50_000]])),
        ("SELECT sum(number) FROM numbers(7) WHERE number IN own_ids", json!([[12]])),
        ("SELECT count() FROM own WHERE toUInt8(customer) = 7", json!([[50_000]])),
        ("SELECT count() FROM own PREWHERE intDiv(1, id % 2 - 1) = -1", json!([[50_000]])),
        (
            "SELECT count() FROM own a JOIN own b ON a.id = b.id AND toUInt8(b.customer) = 7",
            json!([[50_000]]),
        ),
        (
            "SELECT count() FROM (SELECT * FROM own) WHERE id < 9 AND toUInt8(customer)",
            json!([[5]]),
        ),
    ] {
        let reply = client.query(sql);
        assert_eq!(reply["rows"], rows, "{sql}: {}", reply.text);
    }
}

#[test]
fn plain_comparisons_prune_below_the_barrier() {
    let server = server();
    let client = server.client_with("k");
    for (filter, count) in [
        ("id = 500", 1),
        ("id BETWEEN 500 AND 509 AND toUInt8(customer) = 7", 5),
        ("own.id IN (2, 3, 4) AND at < now() - INTERVAL 1 DAY", 2),
        ("(id < 4 OR id >= {last:UInt64}) AND NOT (customer LIKE 'x%')", 3),
    ] {
        let mark = unique();
        let sql = format!("SELECT sum(length(upper(customer))) AS {mark} FROM own WHERE {filter}");
        let params = if filter.contains('{') { json!({"last": 99_998}) } else { json!({}) };
        let reply = client.call("run_query", json!({"query": sql, "params": params}));
        assert_eq!(reply["rows"], json!([[count]]), "{}", reply.text);
        let read = CLICKHOUSE.query_log("max(read_rows)", &format!("position(query, '{mark}')"));
        assert!((1..=300).contains(&read.parse::<u64>().unwrap()), "{filter}: {read}");
    }
}

#[test]
fn a_condition_is_copied_only_where_its_name_means_the_stored_column() {
    let server = server();
    let [open, scoped] = ["open", "k"].map(|key| server.client_with(key));
    crate::scopes::vault::assert_same_answers(
        &open,
        &scoped,
        "SELECT * REPLACE (id - 2 AS id) FROM own_ids WHERE id < 1 ORDER BY 1
         SELECT id + 9 AS id FROM own_ids WHERE id = 11
         SELECT n, id FROM (SELECT 3 AS n) AS l LEFT JOIN own_ids ON n = id WHERE id = 0",
    );
}

#[test]
fn a_dynamic_column_keeps_nothing_of_what_is_hidden() {
    let types = ["allow_experimental_dynamic_type", "allow_experimental_variant_type"];
    let clickhouse = ClickHouse::allowing(*ENGINE, &types);
    clickhouse.run(
        "CREATE TABLE t (own Bool, d Dynamic, v Variant(LowCardinality(String), UInt8)) ENGINE = MergeTree ORDER BY ()
         INSERT INTO t VALUES (1, 5, 'mine'), (0, [1, 2], 'PLANTED')
         CREATE VIEW own AS SELECT d, v FROM t WHERE own",
    );
    let scopes = json!({"k": {"allowedTables": ["own"]}});
    let server = Setup::at(&clickhouse.url()).database("default").scopes(scopes).http();
    // On 24.8 the type is experimental, and a value that is stored by itself cannot be cast to a number.
    let number = if ENGINE.at_least(25, 8) { "d::Int32" } else { "d.Int64" };
    let sql = format!("SELECT {number}, dynamicType(d), toString(v) FROM own");
    let reply = server.client_with("k").query(&sql);
    assert_eq!(reply["rows"], json!([[5, "Int64", "mine"]]), "{}", reply.text);

    let kind = "Array(Nullable(UInt32))";
    clickhouse.run(&format!(
        "CREATE TABLE u (shown Bool, pay UInt32, d Dynamic ALIAS [if(shown, pay, NULL)], v Variant({kind}, UInt8) ALIAS [if(shown, pay, NULL)]) ENGINE = MergeTree ORDER BY ()
         INSERT INTO u VALUES (true, 10), (false, 333)"
    ));
    let scope = json!({"allowedColumns": {"u": ["d", "v"]}});
    let client = Setup::at(&clickhouse.url()).database("default").stdio_scope(&scope).stdio();
    for value in [format!("dynamicElement(d, '{kind}')"), format!("variantElement(v, '{kind}')")] {
        let reply = client.query(&format!("SELECT sum(assumeNotNull({value}[1])) FROM u"));
        // 24.8 cannot read back an array that is stored by itself.
        let is_unreadable = !ENGINE.at_least(25, 8) && reply.outcome() == "query_failed";
        assert!(is_unreadable || reply["rows"] == json!([[10]]), "{}", reply.text);
    }
}

#[test]
fn a_constant_that_does_not_suit_its_column_fails_whatever_the_hidden_rows_hold() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (own Bool, email String, n Nullable(Int32), day Nullable(Date), at Nullable(DateTime64(3)), u Nullable(UUID), e Nullable(Enum8('a' = 1)), l LowCardinality(Nullable(String)), d Date, ip IPv4, INDEX i email TYPE set(0)) ENGINE = MergeTree ORDER BY ()
         INSERT INTO t (own, email, n, day, at, u, e, l) VALUES (1, 'mine', 1, 1, 1, generateUUIDv4(), 1, 'a'), (0, 'theirs', 1, 1, 1, generateUUIDv4(), 1, 'a')
         CREATE VIEW own AS SELECT * FROM t WHERE own",
    );
    let scopes = json!({"k": {"allowedTables": ["own"]}});
    let server = Setup::new().database(&database).scopes(scopes).http();
    let client = server.client_with("k");
    let tests = [
        "= 'abc'",
        "< 'abc'",
        "BETWEEN 'a' AND 'b'",
        "IN ('abc', 'd')",
        "LIKE 'a%'",
        "> 1e30",
        "!= now64(6)",
        "> toDateTime(0) + toInterval(1, toString('nanosecond'))",
        "= toUUID(toString(NULL))",
    ];
    for column in ["n", "day", "at", "u", "e", "l", "d", "ip"] {
        for test in tests {
            let [hidden, absent] = ["theirs", "nobody"].map(|email| {
                let reply = client.query(&format!(
                    "SELECT count() FROM own WHERE {column} {test} AND email = '{email}'"
                ));
                (reply.outcome().to_owned(), reply.json["rows"].clone())
            });
            assert_eq!(hidden, absent, "{column} {test}");
        }
    }
    let valid = "SELECT count() FROM own WHERE n = '1' AND day < '2026-01-01' AND at < now() AND e = 'a' AND ip = '0.0.0.0'";
    assert_eq!(client.query(valid)["rows"], json!([[1]]));
}

#[test]
fn a_view_that_would_fail_on_a_hidden_row_does_not_tell_which_row() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (own Bool, email String, raw String, INDEX i email TYPE set(0), INDEX j raw TYPE set(0)) ENGINE = MergeTree ORDER BY ()
         INSERT INTO t VALUES (1, 'mine', '1'), (0, 'theirs', 'x')
         CREATE VIEW computed AS SELECT email, toInt32(raw) AS n FROM t WHERE own
         CREATE VIEW declared (email String, n Int32) AS SELECT email, raw AS n FROM t WHERE own
         CREATE VIEW tested AS SELECT email, 1 AS n FROM t WHERE own AND toInt32(raw) > 0",
    );
    let views = ["computed", "declared", "tested"];
    let server =
        Setup::new().database(&database).scopes(json!({"k": {"allowedTables": views}})).http();
    for view in views {
        let [hidden, absent] = ["theirs", "nobody"].map(|email| {
            let sql = format!("SELECT count() FROM {view} WHERE n = 1 AND email = '{email}'");
            let reply = server.client_with("k").query(&sql);
            (reply.outcome().to_owned(), reply.json["rows"].clone())
        });
        assert_eq!(hidden, absent, "{view}");
        assert!(["ok", "query_failed"].contains(&&*hidden.0), "{view}: {hidden:?}");
    }
}

#[test]
fn a_view_that_leaves_rows_out_after_computing_does_not_tell_which_row_fails() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt8, email String, n UInt8) ENGINE = MergeTree ORDER BY id
         INSERT INTO t VALUES (1, 'mine', 1), (2, 'theirs', 0)
         CREATE VIEW having_it AS SELECT email FROM t GROUP BY email HAVING intDiv(10, sum(n)) > 0 AND min(id) = 1
         CREATE VIEW summed AS SELECT email, sum(intDiv(10, n)) AS q FROM t GROUP BY email HAVING min(id) = 1
         CREATE VIEW all_summed AS SELECT id, email, sum(intDiv(10, n)) AS q FROM t GROUP BY id, email
         CREATE VIEW joined AS SELECT email, q FROM all_summed JOIN (SELECT toUInt8(1) AS id) AS own USING id",
    );
    let views = ["having_it", "summed", "joined"];
    let server =
        Setup::new().database(&database).scopes(json!({"k": {"allowedTables": views}})).http();
    for view in views {
        let [hidden, absent] = ["theirs", "nobody"].map(|email| {
            server.client_with("k").query(&format!("SELECT * FROM {view} WHERE email = '{email}'"))
        });
        assert_eq!(hidden.outcome(), absent.outcome(), "{view}");
        assert!(["ok", "query_failed"].contains(&hidden.outcome()), "{}", hidden.text);
    }
}

#[test]
fn a_bad_argument_of_a_view_fails_whatever_the_hidden_rows_hold() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (email String, own Bool, name String, balance Decimal(9, 2), day String) ENGINE = MergeTree ORDER BY email
         INSERT INTO t VALUES ('mine', 1, 'ann', 1, '2020-01-01'), ('theirs', 0, 'bob', 1, '2020-01-01')
         CREATE VIEW by_like AS SELECT email FROM t WHERE own AND email >= {least:String} AND name LIKE {p:String}
         CREATE VIEW by_match AS WITH {p:String} AS wanted SELECT email FROM t WHERE own AND email >= {least:String} AND match(lower(name), wanted)
         CREATE VIEW by_balance AS SELECT email FROM t WHERE own AND email >= {least:String} AND balance >= {p:Int64}
         CREATE VIEW by_day AS SELECT email FROM t WHERE own AND email >= {least:String} AND toDate(day) < {p:Date} AND lower(name) != lower({least:String})
         CREATE VIEW by_set AS SELECT email FROM t WHERE own AND email >= {least:String} AND (empty({p:Array(UInt8)}) OR length(name) IN {p:Array(UInt8)})
         CREATE VIEW by_tenths AS SELECT email FROM t WHERE own AND email >= {least:String} AND balance >= {p:Decimal(9, 1)}
         CREATE VIEW by_field AS SELECT email FROM (SELECT *, CAST(tuple(balance), 'Tuple(own Decimal(9, 2))') AS price FROM t) WHERE own AND email >= {least:String} AND price.own >= {p:Int64}
         CREATE VIEW by_alias AS SELECT email, toDecimal32(length(name), 2) AS day FROM t WHERE own AND email >= {least:String} AND day >= {p:String}
         CREATE VIEW by_total AS SELECT sum(round(balance * {p:Decimal(9, 2)}, 2)) AS email FROM t WHERE email >= {least:String}
         CREATE VIEW by_rank AS SELECT email, balance * {p:Decimal(9, 2)} AS v FROM t WHERE email >= {least:String} ORDER BY v LIMIT 1
         CREATE VIEW by_rate AS SELECT email FROM t WHERE own AND email >= {least:String} GROUP BY email ORDER BY countIf(name = {p:String}) / count() LIMIT 9
         CREATE VIEW scaled AS SELECT sum(balance) * {p:UInt8} AS total FROM t WHERE own AND email >= {least:String} ORDER BY total
         CREATE TABLE other (email String, balance UUID) ENGINE = Memory
         CREATE VIEW joined AS SELECT t.email AS email FROM t LEFT JOIN other AS o ON t.email = o.email WHERE own AND t.email >= {least:String} AND t.balance >= {p:Int64}
         CREATE VIEW by_sum AS SELECT email FROM t WHERE own AND email >= {least:String} GROUP BY email HAVING sum(balance) >= {p:Decimal(9, 2)}
         CREATE VIEW by_product AS SELECT email FROM t WHERE own AND email >= {least:String} AND balance * {p:Int64} > 5
         CREATE VIEW by_fraction AS SELECT email FROM t WHERE own AND email >= {least:String} AND balance >= {p:Decimal(9, 8)}
         CREATE VIEW by_lambda AS SELECT email FROM t WHERE own AND email >= {least:String} AND arrayExists(x -> match(name, x), [{p:String}])
         CREATE VIEW by_scalar AS SELECT email FROM t WHERE own AND email >= {least:String} AND match(name, (SELECT {p:String}))",
    );
    let unchecked = [
        "by_product",
        "by_fraction",
        "by_lambda",
        "by_scalar",
        "by_field",
        "by_alias",
        "by_total",
        "by_rank",
    ];
    let views = [
        &[
            "by_like",
            "by_match",
            "by_balance",
            "by_day",
            "by_set",
            "by_tenths",
            "by_rate",
            "scaled",
            "joined",
            "by_sum",
        ][..],
        &unchecked,
    ]
    .concat();
    let server =
        Setup::new().database(&database).scopes(json!({"k": {"allowedTables": views}})).http();
    let read = |view: &str, least: &str, value: &str| {
        server
            .client_with("k")
            .query(&format!("SELECT email FROM {view}(least = '{least}', p = {value})"))
    };
    for (view, sound, bad) in [
        ("by_like", "'a%'", r"'a\\'"),
        ("by_match", "'^a'", "'('"),
        ("by_match", "'^a'", "if(rand() % 2, 'a', '(')"),
        ("by_match", "'^a'", "'a', (p = '(')"),
        ("by_match", "'^a'", "'a', p = '('"),
        ("by_tenths", "0.5", "99999999"),
        ("by_rate", "'ann'", "[1]"),
        ("joined", "1", "9000000000000000000"),
        ("by_sum", "0.5", "'x'"),
        ("by_set", "[3]", "['x']"),
        ("by_balance", "1", "9000000000000000000"),
        ("by_day", "'2026-01-01'", "'never'"),
    ] {
        let reply = read(view, "a", sound);
        assert_eq!(reply["rows"], json!([["mine"]]), "{view}: {}", reply.text);
        let [hidden, absent] = ["t", "z"].map(|least| read(view, least, bad));
        assert_eq!(hidden.outcome(), absent.outcome(), "{view}: {}", hidden.text);
        // An array is also a text, and 26.11 compares Decimals of two scales without overflow.
        let may_suit = view == "by_rate" || view == "by_tenths" && ENGINE.at_least(26, 11);
        assert!(may_suit || absent.outcome() != "ok", "{view}: {bad}");
    }
    let scaled =
        server.client_with("k").query("SELECT toUInt8(total) FROM scaled(least = 'a', p = 3)");
    assert_eq!(scaled["rows"], json!([[3]]), "{}", scaled.text);
    for view in unchecked {
        read(view, "a", "1").says("forbidden", "defined tool");
    }
}

#[test]
fn a_copy_keeps_no_trace_of_the_rows_that_its_view_drops() {
    let json = if ENGINE.at_least(25, 8) { "JSON" } else { "String" };
    let database = CLICKHOUSE.database_with(&format!(
        r#"CREATE TABLE t (own Bool, c LowCardinality(String), j {json}) ENGINE = Null
         CREATE TABLE in_memory AS t ENGINE = Memory
         CREATE TABLE on_disk AS t ENGINE = MergeTree ORDER BY ()
         CREATE MATERIALIZED VIEW a TO in_memory AS SELECT * FROM t WHERE own
         CREATE MATERIALIZED VIEW b TO on_disk AS SELECT * FROM t WHERE own
         INSERT INTO t SELECT number > 0, if(number > 0, 'mine', 'PLANTED'), if(number > 0, '{{"a": 1}}', '{{"PLANTED": 1}}') FROM numbers(5)"#
    ));
    let client = Setup::new()
        .database(&database)
        .stdio_scope(&json!({"allowedTables": ["in_memory", "on_disk"]}))
        .stdio();
    let reply = client.query("SELECT sum(throwIf(c LIKE 'P%')) FROM in_memory");
    assert_eq!(reply["rows"], json!([[0]]), "{}", reply.text);
    client
        .query("SELECT lowCardinalityKeys(c) FROM on_disk")
        .says("forbidden", "outside your scope");
    if ENGINE.at_least(25, 8) {
        assert_eq!(
            client.query("SELECT distinctJSONPaths(j) FROM on_disk")["rows"],
            json!([[["a"]]])
        );
    }
}

#[test]
fn nothing_measures_a_column_or_an_index_that_hidden_rows_have_shaped() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE persons ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 1 AS SELECT number AS id FROM numbers(9)
         CREATE TABLE patients ENGINE = Memory AS SELECT toUInt64(5) AS id
         CREATE VIEW even_patients AS SELECT id FROM persons WHERE id % 2 = 0 AND id IN (SELECT id FROM patients)",
    );
    let scope = json!({"allowedTables": ["persons", "even_patients"]});
    let client = Setup::new().database(&database).stdio_scope(&scope).stdio();
    let [hidden, absent] = [5, 7].map(|id| {
        client.call(
            "explain_query",
            json!({"query": format!("SELECT * FROM even_patients WHERE id = {id}")}),
        )
    });
    hidden.says("ok", "are not shown");
    assert_eq!(hidden.json, absent.json);
    for measure in ["byteSize(id)", "arrayReduce('estimateCompressionRatioIf', [id], [1])"] {
        client.query(&format!("SELECT {measure} FROM even_patients")).says("forbidden", "length()");
    }
    assert_eq!(client.query("SELECT max(byteSize(id)) FROM persons")["rows"], json!([[8]]));
}

#[test]
fn what_is_wholly_open_is_read_as_it_is() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE intake (id UInt64, n Nullable(UInt8)) ENGINE = Null
         CREATE TABLE kept AS intake ENGINE = MergeTree ORDER BY id
         CREATE MATERIALIZED VIEW keeper TO kept AS SELECT * FROM intake
         CREATE VIEW shares AS SELECT intDiv(id, {parts:UInt8}) AS share FROM kept WHERE toDate(id, {zone:String}) < today()
         INSERT INTO intake VALUES (6, 1)",
    );
    let client = Setup::new()
        .database(&database)
        .stdio_scope(&json!({"deniedTables": ["elsewhere.*"]}))
        .stdio();
    let reply = client.query("SELECT _part, n + 1 FROM kept");
    assert_eq!(reply["rows"], json!([["all_1_1_0", 2]]), "{}", reply.text);
    let reply = client.query("SELECT share FROM shares(parts = 2, zone = 'UTC')");
    assert_eq!((&reply["rows"], &reply["rows_read"]), (&json!([[3]]), &json!(1)), "{}", reply.text);
}

#[test]
fn the_old_object_type_shows_no_key_of_a_hidden_row() {
    // Later versions no longer have it.
    let engine = if ENGINE.is_full_server() { *ENGINE } else { Engine::V25_8 };
    let clickhouse = ClickHouse::allowing(engine, &["allow_experimental_object_type"]);
    clickhouse.run(
        r#"CREATE TABLE t (own Bool, doc Object('json')) ENGINE = MergeTree ORDER BY ()
         INSERT INTO t VALUES (1, '{"a": 1}'), (0, '{"PLANTED": 1}')
         CREATE VIEW own AS SELECT *, toJSONString(doc) AS text FROM t WHERE own
         CREATE VIEW own_if AS SELECT doc FROM t WHERE own AND {wanted:Bool}"#,
    );
    let setup = Setup::at(&clickhouse.url()).database("default");
    let client = setup.stdio_scope(&json!({"allowedTables": ["own", "own_if"]})).stdio();
    for sql in [
        "SELECT * FROM own",
        "SELECT toJSONString(doc) FROM own",
        "SELECT doc.PLANTED FROM own",
        "SELECT text FROM own",
        "SELECT * FROM own_if(wanted = true)",
    ] {
        client.query(sql).says("forbidden", "Object type");
    }
    assert_eq!(client.query("SELECT own FROM own")["rows"], json!([[true]]));
}
