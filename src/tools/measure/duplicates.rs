//! Whether the rows of a period are copies of one another, as they are after a repeated load.

use super::{
    choice::is_load_time,
    source::{PROBE_TIME, SMALL_ANSWER, qualified},
    subject::Subject,
};
use crate::{
    call::{CacheUse, Call, QueryOptions},
    sql::{Caps, Request, params::Params},
};

/// The count of distinct rows is an estimate, whose error is far below this part of the rows.
const MIN_SHARE: f64 = 0.02;
const MIN_COPIES: u64 = 5;
/// Rows with few columns are often alike, and more so when there are more of them.
const MIN_GROWTH: f64 = 10.0;

/// The rows to look at, as parts of a query.
pub(in crate::tools) struct Rows<'a> {
    /// What follows FROM.
    pub(in crate::tools) from: &'a str,
    /// What each row meets, in either period.
    pub(in crate::tools) conditions: &'a [String],
    pub(in crate::tools) params: &'a Params,
}

/// Of the rows in one period.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::tools) struct Copies {
    pub(in crate::tools) rows: u64,
    /// Exact for a few thousand, and otherwise within about half a percent.
    pub(in crate::tools) distinct: u64,
}

impl Copies {
    /// The part of the rows that only repeat another.
    pub(in crate::tools) fn share(self) -> f64 {
        self.rows.saturating_sub(self.distinct) as f64 / self.rows.max(1) as f64
    }

    fn is_unlike(self, before: Self) -> bool {
        // One copy is added, since a few rows without any prove little.
        let usual = before.share() + 1.0 / before.rows.max(1) as f64;
        self.rows >= self.distinct + MIN_COPIES && self.share() >= MIN_SHARE.max(usual * MIN_GROWTH)
    }
}

/// The rows that meet `during`, if many are copies and those that meet `before` are not. `None` also
/// if that cannot be learnt quickly. It takes one scan of both periods, and under 1 MB of state.
pub(in crate::tools) async fn find(
    call: &Call,
    subject: Subject<'_>,
    rows: Rows<'_>,
    [before, during]: [&str; 2],
) -> Option<Copies> {
    // A subject has only the columns that its caller may read. Each load has its own time.
    let columns = subject.columns().iter().filter(|column| {
        let says_when_loaded = column.class().is_time() && is_load_time(column);
        !column.is_ephemeral() && !column.is_computed() && !says_when_loaded
    });
    let columns: Vec<_> = columns.map(|column| qualified(&column.name)).collect();
    let conditions = [rows.conditions, &[format!("(({before}) OR ({during}))")]].concat();
    // Text gives one hash for any mix of types and NULLs.
    let sql = format!(
        "SELECT toUInt8(ifNull({during}, 0)) AS _during, count(), uniqCombined64(18)(cityHash64(toString(tuple({})))) FROM {} WHERE {} GROUP BY _during ORDER BY _during",
        columns.join(", "),
        rows.from,
        conditions.join(" AND ")
    );
    let request = Request::new(sql, rows.params.clone()).ok()?;
    let options = QueryOptions::plain(Caps { rows: 2, ..SMALL_ANSWER });
    let call = call.with_time_limit(PROBE_TIME * 2);
    let answer = call.fetch(request, options.cache(CacheUse::Reuse)).await.ok()?;
    let periods = answer.rows.all::<(u8, u64, u64)>().ok()?;
    let periods = <[_; 2]>::try_from(periods).ok()?;
    let [before, during] = periods.map(|(_, rows, distinct)| Copies { rows, distinct });
    during.is_unlike(before).then_some(during)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_count_only_where_they_are_new() {
        let copies = |rows, distinct| Copies { rows, distinct };
        assert!(copies(2000, 1000).is_unlike(copies(1000, 1000)));
        assert!(copies(1100, 1000).is_unlike(copies(1000, 999)));
        assert!(!copies(2000, 1000).is_unlike(copies(1000, 700)));
        assert!(!copies(1003, 1000).is_unlike(copies(1000, 1000)));
        assert!(!copies(12, 6).is_unlike(copies(3, 3)));
    }
}
