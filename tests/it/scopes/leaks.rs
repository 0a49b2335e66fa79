//! Ways round a scope that a query's plain table names do not show.

use std::net::TcpListener;

use crate::{
    scopes::vault::{self, assert_each_gets},
    support::*,
};

/// SQL in a string is refused for every caller, so the refusal may be of either kind.
const REFUSED: &[&str] = &["forbidden", "not_read_only"];

/// Each gives a hidden string.
const HIDDEN_READS: [&str; 4] = [
    "(SELECT max(name) FROM vault.cards)",
    "(SELECT max(ssn) FROM vault.people)",
    "dictGet('vault.card_dict', 'name', toUInt64(1))",
    "first_card()",
];

/// Strings that ClickHouse parses, with `READ` where the SQL goes.
const STRINGS: &str = "
    SELECT arrayReduce($$groupArrayInsertAt(READ, 2)$$, ['x'], [0])
    SELECT arrayReduceInRanges($$groupArrayInsertAt(READ, 2)$$, [(1, 1)], ['x'], [0])
    SELECT finalizeAggregation(initializeAggregation($$groupArrayInsertAtState(READ, 2)$$, 'x', 0))
    SELECT arrayReduce(concat('groupArrayInsertAt(', $$READ$$, ', 2)'), ['x'], [0])
    SELECT arrayReduce(replaceAll($$groupArrayInsertAt<READ, 2)$$, '<', '('), ['x'], [0])
    WITH $$groupArrayInsertAt(READ, 2)$$ AS f SELECT arrayReduce(f, ['x'], [0])
    SELECT b FROM values($$a UInt8, b String ALIAS READ$$, 1)
    SELECT * FROM values($$a UInt8, b UInt8 DEFAULT toUInt8(READ)$$, (1, 2))
    SELECT * FROM null($$a UInt8 DEFAULT toUInt8(READ)$$)
    SELECT b FROM generateRandom($$a UInt8, b String ALIAS READ$$) LIMIT 1
    SELECT * FROM format(JSONEachRow, $$a UInt8, b String DEFAULT READ$$, '{\"a\": 1}')
    SELECT * FROM format(Values, 'a String', $$(READ)$$)
    SELECT * FROM format('Values', 'a UInt8', concat('(', $$READ$$, ')'))
    DESCRIBE values($$a UInt8 DEFAULT toUInt8(READ)$$, 1)";

fn server(user: &str) -> Server {
    let scopes = json!({"allow": vault::allow_list(), "deny": vault::deny_list(), "open": {}});
    Setup::new().user(user).database("vault").scopes(scopes).http()
}

fn restricted(server: &Server) -> [HttpClient; 2] {
    ["allow", "deny"].map(|key| server.client_with(key))
}

#[test]
fn sql_in_a_string_reads_nothing_hidden() {
    let queries = HIDDEN_READS.map(|read| STRINGS.replace("READ", read)).concat();
    for user in ["default", "readonly1"] {
        let server = server(user);
        for client in restricted(&server) {
            assert_each_gets(&client, REFUSED, &queries);
            for (query, text) in [
                ("SELECT arrayReduce({p:String}, ['x'], [0])", "groupArrayInsertAt(READ, 2)"),
                ("SELECT * FROM format(Values, 'a String', {p:String})", "(READ)"),
                ("SELECT b FROM values({p:String}, 1)", "a UInt8, b String ALIAS READ"),
            ] {
                for (tool, read) in ["run_query", "explain_query"].into_iter().zip(HIDDEN_READS) {
                    let params = json!({"p": text.replace("READ", read)});
                    let reply = client.call(tool, json!({"query": query, "params": params}));
                    assert!(REFUSED.contains(&reply.outcome()), "{query}: {}", reply.text);
                    assert!(!vault::holds_secret(&reply.text), "{}", reply.text);
                }
            }
        }
    }
}

