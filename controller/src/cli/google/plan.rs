//! `plan`: the controller's plan for each service and preview, without a cluster.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use futures::future::{join, join_all};
use runwitness_core::{
    Consequence,
    Diagnostic::InvalidOption,
    Problem,
    base::json::text_of,
    deploy::{
        plan::{Change, PLAN_FOLDER, Plan},
        preview::Preview,
        rollout::Premises,
        service::ServiceIntent,
    },
    google::service::ServiceId,
    offline::{
        manifest::{Located, Manifests, Origin},
        planned::{Planned, folder_names},
        proofs::Requirement,
    },
    proof::Testimony,
};
use runwitness_crds::Kind;
use serde_json::{Value, json};

use crate::{
    cli::{
        Exit, Outcome, Output, manifests,
        options::{GoogleArgs, TrustedRoot},
        process::aside,
    },
    disk::{self, read_receipt},
    google::Reader,
    signing::PublicKey,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Manifest files, folders of them, or - for standard input
    #[arg(long, short, value_name = "PATH", required_unless_present = "remove_tag", num_args = 1..)]
    filename: Vec<PathBuf>,
    /// A receipt that satisfies a service's requires. It can be repeated
    #[arg(long, value_name = "FILE")]
    proof: Vec<PathBuf>,
    /// Accept only receipts that this public key verifies
    #[arg(long, value_name = "PUB")]
    key: Option<PathBuf>,
    /// Plan to remove this tag of --service, for a preview whose manifest is gone
    #[arg(long, value_name = "TAG", requires = "service")]
    remove_tag: Option<String>,
    /// projects/PROJECT/locations/REGION/services/SERVICE
    #[arg(long, value_name = "RESOURCE")]
    service: Option<String>,
    /// Write the bundle to this folder. With several objects, each gets a folder inside it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    root: TrustedRoot,
    #[command(flatten)]
    google: GoogleArgs,
}

pub async fn run(args: &'static Args, out: &'static Output) -> Outcome {
    let reader = args.google.reader()?.retrying();
    let mut plans = Vec::new();
    if !args.filename.is_empty() {
        let read = || Ok((manifests::load_to_render(&args.filename, None, out)?, proofs(args, out)?));
        let (manifests, proofs) = aside(read).await?;
        plans = plan_each(&manifests, &proofs, &reader, out).await;
    }
    if let Some(tag) = &args.remove_tag {
        let service = args.service.as_deref().and_then(ServiceId::parse);
        let service = service
            .ok_or_else(|| InvalidOption.at("--service: expected projects/ID/locations/R/services/S"))?;
        let removal = Preview::removing(&service, tag)?;
        let plan = reader.recorded(|recording| removal.plan(None, None, recording)).await;
        plans.push(Planned {
            kind: Kind::PreviewRevision,
            origin: Origin { name: tag.clone(), ..Origin::default() },
            plan,
        });
    }
    if plans.is_empty() {
        return Err(InvalidOption.at("-f: there is no ServiceIntent or PreviewRevision").into());
    }

    let (mut text, mut documents, mut exit) = (String::new(), Vec::new(), Exit::Yes);
    let folders = match (&args.out, plans.len()) {
        (None, count) => vec![None; count],
        (Some(folder), 1) => vec![Some(folder.clone())],
        (Some(folder), _) => folder_names(&plans)?.iter().map(|name| Some(folder.join(name))).collect(),
    };
    for (Planned { kind, origin: Origin { name, .. }, plan }, folder) in plans.iter().zip(folders) {
        if let Some(folder) = &folder {
            disk::write_bundle(folder, args.root.get(), PLAN_FOLDER, &plan.bundle().files)?;
        }
        if let Some(problem) = &plan.problem {
            out.note(format_args!("{}/{name}: {problem}", kind.name()));
            let applicable = problem.consequence() == Consequence::Apply;
            exit = if applicable && exit != Exit::Unknown { Exit::No } else { Exit::Unknown };
        }
        text += &format!("{}/{name}: {}", kind.name(), summary(plan));
        documents.push(json!({"kind": kind.name(), "name": name, "folder": folder.as_deref().map(Path::to_string_lossy), "plan": plan.document()}));
    }
    out.result(text, json!({"plans": documents}))?;
    Ok(exit)
}

/// The testimonies of the receipts given. One whose signature is not the key's is left out, with a note.
fn proofs(args: &Args, out: &Output) -> Result<Vec<Testimony>, Problem> {
    let mut testimonies = Vec::new();
    for path in &args.proof {
        let receipt = read_receipt(path)?;
        let Some(key) = &args.key else {
            out.note(format_args!(
                "note: {} is taken on trust. Pass --key to check its signature.",
                path.display()
            ));
            testimonies.push(receipt.unverified()?.testimony());
            continue;
        };
        match PublicKey::read(key)?.open(&receipt) {
            Ok(statement) => testimonies.push(statement.testimony()),
            Err(problem) => out.note(format_args!("{}: {problem}", path.display())),
        }
    }
    Ok(testimonies)
}

/// Whether the receipts prove a required migration. If they do not, it says why.
fn is_proven(
    manifests: &Manifests,
    service: &Located<ServiceIntent>,
    required: &str,
    proofs: &[Testimony],
    out: &Output,
) -> bool {
    let object = &service.origin.object;
    let decided =
        manifests.requirement(service, required).and_then(|Requirement { policy, knows_bundle }| {
            policy.decide(proofs).of_receipts().map(|()| knows_bundle)
        });
    match &decided {
        Ok(true) => {}
        Ok(false) => out.note(format_args!("note: {object}: the receipt of {required} was not compared with a bundle. Add that migration's manifests to -f.")),
        Err(_) if proofs.is_empty() => {}
        Err(problem) => out.note(format_args!("{object} requires {required}: {problem}")),
    }
    decided.is_ok()
}

async fn plan_each(
    manifests: &Manifests,
    proofs: &[Testimony],
    reader: &Reader,
    out: &Output,
) -> Vec<Planned> {
    let stages: HashMap<_, _> =
        manifests.services.iter().map(|it| (it.value.id.full_name(), &it.value)).collect();
    let mut tags: HashMap<_, Vec<_>> = HashMap::new();
    for Located { value: preview, .. } in manifests.previews.iter() {
        tags.entry(preview.id.full_name()).or_default().extend(preview.declared_tag());
    }
    let service = async |service: &Located<ServiceIntent>| {
        let Located { origin, value: intent } = service;
        let unproven =
            intent.requires.iter().filter(|required| !is_proven(manifests, service, required, proofs, out));
        let premises = Premises {
            unproven: unproven.map(ToString::to_string).collect(),
            declared_tags: tags.get(&intent.id.full_name()).cloned().unwrap_or_default(),
            ..Premises::default()
        };
        let plan =
            reader.recorded(|recording| intent.plan(&premises, &reader.google.ignored, recording)).await;
        Planned { kind: Kind::ServiceIntent, origin: origin.clone(), plan }
    };
    let preview = async |Located { origin, value: preview }: &Located<Preview>| {
        let stage = stages.get(&preview.id.full_name()).copied();
        let plan =
            reader.recorded(|recording| preview.plan(stage, origin.approved.as_deref(), recording)).await;
        Planned { kind: Kind::PreviewRevision, origin: origin.clone(), plan }
    };
    let services = join_all(manifests.services.iter().map(service));
    let (services, previews) = join(services, join_all(manifests.previews.iter().map(preview))).await;
    services.into_iter().chain(previews).collect()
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
