//! Sums the segments of every dimension and pair, in memory that does not grow with the rows.
//!
//! Two dimensions of 1,500 values make over two million segments. So where the pairs have too many,
//! the dimensions are summed first, and the largest pairs only over the values that moved most.

use super::{
    dimensions::{Dimension, as_text},
    scans::{RowValue, Scans},
    screening::{MAX_PAIRED, Screening, all_pairs},
    segments::{MAX_PER_GRID, Segments, Term},
    statistics::{Moments, Tally},
};
use crate::{
    error::{Error, Result},
    tools::measure::Queries,
};

/// How many segments of pairs are summed in full. The pairs that are cut add about as many again.
const MAX_PAIR_SEGMENTS: u64 = 60_000;
/// On ClickHouse 24.8, a scan with a hundred grouping sets takes over 100 MB.
const MAX_PAIRS_A_SCAN: usize = 70;
/// How many values of each dimension go into a pair that is cut.
const CUT_VALUES: usize = 30;
/// Up to this many, rows are first grouped by all dimensions at once, which is much quicker.
const MAX_COMBINATIONS: u64 = 20_000;
const MOMENTS: [&str; 6] = ["n0", "s0", "q0", "n1", "s1", "q1"];
/// A key begins with its dimension's position in this many digits, then `v` and a value or `n` for NULL.
const POSITION_DIGITS: usize = 2;

/// A segment's keys, the hash of the first, a checksum of its rows, and its moments.
type Row = (Vec<String>, String, u64, [f64; 6]);

pub(super) struct Grids<'a> {
    pub(super) scans: &'a Scans<'a>,
    pub(super) dimensions: &'a [Dimension],
    pub(super) value: RowValue,
    /// Of the baseline and the current period.
    pub(super) rows: [u64; 2],
}

