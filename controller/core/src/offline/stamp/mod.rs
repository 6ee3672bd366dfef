//! Writes a release's revision, images and start into the text of manifests, and changes no other byte.

mod node;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use jiff::Timestamp;
use runwitness_crds::{API_VERSION, Kind};

use self::node::Node;
use super::manifest;
use crate::{
    Diagnostic::{InvalidOption, ObjectUnreadable},
    Problem,
    base::{
        diagnostic::shown,
        image::ImageRef,
        json::MAX_FILE_BYTES,
        names::{Image, SourceRevision},
        units, yaml,
    },
};

const REVISION_PATH: &str = "spec.sourceRevision";
const NOT_BEFORE: &str = "notBefore";
const BYTE_ORDER_MARK: &str = "\u{feff}";

fn image_paths(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::MigrationJobIntent => &["spec.image", "spec.job.template.template.containers.*.image"],
        Kind::ServiceIntent => {
            &["spec.service.image", "spec.service.sidecars.*.image", "spec.service.otelCollector.image"]
        }
        Kind::PreviewRevision => &["spec.image"],
        Kind::Release => &[
            "spec.image",
            "spec.migrations.*.image",
            "spec.services.*.image",
            "spec.workerPools.*.image",
            "spec.scheduledJobs.*.image",
        ],
        Kind::BindingProfile | Kind::DeploymentIntent | Kind::ExecutionObservation => &[],
    }
}

fn not_before_path(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::ExecutionObservation => Some("spec.rules.notBefore"),
        Kind::Release => Some("spec.notBefore"),
        _ => None,
    }
}

/// When the release began.
#[derive(Clone, Copy)]
pub enum Began {
    Now(Timestamp),
    /// A pipeline that migrates before it stamps says when it started.
    Given(Timestamp),
}

#[derive(Clone)]
pub struct Stamp {
    began: Began,
    revision: Option<SourceRevision>,
    /// By repository.
    images: BTreeMap<String, Image>,
    /// A preview has a pull request's image, and not the release's.
    is_for_a_preview: bool,
}

/// One file, after a stamp.
#[derive(Default)]
pub struct Stamped {
    /// `None` if nothing had to change.
    pub text: Option<String>,
    pub fields: Vec<Field>,
    /// The objects that have no revision to replace, as a patch may not.
    pub without_revision: Vec<String>,
    /// The previews that have an image of a given repository, and keep it.
    pub previews_left: Vec<String>,
    /// How many objects of our kinds it has.
    objects: usize,
}

/// A field that the stamp is for.
pub struct Field {
    /// `Kind/name`.
    pub object: String,
    pub name: &'static str,
    pub line: u64,
    pub value: String,
    pub is_changed: bool,
    bytes: Option<Range<usize>>,
}

impl Stamp {
    pub fn new(revision: Option<SourceRevision>, images: &[String], began: Began) -> Result<Self, Problem> {
        let mut by_repository = BTreeMap::new();
        for text in images {
            let (image, parsed) = Image::parse(text)
                .zip(ImageRef::parse(text))
                .ok_or_else(|| InvalidOption.at("--image: expected REGISTRY/REPOSITORY@sha256:DIGEST"))?;
            if by_repository.insert(parsed.repository, image).is_some() {
                return Err(InvalidOption.at("--image: a repository is given twice"));
            }
        }
        if revision.is_none() && images.is_empty() && matches!(began, Began::Now(_)) {
            return Err(InvalidOption.at("give --source-revision, --image or both"));
        }
        Ok(Self { began, revision, images: by_repository, is_for_a_preview: false })
    }

