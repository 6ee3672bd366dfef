//! Every gate against a model of Cloud Run that knows what really happened.

mod gates;
mod google;
mod release;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use runwitness_core::{
    Diagnostic,
    proof::{ClaimKind, Outcome},
};
use runwitness_crds::UnreviewedCause;

use self::{
    gates::*,
    google::{Google, Quirks, time},
    world::{SECOND, Settings, Task, World},
};
use crate::prelude::*;

fn any_question(world: &World, random: &mut fastrand::Rng) -> Question {
    let build =
        world.revisions[if random.bool() { world.shares[0].0 } else { world.revisions.len() - 1 }].build;
    let question = Question { build, by_tag: random.bool(), ..Question::default() };
    match random.u8(..10) {
        0 => Question { percent: Some(10), ..question },
        1 | 2 => Question { before_traffic: true, ..question },
        3 => Question { not_before: Some(random.i64(..world.now).max(0)), ..question },
        4 => Question { allows_seed: true, ..question },
        5 | 6 => Question { file: Some(Settings { build, ..world.job }), ..question },
        _ => question,
    }
}

/// Whether a claim is true in a world. `None` where it is a matter of the rules, and not of what happened.
fn truth(kind: ClaimKind, question: Question, world: &World) -> Option<bool> {
    let build = question.build;
    let migration = world.migration_in_force(build, world.now).map(|position| &world.runs[position]);
    match kind {
        ClaimKind::Ran if !world.is_migrated(build) => Some(false),
        // The schema is there, but the user asked for a later run, or for other settings.
        ClaimKind::Ran if question.not_before.is_some() || question.file.is_some() => None,
        ClaimKind::Ran => Some(true),
        ClaimKind::Configuration => migration.map(|run| Some(run.settings) == question.file),
        ClaimKind::Serving => Some(world.serves(build, question.percent.unwrap_or(100))),
        ClaimKind::Deployed => Some(world.is_deployed(build)),
        ClaimKind::Order => {
            let is_of_this_attempt = |revision: usize| {
                let is_recent = !question.before_traffic
                    && Some(world.revisions[revision].created) >= question.not_before;
                is_recent || world.shares.iter().any(|(routed, _)| *routed == revision)
            };
            let is_false = world.had_traffic_first(build, is_of_this_attempt);
            (is_false || !world.had_traffic_first(build, |_| true)).then_some(!is_false)
        }
    }
}

/// Two runs that end in the same instant have no order, and the safe reading may then refute what is true.
fn has_a_tie(world: &World) -> bool {
    world
        .runs
        .iter()
        .enumerate()
        .any(|(at, run)| world.runs[..at].iter().any(|other| (run.ends - other.ends).abs() < SECOND / 2))
}

#[test]
fn whatever_prove_calls_proven_is_true_and_whatever_it_refutes_is_false() {
    let (mut random, mut seen) = (fastrand::Rng::with_seed(20_261_231), BTreeMap::new());
    for _ in 0..2500 {
        let (world, quirks) = (World::random(&mut random), Quirks::any(&mut random));
        let (question, mut google) = (any_question(&world, &mut random), Google::new(&world, &quirks));
        let Some(answer) = prove(question, &mut google) else { continue };
        let story =
            || format!("{question:?} {quirks:?}\n{:#?}\n{:#?}", google.world.story, answer.findings.claims);
        for (kind, outcome) in &answer.claims {
            // The world may have moved on during the look, so either end of it may be the one that was seen.
            let truths = [&world, &google.world].map(|world| truth(*kind, question, world));
            match outcome {
                Outcome::Proven => assert_ne!(truths, [Some(false); 2], "{kind} is proven: {}", story()),
                Outcome::Refuted if !has_a_tie(&google.world) => {
                    assert_ne!(truths, [Some(true); 2], "{kind} is refuted: {}", story())
                }
                _ => {}
            }
            *seen.entry(format!("{kind} {outcome:?}")).or_insert(0) += 1;
        }
        let is_any_unproven =
            answer.claims.iter().any(|(_, outcome)| matches!(outcome, Outcome::Refuted | Outcome::Unknown));
        assert_eq!(answer.is_proven, !is_any_unproven, "{}", story());
    }
    // Each outcome of each claim must have been met often enough to mean something.
    assert!(seen.len() == 16 && seen.values().all(|count| *count >= 5), "{seen:?}");
}

