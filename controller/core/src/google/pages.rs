//! A cursor over one of Cloud Run's lists, which come newest first. A page is judged and dropped.

use std::{
    collections::{HashSet, VecDeque},
    convert::identity,
};

use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{
    permission::{LIST_EXECUTIONS, LIST_JOBS, LIST_REVISIONS, LIST_SERVICES, LIST_WORKER_POOLS},
    recording::{Halt, Recording},
    reply::{ReadError, Reply},
    request::Request,
    service::{ServiceId, ServiceKind},
};
use crate::{
    Diagnostic::ServiceReplyMalformed,
    Problem,
    base::{
        json::{self, text_of},
        names::{Place, ProjectId},
    },
};

const PAGE_SIZE: usize = 50;
/// Google keeps about 1,000 executions of a Job and 1,000 revisions of a service, and allows 1,000 of each in a
/// region. So a list of more pages than this does not end.
const MAX_PAGES: usize = 500;
/// Google may send an empty page in the middle of a list, but not this many in a row.
const MAX_PAGES_WITH_NOTHING_NEW: usize = 25;
/// Pages are no snapshot, so an item can come again. It then comes soon, and only this many are remembered.
const REMEMBERED_ITEMS: usize = 8 * PAGE_SIZE;

pub struct Cursor {
    /// The first page's request, with no query.
    list: Request,
    page_size: usize,
    /// Whether the first page has only one item.
    is_first_alone: bool,
    /// `None` after the last page, and empty before the first.
    token: Option<String>,
    pages: usize,
    pages_with_nothing_new: usize,
    recent_uids: VecDeque<String>,
    /// The items that the caller had before the first page.
    given_uids: HashSet<String>,
    /// What is kept of each item.
    reduce: fn(Value) -> Value,
}

impl Cursor {
    fn new(list: Request) -> Self {
        Self {
            list,
            page_size: PAGE_SIZE,
            is_first_alone: false,
            token: Some(String::new()),
            pages: 0,
            pages_with_nothing_new: 0,
            recent_uids: VecDeque::new(),
            given_uids: HashSet::new(),
            reduce: identity,
        }
    }

    /// A Job that does not exist lists as empty, so read it first.
    pub fn executions(place: &Place, job: &str) -> Self {
        Self::new(Request::v2(place, &format!("jobs/{job}/executions"), "executions", LIST_EXECUTIONS))
    }

    /// A revision is smaller than an execution, and all of them are needed.
    pub fn revisions(id: &ServiceId) -> Self {
        let list = Request::v2(&id.place, &format!("{}/revisions", id.path()), "revisions", LIST_REVISIONS);
        Self::new(list).with_large_pages()
    }

    /// The executions of every Job of the region.
    pub fn all_executions(place: &Place) -> Self {
        Self::executions(place, "-").with_large_pages()
    }

    /// The regions in which Cloud Run is open to the project.
    pub fn locations(project: &ProjectId) -> Option<Self> {
        Request::locations(project).map(Self::new)
    }

    pub fn jobs(place: &Place) -> Self {
        Self::new(Request::v2(place, "jobs", "jobs", LIST_JOBS))
    }

    pub fn services(place: &Place, kind: ServiceKind) -> Self {
        let permission = if kind == ServiceKind::Service { LIST_SERVICES } else { LIST_WORKER_POOLS };
        Self::new(Request::v2(place, kind.collection(), kind.collection(), permission))
    }

    /// For a caller that goes through most of a long list.
    pub fn with_large_pages(self) -> Self {
        Self { page_size: 4 * PAGE_SIZE, ..self }
    }

    /// For a caller to whom the first item is usually enough.
    pub fn newest_first_and_alone(self) -> Self {
        Self { is_first_alone: true, ..self }
    }

    /// For a caller that needs little of each item, so that a page is never in memory whole. The `uid` must be kept.
    pub(crate) fn reducing_items(self, reduce: fn(Value) -> Value) -> Self {
        Self { reduce, ..self }
    }

    /// The next page's request, until the list has ended. A short or an empty page does not end it.
    pub fn request(&self) -> Option<Request> {
        let mut request = self.list.clone();
        let page_size = if self.is_first_alone && self.pages == 0 { 1 } else { self.page_size };
        request.path += &format!("?pageSize={page_size}&prettyPrint=false");
        match self.token.as_deref()? {
            "" => {}
            token => request.path += &format!("&pageToken={}", utf8_percent_encode(token, NON_ALPHANUMERIC)),
        }
        Some(request)
    }