    /// The stamp to apply again, if the files hold one preview and nothing else. It is then what the user means.
    pub fn for_lone_preview<'a>(&self, files: impl Iterator<Item = &'a Stamped> + Clone) -> Option<Self> {
        let count = |of: fn(&Stamped) -> usize| files.clone().map(of).sum::<usize>();
        (count(|file| file.objects) == 1 && count(|file| file.previews_left.len()) == 1)
            .then(|| Self { is_for_a_preview: true, ..self.clone() })
    }

    pub fn apply(&self, bytes: &[u8]) -> Result<Stamped, Problem> {
        if !manifest::has_any_of_ours(bytes)? {
            return Ok(Stamped::default());
        }
        let whole = str::from_utf8(bytes)
            .map_err(|_| ObjectUnreadable.at("only UTF-8 is edited in place: save the file as that"))?;
        let (mark, text) =
            whole.strip_prefix(BYTE_ORDER_MARK).map_or(("", whole), |text| (BYTE_ORDER_MARK, text));

        let mut stamped = self.find(text)?;
        let changed: Vec<_> = stamped.fields.iter().filter(|field| field.is_changed).collect();
        let Some(first) = changed.first() else { return Ok(stamped) };
        let edited = replace(text, &changed)?;
        // The edit is trusted only if the result reads back as was meant.
        let reread = self.find(&edited).map_err(|_| not_editable(first))?.fields;
        if reread.len() != stamped.fields.len() || reread.iter().any(|field| field.is_changed) {
            return Err(not_editable(first));
        }
        stamped.text = Some(format!("{mark}{edited}"));
        Ok(stamped)
    }

    /// A revision or an image that went nowhere is a slip, and the release would go out without it.
    pub fn require_used<'a>(&self, fields: impl Iterator<Item = &'a Field>) -> Result<(), Problem> {
        let fields: Vec<_> = fields.collect();
        if matches!(self.began, Began::Given(_)) && fields.iter().all(|field| field.name != NOT_BEFORE) {
            return Err(InvalidOption.at("--not-before: no object in these files has a notBefore"));
        }
        let written: BTreeSet<&str> = fields.iter().map(|field| field.value.as_str()).collect();
        if self.revision.as_deref().is_some_and(|revision| !written.contains(revision)) {
            return Err(InvalidOption.at("--source-revision: no object in these files has a sourceRevision"));
        }
        match self.images.iter().find(|(_, image)| !written.contains(&***image)) {
            Some((repository, _)) => {
                Err(InvalidOption
                    .at(format!("--image: no object in these files has an image of {repository}")))
            }
            None => Ok(()),
        }
    }

    fn find(&self, text: &str) -> Result<Stamped, Problem> {
        let documents: Vec<Node> = yaml::typed_documents(text.as_bytes(), MAX_FILE_BYTES)
            .map_err(|why| ObjectUnreadable.at(why.to_string()))?;
        let mut found = Stamped::default();
        documents.iter().for_each(|document| self.find_in(document, &mut found));
        Ok(found)
    }

    fn find_in(&self, object: &Node, found: &mut Stamped) {
        let text_at = |path| object.all_at(path).first().and_then(|node| node.text()).unwrap_or_default();
        if text_at("kind").ends_with("List") {
            return object.all_at("items.*").into_iter().for_each(|item| self.find_in(item, found));
        }
        let (Some(kind), API_VERSION) = (Kind::named(text_at("kind")), text_at("apiVersion")) else { return };
        let title = format!("{}/{}", kind.name(), shown(text_at("metadata.name")));
        found.objects += 1;
        let field = |node: &Node, name, value: &str| Field {
            object: title.clone(),
            name,
            line: node.line(),
            value: value.to_owned(),
            is_changed: node.text() != Some(value),
            bytes: node.bytes(),
        };

        if let Some(revision) = &self.revision
            && kind.has_source_revision()
        {
            match object.all_at(REVISION_PATH).first() {
                Some(node) => found.fields.push(field(node, "sourceRevision", revision)),
                None => found.without_revision.push(title.clone()),
            }
        }
        let (Began::Now(began) | Began::Given(began)) = self.began;
        for node in not_before_path(kind).into_iter().flat_map(|path| object.all_at(path)) {
            found.fields.push(field(node, NOT_BEFORE, &units::status_time(began)));
        }
        for node in image_paths(kind).iter().flat_map(|path| object.all_at(path)) {
            if let Some(image) = node.text().and_then(repository_of).and_then(|name| self.images.get(&name)) {
                if kind == Kind::PreviewRevision && !self.is_for_a_preview {
                    found.previews_left.push(title.clone());
                } else {
                    found.fields.push(field(node, "image", image));
                }
            }
        }
    }
}

/// What follows `@` is not read, since before the first release it may be any placeholder.
fn repository_of(image: &str) -> Option<String> {
    Some(ImageRef::parse(image.trim().split('@').next()?)?.repository)
}

fn replace(text: &str, fields: &[&Field]) -> Result<String, Problem> {
    // Aliases of one anchor are one place. Going from the end keeps the earlier positions true.
    let mut by_start = BTreeMap::new();
    for field in fields {
        let bytes = field.bytes.clone().ok_or_else(|| not_editable(field))?;
        by_start.insert(bytes.start, (bytes, field));
    }
    let mut edited = text.to_owned();
    for (bytes, field) in by_start.into_values().rev() {
        let old = edited.get(bytes.clone()).ok_or_else(|| not_editable(field))?;
        let new = in_style_of(old, &field.value);
        edited.replace_range(bytes, &new);
    }
    Ok(edited)
}

/// Keeps the quotes, and the white space of a folded value.
fn in_style_of(old: &str, value: &str) -> String {
    let word = old.trim();
    let new = match word.chars().next() {
        Some(quote @ ('"' | '\'')) => format!("{quote}{value}{quote}"),
        // A hash of digits alone, or with one `e` among them, would be read as a number.
        _ if value.parse::<f64>().is_ok() => format!("\"{value}\""),
        _ => value.to_owned(),
    };
    old.replacen(word, &new, 1)
}

fn not_editable(field: &Field) -> Problem {
    let Field { line, name, .. } = field;
    ObjectUnreadable.at(format!("line {line}: {name} cannot be replaced. Give it a value on one line"))
}
