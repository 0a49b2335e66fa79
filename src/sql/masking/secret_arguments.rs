//! Finds the values in a statement that are a key or a password, or that flow into one.

use std::collections::{HashMap, HashSet};

use crate::sql::{
    lexer::{Lexer, Token, TokenKind},
    quote,
    rules::read_only::is_allowed_table_function,
    tree::{
        Applied, Call, Expr, Operator, Query, Relation, Select, Setting, Source, Transformer, Tree,
        WithItem, visit::Visit,
    },
    vocabulary::{self, listed},
};

/// Parts of the names of functions that take a key: `decrypt`, `HMAC`, `sipHash64Keyed`.
const KEYED_FUNCTIONS: &[&str] = &["crypt", "hmac", "keyed"];
/// These take a mode, a text and then the key.
const KEY_IS_THIRD: &[&str] =
    &["encrypt", "decrypt", "tryDecrypt", "aes_encrypt_mysql", "aes_decrypt_mysql", "HMAC"];
const MODES: &[&str] = &["aes-", "sha", "md", "ripemd", "blake", "sm3"];
/// The named arguments of a table function that say where it reads, and not how it logs in.
#[rustfmt::skip]
const OPEN_ARGUMENTS: &[&str] = &[
    "host", "port", "database", "db", "schema", "table", "user", "username", "url", "format", "structure",
];

/// Whether the function takes a key or a login.
pub(super) fn takes_secret(function: &str) -> bool {
    has_any(function, KEYED_FUNCTIONS)
        || function.eq_ignore_ascii_case("hasColumnInTable")
        || vocabulary::is_table_function(function) && !is_allowed_table_function(function)
}

pub(super) fn is_keyed_built_in(name: &str) -> bool {
    has_any(name, KEYED_FUNCTIONS) && vocabulary::is_function(name)
}

pub(super) fn has_any(word: &str, parts: &[&str]) -> bool {
    let has = |part: &str| {
        word.as_bytes().windows(part.len()).any(|run| run.eq_ignore_ascii_case(part.as_bytes()))
    };
    parts.iter().any(|part| has(part))
}

/// The tree has no positions, so secrets are known by their values.
#[derive(Default)]
pub(super) struct Secrets {
    /// Secret wherever they stand: strings, and whatever an alias carries into a key.
    everywhere: HashSet<String>,
    /// Numbers and names that are secret as arguments, while `LIMIT 1` beside them is not.
    in_calls: HashSet<String>,
    parameters: HashSet<String>,
}

impl Secrets {
    /// `None` if any value of the statement could be a secret.
    pub(in crate::sql) fn of(tree: &Tree) -> Option<Self> {
        let mut flows = Flows::default();
        flows.tree(tree);
        flows.add_settings(&tree.settings);
        let Flows { keys, mut values, lambda_parameters, has_unnamed_flow, .. } = flows;
        if !tree.is_whole() || keys.is_open_ended {
            return None;
        }
        let mut secrets = Self::default();
        let mut pending = vec![(keys, true)];
        while let Some((leaves, is_argument)) = pending.pop() {
            let Leaves { texts, numbers, names, parameters, is_open_ended } = leaves;
            let is_untraced = |name: &String| has_unnamed_flow || lambda_parameters.contains(name);
            if is_open_ended || names.iter().any(is_untraced) {
                return None;
            }
            secrets.everywhere.extend(texts);
            secrets.parameters.extend(parameters);
            let words = if is_argument { &mut secrets.in_calls } else { &mut secrets.everywhere };
            words.extend(numbers);
            for name in names {
                let flow = values.get_mut(&name);
                // A name that nothing defines is a column, or a password that lacks its quotes.
                if flow.as_ref().is_none_or(|flow| !flow.is_alias) {
                    words.insert(name);
                }
                pending.extend(
                    flow.into_iter().flat_map(|it| it.leaves.drain(..)).map(|it| (it, false)),
                );
            }
        }
        Some(secrets)
    }

    pub(in crate::sql) fn has(&self, token: &Token, is_in_call: bool) -> bool {
        let value = quote::unquote(token);
        self.everywhere.contains(&*value) || is_in_call && self.in_calls.contains(&*value)
    }

    pub(super) fn has_parameter(&self, name: &str) -> bool {
        self.parameters.contains(name)
    }
}

/// All that some expressions are made from.
#[derive(Default)]
struct Leaves {
    texts: Vec<String>,
    numbers: Vec<String>,
    names: Vec<String>,
    parameters: Vec<String>,
    /// Whether they take in values that they do not name, as `*` does.
    is_open_ended: bool,
}

