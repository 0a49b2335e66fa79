//! How much memory a tree takes, for whatever remembers one.

use super::{visit::Visit, *};
use crate::{sql::types::Type, store::HeapBytes};

/// A list has room for up to twice its items, and each small allocation is rounded up.
const SLACK: usize = 2;
/// What a short string takes: its header, and the least that an allocator gives.
const STRING_BYTES: usize = size_of::<String>() + 16;

/// An estimate, from the nodes and their strings.
impl HeapBytes for Tree {
    fn heap_bytes(&self) -> usize {
        let mut size = Size { bytes: size_of_val(self.settings.as_slice()) };
        size.tree(self);
        size.bytes * SLACK
    }
}

struct Size {
    bytes: usize,
}

fn of_strings<'a>(strings: impl IntoIterator<Item = &'a String>) -> usize {
    strings.into_iter().map(|text| STRING_BYTES + text.len()).sum()
}

impl Visit for Size {
    fn select(&mut self, select: &Select) {
        self.bytes += size_of::<Select>()
            + size_of_val(select.with.items.as_slice())
            + size_of_val(select.from.as_slice())
            + size_of_val(select.windows.as_slice())
            + size_of_val(select.order.as_slice())
            + size_of_val(select.settings.as_slice());
        for item in &select.with.items {
            if let WithItem::Cte(cte) = item {
                self.bytes += of_strings(cte.columns.iter().chain([&cte.name.name]));
            }
        }
        self.walk_select(select);
    }

    fn source(&mut self, source: &Source) {
        self.bytes += of_strings(source.columns.iter().chain(&source.alias));
        if let Relation::Table(name) | Relation::Function { name, .. } = &source.relation {
            self.bytes += of_strings(&name.0);
        }
        self.walk_source(source);
    }

    fn expr(&mut self, expr: &Expr) {
        self.bytes += size_of::<Expr>();
        self.bytes += match expr {
            Expr::Text(bytes) => bytes.len(),
            Expr::Number(text) | Expr::Alias(_, text) => text.len(),
            Expr::Name(Name(names)) | Expr::Lambda(names, _) => of_strings(names),
            Expr::Call(call) => size_of::<Call>() + call.name.len(),
            Expr::Parameter(text, kind) | Expr::TextCast(text, kind) => text.len() + of_type(kind),
            Expr::Cast(_, kind) => of_type(kind),
            Expr::Matcher(matcher) => {
                size_of::<Matcher>() + size_of_val(matcher.transformers.as_slice())
            }
            _ => 0,
        };
        self.walk_expr(expr);
    }
}

fn of_type(kind: &Type) -> usize {
    kind.to_string().len() * Type::BYTES_PER_CHAR
}