impl Grids<'_> {
    /// The segments that pass `screening`, and the dimensions that it found misleading.
    pub(super) async fn sum(
        &self,
        queries: &mut Queries<'_>,
        screening: &Screening<'_>,
    ) -> Result<(Segments, Vec<usize>)> {
        let combinations = self.combinations(queries).await?;
        let cells = self.cells(combinations <= MAX_COMBINATIONS);
        let values: Vec<_> = self.dimensions.iter().map(|it| it.values).collect();
        let positions: Vec<_> = (0..values.len()).collect();
        let mut keys: Vec<_> = (0..values.len()).map(key).collect();
        let mut sets = vec![Vec::new()];
        sets.extend(positions.iter().map(|at| vec![*at]));
        let (whole, cut) = by_size(all_pairs(&positions), &values, combinations);
        let takes_one_scan = values.len() <= MAX_PAIRED && cut.is_empty();
        if takes_one_scan {
            sets.extend(whole.iter().map(|pair| pair.to_vec()));
        }
        let mut segments = Segments::default();
        let first = self.fetch(queries, &cells, &keys, &sets).await?;
        first.iter().for_each(|row| add(&mut segments, row));
        let misleading = screening.apply(&mut segments);
        let pairs = screening.pairs(&segments);
        if takes_one_scan || pairs.is_empty() {
            return Ok((segments, misleading));
        }

        let (whole, cut) = by_size(pairs, &values, combinations);
        for at in positions {
            let own = first
                .iter()
                .filter(|row| row.0.first().and_then(|it| term(it)).is_some_and(|it| it.0 == at));
            let hashes = own.take(CUT_VALUES).filter_map(|row| row.1.parse::<u64>().ok());
            let hashes: Vec<_> = hashes.chain([0]).map(|hash| hash.to_string()).collect();
            keys.push(format!(
                "if(cityHash64({0}) IN ({1}), {0}, '')",
                keys[at],
                hashes.join(", ")
            ));
        }
        let cut_sets = cut.iter().map(|pair| pair.map(|at| values.len() + at));
        let sets: Vec<_> = whole.into_iter().chain(cut_sets).map(Vec::from).collect();
        for sets in sets.chunks(MAX_PAIRS_A_SCAN) {
            let rows = self.fetch(queries, &cells, &keys, sets).await?;
            // A row with fewer keys holds values that were cut.
            rows.iter().filter(|row| row.0.len() == 2).for_each(|row| add(&mut segments, row));
        }
        cut.iter().for_each(|pair| segments.mark_cut(pair));
        Ok((segments, misleading))
    }

    /// About how many combinations of values the rows have. It takes a scan unless they are plainly few.
    async fn combinations(&self, queries: &mut Queries<'_>) -> Result<u64> {
        let product = self.dimensions.iter().map(|it| it.values).fold(1, u64::saturating_mul);
        let most = product.min(self.rows[0] + self.rows[1]);
        if most <= MAX_COMBINATIONS {
            return Ok(most);
        }
        let keys: Vec<_> = (0..self.dimensions.len()).map(key).collect();
        let rows = self.scans.select(&self.named());
        let sql = format!("SELECT uniq(cityHash64({})) FROM ({rows})", keys.join(", "));
        let counts = queries.rows::<[u64; 1]>(sql, &self.scans.params).await?;
        counts.first().map(|[count]| *count).ok_or_else(Error::internal)
    }

    fn named(&self) -> String {
        let named =
            self.dimensions.iter().enumerate().map(|(at, it)| format!("{} AS _d{at}", it.sql));
        named.collect::<Vec<_>>().join(", ")
    }

    /// A SELECT of the dimensions and the moments, for each row or else for each combination.
    fn cells(&self, is_grouped: bool) -> String {
        let argument = self.scans.metric.argument.as_ref().map_or("1", |field| &field.sql);
        let (weight, weighted_square) = match (self.value, &self.scans.metric.weight) {
            // A row with no weight has no ratio of its own, so it is measured from the whole's.
            (RowValue::Weighted { unit, ratio }, Some(weight)) => (
                format!("{weight} / {unit:e}"),
                format!("if(_w > 0, _y * _y / _w, _y * _y + 2 * {ratio:e} * _y)"),
            ),
            _ => ("1".into(), String::new()),
        };
        let (value, square) = match self.value {
            RowValue::Weighted { unit, .. } => {
                (format!("{argument} / {unit:e}"), &*weighted_square)
            }
            RowValue::One => ("1".into(), "_y"),
            RowValue::Itself => (format!("toFloat64(assumeNotNull({argument}))"), "_y * _y"),
            RowValue::Above(limit) => {
                (format!("toFloat64(assumeNotNull({argument})) > {limit:e}"), "_y")
            }
            // A value's rows come and go together, so its parts vary as the whole 1 would.
            RowValue::Shared => {
                (format!("1 / count() OVER (PARTITION BY _current, {argument})"), "_y")
            }
        };
        let rows = self.scans.select(&format!("{value} AS _y, {weight} AS _w, {}", self.named()));
        let names: Vec<_> = (0..self.dimensions.len()).map(|at| format!("_d{at}")).collect();
        let names = names.join(", ");
        let (sum, grouping) =
            if is_grouped { ("sum", format!(" GROUP BY {names}")) } else { ("", String::new()) };
        let moments = [0, 1].map(|period| {
            let of = |part: &str| format!("{sum}(if(_current = {period}, {part}, 0))");
            format!(
                "{} AS _n{period}, {} AS _s{period}, {} AS _q{period}",
                of("_w"),
                of("_y"),
                of(square)
            )
        });
        format!("SELECT {names}, {} FROM ({rows}){grouping}", moments.join(", "))
    }

    /// For each of `sets`, which are positions in `keys`, the segments that moved most, in that order.
    async fn fetch(
        &self,
        queries: &mut Queries<'_>,
        cells: &str,
        keys: &[String],
        sets: &[Vec<usize>],
    ) -> Result<Vec<Row>> {
        let used: Vec<_> =
            (0..keys.len()).filter(|at| sets.iter().any(|set| set.contains(at))).collect();
        let list = |positions: &[usize], item: &dyn Fn(usize) -> String| {
            positions.iter().map(|at| item(*at)).collect::<Vec<_>>().join(", ")
        };
        let sets = sets.iter().map(|set| format!("({})", list(set, &|at| format!("_k{at}"))));
        // A key that is not in the set is empty, or NULL under `group_by_use_nulls`. The squares of
        // very large floats are infinite, which is no number in JSON.
        let grouped = format!(
            "SELECT arrayFilter(_key -> _key != '', [{}]) AS _terms, sum(_hash) AS _checksum, {} FROM (SELECT {}, cityHash64({}) % 1048573 AS _hash, {} FROM ({cells})) GROUP BY GROUPING SETS ({})",
            list(&used, &|at| format!("ifNull(_k{at}, '')")),
            MOMENTS
                .map(|it| format!("ifNotFinite(toFloat64(sum(_{it})), 1e308) AS {it}"))
                .join(", "),
            list(&used, &|at| format!("{} AS _k{at}", keys[at])),
            list(&used, &|at| format!("_k{at}")),
            MOMENTS.map(|it| format!("_{it}")).join(", "),
            sets.collect::<Vec<_>>().join(", ")
        );
        let growth = self.rows[1] as f64 / self.rows[0] as f64;
        let sql = format!(
            "SELECT _terms, toString(cityHash64(_terms[1])), _checksum, [{}] FROM ({grouped}) \
             ORDER BY pow(n1 - {growth:e} * n0, 2) / (n0 + n1) + if(q0 + q1 > 0, pow(s1 - {growth:e} * s0, 2) / (q0 + q1), 0) DESC, _terms \
             LIMIT {MAX_PER_GRID} BY arrayMap(_key -> substring(_key, 1, {POSITION_DIGITS}), _terms)",
            MOMENTS.join(", ")
        );
        queries.rows(sql, &self.scans.params).await
    }
}

