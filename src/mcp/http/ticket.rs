//! A session's id, which says all that another instance needs to go on with the session.

use rmcp::model::ProtocolVersion;
use sha2::{Digest, Sha256};

use crate::auth::Caller;

/// A key's identity is its digest. With more of that in an id, a log of ids would let someone
/// test guesses at the key. Two callers who share these bytes still share no session.
const IDENTITY_BYTES: usize = 3;
const CHECK_BYTES: usize = 8;

/// What `initialize` settled.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Agreement {
    pub(super) revision: ProtocolVersion,
    pub(super) shows_view: bool,
}

/// The random part, which tells one session from another.
pub(super) fn number_of(id: &str) -> Option<u128> {
    u128::from_str_radix(id.get(..32)?, 16).ok()
}

pub(super) fn bare_id(number: u128) -> String {
    format!("{number:032x}")
}

/// An id grants nothing that `initialize` would not, so it needs no secret of the server's.
pub(super) fn id_of(number: u128, agreement: &Agreement, owner: &Caller) -> String {
    let Agreement { revision, shows_view } = agreement;
    let text = format!("{}.{revision}.{}", bare_id(number), u8::from(*shows_view));
    let check = Sha256::new().chain_update(&owner.identity[..IDENTITY_BYTES]).chain_update(&text);
    format!("{text}.{}", hex::encode(&check.finalize()[..CHECK_BYTES]))
}

/// `None` unless `id` is one that some instance would give to this caller.
pub(super) fn agreement_in(id: &str, caller: &Caller) -> Option<Agreement> {
    let mut parts = id.split('.').skip(1);
    let revision = parts.next()?;
    let revision = ProtocolVersion::KNOWN_VERSIONS.iter().find(|it| it.as_str() == revision)?;
    let agreement = Agreement { revision: revision.clone(), shows_view: parts.next()? == "1" };
    (id_of(number_of(id)?, &agreement, caller) == id).then_some(agreement)
}
