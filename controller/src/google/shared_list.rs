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
    /// Until then it is not read again.
    kept_until: Option<Instant>,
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
            *list = region.read(reader, place).await;
        }
        Some(Answer { reply: Ok(list.items.get(&request.path)?.clone()), sent_at: list.sent_at })
    }
}

impl Region {
    async fn read(&self, reader: &Reader, place: &Place) -> List {
        let wanted = {
            let mut wanted = self.wanted.lock();
            wanted.retain(|_, asked_at| asked_at.elapsed() < WANTED_FOR);
            wanted.len()
        };
        let (mut cursor, mut list) =
            (Cursor::all_executions(place), List { sent_at: Timestamp::now(), ..List::default() });
        let mut found = 0;
        for _ in 0..wanted / EXECUTIONS_FOR_A_PAGE {
            let Some(request) = cursor.request().filter(|_| found < self.wanted.lock().len()) else { break };
            let page = match cursor.advance(&reader.get(&request).await) {
                Ok(page) => page,
                Err(problem) => {
                    let pause =
                        if problem.consequence() == Consequence::Retry { FRESH_FOR } else { REFUSED_FOR };
                    return List { kept_until: Some(Instant::now() + pause), ..List::default() };
                }
            };
            // The others are kept too, since their observations may only not have asked yet.
            for item in page {
                let path = format!("/v2/{}", text_of(&item["name"]));
                found += usize::from(self.wanted.lock().contains_key(&path));
                list.items.insert(path, item.to_string().into_bytes());
            }
            list.kept_until = Some(Instant::now() + FRESH_FOR);
        }
        list
    }
}
