//! The config file's `[metrics]`.

use std::collections::HashMap;

use super::{Reader, model::MetricEntry, place, sql};
use crate::{
    config::{file::Item, values::prose},
    sql::{select_item, tree::Expr},
};

const MAX_NAME: usize = 64;

pub(super) fn read(items: &[Item], reader: &mut Reader) {
    let mut names = HashMap::new();
    for item in items {
        if let Some(other) = names.insert(item.key.to_lowercase(), item.key) {
            item.fault(format!("differs from the metric `{other}` only in letter case"));
        }
        read_metric(item, reader);
    }
}

fn read_metric(item: &Item, reader: &mut Reader) -> Option<()> {
    let table = item.table()?;
    table.allow_only(&["table", "connection", "sql", "description"]);
    let name = item.key;
    let reads_as_name =
        matches!(select_item::parse(name), Ok(Expr::Name(it)) if it.single() == Some(name));
    if name.len() > MAX_NAME || !reads_as_name || name.eq_ignore_ascii_case("count") {
        item.fault(format!(
            "needs a name of at most {MAX_NAME} letters, digits and `_` that means nothing else in SQL, such as net_revenue"
        ));
    }
    let description = table.get("description").and_then(prose).unwrap_or_default();
    let (Some(source), Some(written)) = (table.get("table"), table.get("sql")) else {
        item.fault("needs `table` and `sql`");
        return None;
    };
    let sql = sql(written);
    let connection = reader.connection(&table)?;
    let source = connection.table(source, source.text()?)?;
    let metric = MetricEntry { place: place(item), name: name.into(), sql: sql?, description };
    reader.entry(connection, source).metrics.push(metric);
    Some(())
}
