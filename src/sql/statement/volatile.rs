//! Finds statements whose answer is a moving value, so that a kept one would be wrong at once.

use crate::sql::{
    Request,
    targets::{NamePart, Route, Target},
    tree::{Applied, Expr, Select, Transformer, WithItem, visit::Visit},
    vocabulary::listed,
};

/// How the names of functions begin, in lower case, that give something else each time.
#[rustfmt::skip]
const CHANGING: &[&str] = &[
    "arraypartialshuffle", "arrayrandomsample", "arrayshuffle", "canonicalrand", "current_query_id",
    "currentqueryid", "filesystem", "fuzz", "generaterandom", "generateserialid",
    "generatesnowflakeid", "generateulid", "generateuuid", "initial_query_", "initialquery",
    "query_id", "queryid", "rand", "uptime", "zookeepersessionuptime",
];

#[rustfmt::skip]
const CLOCKS: &[&str] = &[
    "curdate", "now", "now64", "nowInBlock", "nowInBlock64", "today", "UTCTimestamp",
    "UTC_timestamp", "yesterday",
];
/// These need no brackets.
const CLOCK_WORDS: &[&str] = &["current_date", "current_timestamp", "localtime", "localtimestamp"];

/// The system tables that change only with the schema or the version. Any other is taken as live.
#[rustfmt::skip]
const STEADY_SYSTEM_TABLES: &[&str] = &[
    "build_options", "collations", "columns", "contributors", "data_type_families", "databases",
    "formats", "functions", "keywords", "licenses", "numbers", "numbers_mt", "one", "settings",
    "table_engines", "table_functions", "tables", "time_zones", "zeros", "zeros_mt",
];

/// False for SQL that cannot be read, which will be refused anyway.
pub(crate) fn is_volatile(request: &Request, default_database: &str) -> bool {
    let Ok(statement) = request.parsed() else { return false };
    let tokens = statement.tokens();
    let has_word = |words| (0..tokens.len()).any(|at| tokens.is_any(at, words));
    if tokens.is(0, "SHOW") {
        return has_word(&["PROCESSLIST", "MERGES"]);
    }
    let called = statement.called_names();
    let has_clock = has_word(CLOCK_WORDS) || called.iter().any(|name| listed(CLOCKS, name));
    let shows_clock = || {
        let mut clocks = ShownClocks { is_found: false };
        clocks.tree(statement.tree());
        // A part that the grammar lacks could show it.
        clocks.is_found || !statement.tree().is_whole()
    };
    called.iter().any(|name| is_changing(name))
        || has_clock && shows_clock()
        || statement.targets(&request.params, default_database).iter().any(is_live)
}

fn is_changing(function: &str) -> bool {
    let name = function.to_ascii_lowercase();
    name == "uuid" || CHANGING.iter().any(|start| name.starts_with(start))
}

fn is_live(target: &Target) -> bool {
    let is_steady = |name: &str| STEADY_SYSTEM_TABLES.contains(&name);
    matches!(target.route, Route::Source | Route::Function)
        && matches!(&target.database, NamePart::Is(name) if name == "system")
        && !matches!(&target.table, NamePart::Is(name) if is_steady(name))
}

/// Looks for a clock whose time could be in the answer.
struct ShownClocks {
    is_found: bool,
}

impl Visit for ShownClocks {
    /// From a SELECT's WHERE on, a clock only chooses rows, and those age no faster than any others.
    fn select(&mut self, select: &Select) {
        for item in &select.with.items {
            match item {
                WithItem::Cte(cte) => self.query(&cte.query),
                WithItem::Expr(expr) => self.expr(expr),
            }
        }
        self.walk_from(select);
        self.exprs(&select.items);
        if select.prewhere.is_none() && select.filter.is_none() {
            self.walk_clauses(select);
        }
    }

    fn expr(&mut self, expr: &Expr) {
        self.is_found |= match expr {
            Expr::Call(call) => listed(CLOCKS, &call.name) || listed(CLOCK_WORDS, &call.name),
            Expr::Name(name) => name.single().is_some_and(|name| listed(CLOCK_WORDS, name)),
            // APPLY can call a clock by its name alone.
            Expr::Matcher(matcher) => matcher.transformers.iter().any(|transformer| {
                matches!(transformer, Transformer::Apply { function: Applied::Function { name, .. }, .. } if listed(CLOCKS, name))
            }),
            _ => false,
        };
        self.walk_expr(expr);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_counts_only_where_it_could_be_shown() {
        for (sql, expected) in [
            ("SELECT current_date", true),
            ("WITH today() AS d SELECT a FROM t WHERE b = d", true),
            ("SELECT a FROM (SELECT now() AS a) WHERE a > 0", true),
            ("SELECT a FROM t WHERE b > 0 UNION ALL SELECT now()", true),
            ("FROM t |> WHERE b > 0 |> SELECT now()", true),
            ("SELECT now() FROM t PIVOT (b FOR c)", true),
            ("SELECT a FROM merge('system', '^query_log')", true),
            ("SELECT a FROM t PREWHERE b > now() ORDER BY now() - b", false),
            ("SELECT a FROM t PIVOT (b FOR c)", false),
            ("SELECT name FROM system.tables", false),
            ("SHOW TABLES", false),
        ] {
            assert_eq!(is_volatile(&Request::plain(sql.into()).unwrap(), "d"), expected, "{sql}");
        }
    }
}
