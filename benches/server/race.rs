//! The same loads on every contender, in turns, so that a drifting machine favours none of them.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    rc::Rc,
    time::Duration,
};

use crate::{
    contenders::{self, Contender, Product},
    database::{Database, ROWS},
    load::{self, Question, Turn},
    relay,
    support::{initialize, median, megabytes, quantile},
};

type Load = (&'static str, fn(u64) -> Question);

const LOADS: [Load; 3] = [
    ("repeated GROUP BY over 2M rows", repeated),
    ("uncached point query", point),
    ("uncached 1,000 rows of 4 columns", thousand_rows),
];

fn repeated(_: u64) -> Question {
    let sql =
        "SELECT kind, count() AS n, sum(amount) AS total FROM events GROUP BY kind ORDER BY kind";
    (sql.into(), vec!["refund".into(), "62625000".into()])
}

/// A prime step, so that ids are spread over the table and do not come round again in a run.
fn some_id(number: u64) -> u64 {
    number * 7919 % (ROWS - 1000)
}

pub(crate) fn point(number: u64) -> Question {
    let id = some_id(number);
    (
        format!("SELECT id, ts, amount, note FROM events WHERE id = {id}"),
        vec![format!("note-{id}-end")],
    )
}

fn thousand_rows(number: u64) -> Question {
    let (first, last) = (some_id(number), some_id(number) + 999);
    let sql =
        format!("SELECT id, ts, amount, note FROM events WHERE id BETWEEN {first} AND {last}");
    (sql, vec![format!("note-{first}-end"), format!("note-{last}-end")])
}

pub(crate) fn run(
    database: &Database,
    filter: &str,
    with_peers: bool,
    rounds: usize,
    turn: Duration,
) {
    let mut products = vec![Product::Ours];
    if with_peers {
        contenders::install_peers();
        products.extend([Product::Toolbox, Product::McpClickHouse]);
    }
    if "start and idle memory".contains(filter) {
        starts(database, &products, rounds);
    }
    products
        .splice(1..1, [Product::OursOnOneThread, Product::OursWithScopes, Product::OursWithGrants]);
    let mut contenders = vec![
        Contender::Direct,
        Contender::DirectTuned,
        Contender::DirectLimited,
        Contender::Relayed(relay::start(database.address())),
    ];
    for product in products {
        let process = Rc::new(product.start(database));
        contenders.push(Contender::InSession(product, process.clone()));
        contenders
            .extend((product == Product::Ours).then(|| Contender::Stateless(product, process)));
    }
    for (name, ask) in LOADS.into_iter().filter(|(name, _)| name.contains(filter)) {
        let mut turns: Vec<_> = contenders.iter().map(|_| Vec::new()).collect();
        for round in 0..=rounds {
            // Round 0 warms up, and each round starts with a different contender.
            for index in (0..contenders.len()).map(|place| (place + round) % contenders.len()) {
                let result = load::turn(database, &contenders[index], ask, turn);
                turns[index].extend((round > 0).then_some(result));
            }
        }
        report(name, &contenders, &turns);
    }
}

/// A ratio is the median of each round's, as the machine's speed drifts between rounds.
fn report(load: &str, contenders: &[Contender], turns: &[Vec<Turn>]) {
    let baselines = ["direct, tuned", "bare relay", "ours", "Toolbox"];
    let baselines = contenders.iter().zip(turns).filter(|(it, _)| baselines.contains(&&*it.name()));
    print!("\n{load:<34}{:>9}{:>14}{:>15}", "calls/s", "range", "CPU ms a call");
    baselines.clone().for_each(|(it, _)| print!("{:>17}", format!("÷ {}", it.name())));
    for (contender, own) in contenders.iter().zip(turns) {
        let rates = || own.iter().map(|turn| turn.calls_per_second);
        let range = format!("{:.0}-{:.0}", quantile(rates(), 0.0), quantile(rates(), 1.0));
        let cpu = median(own.iter().map(|turn| turn.cpu_ms_per_call));
        let cpu = contender.process().map(|_| format!("{cpu:.3}")).unwrap_or_default();
        print!("\n  {:<32}{:>9.0}{range:>14}{cpu:>15}", contender.name(), median(rates()));
        for (_, theirs) in baselines.clone() {
            let ratios = rates().zip(theirs).map(|(rate, turn)| rate / turn.calls_per_second);
            print!("{:>17.2}", median(ratios));
        }
    }
    println!();
}

fn starts(database: &Database, products: &[Product], rounds: usize) {
    let mut figures = vec![Vec::new(); products.len()];
    for _ in 0..rounds {
        for (product, figures) in products.iter().zip(&mut figures) {
            let process = product.start(database);
            std::thread::sleep(Duration::from_secs(1));
            let start = process.start_time.as_secs_f64() * 1000.0;
            figures.push([start, process.megabytes("VmRSS"), idle_on_stdio(*product, database)]);
        }
    }
    println!(
        "\n{:<34}{:>9}{:>18}{:>18}",
        "start and idle memory", "start ms", "HTTP MB", "stdio MB"
    );
    for (product, figures) in products.iter().zip(figures) {
        let [start, http, stdio] = [0, 1, 2].map(|at| median(figures.iter().map(|it| it[at])));
        println!("  {:<32}{start:>9.1}{http:>18.1}{stdio:>18.1}", product.name());
    }
}

/// The resident megabytes, a second after `initialize` was answered.
fn idle_on_stdio(product: Product, database: &Database) -> f64 {
    let mut command = product.command(database, None);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    writeln!(child.stdin.as_mut().unwrap(), "{}", initialize()).unwrap();
    let answer = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(answer.contains("serverInfo"), "{answer}");
    std::thread::sleep(Duration::from_secs(1));
    let size = megabytes(child.id(), "VmRSS");
    let _ = (child.kill(), child.wait());
    size
}
