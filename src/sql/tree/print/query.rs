//! Writes queries.

use super::*;

impl Display for Query {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.first.fmt(out)?;
        for (SetOperator { kind, is_distinct }, arm) in &self.rest {
            let kind = match kind {
                SetKind::Union => "UNION",
                SetKind::Intersect => "INTERSECT",
                SetKind::Except => "EXCEPT",
            };
            let mode = is_distinct.map(|is_distinct| if is_distinct { "DISTINCT" } else { "ALL" });
            write!(out, " {kind}{} {arm}", clause(" ", mode))?;
        }
        Ok(())
    }
}

impl Display for Arm {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Select(select) => select.fmt(out),
            Self::Brackets(query) => write!(out, "({query})"),
            Self::Explain(explain) => {
                let Explain { kind, options, query } = &**explain;
                // ClickHouse reads an option's name only with no quotes, and the parser takes only words.
                let option = |it: &Setting| format!("{} = {}", it.name, it.value);
                let options = (!options.is_empty()).then(|| list_of(options, option));
                write!(out, "EXPLAIN {kind}{} {query}", clause(" ", options))
            }
            Self::Unknown => Err(fmt::Error),
        }
    }
}

impl Display for Select {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let With { is_recursive, items, is_copy: _ } = &self.with;
        if !items.is_empty() {
            write!(out, "WITH {}{} ", when(*is_recursive, "RECURSIVE "), list(items))?;
        }
        write!(out, "SELECT {}{}", when(self.is_distinct, "DISTINCT "), list(&self.items))?;
        for (index, item) in self.from.iter().enumerate() {
            match item {
                FromItem::Source(_, source) if index == 0 => write!(out, " FROM {source}")?,
                _ => item.fmt(out)?,
            }
        }
        self.write_clauses(out)
    }
}

impl Select {
    fn write_clauses(&self, out: &mut Formatter) -> fmt::Result {
        clause(" PREWHERE ", self.prewhere.as_ref()).fmt(out)?;
        clause(" WHERE ", self.filter.as_ref()).fmt(out)?;
        self.group.fmt(out)?;
        clause(" HAVING ", self.having.as_ref()).fmt(out)?;
        if !self.windows.is_empty() {
            let window =
                |(name, window): &(String, Window)| format!("{} AS ({window})", quote::name(name));
            write!(out, " WINDOW {}", list_of(&self.windows, window))?;
        }
        clause(" QUALIFY ", self.qualify.as_ref()).fmt(out)?;
        list_clause(" ORDER BY ", &self.order).fmt(out)?;
        match self.interpolate.as_deref() {
            None => {}
            Some([]) => out.write_str(" INTERPOLATE")?,
            Some(columns) => {
                let column =
                    |(name, value): &(Expr, Expr)| format!("{name} AS {}", value.unnamed());
                write!(out, " INTERPOLATE ({})", list_of(columns, column))?;
            }
        }
        if let Some((limit, keys)) = &self.limit_by {
            write!(out, "{limit} BY {}", list(keys))?;
        }
        self.limit.fmt(out)?;
        list_clause(" SETTINGS ", &self.settings).fmt(out)
    }
}

impl Display for WithItem {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Expr(expr) => expr.fmt(out),
            Self::Cte(cte) => cte.fmt(out),
        }
    }
}

impl Display for Cte {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { name, columns, is_materialized, query } = self;
        let kind = when(*is_materialized, "MATERIALIZED ");
        write!(out, "{}{} AS {kind}({query})", quote::name(&name.name), column_names(columns))
    }
}

fn column_names(columns: &[String]) -> String {
    if columns.is_empty() { String::new() } else { format!("({})", names(columns)) }
}

impl Display for FromItem {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (join, source) = match self {
            Self::ArrayJoin { is_left, arrays } => {
                return write!(out, " {}ARRAY JOIN {}", when(*is_left, "LEFT "), list(arrays));
            }
            Self::Source(join, source) => (join, source),
        };
        write!(out, "{} {source}", join.words())?;
        if join.kind == JoinKind::Comma {
            return Ok(());
        }
        clause(" ON ", join.on.as_ref().map(Expr::unnamed)).fmt(out)?;
        join.using.iter().try_for_each(|columns| write!(out, " USING ({})", list(columns)))
    }
}

