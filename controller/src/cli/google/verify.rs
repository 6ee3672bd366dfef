//! `verify`: parity of each job with its deployed Job.

use futures::future::join_all;
use runwitness_core::{
    Diagnostic::{InvalidOption, InvalidParityMode},
    google::{iam::AUTHORIZATION, recording::Recording},
    job::parity::{self, Compared, Mode},
    offline::reviewed::Jobs,
    source::wanted_job::Values,
};
use runwitness_crds::IntentState;
use serde_json::json;

use crate::cli::{
    Exit, Outcome, Output,
    jobs::{JobSource, Source, expect},
    options::GoogleArgs,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    jobs: JobSource,
    /// shadow compares the configuration, and owned the provenance labels too
    #[arg(long, value_name = "MODE", default_value = "shadow")]
    parity: String,
    /// Print the values that differ. They may be sensitive, so a job file refuses it
    #[arg(long)]
    show_values: bool,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    let mode = match args.parity.to_ascii_lowercase().as_str() {
        "shadow" => Mode::Shadow,
        "owned" => Mode::Owned,
        _ => return Err(InvalidParityMode.at("--parity").into()),
    };
    let reader = args.google.reader()?.retrying();
    let source = args.jobs.source(out)?;
    if matches!(source, Source::JobFile(_)) && args.show_values {
        return Err(InvalidOption.at("--show-values: no value of a job file is printed").into());
    }
    if matches!(source, Source::JobFile(_)) && mode == Mode::Owned {
        return Err(InvalidParityMode.at("--parity: a job file has no provenance labels").into());
    }
    let (asked, reviewed) = (args.jobs.file.asked()?, args.jobs.load(source, out).await?);
    let resolved = expect(&reviewed, &asked, Jobs::Declared, &reader, &mut Recording::default(), out).await?;
    let wanted: Vec<_> = resolved.expectations.into_iter().map(|expected| expected.job).collect();

    let ignored = &reader.google.ignored;
    // The client bounds how many reads are in flight.
    let check = |job| reader.recorded(move |recording| parity::check(job, mode, ignored, recording));
    let results = join_all(wanted.iter().map(check)).await;

    let (mut text, mut jobs, mut exit) = (String::new(), Vec::new(), Exit::Yes);
    for (job, Compared { parity: result, drift, live }) in wanted.iter().zip(results) {
        let (id, state) = (&job.id, parity::state(&result));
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
            if args.show_values {
                let Values { expected: wanted, found } = job.values_at(path, &drift, &live);
                text += &format!(": expected {wanted}, found {found}");
                entry["values"][path] = json!({"expected": wanted, "found": found});
            }
            text.push('\n');
        }
        if let Some(problem) = problem {
            let looked_for = if state == IntentState::Missing {
                format!(" It was looked for as {}.", job.full_name())
            } else {
                String::new()
            };
            out.note(format_args!("{id}: {problem}{looked_for}"));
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
