//! The limits at which a profile lets ClickHouse stop with no error, and whether a query met one.

use std::time::Duration;

/// A hash table has up to 8 cells a key, of up to 32 bytes each.
const MEMORY_PER_ROW: f64 = 256.0;
/// Columns and arenas grow by doubling, and are copied once.
const MEMORY_PER_BYTE: f64 = 4.0;
/// The largest table that is allocated whole: 65,536 cells for a 16-bit key.
const MEMORY_AT_LEAST: f64 = 65_536.0 * 32.0;

/// What a limit is set against.
#[derive(Clone, Copy)]
enum Measure {
    Seconds,
    Rows,
    BytesRead,
    Memory,
    /// The result's own size, which the reader of the result sees.
    Output,
}

use Measure::{BytesRead, Memory, Output, Rows, Seconds};

/// Each overflow mode, and the limits that it governs.
const MODES: &[(&str, &[(&str, Measure)])] = &[
    ("timeout_overflow_mode", &[("max_execution_time", Seconds)]),
    ("timeout_overflow_mode_leaf", &[("max_execution_time_leaf", Seconds)]),
    ("result_overflow_mode", &[("max_result_rows", Output), ("max_result_bytes", Output)]),
    ("read_overflow_mode", &[("max_rows_to_read", Rows), ("max_bytes_to_read", BytesRead)]),
    (
        "read_overflow_mode_leaf",
        &[("max_rows_to_read_leaf", Rows), ("max_bytes_to_read_leaf", BytesRead)],
    ),
    ("group_by_overflow_mode", &[("max_rows_to_group_by", Rows)]),
    ("sort_overflow_mode", &[("max_rows_to_sort", Rows), ("max_bytes_to_sort", Memory)]),
    (
        "distinct_overflow_mode",
        &[("max_rows_in_distinct", Rows), ("max_bytes_in_distinct", Memory)],
    ),
    ("set_overflow_mode", &[("max_rows_in_set", Rows), ("max_bytes_in_set", Memory)]),
    ("join_overflow_mode", &[("max_rows_in_join", Rows), ("max_bytes_in_join", Memory)]),
    (
        "transfer_overflow_mode",
        &[("max_rows_to_transfer", Rows), ("max_bytes_to_transfer", Memory)],
    ),
];

pub(super) fn modes() -> impl Iterator<Item = &'static str> {
    MODES.iter().map(|(mode, _)| *mode)
}

/// The limits on how much a query reads or holds.
pub(super) fn limits_on_size() -> impl Iterator<Item = &'static str> {
    let limits = MODES.iter().flat_map(|(_, limits)| *limits);
    limits.filter(|(_, measure)| !matches!(measure, Seconds | Output)).map(|(limit, _)| *limit)
}

pub(super) struct SilentLimits {
    /// The first silent mode, and one of its limits.
    example: Option<(&'static str, &'static str)>,
    limits: Vec<(&'static str, Measure, f64)>,
}

impl SilentLimits {
    /// A mode is silent if it is not `throw` and we may not make it so.
    pub(crate) fn new(
        is_silent: impl Fn(&'static str) -> bool,
        value: impl Fn(&'static str) -> Option<f64>,
    ) -> Self {
        let silent = MODES.iter().filter(|(mode, _)| is_silent(mode));
        let limits = silent.clone().flat_map(|(_, limits)| *limits);
        // 0 means no limit. One that cannot be read is taken to be always met.
        let limits = limits.filter(|(limit, _)| value(limit) != Some(0.0));
        Self {
            limits: limits
                .map(|(limit, measure)| (*limit, *measure, value(limit).unwrap_or(0.0)))
                .collect(),
            example: silent.map(|(mode, limits)| (*mode, limits[0].0)).next(),
        }
    }

    pub(crate) fn caveat(&self) -> Option<String> {
        let (mode, limit) = self.example?;
        Some(format!(
            "This result may be partial: the account's {mode} lets ClickHouse stop silently at limits such as {limit}."
        ))
    }

    /// The first limit that a query with these figures may have met.
    pub(super) fn may_have_cut(
        &self,
        rows_read: u64,
        bytes_read: u64,
        elapsed: Duration,
    ) -> Option<&'static str> {
        let rows = rows_read as f64;
        let bytes = bytes_read as f64;
        let met = self.limits.iter().find(|&&(_, measure, limit)| match measure {
            Output => false,
            Seconds => elapsed.as_secs_f64() >= limit,
            // No figures, as when a proxy withholds them.
            _ if rows_read == 0 => true,
            Rows => rows >= limit,
            BytesRead => bytes >= limit,
            Memory => MEMORY_AT_LEAST + rows * MEMORY_PER_ROW + bytes * MEMORY_PER_BYTE >= limit,
        });
        met.map(|(name, ..)| *name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_may_be_cut_only_by_a_limit_that_it_reached_and_whose_mode_is_silent() {
        // The query read 100 rows and 5,000 bytes in 2 s.
        for (mode, limit, value, is_cut) in [
            ("read_overflow_mode", "max_rows_to_read", 100.0, true),
            ("read_overflow_mode", "max_rows_to_read", 101.0, false),
            ("read_overflow_mode", "max_bytes_to_read", 5000.0, true),
            ("read_overflow_mode", "max_bytes_to_read", 5001.0, false),
            ("read_overflow_mode", "max_rows_in_set", 1.0, false),
            ("timeout_overflow_mode", "max_execution_time", 1.5, true),
            ("timeout_overflow_mode", "max_execution_time", 3.0, false),
            ("group_by_overflow_mode", "max_rows_to_group_by", 50.0, true),
            ("set_overflow_mode", "max_bytes_in_set", 10_000.0, true),
            ("set_overflow_mode", "max_bytes_in_set", 1e9, false),
            ("result_overflow_mode", "max_result_rows", 1.0, false),
        ] {
            let limits = SilentLimits::new(
                |name| name == mode,
                |name| Some(if name == limit { value } else { 0.0 }),
            );
            let answer = limits.may_have_cut(100, 5000, Duration::from_secs(2));
            assert_eq!(answer, is_cut.then_some(limit), "{mode} with {limit} = {value}");
        }
    }
}