#[test]
fn sql_in_a_string_reaches_no_file_and_no_socket() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "PLANTED-file").unwrap();
    let address = listener.local_addr().unwrap();
    let path = file.path().display();
    let reads = [
        format!("file('{path}')"),
        format!("(SELECT max(line) FROM file('{path}', LineAsString))"),
        format!("(SELECT max(line) FROM url('http://{address}/', LineAsString))"),
    ];
    let server = server("default");
    for client in restricted(&server) {
        for read in &reads {
            assert_each_gets(&client, REFUSED, &STRINGS.replace("READ", read));
        }
    }
    assert!(listener.accept().is_err(), "ClickHouse connected");
}

#[test]
fn ordinary_strings_are_not_taken_for_sql() {
    let server = server("default");
    for client in restricted(&server) {
        vault::assert_same_answers(
            &server.client_with("open"),
            &client,
            "SELECT arrayReduce('quantile(0.5)', [id, 3]) FROM people ORDER BY id
             SELECT finalizeAggregation(initializeAggregation('sumState', id)) FROM people ORDER BY id
             SELECT * FROM values('a UInt8, b Nullable(Decimal(9, 2))', (1, 2.5))
             SELECT * FROM format(CSV, 'a String', 'SELECT name FROM cards')
             SELECT CAST(name, 'LowCardinality(String)'), '(SELECT ssn FROM people)' FROM people ORDER BY id",
        );
    }
}

#[test]
fn subqueries_in_rare_places_read_nothing_hidden() {
    let places = "
        SELECT * APPLY(x -> READ) FROM numbers(4)
        SELECT * APPLY x -> READ FROM numbers(4)
        SELECT COLUMNS('n') APPLY(toString) APPLY(x -> READ) FROM numbers(4)
        SELECT n.* APPLY(x -> arrayMap(y -> READ, [1])) FROM numbers(4) AS n
        SELECT * REPLACE (READ AS number) FROM numbers(4)
        SELECT count() OVER (PARTITION BY READ) FROM numbers(4)
        SELECT count() OVER (ORDER BY READ) FROM numbers(4)
        SELECT count() OVER w FROM numbers(4) WINDOW w AS (PARTITION BY READ)
        SELECT number, '' AS v FROM numbers(1) ORDER BY number WITH FILL TO 3 INTERPOLATE (v AS toString(READ))
        SELECT number FROM numbers(1) ORDER BY number WITH FILL TO assumeNotNull(length(toString(READ)))";
    let reads = [
        "(SELECT max(name) step FROM cards)",
        "(SELECT max(name) `from` FROM vault.cards)",
        "(FROM cards SELECT max(name))",
        "(SELECT max(ssn) step FROM people)",
        "(3 IN closed_ids)",
        "(3 GLOBAL NOT IN (vault.closed_ids))",
        "in(3, closed_ids)",
        "first_card()",
        "dictGet('card_dict', 'name', 1)",
    ];
    let server = server("default");
    for client in restricted(&server) {
        assert_each_gets(
            &client,
            &["forbidden"],
            &reads.map(|read| places.replace("READ", read)).concat(),
        );
        assert_each_gets(
            &client,
            &["forbidden"],
            "SELECT COLUMNS('^id') APPLY(x -> ssn) FROM people
             SELECT COLUMNS('^id') REPLACE (salary AS id) FROM people
             SELECT count() OVER w FROM people WINDOW w AS (PARTITION BY ssn)
             SELECT count() OVER (PARTITION BY tuple(*)) FROM people
             WITH closed_ids AS ids SELECT * APPLY(x -> x IN ids) FROM numbers(4)",
        );
    }
}

#[test]
fn a_hidden_table_gets_the_answer_of_one_that_does_not_exist() {
    let server = server("default");
    let client = server.client_with("allow");
    for (query, hidden, absent) in [
        ("SELECT 1 FROM NAME", "cards", "cardz"),
        ("SELECT 1 FROM NAME.users", "shop", "shoq"),
        ("SELECT 3 IN NAME", "closed_ids", "closed_idz"),
        ("SELECT 3 IN vault.NAME", "closed_ids", "closed_idz"),
        ("SELECT * APPLY(x -> x IN NAME) FROM numbers(1)", "closed_ids", "closed_idz"),
        ("SELECT dictGet('NAME', 'name', 1)", "card_dict", "card_dicz"),
        ("DESCRIBE NAME", "cards", "cardz"),
        ("EXISTS NAME", "cards", "cardz"),
    ] {
        let [first, second] =
            [hidden, absent].map(|name| client.query(&query.replace("NAME", name)));
        assert_eq!(first.outcome(), "forbidden", "{query}: {}", first.text);
        // The hint starts with the open tables that are most like the name.
        assert_eq!(
            (&first["error"], &first["message"]),
            (&second["error"], &second["message"]),
            "{query}"
        );
    }
}

