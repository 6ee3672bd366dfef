//! Resolves one stage of a `runway.yaml` into a `ServiceIntent`.

mod convert;
#[rustfmt::skip]
mod schema;


use std::collections::BTreeMap;

use runwitness_crds::{API_VERSION, Kind, Workload};
use serde_json::{Value, json};

use self::{
    convert::{Converter, Scope, Verbatim, overlay},
    schema::{BUILD_KEYS, MERGED_KEYS, Node},
};
use super::warnings;
use crate::{
    Diagnostic::*,
    Problem, Problems,
    base::{
        diagnostic::{Findings, child_path, shown},
        json::{self, MAX_FILE_BYTES, text_of, without_nulls},
        names::{SourceRevision, Variable},
        validate, yaml,
    },
    deploy::{foundations::DEFAULT_REPOSITORY, service::ServiceIntent},
    google::{
        image_index,
        recording::{NotRead, Recording},
    },
};

const COLLECTOR_REPOSITORY: &str =
    "us-docker.pkg.dev/cloud-ops-agents-artifacts/google-cloud-opentelemetry-collector/otelcol-google";
/// These are about building and applying, which are the pipeline's.
const UNUSED_PROVIDER_KEYS: [&str; 3] = ["impersonateServiceAccount", "sourceBucket", "buildServiceAccount"];

/// A stage, merged and interpolated. Its images may still be tags.
pub struct Stage {
    spec: Value,
    origins: BTreeMap<String, String>,
    /// The paths of the keys that have no effect here.
    pub unused: Vec<String>,
}

pub struct Resolved {
    pub manifest: Value,
    pub warnings: Vec<Problem>,
}

/// The top level of the file and then the stage, each with its path.
type Layers<'a> = [(&'a Value, String); 2];

impl Stage {
    pub fn read(
        bytes: &[u8],
        name: &str,
        image: Option<&str>,
        revision: &SourceRevision,
    ) -> Result<Self, Problems> {
        let file = load(bytes)?;
        let stages = file["stages"].as_object().into_iter().flatten();
        let known = || stages.map(|(name, _)| shown(name)).collect::<Vec<_>>().join(", ");
        let stage = file["stages"]
            .get(name)
            .ok_or_else(|| InvalidOption.at(format!("--stage: the file has {}", known())))?;
        let layers = [(&file, String::new()), (stage, child_path("stages", name))];

        let mut converter = Converter::default();
        let provider = merge(&mut converter, &layers, "provider", &schema::PROVIDER, "foundations");
        let text = |key: &str| {
            provider[key].as_str().ok_or_else(|| InvalidStageFile.at(format!("provider.{key} is required")))
        };
        let basics = [
            ("project", text("project")?),
            ("region", text("region")?),
            ("app", text_of(&file["app"])),
            ("stage", name),
        ];
        converter.scope = Some(Scope::from(basics.map(|(name, value)| (name.into(), value.into()))));
        let vars = merge(&mut converter, &layers, "vars", &Node::Map(&Node::Template), "vars");
        define(&mut converter, "vars", &vars, |_, value| value.as_str().map(str::to_owned));
        let buckets = converter.convert(&file["buckets"], &schema::BUCKETS, "buckets", "foundations.buckets");
        let mut secrets =
            converter.convert(&file["secrets"], &schema::MANAGED_SECRETS, "secrets", "foundations.secrets");
        // A secret that is declared by its key alone has the defaults.
        let declared = secrets.as_object_mut().into_iter().flat_map(|all| all.values_mut());
        declared.filter(|secret| secret.is_null()).for_each(|secret| *secret = json!({}));
        define(&mut converter, "buckets", &buckets, |_, bucket| bucket["name"].as_str().map(str::to_owned));
        define(&mut converter, "secrets", &secrets, |key, secret| {
            Some(secret["name"].as_str().unwrap_or(key).into())
        });
        let mut service = merge(&mut converter, &layers, "service", &schema::SERVICE, "service");
        choose_image(&mut converter, &layers, &mut service, image);

        let collector = &mut service["otelCollector"];
        if let Some(members) = collector.as_object_mut() {
            let version = members.shift_remove("version");
            let default = format!(
                "{COLLECTOR_REPOSITORY}:{}",
                version.as_ref().and_then(Value::as_str).unwrap_or("latest")
            );
            if collector["image"].is_null() && collector["enabled"] != false {
                collector["image"] = default.into();
            }
        }
        let repository = json!({
            "name": provider["artifactRepository"].as_str().unwrap_or(DEFAULT_REPOSITORY),
            "location": provider["artifactLocation"],
        });
        let foundations = without_nulls(json!({
            "enableApis": provider["enableApis"],
            "apis": provider["apis"],
            "tags": provider["tags"],
            "buckets": buckets,
            "secrets": secrets,
            "repository": (provider["createBuildResources"] == true).then_some(repository),
        }));
        let [service_name, discard] = ["name", "discard"].map(|key| {
            let (layer, path) = layers.iter().rfind(|(layer, _)| !layer[key].is_null())?;
            Some(converter.member(&schema::FILE, key, &layer[key], path, "")?.1)
        });
        let spec = without_nulls(json!({
            "name": service_name,
            "app": file["app"],
            "stage": name,
            "project": provider["project"],
            "region": provider["region"],
            "sourceRevision": revision,
            "discard": discard,
            "service": service,
            "foundations": (foundations != json!({})).then_some(foundations),
        }));

        let Converter { found, mut origins, .. } = converter;
        let origin = |key: &str| origins.get(&format!("foundations.{key}")).cloned();
        let unused = UNUSED_PROVIDER_KEYS
            .iter()
            .filter_map(|key| origin(key))
            .chain(file.get("retry").map(|_| "retry".into()))
            .collect();
        let moved = [
            ("project", "project"),
            ("region", "region"),
            ("foundations.repository.name", "artifactRepository"),
            ("foundations.repository.location", "artifactLocation"),
        ];
        let moved: Vec<_> =
            moved.iter().filter_map(|(to, key)| Some(((*to).to_owned(), origin(key)?))).collect();
        origins.extend(moved.into_iter().chain([("stage".into(), child_path("stages", name))]));
        found.finish(|| Some(Self { spec, origins, unused }))
    }

