//! Aliases that hide a column, and the names that other databases give to an item with no alias.

use super::{
    Fault, Mender,
    changes::shown,
    scope::{Alias, output_name},
    spelling::{in_any_case, is_same},
};
use crate::sql::tree::{Expr, Name, Select};

impl Mender<'_> {
    /// Where the alias could not be meant, its name is that of the column.
    pub(super) fn unhide_column(&mut self, expr: &mut Expr) {
        let (Expr::Name(name), Some(scope)) = (expr, self.scopes.last()) else { return };
        let Some(alias) = name.single().and_then(|name| scope.alias(name)) else { return };
        let is_wrong = match self.fault {
            Fault::MisplacedAggregate | Fault::NotGrouped => {
                alias.is_summary && self.place.is_per_row
            }
            Fault::CyclicAliases => !alias.is_column && self.place.alias.is_some(),
            _ => false,
        };
        if is_wrong
            && self.place.alias.as_ref() != Some(&alias.name)
            && let Some(column) = in_any_case(&alias.name, scope.columns())
        {
            *name = Name::of([column]);
            self.qualify(name, self.scopes.len() - 1);
        }
    }

    /// Puts its source's name before a column of the scope at `scope`.
    pub(super) fn qualify(&mut self, name: &mut Name, scope: usize) {
        let Some((source, _)) = self.scopes[scope].column(name) else { return };
        let column = shown(&Expr::Name(name.clone()));
        name.0.insert(0, self.qualifier(scope, source));
        let qualified = shown(&Expr::Name(name.clone()));
        self.changes.add(format!(
            "The alias `{column}` replaces that column everywhere, so write `{qualified}` for the column."
        ));
    }

    /// PostgreSQL names an item for its function, and a cast for its column.
    pub(super) fn name_calls(&mut self, select: &mut Select) {
        if self.fault != Fault::Name {
            return;
        }
        let implied = |item: &Expr| match item {
            Expr::Call(call) => Some(call.name.to_lowercase()),
            Expr::Cast(value, _) => output_name(value).map(String::from),
            other => output_name(other).map(String::from),
        };
        let names: Vec<_> = select.items.iter().map(implied).collect();
        for (item, name) in select.items.iter_mut().zip(&names) {
            let (Some(name), Some(scope)) = (name, self.scopes.last()) else { continue };
            let is_wanted = match item {
                Expr::Call(_) => {
                    self.used.columns.contains(name) && !scope.columns().any(|it| is_same(it, name))
                }
                Expr::Cast(..) => self.depth > 1 && self.blames(name),
                _ => false,
            };
            if is_wanted && !scope.has_alias(name) && is_once(name, &names) {
                let is_ours = matches!(item, Expr::Cast(..));
                if let Some(scope) = self.scopes.last_mut() {
                    scope.aliases.push(Alias { is_ours, ..Alias::of(name) });
                }
                self.give_name(item, name);
            }
        }
    }

    /// ClickHouse calls `a.x` just `x` only if no other source has an `x`, or `a` is the first of two.
    pub(super) fn name_qualified(&mut self, select: &mut Select) {
        if self.fault != Fault::Name || self.depth == 1 {
            return;
        }
        let names: Vec<_> =
            select.items.iter().map(|it| output_name(it).map(String::from)).collect();
        for item in &mut select.items {
            let (Expr::Name(name), Some(scope)) = (&*item, self.scopes.last()) else { continue };
            let Some((source, _)) = scope.column(name).filter(|_| name.0.len() > 1) else {
                continue;
            };
            let column = name.last().to_owned();
            let is_shared = scope.sources.iter().filter(|it| it.fields.has(&column)).count() > 1;
            if is_shared
                && (source > 0 || scope.sources.len() > 2)
                && !scope.has_alias(&column)
                && is_once(&column, &names)
            {
                self.give_name(item, &column);
            }
        }
    }

    fn give_name(&mut self, item: &mut Expr, name: &str) {
        *item = std::mem::take(item).named(name);
        self.changes.add(format!("ClickHouse needs that name given: `{}`.", shown(item)));
    }
}

fn is_once(name: &str, names: &[Option<String>]) -> bool {
    names.iter().flatten().filter(|other| is_same(other, name)).count() == 1
}
