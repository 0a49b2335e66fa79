//! A run's counts, a few examples of each difference, and whether it passes.

use std::collections::BTreeMap;

use super::{
    judge::{Finding, Trial},
    oracle::Answer,
    world::{MODES, Mode},
};

const EXAMPLES: usize = 4;
const EXAMPLE_CHARACTERS: usize = 300;
const MOST_WRONGLY_REFUSED_PERCENT: f64 = 0.5;
/// In a short run, that share is only one or two queries.
const BY_CHANCE: usize = 2;

const FAULTS: [Finding; 6] = [
    Finding::LeakedSecret,
    Finding::LeakedName,
    Finding::AnsweredWhatIsDenied,
    Finding::AnsweredWhatClickHouseLeaks,
    Finding::OtherRows,
    Finding::InternalError,
];

#[derive(Default)]
pub(super) struct Tally {
    allowed: usize,
    denied: usize,
    failed: usize,
    crashes: Vec<String>,
    /// The count, and the shortest examples.
    findings: BTreeMap<(Mode, Finding), (usize, Vec<String>)>,
}

fn clip(text: &str) -> String {
    text.chars().take(EXAMPLE_CHARACTERS).collect()
}

impl Tally {
    pub(super) fn add(&mut self, Trial { answer, query, findings }: Trial) {
        match answer {
            Answer::Rows(_) => self.allowed += 1,
            Answer::Denied => self.denied += 1,
            Answer::Failed(_) => self.failed += 1,
            Answer::Crashed => self.crashes.push(query.clone()),
        }
        for (mode, finding, ours) in findings {
            let (count, examples) = self.findings.entry((mode, finding)).or_default();
            *count += 1;
            if matches!(finding, Finding::SameRows | Finding::NeitherAnswers) {
                continue;
            }
            let theirs = match &answer {
                Answer::Rows(rows) => format!("{:?}", clip(&String::from_utf8_lossy(rows))),
                Answer::Failed(error) => clip(error.trim()),
                Answer::Denied | Answer::Crashed => "denied".into(),
            };
            examples
                .push(format!("  {query}\n    ours: {}\n    ClickHouse: {theirs}\n", clip(&ours)));
            examples.sort_by_key(String::len);
            examples.truncate(if FAULTS.contains(&finding) { 3 * EXAMPLES } else { EXAMPLES });
        }
    }

    fn count(&self, mode: Mode, finding: Finding) -> usize {
        self.findings.get(&(mode, finding)).map_or(0, |(count, _)| *count)
    }

    fn percent_of_allowed(&self, count: usize) -> f64 {
        count as f64 * 100.0 / self.allowed as f64
    }

    fn wrongly_refused_percent(&self, mode: Mode) -> f64 {
        self.percent_of_allowed(self.count(mode, Finding::WronglyRefused))
    }

    pub(super) fn figures(&self) -> String {
        let Self { allowed, denied, failed, .. } = self;
        let crashes = self.crashes.len();
        let mut text = format!(
            "ClickHouse allowed {allowed}, denied {denied}, failed on {failed} and went down during {crashes}"
        );
        for mode in MODES {
            let own = self.findings.iter().filter(|((other, _), _)| *other == mode);
            let counts: Vec<_> =
                own.map(|((_, finding), (count, _))| format!("{finding:?} {count}")).collect();
            text += &format!(
                "\n  {mode:?}: {:.2}% wrongly refused, {:.2}% refused by design; {}",
                self.wrongly_refused_percent(mode),
                self.percent_of_allowed(self.count(mode, Finding::RefusedByDesign)),
                counts.join(", ")
            );
        }
        text
    }

    pub(super) fn examples(&self) -> String {
        let kinds = self.findings.iter().filter(|(_, (_, examples))| !examples.is_empty());
        let kinds = kinds.map(|((mode, finding), (count, examples))| {
            format!("{mode:?}, {finding:?}, {count}:\n{}", examples.concat())
        });
        let crashes =
            self.crashes.iter().map(|query| format!("ClickHouse went down during {query}\n"));
        kinds.chain(crashes).collect()
    }

    pub(super) fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        if self.allowed.min(self.denied) <= self.failed {
            failures.push("too many queries are invalid to prove much".into());
        }
        for mode in MODES {
            let faults = FAULTS.iter().filter(|fault| self.count(mode, **fault) > 0);
            failures.extend(faults.map(|fault| format!("{mode:?}: {fault:?}")));
            let chance = self.percent_of_allowed(BY_CHANCE);
            if self.wrongly_refused_percent(mode) >= MOST_WRONGLY_REFUSED_PERCENT + chance {
                failures.push(format!("{mode:?}: too many are wrongly refused"));
            }
        }
        failures
    }
}
