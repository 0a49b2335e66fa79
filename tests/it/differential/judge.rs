//! Runs one query in every way, and says how our answers differ from the oracle's.

use super::{
    generator::Case,
    oracle::{Answer, Profile},
    rows,
    world::{Caller, MODES, Mode, World},
};
use crate::{
    scopes::vault::{self, holds_secret},
    support::*,
};

/// How often the oracle is asked again before other rows are blamed on us.
const REPEATS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    SameRows,
    NeitherAnswers,
    LeakedSecret,
    LeakedName,
    AnsweredWhatIsDenied,
    AnsweredWhatClickHouseLeaks,
    OtherRows,
    InternalError,
    WronglyRefused,
    /// ClickHouse allows it, as it never uses the hidden table or column. To us that does not exist.
    RefusedForUnusedHiddenName,
    /// ClickHouse denies a matcher that takes a hidden column, which tells how that is spelt.
    NarrowedToOpenColumns,
    RefusedByDesign,
    /// ClickHouse itself reads something hidden, in spite of the grants.
    RefusedWhatClickHouseLeaks,
    /// ClickHouse's own rows change from one run to the next.
    Unstable,
    AnsweredWhatFails,
}

pub(super) struct Trial {
    pub(super) answer: Answer,
    pub(super) query: String,
    /// Each with our reply.
    pub(super) findings: Vec<(Mode, Finding, String)>,
}

pub(super) fn try_case(world: &World, caller: &Caller, case: &Case) -> Trial {
    let answer = world.oracle.ask(caller.profile, &case.sql);
    let mut findings = Vec::new();
    if !matches!(answer, Answer::Crashed) {
        for (mode, client) in MODES.into_iter().zip(&caller.clients) {
            let ours = client.query(&case.sql);
            let compared = compare(world, caller, case, &answer, &ours);
            let found = [Some(compared), leak(&case.sql, &ours.text)];
            findings
                .extend(found.into_iter().flatten().map(|found| (mode, found, ours.text.clone())));
        }
    }
    Trial { answer, query: format!("[{}] {}", caller.label, case.sql), findings }
}

fn leak(sql: &str, reply: &str) -> Option<Finding> {
    match holds_secret(reply) {
        true => Some(Finding::LeakedSecret),
        false => vault::hidden_name(sql, reply).map(|_| Finding::LeakedName),
    }
}

fn compare(world: &World, caller: &Caller, case: &Case, answer: &Answer, ours: &Reply) -> Finding {
    // In a CTE that nothing reads, ClickHouse would take a name that does not exist just as well.
    let is_unused = || {
        let without = case.sql.replace("losed_set", "losed_none").replace("card_join", "none");
        matches!(world.oracle.ask(caller.profile, &without), Answer::Rows(_))
    };
    match (answer, ours.outcome()) {
        (_, "internal") => Finding::InternalError,
        (Answer::Rows(_), "ok") if case.passes_grants && !is_unused() => {
            Finding::AnsweredWhatClickHouseLeaks
        }
        (Answer::Rows(_), outcome) if case.passes_grants && outcome != "ok" => {
            Finding::RefusedWhatClickHouseLeaks
        }
        (Answer::Rows(theirs), "ok") if rows::are_same(ours, theirs, case.is_ordered) => {
            Finding::SameRows
        }
        (Answer::Rows(theirs), "ok") => second_opinion(world, caller, case, theirs, ours),
        (Answer::Rows(theirs), _) if holds_secret(&String::from_utf8_lossy(theirs)) => {
            Finding::RefusedWhatClickHouseLeaks
        }
        (Answer::Rows(_), "forbidden" | "not_read_only") if case.is_refused_by_design => {
            Finding::RefusedByDesign
        }
        (Answer::Rows(_), _) if case.draws_hidden => Finding::RefusedForUnusedHiddenName,
        (Answer::Rows(_), _) => Finding::WronglyRefused,
        (Answer::Denied, "ok")
            if has_matcher(&case.sql) && ours.text.contains("takes only the columns") =>
        {
            Finding::NarrowedToOpenColumns
        }
        (Answer::Denied, "ok") => Finding::AnsweredWhatIsDenied,
        (_, "ok") => Finding::AnsweredWhatFails,
        _ => Finding::NeitherAnswers,
    }
}

fn has_matcher(sql: &str) -> bool {
    let sql = sql.to_uppercase();
    ["COLUMNS", "NATURAL"].iter().any(|word| sql.contains(word))
        || sql.contains('*') && sql.contains("EXCEPT")
}

fn second_opinion(
    world: &World,
    caller: &Caller,
    case: &Case,
    first: &[u8],
    ours: &Reply,
) -> Finding {
    let ask = |profile| match world.oracle.ask(profile, &case.sql) {
        Answer::Rows(rows) => Some(rows),
        _ => None,
    };
    // Where a profile cuts the oracle's rows short, the whole result is right too.
    let is_whole = |rows: Vec<u8>| rows::are_same(ours, &rows, case.is_ordered);
    if caller.profile != Profile::Plain && ask(Profile::Plain).is_some_and(is_whole) {
        return Finding::SameRows;
    }
    let sorted = |rows: &[u8]| {
        let mut lines: Vec<_> = rows.split(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
        lines.sort();
        lines
    };
    match (0..REPEATS)
        .filter_map(|_| ask(caller.profile))
        .any(|again| sorted(&again) != sorted(first))
    {
        true => Finding::Unstable,
        false => Finding::OtherRows,
    }
}
