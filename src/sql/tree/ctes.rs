//! Tells which names of tables mean a CTE.

use std::collections::{HashMap, HashSet};

use super::{visit::VisitMut, *};

impl Tree {
    /// Marks each use of a CTE. From ClickHouse 25.9, a first arm `lends_from_brackets` its CTEs to
    /// the later arms, as one with no brackets always has.
    pub(crate) fn find_ctes(&mut self, lends_from_brackets: bool) {
        Finder { lends_from_brackets, ..Finder::default() }.tree(self);
    }

    /// ClickHouse ignores a CTE that nothing reads, whatever that names.
    pub(crate) fn drop_unused_ctes(&mut self) {
        let mut uses = Uses::default();
        uses.tree(self);
        let mut used = HashSet::new();
        let mut pending = vec![None];
        while let Some(user) = pending.pop() {
            let found = uses.by_user.remove(&user).into_iter().flatten();
            pending.extend(found.filter(|number| used.insert(*number)).map(Some));
        }
        Keep(used).tree(self);
    }
}

fn ctes(with: &mut With) -> impl DoubleEndedIterator<Item = &mut Cte> {
    with.items.iter_mut().filter_map(|item| match item {
        WithItem::Cte(cte) => Some(cte),
        WithItem::Expr(_) => None,
    })
}

#[derive(Default)]
struct Finder {
    lends_from_brackets: bool,
    /// For each name, the CTEs that are in force, the innermost last.
    in_force: HashMap<String, Vec<usize>>,
    /// By each CTE's number.
    states: Vec<State>,
}

#[derive(Default, Clone, Copy)]
struct State {
    /// The number of the first CTE in the same WITH.
    list: usize,
    is_recursive: bool,
    /// For the first CTE of a WITH, the one of that WITH whose body is being read.
    open: Option<usize>,
    is_used_by_later: bool,
    uses_earlier: bool,
}

impl Finder {
    fn enter(&mut self, names: &[CteName]) {
        for cte in names {
            self.in_force.entry(cte.name.clone()).or_default().push(cte.number);
        }
    }

    fn leave(&mut self, names: &[CteName]) {
        for cte in names {
            self.in_force.get_mut(&cte.name).and_then(Vec::pop);
        }
    }

    /// The open CTE that is in the same WITH as `number`.
    fn open_beside(&self, number: usize) -> Option<usize> {
        self.states[self.states[number].list].open
    }

    /// In its own body a CTE's name means the table, and so does a later CTE's that reads it.
    fn is_usable(&self, number: usize) -> bool {
        let state = self.states[number];
        let would_cycle = |user: usize| {
            user == number
                || user < number && state.uses_earlier && self.states[user].is_used_by_later
        };
        state.is_recursive || !self.open_beside(number).is_some_and(would_cycle)
    }

    fn find(&mut self, name: &str) -> Option<CteName> {
        let number = *self.in_force.get(name)?.iter().rfind(|it| self.is_usable(**it))?;
        if let Some(user) = self.open_beside(number).filter(|user| *user > number) {
            self.states[user].uses_earlier = true;
            self.states[number].is_used_by_later = true;
        }
        Some(CteName { name: name.into(), number })
    }
}

/// Of two CTEs with one name, which ClickHouse refuses, it gives only the last.
fn names(with: &With) -> Vec<CteName> {
    let mut seen = HashSet::new();
    let names = with.items.iter().rev().filter_map(|item| match item {
        WithItem::Cte(cte) => seen.insert(&cte.name.name).then(|| cte.name.clone()),
        WithItem::Expr(_) => None,
    });
    names.collect()
}

impl VisitMut for Finder {
    fn query(&mut self, query: &mut Query) {
        self.walk_arm(&mut query.first);
        let lender = match &query.first {
            _ if query.rest.is_empty() => None,
            Arm::Select(select) => Some(&**select),
            Arm::Brackets(inner) if self.lends_from_brackets => inner.only_select(),
            _ => None,
        };
        let lent = lender.map(|select| names(&select.with)).unwrap_or_default();
        self.enter(&lent);
        query.rest.iter_mut().for_each(|(_, arm)| self.walk_arm(arm));
        self.leave(&lent);
    }

    fn select(&mut self, select: &mut Select) {
        // To ClickHouse a copy is the same CTE, and so the original's body cannot read it.
        let mut input =
            (select.with.is_copy && !select.from.is_empty()).then(|| select.from.remove(0));
        if let Some(FromItem::Source(_, source)) = &mut input {
            self.source(source);
        }
        let list = self.states.len();
        let is_recursive = select.with.is_recursive;
        for cte in ctes(&mut select.with) {
            cte.name.number = self.states.len();
            self.states.push(State { list, is_recursive, ..State::default() });
        }
        let own = names(&select.with);
        self.enter(&own);
        // The last comes first, so that what the later ones read is known when an earlier one names them.
        for cte in ctes(&mut select.with).rev() {
            self.states[list].open = Some(cte.name.number);
            self.query(&mut cte.query);
            self.states[list].open = None;
        }
        for item in &mut select.with.items {
            if let WithItem::Expr(expr) = item {
                self.expr(expr);
            }
        }
        self.walk_from(select);
        self.exprs(&mut select.items);
        self.walk_clauses(select);
        self.leave(&own);
        select.from.splice(..0, input);
    }

    fn source(&mut self, source: &mut Source) {
        let name = match &source.relation {
            Relation::Table(name) => name.single(),
            Relation::Cte(cte) => Some(&*cte.name),
            _ => return self.walk_source(source),
        };
        if let Some(cte) = name.and_then(|name| self.find(name)) {
            source.relation = Relation::Cte(cte);
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        for set in expr.sets_mut().iter_mut().map(Expr::core_mut) {
            let name = match &set {
                Expr::Name(name) => name.single(),
                Expr::Cte(cte) => Some(&*cte.name),
                _ => None,
            };
            if let Some(cte) = name.and_then(|name| self.find(name)) {
                *set = Expr::Cte(cte);
            }
        }
        self.walk_expr(expr);
    }
}

#[derive(Default)]
struct Uses {
    /// The CTEs that each CTE reads. `None` stands for the rest of the statement.
    by_user: HashMap<Option<usize>, Vec<usize>>,
    user: Option<usize>,
}

impl VisitMut for Uses {
    fn select(&mut self, select: &mut Select) {
        let outer = self.user;
        for item in &mut select.with.items {
            match item {
                WithItem::Cte(cte) => {
                    self.user = Some(cte.name.number);
                    self.query(&mut cte.query);
                    self.user = outer;
                }
                WithItem::Expr(expr) => self.expr(expr),
            }
        }
        self.walk_from(select);
        self.exprs(&mut select.items);
        self.walk_clauses(select);
    }

    fn source(&mut self, source: &mut Source) {
        if let Relation::Cte(cte) = &source.relation {
            self.by_user.entry(self.user).or_default().push(cte.number);
        }
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &mut Expr) {
        if let Expr::Cte(cte) = expr {
            self.by_user.entry(self.user).or_default().push(cte.number);
        }
        self.walk_expr(expr);
    }
}

/// Keeps the CTEs with these numbers.
struct Keep(HashSet<usize>);

impl VisitMut for Keep {
    fn select(&mut self, select: &mut Select) {
        select.with.items.retain(|item| match item {
            WithItem::Cte(cte) => self.0.contains(&cte.name.number),
            WithItem::Expr(_) => true,
        });
        self.walk_select(select);
    }
}
