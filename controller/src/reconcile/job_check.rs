//! One check of an intent's Job: its parity, and then any run that is new.

use std::time::Duration;

use runwitness_core::{
    Consequence,
    Diagnostic::{ClusterUnavailable, NoJobs, NoSuchJob},
    Problem,
    google::recording::{Recording, concluded},
    job::{
        format,
        job_set::JobSet,
        parity::{self, Mode, Parity},
        runs::{Account, Accounted, Accounting, Bundles},
    },
    status::schedule::Checked,
    witness::history::LiveJob,
};

use crate::{cluster::Cluster, google::Reader};

const LIST_LIMIT_ON_DRIFT: Duration = Duration::from_secs(5);

pub struct Question {
    pub interval: Duration,
    pub release: JobSet,
    pub mode: Mode,
    pub account: Account,
    /// The digest and the ConfigMap of each earlier bundle that a run may match.
    pub earlier_bundles: Vec<(String, String)>,
    pub cluster: Cluster,
}

pub struct Check {
    pub parity: Parity,
    /// `None` if nothing new is known.
    pub runs: Option<Box<Accounted>>,
    /// Whether the runs could not be seen for a reason that passes, such as a 503.
    may_see_runs_soon: bool,
}

impl Checked for Check {
    fn consequence(&self) -> Consequence {
        self.parity.consequence()
    }

    fn is_settled(&self) -> bool {
        self.consequence() == Consequence::Pass && !self.may_see_runs_soon
    }

    /// The Job still counts as matched, but its runs were not seen.
    fn outlive(&mut self, failed: Self) {
        self.runs = failed.runs;
    }
}

impl Question {
    pub async fn ask(self, reader: Reader) -> Check {
        let check = |recording: &Recording| {
            let parity = parity::check_release(&self.release, self.mode, &reader.google.ignored, recording)?;
            let (place, name) = self.release.first_job_name();
            Ok((parity, concluded(LiveJob::read(place, name, recording))?.map(Box::new)))
        };
        let (parity, job) = reader.recorded(check).await;
        // Drift is reported only once this check has ended, so a long list must not hold it up.
        let limit =
            if parity.consequence() == Consequence::Pass { self.interval } else { LIST_LIMIT_ON_DRIFT };
        let reader = reader.within(limit.max(LIST_LIMIT_ON_DRIFT));
        let runs = match job {
            // A Job that was never seen has hidden no run.
            Err(absent) if absent.diagnostic == NoSuchJob && self.account.stored.ledger.count.is_none() => {
                None
            }
            Err(problem) => Some(self.account.hindered(&problem)),
            Ok(job) => match self.account.without_list(&job.tally) {
                Some(accounted) => Some(accounted),
                // It is boxed, since thousands of checks may wait at once, and few of them get this far.
                None => Some(
                    Box::pin(self.list(job, &reader)).await.unwrap_or_else(|it| self.account.hindered(&it)),
                ),
            },
        };
        let may_see_runs_soon = runs.as_ref().is_some_and(|runs| runs.is_hindered_for_now);
        Check { parity, runs: runs.and_then(Accounted::changes).map(Box::new), may_see_runs_soon }
    }

    async fn list(&self, job: Box<LiveJob>, reader: &Reader) -> Result<Accounted, Problem> {
        let (current, mut earlier) = (self.release.only_job().ok_or(NoJobs)?, Vec::new());
        for (digest, config_map) in &self.earlier_bundles {
            let files =
                self.cluster.files(&reader.namespace, config_map).await.map_err(|_| ClusterUnavailable)?;
            earlier.extend(files.and_then(|files| format::open(&files, digest)?.only_job()));
        }
        let bundles = Bundles { current: &current, earlier: &earlier, ignored: &reader.google.ignored };
        let mut accounting = Accounting::new(&self.account, *job, bundles);
        Ok(reader.inquire(&mut Recording::default(), |recording| accounting.advance(recording)).await)
    }
}