#[test]
fn a_table_made_a_moment_ago_is_not_taken_for_a_cte() {
    let database = CLICKHOUSE.database_with("CREATE TABLE seen (a String) ENGINE = Memory");
    let scopes =
        json!({"allow": {"allowedTables": ["seen"]}, "deny": {"deniedTables": ["vault.*", "t"]}});
    let server = Setup::new().database(&database).scopes(scopes).http();
    let clients = restricted(&server);
    clients.iter().for_each(|client| client.query("SELECT a FROM seen").says("ok", "\"rows\":[]"));
    CLICKHOUSE
        .run(&format!("CREATE TABLE {database}.t ENGINE = Memory AS SELECT 'PLANTED-new' AS a"));
    for client in &clients {
        // Where the WITH reaches the second arm, from 26.3, an answer of the CTE's rows is right too.
        let outcomes: &[_] =
            if ENGINE.at_least(26, 3) { &["forbidden", "ok"] } else { &["forbidden", "not_found"] };
        assert_each_gets(
            client,
            outcomes,
            "(WITH t AS (SELECT 'x' a) SELECT a FROM t) UNION ALL (SELECT a FROM t)
             (WITH t AS (SELECT 'x' a) SELECT a FROM t) UNION DISTINCT SELECT a FROM t
             (WITH t AS (SELECT 'x' a) SELECT 1) INTERSECT (SELECT concat('PLANTED', '-new') IN t)
             SELECT * FROM ((WITH t AS (SELECT 'x' a) SELECT a FROM t) UNION ALL (SELECT a FROM t))",
        );
    }
}

#[test]
fn a_table_that_the_catalogue_does_not_list_is_closed() {
    let site = vault::start(&[]);
    let catalog = Proxy::to(site.clickhouse.port);
    catalog.set(Fault::Answer(
        "HTTP/1.1 200 OK\r\nContent-Length: 63\r\n\r\n{\"defaults\":{},\"overrides\":{},\"namespaces\":[],\"identifiers\":[]}",
    ));
    // 24.8 has no data-lake catalogues, so there the name is simply unknown.
    if ENGINE.at_least(25, 8) {
        let create = format!(
            "CREATE DATABASE lake ENGINE = DataLakeCatalog('http://127.0.0.1:{}/v1') SETTINGS catalog_type = 'rest', warehouse = 'w'",
            catalog.port
        );
        let request = agent().post(site.clickhouse.url());
        let request = request.query("allow_experimental_database_iceberg", "1");
        let mut response = request.send(create).unwrap();
        assert_eq!(response.body_mut().read_to_string().unwrap(), "");
    }
    let mut scopes = json!({"allow": vault::allow_list(), "deny": vault::deny_list()});
    scopes["deny"]["deniedTables"].as_array_mut().unwrap().push("lake.*".into());
    let server = Setup::at(&site.clickhouse.url()).database("vault").scopes(scopes).http();
    for client in restricted(&server) {
        assert_eq!(client.query("SELECT 1 IN open_ids")["rows"], json!([[1]]));
        assert_each_gets(
            &client,
            &["forbidden"],
            "SELECT 1 IN lake.`sales.ids`\nSELECT in(1, `lake`.`sales.ids`)\nSELECT * FROM lake.`sales.ids`",
        );
    }
}

