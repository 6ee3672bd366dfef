//! Replicas and shards.

use crate::prelude::*;

const LEASE_SECONDS: i64 = 15;

/// Ends the leader's reign mid-observation, and checks what its successor makes of it.
fn hand_over(unseat: impl FnOnce(&World, &Controller), restore: impl FnOnce(&World, &mut Controller)) {
    let world = deployed_world();
    // The chart lets the controller hold Leases in its own namespace only. The scope gives each its name.
    let flags =
        format!("--leader-elect --lease-namespace {SYSTEM_NAMESPACE} --lease-duration {LEASE_SECONDS}s");
    let mut leader =
        world.start(world.controller_command(&world.proxy.url, &flags).env("HOSTNAME", &world.namespace));
    let execution = running(&world);
    let (before, route) = (world.status(OBSERVATION), world.another_proxy());
    let standby = world.start(world.controller_command(&route.url, &flags).env("HOSTNAME", "standby"));
    until("the standby", || standby.is_ready());
    assert!(standby.metric(&["runwitness_leader"]) == 0.0 && route.writes().is_empty());

    let leases = world.plane.admin.list(&object_path(SYSTEM_NAMESPACE, "Lease"));
    let held = leases
        .iter()
        .find(|lease| text(&lease["spec"]["holderIdentity"]).starts_with(&format!("{}_", world.namespace)));
    let lease = object_path(SYSTEM_NAMESPACE, &format!("Lease/{}", text(&held.unwrap()["metadata"]["name"])));
    unseat(&world, &leader);
    world.google.finish(&execution, Outcome::Succeeded);
    let verdict = world.reaches(OBSERVATION, "Succeeded");
    assert!(["deadline", "bundleDigest", "executionUid"].iter().all(|pin| verdict[pin] == before[pin]));
    let record = world.plane.admin.get(&lease).unwrap()["spec"].take();
    assert!(
        text(&record["holderIdentity"]).starts_with("standby_")
            && record["leaseDurationSeconds"] == LEASE_SECONDS
    );

    // If the old leader read again and could write, it would write a failure.
    world.google.state().resources.remove(&execution);
    restore(&world, &mut leader);
    assert_eq!(world.status(OBSERVATION), verdict);
}

#[test]
fn a_killed_leader_is_replaced() {
    hand_over(|_, leader| leader.signal(Signal::KILL), |_, leader| assert_eq!(leader.wait(), -1));
}

#[test]
fn a_leader_that_is_cut_off_stops_by_itself() {
    let cut_off = |world: &World, _: &Controller| {
        world.proxy.inject(|_, _| Some(proxy::Fault::Hang));
        world.proxy.drop_watches();
    };
    hand_over(cut_off, |_, leader| assert_eq!(leader.wait(), 2));
}

#[test]
fn a_paused_leader_overwrites_nothing_when_it_wakes() {
    hand_over(
        |_, leader| leader.signal(Signal::STOP),
        |_, leader| {
            leader.signal(Signal::CONT);
            assert_eq!(leader.wait(), 2);
        },
    );
}

#[test]
fn a_leader_that_is_stopped_gives_up_its_lease() {
    let world = deployed_world();
    let flags = format!("--leader-elect --lease-namespace {SYSTEM_NAMESPACE} --lease-duration 1h");
    let mut leader = world.controller(&flags);
    world.reaches(INTENT, "Matched");
    leader.signal(Signal::TERM);
    assert_eq!(leader.wait(), 0);
    let _successor = world.controller(&flags);
    assert!(is_ready(&world.check(INTENT)));
}

#[test]
fn two_shards_never_handle_one_object() {
    const KEY: &str = "sharding.fluxcd.io/key";
    let world = World::default();
    let fleet = Fleet::new(PROJECT, 9);
    fleet.jobs.iter().for_each(|name| world.google.deploy(name, job()));
    world.apply(&fleet.manifests());
    let name = |index: usize| format!("{PROJECT}-{index}");
    let assign = |index, shard: Option<&str>| {
        world.patch(&format!("mji/{}", name(index)), json!({"metadata": {"labels": {KEY: shard}}}))
    };
    (0..9).for_each(|index| assign(index, [None, Some("one"), Some("unserved")][index % 3]));

    let shards = [format!("!{KEY}"), format!("{KEY}=one")].map(|selector| {
        let (route, flags) = (
            world.another_proxy(),
            format!("--leader-elect --lease-namespace {SYSTEM_NAMESPACE} --watch-label-selector {selector}"),
        );
        (world.start(&mut world.controller_command(&route.url, &flags)), route)
    });
    (0..9)
        .filter(|index| index % 3 != 2)
        .for_each(|index| drop(world.reaches(&format!("mji/{}", name(index)), "Matched")));
    world.reaches(&format!("bprof/{}", text(&fleet.profiles[0]["metadata"]["name"])), "Valid");
    let handled = |shard: usize, plural: &str| {
        let (_, route) = &shards[shard];
        let writes = route.writes().into_iter().filter(|write| write.path.contains(plural));
        Vec::from_iter(
            writes
                .map(|write| text(&write.stored["metadata"]["name"]).to_owned())
                .collect::<std::collections::BTreeSet<_>>(),
        )
    };
    assert_eq!([handled(0, "intents"), handled(1, "intents")], [[0, 3, 6].map(name), [1, 4, 7].map(name)]);
    assert_eq!([handled(0, "profiles").len(), handled(1, "profiles").len()], [1, 0]);
    assert_eq!(world.status(&format!("mji/{}", name(2)))["observedGeneration"], -1);

    assign(0, Some("one"));
    world.check(&format!("mji/{}", name(0)));
    let series = format!(
        r#"resource_info{{kind="MigrationJobIntent",resource_namespace="{}",name="{}""#,
        world.namespace,
        name(0)
    );
    until("the move", || shards.each_ref().map(|(shard, _)| shard.metric(&[&series])) == [0.0, 1.0]);
}
