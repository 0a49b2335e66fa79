//! An outer join's 0, '' or 1970 in place of NULL.
//!
//! A probe shows whether any row lacks a match, and a run of the fix whether that changes the
//! result. Where the fix is too dear to run, only a use that is plainly wrong is noted.

use super::{
    made_up::{self, Role, Use},
    nullable_sides, shown,
};
use crate::{
    advice::{
        findings::Finding,
        fix::{Edit, may_be_cheap},
        traps::{
            probe::{ProbeWriter, down_to_joins, row_number},
            resolver::Resolver,
            rules::{Find, Rule},
            subexpr::Subexpr,
            suspect::{Evidence, Suspect, Verdict},
        },
    },
    clickhouse::RowSet,
    sql::{
        tree::{Expr, Operator},
        vocabulary::listed,
    },
};

const SETTING: &str = "join_use_nulls";
/// Functions that can be true of NULL.
const SEE_NULLS: &[&str] = &["isNull", "coalesce", "ifNull", "isZeroOrNull", "isNotDistinctFrom"];
/// After this many probes, only the fix's run is left to tell.
const MAX_PROBED: usize = 6;

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "an outer join's 0 or '' in place of NULL", find: Find::Once(find) };

/// One fix serves every use, so they are tried in turn until one shows the need for it.
fn find(resolver: &Resolver) -> Option<Suspect> {
    // A statement that turns the setting off knows what it gets.
    if resolver.join_use_nulls
        || !resolver.blocks.sources().any(|source| source.is_optional)
        || resolver.request.tree().setting_names().iter().any(|name| name == SETTING)
    {
        return None;
    }
    let mut uses = made_up::uses(resolver);
    // NULLs would break a test for the default, or take whole rows out of a total.
    let tests_default = uses.iter().any(|it| it.role == Role::TestForDefault);
    let counts_on_defaults = tests_default || adds_up_defaults(resolver, &uses);
    let (advice, edits) = match resolver.takes_settings {
        true => ("add SETTINGS join_use_nulls = 1", vec![Edit::Setting(SETTING)]),
        false => (
            "read that side through a subquery that wraps its columns in toNullable()",
            nullable_sides::edits(resolver, &uses),
        ),
    };
    let edits = if counts_on_defaults { Vec::new() } else { edits };
    let can_try =
        !edits.is_empty() && resolver.result.is_none_or(may_be_cheap) && !gives_any_rows(resolver);
    uses.retain(|it| match it.role {
        Role::Misread(_) | Role::TestForDefault => true,
        Role::Shown => !tests_default,
        Role::Computed => !counts_on_defaults,
        Role::Faint => can_try,
    });
    uses.sort_by_key(|it| it.role);
    let mut cases: Vec<(Option<String>, Case)> = Vec::new();
    for used in uses {
        let probe = (cases.len() < MAX_PROBED).then(|| probe(resolver, &used)).flatten();
        if cases.iter().all(|(other, _)| *other != probe) {
            let case = Case {
                role: used.role,
                value: match used.value {
                    Some((value, _)) => format!("`{}`", value.quoted()),
                    None => format!(
                        "each column of {}",
                        shown(&resolver.block(used.side.0).sources[used.side.1])
                    ),
                },
                call: used.call.map(Subexpr::quoted),
                advice,
                edits: edits.clone(),
                can_try,
            };
            cases.push((probe, case));
        }
    }
    cases.into_iter().rev().fold(None, |next, (probe, case)| {
        Some(Suspect::staged(probe, move |evidence| match (case.finding(evidence), next) {
            (Some(finding), _) => Verdict::Found(finding),
            (None, next) => next.map_or(Verdict::Clear, Verdict::Further),
        }))
    })
}

/// As in `sum(o.total - r.refund)`, where a 0 is just what an order with no refund needs.
fn adds_up_defaults(resolver: &Resolver, uses: &[Use]) -> bool {
    let is_sum = |it: &Subexpr| ["sum", "sumif"].contains(&&*it.function());
    let sums = resolver.blocks.sites.iter().map(|site| site.subexpr).filter(is_sum);
    let adds = |call: &Subexpr| ["plus", "minus"].contains(&&*call.function());
    let added = Vec::from_iter(uses.iter().filter_map(|it| Some((it.side, it.call.filter(adds)?))));
    sums.filter_map(|sum| sum.arguments().first().copied()).any(|term| {
        added.iter().any(|(side, call)| {
            // If the whole term is of that side, a row with no match has nothing to add.
            let is_of_other_side = |expr: &Expr| {
                let same_side = uses.iter().filter(|it| it.side == *side);
                matches!(expr, Expr::Name(_))
                    && resolver.spend(uses.len()).is_some()
                    && !same_side.filter_map(|it| it.value).any(|it| std::ptr::eq(it.0.expr, expr))
            };
            resolver.spend(1).is_some()
                && term.contains(*call)
                && term.expr.contains(is_of_other_side)
        })
    })
}