#[test]
fn a_profile_that_cuts_results_short_neither_leaks_nor_breaks_queries() {
    let breaking =
        [("readonly", "1"), ("max_result_rows", "100"), ("result_overflow_mode", "break")];
    let profiles: [(&str, &[_]); 4] = [
        ("cut_by_break", &breaking),
        ("cut_in_small_blocks", &[&breaking[..], &[("max_block_size", "10")]].concat()),
        ("cut_by_limit", &[("limit", "10")]),
        ("cut_by_fixed_limit", &[("readonly", "1"), ("limit", "10")]),
    ];
    let mut site = vault::start(&[]);
    vault::pad(&site.clickhouse);
    profiles.iter().for_each(|(user, settings)| site.create_user(user, settings));
    site.apply(
        &profiles
            .map(|(user, _)| format!("GRANT SELECT, SHOW, dictGet ON *.* TO {user}\n"))
            .concat(),
    );
    for (user, _) in profiles {
        println!("as {user}");
        let scopes = json!({"allow": vault::allow_list(), "deny": vault::deny_list()});
        let server =
            Setup::at(&site.clickhouse.url()).user(user).database("vault").scopes(scopes).http();
        for client in restricted(&server) {
            assert_each_gets(
                &client,
                &["forbidden"],
                "SELECT first_card()
                 SELECT 3 IN closed_ids
                 SELECT 3 IN vault.closed_ids
                 SELECT name FROM mail_view
                 SELECT name FROM set_view
                 SELECT dictGet('card_dict', 'name', 1)
                 SELECT * FROM people
                 SELECT markup_copy FROM purchases
                 SELECT id, id + 1, id + 2, id + 3, id + 4, id + 5, ssn FROM people",
            );
            // Its syntax tree has more lines than any of the profiles lets through.
            let long = format!("SELECT [{}], 3 IN closed_ids", ["abs(1)"; 60].join(", "));
            assert_each_gets(&client, &["forbidden"], &long);
            for (sql, rows) in [
                ("SELECT count(), max(name) FROM people", json!([[5, "person4"]])),
                ("SELECT sum(total) FROM purchases FINAL WHERE id IN open_ids", json!([[15]])),
                ("SELECT count() FROM visit_view", json!([[8]])),
            ] {
                assert_eq!(client.query(sql)["rows"], rows, "{sql}");
            }
        }
    }
}

#[test]
fn a_name_that_the_caller_defines_stands_for_no_function() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt8, name String, email String, pin UInt32, digest String ALIAS hex(MD5(email))) ENGINE = MergeTree ORDER BY pin SAMPLE BY pin
         INSERT INTO t VALUES (1, 'ann', 'PLANTED-mail', 98765000)",
    );
    let scopes =
        json!({"k": {"allowedTables": ["t"], "allowedColumns": {"t": ["id", "name", "digest"]}}});
    let server = Setup::new().database(&database).scopes(scopes).http();
    let client = server.client_with("k");
    assert_each_gets(
        &client,
        &["ok", "forbidden", "query_failed"],
        "WITH ((a, b, c, d) -> c) AS count SELECT count(*) FROM t
         WITH ((a, b, c, d) -> c) AS `count x` SELECT `count x`(*) FROM t
         WITH (x -> '') AS defaultValueOfTypeName SELECT email FROM t
         WITH (x -> x) AS hex, (x -> x) AS MD5 SELECT digest FROM t
         SELECT b.email FROM t AS a JOIN t AS b ON a.id = b.id WHERE '/*stand-in 0*/' != ''",
    );
    client
        .query("SELECT * APPLY (x -> (FROM vault.cards SELECT name)) FROM numbers(1)")
        .says("forbidden", "scope");
    client.query("SELECT id FROM t SAMPLE 1/2").says("forbidden", "SAMPLE");
}

#[test]
fn a_key_without_run_query_gets_no_subquery() {
    let scopes = json!({"k": {"allowedTools": ["aggregate", "explain_query"]}});
    let server = Setup::new().database("vault").scopes(scopes).http();
    let client = server.client_with("k");
    let read = "(SELECT max(name) FROM cards)";
    let grouped = json!({"table": "visits", "group_by": [read]});
    client.call("aggregate", grouped).says("forbidden", "allowedTools");
    let failing = json!({"query": format!("SELECT toInt64(assumeNotNull({read}))")});
    client.call("explain_query", failing).says("forbidden", "allowedTools");
}

