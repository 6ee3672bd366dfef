//! What `set` writes into the text of a manifest.

use runwitness_core::{
    base::names::SourceRevision,
    offline::stamp::{Began, Stamp},
};

use crate::prelude::*;

const FILE: &str = "# A comment
apiVersion: runwitness.dev/v1alpha1
kind: ServiceIntent
metadata: {name: orders}
spec:
  sourceRevision: REVISION  # stays
  service:
    image: IMAGE
";

fn stamp() -> Stamp {
    Stamp::new(SourceRevision::parse(NEXT_REVISION), &[image("next")], Began::Now(Default::default()))
        .unwrap()
}

fn changes_no_other_byte(file: String) {
    let fill = |revision: &str, image: &str| file.replace("REVISION", revision).replace("IMAGE", image);
    let stamped = stamp().apply(fill(REVISION, IMAGE).as_bytes()).unwrap();
    assert_eq!(stamped.text, Some(fill(NEXT_REVISION, &image("next"))));
}

cases! { changes_no_other_byte:
    in_a_plain_file: FILE.into();
    with_crlf: FILE.replace('\n', "\r\n");
    with_a_byte_order_mark: format!("\u{feff}{FILE}");
    with_quotes: FILE.replace("REVISION", "'REVISION'").replace("IMAGE", "\"IMAGE\"");
    beside_empty_and_foreign_documents: format!("---\n---\nkind: Pod\nimage: {IMAGE}\n---\n{FILE}---\n").replace(IMAGE, "nginx");
}

#[test]
fn a_file_that_holds_the_release_is_not_written_again() {
    let file = FILE.replace("REVISION", NEXT_REVISION).replace("IMAGE", &image("next"));
    assert_eq!(stamp().apply(file.as_bytes()).unwrap().text, None);
}

#[test]
fn an_image_that_went_nowhere_is_refused() {
    let stamped = stamp().apply(FILE.replace("IMAGE", "nginx").as_bytes()).unwrap();
    assert!(stamp().require_used(stamped.fields.iter()).unwrap_err().to_string().contains(REPOSITORY));
}

#[test]
fn a_revision_of_digits_alone_stays_text() {
    let digits = "1".repeat(40);
    let stamped = Stamp::new(SourceRevision::parse(&digits), &[], Began::Now(Default::default()))
        .unwrap()
        .apply(FILE.as_bytes())
        .unwrap();
    assert_eq!(yaml(&stamped.text.unwrap())[0]["spec"]["sourceRevision"], digits);
}
