//! Generated queries, run as a ClickHouse user with grants of its own (the oracle), and through
//! a scope, both without and with the roles that `grants` prints.
//!
//! `DIFFERENTIAL_QUERIES` and `DIFFERENTIAL_SEED` give a longer or a different run.

mod clauses;
mod expressions;
mod generator;
mod judge;
mod oracle;
mod rows;
mod sources;
mod tally;
mod vocabulary;
mod world;

use std::{sync::Mutex, thread, time::Instant};

use self::{generator::Generator, tally::Tally, vocabulary::Vocabulary, world::World};
use crate::support::number_from_env;

/// Enough to keep two cores busy, as each waits for one process at a time.
const THREADS: usize = 3;
/// So that a long run that is cut short still tells what it found.
const PROGRESS_EVERY: u64 = 5000;

#[test]
fn a_scope_gives_what_clickhouse_gives_with_the_same_grants() {
    let count = number_from_env("DIFFERENTIAL_QUERIES", 400);
    let seed = number_from_env("DIFFERENTIAL_SEED", 1);
    let world = World::start();
    let tally = Mutex::new(Tally::default());
    let mut generator = Generator::new(seed, Vocabulary::of(&world.oracle));
    // One generator behind a lock, so that a seed gives the same queries however threads interleave.
    let cases = Mutex::new((1..=count).map(|number| (number, generator.case())));
    let next = || cases.lock().unwrap().next();
    let started = Instant::now();
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some((number, case)) = next() {
                    let trial = judge::try_case(&world, world.caller(number), &case);
                    let mut tally = tally.lock().unwrap();
                    tally.add(trial);
                    if number % PROGRESS_EVERY == 0 {
                        println!("{}", tally.examples());
                        println!("{number} after {:.0?}: {}", started.elapsed(), tally.figures());
                    }
                }
            });
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("{}", tally.examples());
    println!("seed {seed}, {:.0?}, {}", started.elapsed(), generator.vocabulary.summary());
    println!("{}", tally.figures());
    assert_eq!(tally.failures(), [""; 0]);
}
