//! Who is calling: keys and JWTs.

mod authenticator;
mod denial;
mod narrowest;
mod oidc;
mod signing_keys;
mod subjects;

pub(crate) use self::{
    authenticator::{Authenticator, Scopes},
    denial::Denial,
};
