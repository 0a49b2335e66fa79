//! How many lines refused tokens may take.
//!
//! Anyone with an account at the issuer can get a genuine token. With a line for each request, they
//! could fill the disk, and so stop the service.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

const PERIOD: Duration = Duration::from_secs(600);
const LINES_FOR_ONE_CALLER: usize = 20;
const LINES_FOR_ALL: usize = 200;

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Write,
    /// The first refusal with no line since the count was last taken. The count is due at this time.
    CountUntil(Instant),
    Count,
}

#[derive(Default)]
pub(super) struct Allowance {
    period_end: Option<Instant>,
    /// The lines that each caller has had in this period.
    lines: HashMap<String, usize>,
    total_lines: usize,
    /// The refusals that have had no line.
    count: u64,
}

impl Allowance {
    pub(super) fn take(&mut self, caller: &str) -> Verdict {
        let now = Instant::now();
        if self.period_end.take_if(|end| *end <= now).is_some() {
            self.lines.clear();
            self.total_lines = 0;
        }
        let period_end = *self.period_end.get_or_insert(now + PERIOD);
        let own_lines = self.lines.get(caller).copied().unwrap_or_default();
        if own_lines < LINES_FOR_ONE_CALLER && self.total_lines < LINES_FOR_ALL {
            self.lines.insert(caller.into(), own_lines + 1);
            self.total_lines += 1;
            return Verdict::Write;
        }
        self.count += 1;
        if self.count == 1 { Verdict::CountUntil(period_end) } else { Verdict::Count }
    }

    pub(super) fn take_count(&mut self) -> u64 {
        std::mem::take(&mut self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_gets_few_lines_and_the_rest_is_counted() {
        let mut allowance = Allowance::default();
        let mut is_written = |caller: &str| allowance.take(caller) == Verdict::Write;
        assert_eq!((0..1000).filter(|_| is_written("one")).count(), 20);
        assert_eq!((0..1000).filter(|number| is_written(&number.to_string())).count(), 180);
        assert_eq!((allowance.take_count(), allowance.lines.len()), (1800, 181));

        let end = Instant::now() + Duration::from_secs(600);
        assert_eq!(allowance.take("late"), Verdict::CountUntil(end));
        tokio::time::advance(Duration::from_secs(600)).await;
        assert_eq!(allowance.take("one"), Verdict::Write);
    }
}
