//! Holds a proven claim against each thing that a demand asks of it.

use std::collections::BTreeSet;

use runwitness_crds::{EvidencePolicy, ReusePolicy};

use super::Demand;
use crate::{
    base::{diagnostic::shown, image::repository_of},
    proof::{
        claim::{Claim, ClaimKind},
        shortfall::Shortfall,
        testimony::{EvidenceSource, Testimony},
    },
    witness::claims::{ClaimedRun, Proviso},
};

impl Demand {
    pub(super) fn check_reviewed(&self, claim: &Claim, found: &mut Shortfall) {
        let Some(wanted) = self.reviewed.first() else { return };
        match &claim.reviewed {
            Some(reviewed) if self.reviewed.contains(&reviewed.digest) => {}
            Some(reviewed) => {
                let hash = shown(reviewed.digest.trim_start_matches("sha256:"));
                found
                    .contradictions
                    .push(format!("it is about the configuration sha256:{hash}, and not {wanted}"));
            }
            None => found.gaps.push("it does not say what was reviewed".into()),
        }
    }

    pub(super) fn check_images(&self, claim: &Claim, found: &mut Shortfall) {
        let claimed = &claim.basis.images;
        if claimed.is_empty() && !(self.images.is_empty() && self.followed_by.is_empty()) {
            return found.gaps.push("it names no image".into());
        }
        for wanted in self.images.iter().filter(|wanted| !claimed.iter().any(|own| own.is(wanted))) {
            found.contradictions.push(format!("it is for another image than {wanted}"));
        }
        let mut wanted =
            claimed.iter().filter(|own| self.images.iter().any(|wanted| own.is(wanted))).peekable();
        if claim.claim == ClaimKind::Ran && wanted.peek().is_some() && wanted.all(|own| own.sidecar) {
            found.contradictions.push("the Job had the image only in a sidecar".into());
        }
        for next in &self.followed_by {
            let mut ran =
                claimed.iter().filter(|own| repository_of(&own.image) == repository_of(next)).peekable();
            if ran.peek().is_some() && !ran.any(|own| own.is(next)) {
                found
                    .contradictions
                    .push(format!("the migration ran another build than the service's {next}"));
            }
        }
    }

    pub(super) fn check_run(&self, ran: &Claim, testimony: &Testimony, found: &mut Shortfall) {
        let run = ran.basis.executions.first();
        if let Some(wanted) = &self.execution {
            found.compare("execution", run.and_then(|run| run.name.rsplit('/').next()), wanted.short());
        }
        let Some(rules) = &self.rules else { return };
        let recorded = ran.rules.clone().unwrap_or_default();
        if rules.evidence == EvidencePolicy::Strict && testimony.evidence != Some(EvidencePolicy::Strict) {
            found.gaps.push("it does not rest on Strict evidence".into());
        }
        if rules.reuse == ReusePolicy::Forbid && recorded.reuse == ReusePolicy::Allow {
            found.gaps.push("it was made with reuse allowed, so later runs were not looked at".into());
        }
        // A starter that is no email address is not recorded, but the rule that it met is.
        let is_starter_allowed = match run.and_then(|run| run.started_by.as_deref()) {
            Some(starter) => rules.allows_starter(starter),
            None => recorded.limits_starters_like(rules),
        };
        if !is_starter_allowed {
            found.contradictions.push("its execution was started by an account that is not listed".into());
        }
        // A receipt has whole seconds, so the rule that it was made with can say more than the time.
        if let Some(time) = rules.not_before.filter(|time| recorded.not_before < Some(*time)) {
            found.require_since(
                "its execution",
                run.and_then(|ClaimedRun { created_at, .. }| created_at.as_deref()),
                time,
            );
        }
        if !recorded.allowed_args.is_subset(&rules.allowed_args) {
            found.gaps.push("it was made with an --allow-args that is not given here".into());
        }
        for path in recorded.allowed_fields.difference(&rules.allowed_fields) {
            found.gaps.push(format!("it was made with --allow-env for {}", shown(path)));
        }
    }

