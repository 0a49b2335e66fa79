//! A run's counts, a few examples of each difference, and whether it passes.

use std::{collections::BTreeMap, fs::File, io::Write, time::Instant};

use super::{
    callers::Caller,
    generator::Case,
    judge::{Trial, Verdict, outcome},
    known,
};
use crate::support::*;

const EXAMPLES: usize = 25;
const EXAMPLE_CHARACTERS: usize = 400;
/// A server that refused everything would leak nothing, and prove nothing.
const LEAST_ANSWERED_PERCENT: usize = 45;
const LEAST_ANSWERED_PERCENT_OF_A_CALLER: usize = 20;
/// With fewer calls than this a share is mostly chance, so one answer is all that is asked for.
const CALLS_FOR_A_SHARE: usize = 50;
/// Of the calls that could not be judged in full, as they were unstable, reordered or crashed.
const MOST_UNJUDGED_PERCENT: usize = 2;

#[derive(Default)]
struct Share {
    answered: usize,
    calls: usize,
}

impl Share {
    fn percent(&self) -> usize {
        self.answered * 100 / self.calls.max(1)
    }
}

#[derive(Default)]
pub(super) struct Tally {
    verdicts: BTreeMap<Verdict, usize>,
    outcomes: BTreeMap<String, usize>,
    all: Share,
    by_caller: BTreeMap<&'static str, Share>,
    by_origin: BTreeMap<&'static str, Share>,
    /// The shortest of each verdict.
    examples: BTreeMap<Verdict, Vec<String>>,
    report: Option<File>,
    /// When the last line of the report was written.
    last: Option<Instant>,
}

/// The two texts, from a little before the first place where they differ.
fn difference(replies: &[Value; 2]) -> [String; 2] {
    let texts = replies.each_ref().map(Value::to_string);
    let same = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let start = same.saturating_sub(EXAMPLE_CHARACTERS / 2);
    texts.map(|text| text.chars().skip(start).take(EXAMPLE_CHARACTERS).collect())
}

impl Tally {
    pub(super) fn new() -> Self {
        let report = std::env::var_os("TWINS_REPORT").map(|path| File::create(path).unwrap());
        Self { report, ..Self::default() }
    }

    pub(super) fn add(&mut self, number: u64, caller: &Caller, case: &Case, trial: Trial) {
        let Trial { mut verdict, replies } = trial;
        // These are written to give one reply, so there is no innocent way for them to differ.
        if case.origin == known::ORIGIN && verdict != Verdict::Same {
            verdict = Verdict::Leak;
        }
        *self.verdicts.entry(verdict).or_default() += 1;
        let outcome = outcome(&replies[0]);
        *self.outcomes.entry(outcome.into()).or_default() += 1;
        if case.origin != known::ORIGIN {
            let of_caller = self.by_caller.entry(caller.name).or_default();
            for share in [&mut self.all, of_caller, self.by_origin.entry(case.origin).or_default()]
            {
                share.calls += 1;
                share.answered += usize::from(outcome == "ok");
            }
        }
        if verdict != Verdict::Same {
            let [left, right] = difference(&replies);
            let examples = self.examples.entry(verdict).or_default();
            examples.push(format!(
                "call {number} by {}: {} {}\n    left: {left}\n   right: {right}\n",
                caller.name, case.method, case.params
            ));
            examples.sort_by_key(String::len);
            examples.truncate(if verdict == Verdict::Leak { EXAMPLES } else { EXAMPLES / 5 });
        }
        if let Some(report) = &mut self.report {
            let elapsed = self.last.replace(Instant::now()).map(|last| last.elapsed().as_millis());
            let line = json!({
                "call": number, "caller": caller.name, "origin": case.origin, "params": case.params,
                "ms": elapsed, "verdict": format!("{verdict:?}"), "replies": replies,
            });
            report.write_all(format!("{line}\n").as_bytes()).unwrap();
        }
    }

    fn count(&self, verdict: Verdict) -> usize {
        self.verdicts.get(&verdict).copied().unwrap_or(0)
    }

    pub(super) fn verdicts(&self) -> String {
        format!("{:?}", self.verdicts)
    }

    pub(super) fn figures(&self) -> String {
        let list = |shares: &BTreeMap<&str, Share>| {
            let each = shares.iter();
            let each = each.map(|(name, s)| format!("{name} {}% of {}", s.percent(), s.calls));
            each.collect::<Vec<_>>().join(", ")
        };
        format!(
            "verdicts: {}\noutcomes: {:?}\nanswered: {}% of {}\n  by caller: {}\n  by origin: {}",
            self.verdicts(),
            self.outcomes,
            self.all.percent(),
            self.all.calls,
            list(&self.by_caller),
            list(&self.by_origin)
        )
    }

    pub(super) fn examples(&self) -> String {
        let kinds = self.examples.iter();
        kinds.map(|(verdict, examples)| format!("{verdict:?}:\n{}", examples.concat())).collect()
    }

    pub(super) fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        if self.count(Verdict::Leak) > 0 {
            failures.push(format!("{} calls told the twins apart", self.count(Verdict::Leak)));
        }
        let unjudged = [Verdict::Reordered, Verdict::Unstable, Verdict::Crashed];
        let unjudged: usize = unjudged.map(|verdict| self.count(verdict)).iter().sum();
        if unjudged * 100 > self.all.calls * MOST_UNJUDGED_PERCENT {
            failures.push(format!("{unjudged} calls could not be judged in full"));
        }
        if self.all.percent() < LEAST_ANSWERED_PERCENT {
            failures.push("too few calls were answered".into());
        }
        for (name, share) in &self.by_caller {
            let is_low = share.percent() < LEAST_ANSWERED_PERCENT_OF_A_CALLER;
            if share.answered == 0 || is_low && share.calls >= CALLS_FOR_A_SHARE {
                failures.push(format!("too few calls by {name} were answered"));
            }
        }
        failures
    }
}
