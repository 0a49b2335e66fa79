//! Changes to the nodes of a statement's tree, which any number of checks can make together.

use std::{collections::HashMap, sync::Arc};

use crate::sql::{
    Request,
    tree::{
        Arm, Body, Expr, Query, Select, Setting, Source,
        visit::{Visit, VisitMut},
    },
};

type Change<T> = Arc<dyn Fn(&mut T) + Send + Sync>;

/// A change to one node of a request's own tree, which is known by its address. It is given a copy
/// of the node whose parts have been changed already, so it should move those and not replace them.
#[derive(Clone)]
pub(in crate::advice) enum Edit {
    Expr(usize, Change<Expr>),
    Source(usize, Change<Source>),
    Select(usize, Change<Select>),
    Query(usize, Change<Query>),
    /// Turns a setting on for the whole statement.
    Setting(&'static str),
}

fn address<T>(node: &T) -> usize {
    std::ptr::from_ref(node).addr()
}

impl Edit {
    pub(in crate::advice) fn expr(
        expr: &Expr,
        change: impl Fn(&mut Expr) + Send + Sync + 'static,
    ) -> Self {
        Self::Expr(address(expr), Arc::new(change))
    }

    /// Makes `expr` the argument of `function`.
    pub(in crate::advice) fn wrap(expr: &Expr, function: &'static str) -> Self {
        Self::expr(expr, move |expr| *expr = Expr::call(function, vec![std::mem::take(expr)]))
    }

    /// Makes `call` one of `function`, with the same arguments.
    pub(in crate::advice) fn rename(call: &Expr, function: String) -> Self {
        Self::expr(call, move |expr| {
            if let Expr::Call(call) = expr {
                call.name.clone_from(&function);
            }
        })
    }

    pub(in crate::advice) fn source(
        source: &Source,
        change: impl Fn(&mut Source) + Send + Sync + 'static,
    ) -> Self {
        Self::Source(address(source), Arc::new(change))
    }

    pub(in crate::advice) fn select(
        select: &Select,
        change: impl Fn(&mut Select) + Send + Sync + 'static,
    ) -> Self {
        Self::Select(address(select), Arc::new(change))
    }

    pub(in crate::advice) fn query(
        query: &Query,
        change: impl Fn(&mut Query) + Send + Sync + 'static,
    ) -> Self {
        Self::Query(address(query), Arc::new(change))
    }

    fn node(&self) -> Option<Node> {
        match self {
            Self::Expr(at, _) => Some(Node::Expr(*at)),
            Self::Source(at, _) => Some(Node::Source(*at)),
            Self::Select(at, _) => Some(Node::Select(*at)),
            Self::Query(at, _) => Some(Node::Query(*at)),
            Self::Setting(_) => None,
        }
    }
}

/// The request's SQL with `edits` made. `None` if they change nothing, or it cannot be printed.
pub(in crate::advice) fn corrected<'a>(
    request: &Request,
    edits: impl IntoIterator<Item = &'a Edit>,
) -> Option<String> {
    let written = request.tree();
    let mut nodes = Nodes::default();
    nodes.tree(written);
    let mut editor = Editor { nodes: nodes.0.into_iter(), edits: HashMap::new() };
    let mut settings = Vec::new();
    for edit in edits {
        match (edit, edit.node()) {
            (Edit::Setting(name), _) => settings.push(*name),
            (_, node) => editor.edits.entry(node?).or_default().push(edit),
        }
    }
    let mut tree = written.clone();
    editor.tree(&mut tree);
    if let Body::Query(query) = &mut tree.body {
        settings.iter().for_each(|name| turn_on(query, name));
    }
    (tree != *written).then(|| tree.print_like(&request.sql))?
}

