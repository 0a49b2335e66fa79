//! Turns a caller's SQL into a query that may run, and remembers scope verdicts briefly.

use std::{cell::RefCell, collections::HashMap, rc::Rc, sync::Arc, time::Instant};

use actix::{Actor, Context, Handler, Message};

use super::{CacheKey, Call, Reply};
use crate::{
    access::{self, Verdict},
    db::catalogue,
    error::Result,
    sql::{Caps, Statement, ValidatedQuery, params::Params, validate},
};

const MAX_VERDICTS: usize = 1000;
/// A longer query's verdict is not kept, which bounds the memory that verdicts take.
const MAX_REMEMBERED_SQL: usize = 16 * 1024;

pub(crate) struct Admitted {
    pub(crate) query: ValidatedQuery,
    /// For a restricted caller.
    pub(crate) verdict: Option<Arc<Verdict>>,
}

pub(super) struct Validate {
    pub(super) call: Call,
    pub(super) sql: String,
    pub(super) params: Params,
    pub(super) caps: Caps,
    pub(super) reply: Reply<Admitted>,
}

impl Message for Validate {
    type Result = ();
}

type Verdicts = RefCell<HashMap<CacheKey, (Instant, Arc<Verdict>)>>;

#[derive(Default)]
pub(super) struct Validator {
    verdicts: Rc<Verdicts>,
}

impl Actor for Validator {
    type Context = Context<Self>;
}

impl Handler<Validate> for Validator {
    type Result = ();

    /// A task each, so that neither a slow scope check nor a panic holds up other callers.
    fn handle(&mut self, message: Validate, _: &mut Context<Self>) {
        let Validate { call, sql, params, caps, mut reply } = message;
        let verdicts = self.verdicts.clone();
        actix::spawn(async move {
            let admitted = tokio::select! {
                biased;
                admitted = admit(call, &sql, &params, caps, &verdicts) => admitted,
                () = reply.closed() => return,
            };
            let _ = reply.send(admitted);
        });
    }
}

async fn admit(
    call: Call,
    sql: &str,
    params: &Params,
    caps: Caps,
    verdicts: &Verdicts,
) -> Result<Admitted> {
    let query = validate(sql, params, caps)?;
    if !call.caller.is_restricted() {
        return Ok(Admitted { query, verdict: None });
    }
    let key = CacheKey::new(&call.caller, sql, params);
    let is_live = |(reached, _): &(Instant, _)| reached.elapsed() < catalogue::TTL;
    let known = verdicts.borrow().get(&key).cloned().filter(is_live);
    let verdict = match known {
        Some((_, verdict)) => verdict,
        None => {
            let verdict = Arc::new(Box::pin(review(&call, sql, params)).await?);
            let mut verdicts = verdicts.borrow_mut();
            if verdicts.len() >= MAX_VERDICTS {
                verdicts.clear();
            }
            if key.len() + verdict.sql.len() <= MAX_REMEMBERED_SQL {
                verdicts.insert(key, (Instant::now(), verdict.clone()));
            }
            verdict
        }
    };
    Ok(Admitted { query: validate(&verdict.sql, params, caps)?, verdict: Some(verdict) })
}

async fn review(call: &Call, sql: &str, params: &Params) -> Result<Verdict> {
    let mut inlined = None;
    let statement = Statement::read(sql, params, &mut inlined)?;
    access::review(&statement, params, call, async |max_age| call.sight(max_age).await).await
}
