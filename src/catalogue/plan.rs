//! What a query would read, from ClickHouse's own index analysis.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    Reader,
    lookups::{self, layout},
};
use crate::{clickhouse::client::failure::code, error::Result, sql::params::Params};

/// The reads of one table, summed.
#[derive(Serialize, Default)]
pub(crate) struct Scan {
    pub(crate) database: String,
    pub(crate) table: String,
    pub(crate) rows: u64,
    pub(crate) total_rows: Option<u64>,
    pub(crate) parts: u64,
    total_parts: u64,
    pub(crate) granules: u64,
    pub(crate) total_granules: u64,
    pub(crate) keys_used: Vec<String>,
    /// The projection that is read in place of the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) projection: Option<String>,
    #[serde(skip)]
    pub(crate) reads: u64,
    /// Whether `rows` is not known, and is to be worked out from the granules.
    #[serde(skip)]
    pub(crate) lacks_rows: bool,
    /// The parts and granules that the indexes leave.
    #[serde(skip)]
    selected: (u64, u64),
}

pub(crate) struct Plan {
    /// What is read on the node that answers.
    pub(crate) scans: Vec<Scan>,
    pub(crate) reads_other_nodes: bool,
}

/// The steps that send part of a query to other nodes.
const REMOTE_STEPS: [&str; 3] = ["ReadFromRemote", "ReadFromParallel", "ReadFromCluster"];

/// A database, a table, and its parts, rows and granules to read.
type Estimate = (String, String, u64, u64, u64);
/// A step's indexes, in the order that they narrow the parts.
type Indexes<'a> = &'a [Value];

pub(crate) async fn of(reader: &Reader, sql: &str, params: &Params) -> Result<Plan> {
    let steps = reader.read_with(&format!("EXPLAIN json = 1, indexes = 1 {sql}"), params).await?;
    let steps = steps.lines()?.join("\n");
    let estimates = reader.read_with(&format!("EXPLAIN ESTIMATE {sql}"), params).await?;
    let estimates: Vec<Estimate> = estimates.all()?;
    let mut scans = BTreeMap::new();
    for (database, table, parts, rows, granules) in estimates {
        scans.insert(
            format!("{database}.{table}"),
            Scan { database, table, rows, parts, granules, ..Scan::default() },
        );
    }
    let tree = serde_json::from_str(&steps).unwrap_or_default();
    let mut reads = Vec::new();
    find_reads(&tree, &mut reads);
    reads.retain(|(name, indexes)| scans.get_mut(*name).map(|scan| scan.add(indexes)).is_none());
    let mut scans: Vec<_> = scans.into_values().collect();
    if !reads.is_empty() {
        add_projections(reader, &mut scans, reads).await?;
    }
    if scans.iter().any(Scan::is_understated) {
        undo_condition_cache(reader, sql, params, &mut scans).await?;
    }
    let has_step = |step: &&str| steps.contains(&format!("\"Node Type\": \"{step}"));
    Ok(Plan { scans, reads_other_nodes: REMOTE_STEPS.iter().any(has_step) })
}

fn find_reads<'a>(node: &'a Value, reads: &mut Vec<(&'a str, Indexes<'a>)>) {
    reads.extend(node["Description"].as_str().zip(node["Indexes"].as_array().map(Vec::as_slice)));
    let children = node.as_array().or(node["Plans"].as_array()).into_iter().flatten();
    children.chain(node.get("Plan")).for_each(|child| find_reads(child, reads));
}

/// A read of a projection gives its name alone, so each table is asked whether it has one such.
async fn add_projections(
    reader: &Reader,
    scans: &mut [Scan],
    mut reads: Vec<(&str, Indexes<'_>)>,
) -> Result<()> {
    let mut scans: Vec<_> = scans.iter_mut().collect();
    // Two tables may have projections of one name. One that shows no read yet is the likelier.
    scans.sort_by_key(|scan| scan.reads);
    for scan in scans {
        if reads.is_empty() {
            break;
        }
        let Some(table) = lookups::table(reader, &scan.database, &scan.table).await? else {
            continue;
        };
        let layout = layout::of(reader, &table, None).await?;
        let is_own = |name: &str| layout.projections.iter().any(|it| it.name == name);
        let Some(at) = reads.iter().position(|(name, _)| is_own(name)) else { continue };
        let (name, indexes) = reads.remove(at);
        scan.add(indexes);
        // Parts that lack the projection are a second step of the same read.
        scan.reads = 1;
        scan.projection = Some(name.into());
        scan.total_parts = layout.parts.unwrap_or(scan.total_parts);
        scan.total_granules = layout.granules.unwrap_or(scan.total_granules);
    }
    Ok(())
}

/// Once a query has run, 25.8's ESTIMATE leaves out the granules in which it found nothing, which
/// says nothing of what the query costs when they are forgotten. The index analysis still has them.
async fn undo_condition_cache(
    reader: &Reader,
    sql: &str,
    params: &Params,
    scans: &mut [Scan],
) -> Result<()> {
    let sql = format!("EXPLAIN ESTIMATE {sql}\nSETTINGS use_query_condition_cache = 0");
    match reader.read_with(&sql, params).await {
        Ok(reply) => {
            for (database, table, parts, rows, granules) in reply.all::<Estimate>()? {
                let is_same = |scan: &&mut Scan| scan.database == database && scan.table == table;
                if let Some(scan) = scans.iter_mut().find(is_same) {
                    (scan.parts, scan.rows, scan.granules) = (parts, rows, granules);
                }
            }
        }
        Err(error) if error.code == Some(code::UNKNOWN_SETTING) => {}
        // The account may change no setting, or the query has a SETTINGS clause already.
        Err(_) => {
            for scan in scans.iter_mut().filter(|scan| scan.is_understated()) {
                (scan.parts, scan.granules) = scan.selected;
                scan.lacks_rows = true;
            }
        }
    }
    Ok(())
}

impl Scan {
    /// With 0 for how much is read.
    pub(crate) fn of_keys(database: String, table: String, keys_used: Vec<String>) -> Self {
        Self { database, table, keys_used, ..Self::default() }
    }

    fn is_understated(&self) -> bool {
        self.granules < self.selected.1
    }

    fn add(&mut self, indexes: Indexes) {
        let figures = |field: &'static str| indexes.iter().filter_map(move |it| it[field].as_u64());
        self.reads += 1;
        self.total_parts += figures("Initial Parts").max().unwrap_or_default();
        self.total_granules += figures("Initial Granules").max().unwrap_or_default();
        self.selected.0 += figures("Selected Parts").min().unwrap_or_default();
        self.selected.1 += figures("Selected Granules").min().unwrap_or_default();
        for index in indexes.iter().filter(|index| index["Condition"] != "true") {
            let keys = index["Keys"].as_array().into_iter().flatten().chain(index.get("Name"));
            for key in keys.filter_map(Value::as_str) {
                self.keys_used
                    .extend(Some(key.to_owned()).filter(|key| !self.keys_used.contains(key)));
            }
        }
    }
}
