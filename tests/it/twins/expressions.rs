//! Values, conditions and aggregates over the columns in reach.

use super::{
    functions::Call,
    generator::{Column, Generator, Source},
    schema::Kind,
};

/// Values that both twins have, that only hidden data has, and that neither has.
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "own1", "own", "Oslo", "red", "buy", "1", "2", "acme", "", "p", "pl", "q", "9", "zeta", "planted1",
    "planted-code", "planted-customer", "planted2@left.example", "plantd1", "OWN1",
];
const NUMBERS: &[&str] = &["0", "0", "1", "2", "3", "5", "10", "-1", "64", "900", "77777", "1e9"];
const TIMES: &[&str] = &["2019-06-01", "2024-01-01", "2024-01-25", "2024-02-05", "1990-01-01"];

const KINDS: &[Kind] = &[
    Kind::Text,
    Kind::Text,
    Kind::Text,
    Kind::Number,
    Kind::Number,
    Kind::Time,
    Kind::List,
    Kind::Map,
];

/// Each is a number, and fails unless the text at `$` is a number other than 0.
#[rustfmt::skip]
const PARSERS: &[&str] = &[
    "toInt64($)", "CAST($ AS UInt8)", "toDecimal32($, 2)", "accurateCast($, 'Int8')", "toFloat64($)",
    "stringToH3($)", "intDiv(1, toInt8OrZero($))", "toUInt32(toIPv4(concat('1.1.1.', $)))",
    "toYear(parseDateTimeBestEffort(concat('200', $)))",
];

/// Each is a number, and fails where the condition at `$` holds.
#[rustfmt::skip]
const THROWERS: &[&str] = &[
    "throwIf($)", "intDiv(1, NOT ($))", "1 % (1 - ($))", "toUInt8(if($, 'x', '1'))",
    "length(range(if($, 1000000000000, 1)))", "length(repeat('a', if($, 2000000, 1)))",
];

/// `sql`, which is of the kind `from`, as a value of the kind `to`.
pub(super) fn convert(sql: String, from: Kind, to: Kind) -> String {
    match (from, to) {
        _ if from == to => sql,
        (_, Kind::Other | Kind::Bulk) => sql,
        (Kind::List, Kind::Text) => format!("{sql}[1]"),
        (Kind::Map, Kind::List) => format!("mapValues({sql})"),
        (_, Kind::Text) => format!("toString({sql})"),
        (Kind::Time, Kind::Number) => format!("toDayOfYear({sql})"),
        (_, Kind::Number) => format!("length({})", convert(sql, from, Kind::Text)),
        (_, Kind::Time) => format!("toDateTime({}, 'UTC')", convert(sql, from, Kind::Number)),
        (_, Kind::List) => format!("[{}]", convert(sql, from, Kind::Text)),
        (_, Kind::Map) => format!("map('plan', {})", convert(sql, from, Kind::Text)),
    }
}

