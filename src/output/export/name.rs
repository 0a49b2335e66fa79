//! Our files' names. They say all that clean-up and the limits need, so any server can do both.

use std::fmt;

use sha2::{Digest, Sha256};

use super::format::Format;

/// Stands for a caller's name.
pub(super) type Owner = [u8; 6];
/// Stands for a link's token, which cannot be worked out from it.
pub(super) type Id = [u8; 12];

pub(super) fn short_digest<const N: usize>(text: &str) -> [u8; N] {
    let digest = Sha256::digest(text);
    std::array::from_fn(|at| digest[at])
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Rows(Format),
    /// What a link to the rows depends on.
    Link,
    /// Rows that are still being written, where a file cannot be without a name.
    Draft,
}

/// What a file's rows are of, such as `orders`, in characters that any system and header can have.
#[derive(Clone, Copy, Default)]
pub(super) struct Subject([u8; 32]);

impl Subject {
    pub(super) fn of(text: &str) -> Self {
        let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let text = words.collect::<Vec<_>>().join("_");
        Self(std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)))
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches(['\0', '_'])
    }
}

#[derive(Clone, Copy)]
pub(super) struct FileName {
    /// It is empty for a query that reads no table, and for a draft.
    pub(super) subject: Subject,
    /// In Unix seconds.
    pub(super) expires: i64,
    pub(super) owner: Owner,
    pub(super) id: Id,
    pub(super) content: Content,
}

impl FileName {
    /// `None` unless it is, to the letter, a name that we give.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (stem, extension) = text.trim_start_matches('.').split_once('.')?;
        let mut parts = stem.split('-');
        let first = parts.next()?;
        let name = Self {
            subject: Subject::of(if stem.matches('-').count() > 3 { first } else { "" }),
            expires: parts.next()?.parse().ok()?,
            owner: hex::decode(parts.next()?).ok()?.try_into().ok()?,
            id: hex::decode(parts.next()?).ok()?.try_into().ok()?,
            content: match extension {
                "link" => Content::Link,
                "part" => Content::Draft,
                format => Content::Rows(Format::named(format)?),
            },
        };
        (name.to_string() == text).then_some(name)
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires <= chrono::Utc::now().timestamp()
    }

    /// What a browser saves it as.
    pub(super) fn for_download(&self, format: Format) -> String {
        let subject = Some(self.subject.as_str()).filter(|it| !it.is_empty()).unwrap_or("export");
        format!("{subject}-{}.{}", chrono::Utc::now().date_naive(), format.name())
    }

    pub(super) fn link(self) -> Self {
        Self { content: Content::Link, ..self }
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (hidden, extension) = match self.content {
            Content::Rows(format) => ("", format.name()),
            Content::Link => (".", "link"),
            Content::Draft => (".", "part"),
        };
        let owner = hex::encode(self.owner);
        let id = hex::encode(self.id);
        let expires = self.expires;
        match self.subject.as_str() {
            "" => write!(out, "{hidden}export-{expires}-{owner}-{id}.{extension}"),
            subject => {
                // A person keeps a file by renaming it, so a name with another subject is not ours.
                let check = hex::encode(short_digest::<2>(subject));
                write!(out, "{hidden}{subject}-{expires}-{owner}-{id}-{check}.{extension}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_known_as_ours_wherever_its_subject_is_cut() {
        for length in 0..40 {
            let subject = Subject::of(&format!("{}_v2 local", "a".repeat(length)));
            let content = Content::Link;
            let name = FileName { subject, expires: 1, owner: [1; 6], id: [2; 12], content };
            assert!(FileName::parse(&name.to_string()).is_some(), "{name}");
        }
    }
}
