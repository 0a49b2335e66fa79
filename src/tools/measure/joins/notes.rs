//! What must be said of a call's joins for its figures to be read rightly.

use super::{Joins, look_up::LookUp};
use crate::tools::measure::Clock;

/// A smaller share of rows with no match is mentioned only if the result shows them.
const NOTABLE_SHARE: f64 = 0.005;

impl Joins {
    /// `shows_null` says whether a group of the result is null in a joined column.
    pub(in crate::tools) fn notes(&self, clock: Option<&Clock>, shows_null: bool) -> Vec<String> {
        let mut notes: Vec<_> = self.look_ups.iter().filter_map(unmatched_share).collect();
        if shows_null || !notes.is_empty() {
            notes.insert(
                0,
                "A row with no match in a joined table has null for its columns.".into(),
            );
        }
        let whole = self.fields.iter().filter(|(_, field)| !field.class().is_scalar());
        notes.extend(whole.map(|(path, _)| {
            let name = path.names.join(".") + &path.keys.concat();
            format!("`{name}` cannot be null, so in a row with no match it is empty or zero.")
        }));
        notes.extend(clock.filter(|it| it.is_joined).map(|clock| {
            format!("A row that has no `{}` to look up has no time, and is left out.", clock.name)
        }));
        let on_matches = (!notes.is_empty()).then(|| notes.join(" "));
        self.caveats.iter().cloned().chain(on_matches).collect()
    }
}

fn unmatched_share(LookUp { join, .. }: &LookUp) -> Option<String> {
    let share = Some(1.0 - join.matched?).filter(|share| *share >= NOTABLE_SHARE)?;
    Some(format!(
        "In a sample of `{}`, {}% of the rows have no match in `{}`.",
        join.from.name,
        (share * 100.0).round(),
        join.to.name
    ))
}
