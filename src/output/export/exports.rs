//! The server's exports: who may make one, and how a finished file reaches its person.

use std::{fs, io::Write, sync::Arc};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::{
    conversion::{Target, Written},
    draft::Draft,
    fault::ExportFault,
    folder::{Folder, sweep_every},
    format::Format,
    link::{self, Download, Link, Missing, ROUTE},
    name::{Content, FileName, Subject, short_digest},
};
use crate::{
    auth::Caller,
    blocking::off_thread,
    config::{Config, ExportConfig},
    error::{Kind, Result},
    telemetry::Metrics,
    text::to_json,
};

pub(crate) struct Exports {
    config: ExportConfig,
    folder: Arc<Folder>,
    metrics: Arc<Metrics>,
}

/// A result's `export` field.
#[derive(Serialize)]
pub(crate) struct Export {
    pub(crate) rows: usize,
    bytes: u64,
    pub(crate) truncated: bool,
    expires: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// The file's name, which is no secret.
    #[serde(skip)]
    pub(crate) name: String,
}

impl Exports {
    /// `None` if exports are off. It touches no file.
    pub(crate) fn new(config: &Config, metrics: Arc<Metrics>) -> Option<Self> {
        let has_many_callers = config.http.is_some() && config.auth.scopes.is_some();
        let config = config.exports.clone();
        let used = metrics.export_disk_bytes.clone();
        let folder = Folder::new(config.folder.clone()?, config.disk_bytes, has_many_callers, used);
        Some(Self { folder: folder.into(), config, metrics })
    }

    /// Whether a file can be made, which leaves none. It blocks.
    pub(crate) fn check(&self) -> Result<(), String> {
        Draft::new(self.folder.clone(), Default::default(), 0).map(drop).map_err(|fault| {
            let folder = self.folder.path.display();
            format!("CLICKHOUSE_MCP_EXPORT_DIR ({folder}) must be a folder that this user may write. {fault}")
        })
    }

    /// Sweeps now, and from then on.
    pub(crate) fn keep_clean(&self) {
        let folder = self.folder.clone();
        let pause = sweep_every(self.config.ttl);
        tokio::spawn(async move {
            loop {
                let folder = folder.clone();
                // If the folder cannot be read, the next export says so.
                let _ = spawn_blocking(move || folder.sweep()).await;
                tokio::time::sleep(pause).await;
            }
        });
    }

    /// `None` if the caller may not export.
    pub(crate) fn max_rows(&self, caller: &Caller) -> Option<usize> {
        caller.max_export_rows(self.config.max_rows)
    }

    pub(crate) fn target(&self, caller: &Caller, format: Format) -> Result<Target> {
        let max_rows = self.max_rows(caller).ok_or_else(|| {
            Kind::Forbidden
                .because("Your scope does not allow exports.")
                .hint("Leave `export` out, or ask whoever runs the server for maxExportRows.")
        })?;
        let folder = self.folder.clone();
        let owner = short_digest(&caller.name);
        Ok(Target { folder, owner, format, max_rows, max_bytes: self.config.file_bytes })
    }

    /// `origin` is the address that the request came to, and `None` on stdio.
    pub(crate) async fn publish(
        &self,
        (written, subject): (Written, &str),
        origin: Option<&str>,
        caller: &Caller,
        call_id: String,
        connection: &str,
    ) -> Result<Export> {
        let Written { draft, rows, is_cut, format, .. } = written;
        let token = link::new_token();
        let bytes = draft.bytes();
        let name = FileName {
            subject: Subject::of(subject),
            // Rounded up, so that it lasts no less than is stated.
            expires: (Utc::now() + self.config.ttl).timestamp() + 1,
            owner: short_digest(&caller.name),
            id: short_digest(&token),
            content: Content::Rows(format),
        };
        let link = origin.map(|_| Link {
            scope: caller.scope_fingerprint(),
            caller: caller.name.clone(),
            tenant: caller.scope_settings.tenant(),
            connection: connection.into(),
            call_id,
            rows,
        });
        let folder = self.folder.clone();
        let publish = move || {
            let link =
                link.map(|it| folder.create(name.link())?.write_all(to_json(&it).as_bytes()));
            link.transpose().and_then(|_| draft.publish(name)).map_err(|error| {
                let _ = fs::remove_file(folder.path_of(name.link()));
                ExportFault::Disk(error)
            })
        };
        off_thread(publish).await??;
        self.metrics.exports.inc();
        self.metrics.export_bytes.inc_by(bytes);
        let base = origin.map(|origin| self.config.public_url.as_deref().unwrap_or(origin));
        let expires = DateTime::from_timestamp(name.expires, 0).unwrap_or_default();
        Ok(Export {
            rows,
            bytes,
            truncated: is_cut,
            expires: expires.to_rfc3339_opts(SecondsFormat::Secs, true),
            path: base.is_none().then(|| self.folder.path_of(name).display().to_string()),
            url: base.map(|base| format!("{base}{ROUTE}/{token}/{name}")),
            name: name.to_string(),
        })
    }

    /// The file behind a link. Whether its scope is still in force is for the caller to check.
    pub(crate) async fn open(&self, token: &str, name: &str) -> Result<Download, Missing> {
        let name = link::name_for(token, name)?;
        let folder = self.folder.clone();
        off_thread(move || link::open(&folder, name)).await.ok().flatten().ok_or(Missing::Unknown)
    }
}
