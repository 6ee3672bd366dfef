//! One list of a region's executions, and one of its Jobs, for all the observations that follow an execution there.
//! A GET for each would spend the read budget long before each had been read.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use runwitness_cloudrun::Answer;
use runwitness_core::{
    Consequence,
    base::{json::text_of, names::Place, units},
    google::{access::Identity, pages::Cursor, request::Request},
};
use serde_json::Value;
use tokio::sync::Mutex;

use super::Reader;

/// With fewer executions, a page costs more than it saves. One more page is read for each such number.
const EXECUTIONS_FOR_A_PAGE: usize = 20;
/// A region has at most 1,000 Jobs, and a wanted one may be on any page. So their list is worth reading to its end.
const PAGES_OF_JOBS: usize = 5;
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
    wanted: parking_lot::Mutex<BTreeMap<String, Instant>>,
    executions: Mutex<List>,
    jobs: Mutex<List>,
}

#[derive(Default)]
struct List {
    /// Until then it is not read from the start again.
    kept_until: Option<Instant>,
    /// Where it goes on. `None` once a page has failed.
    cursor: Option<Cursor>,
    pages: usize,
    sent_at: Timestamp,
    /// By the path of each one's GET.
    items: BTreeMap<String, Vec<u8>>,
    /// When the last item was created.
    oldest: Option<Timestamp>,
}

impl SharedLists {
    fn region(&self, reader: &Reader, place: &Place) -> Option<Arc<Region>> {
        let identity = reader.google.policy.identity(&reader.namespace, &place.project)?.clone();
        Some(self.0.lock().entry((identity, place.resource(""))).or_default().clone())
    }

    /// What `request`, the GET of an execution, would give. `None` if the list is not worth reading, or lacks it.
    pub async fn execution(&self, reader: &Reader, place: &Place, request: &Request) -> Option<Answer> {
        let region = self.region(reader, place)?;
        region.wanted.lock().insert(request.path.clone(), Instant::now());
        let mut list = region.executions.lock().await;
        if list.begin_again_if_stale(|| Cursor::all_executions(place)) {
            region.wanted.lock().retain(|_, asked_at| asked_at.elapsed() < WANTED_FOR);
        }
        if !list.items.contains_key(&request.path) {
            let lacks_one =
                |list: &List| region.wanted.lock().keys().any(|path| !list.items.contains_key(path));
            region.read_executions(&mut list, reader, lacks_one).await;
        }
        Some(Answer { reply: Ok(list.items.get(&request.path)?.clone()), sent_at: list.sent_at })
    }

    /// What `request`, the GET of a Job, would give.
    pub async fn job(&self, reader: &Reader, place: &Place, request: &Request) -> Option<Vec<u8>> {
        let region = self.region(reader, place)?;
        let mut list = region.jobs.lock().await;
        list.begin_again_if_stale(|| Cursor::jobs(place).with_large_pages());
        let is_more_needed =
            |list: &List| list.pages < PAGES_OF_JOBS && !list.items.contains_key(&request.path);
        list.read_on(reader, is_more_needed, |job| region.wants_a_run_of(job)).await;
        list.items.get(&request.path).cloned()
    }

    /// The executions of the Job that `request` would get, newest first, and the time back to which they are all
    /// there. It tries to reach `back_to`.
    pub async fn runs(
        &self,
        reader: &Reader,
        place: &Place,
        request: &Request,
        back_to: Timestamp,
    ) -> Option<(Vec<Value>, Timestamp)> {
        let region = self.region(reader, place)?;
        let mut list = region.executions.lock().await;
        let is_short = |list: &List| list.oldest.is_none_or(|oldest| oldest >= back_to);
        region.read_executions(&mut list, reader, is_short).await;
        let has_ended = list.cursor.as_ref()?.request().is_none();

        let below = format!("{}/", request.path);
        let items = list.items.range(below.clone()..).take_while(|(path, _)| path.starts_with(&below));
        let mut runs: Vec<Value> =
            items.map(|(_, item)| serde_json::from_slice(item).ok()).collect::<Option<_>>()?;
        runs.sort_by_key(|run| std::cmp::Reverse(created_at(run)));
        Some((runs, if has_ended { Timestamp::MIN } else { list.oldest? }))
            .filter(|(runs, _)| !runs.is_empty())
    }
}

fn created_at(item: &Value) -> Option<Timestamp> {
    units::timestamp(text_of(&item["createTime"]))
}

impl List {
    fn begin_again_if_stale(&mut self, cursor: impl FnOnce() -> Cursor) -> bool {
        let is_stale = self.kept_until.is_none_or(|until| until <= Instant::now());
        if is_stale {
            *self = Self { cursor: Some(cursor()), sent_at: Timestamp::now(), ..Self::default() };
        }
        is_stale
    }

    /// It keeps the items whose path `is_kept` accepts.
    async fn read_on(
        &mut self,
        reader: &Reader,
        is_more_needed: impl Fn(&Self) -> bool,
        is_kept: impl Fn(&str) -> bool,
    ) {
        while is_more_needed(self)
            && let Some(cursor) = &mut self.cursor
            && let Some(request) = cursor.request()
        {
            let page = match cursor.advance(&reader.get(&request).await) {
                Ok(page) => page,
                Err(problem) => {
                    let pause =
                        if problem.consequence() == Consequence::Retry { FRESH_FOR } else { REFUSED_FOR };
                    *self = Self { kept_until: Some(Instant::now() + pause), ..Self::default() };
                    return;
                }
            };
            for item in page {
                self.oldest = created_at(&item).or(self.oldest);
                let path = format!("/v2/{}", text_of(&item["name"]));
                if is_kept(&path) {
                    self.items.insert(path, item.to_string().into_bytes());
                }
            }
            self.pages += 1;
            self.kept_until = Some(Instant::now() + FRESH_FOR);
        }
    }
}

impl Region {
    /// Whether a page is worth its read is asked anew for each, since after a restart more observations ask all the
    /// time. Were they sent to GETs, the next list would wait behind those for its share of the budget.
    async fn read_executions(
        &self,
        list: &mut List,
        reader: &Reader,
        is_more_needed: impl Fn(&List) -> bool,
    ) {
        let is_worth_a_page = |list: &List| list.pages < self.most_pages() && is_more_needed(list);
        // Every execution is kept, since its observation may only not have asked yet.
        list.read_on(reader, is_worth_a_page, |_| true).await;
    }

    fn most_pages(&self) -> usize {
        self.wanted.lock().len() / EXECUTIONS_FOR_A_PAGE
    }

    fn wants_a_run_of(&self, job_path: &str) -> bool {
        let below = format!("{job_path}/");
        self.wanted.lock().range(below.clone()..).next().is_some_and(|(path, _)| path.starts_with(&below))
    }
}
