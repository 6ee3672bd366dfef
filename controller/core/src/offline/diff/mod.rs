//! What a change to manifests would do, worked out from the two sets of files alone.

mod fields;
pub mod print;

use std::{cmp::Reverse, collections::BTreeMap, path::Path};

use runwitness_crds::{ACKNOWLEDGED, APPROVED, Kind, REQUESTED_AT};
use serde::Serialize;
use serde_json::Value;

use super::manifest::{Located, Manifests, Origin, Scope};
use crate::{
    base::{diagnostic::shown, json},
    deploy::{
        foundations,
        plan::{Change, Mark},
        service::ServiceIntent,
    },
    job::format,
    source::wanted_job::WantedJob,
};

/// The fields of a MigrationJobIntent that its Job shows in full.
const IN_THE_JOB: [&str; 6] = ["job", "image", "command", "args", "env", "execution"];

#[derive(Serialize)]
pub struct ObjectDiff {
    pub kind: &'static str,
    pub name: String,
    pub namespace: Option<String>,
    pub file: String,
    pub mark: Mark,
    pub changes: Vec<Change>,
    /// What follows for the release, in sentences.
    pub effects: Vec<String>,
}

/// An object on one side.
#[derive(Clone, Copy)]
struct Version<'a> {
    among: &'a Manifests,
    origin: &'a Origin,
    spec: &'a Value,
}

/// Both must have kept their specs.
pub fn diff(base: &Manifests, new: &Manifests) -> Vec<ObjectDiff> {
    let mut namesakes: BTreeMap<_, [Vec<Version>; 2]> = BTreeMap::new();
    for (side, among) in [base, new].into_iter().enumerate() {
        for Located { origin, value: (kind, spec) } in among.specs.iter().flatten() {
            let identity = (namespace_of(origin), *kind, &origin.name);
            namesakes.entry(identity).or_default()[side].push(Version { among, origin, spec });
        }
    }
    let mut diffs = Vec::new();
    for ((_, kind, _), [before, after]) in namesakes {
        diffs.extend(
            pair(before, after).into_iter().filter_map(|(before, after)| compare(kind, before, after)),
        );
    }
    diffs
}

fn namespace_of(origin: &Origin) -> Option<&str> {
    match &origin.scope {
        Scope::Namespace(namespace) => Some(namespace),
        Scope::Overlay(_) | Scope::Unstated => None,
    }
}

/// Overlays may each have an object of one name. Those whose paths end most alike are the same object.
fn pair<'a>(
    before: Vec<Version<'a>>,
    after: Vec<Version<'a>>,
) -> Vec<(Option<Version<'a>>, Option<Version<'a>>)> {
    let steps = |version: &Version<'a>| Path::new(&version.origin.file).parent().into_iter().flatten().rev();
    let mut candidates = Vec::new();
    for (i, old) in before.iter().enumerate() {
        for (j, new) in after.iter().enumerate() {
            let likeness = steps(old).zip(steps(new)).take_while(|(old, new)| old == new).count();
            candidates.push((Reverse(likeness), i, j));
        }
    }
    candidates.sort();

    let unpaired = |versions: Vec<Version<'a>>| versions.into_iter().map(Some).collect::<Vec<_>>();
    let (mut before, mut after, mut pairs) = (unpaired(before), unpaired(after), Vec::new());
    for (_, i, j) in candidates {
        if before[i].is_some() && after[j].is_some() {
            pairs.push((before[i].take(), after[j].take()));
        }
    }
    pairs.extend(before.into_iter().flatten().map(|removed| (Some(removed), None)));
    pairs.extend(after.into_iter().flatten().map(|added| (None, Some(added))));
    pairs
}

fn compare(kind: Kind, before: Option<Version>, after: Option<Version>) -> Option<ObjectDiff> {
    let (mut changes, mut effects) = match (before, after) {
        (Some(before), Some(after)) => match kind {
            Kind::MigrationJobIntent => compare_migrations(before, after),
            Kind::ServiceIntent => {
                (fields::of_specs(before.spec, after.spec), service_effects(before, after))
            }
            Kind::Release => compare_releases(before, after),
            _ => (fields::of_specs(before.spec, after.spec), Vec::new()),
        },
        (None, Some(added)) if kind == Kind::Release => {
            (fields::of_specs(&Value::Null, &members_by_name(added.spec)), Vec::new())
        }
        (None, Some(added)) => (fields::of_specs(&Value::Null, added.spec), Vec::new()),
        (_, None) => (Vec::new(), removal_effect(kind).map(str::to_owned).into_iter().collect()),
    };
    if let Some(after) = after {
        compare_annotations(
            kind,
            before.map(|before| before.origin),
            after.origin,
            &mut changes,
            &mut effects,
        );
    }
    let (origin, mark) = (after.or(before)?.origin, Mark::of(before.is_some(), after.is_some()));
    let is_same = mark == Mark::Changed && changes.is_empty() && effects.is_empty();
    (!is_same).then(|| ObjectDiff {
        kind: kind.name(),
        name: origin.name.clone(),
        namespace: namespace_of(origin).map(|namespace| shown(namespace).to_owned()),
        file: origin.file.clone(),
        mark,
        changes,
        effects,
    })
}

