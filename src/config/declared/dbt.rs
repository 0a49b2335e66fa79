//! dbt's `manifest.json`: its descriptions, and the joins and values that its tests assert.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::Value;

use super::model::{Entries, JoinEntry, TableEntry};
use crate::sql::TableName;
use crate::{
    config::values::MAX_PROSE,
    text::{clip, read_file},
};

const MAX_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
struct Manifest {
    nodes: BTreeMap<String, Node>,
    sources: BTreeMap<String, Node>,
}

/// A model, seed, snapshot, source or test.
#[derive(Deserialize)]
struct Node {
    resource_type: String,
    name: String,
    /// ClickHouse's database.
    schema: Option<String>,
    /// The table's name, which a source has as `identifier`.
    alias: Option<String>,
    identifier: Option<String>,
    source_name: Option<String>,
    description: Option<String>,
    #[serde(default)]
    columns: BTreeMap<String, NodeColumn>,
    #[serde(default)]
    config: NodeConfig,
    #[serde(default)]
    depends_on: Dependencies,
    /// What a test is of, unless that is a source.
    attached_node: Option<String>,
    test_metadata: Option<Test>,
}

#[derive(Deserialize)]
struct NodeColumn {
    description: Option<String>,
}

#[derive(Deserialize, Default)]
struct NodeConfig {
    materialized: Option<String>,
    /// The only rows that a test looks at.
    #[serde(rename = "where")]
    condition: Option<String>,
}

#[derive(Deserialize, Default)]
struct Dependencies {
    #[serde(default)]
    nodes: Vec<String>,
}

#[derive(Deserialize)]
struct Test {
    name: String,
    #[serde(default)]
    kwargs: TestArguments,
}

/// Other tests give these names values of other types.
#[derive(Deserialize, Default)]
#[serde(default)]
struct TestArguments {
    model: Value,
    column_name: Value,
    field: Value,
    values: Value,
    quote: Value,
}

/// Adds to `entries` what they lack. The error completes "which …".
pub(super) fn read(path: &Path, entries: &mut Entries) -> Result<(), String> {
    let unreadable = |error| format!("cannot be read: {error}");
    let file = path.metadata().map_err(unreadable)?;
    if !file.is_file() {
        return Err("is not a file; give the path of manifest.json".into());
    } else if file.len() > MAX_BYTES {
        return Err(format!("is over {} MiB", MAX_BYTES >> 20));
    }
    let manifest: Manifest = serde_json::from_str(&read_file(path).map_err(unreadable)?)
        .map_err(|error| format!("is not a dbt manifest: {error}"))?;
    // A model comes before a source that names the same table, and so its descriptions win.
    for node in manifest.nodes.values().chain(manifest.sources.values()) {
        match node.table() {
            Some(table) => node.describe(entries.of(table)),
            None => manifest.add_test(node, entries).unwrap_or_default(),
        }
    }
    Ok(())
}

impl Manifest {
    fn node(&self, id: &str) -> Option<&Node> {
        self.nodes.get(id).or_else(|| self.sources.get(id))
    }

    fn add_test(&self, node: &Node, entries: &mut Entries) -> Option<()> {
        let Test { name, kwargs } = node.test_metadata.as_ref()?;
        let mut used = node.depends_on.nodes.iter();
        let is_tested = |id: &&String| {
            let model = kwargs.model.as_str().zip(self.node(id));
            model.is_some_and(|(model, node)| node.is_named_in(model))
        };
        let own = node.attached_node.as_ref().or_else(|| used.clone().find(is_tested))?;
        let entry = entries.of(self.node(own)?.table()?);
        let column = unquoted(kwargs.column_name.as_str()?);
        match &**name {
            "relationships" => {
                let other = self.node(used.find(|id| *id != own).unwrap_or(own))?.table()?;
                let on = vec![(column, unquoted(kwargs.field.as_str()?))];
                let has_own_columns = |join: &JoinEntry| {
                    join.other == other && join.on.iter().any(|pair| pair.0 == on[0].0)
                };
                if !entry.joins.iter().any(has_own_columns) {
                    entry.joins.push(JoinEntry { place: None, other, on });
                }
            }
            // A test of some of the rows does not list all of the values.
            "accepted_values" if node.config.condition.is_none() => {
                let text = |value: &Value| match value {
                    // With `quote: false`, a value is SQL.
                    Value::String(sql) if kwargs.quote == false => {
                        sql.parse::<f64>().is_ok().then(|| sql.clone())
                    }
                    Value::String(text) => Some(text.clone()),
                    Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
                    _ => None,
                };
                let values = kwargs.values.as_array()?.iter().map(text).collect::<Option<_>>()?;
                entry.columns.entry(column).or_default().values.get_or_insert(values);
            }
            _ => {}
        }
        Some(())
    }
}

impl Node {
    /// `None` for what is not a table or a view in ClickHouse.
    fn table(&self) -> Option<TableName> {
        let name = match &*self.resource_type {
            _ if self.config.materialized.as_deref() == Some("ephemeral") => return None,
            "model" | "seed" | "snapshot" => &self.alias,
            "source" => &self.identifier,
            _ => return None,
        };
        let name = unquoted(name.as_ref().unwrap_or(&self.name));
        Some(TableName { database: unquoted(self.schema.as_ref()?), name })
    }

    /// Whether `call`, such as `source('shop', 'orders')`, stands for this node.
    fn is_named_in(&self, call: &str) -> bool {
        let quoted: Vec<_> = call.split(['\'', '"']).skip(1).step_by(2).collect();
        match &self.source_name {
            Some(source) => call.contains("source(") && quoted == [source, &self.name],
            None => call.contains("ref(") && quoted.contains(&&*self.name),
        }
    }

    fn describe(&self, entry: &mut TableEntry) {
        entry.description = entry.description.take().or_else(|| prose(&self.description));
        for (name, column) in &self.columns {
            if let Some(description) = prose(&column.description) {
                let column = entry.columns.entry(unquoted(name)).or_default();
                column.description.get_or_insert(description);
            }
        }
    }
}

/// A docs block may be of any length, and a model has to read what is kept of it.
fn prose(text: &Option<String>) -> Option<String> {
    let text = text.as_deref()?.trim();
    (!text.is_empty()).then(|| clip(text, MAX_PROSE).into())
}

/// dbt keeps any quotes that a name was written with.
fn unquoted(name: &str) -> String {
    name.trim().trim_matches(['"', '`']).into()
}

#[cfg(test)]
mod tests {
    use super::{super::Declarations, *};

    #[test]
    fn tests_give_joins_and_values() {
        let mut entries = Entries::default();
        read(Path::new("tests/data/dbt_manifest.json"), &mut entries).unwrap();
        let declared = Declarations::new(entries);
        let [join] = &declared.table("DATABASE", "orders").unwrap().joins[..] else { panic!() };
        assert_eq!(join.other.to_string(), "DATABASE.users");
        assert_eq!(join.on, [("user_id".into(), "id".into())]);
        let plan = &declared.table("DATABASE", "users").unwrap().columns["plan"];
        assert_eq!(plan.values, Some(vec!["free".into(), "pro".into()]));
    }
}
