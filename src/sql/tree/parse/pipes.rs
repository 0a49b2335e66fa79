//! Pipe operators. As in ClickHouse, each one makes the query so far a subquery of a new SELECT.

use super::*;

impl Parser<'_> {
    /// `price` is that of a copy of the query's WITH, which each new SELECT gets.
    pub(super) fn pipes(&mut self, mut query: Query, price: usize) -> Option<Query> {
        self.pay_for_copy(price)?;
        let with = query.first_select().map(|select| select.with.clone()).unwrap_or_default();
        let with = With { is_copy: true, ..with };
        let mut alias = None;
        while self.take("|>") {
            if self.take("AS") {
                alias = Some(self.identifier()?);
                continue;
            }
            query = self.pipe(self.pipe_input(query, alias.take(), &with), price)?;
        }
        if alias.is_some() {
            self.pay_for_copy(price)?;
            self.wrap(QUERY_LEVELS)?;
            query = Arm::Select(self.pipe_input(query, alias, &with)).into();
        }
        Some(query)
    }

    fn pipe_input(&self, query: Query, alias: Option<String>, with: &With) -> Box<Select> {
        let source = Source { alias, ..Relation::Subquery(query.into()).into() };
        Box::new(Select { with: with.clone(), ..Select::of(vec![Expr::star(Vec::new())], source) })
    }

    fn pipe(&mut self, mut select: Box<Select>, price: usize) -> Option<Query> {
        self.pay_for_copy(price)?;
        self.wrap(QUERY_LEVELS)?;
        if let Some(operator) = self.set_operator() {
            let rest = self.list(|this| Some((operator, this.arm()?.0)))?;
            return Some(Query { first: Arm::Select(select), rest });
        }
        self.pipe_operator(&mut select)?;
        select.settings = self.settings()?;
        Some(Arm::Select(select).into())
    }

    fn pipe_operator(&mut self, select: &mut Select) -> Option<()> {
        if self.take("WHERE") {
            select.filter = Some(self.aliased()?);
        } else if self.take("SELECT") {
            select.is_distinct = self.take("DISTINCT");
            select.items = self.items()?;
        } else if self.take("EXTEND") {
            select.items.extend(self.items()?);
        } else if self.take("SET") {
            let replacements = self.list(|this| {
                let name = this.identifier()?;
                this.expect("=")?;
                Some((this.expr()?, name))
            })?;
            select.items =
                vec![Expr::star(vec![Transformer::Replace { is_strict: false, replacements }])];
        } else if self.take("DROP") {
            let names = self.identifiers()?;
            select.items = vec![Expr::star(vec![Transformer::Except { is_strict: false, names }])];
        } else if self.take("AGGREGATE") {
            self.aggregate(select)?;
        } else if self.take("DISTINCT") {
            select.is_distinct = true;
        } else if self.take("ORDER BY") {
            self.order_by(select)?;
        } else if self.is_any(&["LIMIT", "OFFSET"]) {
            select.limit = self.limit()?;
        } else {
            self.joins(&mut select.from, false)?;
            (select.from.len() > 1).then_some(())?;
        }
        Some(())
    }

    /// The keys come first in the result, and are grouped by without their aliases.
    fn aggregate(&mut self, select: &mut Select) -> Option<()> {
        let aggregates = self.items()?;
        let keys = |this: &mut Self| this.priced(|this: &mut Self| this.list(Self::item));
        let (keys, price) = self.after("GROUP BY", keys)?.unwrap_or_default();
        self.pay_for_copy(price)?;
        let unnamed = |key: &Expr| match key {
            Expr::Alias(inner, _) => (**inner).clone(),
            _ => key.clone(),
        };
        select.group.keys = keys.iter().map(unnamed).collect();
        select.items = keys.into_iter().chain(aggregates).collect();
        Some(())
    }
}
