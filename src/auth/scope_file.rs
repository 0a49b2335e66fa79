//! Parses the scopes JSON. A fault never quotes a key, nor any text that might be one.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    rules::{Pattern, TableRules, Written},
    scope::{Connections, Credential, ExportRows, Fingerprint, Scope, SystemTables},
};
use crate::{clickhouse::BYTES_TO_READ, fuzzy, sql::quote};

#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "allowedTables", "deniedTables", "allowedColumns", "maxRowLimit", "name", "clickhouseUser",
    "clickhousePassword", "clickhouseRole", "maxCallsPerMinute", "maxConcurrentQueries", "auth",
    "connections", "allowedTools", "sharedTables", "systemTables",
    "clickhouseSettings", "maxBytesToRead", "maxExportRows",
];

/// Each key and its scope, in the order written.
pub(crate) fn parse(json: &str) -> Result<Vec<(String, Scope)>, String> {
    let entries = entries(json).map_err(|fault| {
        format!("{fault}; it should be like {{\"key\": {{\"allowedTables\": [\"events\"]}}}}")
    })?;
    let scopes = entries.into_iter().zip(1..).map(|((key, scope), number)| {
        let is_sendable = !key.is_empty() && key.trim() == key && !key.contains(char::is_control);
        let scope = if is_sendable {
            let fingerprint = Fingerprint::of(&key, scope.get());
            self::scope(scope.get()).map(|scope| Scope { fingerprint, ..scope })
        } else {
            Err("has an empty key, or spaces round it".into())
        };
        Ok((key, scope.map_err(|fault| format!("is wrong: scope number {number} {fault}"))?))
    });
    scopes.collect()
}

fn scope(json: &str) -> Result<Scope, String> {
    const NAMES: &str = "a list of names";
    const TEXT: &str = "a string that is not empty";
    let mut scope = Scope::default();
    let mut tables = Written::default();
    let mut opens_system_tables = false;
    for (field, value) in entries(json)? {
        let value = Field { name: &field, json: value.get() };
        let text = || value.read(TEXT, |text: String| Some(text).filter(|text| !text.is_empty()));
        let count =
            || value.read("a whole number above 0", |count: usize| (count > 0).then_some(count));
        let patterns = || {
            let expected = "a list of `table`, `database.table` or `database.*`";
            value.read(expected, |names: Vec<String>| {
                names.iter().map(|name| pattern(name)).collect()
            })
        };
        match field.as_str() {
            "allowedTables" => tables.allowed = patterns()?,
            "deniedTables" => tables.denied = patterns()?,
            "sharedTables" => tables.shared = patterns()?.unwrap_or_default(),
            "allowedColumns" => {
                let rules = entries(value.json)
                    .map_err(|fault| format!("has an allowedColumns that {fault}"))?;
                let rules = rules.iter().map(|(table, columns)| {
                    let columns: Vec<String> = serde_json::from_str(columns.get()).ok()?;
                    Some((
                        pattern(table)?,
                        Some(columns).filter(|names| names.iter().all(|name| name != "*"))?,
                    ))
                });
                let rules = rules.collect::<Option<_>>();
                tables.columns = Some(rules.ok_or(format!(
                    "needs allowedColumns to give each table {NAMES}, without `*`"
                ))?);
            }
            "connections" => {
                let names = value.read("a list of one or more names", |names: Vec<String>| {
                    (!names.is_empty()).then(|| names.iter().map(|it| it.trim().into()).collect())
                })?;
                scope.connections = names.map(Connections::Only).unwrap_or_default();
            }
            "allowedTools" => {
                // A wildcard that we took for a name would match nothing.
                scope.tools =
                    value.read("a list of names, without `*`", |names: Vec<String>| {
                        let name =
                            |it: &String| (!it.contains(['*', ','])).then(|| it.trim().into());
                        names.iter().map(name).collect::<Option<_>>().map(std::sync::Arc::new)
                    })?;
            }
            "clickhouseSettings" => {
                let settings = entries(value.json)
                    .map_err(|fault| format!("has a clickhouseSettings that {fault}"))?;
                for (name, json) in settings {
                    scope.settings.add(&name, &json.get().parse().unwrap_or_default())?;
                }
                tables.is_tenant = scope.settings.make_tenant();
            }
            "systemTables" => {
                opens_system_tables = value.read("true or false", Some)? == Some(true)
            }
            "maxBytesToRead" => scope.max_bytes_to_read = count()?,
            "maxExportRows" => {
                scope.export_rows = count()?.map_or(ExportRows::None, ExportRows::UpTo)
            }
            "maxRowLimit" => scope.max_rows = count()?,
            "name" => scope.name = text()?,
            "clickhouseUser" => scope.user = text()?,
            "clickhousePassword" => scope.password = value.read("a string", Some)?,
            "clickhouseRole" => scope.role = text()?,
            "maxCallsPerMinute" => scope.calls_per_minute = count()?,
            "maxConcurrentQueries" => scope.concurrent_queries = count()?,
            "auth" => {
                scope.credential =
                    value.read("\"key\" or \"jwt\"", |kind: String| match kind.as_str() {
                        "key" => Some(Credential::Key),
                        "jwt" => Some(Credential::Jwt),
                        _ => None,
                    })?;
            }
            _ => return Err(unknown_field(&field)),
        }
    }
    if scope.max_bytes_to_read.is_some() && scope.settings.has(BYTES_TO_READ) {
        return Err(format!("has both maxBytesToRead and the setting `{BYTES_TO_READ}`; keep one"));
    }
    if scope.password.is_some() && scope.user.is_none() {
        return Err("has a clickhousePassword but no clickhouseUser".into());
    }
    // Only a tenant is kept from the tables that it would open.
    if !tables.is_tenant {
        tables.shared.clear();
    }
    scope.tables = TableRules::new(tables).into();
    scope.system_tables = match opens_system_tables {
        _ if scope.is_restricted() => SystemTables::ByRules,
        true => SystemTables::Open,
        false => SystemTables::Closed,
    };
    Ok(scope)
}

