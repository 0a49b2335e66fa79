//! A table's logical rows, and the SQL that stores them.

use super::{
    cells::Cell,
    columns::{Column, Kind},
    dice::Dice,
    engines::{Family, Row, Stored},
};
use crate::support::ENGINE;

/// Where the columns that every table has are in a row.
pub(super) const ID: usize = 0;
pub(super) const AT: usize = 1;

/// How the rows are spread over two tables or shards.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    One,
    Merge,
    Union,
    ShardedByKey,
    /// A key's versions are on any shard.
    Scattered,
}

pub(super) struct Table {
    /// What the tools are asked about.
    pub(super) name: String,
    /// What follows FROM in a SELECT of it.
    pub(super) source: String,
    pub(super) columns: Vec<Column>,
    pub(super) rows: Vec<Row>,
    /// Each statement, after the number of the node that runs it.
    pub(super) statements: Vec<(usize, String)>,
    /// Words of the note that the manual promises, where it says that the current rows cannot be read.
    pub(super) caveat: Option<&'static str>,
    pub(super) summary: String,
}

impl Table {
    /// With one node, the cluster `two` has it as both shards, and `one` has it once.
    pub(super) fn generate(dice: &mut Dice, number: u64, nodes: usize) -> Self {
        let family = Family::in_turn(dice, number, ENGINE.at_least(25, 8));
        let layout = match dice.random.u8(..10) {
            0 => Layout::Merge,
            1 => Layout::Union,
            2 => Layout::ShardedByKey,
            3..6 if family.has_version() => Layout::Scattered,
            3 if nodes > 1 => Layout::Scattered,
            _ => Layout::One,
        };
        let mut columns = columns(dice);
        family.adapt(dice, &mut columns);
        let keys = if family.adds_rows_up() || dice.percent(50) { 2 } else { 1 };
        let mut table = Self {
            name: format!("t{number}"),
            source: String::new(),
            columns,
            rows: Vec::new(),
            statements: Vec::new(),
            caveat: None,
            summary: format!("{family:?}, {layout:?}"),
        };
        let places = match layout {
            Layout::Merge | Layout::Union => vec![(0, "_a"), (0, "_b")],
            Layout::ShardedByKey | Layout::Scattered if nodes > 1 => vec![(0, "_a"), (1, "_a")],
            _ => vec![(0, "_a")],
        };
        let places: Vec<_> =
            places.iter().map(|(node, end)| (*node, format!("{}{end}", table.name))).collect();
        let definition = table.definition(dice, family, keys);
        for (node, name) in &places {
            table.statements.push((*node, format!("CREATE TABLE {name} {definition}")));
        }
        if layout == Layout::Merge && dice.percent(40) {
            let name = &table.name;
            let sql = format!(
                "CREATE TABLE {name}_0 AS {name}_a ENGINE = MergeTree PARTITION BY () ORDER BY id SETTINGS allow_nullable_key = 1"
            );
            table.statements.push((0, sql));
        }
        table.fill(dice, family, keys, &places, layout == Layout::Scattered);
        if family.is_merge_tree() && dice.percent(25) {
            table.rows.retain(|row| id(row) % 7 != 3);
            for (node, name) in &places {
                table.statements.push((*node, format!("DELETE FROM {name} WHERE id % 7 = 3")));
            }
        }
        table.join_up(family, layout, nodes);
        // The manual says that a SELECT of a Summing table is corrected only if it has FINAL.
        let needs_final = family == Family::Summing && layout != Layout::Union;
        table.source = format!("{}{}", table.name, if needs_final { " FINAL" } else { "" });
        if dice.percent(30) {
            table.put_behind_view(dice, family, layout);
        }
        table
    }

    /// The columns whose values can be compared and shown as they are.
    pub(super) fn plain_columns(&self) -> Vec<usize> {
        let is_plain = |column: &Column| {
            !column.is_state() && !matches!(column.kind, Kind::Epoch(_) | Kind::IsoText)
        };
        (AT..self.columns.len()).filter(|index| is_plain(&self.columns[*index])).collect()
    }

    fn definition(&self, dice: &mut Dice, family: Family, keys: usize) -> String {
        let mut elements: Vec<_> = self.columns.iter().map(Column::definition).collect();
        elements.extend(family.own_columns().into_iter().map(String::from));
        if !family.is_merge_tree() {
            return format!("({}) ENGINE = {}", elements.join(", "), family.sql());
        }
        if dice.percent(30) {
            let column = dice.pick(&["at", "c1", "c2", "c3"]);
            elements.push(format!("INDEX skip {column} TYPE minmax GRANULARITY 1"));
        }
        let at = &self.columns[AT];
        let has_months = !matches!(at.kind, Kind::Epoch(_) | Kind::IsoText) && keys == 2;
        let partition = match dice.random.u8(..4) {
            0 => "PARTITION BY id % 2",
            1 if has_months && dice.spread < 100 * super::clock::DAY => "PARTITION BY toYYYYMM(at)",
            _ => "",
        };
        format!(
            "({}) ENGINE = {} {partition} ORDER BY {} SETTINGS max_bytes_to_merge_at_max_space_in_pool = 1, allow_nullable_key = 1, index_granularity = {}",
            elements.join(", "),
            family.sql(),
            if keys == 2 { dice.pick(&["(at, id)", "(id, at)"]) } else { "id" },
            dice.pick(&[4, 8192]),
        )
    }