#[test]
fn a_receipt_verifies_with_the_flags_that_made_it_and_with_plain_ones_only_where_prove_would_pass() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..600 {
        let (world, quirks) = (World::random(&mut random), Quirks::harmless(&mut random));
        let (question, google) = (any_question(&world, &mut random), &mut Google::new(&world, &quirks));
        let Some(answer) = prove(question, google) else { continue };
        let receipt = json!(answer.receipt);
        assert_eq!(
            verifies(&[&receipt], question, google),
            answer.is_proven,
            "{question:?} {:#?}",
            world.story
        );

        let plain = Question { build: question.build, file: question.file, ..Question::default() };
        if verifies(&[&receipt], plain, google) {
            assert!(prove(plain, google).unwrap().is_proven, "{question:?} {:#?}", world.story);
        } else {
            refused += usize::from(answer.is_proven);
        }
    }
    assert!(refused >= 20, "{refused}");
}

#[test]
fn a_gate_on_one_run_and_discovery_agree_with_prove() {
    let (mut random, mut greens, mut doubted) = (fastrand::Rng::with_seed(3), 0, 0);
    for _ in 0..500 {
        let (world, quirks) = (World::random(&mut random), Quirks::harmless(&mut random));
        let (position, google) = (random.usize(..world.runs.len()), &mut Google::new(&world, &quirks));
        let file = world.runs[position].settings;
        let observed = observe(position, file, google);
        let question = Question {
            build: file.build,
            execution: Some(position),
            file: Some(file),
            ..Question::default()
        };
        let answer = prove(question, google).unwrap();
        let is_proven = [ClaimKind::Ran, ClaimKind::Configuration]
            .iter()
            .all(|kind| answer.outcome(*kind) == Some(Outcome::Proven));
        assert_eq!(
            observed == Diagnostic::Succeeded,
            is_proven,
            "run-{position} is {observed:?}: {:#?}",
            world.story
        );
        assert!(!is_proven || world.is_migrated(file.build), "run-{position}: {:#?}", world.story);
        greens += usize::from(is_proven);
        doubted += usize::from(matches!(
            observed,
            Diagnostic::FailureFollows | Diagnostic::DifferentRunFollows | Diagnostic::StillRunning
        ));

        let answer = prove(Question { execution: None, ..question }, google).unwrap();
        if [ClaimKind::Ran, ClaimKind::Configuration]
            .iter()
            .all(|kind| answer.outcome(*kind) == Some(Outcome::Proven))
        {
            let found = discover(file, None, google).unwrap();
            assert_eq!(Some(found), world.migration_in_force(file.build, world.now), "{:#?}", world.story);
            assert_eq!(observe(found, file, google), Diagnostic::Succeeded);
            // A commit that changes nothing needs a run of its own.
            assert_eq!(discover(file, Some(world.now), google), None);
        }
    }
    assert!(greens >= 100 && doubted >= 50, "{greens} {doubted}");
}

type Pipeline = fn(&mut World) -> Question;

const NEW: Question = Question {
    build: 5,
    by_tag: false,
    percent: None,
    before_traffic: false,
    not_before: None,
    allows_seed: false,
    execution: None,
    file: None,
};

fn is_proven_after_any_history(pipeline: Pipeline) {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..60 {
        let (mut world, quirks) = (World::random(&mut random), Quirks::harmless(&mut random));
        world.wait_for_runs();
        world.switch(false);
        let question = pipeline(&mut world);
        let answer = prove(question, &mut Google::new(&world, &quirks)).unwrap();
        assert!(answer.is_proven, "{quirks:?} {:#?} {:#?}", world.story, answer.findings.claims);
    }
}