impl Join {
    /// What comes between its source and the one before: a comma, or a space and words such as JOIN.
    pub(crate) fn words(&self) -> impl Display {
        fmt::from_fn(|out| {
            let kind = match self.kind {
                JoinKind::Comma => return out.write_str(","),
                JoinKind::Inner => "INNER",
                JoinKind::Left => "LEFT",
                JoinKind::Right => "RIGHT",
                JoinKind::Full => "FULL",
                JoinKind::Cross => "CROSS",
                JoinKind::Paste => "PASTE",
            };
            let strictness = self.strictness.map(|strictness| match strictness {
                Strictness::All => "ALL",
                Strictness::Any => "ANY",
                Strictness::Asof => "ASOF",
                Strictness::Semi => "SEMI",
                Strictness::Anti => "ANTI",
            });
            out.write_str(when(self.is_global, " GLOBAL"))?;
            out.write_str(when(self.is_natural, " NATURAL"))?;
            let lateral = when(self.is_lateral, " LATERAL");
            write!(out, "{} {kind} JOIN{lateral}", clause(" ", strictness))
        })
    }
}

impl Display for Source {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.relation.fmt(out)?;
        clause(" AS ", self.alias.as_deref().map(quote::name)).fmt(out)?;
        write!(out, "{}{}", column_names(&self.columns), when(self.is_final, " FINAL"))?;
        self.sample.iter().try_for_each(|Sample { size, offset }| {
            write!(out, " SAMPLE {size}{}", clause(" OFFSET ", offset.as_ref()))
        })
    }
}

impl Display for Relation {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self {
            Self::Table(name) => name.fmt(out),
            Self::Cte(cte) => out.write_str(&quote::name(&cte.name)),
            Self::Function { name, arguments, settings } => {
                let words = if arguments.is_empty() { "SETTINGS " } else { ", SETTINGS " };
                write!(out, "{name}({}{})", list(arguments), list_clause(words, settings))
            }
            Self::Subquery(query) => write!(out, "({query})"),
            Self::View(query) => write!(out, "view({query})"),
        }
    }
}

impl Display for Ratio {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}{}", self.0, clause(" / ", self.1.as_ref()))
    }
}

impl Display for Group {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        list_clause(" GROUP BY ", &self.keys).fmt(out)?;
        if !self.sets.is_empty() {
            let set = |keys: &Vec<Expr>| format!("({})", list(keys));
            write!(out, " GROUP BY GROUPING SETS ({})", list_of(&self.sets, set))?;
        }
        out.write_str(when(self.has_rollup, " WITH ROLLUP"))?;
        out.write_str(when(self.has_cube, " WITH CUBE"))?;
        out.write_str(when(self.has_totals, " WITH TOTALS"))
    }
}

impl Display for Order {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{}{}", self.key, when(self.is_descending, " DESC"))?;
        let nulls = self.has_nulls_first.map(|is_first| if is_first { "FIRST" } else { "LAST" });
        clause(" NULLS ", nulls).fmt(out)?;
        clause(" COLLATE ", self.collation.as_deref().map(quote::bytes)).fmt(out)?;
        out.write_str(when(self.fill.is_some(), " WITH FILL"))?;
        self.fill.iter().flatten().try_for_each(|(word, value)| write!(out, " {word} {value}"))
    }
}

impl Display for Limit {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self { count, offset, has_ties, after, is_after_all, until } = self;
        out.write_str(when(count.is_some() || after.is_some() || until.is_some(), " LIMIT"))?;
        match (offset, count) {
            // Up to 25.8, only this form can go on WITH TIES.
            (Some(offset), Some(count)) => write!(out, " {offset}, {count}")?,
            _ => write!(
                out,
                "{}{}",
                clause(" ", count.as_ref()),
                clause(" OFFSET ", offset.as_ref())
            )?,
        }
        out.write_str(when(*has_ties, " WITH TIES"))?;
        write!(out, "{}{}", clause(" AFTER ", after.as_ref()), when(*is_after_all, " ALL"))?;
        clause(" UNTIL ", until.as_ref()).fmt(out)
    }
}
