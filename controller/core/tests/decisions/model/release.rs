//! A Release that watches a world, beside `prove` and the oracle.

use runwitness_core::{
    google::evidence::survey::IgnoredFields,
    proof::{ClaimKind, Judged, Outcome},
    release::{Declared, fingerprint, status},
    status::Gate,
    witness::look::Look,
};
use runwitness_crds::{ReleaseStatus, SeenEarlier};

use super::{
    NEW,
    gates::{Question, prove},
    google::{Google, Quirks, time},
    truth,
    world::{Build, SECOND, World},
};
use crate::prelude::*;

/// One check, as the controller makes it. It says whether the Release is then Ready.
fn check(build: Build, stored: &mut ReleaseStatus, google: &mut Google) -> bool {
    let (declared, ignored) =
        (Declared::validate(&spec_of(&release_of(&google.image(build)))).unwrap(), IgnoredFields::default());
    let (release, now) = (declared.to_release(&ignored).unwrap(), time(google.world.now));
    let members = [google.job(), google.service()].map(|member| fingerprint::of_resource(&member));
    let fingerprint = Some(fingerprint::of_release(&members, &ignored));
    if stored.last_check.as_ref().is_none_or(|check| check.fingerprint != fingerprint) {
        let seen = stored.seen_earlier.clone();
        let mut look = Look::new(&release, &ignored).remembering(&seen);
        let findings = google.serve(|recording| look.advance(recording));
        let judged = Judged::of(&release, &findings);
        let is_enough = findings.watch.as_ref().is_some_and(|watch| watch.is_of_members_alone());
        status::record(stored, &judged, if is_enough { fingerprint } else { None });
        if judged.decision.is_proven() {
            stored.receipt = Some("stored".into());
        }
    }
    // The status goes through its stored form, as over a restart.
    *stored = serde_json::from_value(json!(stored)).unwrap();
    let (report, _) = status::report(stored, &declared, now);
    report.gate == Gate::Ready
}

#[test]
fn a_release_and_prove_disagree_only_where_the_controller_saw_more_and_that_is_true() {
    let (mut random, mut greens, mut knew_more) = (fastrand::Rng::with_seed(28), 0, 0);
    for _ in 0..250 {
        let mut world = World::random(&mut random);
        let quirks = Quirks { has_sidecar: false, ..Quirks::harmless(&mut random) };
        let (question, mut stored) = (Question { build: 5, ..NEW }, ReleaseStatus::default());
        world.wait_for_runs();
        // A blue/green release, among whatever else happens. The controller misses some of its steps.
        for step in 0..7 {
            match step {
                _ if random.u8(..5) == 0 => world.take_any_step(&mut random),
                0 => world.deploy(5, true, 0),
                1 | 4 => world.migrate(5),
                2 | 3 => {
                    world.newest_revision_of(5).into_iter().for_each(|revision| world.shift(revision, 100))
                }
                _ => world.take_any_step(&mut random),
            }
            world.now += SECOND;
            if random.u8(..4) == 0 {
                continue;
            }
            let google = &mut Google::new(&world, &quirks);
            let (is_ready, answer) = (check(5, &mut stored, google), prove(question, google).unwrap());
            let story = || format!("{:#?} {:#?}", world.story, stored);
            assert!(is_ready || !answer.is_proven, "{}", story());
            if is_ready && !answer.is_proven {
                assert!(stored.seen_earlier != SeenEarlier::default(), "{}", story());
                assert!(answer.claims.iter().all(|(_, outcome)| *outcome != Outcome::Refuted), "{}", story());
                knew_more += 1;
            }
            if is_ready {
                for kind in [ClaimKind::Ran, ClaimKind::Serving, ClaimKind::Order] {
                    assert_ne!(truth(kind, question, &world), Some(false), "{kind}: {}", story());
                }
                greens += 1;
            }
        }
    }
    assert!(greens >= 100 && knew_more >= 50, "{greens} {knew_more}");
}
