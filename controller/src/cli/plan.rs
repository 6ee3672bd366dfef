//! `plan`: the controller's plan for each service and preview, without a cluster.

use std::path::PathBuf;

use futures::future::{join, join_all};
use runwitness_core::{
    Consequence,
    Diagnostic::InvalidOption,
    base::json::text_of,
    offline::manifest::Located,
    service::{
        Premises, Preview, ServiceIntent,
        plan::{Change, PLAN_FOLDER, Plan},
    },
};
use runwitness_crds::Kind;
use serde_json::{Value, json};

use super::{
    Exit, Outcome, Output,
    options::{GoogleArgs, TrustedRoot},
    validate,
};
use crate::disk;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    manifests: validate::Args,
    /// Write the bundle to this folder. With several objects, each gets a folder inside it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    root: TrustedRoot,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let (manifests, reader) = (args.manifests.load(None, out)?, args.google.reader()?);
    let service = async |Located { origin, value: intent }: &Located<ServiceIntent>| {
        // Only the controller sees observations, so here no required migration is proven.
        let unproven = intent.requires.iter().map(ToString::to_string).collect();
        let previews = manifests.previews.iter().filter(|preview| preview.value.id == intent.id);
        let declared_tags = previews.filter_map(|preview| preview.value.declared_tag()).collect();
        let premises = Premises { unproven, declared_tags };
        (
            Kind::ServiceIntent,
            origin.name.clone(),
            reader.recorded(|recording| intent.plan(&premises, &reader.google.ignored, recording)).await,
        )
    };
    let preview = async |Located { origin, value: preview }: &Located<Preview>| {
        let stage = manifests.services.iter().map(|it| &it.value).find(|stage| stage.id == preview.id);
        let plan =
            reader.recorded(|recording| preview.plan(stage, origin.approved.as_deref(), recording)).await;
        (Kind::PreviewRevision, origin.name.clone(), plan)
    };
    let (mut plans, previews) = join(
        join_all(manifests.services.iter().map(service)),
        join_all(manifests.previews.iter().map(preview)),
    )
    .await;
    plans.extend(previews);
    if plans.is_empty() {
        return Err(InvalidOption.at("-f: there is no ServiceIntent or PreviewRevision").into());
    }

    let (mut text, mut documents, mut exit) = (String::new(), Vec::new(), Exit::Yes);
    for (kind, name, plan) in &plans {
        if let Some(folder) = &args.out {
            let folder = if plans.len() == 1 {
                folder.clone()
            } else {
                folder.join(format!("{}-{name}", kind.short_name()))
            };
            disk::write_bundle(&folder, args.root.get(), PLAN_FOLDER, &plan.bundle().files)?;
        }
        if let Some(problem) = &plan.problem {
            out.note(format_args!("{}/{name}: {problem}", kind.name()));
            let applicable = problem.consequence() == Consequence::Apply;
            exit = if applicable && exit != Exit::Unknown { Exit::No } else { Exit::Unknown };
        }
        text += &format!("{}/{name}: {}", kind.name(), summary(plan));
        documents.push(json!({"kind": kind.name(), "name": name, "plan": plan.document()}));
    }
    out.result(text, json!({"plans": documents}))?;
    Ok(exit)
}

fn summary(plan: &Plan) -> String {
    let mut text = format!("{}\n", text_of(&json!(plan.action)));
    for Change { field, before, after, mark, .. } in &plan.changes {
        let values = match (before, after) {
            (Value::Null, Value::Null) => String::new(),
            (Value::Null, only) | (only, Value::Null) => format!(": {only}"),
            _ => format!(": {before} -> {after}"),
        };
        text += &format!("  {} {field}{values}\n", text_of(&json!(mark)));
    }
    for step in &plan.steps {
        text += &format!("  [{}] {}\n", text_of(&json!(step.state)), step.description.escape_debug());
        text.extend(step.fix.iter().map(|fix| format!("      {fix}\n")));
    }
    text
}
