//! Queries: their arms, the operators between those, and EXPLAIN.

use super::{words::QUERY_STARTS, *};

const SET_KINDS: [(&str, SetKind); 3] =
    [("UNION", SetKind::Union), ("INTERSECT", SetKind::Intersect), ("EXCEPT", SetKind::Except)];

const EXPLAIN_KINDS: &[&str] =
    &["AST", "SYNTAX", "QUERY TREE", "PLAN", "PIPELINE", "ESTIMATE", "ANALYZE", "WHATIF"];

impl Parser<'_> {
    pub(super) fn query(&mut self) -> Option<Query> {
        self.beneath(QUERY_LEVELS, |this: &mut Self| {
            if this.take("EXPLAIN") {
                return this.explain();
            }
            let (query, price) = this.arms()?;
            if this.is("|>") { this.pipes(query, price) } else { Some(query) }
        })
    }

    /// Also gives the price of a copy of the first arm's WITH.
    fn arms(&mut self) -> Option<(Query, usize)> {
        let (first, price) = self.arm()?;
        let mut rest = Vec::new();
        while let Some(operator) = self.set_operator() {
            rest.push((operator, self.arm()?.0));
        }
        Some((Query { first, rest }, price))
    }

    pub(super) fn arm(&mut self) -> Option<(Arm, usize)> {
        if self.is("(") {
            let (query, price) = self.priced(Self::bracketed_query)?;
            return Some((Arm::Brackets(query), price));
        }
        let (with, price) = self.priced(Self::with)?;
        Some((Arm::Select(self.select(with)?), price))
    }

    pub(super) fn set_operator(&mut self) -> Option<SetOperator> {
        let kind = self.choose(&SET_KINDS)?;
        Some(SetOperator { kind, is_distinct: self.choose(&[("DISTINCT", true), ("ALL", false)]) })
    }

    fn explain(&mut self) -> Option<Query> {
        let kind = self.take_any(EXPLAIN_KINDS).unwrap_or("PLAN");
        let option = |this: &mut Self| {
            let name = this.plain_word()?;
            this.expect("=")?;
            Some(Setting { name, value: this.setting_value()? })
        };
        let options =
            if self.tokens.is(self.at + 1, "=") { self.list(option)? } else { Vec::new() };
        Some(Arm::Explain(Explain { kind, options, query: self.query()? }.into()).into())
    }

    pub(super) fn bracketed_query(&mut self) -> Option<Box<Query>> {
        Some(self.bracketed_or_skipped(Self::query)?.unwrap_or(Arm::Unknown.into()).into())
    }

    /// Whether the bracket at `open` begins as a query does, at any depth of further brackets.
    pub(super) fn opens_query(&self, open: usize) -> bool {
        let tokens = self.tokens;
        let start = (open..).find(|at| !tokens.is(*at, "(")).unwrap_or(open);
        // With one of these after it, the word is a column's name.
        let is_name =
            tokens.is_any(start + 1, &[",", ")", ".", "=", "!=", "<>", "<", "<=", ">", ">="]);
        start > open && tokens.is_any(start, QUERY_STARTS) && !is_name
    }

    /// Whether the next bracket, in an expression, is a query's own and not one round a subquery.
    pub(super) fn is_at_subquery(&self) -> bool {
        let inner = self.at + 1;
        let joins_arms = || {
            self.tokens.is_any(self.tokens.after(inner), &["UNION", "INTERSECT", "EXCEPT", "|>"])
        };
        (!self.tokens.is(inner, "(") || joins_arms()) && self.opens_query(self.at)
    }
}
