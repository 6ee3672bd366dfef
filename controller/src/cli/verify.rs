//! `verify`: parity of every job in a bundle.

use futures::future::join_all;
use runwitness_core::{
    Diagnostic::InvalidParityMode,
    google::iam::AUTHORIZATION,
    job::{
        parity::{self, Mode},
        profile_drift::Values,
    },
};
use runwitness_crds::IntentState;
use serde_json::json;

use super::{
    Exit, Outcome, Output,
    options::{BundleSource, GoogleArgs},
};
use crate::google::ComparedJob;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bundle: BundleSource,
    /// shadow compares the configuration, and owned the provenance labels too
    #[arg(long, value_name = "MODE", default_value = "shadow")]
    parity: String,
    /// Print the values that differ. They may be sensitive
    #[arg(long)]
    show_values: bool,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let mode = match args.parity.to_ascii_lowercase().as_str() {
        "shadow" => Mode::Shadow,
        "owned" => Mode::Owned,
        _ => return Err(InvalidParityMode.at("--parity").into()),
    };
    let release = args.bundle.load()?;
    let reader = args.google.reader()?;
    // The client bounds how many reads are in flight.
    let results = join_all(release.jobs().map(|job| reader.parity(job, mode))).await;

    let (mut text, mut jobs, mut exit) = (String::new(), Vec::new(), Exit::Yes);
    for (job, ComparedJob { parity: result, live }) in release.jobs().zip(results) {
        let (id, state) = (&job.intent.id, parity::state(&result));
        exit = match (state, exit) {
            (IntentState::Matched, _) | (_, Exit::No) => exit,
            (IntentState::Unknown, _) => Exit::Unknown,
            _ => Exit::No,
        };
        let problem = result.err();
        let drifted = match &problem {
            Some(problem) if state == IntentState::Drifted => problem.fields.as_slice(),
            _ => &[],
        };
        let code = problem.as_ref().map(|problem| problem.diagnostic.code());
        let mut entry = json!({
            "logicalJobId": id, "state": state, "diagnosticCode": code, "driftedFields": drifted,
        });
        text += &format!("{id}: {state:?}\n");
        for path in drifted {
            text += &format!("  {path}");
            if args.show_values
                && let Some(live) = &live
            {
                let Values { expected: wanted, found } = job.values_at(path, &live.configuration);
                text += &format!(": expected {wanted}, found {found}");
                entry["values"][path] = json!({"expected": wanted, "found": found});
            }
            text.push('\n');
        }
        if let Some(problem) = problem {
            out.note(format_args!("{id}: {problem}"));
        }
        jobs.push(entry);
    }
    let parity = format!("{mode:?}");
    out.result(
        text,
        json!({
            "parity": parity,
            "matched": exit == Exit::Yes,
            "authorization": AUTHORIZATION,
            "jobs": jobs,
        }),
    )?;
    Ok(exit)
}
