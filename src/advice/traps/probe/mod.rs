//! Writes a probe: one SELECT's joins and filters again, over the first rows of each source.
//!
//! That bounds what comes out of a source. [`sampling`] then bounds what is read for it.

mod expansion;
mod reads;
pub(super) mod sampling;

use std::{collections::BTreeSet, iter::successors};

use super::{
    blocks::MAX_DEPTH,
    resolver::{Meaning, Resolver, SourceColumn},
    subexpr::{BlockId, Subexpr},
};
use crate::sql::{
    quote,
    tree::{Expr, Name, Source},
};

/// The most rows of one source that go into a probe, and the most that come out of its joins.
pub(super) const SAMPLE_ROWS: u64 = 500_000;

/// SQL in terms of the probe's own names.
#[derive(Clone)]
pub(super) struct Fragment {
    pub(super) sql: String,
    /// The sources whose columns it uses.
    pub(super) sources: BTreeSet<usize>,
}

impl Fragment {
    pub(super) fn only_source(&self) -> Option<usize> {
        self.sources.first().copied().filter(|_| self.sources.len() == 1)
    }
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

/// The column of an earlier source that USING compares with `right`.
pub(super) fn matched_by_using<'a>(
    resolver: &Resolver,
    right: SourceColumn<'a>,
) -> Option<SourceColumn<'a>> {
    let mut earlier = (0..right.source).map(|source| SourceColumn { source, ..right });
    earlier.find(|column| right.source == 1 || resolver.exists(*column))
}

impl<'a> ProbeWriter<'a> {
    /// For the last of `blocks`, under the filters of them all, except any that holds `suspect`.
    /// There is none for a suspect within a lambda, whose parameters are no columns.
    pub(super) fn new(
        resolver: &'a Resolver<'a>,
        blocks: &[BlockId],
        suspect: Subexpr,
    ) -> Option<Self> {
        resolver.spend(resolver.blocks.sites.len())?;
        let mut sites = resolver.blocks.sites.iter().map(|site| site.subexpr);
        if sites.any(|it| matches!(it.expr, Expr::Lambda(..)) && it.contains(suspect)) {
            return None;
        }
        Self::under(resolver, blocks, |filter| !filter.contains(suspect))
    }

    /// For the last of `blocks`, under those of their filters that `keeps` accepts.
    pub(super) fn under(
        resolver: &'a Resolver<'a>,
        blocks: &[BlockId],
        keeps: impl Fn(Subexpr) -> bool,
    ) -> Option<Self> {
        // Each filter is walked below, so that must not begin once the budget is spent.
        resolver.spend(1)?;
        let mut writer = Self::unfiltered(resolver, *blocks.last()?);
        for block in blocks.iter().map(|id| resolver.block(*id)) {
            if block.has_array_join {
                return None;
            }
            for filter in block.filters.iter().filter(|filter| keeps(**filter)) {
                writer.keep_where(*filter)?;
            }
        }
        Some(writer)
    }

    pub(super) fn unfiltered(resolver: &'a Resolver<'a>, block: BlockId) -> Self {
        Self { resolver, block, columns: BTreeSet::new(), conditions: Vec::new() }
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
            from += &format!(" ({}) AS _s{index}{constraint}", self.sample(index));
        }
        let values = values.iter().enumerate().map(|(index, sql)| format!("{sql} AS _v{index}"));
        let values = listed("", ", ", values);
        let filter = where_clause(self.conditions.iter().filter(|it| self.owner(it).is_none()));
        let [first, second] = measures;
        let rows = format!("(SELECT {values} FROM{from}{filter} LIMIT {SAMPLE_ROWS})");
        Some(self.statement([first, second, "count()"], &rows))
    }

    /// A probe of any shape, with the CTEs and the settings of the caller's statement. The last of
    /// `measures` is the number of rows.
    pub(super) fn statement(&self, measures: [&str; 3], from: &str) -> String {
        let ctes = listed("WITH ", ", ", &self.resolver.block(self.block).ctes);
        let settings = listed(" SETTINGS ", ", ", self.resolver.request.tree().closing_settings());
        let [first, second, rows] = measures;
        let sql = format!(
            "{ctes} SELECT toFloat64(ifNull({first}, 0)), toFloat64(ifNull({second}, 0)), {rows} FROM {from}{settings}"
        );
        sql.trim_start().into()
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
            let left = matched_by_using(resolver, SourceColumn { block, source: index, name })?;
            self.columns.extend([(left.source, name.into()), (index, name.into())]);
        }
        let names = listed("", ", ", source.using().map(quote::name));
        Some(if names.is_empty() { names } else { format!(" USING ({names})") })
    }

    /// The source that is filtered by `condition` before it is joined, which lets its keys prune.
    /// On an optional side, that would change the matches.
    fn owner(&self, condition: &Fragment) -> Option<usize> {
        let sources = &self.resolver.block(self.block).sources;
        condition.only_source().filter(|source| !sources[*source].is_optional)
    }

    /// The first rows of a source, numbered, with the columns that the probe reads.
    fn sample(&self, index: usize) -> String {
        let own = self.conditions.iter().filter(|it| self.owner(it) == Some(index));
        let rows = self.first_rows(index, &self.items(index, &format!("_s{index}")), own);
        // Next to a Distributed table, each shard would number its own rows.
        let items = self.items(index, "_rows");
        format!("SELECT {items}, rowNumberInAllBlocks() + 1 AS _row{index} FROM ({rows}) AS _rows")
    }

    /// A SELECT of `items` from the first rows of a source that meet `conditions`.
    pub(super) fn first_rows<'c>(
        &self,
        source: usize,
        items: &str,
        conditions: impl IntoIterator<Item = &'c Fragment>,
    ) -> String {
        let from = self.aliased(source, &format!("_s{source}"));
        format!("SELECT {items} FROM {from}{} LIMIT {SAMPLE_ROWS}", where_clause(conditions))
    }

    /// A SELECT of every row of a source. If that is too many, the probe gives no rows.
    pub(super) fn all_rows(&self, source: usize, item: &str) -> String {
        let items = self.items(source, reads::WHOLE);
        format!("SELECT {items}, {item} FROM {}", self.aliased(source, reads::WHOLE))
    }

    /// The columns of a source that have been written so far, as the items of a SELECT.
    pub(super) fn items(&self, source: usize, qualifier: &str) -> String {
        let own = self.columns.iter().filter(|(it, _)| *it == source);
        let own = own.map(|(_, name)| format!("{qualifier}.{0} AS {0}", quote::name(name)));
        Some(listed("", ", ", own)).filter(|items| !items.is_empty()).unwrap_or("1".into())
    }

    fn aliased(&self, source: usize, alias: &str) -> Source {
        let written = self.resolver.block(self.block).sources[source].written;
        Source { alias: Some(alias.into()), ..written.clone() }
    }
}

/// A column as the probe names it.
pub(super) fn sampled(column: SourceColumn) -> Expr {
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
