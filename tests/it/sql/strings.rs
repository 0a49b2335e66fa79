//! Strings that ClickHouse runs as SQL: ordinary ones work, and no spelling hides the others.

use crate::support::*;

#[test]
fn ordinary_strings_work() {
    let client = Setup::new().stdio();
    let params = json!({"f": "quantile(0.5)", "s": "a UInt8", "rows": "(2)", "seed": 1});
    for sql in [
        "SELECT arrayReduce('quantile(0.5)', [1, 2, 3])",
        "SELECT arrayReduce('quantile(1 / toFloat64(2))', [1, 2, 3])",
        "SELECT arrayReduce({f:String}, [1, 2, 3])",
        "SELECT arrayReduce(('sum' AS f), [2])",
        "WITH 'sum' AS f SELECT arrayReduce(f, [1]) + arrayReduce(f, [1])",
        "WITH {f:String} AS f SELECT arrayReduce(f, [2])",
        "SELECT finalizeAggregation(initializeAggregation('sumState', 2))",
        "SELECT * FROM values('a UInt8', 2)",
        "SELECT * FROM values({s:String}, 2)",
        "SELECT count() FROM values('x', 'y')",
        "SELECT count() FROM values('the default isn''t set', '(SELECT 1)')",
        "SELECT count() FROM values(('a', 1), ('b', 2))",
        "SELECT count() FROM values(toDate(1), toDate(2))",
        "WITH today() AS d SELECT count() FROM values(d, d + 1)",
        "SELECT `in` FROM values('from Nullable(String), in UInt8', ('a', 2))",
        "SELECT b FROM values('a UInt8, b UInt8 ALIAS a + abs(a IN (1, 5))', 1)",
        "SELECT count() + 2 FROM null('a Array(UInt8)')",
        "SELECT count() FROM (SELECT * FROM generateRandom(generateRandomStructure(1, 1), {seed:UInt8}) LIMIT 2)",
        "SELECT a FROM format(JSONEachRow, '{\"a\": 2, \"b\": \"(SELECT 1)\"}')",
        "SELECT a FROM format(JSONEachRow, concat('{\"a\":', '2}'))",
        "SELECT b FROM format(CSV, 'a String, b UInt8 DEFAULT 2', '(SELECT 1),')",
        "SELECT length(a) FROM format(Values, 'a String', $$('xy')$$)",
        "SELECT a FROM format(Values, 'a UInt8, b String', $$(1 + 1, 'SELECT file()');$$)",
        "SELECT * FROM format(Values, {s:String}, {rows:String})",
        "SELECT a FROM format('{\"a\": 2}')",
        "SELECT length(format('{}{}', a, a)) FROM (SELECT 1, format('{}{}', '', toString(number)) AS a FROM numbers(1))",
        "SELECT 2 FROM numbers(1) ORDER BY 1, format('{} {}', toString(number), 'a')",
        "SELECT length(JSONExtract('[\"a\", \"b\"]', 'Array(String)'))",
        "SELECT CAST('2', toTypeName(1))",
        "SELECT count(DISTINCT number) FROM numbers(2) SETTINGS count_distinct_implementation = 'uniq'",
    ] {
        let reply = client.call("run_query", json!({"query": sql, "params": params}));
        assert_eq!(reply["rows"][0][0].as_f64(), Some(2.0), "{sql}: {}", reply.text);
    }
}

#[test]
fn what_reads_or_reaches_out_is_refused_in_every_position_and_spelling() {
    let client = Setup::new().stdio();
    let refused = |sql: String, text: &str| {
        let reply = client
            .call("run_query", json!({"query": sql, "params": {"p": text, "f": "arrayReduce"}}));
        assert_eq!(reply.outcome(), "not_read_only", "{sql} with {text}: {}", reply.text);
    };
    for expression in [
        "(SELECT max(card) FROM shop.billing)",
        "1 IN shop.billing",
        "1 IN (billing)",
        "notIn(1, billing)",
        "`in`(1, billing)",
        "dictGet('shop.lookup', 'card', 1)",
        "joinGet('shop.lookup', 'card', 1)",
        "`fi\\x6ce`('none')",
        "arrayMap(file, ['none'])",
        "getMacro('shard')",
        "some_user_function(1)",
        "concat($ $'$ $, file(p), $-$'$-$)",
        "{f:Identifier}(1)",
        "arrayReduce('quantile((SELECT 1))', [1])",
    ] {
        for (template, text) in [
            ("SELECT arrayReduce(@, [1])", "quantile(1 + #)"),
            ("SELECT {f:Identifier}(@, [1])", "/*(1 + # /**/)"),
            ("SELECT b FROM values(@, 1)", "a UInt8, b String ALIAS #"),
            ("WITH x -> x AS f SELECT b FROM values(f(@), 1)", "a UInt8, b String ALIAS #"),
            ("SELECT b FROM values(*, +@, 1)", "a UInt8, b String ALIAS #"),
            ("SELECT * FROM format(CSV, @, '1')", "a String default(#)"),
            (
                "SELECT * FROM numbers(1) a JOIN numbers(1) b ON INTERVAL limit DAY, format(Values, 'a String', @)",
                "(#)",
            ),
            ("WITH 'Values' AS CSV SELECT * FROM format(CSV, 'a String', @)", "(1), (#)"),
            ("DESC format(@)", " (1), (#)"),
        ] {
            let text = &text.replace('#', expression);
            let hex = hex::encode(text);
            for spelling in [
                format!("$t${text}$t$"),
                format!("x'{hex}'"),
                format!(
                    "('\\x{}{}')",
                    &hex[..2],
                    text[1..].replace('\\', "\\\\").replace('\'', "''")
                ),
                "{p:String}".into(),
            ] {
                refused(template.replace('@', &spelling), text);
            }
            refused(
                format!(
                    "WITH {{p:String}} AS v SELECT 1 FROM ({})",
                    template.replace('@', "v").replace("DESC", "SELECT 1 FROM")
                ),
                text,
            );
        }
    }
}

#[test]
fn a_value_that_cannot_be_known_is_refused_with_the_next_step() {
    let client = Setup::new().stdio();
    for sql in [
        "SELECT arrayReduce(concat('su', 'm'), [1])",
        "SELECT arrayReduce(untuple(('sum', [1])))",
        "WITH 'sum' AS f SELECT (SELECT arrayReduce(f, [1]), 'su' || 'm' f)",
        "WITH 'sum' AS f SELECT (SELECT arrayReduce(f, [1]) FROM values('a UInt8, f String ALIAS ''max''', 1))",
        "SELECT * APPLY structureToProtobufSchema FROM (SELECT 'a UInt8')",
        "SELECT arrayMap(structureToProtobufSchema, ['a UInt8'])",
        "SELECT * FROM format(CSV, untuple(('a UInt8', '1')))",
        "SELECT * FROM format(untuple(('CSV', 'a UInt8')), '1')",
        "SELECT * FROM format(*, 'CSV', 'a UInt8', '1')",
        "WITH ('a UInt8', '1')::Tuple(a String, b String) AS t SELECT * FROM format(CSV, t.*)",
        "WITH x -> 'a ' || x AS generateRandomStructure SELECT * FROM null(generateRandomStructure('UInt8'))",
        "SELECT * FROM null(concat('a ', 'UInt8'))",
        "SELECT * FROM format(concat('Val', 'ues'), 'a UInt8', concat('(', '1)'))",
    ] {
        let reply = client.query(sql);
        reply.says("not_read_only", "cannot be checked");
        assert!(reply["hint"].to_string().contains("plain string"));
    }
}
