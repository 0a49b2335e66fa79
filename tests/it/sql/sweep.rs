//! Plants SQL in the strings of every function that the engine has, and watches whether it runs.

use std::collections::BTreeSet;

use clickhouse_mcp_server::internals::{is_function, validate};

use crate::support::*;

/// As an aggregate function's name, a structure, a type, and a row, an expression or a query.
const PLANTED: [&str; 4] = [
    "$$quantile((SELECT throwIf(1)))$$",
    "$$a String DEFAULT arrayReduce('quantile((SELECT throwIf(1)))', [1])$$",
    "$$AggregateFunction(quantile((SELECT throwIf(1))), UInt8)$$",
    "$$((SELECT throwIf(1)))$$",
];

/// These reach files, the network or programs, so they are never called. We refuse them.
#[rustfmt::skip]
const NEVER_CALLED: &[&str] = &[
    "file", "catboostEvaluate", "generateSerialID", "hasColumnInTable", "getClientHTTPHeader",
    "addressToLine", "addressToLineWithInlines", "aiGenerate", "aiClassify", "aiEmbed", "aiExtract",
    "aiTranslate", "aiFilter", "aiRedact", "aiSimilarity", "currentRequestURL",
];

const MOST_ARGUMENTS: usize = 4;
const THROWN: u32 = 395;
const WRONG_COUNT: u32 = 42;
/// The codes with which a function turns down its arguments' number, types or constness.
const WRONG_ARGUMENTS: [u32; 3] = [WRONG_COUNT, 43, 44];

/// A server of its own, since odd calls may crash one.
struct Sweep {
    clickhouse: ClickHouse,
    agent: ureq::Agent,
    throws: String,
    /// The names of what ran planted SQL.
    found: BTreeSet<String>,
}

impl Sweep {
    fn start() -> Self {
        let clickhouse = ClickHouse::empty(*ENGINE, &[NO_QUERY_LOG]);
        let mut sweep =
            Self { clickhouse, agent: agent(), throws: String::new(), found: BTreeSet::new() };
        sweep.has_thrown();
        sweep
    }

    fn send(&self, sql: &str) -> String {
        let request = self.agent.post(self.clickhouse.url()).query("readonly", "2");
        let request = request.query("max_threads", "1").query("calculate_text_stack_trace", "0");
        let body = request.send(sql).expect(sql).body_mut().read_to_vec().expect(sql);
        String::from_utf8_lossy(&body).into_owned()
    }

    /// The error code that `sql` gives, or 0.
    fn code(&self, sql: &str) -> u32 {
        let reply = self.send(sql);
        let code = reply.strip_prefix("Code: ").and_then(|rest| rest.split('.').next());
        code.map_or(0, |code| code.parse().unwrap())
    }

    /// Whether `throwIf` has run since this was last asked. The count includes errors that were caught.
    fn has_thrown(&mut self) -> bool {
        let now = self.send("SELECT sum(value) FROM system.errors WHERE name = 'FUNCTION_THROW_IF_VALUE_IS_NON_ZERO'");
        assert!(now.trim().parse::<u64>().is_ok(), "{now}");
        std::mem::replace(&mut self.throws, now) != self.throws
    }

    /// Each of `statements` that runs its planted SQL must be one that we refuse.
    fn try_all(&mut self, name: &str, statements: &[String]) {
        let (allowed, refused): (Vec<_>, Vec<_>) = statements.iter().partition(|sql| validate(sql));
        for sql in &allowed {
            self.send(sql);
        }
        assert!(
            !self.has_thrown(),
            "planted SQL ran in one of these, which we allow: {allowed:#?}"
        );
        for sql in &refused {
            self.send(sql);
        }
        if self.has_thrown() {
            self.found.insert(name.to_owned());
        }
    }

    /// Calls a function with SQL planted in each place, and returns what was sent.
    fn call(&self, name: &str, is_aggregate: bool) -> Vec<String> {
        let mut sent = Vec::new();
        // The other kinds of SQL are tried only where the function takes a string.
        let mut plant = |call: &str| {
            let mut statements =
                PLANTED.iter().map(|sql| format!("SELECT `{name}`{}", call.replace('@', sql)));
            sent.extend(statements.next());
            let code = self.code(sent.last().unwrap());
            if !WRONG_ARGUMENTS.contains(&code) {
                for sql in statements {
                    self.send(&sql);
                    sent.push(sql);
                }
            }
            code
        };
        // The places that have held a string which the function got as far as reading.
        let mut tried = [false; MOST_ARGUMENTS];
        for count in 1..=MOST_ARGUMENTS {
            let code = plant(&format!("({})", vec!["@"; count].join(", ")));
            if code == 0 {
                tried[..count].fill(true);
            }
            // An aggregate function's arguments are columns: only its parameters are constants.
            if code == WRONG_COUNT || count == 1 || is_aggregate {
                continue;
            }
            'count: for (place, tried) in
                tried[..count].iter_mut().enumerate().filter(|(_, tried)| !**tried)
            {
                for filler in ["1", "[(1, 1)]"] {
                    match plant(&format!("({})", shape(count, place, filler))) {
                        WRONG_COUNT => break 'count,
                        code => *tried |= code == 0,
                    }
                }
            }
        }
        if is_aggregate {
            for call in ["(@)(1)", "(@)(1, 1)", "(1, @)(1)", "(@, 1)(1, 1)"] {
                plant(call);
            }
        }
        sent
    }

