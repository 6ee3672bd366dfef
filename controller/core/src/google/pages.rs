//! A cursor over one of Cloud Run's lists, which come newest first. A page is judged and dropped.

use std::collections::VecDeque;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{
    permission::LIST_EXECUTIONS,
    reply::{self, ReadError, Reply},
    request::Request,
};
use crate::{
    Diagnostic::ServiceReplyMalformed,
    Problem,
    base::{
        json::{self, text_of},
        names::Place,
    },
};

const PAGE_SIZE: usize = 50;
/// Google keeps about 1,000 executions of a Job, so a list of more pages than this does not end.
const MAX_PAGES: usize = 20_000;
/// Pages are no snapshot, so an item can come again. It then comes soon, and only this many are remembered.
const REMEMBERED_ITEMS: usize = 4 * PAGE_SIZE;

pub struct Cursor {
    /// The first page's request, with no query.
    list: Request,
    page_size: usize,
    /// `None` after the last page, and empty before the first.
    token: Option<String>,
    pages: usize,
    recent_uids: VecDeque<String>,
}

impl Cursor {
    fn new(list: Request) -> Self {
        Self {
            list,
            page_size: PAGE_SIZE,
            token: Some(String::new()),
            pages: 0,
            recent_uids: VecDeque::new(),
        }
    }

    /// A Job that does not exist lists as empty, so read it first.
    pub fn executions(place: &Place, job: &str) -> Self {
        Self::new(Request::v2(place, &format!("jobs/{job}/executions"), "executions", LIST_EXECUTIONS))
    }

    /// The next page's request, until the list has ended. A short or an empty page does not end it.
    pub fn request(&self) -> Option<Request> {
        let mut request = self.list.clone();
        request.path += &format!("?pageSize={}&prettyPrint=false", self.page_size);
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
        let mut page = reply::admit(body).map_err(|why| malformed(&why.to_string()))?;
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
        self.pages += 1;
        if token.is_some() && (token == self.token || self.pages >= MAX_PAGES) {
            return Err(malformed("the list does not end"));
        }
        self.token = token;
        items.retain(|item| self.is_new(text_of(&item["uid"])));
        Ok(items)
    }

    fn is_new(&mut self, uid: &str) -> bool {
        if !uid.is_empty() && self.recent_uids.iter().any(|seen| seen == uid) {
            return false;
        }
        self.recent_uids.push_front(uid.to_owned());
        self.recent_uids.truncate(REMEMBERED_ITEMS);
        true
    }
}
