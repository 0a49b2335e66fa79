//! Keeps the engine away from the user's files, by Linux's Landlock.
//!
//! Grants are not enough: in clickhouse-local, the function `file()` reads any path for any account.

use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};

/// The first version that covers truncating a file and opening a connection.
const RIGHTS: ABI = ABI::V4;

/// What ClickHouse reads to learn the machine's size and its own use of it. The whole of
/// `/proc/self` would include our environment, which may hold passwords.
#[rustfmt::skip]
const READABLE: &[&str] = &[
    "/dev/null", "/dev/urandom", "/proc/cpuinfo", "/proc/meminfo", "/proc/self/cgroup",
    "/proc/self/maps", "/proc/self/stat", "/proc/self/statm", "/sys/devices/system", "/sys/fs/cgroup",
];

/// Binds this thread, and those that it starts from now on. An older kernel enforces what it can.
pub(super) fn to_folder(folder: &Path, library: &Path) -> Result<(), RulesetError> {
    let readable = READABLE.iter().map(Path::new).chain([library]);
    Ruleset::default()
        .handle_access(AccessFs::from_all(RIGHTS))?
        .handle_access(AccessNet::ConnectTcp)?
        .create()?
        .add_rules(path_beneath_rules([folder], AccessFs::from_all(RIGHTS)))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(RIGHTS)))?
        .restrict_self()
        .map(drop)
}
