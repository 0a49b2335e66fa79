//! Writes what takes a table's place: a subquery of its open columns, or an empty table with those.

use super::{
    Reads, Switches,
    barrier::masks::with_nulls_emptied,
    limits::refusal,
    readable::{Readable, root},
    survey::Survey,
};
use crate::{
    auth::rules::OPEN_VIRTUALS,
    catalogue::Column,
    error::Result,
    sql::{definition::FormulaKind, quote, tree::*, types::Type},
};

/// What the table is called inside its subquery, so that no alias of the caller's can take a column's place.
pub(super) const INNER: &str = "__mcp_table";
/// The one column of a subquery that gives none of the table's own.
const FILLER: &str = "__mcp_row";

/// Whether a `*` takes this column from its table.
pub(super) fn is_starred(column: &Column, switches: &Switches) -> bool {
    match column.formula() {
        Some((FormulaKind::Alias, _)) => switches.is_on("asterisk_include_alias_columns"),
        Some((FormulaKind::Materialized, _)) => {
            switches.is_on("asterisk_include_materialized_columns")
        }
        _ => true,
    }
}

pub(super) struct Replacement<'a> {
    pub(super) table: &'a Readable,
    pub(super) has_barrier: bool,
    /// The open columns that the statement could use.
    pub(super) columns: Vec<Column>,
    /// Those of them that `*` would not take from the table itself.
    pub(super) unstarred: Vec<String>,
    /// Those of them that no pattern would take from it either.
    pub(super) unmatched: Vec<String>,
}

impl<'a> Replacement<'a> {
    pub(super) fn new(
        table: &'a Readable,
        has_barrier: bool,
        survey: &Survey,
        switches: &Switches,
    ) -> Self {
        let is_starred = |column: &Column| is_starred(column, switches);
        let mut new = Self {
            table,
            has_barrier,
            columns: Vec::new(),
            unstarred: Vec::new(),
            unmatched: Vec::new(),
        };
        let has_virtual = |name: &str| {
            table.column(name).is_none()
                && !table.hidden_roots.contains(name)
                && (name != "_shard_num" || table.table.is_sharded())
        };
        let virtuals = OPEN_VIRTUALS
            .iter()
            .filter(|(name, _)| survey.words.contains(*name) && has_virtual(name));
        let virtuals: Vec<_> = virtuals.map(|(name, kind)| Column::derived(name, kind)).collect();
        for column in table.columns.iter().chain(&virtuals) {
            let is_own =
                table.column(&column.name).is_some() && !table.parts.contains(&column.name);
            let is_matched =
                is_own && (survey.has_pattern || survey.has_matcher && is_starred(column));
            if is_matched || survey.words.contains(root(&column.name)) {
                new.columns.push(column.clone());
                new.unstarred.extend((!is_own || !is_starred(column)).then(|| column.name.clone()));
                new.unmatched.extend((!is_own).then(|| column.name.clone()));
            }
        }
        new
    }

    /// The printed subquery is no shorter than this.
    pub(super) fn least_bytes(&self) -> usize {
        let of_type =
            |column: &Column| if self.is_rebuilt(column) { column.type_name.len() / 2 } else { 0 };
        self.columns.iter().map(|it| INNER.len() + 2 * it.name.len() + of_type(it)).sum()
    }

    /// ClickHouse runs a function on all of a column's dictionary, and on each type that a Dynamic
    /// column has held. The hidden rows have left their mark on both.
    fn is_rebuilt(&self, column: &Column) -> bool {
        let has_traces = ["LowCardinality", "Dynamic"].iter().any(|it| column.kind().has(it));
        self.has_barrier && has_traces || self.table.may_mask(column)
    }

