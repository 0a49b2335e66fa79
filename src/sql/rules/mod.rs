//! The read-only rules, which every statement must pass before it runs.

pub(super) mod calls;
pub(super) mod checked;
mod limit;
pub(crate) mod loose_heredoc;
mod outline;
pub(crate) mod path_names;
pub(super) mod read_only;
pub(crate) mod settings;
pub(super) mod strings;
pub(super) mod validated;
