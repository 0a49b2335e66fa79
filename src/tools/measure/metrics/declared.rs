//! The metrics that the team has named, which stand for their SQL wherever a metric may.

use super::{arithmetic::is_aggregate_call, reading};
use crate::{
    call::Call,
    error::{Error, Result},
    policy::{DeclaredMetric, VisibleTable, discovery},
    sql::tree::{Expr, Query, parse, visit::VisitMut},
    text::list_some,
    tools::{
        framework::arguments::Sql,
        measure::{Origin, Subject, invalid},
    },
};

/// As [`Origin::find`], but with neither `table` nor `query` it takes the table of a named metric.
pub(in crate::tools) async fn find_origin(
    call: &Call,
    (table, database): (Option<&str>, Option<&str>),
    query: Option<&Sql>,
    metrics: &[String],
) -> Result<Origin> {
    if table.is_none() && query.is_none() {
        for mut item in metrics.iter().filter_map(|text| reading::parse(text).ok()) {
            if let Some((_, table)) = first_declared(call, &Names::replace(&mut item, &[])).await? {
                let database = database.unwrap_or(table.database());
                return Origin::find(call, Some(table.name()), Some(database), None).await;
            }
        }
    }
    Origin::find(call, table, database, query).await
}

/// `text` with the SQL of each metric that it names. `None` if it names none.
pub(super) async fn expand(
    call: &Call,
    subject: Subject<'_>,
    text: &str,
) -> Result<Option<String>> {
    if call.catalogue().declared_version() == 0 {
        return Ok(None);
    }
    let Ok(written) = reading::parse(text) else { return Ok(None) };
    let own = subject.table().map(|schema| schema.metrics()).unwrap_or_default();
    let mut item = written.clone();
    let unknown = Names::replace(&mut item, &own);
    if let Some((name, table)) = first_declared(call, &unknown).await? {
        let table = table.short_name();
        return Err(invalid(
            format!("The metric `{name}` is one of the table `{table}`."),
            format!("Give `{table}` as `table`, or write a metric of this source's own columns."),
        ));
    }
    if !unknown.is_empty()
        && !own.is_empty()
        && let Err(error) = reading::Written::of(item.clone(), text)
    {
        return Err(with_names(error, &own));
    }
    // An error may quote it, so it has no more quotes than it needs.
    let select = (item != written).then(|| parse(&format!("SELECT {item}")));
    Ok(select.and_then(|tree| Some(tree.print_like(text)?.strip_prefix("SELECT ")?.into())))
}

fn with_names(error: Error, own: &[DeclaredMetric]) -> Error {
    let names = list_some(own.iter().map(|metric| &metric.name));
    let hint = error.next_step().then(format!(" Or name one of this table's metrics: {names}."));
    error.hint(hint)
}

async fn first_declared<'a>(
    call: &Call,
    names: &'a [String],
) -> Result<Option<(&'a str, VisibleTable)>> {
    for name in names {
        if let Some(table) = Box::pin(discovery::table_of_metric(&call.catalogue(), name)).await? {
            return Ok(Some((name, table)));
        }
    }
    Ok(None)
}

/// Looks at the names outside aggregates. Inside one, a name is a column's.
struct Names<'a> {
    metrics: &'a [DeclaredMetric],
    unknown: Vec<String>,
    lambda_parameters: Vec<String>,
}

impl Names<'_> {
    /// Puts the SQL of each of `metrics` in the place of its name, and gives the other names.
    fn replace(item: &mut Expr, metrics: &[DeclaredMetric]) -> Vec<String> {
        let mut names = Names { metrics, unknown: Vec::new(), lambda_parameters: Vec::new() };
        names.expr(item);
        names.unknown
    }
}

impl VisitMut for Names<'_> {
    fn query(&mut self, _: &mut Query) {}

    fn expr(&mut self, expr: &mut Expr) {
        let parameters = self.lambda_parameters.len();
        match &*expr {
            Expr::Name(name) => {
                let name = name.0.join(".");
                if self.lambda_parameters.contains(&name) {
                    return;
                }
                let metric = self.metrics.iter().find(|it| it.name.eq_ignore_ascii_case(&name));
                // The printer gives it the brackets that its place needs.
                match metric.and_then(|metric| reading::parse(&metric.sql).ok()) {
                    Some(sql) => *expr = sql,
                    None => self.unknown.push(name),
                }
                return;
            }
            Expr::Lambda(names, _) => self.lambda_parameters.extend(names.clone()),
            other if is_aggregate_call(other) => return,
            _ => {}
        }
        self.walk_expr(expr);
        self.lambda_parameters.truncate(parameters);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_outside_an_aggregate_stands_for_the_whole_metric() {
        let sql = "sum(net) - sum(b)".into();
        let metrics = [DeclaredMetric { name: "net".into(), sql, description: String::new() }];
        let mut item = reading::parse("NET / max(net) + other AS x").unwrap();
        assert_eq!(Names::replace(&mut item, &metrics), ["other"]);
        let expected = reading::parse("(sum(net) - sum(b)) / max(net) + other AS x").unwrap();
        assert_eq!(item.to_string(), expected.to_string());
    }
}