    /// Puts this in the place of `source`. `filter` is for the rows below the barrier. A plan that
    /// `is_copied` can have no LIMIT.
    pub(super) fn replace(
        &self,
        source: &mut Source,
        mut filter: Option<Expr>,
        reading: Reads,
        is_copied: bool,
    ) -> Result<()> {
        let relation = std::mem::replace(&mut source.relation, Relation::Table(Name::of([INNER])));
        let is_final = std::mem::take(&mut source.is_final);
        let sample = source.sample.take();
        if reading == Reads::Nothing {
            source.relation = self.empty_table();
            return Ok(());
        }
        let mut items =
            self.columns.iter().map(|column| self.item(column)).collect::<Result<Vec<_>>>()?;
        if items.is_empty() {
            items.push(Expr::number(1).named(FILLER));
        }
        let mut inner = Source { alias: Some(INNER.into()), is_final, sample, ..relation.into() };
        // In the query for a shard, an ALIAS column's formula has the name that we give to its rebuilt value.
        let is_clash = |it: &Column| it.is_alias() && self.is_rebuilt(it);
        if self.table.table.is_sharded() && self.columns.iter().any(is_clash) {
            let items = self.columns.iter().map(|it| stored(it).named(&it.name)).collect();
            let select = Select { filter: filter.take(), ..Select::of(items, inner) };
            inner = Source {
                alias: Some(INNER.into()),
                ..Relation::Subquery(Box::new(select.into())).into()
            };
        }
        let mut select = Select { filter, ..Select::of(items, inner) };
        if self.has_barrier && is_copied {
            select = gathered(select);
        } else if self.has_barrier {
            // ClickHouse moves no condition below a LIMIT, and so runs none on an index or a hidden row.
            select.limit.count = Some(Expr::number(i64::MAX));
        }
        source.relation = Relation::Subquery(Box::new(select.into()));
        Ok(())
    }

    fn item(&self, column: &Column) -> Result<Expr> {
        let mut value = stored(column);
        if !self.is_rebuilt(column) {
            return Ok(value.named(&column.name));
        }
        let unknown = || {
            refusal(
                format!(
                    "The type of the column `{}` is not known to stay within a scope.",
                    column.name
                ),
                "Leave that column out.",
            )
        };
        let kind = Some(column.kind()).filter(|kind| kind.is_whole()).ok_or_else(unknown)?;
        let plain = kind.without_low_cardinality();
        let mut steps = vec![plain.with_variants_unsorted(), plain.clone()];
        steps.dedup();
        value = steps.iter().fold(value, cast);
        if self.table.may_mask(column) {
            value = cast(
                with_nulls_emptied(value, &plain, 0).ok_or_else(unknown)?,
                if self.has_barrier { &plain } else { kind },
            );
        }
        Ok(value.named(&column.name))
    }

    fn empty_table(&self) -> Relation {
        let declared = |column: &Column| {
            let plain = Some(column.kind())
                .filter(|kind| kind.is_whole())
                .map(|it| it.without_low_cardinality().to_string());
            let kind = plain.filter(|_| self.has_barrier || self.table.hides_rows);
            format!("{} {}", quote::name(&column.name), kind.as_ref().unwrap_or(&column.type_name))
        };
        let structure = match self.columns.as_slice() {
            [] => format!("{FILLER} UInt8"),
            columns => columns.iter().map(declared).collect::<Vec<_>>().join(", "),
        };
        Relation::Function {
            name: Name::of(["null"]),
            arguments: vec![Expr::text(&structure)],
            settings: Vec::new(),
        }
    }
}

/// The same rows, packed into arrays and unpacked again. No condition can move below the aggregate
/// that packs them, but all of them are held in memory.
fn gathered(mut select: Select) -> Select {
    let (values, names): (Vec<_>, Vec<_>) = std::mem::take(&mut select.items)
        .into_iter()
        .filter_map(|item| match item {
            Expr::Alias(value, name) => Some((*value, name)),
            _ => None,
        })
        .unzip();
    let packed = Expr::call("groupArray", vec![Expr::call("tuple", values)]);
    select.items = vec![Expr::call("arrayJoin", vec![packed]).named(FILLER)];
    select.group.keys = vec![Expr::call("blockNumber", Vec::new())];
    let field = |(name, number): (&String, usize)| {
        Expr::call(
            "tupleElement",
            vec![Expr::Name(Name::of([INNER, FILLER])), Expr::number(number)],
        )
        .named(name)
    };
    let rows =
        Source { alias: Some(INNER.into()), ..Relation::Subquery(Box::new(select.into())).into() };
    Select::of(names.iter().zip(1..).map(field).collect(), rows)
}

fn stored(column: &Column) -> Expr {
    Expr::Name(Name::of([INNER, &column.name]))
}

/// Unlike CAST, this takes a type that the account could not create.
fn cast(value: Expr, kind: &Type) -> Expr {
    Expr::call("_CAST", vec![value, Expr::text(&kind.to_string())])
}
