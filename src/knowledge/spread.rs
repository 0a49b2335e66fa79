//! Ways to pick a bounded number of rows from all over a table.

use std::time::Duration;

use crate::{
    call::allowance::affords,
    call::{Call, MAX_OWN_ROWS},
    error::Result,
    policy::VisibleTable,
    sql::quote::literal,
};

/// How many rows may be read for each that is profiled.
const READ_FACTOR: u64 = 10;
/// The same for a MergeTree whose rows cannot be picked by position, where reading more is the only
/// way to reach past the first values of its key.
const UNPRUNED_READ_FACTOR: u64 = 40;
/// ClickHouse's default `index_granularity`: the least that it reads at one place.
const GRANULE: u64 = 8192;
const FEWEST_RUNS: u64 = 32;
/// Past this many parts, a run in each costs too much.
const MOST_PARTS_READ: u64 = 400;
const MOST_SELECTS: usize = 32;
/// For the lists of columns, which leaves room under ClickHouse's `max_query_size`.
const MOST_SQL_BYTES: usize = 100_000;
const PATIENCE: Duration = Duration::from_secs(3);
/// Room for the name and size of every part.
const REPLY_BYTES: usize = 16 << 20;
/// Under a row policy, the parts' counts add up to less than so many tenths of the table's rows.
const UNFILTERED_TENTHS: u64 = 9;

/// Its name and its rows.
type Part = (String, u64);

/// What follows FROM to sample a table.
pub(crate) struct Source {
    pub(crate) sql: String,
    /// Whether it has only the rows that a view makes of the start of its table.
    pub(crate) is_start: bool,
}

pub(crate) struct SampledRows {
    /// Quoted, as are `columns`.
    pub(crate) table: String,
    pub(crate) columns: String,
    /// As in [`Source`].
    pub(crate) is_start: bool,
    pub(crate) total_rows: Option<u64>,
    pub(crate) parts: Option<u64>,
    /// Whether the rows are in a MergeTree.
    pub(crate) has_parts: bool,
    pub(crate) is_distributed: bool,
    /// The most rows to pick.
    pub(crate) limit: u64,
}

pub(crate) enum Coverage {
    Whole,
    Spread,
    /// Of only so many rows at the start.
    Start(u64),
    /// Of only the start of the table beneath a view.
    StartBeneath,
}

pub(crate) struct Selection {
    pub(crate) sql: String,
    pub(crate) coverage: Coverage,
}

impl SampledRows {
    fn most_read(&self) -> u64 {
        self.limit * READ_FACTOR
    }

    fn runs(&self) -> u64 {
        (self.most_read() / GRANULE).max(FEWEST_RUNS)
    }

    /// A twentieth under the limit, which would otherwise cut off the end of the table.
    fn wanted(&self) -> u64 {
        self.limit * 19 / 20
    }

    fn select(&self, condition: &str) -> Selection {
        let Self { table, columns, limit, .. } = self;
        let sql = format!("SELECT {columns} FROM {table} WHERE {condition} LIMIT {limit}");
        Selection { sql, coverage: Coverage::Spread }
    }

    /// Short runs of rows at even steps through a MergeTree too large to read. ClickHouse prunes by
    /// `_part` and `_part_offset`, so the cost does not grow with the table.
    pub(crate) async fn runs_of_rows(
        &self,
        call: &Call,
        table: &VisibleTable,
    ) -> Option<Selection> {
        let total = self.total_rows.filter(|rows| self.has_parts && *rows > self.most_read())?;
        let parts =
            self.part_sizes(&call.with_time_limit(PATIENCE), table).await.unwrap_or_default();
        let rows: u64 = parts.iter().map(|(_, rows)| rows).sum();
        // Under a row policy, the counts are not the parts' lengths.
        if rows < self.runs() || !self.is_distributed && rows < total / 10 * UNFILTERED_TENTHS {
            return self.runs_in_each_part(total);
        }
        // ClickHouse would read the offsets of one condition in every part that it names, so each
        // part has a SELECT of its own.
        let most_parts = MOST_SELECTS.min(MOST_SQL_BYTES / self.columns.len()).max(1);
        let mut picked = share_out(&parts, self.runs(), 1);
        if picked.len() > most_parts {
            picked = share_out(&parts, most_parts as u64, self.runs() / most_parts as u64);
        }
        let runs: u64 = picked.iter().map(|(_, runs)| runs).sum();
        // Parts of one name on several shards each give a run. A twentieth more rows than were
        // counted may be recent inserts, and no sign of another shard.
        let length = (self.wanted() / runs / total.div_ceil(rows + rows / 20)).max(1);
        let selects = picked.into_iter().enumerate().map(|(index, ((name, rows), runs))| {
            let step = rows / runs;
            let first = (step.saturating_sub(length) as f64 * scatter(index)) as u64;
            let offsets = at((0..runs).map(|run| first + run * step), length);
            let Self { columns, table, .. } = self;
            format!("SELECT {columns} FROM {table} WHERE _part = {} AND ({offsets})", literal(name))
        });
        let selects = selects.collect::<Vec<_>>().join(" UNION ALL ");
        let sql = format!("SELECT * FROM ({selects}) LIMIT {}", self.limit);
        Some(Selection { sql, coverage: Coverage::Spread })
    }

