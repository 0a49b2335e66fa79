//! What ClickHouse says of itself, of an account, and of a request that it got.

use std::collections::HashSet;

use super::profile::{Profile, READ_ONLY};
use crate::{
    config::Login,
    error::{Error, Kind, Result},
};

/// What a server says of itself and of an account.
#[derive(clickhouse::Row, serde::Deserialize)]
pub(in crate::clickhouse) struct Facts {
    pub(crate) version: String,
    pub(in crate::clickhouse) timezone: String,
    pub(crate) profile: Profile,
    pub(in crate::clickhouse) table_functions: HashSet<String>,
    /// How many functions there are, and those that run a program.
    pub(crate) functions: (u64, HashSet<String>),
    /// The databases that may take a path or a URL as a table's name.
    pub(in crate::clickhouse) path_databases: Vec<String>,
}

impl Facts {
    /// A limit that breaks silently can leave a list empty.
    pub(in crate::clickhouse) fn are_whole(&self) -> bool {
        self.profile.get(READ_ONLY).is_some()
            && !self.table_functions.is_empty()
            && self.functions.0 > 0
    }
}

/// What ClickHouse saw of a request that carried our settings.
#[derive(clickhouse::Row, serde::Deserialize)]
pub(in crate::clickhouse) struct InForce {
    pub(crate) profile: Profile,
    database: String,
    roles: Vec<String>,
    pub(super) has_our_id: bool,
}

impl InForce {
    pub(in crate::clickhouse) fn confirm(&self, login: &Login, database: &str) -> Result<()> {
        if let Some(role) = login.role.as_ref().filter(|role| self.roles != [role.as_str()]) {
            return Err(dropped(&format!("the role `{role}`")).hint(
                "Let the `role` URL parameter through, or use an account whose only default role is that one.",
            ));
        } else if self.database != database {
            return Err(dropped(&format!("the database `{database}`")).hint(
                "Let the `database` URL parameter through, or set CLICKHOUSE_DATABASE to the account's default database.",
            ));
        }
        Ok(())
    }
}

pub(in crate::clickhouse) fn dropped(what: &str) -> Error {
    Kind::Unavailable
        .because(format!("A proxy in front of ClickHouse drops {what} from our requests."))
}