/// Whether it gives only whichever rows come first, so that two runs may differ for no reason.
fn gives_any_rows(resolver: &Resolver) -> bool {
    resolver.block(0).written.is_some_and(|select| {
        let is_cut =
            select.limit.count.is_some() || resolver.result.is_some_and(RowSet::is_partial);
        is_cut && select.order.is_empty()
    })
}

struct Case {
    role: Role,
    value: String,
    call: Option<String>,
    advice: &'static str,
    edits: Vec<Edit>,
    /// Whether the fix is likely to be run, and to show what it changes.
    can_try: bool,
}

impl Case {
    fn finding(self, evidence: Option<Evidence>) -> Option<Finding> {
        let exact = evidence.filter(|it| it.is_exact);
        let has_unmatched = evidence.map(|it| it.values.0 > 0.0);
        if exact.is_some() && has_unmatched == Some(false) {
            return None;
        }
        let is_sample_empty = evidence.is_some_and(|it| it.rows == 0.0);
        let needs_proof = match (self.role, has_unmatched) {
            // The test finds only rows with no match, unless a stored value is the default too.
            (Role::TestForDefault, _) => exact.filter(|it| it.values.1 > 0.0).map(|_| false)?,
            (Role::Misread(_), Some(true) | None) | (Role::Shown, Some(true)) => false,
            (Role::Misread(_), _) if is_sample_empty => false,
            (Role::Misread(_) | Role::Computed, Some(false)) if !self.can_try => return None,
            _ => true,
        };
        Some(Finding { needs_proof, ..Finding::new(self.note(exact)).fixed_by(self.edits) })
    }

    fn note(&self, exact: Option<Evidence>) -> String {
        let Self { value, advice, .. } = self;
        let measure = exact.map(|it| format!(" ({} of {} rows)", it.values.0, it.rows));
        let fact = format!(
            "Where the outer join finds no match{}, {value} is its type's default, such as 0 or '', and not NULL",
            measure.unwrap_or_default()
        );
        match (self.role, &self.call) {
            (Role::Misread(effect), Some(call)) => {
                format!("{fact}, so `{call}` {effect}. For NULL, {advice}.")
            }
            (Role::TestForDefault, Some(call)) => format!(
                "{fact}, so `{call}` is true both of those rows and of some that have a match. To tell them apart, {advice}."
            ),
            (Role::Shown, Some(call)) => format!(
                "{fact}. So for a group with no match, `{call}` gives that where most other databases give NULL. If NULL is wanted, {advice}."
            ),
            _ => format!("{fact} as in most other databases. If NULL is wanted, {advice}."),
        }
    }
}

/// Counts the rows with no match, and for a test, the others that pass it.
fn probe(resolver: &Resolver, used: &Use) -> Option<String> {
    let (block, source) = used.side;
    let blocks = down_to_joins(resolver, used.block);
    let is_direct = blocks.last() == Some(&block);
    let blocks = if is_direct { blocks } else { vec![block] };
    // A row matters if the filters pass it as it is, or if they would with NULLs in it.
    let mut writer =
        ProbeWriter::under(resolver, &blocks, |filter| !filter.expr.contains(sees_nulls))?;
    let mut is_made_up = format!("{} = 0", row_number(source));
    let mut passes = "0".into();
    match (used.role, used.call, used.value) {
        (Role::Misread(_), Some(call), Some((_, column))) => {
            if let [_, condition] = call.arguments()[..]
                && call.function().ends_with("if")
                && is_direct
                && !condition.expr.contains(sees_nulls)
            {
                writer.keep_where(condition)?;
            }
            // A subquery's column may be Nullable already.
            if resolver.source(column).table().is_none() {
                is_made_up += &format!(" AND isNotNull({})", writer.column(column));
            }
        }
        (Role::TestForDefault, Some(test), _) => passes = writer.write(test)?.sql,
        _ => {}
    }
    writer.finish(&[is_made_up, passes], ["countIf(_v0)", "countIf(_v1 AND NOT _v0)"])
}