cases! { is_proven_after_any_history:
    an_ordinary_release: |world| { world.release(5); NEW };
    a_release_of_a_reviewed_file: |world| { world.release(5); Question { file: Some(world.job), ..NEW } };
    a_pipeline_that_is_run_again: |world| { world.release(5); world.release(5); NEW };
    a_migration_that_is_retried: |world| { world.migrate(5); world.run(Task::Migrate, false); world.release(5); NEW };
    a_migration_that_is_run_again_after_an_undo: |world| { world.release(5); world.run(Task::Undo, true); world.migrate(5); NEW };
    a_seed_that_is_allowed: |world| { world.migrate(5); world.run(Task::Seed, true); world.deploy(5, true, 100); Question { allows_seed: true, ..NEW } };
    a_canary: |world| { world.migrate(5); world.deploy(5, true, 10); Question { percent: Some(10), ..NEW } };
    blue_green_before_its_shift: |world| { world.deploy(5, true, 0); world.migrate(5); Question { before_traffic: true, ..NEW } };
    a_rollback_after_a_release_with_other_settings: |world| {
        world.release(5);
        world.update_job(Settings { build: 6, has_more_memory: !world.job.has_more_memory, has_extra_variable: true });
        world.release(6);
        world.shift(world.newest_revision_of(5).unwrap(), 100);
        NEW
    };
    a_release_whose_successor_failed_to_migrate: |world| { world.release(5); world.migrate(6); world.run(Task::Migrate, false); NEW };
    a_second_attempt_at_a_release_that_served_first: |world| {
        world.deploy(5, true, 100);
        let not_before = Some(world.now);
        world.release(5);
        Question { not_before, ..NEW }
    };
}

fn plain_google(world: &World) -> Google {
    Google::new(world, &Quirks { page_size: 50, ..Quirks::default() })
}

#[test]
fn with_any_fact_that_a_gate_rests_on_changed_a_releases_receipt_proves_nothing() {
    let mut world = World::default();
    world.release(5);
    let question = Question { file: Some(world.job), not_before: Some(0), allows_seed: true, ..NEW };
    let google = &mut plain_google(&world);
    let receipt = json!(prove(question, google).unwrap().receipt);
    assert!(verifies(&[&receipt], question, google));

    let informs = |pointer: &str| {
        // The service has no file, so its claim configuration is not asked for.
        let is_summary = pointer.starts_with("/predicate/") && !pointer.starts_with("/predicate/claims/");
        (is_summary && !["/predicate/state", "/predicate/evidenceSource"].contains(&pointer))
            || [
                "/executions/",
                "/revisions/",
                "/claims/3/",
                "/rules/notBefore",
                "/reviewed/kind",
                "/2/rules/",
            ]
            .iter()
            .any(|part| pointer.contains(part))
    };
    let facts: Vec<_> = leaves(&receipt).into_iter().filter(|(pointer, _)| !informs(pointer)).collect();
    assert!(facts.len() >= 20, "{}", facts.len());
    for (pointer, value) in facts {
        let others = if value.is_number() {
            json!([99, "x"])
        } else {
            json!([format!("x{}", text(&value)), "Allow", "Unknown"])
        };
        for other in items(&others) {
            let changed = receipt.clone().with(&pointer, other.clone());
            assert!(!verifies(&[&changed], question, google), "{pointer} = {other}");
        }
    }
}

#[test]
fn a_claim_of_a_later_version_is_ignored_and_never_counted() {
    let mut world = World::default();
    world.release(5);
    let google = &mut plain_google(&world);
    let receipt = json!(prove(NEW, google).unwrap().receipt);
    let later = json!({"claim": "healthy", "resource": SERVICE, "outcome": "Proven", "percent": "all"});
    assert!(verifies(&[&receipt.clone().with("/predicate/claims/-", later)], NEW, google));
    assert!(!verifies(&[&receipt.with("/predicate/claims/4/claim", "healthy")], NEW, google));
}

#[test]
fn the_reads_do_not_grow_with_the_history_and_a_poll_reads_no_list() {
    let mut world = World::default();
    world.release(4);
    for _ in 0..600 {
        world.run(Task::Migrate, true);
        world.now += 60 * SECOND;
    }
    world.release(5);
    let mut google = plain_google(&world);
    assert!(prove(NEW, &mut google).unwrap().is_proven);
    assert!(google.reads.len() <= 7, "{:?}", google.reads);

    google.world.start(Task::Migrate, true, 60 * SECOND);
    let watch = prove(NEW, &mut google).unwrap().findings.watch.unwrap();
    google.reads.clear();
    assert!(!google.serve(|recording| watch.has_changed(recording)));
    assert_eq!(
        google.reads.iter().map(|read| read.resource).collect::<Vec<_>>(),
        ["job", "execution", "service"]
    );
    let changes: [fn(&mut World); 3] =
        [World::wait_for_runs, |world| world.switch(true), |world| world.run(Task::Seed, true)];
    for change in changes {
        let mut changed = plain_google(&google.world);
        change(&mut changed.world);
        assert!(changed.serve(|recording| watch.has_changed(recording)));
    }
}

