//! The config file, as tables whose faults are gathered, each with its line.

use std::{cell::RefCell, fmt::Display, path::Path};

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::text::read_file;

/// The keys that are typed before the first header, and not as one.
const TOP_KEYS: [&str; 2] = ["instructions", "dbt_manifest"];
const SECTIONS: [&str; 4] = ["connections", "tools", "tables", "metrics"];
const MAX_BYTES: u64 = 4 << 20;

struct FileText<'a> {
    path: &'a Path,
    /// The offset of each line's end.
    line_ends: Vec<usize>,
    faults: RefCell<Vec<String>>,
}

impl FileText<'_> {
    fn place(&self, offset: usize) -> String {
        let line = self.line_ends.partition_point(|end| *end < offset) + 1;
        format!("{}, line {line}", self.path.display())
    }

    fn fault(&self, offset: usize, fault: impl Display) {
        self.faults.borrow_mut().push(format!("{}: {fault}", self.place(offset)));
    }
}

/// One key and its value.
pub(super) struct Item<'a> {
    source: &'a FileText<'a>,
    pub(super) key: &'a str,
    /// With the keys of the tables around it, such as `connections.staging.url`.
    full_key: String,
    offset: usize,
    pub(super) value: &'a DeValue<'a>,
}

/// Gives the file's top level to `take`. The error lists every fault.
pub(super) fn read<T>(path: &Path, take: impl FnOnce(&TomlTable) -> T) -> Result<T, Vec<String>> {
    let unreadable = |why: &dyn Display| vec![format!("{} cannot be read: {why}", path.display())];
    if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
        return Err(unreadable(&format!("it is over {} MiB", MAX_BYTES >> 20)));
    }
    let text = read_file(path).map_err(|error| unreadable(&error))?;
    parse(path, &text, take)
}

pub(super) fn parse<T>(
    path: &Path,
    text: &str,
    take: impl FnOnce(&TomlTable) -> T,
) -> Result<T, Vec<String>> {
    let line_ends = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let source = FileText { path, line_ends, faults: RefCell::default() };
    // The error's own text would quote the line, which may hold a password.
    let top = DeTable::parse(text).map_err(|error| {
        let place = source.place(error.span().map_or(0, |span| span.start));
        vec![format!("{place}: not valid TOML: {}", error.message())]
    })?;
    let top = TomlTable::new(&source, "", top.get_ref());
    top.allow_only(&[&SECTIONS[..], &TOP_KEYS].concat());
    let taken = take(&top);
    let faults = source.faults.take();
    if faults.is_empty() { Ok(taken) } else { Err(faults) }
}

/// In the order written.
#[derive(Default)]
pub(super) struct TomlTable<'a>(pub(super) Vec<Item<'a>>);

impl<'a> TomlTable<'a> {
    fn new(source: &'a FileText<'a>, prefix: &str, table: &'a DeTable<'a>) -> Self {
        let item = |(key, value): (&'a Spanned<_>, &'a Spanned<_>)| {
            let offset = key.span().start;
            let key = AsRef::<str>::as_ref(key.get_ref());
            Item { source, key, full_key: format!("{prefix}{key}"), offset, value: value.get_ref() }
        };
        Self(table.iter().map(item).collect())
    }

    pub(super) fn get(&self, key: &str) -> Option<&Item<'a>> {
        self.0.iter().find(|item| item.key == key)
    }

    /// The items of the table under `key`, if there is one.
    pub(super) fn section(&self, key: &str) -> Vec<Item<'a>> {
        self.get(key).and_then(Item::table).unwrap_or_default().0
    }

    /// Any other key is a fault: a misspelt one would be a setting silently lost.
    pub(super) fn allow_only(&self, keys: &[&str]) {
        for item in self.0.iter().filter(|item| !keys.contains(&item.key)) {
            let distance = |known: &&&str| strsim::osa_distance(known, &item.key.to_lowercase());
            match keys.iter().min_by_key(distance).filter(|it| distance(it) <= it.len() / 3) {
                _ if TOP_KEYS.contains(&item.key) => {
                    item.fault("is not a key here; move it to the top, above the first [header]");
                }
                Some(known) => item.fault(format!("is not a key here; did you mean `{known}`?")),
                None => item.fault(format!("is not a key here; the keys are {}", keys.join(", "))),
            }
        }
    }
}

impl<'a> Item<'a> {
    /// `fault` follows the key, as in "must be a string".
    pub(super) fn fault(&self, fault: impl Display) {
        self.source.fault(self.offset, format!("`{}` {fault}", self.full_key));
    }

    pub(super) fn table(&self) -> Option<TomlTable<'a>> {
        let table = self.expect("a table", self.value.as_table())?;
        Some(TomlTable::new(self.source, &format!("{}.", self.full_key), table))
    }

    /// The elements of a list, each with the list's key and its own line.
    pub(super) fn list(&self) -> Vec<Self> {
        let element = |value: &'a Spanned<DeValue<'a>>| Self {
            full_key: self.full_key.clone(),
            offset: value.span().start,
            value: value.get_ref(),
            ..*self
        };
        let list = self.expect("a list, in [ ]", self.value.as_array());
        list.into_iter().flatten().map(element).collect()
    }

    /// The file, the line and the key, for a fault that only ClickHouse can find.
    pub(super) fn place(&self) -> String {
        format!("{}: `{}`", self.source.place(self.offset), self.full_key)
    }

    pub(super) fn text(&self) -> Option<&'a str> {
        self.expect("a string", self.value.as_str())
    }

    /// A relative path starts at the file's folder: a desktop client's working folder is anywhere.
    pub(super) fn path(&self) -> Option<std::path::PathBuf> {
        Some(self.source.path.with_file_name("").join(self.text()?))
    }

    fn expect<T>(&self, expected: &str, value: Option<T>) -> Option<T> {
        if value.is_none() {
            self.fault(format!("must be {expected}"));
        }
        value
    }
}
