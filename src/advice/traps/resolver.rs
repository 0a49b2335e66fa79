//! What each name in a statement stands for.

use std::{
    cell::{Cell, OnceCell},
    collections::HashMap,
    iter::successors,
};

use super::{
    blocks::{Block, BlockSource, Blocks, MAX_DEPTH},
    known_joins::KnownJoins,
    result::Seen,
    subexpr::{BlockId, Subexpr},
};
use crate::{
    catalogue::Column,
    clickhouse::RowSet,
    sql::{
        Request,
        tree::{Expr, Name},
        types::Type,
    },
};

/// Aliases can refer to each other so as to double the work at each level, so all of it is counted.
const MAX_STEPS: usize = 50_000;

/// Each table's columns, by its name as the statement writes it.
pub(super) type TableColumns = HashMap<Name, Vec<Column>>;

/// A column of one of a SELECT's sources.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct SourceColumn<'a> {
    pub(super) block: BlockId,
    pub(super) source: usize,
    pub(super) name: &'a str,
}

/// What a name can stand for.
#[derive(Clone, Copy)]
pub(super) enum Meaning<'a> {
    Subexpr(Subexpr<'a>),
    Column(SourceColumn<'a>),
}

/// A statement that has run.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) request: &'a Request,
    pub(super) blocks: &'a Blocks<'a>,
    pub(super) known: &'a KnownJoins,
    pub(super) result: Option<&'a RowSet>,
    pub(super) takes_settings: bool,
    /// Whether the account's profile or the scope turns on `join_use_nulls`.
    pub(super) uses_nulls: bool,
}

pub(super) struct Resolver<'a> {
    /// The statement's rows. They can show that a form which is often harmless was so this time.
    pub(super) result: Option<&'a RowSet>,
    /// Whether a fix may have a SETTINGS clause, which a `readonly=1` account refuses.
    pub(super) takes_settings: bool,
    pub(super) request: &'a Request,
    pub(super) blocks: &'a Blocks<'a>,
    pub(super) known: &'a KnownJoins,
    /// Whether the setting of this name is on.
    pub(super) join_use_nulls: bool,
    prefers_columns: bool,
    tables: &'a TableColumns,
    needs_tables: Cell<bool>,
    steps: Cell<usize>,
    seen: OnceCell<Vec<Seen>>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(context: Context<'a>, tables: &'a TableColumns) -> Self {
        let Context { request, blocks, known, result, takes_settings, uses_nulls } = context;
        Self {
            result,
            takes_settings,
            request,
            blocks,
            known,
            join_use_nulls: uses_nulls || request.tree().turns_on("join_use_nulls"),
            prefers_columns: request.tree().turns_on("prefer_column_name_to_alias"),
            tables,
            needs_tables: Cell::new(false),
            steps: Cell::new(0),
            seen: OnceCell::new(),
        }
    }
}