/// The two annotations that the controller acts on.
fn compare_annotations(
    kind: Kind,
    before: Option<&Origin>,
    after: &Origin,
    changes: &mut Vec<Change>,
    effects: &mut Vec<String>,
) {
    let mut compare = |key: &str, old: Option<&str>, new: Option<&str>, effect: Option<&str>| {
        if old != new {
            let mark = Mark::of(old.is_some(), new.is_some());
            changes.push(Change::new(
                format!("metadata.annotations.{key}"),
                mark,
                old.map(shown).into(),
                new.map(shown).into(),
            ));
            effects.extend(effect.map(str::to_owned));
        }
    };
    if kind == Kind::PreviewRevision {
        let effect =
            after.approved.as_ref().map(|_| "That revision is approved, and may be made in production.");
        compare(APPROVED, before.and_then(|it| it.approved.as_deref()), after.approved.as_deref(), effect);
    }
    let effect = after.acknowledged.as_ref().map(|_| "Those executions no longer count as unreviewed.");
    compare(
        ACKNOWLEDGED,
        before.and_then(|it| it.acknowledged.as_deref()),
        after.acknowledged.as_deref(),
        effect,
    );
    let effect = before.and(after.requested_at.as_ref()).map(|_| "It is checked again now.");
    compare(
        REQUESTED_AT,
        before.and_then(|it| it.requested_at.as_deref()),
        after.requested_at.as_deref(),
        effect,
    );
}

fn compare_migrations(before: Version, after: Version) -> (Vec<Change>, Vec<String>) {
    let (Some((old_job, old_digest)), Some((new_job, new_digest))) = (before.migration(), after.migration())
    else {
        let changes = fields::of_specs(before.spec, after.spec);
        let unknown = "Its profile is not among the files, so its bundle is not known.".to_owned();
        let effects = if changes.is_empty() { Vec::new() } else { vec![unknown] };
        return (changes, effects);
    };
    let beside_job = |spec: &Value| {
        let mut spec = spec.clone();
        IN_THE_JOB.iter().for_each(|key| drop(json::take(&mut spec, key)));
        spec
    };
    let mut changes = fields::of_specs(&beside_job(before.spec), &beside_job(after.spec));
    changes.extend(fields::of_jobs(&old_job, &new_job));
    let new_bundle =
        format!("It gets a new bundle, {new_digest}. Its Job must be applied and run before it is proven.");
    (changes, if old_digest == new_digest { Vec::new() } else { vec![new_bundle] })
}

fn compare_releases(before: Version, after: Version) -> (Vec<Change>, Vec<String>) {
    let changes = fields::of_specs(&members_by_name(before.spec), &members_by_name(after.spec));
    let has_lost_a_member = ["migrations", "services", "workerPools", "scheduledJobs"].iter().any(|list| {
        let names = |version: Version| -> Vec<_> {
            json::items(&version.spec[list]).iter().map(|it| it["name"].clone()).collect()
        };
        names(before).iter().any(|name| !names(after).contains(name))
    });
    let effects = [
        (!changes.is_empty(), "It is not Ready until it has been checked as it is now."),
        (has_lost_a_member, "A Job, service or worker pool is no longer checked."),
    ];
    (changes, effects.into_iter().filter(|(holds, _)| *holds).map(|(_, effect)| effect.to_owned()).collect())
}

/// A Release's spec with each list of members as a map, so that a change names its member.
fn members_by_name(spec: &Value) -> Value {
    let by_name = |list: &Value| {
        json::items(list).iter().map(|it| (json::text_of(&it["name"]).to_owned(), it.clone())).collect()
    };
    json::members(spec)
        .map(|(key, value)| (key.clone(), if value.is_array() { by_name(value) } else { value.clone() }))
        .collect()
}

fn service_effects(before: Version, after: Version) -> Vec<String> {
    let Some((old, new)) = before.service().zip(after.service()) else { return Vec::new() };
    let effects = [
        (old.id != new.id, "It names another service. The earlier one is left as it is."),
        (new.needs_new_revision_after(old), "A new revision is created."),
        (
            old.source_revision != new.source_revision && !new.requires.is_empty(),
            "It is not Ready until its migrations are proven for the new revision.",
        ),
        (old.rollout != new.rollout, "Traffic is divided in another way."),
        (
            foundations::step_descriptions(old) != foundations::step_descriptions(new),
            "Its foundations change, and must be applied with OpenTofu.",
        ),
        (!old.workload.public && new.workload.public, "The service becomes public."),
        (
            old.requires.iter().any(|required| !new.requires.contains(required)),
            "It no longer waits for one of its migrations.",
        ),
    ];
    effects.into_iter().filter(|(holds, _)| *holds).map(|(_, effect)| effect.to_owned()).collect()
}

fn removal_effect(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::MigrationJobIntent => {
            Some("Its Job is no longer checked. OpenTofu destroys the Job once the bundle leaves its root.")
        }
        Kind::ExecutionObservation => Some("Nothing gates on its migration any more. Its receipts are kept."),
        Kind::Release => Some("The release is no longer checked. Its receipts are kept."),
        Kind::ServiceIntent => Some("The service keeps running, and is no longer checked."),
        Kind::PreviewRevision => Some("Its tag stays on the service until a plan removes it."),
        Kind::BindingProfile | Kind::DeploymentIntent => None,
    }
}

impl<'a> Version<'a> {
    /// The Job, and the digest of the intent's own bundle.
    fn migration(self) -> Option<(WantedJob, String)> {
        let intent = self.among.intents.find_located(self.origin, &self.origin.name)?;
        let release = self.among.own_release(intent).ok()?;
        Some((release.only_job()?, format::render(&release).digest.to_string()))
    }

    fn service(self) -> Option<&'a ServiceIntent> {
        self.among.services.find(self.origin, &self.origin.name)
    }
}
