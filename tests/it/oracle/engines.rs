//! The engines, and the rows that each may store on the way to one logical row.

use super::{
    cells::{Cell, whole},
    columns::{Column, Kind, Merger},
    dice::Dice,
};

pub(super) type Row = Vec<Cell>;

/// A change-capture flag's definition, and its values in a live row and a deleted one.
const FLAGS: [[&str; 3]; 7] = [
    ["_peerdb_is_deleted Int8", "0", "1"],
    ["_peerdb_is_deleted Nullable(UInt8)", "NULL", "1"],
    ["_fivetran_deleted Bool", "false", "true"],
    ["_ab_cdc_deleted_at Nullable(String)", "NULL", "'2025-01-01T00:00:00Z'"],
    ["_ab_cdc_deleted_at Nullable(DateTime64(3))", "NULL", "'2025-01-01 00:00:00'"],
    ["__deleted LowCardinality(String)", "'false'", "'true'"],
    ["__deleted Nullable(String)", "'false'", "'true'"],
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    MergeTree,
    Memory,
    Log,
    Replacing,
    ReplacingByVersion,
    ReplacingWithIsDeleted,
    ChangeCapture([&'static str; 3]),
    Collapsing,
    VersionedCollapsing,
    Summing,
    Aggregating,
    Coalescing,
}

/// A stored row, and the values of the engine's own columns.
pub(super) struct Stored(pub(super) Row, pub(super) Vec<String>);

impl Family {
    /// They take turns, so that even a short run has each.
    pub(super) fn in_turn(dice: &mut Dice, turn: u64, has_coalescing: bool) -> Self {
        let families = [
            Self::MergeTree,
            dice.pick(&[Self::Memory, Self::Log]),
            Self::Replacing,
            Self::ReplacingByVersion,
            Self::ReplacingWithIsDeleted,
            Self::ChangeCapture(dice.pick(&FLAGS)),
            Self::Collapsing,
            Self::VersionedCollapsing,
            Self::Summing,
            Self::Aggregating,
            if has_coalescing { Self::Coalescing } else { Self::MergeTree },
        ];
        families[turn as usize % families.len()]
    }

    pub(super) fn is_merge_tree(self) -> bool {
        !matches!(self, Self::Memory | Self::Log)
    }

    pub(super) fn adds_rows_up(self) -> bool {
        matches!(self, Self::Summing | Self::Aggregating)
    }

    /// Whether a key's rows mean the same in any order.
    pub(super) fn has_version(self) -> bool {
        self.own_columns().contains(&"version UInt64")
    }

    pub(super) fn sql(self) -> String {
        match self {
            Self::MergeTree | Self::Memory | Self::Log => format!("{self:?}"),
            Self::ReplacingByVersion | Self::ChangeCapture(_) => {
                "ReplacingMergeTree(version)".into()
            }
            Self::ReplacingWithIsDeleted => "ReplacingMergeTree(version, gone)".into(),
            Self::Collapsing => "CollapsingMergeTree(sign)".into(),
            Self::VersionedCollapsing => "VersionedCollapsingMergeTree(sign, version)".into(),
            _ => format!("{self:?}MergeTree"),
        }
    }

    pub(super) fn own_columns(self) -> Vec<&'static str> {
        match self {
            Self::ReplacingByVersion => vec!["version UInt64"],
            Self::ReplacingWithIsDeleted => vec!["version UInt64", "gone UInt8"],
            Self::ChangeCapture([flag, ..]) => vec!["version UInt64", flag],
            Self::Collapsing => vec!["sign Int8"],
            Self::VersionedCollapsing => vec!["version UInt64", "sign Int8"],
            // The engine itself drops a row whose totals are all zero, so this one never is.
            Self::Summing => vec!["hits UInt64"],
            _ => Vec::new(),
        }
    }

    /// Gives an Aggregating table its kinds of column.
    pub(super) fn adapt(self, dice: &mut Dice, columns: &mut Vec<Column>) {
        if self != Self::Aggregating {
            return;
        }
        for column in columns.iter_mut().skip(2) {
            // The function's result must have the column's type.
            let can_sum = matches!(
                column.kind,
                Kind::Integer { bits: 64.., .. } | Kind::Decimal { precision: 38 | 76, .. }
            );
            let function = if can_sum { "sum" } else { dice.pick(&["min", "max", "anyLast"]) };
            column.merger = Some(Merger::Simple(function));
        }
        for name in ["s1", "s2"] {
            let function =
                dice.pick(&["sum", "avg", "min", "max", "uniq", "uniqExact", "quantile"]);
            let kind = match function {
                "uniq" | "uniqExact" => dice.pick(&[Kind::INT32, Kind::String]),
                "quantile" => Kind::INT32,
                _ => dice.pick(&[Kind::INT32, Kind::Decimal { precision: 9, scale: 2 }]),
            };
            let merger = Some(Merger::State(function));
            columns.push(Column { merger, extreme_percent: 10, ..Column::plain(name, kind) });
        }
    }

    /// The rows to insert, one after another, so that `row` is what is left. Says whether it is
    /// left at all. Its first `keys` columns are the sorting key.
    pub(super) fn history(
        self,
        dice: &mut Dice,
        columns: &[Column],
        keys: usize,
        row: &Row,
    ) -> (Vec<Stored>, bool) {
        let mut versions = dice.several(0, 2, |dice| {
            let rest = columns[keys..].iter().map(|column| column.draw(dice));
            row[..keys].iter().cloned().chain(rest).collect::<Row>()
        });
        versions.push(row.clone());
        let (count, is_deleted) = (versions.len(), dice.percent(20));
        let numbered = (0..).zip(versions);
        let flagged = |dice: &mut Dice, (index, row): (usize, Row), [live, gone]: [&str; 2]| {
            // A row may have been deleted and then inserted again.
            let is_gone = if index + 1 == count { is_deleted } else { dice.percent(20) };
            Stored(row, vec![index.to_string(), if is_gone { gone } else { live }.into()])
        };
        match self {
            Self::MergeTree | Self::Memory | Self::Log => (vec![Stored(row.clone(), vec![])], true),
            Self::Replacing => (numbered.map(|(_, row)| Stored(row, vec![])).collect(), true),
            Self::ReplacingByVersion => {
                (numbered.map(|(index, row)| Stored(row, vec![index.to_string()])).collect(), true)
            }
            Self::ReplacingWithIsDeleted => {
                (numbered.map(|it| flagged(dice, it, ["0", "1"])).collect(), !is_deleted)
            }
            Self::ChangeCapture([_, live, gone]) => {
                (numbered.map(|it| flagged(dice, it, [live, gone])).collect(), !is_deleted)
            }
            Self::Collapsing | Self::VersionedCollapsing => {
                let signed = numbered.flat_map(|(index, row)| {
                    ["1", "-1"].map(|sign| {
                        let version = self.has_version().then(|| index.to_string());
                        Stored(row.clone(), version.into_iter().chain([sign.into()]).collect())
                    })
                });
                let mut stored: Vec<_> = signed.collect();
                if !is_deleted {
                    stored.pop();
                } else if dice.percent(40) {
                    // A cancel row that has no match.
                    stored.drain(..stored.len() - 1);
                }
                (stored, !is_deleted)
            }
            Self::Summing | Self::Aggregating | Self::Coalescing => {
                let mut pieces = vec![row.clone(); count];
                for (index, column) in columns.iter().enumerate().skip(keys) {
                    let cells = self.split(dice, column, &row[index], count);
                    pieces.iter_mut().zip(cells).for_each(|(piece, cell)| piece[index] = cell);
                }
                let own = Vec::from_iter((self == Self::Summing).then(|| "1".to_owned()));
                (pieces.into_iter().map(|piece| Stored(piece, own.clone())).collect(), true)
            }
        }
    }

    /// So many values that the engine merges into `cell`.
    fn split(self, dice: &mut Dice, column: &Column, cell: &Cell, count: usize) -> Vec<Cell> {
        let mut cells = vec![cell.clone(); count];
        let function = match (self, column.merger) {
            (Self::Summing, _) if column.kind.is_number() => "sum",
            (Self::Coalescing, _) if column.null_percent.is_some() => "coalesce",
            (_, Some(Merger::Simple(function))) => function,
            _ => "any",
        };
        for index in 1..count {
            let other = column.draw(dice);
            match (cell, function) {
                (Cell::Null, _) => {}
                (Cell::State(values), _) => {
                    cells[0] = Cell::State(values[index..].to_vec());
                    cells[index] = Cell::State(vec![values[index - 1].clone()]);
                }
                (_, "sum") => {
                    // Floats would round, so one piece has the whole of such a total.
                    let part = match column.kind.range() {
                        Some([.., step]) => (cells[0].number() / &step / whole(3)).trunc() * step,
                        None => whole(0),
                    };
                    cells[0] = Cell::Number(cells[0].number() - &part);
                    cells[index] = Cell::Number(part);
                }
                (_, "min") if other > *cell => cells[index] = other,
                (_, "max") if other < *cell => cells[index - 1] = other,
                (_, "coalesce") if index + 1 == count && dice.percent(50) => {
                    cells[index] = Cell::Null;
                }
                (_, "anyLast" | "coalesce") => cells[index - 1] = other,
                _ => {}
            }
        }
        cells
    }
}
