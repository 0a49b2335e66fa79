//! One joined table: the SQL that reads the values wanted of it, and the check of its key.

use crate::{
    advice::{CurrentRows, Uses},
    call::{Advice, CacheUse, Call, QueryOptions},
    error::{Error, Result},
    knowledge::{self, Join},
    note::Note,
    policy::TableSchema,
    sql::{Request, quote, types::Type},
    text::list_some,
    tools::measure::{
        field::{Field, Reads},
        outline::no_rows,
        source::{ALIAS, SMALL_ANSWER, invalid},
    },
};

/// With a number, this is a look-up's alias. No output name can then shadow one of its columns.
const JOIN_ALIAS: &str = "_joined";

pub(in crate::tools) fn is_join_alias(name: &str) -> bool {
    name.strip_prefix(JOIN_ALIAS).is_some_and(|number| number.parse::<usize>().is_ok())
}

pub(super) struct LookUp {
    alias: String,
    /// The place of the look-up that it starts from. `None` for the measured table.
    pub(super) parent: Option<usize>,
    pub(super) join: Join,
    pub(super) schema: TableSchema,
    keys: Vec<Key>,
    values: Vec<Value>,
}

/// One part of the key, with both sides in a form that ClickHouse can compare.
struct Key {
    /// Its column in the subquery.
    name: String,
    own: String,
    other: String,
}

struct Value {
    /// Its column in the subquery, which no name in a caller's text or a table is likely to meet.
    name: String,
    stored: Field,
}

impl Value {
    /// A row with no match gets the type's default, whatever `join_use_nulls` says.
    fn kind(&self) -> Type {
        match self.stored.class().is_scalar() {
            true => Type::of(&format!("Nullable({})", self.stored.kind.unwrapped())),
            false => self.stored.kind.clone(),
        }
    }

    fn item(&self) -> String {
        let function = if self.stored.class().is_scalar() { "toNullable" } else { "" };
        format!("{function}({}) AS {}", self.stored.sql, self.name)
    }
}

impl LookUp {
    /// Each of `keys` has the value that is looked up, and the column in which it is sought.
    pub(super) fn new(
        place: usize,
        parent: Option<usize>,
        join: Join,
        schema: TableSchema,
        keys: &[[Field; 2]],
    ) -> Self {
        let key = |(at, [own, other]): (usize, &[Field; 2])| {
            let (own, other) =
                knowledge::comparable((&own.sql, &own.kind), (&other.sql, &other.kind));
            Key { name: format!("_key{}", at + 1), own, other }
        };
        let keys = keys.iter().enumerate().map(key).collect();
        let alias = format!("{JOIN_ALIAS}{}", place + 1);
        Self { alias, parent, join, schema, keys, values: Vec::new() }
    }

    /// Has the subquery give a field of its table, and gives that field as the outer query reads it.
    pub(super) fn read(&mut self, stored: Field) -> Field {
        let known = self.values.iter().position(|it| it.stored.sql == stored.sql);
        let at = known.unwrap_or(self.values.len());
        if known.is_none() {
            let label = if quote::is_plain_word(&stored.name) { &stored.name } else { "value" };
            self.values.push(Value { name: format!("_{}_{label}", at + 1), stored });
        }
        let value = &self.values[at];
        let mut field = value.stored.clone();
        field.sql = format!("{}.{}", self.alias, value.name);
        field.kind = value.kind();
        field.reads = Reads::Joined;
        field
    }

    pub(super) fn own_keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|key| &*key.own)
    }

    /// A join that has the same values' types, and reads no table.
    pub(super) fn outline(&self) -> String {
        let columns = self.values.iter().map(|it| (&*it.name, it.kind().to_string()));
        format!(" CROSS JOIN {} AS {}", no_rows(columns), self.alias)
    }

    /// The JOIN clause, and the notes on which of the table's rows it reads. `is_global` sends
    /// those rows to each shard, which would otherwise look in a table of its own.
    pub(super) async fn checked_sql(
        &self,
        call: &Call,
        is_global: bool,
    ) -> Result<(String, Vec<String>)> {
        let uses = Uses {
            groups: self.keys.iter().map(|key| &*key.other).collect(),
            filters: self.values.iter().map(|value| &*value.stored.sql).collect(),
            metrics: Vec::new(),
            only_sums: false,
        };
        let rows = CurrentRows::of(call, &self.schema).await?.reading(&self.schema, ALIAS, &uses);
        let keys = self.keys.iter().map(|key| format!("{} AS {}", key.other, key.name));
        let items: Vec<_> = keys.chain(self.values.iter().map(Value::item)).collect();
        let mut select = format!("SELECT {} FROM {}", items.join(", "), rows.from);
        if !rows.conditions.is_empty() {
            select += &format!(" WHERE {}", rows.conditions.join(" AND "));
        }
        self.check_key(call, &select).await?;

        let alias = &self.alias;
        let on = self.keys.iter().map(|key| format!("{} = {alias}.{}", key.own, key.name));
        let sql = format!(
            "{} LEFT ANY JOIN ({select}) AS {alias} ON {}",
            if is_global { " GLOBAL" } else { "" },
            on.collect::<Vec<_>>().join(" AND ")
        );
        let table = self.schema.table.short_name();
        Ok((sql, rows.notes.iter().map(|note| format!("Joined table `{table}`: {note}")).collect()))
    }

    /// ANY takes whichever row of a key comes first, so they must all agree. A join was learnt from
    /// a sample, or only declared, and so proves nothing of the whole table.
    async fn check_key(&self, call: &Call, select: &str) -> Result<()> {
        let keys: Vec<_> = self.keys.iter().map(|key| &*key.name).collect();
        let values: Vec<_> = self.values.iter().map(|value| &*value.name).collect();
        let can_match: Vec<_> = keys.iter().map(|key| format!("isNotNull({key})")).collect();
        let sql = format!(
            "SELECT uniqExact(tuple({keys})), uniqExact(tuple({keys}, {})) FROM ({select}) WHERE {}",
            values.join(", "),
            can_match.join(" AND "),
            keys = keys.join(", "),
        );
        let options =
            QueryOptions::plain(SMALL_ANSWER).cache(CacheUse::Reuse).advice(Advice::Hints);
        let [keys, rows]: [u64; 2] =
            call.fetch(Request::plain(sql)?, options).await?.rows.first()?;
        if keys == rows { Ok(()) } else { Err(self.unclear_key()) }
    }

    fn unclear_key(&self) -> Error {
        let quoted = |name: &String| format!("`{}`", name.trim_matches('`'));
        invalid(
            format!(
                "`{}` has rows with the same {} that differ in {}, so a row of `{}` has no one value to look up.",
                self.schema.table.short_name(),
                list_some(self.join.on.iter().map(|(_, other)| quoted(other))),
                list_some(self.values.iter().map(|value| quoted(&value.stored.name))),
                self.join.from.name
            ),
            Note::from("An operator can declare which of its rows count, as current_rows in the config file.")
                .then_pointer(
                    &["run_query"],
                    " Or give a SELECT as `query`, and join there to one row for each key.",
                ),
        )
    }
}
