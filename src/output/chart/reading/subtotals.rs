//! The rows of totals that ROLLUP, CUBE and GROUPING SETS add.

use super::{
    column_of,
    reader::{aggregates, mentions},
};
use crate::sql::tree::{Expr, Select};

/// A CUBE has a set for each choice of its keys.
const MAX_CUBE_KEYS: usize = 6;
const MAX_SETS: usize = 64;

/// For each set of keys that a finer one contains, the columns of the keys that it lacks.
pub(super) fn of(select: &Select, names: &[String]) -> Vec<Vec<usize>> {
    let group = &select.group;
    let column = |key: &Expr| {
        let shows_key =
            |item: &Expr| matches!(key.core(), Expr::Name(name) if mentions(item, name.last()));
        column_of(key, select, names)
            .or_else(|| select.items.iter().take(names.len()).position(shows_key))
    };
    let columns = |keys: &[Expr]| -> Vec<usize> {
        match keys {
            [Expr::Keyword(_)] => (0..select.items.len().min(names.len()))
                .filter(|at| !aggregates(&select.items[*at]))
                .collect(),
            _ => keys.iter().take(MAX_SETS).filter_map(column).collect(),
        }
    };
    let sets: Vec<Vec<usize>> = if group.has_cube {
        let keys = columns(&group.keys);
        let chosen = |choice: usize| {
            keys.iter()
                .enumerate()
                .filter(|(at, _)| *at >= MAX_CUBE_KEYS || choice >> at & 1 == 1)
                .map(|it| *it.1)
                .collect()
        };
        (0..1 << keys.len().min(MAX_CUBE_KEYS)).map(chosen).collect()
    } else if group.has_rollup {
        let keys = columns(&group.keys);
        (0..=keys.len()).map(|length| keys[..length].into()).collect()
    } else {
        group.sets.iter().take(MAX_SETS).map(|set| columns(set)).collect()
    };
    let mut all = sets.concat();
    all.sort_unstable();
    all.dedup();
    let is_contained = |set: &&Vec<usize>| {
        sets.iter().any(|other| other.len() > set.len() && set.iter().all(|it| other.contains(it)))
    };
    let lacking = |set: &Vec<usize>| all.iter().copied().filter(|it| !set.contains(it)).collect();
    sets.iter().filter(is_contained).map(lacking).collect()
}