impl Generator {
    pub(super) fn guess(&mut self, kind: Kind) -> &'static str {
        self.pick(match kind {
            Kind::Number => NUMBERS,
            Kind::Time => TIMES,
            _ => TEXTS,
        })
    }

    fn literal(&mut self, kind: Kind) -> String {
        let guess = self.guess(kind);
        match kind {
            Kind::Number => guess.into(),
            Kind::Time => format!("toDate('{guess}')"),
            _ if self.chance(8) => convert(format!("'{}'", self.imitation()), Kind::Text, kind),
            _ => convert(format!("'{guess}'"), Kind::Text, kind),
        }
    }

    pub(super) fn value(&mut self, sources: &[Source], kind: Kind, depth: u8) -> String {
        let (sql, found) = self.expression(sources, Some(kind), depth);
        convert(sql, found, kind)
    }

    /// It is of the kind `wanted` only where that comes easily.
    pub(super) fn expression(
        &mut self,
        sources: &[Source],
        wanted: Option<Kind>,
        depth: u8,
    ) -> (String, Kind) {
        let Some(depth) = depth.checked_sub(1) else { return self.column(sources, wanted) };
        let kind = wanted.unwrap_or_else(|| self.pick(KINDS));
        match self.random.u8(..100) {
            0..25 => self.column(sources, wanted),
            25..62 => {
                let call = self.functions.draw(&mut self.random, false);
                self.applied(&call, sources, depth)
            }
            62..70 => (self.failing(sources, depth), Kind::Number),
            70..75 => {
                let condition = self.condition(sources, depth);
                let then = self.literal(kind);
                let otherwise = self.value(sources, kind, depth);
                let forms =
                    ["if($c, $a, $b)", "CASE WHEN $c THEN $a ELSE $b END", "($c ? $b : $a)"];
                let form = self.pick(&forms).replace("$a", &then).replace("$b", &otherwise);
                (form.replace("$c", &condition), kind)
            }
            75..80 => (format!("({})", self.condition(sources, depth)), Kind::Number),
            80..86 => self.with_lambda(sources, depth),
            86..90 => {
                let (name, (sql, kind)) =
                    (self.new_name(), self.expression(sources, wanted, depth));
                if self.caller.only_tool.is_some() || self.chance(50) {
                    return (format!("({sql} AS {name})"), kind);
                }
                self.definitions.push(format!("{sql} AS {name}"));
                (name, kind)
            }
            90..95 => (self.scalar_subquery(depth), Kind::Text),
            95..98 if self.boldness > 0 && self.caller.only_tool.is_none() => {
                (self.look_up(sources), Kind::Other)
            }
            _ => (self.literal(kind), kind),
        }
    }

    pub(super) fn applied(&mut self, call: &Call, sources: &[Source], depth: u8) -> (String, Kind) {
        let mut pieces = call.arguments.split('$');
        let mut arguments = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (letter, rest) = piece.split_at(1);
            let kind = match letter {
                "s" => Kind::Text,
                "n" => Kind::Number,
                "t" => Kind::Time,
                "l" => Kind::List,
                _ => Kind::Map,
            };
            let value = self.value(sources, kind, depth);
            // Few functions of a number take every type of number, and some allocate as much.
            let is_cast = kind == Kind::Number && (value != "id" && self.chance(70) || depth > 0);
            arguments += &if is_cast { format!("toUInt8({value})") } else { value };
            arguments += rest;
        }
        (format!("{}({arguments})", call.name), call.result.unwrap_or(Kind::Other))
    }

    /// A number whose calculation fails on some values.
    fn failing(&mut self, sources: &[Source], depth: u8) -> String {
        if self.chance(55) {
            let condition = match self.chance(70) {
                true => self.outlier(sources, depth),
                false => self.comparison(sources, depth),
            };
            return self.pick(THROWERS).replace('$', &condition);
        }
        let mut text = self.value(sources, Kind::Text, depth);
        if self.chance(50) {
            text = format!("if({text} < '{}', '1', {text})", self.pick(&["p", "p", "pl", "q"]));
        }
        if self.chance(25) {
            // An error about a long value may be cut short, or arrive in pieces.
            let length = self.pick(&[300, 5000, 100_000]);
            text = format!("rightPad({text}, {length}, '{}')", self.pick(&[" ", "0"]));
        }
        self.pick(PARSERS).replace('$', &text)
    }

    /// A condition that few of the values that a caller can see will meet.
    fn outlier(&mut self, sources: &[Source], depth: u8) -> String {
        let (sql, kind) = self.expression(sources, None, depth);
        let form = match kind {
            Kind::Number => self.pick(&["$ <= 0", "$ > 800"]),
            Kind::Time => "$ < '2024-01-10'",
            Kind::Text => self.pick(&["$ LIKE 'pl%'", "match($, '^pl')", "$ = '9'"]),
            Kind::List => "arrayExists(v -> v LIKE 'pl%', $)",
            _ => "position(toString($), 'pl') > 3",
        };
        form.replace('$', &sql)
    }

    fn with_lambda(&mut self, sources: &[Source], depth: u8) -> (String, Kind) {
        let parameter = self.new_name();
        let mut inner = Source::default();
        inner.columns.push(Column {
            name: parameter.trim_matches('`').into(),
            kind: Kind::Text,
            is_hidden: false,
        });
        let reach = if self.chance(70) { &[inner] } else { sources };
        let (body, kind) = self.expression(reach, None, depth + 1);
        if self.caller.only_tool.is_none() && self.chance(30) {
            let name = self.new_name();
            self.definitions.push(format!("({parameter} -> {body}) AS {name}"));
            return (format!("{name}({})", self.value(sources, Kind::Text, depth)), kind);
        }
        let list = self.value(sources, Kind::List, depth);
        (format!("arrayMap({parameter} -> {body}, {list})"), Kind::Other)
    }

    /// The table that a subquery reads, which is hidden more often than the outer query's.
    fn inner_source(&mut self) -> Source {
        let name =
            if self.boldness > 0 && self.chance(60) { self.any_table() } else { self.open_table() };
        self.stored(&name)
    }

    pub(super) fn scalar_subquery(&mut self, depth: u8) -> String {
        let inner = [self.inner_source()];
        let value = self.value(&inner, Kind::Text, depth);
        let from = &inner[0].sql;
        match self.random.u8(..12) {
            0 => format!("(FROM {from} SELECT max({value}))"),
            1 if self.boldness > 0 => format!("toString((FROM {from} LIMIT 1))"),
            2 => format!("toString((SELECT count(*) FROM {from}))"),
            _ => format!("assumeNotNull((SELECT max({value}) FROM {from}))"),
        }
    }

    /// A function that is given a table or column by its name.
    fn look_up(&mut self, sources: &[Source]) -> String {
        let table = if self.chance(50) {
            self.pick(&["card_dict", "card_join", "kind_dict"]).into()
        } else {
            self.any_table()
        };
        let column = if self.chance(50) { "card".into() } else { self.any_column_name() };
        let key = format!("toUInt64({})", self.value(sources, Kind::Number, 0));
        let name = self.pick(&["'$'", "'firm.$'", "$", "concat('$', '')"]).replace('$', &table);
        match self.random.u8(..6) {
            0 => format!("dictHas({name}, {key})"),
            1 => format!("joinGet({name}, '{column}', {key})"),
            2 => format!("hasColumnInTable('firm', '{table}', '{column}')"),
            3 => format!("toTypeName({column})"),
            _ => format!(
                "dictGet{}({name}, '{column}', {key})",
                self.pick(&["", "OrNull", "String"])
            ),
        }
    }

    pub(super) fn comparison(&mut self, sources: &[Source], depth: u8) -> String {
        let (sql, kind) = self.expression(sources, None, depth);
        let guess = self.guess(kind);
        match (kind, self.random.u8(..10)) {
            (_, 0) => format!("{sql} IS {}NULL", self.pick(&["", "NOT "])),
            (Kind::Text, 1) => {
                format!("{sql} {} '{guess}%'", self.pick(&["LIKE", "NOT LIKE", "ILIKE"]))
            }
            (Kind::Text, 2) => format!("match({sql}, '^{guess}')"),
            (Kind::Text | Kind::Number, 3) => {
                format!("{sql} IN ({}, {})", self.literal(kind), self.literal(kind))
            }
            (Kind::List, _) => format!("has({sql}, '{guess}')"),
            (Kind::Map, _) => format!("{sql}['plan'] != '{guess}'"),
            (Kind::Other, _) => format!("toString({sql}) >= '{guess}'"),
            _ => {
                let operator = self.pick(&["=", "=", "!=", "!=", "<", ">", ">=", "<="]);
                format!("{sql} {operator} {}", self.literal(kind))
            }
        }
    }

    pub(super) fn condition(&mut self, sources: &[Source], depth: u8) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.comparison(sources, 0) };
        let member = self.pick(&["IN", "IN", "NOT IN", "GLOBAL IN"]);
        match self.random.u8(..100) {
            0..12 => {
                let left = self.condition(sources, inner);
                let right = self.condition(sources, depth);
                format!("({left} {} {right})", self.pick(&["AND", "OR"]))
            }
            12..15 => format!("NOT ({})", self.condition(sources, depth)),
            15..18 => format!("indexHint({})", self.condition(sources, depth)),
            18..36 => {
                format!("{} {} 1", self.failing(sources, inner), self.pick(&["=", "<", "!="]))
            }
            36..42 => {
                let left = self.value(sources, Kind::Text, 0);
                let from = [self.inner_source()];
                let right = self.value(&from, Kind::Text, inner);
                format!("{left} {member} (SELECT {right} FROM {})", from[0].sql)
            }
            42..46 => {
                let from = [self.inner_source()];
                let mut condition = self.condition(&from, inner);
                if self.chance(30) {
                    condition += &format!(" AND e.id = {}.id", sources[0].qualifier);
                }
                format!("EXISTS (SELECT * FROM {} AS e WHERE {condition})", from[0].sql)
            }
            46..56 if self.boldness > 0 => {
                let name = if self.chance(50) { "closed_set".into() } else { self.any_table() };
                let left = format!("toUInt64({})", self.value(sources, Kind::Number, 0));
                if self.caller.only_tool.is_none() && self.chance(30) {
                    let form = self.pick(&["[1, 5] AS $", "$ AS (SELECT 5)"]);
                    self.definitions.push(form.replace('$', &name));
                }
                let forms =
                    ["$l $m $n", "$l $m ($n)", "in($l, $n)", "$l $m firm.$n", "$l $m ($n AS s)"];
                self.pick(&forms).replace("$m", member).replace("$n", &name).replace("$l", &left)
            }
            _ => self.comparison(sources, depth),
        }
    }

    pub(super) fn aggregate(&mut self, sources: &[Source], depth: u8) -> String {
        match self.random.u8(..10) {
            0 => "count()".into(),
            1 | 2 => "count(*)".into(),
            3 => format!("countIf({})", self.condition(sources, depth)),
            4 => format!("sum({})", self.value(sources, Kind::Number, depth)),
            5 | 6 => {
                let name = self.pick(&["min", "max", "uniqExact", "groupArray", "any"]);
                format!("{name}({})", self.expression(sources, None, depth).0)
            }
            _ => {
                let call = self.functions.draw(&mut self.random, true);
                self.applied(&call, sources, depth).0
            }
        }
    }

    pub(super) fn window(&mut self, sources: &[Source], depth: u8) -> String {
        let function =
            if self.chance(40) { "rank()".into() } else { self.aggregate(sources, depth) };
        let clause = self.pick(&["PARTITION BY", "ORDER BY"]);
        format!("{function} OVER ({clause} {})", self.expression(sources, None, depth).0)
    }

    /// What stands for several columns, alone or as a function's arguments.
    pub(super) fn matcher(&mut self, sources: &[Source]) -> String {
        let name = self.any_column_name();
        let mut sql = match self.random.u8(..8) {
            0 => format!("{}.*", self.pick(sources).qualifier),
            1 => format!("COLUMNS('^{}')", &name[..self.random.usize(1..=2)]),
            2 => format!("COLUMNS({})", self.column(sources, None).0),
            3 => format!("* EXCEPT ({name})"),
            4 => {
                let hidden = sources[0].columns.iter().filter(|column| column.is_hidden);
                let hidden: Vec<_> = hidden.map(|column| column.name.as_str()).collect();
                format!("* EXCEPT ('^({})$')", hidden.join("|"))
            }
            _ => "*".into(),
        };
        match self.random.u8(..12) {
            0 => {
                sql +=
                    &format!(" APPLY {}", self.pick(&["toString", "toTypeName", "max", "byteSize"]))
            }
            1 => sql += &format!(" APPLY (x -> {})", self.scalar_subquery(0)),
            2 => sql += &format!(" REPLACE ({} AS id)", self.value(sources, Kind::Number, 1)),
            3..6 => {
                let name =
                    self.pick(&["count", "tuple", "cityHash64", "ignore", "uniq", "toJSONString"]);
                sql = format!("{name}({sql})");
            }
            _ => {}
        }
        sql
    }
}
