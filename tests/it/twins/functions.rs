//! The engine's own functions, and ways to call each that it accepts.

use std::collections::HashMap;

use fastrand::Rng;

use super::schema::Kind;
use crate::support::*;

/// Each is a regular expression on the lower-case name.
const LEFT_OUT: [&str; 4] = [
    // Able to reach files, the network or other programs.
    "^file$|^catboost|^generateserialid$|^addressto|^ai[a-z]|^hascolumnintable$|dns|^eval",
    // Slow on purpose, internal, or with a result that can be vast.
    "^sleep|^_|^h3(tochildren|kring|hexring|line|polygon)|^geohashesinbox$|^timeslots$|^timeseries(range|fromgrid)|resample",
    // Random, or of the moment.
    "rand|^generate|shuffle|^fuzz|sample|^now|^today$|^yesterday$|^utc_?timestamp$|^current_?(date|time)|^curdate$|^localtime|uptime$|^datetime(64)?to(snowflakeid|uuidv7)$|^obfuscate",
    // Of the server or the request, which differ between the twins.
    "^filesystem|^getserverport$|^tcpport$|^serveruuid$|query_?(id|start)|^connection_?id$|^transaction|^tid$|^showcertificate$|^getclienthttpheader$",
];

/// Arguments to try. Each `$` and letter stands for a value of one [`Kind`].
#[rustfmt::skip]
const SHAPES: &[&str] = &[
    "$s", "$n", "$t", "$l", "$m", "[$n, 2]", "($n, 2)", "",
    "$s, 'n'", "$s, $s", "$s, 2", "$n, 2", "$n, $n", "$t, 2", "$t, $t", "$t, 'UTC'", "$l, 'red'",
    "$l, $l", "$l, 1", "$m, 'plan'", "'n', $s", "$s, ['n']", "v -> v > 'p', $l", "[$n, 2], [1, 3]",
    "($n, 2), (1, 3)", "(k, v) -> v > 'p', $m",
    "$s, 'n', 'o'", "$s, 1, 2", "$n, 2, 3", "'day', $t, $t",
];

const PROBE: &str = "(SELECT materialize('own1') AS s, materialize(toUInt32(5)) AS n, materialize(toDateTime('2024-01-20 09:00:00', 'UTC')) AS t, materialize(['red']) AS l, materialize(map('plan', '1')) AS m)";

/// Finding how to call a function costs as much as several cases. So functions come into play bit
/// by bit, in an order that the seed decides.
const DRAWS_TO_REACH_ALL: usize = 5000;

const WRONG_COUNT: u32 = 42;
/// The codes with which ClickHouse turns down a call whatever its values are.
const WRONG_CALL: [u32; 10] = [WRONG_COUNT, 34, 35, 36, 43, 44, 46, 48, 53, 386];

#[derive(Clone)]
pub(super) struct Call {
    pub(super) name: String,
    pub(super) arguments: &'static str,
    /// `None` if it failed on the values that it was tried with.
    pub(super) result: Option<Kind>,
}

pub(super) struct Functions {
    url: String,
    agent: ureq::Agent,
    pub(super) scalars: Vec<String>,
    pub(super) aggregates: Vec<String>,
    /// Found when a function is first drawn, so that a short run stays short.
    calls: HashMap<String, Option<Call>>,
    draws: usize,
}

impl Functions {
    pub(super) fn of(clickhouse: &ClickHouse, random: &mut Rng) -> Self {
        let mut names = |is_aggregate: u8| {
            let listed = clickhouse.run(&format!(
                "SELECT name FROM system.functions WHERE is_aggregate = {is_aggregate} AND toString(origin) = 'System' AND NOT match(lower(name), '{}') ORDER BY name",
                LEFT_OUT.join("|")
            ));
            let mut names: Vec<String> = listed.lines().map(Into::into).collect();
            random.shuffle(&mut names);
            names
        };
        let url = clickhouse.url();
        let calls = HashMap::new();
        Self { url, agent: agent(), scalars: names(0), aggregates: names(1), calls, draws: 0 }
    }

    pub(super) fn draw(&mut self, random: &mut Rng, is_aggregate: bool) -> Call {
        loop {
            let names = if is_aggregate { &self.aggregates } else { &self.scalars };
            self.draws += 1;
            let in_play = 1 + names.len() * self.draws.min(DRAWS_TO_REACH_ALL) / DRAWS_TO_REACH_ALL;
            let name = names[random.usize(..in_play.min(names.len()))].clone();
            if !self.calls.contains_key(&name) {
                self.calls.insert(name.clone(), self.find_call(&name));
            }
            if let Some(call) = &self.calls[&name] {
                return call.clone();
            }
        }
    }

    /// The first shape that works, or else the first that fails only on its values.
    fn find_call(&self, name: &str) -> Option<Call> {
        let mut wrong_counts = Vec::new();
        let mut failing = None;
        for arguments in SHAPES {
            let count = argument_count(arguments);
            if wrong_counts.contains(&count) {
                continue;
            }
            let call = |result| Call { name: name.into(), arguments, result };
            match self.result_type(name, arguments)? {
                Ok(type_name) => return Some(call(Some(Kind::of(&type_name)))),
                Err(WRONG_COUNT) => wrong_counts.push(count),
                Err(code) if WRONG_CALL.contains(&code) => {}
                Err(_) => failing = failing.or(Some(call(None))),
            }
        }
        failing
    }

    /// The type, or the error's code. `None` if ClickHouse went down, which the next case notices.
    fn result_type(&self, name: &str, arguments: &str) -> Option<Result<String, u32>> {
        let arguments = arguments.replace('$', "");
        let sql = format!("SELECT toTypeName({name}({arguments}) AS r), r FROM {PROBE}");
        let mut response = self.agent.post(&self.url).send(sql).ok()?;
        if let Some(code) = response.headers().get("X-ClickHouse-Exception-Code") {
            let code = code.to_str().unwrap().parse().unwrap();
            response.body_mut().read_to_vec().ok()?;
            return Some(Err(code));
        }
        let body = response.body_mut().read_to_vec().ok()?;
        Some(Ok(String::from_utf8_lossy(&body).split('\t').next()?.into()))
    }

    pub(super) fn summary(&self) -> String {
        let called = self.calls.values().flatten().count();
        format!("{called} of {} functions drawn", self.scalars.len() + self.aggregates.len())
    }
}

/// Of the list that starts `text`, and ends with it or at an unmatched bracket.
pub(super) fn argument_count(text: &str) -> usize {
    let mut depth = 0;
    let mut count = 0;
    for character in text.chars() {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' if depth == 0 => break,
            ')' | ']' => depth -= 1,
            ',' if depth == 0 => count += 1,
            _ => {}
        }
        count = count.max(1);
    }
    count
}
