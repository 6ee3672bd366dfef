//! The time and the memory that `validate` takes on the largest files that it accepts, and on those that it refuses.

use runwitness_testbed::{fixtures::*, *};

use crate::bench::{Report, seconds};

const SIZE: usize = 60 << 20;

/// Documents, up to this many bytes.
fn repeated(bytes: usize, document: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    for index in 0.. {
        if text.len() >= bytes {
            break;
        }
        text += &format!("---\n{}\n", document(index));
    }
    text
}

pub fn manifests(report: &mut Report) {
    let named =
        |sample: &Value, index| sample.clone().with("/metadata/name", format!("job-{index}")).to_string();
    let ordinary = job_intent().with(&format!("/spec/job{CONTAINER}/args/-"), "a".repeat(700));
    let wordy = job_intent().with(&format!("/spec/job{CONTAINER}/args"), vec!["eight-ch"; 1000]);
    let desk = Desk::default();
    for (work, text, exit) in [
        ("30 MiB of intents", repeated(SIZE / 2, |index| named(&ordinary, index)), 0),
        ("60 MiB of intents", repeated(SIZE, |index| named(&ordinary, index)), 0),
        ("56 MiB of arguments", repeated(56 << 20, |index| named(&wordy, index)), 0),
        ("60 MiB in one text", format!("{ordinary}\n---\ntext: {}", "a".repeat(SIZE)), 0),
        ("60 MiB in one list", format!("list:\n{}", "- {a: 1}\n".repeat(SIZE / 9)), 2),
        ("60 MiB in one flow list", format!("list: [{}]", "1,".repeat(SIZE / 2)), 2),
        (
            "60 MiB of errors",
            repeated(SIZE, |_| "kind: MigrationJobIntent\nnote: something that is long".into()),
            2,
        ),
    ] {
        desk.write("large.yaml", text);
        let mut peak = 0.0_f64;
        let took = seconds(|| {
            let mut running = desk.spawn(&mut desk.command("runwitness validate -f large.yaml"));
            while running.ended().is_none() {
                peak = peak.max(running.memory("VmHWM"));
                pause(0.005);
            }
            assert_eq!(running.wait(), exit, "{work}: {}", running.log());
        });
        report.row(
            &format!("validate of {work}"),
            format!("{took:.1} s, {peak:.0} MiB, exit {exit}"),
            "512 MiB",
            peak <= 512.0,
        );
    }
}
