//! An inner join that leaves out many of the rows being aggregated.
//!
//! A join is often meant as a filter, so the note gives the share, and there is no fix.

use super::{links::Links, shown};
use crate::{
    advice::{
        findings::Finding,
        traps::{
            blocks::BlockSource,
            probe::down_to_joins,
            resolver::Resolver,
            rules::{Find, Rule},
            subexpr::{BlockId, Subexpr},
            suspect::{Evidence, Suspect, Verdict},
        },
    },
    sql::tree::{JoinKind, Strictness},
};

/// How the names begin of the aggregates that every row counts in.
const TOTALS: &[&str] = &["sum", "avg", "count", "uniq", "median", "quantile"];
const LARGE_SHARE: f64 = 0.5;
/// `count()` names no side, and may well be meant to count the matches.
const LARGE_SHARE_OF_COUNT: f64 = 0.9;
/// A look-up is seldom meant as a filter, so far fewer lost rows are worth a note.
const SHARE_OF_LOOK_UP: f64 = 0.05;
const FEWEST_ROWS: f64 = 10.0;

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a join that drops most rows", find: Find::InSelect(find) };

fn find(resolver: &Resolver, id: BlockId) -> Vec<Suspect> {
    suspects(resolver, id).unwrap_or_default()
}

fn suspects(resolver: &Resolver, id: BlockId) -> Option<Vec<Suspect>> {
    let blocks = down_to_joins(resolver, id);
    let sources = &resolver.block(*blocks.last()?).sources;
    if !sources.iter().skip(1).any(is_inner) {
        return None;
    }
    let calls = resolver.blocks.sites.iter().map(|site| site.subexpr);
    let calls = Vec::from_iter(calls.filter(|call| call.block == id && is_total(*call)));
    let mut links = (!calls.is_empty()).then(|| Links::of(resolver, &blocks))??;
    // For each source, the first call that aggregates it.
    let mut aggregated = vec![None; sources.len()];
    for call in &calls {
        let value = call.arguments().first().and_then(|value| links.writer.write(*value));
        if let Some(source) = value.and_then(|value| value.only_source()) {
            aggregated[source].get_or_insert((call, LARGE_SHARE));
        }
    }
    let counts_rows = |call: &&Subexpr| {
        call.function() == "count" && call.arguments().iter().all(|it| it.number().is_some())
    };
    if aggregated.iter().all(Option::is_none) {
        aggregated[0] = calls.iter().find(counts_rows).map(|call| (call, LARGE_SHARE_OF_COUNT));
    }
    let mut suspects = Vec::new();
    for (lost, call) in aggregated.into_iter().enumerate() {
        let is_explained =
            links.is_partial || links.filters.iter().any(|it| it.only_source() != Some(lost));
        let Some((call, least)) = call.filter(|_| !is_explained && !sources[lost].is_optional)
        else {
            continue;
        };
        for other in links.neighbours(lost) {
            // A subquery has filters of its own, and a table is joined to itself to find a few rows.
            let table = sources[other].table().filter(|it| Some(*it) != sources[lost].table());
            if table.is_some() && !sources[other].is_optional && is_inner(&sources[lost.max(other)])
            {
                let names = [shown(&sources[lost]), shown(&sources[other]), call.quoted()];
                let least = if links.looks_up(lost, other) { SHARE_OF_LOOK_UP } else { least };
                suspects.push(suspect(probes(&links, lost, other), least, names));
            }
        }
    }
    Some(suspects)
}

fn is_inner(source: &BlockSource) -> bool {
    matches!(source.join.kind, JoinKind::Inner | JoinKind::Comma | JoinKind::Cross)
        && source.join.strictness != Some(Strictness::Asof)
}

fn is_total(call: Subexpr) -> bool {
    call.expr.is_aggregate() && TOTALS.iter().any(|start| call.function().starts_with(start))
}

