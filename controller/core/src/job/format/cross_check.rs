//! Proves that the three files of the profile form are one rendering, by rendering them again.

use serde_json::Value;

use crate::{
    Diagnostic::{self, *},
    Problem,
    base::{json, names::sha256_hex},
    bundle::Files,
    job::{
        format::{
            FILE_NAMES, INTENT_FILE, PLAN_FILE, TARGET, TERRAFORM_FILE, intent_file, plan_file, terraform,
        },
        profile_form::{bound::BoundJobs, intent::ProfileIntent, profile::Profile},
    },
};

pub fn cross_check(files: &Files) -> Result<BoundJobs, Problem> {
    if !files.keys().eq(FILE_NAMES) {
        return Err(WrongFileSet.into());
    }
    let parse = |name: &str, diagnostic: Diagnostic| {
        json::admit(files[name].as_bytes(), json::MAX_FILE_BYTES)
            .map_err(|why| diagnostic.at(format!("{name}: {why}")))
    };
    let plan = parse(PLAN_FILE, PlanMalformed)?;
    let text = |key: &str| plan[key].as_str().ok_or_else(|| PlanMalformed.at(key));
    if text("target")? != TARGET {
        return Err(OtherTarget.into());
    }
    let (intent_hash, terraform_hash) = (text("intentSha256")?, text("terraformSha256")?);
    for (name, hash) in [(INTENT_FILE, intent_hash), (TERRAFORM_FILE, terraform_hash)] {
        if sha256_hex(files[name].as_bytes()) != hash {
            return Err(super::altered(name, &files[name]));
        }
    }

    let intent = parse(INTENT_FILE, BundleInconsistent)?;
    let release = recover(&intent, &plan).ok_or(BundleInconsistent)?;
    let mut rendered_plan = plan_file::render(&release, intent_hash, terraform_hash);
    // Another generator may have written the same bundle.
    rendered_plan["generatorVersion"] = text("generatorVersion")?.into();
    let comparisons = [
        (INTENT_FILE, intent == intent_file::render(&release)),
        (PLAN_FILE, plan == rendered_plan),
        (TERRAFORM_FILE, parse(TERRAFORM_FILE, BundleInconsistent)? == terraform::render(&release)),
    ];
    match comparisons.into_iter().find(|(_, same)| !same) {
        Some((name, _)) => Err(BundleInconsistent.at(name)),
        None => Ok(release),
    }
}

fn recover(intent: &Value, plan: &Value) -> Option<BoundJobs> {
    let specs: Vec<_> =
        json::items(&intent["migrationJobs"]).iter().map(|job| intent_file::spec_of(intent, job)).collect();
    let profile = Profile::from_value(&plan_file::profile_of(plan, &specs)).ok()?;
    let intents = specs.iter().map(|spec| ProfileIntent::validate("", &json::typed(spec, "").ok()?).ok());
    BoundJobs::bind(&profile, intents.collect::<Option<_>>()?).ok()
}
