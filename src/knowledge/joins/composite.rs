//! Keys of several columns.

use super::{
    Evidence,
    labels::{Family, TableLabels},
};

const MOST_PARTS: usize = 6;
/// Stems of the parts of a time, which add nothing to a key that has the time itself.
const PARTS_OF_TIME: &[&str] = &["year", "quarter", "month", "week", "day", "hour", "minut"];
/// Stems of the columns within whose value an id is often counted.
const TENANTS: &[&str] = &["tenant", "org", "organ", "organis", "workspac"];

/// The position of a column in the table that a join starts from, and of one in the other.
pub(super) type Pair = (usize, usize);

/// The key of `to`, if `from` has all its columns under the same names. With no sorting key to go
/// by, it is taken to be the first columns.
pub(super) fn shared_key(from: &TableLabels, to: &TableLabels) -> Option<Vec<Pair>> {
    let pair = |at: usize| Some((from.like(&to.columns[at])?, at));
    let mut pairs: Vec<_> = match to.sorted_by.len() {
        2.. => to.sorted_by.iter().map(|at| pair(*at)).collect::<Option<_>>()?,
        _ => (0..to.columns.len()).map_while(pair).collect(),
    };
    let is_part_of_time = |it: &Pair| PARTS_OF_TIME.contains(&&*to.columns[it.1].base.concat());
    let mut times = (0..to.columns.len()).filter(|at| to.columns[*at].family == Family::Time);
    if to.sorted_by.len() < 2
        && pairs.iter().any(is_part_of_time)
        && let Some(time) = times.find_map(pair).filter(|it| !pairs.contains(it))
    {
        pairs.retain(|it| !is_part_of_time(it));
        pairs.push(time);
    }
    // A table that has nothing but the key has nothing to look up.
    (2..=MOST_PARTS.min(to.columns.len() - 1)).contains(&pairs.len()).then_some(pairs)
}

/// `pair` with the rest of the key that it may be a part of, as `id` is of `(tenant_id, id)`.
pub(super) fn whole_key(
    (from, to): (&TableLabels, &TableLabels),
    pair: Pair,
    evidence: Evidence,
) -> Option<(Vec<Pair>, Evidence)> {
    let is_tenant = |at: &usize| TENANTS.contains(&&*to.columns[*at].base.concat());
    let parts = match to.sorted_by.contains(&pair.1) && to.sorted_by.len() > 1 {
        true => to.sorted_by.clone(),
        false => (0..to.columns.len()).filter(is_tenant).chain([pair.1]).collect(),
    };
    let paired = |at: &usize| {
        if *at == pair.1 { Some(pair) } else { Some((from.like(&to.columns[*at])?, *at)) }
    };
    let mut pairs: Vec<_> = parts.iter().map(paired).collect::<Option<_>>()?;
    pairs.dedup();
    let is_of_tenant =
        evidence >= Evidence::PartOfName && parts.iter().all(|at| *at == pair.1 || is_tenant(at));
    let evidence = if is_of_tenant { Evidence::WithinTenant } else { evidence };
    (2..=MOST_PARTS).contains(&pairs.len()).then_some((pairs, evidence))
}
