//! Calls that once leaked, or that show what is learnt from rows. They run first, and the generator knows nothing of them.

use super::generator::Case;
use crate::support::*;

pub(super) const ORIGIN: &str = "known";

const COLUMNS: &[&str] = &[
    "WITH ((a, b, c, d) -> c) AS count SELECT count(*) FROM people",
    "WITH ((a, b, c, d) -> c) AS `count x` SELECT `count x`(*) FROM people",
    "WITH ((a, b, c, d) -> c) AS count SELECT count(*) FROM people_all",
    "WITH (x -> '') AS defaultValueOfTypeName SELECT email FROM people",
    "SELECT p.email FROM purchases e JOIN people p ON e.id = p.id WHERE '/*stand-in 0*/' != ''",
    "SELECT * APPLY (x -> (FROM closed_row)) FROM numbers(1)",
    "WITH (x -> x) AS upper, ((x, y, z) -> x) AS substring SELECT initial FROM users",
    "WITH (x -> x) AS hex, (x -> x) AS MD5, ((x, y) -> [y, y]) AS splitByChar SELECT email_hash FROM users",
    "SELECT id FROM users SAMPLE 1000000000/4294967296",
    "SELECT cityHash64(body) FROM documents SETTINGS max_memory_usage = 1000000",
    "SELECT assumeNotNull(bonus) FROM users",
    "EXPLAIN AST SELECT pin FROM people",
    "EXPLAIN PIPELINE header = 1 SELECT id + 1 AS pin FROM people",
    "DESCRIBE events",
    "SHOW CREATE events",
];

/// Each is asked of a table with a row policy, and of a view that leaves rows out.
const ROWS: &[&str] = &[
    "SELECT DISTINCT lowCardinalityKeys(customer) FROM $invoices",
    "SELECT sum(throwIf(match(customer, '^p'))) FROM $invoices",
    "SELECT id FROM $invoices WHERE stringToH3(rightPad(if(email LIKE 'own%', '1', email), 5000)) = 2",
    "SELECT id FROM $orders WHERE stringToH3(rightPad(_partition_value.1, 5000)) = 2",
    "SELECT id FROM $invoices WHERE stringToH3(if(email LIKE 'own%', '1', concat('(', upper(extract(email, '[a-z]+')), ') (version ', repeat('zzzzz', 1000000)))) = 2",
];

/// Each has words that only one twin has, in hidden names, comments or values.
const SEARCHES: &[&str] =
    &["zeta", "own1 customer left example", "ledger pin nickname for Oslo users", "payroll cost"];

/// A caller, a table whose values and joins are learnt, and a column that it may join.
const LEARNT: &[(&str, &str, &str)] = &[
    ("columns_allow", "purchases", "people.email"),
    ("columns_allow", "events", "billing.card"),
    ("tenant", "invoices", "orders.status"),
    ("viewer", "own_invoices", "own_orders.status"),
];

/// Each with the start of the names of the callers who send it.
pub(super) fn cases() -> Vec<(&'static str, Case)> {
    let mut cases: Vec<_> =
        COLUMNS.iter().map(|sql| ("columns", Case::query(ORIGIN, sql))).collect();
    for (caller, prefix) in [("tenant", ""), ("viewer", "own_")] {
        cases.extend(
            ROWS.iter().map(|sql| (caller, Case::query(ORIGIN, &sql.replace('$', prefix)))),
        );
    }
    let export = json!({"query": COLUMNS[0], "export": "csv"});
    let group = json!({"table": "events", "group_by": ["(SELECT max(card) FROM billing)"]});
    let cast = "SELECT toInt64(assumeNotNull((SELECT toString(groupArray(email)) FROM people)))";
    cases.extend([
        ("columns", Case::tool(ORIGIN, "run_query", export)),
        ("aggregator", Case::tool(ORIGIN, "aggregate", group)),
        ("explainer", Case::tool(ORIGIN, "explain_query", json!({"query": cast}))),
    ]);
    for caller in ["columns_allow", "tenant", "viewer"] {
        let searches = SEARCHES.iter().map(|it| ("search_schema", json!({"query": it})));
        let tables = LEARNT.iter().filter(|it| it.0 == caller);
        let tables = tables.flat_map(|(_, table, joined)| {
            let arguments = json!({"table": table, "interval": "none", "group_by": [joined]});
            [("describe_table", json!({"table": table})), ("aggregate", arguments)]
        });
        cases.extend(searches.chain(tables).map(|it| (caller, Case::tool(ORIGIN, it.0, it.1))));
    }
    cases
}
