//! Names of columns in the wrong case or with a slip, and texts in double quotes.

use super::{
    Fault, Mender,
    scope::Scope,
    spelling::{but_for_a_slip, in_any_case, is_same},
};
use crate::sql::{
    quote::is_plain_word,
    tree::{Chain, Expr, Name, Operator},
};

impl Mender<'_> {
    pub(super) fn mend_name(&mut self, expr: &mut Expr) {
        match expr {
            _ if self.fault != Fault::Name => {}
            Expr::Name(name) if self.afford_look_up() => match name.0.as_mut_slice() {
                [_] => self.mend_bare(name),
                [first, second, ..] => {
                    // The first part may also be a column, whose field the second is.
                    if let Some((scope, source)) = self.mend_qualifier(first) {
                        self.mend_column_of(scope, source, second);
                    }
                }
                [] => {}
            },
            Expr::Matcher(matcher) => {
                if let Some(Name(parts)) = &mut matcher.qualifier
                    && let [qualifier] = parts.as_mut_slice()
                {
                    self.mend_qualifier(qualifier);
                }
            }
            _ => {}
        }
    }

    fn afford_look_up(&self) -> bool {
        let names = self.scopes.iter().map(|scope| scope.columns().count() + scope.aliases.len());
        self.schema.spend(names.sum()).is_some()
    }

    fn respell(&mut self, name: &mut String, meant: String) {
        if *name != meant {
            self.changes.respell(name, &meant);
            *name = meant;
        }
    }

    /// An alias is not known in its own definition.
    fn aliases<'s>(&'s self, scope: &'s Scope) -> impl Iterator<Item = &'s String> {
        let names = scope.aliases.iter().map(|alias| &alias.name);
        names.filter(|name| Some(*name) != self.place.alias.as_ref())
    }

    fn mend_bare(&mut self, name: &mut Name) {
        let written = name.last().to_owned();
        let mut found = None;
        for (at, scope) in self.scopes.iter().enumerate().rev() {
            let is_alias = self.aliases(scope).any(|alias| *alias == written);
            if is_alias && scope.alias(&written).is_some_and(|alias| !alias.is_ours) {
                return;
            } else if scope.columns().any(|column| is_same(column, &written)) {
                let Some(column) = in_any_case(&written, scope.columns()) else { return };
                found = Some((Some(at), column));
                break;
            } else if let Some(alias) = in_any_case(&written, self.aliases(scope))
                && (scope.is_complete() || self.blames(&written))
            {
                found = Some((None, alias));
                break;
            } else if !scope.is_complete() {
                return;
            }
        }
        let slip = || {
            let known = self.scopes.iter().flat_map(|it| it.columns().chain(self.aliases(it)));
            let meant = but_for_a_slip(&written, known)?;
            let scope = self.scopes.iter().rposition(|it| it.columns().any(|it| it == meant));
            // In double quotes, it may as well be a text.
            (!self.quoted.contains(&written)).then_some((scope, meant))
        };
        let Some((scope, meant)) = found.or_else(slip) else { return };
        // Written bare, the column's name would mean the alias.
        let is_hidden = self.scopes.last().is_some_and(|scope| {
            self.aliases(scope).any(|alias| alias == meant)
                && scope.alias(meant).is_some_and(|alias| !alias.is_column)
        });
        let meant = meant.to_owned();
        self.respell(&mut name.0[0], meant);
        if let Some(scope) = scope.filter(|_| is_hidden) {
            self.qualify(name, scope);
        }
    }

    /// Gives the places of the scope and the source that it means.
    fn mend_qualifier(&mut self, written: &mut String) -> Option<(usize, usize)> {
        let is_column = |scope: &Scope| {
            let is_root = |column: &String| column.split('.').next() == Some(written);
            scope.columns().any(is_root) || scope.alias(written).is_some()
        };
        let qualifiers =
            || self.scopes.iter().flat_map(|it| &it.sources).flat_map(|it| &it.qualifiers);
        let innermost = self.scopes.iter().rev().find_map(|scope| {
            in_any_case(written, scope.sources.iter().flat_map(|it| &it.qualifiers))
        });
        let meant = innermost.or_else(|| but_for_a_slip(written, qualifiers()))?.to_owned();
        if meant != *written && self.scopes.iter().any(is_column) {
            return None;
        }
        self.respell(written, meant);
        self.scopes.iter().enumerate().rev().find_map(|(at, scope)| {
            let own = scope.sources.iter().position(|it| it.qualifiers.first() == Some(written));
            let any = || scope.sources.iter().position(|it| it.qualifiers.contains(written));
            Some((at, own.or_else(any)?))
        })
    }

    fn mend_column_of(&mut self, scope: usize, source: usize, written: &mut String) {
        let fields = &self.scopes[scope].sources[source].fields;
        let slip = || but_for_a_slip(written, fields.names()).filter(|_| fields.is_complete);
        if let Some(meant) = in_any_case(written, fields.names()).or_else(slip) {
            self.respell(written, meant.to_owned());
        }
    }

    /// Whether a key of ORDER BY is an alias, which there comes before a column of its name.
    pub(super) fn names_output(&mut self, key: &mut Expr) -> bool {
        let (Expr::Name(Name(parts)), Some(scope)) = (key, self.scopes.last()) else {
            return false;
        };
        let [written] = parts.as_mut_slice() else { return false };
        let Some(alias) = in_any_case(written, self.aliases(scope)) else { return false };
        if matches!(self.fault, Fault::Name | Fault::NotGrouped) {
            self.respell(written, alias.to_owned());
        }
        true
    }

    /// SQLite and MySQL take a name in double quotes for a text, if there is no such column.
    pub(super) fn mend_quoted_text(&mut self, expr: &mut Expr) {
        if self.fault != Fault::Name || self.quoted.is_empty() {
            return;
        }
        // A comparison of two constants would be no query that anyone meant.
        let is_subject = |it: &Expr| {
            !matches!(it, Expr::Text(_) | Expr::Number(_)) && self.quoted_text(it).is_none()
        };
        let is_no_word = |it: &&mut Expr| matches!(it, Expr::Name(it) if !is_plain_word(it.last()));
        let values: Vec<&mut Expr> = match expr {
            Expr::Binary(left, operator, right) if compares(*operator) && is_subject(left) => {
                match &mut **right {
                    Expr::Tuple(items) => items.iter_mut().collect(),
                    other => vec![other.core_mut()],
                }
            }
            Expr::Between(between) if is_subject(&between.value) => {
                vec![&mut between.low, &mut between.high]
            }
            Expr::Case(case) => {
                let has_subject = case.subject.is_some();
                let branches = case.branches.iter_mut();
                let values = branches
                    .flat_map(|(when, then)| has_subject.then_some(when).into_iter().chain([then]));
                values.chain(&mut case.otherwise).collect()
            }
            Expr::Chain(Chain::Concat, parts) => parts.iter_mut().filter(is_no_word).collect(),
            Expr::Call(call) if call.arguments.len() > 1 => {
                let is_sign = |it: &&mut Expr| matches!(it, Expr::Name(it) if !it.last().starts_with(char::is_alphanumeric));
                call.arguments.iter_mut().filter(is_sign).collect()
            }
            _ => return,
        };
        for value in values {
            if let Some(text) = self.quoted_text(value) {
                *value = text;
                self.changes.add("Text goes in 'single quotes', as double quotes make a name.");
            }
        }
    }

    fn quoted_text(&self, expr: &Expr) -> Option<Expr> {
        let Expr::Name(name) = expr else { return None };
        let text = name.single().filter(|it| self.quoted.contains(*it) && self.afford_look_up())?;
        let known = || self.scopes.iter().flat_map(|it| it.columns().chain(self.aliases(it)));
        let may_be_name = known().any(|name| is_same(name, text))
            || but_for_a_slip(text, known()).is_some()
            || !self.scopes.iter().all(Scope::is_complete);
        (!may_be_name).then(|| Expr::text(text))
    }
}

fn compares(operator: Operator) -> bool {
    use Operator::*;
    !matches!(operator, Plus | Minus | Multiply | Divide | Modulo | IntegerDivide)
}