impl Visit for Leaves {
    fn source(&mut self, source: &Source) {
        self.is_open_ended |= matches!(source.relation, Relation::Cte(_));
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Text(bytes) => self.texts.push(String::from_utf8_lossy(bytes).into()),
            Expr::Number(text) | Expr::TextCast(text, _) => {
                let values = Lexer::new(text)
                    .filter(|it| matches!(it.kind, TokenKind::Text | TokenKind::Number));
                for token in values {
                    let list = if token.kind == TokenKind::Text {
                        &mut self.texts
                    } else {
                        &mut self.numbers
                    };
                    list.push(quote::unquote(&token).into());
                }
            }
            Expr::Parameter(name, _) => self.parameters.push(name.clone()),
            Expr::Name(name) => self.names.extend(name.0.iter().cloned()),
            Expr::Matcher(_) | Expr::Cte(_) => self.is_open_ended = true,
            // A call may be of a lambda that the statement has named.
            Expr::Call(call) if !vocabulary::is_function(&call.name) => {
                self.names.push(call.name.clone())
            }
            _ => {}
        }
        self.walk_expr(expr);
    }
}

#[derive(Default)]
struct Flow {
    leaves: Vec<Leaves>,
    is_alias: bool,
}

#[derive(Default)]
struct Flows {
    /// What the secret arguments are made from.
    keys: Leaves,
    /// What each name is an alias of, or is compared with.
    values: HashMap<String, Flow>,
    lambda_parameters: HashSet<String>,
    /// Whether a column may get a value by its position, as in a UNION.
    has_unnamed_flow: bool,
    /// How many expressions that are being read already enclose the present one.
    depth: usize,
}

/// Past this, reading each expression again would not take linear time.
const MOST_NESTED_READINGS: usize = 16;

impl Flows {
    fn add_value(&mut self, name: &str, value: &Expr, is_alias: bool) {
        let mut leaves =
            Leaves { is_open_ended: self.depth > MOST_NESTED_READINGS, ..Leaves::default() };
        if !leaves.is_open_ended {
            leaves.expr(value);
        }
        let flow = self.values.entry(name.into()).or_default();
        flow.leaves.push(leaves);
        flow.is_alias |= is_alias;
    }

    fn add_settings(&mut self, settings: &[Setting]) {
        let values = settings.iter().map(|setting| &setting.value);
        self.keys.exprs(values.filter(|value| !matches!(value, Expr::Number(_))));
    }

    fn add_call(&mut self, function: &str, arguments: &[Expr]) {
        if self.depth > MOST_NESTED_READINGS {
            self.keys.is_open_ended = true;
        } else if has_any(function, KEYED_FUNCTIONS) {
            self.keys.exprs(key_arguments(function, arguments));
        } else {
            self.keys.exprs(login_arguments(function, arguments));
        }
    }
}

impl Visit for Flows {
    fn query(&mut self, query: &Query) {
        self.has_unnamed_flow |= !query.rest.is_empty();
        self.walk_query(query);
    }

    fn select(&mut self, select: &Select) {
        let renames =
            |item: &WithItem| matches!(item, WithItem::Cte(cte) if !cte.columns.is_empty());
        self.has_unnamed_flow |= select.with.items.iter().any(renames);
        self.add_settings(&select.settings);
        self.walk_select(select);
    }

    fn source(&mut self, source: &Source) {
        self.has_unnamed_flow |= !source.columns.is_empty();
        if let Relation::Function { name, arguments, settings } = &source.relation {
            self.add_settings(settings);
            if name.single().is_some_and(is_allowed_table_function) {
                self.has_unnamed_flow |= has_any(name.last(), &["values", "format", "fuzz"]);
            } else {
                self.add_call(name.single().unwrap_or_default(), arguments);
            }
        }
        self.depth += 1;
        self.walk_source(source);
        self.depth -= 1;
    }

    fn expr(&mut self, expr: &Expr) {
        let mut is_read = true;
        match expr {
            Expr::Alias(value, name) => self.add_value(name, value, true),
            Expr::Binary(left, Operator::Equal | Operator::In { .. }, right) => {
                for (name, value) in [(left, right), (right, left)] {
                    if let Expr::Name(name) = name.core() {
                        self.add_value(name.last(), value, false);
                    }
                }
            }
            Expr::Call(call) if takes_secret(&call.name) => {
                let Call { name, arguments, parameters, .. } = &**call;
                self.keys.is_open_ended |= parameters.is_some();
                self.add_call(name, arguments);
            }
            other => {
                is_read = false;
                self.note(other);
            }
        }
        self.depth += usize::from(is_read);
        self.walk_expr(expr);
        self.depth -= usize::from(is_read);
    }
}

