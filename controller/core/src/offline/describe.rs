//! Draws and explains a stack from its manifests alone.

use crate::{
    deploy::{
        foundations,
        preview::Preview,
        service::{Rollout, ServiceIntent, connections, containers},
    },
    google::compare::text_or,
    job::{intent::Intent, profile_form::intent::TaskBounds},
    offline::manifest::{Located, Manifests},
};

/// An object, what it connects to, and what is worth knowing about it.
#[derive(serde::Serialize)]
pub struct Part {
    title: String,
    /// A verb, and the title of what it points at.
    links: Vec<(&'static str, String)>,
    notes: Vec<String>,
}

pub fn parts(manifests: &Manifests) -> Vec<Part> {
    let title = |kind: &str, name: &str| format!("{kind} {name}");
    let jobs = manifests.intents.iter().map(|intent| job(manifests, intent));
    let deployments = manifests.deployments.iter().map(|Located { origin, value }| Part {
        title: title("deployment", &origin.name),
        links: value.members.iter().map(|member| ("bundles", title("job", member))).collect(),
        notes: Vec::new(),
    });
    let observations = manifests.observations.iter().map(|Located { origin, value }| Part {
        title: title("observation", &origin.name),
        links: vec![("proves a run of", title("job", &value.intent))],
        notes: vec![format!(
            "Ready only if the bound execution ran the bundle of {} and succeeded.",
            value.source_revision
        )],
    });
    let previews = manifests.previews.iter().map(|located| preview(&located.value));
    let services = manifests.services.iter().map(|located| service(&located.value));
    jobs.chain(deployments).chain(observations).chain(services).chain(previews).collect()
}

fn job(manifests: &Manifests, intent: &Located<Intent>) -> Part {
    let title = format!("job {}", intent.origin.name);
    let job = match (manifests.job_of(intent), &intent.value) {
        (Ok(wanted), _) => wanted.job,
        // Without its profile, only so much is known.
        (Err(_), Intent::Profile(unbound)) => {
            let TaskBounds { tasks, retries, timeout_seconds, .. } = unbound.bounds;
            let note =
                format!("Tasks: {tasks}, each with {retries} retries and {timeout_seconds}s an attempt.");
            return Part {
                title,
                links: vec![("runs", format!("image {}", unbound.image))],
                notes: vec![note],
            };
        }
        (Err(_), Intent::Job(declared)) => declared.job.clone(),
    };
    let task = &job.template.template;
    let mut links: Vec<_> =
        task.containers.iter().map(|container| ("runs", format!("image {}", container.image))).collect();
    links.push((
        "runs as",
        format!("account {}", text_or(&task.service_account, "of Compute Engine, by default")),
    ));
    let sources = task
        .containers
        .iter()
        .flat_map(|container| &container.env)
        .flat_map(|variable| &variable.value_source);
    links.extend(sources.map(|source| ("reads", format!("secret {}", source.secret_key_ref.secret))));
    for volume in &task.volumes {
        let instances = volume.cloud_sql_instance.iter().flat_map(|cloud_sql| &cloud_sql.instances);
        links.extend(instances.map(|instance| ("migrates", format!("Cloud SQL {instance}"))));
        links.extend(volume.secret.iter().map(|files| ("reads", format!("secret {}", files.secret))));
        links.extend(volume.gcs.iter().map(|mounted| ("mounts", format!("bucket {}", mounted.bucket))));
        links.extend(
            volume.nfs.iter().map(|share| ("mounts", format!("share {}:{}", share.server, share.path))),
        );
    }
    let (tasks, retries) =
        (job.template.task_count.unwrap_or_default(), task.max_retries.unwrap_or_default());
    let note = format!("Tasks: {tasks}, each with {retries} retries and {} an attempt.", task.timeout);
    Part { title, links, notes: vec![note] }
}

fn preview(preview: &Preview) -> Part {
    let mut links = vec![("is a revision of", format!("service {}", preview.id.name))];
    links.extend(preview.spec.image.iter().map(|image| ("runs", format!("image {image}"))));
    let note = match preview.declared_tag() {
        Some(tag) => format!("It has its own URL under the tag {tag}, and no traffic."),
        None => format!("Its tag {} is to be removed.", preview.tag),
    };
    Part { title: format!("preview {}", preview.revision), links, notes: vec![note] }
}

fn service(intent: &ServiceIntent) -> Part {
    let workload = &intent.workload;
    let mut links = vec![("runs", format!("image {}", workload.image))];
    links.extend(intent.requires.iter().map(|name| ("waits for", format!("observation {name}"))));
    let display_name = workload.identity.as_ref().and_then(|identity| identity.display_name.as_ref());
    links.push((
        "runs as",
        format!(
            "account {}{}",
            workload.service_account,
            display_name.map(|name| format!(" ({name})")).unwrap_or_default()
        ),
    ));
    links.extend(containers::secrets(workload).map(|used| ("reads", format!("secret {}", used.secret))));
    let instances = connections::cloud_sql_instances(workload, &intent.id.place);
    links.extend(instances.iter().map(|instance| ("connects to", format!("Cloud SQL {instance}"))));
    let route = workload
        .vpc
        .as_ref()
        .and_then(|vpc| [&vpc.connector, &vpc.subnet, &vpc.network].into_iter().flatten().next());
    links.extend(route.map(|name| ("reaches", format!("VPC {name}"))));
    links.extend(workload.volumes.values().map(|volume| ("mounts", format!("bucket {}", volume.bucket))));
    links.extend(
        containers::sidecars(workload)
            .keys()
            .map(|name| ("runs beside", format!("sidecar {name} of {}", intent.id.name))),
    );
    links.extend(
        intent.iap().into_iter().flat_map(|iap| &iap.members).map(|member| ("admits", member.clone())),
    );

    let callers = match (workload.public, intent.iap()) {
        (true, _) => "anyone",
        (_, Some(_)) => "whoever passes IAP",
        _ => "holders of roles/run.invoker",
    };
    let traffic = match &intent.rollout {
        Rollout::Full => "all of it moves to this revision once that is ready".into(),
        Rollout::Canary(percent) => format!("{percent}% moves to this revision, under the tag canary"),
        Rollout::Split(split) => split
            .iter()
            .map(|share| format!("{}% to {}", share.percent, share.target))
            .collect::<Vec<_>>()
            .join(", "),
    };
    let mut notes = vec![
        format!("Place: {}.", intent.id.full_name()),
        format!(
            "Access: {callers}, with ingress {}.",
            crate::base::json::text_of(&serde_json::json!(workload.ingress.unwrap_or_default()))
        ),
        format!(
            "Size: {} CPU and {}, from {} to {} instances.",
            workload.cpu, workload.memory, workload.min_instances, workload.max_instances
        ),
        format!("Traffic: {traffic}."),
        "The pipeline builds the image, adds secret values and applies. These are checked, in order:".into(),
    ];
    notes.extend(foundations::step_descriptions(intent).iter().map(|step| format!("- {step}")));
    Part { title: format!("service {}", intent.id.name), links, notes }
}

/// A tree for a terminal. No control character of the user's reaches it.
pub fn text(parts: &[Part]) -> String {
    let mut lines = Vec::new();
    for part in parts {
        if !lines.is_empty() {
            lines.push(String::new());
        }
        lines.push(part.title.clone());
        lines.extend(part.links.iter().map(|(verb, target)| format!("  +-- {verb} {target}")));
        lines.extend(part.notes.iter().map(|note| format!("  {note}")));
    }
    lines.iter().map(|line| line.replace(char::is_control, " ") + "\n").collect()
}

/// A flowchart. Nodes have numbered ids, and all but plain characters are entities, so no text is syntax.
pub fn mermaid(parts: &[Part]) -> String {
    let (mut titles, mut edges) = (Vec::new(), String::new());
    let mut id = |title: &String| {
        titles.iter().position(|known| known == title).unwrap_or_else(|| {
            titles.push(title.clone());
            titles.len() - 1
        })
    };
    for part in parts {
        let from = id(&part.title);
        for (verb, target) in &part.links {
            edges += &format!("  n{from} -->|{verb}| n{}\n", id(target));
        }
    }
    let escape = |c: char| {
        if c.is_ascii_alphanumeric() || " .-/".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    let node = |(index, title): (usize, &String)| {
        format!("  n{index}[\"{}\"]\n", title.chars().map(escape).collect::<String>())
    };
    format!("flowchart LR\n{}{edges}", titles.iter().enumerate().map(node).collect::<String>())
}
