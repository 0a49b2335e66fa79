//! A join that repeats the rows being summed, averaged or counted.
//!
//! That is as often meant as not, so the note gives the fact and both readings, and there is no fix.

use super::{
    links::{Links, with_repeats},
    shown,
};
use crate::advice::{
    findings::Finding,
    traps::{
        blocks::Site,
        probe::{Fragment, ProbeWriter, down_to_joins, row_number},
        resolver::Resolver,
        rules::{Find, Rule},
        subexpr::{BlockId, Subexpr},
        suspect::{Evidence, Suspect, Verdict},
    },
};

/// A sample with no repeat says little if it has fewer rows than this.
const ENOUGH_ROWS: f64 = 1000.0;

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a join that repeats rows", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let call = site.subexpr;
    let remedy = match call.function().trim_end_matches("if").trim_end_matches("ornull") {
        _ if call.is_window() => return None,
        "count" => "count its key with uniqExact",
        "sum" | "avg" => "bring the other side to one row a key first, or filter with IN",
        _ => return None,
    };
    let (value, condition) = value_and_condition(call)?;
    let blocks = down_to_joins(resolver, call.block);
    let sources = &resolver.block(*blocks.last()?).sources;
    let groups = &resolver.block(call.block).groups;
    // To count what is grouped by is to count the joined rows.
    let is_group = remedy.starts_with("count") && groups.iter().any(|key| key.expr == value.expr);
    if is_group || !sources.iter().any(|source| source.can_repeat) {
        return None;
    }
    let unchecked = || Some(Suspect::staged(None, |_| Verdict::Unchecked));
    let Some(mut links) = Links::of(resolver, &blocks) else { return unchecked() };
    let Some(written) = links.writer.write(array_of(resolver, value)) else { return unchecked() };
    // A value made from both sides, such as price times quantity, belongs to the joined row.
    let source = written.only_source()?;
    condition.into_iter().for_each(|condition| links.keep_where(condition));
    let mut keys = links.keys_from(source, sources.len());
    keys.retain(|key| key.source < source || sources[key.source].can_repeat);
    // A row that counts once in each of several groups is not repeated.
    let mut grouped = Vec::new();
    for group in groups.iter().map(|group| links.writer.write(*group)) {
        let owner = group.as_ref().and_then(Fragment::only_source);
        grouped.extend((owner != Some(source)).then_some(owner));
        if let Some((key, group)) = keys.iter_mut().find(|it| Some(it.source) == owner).zip(group) {
            key.groups.push(group.sql);
        }
    }
    keys.retain(|key| !links.is_grouped_by(key));
    let neighbours = links.neighbours(source);
    let is_decisive = |other: usize| {
        !links.is_partial
            && neighbours.contains(&other)
            && grouped.iter().all(|it| *it == Some(other))
    };
    let driver = neighbours.first().copied().filter(|first| *first < source);
    let case = Case {
        call: call.quoted(),
        side: shown(&sources[source]),
        remedy,
        driver: driver.map(|driver| shown(&sources[driver])),
        // Another source's repeated key would fan the rows out all the same.
        is_look_up: driver.is_some_and(|driver| {
            links.looks_up(driver, source) && keys.iter().all(|key| key.source == driver)
        }),
        decisive: (0..sources.len())
            .map(|it| is_decisive(it).then(|| shown(&sources[it])))
            .collect(),
        joined: joined_probe(resolver, &blocks, call, condition, source, driver),
        unfiltered: links.key_probe(&keys, false),
    };
    (!keys.is_empty())
        .then(|| Suspect::staged(Some(links.key_probe(&keys, true)), |it| case.after_keys(it)))
}

/// An element that ARRAY JOIN names belongs to the source of its array.
fn array_of<'a>(resolver: &'a Resolver, value: Subexpr<'a>) -> Subexpr<'a> {
    let block = resolver.block(value.block);
    let element = value.name().filter(|it| it.0.is_none() && block.elements.contains(it.1));
    let array = element.and_then(|(_, name)| block.aliases.get(name));
    array.copied().unwrap_or(value)
}

