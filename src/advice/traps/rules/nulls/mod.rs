//! Traps where ClickHouse has a type's default, and other databases have NULL.

pub(super) mod frame_edge;
pub(super) mod never_null;
pub(super) mod no_rows;
pub(super) mod subtotals;

use crate::advice::{fix::Edit, traps::resolver::Resolver};

/// A CAST fails on a NULL, so a fix that brings NULLs in needs this edit too.
pub(super) fn let_casts_pass(resolver: &Resolver) -> Option<Edit> {
    resolver.spend(resolver.blocks.sites.len())?;
    let has_cast = resolver.blocks.sites.iter().any(|site| site.subexpr.cast_type().is_some());
    (has_cast && resolver.takes_settings).then_some(Edit::Setting("cast_keep_nullable"))
}
