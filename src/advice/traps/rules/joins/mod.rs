//! The traps of joins.

pub(super) mod any_join;
pub(super) mod dropped_rows;
mod links;
pub(in crate::advice::traps) mod local_tables;
mod made_up;
mod nullable_sides;
pub(super) mod other_key;
pub(super) mod repeated_rows;
pub(super) mod unmatched_rows;

use crate::{
    advice::{
        fix::Edit,
        traps::blocks::{Block, BlockSource},
    },
    sql::tree::{FromItem, Join},
    text::{QUOTED_CHARS, clip},
};

/// A source as a note names it.
fn shown(source: &BlockSource) -> String {
    match source.written.qualifier() {
        Some(name) => format!("`{}`", clip(name, QUOTED_CHARS)),
        None => "the subquery".into(),
    }
}

/// A change to the join that adds one of the block's sources.
fn edit_join(block: &Block, source: usize, change: fn(&mut Join)) -> Option<Edit> {
    Some(Edit::select(block.written?, move |select| {
        let joins = select.from.iter_mut().filter_map(|item| match item {
            FromItem::Source(join, _) => Some(join),
            FromItem::ArrayJoin { .. } => None,
        });
        joins.skip(source).take(1).for_each(change);
    }))
}
