//! The config file's `[tools]`.

use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};
use toml::de::DeValue;

use super::{
    MAX_ROWS,
    connections::DEFAULT_CONNECTION,
    declared::MANIFEST,
    file::{self, Item, TomlTable},
    values::{MAX_PROSE, connection, prose, table_name, text},
};
use crate::sql::params::template::{ParameterNotes, Template, TemplateFault};

/// In the order of `tools::built_in`. No defined tool may take one of these names.
#[rustfmt::skip]
pub(crate) const BUILT_IN_TOOLS: &[&str] = &[
    "run_query", "search_schema", "list_databases", "list_tables", "describe_table", "aggregate",
    "explain_change", "find_anomalies", "find_patterns", "explain_query", "cache_stats",
    "clear_cache",
];
/// Each has its own metrics, and a place in every model's context.
const MAX_TOOLS: usize = 1000;
/// MCP's limit.
const MAX_NAME: usize = 128;
pub(crate) const MAX_TOOL_DESCRIPTION: usize = MAX_PROSE;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ToolConfig {
    pub(crate) name: String,
    pub(crate) title: Option<String>,
    /// Only a view's may be left out.
    pub(crate) description: Option<String>,
    pub(crate) connection: String,
    pub(crate) source: ToolSource,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum ToolSource {
    Sql(Template),
    /// Its parameters are known only to ClickHouse, so the notes are not yet checked.
    View {
        database: Option<String>,
        name: String,
        notes: Vec<ParameterNotes>,
    },
}

#[derive(Default)]
pub(crate) struct ToolsConfig {
    pub(crate) tools: Vec<ToolConfig>,
    /// Of the same file's `[connections]`, so that a reload can tell that they changed.
    pub(crate) connections_digest: [u8; 32],
}

impl ToolsConfig {
    pub(crate) fn of_demo() -> Result<Self, Vec<String>> {
        let text = include_str!("demo_tools.toml");
        file::parse(Path::new("the demo's tools"), text, |it| Self::read(it, &[DEFAULT_CONNECTION]))
    }

    pub(super) fn read(file: &TomlTable, connections: &[&str]) -> Self {
        let items = file.section("tools");
        if let Some(extra) = items.get(MAX_TOOLS) {
            extra.fault(format!("is past the limit of {MAX_TOOLS} tools"));
        }
        Self {
            tools: items.iter().take(MAX_TOOLS).filter_map(|it| tool(it, connections)).collect(),
            connections_digest: connections_digest(file),
        }
    }
}

/// It leaves out each manifest, which a reload does apply.
fn connections_digest(file: &TomlTable) -> [u8; 32] {
    let mut written = match file.get("connections").and_then(|item| json(item.value)) {
        Some(Value::Object(connections)) => connections,
        _ => serde_json::Map::new(),
    };
    written.retain(|_, connection| {
        connection.as_object_mut().is_none_or(|keys| {
            keys.shift_remove(MANIFEST);
            !keys.is_empty()
        })
    });
    Sha256::digest(Value::Object(written).to_string()).into()
}

fn tool(item: &Item, connections: &[&str]) -> Option<ToolConfig> {
    let name = item.key;
    let table = item.table()?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if name.is_empty() || name.len() > MAX_NAME || !name.chars().all(is_allowed) {
        item.fault(format!("needs a name of at most {MAX_NAME} letters, digits, `_`, `-` and `.`"));
    } else if BUILT_IN_TOOLS
        .iter()
        .chain(&[crate::output::view::DATA_TOOL])
        .any(|own| own.eq_ignore_ascii_case(name))
    {
        item.fault("has the name of a built-in tool; choose another");
    }
    table.allow_only(&["description", "title", "connection", "sql", "view", "params"]);
    let [title, description] = ["title", "description"].map(|key| table.get(key).and_then(prose));
    let connection = table.get("connection").and_then(|item| connection(item, connections));
    let params = table.section("params");
    let notes: Vec<_> = params.iter().filter_map(notes).collect();
    let source = match (table.get("sql"), table.get("view")) {
        (Some(sql), None) => {
            if description.is_none() {
                item.fault("needs a `description`, by which a model knows when to call it");
            }
            template(sql, &params, &notes).map(ToolSource::Sql)
        }
        (None, Some(item)) => view(item, notes),
        (Some(_), Some(view)) => {
            view.fault("and `sql` are both given; keep one");
            None
        }
        (None, None) => {
            item.fault("needs `sql`, or a `view`");
            None
        }
    };
    let connection = connection.unwrap_or(DEFAULT_CONNECTION).into();
    Some(ToolConfig { name: name.into(), title, description, connection, source: source? })
}

fn template(sql: &Item, params: &[Item], notes: &[ParameterNotes]) -> Option<Template> {
    let report = |fault| match fault {
        TemplateFault::InSql(text) => sql.fault(text),
        TemplateFault::InNotes { parameter, text } => {
            params.iter().find(|item| item.key == parameter).unwrap_or(sql).fault(text)
        }
    };
    let template = Template::new(text(sql)?, notes, MAX_ROWS);
    template.map_err(|faults| faults.into_iter().for_each(report)).ok()
}

fn view(item: &Item, notes: Vec<ParameterNotes>) -> Option<ToolSource> {
    let (database, name) = table_name(item, item.text()?)?;
    Some(ToolSource::View { name, database, notes })
}

fn notes(item: &Item) -> Option<ParameterNotes> {
    let table = item.table()?;
    table.allow_only(&["description", "default", "values"]);
    let value = |item: &Item| {
        let value = json(item.value);
        if value.is_none() {
            item.fault("holds a number that is not finite");
        }
        value
    };
    let values = table.get("values").and_then(|item| match value(item)? {
        Value::Array(values) if !values.is_empty() => Some(values),
        _ => {
            item.fault("must be a list of one or more values");
            None
        }
    });
    Some(ParameterNotes {
        name: item.key.into(),
        description: table.get("description").and_then(prose),
        default: table.get("default").and_then(value),
        values,
    })
}

/// A date becomes its text, and so does a number with more digits than JSON keeps.
fn json(value: &DeValue) -> Option<Value> {
    Some(match value {
        DeValue::String(text) => text.replace("\r\n", "\n").into(),
        DeValue::Boolean(flag) => (*flag).into(),
        DeValue::Datetime(time) => time.to_string().into(),
        DeValue::Integer(number) => match i128::from_str_radix(number.as_str(), number.radix()) {
            Ok(number) => i64::try_from(number).map_or(number.to_string().into(), Into::into),
            Err(_) => number.to_string().into(),
        },
        DeValue::Float(number) => {
            let float = number.as_str().parse().ok().filter(|it: &f64| it.is_finite())?;
            if number.as_str().contains(['e', 'E']) { float.into() } else { number.as_str().into() }
        }
        DeValue::Array(items) => {
            items.iter().map(|it| json(it.get_ref())).collect::<Option<_>>()?
        }
        DeValue::Table(entries) => {
            let entries = entries
                .iter()
                .map(|(key, it)| Some((key.get_ref().to_string(), json(it.get_ref())?)));
            Value::Object(entries.collect::<Option<_>>()?)
        }
    })
}
