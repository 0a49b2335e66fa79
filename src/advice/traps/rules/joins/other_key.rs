//! Two tables that are joined on another key than the only one known between them.
//!
//! Tables may well meet on a day or a country. So the join must be the known one but for one column,
//! and that column must be an `id` or be known to lead elsewhere.

use super::{links::Links, shown};
use crate::{
    advice::traps::{
        resolver::Resolver,
        rules::{Find, Rule},
        subexpr::BlockId,
        suspect::Suspect,
    },
    knowledge::Join,
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "a join on the wrong key", find: Find::InSelect(find) };

fn find(resolver: &Resolver, id: BlockId) -> Vec<Suspect> {
    let sources = resolver.block(id).sources.len();
    let may_be_known = sources > 1 && !resolver.known.joins.is_empty();
    let Some(links) = may_be_known.then(|| Links::of(resolver, &[id])).flatten() else {
        return Vec::new();
    };
    let pairs =
        (0..sources).flat_map(|own| links.neighbours(own).into_iter().map(move |it| [own, it]));
    pairs.filter_map(|pair| suspect(resolver, id, &links, pair)).collect()
}

fn suspect(resolver: &Resolver, id: BlockId, links: &Links, pair: [usize; 2]) -> Option<Suspect> {
    let (known, [source, other]) = (resolver.known, pair.map(|at| &resolver.block(id).sources[at]));
    let (between, elsewhere): (Vec<&Join>, Vec<&Join>) =
        known.starting_at(source).partition(|join| known.is_table(other, &join.to));
    let [join] = between[..] else { return None };
    let [(own, its)] = &join.on[..] else { return None };
    let has_way_back = known
        .starting_at(other)
        .any(|back| back.to == join.from && links.is_along(pair[1], pair[0], back));
    if join.from == join.to || has_way_back || links.is_along(pair[0], pair[1], join) {
        return None;
    }
    let other_keys = elsewhere.iter().filter_map(|join| match &join.on[..] {
        [(own, _)] => Some(&**own),
        _ => None,
    });
    let mistakes = other_keys.chain(["id"]).map(|key| (key, &**its)).chain([(&**own, "id")]);
    let (wrong_own, wrong_its) = { mistakes }.find(|on| links.is_on(pair[0], pair[1], &[*on]))?;
    Some(Suspect::certain(format!(
        "{} is joined to {} by `{wrong_own}` = `{wrong_its}`, but the only join known between them is {}.{own} = {}.{its}. Check which is meant.",
        shown(source),
        shown(other),
        join.from.name,
        join.to.name
    )))
}

#[cfg(test)]
mod tests {
    use crate::advice::traps::testing::RuleTest;

    const RULE: RuleTest = RuleTest {
        rule: super::RULE,
        tables: &[
            "orders(id UInt8, user_id UInt8, shop_id UInt8, payer UInt8, day Date)",
            "users(id UInt8, day Date)",
            "orders.user_id = users.id",
            "orders.shop_id = shops.id",
        ],
    };

    #[test]
    fn only_a_column_that_means_something_else_is_a_wrong_key() {
        let sql = |on: &str| format!("SELECT count() FROM users u JOIN orders o {on}");
        assert_eq!(
            RULE.note(&sql("USING id")).unwrap(),
            "`o` is joined to `u` by `id` = `id`, but the only join known between them is orders.user_id = users.id. Check which is meant."
        );
        for (on, is_trap) in [
            ("ON shop_id = u.id", true),
            ("ON u.id = user_id", false),
            ("ON u.id = user_id AND o.id = u.id", false),
            ("ON payer = u.id", false),
            ("USING day", false),
        ] {
            assert_eq!(RULE.suspects(&sql(on)), is_trap, "{on}");
        }
    }
}
