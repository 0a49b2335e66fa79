//! The SQL for one call, from its checked arguments.

use super::{buckets::Buckets, extent::Extent};
use crate::{
    error::Result,
    sql::{params::Params, quote, types::Class},
    text::{QUOTED_CHARS, clip},
    tools::measure::{ALIAS, Clock, Field, Metric, Window, invalid, is_join_alias},
};

/// Stands for every group outside the top ones.
pub(super) const OTHER: &str = "(other)";

pub(super) struct Time {
    pub(super) clock: Clock,
    pub(super) window: Window,
}

/// Which groups get rows of their own, ranked by the first metric over the whole window.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Groups {
    All,
    /// The rest are folded into one, before the metrics are taken.
    Top(usize),
    /// The rest are left out.
    Largest,
}

impl Groups {
    pub(super) fn count(self) -> Option<usize> {
        match self {
            Self::All => None,
            Self::Top(count) => Some(count),
            Self::Largest => Some(1),
        }
    }
}

pub(super) struct AggregatePlan<'a> {
    /// What follows FROM.
    pub(super) table: String,
    /// What follows that, for the joined columns.
    pub(super) joins: &'a str,
    /// `None` for `interval: "none"`.
    pub(super) buckets: Option<Buckets<'a>>,
    pub(super) groups: Vec<Field>,
    /// At least one.
    pub(super) metrics: Vec<Metric>,
    /// What a row inside the window meets.
    pub(super) window: Vec<String>,
    /// What a row meets if it counts as part of the table.
    pub(super) current: Vec<String>,
    /// The caller's conditions.
    pub(super) filters: Vec<String>,
    pub(super) params: Params,
}

/// A name that the caller chose must be its column's alone. Any other is lengthened until it is.
pub(super) fn check_names(has_buckets: bool, groups: &[Field], metrics: &[Metric]) -> Result<()> {
    let names = groups.iter().map(|it| &*it.name).chain(metrics.iter().map(|it| &*it.name));
    let names: Vec<_> = names.chain(has_buckets.then_some("bucket")).collect();
    let is_alias = |name: &str| name == ALIAS || is_join_alias(name);
    for Metric { name, .. } in metrics.iter().filter(|metric| metric.is_named) {
        let fault = if names.iter().filter(|it| *it == name).count() > 1 {
            "would be the name of two columns"
        } else if name == "top_groups" || name.split('.').next().is_some_and(is_alias) {
            "is a name that the SQL needs for itself"
        } else {
            continue;
        };
        let message = format!("`{}` {fault}.", clip(name, QUOTED_CHARS));
        return Err(invalid(message, "Give the metric another name after AS."));
    }
    Ok(())
}

