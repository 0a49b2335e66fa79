//! An outer join's 0 and '' taken for NULL.

use crate::advice::fix::Edit;
use crate::advice::traps::rules::{Find, Rule};
use crate::advice::traps::{
    blocks::{BlockSource, Site, SiteClause},
    probe::{ProbeWriter, down_to_joins, row_number},
    resolver::{Meaning, Resolver, SourceColumn},
    subexpr::Subexpr,
    suspect::{Evidence, Suspect},
};

/// Aggregates that skip a NULL, and whose result a 0 changes.
const SKIP_NULLS: &[&str] =
    &["count", "countdistinct", "uniq", "uniqexact", "avg", "min", "median", "quantile"];

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "an outer join's 0 or '' in place of NULL", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let name = &*site.subexpr.function();
    let (effect, value, condition) = match (name, &site.subexpr.arguments()[..]) {
        ("isnull", &[value]) => ("is never true", value, None),
        ("isnotnull", &[value]) => ("is always true", value, None),
        ("coalesce" | "ifnull", &[value, fallback, ..]) if !is_default(fallback) => {
            ("never falls back", value, None)
        }
        (_, &[value]) if SKIP_NULLS.contains(&name) => ("includes those rows", value, None),
        (_, &[value, condition]) if SKIP_NULLS.contains(&name.strip_suffix("if")?) => {
            ("includes those rows", value, Some(condition))
        }
        _ => return None,
    };
    if site.clause == SiteClause::On
        || resolver.join_use_nulls
        || !resolver.blocks.sources().any(|source| source.is_optional)
        || name == "isnull" && is_beside_test_for_default(resolver, site, value)?
    {
        return None;
    }
    let column = made_up_column(resolver, value)?;
    let probe = probe(resolver, site.subexpr, column, condition);
    let call = site.subexpr.quoted();
    let value = value.quoted();
    Some(Suspect::new(probe, move |evidence| {
        let measure = match evidence {
            Some(Evidence { values: (0.0, joined), is_exact }) if is_exact || joined > 0.0 => {
                return None;
            }
            Some(Evidence { values: (unmatched, joined), is_exact: true }) => {
                format!(" ({unmatched} of {joined} rows)")
            }
            _ => String::new(),
        };
        Some(format!(
            "Where the outer join finds no match{measure}, `{value}` is its type's default, such as 0 or '', and not NULL, so `{call}` {effect}. Add SETTINGS join_use_nulls = 1."
        ))
    })
    .fixed_by(resolver.takes_settings.then_some(Edit::Setting("join_use_nulls"))))
}

/// The column that `value` stands for, if an outer join can fill it with a default.
fn made_up_column<'a>(resolver: &'a Resolver, value: Subexpr<'a>) -> Option<SourceColumn<'a>> {
    let column = resolver.meanings(value).find_map(|meaning| match meaning {
        Meaning::Column(column) if resolver.source(column).is_optional => Some(column),
        _ => None,
    })?;
    let is_nullable = match resolver.origin(value) {
        Meaning::Column(it) => resolver.stored_type(it).is_some_and(|kind| kind.has("Nullable")),
        Meaning::Subexpr(_) => false,
    };
    // An unqualified USING column takes its value from whichever side has one.
    let mut using = resolver.block(column.block).sources.iter().flat_map(BlockSource::using);
    let is_shared = matches!(value.name(), Some((None, _))) && using.any(|it| it == column.name);
    (!is_nullable && !is_shared).then_some(column)
}

/// Counts the made-up rows in which the column is not NULL, so a profile's `join_use_nulls` shows.
fn probe(
    resolver: &Resolver,
    call: Subexpr,
    column: SourceColumn,
    condition: Option<Subexpr>,
) -> Option<String> {
    let blocks = down_to_joins(resolver, call.block);
    let is_direct = blocks.last() == Some(&column.block);
    let blocks = if is_direct { blocks } else { vec![column.block] };
    let mut writer = ProbeWriter::new(resolver, &blocks, call)?;
    if let Some(condition) = condition.filter(|_| is_direct) {
        writer.keep_where(condition)?;
    }
    let is_made_up =
        format!("{} = 0 AND isNotNull({})", row_number(column.source), writer.column(column));
    writer.finish(&[is_made_up], ["countIf(_v0)", "count()"])
}

fn is_default(subexpr: Subexpr) -> bool {
    subexpr.number() == Some(0.0) || subexpr.text() == Some("")
}

/// As in `x IS NULL OR x = 0`, which is right either way.
fn is_beside_test_for_default(resolver: &Resolver, site: &Site, value: Subexpr) -> Option<bool> {
    let either = site.parent.filter(|parent| parent.function() == "or");
    let sides = either.map(Subexpr::arguments).unwrap_or_default();
    resolver.spend(sides.len())?;
    Some(sides.iter().any(|side| match (&*side.function(), &side.arguments()[..]) {
        ("equals", &[left, right]) => left.expr == value.expr && is_default(right),
        _ => false,
    }))
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest {
        rule: super::RULE,
        tables: &[
            "customers(cid UInt32)",
            "orders(oid UInt32, cid UInt32, coupon Nullable(String))",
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
            "Where the outer join finds no match (20 of 420 rows), `o.oid` is its type's default, such as 0 or '', and not NULL, so `o.oid IS NULL` is never true. Add SETTINGS join_use_nulls = 1."
        );
        assert_eq!(RULE.note_given(&sql, (0.0, 420.0)), None);
        assert!(RULE.note(&sql).unwrap().contains("finds no match, `o.oid`"));
    }

    #[test]
    fn the_probe_filters_the_optional_side_only_after_the_join() {
        let probe = RULE.probe(&joined("avg(oid)", "WHERE oid < 9"));
        assert!(
            probe.contains("AS _s0 LEFT JOIN (SELECT _s1.cid AS cid, _s1.oid AS oid,"),
            "{probe}"
        );
        assert!(probe.contains("FROM orders AS _s1 LIMIT"), "{probe}");
        assert!(probe.contains("AS _s1 USING (cid) WHERE (_s1.oid < 9) LIMIT"), "{probe}");
    }

    #[test]
    fn only_a_default_that_is_taken_for_null_is_a_trap() {
        for (item, rest, is_trap) in [
            ("count(DISTINCT oid)", "", true),
            ("coalesce(oid, -1)", "", true),
            ("avg(oid) FILTER (WHERE c.cid > 1)", "", true),
            ("coalesce(oid, 0)", "", false),
            ("count(coupon)", "", false),
            ("count(cid)", "", false),
            ("count()", "WHERE oid IS NULL OR oid = 0", false),
            ("count(oid)", "SETTINGS join_use_nulls = 1", false),
        ] {
            assert_eq!(RULE.suspects(&joined(item, rest)), is_trap, "{item} {rest}");
        }
        assert!(RULE.suspects("SELECT min(oid) FROM orders RIGHT JOIN customers USING cid"));
        assert!(!RULE.suspects("SELECT min(oid) FROM customers JOIN orders USING cid"));
    }
}
