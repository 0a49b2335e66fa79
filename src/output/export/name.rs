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

#[derive(Clone, Copy)]
pub(super) struct FileName {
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
        let mut parts = stem.strip_prefix("export-")?.split('-');
        let name = Self {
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
        write!(out, "{hidden}export-{}-{owner}-{id}.{extension}", self.expires)
    }
}
