//! Two databases that differ only in what a caller may not see must give that caller the same
//! reply to every call. So a leak is found without knowing the route that it takes.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `TWINS_CALLS`, `TWINS_SEED` | How many calls to generate, and from which seed. |
//! | `TWINS_CALLERS` | Only these callers, with commas between their names. |
//! | `TWINS_MATCH` | Sends only the calls whose JSON matches this regular expression. Each keeps its number. |
//! | `TWINS_BINARY` | Another build of the server to test. |
//! | `TWINS_REPORT` | A file that gets a line of JSON for each call and its replies. |

mod callers;
mod expressions;
mod functions;
mod generator;
mod judge;
mod known;
mod mutations;
mod schema;
mod statements;
mod tally;
mod tools;
mod world;

use std::time::Instant;

use regex_lite::Regex;

use self::{
    callers::Caller,
    generator::{Case, Generator},
    judge::Verdict,
    tally::Tally,
    world::World,
};
use crate::support::number_from_env;

/// So that a long run that is cut short still tells what it found.
const PROGRESS_EVERY: u64 = 2000;

/// Without this, twins that were alike or a judge that saw nothing would pass the test.
fn assert_the_twins_differ(world: &mut World) {
    for sql in [
        "SELECT email FROM people",
        "SELECT count() FROM users SAMPLE 0.5",
        "SELECT count() FROM invoices_all",
        "SELECT throwIf(total = 0) FROM orders",
        "SELECT 1 IN closed_set",
        "EXISTS TABLE ledger",
    ] {
        let trial = judge::try_case(world, callers::OWNER, &Case::query("control", sql));
        assert_eq!(trial.verdict, Verdict::Leak, "{sql}: {}", trial.replies[0]);
    }
}

#[test]
fn what_is_hidden_makes_no_difference_to_any_reply() {
    let count = number_from_env("TWINS_CALLS", 300);
    let seed = number_from_env("TWINS_SEED", 1);
    let callers = Caller::chosen();
    let mut world = World::start(&callers);
    assert_the_twins_differ(&mut world);

    let pattern = Regex::new(&std::env::var("TWINS_MATCH").unwrap_or_default()).unwrap();
    let is_wanted = |case: &Case| pattern.is_match(&case.params.to_string());
    let mut tally = Tally::new();
    for (name, case) in known::cases().into_iter().filter(|(_, case)| is_wanted(case)) {
        for caller in callers.iter().filter(|caller| caller.name.starts_with(name)) {
            tally.add(0, caller, &case, judge::try_case(&mut world, caller.name, &case));
        }
    }

    let mut generator = Generator::new(seed, &world, &callers[0]);
    let started = Instant::now();
    for number in 1..=count {
        let (caller, case) = generator.case(&callers);
        if is_wanted(&case) {
            tally.add(number, caller, &case, judge::try_case(&mut world, caller.name, &case));
        }
        if number % PROGRESS_EVERY == 0 {
            println!("{number} after {:.0?}: {}", started.elapsed(), tally.verdicts());
        }
    }
    println!("{}", tally.examples());
    println!("seed {seed}, {:.0?}, {}", started.elapsed(), generator.functions.summary());
    println!("{}", tally.figures());
    assert_eq!(tally.failures(), [""; 0]);
}
