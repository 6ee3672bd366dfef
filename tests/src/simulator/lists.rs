//! The v2 API's lists: newest first, in pages, and empty under a parent that does not exist.

use serde_json::{Value, json};

use super::{Call, State};
use crate::text;

/// Google documents no default. This is what gcloud asks for.
const DEFAULT_PAGE_SIZE: usize = 100;

impl State {
    /// `collection` is a full name without its last segment. `-` in place of a parent stands for every parent.
    pub(super) fn listed(&self, collection: &str) -> Vec<&Value> {
        let mut members: Vec<_> = match collection.split_once("/-/") {
            Some((parents, kind)) => {
                let nearby = self.resources.range(format!("{parents}/")..format!("{parents}0"));
                let is_member = |name: &str| {
                    let below: Vec<_> = name[parents.len() + 1..].split('/').collect();
                    below.len() == 3 && below[1] == kind
                };
                nearby.filter(|(name, _)| is_member(name)).map(|(_, member)| member).collect()
            }
            None => self.children(collection),
        };
        members.retain(|member| !self.unlisted.contains(text(&member["name"])));
        members.sort_by(|a, b| text(&b["createTime"]).cmp(text(&a["createTime"])));
        members
    }

    /// It steps over what lies below each child, so that a list of Jobs does not cost a look at every execution.
    fn children(&self, collection: &str) -> Vec<&Value> {
        let (start, mut children) = (format!("{collection}/"), Vec::new());
        let mut from = start.clone();
        while let Some((name, resource)) = self.resources.range(from..).next()
            && let Some(below) = name.strip_prefix(&start)
        {
            from = match below.split_once('/') {
                // "0" is the character after "/".
                Some((child, _)) => format!("{start}{child}0"),
                None => {
                    children.push(resource);
                    format!("{name}\0")
                }
            };
        }
        children
    }

    /// A few of Cloud Run's regions, whether or not the project has anything there.
    pub(super) fn locations(&self, project: &str) -> Value {
        let location = |id| json!({"name": format!("projects/{project}/locations/{id}"), "locationId": id});
        json!({"locations": (["asia-east1", "europe-west1", "us-central1"].map(location))})
    }

    pub(super) fn page(&mut self, call: &Call, collection: &str) -> Value {
        let size = call.parameter("pageSize").parse().unwrap_or(DEFAULT_PAGE_SIZE);
        let size = size.min(self.page_limit.unwrap_or(size));
        if let Some(token) = call.parameter("pageToken").strip_prefix("empty/") {
            return json!({"nextPageToken": token});
        }
        // Google's tokens are opaque base64, so they hold characters that a URL must escape.
        let start =
            call.parameter("pageToken").trim_start_matches("a+b/").trim_end_matches('=').parse().unwrap_or(0);
        let members = self.listed(collection);
        let mut page = json!({});
        let (count, mut on_page) =
            (members.len(), members.into_iter().skip(start).take(size).cloned().collect::<Vec<_>>());
        for member in on_page.iter_mut().filter(|_| call.is_witness() && !self.settles_at_once) {
            if let Some(unsettled) = self.unsettled_in_list.remove(text(&member["name"])) {
                *member = unsettled;
            }
        }
        if !on_page.is_empty() {
            page[super::short(collection)] =
                on_page.into_iter().map(super::worker_pools::on_the_wire).collect();
        }
        if start + size < count {
            let detour = if self.page_limit.is_some() { "empty/" } else { "" };
            page["nextPageToken"] = format!("{detour}a+b/{}==", start + size).into();
        }
        page
    }
}
