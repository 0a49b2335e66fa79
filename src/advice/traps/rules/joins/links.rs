//! What a SELECT's sources are matched on, so that each can be probed on its own.

use std::collections::BTreeSet;

use crate::{
    advice::traps::{
        probe::{Fragment, ProbeWriter, SAMPLE_ROWS, matched_by_using, sampled},
        resolver::{Resolver, SourceColumn},
        subexpr::{BlockId, Subexpr},
    },
    knowledge,
    sql::tree::{Expr, JoinKind},
};

pub(super) struct Links<'a> {
    resolver: &'a Resolver<'a>,
    block: BlockId,
    pub(super) writer: ProbeWriter<'a>,
    /// Each side is of one source. An equality is here both ways round.
    equalities: Vec<(Fragment, Fragment)>,
    /// The conditions that are on one source alone.
    pub(super) filters: Vec<Fragment>,
    /// Whether some condition is of neither kind, and so is left out.
    pub(super) is_partial: bool,
}

/// The values that tell a source's rows apart, as far as its join goes.
pub(super) struct Key {
    pub(super) source: usize,
    pub(super) parts: Vec<String>,
    /// Values that set rows apart although they are not matched on. They may be NULL.
    pub(super) groups: Vec<String>,
}

/// The sources whose keys a probe of [`Links::key_probe`] found in more than one row.
pub(super) fn with_repeats(first_number: f64) -> impl Iterator<Item = usize> {
    (0..u32::BITS as usize).filter(move |source| (first_number as u32 >> source) & 1 == 1)
}

impl<'a> Links<'a> {
    /// For the last of `blocks`, under the filters of them all.
    pub(super) fn of(resolver: &'a Resolver<'a>, blocks: &[BlockId]) -> Option<Self> {
        resolver.spend(1)?;
        let block = *blocks.last()?;
        let writer = ProbeWriter::unfiltered(resolver, block);
        let mut links = Self {
            resolver,
            block,
            writer,
            equalities: Vec::new(),
            filters: Vec::new(),
            is_partial: false,
        };
        for (index, source) in resolver.block(block).sources.iter().enumerate() {
            let join = source.join;
            if let Some(on) = &join.on {
                // A row of the side that an outer join keeps stays, whatever the ON says of it.
                links.add(Subexpr::root(on, block), &|filtered| match join.kind {
                    JoinKind::Left => filtered == index,
                    JoinKind::Right => filtered < index,
                    kind => kind != JoinKind::Full,
                });
            }
            for name in source.using() {
                let right = SourceColumn { block, source: index, name };
                let sides = [matched_by_using(resolver, right)?, right].map(|column| Fragment {
                    sql: links.writer.column(column),
                    sources: [column.source].into(),
                });
                links.add_equality(sides);
            }
            links.is_partial |=
                join.is_natural || source.using().count() < join.using.iter().flatten().count();
        }
        // Above a window function, a filter may be on its value, which no source has alone.
        let mut is_above_window = false;
        for block in blocks.iter().rev().map(|block| resolver.block(*block)) {
            match is_above_window {
                true => links.is_partial |= !block.filters.is_empty(),
                false => block.filters.iter().for_each(|filter| links.keep_where(*filter)),
            }
            is_above_window |= block.items.iter().any(|item| item.expr.contains(Expr::is_window));
        }
        Some(links)
    }

    pub(super) fn keep_where(&mut self, condition: Subexpr) {
        self.add(condition, &|_| true);
    }

    fn add(&mut self, condition: Subexpr, can_filter: &dyn Fn(usize) -> bool) {
        let arguments = condition.arguments();
        match (&*condition.function(), &arguments[..]) {
            ("and", parts) => return parts.iter().for_each(|part| self.add(*part, can_filter)),
            // A subquery may be correlated, or far dearer than the rest of the probe.
            _ if condition
                .expr
                .contains(|it| matches!(it, Expr::Subquery(_) | Expr::Exists(_))) =>
            {
                self.is_partial = true;
                return;
            }
            ("equals", &[left, right]) => {
                if let Some((left, right)) = self.writer.write(left).zip(self.writer.write(right))
                    && left.only_source().zip(right.only_source()).is_some_and(|it| it.0 != it.1)
                {
                    return self.add_equality([left, right]);
                }
            }
            _ => {}
        }
        match self.writer.write(condition) {
            Some(filter) if filter.only_source().is_some_and(can_filter) => {
                self.filters.push(filter)
            }
            Some(constant) if constant.sources.is_empty() => {}
            _ => self.is_partial = true,
        }
    }

    fn add_equality(&mut self, [left, right]: [Fragment; 2]) {
        self.equalities.extend([(left.clone(), right.clone()), (right, left)]);
    }

    /// Each value of `source` that must equal one of any of `others`, with that one.
    pub(super) fn between(&self, source: usize, others: &BTreeSet<usize>) -> Vec<(&str, &str)> {
        let linking = self.equalities.iter().filter(|(own, other)| {
            own.sources.contains(&source) && other.sources.is_subset(others)
        });
        linking.map(|(own, other)| (&*own.sql, &*other.sql)).collect()
    }