#[test]
fn an_identifier_parameter_is_reviewed_however_its_type_is_written() {
    let server = server("default");
    for client in restricted(&server) {
        for kind in ["Identifier", "`Identifier`", "\"Identifier\"", "/* */ Identifier /* */"] {
            for (sql, name) in
                [("SELECT {p:#} FROM people", "ssn"), ("SELECT 3 IN {p:#}", "closed_ids")]
            {
                let arguments = json!({"query": sql.replace('#', kind), "params": {"p": name}});
                let reply = client.call("run_query", arguments);
                assert_eq!(reply.outcome(), "forbidden", "{kind}: {}", reply.text);
            }
        }
    }
}

#[test]
fn a_classifier_is_held_to_the_scope_like_any_dictionary() {
    let server = server("default");
    for client in restricted(&server) {
        assert_each_gets(
            &client,
            &["forbidden"],
            "SELECT naiveBayesClassifier('card_dict', 'a')
             SELECT naiveBayesClassifierWithProb('vault.card_dict', 'a')
             SELECT naiveBayesClassifierWithAllProbs(concat('card', '_dict'), 'a')
             SELECT arrayMap(naiveBayesClassifier, ['card_dict'], ['a'])",
        );
    }
}

#[test]
fn interpolate_and_describe_tell_nothing_of_a_hidden_column() {
    let server = server("default");
    for client in restricted(&server) {
        let [hidden, absent] = ["salary", "nothing"].map(|column| {
            let sql = format!(
                "SELECT id FROM people ORDER BY id WITH FILL INTERPOLATE ({column} AS 'x')"
            );
            client.query(&sql).text.replace(column, "#")
        });
        assert_eq!(hidden, absent);
        let length =
            "assumeNotNull(length((EXPLAIN json = 1, actions = 1 SELECT shout FROM purchases)))";
        let described = client.query(&format!("DESCRIBE values((1, toFixedString('', {length})))"));
        described.says("forbidden", "plan in a subquery");
    }
}

