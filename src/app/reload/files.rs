//! Tells whether the files that a reload reads have changed.
//!
//! It compares what they hold, read by path. Times and inodes would miss a swapped symbolic link,
//! or take a file that was saved unchanged for a new one.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::config::{Config, ScopeSource};

#[derive(Clone, PartialEq)]
enum Content {
    Unreadable,
    Empty,
    Digest([u8; 32]),
}

impl Content {
    fn of(path: &Path) -> Self {
        // To read a pipe would take its content, or wait for ever.
        match path.is_file().then(|| std::fs::read(path)) {
            Some(Ok(bytes)) if bytes.is_empty() => Self::Empty,
            Some(Ok(bytes)) => Self::Digest(Sha256::digest(bytes).into()),
            _ => Self::Unreadable,
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Contents {
    config: Option<Content>,
    others: Vec<Content>,
}

impl Contents {
    pub(super) fn has_empty_config(&self) -> bool {
        self.config == Some(Content::Empty)
    }
}

pub(super) struct Files {
    config: Option<PathBuf>,
    others: Vec<PathBuf>,
}

impl Files {
    pub(super) fn of(config: &Config) -> Self {
        let mut others = Vec::new();
        if let Some(ScopeSource::File(path)) = &config.auth.scopes {
            others.push(path.clone());
        }
        if let Some(files) = config.served_certificate() {
            others.extend([files.chain.clone(), files.key.clone()]);
        }
        Self { config: config.file.clone(), others }
    }

    /// It blocks.
    pub(super) fn contents(&self) -> Contents {
        Contents {
            config: self.config.as_deref().map(Content::of),
            others: self.others.iter().map(|path| Content::of(path)).collect(),
        }
    }
}
