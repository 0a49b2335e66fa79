//! The nodes of a query.

use std::mem::{replace, take};

use super::{CteName, Expr, Name, Window};

/// One or more arms, in the order written. ClickHouse decides which operator binds first.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Query {
    pub(crate) first: Arm,
    pub(crate) rest: Vec<(SetOperator, Arm)>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Arm {
    Select(Box<Select>),
    Brackets(Box<Query>),
    Explain(Box<Explain>),
    /// What a bracket held, where the grammar lacks a part of that.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct SetOperator {
    pub(crate) kind: SetKind,
    /// Whether it says `DISTINCT` or `ALL`.
    pub(crate) is_distinct: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SetKind {
    Union,
    Intersect,
    Except,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Explain {
    /// Such as `QUERY TREE`. `PLAN` where none is given.
    pub(crate) kind: &'static str,
    pub(crate) options: Vec<Setting>,
    pub(crate) query: Query,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Setting {
    pub(crate) name: String,
    /// A literal or a parameter.
    pub(crate) value: Expr,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Select {
    pub(crate) with: With,
    pub(crate) is_distinct: bool,
    pub(crate) items: Vec<Expr>,
    /// The first has [`JoinKind::Comma`].
    pub(crate) from: Vec<FromItem>,
    pub(crate) prewhere: Option<Expr>,
    pub(crate) filter: Option<Expr>,
    pub(crate) group: Group,
    pub(crate) having: Option<Expr>,
    pub(crate) windows: Vec<(String, Window)>,
    pub(crate) qualify: Option<Expr>,
    pub(crate) order: Vec<Order>,
    /// Each column, and how it is filled. Empty where INTERPOLATE names none.
    pub(crate) interpolate: Option<Vec<(Expr, Expr)>>,
    pub(crate) limit_by: Option<(Limit, Vec<Expr>)>,
    pub(crate) limit: Limit,
    pub(crate) settings: Vec<Setting>,
    /// The token at which its clauses end, before any SETTINGS. `None` if the SELECT was
    /// not written as such, but stands for a pipe operator or the like.
    pub(crate) end: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct With {
    pub(crate) is_recursive: bool,
    /// Whether a pipe operator took it from the SELECT's first source, which has its own.
    pub(crate) is_copy: bool,
    pub(crate) items: Vec<WithItem>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum WithItem {
    Cte(Cte),
    Expr(Expr),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Cte {
    pub(crate) name: CteName,
    pub(crate) columns: Vec<String>,
    pub(crate) is_materialized: bool,
    pub(crate) query: Query,
}

#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "Nearly every item is of the large kind.")]
pub(crate) enum FromItem {
    Source(Join, Source),
    ArrayJoin { is_left: bool, arrays: Vec<Expr> },
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Join {
    pub(crate) kind: JoinKind,
    pub(crate) strictness: Option<Strictness>,
    pub(crate) is_global: bool,
    pub(crate) is_natural: bool,
    pub(crate) is_lateral: bool,
    pub(crate) on: Option<Expr>,
    pub(crate) using: Option<Vec<Expr>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum JoinKind {
    #[default]
    Comma,
    Inner,
    Left,
    Right,
    Full,
    Cross,
    Paste,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Strictness {
    All,
    Any,
    Asof,
    Semi,
    Anti,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Source {
    pub(crate) relation: Relation,
    pub(crate) alias: Option<String>,
    /// The names that `AS alias(a, b)` gives to its columns.
    pub(crate) columns: Vec<String>,
    pub(crate) is_final: bool,
    pub(crate) sample: Option<Sample>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Relation {
    Table(Name),
    Cte(CteName),
    /// A table function, or a parameterised view.
    Function {
        name: Name,
        arguments: Vec<Expr>,
        settings: Vec<Setting>,
    },
    Subquery(Box<Query>),
    /// `view(SELECT …)`.
    View(Box<Query>),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Sample {
    pub(crate) size: Ratio,
    pub(crate) offset: Option<Ratio>,
}

/// One number, or one over another, as they were spelt.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ratio(pub(crate) String, pub(crate) Option<String>);

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Group {
    pub(crate) keys: Vec<Expr>,
    /// Those of `GROUPING SETS`.
    pub(crate) sets: Vec<Vec<Expr>>,
    pub(crate) has_rollup: bool,
    pub(crate) has_cube: bool,
    pub(crate) has_totals: bool,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Order {
    pub(crate) key: Expr,
    pub(crate) is_descending: bool,
    pub(crate) has_nulls_first: Option<bool>,
    pub(crate) collation: Option<Vec<u8>>,
    /// The `FROM`, `TO`, `STEP` and `STALENESS` of a `WITH FILL`.
    pub(crate) fill: Option<Vec<(&'static str, Expr)>>,
}

#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Limit {
    pub(crate) count: Option<Expr>,
    pub(crate) offset: Option<Expr>,
    pub(crate) has_ties: bool,
    pub(crate) after: Option<Expr>,
    /// Whether `AFTER` says `ALL`.
    pub(crate) is_after_all: bool,
    pub(crate) until: Option<Expr>,
}

impl From<Select> for Query {
    fn from(select: Select) -> Self {
        Arm::Select(select.into()).into()
    }
}

impl From<Arm> for Query {
    fn from(first: Arm) -> Self {
        Self { first, rest: Vec::new() }
    }
}

impl From<Relation> for Source {
    fn from(relation: Relation) -> Self {
        Self { relation, alias: None, columns: Vec::new(), is_final: false, sample: None }
    }
}

impl From<Source> for FromItem {
    fn from(source: Source) -> Self {
        Self::Source(Join::default(), source)
    }
}

impl Query {
    /// Moves the last SELECT's ORDER BY, LIMIT and SETTINGS to a new one around the whole query.
    pub(crate) fn close_as_whole(&mut self) {
        let Some((_, Arm::Select(last))) = self.rest.last_mut() else { return };
        let order = take(&mut last.order);
        let limit = take(&mut last.limit);
        let settings = take(&mut last.settings);
        let whole = Relation::Subquery(replace(self, Arm::Unknown.into()).into());
        let outer = Select::of(vec![Expr::star(Vec::new())], whole.into());
        *self = Select { order, limit, settings, ..outer }.into();
    }

    pub(crate) fn arms(&self) -> impl Iterator<Item = &Arm> {
        std::iter::once(&self.first).chain(self.rest.iter().map(|(_, arm)| arm))
    }

    /// The SELECT that names the result's columns.
    pub(crate) fn first_select(&self) -> Option<&Select> {
        match &self.first {
            Arm::Select(select) => Some(select),
            Arm::Brackets(query) => query.first_select(),
            Arm::Explain(_) | Arm::Unknown => None,
        }
    }

    /// The SELECT that is all of this query.
    pub(crate) fn only_select(&self) -> Option<&Select> {
        match &self.first {
            _ if !self.rest.is_empty() => None,
            Arm::Brackets(query) => query.only_select(),
            _ => self.first_select(),
        }
    }
}

impl Select {
    /// `SELECT items FROM source`.
    pub(crate) fn of(items: Vec<Expr>, source: Source) -> Self {
        Self { items, from: vec![source.into()], ..Self::default() }
    }

    /// Makes its PREWHERE the first condition of its WHERE.
    pub(crate) fn move_prewhere_to_where(&mut self) {
        let conditions = self.prewhere.take().into_iter().chain(self.filter.take());
        self.filter = Expr::all_of(conditions.collect());
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.from.iter().filter_map(|item| match item {
            FromItem::Source(_, source) => Some(source),
            FromItem::ArrayJoin { .. } => None,
        })
    }

    pub(crate) fn sources_mut(&mut self) -> impl Iterator<Item = &mut Source> {
        self.from.iter_mut().filter_map(|item| match item {
            FromItem::Source(_, source) => Some(source),
            FromItem::ArrayJoin { .. } => None,
        })
    }

    pub(crate) fn joins(&self) -> impl Iterator<Item = &Join> {
        self.from.iter().filter_map(|item| match item {
            FromItem::Source(join, _) => Some(join),
            FromItem::ArrayJoin { .. } => None,
        })
    }
}

impl Source {
    /// Reads `relation` under the same names, and with no FINAL or SAMPLE.
    pub(crate) fn replace_with(&mut self, relation: Relation) {
        let alias = self.qualifier().map(Into::into);
        *self = Self { alias, columns: take(&mut self.columns), ..relation.into() };
    }

    /// The name of the table, parameterised view or CTE, without its database.
    pub(crate) fn own_name(&self) -> Option<&str> {
        match &self.relation {
            Relation::Table(name) | Relation::Function { name, .. } => Some(name.last()),
            Relation::Cte(cte) => Some(&cte.name),
            Relation::Subquery(_) | Relation::View(_) => None,
        }
    }

    /// What a column's name takes in front to mean this source's.
    pub(crate) fn qualifier(&self) -> Option<&str> {
        self.alias.as_deref().or(self.own_name())
    }
}
