//! The rows of both periods, a survey of them, and the drivers' figures.

use serde::Deserialize;
use serde_json::Value;

use super::{
    dimensions::{Candidates, Dimension, ValueCounts, as_text},
    segments::{Segment, terms_of},
};
use crate::{
    error::Result,
    sql::{params::Params, types::Class},
    tools::measure::{Metric, Queries},
};

/// The most common keys of a Map that are considered.
const MAX_KEYS: usize = 100;
/// Longer keys are data rather than names.
const MAX_KEY_BYTES: usize = 100;

/// What each row adds to the tallies.
#[derive(Clone, Copy)]
pub(super) enum RowValue {
    /// 1.
    One,
    /// The metric's argument.
    Itself,
    /// 1 if the argument is above this, and otherwise 0.
    Above(f64),
    /// 1 for each distinct value of the argument, shared equally among its rows.
    Shared,
    /// The argument, in a row that counts as its weight over `unit` rows. With that unit, the
    /// weights add up to as many equal rows as would give the same evidence. `ratio` is about the
    /// metric's value.
    Weighted { unit: f64, ratio: f64 },
}

/// Of what the rows add to a ratio's divisor. All are 0 for any other metric, and -1 if not finite.
#[derive(Deserialize, Clone, Copy)]
pub(super) struct Weights {
    pub(super) sum: f64,
    pub(super) squares: f64,
    pub(super) least: f64,
}

/// The rows of both periods.
pub(super) struct Scans<'a> {
    pub(super) metric: &'a Metric,
    pub(super) table: String,
    pub(super) conditions: Vec<String>,
    pub(super) params: Params,
    pub(super) is_current: &'a str,
}

#[derive(Deserialize)]
pub(super) struct PeriodSurvey {
    is_current: u8,
    pub(super) rows: u64,
    pub(super) value: Value,
    pub(super) weights: Weights,
    /// The first and last row's time, in Unix seconds.
    pub(super) times: [i64; 2],
    pub(super) counts: ValueCounts,
}

/// What the rows of each of some segments meet, and the parameters for that and for a scan.
pub(super) struct SegmentTests {
    pub(super) tests: Vec<String>,
    pub(super) params: Params,
}

/// Some rows in one period.
#[derive(Clone)]
pub(super) struct Measured {
    pub(super) value: Value,
    /// For each dimension, the text of its value if all the rows have that one.
    pub(super) shared: Vec<Option<String>>,
}

impl Scans<'_> {
    pub(super) fn select(&self, list: &str) -> String {
        format!(
            "SELECT toUInt8(ifNull({}, 0)) AS _current, {list} FROM {} WHERE {}",
            self.is_current,
            self.table,
            self.conditions.join(" AND ")
        )
    }

    /// The baseline and the current period, where they have rows.
    pub(super) async fn survey(
        &self,
        queries: &mut Queries<'_>,
        time: &str,
        candidates: &Candidates,
    ) -> Result<[Option<PeriodSurvey>; 2]> {
        let counts: Vec<_> = candidates.list.iter().map(value_counts).collect();
        let weights = self.metric.weight.as_ref().map_or("[0, 0, 0]".into(), |it| {
            format!("arrayMap(_w -> ifNotFinite(_w, -1), [sum({it}), sum({it} * {it}), min({it})])")
        });
        let list = format!(
            "count(), {}, {weights}, [toUnixTimestamp(toDateTime(min({time}), 'UTC')), toUnixTimestamp(toDateTime(max({time}), 'UTC'))], [{}]",
            self.metric.sql,
            counts.join(", ")
        );
        let sql = self.select(&list) + " GROUP BY _current";
        let mut periods = [None, None];
        for survey in queries.rows::<PeriodSurvey>(sql, &self.params).await? {
            let at = usize::from(survey.is_current != 0);
            periods[at] = Some(survey);
        }
        Ok(periods)
    }

    pub(super) fn tests(&self, dimensions: &[Dimension], segments: &[&Segment]) -> SegmentTests {
        let mut params = self.params.clone();
        let mut tests = Vec::new();
        for segment in segments {
            let mut test = |(at, value): &(usize, Option<String>)| {
                let text = as_text(&dimensions[*at].sql);
                let name = format!("term{}", params.len());
                let Some(value) = value else { return format!("isNull({text})") };
                params.insert(name.clone(), value.clone().into());
                format!("ifNull({text} = {{{name}:String}}, 0)")
            };
            let terms = terms_of(segment).map(|terms| {
                format!("({})", terms.iter().map(&mut test).collect::<Vec<_>>().join(" OR "))
            });
            tests.push(format!("({})", terms.collect::<Vec<_>>().join(" AND ")));
        }
        SegmentTests { tests, params }
    }

    /// The metric itself in both periods, for each segment and then for the rows in none of them.
    pub(super) async fn figures(
        &self,
        queries: &mut Queries<'_>,
        dimensions: &[Dimension],
        segments: &[&Segment],
    ) -> Result<Vec<[Option<Measured>; 2]>> {
        let SegmentTests { mut tests, params } = self.tests(dimensions, segments);
        tests.push(format!("NOT ({})", tests.join(" OR ")));
        let shared = dimensions.iter().map(|it| {
            let text = format!("ifNull({}, '')", as_text(&it.sql));
            format!("if(min({text}) = max({text}), nullIf(min({text}), ''), NULL)")
        });
        let list = format!(
            "arrayJoin(arrayFilter((_at, _is_in) -> _is_in, range({}), [{}])) AS _segment, {}, [{}]",
            tests.len(),
            tests.join(", "),
            self.metric.sql,
            shared.collect::<Vec<_>>().join(", ")
        );
        let sql = self.select(&list) + " GROUP BY _current, _segment";
        let mut figures = vec![[None, None]; tests.len()];
        for (is_current, at, value, shared) in
            queries.rows::<(u8, usize, Value, _)>(sql, &params).await?
        {
            if let Some(periods) = figures.get_mut(at) {
                periods[usize::from(is_current != 0)] = Some(Measured { value, shared });
            }
        }
        Ok(figures)
    }
}

/// One item of [`ValueCounts`]. A key that some rows lack has the empty value as well.
fn value_counts(candidate: &Dimension) -> String {
    let sql = &candidate.sql;
    if !matches!(candidate.kind, Class::Map(..)) {
        return format!(
            "[('', toUInt64(ifNull(uniq({sql}), 0) + max(isNull({sql}))), count(), sum(cityHash64(ifNull(toString({sql}), '')) % 65521))]"
        );
    }
    let map = format!("CAST({sql}, 'Map(String, Nullable(String))')");
    let map =
        format!("CAST(mapApply((_k, _v) -> (_k, ifNull(_v, '')), {map}), 'Map(String, String)')");
    format!(
        "arrayMap(_key -> (_key.1, toUInt64(_key.2 + (_key.3 < count())), _key.3, _key.4), arraySlice(arraySort(_key -> (-_key.3, _key.1), \
         arrayFilter(_key -> length(_key.1) <= {MAX_KEY_BYTES}, \
         arrayZip(mapKeys(uniqMap({map})), mapValues(uniqMap({map})), mapValues(countMap({map})), \
         mapValues(sumMap(mapApply((_k, _v) -> (_k, toUInt64(cityHash64(_v) % 65521 + 1)), {map})))))), 1, {MAX_KEYS}))"
    )
}
