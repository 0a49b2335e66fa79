//! An alias that hides a column from the rest of its SELECT.

use crate::advice::traps::{
    blocks::{Site, SiteClause},
    probe::ProbeWriter,
    resolver::{Meaning, Resolver, SourceColumn},
    subexpr::Subexpr,
    suspect::Suspect,
};
use crate::advice::traps::{
    result,
    rules::{Find, Rule},
};
use crate::{
    advice::fix::Edit,
    sql::tree::{Expr, Name},
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "an alias that hides a column", find: Find::InExpression(find) };

fn find(resolver: &Resolver, site: &Site) -> Option<Suspect> {
    let used = site.subexpr;
    let (_, name) = used.name()?;
    let alias = resolver.alias(used)?;
    // After the items, an alias is what is meant, and what other databases take too.
    let is_item = || resolver.block(used.block).items.iter().any(|item| item.contains(used));
    if site.clause != SiteClause::Filter && !(result::is_small(resolver) && is_item()) {
        return None;
    }
    if alias.name().is_some_and(|(_, aliased)| aliased == name) {
        return None;
    }
    let column = resolver.column(used.block, None, name).filter(|it| resolver.exists(*it))?;
    if matches!(resolver.follow(Meaning::Subexpr(alias)), Some(Meaning::Column(it)) if it == column)
    {
        return None;
    }
    if site.clause != SiteClause::Filter {
        let note = format!(
            "`{}` means the alias of `{}` in the other items too, and not the column of that name. For the column, put its table's name in front.",
            used.quoted(),
            alias.quoted(),
        );
        let suspect = Suspect::certain(note).fixed_by(qualify(resolver, used, column));
        return Some(suspect.if_rows_change());
    }
    Some(
        Suspect::unless_harmless(
            probe(resolver, used, column),
            format!(
                "In the filter, `{}` means the alias of `{}`, which hides the column of that name.",
                used.quoted(),
                alias.quoted(),
            ),
            "that the column would filter differently",
            "To filter on the column, give the alias another name.".into(),
        )
        .fixed_by(qualify(resolver, used, column)),
    )
}

/// An alias never hides a name that has its table's in front.
fn qualify(resolver: &Resolver, used: Subexpr, column: SourceColumn) -> Vec<Edit> {
    let source = resolver.source(column).written;
    let table = source.qualifier().map_or(format!("source{}", column.source + 1), String::from);
    let name = Name::of([&table, column.name]);
    let mut edits = vec![Edit::expr(used.expr, move |expr| *expr = Expr::Name(name.clone()))];
    if source.qualifier().is_none() {
        edits.push(Edit::source(source, move |source| source.alias = Some(table.clone())));
    }
    edits
}

fn probe(resolver: &Resolver, used: Subexpr, column: SourceColumn) -> Option<String> {
    let filter = *resolver.block(used.block).filters.iter().find(|it| it.contains(used))?;
    let mut writer = ProbeWriter::new(resolver, &[used.block], used)?;
    let written = writer.write(filter)?.sql;
    let meant = writer.write_with(filter, Some(column))?.sql;
    let differs = format!("ifNull({written}, 0) != ifNull({meant}, 0)");
    writer.finish(&[differs], ["countIf(_v0)", "count()"])
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest { rule: super::RULE, tables: &["orders(d Date, n UInt8)"] };
    const TRAP: &str = "SELECT toMonday(d) AS d FROM orders WHERE n = 1 AND d >= '2024-02-15'";

    #[test]
    fn the_note_stands_unless_no_row_is_filtered_differently() {
        assert_eq!(
            RULE.note_given(TRAP, (15.0, 90.0)).unwrap(),
            "In the filter, `d` means the alias of `toMonday(d)`, which hides the column of that name. Rows that the column would filter differently: 15. To filter on the column, give the alias another name."
        );
        assert_eq!(RULE.note_given(TRAP, (0.0, 90.0)), None);
        assert!(RULE.note(TRAP).is_some());
    }

    #[test]
    fn the_probe_compares_both_meanings_under_the_other_filters() {
        let probe = RULE.probe(TRAP);
        let both = "ifNull(toMonday(_s0.d) >= '2024-02-15', 0) != ifNull(_s0.d >= '2024-02-15', 0)";
        assert!(probe.contains(both) && probe.contains("WHERE (_s0.n = 1) LIMIT"), "{probe}");
    }

    #[test]
    fn each_filter_that_uses_the_name_is_probed_under_the_others() {
        let probe = RULE.probe("SELECT n * 2 AS n FROM orders WHERE n > 3 AND n < 9");
        assert!(probe.contains("WHERE ((_s0.n * 2) < 9) LIMIT"), "{probe}");
    }

    #[test]
    fn a_name_that_hides_nothing_from_a_filter_is_no_trap() {
        for sql in [
            "SELECT toMonday(d) AS week FROM orders WHERE week > '2024-02-15'",
            "SELECT toMonday(d) AS d FROM orders WHERE orders.d > '2024-02-15'",
            "SELECT orders.n AS n FROM orders WHERE n = 1",
            "SELECT sum(n) AS n FROM orders HAVING n > 1",
            "SELECT n * 2 AS n FROM orders WHERE n = 2 SETTINGS prefer_column_name_to_alias = 1",
        ] {
            assert!(!RULE.suspects(sql), "{sql}");
        }
    }
}
