//! The tallies of every segment of one or two dimensions.

use std::collections::{BTreeMap, BTreeSet};

use super::statistics::Tally;

/// ClickHouse sends at most this many segments for each dimension or pair: those that moved most.
pub(super) const MAX_PER_GRID: usize = 500;

/// A dimension's position in the list of those examined, and a value of it as text.
pub(super) type Term = (usize, Option<String>);
/// The rows that meet every term. Terms are in the order of their dimensions.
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
}

fn dimensions(segment: &[Term]) -> Vec<usize> {
    segment.iter().map(|term| term.0).collect()
}

impl Segments {
    pub(super) fn insert(&mut self, segment: Segment, tally: Tally) {
        if segment.is_empty() {
            self.all = tally;
        } else {
            self.grids.entry(dimensions(&segment)).or_default().insert(segment, tally);
        }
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
        grid.get(segment).copied().or(self.is_complete(&dimensions(segment)).then(Tally::default))
    }

    /// The fewest measured rows of `segment` that include all it shares with `other`.
    pub(super) fn overlap(&self, segment: &[Term], other: &[Term]) -> Option<Tally> {
        let excludes = |term: &Term| segment.iter().any(|it| it.0 == term.0 && it.1 != term.1);
        if other.iter().any(excludes) {
            return Some(Tally::default());
        }
        let narrowed = other.iter().filter_map(|term| {
            let mut terms = [segment, std::slice::from_ref(term)].concat();
            terms.sort();
            terms.dedup();
            self.get(&terms)
        });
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

    /// Whether the dimension only repeats a yes-or-no value, as a status code does for an error rate.
    pub(super) fn restates_rate(&self, dimension: usize) -> bool {
        /// The part of the rate's variance that such a dimension may leave unexplained.
        const LEFT_OVER: f64 = 0.05;
        let all = self.all.both();
        let grid = self.grids.get(&vec![dimension]).filter(|_| self.is_complete(&[dimension]));
        all.sum == all.squares
            && grid.is_some_and(|grid| {
                grid.values().map(|it| it.both().scatter()).sum::<f64>() < LEFT_OVER * all.scatter()
            })
    }
}
