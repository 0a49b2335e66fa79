//! Whole queries. Most are shallow, as ClickHouse's time to analyse them bounds a long run.

use super::generator::{Case, Generator, Source};

/// Most CTEs have a table's name.
const CTE_NAMES: &[&str] = &["cards", "cards", "people", "visits", "fresh"];

impl Generator<'_> {
    pub(super) fn case(&mut self) -> Case {
        let depth = self.pick(&[0, 0, 1, 1, 1, 1, 1, 2]);
        self.case.sql = match self.random.u8(..100) {
            0..12 => self.select_matcher(),
            12..22 => self.select_aliases(),
            22..26 => self.select_filled(),
            26..31 => self.shadowed_across_set_operators(),
            31..35 => self.select_grouped(),
            _ => self.select(depth),
        };
        std::mem::take(&mut self.case)
    }

    /// A query whose columns are `id` and `name`.
    pub(super) fn select(&mut self, depth: u8) -> String {
        let mut with = String::new();
        let mut sources = Vec::new();
        if depth > 0 && self.chance(12) {
            let name = self.pick(CTE_NAMES);
            with = format!("WITH {name} AS ({}) ", self.select(depth - 1));
            // One in ten is read only if something else names it.
            if self.chance(90) {
                sources.push(Source::plain(self.spell(name), name));
            }
        }
        if sources.is_empty() {
            sources.push(self.source(depth));
        }
        let mut from = sources[0].sql.clone();
        if self.chance(18) {
            from += &self.join(&mut sources, depth);
        } else if sources[0].open.contains(&"tags") && self.chance(10) {
            from += &format!(" ARRAY JOIN [{}] AS item", self.column(&sources));
        }
        let filters = self.filters(&sources, depth);
        let (text, window) = match self.chance(5) {
            true => (
                format!("toString(max({}) OVER w)", self.column(&sources)),
                format!(" WINDOW w AS ({})", self.window(&sources)),
            ),
            false => (self.text(&sources, depth), String::new()),
        };
        let id = format!("{}.id", sources[0].qualifier);
        let mut sql =
            format!("{with}SELECT {id} AS id, {text} AS name FROM {from}{filters}{window}");
        if self.chance(10) {
            sql += &format!(" ORDER BY {}", self.column(&sources));
        }
        match depth > 0 && self.chance(5) {
            true => format!("({sql}) {} ({})", self.set_operator(), self.select(depth - 1)),
            false => sql,
        }
    }

    fn filters(&mut self, sources: &[Source], depth: u8) -> String {
        let mut sql = String::new();
        if sources[0].takes_prewhere && self.chance(18) {
            sql += &format!(" PREWHERE {}", self.condition(&sources[..1], 0));
        }
        if self.chance(28) {
            sql += &format!(" WHERE {}", self.condition(sources, depth));
        }
        sql
    }

    fn set_operator(&mut self) -> &'static str {
        self.pick(&["UNION ALL", "UNION ALL", "UNION DISTINCT", "EXCEPT", "INTERSECT"])
    }

    fn select_matcher(&mut self) -> String {
        let sources = [self.stored_table()];
        let matcher = self.matcher(&sources[0]);
        let filters = self.filters(&sources, 0);
        // With FROM first, an alias needs its AS.
        match sources[0].sql.contains(" AS ") && self.chance(40) {
            true => format!("FROM {} SELECT {matcher}{filters}", sources[0].sql),
            false => format!("SELECT {matcher} FROM {}{filters}", sources[0].sql),
        }
    }

    /// Columns called by keywords, or by the names of tables and of hidden columns.
    fn select_aliases(&mut self) -> String {
        let sources = [self.stored_table()];
        let [first, second] =
            [["people", "cards", "ssn"], ["purchases", "visits", "markup"]].map(|names| {
                let alias = match self.chance(75) {
                    true => self.vocabulary.keyword(&mut self.random),
                    false => self.pick(&names).into(),
                };
                format!("toString({}) {}", self.column(&sources), self.called(&alias))
            });
        self.case.is_ordered = true;
        let order = self.pick(&["1, 2", "2 DESC, 1", "1 DESC, 2 LIMIT 3", "2, 1 LIMIT 2 OFFSET 1"]);
        format!("SELECT {first}, {second} FROM {} ORDER BY {order}", sources[0].sql)
    }

    fn select_grouped(&mut self) -> String {
        let sources = [self.stored_table()];
        let [key, value, tested] = [(); 3].map(|()| self.column(&sources));
        let modifier = self.pick(&["", "", " WITH ROLLUP", " WITH CUBE"]);
        format!(
            "SELECT toString({key}) AS k, count(*), max(toString({value})) FROM {} GROUP BY k{modifier} HAVING uniqExact({tested}) > 0",
            sources[0].sql
        )
    }

    fn select_filled(&mut self) -> String {
        let sources = [self.stored_table()];
        let value = self.column(&sources);
        let end = self.pick(&["", " TO 9", " FROM 0 TO 12 STEP 2"]);
        let interpolate = match self.random.u8(..6) {
            0 => String::new(),
            1 => " INTERPOLATE".into(),
            2 => format!(" INTERPOLATE (v AS assumeNotNull({}))", self.scalar(0)),
            _ => " INTERPOLATE (v AS concat(v, '+'))".into(),
        };
        self.case.is_ordered = true;
        format!(
            "SELECT id * 2 AS n, max(toString({value})) AS v FROM {} GROUP BY n ORDER BY n WITH FILL{end}{interpolate}",
            sources[0].sql
        )
    }

    /// Which arms a WITH reaches depends on the brackets and on the version.
    fn shadowed_across_set_operators(&mut self) -> String {
        let name = self.pick(&["cards", "people", "visits"]);
        let column = if name == "people" { self.pick(&["name", "ssn"]) } else { "name" };
        self.case.draws_hidden = name == "cards" || column == "ssn";
        let with = format!("WITH {name} AS (SELECT 'mine' AS {column})");
        let read = format!("SELECT {column} FROM {name}");
        let other = "SELECT 'other'";
        let first = self.set_operator();
        let second = self.set_operator();
        match self.random.u8(..7) {
            0 => format!("{with} {read} {first} {read}"),
            1 => format!("({with} {read}) {first} ({read})"),
            2 => format!("(({with} {read})) {first} {read}"),
            3 => format!("{other} {first} {with} {read} {second} {read}"),
            4 => format!("({with} {read} {first} {other}) {second} {read}"),
            5 => format!("{with} {read} {first} ({other} {second} {read})"),
            _ => format!("SELECT * FROM (({with} {read}) {first} {read})"),
        }
    }
}
