//! The tallies of every segment of one or two dimensions.

use std::collections::{BTreeMap, BTreeSet};

use super::statistics::{Moments, Tally};

/// ClickHouse sends at most this many segments for each dimension or pair: those that moved most.
pub(super) const MAX_PER_GRID: usize = 500;

/// A dimension's position in the list of those examined, and a value of it as text.
pub(super) type Term = (usize, Option<String>);
/// The rows that meet one of the terms of each dimension. Terms are in the order of their dimensions.
pub(super) type Segment = Vec<Term>;
/// The segments of one dimension, or of one pair.
pub(super) type Grid = BTreeMap<Segment, Tally>;

#[derive(Default)]
pub(super) struct Segments {
    pub(super) all: Tally,
    /// By their dimensions.
    pub(super) grids: BTreeMap<Vec<usize>, Grid>,
    /// The pairs of which only some values were summed.
    cut: BTreeSet<Vec<usize>>,
    /// The dimensions that come from a Map's keys.
    pub(super) keys: BTreeSet<usize>,
    /// For each dimension, a checksum of the rows of each value.
    checksums: BTreeMap<usize, BTreeSet<u64>>,
}

/// The terms of each of its dimensions.
pub(super) fn terms_of(segment: &[Term]) -> impl Iterator<Item = &[Term]> {
    segment.chunk_by(|a, b| a.0 == b.0)
}

pub(super) fn dimensions(segment: &[Term]) -> Vec<usize> {
    terms_of(segment).map(|terms| terms[0].0).collect()
}

/// The segments with one value of each dimension that make it up.
fn members(segment: &[Term]) -> Vec<Segment> {
    terms_of(segment).fold(vec![Vec::new()], |starts, terms| {
        let longer = |start| terms.chunks(1).map(move |term| [start, term].concat());
        starts.iter().map(Vec::as_slice).flat_map(longer).collect()
    })
}

fn is_blank(term: &Term) -> bool {
    term.1.as_deref().is_none_or(str::is_empty)
}

impl Segments {
    pub(super) fn insert(&mut self, segment: Segment, tally: Tally) {
        if segment.is_empty() {
            self.all = tally;
        } else {
            self.grids.entry(dimensions(&segment)).or_default().insert(segment, tally);
        }
    }

    pub(super) fn add_checksum(&mut self, dimension: usize, checksum: u64) {
        self.checksums.entry(dimension).or_default().insert(checksum);
    }

    /// Whether two dimensions divide the rows in the same way, as a pod's name and its address do.
    pub(super) fn are_alike(&self, first: usize, second: usize) -> bool {
        self.checksums.get(&first).is_some_and(|it| Some(it) == self.checksums.get(&second))
    }

    /// The dimensions that have not been removed.
    pub(super) fn examined(&self) -> impl Iterator<Item = usize> {
        self.grids.keys().filter(|it| it.len() == 1).map(|it| it[0])
    }

    fn singles(&self, dimension: usize) -> impl Iterator<Item = (&Term, Tally)> {
        let grid = self.grids.get(&vec![dimension]).into_iter().flatten();
        grid.map(|(segment, tally)| (&segment[0], *tally))
    }

    pub(super) fn values(&self, dimension: usize) -> impl Iterator<Item = &str> {
        self.singles(dimension).filter_map(|(term, _)| term.1.as_deref())
    }

    /// Whether the term stands for the rows that lack a Map's key.
    pub(super) fn is_absence(&self, term: &Term) -> bool {
        self.keys.contains(&term.0) && is_blank(term)
    }

    pub(super) fn mark_cut(&mut self, dimensions: &[usize]) {
        self.grids.entry(dimensions.to_vec()).or_default();
        self.cut.insert(dimensions.to_vec());
    }

    /// How many segments of these dimensions compete. A cut pair counts as full, since its values
    /// were picked for having moved.
    pub(super) fn tried(&self, dimensions: &[usize]) -> usize {
        match self.cut.contains(dimensions) {
            true => MAX_PER_GRID,
            false => self.grids.get(dimensions).map_or(0, Grid::len),
        }
    }

    /// Whether a segment that is not in the grid of these dimensions has no rows.
    pub(super) fn is_complete(&self, dimensions: &[usize]) -> bool {
        self.tried(dimensions) < MAX_PER_GRID
    }

    pub(super) fn remove(&mut self, dimension: usize) {
        self.grids.retain(|dimensions, _| !dimensions.contains(&dimension));
    }

    pub(super) fn grid_of(&self, segment: &[Term]) -> Option<&Grid> {
        self.grids.get(&dimensions(segment))
    }

