//! Writes a probe: one SELECT's joins and filters again, over a bounded sample of each source.

use std::{collections::BTreeSet, iter::successors};

use super::query::{MAX_DEPTH, Query, SourceColumn, Value};
use crate::sql::{
    quote,
    shape::{ExprId, Node, Relation, SelectId},
};

/// The most rows of one source that go into a probe, and the most that come out of its joins.
pub(super) const SAMPLE_ROWS: u64 = 500_000;
/// What a fragment may take beyond twice its statement, for the aliases of the probe itself.
const SPARE_BYTES: usize = 1024;

/// SQL in terms of the probe's own names.
#[derive(Default, Clone)]
pub(super) struct Fragment {
    pub(super) sql: String,
    /// The sources whose columns it uses.
    pub(super) sources: BTreeSet<usize>,
}

pub(super) struct Sample<'q, 'a> {
    query: &'q Query<'a>,
    select: SelectId,
    columns: BTreeSet<(usize, &'a str)>,
    conditions: Vec<Fragment>,
}

/// Numbers a source's rows from 1, so it is 0 or NULL in a row that an outer join made up.
pub(super) fn row_number(source: usize) -> String {
    format!("_s{source}._row{source}")
}

/// The SELECT and then each that it reads alone and row for row, as far as one with joins.
pub(super) fn down_to_joins(query: &Query, select: SelectId) -> Vec<SelectId> {
    let selects = &query.shape.selects;
    let inner = |outer: &SelectId| match &selects[*outer].sources[..] {
        [only] => match only.relation {
            Relation::Select(inner) if !selects[inner].is_reduced => Some(inner),
            _ => None,
        },
        _ => None,
    };
    successors(Some(select), inner).take(MAX_DEPTH).collect()
}

impl<'q, 'a> Sample<'q, 'a> {
    /// Of the last of `selects`, under the filters of them all but any that holds `suspect`.
    pub(super) fn new(query: &'q Query<'a>, selects: &[SelectId], suspect: ExprId) -> Option<Self> {
        let mut sample = Self {
            query,
            select: *selects.last()?,
            columns: BTreeSet::new(),
            conditions: Vec::new(),
        };
        for select in selects.iter().map(|select| &query.shape.selects[*select]) {
            if select.has_array_join {
                return None;
            }
            for filter in
                select.filters.iter().filter(|filter| !query.shape.holds(**filter, suspect))
            {
                sample.keep_where(*filter)?;
            }
        }
        Some(sample)
    }

    pub(super) fn keep_where(&mut self, condition: ExprId) -> Option<()> {
        let condition = self.write(condition)?;
        self.keep(condition);
        Some(())
    }

    pub(super) fn keep(&mut self, condition: Fragment) {
        self.conditions.push(condition);
    }

    pub(super) fn write(&mut self, expr: ExprId) -> Option<Fragment> {
        self.write_with(expr, None)
    }

