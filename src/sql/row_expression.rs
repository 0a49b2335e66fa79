//! Holds a caller's text to being one expression, which can stand in brackets anywhere.
//!
//! It goes by tokens, so that an expression may use syntax that the grammar lacks.

use super::{is_keyword, lexer::TokenKind, tokens::Tokens};

/// These stand for several columns, or for other rows than the one at hand.
const NOT_ONE_VALUE: &[&str] = &["COLUMNS", "untuple", "OVER"];
pub(super) const QUERY_STARTS: &[&str] = &["SELECT", "WITH", "FROM", "EXPLAIN"];
/// Outside brackets, these would begin a clause or give a name.
const CLAUSES: &[&str] = &["AS", "SELECT", "FROM", "WHERE", "UNION", "SETTINGS", "HAVING", "JOIN"];

/// One value of each row of a table.
pub(crate) struct RowExpression {
    /// Without its comments, in brackets, and with the table's alias before each column.
    pub(crate) sql: String,
    pub(crate) form: Form,
    /// Whether it makes several rows of one.
    pub(crate) repeats_rows: bool,
    /// Whether it ends by looking a name up, as in `users.attrs['plan']`.
    pub(crate) ends_in_key: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Form {
    /// A name, and its further parts if it has dots.
    Path {
        root: String,
        rest: Vec<String>,
    },
    /// `map['key']`, with the key as SQL.
    Key {
        map: String,
        key: String,
    },
    /// Nothing but words, as in `done IS NULL` or in a name that lacks its quotes.
    Words {
        first: String,
    },
    Other,
}

impl RowExpression {
    /// `alias` goes before each name that `is_column` accepts. The error says why `text` is not
    /// one expression.
    pub(crate) fn parse(
        text: &str,
        alias: &str,
        is_column: impl Fn(&str) -> bool,
    ) -> Result<Self, &'static str> {
        let tokens = Tokens::new(text)
            .map_err(|_| "its quotes or brackets do not match, or it holds a `;`")?;
        let is_array_join = |at| tokens.is(at + 1, "(") && tokens.value(at) == "arrayJoin";
        Ok(Self {
            sql: enclose(&tokens, alias, is_column)?,
            form: form(&tokens),
            repeats_rows: (0..tokens.len()).any(is_array_join),
            ends_in_key: tokens.len().checked_sub(3).is_some_and(|at| {
                tokens.is(at, "[") && tokens.kind(at + 1) == Some(TokenKind::Text)
            }),
        })
    }
}

fn form(tokens: &Tokens) -> Form {
    let first = tokens.value(0).into_owned();
    let has_key =
        tokens.is(1, "[") && matches!(tokens.kind(2), Some(TokenKind::Text | TokenKind::Number));
    let is_case = tokens.is(0, "CASE") && tokens.follows(tokens.len(), &["END"]);
    if is_case || tokens.is(0, "NOT") && tokens.len() > 1 {
        Form::Other
    } else if tokens.dotted_name(0) == Some(0..tokens.len()) {
        Form::Path { root: first, rest: tokens.names().skip(1).map(Into::into).collect() }
    } else if tokens.len() == 4 && tokens.is_name(0) && has_key {
        Form::Key { map: first, key: tokens.text(2).into() }
    } else if (0..tokens.len()).all(|at| tokens.is_name(at)) {
        Form::Words { first }
    } else {
        Form::Other
    }
}