/// The settings of a query's last SELECT hold for all of it, unless that SELECT is in brackets.
fn turn_on(query: &mut Query, name: &str) {
    let arms = std::iter::once(&mut query.first).chain(query.rest.iter_mut().map(|(_, arm)| arm));
    for (from_end, arm) in arms.rev().enumerate() {
        match arm {
            Arm::Select(select) => {
                select.settings.retain(|setting| setting.name != name);
                select.settings.push(Setting { name: name.into(), value: Expr::number(1) });
                if from_end == 0 {
                    return;
                }
            }
            Arm::Brackets(inner) => turn_on(inner, name),
            Arm::Explain(_) | Arm::Unknown => {}
        }
    }
}

/// A node can have the address of its first part, so its kind is needed too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Expr(usize),
    Source(usize),
    Select(usize),
    Query(usize),
}

/// The nodes of the written tree, each after its parts.
#[derive(Default)]
struct Nodes(Vec<Node>);

impl Visit for Nodes {
    fn query(&mut self, query: &Query) {
        self.walk_query(query);
        self.0.push(Node::Query(address(query)));
    }

    fn select(&mut self, select: &Select) {
        self.walk_select(select);
        self.0.push(Node::Select(address(select)));
    }

    fn source(&mut self, source: &Source) {
        self.walk_source(source);
        self.0.push(Node::Source(address(source)));
    }

    fn expr(&mut self, expr: &Expr) {
        self.walk_expr(expr);
        self.0.push(Node::Expr(address(expr)));
    }
}

/// Walks a copy in the same order as [`Nodes`], and so knows which written node each one is.
struct Editor<'a> {
    nodes: std::vec::IntoIter<Node>,
    edits: HashMap<Node, Vec<&'a Edit>>,
}

impl<'a> Editor<'a> {
    fn next_edits(&mut self) -> Vec<&'a Edit> {
        self.nodes.next().and_then(|node| self.edits.remove(&node)).unwrap_or_default()
    }
}

impl VisitMut for Editor<'_> {
    fn query(&mut self, query: &mut Query) {
        self.walk_query(query);
        for edit in self.next_edits() {
            if let Edit::Query(_, change) = edit {
                change(query);
            }
        }
    }

    fn select(&mut self, select: &mut Select) {
        self.walk_select(select);
        for edit in self.next_edits() {
            if let Edit::Select(_, change) = edit {
                change(select);
            }
        }
    }

    fn source(&mut self, source: &mut Source) {
        self.walk_source(source);
        for edit in self.next_edits() {
            if let Edit::Source(_, change) = edit {
                change(source);
            }
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        self.walk_expr(expr);
        for edit in self.next_edits() {
            if let Edit::Expr(_, change) = edit {
                change(expr);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_of_a_node_and_of_its_parts_are_all_made() {
        let request = Request::plain("SELECT a / b, a / b FROM t".into()).unwrap();
        let select = request.tree().select_query().unwrap().only_select().unwrap();
        let Expr::Binary(dividend, ..) = &select.items[1] else { panic!() };
        let edits = [
            Edit::wrap(&select.items[1], "round"),
            Edit::wrap(dividend, "toFloat64"),
            Edit::source(select.sources().next().unwrap(), |source| source.is_final = true),
            Edit::Setting("join_use_nulls"),
            Edit::Setting("join_use_nulls"),
        ];
        assert_eq!(
            corrected(&request, &edits).unwrap(),
            "SELECT a / b, round(toFloat64(a) / b) FROM t FINAL SETTINGS join_use_nulls = 1"
        );
        assert_eq!(corrected(&request, []), None);
    }

    #[test]
    fn a_setting_reaches_every_arm() {
        let fixed = |sql: &str| {
            corrected(&Request::plain(sql.into()).unwrap(), [&Edit::Setting("x_y")]).unwrap()
        };
        assert_eq!(
            fixed("SELECT 1 UNION ALL SELECT 2"),
            "SELECT 1 UNION ALL SELECT 2 SETTINGS x_y = 1"
        );
        assert_eq!(
            fixed("SELECT 1 UNION ALL (SELECT 2)"),
            "SELECT 1 SETTINGS x_y = 1 UNION ALL (SELECT 2 SETTINGS x_y = 1)"
        );
    }
}
