//! What a statement names that could hold rows.

use super::{visit::Visit, *};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Reference {
    Table(Name),
    /// A table function, or a parameterised view.
    Function {
        name: Name,
        arguments: Vec<Expr>,
    },
    /// On the right of an IN, where it may instead be a column or an alias.
    Set(Name),
    /// What `dictGet` or `joinGet` reads. `None` if its name is computed.
    Dictionary(Option<Name>),
}

impl Tree {
    /// In the order of a walk, with repeats, and without CTEs. What is unknown may name more.
    pub(crate) fn references(&self) -> Vec<Reference> {
        let mut found = References(Vec::new());
        if let Body::Exists(_, name) | Body::Definition(_, name) | Body::Columns(name) = &self.body
        {
            found.0.push(Reference::Table(name.clone()));
        }
        found.tree(self);
        found.0
    }

    /// The names in its SETTINGS clauses, at any depth.
    pub(crate) fn setting_names(&self) -> Vec<String> {
        let mut names = SettingNames(Vec::new());
        names.add(&self.settings);
        names.tree(self);
        names.0
    }

    /// Whether an EXPLAIN is only a part of the statement, so that the rest could disguise its plan.
    pub(crate) fn reads_plan(&self) -> bool {
        struct Explains(usize);
        impl Visit for Explains {
            fn explain(&mut self, explain: &Explain) {
                self.0 += 1;
                self.query(&explain.query);
            }
        }
        let mut explains = Explains(0);
        explains.tree(self);
        explains.0 > usize::from(matches!(&self.body, Body::Query(query) if is_explain(query)))
    }
}

pub(super) fn is_explain(query: &Query) -> bool {
    query.rest.is_empty()
        && match &query.first {
            Arm::Brackets(inner) => is_explain(inner),
            first => matches!(first, Arm::Explain(_)),
        }
}

struct SettingNames(Vec<String>);

impl SettingNames {
    fn add(&mut self, settings: &[Setting]) {
        self.0.extend(settings.iter().map(|setting| setting.name.clone()));
    }
}

impl Visit for SettingNames {
    fn select(&mut self, select: &Select) {
        self.add(&select.settings);
        self.walk_select(select);
    }

    fn source(&mut self, source: &Source) {
        if let Relation::Function { settings, .. } = &source.relation {
            self.add(settings);
        }
        self.walk_source(source);
    }
}

struct References(Vec<Reference>);

impl Visit for References {
    fn source(&mut self, source: &Source) {
        match &source.relation {
            Relation::Table(name) => self.0.push(Reference::Table(name.clone())),
            Relation::Function { name, arguments, .. } => {
                let arguments = arguments.iter().map(shallow).collect();
                self.0.push(Reference::Function { name: name.clone(), arguments });
            }
            Relation::Cte(_) | Relation::Subquery(_) | Relation::View(_) => {}
        }
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        for set in expr.sets() {
            if let Expr::Name(name) = set.core() {
                self.0.push(Reference::Set(name.clone()));
            }
        }
        if let Expr::Call(call) = expr
            && reads_dictionary(&call.name)
        {
            self.0
                .push(Reference::Dictionary(call.arguments.first().and_then(Expr::as_dictionary)));
        }
        self.walk_expr(expr);
    }
}

/// A copy of an argument that could name a table, and `Unknown` for any other. Whole copies of
/// nested table functions would take more than linear time.
fn shallow(argument: &Expr) -> Expr {
    let is_leaf = |expr: &Expr| {
        matches!(expr, Expr::Name(_) | Expr::Text(_) | Expr::Number(_) | Expr::Parameter(..))
    };
    match argument.without_brackets() {
        Expr::Call(call) if call.arguments.iter().all(is_leaf) => {
            Expr::call(&call.name, call.arguments.clone())
        }
        leaf if is_leaf(leaf) => leaf.clone(),
        _ => Expr::Unknown,
    }
}