    /// The items of the reply that have not come before. After an error the same page can be asked for again.
    pub fn advance(&mut self, reply: &Reply) -> Result<Vec<Value>, Problem> {
        let malformed =
            |why: &str| ServiceReplyMalformed.at(format!("a page of {}: {why}", self.list.resource));
        let body = match reply {
            Ok(body) => body,
            Err(ReadError::TooLarge) if self.page_size > 1 => {
                self.page_size /= 2;
                return Ok(Vec::new());
            }
            Err(error) => return Err(error.problem()),
        };
        let mut page = json::admit_page(body, json::MAX_REPLY_BYTES, self.reduce)
            .map_err(|why| malformed(&why.to_string()))?;
        let (listed, token) =
            (json::take(&mut page, self.list.resource), json::take(&mut page, "nextPageToken"));
        // Any other key means that this is not the list, and an empty list must not be taken for it.
        let is_page = page.is_object() && json::members(&page).all(|(_, rest)| json::is_unset(rest));
        let mut items = match listed {
            Value::Array(items) => items,
            Value::Null if is_page => Vec::new(),
            _ => return Err(malformed("it is not a list")),
        };
        let token = match token {
            Value::Null => None,
            Value::String(token) => Some(token).filter(|token| !token.is_empty()),
            _ => return Err(malformed("nextPageToken")),
        };
        let goes_on = token.is_some();
        if goes_on
            && (token == self.token
                || self.pages >= MAX_PAGES
                || self.pages_with_nothing_new >= MAX_PAGES_WITH_NOTHING_NEW)
        {
            return Err(malformed("the list does not end"));
        }
        self.token = token;
        items.retain(|item| self.is_new(text_of(&item["uid"])));
        self.pages += 1;
        self.pages_with_nothing_new = if items.is_empty() { self.pages_with_nothing_new + 1 } else { 0 };
        Ok(items)
    }

    fn is_new(&mut self, uid: &str) -> bool {
        if !uid.is_empty()
            && (self.given_uids.contains(uid) || self.recent_uids.iter().any(|seen| seen == uid))
        {
            return false;
        }
        self.recent_uids.push_front(uid.to_owned());
        self.recent_uids.truncate(REMEMBERED_ITEMS);
        true
    }
}

/// A list, item by item, for a decision that asks for its own reads. It holds one page at a time.
pub struct Listing {
    cursor: Cursor,
    page: VecDeque<Value>,
    /// How far back the items reach that were given at the start.
    given_back_to: Timestamp,
}

impl Listing {
    pub fn new(cursor: Cursor) -> Self {
        Self { cursor, page: VecDeque::new(), given_back_to: Timestamp::MAX }
    }

    /// Begins with items that another list gave: all that were created after `back_to`. The list itself is read
    /// only if more are asked for.
    pub fn beginning_with(mut cursor: Cursor, items: Vec<Value>, back_to: Timestamp) -> Self {
        cursor.given_uids = items.iter().map(|item| text_of(&item["uid"]).to_owned()).collect();
        Self { cursor, page: items.into(), given_back_to: back_to }
    }

    /// The read that the next item takes, unless it is at hand.
    pub fn next_request(&self) -> Option<Request> {
        if self.page.is_empty() { self.cursor.request() } else { None }
    }

    /// The present item, if it takes no read.
    pub fn at_hand(&self) -> Option<&Value> {
        self.page.front()
    }

    /// Once the items at hand are passed, no item that was created after this time is still to come.
    pub fn complete_back_to(&self) -> Timestamp {
        if self.cursor.token.is_none() { Timestamp::MIN } else { self.given_back_to }
    }

    /// The present item, or `None` at the end. It stays the present one until `pass`.
    pub fn current(&mut self, recording: &mut Recording) -> Result<Option<&Value>, Halt> {
        while self.page.is_empty()
            && let Some(request) = self.cursor.request()
        {
            self.page = self.cursor.advance(&recording.take(request)?)?.into();
        }
        Ok(self.page.front())
    }

    pub fn pass(&mut self) {
        self.page.pop_front();
    }
}
