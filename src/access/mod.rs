//! Who is calling, and what they may see. docs/security.md gives the model.

mod authenticator;
mod caller;
mod columns;
mod guard;
mod metadata;
mod oidc;
mod scope;
mod scope_file;
mod sight;
mod syntax_tree;
mod veil;

pub(crate) use self::{
    authenticator::{Authenticator, Denial},
    caller::{Caller, Permit},
    guard::{Verdict, review},
    sight::Sight,
    veil::{Veil, redact},
};
