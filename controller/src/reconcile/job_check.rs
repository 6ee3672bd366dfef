//! One check of an intent's Job: its parity, and then any run that is new.

use runwitness_core::{
    Consequence,
    google::{recording::Recording, request::Request},
    job::{
        format,
        job_set::JobSet,
        parity::{self, Mode, Parity},
        runs::{Accounted, Accounting, Tally},
    },
    status::schedule::Checked,
};
use runwitness_crds::RunLedger;

use crate::{cluster::Cluster, google::Reader};

pub struct Question {
    pub release: JobSet,
    pub mode: Mode,
    pub ledger: RunLedger,
    /// The digest and the ConfigMap of each earlier bundle that a run may match.
    pub earlier_bundles: Vec<(String, String)>,
    pub cluster: Cluster,
}

pub struct Check {
    pub parity: Parity,
    /// `None` if nothing new is known.
    pub runs: Option<Box<Accounted>>,
}

impl Checked for Check {
    fn consequence(&self) -> Consequence {
        self.parity.consequence()
    }
}

impl Question {
    pub async fn ask(self, reader: Reader) -> Check {
        let check = |recording: &Recording| {
            let parity = parity::check_release(&self.release, self.mode, &reader.google.ignored, recording)?;
            let (place, name) = self.release.first_job_name();
            let job = recording.reply(Request::job(place, name))?;
            Ok((parity, job.as_ref().ok().and_then(|body| Tally::of_job(body))))
        };
        let (parity, tally) = reader.recorded(check).await;
        let Some(tally) = tally else { return Check { parity, runs: None } };
        let runs = match tally.without_list(&self.ledger) {
            Some(accounted) => accounted.changes().map(Box::new),
            None => self.account(tally, &reader).await.map(Box::new),
        };
        Check { parity, runs }
    }

    async fn account(&self, tally: Tally, reader: &Reader) -> Option<Accounted> {
        let (current, mut earlier) = (self.release.only_job()?, Vec::new());
        for (digest, config_map) in &self.earlier_bundles {
            let files = self.cluster.files(&reader.namespace, config_map).await.ok()?;
            earlier.extend(files.and_then(|files| format::open(&files, digest)?.only_job()));
        }
        let mut accounting = Accounting::new(&self.ledger, tally, &current, &earlier, &reader.google.ignored);
        reader.inquire(&mut Recording::default(), |recording| accounting.advance(recording)).await
    }
}