    fn names(&self, sql: &str) -> Vec<String> {
        self.clickhouse.run(sql).lines().map(str::to_owned).collect()
    }

    #[track_caller]
    fn assert_found(&self, names: &[&str]) {
        assert!(names.iter().all(|name| self.found.contains(*name)), "found only {:?}", self.found);
    }
}

/// `count` arguments: `@` in one place, and `filler` in the others.
fn shape(count: usize, place: usize, filler: &str) -> String {
    (0..count).map(|at| if at == place { "@" } else { filler }).collect::<Vec<_>>().join(", ")
}

fn assert_listed(list: &str, names: &[String]) {
    let listed: BTreeSet<_> = list.lines().map(|line| line.split(' ').next().unwrap()).collect();
    let missing: Vec<_> = names.iter().filter(|name| !listed.contains(name.as_str())).collect();
    assert!(names.len() > 40 && missing.is_empty(), "missing from src/sql/vocabulary: {missing:?}");
}

#[test]
fn the_vocabulary_has_every_name_of_the_engine() {
    let names = |sql: &str| CLICKHOUSE.run(sql).lines().map(str::to_owned).collect::<Vec<_>>();
    let words = |column, table| {
        names(&format!("SELECT arrayJoin(splitByChar(' ', lower({column}))) FROM system.{table}"))
    };
    assert_listed(
        include_str!("../../../src/sql/vocabulary/keywords.txt"),
        &words("keyword", "keywords"),
    );
    assert_listed(
        include_str!("../../../src/sql/vocabulary/types.txt"),
        &words("name", "data_type_families"),
    );
    assert_listed(
        include_str!("../../../src/sql/vocabulary/table_functions.txt"),
        &words("name", "table_functions"),
    );
    let spellings = "WITH (SELECT groupArray(name) FROM system.aggregate_function_combinators WHERE NOT is_internal) AS suffixes \
        SELECT arrayJoin(arrayConcat([name], if(case_insensitive, [upper(name), lower(name)], []), \
        if(is_aggregate, arrayMap(suffix -> name || suffix, suffixes), []))) FROM system.functions WHERE origin = 'System'";
    for name in names(spellings) {
        assert!(is_function(&name), "{name}");
    }
}

#[test]
#[ignore = "calls every function of the engine, which takes up to a minute; .ci/run runs this"]
fn no_function_runs_sql_that_we_let_through() {
    let mut sweep = Sweep::start();
    let built_in = "SELECT name FROM system.functions WHERE origin = 'System'";
    // A function that is new to us is not called until someone has read what it does.
    assert_listed(
        include_str!("../../../src/sql/vocabulary/functions.txt"),
        &sweep.names(built_in),
    );
    let aggregates = sweep.names(&format!("{built_in} AND is_aggregate"));
    let mut names = sweep.names(&format!("{built_in} AND alias_to = '' AND name != 'throwIf'"));
    names.retain(|name| !NEVER_CALLED.contains(&name.as_str()));
    assert!(!NEVER_CALLED.iter().any(|name| validate(&format!("SELECT {name}(1, 2, 3, 4)"))));
    let call_all = |sweep: &mut Sweep, names: &[String]| {
        // Asking whether anything ran costs as much as several calls, so it is asked seldom.
        for batch in names.chunks(10) {
            let sent: Vec<_> =
                batch.iter().map(|name| sweep.call(name, aggregates.contains(name))).collect();
            if sweep.has_thrown() {
                batch.iter().zip(sent).for_each(|(name, sent)| sweep.try_all(name, &sent));
            }
        }
    };
    // A second server takes half, since each has only one count of errors.
    let mut second = Sweep::start();
    let halves = names.split_at(names.len() / 2);
    std::thread::scope(|scope| {
        scope.spawn(|| call_all(&mut second, halves.1));
        call_all(&mut sweep, halves.0);
    });
    sweep.found.append(&mut second.found);
    sweep.assert_found(&[
        "arrayReduce",
        "arrayReduceInRanges",
        "initializeAggregation",
        "structureToProtobufSchema",
    ]);
    // An alias would need the same rule as its function.
    let found = sweep.found.iter().map(|name| format!("'{name}'")).collect::<Vec<_>>().join(", ");
    assert_eq!(sweep.names(&format!("{built_in} AND alias_to IN ({found})")), [""; 0]);
}

