//! Whether the migration came first, for the claim `order`.
//!
//! No field says when a revision first took traffic. Its creation is the only time before which it had none, and
//! the last change of the route the only time by which it had some.

use jiff::{SignedDuration, Timestamp};

use super::{
    finding::{Finding, Standing},
    search::Search,
};
use crate::{
    Diagnostic::*,
    base::names::ResourceName,
    google::{
        pages::{Cursor, Listing},
        recording::{Halt, Recording},
        service::Revision,
    },
    source::release::ExpectedService,
    witness::image::Holds,
};

/// Google does not promise that its clocks agree, so two times that are closer than this have no order.
const MARGIN: SignedDuration = SignedDuration::from_millis(500);

/// Finds the first revision with the image. It need not serve now: a change of one variable makes a new revision
/// of an image that was serving already.
pub(super) struct FirstRevision {
    list: Listing,
    found: Option<(ResourceName, Timestamp)>,
}

impl FirstRevision {
    pub fn new(service: &ExpectedService) -> Self {
        Self { list: Listing::new(Cursor::revisions(&service.id.place, &service.id.name)), found: None }
    }

    pub fn find(&mut self, service: &ExpectedService, recording: &mut Recording) -> Result<(), Halt> {
        while let Some(item) = self.list.current(recording)? {
            let revision = Revision::listed(&service.id, item)?;
            let counts = match Holds::of(
                &revision.template.containers,
                &service.images,
                &service.id.place,
                recording,
            )? {
                Holds::Yes(_) => true,
                // A revision whose image was not found keeps the tag.
                Holds::Tag => !revision.has_failed(),
                Holds::No | Holds::MaybeChild(_) => false,
            };
            let created = revision.created.ok_or_else(|| ServiceReplyMalformed.at("createTime"))?;
            if counts && self.found.as_ref().is_none_or(|(_, first)| created < *first) {
                self.found = Some((revision.name, created));
            }
            self.list.pass();
        }
        Ok(())
    }

    /// The migration is proven, and the image serves by a route that settled at `routed_at`.
    pub fn order(
        &self,
        routed_at: Option<Timestamp>,
        search: &mut Search<'_>,
        recording: &mut Recording,
    ) -> Result<Finding, Halt> {
        let (name, created) = self
            .found
            .as_ref()
            .ok_or_else(|| ServiceReplyMalformed.at("the revision that serves is not listed"))?;
        let latest_end = created.saturating_sub(MARGIN).unwrap_or(Timestamp::MIN);
        search.find_proof_by(latest_end, recording)?;

        let earlier = &search.earlier;
        let seconds = |from: Timestamp, to: Timestamp| to.duration_since(from).as_secs();
        if let Some(end) = earlier.first_proven_end.filter(|end| *end <= latest_end) {
            return Ok(Finding::new(
                Standing::Holds,
                format!("{name} was created {} s after the migration ended", seconds(end, *created)),
            ));
        }
        Ok(match (routed_at, earlier.first_possible_end) {
            (Some(routed), Some(end)) if end.duration_since(routed) >= MARGIN && search.missing() == 0 => {
                Finding::hindered(
                    ServedFirst,
                    format!("The image had traffic {} s before the migration ended", seconds(routed, end)),
                )
            }
            _ => Finding::hindered(OrderUnknown, format!("{name} was not created after the migration ended")),
        })
    }
}