/// Both count the rows of `lost` that have no match. The first holds `other` in memory, and so may
/// miss matches. The second holds a smaller sample of `lost`, and misses none.
fn probes(links: &Links, lost: usize, other: usize) -> [String; 2] {
    let writer = &links.writer;
    let equalities = links.between(lost, &[other].into());
    let on = Vec::from_iter(equalities.iter().map(|(own, its)| format!("({own}) = ({its})")));
    let on = on.join(" AND ");
    let items = |source: usize| writer.items(source, &format!("_s{source}"));
    let rows = writer.first_rows(lost, &items(lost), links.filters_of(lost));
    let some = writer.first_rows(other, &format!("{}, 1 AS _is_match", items(other)), []);
    let all = writer.all_rows(other, "1 AS _is_match");
    [
        format!("({rows}) AS _s{lost} ANY LEFT JOIN ({some}) AS _s{other} ON {on}"),
        format!("({all}) AS _s{other} ANY RIGHT JOIN ({rows}) AS _s{lost} ON {on}"),
    ]
    .map(|from| writer.statement(["countIf(ifNull(_is_match, 0) = 0)", "0", "count()"], &from))
}

fn suspect([first, second]: [String; 2], least: f64, [side, other, call]: [String; 3]) -> Suspect {
    let is_large =
        move |it: &Evidence| it.values.0 >= FEWEST_ROWS && it.values.0 >= least * it.rows;
    let note = move |Evidence { values: (lost, _), rows, is_exact }| {
        let extent = if is_exact { "" } else { "in a sample, " };
        Finding::new(format!(
            "The inner join drops {}% of the rows of {side} ({extent}{lost} of {rows}), which have no match in {other}. So `{call}` covers only the rest. If they should count, check the join's key, or use LEFT JOIN.",
            (100.0 * lost / rows).floor()
        ))
    };
    Suspect::staged(Some(first), move |evidence| match evidence.filter(is_large) {
        Some(evidence) if evidence.is_exact => Verdict::Found(note(evidence)),
        Some(_) => {
            Verdict::Further(Suspect::judged(Some(second), move |it| it.filter(is_large).map(note)))
        }
        None => Verdict::Clear,
    })
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest {
        rule: super::RULE,
        tables: &["orders(cid UInt32, total UInt32)", "vips(cid UInt32, tier UInt8)"],
    };

    #[test]
    fn the_share_must_be_large_and_larger_for_a_count() {
        let sql = |call: &str| format!("SELECT {call} FROM orders o JOIN vips v USING cid");
        assert_eq!(
            RULE.note_given(&sql("sum(total)"), (384.0, 400.0)).unwrap(),
            "The inner join drops 96% of the rows of `o` (384 of 400), which have no match in `v`. So `sum(total)` covers only the rest. If they should count, check the join's key, or use LEFT JOIN."
        );
        for (call, lost, is_noted) in [
            ("sum(total)", 200.0, true),
            ("sum(total)", 199.0, false),
            ("count(*)", 384.0, true),
            ("count(*)", 200.0, false),
        ] {
            assert_eq!(RULE.note_given(&sql(call), (lost, 400.0)).is_some(), is_noted, "{call}");
        }
    }

    #[test]
    fn a_small_share_is_enough_along_a_known_look_up() {
        let tables =
            &["orders(cid UInt32, total UInt32)", "vips(cid UInt32)", "orders.cid = vips.cid"];
        let rule = RuleTest { tables, ..RULE };
        for (on, lost, is_noted) in [
            ("USING cid", 20.0, true),
            ("USING cid", 19.0, false),
            ("ON total = v.cid", 20.0, false),
        ] {
            let sql = format!("SELECT count() FROM orders o JOIN vips v {on}");
            assert_eq!(rule.note_given(&sql, (lost, 400.0)).is_some(), is_noted, "{on} {lost}");
        }
    }

    #[test]
    fn a_join_that_is_plainly_a_filter_is_no_trap() {
        for (rest, is_trap) in [
            (", vips v WHERE v.cid = o.cid AND total > 5", true),
            ("JOIN vips v USING cid WHERE tier = 1", false),
            ("JOIN vips v ON v.cid = o.cid AND tier = 1", false),
            ("JOIN (SELECT cid FROM vips WHERE tier = 1) v USING cid", false),
            ("LEFT SEMI JOIN vips v USING cid", false),
            ("LEFT JOIN vips v USING cid", false),
        ] {
            let sql = format!("SELECT sum(total) FROM orders o {rest}");
            assert_eq!(RULE.suspects(&sql), is_trap, "{rest}");
        }
        let ranked =
            "SELECT total, rank() OVER (ORDER BY total) AS r FROM orders JOIN vips USING cid";
        assert!(!RULE.suspects(&format!("SELECT sum(total) FROM ({ranked}) WHERE r = 1")));
        assert!(!RULE.suspects("SELECT total FROM orders JOIN vips USING cid"));
    }
}
