//! `*` and `COLUMNS(…)`, with their transformers.

use super::*;

impl Parser<'_> {
    pub(super) fn matcher(&mut self, qualifier: Option<Name>) -> Option<Expr> {
        let columns = if self.take("*") { self.after_star() } else { self.columns()? };
        self.transformed(qualifier, columns)
    }

    pub(super) fn transformed(
        &mut self,
        qualifier: Option<Name>,
        columns: Matched,
    ) -> Option<Expr> {
        let mut transformers = Vec::new();
        while let Some(transformer) = self.attempt(Self::transformer) {
            transformers.push(transformer);
        }
        Some(Expr::Matcher(Matcher { qualifier, columns, transformers }.into()))
    }

    fn after_star(&mut self) -> Matched {
        let like = |this: &mut Self| {
            let ignores_case = this.choose(&[("LIKE", false), ("ILIKE", true)])?;
            Some(Matched::Like { ignores_case, pattern: this.text()? })
        };
        self.attempt(like).unwrap_or(Matched::All)
    }

    fn columns(&mut self) -> Option<Matched> {
        self.expect("COLUMNS")?;
        self.bracketed(|this: &mut Self| match this.text() {
            Some(pattern) => Some(Matched::Pattern(pattern)),
            None => {
                let name = |this: &mut Self| this.expr().filter(|it| matches!(it, Expr::Name(_)));
                this.list(name).map(Matched::Names)
            }
        })
    }

    fn transformer(&mut self) -> Option<Transformer> {
        if self.take("APPLY") {
            if !self.is("(") {
                return Some(Transformer::Apply { function: self.applied()?, prefix: None });
            }
            self.bracketed(|this: &mut Self| {
                Some(Transformer::Apply {
                    function: this.applied()?,
                    prefix: this.after(",", Self::text)?,
                })
            })
        } else if self.take("EXCEPT") {
            self.except()
        } else {
            self.expect("REPLACE")?;
            let is_strict = self.take("STRICT");
            let replacements = match self.is("(") {
                true => self.bracketed(|this: &mut Self| this.list(Self::replacement))?,
                false => vec![self.replacement()?],
            };
            Some(Transformer::Replace { is_strict, replacements })
        }
    }

    fn applied(&mut self) -> Option<Applied> {
        if self.is("lambda (") || self.tokens.is(self.tokens.after(self.at), "->") {
            return self.expr().filter(|it| matches!(it, Expr::Lambda(..))).map(Applied::Lambda);
        }
        let name = self.identifier()?;
        let parameters = match () {
            () if self.take("( )") => Some(Vec::new()),
            () if self.is("(") => Some(self.bracketed(Self::aliased_list)?),
            () => None,
        };
        Some(Applied::Function { name, parameters })
    }

    fn except(&mut self) -> Option<Transformer> {
        // Before a query, EXCEPT is the set operator.
        if self.is_any(&["SELECT", "ALL", "DISTINCT"]) || self.opens_query(self.at) {
            return None;
        }
        let is_strict = self.take("STRICT");
        let is_bracketed = self.take("(");
        let pattern = self.text();
        let transformer = match pattern {
            Some(pattern) => Transformer::ExceptPattern(pattern),
            None if is_bracketed => Transformer::Except { is_strict, names: self.identifiers()? },
            None => Transformer::Except { is_strict, names: vec![self.identifier()?] },
        };
        (!is_bracketed || self.take(")")).then_some(transformer)
    }

    fn replacement(&mut self) -> Option<(Expr, String)> {
        let value = self.expr()?;
        self.expect("AS")?;
        Some((value, self.identifier()?))
    }
}
