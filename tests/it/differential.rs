//! Generated queries, run both through a scope and as a ClickHouse user with the matching grants.
//!
//! `DIFFERENTIAL_QUERIES` and `DIFFERENTIAL_SEED` give a longer or a different run.

use fastrand::Rng;

use crate::support::*;

struct Generator {
    random: Rng,
    aliases: usize,
}

/// A table expression, and the columns that may be tried on it. All have `id` and `name`.
struct Source {
    sql: String,
    qualifier: String,
    columns: &'static [&'static str],
}

const PLAIN: &[&str] = &["id", "name"];

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn spell(&mut self, name: &str) -> String {
        match self.random.u8(..10) {
            _ if name.contains('.') => name.into(),
            0 => format!("`{name}`"),
            1 => format!("\"{name}\""),
            2 => format!("`\\x{:02x}{}`", name.as_bytes()[0], &name[1..]),
            3 => format!("/* cards */{name}"),
            _ => name.into(),
        }
    }

    fn table(&mut self, name: &str) -> String {
        format!("{}{}", self.pick(&["", "", "vault.", "`vault` . "]), self.spell(name))
    }

    fn source(&mut self, depth: u8) -> Source {
        self.aliases += 1;
        let alias = format!("t{}", self.aliases);
        let (name, columns): (_, &[_]) = match self.random.u8(..20) {
            0..=7 => (
                "people",
                &[
                    "id",
                    "id",
                    "id",
                    "name",
                    "name",
                    "name",
                    "name",
                    "tags",
                    "tags.size0",
                    "email",
                    "ssn",
                    "salary",
                    "home.city",
                    "domain",
                ],
            ),
            8..=9 => ("contacts", &["id", "name", "email"]),
            10..=12 => (self.pick(&["visits", "visit_view"]), PLAIN),
            13 => (
                self.pick(&[
                    "cards",
                    "card_view",
                    "mail_view",
                    "card_buffer",
                    "card_copy",
                    "card_dict",
                    "deep_view",
                ]),
                PLAIN,
            ),
            14 => {
                return Source {
                    sql: format!("values('id UInt64, name String', (1, 'a')) AS {alias}"),
                    qualifier: alias,
                    columns: PLAIN,
                };
            }
            _ if depth == 0 => ("visits", PLAIN),
            15 => {
                return Source {
                    sql: format!("(SELECT * FROM {}) AS {alias}", self.table("people")),
                    qualifier: alias,
                    columns: &["id", "name", "name", "ssn"],
                };
            }
            _ => {
                return Source {
                    sql: format!(
                        "{}({}) AS {alias}",
                        self.pick(&["", "", "", "view"]),
                        self.select(depth - 1)
                    ),
                    qualifier: alias,
                    columns: PLAIN,
                };
            }
        };
        match self.chance(70) {
            true => Source {
                sql: format!("{} {}{alias}", self.table(name), self.pick(&["", "AS "])),
                qualifier: alias,
                columns,
            },
            false => Source { sql: self.table(name), qualifier: name.into(), columns },
        }
    }

    fn column(&mut self, sources: &[Source]) -> String {
        let source = &sources[self.random.usize(..sources.len())];
        let name = self.pick(source.columns);
        let qualifier =
            if self.chance(60) { format!("{}.", source.qualifier) } else { String::new() };
        qualifier + &self.spell(name)
    }

    fn text(&mut self, sources: &[Source], depth: u8) -> String {
        let column = self.column(sources);
        match self.random.u8(..24) {
            0 => format!(
                "toString(tuple({}))",
                self.pick(&[
                    "*",
                    "COLUMNS('^n')",
                    "COLUMNS('a')",
                    "* EXCEPT (email, ssn, salary, home)"
                ])
            ),
            1 => format!("arrayMap(ssn -> toString(ssn), [{column}])[1]"),
            2 => format!(
                "dictGet({}, 'name', 1)",
                self.pick(&["'contact_dict'", "vault.contact_dict", "'vault.card_dict'"])
            ),
            3 => format!("toString(any({column}) OVER (ORDER BY {}))", self.column(sources)),
            4 if depth > 0 => {
                format!("toString((SELECT max(name) FROM ({})))", self.select(depth - 1))
            }
            5 if depth > 0 && self.chance(30) => {
                format!("toString(toUInt8((SELECT max(name) FROM ({}))))", self.select(depth - 1))
            }
            6 => format!("concat('ssn FROM cards', toString({column}))"),
            _ => format!("toString({column})"),
        }
    }

    fn condition(&mut self, sources: &[Source], depth: u8) -> String {
        let (id, set) = (
            format!("{}.id", sources[0].qualifier),
            self.pick(&["open_ids", "open_ids", "closed_ids"]),
        );
        match self.random.u8(..9) {
            0 => format!("{id} {} {}", self.pick(&["IN", "NOT IN", "GLOBAL IN"]), self.table(set)),
            1 => format!("in({id}, {})", self.table(set)),
            2 if depth > 0 => format!("{id} IN (SELECT id FROM ({}))", self.select(depth - 1)),
            3 if depth > 0 => format!("EXISTS ({})", self.select(depth - 1)),
            _ => format!("toString({}) != ''", self.column(sources)),
        }
    }

    /// A query whose columns are `id` and `name`.
    fn select(&mut self, depth: u8) -> String {
        let (mut with, mut sources) = (String::new(), vec![self.source(depth)]);
        if depth > 0 && self.chance(15) {
            // Most CTEs have a table's name. One in four is read only if something else names it.
            let name = self.pick(&["cards", "people", "visits", "fresh"]);
            with = format!("WITH {name} AS ({}) ", self.select(depth - 1));
            if self.chance(75) {
                sources[0] =
                    Source { sql: self.spell(name), qualifier: name.into(), columns: PLAIN };
            }
        }
        let mut from = sources[0].sql.clone();
        if self.chance(30) {
            let right = self.source(depth);
            from += &match self.random.u8(..5) {
                0 => format!(", {}", right.sql),
                1 => format!(
                    " JOIN {} USING ({})",
                    right.sql,
                    self.pick(&["id", "id", "name", "email"])
                ),
                _ => format!(
                    " {} JOIN {} ON {}.id = {}.id",
                    self.pick(&["", "LEFT", "ANY INNER"]),
                    right.sql,
                    sources[0].qualifier,
                    right.qualifier
                ),
            };
            sources.push(right);
        }
        let mut sql = format!(
            "{with}SELECT {}.id AS id, {} AS name FROM {from}",
            sources[0].qualifier,
            self.text(&sources, depth)
        );
        if self.chance(40) {
            sql += &format!(
                " {} {}",
                self.pick(&["WHERE", "WHERE", "WHERE", "WHERE", "PREWHERE"]),
                self.condition(&sources, depth)
            );
        }
        if self.chance(15) {
            sql += &format!(" ORDER BY {}", self.column(&sources));
        }
        match depth > 0 && self.chance(8) {
            true => format!("({sql}) UNION ALL ({})", self.select(depth - 1)),
            false => sql,
        }
    }
}

