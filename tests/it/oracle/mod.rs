//! `aggregate` and the totals of `explain_change`, against exact arithmetic over the logical rows
//! of generated tables. What each argument means is taken from the manual.
//!
//! `ORACLE_CASES` and `ORACLE_SEED` give a longer or a different run.

mod aggregate;
mod cells;
mod clock;
mod columns;
mod dice;
mod engines;
mod explain_change;
mod figures;
mod filters;
mod metrics;
mod regressions;
mod selection;
mod tables;

use std::{collections::BTreeMap, fs, sync::Mutex, thread, time::Instant};

use self::{dice::Dice, tables::Table};
use crate::support::*;

/// A run has at least one table of each family, and asks at most so many questions of a table.
const FAMILIES: u64 = 11;
const MOST_QUESTIONS: u64 = 20;
/// Enough to keep two cores busy, as each waits for one process at a time.
const THREADS: usize = 4;
/// So many tables, so that a long run that is cut short still tells what it found.
const PROGRESS_EVERY: u64 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Same,
    /// It is right, but no row met the filters and the window.
    SameOfNoRows,
    /// It differs where the manual says that it may, and has the note that says so.
    Warned,
    /// It fails, and a figure may not fit in 256 bits.
    TooLarge,
    Refused,
    Differs,
}

struct World {
    nodes: Vec<ClickHouse>,
    /// With an account that can send settings, and with one that cannot.
    servers: [Server; 2],
}

impl World {
    fn start() -> Self {
        // The embedded engine takes no connection from another node, so it is both shards itself.
        let first = free_port();
        let ports = if ENGINE.is_full_server() { vec![first, free_port()] } else { vec![first] };
        let [a, b] = [first, ports[ports.len() - 1]].map(|port| shard_xml(&[port]));
        let clusters = format!("<one>{a}</one><two>{a}{b}</two>");
        let node =
            |port| ClickHouse::empty(*ENGINE, &[&node_config(port, &clusters), NO_QUERY_LOG]);
        let nodes: Vec<_> = ports.into_iter().map(node).collect();
        let servers = ["default", "readonly1"].map(|user| {
            let scopes = json!({"open": {}, "restricted": {"deniedTables": ["system.one"]}});
            let setup = Setup::at(&nodes[0].url()).user(user).database("default").scopes(scopes);
            let setup = setup.env("CLICKHOUSE_MCP_QUERY_TIMEOUT", 110);
            setup.env("CLICKHOUSE_MCP_MAX_RESULT_BYTES", 2_000_000).http()
        });
        Self { nodes, servers }
    }

    /// Prints each question that went wrong, and keeps the SQL of its table.
    fn try_table(&self, seed: u64, number: u64, questions: u64) -> Vec<Outcome> {
        let mut dice = Dice::new(seed << 32 | number);
        let table = Table::generate(&mut dice, number, self.nodes.len());
        for (node, sql) in &table.statements {
            self.nodes[*node].run(sql);
        }
        let ask = |_| {
            let (outcome, details) = self.ask(&mut dice, &table);
            if outcome >= Outcome::Refused {
                let path = format!("{}/oracle-{seed}-{number}.sql", env!("CARGO_TARGET_TMPDIR"));
                let lines =
                    table.statements.iter().map(|(node, sql)| format!("/* {node} */ {sql}\n"));
                fs::write(&path, lines.collect::<String>()).unwrap();
                let columns: Vec<_> = table.columns.iter().map(|it| it.definition()).collect();
                let columns = columns.join(", ");
                println!("{outcome:?}: {} ({columns}), made by {path}\n  {details}", table.summary);
            }
            outcome
        };
        (0..questions).map(ask).collect()
    }

    /// Asks one question, and gives the outcome with what it takes to look into it.
    fn ask(&self, dice: &mut Dice, table: &Table) -> (Outcome, String) {
        let (server, key) = (dice.random.usize(..2), dice.pick(&["open", "restricted"]));
        let client = self.servers[server].client_with(key);
        let (arguments, rows, reply, verdict, may_overflow);
        // `explain_change` takes no period before 1971.
        if dice.percent(20) && !dice.is_old() {
            let question = with_rows(|| explain_change::Question::any(dice, table), |it| it.rows);
            reply = client.call("explain_change", question.arguments.clone());
            verdict = question.check(&reply.json);
            may_overflow = question.may_overflow;
            (arguments, rows) = (question.arguments, question.rows);
        } else {
            let question =
                with_rows(|| aggregate::Question::any(dice, table), |it| it.selection.rows.len());
            reply = client.call("aggregate", question.selection.arguments.clone());
            verdict = question.check(&reply.json);
            may_overflow = question.may_overflow();
            (arguments, rows) = (question.selection.arguments, question.selection.rows.len());
        }
        let outcome = match verdict {
            _ if may_overflow && reply.outcome() == "query_failed" => Outcome::TooLarge,
            _ if reply.outcome() == "invalid_argument" => Outcome::Refused,
            _ if reply.outcome() != "ok" => Outcome::Differs,
            Ok(()) if rows == 0 => Outcome::SameOfNoRows,
            Ok(()) => Outcome::Same,
            Err(_) if table.caveat.is_some_and(|it| reply.notes().contains(it)) => Outcome::Warned,
            Err(_) => Outcome::Differs,
        };
        let mut rest = reply.json;
        rest.as_object_mut().unwrap().retain(|name, _| {
            ["message", "notes", "sql", "params", "current", "baseline", "change"]
                .contains(&&**name)
        });
        let why = verdict.err().unwrap_or_default();
        (outcome, format!("server {server}, {key}: {arguments}\n  {why}\n  {rest}"))
    }
}

/// A question that no row meets proves little, so it is drawn once more.
fn with_rows<T>(mut draw: impl FnMut() -> T, rows: impl Fn(&T) -> usize) -> T {
    Some(draw()).filter(|question| rows(question) > 0).unwrap_or_else(draw)
}

#[test]
fn figures_are_those_of_exact_arithmetic_over_the_logical_rows() {
    let cases = number_from_env("ORACLE_CASES", 33);
    let seed = number_from_env("ORACLE_SEED", 1);
    let questions = (cases / FAMILIES).clamp(1, MOST_QUESTIONS);
    let world = World::start();
    let started = Instant::now();
    let tally = Mutex::new(BTreeMap::<Outcome, u64>::new());
    let numbers = Mutex::new(0..cases.div_ceil(questions));
    let next = || numbers.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some(number) = next() {
                    for outcome in world.try_table(seed, number, questions) {
                        *tally.lock().unwrap().entry(outcome).or_default() += 1;
                    }
                    if number % PROGRESS_EVERY == PROGRESS_EVERY - 1 {
                        println!("after {:.0?}: {:?}", started.elapsed(), tally.lock().unwrap());
                    }
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("seed {seed} on {}, {:.0?}: {tally:?}", *ENGINE, started.elapsed());
    let count = |outcome| tally.get(&outcome).copied().unwrap_or(0);
    assert_eq!(count(Outcome::Differs), 0);
    assert!(count(Outcome::Refused) <= cases.div_ceil(100), "too many were refused");
    assert!(count(Outcome::Same) >= cases * 2 / 3, "too few compared any rows");
}
