//! What `diff` says that a change would do.

use runwitness_core::offline::{
    diff::{diff, print},
    manifest::Manifests,
};

use crate::prelude::*;

fn printed(before: &[Value], after: &[Value]) -> String {
    let [before, after] = [before, after].map(|side| {
        let mut manifests = Manifests::keeping_specs();
        side.iter().for_each(|manifest| manifests.add_file("", manifest.to_string().as_bytes()));
        assert!(manifests.problems.first.is_empty());
        manifests
    });
    let text = print::text(&diff(&before, &after));
    assert!(!text.contains("LEAKMARK"), "{text}");
    text
}

fn says(object: Value, pointer: &str, value: Value, expected: &str) {
    let text = printed(&[profile(), object.clone()], &[profile(), object.with(pointer, value)]);
    assert!(text.contains(expected), "{text}");
}

cases! { says:
    nothing_of_a_default_that_is_written_out: intent(), "/spec/interval", json!("10m"), "No change.";
    that_new_arguments_make_a_new_bundle: intent(), "/spec/args", json!(["LEAKMARK-2"]), "It gets a new bundle";
    that_a_new_image_makes_a_new_revision: service(), "/spec/service/image", json!(image("next")), "A new revision is created.";
    only_the_name_of_a_variable: service(), "/spec/service/env/MODE", json!("LEAKMARK-2"), "service.env.MODE";
    that_a_service_becomes_public: service(), "/spec/service/public", json!(true), "The service becomes public.";
    that_a_canary_divides_the_traffic: service(), "/spec/traffic/canary/percent", json!(10), "Traffic is divided";
    that_a_requirement_is_dropped: sample("service.yaml").remove(0), "/spec/requires", Value::Null, "no longer waits";
}

#[test]
fn a_removed_intent_warns_of_its_job() {
    assert!(printed(&[job_intent()], &[]).contains("OpenTofu destroys the Job"));
}