    pub fn vouch_for(&mut self, not_secret: &[String]) {
        json::put(&mut self.spec, "notSecret", json::if_set(not_secret));
    }

    /// The manifest, with each tag replaced by the digest that the registry gives for it.
    pub fn manifest(&self, recording: &Recording) -> Result<Result<Resolved, Problems>, NotRead> {
        let (mut spec, mut found) = (self.spec.clone(), Findings::default());
        // Without a valid place there is no registry to ask. Validation then says what is wrong with it.
        if let Some(place) =
            validate::place(text_of(&spec["project"]), text_of(&spec["region"]), &mut Findings::default())
        {
            for pointer in self.image_pointers() {
                let Some(Value::String(image)) = spec.pointer_mut(&pointer) else { continue };
                match image_index::pinned(image, &place, recording) {
                    Ok(pinned) => *image = pinned,
                    Err(halt) => found
                        .add(halt.into_problem()?.diagnostic, &self.origin(&pointer[1..].replace('/', "."))),
                }
            }
        }
        Ok(found.finish(|| Some(spec)).and_then(|spec| self.validated(spec)))
    }

    fn image_pointers(&self) -> Vec<String> {
        let own = ["/service/image", "/service/otelCollector/image", "/service/bootstrap/image"];
        let sidecars = json::members(&self.spec["service"]["sidecars"]);
        let of_sidecars = sidecars.map(|(name, _)| format!("/service/sidecars/{name}/image"));
        own.into_iter().map(String::from).chain(of_sidecars).collect()
    }

    fn validated(&self, spec: Value) -> Result<Resolved, Problems> {
        let typed =
            json::typed(&spec, "").map_err(|misfit| InvalidStageFile.at(self.origin(&misfit.to_string())))?;
        let intent = ServiceIntent::validate(&typed)
            .map_err(|problems| problems.map_fields(|field| self.origin(field)))?;
        let mut warnings = [warnings::of_service(&intent), refused_by_runway(&intent.workload)].concat();
        for field in warnings.iter_mut().flat_map(|warning| &mut warning.fields) {
            *field = self.origin(field);
        }
        let manifest = json!({
            "apiVersion": API_VERSION,
            "kind": Kind::ServiceIntent.name(),
            "metadata": {"name": intent.id.name},
            "spec": spec,
        });
        Ok(Resolved { manifest, warnings })
    }