/// Of the joined rows, counts the different ones of `source` in each group, and those of `driver`.
fn joined_probe(
    resolver: &Resolver,
    blocks: &[BlockId],
    call: Subexpr,
    condition: Option<Subexpr>,
    source: usize,
    driver: Option<usize>,
) -> Option<String> {
    let mut writer = ProbeWriter::new(resolver, blocks, call)?;
    if let Some(condition) = condition {
        writer.keep_where(condition)?;
    }
    writer.keep(Fragment { sql: format!("{} > 0", row_number(source)), sources: [].into() });
    let mut identity = vec![row_number(source)];
    for key in &resolver.block(call.block).groups {
        identity.push(writer.write(*key)?.sql);
    }
    let values = [format!("tuple({})", identity.join(", ")), driver.map_or("0".into(), row_number)];
    writer.finish(&values, ["uniqExact(_v0)", "uniqExact(_v1)"])
}

fn are_unique(Evidence { values: (repeats, rows_left), is_exact, .. }: Evidence) -> bool {
    repeats == 0.0 && (is_exact || rows_left >= ENOUGH_ROWS)
}

/// One aggregate, from the test of the other sources' keys to that of the join itself.
struct Case {
    call: String,
    side: String,
    remedy: &'static str,
    /// The earlier source whose rows look up those of `side`.
    driver: Option<String>,
    /// Whether that is a known many-to-one join, and the only one that can repeat rows.
    is_look_up: bool,
    /// The name of each source for which a repeated key means repeated rows.
    decisive: Vec<Option<String>>,
    joined: Option<String>,
    unfiltered: String,
}

impl Case {
    fn after_keys(mut self, keys: Option<Evidence>) -> Verdict {
        match keys {
            Some(keys) if are_unique(keys) => Verdict::Clear,
            None => Verdict::Unchecked,
            Some(keys) => Verdict::Further(Suspect::staged(self.joined.take(), move |joined| {
                self.after_join(keys, joined)
            })),
        }
    }

    fn after_join(self, keys: Evidence, joined: Option<Evidence>) -> Verdict {
        let Self { call, side, remedy, .. } = &self;
        let mut repeating = with_repeats(keys.values.0);
        let has_repeats = keys.values.0 > 0.0;
        match (joined, repeating.find_map(|source| self.decisive.get(source)?.as_ref())) {
            (Some(joined), _) if joined.rows > joined.values.0 => {
                Verdict::Found(Finding::new(self.measured(joined)))
            }
            (Some(joined), _) if joined.is_exact => Verdict::Clear,
            (_, Some(other)) if self.is_look_up => Verdict::Found(Finding::new(format!(
                "The join repeats rows of {side}, once for each row of {other} that looks one up. So `{call}` is right as a figure over {other}. One over {side} would need each of its rows once."
            ))),
            (_, Some(other)) => Verdict::Found(Finding::new(format!(
                "The join repeats rows of {side} wherever {other} has several rows for their key, as it does for some keys. `{call}` then takes them more than once. If each should count once, {remedy}."
            ))),
            (Some(joined), _) if joined.rows >= ENOUGH_ROWS => Verdict::Clear,
            _ if has_repeats => Verdict::Unchecked,
            // The filters left too little of the samples, but a key may be unique without them.
            _ => Verdict::Further(Suspect::staged(Some(self.unfiltered), |keys| match keys {
                Some(keys) if are_unique(keys) => Verdict::Clear,
                _ => Verdict::Unchecked,
            })),
        }
    }

