//! Turns a caller's SQL into a query that may run, and briefly remembers what a scope made of it.

use std::{rc::Rc, sync::Arc};

use actix::{Actor, Context, Handler, Message};

use super::{
    cache::QueryKey,
    reply::{Reply, answer_in_task},
};
use crate::{
    catalogue::TTL,
    error::Result,
    policy::{Prepared, ScopedCatalogue, ScopedSql},
    sql::{Caps, Request},
    store::{HeapBytes, TtlMap},
};

const REMEMBERED_BYTES: usize = 8 << 20;

pub(crate) enum Subject {
    /// An unrestricted caller's, which needs only the read-only rules.
    Unrestricted(ScopedSql),
    Restricted {
        request: Arc<Request>,
        key: QueryKey,
        catalogue: ScopedCatalogue,
    },
}

pub(crate) struct Validate {
    pub(crate) subject: Subject,
    pub(crate) caps: Caps,
    pub(crate) reply: Reply<Prepared>,
}

impl Message for Validate {
    type Result = ();
}

type Remembered = TtlMap<QueryKey, Arc<ScopedSql>>;

pub(crate) struct Validator(Rc<Remembered>);

impl Default for Validator {
    fn default() -> Self {
        Self(TtlMap::new(REMEMBERED_BYTES, TTL).into())
    }
}

impl Actor for Validator {
    type Context = Context<Self>;
}

impl Handler<Validate> for Validator {
    type Result = ();

    fn handle(&mut self, Validate { subject, caps, reply }: Validate, _: &mut Context<Self>) {
        answer_in_task(reply, prepare(subject, caps, self.0.clone()));
    }
}

async fn prepare(subject: Subject, caps: Caps, remembered: Rc<Remembered>) -> Result<Prepared> {
    let (request, key, catalogue) = match subject {
        Subject::Unrestricted(sql) => return sql.prepare(caps),
        Subject::Restricted { request, key, catalogue } => (request, key, catalogue),
    };
    if let Some(known) = remembered.get(&key) {
        return known.prepare(caps);
    }
    let scoped = Arc::new(Box::pin(catalogue.review(request)).await?);
    if scoped.is_reusable() && !catalogue.is_provisional() {
        remembered.insert(key, scoped.clone(), scoped.heap_bytes());
    }
    scoped.prepare(caps)
}