impl Resolver<'_> {
    /// Whether anything so far has turned on the columns of a table that were not given.
    pub(super) fn needs_tables(&self) -> bool {
        self.needs_tables.get()
    }

    /// Counts steps of work. `None` once there have been too many.
    pub(super) fn spend(&self, steps: usize) -> Option<()> {
        self.steps.set(self.steps.get() + steps);
        (!self.is_spent()).then_some(())
    }

    pub(super) fn is_spent(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }

    pub(super) fn block(&self, id: BlockId) -> &Block<'_> {
        &self.blocks.all[id]
    }

    pub(super) fn source(&self, column: SourceColumn) -> &BlockSource<'_> {
        &self.block(column.block).sources[column.source]
    }

    /// The source's columns, if it is a table.
    pub(super) fn stored_columns(&self, source: &BlockSource) -> Option<&[Column]> {
        let columns = self.tables.get(source.table()?);
        self.needs_tables.set(self.needs_tables.get() || columns.is_none());
        columns.map(Vec::as_slice)
    }

    /// The column's type, if it belongs to a table.
    pub(super) fn stored_type(&self, column: SourceColumn) -> Option<&Type> {
        let columns = self.stored_columns(self.source(column))?;
        columns.iter().find(|stored| stored.name == column.name).map(Column::kind)
    }

    /// The type of the table's column that `subexpr` stands for, if it stands for one.
    pub(super) fn type_of<'a>(&'a self, subexpr: Subexpr<'a>) -> Option<&'a Type> {
        let Meaning::Column(column) = self.origin(subexpr) else { return None };
        self.stored_type(column)
    }

    /// What is in each column of the result.
    pub(super) fn seen(&self) -> &[Seen] {
        self.seen.get_or_init(|| self.result.map(Seen::in_each_column).unwrap_or_default())
    }

    /// The expression, then what it stands for, and so on through aliases, CTEs and subqueries.
    pub(super) fn meanings<'a>(
        &'a self,
        subexpr: Subexpr<'a>,
    ) -> impl Iterator<Item = Meaning<'a>> {
        successors(Some(Meaning::Subexpr(subexpr)), |meaning| self.follow(*meaning)).take(MAX_DEPTH)
    }

    /// The last of its meanings: a table's column, or an expression that is not a name.
    pub(super) fn origin<'a>(&'a self, subexpr: Subexpr<'a>) -> Meaning<'a> {
        self.meanings(subexpr).last().unwrap_or(Meaning::Subexpr(subexpr))
    }

    /// What a name, a scalar subquery or a subquery's column directly stands for.
    pub(super) fn follow<'a>(&'a self, meaning: Meaning<'a>) -> Option<Meaning<'a>> {
        self.spend(1)?;
        let subexpr = match meaning {
            Meaning::Column(column) => return self.definition(column),
            Meaning::Subexpr(subexpr) => subexpr,
        };
        if let Expr::Subquery(query) = subexpr.expr {
            let [only] = self.blocks.of_subquery(query)?.items[..] else { return None };
            return Some(Meaning::Subexpr(only));
        }
        let (qualifier, name) = subexpr.name()?;
        let block = self.block(subexpr.block);
        if qualifier.is_none() {
            if block.elements.contains(name) {
                return None;
            }
            if let Some(alias) = self.alias(subexpr).or(block.outer_aliases.get(name).copied()) {
                return Some(Meaning::Subexpr(alias));
            }
        }
        self.column(subexpr.block, qualifier, name).map(Meaning::Column)
    }

    /// What a name is an alias of in its own SELECT.
    pub(super) fn alias<'a>(&'a self, subexpr: Subexpr<'a>) -> Option<Subexpr<'a>> {
        let (None, name) = subexpr.name()? else { return None };
        let alias = *self.block(subexpr.block).aliases.get(name)?;
        let is_column = subexpr.alias == Some(name)
            || self.prefers_columns
                && self.column(subexpr.block, None, name).is_some_and(|it| self.exists(it));
        (!is_column).then_some(alias)
    }

    /// The source that a name belongs to. Where only one can have it, no table's columns are needed.
    pub(super) fn column<'a>(
        &self,
        block: BlockId,
        qualifier: Option<&str>,
        name: &'a str,
    ) -> Option<SourceColumn<'a>> {
        let sources = self.block(block).sources.len();
        let mut columns = (0..sources).map(|source| SourceColumn { block, source, name });
        match qualifier {
            Some(_) => columns.find(|column| self.source(*column).written.qualifier() == qualifier),
            None if sources == 1 => columns.next(),
            None => columns.find(|column| self.exists(*column)),
        }
    }

    pub(super) fn exists(&self, column: SourceColumn) -> bool {
        match self.spend(1).and_then(|()| self.definition(column)) {
            Some(Meaning::Subexpr(_)) => true,
            Some(Meaning::Column(inner)) => self.exists(inner),
            None => self.stored_type(column).is_some(),
        }
    }

    /// What gives a subquery's or a CTE's column its value.
    fn definition<'a>(&'a self, column: SourceColumn<'a>) -> Option<Meaning<'a>> {
        let id = self.source(column).block?;
        let block = self.block(id);
        if let Some(item) = block.outputs.get(column.name) {
            return Some(Meaning::Subexpr(*item));
        }
        let mut starred = block.stars.iter().filter_map(|star| self.column(id, *star, column.name));
        starred.find(|found| block.stars.len() == 1 || self.exists(*found)).map(Meaning::Column)
    }
}
