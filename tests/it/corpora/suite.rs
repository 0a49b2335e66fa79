//! TPC-H, TPC-DS and ClickBench: their queries, and small tables to run them on.

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use serde::Deserialize;

/// The first use downloads the packages that hold the suites.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let cache = dirs::cache_dir().unwrap().join("clickhouse-mcp-server-tests");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/corpora/prepare.py");
    let output = Command::new("python3").arg(script).arg(cache).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().into()
});

#[derive(Deserialize)]
pub(crate) struct Suite {
    #[serde(skip)]
    name: &'static str,
    /// In the suite's own order.
    pub(crate) queries: Vec<String>,
    pub(crate) tables: Vec<Table>,
}

#[derive(Deserialize)]
pub(crate) struct Table {
    pub(crate) name: String,
    /// Each is a name and a type.
    pub(crate) columns: Vec<(String, String)>,
}

impl Suite {
    /// `name` is `tpch`, `tpcds` or `clickbench`.
    pub(crate) fn load(name: &'static str) -> Self {
        let text = fs::read_to_string(FOLDER.join(format!("{name}.json"))).unwrap();
        Self { name, ..serde_json::from_str(&text).unwrap() }
    }

    /// The table's rows, with no header.
    pub(crate) fn csv(&self, table: &Table) -> String {
        fs::read_to_string(FOLDER.join(format!("{}.{}.csv", self.name, table.name))).unwrap()
    }
}