impl Flows {
    /// Notes the ways in which a value can reach a key with no alias to follow.
    fn note(&mut self, expr: &Expr) {
        match expr {
            Expr::Lambda(names, _) => self.lambda_parameters.extend(names.iter().cloned()),
            Expr::Call(call) => {
                self.has_unnamed_flow |= listed(&["lambda", "untuple"], &call.name);
                // As in `arrayMap(decrypt, modes, texts, keys)`.
                self.keys.is_open_ended |= call.arguments.iter().rev().skip(1).any(|argument| {
                    matches!(argument.core(), Expr::Name(name) if is_keyed_built_in(name.last()))
                });
            }
            Expr::Matcher(matcher) => {
                for transformer in &matcher.transformers {
                    self.has_unnamed_flow |= matches!(transformer, Transformer::Replace { .. });
                    if let Transformer::Apply { function: Applied::Function { name, .. }, .. } =
                        transformer
                    {
                        self.keys.is_open_ended |= takes_secret(name);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Unless the call has just the shape that is expected, any argument may be the key.
fn key_arguments<'a>(function: &str, arguments: &'a [Expr]) -> &'a [Expr] {
    let is_mode = |mode: &Expr| match mode {
        Expr::Text(mode) => {
            MODES.iter().any(|it| mode.to_ascii_lowercase().starts_with(it.as_bytes()))
        }
        _ => false,
    };
    let is_constant = |expr: &Expr| matches!(expr.core(), Expr::Text(_) | Expr::Parameter(..));
    match arguments {
        [mode, text, key, ..] if listed(KEY_IS_THIRD, function) && is_mode(mode) => {
            // Other libraries take the key before the text, so the two may have been swapped.
            let may_be_swapped = is_constant(text) && matches!(key.core(), Expr::Name(_));
            &arguments[if may_be_swapped { 1 } else { 2 }..]
        }
        [key, _, ..]
            if is_keyed_built_in(function)
                && has_any(function, &["keyed"])
                && matches!(key.core(), Expr::Tuple(_)) =>
        {
            &arguments[..1]
        }
        _ => arguments,
    }
}

/// All the arguments of a table function but the plain ones that say where it reads.
fn login_arguments<'a>(function: &str, arguments: &'a [Expr]) -> impl Iterator<Item = &'a Expr> {
    let open = match (function.to_ascii_lowercase().as_str(), arguments.len()) {
        ("mysql" | "postgresql", 5..) | ("remote" | "remotesecure", 5..) => 4,
        ("remote" | "remotesecure", _) => 2,
        ("url", _) => 3,
        ("mysql" | "postgresql" | "s3" | "gcs" | "hdfs" | "file", _) => 1,
        _ => 0,
    };
    // After `remote('host', db.table`, the fourth argument is already the password.
    let names_table = |table: &Expr| match table {
        Expr::Text(name) => name.contains(&b'.'),
        Expr::Name(name) => name.single().is_none(),
        _ => true,
    };
    let open = if has_any(function, &["remote"]) && arguments.get(1).is_some_and(names_table) {
        2
    } else {
        open
    };
    let is_named = |argument: &Expr| matches!(argument, Expr::Binary(_, Operator::Equal, _));
    // The first may be an alias of a URL, unless it is a named collection that the rest add to.
    let is_collection = arguments.len() > 1 && arguments[1..].iter().all(is_named);
    let is_plain = move |index: usize, value: &Expr| match value {
        // The log masks the login of a URL, which it can find only after a scheme.
        Expr::Text(text) => !text.contains(&b'@') || text.windows(3).any(|it| it == b"://"),
        Expr::Number(_) => true,
        Expr::Name(_) => index > 0 || is_collection,
        _ => false,
    };
    arguments.iter().enumerate().filter_map(move |(index, argument)| match argument {
        Expr::Binary(name, Operator::Equal, value) if matches!(**name, Expr::Name(_)) => {
            let is_open =
                matches!(&**name, Expr::Name(name) if listed(OPEN_ARGUMENTS, name.last()));
            (!is_open || !matches!(**value, Expr::Text(_) | Expr::Number(_))).then_some(&**value)
        }
        _ => (index >= open || !is_plain(index, argument)).then_some(argument),
    })
}
