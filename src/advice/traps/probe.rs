//! Writes a probe: one SELECT's joins and filters again, over a bounded sample of each source.

use std::{collections::BTreeSet, iter::successors, mem::take};

use super::{
    blocks::{BlockSource, MAX_DEPTH},
    resolver::{Meaning, Resolver, SourceColumn},
    subexpr::{BlockId, Subexpr},
};
use crate::sql::{
    quote,
    tree::{Expr, Name, Query, visit::VisitMut},
};

/// The most rows of one source that go into a probe, and the most that come out of its joins.
pub(super) const SAMPLE_ROWS: u64 = 500_000;
/// Aliases of aliases can make a probe far longer than its statement, so copies count as work.
const BYTES_PER_STEP: usize = 8;

/// SQL in terms of the probe's own names.
pub(super) struct Fragment {
    pub(super) sql: String,
    /// The sources whose columns it uses.
    pub(super) sources: BTreeSet<usize>,
}

pub(super) struct ProbeWriter<'a> {
    resolver: &'a Resolver<'a>,
    block: BlockId,
    /// What the probe must read, by source and name.
    columns: BTreeSet<(usize, String)>,
    conditions: Vec<Fragment>,
}

/// Numbers a source's rows from 1, so it is 0 or NULL in a row that an outer join made up.
pub(super) fn row_number(source: usize) -> String {
    format!("_s{source}._row{source}")
}

/// The SELECT and then each that it reads alone and row for row, as far as one with joins.
pub(super) fn down_to_joins(resolver: &Resolver, block: BlockId) -> Vec<BlockId> {
    let inner = |outer: &BlockId| match &resolver.block(*outer).sources[..] {
        [only] => only.block.filter(|inner| !resolver.block(*inner).is_reduced),
        _ => None,
    };
    successors(Some(block), inner).take(MAX_DEPTH).collect()
}

impl<'a> ProbeWriter<'a> {
    /// For the last of `blocks`, under the filters of them all, except any that holds `suspect`.
    pub(super) fn new(
        resolver: &'a Resolver<'a>,
        blocks: &[BlockId],
        suspect: Subexpr,
    ) -> Option<Self> {
        // Each filter is walked below, so that must not begin once the budget is spent.
        resolver.spend(1)?;
        let block = *blocks.last()?;
        let mut writer = Self { resolver, block, columns: BTreeSet::new(), conditions: Vec::new() };
        for block in blocks.iter().map(|id| resolver.block(*id)) {
            if block.has_array_join {
                return None;
            }
            for filter in block.filters.iter().filter(|filter| !filter.contains(suspect)) {
                writer.keep_where(*filter)?;
            }
        }
        Some(writer)
    }

    pub(super) fn keep_where(&mut self, condition: Subexpr) -> Option<()> {
        let condition = self.write(condition)?;
        self.keep(condition);
        Some(())
    }

    pub(super) fn keep(&mut self, condition: Fragment) {
        self.conditions.push(condition);
    }

    pub(super) fn write(&mut self, subexpr: Subexpr) -> Option<Fragment> {
        self.write_with(subexpr, None)
    }

    /// As [`Self::write`], but the bare name of `unhidden` means that column and not an alias.
    pub(super) fn write_with(
        &mut self,
        subexpr: Subexpr,
        unhidden: Option<SourceColumn>,
    ) -> Option<Fragment> {
        let mut columns = BTreeSet::new();
        let expr = self.expand(Meaning::Subexpr(subexpr), unhidden, MAX_DEPTH, &mut columns)?;
        let sources = columns.iter().map(|(source, _)| *source).collect();
        self.columns.extend(columns);
        Some(Fragment { sql: expr.to_string(), sources })
    }

    pub(super) fn column(&mut self, column: SourceColumn) -> String {
        self.columns.insert((column.source, column.name.into()));
        sampled(column).to_string()
    }

    /// A copy in which each name is replaced, until only the sampled sources' `columns` are left.
    fn expand(
        &self,
        meaning: Meaning,
        unhidden: Option<SourceColumn>,
        depth: usize,
        columns: &mut BTreeSet<(usize, String)>,
    ) -> Option<Expr> {
        let depth = depth.checked_sub(1)?;
        let next = match meaning {
            Meaning::Column(column) if column.block == self.block => {
                columns.insert((column.source, column.name.into()));
                return Some(sampled(column));
            }
            Meaning::Subexpr(subexpr) if subexpr.name().is_none() => {
                // The first step is taken before the expression is measured, which walks all of it.
                self.resolver.spend(1)?;
                self.resolver.spend(subexpr.expr.to_string().len() / BYTES_PER_STEP)?;
                let mut copy = subexpr.expr.clone();
                let mut expansion = Expansion {
                    writer: self,
                    block: subexpr.block,
                    alias: subexpr.alias.map(String::from),
                    parameters: Vec::new(),
                    unhidden,
                    depth,
                    columns,
                    has_failed: false,
                };
                expansion.expr(&mut copy);
                return (!expansion.has_failed).then_some(copy);
            }
            Meaning::Subexpr(subexpr) => match unhidden {
                Some(column) if subexpr.name() == Some((None, column.name)) => {
                    Meaning::Column(column)
                }
                _ => self.resolver.follow(meaning)?,
            },
            Meaning::Column(_) => self.resolver.follow(meaning)?,
        };
        self.expand(next, None, depth, columns)
    }