    /// Rewrites a path in the manifest, and whatever follows it, as the path in the file.
    fn origin(&self, field: &str) -> String {
        let below = |(to, from): (&String, &String)| {
            let rest =
                field.strip_prefix(to).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[', ':']))?;
            Some(format!("{from}{rest}"))
        };
        self.origins.iter().rev().find_map(below).unwrap_or_else(|| field.into())
    }
}

/// Cloud Run accepts these, so they only matter to a team that also runs runway on the file.
fn refused_by_runway(workload: &Workload) -> Vec<Problem> {
    let odd_names = |parent: &str, env: &BTreeMap<String, String>| {
        let odd = env.keys().filter(|name| Variable::parse(name).is_none());
        odd.map(|name| {
            child_path(&format!("{parent}.env"), name) + ": a name of other than letters, digits and _"
        })
        .collect::<Vec<_>>()
    };
    let mut refused = odd_names("service", &workload.env);
    for (name, sidecar) in &workload.sidecars {
        let parent = child_path("service.sidecars", name);
        refused.extend(odd_names(&parent, &sidecar.env));
        let files = sidecar.secrets.iter().filter(|(_, used)| used.path.is_some());
        refused.extend(files.map(|(name, _)| {
            child_path(&format!("{parent}.secrets"), name) + ".path: a secret file in a sidecar"
        }));
    }
    refused.into_iter().map(|field| RunwayWouldRefuse.at(field)).collect()
}

/// The file, with every stage checked for unknown keys and wrong types.
fn load(bytes: &[u8]) -> Result<Value, Problems> {
    let documents =
        yaml::documents(bytes, MAX_FILE_BYTES).map_err(|why| InvalidStageFile.at(why.to_string()))?;
    let [mut file] =
        <[Value; 1]>::try_from(documents).map_err(|_| InvalidStageFile.at("expected one document"))?;
    // If this reading fails, the check below says where.
    if let Some(verbatim) = yaml::typed_documents::<Option<Verbatim>>(bytes, MAX_FILE_BYTES)
        .into_iter()
        .flatten()
        .flatten()
        .next()
    {
        overlay(&mut file, &json!(verbatim));
    }
    let mut converter = Converter::default();
    converter.convert(&file, &schema::FILE, "", "");
    converter.found.require(file["version"] == 1, InvalidStageFile, "version: expected 1");
    for key in ["app", "stages"] {
        converter.found.require(!file[key].is_null(), InvalidStageFile, &format!("{key} is required"));
    }
    converter.found.finish(|| Some(file))
}

/// One section, with the stage's keys over the top level's. Only what survives is interpolated.
fn merge(converter: &mut Converter, layers: &Layers, section: &str, node: &Node, to: &str) -> Value {
    let layers = layers.each_ref().map(|(layer, path)| (&layer[section], child_path(path, section)));
    converter.origins.insert(to.into(), section.into());
    let mut merged = json!({});
    for (key, (value, from)) in winners(&layers, matches!(node, Node::Map(_))) {
        let is_merged_by_entry = section == "service" && MERGED_KEYS.contains(&key);
        let (true, Some(entries)) = (is_merged_by_entry, node.field(key)) else {
            if let Some((name, value)) = converter.member(node, key, value, from, to) {
                merged[name] = value;
            }
            continue;
        };
        let inner = layers.each_ref().map(|(layer, path)| (&layer[key], child_path(path, key)));
        for (entry, (value, from)) in winners(&inner, true) {
            if let Some((name, value)) = converter.member(entries, entry, value, from, &child_path(to, key)) {
                merged[key][name] = value;
            }
        }
    }
    merged
}

/// For each key, the highest layer's value and that layer's path. In a map a null deletes; elsewhere it says nothing.
fn winners<'a>(layers: &'a Layers, is_map: bool) -> BTreeMap<&'a str, (&'a Value, &'a str)> {
    let mut winners = BTreeMap::new();
    for (layer, path) in layers {
        for (key, value) in layer.as_object().into_iter().flatten() {
            if !value.is_null() {
                winners.insert(key.as_str(), (value, path.as_str()));
            } else if is_map {
                winners.remove(key.as_str());
            }
        }
    }
    winners
}

/// Adds `${group.KEY}` to the scope, for each entry that has a name.
fn define(
    converter: &mut Converter,
    group: &str,
    entries: &Value,
    name: impl Fn(&str, &Value) -> Option<String>,
) {
    let named = entries
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, entry)| Some((format!("{group}.{key}"), name(key, entry)?)));
    converter.scope.get_or_insert_default().extend(named);
}

/// The highest layer that names an image or a source decides which it is.
fn choose_image(converter: &mut Converter, layers: &Layers, service: &mut Value, given: Option<&str>) {
    let mut build = None;
    for (layer, path) in layers {
        let (has, path) = (|key: &str| !layer["service"][key].is_null(), child_path(path, "service"));
        let source = BUILD_KEYS.into_iter().find(|key| has(key)).map(|key| format!("{path}.{key}"));
        converter.found.require(
            !(has("image") && source.is_some()),
            InvalidStageFile,
            &format!("{path}: give image or a source, not both"),
        );
        build = if has("image") { None } else { source.or(build) };
    }
    for key in BUILD_KEYS.into_iter().chain(["rebuild"]) {
        service[key] = Value::Null;
    }
    match (given, build) {
        (Some(image), _) => {
            service["image"] = image.into();
            converter.origins.insert("service.image".into(), "--image".into());
        }
        (None, Some(source)) => converter.found.add(BuildNotRun, &source),
        (None, None) => {}
    }
}
