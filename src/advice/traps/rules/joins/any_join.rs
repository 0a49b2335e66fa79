//! ANY INNER JOIN keeps one row for each key of its left side too, unlike ANY LEFT JOIN.

use super::{edit_join, links::Links, shown};
use crate::{
    advice::{
        findings::Finding,
        traps::{
            resolver::Resolver,
            rules::{Find, Rule},
            subexpr::BlockId,
            suspect::Suspect,
        },
    },
    sql::tree::{JoinKind, Strictness},
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "an ANY INNER JOIN that drops rows", find: Find::InSelect(find) };

fn find(resolver: &Resolver, id: BlockId) -> Vec<Suspect> {
    let block = resolver.block(id);
    let joins = block.sources.iter().map(|source| (source.join.kind, source.join.strictness));
    let any = joins.enumerate().filter(|(_, it)| *it == (JoinKind::Inner, Some(Strictness::Any)));
    let suspect = |(index, _)| {
        // After an earlier join, the left side's keys are those of no one table.
        let links = (index == 1).then(|| Links::of(resolver, &[id])).flatten();
        let probe = links.map(|it| it.key_probe(&[it.key(0, &[index].into())], false));
        let left = if index == 1 { shown(&block.sources[0]) } else { "its left side".into() };
        let finding = Finding::new(format!(
            "ANY INNER JOIN keeps only one row of {left} for each key, and some keys have several. To keep every row that has a match, use SEMI LEFT JOIN."
        ))
        .fixed_by(edit_join(block, index, |join| {
            (join.kind, join.strictness) = (JoinKind::Left, Some(Strictness::Semi));
        }));
        Suspect::judged(probe, |keys| match keys {
            Some(keys) if keys.values.0 > 0.0 => Some(finding),
            Some(keys) if keys.is_exact => None,
            _ => Some(finding.if_rows_change()),
        })
    };
    any.map(suspect).collect()
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest { rule: super::RULE, tables: &["a(k UInt8)", "b(k UInt8)"] };

    #[test]
    fn only_an_inner_join_with_repeated_left_keys_is_a_trap() {
        let sql = "SELECT count() FROM a ANY JOIN b USING (k)";
        assert_eq!(
            RULE.fix_given(sql, Some((1.0, 0.0))).unwrap(),
            "SELECT count() FROM a SEMI LEFT JOIN b USING (k)"
        );
        assert_eq!(RULE.note_given(sql, (0.0, 0.0)), None);
        assert!(!RULE.suspects("SELECT count() FROM a ANY LEFT JOIN b USING (k)"));
    }
}
