//! The engine's own functions and keywords, and ways to call each function that work.

use std::collections::HashMap;

use fastrand::Rng;

use super::oracle::{Answer, Oracle, Profile};

/// Each is a regular expression on the lower-case name.
const LEFT_OUT: [&str; 5] = [
    // Closed to every caller, or able to reach beyond the tables.
    "^file$|^catboost|^generateserialid$|^getclienthttpheader$|^addressto|^ai[a-z]|^hascolumnintable$|dns",
    // Slow on purpose, or internal.
    "^sleep|^_",
    // Random, or of the moment.
    "rand|^generate|shuffle|^fuzz|sample|^now|^today$|^yesterday$|^utc_?timestamp$|^cur|^localtime|uptime$|^datetime(64)?to(snowflakeid|uuidv7)$|^obfuscate",
    // Of the server, the account or the query, rather than of their arguments.
    "^filesystem|^get(setting|macro|server|mergetree|oskernel|max)|query_?(id|start)|^(enabled|default)(roles|profiles)$|user$|^connection_?id$|^transaction|host_?name$|^fqdn$|^tid$|^showcertificate$",
    // Of how the rows happen to be split into blocks.
    "^block|^rownumberin|^running|^neighbor$|^dumpcolumnstructure$|^lowcardinality",
];

/// Arguments to try, where `$s` is a string and `$n` a small number.
#[rustfmt::skip]
const SHAPES: &[&str] = &[
    "$s", "$n", "$n, 2", "$s, 'e'", "$s, 2", "[$n, 2]", "toDateTime($n, 'UTC')",
    "toDateTime($n, 'UTC'), 2", "v -> v > 1, [$n, 2]", "[$n, 2], [1, 3]", "[$n, 2], 1",
    "($n, 2), (1, 3)", "$s, ['e']", "$s, 'e', 'o'", "$n, 2, 3", "map($s, $n)", "toString($n)", "",
];

#[derive(Clone)]
pub(super) struct Call {
    pub(super) name: String,
    pub(super) arguments: &'static str,
    pub(super) is_aggregate: bool,
}

pub(super) struct Vocabulary<'a> {
    oracle: &'a Oracle,
    functions: Vec<(String, bool)>,
    /// Found when a function is first drawn, so that a short run stays short.
    shapes: HashMap<usize, Option<&'static str>>,
    keywords: Vec<String>,
}

impl<'a> Vocabulary<'a> {
    pub(super) fn of(oracle: &'a Oracle) -> Self {
        let functions = oracle.as_administrator(&format!(
            "SELECT name, is_aggregate FROM system.functions WHERE toString(origin) = 'System' AND NOT match(lower(name), '{}') ORDER BY name",
            LEFT_OUT.join("|")
        ));
        let functions = functions.lines().map(|line| line.split_once('\t').unwrap());
        let keywords = oracle.as_administrator(
            "SELECT DISTINCT arrayJoin(extractAll(keyword, '[A-Za-z_][A-Za-z_0-9]*')) AS word FROM system.keywords ORDER BY word",
        );
        Self {
            oracle,
            functions: functions.map(|(name, flag)| (name.into(), flag == "1")).collect(),
            shapes: HashMap::new(),
            keywords: keywords.lines().map(Into::into).collect(),
        }
    }

    pub(super) fn keyword(&self, random: &mut Rng) -> String {
        let word = random.choice(&self.keywords).unwrap();
        if random.bool() { word.to_lowercase() } else { word.clone() }
    }

    pub(super) fn call(&mut self, random: &mut Rng) -> Call {
        loop {
            let index = random.usize(..self.functions.len());
            let (name, is_aggregate) = self.functions[index].clone();
            let works = |shape: &&str| {
                let arguments = shape.replace("$s", "s").replace("$n", "n");
                let sql = format!(
                    "SELECT toString({name}({arguments})) FROM values('n UInt64, s String', (1, 'person1'), (2, 'page'))"
                );
                matches!(self.oracle.ask(Profile::Plain, &sql), Answer::Rows(_))
            };
            let shape =
                self.shapes.entry(index).or_insert_with(|| SHAPES.iter().copied().find(works));
            if let Some(arguments) = *shape {
                return Call { name, arguments, is_aggregate };
            }
        }
    }

    pub(super) fn summary(&self) -> String {
        let called = self.shapes.values().flatten().count();
        let functions = self.functions.len();
        let keywords = self.keywords.len();
        format!("{called} of {functions} functions called, {keywords} keywords to draw on")
    }
}
