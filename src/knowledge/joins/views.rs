//! The joins that the SQL of views makes, with JOIN or with `dictGet`.

use std::collections::BTreeMap;

use super::{Candidate, Evidence, Link};
use crate::{
    knowledge::{TableName, index::IndexedTable},
    policy::TableSchema,
    sql::tree::{Chain, Expr, FromItem, Name, Operator, Relation, Select, visit::Visit},
};

/// `tables` are those of the views' own database, which tell whose column a bare name is.
pub(super) fn candidates(schemas: &[TableSchema], tables: &[IndexedTable]) -> Vec<Candidate> {
    let mut links = Vec::new();
    for schema in schemas.iter().filter(|it| it.table.engine().ends_with("View")) {
        let Some(tree) = schema.table.query().and_then(|query| query.parse()) else { continue };
        tree.for_each_select(|select| {
            links.extend(Sources::of(select, schema.table.database(), tables).links(select));
        });
    }
    links.into_iter().map(|link| Candidate { link, evidence: Evidence::View }).collect()
}

/// What one SELECT reads.
struct Sources<'a> {
    /// Each with the name that qualifies its columns, and the table that it is, if it is one.
    all: Vec<(Option<&'a str>, Option<TableName>)>,
    database: &'a str,
    tables: &'a [IndexedTable],
}

impl<'a> Sources<'a> {
    fn of(select: &'a Select, database: &'a str, tables: &'a [IndexedTable]) -> Self {
        let all = select.sources().map(|source| match &source.relation {
            Relation::Table(name) => (source.qualifier(), table_name(name, database)),
            _ => (source.qualifier(), None),
        });
        Self { all: all.collect(), database, tables }
    }

    fn indexed(&self, name: &TableName) -> Option<&IndexedTable> {
        self.tables.get(self.tables.binary_search_by(|it| it.name.cmp(name)).ok()?)
    }

    /// The first of the sources that has the column, or that may have it.
    fn owner(&self, column: &str) -> Option<usize> {
        let may_have =
            |table: &TableName| self.indexed(table).is_none_or(|it| it.column(column).is_some());
        self.all.iter().position(|(_, table)| table.as_ref().is_none_or(may_have))
    }

    /// The source and name of the column that `expr` is, but for a conversion.
    fn column<'e>(&self, expr: &'e Expr) -> Option<(usize, &'e str)> {
        match expr.core() {
            Expr::Name(name) => {
                let source = match name.qualifier() {
                    Some(qualifier) => self.all.iter().position(|it| it.0 == Some(qualifier)),
                    None => self.owner(name.last()),
                };
                Some((source?, name.last()))
            }
            Expr::Cast(inner, _) => self.column(inner),
            Expr::Call(call)
                if ["toUInt", "toInt", "toString"].iter().any(|it| call.name.starts_with(it)) =>
            {
                self.column(call.arguments.first()?)
            }
            _ => None,
        }
    }

    fn links(&self, select: &Select) -> Vec<Link> {
        let mut pairs = BTreeMap::<_, Vec<_>>::new();
        let mut add = |mut sides: [(usize, &str); 2]| {
            sides.sort_unstable();
            let [(from, own), (to, other)] = sides;
            pairs.entry((from, to)).or_default().push((own.to_owned(), other.to_owned()));
        };
        let joins = select.from.iter().filter_map(|item| match item {
            FromItem::Source(join, _) => Some(join),
            FromItem::ArrayJoin { .. } => None,
        });
        let mut conditions = Vec::from_iter(&select.filter);
        for (source, join) in joins.enumerate() {
            conditions.extend(&join.on);
            for (owner, name) in join.using.iter().flatten().filter_map(|it| self.column(it)) {
                add([(owner, name), (source, name)]);
            }
        }
        while let Some(condition) = conditions.pop() {
            match condition.core() {
                Expr::Chain(Chain::And, parts) => conditions.extend(parts.iter().rev()),
                Expr::Binary(left, Operator::Equal, right) => {
                    self.column(left)
                        .zip(self.column(right))
                        .into_iter()
                        .for_each(|it| add(it.into()));
                }
                _ => {}
            }
        }
        let table = |source: usize| self.all.get(source)?.1.clone();
        let joined = pairs.into_iter().filter(|((from, to), _)| from != to);
        let joined = joined
            .filter_map(|((from, to), on)| Some(Link { from: table(from)?, to: table(to)?, on }));
        // A view may name either side first, and the measures tell which one is looked up.
        let mut links = Vec::from_iter(joined.flat_map(|link| [link.reversed(), link]));
        let mut look_ups = LookUps { sources: self, links: &mut links };
        select.items.iter().chain(&select.filter).for_each(|expr| look_ups.expr(expr));
        links
    }

    /// For `dictGet(dictionary, attribute, key)`. A dictionary lists its key columns first.
    fn look_up(&self, arguments: &[Expr]) -> Option<Link> {
        let to = table_name(&arguments.first()?.as_dictionary()?, self.database)?;
        let parts = match arguments.get(2)?.core() {
            Expr::Tuple(parts) => parts,
            Expr::Call(call) if call.name == "tuple" => &call.arguments,
            key => std::slice::from_ref(key),
        };
        let columns: Vec<_> = parts.iter().map(|it| self.column(it)).collect::<Option<_>>()?;
        let source = columns.first().filter(|first| columns.iter().all(|it| it.0 == first.0))?.0;
        let keys = self.indexed(&to)?.columns.get(..columns.len())?;
        let on = columns.iter().zip(keys).map(|(own, key)| (own.1.into(), key.name.to_string()));
        Some(Link { from: self.all[source].1.clone()?, on: on.collect(), to })
    }
}

fn table_name(name: &Name, database: &str) -> Option<TableName> {
    name.as_table(database).map(|(database, name)| TableName::new(database, name))
}

struct LookUps<'a> {
    sources: &'a Sources<'a>,
    links: &'a mut Vec<Link>,
}

impl Visit for LookUps<'_> {
    fn expr(&mut self, expr: &Expr) {
        match expr {
            // Its names are those of other sources.
            Expr::Subquery(_) | Expr::Exists(_) => return,
            Expr::Call(call) if call.name.starts_with("dictGet") => {
                self.links.extend(self.sources.look_up(&call.arguments));
            }
            _ => {}
        }
        self.walk_expr(expr);
    }
}
