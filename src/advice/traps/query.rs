//! A statement's shape with its tables' columns: what each name in it stands for.

use std::{cell::Cell, collections::HashMap, iter::successors, ops::Range};

use crate::{
    catalogue::Column,
    sql::{
        Statement,
        params::Params,
        rules::settings,
        shape::{ExprId, Node, Relation, SelectId, Shape, Source},
    },
    text::clip,
};

/// Aliases can refer to each other so as to double the work at each level, so all of it is counted.
const MAX_STEPS: usize = 50_000;
/// How far one value is followed, through names or into arguments.
pub(super) const MAX_DEPTH: usize = 48;
/// The most of the caller's SQL that a note quotes at once.
const MAX_QUOTED: usize = 80;

/// By the database, if the statement names it, and the table.
pub(super) type Schemas<'a> = HashMap<(Option<&'a str>, &'a str), Vec<Column>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct SourceColumn<'a> {
    pub(super) select: SelectId,
    pub(super) source: usize,
    pub(super) name: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value<'a> {
    Expr(ExprId),
    Column(SourceColumn<'a>),
}

pub(super) struct Query<'a> {
    pub(super) statement: &'a Statement<'a>,
    pub(super) shape: &'a Shape,
    pub(super) params: &'a Params,
    schemas: &'a Schemas<'a>,
    needs_schemas: Cell<bool>,
    steps: Cell<usize>,
}

impl<'a> Query<'a> {
    pub(super) fn new(
        statement: &'a Statement<'a>,
        shape: &'a Shape,
        params: &'a Params,
        schemas: &'a Schemas<'a>,
    ) -> Self {
        Self {
            statement,
            shape,
            params,
            schemas,
            needs_schemas: Cell::new(false),
            steps: Cell::new(0),
        }
    }

    /// Whether anything so far has turned on the columns of a table that were not given.
    pub(super) fn needs_schemas(&self) -> bool {
        self.needs_schemas.get()
    }

    /// Counts one step of work. `None` once there have been too many.
    pub(super) fn step(&self) -> Option<()> {
        self.steps.set(self.steps.get() + 1);
        (self.steps.get() <= MAX_STEPS).then_some(())
    }

    pub(super) fn is_on(&self, setting: &str) -> bool {
        self.statement.setting(setting).is_some_and(settings::is_on)
    }

    pub(super) fn text(&self, tokens: &Range<usize>) -> &'a str {
        self.statement.tokens.source(tokens.clone())
    }

    /// The expression as a note shows it.
    pub(super) fn quoted(&self, expr: ExprId) -> String {
        let words: Vec<_> = self.text(&self.shape.exprs[expr].tokens).split_whitespace().collect();
        clip(&words.join(" "), MAX_QUOTED).into_owned()
    }

    pub(super) fn source(&self, column: SourceColumn) -> &'a Source {
        &self.shape.selects[column.select].sources[column.source]
    }

    /// The column's type, if it belongs to a table.
    pub(super) fn stored_type(&self, column: SourceColumn) -> Option<&'a str> {
        let Relation::Table { database, name } = &self.source(column).relation else { return None };
        let columns = self.schemas.get(&(database.as_deref(), name.as_str()));
        self.needs_schemas.set(self.needs_schemas.get() || columns.is_none());
        columns?
            .iter()
            .find(|stored| stored.name == column.name)
            .map(|stored| stored.type_name.as_str())
    }

    /// `value`, then what it stands for, and so on through aliases, CTEs and subqueries.
    pub(super) fn meanings(&self, value: Value<'a>) -> impl Iterator<Item = Value<'a>> {
        successors(Some(value), |value| self.meaning(*value)).take(MAX_DEPTH)
    }

    /// The last of the expression's meanings.
    pub(super) fn origin(&self, expr: ExprId) -> Value<'a> {
        self.meanings(Value::Expr(expr)).last().unwrap_or(Value::Expr(expr))
    }

    pub(super) fn meaning(&self, value: Value<'a>) -> Option<Value<'a>> {
        self.step()?;
        let expr = match value {
            Value::Column(column) => return self.definition(column),
            Value::Expr(expr) => expr,
        };
        let select = self.shape.exprs[expr].select;
        match &self.shape.exprs[expr].node {
            Node::Name { qualifier, name } => {
                let column = || self.column(select, qualifier.as_deref(), name).map(Value::Column);
                let from_outer_with = || {
                    let outer = |select: &SelectId| self.shape.selects[*select].outer;
                    let mut aliases = successors(outer(&select), outer)
                        .filter_map(|at| self.shape.selects[at].aliases.get(name));
                    let is_before = |alias: &&ExprId| **alias < expr && qualifier.is_none();
                    let is_item = |alias: &ExprId| {
                        self.shape.selects[self.shape.exprs[*alias].select].items.contains(alias)
                    };
                    aliases
                        .find(|alias| is_before(alias) && !is_item(alias))
                        .map(|alias| Value::Expr(*alias))
                };
                self.alias(expr).map(Value::Expr).or_else(from_outer_with).or_else(column)
            }
            Node::Subquery(inner) => match self.shape.selects[*inner].items[..] {
                [only] => Some(Value::Expr(only)),
                _ => None,
            },
            _ => None,
        }
    }

    /// What the name at `expr` is an alias of in its own SELECT.
    pub(super) fn alias(&self, expr: ExprId) -> Option<ExprId> {
        let Node::Name { qualifier: None, name } = &self.shape.exprs[expr].node else {
            return None;
        };
        let select = self.shape.exprs[expr].select;
        let alias = *self.shape.selects[select].aliases.get(name)?;
        let is_column = self.shape.holds(alias, expr)
            || self.is_on("prefer_column_name_to_alias")
                && self.column(select, None, name).is_some_and(|it| self.exists(it));
        (!is_column).then_some(alias)
    }

    /// The source that a name belongs to. Where only one can have it, no table's columns are needed.
    pub(super) fn column(
        &self,
        select: SelectId,
        qualifier: Option<&str>,
        name: &'a str,
    ) -> Option<SourceColumn<'a>> {
        let sources = &self.shape.selects[select].sources;
        let mut columns = (0..sources.len()).map(|source| SourceColumn { select, source, name });
        match qualifier {
            Some(qualifier) => columns.find(|column| self.source(*column).qualifier == qualifier),
            None if sources.len() == 1 => columns.next(),
            None => columns.find(|column| self.exists(*column)),
        }
    }

    pub(super) fn exists(&self, column: SourceColumn<'a>) -> bool {
        match self.step().and_then(|()| self.definition(column)) {
            Some(Value::Expr(_)) => true,
            Some(Value::Column(inner)) => self.exists(inner),
            None => self.stored_type(column).is_some(),
        }
    }

    /// What gives a subquery's or a CTE's column its value.
    fn definition(&self, column: SourceColumn<'a>) -> Option<Value<'a>> {
        let Relation::Select(inner) = self.source(column).relation else { return None };
        let select = &self.shape.selects[inner];
        let starred = || {
            select.stars.iter().find_map(|star| {
                self.column(inner, star.as_deref(), column.name)
                    .filter(|found| select.stars.len() == 1 || self.exists(*found))
            })
        };
        select
            .outputs
            .get(column.name)
            .map(|item| Value::Expr(*item))
            .or_else(|| starred().map(Value::Column))
    }
}
