//! Which tables may be read unasked, and the SQL that reads their first current rows.

use std::time::Duration;

use crate::{
    advice::{CurrentRows, Uses},
    call::Call,
    call::allowance::is_large,
    catalogue::TTL,
    error::Result,
    knowledge::TableName,
    policy::{
        TableSchema,
        discovery::{self, Access},
    },
    sql::quote,
    store::Age,
};

/// A view that filters, joins or groups is run only if there are no more rows than this beneath it.
/// The same goes for a dictionary that would have to load.
const MAX_ROWS_BENEATH: u64 = 200_000;
/// Even few rows can make such a view slow, as in a cross join.
const VIEW_TIME: Duration = Duration::from_secs(2);

pub(super) struct Readable {
    pub(super) schema: TableSchema,
    /// What follows FROM.
    from: String,
    /// What a current row meets.
    condition: String,
    /// Whether its rows are read as they are stored, and so can be picked by their position.
    pub(super) is_as_stored: bool,
}

impl Readable {
    /// `None` for a table that is remote or costly, or that cannot be read at all.
    pub(super) async fn of(call: &Call, name: &TableName) -> Result<Option<Self>> {
        let catalogue = call.catalogue();
        let table = catalogue.table(&name.database, &name.name, Age::Any).await?;
        let access = discovery::access(&catalogue, &table).await?;
        if !table.parameters().is_empty() || access == Access::Remote {
            return Ok(None);
        }
        let is_small = async || {
            let rows = discovery::stored_rows(&catalogue, &table).await;
            rows.is_some_and(|rows| rows <= MAX_ROWS_BENEATH)
        };
        if (!table.stops_at_limit() || access == Access::LoadsDictionary) && !is_small().await {
            return Ok(None);
        }
        let schema = discovery::schema(&catalogue, &table, Age::AtMost(TTL)).await?;
        let mut rows = Self {
            from: format!("{} AS src", table.quoted()),
            condition: "1".into(),
            is_as_stored: true,
            schema,
        };
        // To merge a key's rows may take far more of them than the LIMIT, and on several shards all.
        let may_merge = table.merging().is_some() || table.engine() == "View";
        if may_merge && is_large(call, &table).await || table.may_split_keys() && !is_small().await
        {
            return Ok(Some(rows));
        }
        rows.is_as_stored = !may_merge;
        let uses = Uses::default();
        let reading =
            CurrentRows::of(call, &rows.schema).await?.reading(&rows.schema, "src", &uses);
        rows.from = reading.from;
        if !reading.conditions.is_empty() {
            rows.condition = format!("ifNull({}, 0)", reading.conditions.join(" AND "));
        }
        Ok(Some(rows))
    }

    /// `call`, with the time that a read of this table may take.
    pub(super) fn limited(&self, call: &Call) -> Call {
        if self.schema.table.stops_at_limit() {
            call.clone()
        } else {
            call.with_time_limit(VIEW_TIME)
        }
    }

    pub(super) fn column(name: &str) -> String {
        format!("src.{}", quote::name(name))
    }

    /// A SELECT of `items` from the first `limit` rows that meet `filter`. Its column `is_current`
    /// tells the rows that count: a condition before the LIMIT could take a whole table to meet it.
    pub(super) fn first(&self, items: &str, filter: Option<&str>, limit: u64) -> String {
        let filter = filter.map(|it| format!(" WHERE {it}")).unwrap_or_default();
        let Self { from, condition, .. } = self;
        format!(
            "SELECT {items}, ({condition}) != 0 AS is_current FROM {from}{filter} LIMIT {limit}"
        )
    }

    /// Whether a merge would leave one row for each value of `columns`, although the rows that are
    /// read may repeat it.
    pub(super) fn merges_by(&self, columns: &[&str]) -> bool {
        let is_matched = |part: &Option<&str>| part.is_some_and(|it| columns.contains(&it));
        self.schema.table.merging().is_some() && self.schema.sorted_by().iter().all(is_matched)
    }
}