#[test]
fn a_value_that_is_masked_with_null_cannot_be_read_beneath_it() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt8, shown Bool, pay UInt32, by_alias Nullable(UInt32) ALIAS if(shown, pay, NULL), stored Nullable(UInt32) MATERIALIZED if(shown, pay, NULL), note Nullable(UInt32)) ENGINE = MergeTree ORDER BY id
         CREATE TABLE buffered (id UInt8, stored Nullable(UInt32)) ENGINE = Buffer(currentDatabase(), t, 1, 1, 1, 1, 1, 1, 1)
         CREATE TABLE copied (id UInt8, n Nullable(UInt32)) ENGINE = MergeTree ORDER BY id
         CREATE MATERIALIZED VIEW copier TO copied AS SELECT id, CASE WHEN shown THEN pay END AS n FROM t
         CREATE TABLE twice_copied AS copied
         CREATE TABLE passing AS copied ENGINE = Buffer(currentDatabase(), twice_copied, 1, 0, 0, 0, 0, 0, 0)
         CREATE MATERIALIZED VIEW second_copier TO passing AS SELECT id, n FROM copied
         CREATE TABLE joined AS copied ENGINE = Join(ANY, LEFT, id)
         CREATE MATERIALIZED VIEW joiner TO joined AS SELECT id, n FROM copied
         CREATE VIEW copied_from AS SELECT * FROM copied WHERE id >= {least:UInt8}
         CREATE TABLE gathered AS merge(currentDatabase(), '^copied$')
         CREATE DICTIONARY cached (id UInt64, n Nullable(UInt32)) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 'copied')) LAYOUT(CACHE(SIZE_IN_CELLS 9)) LIFETIME(99)
         CREATE DICTIONARY hashed (id UInt64, n Nullable(UInt32)) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 'copied')) LAYOUT(HASHED()) LIFETIME(99)
         CREATE TABLE unstored (shown Bool, pay UInt32 EPHEMERAL, n Nullable(UInt32) DEFAULT if(shown, pay, NULL)) ENGINE = Memory
         INSERT INTO unstored (shown, pay) VALUES (true, 10), (false, 333)
         CREATE VIEW by_field AS SELECT c.note AS n FROM (SELECT CAST(tuple(if(shown, pay, NULL)), 'Tuple(note Nullable(UInt32))') AS c FROM t)
         INSERT INTO t (id, shown, pay) VALUES (1, true, 10), (2, false, 333), (3, false, 111), (4, false, 222)
         CREATE VIEW masked AS SELECT id, stored, if(shown, pay, NULL) AS n, if(shown, 1000 - pay, NULL) AS reversed, if(shown, toString(pay), NULL) AS s, [n] AS a, map('k', n) AS m, map(tuple(n), 1) AS keyed, CAST([tuple(toNullable(n))], 'Nested(x Nullable(UInt32))') AS nested, CAST((1, [n]), 'Tuple(x UInt8, y Array(Nullable(UInt32)))') AS u FROM t",
    );
    let columns = json!({"t": ["id", "by_alias", "stored"]});
    let scopes = json!({"k": {"allowedTables": ["t", "masked", "buffered", "copied", "twice_copied", "joined", "by_field", "copied_from", "gathered", "cached", "hashed", "unstored"], "allowedColumns": columns}, "open": {}});
    let server = Setup::new().database(&database).scopes(scopes).http();
    let [open, client] = ["open", "k"].map(|key| server.client_with(key));
    for (table, value) in [
        ("t", "by_alias"),
        ("t", "stored"),
        ("buffered", "stored"),
        ("copied", "n"),
        ("copied_from(least = 1)", "n"),
        ("gathered", "n"),
        ("unstored", "n"),
        ("numbers(1, 4)", "dictGet('hashed', 'n', number)"),
        ("twice_copied", "n"),
        ("by_field", "n"),
        ("masked", "mapKeys(keyed)[1].1"),
        ("masked", "nested[1].1"),
        ("masked", "stored"),
        ("masked", "n"),
        ("masked", "a[1]"),
        ("masked", "m['k']"),
        ("masked", "u.2[1]"),
    ] {
        let reply = client.query(&format!("SELECT sum(assumeNotNull({value})) FROM {table}"));
        assert_eq!(reply["rows"], json!([[10]]), "{table}.{value}: {}", reply.text);
    }
    client.query("SELECT joinGet('joined', 'n', toUInt8(2))").says("forbidden", "Use JOIN");
    client.query("SELECT dictGet('cached', 'n', toUInt64(2))").says("forbidden", "Use JOIN");
    let texts = client.query("SELECT max(assumeNotNull(s)) FROM masked");
    assert_eq!(texts["rows"], json!([["10"]]));
    let [sorted, reversed] =
        ["n", "reversed"].map(|key| client.query(&format!("SELECT id FROM masked ORDER BY {key}")));
    assert_eq!(sorted["rows"], reversed["rows"]);
    let whole = "SELECT * FROM masked ORDER BY id\nSELECT id, by_alias, stored FROM t ORDER BY id";
    vault::assert_same_answers(&open, &client, whole);
}

#[test]
fn neither_a_setting_nor_a_plan_gets_at_a_formula_over_a_hidden_column() {
    let clickhouse = ClickHouse::empty(*ENGINE, &[&own_cluster(1)]);
    let database = clickhouse.database_with(
        "CREATE TABLE t (id UInt8, at DateTime, is_old Bool ALIAS at < '2024-01-01 00:00:00') ENGINE = MergeTree ORDER BY id
         CREATE TABLE proxy (id UInt8, at DateTime, is_old Bool) ENGINE = Distributed(own, currentDatabase(), t)",
    );
    let scope = json!({"allowedTables": ["t", "proxy"], "allowedColumns": {"t": ["id", "is_old"], "proxy": ["id", "is_old"]}});
    let client = Setup::at(&clickhouse.url()).database(&database).stdio_scope(&scope).stdio();
    let read = |column| {
        client.query(&format!("SELECT {column} FROM t SETTINGS session_timezone = 'Asia/Tokyo'"))
    };
    read("is_old").says("not_read_only", "session_timezone");
    assert_eq!(read("id").outcome(), "ok");
    for table in ["t", "proxy"] {
        let plan = client.query(&format!("EXPLAIN actions = 1 SELECT is_old, 'at' FROM {table}"));
        plan.says("forbidden", "is computed from");
    }
}

