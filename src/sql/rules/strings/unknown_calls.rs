//! In SQL that a string holds, tells calls of unknown functions from the other names that can stand before a bracket.

use std::collections::HashSet;

use crate::sql::{
    lexer::TokenKind, params::placeholder_at, rules::calls::FunctionCall, tokens::Tokens,
    vocabulary,
};

/// Taken for keywords wherever they stand: they open an expression, or follow a name that may look
/// like a keyword itself.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "SELECT", "WITH", "FROM", "WHERE", "DISTINCT", "ALL", "NOT", "CASE", "INTERVAL", "BOTH",
    "LEADING", "TRAILING", "EXPLAIN", "DESCRIBE", "DESC", "PREWHERE", "JOIN", "ON", "USING", "AS", "AND", "OR", "IN",
];

/// Words that an operand follows.
#[rustfmt::skip]
const BEFORE_OPERAND: &[&str] = &[
    "SELECT", "WITH", "DISTINCT", "WHERE", "PREWHERE", "HAVING", "QUALIFY", "BY", "ON", "AND", "OR",
    "NOT", "IN", "LIKE", "ILIKE", "BETWEEN", "CASE", "WHEN", "THEN", "ELSE", "JOIN", "LIMIT", "APPLY",
];

/// Keywords that can come straight after one of [`BEFORE_OPERAND`] or a symbol, with what they follow.
const PAIRS: &[(&[&str], &[&str])] = &[
    (&["NOT"], &["LIKE", "ILIKE", "BETWEEN", "REGEXP"]),
    (&["CASE"], &["WHEN"]),
    (&["SELECT", "DISTINCT"], &["TOP"]),
    (&["BY"], &["ROLLUP", "CUBE"]),
    (&["("], &["VALUES"]),
    (&["=", "==", "!=", "<>", "<", "<=", ">", ">="], &["ANY", "SOME"]),
];

/// The names in `calls` that are functions, and not built-in ones.
pub(in crate::sql) fn functions<'c>(
    tokens: &Tokens,
    calls: &'c [FunctionCall],
) -> impl Iterator<Item = &'c str> {
    let others: HashSet<_> = type_names(tokens).collect();
    let unknown = calls.iter().filter(move |call| {
        !others.contains(&call.token)
            && !is_built_in(tokens, call)
            && !is_keyword(tokens, call.token)
    });
    unknown.map(|call| &*call.name)
}

fn is_built_in(tokens: &Tokens, call: &FunctionCall) -> bool {
    let name = &*call.name;
    let open = call.token + 1;
    if tokens.is(open, "(") && tokens.is_any(call.token, vocabulary::SYNTAX_FUNCTIONS) {
        return true;
    }
    // The parser reads `f(DISTINCT x)` as `fDistinct(x)`, and `f(x) FILTER (...)` as `fIf(x, ...)`.
    let arguments = if tokens.is(tokens.after(open), "(") { tokens.after(open) } else { open };
    let after = tokens.after(arguments);
    let is_distinct =
        tokens.is(arguments + 1, "DISTINCT") && !tokens.is_any(arguments + 2, &[",", ")"]);
    let is_filtered = tokens.is(after, "FILTER") && tokens.is(after + 1, "(");
    if tokens.is(open, "(") && (is_distinct || is_filtered) {
        return vocabulary::is_aggregate(name);
    }
    matches!(name, "lambda" | "untuple") || vocabulary::is_function(name)
}

/// A user's function may be called `step` or `filter`, so the word alone does not decide.
fn is_keyword(tokens: &Tokens, at: usize) -> bool {
    if tokens.kind(at) != Some(TokenKind::Word) || !vocabulary::is_keyword(tokens.text(at)) {
        return false;
    } else if at == 0 || tokens.is_any(at, RESERVED) || ends_projection(tokens, at) {
        return true;
    }
    let before = at - 1;
    let wants_operand = match tokens.kind(before) {
        Some(TokenKind::Open | TokenKind::Dot) => true,
        Some(TokenKind::Symbol) if tokens.is(before, "*") => is_product(tokens, before),
        Some(TokenKind::Symbol) => true,
        _ => tokens.is_any(before, BEFORE_OPERAND) && !tokens.follows(before, &["AS", "."]),
    };
    !wants_operand
        || PAIRS
            .iter()
            .any(|(first, second)| tokens.is_any(before, first) && tokens.is_any(at, second))
}

/// Whether the word at `at` begins a clause, and was listed as a call for following an alias `apply`.
fn ends_projection(tokens: &Tokens, at: usize) -> bool {
    let clauses =
        ["GROUP", "HAVING", "ORDER", "LIMIT", "OFFSET", "SETTINGS", "UNION", "EXCEPT", "INTERSECT"];
    tokens.follows(at, &["APPLY"]) && tokens.is_any(at, &clauses)
}