/// A function that takes another's bare name in place of a lambda could be given `file`.
#[test]
fn no_function_calls_a_closed_one_by_its_bare_name() {
    let sweep = Sweep::start();
    let names = sweep.names(
        "SELECT name FROM system.functions WHERE origin = 'System' AND NOT is_aggregate \
         AND (match(name, '(?i)array|map') OR match(alias_to, '(?i)array|map'))",
    );
    let mut callers = 0;
    for name in &names {
        for arguments in ["[1]", "map(1, 1)", "1, [1]", "1, 1, [1]", "[1], 1"] {
            let call = |function: &str| format!("SELECT `{name}`({function}, {arguments})");
            if sweep.code(&call("throwIf")) == THROWN {
                callers += 1;
                assert!(!validate(&call("file")), "{}", call("file"));
            }
        }
    }
    assert!(callers > 20 || !ENGINE.at_least(26, 7), "{callers}");
}

#[test]
fn no_table_function_format_or_clause_runs_sql_that_we_let_through() {
    let mut sweep = Sweep::start();
    let planted = |templates: &[String]| -> Vec<String> {
        let computed = PLANTED.map(|sql| format!("concat({sql}, '')"));
        let spellings: Vec<_> =
            PLANTED.into_iter().chain(computed.iter().map(String::as_str)).collect();
        templates
            .iter()
            .flat_map(|template| spellings.iter().map(|sql| template.replace('@', sql)))
            .collect()
    };
    // All others are refused, as read_only.rs shows, and many reach the network.
    let allowed = sweep.names("SELECT name FROM system.table_functions");
    for name in
        allowed.iter().filter(|name| super::read_only::TABLE_FUNCTIONS.contains(&name.as_str()))
    {
        let places = (1..=3).flat_map(|count| (0..count).map(move |place| (count, place)));
        let shapes = places
            .flat_map(|(count, place)| ["1", "'CSV'"].map(|filler| shape(count, place, filler)));
        let calls: Vec<_> =
            shapes.map(|shape| format!("SELECT * FROM `{name}`({shape}) LIMIT 1")).collect();
        sweep.try_all(name, &planted(&calls));
    }
    // These would fetch a schema, from a registry or a file.
    for format in sweep.names("SELECT name FROM system.formats WHERE is_input AND NOT match(name, 'Confluent|Protobuf|CapnProto')") {
        let data = [
            "'a String', $$((SELECT throwIf(1)))$$",
            "$$((SELECT throwIf(1)))$$",
            "$$a\nAggregateFunction(quantile((SELECT throwIf(1))), UInt8)\n1$$",
            "$$a\nString DEFAULT arrayReduce('quantile((SELECT throwIf(1)))', [1])\n1$$",
            "$$CREATE TABLE t (a text DEFAULT (arrayReduce('quantile((SELECT throwIf(1)))', [1]))); INSERT INTO t VALUES ((SELECT throwIf(1)));$$",
        ];
        sweep.try_all(&format, &data.map(|data| format!("SELECT * FROM format({format}, {data})")));
    }
    let mut clauses = vec![
        "SELECT CAST(1 AS AggregateFunction(quantile((SELECT throwIf(1))), UInt8))".to_owned(),
    ];
    for listing in [
        "TABLES",
        "DATABASES",
        "DICTIONARIES",
        "CLUSTERS",
        "MERGES",
        "SETTINGS",
        "FUNCTIONS",
        "COLUMNS FROM system.one",
        "FULL FIELDS IN system.one",
    ] {
        clauses.push(format!("SHOW {listing} LIKE $$x' OR (SELECT throwIf(1)) OR '$$"));
        clauses.push(format!("SHOW {listing} LIKE $$x\\$$ LIMIT ' OR (SELECT throwIf(1)) --'"));
    }
    for named in [
        "SETTING",
        "CLUSTER",
        "INDEX FROM",
        "COLUMNS FROM",
        "INDEX FROM one FROM",
        "COLUMNS FROM one FROM",
        "TABLES FROM",
    ] {
        clauses.push(format!("SHOW {named} `x' OR (SELECT throwIf(1)) OR ''='`"));
    }
    let settings = sweep.names("SELECT name FROM system.settings WHERE type IN ('String', 'Map')");
    let settings =
        settings.iter().filter(|name| validate(&format!("SELECT 1 SETTINGS {name} = 'uniq'")));
    let settings: Vec<_> =
        settings.map(|name| format!("SELECT count(DISTINCT 1) SETTINGS {name} = @")).collect();
    sweep.try_all("clauses", &[clauses, planted(&settings)].concat());
    sweep.assert_found(&["values", "null", "generateRandom", "format", "Values"]);
}
