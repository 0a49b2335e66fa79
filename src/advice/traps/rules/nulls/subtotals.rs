//! The subtotal rows of ROLLUP, CUBE and GROUPING SETS, which look like a group of zeros or empty texts.

use crate::advice::{
    fix::Edit,
    traps::{
        resolver::Resolver,
        rules::{Find, Rule, defaults::is_tested_for_default},
        subexpr::{BlockId, Subexpr},
        suspect::Suspect,
    },
};

pub(in crate::advice::traps) const RULE: Rule =
    Rule { looks_for: "subtotal rows", find: Find::InSelect(find) };

const SETTING: &str = "group_by_use_nulls";

fn find(resolver: &Resolver, block: BlockId) -> Vec<Suspect> {
    if !resolver.block(block).has_subtotals || resolver.request.tree().turns_on(SETTING) {
        return Vec::new();
    }
    let keys = &resolver.block(block).groups;
    let is_key = |it: Subexpr| it.block == block && keys.iter().any(|key| key.expr == it.expr);
    let mut sites = resolver.blocks.sites.iter();
    if is_tested_for_default(resolver, &is_key) != Some(false)
        || !resolver.takes_settings && sites.any(|site| site.subexpr.function() == "grouping")
    {
        return Vec::new();
    }
    let advice = match resolver.takes_settings {
        true => "Add SETTINGS group_by_use_nulls = 1.",
        false => "Tell them apart with grouping().",
    };
    let note = format!(
        "A subtotal row has its type's default, such as 0 or '', and not NULL, for each key that it adds up. {advice}"
    );
    let edits = resolver.takes_settings.then_some(Edit::Setting(SETTING));
    vec![Suspect::certain(note).fixed_by(edits.into_iter().chain(super::let_casts_pass(resolver)))]
}
