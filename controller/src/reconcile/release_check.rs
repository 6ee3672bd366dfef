//! One check of a Release. It reads the history only if something has changed.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use runwitness_cloudrun::Purpose;
use runwitness_core::{
    Problem,
    google::recording::Recording,
    release::fingerprint::{self, members_of},
    source::release::Release,
    witness::{findings::Findings, look::Look, watch::Watch},
};
use runwitness_crds::SeenEarlier;

use crate::google::Reader;

pub struct Question {
    pub release: Release,
    pub seen: SeenEarlier,
    pub known: Known,
    /// The period and the tick that a shared list may serve for. `None` for a check that someone asked for now.
    pub tick: Option<(Duration, Timestamp)>,
}

/// What would show that the last result still holds.
pub enum Known {
    Nothing,
    Fingerprint(String),
    /// The same, while a run is going or a Job has a tag. Neither shows in a region's list.
    FingerprintAnd(String, Watch),
}

pub enum Check {
    Unchanged,
    Unread(Problem),
    Looked { findings: Box<Findings>, fingerprint: String },
}

impl Question {
    pub async fn ask(self, reader: Reader) -> Check {
        let mut recording = Recording::default();
        let fingerprint = match self.fingerprint(&reader, &mut recording).await {
            Ok(fingerprint) => fingerprint,
            Err(problem) => return Check::Unread(problem),
        };
        let is_unchanged = match &self.known {
            Known::Nothing => false,
            Known::Fingerprint(known) => *known == fingerprint,
            Known::FingerprintAnd(known, watch) => {
                *known == fingerprint
                    && !reader.inquire(&mut recording, |recording| watch.has_changed(recording)).await
            }
        };
        if is_unchanged {
            return Check::Unchanged;
        }
        // Boxed, so that thousands of checks that find no change stay small.
        Check::Looked { findings: Box::pin(self.look(reader, recording)).await, fingerprint }
    }

    /// The replies to any GETs are left in `recording`.
    async fn fingerprint(&self, reader: &Reader, recording: &mut Recording) -> Result<String, Problem> {
        let read = members_of(&self.release).into_iter().map(async |member| {
            let listed = match self.tick {
                Some((period, tick)) => {
                    reader.google.fingerprints.listed(reader, &member, period, tick).await
                }
                None => None,
            };
            if let Some(listed) = listed {
                return (listed, None);
            }
            let reply = Box::pin(reader.get(&member.request)).await;
            (fingerprint::of_reply(&reply), Some((member.request, reply)))
        });
        let mut digests = Vec::new();
        for (digest, got) in join_all(read).await {
            digests.push(digest?);
            got.into_iter().for_each(|(request, reply)| recording.add(request, reply));
        }
        Ok(fingerprint::of_release(&digests, &reader.google.ignored))
    }

    async fn look(&self, reader: Reader, mut recording: Recording) -> Box<Findings> {
        // A release that is under way goes before routine work, and before the first looks at many new Releases.
        let purpose =
            if matches!(self.known, Known::Nothing) { Purpose::Change } else { Purpose::Observation };
        let (reader, asked_at) = (Reader { purpose, ..reader }, tokio::time::Instant::now());
        if let Some(place) = self.release.places().next() {
            reader.wait_for_room(place).await;
        }
        if asked_at.elapsed() > Duration::from_secs(1) {
            recording.start_over();
        }
        let mut look = Look::new(&self.release, &reader.google.ignored).remembering(&self.seen);
        Box::new(reader.inquire(&mut recording, |recording| look.advance(recording)).await)
    }
}
