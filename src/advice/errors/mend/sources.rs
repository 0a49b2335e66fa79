//! What FROM may not hold, or lacks.

use super::{Fault, Mender};
use crate::sql::{
    tree::{Expr, FromItem, Name, Relation, Select, Source},
    vocabulary::listed,
};

impl Mender<'_> {
    pub(super) fn mend_sources(&mut self, select: &mut Select) {
        if self.fault == Fault::Prewhere && select.prewhere.is_some() {
            select.move_prewhere_to_where();
            self.changes.add("Use WHERE in place of PREWHERE.");
        }
        for item in &mut select.from {
            let FromItem::Source(join, source) = item else { continue };
            match (self.fault, &source.relation) {
                // If it does use another source's columns, it then fails.
                (Fault::Syntax, _) if join.is_lateral => {
                    join.is_lateral = false;
                    self.changes.add("There is no LATERAL, which is needless unless the subquery uses another table's columns.");
                }
                (Fault::Final, Relation::Table(name))
                    if source.is_final
                        && self.schema.tables.get(name).is_some_and(|it| !it.may_be_final) =>
                {
                    source.is_final = false;
                    self.changes.add("Remove FINAL: that table keeps no versions of a row.");
                }
                (Fault::Name, _) => self.name_series(source),
                _ => {}
            }
        }
    }

    /// In PostgreSQL, the alias of `generate_series` is that of its column too.
    fn name_series(&mut self, source: &mut Source) {
        if let Relation::Function { name, .. } = &source.relation
            && listed(&["generate_series"], name.last())
            && let Some(alias) = &source.alias
            && source.columns.is_empty()
            && self.used.columns.contains(&alias.to_lowercase())
        {
            let column = Expr::Name(Name::of(["generate_series"])).named(alias);
            let select = Select::of(vec![column], source.relation.clone().into());
            source.relation = Relation::Subquery(Box::new(select.into()));
            self.changes.add("The column of generate_series() is called `generate_series`.");
        }
    }

    /// The name of a source, which is made up if it has none.
    pub(super) fn qualifier(&mut self, scope: usize, source: usize) -> String {
        let qualifiers = &mut self.scopes[scope].sources[source].qualifiers;
        if qualifiers.is_empty() {
            let mut names = (1..).map(|number: usize| format!("t{number}"));
            qualifiers.extend(names.find(|name| self.used.all.insert(name.clone())));
        }
        qualifiers.first().cloned().unwrap_or_default()
    }

    /// Gives each source the alias that it lacks, or that was made up for it.
    pub(super) fn name_sources(&mut self, select: &mut Select) {
        let scope = self.scopes.len() - 1;
        let needs_aliases = self.fault == Fault::MissingAlias && select.from.len() > 1;
        for (at, source) in select.sources_mut().enumerate() {
            let is_named = matches!(source.relation, Relation::Table(_) | Relation::Cte(_));
            if is_named || source.alias.is_some() {
                continue;
            } else if needs_aliases {
                self.scopes[scope].sources[at].qualifiers.clear();
                self.qualifier(scope, at);
                self.changes.add("Give each subquery and table function in a join an alias.");
            }
            let given = self.scopes[scope].sources[at].qualifiers.first();
            source.alias = given.filter(|it| Some(it.as_str()) != source.own_name()).cloned();
        }
    }
}
