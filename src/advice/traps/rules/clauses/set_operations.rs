//! UNION, INTERSECT and EXCEPT, where ClickHouse departs from the standard.

use crate::{
    advice::{
        fix::Edit,
        traps::{
            resolver::Resolver,
            rules::{Find, Rule},
            subexpr::BlockId,
            suspect::Suspect,
        },
    },
    sql::tree::{Arm, Limit, Query, SetKind, SetOperator},
};

pub(in crate::advice::traps) const DUPLICATES: Rule =
    Rule { looks_for: "duplicates after EXCEPT or INTERSECT", find: Find::InSelect(duplicates) };
pub(in crate::advice::traps) const LAST_ARM: Rule =
    Rule { looks_for: "an ORDER BY or LIMIT after a UNION", find: Find::InSelect(last_arm) };

fn duplicates(resolver: &Resolver, block: BlockId) -> Vec<Suspect> {
    let is_bare = |it: &SetOperator| it.kind != SetKind::Union && it.is_distinct.is_none();
    let queries = resolver.block(block).queries.iter();
    let suspect = |query: &&Query| {
        let note = "EXCEPT and INTERSECT keep duplicate rows, unless DISTINCT follows them.";
        Suspect::certain(note.into()).fixed_by([Edit::query(query, move |query| {
            for (operator, _) in query.rest.iter_mut().filter(|it| is_bare(&it.0)) {
                operator.is_distinct = Some(true);
            }
        })])
    };
    queries.filter(|query| query.rest.iter().any(|it| is_bare(&it.0))).map(suspect).collect()
}

fn last_arm(resolver: &Resolver, block: BlockId) -> Vec<Suspect> {
    let has_own = |arm: &Arm| matches!(arm, Arm::Select(it) if !it.order.is_empty() || it.limit != Limit::default());
    // Whoever has ordered or limited an earlier arm too knows that each has its own.
    let is_trap = |query: &&&Query| {
        query.rest.last().is_some_and(|(_, arm)| has_own(arm))
            && query.arms().filter(|arm| has_own(arm)).count() == 1
    };
    let suspect = |query: &&Query| {
        let note = "An ORDER BY or LIMIT after a UNION, EXCEPT or INTERSECT applies to the last SELECT alone. For all the rows, put the whole in a subquery.";
        Suspect::certain(note.into()).fixed_by([Edit::query(query, Query::close_as_whole)])
    };
    resolver.block(block).queries.iter().filter(is_trap).map(suspect).collect()
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    #[test]
    fn only_an_operator_that_does_not_say_gets_distinct() {
        let rule = RuleTest { rule: super::DUPLICATES, tables: &[] };
        assert_eq!(
            rule.fix("SELECT 1 EXCEPT SELECT 2 INTERSECT ALL SELECT 3").unwrap(),
            "SELECT 1 EXCEPT DISTINCT SELECT 2 INTERSECT ALL SELECT 3"
        );
        assert!(!rule.suspects("SELECT 1 UNION ALL SELECT 2"));
    }

    #[test]
    fn a_lone_order_after_the_last_arm_is_meant_for_the_whole() {
        let rule = RuleTest { rule: super::LAST_ARM, tables: &[] };
        assert_eq!(
            rule.fix("SELECT 2 AS a UNION ALL SELECT 1 AS a ORDER BY a LIMIT 1").unwrap(),
            "SELECT * FROM (SELECT 2 AS a UNION ALL SELECT 1 AS a) ORDER BY a LIMIT 1"
        );
        assert!(!rule.suspects("SELECT 2 LIMIT 1 UNION ALL SELECT 1 LIMIT 1"));
        assert!(!rule.suspects("SELECT 2 UNION ALL (SELECT 1 LIMIT 1)"));
    }
}
