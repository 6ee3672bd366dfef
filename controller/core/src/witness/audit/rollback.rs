//! What someone needs to know before a rollback. It never says that one is safe.

use jiff::Timestamp;
use runwitness_crds::ExecutionState;
use serde::Serialize;

use crate::{
    base::units,
    google::service::Readiness,
    witness::history::{Lack, ServiceHistory},
};

/// The last revision of the build that came before the one with the largest share.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EarlierBuild {
    pub revision: String,
    pub build: String,
    pub commit: Option<String>,
    pub deployed_at: Timestamp,
    /// When the build was first deployed. Its last revision may be one that changed only a setting.
    pub first_deployed_at: Timestamp,
    /// For each Job of its repository, the last run of each other build since then. The oldest comes first.
    pub migrated_since: Vec<LaterRun>,
    /// False if a Job could not be read, or if a run of that time may have been deleted.
    pub has_every_run: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LaterRun {
    pub build: String,
    pub execution: String,
    pub state: ExecutionState,
    pub created_at: Timestamp,
}

impl EarlierBuild {
    /// Its runs are filled in once the Jobs have been read.
    pub(super) fn of(history: &ServiceHistory) -> Result<Option<Self>, Lack> {
        let Some(serving) = history.service.serving.by_share().first().and_then(|it| history.revision(it))
        else {
            return Ok(None);
        };
        let mut older = history
            .revisions
            .iter()
            .filter(|it| it.created_at < serving.created_at && it.readiness == Readiness::Ready)
            .skip_while(|it| it.build.main_image == serving.build.main_image);
        let Some(last) = older.next() else { return history.require_whole().map(|()| None) };
        let mut first = last;
        let before = older.find(|it| {
            let is_same = it.build.main_image == last.build.main_image;
            first = if is_same { it } else { first };
            !is_same
        });
        history.require_back_to(before.map_or(Timestamp::MIN, |it| it.created_at))?;
        Ok(last.build.main_image.clone().map(|build| Self {
            revision: last.name.to_string(),
            build,
            commit: last.build.commit.clone(),
            deployed_at: units::whole_second(last.created_at),
            first_deployed_at: units::whole_second(first.created_at),
            migrated_since: Vec::new(),
            has_every_run: false,
        }))
    }
}
