//! Walking a tree, to read it with [`Visit`] or to edit it with [`VisitMut`].
//!
//! Each method goes on to the node's children, unless it is replaced. A replacement goes on by
//! calling the `walk_` method of the same node. The walks name every field and variant, so that
//! one added later cannot be missed.

use super::*;

macro_rules! visitor {
    ($name:ident $(, $mut:tt)?) => {
        pub(crate) trait $name {
            fn query(&mut self, query: &$($mut)? Query) {
                self.walk_query(query);
            }

            fn explain(&mut self, explain: &$($mut)? Explain) {
                self.query(&$($mut)? explain.query);
            }

            fn select(&mut self, select: &$($mut)? Select) {
                self.walk_select(select);
            }

            fn source(&mut self, source: &$($mut)? Source) {
                self.walk_source(source);
            }

            fn expr(&mut self, expr: &$($mut)? Expr) {
                self.walk_expr(expr);
            }

            fn tree(&mut self, tree: &$($mut)? Tree) {
                match &$($mut)? tree.body {
                    Body::Query(query) => self.query(query),
                    Body::Describe(source) => self.source(source),
                    Body::Exists(..) | Body::Definition(..) | Body::Columns(_) | Body::List(_) => {}
                    Body::Unknown => {}
                }
            }

            fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e $($mut)? Expr>) {
                for expr in exprs {
                    self.expr(expr);
                }
            }

            fn walk_query(&mut self, Query { first, rest }: &$($mut)? Query) {
                self.walk_arm(first);
                for (_, arm) in rest {
                    self.walk_arm(arm);
                }
            }

            fn walk_arm(&mut self, arm: &$($mut)? Arm) {
                match arm {
                    Arm::Select(select) => self.select(select),
                    Arm::Brackets(query) => self.query(query),
                    Arm::Explain(explain) => self.explain(explain),
                    Arm::Unknown => {}
                }
            }

            fn walk_select(&mut self, select: &$($mut)? Select) {
                for item in &$($mut)? select.with.items {
                    match item {
                        WithItem::Cte(cte) => self.query(&$($mut)? cte.query),
                        WithItem::Expr(expr) => self.expr(expr),
                    }
                }
                self.walk_from(select);
                self.exprs(&$($mut)? select.items);
                self.walk_clauses(select);
            }

            fn walk_from(&mut self, select: &$($mut)? Select) {
                for item in &$($mut)? select.from {
                    match item {
                        FromItem::Source(Join { on, using, .. }, source) => {
                            self.source(source);
                            self.exprs(on);
                            if let Some(using) = using {
                                self.exprs(using);
                            }
                        }
                        FromItem::ArrayJoin { arrays, .. } => self.exprs(arrays),
                    }
                }
            }

            /// All but WITH, FROM and the list of items.
            fn walk_clauses(&mut self, select: &$($mut)? Select) {
                self.exprs(&$($mut)? select.prewhere);
                self.exprs(&$($mut)? select.filter);
                self.walk_later_clauses(select);
            }

            /// The clauses after WHERE.
            fn walk_later_clauses(&mut self, select: &$($mut)? Select) {
                let Select {
                    with: _, is_distinct: _, items: _, from: _, settings: _, end: _,
                    prewhere: _, filter: _, group, having, windows, qualify, order, interpolate,
                    limit_by, limit,
                } = select;
                self.exprs(&$($mut)? group.keys);
                for set in &$($mut)? group.sets {
                    self.exprs(set);
                }
                self.exprs(having);
                for (_, window) in windows {
                    self.walk_window(window);
                }
                self.exprs(qualify);
                self.walk_order(order);
                if let Some(columns) = interpolate {
                    for (column, value) in columns {
                        self.exprs([column, value]);
                    }
                }
                if let Some((limit, keys)) = limit_by {
                    self.walk_limit(limit);
                    self.exprs(keys);
                }
                self.walk_limit(limit);
            }

            fn walk_limit(&mut self, limit: &$($mut)? Limit) {
                let Limit { count, offset, after, until, has_ties: _, is_after_all: _ } = limit;
                self.exprs([count, offset, after, until].into_iter().flatten());
            }

            fn walk_order(&mut self, order: &$($mut)? [Order]) {
                for Order { key, fill, .. } in order {
                    self.expr(key);
                    if let Some(fill) = fill {
                        for (_, expr) in fill {
                            self.expr(expr);
                        }
                    }
                }
            }

            fn walk_window(&mut self, window: &$($mut)? Window) {
                let Window { parent: _, partition, order, frame } = window;
                self.exprs(partition);
                self.walk_order(order);
                if let Some(Frame { unit: _, start, end }) = frame {
                    for bound in std::iter::once(start).chain(end) {
                        match bound {
                            Bound::Preceding(offset) | Bound::Following(offset) => self.exprs(offset),
                            Bound::CurrentRow => {}
                        }
                    }
                }
            }

            fn walk_source(&mut self, source: &$($mut)? Source) {
                match &$($mut)? source.relation {
                    Relation::Table(_) | Relation::Cte(_) => {}
                    Relation::Function { arguments, .. } => self.exprs(arguments),
                    Relation::Subquery(query) | Relation::View(query) => self.query(query),
                }
            }

            fn walk_expr(&mut self, expr: &$($mut)? Expr) {
                match expr {
                    Expr::Null | Expr::Bool(_) | Expr::Number(_) | Expr::Text(_) => {}
                    Expr::Parameter(..) | Expr::TextCast(..) | Expr::Keyword(_) => {}
                    Expr::Name(_) | Expr::Cte(_) | Expr::Unknown => {}
                    Expr::Brackets(inner)
                    | Expr::Alias(inner, _)
                    | Expr::Lambda(_, inner)
                    | Expr::Not(inner)
                    | Expr::Negate(inner)
                    | Expr::Escape(inner, _)
                    | Expr::Test(inner, _)
                    | Expr::Cast(inner, _)
                    | Expr::Extract(_, inner) => self.expr(inner),
                    Expr::Binary(left, _, right)
                    | Expr::Quantified(left, _, _, right)
                    | Expr::Index(left, right)
                    | Expr::Trim(_, left, right) => {
                        self.expr(left);
                        self.expr(right);
                    }
                    Expr::Tuple(items) | Expr::Array(items) | Expr::Chain(_, items) => {
                        self.exprs(items);
                    }
                    Expr::Between(between) => {
                        let Between { value, low, high, is_negated: _ } = &$($mut)? **between;
                        self.exprs([value, low, high]);
                    }
                    Expr::Case(case) => {
                        let Case { subject, branches, otherwise } = &$($mut)? **case;
                        self.exprs(subject);
                        for (condition, value) in branches {
                            self.exprs([condition, value]);
                        }
                        self.exprs(otherwise);
                    }
                    Expr::Interval(interval) => self.expr(&$($mut)? interval.amount),
                    Expr::Call(call) => self.walk_call(call),
                    Expr::Matcher(matcher) => self.walk_matcher(matcher),
                    Expr::Subquery(query) | Expr::Exists(query) => self.query(query),
                }
            }

            fn walk_call(&mut self, call: &$($mut)? Call) {
                let Call {
                    name: _, is_distinct: _, respects_nulls: _, parameters, arguments, filter, over,
                } = call;
                if let Some(parameters) = parameters {
                    self.exprs(parameters);
                }
                self.exprs(arguments);
                self.exprs(filter);
                if let Some(Over::Window(window)) = over {
                    self.walk_window(window);
                }
            }

            fn walk_matcher(&mut self, matcher: &$($mut)? Matcher) {
                match &$($mut)? matcher.columns {
                    Matched::All | Matched::Pattern(_) | Matched::Like { .. } => {}
                    Matched::Names(names) => self.exprs(names),
                    Matched::FieldsOf(tuple) => self.expr(tuple),
                }
                for transformer in &$($mut)? matcher.transformers {
                    match transformer {
                        Transformer::Apply { function: Applied::Lambda(lambda), .. } => {
                            self.expr(lambda);
                        }
                        Transformer::Apply { function: Applied::Function { parameters, .. }, .. } => {
                            if let Some(parameters) = parameters {
                                self.exprs(parameters);
                            }
                        }
                        Transformer::Replace { replacements, .. } => {
                            for (expr, _) in replacements {
                                self.expr(expr);
                            }
                        }
                        Transformer::Except { .. } | Transformer::ExceptPattern(_) => {}
                    }
                }
            }
        }
    };
}

visitor!(Visit);
visitor!(VisitMut, mut);

impl Expr {
    /// The expressions that are directly beneath this one, outside any subquery.
    pub(crate) fn operands(&self) -> Vec<Self> {
        struct Operands(Vec<Expr>);
        impl Visit for Operands {
            fn query(&mut self, _: &Query) {}

            fn expr(&mut self, expr: &Expr) {
                self.0.push(expr.clone());
            }
        }
        let mut operands = Operands(Vec::new());
        operands.walk_expr(self);
        operands.0
    }

    /// Whether this or any part of it, outside its subqueries, passes `test`.
    pub(crate) fn contains(&self, test: impl Fn(&Self) -> bool) -> bool {
        struct Search<F>(F, bool);
        impl<F: Fn(&Expr) -> bool> Visit for Search<F> {
            fn query(&mut self, _: &Query) {}

            fn expr(&mut self, expr: &Expr) {
                self.1 = self.1 || self.0(expr);
                if !self.1 {
                    self.walk_expr(expr);
                }
            }
        }
        let mut search = Search(test, false);
        search.expr(self);
        search.1
    }
}
