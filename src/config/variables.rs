//! Typed access to the environment, which gathers faults so that all are reported at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use super::env_file;

/// What a length of time may be.
pub(super) const SECONDS: RangeInclusive<f64> = 0.1..=86_400.0;

#[derive(Default)]
pub(crate) struct Variables {
    values: BTreeMap<String, String>,
    asked: BTreeSet<String>,
    pub(super) faults: Vec<String>,
}

impl FromIterator<(String, String)> for Variables {
    /// A later value replaces an earlier one, unless it is empty.
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        let values = pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        Self { values, ..Self::default() }
    }
}

impl Variables {
    /// The process's environment over `env_file`, or over `./.env` if there is one.
    pub(crate) fn load(env_file: Option<&Path>) -> Result<Self, String> {
        let env_file = env_file.map(from_home);
        let path = env_file.as_deref().or(Some(Path::new(".env")).filter(|path| path.is_file()));
        let read =
            |path| env_file::read(path).map_err(|fault| format!("{}: {fault}", path.display()));
        let from_file = path.map(read).transpose()?.unwrap_or_default();
        let from_process = std::env::vars_os().map(|(name, value)| {
            // Windows ignores the case of a name, and keeps that of whoever first set it.
            let name = if cfg!(windows) { name.to_ascii_uppercase() } else { name };
            (name.to_string_lossy().into(), value.to_string_lossy().into())
        });
        Ok(from_file.into_iter().chain(from_process).collect())
    }

    /// For a flag that stands in for a variable.
    pub(crate) fn set(&mut self, name: &str, value: String) {
        self.values.insert(name.into(), value);
    }

    pub(super) fn fault(&mut self, name: &str, fault: impl Display) {
        self.faults.push(format!("{name} {fault}"));
    }

    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        self.asked.insert(name.into());
        self.values.get(name).cloned()
    }

    pub(super) fn path(&mut self, name: &str) -> Option<PathBuf> {
        self.text(name).map(|text| from_home(Path::new(text.trim())))
    }

    /// Not for secrets: a fault quotes the value.
    pub(super) fn parsed<T>(
        &mut self,
        name: &'static str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        let text = self.text(name)?;
        let value = parse(&text.trim().to_ascii_lowercase());
        if value.is_none() {
            self.fault(name, format!("is {text:?}, but must be {expected}"));
        }
        value
    }

    pub(super) fn number<T: FromStr + PartialOrd + Display>(
        &mut self,
        name: &'static str,
        range: RangeInclusive<T>,
    ) -> Option<T> {
        self.within(name, "a number", range)
    }

    pub(super) fn seconds(&mut self, name: &'static str) -> Option<Duration> {
        self.within(name, "a number of seconds", SECONDS).map(Duration::from_secs_f64)
    }

    fn within<T: FromStr + PartialOrd + Display>(
        &mut self,
        name: &'static str,
        what: &str,
        range: RangeInclusive<T>,
    ) -> Option<T> {
        let expected = format!("{what} from {} to {}", range.start(), range.end());
        self.parsed(name, &expected, |text| text.parse().ok().filter(|n| range.contains(n)))
    }

    pub(super) fn switch(&mut self, name: &'static str) -> Option<bool> {
        self.parsed(name, "true or false", |text| match text {
            "true" | "1" | "yes" | "on" => Some(true),
            "false" | "0" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    pub(super) fn list(&mut self, name: &'static str) -> Option<Vec<String>> {
        let text = self.text(name)?;
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let items: Vec<_> = items.map(str::to_owned).collect();
        if items.is_empty() {
            self.fault(name, "lists nothing");
        }
        Some(items)
    }

    /// Variables that are set but that nothing has asked for.
    pub(super) fn unread(&self) -> Vec<String> {
        let unread = self.values.keys().filter(|name| !self.asked.contains(name.as_str()));
        unread.cloned().collect()
    }
}

/// Expands a leading `~`, since no shell expands what is in a client's JSON.
fn from_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