    fn measured(
        &self,
        Evidence { values: (distinct, driving), rows, is_exact }: Evidence,
    ) -> String {
        let Self { call, side, remedy, .. } = self;
        let (extent, more) =
            if is_exact { ("", "") } else { ("in a sample, ", ", and may be more in the whole") };
        let fact =
            format!("{extent}{distinct} rows became {rows}, {:.1} each{more}", rows / distinct);
        match self.driver.as_ref().filter(|_| driving == rows) {
            Some(driver) => format!(
                "The join repeats rows of {side}, once for each row of {driver} that looks one up: {fact}. So `{call}` is right as a figure over {driver}. One over {side} would need each of its rows once."
            ),
            None => format!(
                "The join repeats rows of {side}, so `{call}` takes them more than once: {fact}. If each should count once, {remedy}."
            ),
        }
    }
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
    use crate::advice::traps::{
        suspect::{Evidence, Verdict},
        testing::RuleTest,
    };

    const RULE: RuleTest = RuleTest {
        rule: super::RULE,
        tables: &[
            "orders(oid UInt32, total UInt32)",
            "lines(oid UInt32, qty UInt8, tags Array(String))",
        ],
    };
    const JOIN: &str = "FROM orders o JOIN lines l ON l.oid = o.oid";
    const FIRST_REPEATS: Evidence = exact(1.0, 0.0, 0.0);
    const SECOND_REPEATS: Evidence = exact(2.0, 0.0, 0.0);

    const fn exact(first: f64, second: f64, rows: f64) -> Evidence {
        Evidence { values: (first, second), rows, is_exact: true }
    }

    fn said(sql: &str, answers: &[Evidence]) -> String {
        match RULE.verdict(sql, answers) {
            Verdict::Clear => "clear".into(),
            Verdict::Unchecked => "unchecked".into(),
            Verdict::Found(finding) => finding.note.to_string(),
            Verdict::Further(suspect) => suspect.probe.unwrap_or_default().replace('`', ""),
        }
    }

    #[test]
    fn the_note_needs_rows_that_were_repeated() {
        let sql = format!("SELECT sum(total) {JOIN}");
        assert_eq!(
            said(&sql, &[SECOND_REPEATS, exact(400.0, 1.0, 1600.0)]),
            "The join repeats rows of `o`, so `sum(total)` takes them more than once: 400 rows became 1600, 4.0 each. If each should count once, bring the other side to one row a key first, or filter with IN."
        );
        assert_eq!(said(&sql, &[SECOND_REPEATS, exact(400.0, 1.0, 400.0)]), "clear");
        assert_eq!(said(&sql, &[exact(0.0, 3.0, 3.0)]), "clear");
    }

    #[test]
    fn a_look_up_is_not_told_to_change_unless_both_sides_repeat() {
        let sql = "SELECT sum(total) FROM lines l JOIN orders o USING oid";
        assert_eq!(
            said(sql, &[FIRST_REPEATS, exact(400.0, 1600.0, 1600.0)]),
            "The join repeats rows of `o`, once for each row of `l` that looks one up: 400 rows became 1600, 4.0 each. So `sum(total)` is right as a figure over `l`. One over `o` would need each of its rows once."
        );
        let many_to_many = said(sql, &[FIRST_REPEATS, exact(400.0, 800.0, 1600.0)]);
        assert!(many_to_many.contains("If each should count once"), "{many_to_many}");
    }

    #[test]
    fn a_known_join_tells_a_look_up_where_the_samples_do_not_meet() {
        let tables =
            &["orders(oid UInt32, total UInt32)", "lines(oid UInt32)", "lines.oid = orders.oid"];
        let rule = RuleTest { tables, ..RULE };
        for (from, repeats, part) in [
            ("lines l JOIN orders o", FIRST_REPEATS, "is right as a figure over `l`"),
            ("orders o JOIN lines l", SECOND_REPEATS, "If each should count once"),
        ] {
            let sql = format!("SELECT sum(total) FROM {from} USING oid");
            let verdict = rule.verdict(&sql, &[repeats, Evidence::NONE]);
            assert!(
                matches!(verdict, Verdict::Found(it) if it.note.to_string().contains(part)),
                "{from}"
            );
        }
    }

