//! One list of a region's Jobs, services or worker pools, for all the Releases that are checked at the same tick.
//! Only a hash of each item is kept.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use runwitness_core::{
    Consequence, Problem,
    base::{names::Digest, units},
    google::access::Identity,
    release::fingerprint::{List, ListCursor, Member},
};
use tokio::{sync::Mutex, time::sleep};

use super::Reader;

/// A page is larger than a GET, so one is read only for this many askers.
const ASKERS_FOR_A_PAGE: usize = 4;
/// The Releases of one tick are reconciled one after another. The first waits this long to learn how many there are.
const TIME_TO_GATHER: Duration = Duration::from_millis(100);
/// How long GETs serve after the list was refused.
const REFUSED_FOR: Duration = Duration::from_secs(600);

/// One identity's list is never given to another. Each period has ticks of its own.
#[derive(Default)]
pub struct Fingerprints(parking_lot::Mutex<HashMap<ListKey, Arc<Shared>>>);

/// Who reads, in which region, which list, and with which period.
type ListKey = (Identity, String, List, Duration);

#[derive(Default)]
struct Shared {
    /// The latest tick, and how many have asked about it.
    askers: parking_lot::Mutex<(Timestamp, usize)>,
    list: Mutex<Listed>,
}

#[derive(Default)]
struct Listed {
    began_at: Timestamp,
    /// Where it goes on. `None` before the first page, and after a refusal.
    cursor: Option<ListCursor>,
    pages: usize,
    /// By the path of each one's GET.
    items: HashMap<String, Digest>,
    /// Why a page could not be read. A GET for each asker would only add to an outage.
    failure: Option<Problem>,
    refused_until: Timestamp,
}

impl Fingerprints {
    /// The member's fingerprint, from a list that was begun at `tick` or later. `None` if it takes a GET: few are
    /// asking, the list is refused, or it lacks the member.
    pub async fn listed(
        &self,
        reader: &Reader,
        member: &Member,
        period: Duration,
        tick: Timestamp,
    ) -> Option<Result<Digest, Problem>> {
        let identity = reader.google.policy.identity(&reader.namespace, &member.place.project)?.clone();
        let shared = self
            .0
            .lock()
            .entry((identity, member.place.resource(""), member.list, period))
            .or_default()
            .clone();
        shared.count_asker(tick);
        sleep(TIME_TO_GATHER).await;

        let list = &mut *shared.list.lock().await;
        let now = Timestamp::now();
        if list.began_at < tick && list.refused_until < now {
            *list = Listed {
                began_at: now,
                cursor: Some(ListCursor::new(member.list, &member.place)),
                ..Listed::default()
            };
        }
        while !list.items.contains_key(&member.request.path)
            && list.failure.is_none()
            && list.pages < shared.askers.lock().1 / ASKERS_FOR_A_PAGE
            && let Some(cursor) = &mut list.cursor
            && let Some(request) = cursor.request()
        {
            match cursor.advance(&reader.get(&request).await) {
                Ok(page) => list.items.extend(page),
                Err(problem) if problem.consequence() == Consequence::Retry => list.failure = Some(problem),
                Err(_) => {
                    *list = Listed { refused_until: units::after(now, REFUSED_FOR), ..Listed::default() }
                }
            }
            list.pages += 1;
        }
        list.items.get(&member.request.path).cloned().map(Ok).or(list.failure.clone().map(Err))
    }
}

impl Shared {
    fn count_asker(&self, tick: Timestamp) {
        let (latest, count) = &mut *self.askers.lock();
        if tick > *latest {
            (*latest, *count) = (tick, 0);
        }
        *count += 1;
    }
}
