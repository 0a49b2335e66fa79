//! The parts of a description that are learnt from samples: its joins, and its columns' values.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

use super::description::Description;
use crate::{
    call::Call,
    knowledge::{self, Join, JoinKind},
    policy::TableSchema,
    sql::{TableName, params::binding::MAX_SAFE_INTEGER, types::Class},
    text::list_some,
};

const PATIENCE: Duration = Duration::from_secs(3);

/// A [`Join`] that starts at the described table.
#[derive(Serialize)]
pub(super) struct OwnJoin {
    table: TableName,
    on: Map<String, Value>,
    kind: JoinKind,
    matched: Option<f64>,
}

/// All that a column holds, where that is little.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Few {
    Values(Vec<Value>),
    /// Of a Map, or the paths of a JSON column.
    Keys(Vec<String>),
}

impl Description {
    pub(super) async fn add_learnt(&mut self, call: &Call, schema: &TableSchema) {
        let Ok(mut learnt) = knowledge::neighbourhood(call, schema, PATIENCE).await else {
            // ClickHouse's message could name something hidden.
            return self.notes.push("Its joins and values could not be worked out.");
        };
        let own = |Join { to, on, kind, matched, .. }| {
            let on = on.into_iter().map(|(own, other)| (own, other.into())).collect();
            OwnJoin { table: to, on, kind, matched }
        };
        self.joins = learnt.joins.into_iter().map(own).collect();
        let mut sampled = Vec::new();
        for described in &mut self.columns {
            let Some(listed) = learnt.values.remove(&described.column.name) else { continue };
            sampled.extend((!listed.is_complete).then(|| described.column.name.clone()));
            described.few = Some(match described.column.class() {
                Class::Map(..) | Class::Json(_) => Few::Keys(listed.texts),
                class => Few::Values(values(listed.texts, class)),
            });
        }
        if !sampled.is_empty() {
            let names = list_some(sampled);
            self.notes.push(format!("These may have more values than a sample showed: {names}."));
        }
        if learnt.is_partial {
            self.notes.push("Some joins or values have not been measured yet. Ask again soon.");
        }
    }
}

/// As a result would give them.
fn values(mut texts: Vec<String>, class: &Class) -> Vec<Value> {
    if !matches!(class, Class::Integer { .. }) {
        return texts.into_iter().map(Value::from).collect();
    }
    texts.sort_by_key(|it| it.parse::<i128>().ok());
    let number = |text: String| match text.parse::<i64>() {
        Ok(number) if number.unsigned_abs() <= MAX_SAFE_INTEGER => Value::from(number),
        _ => text.into(),
    };
    texts.into_iter().map(number).collect()
}
