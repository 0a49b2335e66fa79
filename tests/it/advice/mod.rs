//! What the server adds to an answer or an error to guide the caller.

mod corrections;
mod empty_results;
mod fixes;
mod hints;
mod joins;
mod notes;
mod traps;

use std::sync::LazyLock;

use crate::support::{ClickHouse, Setup};

/// The server leaves out advice that takes more than a second or two. On the shared ClickHouse, its
/// look-ups would compete with other tests' heavy queries, and would list all of their databases.
static QUIET: LazyLock<ClickHouse> = LazyLock::new(ClickHouse::with_shop);

fn setup() -> Setup {
    Setup::at(&QUIET.url())
}
