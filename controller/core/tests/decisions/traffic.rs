//! Seeded properties of the traffic logic.

use proptest::prelude::*;
use runwitness_core::{
    base::names::ResourceName,
    google::service::traffic::{CANARY_TAG, Traffic},
};

use crate::prelude::*;

fn revision(index: usize) -> ResourceName {
    ResourceName::parse(&format!("web-{index}")).unwrap()
}

fn tables() -> impl Strategy<Value = Traffic> {
    let tags =
        prop::collection::btree_map(prop::sample::select(vec![CANARY_TAG, "blue", "pr-1"]), 0..6_usize, 0..3);
    (prop::collection::vec(0..=100_u32, 0..5), tags).prop_map(|(mut cuts, tags)| {
        cuts.extend([0, 100]);
        cuts.sort();
        let shares = cuts.windows(2).enumerate().map(|(index, pair)| (revision(index), pair[1] - pair[0]));
        tags.into_iter().fold(Traffic::default().split(shares), |traffic, (tag, index)| {
            traffic.tagged(tag, Some(&revision(index)))
        })
    })
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn a_rollout_sums_to_100_keeps_foreign_tags_and_is_then_done(before in tables(), own in 0..7_usize, percent in 1..=100_u32) {
        let own = revision(own);
        let roll = |traffic: &Traffic| if percent == 100 { traffic.full(&own) } else { traffic.canary(&own, percent) };
        let after = roll(&before);
        prop_assert_eq!(items(&after.targets()).iter().filter_map(|target| target["percent"].as_u64()).sum::<u64>(), 100);
        prop_assert_eq!(after.share(&own), if before.share(&own) == 100 { 100 } else { percent });
        prop_assert!(after.shares.keys().all(|serving| *serving == own || before.share(serving) > 0));
        prop_assert_eq!(after.tagged(CANARY_TAG, None).tags, before.tagged(CANARY_TAG, None).tags);
        prop_assert_eq!(roll(&after), after);
    }

    #[test]
    fn moving_or_removing_a_previews_tag_changes_no_share_and_no_other_tag(before in tables(), target in prop::option::of(0..7_usize)) {
        let after = before.tagged("pr-1", target.map(revision).as_ref());
        prop_assert_eq!(after.tags.get("pr-1").cloned(), target.map(revision));
        prop_assert_eq!(after.tagged("pr-1", before.tags.get("pr-1")), before);
    }
}

#[test]
fn a_canary_scales_the_others_by_largest_remainder() {
    let before = Traffic::default().split([(revision(0), 34), (revision(1), 33), (revision(2), 33)]);
    assert_eq!(before.canary(&revision(3), 50).shares.into_values().collect::<Vec<_>>(), [17, 17, 16, 50]);
}
