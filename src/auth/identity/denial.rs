//! Why a key or a token gives no caller.

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Denial {
    Missing,
    /// With the reason, which is for the log and not for the caller.
    Invalid(&'static str),
    /// A genuine token that names no scope. `caller` names its subject, for the audit log.
    NoScope {
        caller: String,
    },
    /// A genuine token with no fit value for a claim that its scope needs. `fault` says which.
    BadClaim {
        caller: String,
        fault: String,
    },
    IssuerUnreachable,
    /// A genuine token, in a scope that has no room for another active subject.
    TooManySubjects,
}
