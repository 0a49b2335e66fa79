//! Which dimensions would mislead or repeat another, and which are worth examining in pairs.

use chrono::NaiveDate;

use super::{
    dimensions::Dimension,
    search::Model,
    segments::Segments,
    statistics::{Test, gap},
};
use crate::sql::types::Class;

/// Pairs grow with the square, so every pair is examined only up to this many dimensions.
pub(super) const MAX_PAIRED: usize = 12;
/// Of more, this many are paired with one another.
const MOST_TELLING: usize = 10;
/// So many of the first, such as a service and an operation, are paired with all the others.
pub(super) const ANCHORS: usize = 2;
/// The most that a shift of rows counts towards a mean, since any rollout makes a very clear one.
const MAX_SHIFT_SIGNAL: f64 = 6.0;
/// A number with one of these in its name is a label, though each period may have its own.
const RELEASE_WORDS: [&str; 6] = ["ver", "version", "semver", "build", "release", "revision"];
/// A dimension with one of these in its name says how a row ended.
const OUTCOME_WORDS: [&str; 3] = ["error", "exception", "status"];

pub(super) struct Screening<'a> {
    pub(super) dimensions: &'a [Dimension],
    pub(super) model: Model,
    /// Whether the rows' values are the metric's own, so that a dimension could restate them.
    pub(super) has_own_values: bool,
    /// The caller's own dimensions are never taken to mislead.
    pub(super) are_given: bool,
}

impl Screening<'_> {
    /// Takes out the dimensions that say nothing of their own. Returns those that would mislead.
    pub(super) fn apply(&self, segments: &mut Segments) -> Vec<usize> {
        let mut misleading = Vec::new();
        for (at, dimension) in self.dimensions.iter().enumerate() {
            if dimension.is_key {
                segments.keys.insert(at);
            }
            if !self.are_given && self.misleads(segments, at, dimension) {
                misleading.push(at);
                segments.remove(at);
            } else if segments.examined().any(|it| it < at && segments.are_alike(it, at)) {
                segments.remove(at);
            }
        }
        misleading
    }

    fn misleads(&self, segments: &Segments, at: usize, dimension: &Dimension) -> bool {
        let name = dimension.name.to_ascii_lowercase();
        // A longer name with "code" in it may be that of a country or a product.
        let is_outcome = name == "code" || OUTCOME_WORDS.iter().any(|word| name.contains(word));
        let is_date = |text: &str| NaiveDate::parse_and_remainder(text, "%Y-%m-%d").is_ok();
        let counts_time = match dimension.kind {
            Class::Integer { .. } => !names_release(&dimension.name),
            _ => !names_release(&dimension.name) && segments.values(at).all(is_date),
        };
        match self.model {
            // Failed rows are no better described by their error's message.
            Model::Contrast => is_outcome && segments.divides_sides(at),
            _ => {
                self.has_own_values && segments.restates_rate(at, is_outcome)
                    || counts_time && segments.turns_over(at)
            }
        }
    }

    /// The pairs to examine, given the segments of single dimensions.
    pub(super) fn pairs(&self, segments: &Segments) -> Vec<[usize; 2]> {
        let examined: Vec<_> = segments.examined().collect();
        let mut telling: Vec<_> =
            examined.iter().map(|at| (*at, self.signal(segments, *at))).collect();
        if telling.len() > MAX_PAIRED {
            telling[ANCHORS..].sort_by(|a, b| b.1.total_cmp(&a.1));
            telling.truncate(MOST_TELLING);
        }
        let is_telling = |at: &usize| telling.iter().any(|it| it.0 == *at);
        let is_anchor = |at: &usize| examined.iter().take(ANCHORS).any(|it| it == at);
        // What narrows the clearest change may show little by itself, as one zone of three does.
        let clearest = telling.get(ANCHORS).map(|it| it.0);
        let mut pairs = all_pairs(&examined);
        pairs.retain(|pair| {
            is_anchor(&pair[0])
                || pair.iter().all(is_telling)
                || clearest.is_some_and(|it| pair.contains(&it))
        });
        pairs
    }

    /// How far the value that stands out most does so.
    fn signal(&self, segments: &Segments, at: usize) -> f64 {
        let tallies = segments.grids.get(&vec![at]).into_iter().flat_map(|grid| grid.values());
        let scores = tallies.flat_map(|tally| {
            let rest = segments.all - *tally;
            self.model.tests().iter().map(move |test| match (self.model, test) {
                (Model::Mean, Test::Rows) if tally.is_new(segments.all) => {
                    gap(*tally, rest).1.abs()
                }
                (Model::Mean, Test::Rows) => test.score(*tally, rest).abs().min(MAX_SHIFT_SIGNAL),
                _ => test.score(*tally, rest).abs(),
            })
        });
        scores.fold(0.0, f64::max)
    }
}

/// Only whole words count, as `delivery_date` has "ver" in it. A capital may begin a word.
pub(super) fn names_release(name: &str) -> bool {
    let mut words = name.as_bytes().chunk_by(|a, b| {
        a.is_ascii_alphabetic() && b.is_ascii_lowercase()
            || a.is_ascii_uppercase() && b.is_ascii_uppercase()
    });
    words.any(|word| RELEASE_WORDS.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes())))
}

pub(super) fn all_pairs(positions: &[usize]) -> Vec<[usize; 2]> {
    let seconds = positions.iter().enumerate();
    seconds.flat_map(|(at, second)| positions[..at].iter().map(|it| [*it, *second])).collect()
}