fn sees_nulls(expr: &Expr) -> bool {
    match expr {
        Expr::Test(_, test) => test.is_negated == test.truth.is_some(),
        Expr::Binary(_, operator, _) => matches!(operator, Operator::Same | Operator::Distinct),
        Expr::Call(call) => listed(SEE_NULLS, &call.name),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::{
        suspect::{Evidence, Verdict},
        testing::RuleTest,
    };

    const RULE: RuleTest = RuleTest {
        rule: super::RULE,
        tables: &[
            "customers(cid UInt32)",
            "orders(oid UInt32, cid UInt32, coupon Nullable(String), tags Array(String))",
        ],
    };

    fn joined(item: &str, rest: &str) -> String {
        format!("SELECT {item} FROM customers c LEFT JOIN orders o USING (cid) {rest}")
    }

    #[test]
    fn the_note_stands_unless_every_row_has_a_match() {
        let sql = joined("count()", "WHERE o.oid IS NULL");
        assert_eq!(
            RULE.note_given(&sql, (20.0, 420.0)).unwrap(),
            "Where the outer join finds no match (20 of 420 rows), `o.oid` is its type's default, such as 0 or '', and not NULL, so `o.oid IS NULL` is never true. For NULL, add SETTINGS join_use_nulls = 1."
        );
        assert_eq!(RULE.note_given(&sql, (0.0, 420.0)), None);
        assert!(RULE.note(&sql).unwrap().contains("finds no match, `o.oid`"));
    }

    #[test]
    fn the_probe_filters_the_optional_side_after_the_join_and_never_for_null() {
        let probe = RULE.probe(&joined("avg(oid)", "WHERE oid < 9 AND o.cid IS NULL"));
        assert!(probe.contains("FROM orders AS _s1 LIMIT"), "{probe}");
        assert!(probe.contains("AS _s1 USING (cid) WHERE (_s1.oid < 9) LIMIT"), "{probe}");
    }

    #[test]
    fn any_use_of_a_made_up_value_is_a_suspect() {
        for (item, rest, is_trap) in [
            ("count(DISTINCT oid)", "", true),
            ("coalesce(oid, -1)", "", true),
            ("avg(oid) FILTER (WHERE c.cid > 1)", "", true),
            ("oid", "", true),
            ("o.*", "", true),
            ("count()", "GROUP BY oid", true),
            ("cid", "WHERE oid < 5", true),
            ("cid", "ORDER BY oid LIMIT 1", true),
            ("c.*", "", false),
            ("coalesce(oid, 0)", "", false),
            ("countIf(oid != 0)", "", false),
            ("sum(c.cid - oid)", "", false),
            ("sum(c.cid * (1 - oid))", "", false),
            ("sum(o.cid * (1 - oid))", "", true),
            ("coupon, tags", "", false),
            ("count(cid)", "", false),
            ("count()", "WHERE oid IS NULL OR oid = 0", false),
            ("count(oid)", "SETTINGS join_use_nulls = 1", false),
            ("count(oid)", "SETTINGS join_use_nulls = 0", false),
        ] {
            assert_eq!(RULE.suspects(&joined(item, rest)), is_trap, "{item} {rest}");
        }
        assert!(RULE.suspects("SELECT min(oid) FROM orders RIGHT JOIN customers USING cid"));
        assert!(!RULE.suspects("SELECT * FROM customers LEFT ANTI JOIN orders USING cid"));
        assert!(!RULE.suspects("SELECT min(oid) FROM customers JOIN orders USING cid"));
        assert!(
            !RULE.suspects("SELECT c.cid FROM customers c LEFT JOIN orders o ON o.cid = c.cid")
        );
    }

    #[test]
    fn a_test_for_the_default_is_never_broken_by_a_fix() {
        let sql = joined("oid", "WHERE oid = 0");
        assert_eq!(RULE.note_given(&sql, (20.0, 0.0)), None);
        assert!(RULE.note_given(&sql, (20.0, 3.0)).unwrap().contains("true both of those rows"));
        assert_eq!(RULE.fix_given(&sql, Some((20.0, 3.0))), None);
    }

    #[test]
    fn a_sample_in_which_all_rows_match_leaves_it_to_the_fix() {
        let sample = Evidence { rows: 900.0, ..Evidence::NONE };
        let verdict = RULE.verdict(&joined("count(oid)", ""), &[sample]);
        assert!(matches!(verdict, Verdict::Found(finding) if finding.needs_proof));
    }
}
