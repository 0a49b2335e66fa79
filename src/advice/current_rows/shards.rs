//! FINAL works on each shard alone, so it misses versions of a row that are on different shards.

use super::{CurrentRows, ask, condition::Condition};
use crate::{
    call::Call,
    catalogue::{Column, engines::Merging},
    error::Result,
    policy::TableSchema,
    sql::{
        definition::expression,
        quote,
        tree::{Expr, visit::VisitMut},
    },
};

/// Columns are named through this alias of the table, because each result has its column's name.
const STORED: &str = "stored";
/// Picking each key's newest version holds every row in ClickHouse's memory, whatever the filters.
const MAX_MERGED_ROWS: u64 = 200_000;

impl CurrentRows {
    pub(super) async fn merge_shards(&mut self, call: &Call, schema: &TableSchema) -> Result<()> {
        let merging = match schema.table.merging() {
            None => return Ok(()),
            // Partial totals add up to the same, wherever they are.
            Some(Merging::Summing | Merging::Aggregating) => {
                self.has_split_totals = true;
                return Ok(());
            }
            Some(merging) => merging,
        };
        let shards = ask(call, format!("SELECT shardCount() FROM {} LIMIT 1", self.table)).await?;
        if shards.is_some_and(|rows| matches!(rows.first::<[u32; 1]>(), Ok([1]))) {
            return Ok(());
        }
        let engine_columns = schema.engine_columns();
        let subquery = match (merging, engine_columns.as_slice()) {
            (Merging::Replacing, [Some(version)]) => self.newest(schema, version, None),
            (Merging::Replacing, [Some(version), Some(deleted)]) => {
                self.newest(schema, version, Some(deleted))
            }
            (Merging::Collapsing, [Some(sign), Some(_)]) => self.uncancelled(schema, sign),
            _ => None,
        };
        if let Some(subquery) = subquery
            && self.is_small(call).await?
            && self.adopt(call, subquery.clone(), Some(&subquery)).await?
        {
            if let (Merging::Replacing, [_, Some(deleted)]) = (merging, engine_columns.as_slice()) {
                self.conditions.push(Condition::IsUndeleted((*deleted).clone()));
            }
            return Ok(());
        }
        self.caveats.push(format!(
            "`{}` is not sharded by its sorting key, and FINAL works on each shard alone. A row that has versions on several shards is counted on each.",
            schema.table.short_name()
        ));
        Ok(())
    }

    async fn is_small(&self, call: &Call) -> Result<bool> {
        let limit = MAX_MERGED_ROWS + 1;
        let sql = format!("SELECT count() FROM (SELECT 1 FROM {} LIMIT {limit})", self.table);
        let count = ask(call, sql).await?.and_then(|rows| rows.first::<[u64; 1]>().ok());
        Ok(count.is_some_and(|[count]| count < limit))
    }

    /// The row of each key that has the highest version. `deleted` is the engine's own flag.
    fn newest(
        &self,
        schema: &TableSchema,
        version: &Column,
        deleted: Option<&Column>,
    ) -> Option<String> {
        let version = stored(version);
        match deleted {
            None => self.one_for_each_key(schema, &version, " FINAL"),
            // FINAL would drop a deletion before it met the older row on another shard.
            Some(deleted) => {
                self.one_for_each_key(schema, &format!("({version}, {})", stored(deleted)), "")
            }
        }
    }

    /// The sorting key of a VersionedCollapsing table takes in its version.
    fn uncancelled(&self, schema: &TableSchema, sign: &Column) -> Option<String> {
        let sign = stored(sign);
        Some(format!("{} HAVING sum({sign}) > 0", self.one_for_each_key(schema, &sign, "")?))
    }

    /// Unlike LIMIT BY, GROUP BY lets a filter on the key reach the shards' indexes. `None` unless
    /// the caller can read all of the key.
    fn one_for_each_key(&self, schema: &TableSchema, rank: &str, modifier: &str) -> Option<String> {
        let Expr::Call(mut key) =
            unbracketed(expression(&format!("tuple({})", schema.sorting_key))?)
        else {
            return None;
        };
        let mut qualifier = Qualifier { schema, is_readable: !key.arguments.is_empty() };
        qualifier.exprs(&mut key.arguments);
        let key: Vec<_> = key.arguments.iter().map(Expr::to_string).collect();
        let item = |name: &String| {
            let value = format!("{}.{name}", quote::name(STORED));
            match key.contains(&value) {
                true => format!("{value} AS {name}"),
                // argMax passes over a NULL, but not over a tuple that holds one.
                false => format!("tupleElement(argMax(tuple({value}), {rank}), 1) AS {name}"),
            }
        };
        let items: Vec<_> = self.columns.iter().map(item).collect();
        qualifier.is_readable.then(|| {
            format!(
                "SELECT {} FROM {} AS {STORED}{modifier} GROUP BY {}",
                items.join(", "),
                self.table,
                key.join(", ")
            )
        })
    }
}

fn stored(column: &Column) -> String {
    format!("{STORED}.{}", quote::name(&column.name))
}

fn unbracketed(expr: Expr) -> Expr {
    match expr {
        Expr::Brackets(inner) => *inner,
        other => other,
    }
}

/// Puts [`STORED`] before each column's name.
struct Qualifier<'a> {
    schema: &'a TableSchema,
    is_readable: bool,
}

impl VisitMut for Qualifier<'_> {
    fn expr(&mut self, expr: &mut Expr) {
        if let Expr::Name(name) = expr {
            self.is_readable &= name.single().is_some_and(|it| self.schema.column(it).is_ok());
            name.0.insert(0, STORED.into());
        }
        self.walk_expr(expr);
    }
}