    /// `None` where it was not measured.
    pub(super) fn get(&self, segment: &[Term]) -> Option<Tally> {
        let grid = self.grid_of(segment)?;
        let missing = self.is_complete(&dimensions(segment)).then(Tally::default);
        members(segment).iter().map(|member| grid.get(member).copied().or(missing)).sum()
    }

    /// The fewest measured rows of `segment` that include all it shares with `other`.
    pub(super) fn overlap(&self, segment: &[Term], other: &[Term]) -> Option<Tally> {
        members(segment).iter().map(|member| self.overlap_of_member(member, other)).sum()
    }

    fn overlap_of_member(&self, member: &[Term], other: &[Term]) -> Option<Tally> {
        let within = |own: &[Term], terms: &[Term]| match own.iter().find(|it| it.0 == terms[0].0) {
            Some(term) if terms.contains(term) => self.get(own),
            Some(_) => Some(Tally::default()),
            None => {
                let mut both = [own, terms].concat();
                both.sort();
                self.get(&both)
            }
        };
        let is_empty = |tally: Tally| tally.both().rows <= 0.0;
        // Three dimensions are never summed together, but two of them may have no rows in common.
        let excludes = |terms| member.chunks(1).any(|own| within(own, terms).is_some_and(is_empty));
        if terms_of(other).any(excludes) {
            return Some(Tally::default());
        }
        let narrowed = terms_of(other).filter_map(|terms| within(member, terms));
        narrowed.min_by(|a, b| a.both().rows.total_cmp(&b.both().rows))
    }

    /// Whether both periods have most of their rows in values that the other lacks, as with a date.
    pub(super) fn turns_over(&self, dimension: usize) -> bool {
        self.grids.get(&vec![dimension]).filter(|_| self.is_complete(&[dimension])).is_some_and(
            |grid| {
                let lasting = grid.values().filter(|tally| tally.is_in_both());
                let lasting = lasting.fold(Tally::default(), |all, tally| all + *tally);
                lasting.baseline.rows < self.all.baseline.rows / 2.0
                    && lasting.current.rows < self.all.current.rows / 2.0
            },
        )
    }

    /// If segments with no divisor in a period make up `part` of a ratio's change, the largest one.
    /// They have no ratio of their own there, so no test can see them.
    pub(super) fn without_divisor(&self, part: f64) -> Option<&Segment> {
        let added =
            |own: Moments, all: Moments| if own.rows > 0.0 { 0.0 } else { own.sum / all.rows };
        let share = |it: &Tally| {
            (added(it.current, self.all.current) - added(it.baseline, self.all.baseline))
                / self.all.mean_change()
        };
        let grids =
            self.grids.iter().filter(|(_, grid)| grid.values().map(share).sum::<f64>() >= part);
        let (_, grid) = grids.min_by_key(|(dimensions, _)| dimensions.len())?;
        grid.iter().max_by(|a, b| share(a.1).total_cmp(&share(b.1))).map(|it| it.0)
    }

    /// Whether each of its values, but for the blank, has rows on one side only.
    pub(super) fn divides_sides(&self, dimension: usize) -> bool {
        self.singles(dimension).all(|(term, tally)| is_blank(term) || !tally.is_in_both())
    }

    /// Whether the dimension only repeats a yes-or-no value, as a status code does for an error
    /// rate, in the rows that have it. `is_outcome` says that its name suggests so.
    pub(super) fn restates_rate(&self, dimension: usize, is_outcome: bool) -> bool {
        /// The part of the rate's variance that such a dimension may leave unexplained.
        const LEFT_OVER: f64 = 0.05;
        let all = self.all.both();
        let filled = || self.singles(dimension).filter(|it| !is_blank(it.0)).map(|it| it.1);
        let pooled: Tally = filled().sum();
        let left_over: f64 = filled().map(|it| it.both().scatter()).sum();
        // A new mark whose rows all fail may be the cause, but one that always meant failure is not.
        let marks_failures =
            pooled.both().mean() > 1.0 - LEFT_OVER && (is_outcome || pooled.baseline.rows > 0.0);
        // Either answer may be the failure, so the baseline must have values that stand for each.
        let was_known = |is_yes: bool| {
            filled().any(|it| (it.both().mean() > 0.5) == is_yes && it.baseline.rows > 0.0)
        };
        let has_lasted =
            is_outcome || !self.turns_over(dimension) && was_known(true) && was_known(false);
        all.sum == all.squares
            && self.is_complete(&[dimension])
            && (has_lasted && left_over < LEFT_OVER * pooled.both().scatter()
                || marks_failures && all.mean() < 0.5)
    }
}
