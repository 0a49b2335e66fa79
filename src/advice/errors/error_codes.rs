//! The next step for each of ClickHouse's common errors, where the code alone tells it.

use crate::{clickhouse::code, note::Note};

pub(super) fn hint(code: u32, is_withheld: bool) -> Note {
    let plain = match code {
        code::SYNTAX_ERROR => {
            "Correct the query at that position. The mistake is often just before it: a missing comma, operator or keyword."
        }
        // UNKNOWN_AGGREGATE_FUNCTION
        code::UNKNOWN_FUNCTION | 63 => {
            "Use a function that this version of ClickHouse has. Most names are case-sensitive and in camelCase, such as toStartOfDay and countIf."
        }
        // NOT_AN_AGGREGATE
        215 => {
            "Add that column to GROUP BY, write GROUP BY ALL, or put it in an aggregate such as any()."
        }
        // ILLEGAL_AGGREGATION
        184 => {
            "Filter on an aggregate with HAVING, and aggregate one in an outer query. An alias replaces the column of its name everywhere, so rename any such as `sum(x) AS x`."
        }
        // ILLEGAL_TYPE_OF_ARGUMENT, ILLEGAL_COLUMN, TYPE_MISMATCH, CANNOT_CONVERT_TYPE, NO_COMMON_TYPE
        43 | 44 | 53 | 70 | 386 => {
            return Note::pointer(
                &["describe_table"],
                "See the columns' types with describe_table, and convert one side, as with toString(), toFloat64OrNull() or parseDateTimeBestEffortOrNull().",
            );
        }
        // TOO_MANY_ and TOO_FEW_ARGUMENTS_FOR_FUNCTION, NUMBER_OF_ARGUMENTS_DOESNT_MATCH
        34 | 35 | 42 => {
            "Give the function as many arguments as the message says. An aggregate's options have brackets of their own, as in quantile(0.9)(x)."
        }
        // CANNOT_PARSE_DATE, CANNOT_PARSE_DATETIME
        38 | 41 => {
            "Write a time as '2026-03-01 09:30:00' and a date as '2026-03-01', or read other spellings with parseDateTimeBestEffortOrNull()."
        }
        // CANNOT_PARSE_TEXT and its kin, for numbers, UUIDs, booleans and addresses
        6 | 27 | 32 | 72 | 376 | 467 | 675 | 676 => {
            "A text is not of the type that it is compared with or cast to. Correct it, or use a conversion that allows it, such as toInt64OrNull()."
        }
        // ILLEGAL_DIVISION
        153 => "Guard the divisor, as in `x / nullIf(y, 0)` or intDivOrZero(x, y).",
        // DECIMAL_OVERFLOW
        407 => "Widen the Decimal first, with toDecimal128(x, 2), or use toFloat64(x).",
        // CANNOT_INSERT_NULL_IN_ORDINARY_COLUMN
        349 => "Cast to a Nullable type, or replace the NULLs first with ifNull().",
        // INCORRECT_RESULT_OF_SCALAR_SUBQUERY
        125 => "Use IN with that subquery, or make it give one row with an aggregate or LIMIT 1.",
        // AMBIGUOUS_IDENTIFIER, AMBIGUOUS_COLUMN_NAME
        207 | 352 => "Put the table's name or alias before that column.",
        // CYCLIC_ALIASES, MULTIPLE_EXPRESSIONS_FOR_ALIAS
        174 | 179 => "Give each expression an alias of its own that no column has.",
        // ALIAS_REQUIRED
        206 => "Give each subquery and table function in the join an alias.",
        // INVALID_JOIN_ON_EXPRESSION
        403 => {
            "Join on at least one equality between the two sides, or use CROSS JOIN and move the condition to WHERE."
        }
        // UNSUPPORTED_METHOD
        1 | code::NOT_IMPLEMENTED => {
            "Write it another way. A subquery that uses the outer query's columns can become IN or a JOIN on a GROUP BY."
        }
        code::ILLEGAL_FINAL => "Remove FINAL: that table keeps no versions of a row.",
        // SAMPLING_NOT_SUPPORTED
        141 => "Remove SAMPLE. To take a share of the rows, filter on `cityHash64(id) % 10 = 0`.",
        // ILLEGAL_PREWHERE
        182 => "Use WHERE in place of PREWHERE.",
        // EXPECTED_ALL_OR_DISTINCT
        558 => "Write UNION ALL, or UNION DISTINCT to drop repeated rows.",
        // UNION_ALL_RESULT_STRUCTURES_MISMATCH, NUMBER_OF_COLUMNS_DOESNT_MATCH
        258 | 20 => "Give both sides the same number of columns, in the same order.",
        code::CANNOT_COMPILE_REGEXP => {
            "Use RE2's syntax, which has no look-around or back-references, and double each backslash."
        }
        // UNKNOWN_TYPE
        50 => {
            "Use one of ClickHouse's types, such as Int64, Float64, Decimal(18, 2), String, Date or DateTime."
        }
        // UNKNOWN_ELEMENT_OF_ENUM
        691 => {
            return Note::from("Use one of the Enum's values")
                .then_pointer(&["describe_table"], ", which describe_table shows in its type")
                .then(".");
        }
        // SIZES_OF_ARRAYS_DONT_MATCH
        190 => "Arrays that are used together must be equally long. Give each its own ARRAY JOIN.",
        // DISTRIBUTED_IN_JOIN_SUBQUERY_DENIED
        288 => "Write GLOBAL IN or GLOBAL JOIN.",
        // QUERY_IS_TOO_LARGE, TOO_DEEP_AST, TOO_BIG_AST, TOO_DEEP_RECURSION, TOO_DEEP_SUBQUERIES
        229 | 167 | 168 | 306 | 162 => "Shorten the query, and pass long lists in `params`.",
        // PARAMETER_OUT_OF_BOUND, BAD_ARGUMENTS, ARGUMENT_OUT_OF_BOUND
        12 | 36 | 69 if is_withheld => {
            "A function was given a value that it does not take. Check each constant, such as a unit ('day'), a quantile's level (0 to 1), an interval (above 0) or a time zone."
        }
        _ if is_withheld => {
            return and_see_types("Run the query's parts one at a time to find the one that fails");
        }
        _ => {
            return and_see_types(
                "Change what the message names. If that is unclear, run the query's parts one at a time",
            );
        }
    };
    plain.into()
}

fn and_see_types(step: &str) -> Note {
    Note::from(step)
        .then_pointer(&["describe_table"], ", and see the columns' types with describe_table")
        .then(".")
}
