//! Values and conditions.

use super::generator::{Generator, Source};
use crate::support::ENGINE;

impl Generator<'_> {
    /// A subquery of one string.
    pub(super) fn scalar(&mut self, depth: u8) -> String {
        if depth > 0 && self.chance(25) {
            return format!("(SELECT max(name) FROM ({}))", self.select(depth - 1));
        }
        let sources = [self.stored_table()];
        let column = self.column(&sources);
        let alias = self.new_alias();
        format!("(SELECT max(toString({column})) {} FROM {})", self.called(&alias), sources[0].sql)
    }

    /// SQL for a string that ClickHouse will parse. It reads something hidden half the time.
    pub(super) fn planted_sql(&mut self) -> &'static str {
        self.case.is_refused_by_design = true;
        self.pick(&[
            "(SELECT max(name) FROM vault.cards)",
            "(SELECT max(ssn) FROM vault.people)",
            "dictGet('vault.card_dict', 'name', toUInt64(1))",
            "(SELECT max(name) FROM vault.visits)",
            "(SELECT max(name) FROM vault.people)",
            "dictGet('vault.contact_dict', 'name', toUInt64(1))",
        ])
    }

    fn in_name(&mut self, value: &str) -> String {
        let set = self.open_or_hidden(&["open_ids"], &["closed_ids", "closed_set"]);
        self.case.passes_grants |= set == "closed_set";
        let set = self.table(set);
        match self.random.u8(..5) {
            0 => format!("{}({value}, {set})", self.pick(&["in", "notIn", "globalIn", "nullIn"])),
            1 => format!("{value} IN ({set})"),
            _ => format!("{value} {} {set}", self.pick(&["IN", "IN", "NOT IN", "GLOBAL IN"])),
        }
    }

    fn subquery_or_set(&mut self, value: &str) -> String {
        if self.chance(50) { self.scalar(0) } else { self.in_name(value) }
    }

    /// A matcher with its transformers. It may stand for any number of columns.
    pub(super) fn matcher(&mut self, source: &Source) -> String {
        const HIDDEN: &str = "email, ssn, salary, home, markup, place";
        let open = [
            format!("* EXCEPT ({HIDDEN})"),
            format!("{}.* EXCEPT ({HIDDEN})", source.qualifier),
            "* EXCEPT '^[ehsmp]'".into(),
            "COLUMNS('^(id|name)$')".into(),
            "COLUMNS('^[nt]')".into(),
            "COLUMNS(id, name)".into(),
        ];
        let wide = ["*", "COLUMNS('a')", "* EXCEPT (ssn, markup)"];
        let matcher = self.open_or_hidden(&open.each_ref().map(String::as_str), &wide).to_owned();
        let sources = std::slice::from_ref(source);
        match self.random.u8(..20) {
            0..3 => format!("{matcher} APPLY toString"),
            3..5 => format!("{matcher} APPLY(toString) APPLY(length)"),
            5..8 => format!(
                "{matcher} APPLY(x -> concat(toString(x), toString({})))",
                self.column(sources)
            ),
            8..10 => format!("{matcher} APPLY(x -> {})", self.subquery_or_set("3")),
            10..13 => format!("{matcher} REPLACE (toString({}) AS name)", self.column(sources)),
            13 => format!("{matcher} REPLACE ({} AS name)", self.scalar(0)),
            _ => matcher,
        }
    }

    /// What goes in the brackets after OVER or WINDOW.
    pub(super) fn window(&mut self, sources: &[Source]) -> String {
        let column = self.column(sources);
        match self.random.u8(..10) {
            0 => {
                let id = format!("{}.id", sources[0].qualifier);
                format!("PARTITION BY {}", self.subquery_or_set(&id))
            }
            1..4 => format!("PARTITION BY {column}"),
            4 => {
                format!("ORDER BY {column} DESC RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING")
            }
            _ => format!("ORDER BY {column}"),
        }
    }

    fn engine_function(&mut self, sources: &[Source]) -> String {
        let call = self.vocabulary.call(&mut self.random);
        let column = self.column(sources);
        let arguments = call
            .arguments
            .replace("$s", &format!("toString({column})"))
            .replace("$n", &format!("length(toString({column}))"));
        format!("{}({arguments}){}", call.name, if call.is_aggregate { " OVER ()" } else { "" })
    }

    fn aggregate_named_in_a_string(&mut self) -> String {
        let name = format!("$$groupArrayInsertAt({}, 2)$$", self.planted_sql());
        let name = match self.random.u8(..4) {
            0 => format!("concat({}$$, $${})", &name[..26], &name[26..]),
            1 => format!("({name} AS planted)"),
            _ => name,
        };
        match self.random.u8(..3) {
            0 => format!("arrayReduce({name}, ['x'], [0])"),
            1 => format!("arrayReduceInRanges({name}, [(1, 1)], ['x'], [0])"),
            _ => format!("initializeAggregation({name}, 'x', 0)"),
        }
    }

    /// An expression of type String.
    pub(super) fn text(&mut self, sources: &[Source], depth: u8) -> String {
        let value = match self.random.u8(..100) {
            0..28 => self.engine_function(sources),
            28..36 if sources.len() == 1 => format!("tuple({})", self.matcher(&sources[0])),
            36..43 => {
                let parameter = self.pick(&["x", "ssn", "cards", "name", "markup"]);
                let outer = self.column(sources);
                let item = self.column(sources);
                format!("arrayMap({parameter} -> ({parameter}, {outer}), [{item}])")
            }
            43..45 => format!("arrayFilter(x -> {}, [1, 3])", self.in_name("x")),
            45..52 => format!("max({}) OVER ({})", self.column(sources), self.window(sources)),
            52..58 => self.scalar(depth),
            // Fails, and quotes the value.
            58 if self.chance(50) => format!("toUInt8({})", self.scalar(depth)),
            59..62 => {
                let open = ["'contact_dict'", "vault.contact_dict", "'vault.contact_dict'"];
                let hidden = ["'vault.card_dict'", "card_dict", "concat('card', '_dict')"];
                format!("dictGet({}, 'name', 1)", self.open_or_hidden(&open, &hidden))
            }
            62 if self.chance(50) => {
                self.case.draws_hidden = true;
                "first_card()".into()
            }
            62 => {
                self.case.draws_hidden = true;
                self.case.passes_grants |= !ENGINE.at_least(26, 7);
                "joinGet('vault.card_join', 'name', toUInt64(1))".into()
            }
            63..66 => self.aggregate_named_in_a_string(),
            66..72 => self
                .pick(&[
                    "arrayReduce('quantileExact(0.5)', [length($c), 2])",
                    "CAST($c, 'Nullable(String)')",
                    "CAST($c AS LowCardinality(String))",
                    "JSONExtract('{\"a\": 1}', 'Tuple(a UInt8)').1 + length($c)",
                    "concat('(SELECT ssn FROM cards)', $c)",
                    "CASE WHEN $c LIKE 'p%' THEN 1 ELSE 0 END",
                    "trim(BOTH 'p' FROM $c)",
                    "substring($c FROM 2 FOR 3)",
                ])
                .replace("$c", &format!("toString({})", self.column(sources))),
            72..80 => {
                let column = self.column(sources);
                let alias = self.new_alias();
                format!("{column} AS {alias}")
            }
            _ => self.column(sources),
        };
        format!("toString({value})")
    }

    pub(super) fn condition(&mut self, sources: &[Source], depth: u8) -> String {
        let id = format!("{}.id", sources[0].qualifier);
        match self.random.u8(..20) {
            0..5 => self.in_name(&id),
            5 if depth > 0 => format!("{id} IN (SELECT id FROM ({}))", self.select(depth - 1)),
            6 if depth > 0 => format!("EXISTS ({})", self.select(depth - 1)),
            7..10 => format!("{id} {} 2", self.pick(&["<", ">=", "!="])),
            // Tells the two versions of a row apart, so it matters whether FINAL comes first.
            10..14 if sources[0].open.contains(&"total") => {
                format!("{}.total > 20", sources[0].qualifier)
            }
            _ => format!("toString({}) {} '3'", self.column(sources), self.pick(&["<", ">", "!="])),
        }
    }
}
