//! What is rendered, and what the cross-check lets through.

use proptest::{prelude::*, sample::Index};
use runwitness_core::{
    base::yaml as yaml_file,
    job::format::{self, FILE_NAMES, PLAN_FILE, cross_check},
    offline::manifest::Manifests,
};

use crate::prelude::*;

fn golden(name: &str) -> Files {
    let mut files = files(&repository(&format!("tests/fixtures/{name}/bundle")));
    files.retain(|name, _| FILE_NAMES.contains(&name.as_str()));
    files
}

#[test]
fn the_golden_bundles_render_byte_for_byte_and_open_again() {
    for name in ["example", "two-jobs"] {
        let mut manifests = Manifests::default();
        manifests.add_file("", read(repository(&format!("tests/fixtures/{name}/manifests.yaml"))).as_bytes());
        let bundle = format::render(&manifests.release(None).unwrap());
        assert_eq!(bundle.files, golden(name));
        assert_eq!(format::render(&format::open(&bundle.files, &bundle.digest).unwrap()), bundle);
        assert!(format::open(&bundle.files, &digest("another")).is_none());
    }
}

#[test]
fn a_bundle_has_the_digest_of_its_release_whoever_generated_it() {
    let ours = golden("two-jobs");
    let theirs = forged(ours.clone(), PLAN_FILE, |plan| plan.set("/generatorVersion", "other/1"));
    for files in [ours, theirs] {
        let release = cross_check(&files).unwrap();
        assert_eq!(format::rendered_digest(&release, &files), format::render(&release).digest);
    }
}

#[test]
fn text_that_yaml_could_take_for_something_else_is_quoted() {
    let texts = [
        "no",
        "Y",
        "ON",
        "~",
        "null",
        "010",
        "0x1f",
        "0o7",
        "0b1",
        "1_000",
        "1e3",
        ".5",
        ".inf",
        "1:30",
        "2026-12-26",
        "<<",
        "=",
        "",
        " a",
        "a: b",
        "a #b",
        "*a",
        "one\ntwo",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "\u{7f}",
    ];
    for text in texts {
        let document = json!({text: text});
        let written = yaml_file::write(&document);
        assert_eq!(written.matches(['"', '\'']).count(), 4, "{written}");
        assert_eq!(yaml_file::documents(written.as_bytes(), 1000), Ok(vec![document]));
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_edit_to_an_operational_field_is_caught(file in 0..3_usize, leaf: Index, change in 0..3) {
        // These name the generator or describe the application. None can change what runs.
        const DESCRIPTIVE: [&str; 6] = ["/generatorVersion", "Sha256", "/projectNumber", "/parameter/value", "/configurationKey", "/database/id/value"];
        let mut pointer = String::new();
        let files = forged(golden("two-jobs"), FILE_NAMES[file], |document| {
            let value;
            (pointer, value) = leaf.get(&leaves(document)).clone();
            document.set(&pointer, match (change, value) {
                (0, _) => Value::Null,
                (_, Value::Bool(set)) => json!(!set),
                (_, Value::Number(number)) => json!(number.as_u64().unwrap() + change as u64),
                (1, other) => json!(format!("{}a", text(&other))),
                (_, other) => json!(format!("a{}", text(&other))),
            });
        });
        let renames_a_binding = pointer.ends_with("/serviceIdentity/value") || pointer.ends_with("/additionalSecrets/0/id/value");
        let descriptive = renames_a_binding || DESCRIPTIVE.iter().any(|end| pointer.ends_with(end));
        prop_assert!(descriptive || cross_check(&files).is_err(), "{} {pointer}", FILE_NAMES[file]);
    }
}
