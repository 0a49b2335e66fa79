//! The clauses of one SELECT.

use super::*;

/// After a comma and FROM, these show that FROM is a column's name.
#[rustfmt::skip]
const AFTER_COLUMN: &[&str] = &[
    "FROM", "AS", "AND", "OR", "IN", "NOT", "IS", "LIKE", "ILIKE", "BETWEEN", "DIV", "MOD", "[",
];

/// After AFTER or UNTIL, these show that the word is the LIMIT's count.
#[rustfmt::skip]
const AFTER_COUNT: &[&str] = &[
    "AS", "BY", "OFFSET", "WITH", "AFTER", "UNTIL", "SETTINGS", "FORMAT", "UNION", "EXCEPT",
    "INTERSECT",
];

impl Parser<'_> {
    pub(super) fn with(&mut self) -> Option<With> {
        if !self.take("WITH") {
            return Some(With::default());
        }
        let mut with = With { is_recursive: self.take("RECURSIVE"), ..With::default() };
        loop {
            with.items.push(self.with_item()?);
            let is_last = |this: &Self| {
                this.is_any(&["SELECT", "FROM"]) && !this.tokens.is(this.at + 1, "AS")
            };
            if !self.take(",") || is_last(self) {
                return Some(with);
            }
        }
    }

    fn with_item(&mut self) -> Option<WithItem> {
        let tokens = self.tokens;
        let second = self.at + 1;
        let keyword = if tokens.is(second, "(") { tokens.after(second) } else { second };
        let body = keyword + 1 + usize::from(tokens.is(keyword + 1, "MATERIALIZED"));
        if !(tokens.is_name(self.at) && tokens.is(keyword, "AS") && tokens.is(body, "(")) {
            return self.aliased().map(WithItem::Expr);
        }
        let name = CteName { name: self.identifier()?, number: 0 };
        let columns = if self.is("(") { self.bracketed(Self::identifiers)? } else { Vec::new() };
        self.expect("AS")?;
        let is_materialized = self.take("MATERIALIZED");
        Some(WithItem::Cte(Cte { name, columns, is_materialized, query: *self.bracketed_query()? }))
    }

    /// What follows the WITH.
    pub(super) fn select(&mut self, with: With) -> Option<Box<Select>> {
        let mut select = Box::new(Select { with, ..Select::default() });
        if self.take("FROM") {
            select.from = self.from(true)?;
        }
        if self.take("SELECT") {
            self.modifiers(&mut select)?;
            select.items = self.items()?;
        } else if select.from.is_empty() {
            return None;
        } else {
            select.items = vec![Expr::star(Vec::new())];
        }
        if select.from.is_empty() && self.take("FROM") {
            select.from = self.from(false)?;
        }
        self.clauses(&mut select)?;
        // After a trailing comma, a LIMIT would be read as a column.
        select.end = Some(self.at).filter(|end| !self.tokens.follows(*end, &[","]));
        select.settings = self.settings()?;
        Some(select)
    }

    fn modifiers(&mut self, select: &mut Select) -> Option<()> {
        if self.take("DISTINCT ON") {
            let one = Limit { count: Some(Expr::number(1)), ..Limit::default() };
            select.limit_by = Some((one, self.bracketed(Self::aliased_list)?));
        } else if !self.take("ALL") {
            select.is_distinct = self.take("DISTINCT");
        }
        let count = self.at + 1 + usize::from(self.tokens.is(self.at + 1, "("));
        if self.tokens.kind(count) == Some(TokenKind::Number) && self.take("TOP") {
            let count = if self.is("(") { self.bracketed(Self::literal) } else { self.literal() };
            select.limit.count = Some(count?);
            select.limit.has_ties = self.take("WITH TIES");
        }
        Some(())
    }

    /// A list of results, which may end in a comma.
    pub(super) fn items(&mut self) -> Option<Vec<Expr>> {
        let mut items = vec![self.item()?];
        while self.take(",") && !self.ends_items() {
            items.push(self.item()?);
        }
        Some(items)
    }

    fn ends_items(&self) -> bool {
        let next = self.at + 1;
        let begins_table = matches!(
            self.tokens.kind(next),
            Some(TokenKind::Word | TokenKind::QuotedName | TokenKind::Text | TokenKind::Open)
        );
        self.is_at_end()
            || self.is("|>")
            || self.is("FROM") && begins_table && !self.tokens.is_any(next, AFTER_COLUMN)
    }

    fn clauses(&mut self, select: &mut Select) -> Option<()> {
        select.prewhere = self.after("PREWHERE", Self::aliased)?;
        select.filter = self.after("WHERE", Self::aliased)?;
        self.group(&mut select.group)?;
        select.having = self.after("HAVING", Self::aliased)?;
        if self.take("WINDOW") {
            select.windows = self.list(|this| {
                let name = this.identifier()?;
                this.expect("AS")?;
                Some((name, this.bracketed(Self::window)?))
            })?;
        }
        select.qualify = self.after("QUALIFY", Self::aliased)?;
        if self.take("ORDER BY") {
            self.order_by(select)?;
        }
        self.limits(select)
    }

    fn group(&mut self, group: &mut Group) -> Option<()> {
        if self.take("GROUP BY GROUPING SETS") {
            let set = |this: &mut Self| match () {
                () if this.take("( )") => Some(Vec::new()),
                () if this.is("(") => this.bracketed(Self::aliased_list),
                () => Some(vec![this.aliased()?]),
            };
            group.sets = self.bracketed(|this: &mut Self| this.list(set))?;
        } else if self.take("GROUP BY") {
            let has_list = self.tokens.is(self.at + 1, "(");
            group.has_rollup = has_list && self.take("ROLLUP");
            group.has_cube = has_list && self.take("CUBE");
            group.keys = match group.has_rollup || group.has_cube {
                true => self.bracketed(Self::aliased_list)?,
                false => self.keys()?,
            };
        }
        group.has_rollup |= self.take("WITH ROLLUP");
        group.has_cube |= self.take("WITH CUBE");
        group.has_totals = self.take("WITH TOTALS");
        group.has_rollup |= self.take("WITH ROLLUP");
        group.has_cube |= self.take("WITH CUBE");
        Some(())
    }

    fn keys(&mut self) -> Option<Vec<Expr>> {
        if self.take("ALL") { Some(vec![Expr::Keyword("ALL")]) } else { self.aliased_list() }
    }

    /// What follows ORDER BY.
    pub(super) fn order_by(&mut self, select: &mut Select) -> Option<()> {
        let is_all = self.is("ALL") && !self.is("ALL .");
        select.order = self.list(Self::order)?;
        if let [Order { key: key @ Expr::Name(_), .. }] = select.order.as_mut_slice()
            && is_all
        {
            *key = Expr::Keyword("ALL");
        }
        if select.order.iter().any(|order| order.fill.is_some()) && self.take("INTERPOLATE") {
            let column = |this: &mut Self| {
                let column = Expr::Name(Name(vec![this.identifier()?]));
                let value = this.after("AS", Self::expr)?.unwrap_or_else(|| column.clone());
                Some((column, value))
            };
            select.interpolate = Some(match !self.take("( )") && self.is("(") {
                true => self.bracketed(|this: &mut Self| this.list(column))?,
                false => Vec::new(),
            });
        }
        Some(())
    }

    pub(super) fn order(&mut self) -> Option<Order> {
        let directions =
            [("ASC", false), ("ASCENDING", false), ("DESC", true), ("DESCENDING", true)];
        let mut order = Order {
            key: self.aliased()?,
            is_descending: self.choose(&directions).unwrap_or(false),
            has_nulls_first: self.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]),
            collation: self.after("COLLATE", Self::text)?,
            fill: self.take("WITH FILL").then(Vec::new),
        };
        if let Some(fill) = &mut order.fill {
            for word in ["FROM", "TO", "STEP", "STALENESS"] {
                fill.extend(self.after(word, Self::aliased)?.map(|value| (word, value)));
            }
        }
        Some(order)
    }

    fn limits(&mut self, select: &mut Select) -> Option<()> {
        let mut limit = self.limit()?;
        if limit.count.is_some() && select.limit_by.is_none() && self.take("BY") {
            select.limit_by = Some((limit, self.keys()?));
            limit = self.limit()?;
        }
        // A TOP has given the count already.
        if let Some(count) = select.limit.count.take() {
            limit.count.replace(count).is_none().then_some(())?;
            limit.has_ties = select.limit.has_ties;
        }
        // Printed straight after a SAMPLE, the query's OFFSET would be read as the sample's.
        if let Some(FromItem::Source(_, Source { sample: Some(sample), .. })) =
            select.from.last_mut()
            && limit.offset.is_some()
            && limit.count.is_none()
        {
            sample.offset.get_or_insert(Ratio("0".into(), None));
        }
        select.limit = limit;
        Some(())
    }

    /// Any LIMIT, OFFSET and FETCH.
    pub(super) fn limit(&mut self) -> Option<Limit> {
        let mut limit = Limit::default();
        if self.take("LIMIT") {
            if !self.is_at_range() {
                limit.count = Some(self.aliased()?);
                if self.take(",") {
                    limit.offset = limit.count.replace(self.aliased()?);
                } else {
                    limit.offset = self.after("OFFSET", Self::aliased)?;
                }
                limit.has_ties = self.take("WITH TIES");
            }
            limit.after = self.after("AFTER", Self::aliased)?;
            limit.is_after_all = limit.after.is_some() && self.take("ALL");
            limit.until = self.after("UNTIL", Self::aliased)?;
            return Some(limit);
        }
        limit.offset = self.after("OFFSET", Self::aliased)?;
        if limit.offset.is_some() {
            self.take_any(&["ROW", "ROWS"]);
        }
        if self.take("FETCH FIRST") || self.take("FETCH NEXT") {
            limit.count = Some(self.aliased()?);
            self.take_any(&["ROW", "ROWS"])?;
            limit.has_ties = self.choose(&[("WITH TIES", true), ("ONLY", false)])?;
        }
        Some(limit)
    }

    fn is_at_range(&self) -> bool {
        let next = self.at + 1;
        let has_operand = !matches!(self.tokens.kind(next), None | Some(TokenKind::Close))
            && !self.tokens.is_any(next, AFTER_COUNT)
            && !self.tokens.is_any(next, &[",", "|>", "*", "/"]);
        self.is_any(&["AFTER", "UNTIL"]) && has_operand
    }
}