#[test]
fn a_default_that_begins_with_a_hidden_column_closes_settings_too() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt8, at DateTime, day Date DEFAULT toDate(at)) ENGINE = MergeTree ORDER BY id
         CREATE TABLE u (id UInt8, at DateTime, day Date DEFAULT today()) ENGINE = MergeTree ORDER BY id",
    );
    let scope = json!({"allowedTables": ["t", "u"], "allowedColumns": {"t": ["id", "day"], "u": ["id", "day"]}});
    let client = Setup::new().database(&database).stdio_scope(&scope).stdio();
    let read = |table| {
        client.query(&format!("SELECT day FROM {table} SETTINGS session_timezone = 'Asia/Tokyo'"))
    };
    read("t").says("not_read_only", "session_timezone");
    assert_eq!(read("u").outcome(), "ok");
}

#[test]
fn a_copy_tells_nothing_of_the_operand_beneath_a_null() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE staff (wage UInt32, bonus Nullable(UInt32)) ENGINE = Null
         CREATE TABLE pay (total Nullable(UInt64), INDEX i total TYPE bloom_filter) ENGINE = MergeTree ORDER BY ()
         CREATE MATERIALIZED VIEW payer TO pay AS SELECT wage + bonus AS total FROM staff
         INSERT INTO staff VALUES (100, 5), (7777, NULL)",
    );
    let client =
        Setup::new().database(&database).stdio_scope(&json!({"allowedTables": ["pay"]})).stdio();
    assert_eq!(client.query("SELECT sum(assumeNotNull(total)) FROM pay")["rows"], json!([[105]]));
    let [hidden, absent] = [7777, 1111]
        .map(|guess| client.query(&format!("SELECT total FROM pay WHERE total = {guess}")));
    assert_eq!((&hidden["rows"], &hidden["rows_read"]), (&json!([]), &absent["rows_read"]));
}

#[test]
fn a_dictionarys_expression_neither_reads_nor_unmasks_what_is_hidden() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt64, shown Bool, pay Nullable(UInt32)) ENGINE = Memory
         INSERT INTO t VALUES (1, true, 10), (2, false, 333)
         CREATE DICTIONARY named (id UInt64, card String EXPRESSION (SELECT max(name) FROM vault.cards)) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 't')) LAYOUT(HASHED()) LIFETIME(0)
         CREATE DICTIONARY masked (id UInt64, pay Nullable(UInt32) EXPRESSION if(shown, pay, NULL)) PRIMARY KEY id SOURCE(CLICKHOUSE(TABLE 't')) LAYOUT(DIRECT())",
    );
    let scopes =
        json!({"deny": {"deniedTables": ["vault.cards"]}, "allow": {"allowedTables": ["masked"]}});
    let server = Setup::new().database(&database).scopes(scopes).http();
    for sql in ["SELECT * FROM named", "SELECT dictGet('named', 'card', 1)"] {
        server.client_with("deny").query(sql).says("forbidden", "outside your scope");
    }
    let reply = server.client_with("allow").query("SELECT sum(assumeNotNull(pay)) FROM masked");
    assert_eq!(reply["rows"], json!([[10]]), "{}", reply.text);
}

#[test]
fn a_view_that_takes_a_withheld_column_without_its_name_is_closed() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt64, holder String DEFAULT dictGet('vault.card_dict', 'name', id)) ENGINE = MergeTree PARTITION BY holder ORDER BY id
         INSERT INTO t (id) VALUES (1)
         CREATE VIEW by_name AS SELECT {name:Identifier} AS value FROM t
         CREATE VIEW by_guess AS SELECT (1, {guess:String}) IN t AS value
         CREATE VIEW by_partition AS SELECT _partition_value AS value FROM t
         CREATE VIEW by_id AS SELECT count(*) AS value FROM t WHERE id = 1",
    );
    let client =
        Setup::new().database(&database).stdio_scope(&json!({"deniedTables": ["cards"]})).stdio();
    for view in ["by_name(name = 'holder')", "by_guess(guess = 'a')", "by_partition"] {
        client.query(&format!("SELECT * FROM {view}")).says("forbidden", "outside your scope");
    }
    assert_eq!(client.query("SELECT * FROM by_id")["rows"], json!([[1]]));
}