impl AggregatePlan<'_> {
    /// The FROM and WHERE for the rows that meet `times` and the plan's other conditions.
    pub(super) fn rows(&self, times: &[String]) -> String {
        self.rows_with(self.joins, &[times, &self.filters].concat())
    }

    /// As [`Self::rows`], but without the caller's filters or the joined columns.
    pub(super) fn unfiltered_rows(&self, conditions: &[String]) -> String {
        self.rows_with("", conditions)
    }

    fn rows_with(&self, joins: &str, conditions: &[String]) -> String {
        let conditions = [conditions, &self.current].concat();
        match conditions.is_empty() {
            true => format!("FROM {}{joins}", self.table),
            false => format!("FROM {}{joins} WHERE {}", self.table, conditions.join(" AND ")),
        }
    }

    pub(super) fn sql(&self, kept: Groups, extent: Option<&Extent>) -> String {
        let mut conditions = self.window.clone();
        let numbers = extent.and_then(|extent| extent.numbers.as_ref());
        if let Some((buckets, numbers)) = self.buckets.as_ref().zip(numbers) {
            let number = buckets.number(&buckets.of_row());
            conditions.push(format!("{number} BETWEEN {} AND {}", numbers.start(), numbers.end()));
        }
        let mut names = Vec::from_iter(self.buckets.as_ref().map(|_| "bucket".to_owned()));
        let wanted = self.groups.iter().map(|it| &it.name);
        for wanted in wanted.chain(self.metrics.iter().map(|it| &it.name)) {
            let mut variants =
                std::iter::successors(Some(wanted.clone()), |name| Some(format!("{name}_")));
            names.extend(variants.find(|name| !names.contains(name)));
        }
        let names = names.iter().skip(self.buckets.iter().len()).map(|name| quote::name(name));
        let names: Vec<_> = names.collect();
        let (group_names, metric_names) = names.split_at(self.groups.len());

        // One number for any mix of types and NULLs. As a scalar, the list is made once for all shards.
        // When the clocks go back, two times have one text, unless that is in UTC.
        let is_time = |group: &Field| matches!(group.class(), Class::DateTime { .. });
        let identity = |group: &Field| match is_time(group) {
            true => format!("toTimeZone({}, 'UTC')", group.sql),
            false => group.sql.clone(),
        };
        let values: Vec<_> = self.groups.iter().map(identity).collect();
        let id = format!("cityHash64(toString(tuple({})))", values.join(", "));
        let with = kept.count().map_or(String::new(), |top| {
            format!(
                "WITH (SELECT groupArray(group_hash) FROM (SELECT {id} AS group_hash {} GROUP BY group_hash ORDER BY {} DESC, group_hash LIMIT {top})) AS top_groups ",
                self.rows(&conditions),
                self.metrics[0].sql
            )
        });
        let group = |Field { sql, .. }: &Field, kind: &Class| match kept {
            // An empty bucket's row then has NULL here, rather than a value that looks real.
            Groups::Top(_) => {
                format!("toNullable(if(has(top_groups, {id}), toString({sql}), '{OTHER}'))")
            }
            _ if kind.is_scalar() => format!("toNullable({sql})"),
            _ => sql.clone(),
        };
        let values = self.groups.iter().map(|field| group(field, field.class()));
        let values = values.chain(self.metrics.iter().map(|metric| metric.sql.clone()));
        let select: Vec<_> =
            values.zip(&names).map(|(value, name)| format!("{value} AS {name}")).collect();
        let select = select.join(", ");
        let keys = group_names.join(", ");
        conditions.extend((kept == Groups::Largest).then(|| format!("has(top_groups, {id})")));
        let rows = self.rows(&conditions);

        let Some(buckets) = &self.buckets else {
            let Some(first) = group_names.first() else { return format!("SELECT {select} {rows}") };
            let other_last = kept.count().map(|_| format!("ifNull({first} = '{OTHER}', 0), "));
            return format!(
                "{with}SELECT {select} {rows} GROUP BY {keys} ORDER BY {}{} DESC, {keys}",
                other_last.unwrap_or_default(),
                metric_names[0]
            );
        };
        let keys = if keys.is_empty() { keys } else { format!(", {keys}") };
        let fill = match (extent, numbers) {
            (None, _) => format!(" {}", buckets.fill()),
            (_, Some(_)) => format!(" {}", buckets.fill_gaps()),
            (_, None) => String::new(),
        };
        let mut columns = names.join(", ");
        let mut select = format!("{with}SELECT {} AS bucket, {select}", buckets.of_row());
        // WITH FILL gives a Nullable sum NULL, so a count tells the empty buckets, where it is 0.
        let mut shown = None;
        if self.metrics.iter().any(Metric::is_nullable_total) {
            let count = unused_name("row_count", &columns);
            let metrics = self.metrics.iter().zip(metric_names).map(|(metric, name)| {
                let zero = format!("defaultValueOfArgumentType(assumeNotNull(filled.{name}))");
                match metric.is_nullable_total() {
                    true => format!("if(filled.{count} = 0, {zero}, filled.{name}) AS {name}"),
                    false => name.clone(),
                }
            });
            shown = Some(group_names.iter().cloned().chain(metrics).collect::<Vec<_>>().join(", "));
            select += &format!(", count() AS {count}");
            columns += &format!(", {count}");
        }
        let grouped = format!("{rows} GROUP BY bucket{keys}");
        let unordered = match buckets.fill_guard().filter(|_| extent.is_none()) {
            None => format!("{select} {grouped}"),
            Some(guard) => {
                let name = unused_name("can_fill", &columns);
                format!(
                    "SELECT bucket, {columns} FROM ({select}, {guard} AS {name} {grouped}) WHERE {name}"
                )
            }
        };
        let filled = format!("{unordered} ORDER BY bucket{fill}{keys}");
        match shown {
            Some(shown) => buckets.select_from(&filled, &shown, &keys),
            None => buckets.labelled(filled, &columns, &keys),
        }
    }
}

fn unused_name(wanted: &str, columns: &str) -> String {
    let mut name = wanted.to_owned();
    while columns.contains(&name) {
        name.push('_');
    }
    name
}
