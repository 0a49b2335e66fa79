//! Reads a `.env` file with its values as typed.
//!
//! The dotenv and INI crates expand `$`, drop the quotes in JSON, or join a line that ends in a
//! backslash to the next. Each would silently change a password or a scope.

use std::path::Path;

use crate::text::read_file;

pub(super) fn read(path: &Path) -> Result<Vec<(String, String)>, String> {
    let text = read_file(path).map_err(|error| error.to_string())?.replace("\r\n", "\n");
    // Were a lone CR not a line's end, a first comment would swallow the auth settings.
    let lines = text.split(['\n', '\r']).map(str::trim).zip(1..);
    let settings = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let parsed = settings.map(|(line, number)| {
        let (name, value) = line.split_once('=').unwrap_or_default();
        let name = name.to_ascii_uppercase();
        let name = match name.split_whitespace().collect::<Vec<_>>()[..] {
            [name] | ["EXPORT", name]
                if name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') =>
            {
                name
            }
            // The line is not quoted, since it may be the second half of a secret.
            _ => {
                return Err(format!(
                    "line {number} is not NAME=value; write each setting on one line"
                ));
            }
        };
        let value = unwrap(name, value.trim()).map_err(|fault| format!("{name} {fault}"))?;
        Ok((name.to_owned(), value.to_owned()))
    });
    parsed.collect()
}

/// The value without its quotes or trailing comment.
fn unwrap<'a>(name: &str, value: &'a str) -> Result<&'a str, &'static str> {
    let ends_line = |rest: &str| {
        rest.is_empty() || rest.starts_with([' ', '\t']) && rest.trim().starts_with('#')
    };
    let closer = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('{') if name == "MCP_AUTH_SCOPES" => '}',
        _ => return without_comment(name, value),
    };
    let mut closers = value.match_indices(closer).map(|(at, _)| at);
    match closers.find(|&at| at > 0 && ends_line(&value[at + 1..])) {
        Some(end) if closer == '}' => Ok(&value[..=end]),
        Some(end) => Ok(&value[1..end]),
        None => Err("opens a quote or brace that its line does not close"),
    }
}

fn without_comment<'a>(name: &str, value: &'a str) -> Result<&'a str, &'static str> {
    let is_secret = ["PASSWORD", "KEY", "TOKEN"].iter().any(|end| name.ends_with(end));
    for (at, _) in value.match_indices('#') {
        let is_spaced = value[at + 1..].starts_with([' ', '\t']);
        match value[..at].chars().last() {
            None if is_spaced => return Ok(""),
            Some(' ' | '\t') if is_secret && !is_spaced => {
                return Err(
                    "holds ` #`, which may or may not start a comment; put the value in quotes",
                );
            }
            Some(' ' | '\t') => return Ok(value[..at].trim_end()),
            _ => {}
        }
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<(String, String)>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read(file.path())
    }

    #[test]
    fn values_are_read_as_typed() {
        for (line, expected) in [
            ("A_PASSWORD=pa$word#1", "pa$word#1"),
            ("A_PASSWORD=#1;a=b:c", "#1;a=b:c"),
            (r"A_PASSWORD=a\n\b", r"a\n\b"),
            (r"A_PASSWORD=ends\", r"ends\"),
            ("A_PASSWORD=it's", "it's"),
            ("export a_password = 'a #b' # why", "a #b"),
            ("A_PASSWORD=\"a\"b\"", "a\"b"),
            ("A_PASSWORD=secret # why", "secret"),
            ("A_PASSWORD= # none", ""),
            ("A_PASSWORD=", ""),
            (r#"MCP_AUTH_SCOPES={"k":{"name":"a # b"}} # why"#, r#"{"k":{"name":"a # b"}}"#),
        ] {
            for newline in ["\n", "\r\n", "\r"] {
                let text = format!(
                    "\u{feff}# top{newline}{newline}  # indented{newline}{line}{newline}B=2"
                );
                let values: Vec<_> =
                    parse(&text).unwrap().into_iter().map(|(_, value)| value).collect();
                assert_eq!(values, [expected, "2"], "{text:?}");
            }
        }
    }

    #[test]
    fn doubtful_lines_are_refused_without_being_quoted() {
        for text in
            ["A_PASSWORD=hush #1", "A='hush", "A=1\nhush hush\nB=2", "A=1\nhush", "[hush]\nA=1"]
        {
            assert!(!parse(text).unwrap_err().to_lowercase().contains("hush"), "{text}");
        }
    }
}