    pub(super) fn check_revisions(&self, claim: &Claim, found: &mut Shortfall) {
        match (self.percent, claim.basis.percent) {
            (Some(wanted), Some(share)) if share < wanted => {
                found
                    .contradictions
                    .push(format!("the image had {share}% of the traffic, and not {wanted}%"));
            }
            (Some(_), None) => found.gaps.push("it names no share of the traffic".into()),
            _ => {}
        }
        let Some(rules) = &self.rules else { return };
        let (revisions, rests_on) = (&claim.basis.revisions, &claim.basis.rests_on);
        let names: BTreeSet<_> = revisions.iter().map(|revision| revision.name.clone()).collect();
        if !self.revisions.is_empty() && names != self.revisions {
            found.gaps.push("it is not about just the revisions that --revision names".into());
        }
        if rests_on.iter().any(|proviso| *proviso != Proviso::Revisions || self.revisions.is_empty()) {
            found.gaps.push(format!(
                "its claim {} holds only with the --revision that it was made with",
                claim.claim
            ));
        }
        let recorded = claim.rules.as_ref().and_then(|rules| rules.not_before);
        if let Some(time) = rules.not_before.filter(|time| recorded < Some(*time)) {
            let oldest = revisions.iter().map(|revision| revision.created_at.as_str()).min();
            found.require_since("its revision", oldest, time);
        }
    }

    /// An override changes what ran, so a gate takes only the very one that it was told of.
    pub(super) fn check_overrides(&self, main: &Claim, found: &mut Shortfall) {
        let is_of_job = main.claim == ClaimKind::Ran;
        let matters = self.asks_configuration || (is_of_job && self.rules.is_some());
        if !matters || self.accepts_any_override {
            return;
        }
        let (wanted, recorded) =
            (self.rules.clone().unwrap_or_default(), main.rules.clone().unwrap_or_default());
        let is_expected = |path: &String| {
            wanted.overridden_fields.contains(path) || self.overridden_elsewhere.contains(path)
        };
        let unexpected: Vec<_> = recorded
            .overridden_fields
            .iter()
            .filter(|path| !is_expected(path))
            .map(|path| shown(path))
            .collect();
        if !unexpected.is_empty() {
            found.gaps.push(format!("it was made with an override of {}", unexpected.join(", ")));
        }
        for path in &wanted.overridden_fields {
            match (wanted.overridden_digests.get(path), recorded.overridden_digests.get(path)) {
                _ if !recorded.overridden_fields.contains(path) => {
                    found.gaps.push(format!("it was made with no override of {path}"))
                }
                (Some(_), None) => found
                    .gaps
                    .push(format!("it does not record the value of its override of {path}, so prove again")),
                (wanted, recorded) if wanted != recorded => {
                    found.contradictions.push(format!("it was made with another override of {path}"))
                }
                _ => {}
            }
        }
    }

    pub(super) fn check_circumstances(&self, testimony: &Testimony, found: &mut Shortfall) {
        if let Some(wanted) = &self.source_revision {
            found.compare("revision", testimony.source_revision.as_deref(), wanted);
        }
        if let Some(wanted) = &self.environment {
            found.compare("environment", testimony.environment.as_deref(), wanted);
        }
        match (self.made_since, testimony.made_at) {
            (Some(since), Some(made_at)) if made_at < since => {
                found.gaps.push(format!("it was written at {made_at}, which is longer ago than --max-age"));
            }
            (Some(_), None) => found.gaps.push("it does not say when it was written".into()),
            _ => {}
        }
        match testimony.source {
            Some(EvidenceSource::Live) => {}
            Some(EvidenceSource::Saved) if self.accepts_saved_reply => {}
            Some(EvidenceSource::Saved) => {
                found.gaps.push("it rests on a saved reply, and not on Google's".into())
            }
            None => {
                found.gaps.push("it does not say whether it rests on a saved reply, so observe again".into())
            }
        }
    }
}