#[test]
fn an_audit_accuses_nobody_without_cause() {
    let (mut random, mut seen) = (fastrand::Rng::with_seed(5), BTreeMap::new());
    for _ in 0..600 {
        let (world, quirks) =
            (World::random(&mut random), Quirks { step_before_read: None, ..Quirks::any(&mut random) });
        for finding in audit(&mut Google::new(&world, &quirks)).findings {
            let is_true = match finding.reason {
                "RunOverridden" => {
                    world.runs[finding.executions[0]["run-".len()..].parse::<usize>().unwrap()].task
                        != Task::Migrate
                }
                "ServesUnmigrated" => world
                    .shares
                    .iter()
                    .any(|(at, _)| world.first_success_of(world.revisions[*at].build).is_none()),
                "RunsOverlapped" => world.runs.windows(2).any(|pair| pair[1].created < pair[0].ends),
                "DeployFailed" => !world.revisions.last().unwrap().starts,
                "PinnedBehind" => world.shares.iter().all(|(at, _)| *at != world.revisions.len() - 1),
                "ServiceDisabled" => world.is_switched_off,
                "LastRunFailed" => {
                    let ended = world.runs.iter().filter(|run| run.ends <= world.now);
                    let last = ended.clone().map(|run| run.ends).max();
                    ended.filter(|run| Some(run.ends) == last).any(|run| !run.succeeds)
                }
                _ => false,
            };
            assert!(is_true, "{finding:?} {quirks:?} {:#?}", world.story);
            *seen.entry(finding.reason).or_insert(0) += 1;
        }
    }
    assert!(seen.len() == 7 && seen.values().all(|count| *count >= 10), "{seen:?}");
}

#[test]
fn whenever_its_checks_come_and_fail_a_ledger_ends_with_just_the_runs_that_are_unreviewed() {
    let (mut random, mut raised_in_all) = (fastrand::Rng::with_seed(6), 0);
    for _ in 0..150 {
        let (mut world, mut runs) = (World::default(), ledger_from(time(0)));
        let (file, harmless) = (
            Settings { build: 1, ..Settings::default() },
            Quirks { is_registry_denied: false, ..Quirks::harmless(&mut random) },
        );
        world.release(1);
        for _ in 0..6 {
            world.take_any_step(&mut random);
            let quirks = Quirks {
                is_list_behind: random.u8(..4) == 0,
                fails_one_in: random.bool().then_some(3),
                ..harmless.clone()
            };
            account_for_runs(&mut runs, file, &mut Google::new(&world, &quirks));
        }
        world.wait_for_runs();
        account_for_runs(&mut runs, file, &mut Google::new(&world, &harmless));

        let overlaps = |at: usize| {
            let run = &world.runs[at];
            world.runs.iter().enumerate().any(|(other_at, other)| {
                other_at != at && other.created < run.ends && run.created < other.ends
            })
        };
        let is_unreviewed = |at: &usize| {
            world.runs[*at].settings != file || world.runs[*at].task != Task::Migrate || overlaps(*at)
        };
        let unreviewed: BTreeSet<_> =
            (0..world.runs.len()).filter(is_unreviewed).map(|at| format!("run-{at}")).collect();
        let raised: BTreeSet<_> = runs.unreviewed.iter().map(|run| run.execution.clone()).collect();
        assert_eq!(raised, unreviewed, "{:#?}", world.story);
        assert!(
            runs.ledger.obstacle.is_none()
                && runs.unreviewed.iter().all(|run| run.cause != UnreviewedCause::Deleted)
        );
        raised_in_all += raised.len();
    }
    assert!(raised_in_all >= 100, "{raised_in_all}");
}
