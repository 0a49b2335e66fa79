//! Who is calling, and what they may see. docs/scopes.md gives the model.

mod caller;
mod identity;
pub(crate) mod rules;
pub(crate) mod scope;
mod scope_file;
pub(crate) mod settings;

pub(crate) use self::{
    caller::{Caller, Permit},
    identity::{Authenticator, Denial, Scopes},
};
