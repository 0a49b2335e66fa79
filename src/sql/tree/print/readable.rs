//! Writes SQL for a person or a model to read, much as its author did.

use std::collections::HashSet;

use super::*;
use crate::sql::{
    lexer::{Lexer, TokenKind},
    vocabulary::is_keyword,
};

impl Tree {
    /// As [`Self::print`], but with no quotes round the names that do not need them. A keyword
    /// needs them, unless it is a function's name or `written` has it bare.
    pub(crate) fn print_like(&self, written: &str) -> Option<String> {
        let quoted = self.print()?;
        let bare = Lexer::new(written).filter(|token| token.kind == TokenKind::Word);
        let bare: HashSet<_> = bare.map(|token| token.text).collect();
        let meant = parse(&quoted);
        let plainest = unquoted(&quoted, |name, is_called| {
            !is_keyword(name) || is_called || bare.contains(name)
        });
        let careful = unquoted(&quoted, |name, _| !is_keyword(name));
        Some([plainest, careful].into_iter().find(|sql| parse(sql) == meant).unwrap_or(quoted))
    }
}

/// `sql` with the quotes taken off each plain word that `may_be_bare` accepts. That is also told
/// whether a bracket follows the word.
fn unquoted(sql: &str, may_be_bare: impl Fn(&str, bool) -> bool) -> String {
    let mut text = String::new();
    let mut tokens = Lexer::new(sql).peekable();
    while let Some(token) = tokens.next() {
        let name = quote::unquote(&token);
        let is_called = tokens.peek().is_some_and(|next| next.text == "(");
        match token.kind {
            TokenKind::QuotedName
                if quote::is_plain_word(&name) && may_be_bare(&name, is_called) =>
            {
                text += &name
            }
            // A window is printed with a space after its bracket.
            TokenKind::Space if text.ends_with('(') => {}
            _ => text += token.text,
        }
    }
    text
}

impl Expr {
    /// With only its author's brackets, and quotes only round names that are not plain words. It
    /// is for people to read, and must never be run.
    pub(crate) fn readable(&self) -> String {
        let mut sql = String::new();
        if write!(sql, "{}", Readable(self)).is_err() {
            return "…".into();
        }
        unquoted(&sql, |_, _| true)
    }
}

/// The tree keeps its author's brackets, so an operand needs no others. The rarer kinds of node
/// are written in the usual way.
struct Readable<'a>(&'a Expr);

impl Display for Readable<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.0 {
            Expr::Brackets(inner) => write!(out, "({})", Self(inner)),
            Expr::Not(inner) => write!(out, "NOT {}", Self(inner)),
            Expr::Binary(left, operator, right) => {
                write!(out, "{} {operator} {}", Self(left), Self(right))
            }
            Expr::Chain(chain, operands) => joined(operands, &format!(" {chain} "), Self).fmt(out),
            Expr::Test(value, Test { is_negated, truth: None }) => {
                write!(out, "{} IS {}NULL", Self(value), when(*is_negated, "NOT "))
            }
            Expr::Between(between) => {
                let Between { value, is_negated, low, high } = &**between;
                let not = when(*is_negated, "NOT ");
                write!(out, "{} {not}BETWEEN {} AND {}", Self(value), Self(low), Self(high))
            }
            Expr::Cast(value, kind) => write!(out, "CAST({} AS {kind})", Self(value)),
            Expr::Case(case) => {
                write!(out, "CASE{}", clause(" ", case.subject.as_ref().map(Self)))?;
                for (condition, value) in &case.branches {
                    write!(out, " WHEN {} THEN {}", Self(condition), Self(value))?;
                }
                write!(out, "{} END", clause(" ELSE ", case.otherwise.as_ref().map(Self)))
            }
            Expr::Call(call) if is_plain(call) => {
                let distinct = when(call.is_distinct, "DISTINCT ");
                let arguments = list_of(&call.arguments, Self);
                write!(out, "{}({distinct}{arguments})", quote::name(&call.name))
            }
            other => other.fmt(out),
        }
    }
}

fn is_plain(call: &Call) -> bool {
    matches!(call, Call { parameters: None, filter: None, respects_nulls: None, over: None, .. })
}

#[cfg(test)]
mod tests {
    use crate::sql::tree::parse;

    #[test]
    fn a_statement_keeps_only_the_quotes_that_it_needs() {
        for sql in [
            "SELECT name, count() FROM shop.users WHERE `unit price` > 1 GROUP BY name",
            "SELECT `null`, `distinct` FROM t",
        ] {
            assert_eq!(parse(sql).print_like(sql).unwrap(), sql);
        }
        let sql = "SELECT `NULL`, NULL, x FROM t";
        assert_eq!(parse(sql).print_like(sql).unwrap(), sql);
    }

    #[test]
    fn an_expression_reads_as_it_was_written() {
        for text in [
            "a + b * c",
            "(a + b) * -c",
            "o.`unit price` / nullIf(count(DISTINCT o.id), 0)",
            "sumIf(total, NOT a = '`b`' AND c + 1 IS NULL OR d NOT IN (1, 2))",
            "at BETWEEN now() - INTERVAL 1 DAY AND {end:DateTime}",
            "CASE WHEN a > 1 AND b THEN CAST(a - b * 2 AS Decimal(9, 2)) ELSE 0 END",
            "total / sum(total) OVER (PARTITION BY id)",
            "a / (SELECT sum(b) FROM t)",
        ] {
            let tree = parse(&format!("SELECT {text}"));
            let select = tree.select_query().unwrap().only_select().unwrap();
            assert_eq!(select.items[0].readable(), text);
        }
    }
}
