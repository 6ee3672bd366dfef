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

/// The least CPU time of three runs, in seconds, as bash counts it.
fn cpu_seconds(desk: &Desk, line: &str) -> f64 {
    let timed = format!("TIMEFORMAT='%3U %3S'; time {line} >/dev/null 2>&1");
    let once = || {
        Ran::of(desk.command("bash -c").arg(&timed))
            .ok()
            .stderr
            .split_whitespace()
            .map(|part| part.parse::<f64>().unwrap())
            .sum()
    };
    [once(), once(), once()].into_iter().fold(f64::MAX, f64::min)
}

pub fn validate(report: &mut Report) {
    let desk = Desk::default();
    let validate = || cpu_seconds(&desk, "runwitness validate -f input.yaml");
    let sample = read(repository("config/samples/job.yaml"));
    let intent = sample.split("\n---").next().unwrap();
    let name = text(&yaml(intent)[0]["metadata"]["name"]).to_owned();
    let intents = |count: usize| -> String {
        (0..count)
            .map(|index| {
                format!(
                    "---\n{}\n",
                    intent.replacen(&format!("name: {name}"), &format!("name: job-{index}"), 1)
                )
            })
            .collect()
    };
    desk.write("input.yaml", intents(4000));
    let (ours, theirs) = (validate(), cpu_seconds(&desk, "kubectl label --local -f input.yaml a=b -o name"));
    report.row(
        "validate of 4,000 intents",
        format!("{ours:.2} s of CPU beside kubectl's {theirs:.2} s"),
        "no more",
        ours <= theirs,
    );

    let with_args = |args: Value| job_intent().with(&format!("/spec/job{CONTAINER}/args"), args);
    let many = |object: Value, count: usize| -> String {
        (0..count)
            .map(|index| format!("---\n{}\n", object.clone().with("/metadata/name", format!("job-{index}"))))
            .collect()
    };
    // Only an intent of over 16 KiB is rendered to check its size, so both sizes are above that.
    let variables = |count: usize| {
        (0..count)
            .map(|index| json!({"name": format!("V{index}"), "value": "a".repeat(64)}))
            .collect::<Value>()
    };
    let dimensions: [(&str, &dyn Fn(usize) -> String); 5] = [
        ("intents", &|scale| intents(2000 * scale)),
        ("one argument of a=1,a=1", &|scale| many(with_args(json!(["a=1,".repeat(16_384 * scale)])), 20)),
        ("one argument of key=1,key=1", &|scale| {
            many(with_args(json!(["key=$A&".repeat(8192 * scale)])), 20)
        }),
        ("arguments", &|scale| many(with_args(json!(vec!["eight-ch"; 250 * scale])), 400)),
        ("variables", &|scale| {
            many(job_intent().with(&format!("/spec/job{CONTAINER}/env"), variables(250 * scale)), 100)
        }),
    ];
    for (dimension, input) in dimensions {
        let [small, large] = [1, 4].map(|scale| {
            desk.write("input.yaml", input(scale));
            validate()
        });
        let measured = format!("{small:.2} s, then {large:.2} s");
        report.row(
            &format!("validate of four times the {dimension}"),
            measured,
            "linear: under 6 times",
            large < 6.0 * small,
        );
    }
}