    /// Whether the two sources are matched on just these pairs of their columns.
    pub(super) fn is_on(&self, source: usize, other: usize, pairs: &[(&str, &str)]) -> bool {
        let sql =
            |source, name| sampled(SourceColumn { block: self.block, source, name }).to_string();
        let wanted =
            Vec::from_iter(pairs.iter().map(|(own, its)| (sql(source, own), sql(other, its))));
        let wanted = BTreeSet::from_iter(wanted.iter().map(|(own, its)| (&**own, &**its)));
        wanted == BTreeSet::from_iter(self.between(source, &[other].into()))
    }

    /// Whether the two sources are matched on just the key of `join`.
    pub(super) fn is_along(&self, source: usize, other: usize, join: &knowledge::Join) -> bool {
        self.is_on(
            source,
            other,
            &Vec::from_iter(join.on.iter().map(|(own, its)| (&**own, &**its))),
        )
    }

    /// Whether the rows of `source` look up those of `other`, by a known many-to-one join.
    pub(super) fn looks_up(&self, source: usize, other: usize) -> bool {
        let (known, sources) = (self.resolver.known, &self.resolver.block(self.block).sources);
        known.starting_at(&sources[source]).any(|join| {
            join.kind == knowledge::JoinKind::ManyToOne
                && known.is_table(&sources[other], &join.to)
                && self.is_along(source, other, join)
        })
    }

    pub(super) fn neighbours(&self, source: usize) -> BTreeSet<usize> {
        let own = self.equalities.iter().filter(|(own, _)| own.sources.contains(&source));
        own.filter_map(|(_, other)| other.only_source()).collect()
    }

    pub(super) fn filters_of(&self, source: usize) -> impl Iterator<Item = &Fragment> {
        self.filters.iter().filter(move |filter| filter.sources.contains(&source))
    }

    pub(super) fn key(&self, source: usize, others: &BTreeSet<usize>) -> Key {
        let parts = self.between(source, others).iter().map(|(own, _)| (*own).into()).collect();
        Key { source, parts, groups: Vec::new() }
    }

    /// The key by which each other source is reached from `start`. If all of these are unique, no
    /// row of `start` has two matches. A source that is matched on nothing has an empty key.
    pub(super) fn keys_from(&self, start: usize, sources: usize) -> Vec<Key> {
        let mut reached = BTreeSet::from([start]);
        let mut keys = Vec::new();
        loop {
            let others = (0..sources).filter(|source| !reached.contains(source));
            let others = others.map(|source| self.key(source, &reached));
            let Some(key) = others.min_by_key(|key| key.parts.is_empty()) else { return keys };
            reached.insert(key.source);
            keys.push(key);
        }
    }

    /// Whether its source is a subquery that groups by no more than the key, or has one row.
    pub(super) fn is_grouped_by(&mut self, key: &Key) -> bool {
        let (resolver, block, source) = (self.resolver, self.block, key.source);
        let Some(inner) = resolver.block(block).sources[source].block else { return false };
        let inner = resolver.block(inner);
        let in_key = inner.outputs.iter().filter(|(name, _)| {
            let sql = self.writer.column(SourceColumn { block, source, name });
            key.parts.contains(&sql) || key.groups.contains(&sql)
        });
        let in_key = Vec::from_iter(in_key);
        let is_in_key = |group: &Subexpr| {
            in_key
                .iter()
                .any(|(name, item)| item.expr == group.expr || group.name() == Some((None, name)))
        };
        (!inner.groups.is_empty()
            || inner.items.iter().any(|item| item.expr.contains(Expr::is_aggregate)))
            && inner.groups.iter().all(is_in_key)
            && !inner.has_subtotals
            && inner.queries.iter().all(|query| query.rest.is_empty())
    }

    /// Tests each key on its source alone, since samples of two large tables may not meet at all.
    /// The first number is for [`with_repeats`]. The second is the fewest rows that were left of any
    /// source which is filtered, or may be so within.
    pub(super) fn key_probe(&self, keys: &[Key], is_filtered: bool) -> String {
        let test = |Key { source, parts, groups }: &Key| {
            let values = parts.iter().chain(groups).map(|sql| format!(", {sql}"));
            // A NULL matches nothing.
            let can_match = parts.iter().map(|sql| format!(" AND isNotNull({sql})"));
            let items = format!(
                "tuple(1{}) AS _key, 1{} AS _can_match",
                String::from_iter(values),
                String::from_iter(can_match)
            );
            let filters = Vec::from_iter(self.filters_of(*source).filter(|_| is_filtered));
            let is_table = self.resolver.block(self.block).sources[*source].table().is_some();
            let left = match is_table && filters.is_empty() {
                true => format!("if(count() > 0, toUInt64({SAMPLE_ROWS}), 0)"),
                false => "count()".into(),
            };
            format!(
                "SELECT (count() > uniqExact(_key)) * {} AS _repeats, {left} AS _left, count() AS _count FROM ({}) WHERE _can_match",
                1 << source,
                self.writer.first_rows(*source, &items, filters),
            )
        };
        let tests = Vec::from_iter(keys.iter().map(test)).join(" UNION ALL ");
        self.writer.statement(["sum(_repeats)", "min(_left)", "max(_count)"], &format!("({tests})"))
    }
}