    #[test]
    fn samples_that_do_not_meet_are_no_proof() {
        let apart = [SECOND_REPEATS, Evidence::NONE];
        let sql = format!("SELECT sum(total) {JOIN}");
        assert!(said(&sql, &apart).contains("wherever `l` has several rows"));
        assert_eq!(said(&format!("{sql} AND qty > total"), &apart), "unchecked");
        let filtered = format!("{sql} WHERE qty = 1");
        let after = |last| said(&filtered, &[Evidence::NONE, Evidence::NONE, last]);
        assert_eq!(after(SECOND_REPEATS), "unchecked");
        assert_eq!(after(Evidence { values: (0.0, 65000.0), ..Evidence::NONE }), "clear");
    }

    #[test]
    fn the_probes_follow_a_cte_and_tell_rows_apart_by_their_groups() {
        let sql = format!(
            "WITH j AS (SELECT total, qty + 1 AS n {JOIN}) SELECT n, sum(total) FROM j WHERE n * 2 > 5 GROUP BY ALL"
        );
        let filtered = "FROM lines AS _s1 WHERE (((_s1.qty + 1) * 2) > 5)";
        let keys = RULE.probe(&sql);
        assert!(
            keys.contains("tuple(1, _s1.oid, _s1.qty + 1)") && keys.contains(filtered),
            "{keys}"
        );
        let joined = said(&sql, &[SECOND_REPEATS]);
        assert!(joined.contains("tuple(_s0._row0, _s1.qty + 1) AS _v0"), "{joined}");
        assert!(joined.contains(filtered) && joined.contains("ON _s1.oid = _s0.oid"), "{joined}");
    }

    #[test]
    fn the_probe_leaves_the_names_of_lambdas_and_subqueries_alone() {
        let sql = format!(
            "SELECT sum(total) {JOIN} WHERE arrayExists(t -> t = 'a', tags) AND qty IN (SELECT qty FROM lines)"
        );
        let probe = said(&sql, &[SECOND_REPEATS]);
        assert!(probe.contains("arrayExists((t) -> t = 'a', _s1.tags)"), "{probe}");
        assert!(probe.contains("_s1.qty IN (SELECT qty FROM lines)"), "{probe}");
    }

    #[test]
    fn a_value_that_is_too_large_to_follow_is_unchecked() {
        let doubled = |levels: usize| {
            let aliases = (1..=levels).map(|at| format!(", a{0} + a{0} AS a{at}", at - 1));
            format!("WITH total AS a0{} SELECT sum(a{levels}) {JOIN}", String::from_iter(aliases))
        };
        let long = |terms: usize| format!("SELECT sum(total{}) {JOIN}", " + 1".repeat(terms));
        for (small, large) in [(doubled(3), doubled(40)), (long(20), long(480))] {
            assert_eq!(said(&small, &[exact(0.0, 0.0, 0.0)]), "clear");
            assert_eq!(said(&large, &[exact(0.0, 0.0, 0.0)]), "unchecked");
        }
    }

    #[test]
    fn an_aggregate_that_no_join_can_inflate_is_no_trap() {
        for sql in [
            format!("SELECT sum(total * qty) {JOIN}"),
            format!("SELECT count(*), count(DISTINCT o.oid), max(total) {JOIN}"),
            format!("SELECT o.oid, count(o.oid) {JOIN} GROUP BY o.oid"),
            format!("SELECT sum(total) OVER () {JOIN}"),
            format!("SELECT sum(total) FROM (SELECT DISTINCT o.oid, total {JOIN})"),
            "SELECT sum(total) FROM orders JOIN (SELECT oid AS k FROM lines GROUP BY k) l ON k = oid".into(),
            "SELECT sum(total) FROM orders, (SELECT max(qty) AS most FROM lines) l".into(),
            "SELECT sum(total) FROM orders LEFT ANY JOIN lines USING oid".into(),
        ] {
            assert!(!RULE.suspects(&sql), "{sql}");
        }
    }
}