struct Field<'a> {
    name: &'a str,
    json: &'a str,
}

impl Field<'_> {
    /// Always `Some`: `null` is a fault, since taking it for "no rule" would open the scope.
    fn read<T: DeserializeOwned, U>(
        &self,
        expected: &str,
        check: impl Fn(T) -> Option<U>,
    ) -> Result<Option<U>, String> {
        let value = serde_json::from_str(self.json).ok().and_then(check);
        value.map(Some).ok_or_else(|| format!("needs {} to be {expected}", self.name))
    }
}

/// The field is quoted only if it is nearly one of ours: with a brace misplaced, it is a key.
fn unknown_field(field: &str) -> String {
    match fuzzy::near_miss(field, FIELDS.iter().copied()) {
        Some(known) => {
            format!("has the unknown field `{field}`; did you mean `{known}`?")
        }
        None => format!("has an unknown field; the fields are {}", FIELDS.join(", ")),
    }
}

fn pattern(text: &str) -> Option<Pattern> {
    let (database, table) = if text.contains(['`', '"']) {
        match quote::split_name(text)?.as_slice() {
            [table] => (None, table.clone()),
            [database, table] => (Some(database.clone()), table.clone()),
            _ => return None,
        }
    } else {
        match text.split_once('.') {
            Some((database, table)) => (Some(database.trim().into()), table.trim().into()),
            None => (None, text.trim().into()),
        }
    };
    // A wildcard or list that we took for a name would match nothing, and so deny nothing.
    let is_name = |part: &str| !part.is_empty() && !part.contains(['*', '%', ',']);
    let is_all = table == "*" && database.is_some();
    (database.as_deref().is_none_or(is_name) && (is_all || is_name(&table)))
        .then_some(Pattern { database, table: (!is_all).then_some(table) })
}

/// An object's entries. A repeated name is a fault, since letting the last one win could drop a rule.
fn entries(json: &str) -> Result<Vec<(String, Box<RawValue>)>, String> {
    let Entries(entries) = serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => "is not a JSON object".to_owned(),
        false => format!("is not valid JSON ({error})"),
    })?;
    let mut names = HashSet::new();
    match entries.iter().position(|(name, _)| !names.insert(name.clone())) {
        Some(index) => Err(format!("repeats a name, in entry number {}", index + 1)),
        None => Ok(entries),
    }
}

#[derive(Default)]
struct Entries(Vec<(String, Box<RawValue>)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anything_doubtful_is_a_fault_that_holds_no_key() {
        for json in [
            r#""hush""#,
            r#"{hush: {}}"#,
            r#"{"hush": "hush"}"#,
            r#"{"scopes": {"hush": {}}}"#,
            r#"{"hush": {}, "hush": {}}"#,
            r#"{"hush ": {}}"#,
            r#"{"hush": {"allowedTables": null}}"#,
            r#"{"hush": {"allowedTables": "hush"}}"#,
            r#"{"hush": {"deniedTables": ["secret_*"]}}"#,
            r#"{"hush": {"deniedTables": ["a, b"]}}"#,
            r#"{"hush": {"deniedTables": ["a"], "deniedTables": []}}"#,
            r#"{"hush": {"allowedColumns": {"t": ["*"]}}}"#,
            r#"{"hush": {"maxRowLimit": 0}}"#,
            r#"{"hush": {"systemTables": "hush"}}"#,
            r#"{"hush": {"clickhousePassword": "hush"}}"#,
        ] {
            assert!(!parse(json).err().expect(json).contains("hush"), "{json}");
        }
    }

    #[test]
    fn a_misspelt_field_is_named() {
        let fault = parse(r#"{"k": {"denied_tables": []}}"#).err().unwrap();
        assert!(fault.contains("`denied_tables`; did you mean `deniedTables`"), "{fault}");
    }

    #[test]
    fn names_may_be_quoted() {
        let expected = Pattern { database: Some("a".into()), table: Some("b.c".into()) };
        assert_eq!(pattern("a.`b.c`"), Some(expected));
        assert_eq!(pattern("`a`.*"), pattern(" a.* "));
    }
}
