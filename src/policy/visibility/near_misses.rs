//! Closes the table that a restricting rule was probably meant for, where the rule matches none.

use std::collections::BTreeSet;

use crate::{
    auth::rules::{Cause, Pattern, TableRules},
    catalogue::{Catalogue, Ungranted, lookups::NamedTable},
    error::Result,
    fuzzy::LETTERS_PER_SLIP,
};

const MOST_SLIPS: usize = 2;

/// A name without letter case and separators, neither of which tells two names apart to a person.
fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// How many slips turn one name's [`letters`] into the other's, if they are few for its length.
fn slips(typed: &str, real: &str) -> Option<usize> {
    let lengths = [typed, real].map(|name| name.chars().count());
    let most = (lengths[0].max(lengths[1]) / LETTERS_PER_SLIP).min(MOST_SLIPS);
    let is_near = lengths[0].abs_diff(lengths[1]) <= most && !real.is_empty();
    is_near.then(|| strsim::osa_distance(typed, real)).filter(|slips| *slips <= most)
}

/// Those of `tables`, given with their letters, that are fewest slips from `rule`.
fn nearest<'a>(rule: &Pattern, tables: &[(&'a NamedTable, [String; 2])]) -> Vec<&'a NamedTable> {
    let typed = [&rule.database, &rule.table].map(|part| part.as_deref().map(letters));
    let distance = |[database, name]: &[String; 2]| match &typed {
        [Some(first), Some(second)] => Some(slips(first, database)? + slips(second, name)?),
        [Some(first), None] => slips(first, database),
        // As in `shop_billing`, where the dot was lost.
        [None, Some(only)] if only.strip_prefix(database) == Some(name) => Some(1),
        [None, Some(only)] => slips(only, name),
        [None, None] => None,
    };
    let near: Vec<_> =
        tables.iter().filter_map(|(it, names)| Some((distance(names)?, *it))).collect();
    let least = near.iter().map(|(slips, _)| *slips).min();
    near.into_iter().filter(|(slips, _)| Some(*slips) == least).map(|(_, table)| table).collect()
}

/// `tables` is every table that can be listed.
pub(super) async fn close(
    rules: &mut TableRules,
    tables: &[NamedTable],
    catalogue: &Catalogue,
) -> Result<()> {
    let written = rules.clone();
    let unmatched = written.unmatched(tables.iter().map(|it| (&*it.database, &*it.name)));
    if unmatched.is_empty() {
        return Ok(());
    }
    let default = written.default_database();
    let spelt: Vec<_> =
        tables.iter().map(|it| (it, [letters(&it.database), letters(&it.name)])).collect();
    for (rule, limits_columns) in unmatched {
        let mut meant = nearest(rule, &spelt);
        meant.retain(|NamedTable { database, name, .. }| {
            let is_exempt = match limits_columns {
                false => written.allow_by_name(database, name, default),
                // Such a rule is for a table that is allowed, so naming the table is no sign that
                // another was meant. Naming the rule's own table too is.
                true => written.limit_columns(database, name) || written.name(rule),
            };
            !is_exempt && written.allow(database, name, default)
        });
        if meant.is_empty() || is_out_of_sight(rule, &meant, default, catalogue).await? {
            continue;
        }
        let closed = meant.iter().map(|table| Pattern {
            database: Some(table.database.clone()),
            table: Some(table.name.clone()),
        });
        for table in closed {
            rules.close(table, Cause::Slip { rule: rule.to_string() });
        }
    }
    Ok(())
}

/// Whether the rule names a real table after all, which the login has no grant on.
async fn is_out_of_sight(
    rule: &Pattern,
    meant: &[&NamedTable],
    default_database: &str,
    catalogue: &Catalogue,
) -> Result<bool> {
    let Some(name) = &rule.table else {
        let found = catalogue.ungranted(rule.database.as_deref().unwrap_or_default(), "_").await?;
        return Ok(!matches!(*found, Ungranted::NoDatabase | Ungranted::Unknown));
    };
    let databases: BTreeSet<_> = match &rule.database {
        Some(database) => [&**database].into(),
        None => meant.iter().map(|table| &*table.database).chain([default_database]).collect(),
    };
    let names = BTreeSet::from([name.clone(), name.to_lowercase()]);
    for database in databases {
        for name in &names {
            let found = catalogue.ungranted(database, name).await?;
            if matches!(*found, Ungranted::Local | Ungranted::Distributed { .. }) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_a_letter_or_two_of_a_long_enough_name() {
        for (typed, real, expected) in [
            ("biling", "billing", Some(1)),
            ("bililng", "billing", Some(1)),
            ("bilings", "billing", Some(2)),
            ("user-events", "UserEvents", Some(0)),
            ("user", "users", Some(1)),
            ("ab", "ac", None),
            ("cards", "carts2", Some(2)),
            ("logs", "tags", None),
            ("billing_plans", "billing", None),
            ("?", "!", None),
        ] {
            assert_eq!(slips(&letters(typed), &letters(real)), expected, "{typed}");
        }
    }
}
