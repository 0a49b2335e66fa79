//! What a caller must be told of the settings in a profile that we cannot set back.

use super::profile::{Profile, SettingRule, TABLE_FILTERS, Treatment};
use crate::{
    error::{Kind, Result},
    text::clip,
};

/// Of a setting's value in a note.
const VALUE_CHARS: usize = 40;

/// If a filter hid rows of one of these, a scope check would take what is hidden not to exist.
const CATALOGUE_TABLES: [&str; 6] =
    ["settings", "functions", "table_functions", "databases", "tables", "columns"];

/// The notes that the profile calls for, or a refusal if no note would do. Each comes with what
/// a type's name must hold for a result to get it.
pub(crate) fn of(
    profile: &Profile,
    non_defaults: &[(SettingRule, Option<String>)],
) -> Result<Vec<(&'static str, String)>> {
    let refusal =
        |message: String| Err(Kind::Unavailable.because(message).hint(Profile::HOW_TO_FREE));
    let mut notes = Vec::new();
    for (SettingRule { name, treatment, .. }, sent) in non_defaults {
        let value = clip(profile.value(name).unwrap_or_default(), VALUE_CHARS);
        let sets = format!("The account's profile sets {name}");
        match (*treatment, sent) {
            (Treatment::Filter(effect), _) => notes.push(("", format!("{sets}, so {effect}."))),
            (Treatment::Essential, None) => {
                return refusal(format!(
                    "{sets}, which this server cannot work with and cannot set back."
                ));
            }
            (Treatment::Misleading(effect), None) => {
                notes.push(("", format!("{sets} to {value}, so {effect}.")))
            }
            (Treatment::Spelling(kind), None) => {
                notes.push((
                    kind,
                    format!("{sets} to `{value}`, so some values are not written as usual."),
                ));
            }
            _ => {}
        }
    }
    if let Some(filters) = profile.value(TABLE_FILTERS).filter(|filters| *filters != "{}") {
        if let Some(table) =
            CATALOGUE_TABLES.iter().find(|it| filters.contains(&format!("'system.{it}'")))
        {
            return refusal(format!(
                "The account's {TABLE_FILTERS} hide a part of system.{table}, which this server must read whole."
            ));
        }
        notes.push((
            "",
            format!("The account's profile sets {TABLE_FILTERS}, so rows may be missing."),
        ));
    }
    Ok(notes)
}