    /// For when the parts' lengths are not known. Small parts get more than their share.
    fn runs_in_each_part(&self, total: u64) -> Option<Selection> {
        let parts = self.parts.filter(|parts| *parts <= MOST_PARTS_READ)?;
        let starts = (0..self.runs()).map(|run| run * (total / self.runs()));
        Some(self.select(&at(starts, (self.wanted() / (self.runs() + parts)).max(1))))
    }

    /// This takes no grant on `system.parts`. ClickHouse answers it from metadata, unless a policy or
    /// a lightweight DELETE masks some rows.
    async fn part_sizes(&self, call: &Call, table: &VisibleTable) -> Option<Vec<Part>> {
        let shard = if self.is_distributed { ", _shard_num" } else { "" };
        let sql = format!(
            "SELECT arraySort(groupArray((part, most))) FROM (SELECT part, max(n) AS most FROM \
             (SELECT _part AS part, count() AS n FROM {} GROUP BY _part{shard}) GROUP BY part)",
            self.table
        );
        if !self.is_distributed && !affords(call, table, &sql).await {
            return None;
        }
        call.bounded(MAX_OWN_ROWS).one_row(sql, REPLY_BYTES).await.map(|(parts,)| parts).ok()
    }

    /// Rows at random, from as many as may be read.
    pub(crate) async fn random_rows(&self, call: &Call) -> Result<Selection> {
        let Self { table, columns, limit, .. } = self;
        if self.is_start {
            return Ok(Selection { coverage: Coverage::StartBeneath, ..self.select("1") });
        }
        let most = if self.has_parts { limit * UNPRUNED_READ_FACTOR } else { self.most_read() };
        let rows = match self.total_rows.filter(|rows| rows <= limit) {
            Some(rows) => rows,
            // The size may be unknown, or count rows that a policy hides.
            None => {
                let sql = format!("SELECT count() FROM (SELECT 1 FROM {table} LIMIT {})", most + 1);
                call.one_row::<(u64,)>(sql, REPLY_BYTES).await?.0
            }
        };
        if rows <= *limit {
            return Ok(Selection { coverage: Coverage::Whole, ..self.select("1") });
        }
        let below = u64::from(u32::MAX) * self.wanted() / rows;
        Ok(Selection {
            sql: format!(
                "SELECT {columns} FROM (SELECT {columns} FROM {table} LIMIT {most}) WHERE rand() < {below} LIMIT {limit}"
            ),
            coverage: if rows > most { Coverage::Start(most) } else { Coverage::Spread },
        })
    }
}

/// Deals `lots` of `runs` each to parts in proportion to their rows. Gives those that got any.
fn share_out(parts: &[Part], lots: u64, runs: u64) -> Vec<(&Part, u64)> {
    let total: u64 = parts.iter().map(|(_, rows)| rows).sum();
    let lots_in = |rows: u64| (rows as f64 / total as f64 * lots as f64).round() as u64;
    let mut passed = 0;
    let shares = parts.iter().map(|part| {
        let before = lots_in(passed);
        passed += part.1;
        (part, (lots_in(passed) - before) * runs)
    });
    shares.filter(|(_, runs)| *runs > 0).collect()
}

/// Fractions that lie evenly between 0 and 1 however many are taken, so that parts which are
/// alike are not all read at the same place. The step is the golden ratio's.
fn scatter(index: usize) -> f64 {
    (0.5 + index as f64 * 0.618_034).fract()
}

/// The condition for a run of `length` rows at each of `starts`.
fn at(starts: impl IntoIterator<Item = u64>, length: u64) -> String {
    let run = |start| format!("_part_offset BETWEEN {start} AND {}", start + length - 1);
    starts.into_iter().map(run).collect::<Vec<_>>().join(" OR ")
}