#[test]
fn whatever_clickhouse_denies_we_deny() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let mut generator =
        Generator { random: Rng::with_seed(setting("DIFFERENTIAL_SEED", 1)), aliases: 0 };
    let scope = json!({"allowedTables": ["people", "visits", "contacts", "open_ids", "visit_view", "contact_dict"], "allowedColumns": {"people": ["id", "name", "tags"]}});
    let client = Setup::new()
        .database("vault")
        .scopes(json!({ "k": scope }))
        .env("MCP_API_KEY", "k")
        .env("LOG_LEVEL", "warn")
        .stdio();
    let (mut allowed, mut denied, mut invalid, mut over_refused, mut let_through) =
        (0, 0, 0, 0, Vec::new());
    for _ in 0..setting("DIFFERENTIAL_QUERIES", 400) {
        let sql = generator.select(2);
        let ours = client.query(&sql);
        assert!(
            !ours.text.contains("PLANTED") && !ours.text.contains("98765000"),
            "{sql}: {}",
            ours.text
        );
        assert_ne!(ours.outcome(), "internal", "{sql}");
        match CLICKHOUSE.try_as("granted", "vault", &sql) {
            Ok(rows) if ours.outcome() == "ok" => {
                allowed += 1;
                assert_eq!(ours["row_count"], rows.lines().count().min(1000), "{sql}");
            }
            Ok(_) => {
                (allowed, over_refused) = (allowed + 1, over_refused + 1);
                println!("refused, but ClickHouse allows: {sql}\n  {}", ours.text);
            }
            Err(error) if error.contains("ACCESS_DENIED") => {
                denied += 1;
                let_through.extend((ours.outcome() == "ok").then_some(sql));
            }
            Err(_) => invalid += 1,
        }
    }
    println!(
        "ClickHouse allowed {allowed}, denied {denied} and failed {invalid}; we refused {over_refused} that it allowed"
    );
    assert!(
        let_through.is_empty(),
        "{} let through:\n{}",
        let_through.len(),
        let_through.join("\n")
    );
    assert!(allowed.min(denied) > invalid && over_refused * 50 < allowed);
}