/// Whether the star at `at` multiplies, rather than standing for columns.
fn is_product(tokens: &Tokens, at: usize) -> bool {
    !tokens.is_any(at + 1, &["APPLY", "EXCEPT", "REPLACE"])
        || !tokens.follows(at, &["SELECT", "DISTINCT", "ALL", "BY", ",", ".", "("])
            && !tokens.follows(at.saturating_sub(1), &["TOP"])
}

/// The type names in `x::T(...)`, `CAST(x AS T(...))` and `{p:T(...)}`.
fn type_names(tokens: &Tokens) -> impl Iterator<Item = usize> {
    let mut type_end = 0;
    (0..tokens.len()).filter(move |&at| {
        if !tokens.is(at + 1, "(") || !vocabulary::is_type(tokens.text(at)) {
            return false;
        }
        let in_placeholder = at.checked_sub(3).and_then(|open| placeholder_at(tokens, open));
        if tokens.follows(at, &["::", "AS", "NATIONAL"]) || in_placeholder.is_some() {
            type_end = type_end.max(tokens.after(at + 1));
        }
        at < type_end
    })
}

#[cfg(test)]
mod tests {
    use crate::sql::{rules::calls::function_calls, tokens::Tokens};

    fn unknown_call(sql: &str) -> Option<String> {
        let tokens = Tokens::new(sql).unwrap();
        super::functions(&tokens, &function_calls(&tokens)).next().map(str::to_owned)
    }

    #[test]
    fn syntax_and_built_in_functions_pass() {
        for sql in [
            "SELECT COUNT(*), sumIf(a, b), uniqArrayIfOrNull(a, b), sumSimpleState(a), `plus`(1, 2)",
            "SELECT count(DISTINCT a), sum(a) FILTER (WHERE (b)) OVER (PARTITION BY (c) ORDER BY (d))",
            "SELECT DISTINCT ON (a) (b) FROM (SELECT (1)) WHERE (a) AND (b) OR NOT (c) NOT IN (1) LIMIT (1)",
            "SELECT CASE (a) WHEN (1) THEN (2) ELSE (3) END, CASE WHEN (a) THEN 1 END, INTERVAL (1) DAY",
            "SELECT a::Nullable(Decimal(9, 2)), CAST(a AS Tuple(b Array(String))), {p:Map(String, Array(UInt8))}",
            "SELECT CAST(a AS AggregateFunction(quantile(0.5), UInt8)), CAST(a AS CHAR VARYING(3))",
            "SELECT grouping(a), EXISTS (SELECT 1), COLUMNS('a') APPLY(sum) EXCEPT (b), untuple(t) GROUP BY ROLLUP(a)",
            "SELECT * EXCEPT (a) REPLACE (1 AS b) APPLY toString, t.* APPLY(x -> x) GROUP BY GROUPING SETS ((a))",
            "SELECT DATE_ADD(DAY, 1, d), TRIM(BOTH (' ') FROM (s)), a = ANY (SELECT 1), a > ALL (SELECT 1)",
            "SELECT a ORDER BY a WITH FILL FROM (1) TO (9) STEP (2) INTERPOLATE (b AS (b))",
            "SELECT arrayMap(toString, a), arrayPartialSort(n, a), 1 apply FROM t UNION ALL (SELECT 1 apply LIMIT 1)",
        ] {
            assert_eq!(unknown_call(sql), None, "{sql}");
        }
    }

    #[test]
    fn other_functions_are_found_under_any_name() {
        for name in ["mine", "step", "filter", "Nullable", "lengthIf", "TOSTRING", "numbers", "top"]
        {
            for sql in [
                "SELECT 1, #(1)",
                "SELECT 2 * #(1)",
                "SELECT 1 WHERE a AND #(1)",
                "SELECT `#`(1)",
                "SELECT * APPLY #",
                "SELECT * APPLY(#)",
                "SELECT * APPLY(x -> #(x))",
                "SELECT arrayMap(#, [1])",
                "SELECT CAST(#(1) AS Array(UInt8))",
                "SELECT 1 AS as FROM (SELECT 1 + #(1))",
            ] {
                let sql = sql.replace('#', name);
                assert_eq!(unknown_call(&sql).as_deref(), Some(name), "{sql}");
            }
        }
        assert!(unknown_call("SELECT length(DISTINCT a)").is_some());
        assert!(unknown_call("SELECT length(a) FILTER (WHERE b)").is_some());
    }
}
