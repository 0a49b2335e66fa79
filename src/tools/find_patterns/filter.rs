//! The condition that selects just the rows of some groups, among those of a census.

use super::{
    census::{Census, Group, Key},
    family::Family,
    shape::ShapeSql,
};

/// A list of so many ids is shorter than any regular expression.
const FEW_IDS: usize = 4;

pub(super) fn of(groups: &[&Group], census: &Census, shape: &ShapeSql) -> String {
    let mut terms = Vec::new();
    let mut shapes = Vec::new();
    for group in groups {
        match group.key {
            Key::Shape(id) => shapes.push((id, &*group.shape)),
            Key::Family(at) => {
                if let Some((family, earlier)) =
                    census.families.get(..=at).and_then(<[_]>::split_last)
                {
                    terms.push(in_family(family, earlier, shape));
                }
            }
        }
    }
    if !shapes.is_empty() {
        let listed = has_id(shapes.iter().map(|(id, _)| *id), "IN", shape);
        // Rows that were left over may have any shape, so nothing but a list is sure to miss them.
        let may_describe = shapes.len() > FEW_IDS && census.leftover() == 0;
        let described = may_describe.then(|| described(&shapes, census, shape));
        terms.push(described.filter(|it| it.len() < listed.len()).unwrap_or(listed));
    }
    match &terms[..] {
        [term] if !term.contains(" OR ") => term.clone(),
        _ => format!("({})", terms.join(" OR ")),
    }
}

/// Selects `shapes` by what they have in common, and leaves out the others that have that too.
fn described(shapes: &[(u64, &str)], census: &Census, shape: &ShapeSql) -> String {
    let term = |family: &Family| {
        let strangers = census.groups.iter().filter_map(|group| match group.key {
            Key::Shape(id) if family.holds(&group.shape) => Some(id),
            _ => None,
        });
        let strangers: Vec<_> =
            strangers.filter(|id| shapes.iter().all(|it| it.0 != *id)).collect();
        let term = in_family(family, &census.families, shape);
        match strangers.is_empty() {
            true => term,
            false => format!("{term} AND {}", has_id(strangers.into_iter(), "NOT IN", shape)),
        }
    };
    let families = Family::covering(shapes.iter().map(|(_, shape)| *shape));
    families.iter().map(term).collect::<Vec<_>>().join(" OR ")
}

fn in_family(family: &Family, but_not: &[Family], shape: &ShapeSql) -> String {
    let rivals = but_not.iter().filter(|other| other.overlaps(family));
    let exclusions = rivals.map(|other| format!(" AND NOT {}", shape.matches(&other.regex())));
    shape.matches(&family.regex()) + &exclusions.collect::<String>()
}

fn has_id(ids: impl Iterator<Item = u64>, op: &str, shape: &ShapeSql) -> String {
    let ids: Vec<_> = ids.map(|id| id.to_string()).collect();
    format!("{} {op} ({})", shape.id(), ids.join(","))
}