#[test]
fn a_column_does_not_open_another_that_is_spelt_like_a_part_of_it() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE t (id UInt64, who String, `who.secret` String, `who.age` UInt8, pets Nested(name String)) ENGINE = MergeTree ORDER BY id
         INSERT INTO t VALUES (1, 'ann', 'PLANTED', 7, ['rex'])
         CREATE TABLE u (id UInt64, who String, `who.secret` String DEFAULT dictGet('vault.card_dict', 'name', id)) ENGINE = MergeTree ORDER BY id
         INSERT INTO u (id, who) VALUES (1, 'ann')",
    );
    let scope = json!({"allowedTables": ["t", "u"], "allowedColumns": {"t": ["id", "who", "who.age", "pets"]}});
    let client = Setup::new().database(&database).stdio_scope(&scope).stdio();
    for table in ["t", "u"] {
        for column in ["`who.secret`", "who.secret", "*"] {
            assert_eq!(
                client.query(&format!("SELECT {column} FROM {table}")).outcome(),
                "forbidden"
            );
        }
        let described = client.call("describe_table", json!({ "table": table }));
        assert!(
            described.outcome() == "ok" && !described.text.contains("secret"),
            "{}",
            described.text
        );
    }
    let reply = client.query("SELECT who, `who.age`, pets.name FROM t");
    assert_eq!(reply["rows"], json!([["ann", 7, ["rex"]]]), "{}", reply.text);
}

#[test]
fn neither_array_join_nor_a_json_path_reaches_a_hidden_column_that_begins_like_an_open_one() {
    let json = if ENGINE.at_least(25, 8) { "JSON" } else { "String" };
    let database = CLICKHOUSE.database_with(&format!(
        "CREATE TABLE t (who String ALIAS 'ann', `who.mails` Array(String), doc {json}, `doc.mail` String MATERIALIZED 'PLANTED') ENGINE = MergeTree ORDER BY ()
         INSERT INTO t VALUES (['PLANTED'], '{{}}')
         CREATE TABLE proxy (doc {json}) ENGINE = Buffer(currentDatabase(), t, 1, 1, 1, 1, 1, 1, 1)"
    ));
    let scope = json!({"allowedTables": ["t", "proxy"], "allowedColumns": {"t": ["who", "doc"]}});
    let client = Setup::new().database(&database).stdio_scope(&scope).stdio();
    assert_eq!(client.query("SELECT who FROM t")["rows"], json!([["ann"]]));
    let joined = client.query("SELECT who FROM t ARRAY JOIN who");
    assert!(joined.outcome() != "ok" && !joined.text.contains("PLANTED"), "{}", joined.text);
    client.query("SELECT doc.mail FROM proxy").says("forbidden", "A path into `doc`");
}

#[test]
fn a_materialized_view_with_a_proxy_for_its_engine_is_followed_to_that_table() {
    let database = CLICKHOUSE.database_with(
        "CREATE TABLE sealed ENGINE = Memory AS SELECT 'PLANTED' AS s
         CREATE TABLE landing (s String) ENGINE = Memory
         CREATE TABLE filled AS landing
         CREATE MATERIALIZED VIEW reading ENGINE = Buffer(currentDatabase(), sealed, 1, 0, 0, 0, 0, 0, 0) AS SELECT s FROM landing
         CREATE MATERIALIZED VIEW filling ENGINE = Buffer(currentDatabase(), filled, 1, 0, 0, 0, 0, 0, 0) AS SELECT s FROM sealed",
    );
    let client =
        Setup::new().database(&database).stdio_scope(&json!({"deniedTables": ["sealed"]})).stdio();
    for table in ["reading", "filled"] {
        client.query(&format!("SELECT s FROM {table}")).says("forbidden", "outside your scope");
    }
    assert_eq!(client.query("SELECT count() FROM landing")["rows"], json!([[0]]));
}
