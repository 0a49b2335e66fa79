use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::*;
use crate::{
    clickhouse::decode::decoder::Decoder,
    config::{Config, Variables},
    sql::Request,
};

const CAPS: Caps = Caps { rows: 10, bytes: 1000 };
const CALLER: u64 = 7;

fn with_cache(test: impl AsyncFnOnce(&Cache)) {
    actix::System::new().block_on(async {
        let limits = Config::read(Variables::default(), None).ok().unwrap().default.limits;
        let metrics = Metrics::new(prometheus::Registry::new(), limits.timeout).unwrap();
        test(&Cache::start(limits, metrics.into())).await;
    });
}

fn key() -> CacheKey {
    let request = Request::plain("SELECT n".into()).unwrap().key();
    let query = QueryKey { caller: CALLER, connection: 0, request, caps: CAPS };
    CacheKey { query, advice: Advice::None, declared: None }
}

fn one_row(value: u8) -> Result<RowSet> {
    let mut decoder = Decoder::new(CAPS, false);
    let _ = decoder.feed(format!("n\nUInt8\n{value}\n").as_bytes());
    decoder.finish(None)
}

fn value(fetched: &Fetched) -> u8 {
    fetched.rows.first::<(u8,)>().unwrap().0
}

async fn look_up(cache: &Cache, may_join: bool) -> Lookup {
    let deadline = Instant::now() + Duration::from_secs(60);
    cache.join_or_reserve(key(), may_join, deadline).await.unwrap()
}

async fn reserve(cache: &Cache, may_join: bool) -> Slot {
    match look_up(cache, may_join).await {
        Lookup::Reserved(slot) => slot,
        Lookup::Shared(_) => panic!("another run was joined"),
    }
}

/// Returns once the actor has handled every earlier message.
async fn settle(cache: &Cache) {
    cache.clear(CALLER + 1).await.unwrap();
}

#[test]
fn a_run_goes_on_for_a_call_that_joined_it_after_the_first_has_left() {
    with_cache(async |cache| {
        let (release, released) = oneshot::channel();
        let work = async { one_row(released.await.unwrap()) };
        let mut first = reserve(cache, true).await.fill(work).boxed_local();
        let mut second = look_up(cache, true).boxed_local();
        assert!((&mut first).now_or_never().is_none() && (&mut second).now_or_never().is_none());
        settle(cache).await;
        drop(first);
        settle(cache).await;
        release.send(42).unwrap();
        assert!(matches!(second.await, Lookup::Shared(Ok(fetched)) if value(&fetched) == 42));
        assert_eq!(value(&cache.get(&key()).unwrap()), 42);
    });
}

#[test]
fn a_run_that_everyone_has_left_stops_and_is_not_joined() {
    with_cache(async |cache| {
        let (held, dropped) = oneshot::channel::<()>();
        let endless = async move {
            let _held = held;
            std::future::pending().await
        };
        assert!(reserve(cache, true).await.fill(endless).now_or_never().is_none());
        reserve(cache, true).await;
        assert!(dropped.await.is_err());
    });
}

#[test]
fn a_call_that_joined_a_run_which_never_began_gets_a_slot_of_its_own() {
    with_cache(async |cache| {
        let unfilled = reserve(cache, true).await;
        let mut second = look_up(cache, true).boxed_local();
        assert!((&mut second).now_or_never().is_none());
        settle(cache).await;
        drop(unfilled);
        assert!(matches!(second.await, Lookup::Reserved(_)));
    });
}

#[test]
fn a_call_that_joined_a_run_which_used_up_its_time_gets_a_slot_of_its_own() {
    with_cache(async |cache| {
        let first = cache.join_or_reserve(key(), true, Instant::now()).await.unwrap();
        let Lookup::Reserved(slot) = first else { panic!("another run was joined") };
        let mut second = look_up(cache, true).boxed_local();
        assert!((&mut second).now_or_never().is_none());
        settle(cache).await;
        assert!(slot.fill(async { Err(Kind::Timeout.because("late")) }).await.is_err());
        assert!(matches!(second.await, Lookup::Reserved(_)));
    });
}

#[test]
fn a_panic_answers_internal_and_frees_the_key() {
    with_cache(async |cache| {
        let result = reserve(cache, true).await.fill(async { panic!("in a shared query") }).await;
        assert_eq!(result.err().unwrap().kind, Kind::Internal);
        reserve(cache, true).await;
    });
}

#[test]
fn an_earlier_run_does_not_replace_the_result_of_a_later_one() {
    with_cache(async |cache| {
        let earlier = reserve(cache, false).await;
        let later = reserve(cache, false).await;
        later.fill(async { one_row(2) }).await.unwrap();
        earlier.fill(async { one_row(1) }).await.unwrap();
        assert_eq!(value(&cache.get(&key()).unwrap()), 2);
    });
}

#[test]
fn a_run_that_began_before_a_clearing_answers_its_caller_but_is_not_kept() {
    with_cache(async |cache| {
        let slot = reserve(cache, true).await;
        cache.clear(CALLER).await.unwrap();
        assert_eq!(slot.fill(async { one_row(1) }).await.unwrap().len(), 1);
        assert!(cache.get(&key()).is_none());
    });
}

#[test]
fn a_result_is_not_reused_under_other_caps_or_other_advice() {
    with_cache(async |cache| {
        reserve(cache, true).await.fill(async { one_row(1) }).await.unwrap();
        let larger = QueryKey { caps: Caps { rows: 11, ..CAPS }, ..key().query };
        assert!(cache.get(&CacheKey { query: larger, ..key() }).is_none());
        assert!(cache.get(&CacheKey { advice: Advice::NotesAndHints, ..key() }).is_none());
        assert!(cache.get(&key()).is_some());
    });
}
