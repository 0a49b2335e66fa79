//! Who is calling, and what they may see. docs/scopes.md gives the model.

mod caller;
mod identity;
pub(crate) mod policy;
mod rules;
mod scope;
mod scope_file;
mod settings;

pub(crate) use self::{
    caller::{Caller, Permit},
    identity::{Authenticator, Denial, Scopes},
};
