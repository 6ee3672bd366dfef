//! `status`: one table of every migration, service and preview.

use std::collections::HashMap;

use futures::future::try_join_all;
use jiff::Timestamp;
use runwitness_core::{
    Problem,
    base::diagnostic::shown,
    status::{Overview, Summary, is_current, is_requested},
};
use runwitness_crds::Kind;
use serde_json::{Value, json};

use crate::{
    cli::{Exit, Outcome, Output, options::ClusterArgs, output::table},
    cluster::{Key, Object},
};

/// In the order of a release.
const LISTED: [Kind; 6] = [
    Kind::Release,
    Kind::DeploymentIntent,
    Kind::MigrationJobIntent,
    Kind::ExecutionObservation,
    Kind::ServiceIntent,
    Kind::PreviewRevision,
];
const SHORT_REVISION: usize = 7;

#[derive(clap::Args)]
pub struct Args {
    /// List every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

struct Line<'a> {
    key: &'a Key,
    revision: Option<String>,
    overview: Overview,
}

pub async fn run(args: &Args, out: &Output) -> Outcome {
    let (cluster, namespace) = args.cluster.connect().await?;
    let only = (!args.all_namespaces).then_some(namespace.as_str());
    // Profiles are not shown, but an edit of one makes the status of its intents out of date.
    let lists = try_join_all(Kind::ALL.map(async |kind| match cluster.list(kind, only).await {
        Err(error) if kind.is_optional() && error.is_refusal() => {
            out.note(format_args!("warning: {}", Problem::from(error)));
            Ok(Vec::new())
        }
        listed => listed,
    }))
    .await?;
    let by_key: HashMap<_, _> = lists.iter().flatten().map(|object| (&object.key, object)).collect();

    let rank = |key: &Key| LISTED.iter().position(|kind| *kind == key.kind);
    let listed = by_key.values().filter(|object| rank(&object.key).is_some());
    let mut lines: Vec<_> = listed.map(|object| Line::of(object, &by_key)).collect();
    lines.sort_by_key(|line| (&line.key.namespace, rank(line.key), &line.key.name));

    match only {
        _ if !lines.is_empty() => {}
        Some(namespace) => {
            out.note(format_args!("note: the namespace {namespace} has no object. -A lists all"))
        }
        None => out.note("note: no namespace has an object"),
    }
    let now = Timestamp::now();
    let heading = ["NAMESPACE", "NAME", "REVISION", "STATE", "AGE", "PROBLEM"];
    out.result(
        table(&heading, lines.iter().map(|line| line.row(now)).collect()),
        json!({"objects": lines.iter().map(Line::entry).collect::<Value>()}),
    )?;
    Ok(Exit::Yes)
}

impl<'a> Line<'a> {
    fn of(object: &'a Object, all: &HashMap<&Key, &Object>) -> Self {
        let status: Summary = object.status();
        let inputs = &status.bundles.inputs;
        let live = inputs.iter().filter_map(|input| all.get(&object.key.of_input(input)?));
        let live: Vec<_> = live.map(|input| input.as_input()).collect();
        let is_up_to_date = !object.deleting
            && !is_requested(&status.common, object.requested_at.as_deref())
            && is_current(&status.common, object.generation, inputs, &live);
        Self {
            key: &object.key,
            revision: object.source_revision().map(|revision| shown(&revision).to_owned()),
            overview: Overview::of(is_up_to_date.then_some(&status)),
        }
    }

    fn row(&self, now: Timestamp) -> Vec<String> {
        vec![
            self.key.namespace.to_string(),
            format!("{}/{}", self.key.kind.short_name(), self.key.name),
            self.revision.as_deref().unwrap_or_default().chars().take(SHORT_REVISION).collect(),
            self.overview.state.clone(),
            self.overview.age(now).unwrap_or_default(),
            self.overview.problem.clone().unwrap_or_default(),
        ]
    }

    fn entry(&self) -> Value {
        let mut entry = json!(self.overview);
        entry["kind"] = self.key.kind.name().into();
        entry["namespace"] = self.key.namespace.as_ref().into();
        entry["name"] = self.key.name.as_ref().into();
        entry["sourceRevision"] = json!(self.revision);
        entry
    }
}
