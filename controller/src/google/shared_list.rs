//! One list of a region's executions, for all the observations that follow one there. A GET for each would
//! spend the read budget long before each had been read.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use runwitness_cloudrun::Answer;
use runwitness_core::{
    Consequence,
    base::{json::text_of, names::Place},
    google::{access::Identity, pages::Cursor, request::Request},
};
use tokio::sync::Mutex;

use super::Reader;

/// With fewer executions, a page costs more than it saves. One more page is read for each such number.
const EXECUTIONS_FOR_A_PAGE: usize = 20;
/// No observation polls more often, so none is given the same reply twice.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// An execution that nobody has asked about for this long is no longer looked for.
const WANTED_FOR: Duration = Duration::from_secs(60);
/// How long GETs serve after the list was refused.
const REFUSED_FOR: Duration = Duration::from_secs(600);

/// By the identity, the project and the region. One identity's list is never given to another.
#[derive(Default)]
pub struct SharedLists(parking_lot::Mutex<HashMap<(Identity, String), Arc<Region>>>);

#[derive(Default)]
struct Region {
    /// The path of each execution, and when it was last asked about.
    wanted: parking_lot::Mutex<HashMap<String, Instant>>,
    list: Mutex<List>,
}

#[derive(Default)]
struct List {
    /// Until then it is not read from the start again.
    kept_until: Option<Instant>,
    /// Where it goes on. `None` once a page has failed.
    cursor: Option<Cursor>,
    pages: usize,
    sent_at: Timestamp,
    items: HashMap<String, Vec<u8>>,
}

impl SharedLists {
    /// What `request`, the GET of an execution, would give. `None` if the list is not worth reading, or lacks it.
    pub async fn answer(&self, reader: &Reader, place: &Place, request: &Request) -> Option<Answer> {
        let identity = reader.google.policy.identity(&reader.namespace, &place.project)?.clone();
        let region = self.0.lock().entry((identity, place.resource(""))).or_default().clone();
        region.wanted.lock().insert(request.path.clone(), Instant::now());
        let mut list = region.list.lock().await;
        if list.kept_until.is_none_or(|until| until <= Instant::now()) {
            region.wanted.lock().retain(|_, asked_at| asked_at.elapsed() < WANTED_FOR);
            let cursor = Some(Cursor::all_executions(place));
            *list = List { cursor, sent_at: Timestamp::now(), ..List::default() };
        }
        if !list.items.contains_key(&request.path) {
            region.read_on(&mut list, reader).await;
        }
        Some(Answer { reply: Ok(list.items.get(&request.path)?.clone()), sent_at: list.sent_at })
    }
}

impl Region {
    /// It is asked anew for each page, since after a restart more observations ask all the time. Were they sent to
    /// GETs, the next list would wait behind those for its share of the budget.
    fn is_worth_a_page(&self, list: &List) -> bool {
        let wanted = self.wanted.lock();
        list.pages < wanted.len() / EXECUTIONS_FOR_A_PAGE
            && wanted.keys().any(|path| !list.items.contains_key(path))
    }

    async fn read_on(&self, list: &mut List, reader: &Reader) {
        while self.is_worth_a_page(list)
            && let Some(cursor) = &mut list.cursor
            && let Some(request) = cursor.request()
        {
            let page = match cursor.advance(&reader.get(&request).await) {
                Ok(page) => page,
                Err(problem) => {
                    let pause =
                        if problem.consequence() == Consequence::Retry { FRESH_FOR } else { REFUSED_FOR };
                    *list = List { kept_until: Some(Instant::now() + pause), ..List::default() };
                    return;
                }
            };
            // The others are kept too, since their observations may only not have asked yet.
            for item in page {
                list.items.insert(format!("/v2/{}", text_of(&item["name"])), item.to_string().into_bytes());
            }
            list.pages += 1;
            list.kept_until = Some(Instant::now() + FRESH_FOR);
        }
    }
}
