//! The limits on a query that the server runs for its own purposes.

use super::{
    Account, UrlSettings,
    profile::{MEMORY, PRIORITY, ROWS_TO_READ, Setting, THREADS},
};
use crate::sql::Purpose;

/// ClickHouse counts memory in steps of 4 MiB, so this keeps a query under 100 MB.
const MAX_MEMORY_BYTES: u64 = 90_000_000;
/// A query pauses while one with a lower number runs. Those with no priority take no part in that.
const LOW_PRIORITY: &str = "1000";

impl Account {
    pub(crate) fn can_bound_reads(&self) -> bool {
        // In another mode, a query that met the limit would give part of its rows and no error.
        let throws = self.stuck(Purpose::Answer).all(|rule| rule.name != "read_overflow_mode");
        throws && self.lowered(ROWS_TO_READ, u64::MAX).is_some()
    }

    /// Whether a query can have a SETTINGS clause.
    pub(crate) fn takes_settings(&self) -> bool {
        self.level != 1
    }

    /// Adds the limits that the account allows to `settings`, unless the query has its own.
    pub(in crate::clickhouse) fn bound(
        &self,
        rows: Option<u64>,
        settings: &mut Vec<(String, String)>,
    ) {
        let rows = rows.filter(|_| self.can_bound_reads()).map(|rows| (ROWS_TO_READ, rows));
        for (name, most) in rows.into_iter().chain([(MEMORY, MAX_MEMORY_BYTES)]) {
            if let Some(most) = self.lowered(name, most)
                && settings.iter().all(|(other, _)| other != name)
            {
                // `readonly` has to stay last, since it forbids any setting that follows it.
                settings.insert(0, (name.into(), most.to_string()));
            }
        }
    }

    /// Has a query take one thread and a low priority, where the account allows that.
    pub(in crate::clickhouse) fn give_way(&self, settings: &mut Vec<(String, String)>) {
        for (name, value) in [(THREADS, "1"), (PRIORITY, LOW_PRIORITY)] {
            let is_free = |it: &Setting| !it.is_locked && it.min.is_none() && it.max.is_none();
            if self.url_settings == UrlSettings::Arrive
                && self.profile.get(name).is_some_and(is_free)
            {
                settings.insert(0, (name.into(), value.into()));
            }
        }
    }

    /// The lower of `most` and the profile's own limit, if we may send that.
    fn lowered(&self, limit: &str, most: u64) -> Option<u64> {
        let setting = self.profile.get(limit)?;
        let is_free = !setting.is_locked && setting.min.is_none();
        let own = self.profile.ceiling(limit)?;
        (is_free && self.url_settings == UrlSettings::Arrive).then(|| most.min(own as u64))
    }
}