    /// With one of its names made to mean a column.
    pub(super) fn write_with(
        &mut self,
        expr: ExprId,
        swap: Option<(ExprId, SourceColumn<'a>)>,
    ) -> Option<Fragment> {
        let mut fragment = Fragment::default();
        self.append(Value::Expr(expr), swap, MAX_DEPTH, &mut fragment)?;
        Some(fragment)
    }

    pub(super) fn column(&mut self, column: SourceColumn<'a>) -> String {
        self.columns.insert((column.source, column.name));
        format!("_s{}.{}", column.source, quote::name(column.name))
    }

    fn append(
        &mut self,
        value: Value<'a>,
        swap: Option<(ExprId, SourceColumn<'a>)>,
        depth: usize,
        out: &mut Fragment,
    ) -> Option<()> {
        let query = self.query;
        let depth = query.step().and(depth.checked_sub(1))?;
        // Aliases of aliases can make the text far longer than the statement.
        if out.sql.len() > 2 * query.statement.tokens.sql.len() + SPARE_BYTES {
            return None;
        }
        let expr = match (value, swap) {
            (Value::Column(column), _) if column.select == self.select => {
                out.sources.insert(column.source);
                out.sql += &self.column(column);
                return Some(());
            }
            (Value::Expr(expr), Some((name, column))) if expr == name => {
                return self.append(Value::Column(column), None, depth, out);
            }
            (Value::Expr(expr), _)
                if !matches!(query.shape.exprs[expr].node, Node::Name { .. }) =>
            {
                expr
            }
            _ => {
                out.sql.push('(');
                self.append(query.meaning(value)?, swap, depth, out)?;
                out.sql.push(')');
                return Some(());
            }
        };
        let tokens = &query.statement.tokens;
        let span = |expr: ExprId| tokens.span(query.shape.exprs[expr].tokens.clone());
        let mut at = span(expr).start;
        for argument in query.shape.call(expr).1 {
            out.sql += tokens.sql.get(at..span(*argument).start)?;
            self.append(Value::Expr(*argument), swap, depth, out)?;
            at = span(*argument).end;
        }
        out.sql += tokens.sql.get(at..span(expr).end)?;
        Some(())
    }

    /// The query for `measures`, which see `values` as `_v0`, `_v1` and so on.
    pub(super) fn probe(mut self, values: &[String], measures: [&str; 2]) -> Option<String> {
        let query = self.query;
        let sources = &query.shape.selects[self.select].sources;
        let mut constraints = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            for name in &source.using {
                let mut earlier =
                    (0..index).map(|source| SourceColumn { select: self.select, source, name });
                let left = earlier.find(|column| index == 1 || query.exists(*column))?;
                self.columns.extend([(left.source, name.as_str()), (index, name.as_str())]);
            }
            let using: Vec<_> = source.using.iter().map(|name| quote::name(name)).collect();
            constraints.push(match source.on {
                Some(on) => format!(" ON {}", self.write(on)?.sql),
                None if using.is_empty() => String::new(),
                None => format!(" USING ({})", using.join(", ")),
            });
        }
        let mut from = String::new();
        for (index, (source, constraint)) in sources.iter().zip(constraints).enumerate() {
            let own = self.columns.iter().filter(|(source, _)| *source == index);
            let columns: String =
                own.map(|(_, name)| format!("_s{index}.{0} AS {0}, ", quote::name(name))).collect();
            // Filtering first lets the keys prune. On an optional side it would change the matches.
            let is_own = |condition: &&Fragment| {
                !source.is_optional && condition.sources.iter().eq([&index])
            };
            from += &format!(
                " {} (SELECT {columns}rowNumberInAllBlocks() + 1 AS _row{index} FROM {} AS _s{index}{}{} LIMIT {SAMPLE_ROWS}) AS _s{index}{constraint}",
                query.text(&source.join),
                query.text(&source.tokens),
                if source.is_final { " FINAL" } else { "" },
                where_clause(self.conditions.iter().filter(is_own)),
            );
        }
        let values: Vec<_> =
            values.iter().enumerate().map(|(index, sql)| format!("{sql} AS _v{index}")).collect();
        Some(format!(
            "{}SELECT toFloat64(ifNull({}, 0)), toFloat64(ifNull({}, 0)), count() FROM (SELECT {} FROM{from}{} LIMIT {SAMPLE_ROWS}) {}",
            self.with_clause(),
            measures[0],
            measures[1],
            values.join(", "),
            where_clause(self.conditions.iter()),
            query.text(&query.shape.settings),
        ))
    }

    /// The CTEs that the SELECT can use, outermost first.
    fn with_clause(&self) -> String {
        let selects = &self.query.shape.selects;
        let end = selects[self.select].sources.first().map_or(0, |source| source.tokens.start);
        let around = successors(Some(self.select), |select| selects[*select].outer);
        let mut ctes: Vec<_> =
            around.flat_map(|select| &selects[select].ctes).filter(|cte| cte.end <= end).collect();
        ctes.sort_by_key(|cte| cte.start);
        let ctes: Vec<_> = ctes.into_iter().map(|cte| self.query.text(cte)).collect();
        if ctes.is_empty() { String::new() } else { format!("WITH {} ", ctes.join(", ")) }
    }
}

fn where_clause<'f>(conditions: impl Iterator<Item = &'f Fragment>) -> String {
    let conditions: Vec<_> = conditions.map(|condition| format!("({})", condition.sql)).collect();
    if conditions.is_empty() {
        String::new()
    } else {
        format!(" WHERE {}", conditions.join(" AND "))
    }
}