fn enclose(
    tokens: &Tokens,
    alias: &str,
    is_column: impl Fn(&str) -> bool,
) -> Result<String, &'static str> {
    let all = 0..tokens.len();
    let is_clause = |at| tokens.is_any(at, CLAUSES) && !tokens.follows(at, &["DISTINCT", "."]);
    if all.is_empty() || tokens.is_any(0, QUERY_STARTS) {
        return Err("it is empty, or a whole query");
    } else if tokens.level(all.clone()).any(|at| tokens.is(at, ",") || is_clause(at)) {
        return Err("it holds a list, an alias or a clause");
    }
    if has_placeholder(tokens) {
        return Err("it holds a placeholder or an unclosed `$`");
    }

    let parameters = lambda_parameters(tokens);
    let mut sql = String::from("(");
    let mut subquery_end = 0;
    // For each open bracket, whether it is that of a CAST.
    let mut brackets = Vec::new();
    for at in all {
        if at > 0 && tokens.span(at - 1..at).end < tokens.span(at..at + 1).start {
            sql.push(' ');
        }
        if tokens.is(at, "(") && tokens.is_any(at + 1, QUERY_STARTS) {
            subquery_end = subquery_end.max(tokens.after(at));
        }
        if at >= subquery_end {
            let is_call = tokens.is(at + 1, "(");
            let is_matcher =
                tokens.is(at, "*") && (at == 0 || tokens.follows(at, &["(", "[", ",", "."]));
            match tokens.kind(at) {
                Some(TokenKind::Open) => brackets.push(tokens.follows(at, &["CAST"])),
                Some(TokenKind::Close) => {
                    brackets.pop();
                }
                _ if is_matcher || is_call && tokens.is_any(at, NOT_ONE_VALUE) => {
                    return Err("it is not one value of one row");
                }
                // An alias holds for the whole query, wherever it is given.
                _ if tokens.is(at, "AS") && brackets.last() != Some(&true) => {
                    return Err("it holds an alias");
                }
                _ => {}
            }
            let name = tokens.value(at);
            if is_operand(tokens, at) && is_column(&name) && !parameters.contains(&name.into()) {
                sql.push_str(alias);
                sql.push('.');
            }
        }
        sql.push_str(tokens.text(at));
    }
    Ok(sql + ")")
}

/// A placeholder would read a filter's value, and a `$tag$` could be closed by another argument.
pub(super) fn has_placeholder(tokens: &Tokens) -> bool {
    (0..tokens.len()).any(|at| {
        tokens.is(at, "{")
            || tokens.text(at).starts_with('$') && tokens.kind(at) != Some(TokenKind::Text)
    })
}

/// Whether a name is a value here, as `day` is not in `INTERVAL 1 day` or `EXTRACT(day FROM t)`.
fn is_operand(tokens: &Tokens, at: usize) -> bool {
    let follows_value = at > 0
        && match tokens.kind(at - 1) {
            Some(TokenKind::Word) => !is_keyword(tokens.text(at - 1)),
            Some(TokenKind::Symbol | TokenKind::Open) => false,
            _ => true,
        };
    let is_unit = tokens.follows(at, &["("])
        && tokens.follows(at - 1, &["EXTRACT", "dateDiff", "date_diff", "dateAdd", "date_add"])
        && is_keyword(tokens.text(at))
        && (tokens.is(at + 1, "FROM") || !tokens.follows(at - 1, &["EXTRACT"]));
    let starts_literal =
        matches!(tokens.kind(at + 1), Some(TokenKind::Text | TokenKind::Number | TokenKind::Open))
            && !tokens.is(at + 1, "[");
    tokens.is_name(at)
        && !(follows_value || is_unit || starts_literal)
        && !tokens.follows(at, &["AS", "::"])
}

pub(super) fn lambda_parameters(tokens: &Tokens) -> Vec<String> {
    let lambdas = (0..tokens.len()).filter(|at| tokens.is(tokens.after(*at), "->"));
    let names = lambdas.flat_map(|at| at..tokens.after(at)).filter(|at| tokens.is_name(*at));
    names.map(|at| tokens.value(at).into_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<RowExpression, &'static str> {
        RowExpression::parse(text, "t", |name| ["a", "day"].contains(&name))
    }

    #[test]
    fn only_columns_get_the_alias() {
        let sql = parsed("a + INTERVAL 1 day -- comment").unwrap().sql;
        assert_eq!(sql, "(t.a + INTERVAL 1 day)");
    }

    #[test]
    fn a_path_and_a_key_are_told_from_other_expressions() {
        let form = |text| parsed(text).unwrap().form;
        assert_eq!(form("a.`b c`"), Form::Path { root: "a".into(), rest: vec!["b c".into()] });
        assert_eq!(form("a['k']"), Form::Key { map: "a".into(), key: "'k'".into() });
        assert_eq!(form("order total"), Form::Words { first: "order".into() });
        assert_eq!(form("case number"), Form::Words { first: "case".into() });
        for text in ["a[day]", "not a", "CASE WHEN a THEN day END"] {
            assert_eq!(form(text), Form::Other, "{text}");
        }
    }

    #[test]
    fn what_is_not_one_value_is_refused() {
        for text in
            ["", "a, day", "a AS b", "f(a AS b)", "a) OR (1", "f(*)", "{v0:String}", "SELECT 1"]
        {
            assert!(parsed(text).is_err(), "{text}");
        }
    }
}
