//! A join that repeats the rows being summed, averaged or counted.

use crate::advice::traps::rules::{Find, Rule};
use crate::{
    advice::traps::{
        blocks::Site,
        probe::{ProbeWriter, down_to_joins, row_number},
        resolver::Resolver,
        subexpr::Subexpr,
        suspect::Suspect,
    },
    text::{QUOTED_CHARS, clip},
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a join that repeats rows", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let name = site.subexpr.function();
    let fix = match name.trim_end_matches("if").trim_end_matches("ornull") {
        _ if site.subexpr.is_window() => return None,
        "count" => "Count its key with uniqExact, or filter with IN instead of joining.",
        "sum" | "avg" => {
            "Aggregate the other side to one row a key before joining, or filter with IN instead of joining."
        }
        _ => return None,
    };
    let (value, condition) = value_and_condition(site.subexpr)?;
    let blocks = down_to_joins(resolver, site.subexpr.block);
    let sources = &resolver.block(*blocks.last()?).sources;
    if !sources.iter().any(|source| source.can_repeat) {
        return None;
    }
    let mut writer = ProbeWriter::new(resolver, &blocks, site.subexpr)?;
    // A value made from both sides, such as price times quantity, belongs to the joined row.
    let [source] = Vec::from_iter(writer.write(value)?.sources)[..] else { return None };
    if let Some(condition) = condition {
        writer.keep_where(condition)?;
    }
    // A row that counts once in each of several groups is not repeated.
    let mut identity = vec![row_number(source)];
    for key in &resolver.block(site.subexpr.block).groups {
        identity.push(writer.write(*key)?.sql);
    }
    let values = [row_number(source), format!("tuple({})", identity.join(", "))];
    let probe = writer.finish(&values, ["countIf(_v0 > 0)", "uniqExactIf(_v1, _v0 > 0)"])?;
    let side = match sources[source].written.qualifier() {
        Some(name) => format!("`{}`", clip(name, QUOTED_CHARS)),
        None => "the subquery".to_owned(),
    };
    let call = site.subexpr.quoted();
    Some(Suspect::new(Some(probe), move |evidence| {
        let evidence = evidence?;
        let (joined, distinct) = evidence.values;
        let extent = if evidence.is_exact { "" } else { "in a sample, " };
        let more = if evidence.is_exact { "" } else { ", and may be more in the whole" };
        (joined > distinct).then(|| {
            format!(
                "The join repeats rows of {side}, so `{call}` takes them more than once: {extent}{distinct} rows became {joined}, {:.1} each{more}. {fix}",
                joined / distinct
            )
        })
    }))
}

/// What an aggregate takes, and from which rows, as in `sumIf(x, c)` or `sum(if(c, x, 0))`.
fn value_and_condition(call: Subexpr) -> Option<(Subexpr, Option<Subexpr>)> {
    match (call.function().ends_with("if"), &call.arguments()[..]) {
        (true, &[value, condition]) => Some((value, Some(condition))),
        (false, &[value]) => match (&*value.function(), &value.arguments()[..]) {
            ("if" | "multiif", &[condition, value] | &[condition, value, _]) => {
                Some((value, Some(condition)))
            }
            _ => Some((value, None)),
        },
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest {
        rule: super::RULE,
        tables: &[
            "orders(oid UInt32, total UInt32)",
            "lines(oid UInt32, qty UInt8, tags Array(String))",
        ],
    };
    const JOIN: &str = "FROM orders o JOIN lines l ON l.oid = o.oid";

    #[test]
    fn the_note_needs_rows_that_were_repeated() {
        let sql = format!("SELECT sum(total) {JOIN}");
        assert_eq!(
            RULE.note_given(&sql, (1600.0, 400.0)).unwrap(),
            "The join repeats rows of `o`, so `sum(total)` takes them more than once: 400 rows became 1600, 4.0 each. Aggregate the other side to one row a key before joining, or filter with IN instead of joining."
        );
        assert_eq!(RULE.note_given(&sql, (400.0, 400.0)), None);
        assert_eq!(RULE.note(&sql), None);
    }

    #[test]
    fn the_probe_follows_a_cte_and_tells_rows_apart_by_their_groups() {
        let probe = RULE.probe(&format!(
            "WITH j AS (SELECT total, qty + 1 AS n {JOIN}) SELECT n, sum(total) FROM j WHERE n * 2 > 5 GROUP BY ALL"
        ));
        assert!(probe.contains("tuple(_s0._row0, _s1.qty + 1) AS _v1"), "{probe}");
        assert!(probe.contains("FROM lines AS _s1 WHERE (((_s1.qty + 1) * 2) > 5)"), "{probe}");
        assert!(probe.contains("AS _s1 ON _s1.oid = _s0.oid"), "{probe}");
    }

    #[test]
    fn the_probe_leaves_the_names_of_lambdas_and_subqueries_alone() {
        let probe = RULE.probe(&format!(
            "SELECT sum(total) {JOIN} WHERE arrayExists(t -> t = 'a', tags) AND qty IN (SELECT qty FROM lines)"
        ));
        assert!(probe.contains("arrayExists((t) -> t = 'a', _s1.tags)"), "{probe}");
        assert!(probe.contains("_s1.qty IN (SELECT qty FROM lines)"), "{probe}");
    }

    #[test]
    fn aliases_that_double_at_each_level_are_given_up_on() {
        let doubled = |levels: usize| {
            let aliases = (1..=levels).map(|at| format!(", a{0} + a{0} AS a{at}", at - 1));
            format!("WITH total AS a0{} SELECT sum(a{levels}) {JOIN}", String::from_iter(aliases))
        };
        assert!(RULE.suspects(&doubled(3)));
        assert!(!RULE.suspects(&doubled(40)));
    }

    #[test]
    fn a_value_as_deep_as_the_parser_allows_is_given_up_on() {
        let sum = |terms: usize| format!("SELECT sum(total{}) {JOIN}", " + 1".repeat(terms));
        assert!(RULE.suspects(&sum(20)));
        assert!(!RULE.suspects(&sum(480)));
    }

    #[test]
    fn an_aggregate_that_no_join_can_inflate_is_no_trap() {
        for sql in [
            format!("SELECT sum(total * qty) {JOIN}"),
            format!("SELECT count(*), count(DISTINCT o.oid), max(total) {JOIN}"),
            format!("SELECT sum(total) OVER () {JOIN}"),
            format!("SELECT sum(total) FROM (SELECT DISTINCT o.oid, total {JOIN})"),
            "SELECT sum(total) FROM orders LEFT ANY JOIN lines USING oid".into(),
        ] {
            assert!(!RULE.suspects(&sql), "{sql}");
        }
    }
}