    fn fill(
        &mut self,
        dice: &mut Dice,
        family: Family,
        keys: usize,
        places: &[(usize, String)],
        is_scattered: bool,
    ) {
        let mut inserts = vec![[const { Vec::new() }; 3]; places.len()];
        for id in 0..dice.pick(&[3, 20, 40, 40, 60]) {
            let mut row: Row = self.columns.iter().map(|column| column.draw(dice)).collect();
            row[ID] = Cell::whole(id);
            let (mut history, is_left) = family.history(dice, &self.columns, keys, &row);
            if family.has_version() {
                dice.random.shuffle(&mut history);
            }
            let count = history.len();
            for (index, Stored(cells, own)) in history.into_iter().enumerate() {
                let values = self.columns.iter().zip(&cells).map(|(it, cell)| it.literal(cell));
                let values: Vec<_> = values.chain(own).collect();
                let place = if is_scattered { dice.random.usize(..) } else { id } % places.len();
                let insert = if count == 1 { id % 3 } else { index * 3 / count };
                inserts[place][insert].push(format!("({})", values.join(", ")));
            }
            self.rows.extend(is_left.then_some(row));
        }
        for ((node, name), inserts) in places.iter().zip(inserts) {
            for rows in inserts.iter().filter(|rows| !rows.is_empty()) {
                let settings = "SETTINGS optimize_on_insert = 0, async_insert = 0";
                let sql = format!("INSERT INTO {name} {settings} VALUES {}", rows.join(", "));
                self.statements.push((*node, sql));
            }
        }
    }

    fn join_up(&mut self, family: Family, layout: Layout, nodes: usize) {
        let name = &self.name;
        let table = |engine: String| format!("CREATE TABLE {name} AS {name}_a ENGINE = {engine}");
        let sql = match layout {
            Layout::One => return self.name += "_a",
            Layout::Merge => table(format!("Merge(default, '^{name}_[0ab]$')")),
            Layout::Union => format!(
                "CREATE VIEW {name} AS SELECT * FROM {name}_a UNION ALL SELECT * FROM {name}_b"
            ),
            Layout::ShardedByKey => {
                let cluster = if nodes > 1 { "two" } else { "one" };
                table(format!("Distributed({cluster}, default, {name}_a, id)"))
            }
            Layout::Scattered => table(format!("Distributed(two, default, {name}_a, rand())")),
        };
        self.statements.push((0, sql));
        self.caveat = match (layout, family) {
            (Layout::Union, Family::Summing) => Some("may pass on old versions"),
            (Layout::Scattered, Family::Summing | Family::Aggregating) => Some("on each shard"),
            (Layout::Scattered, Family::Replacing | Family::Collapsing | Family::Coalescing) => {
                Some("versions on several shards")
            }
            _ => None,
        };
    }

    fn put_behind_view(&mut self, dice: &mut Dice, family: Family, layout: Layout) {
        let merges = family.is_merge_tree() && family != Family::MergeTree;
        let is_final =
            merges && layout != Layout::Union && (family == Family::Summing || dice.percent(40));
        let names: Vec<_> = self.columns.iter().map(|column| column.name.as_str()).collect();
        let items = if dice.percent(50) { "*".into() } else { names.join(", ") };
        let mut select = format!("SELECT {items} FROM {}", self.name);
        select += if is_final { " FINAL" } else { "" };
        if dice.percent(40) {
            select += " WHERE id % 5 != 1";
            self.rows.retain(|row| id(row) % 5 != 1);
        }
        self.name += "_view";
        self.source = self.name.clone();
        self.summary += &format!(", {select}");
        self.statements.push((0, format!("CREATE VIEW {} AS {select}", self.name)));
    }
}

pub(super) fn id(row: &Row) -> u32 {
    row[ID].number().to_integer().try_into().unwrap()
}

fn columns(dice: &mut Dice) -> Vec<Column> {
    let time = match dice.random.u8(..10) {
        0 | 1 => Kind::Epoch(dice.pick(&[0, 3, 6, 9])),
        2 if dice.percent(50) => Kind::IsoText,
        _ => Kind::any_time(dice),
    };
    dice.set_scene(matches!(time, Kind::Date32 | Kind::DateTime64(..)));
    let time = match time {
        Kind::DateTime(Some(_)) => Kind::DateTime(Some(dice.some_zone())),
        Kind::DateTime64(places, Some(_)) => Kind::DateTime64(places, Some(dice.some_zone())),
        other => other,
    };
    let at = Column {
        null_percent: dice.percent(15).then_some(10),
        extreme_percent: if dice.percent(20) { 4 } else { 0 },
        ..Column::plain("at", time)
    };
    let kinds = [
        Kind::any_number(dice),
        Kind::any_number(dice),
        Kind::String,
        dice.pick(&[Kind::Bool, Kind::Enum]),
        Kind::any_time(dice),
        Kind::any_number(dice),
    ];
    let others = (1..).zip(kinds).map(|(n, kind)| Column::any(dice, &format!("c{n}"), kind));
    [Column::plain("id", Kind::INT32), at].into_iter().chain(others).collect()
}
