//! Checks the source for text that names a tool outside a pointer, and so would reach every key.

use std::{fs, path::Path};

use crate::{config::BUILT_IN_TOOLS, text::find_word};

/// The instructions choose whole lines by tool, and the refusal of raw SQL says what a key lacks.
const EXEMPT_FILES: [&str; 3] = ["instructions.rs", "raw_sql.rs", "tests.rs"];
/// Elsewhere, "aggregate" is a plain word.
const NAMES_OF_AGGREGATE: [&str; 4] =
    ["use aggregate", "in aggregate", "or aggregate with", "`aggregate`"];

fn names(text: &str, tool: &str) -> bool {
    let text = text.to_ascii_lowercase();
    match tool {
        "aggregate" => NAMES_OF_AGGREGATE.iter().any(|words| find_word(&text, words).is_some()),
        _ => text != tool && find_word(&text, tool).is_some(),
    }
}

/// Whether `code` ends with a list of tools that has `tool`, as it does before a pointer's text.
fn ends_with_mark(code: &str, tool: &str) -> bool {
    let before = code.strip_suffix("format!(").unwrap_or(code).strip_suffix("],");
    let list = before.and_then(|before| before.rsplit_once("&["));
    list.is_some_and(|(_, list)| list.split(',').any(|item| item == format!("\"{tool}\"")))
}

/// The strings in `source` that name a tool without its mark. Comments and tests do not count.
fn unmarked(source: &str) -> Vec<String> {
    let mut found = Vec::new();
    // All that came before, without spaces, so that it does not matter where lines break.
    let mut code = String::new();
    let lines = source.lines().take_while(|line| *line != "mod tests {");
    for line in lines.filter(|line| !line.trim_start().starts_with("//")) {
        let line = line.replace("\\\"", "'").replace("'\"'", "");
        for (at, piece) in line.split('"').enumerate() {
            let is_string = at % 2 == 1;
            let is_unmarked = |tool: &&str| names(piece, tool) && !ends_with_mark(&code, tool);
            if is_string && BUILT_IN_TOOLS.iter().any(is_unmarked) {
                found.push(piece.to_owned());
            }
            let quote = if is_string { "\"" } else { "" };
            code.extend([quote].into_iter().chain(piece.split_whitespace()).chain([quote]));
        }
    }
    found
}

fn unmarked_under(path: &Path) -> Vec<String> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| unmarked_under(&entry.unwrap().path())).collect();
    }
    let is_exempt = path.ends_with(file!()) || EXEMPT_FILES.iter().any(|name| path.ends_with(name));
    if is_exempt || path.extension().is_none_or(|it| it != "rs") {
        return Vec::new();
    }
    let found = unmarked(&fs::read_to_string(path).unwrap());
    found.iter().map(|text| format!("{}: {text}", path.display())).collect()
}

#[test]
fn every_text_that_names_a_tool_is_marked() {
    let found = unmarked_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    assert!(found.is_empty(), "Put these in Note::pointer or Note::choice:\n{}", found.join("\n"));
}

#[test]
fn the_check_tells_marked_text_from_unmarked() {
    let source = r#"
        // "A comment may name run_query."
        error.hint("Use run_query.");
        Note::pointer(&["list_tables"], "Use list_tables or search_schema.");
        Note::pointer(
            &["list_tables", "run_query"],
            format!("Use list_tables, then {x} in run_query."),
        );
        Note::choice("Use ", &["describe_table"], ".");
        error.hint("Filter, or aggregate.").hint("Use aggregate.");
    "#;
    assert_eq!(
        unmarked(source),
        ["Use run_query.", "Use list_tables or search_schema.", "Use aggregate."]
    );
}
