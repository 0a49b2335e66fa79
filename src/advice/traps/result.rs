//! What a statement's own rows show. They can clear a form that is often harmless, at no cost.

use serde_json::value::RawValue;

use super::{resolver::Resolver, subexpr::Subexpr};
use crate::{advice::fix::may_be_cheap, clickhouse::RowSet};

/// See [`is_small`].
const FEW_ROWS: u64 = 100_000;

/// What is in one column of the result, or in all of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    /// Whether there is a 0, an empty text, NaN or a time in 1970.
    pub(super) has_default: bool,
    /// The size of the number that is furthest from 0.
    pub(super) largest: f64,
    pub(super) has_non_ascii: bool,
}

impl Seen {
    pub(super) fn in_each_column(rows: &RowSet) -> Vec<Self> {
        let mut columns = vec![Self::default(); rows.columns.len()];
        for row in rows.rows::<Vec<&RawValue>>().flatten() {
            for (seen, cell) in columns.iter_mut().zip(row) {
                *seen = seen.with(Self::in_cell(cell.get()));
            }
        }
        columns
    }

    fn in_cell(json: &str) -> Self {
        let text = json.trim_matches('"');
        let number = text.parse::<f64>().ok();
        Self {
            has_default: text.is_empty()
                || number.is_some_and(|it| it == 0.0 || !it.is_finite())
                // West of Greenwich, the epoch is in 1969. A Date32 starts in 1900.
                || ["1970-01-01", "1969-12-31", "1900-01-01"].iter().any(|it| text.starts_with(it)),
            largest: number.filter(|it| it.is_finite()).map_or(0.0, f64::abs),
            has_non_ascii: !text.is_ascii() || text.starts_with("{\"hex\":"),
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            has_default: self.has_default || other.has_default,
            largest: self.largest.max(other.largest),
            has_non_ascii: self.has_non_ascii || other.has_non_ascii,
        }
    }
}

/// What is in the column of the result that is `subexpr` itself, if there is one.
pub(super) fn own_column(resolver: &Resolver, subexpr: Subexpr) -> Option<Seen> {
    column_of(resolver, |item| std::ptr::eq(item.expr, subexpr.expr))
}

/// The same for a column that `subexpr` is a part of.
pub(super) fn column_around(resolver: &Resolver, subexpr: Subexpr) -> Option<Seen> {
    column_of(resolver, |item| item.contains(subexpr))
}

fn column_of(resolver: &Resolver, is_item: impl Fn(&Subexpr) -> bool) -> Option<Seen> {
    let items = &resolver.block(0).items;
    let place = items.iter().position(is_item)?;
    let columns = resolver.seen();
    columns.get(place).filter(|_| columns.len() == items.len()).copied()
}

pub(super) fn all_columns(resolver: &Resolver) -> Seen {
    resolver.seen().iter().copied().fold(Seen::default(), Seen::with)
}

/// `None` where the caller may not know.
pub(super) fn rows_read(resolver: &Resolver) -> Option<u64> {
    resolver.result?.shown_rows_read()
}

/// Whether the statement read so little that it is worth running again on slight evidence. Where
/// the rows read are hidden, only its time can tell.
pub(super) fn is_small(resolver: &Resolver) -> bool {
    !resolver.request.is_export()
        && match rows_read(resolver) {
            Some(rows) => rows <= FEW_ROWS,
            None => resolver.result.is_none_or(may_be_cheap),
        }
}
