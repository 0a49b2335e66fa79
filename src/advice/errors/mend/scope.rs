//! The columns and aliases that a SELECT can use.

use std::{cell::Cell, collections::HashMap};

use super::{kinds::ValueKind, spelling::is_same};
use crate::{
    catalogue::Column,
    sql::tree::{
        Cte, Expr, Matched, Name, Query, Relation, Select, Source, WithItem, visit::Visit,
    },
};

/// Subqueries can be nested so as to double the work at each level, so all of it is counted.
const MAX_STEPS: usize = 500_000;
/// How far subqueries and expressions are followed. It is small enough for the stack.
const MAX_DEPTH: usize = 48;

pub(in crate::advice::errors) struct Table {
    pub(in crate::advice::errors) columns: Vec<Column>,
    pub(in crate::advice::errors) may_be_final: bool,
    /// The place of the column that seems to tell its rows apart.
    pub(in crate::advice::errors) id: Option<usize>,
}

/// By their names as the statement writes them.
pub(in crate::advice::errors) type Tables = HashMap<Name, Table>;

/// The columns of a source or of a query's result.
#[derive(Clone, Default)]
pub(super) struct Fields {
    /// The name is empty for an expression that was given none.
    pub(super) list: Vec<(String, ValueKind)>,
    /// Whether there are no others.
    pub(super) is_complete: bool,
}

impl Fields {
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.list.iter().map(|(name, _)| name)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names().any(|it| is_same(it, name))
    }
}

pub(super) struct ScopeSource {
    /// Its alias, and then its own name, as far as it has them.
    pub(super) qualifiers: Vec<String>,
    pub(super) fields: Fields,
    /// As [`Table::id`]. A subquery has none.
    pub(super) id: Option<usize>,
}

pub(super) struct Alias {
    pub(super) name: String,
    pub(super) kind: ValueKind,
    /// Whether it holds an aggregate or a window function.
    pub(super) is_summary: bool,
    /// Whether it stands for the column of its own name.
    pub(super) is_column: bool,
    /// Whether a correction gave it, so that the statement's uses of its name mean a column.
    pub(super) is_ours: bool,
}

#[derive(Default)]
pub(super) struct Scope {
    pub(super) sources: Vec<ScopeSource>,
    /// With the parameters of lambdas.
    pub(super) aliases: Vec<Alias>,
    /// How many calls have been turned into `arrayJoin`.
    pub(super) unrolled: usize,
}