/// The pairs of positions that are summed in full, and those that are cut: the largest ones.
fn by_size(
    mut all: Vec<[usize; 2]>,
    values: &[u64],
    combinations: u64,
) -> (Vec<[usize; 2]>, Vec<[usize; 2]>) {
    let size = |[first, second]: &[usize; 2]| {
        values[*first].saturating_mul(values[*second]).min(combinations)
    };
    all.sort_by_key(size);
    let mut total = 0_u64;
    all.into_iter().partition(|pair| {
        total = total.saturating_add(size(pair));
        total <= MAX_PAIR_SEGMENTS
    })
}

/// The SQL for the key of the dimension at this position, which is never empty.
fn key(at: usize) -> String {
    let text = as_text(&format!("_d{at}"));
    format!(
        "materialize(ifNull(concat('{at:0POSITION_DIGITS$}v', {text}), '{at:0POSITION_DIGITS$}n'))"
    )
}

fn term(key: &str) -> Option<Term> {
    let (at, value) = key.split_at_checked(POSITION_DIGITS)?;
    Some((at.parse().ok()?, value.strip_prefix('v').map(Into::into)))
}

fn add(segments: &mut Segments, (keys, _, checksum, [n0, s0, q0, n1, s1, q1]): &Row) {
    let tally = Tally {
        baseline: Moments { rows: *n0, sum: *s0, squares: *q0 },
        current: Moments { rows: *n1, sum: *s1, squares: *q1 },
    };
    let segment: Vec<_> = keys.iter().filter_map(|key| term(key)).collect();
    if let [(dimension, _)] = segment[..] {
        segments.add_checksum(dimension, *checksum);
    }
    segments.insert(segment, tally);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_largest_pairs_are_cut() {
        let pairs = |values: &[u64], rows| by_size(all_pairs(&[0, 1, 2]), values, rows);
        assert_eq!(pairs(&[2, 20, 2000], 80_000), (vec![[0, 1], [0, 2], [1, 2]], vec![]));
        assert_eq!(pairs(&[2, 50, 2000], 200_000), (vec![[0, 1], [0, 2]], vec![[1, 2]]));
        // No pair has more segments than the rows have combinations.
        assert!(pairs(&[2000; 3], 5000).1.is_empty());
    }
}