    /// The query for `measures`, which see `values` as `_v0`, `_v1` and so on.
    pub(super) fn finish(mut self, values: &[String], measures: [&str; 2]) -> Option<String> {
        let resolver = self.resolver;
        let block = resolver.block(self.block);
        // The joins' conditions read columns too, so they are written before the samples.
        let constraints: Vec<_> =
            (0..block.sources.len()).map(|index| self.constraint(index)).collect::<Option<_>>()?;
        let mut from = String::new();
        for (index, (source, constraint)) in block.sources.iter().zip(constraints).enumerate() {
            if index > 0 {
                from += &source.join.words().to_string();
            }
            from += &format!(" ({}) AS _s{index}{constraint}", self.sample(index, source));
        }
        let ctes = listed("WITH ", ", ", &block.ctes);
        let values = values.iter().enumerate().map(|(index, sql)| format!("{sql} AS _v{index}"));
        let values = listed("", ", ", values);
        let filter = where_clause(&self.conditions);
        let settings = listed(" SETTINGS ", ", ", resolver.request.tree().closing_settings());
        let [first, second] = measures;
        let sql = format!(
            "{ctes} SELECT toFloat64(ifNull({first}, 0)), toFloat64(ifNull({second}, 0)), count() \
             FROM (SELECT {values} FROM{from}{filter} LIMIT {SAMPLE_ROWS}){settings}"
        );
        Some(sql.trim_start().into())
    }

    /// The ON or USING of a source's join.
    fn constraint(&mut self, index: usize) -> Option<String> {
        let resolver = self.resolver;
        let block = self.block;
        let source = &resolver.block(block).sources[index];
        let has_plain_using = source.using().count() == source.join.using.iter().flatten().count();
        // What such a join matches on would not be among the sampled columns.
        if source.join.is_natural || source.join.is_lateral || !has_plain_using {
            return None;
        }
        if let Some(on) = &source.join.on {
            return Some(format!(" ON {}", self.write(Subexpr::root(on, block))?.sql));
        }
        for name in source.using() {
            let mut earlier = (0..index).map(|source| SourceColumn { block, source, name });
            let left = earlier.find(|column| index == 1 || resolver.exists(*column))?;
            self.columns.extend([(left.source, name.into()), (index, name.into())]);
        }
        let names = listed("", ", ", source.using().map(quote::name));
        Some(if names.is_empty() { names } else { format!(" USING ({names})") })
    }

    /// The first rows of a source, with the columns that the probe reads.
    fn sample(&self, index: usize, source: &BlockSource) -> String {
        let own = self.columns.iter().filter(|(source, _)| *source == index);
        let columns: String =
            own.map(|(_, name)| format!("_s{index}.{0} AS {0}, ", quote::name(name))).collect();
        // Filtering first lets the keys prune. On an optional side it would change the matches.
        let is_own =
            |condition: &&Fragment| !source.is_optional && condition.sources.iter().eq([&index]);
        format!(
            "SELECT {columns}rowNumberInAllBlocks() + 1 AS _row{index} FROM {} AS _s{index}{}{} LIMIT {SAMPLE_ROWS}",
            source.written.relation,
            if source.written.is_final { " FINAL" } else { "" },
            where_clause(self.conditions.iter().filter(is_own)),
        )
    }
}

/// Replaces the names in a copy of one expression, and takes out its aliases.
struct Expansion<'a> {
    writer: &'a ProbeWriter<'a>,
    block: BlockId,
    /// As [`Subexpr::alias`].
    alias: Option<String>,
    /// Those of the lambdas around the present part.
    parameters: Vec<String>,
    unhidden: Option<SourceColumn<'a>>,
    depth: usize,
    columns: &'a mut BTreeSet<(usize, String)>,
    has_failed: bool,
}

impl VisitMut for Expansion<'_> {
    /// A subquery's names are its own.
    fn query(&mut self, _: &mut Query) {}

    fn expr(&mut self, expr: &mut Expr) {
        self.has_failed |= self.depth == 0;
        if self.has_failed {
            return;
        }
        self.depth -= 1;
        match expr {
            Expr::Name(name) if name.0.first().is_some_and(|it| self.parameters.contains(it)) => {}
            Expr::Name(_) => {
                let subexpr = Subexpr { expr, block: self.block, alias: self.alias.as_deref() };
                let meaning = Meaning::Subexpr(subexpr);
                match self.writer.expand(meaning, self.unhidden, self.depth, self.columns) {
                    Some(expanded) => *expr = expanded,
                    None => self.has_failed = true,
                }
            }
            Expr::Alias(inner, alias) => {
                let outer = self.alias.replace(take(alias));
                self.expr(inner);
                self.alias = outer;
                *expr = take(inner);
            }
            Expr::Lambda(parameters, body) => {
                let outer = self.parameters.len();
                self.parameters.extend_from_slice(parameters);
                self.expr(body);
                self.parameters.truncate(outer);
            }
            _ => self.walk_expr(expr),
        }
        self.depth += 1;
    }
}

/// A column as the probe names it.
fn sampled(column: SourceColumn) -> Expr {
    Expr::Name(Name::of([&format!("_s{}", column.source), column.name]))
}

fn where_clause<'a>(conditions: impl IntoIterator<Item = &'a Fragment>) -> String {
    listed(" WHERE ", " AND ", conditions.into_iter().map(|it| format!("({})", it.sql)))
}

/// `keyword` and the items, or nothing if there are none.
fn listed(keyword: &str, between: &str, items: impl IntoIterator<Item: ToString>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { String::new() } else { format!("{keyword}{}", items.join(between)) }
}