impl Scope {
    /// What a SELECT's subqueries in WITH and FROM can use of it.
    pub(super) fn of_with(select: &Select) -> Self {
        let names = select.with.items.iter().filter_map(|item| match item {
            WithItem::Expr(Expr::Alias(_, name)) => Some(Alias::of(name)),
            _ => None,
        });
        Self { aliases: names.collect(), ..Self::default() }
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = &String> {
        self.sources.iter().flat_map(|source| source.fields.names())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.sources.iter().all(|source| source.fields.is_complete)
    }

    pub(super) fn alias(&self, name: &str) -> Option<&Alias> {
        self.aliases.iter().find(|alias| alias.name == name)
    }

    pub(super) fn has_alias(&self, name: &str) -> bool {
        self.aliases.iter().any(|alias| is_same(&alias.name, name))
    }

    /// The place of the first source that has the column, and the column's own.
    pub(super) fn column(&self, name: &Name) -> Option<(usize, usize)> {
        self.sources.iter().enumerate().find_map(|(at, source)| {
            let is_its = |it: &str| source.qualifiers.iter().any(|other| other == it);
            name.qualifier().is_none_or(is_its).then_some(())?;
            Some((at, source.fields.names().position(|it| it == name.last())?))
        })
    }

    pub(super) fn kind_of(&self, name: &Name) -> Option<&ValueKind> {
        match self.column(name) {
            Some((source, column)) => Some(&self.sources[source].fields.list[column].1),
            None => Some(&self.alias(name.single()?)?.kind),
        }
    }
}

impl Alias {
    pub(super) fn of(name: &str) -> Self {
        Self {
            name: name.into(),
            kind: ValueKind::Unknown,
            is_summary: false,
            is_column: false,
            is_ours: false,
        }
    }
}

/// The name that standard SQL gives to an item, if that is an alias or a column.
pub(super) fn output_name(item: &Expr) -> Option<&str> {
    match item.without_brackets() {
        Expr::Alias(_, alias) => Some(alias),
        Expr::Name(name) => Some(name.last()),
        _ => None,
    }
}

pub(super) struct Schema<'a> {
    pub(super) tables: &'a Tables,
    /// By their numbers.
    ctes: HashMap<usize, Fields>,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl<'a> Schema<'a> {
    pub(super) fn new(tables: &'a Tables) -> Self {
        Self { tables, ctes: HashMap::new(), steps: Cell::new(0), depth: Cell::new(0) }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }

    /// Counts steps of work. `None` once there have been too many.
    pub(super) fn spend(&self, steps: usize) -> Option<()> {
        self.steps.set(self.steps.get() + steps);
        (!self.is_spent()).then_some(())
    }

    /// One level of a recursion.
    pub(super) fn deeper<T>(&self, level: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = Some(self.depth.get()).filter(|depth| *depth < MAX_DEPTH)?;
        self.spend(1)?;
        self.depth.set(depth + 1);
        let found = level();
        self.depth.set(depth);
        found
    }

    pub(super) fn define(&mut self, cte: &Cte) {
        let fields = renamed(self.output(&cte.query), &cte.columns);
        self.ctes.insert(cte.name.number, fields);
    }

    pub(super) fn scope(&self, select: &Select) -> Scope {
        let source = |source: &Source| ScopeSource {
            qualifiers: source
                .alias
                .as_deref()
                .into_iter()
                .chain(source.own_name())
                .map(Into::into)
                .collect(),
            fields: renamed(self.fields(source).unwrap_or_default(), &source.columns),
            id: match &source.relation {
                Relation::Table(name) => self.tables.get(name).and_then(|table| table.id),
                _ => None,
            },
        };
        let scope = Scope { sources: select.sources().map(source).collect(), ..Scope::default() };
        let mut aliases = Aliases { schema: self, scope };
        aliases.walk_select(select);
        aliases.scope
    }

    fn fields(&self, source: &Source) -> Option<Fields> {
        self.spend(1)?;
        let fields = match &source.relation {
            Relation::Table(name) => {
                let columns = self.tables.get(name)?.columns.iter();
                let list = columns.map(|it| (it.name.clone(), ValueKind::of_type(it.kind())));
                Fields { list: list.collect(), is_complete: true }
            }
            Relation::Cte(cte) => self.ctes.get(&cte.number)?.clone(),
            Relation::Subquery(query) | Relation::View(query) => self.output(query),
            Relation::Function { .. } => return None,
        };
        self.spend(fields.list.len()).map(|()| fields)
    }

    pub(super) fn output(&self, query: &Query) -> Fields {
        self.deeper(|| self.items(query.first_select()?)).unwrap_or_default()
    }

    fn items(&self, select: &Select) -> Option<Fields> {
        let scope = [self.scope(select)];
        let mut fields = Fields { list: Vec::new(), is_complete: true };
        for item in &select.items {
            let Expr::Matcher(matcher) = item else {
                let name = output_name(item).unwrap_or_default();
                fields.list.push((name.into(), self.kind(item, &scope)));
                continue;
            };
            (matcher.columns == Matched::All && matcher.transformers.is_empty()).then_some(())?;
            let qualifier = matcher.qualifier.as_ref().map(|name| name.last().to_owned());
            for source in &scope[0].sources {
                if qualifier.as_ref().is_none_or(|it| source.qualifiers.contains(it)) {
                    self.spend(source.fields.list.len())?;
                    fields.list.extend_from_slice(&source.fields.list);
                    fields.is_complete &= source.fields.is_complete;
                }
            }
        }
        Some(fields)
    }
}

fn renamed(mut fields: Fields, names: &[String]) -> Fields {
    if !names.is_empty() && !fields.is_complete {
        fields.list = vec![(String::new(), ValueKind::Unknown); names.len()];
    }
    fields.list.iter_mut().zip(names).for_each(|(field, name)| field.0.clone_from(name));
    fields
}

struct Aliases<'a> {
    schema: &'a Schema<'a>,
    scope: Scope,
}

impl Visit for Aliases<'_> {
    fn query(&mut self, _: &Query) {}

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Lambda(names, _) => {
                self.scope.aliases.extend(names.iter().map(|it| Alias::of(it)))
            }
            Expr::Alias(inner, name) => {
                let sums_up = |it: &Expr| it.is_aggregate() || it.is_window();
                self.scope.aliases.push(Alias {
                    kind: self.schema.kind(inner, std::slice::from_ref(&self.scope)),
                    is_summary: inner.contains(sums_up),
                    is_column: output_name(inner) == Some(name),
                    ..Alias::of(name)
                });
            }
            _ => {}
        }
        self.schema.spend(1);
        stacker::maybe_grow(256 << 10, 2 << 20, || self.walk_expr(expr));
    }
}
