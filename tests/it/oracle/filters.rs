//! Filters, and the rows that they keep.

use num_traits::{Signed, ToPrimitive};

use super::{
    cells::{self, Cell, whole},
    clock,
    columns::{self, Kind},
    dice::Dice,
    engines::Row,
    tables::Table,
};
use crate::support::{Value, json};

const COMPARISONS: [&str; 8] = ["=", "!=", "<", "<=", ">", ">=", "in", "not in"];
const PATTERNS: [&str; 7] = ["a%", "%b", "_", "%'%", "%\\%", "__", "%"];

pub(super) struct Filter {
    column: usize,
    op: &'static str,
    values: Vec<Cell>,
    pub(super) json: Value,
}

impl Filter {
    /// A time is given without an offset only if `is_zone_plain`, when the call names no zone.
    pub(super) fn any(dice: &mut Dice, table: &Table, is_zone_plain: bool) -> Self {
        let column = dice.pick(&table.plain_columns());
        let (name, kind) = (&table.columns[column].name, table.columns[column].kind);
        let op = match dice.random.u8(..10) {
            0 if table.columns[column].null_percent.is_some() => "is null",
            0 => "is not null",
            1..5 if kind == Kind::String => dice.pick(&["like", "not like", "ilike"]),
            _ => dice.pick(&COMPARISONS),
        };
        let values = match op {
            "is null" | "is not null" => Vec::new(),
            "like" | "not like" | "ilike" => vec![Cell::Text(dice.pick(&PATTERNS).into())],
            "in" | "not in" => dice.several(1, 4, |dice| operand(dice, table, column)),
            _ => vec![operand(dice, table, column)],
        };
        let mut sent = values.iter().map(|cell| sent(dice, kind, cell, is_zone_plain));
        let mut json = json!({"column": name, "op": op});
        if op.ends_with("in") {
            json["value"] = sent.collect();
        } else if let Some(value) = sent.next() {
            json["value"] = value;
        }
        Self { column, op, values, json }
    }

    pub(super) fn keeps(&self, row: &Row) -> bool {
        let cell = &row[self.column];
        if *cell == Cell::Null {
            return ["is null", "!=", "not in", "not like"].contains(&self.op);
        }
        let Some(value) = self.values.first() else { return self.op == "is not null" };
        match (self.op, cell, value) {
            ("=" | "in", ..) => self.values.contains(cell),
            ("!=" | "not in", ..) => !self.values.contains(cell),
            ("<", ..) => cell < value,
            ("<=", ..) => cell <= value,
            (">", ..) => cell > value,
            (">=", ..) => cell >= value,
            ("like", Cell::Text(text), Cell::Text(pattern)) => is_like(text, pattern),
            ("not like", Cell::Text(text), Cell::Text(pattern)) => !is_like(text, pattern),
            ("ilike", Cell::Text(text), Cell::Text(pattern)) => {
                is_like(&text.to_lowercase(), pattern)
            }
            other => panic!("{other:?}"),
        }
    }
}

/// Mostly a value that a row has. It may also be finer than the column, or outside its range.
fn operand(dice: &mut Dice, table: &Table, column: usize) -> Cell {
    let kind = table.columns[column].kind;
    let held = table.rows.iter().map(|row| &row[column]).filter(|cell| **cell != Cell::Null);
    let held: Vec<_> = held.collect();
    let cell = match held.is_empty() || dice.percent(20) {
        true => kind.draw(dice, false),
        false => dice.pick(&held).clone(),
    };
    match (cell, kind.range()) {
        (Cell::Number(number), Some([.., step])) if kind != Kind::Bool && dice.percent(15) => {
            // No type of ClickHouse's holds more than 76 digits.
            let has_room = cells::digits(&number).len() < 70 && step > cells::ten_to(-70);
            let shift = dice.pick(&[&step / whole(2), &step * whole(300), &step * whole(-300)]);
            Cell::Number(if has_room { number + shift } else { number })
        }
        (Cell::Time(at), _) if kind.tick() > 1000 && dice.percent(15) => {
            Cell::Time(at + kind.tick() / 2)
        }
        (cell, _) => cell,
    }
}

fn sent(dice: &mut Dice, kind: Kind, cell: &Cell, is_zone_plain: bool) -> Value {
    match (cell, kind) {
        (Cell::Number(number), Kind::Bool) => number.is_positive().into(),
        (Cell::Number(number), Kind::Float32) => {
            (number.to_f64().unwrap() as f32).to_string().parse::<f64>().unwrap().into()
        }
        (Cell::Number(number), Kind::Float64) => number.to_f64().into(),
        (Cell::Number(number), _) => match cells::digits(number) {
            digits if digits.len() < 15 && dice.percent(70) => digits.parse().unwrap(),
            digits => digits.into(),
        },
        (Cell::Text(text), _) => text.as_str().into(),
        (Cell::Day(day), _) => day.to_string().into(),
        (Cell::Time(at), _) => {
            let wall = clock::wall(kind.zone(), *at);
            let is_clear = is_zone_plain && clock::instants(kind.zone(), wall).len() == 1;
            if is_clear && dice.percent(50) { wall.to_string() } else { columns::iso(*at) }.into()
        }
        other => panic!("{other:?}"),
    }
}

fn is_like(text: &str, pattern: &str) -> bool {
    let (mut letters, mut signs) = (text.chars(), pattern.chars());
    let (letter, sign) = (letters.next(), signs.next());
    let fits = match sign {
        None => return letter.is_none(),
        Some('%') => {
            return is_like(text, signs.as_str())
                || letter.is_some() && is_like(letters.as_str(), pattern);
        }
        Some('_') => letter.is_some(),
        Some('\\') => letter == signs.next(),
        Some(_) => letter == sign,
    };
    fits && is_like(letters.as_str(), signs.as_str())
}
