//! Builds a `Release` from a command line and its files. Every flag, variable and file goes into it, or is refused.

mod of_flags;
mod of_manifest;

use std::collections::BTreeSet;

use self::of_flags::Resolver;
use super::reviewed::{Following, ReviewedJobs};
use crate::{
    Diagnostic::InvalidOption,
    Problem, Problems,
    base::{diagnostic::shown, names::ResourceName},
    google::evidence::survey::IgnoredFields,
    source::{
        asked::{Asked, Variables},
        images::GivenImage,
        kept_file::{Kind, names_in},
        named::Named,
        release::{Release, Unfit},
    },
    witness::execution::ExecutionRef,
};

/// The flags of `prove` and `verify-receipt` that describe a release.
#[derive(Default)]
pub struct ReleaseFlags {
    /// Those that other commands have too. Its `job` and `services` are not used.
    pub asked: Asked,
    pub jobs: Vec<MemberFlag>,
    pub services: Vec<MemberFlag>,
    pub worker_pools: Vec<MemberFlag>,
    pub scheduled_jobs: Vec<MemberFlag>,
    /// The images of each Job that names none, in place of the release's.
    pub job_images: Vec<GivenImage>,
    pub execution: Option<ExecutionRef>,
    pub revisions: Vec<ResourceName>,
    pub percent: Option<u32>,
    pub any_order: bool,
    pub before_traffic: bool,
}

/// `NAME` or `NAME=IMAGE`, where the name may be a full one. A member that is given several times has each of those images.
pub struct MemberFlag {
    pub name: String,
    pub image: Option<GivenImage>,
}

/// The files that ask for the claim `configuration`. There may be none.
#[derive(Default)]
pub struct ReleaseFiles {
    pub job: Option<ReviewedJobs>,
    /// The bytes of each service file.
    pub services: Vec<Vec<u8>>,
}

/// Who is to be asked about the release.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Google,
    /// They can be asked about a commit alone, and no tag of a file is looked up for them.
    Receipts,
}

pub struct ResolvedRelease {
    /// Its images may still have tags.
    pub release: Release,
    pub following: Following,
    /// What the user should know of how the input was taken.
    pub notes: Vec<String>,
}

impl MemberFlag {
    /// An OpenTofu address may have `=` between its brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let after_address = text.rfind(']').unwrap_or(0);
        Some(match text[after_address..].find('=').map(|at| text.split_at(after_address + at)) {
            Some((name, image)) => {
                Self { name: name.to_owned(), image: Some(GivenImage::parse(&image[1..])?) }
            }
            None => Self { name: text.to_owned(), image: None },
        })
    }
}

/// Each name once, in the order given.
fn names_of(members: &[MemberFlag]) -> Vec<&str> {
    let mut seen = BTreeSet::new();
    members.iter().map(|member| member.name.as_str()).filter(|name| seen.insert(*name)).collect()
}

/// A member's own images, or else `others`.
fn images_of(members: &[MemberFlag], name: &str, others: &[GivenImage]) -> Vec<GivenImage> {
    let own: Vec<_> =
        members.iter().filter(|member| member.name == name).filter_map(|it| it.image.clone()).collect();
    if own.is_empty() { others.to_vec() } else { own }
}

impl ReleaseFlags {
    pub fn resolve(
        &self,
        files: &ReleaseFiles,
        source: Source,
        ignored: &IgnoredFields,
    ) -> Result<ResolvedRelease, Problems> {
        self.refuse_weakening_variables(files)?;
        refuse_members_passed_over(files)?;
        let mut asked = self.asked.clone();
        asked.rules.ignored_fields = ignored.paths();
        if let Some(ReviewedJobs::Manifests(manifests)) = &files.job
            && manifests.releases.iter().next().is_some()
        {
            return self.of_manifest(manifests, files, ignored);
        }
        let named = names_of(&self.services)
            .into_iter()
            .map(|text| Named::parse(text, "services", "service", &asked));
        asked.services = named.map(|named| Ok(named?.name)).collect::<Result<_, Problem>>()?;
        Resolver::new(self, files, source, ignored, asked).resolve()
    }

    /// As variables, `--job` and `--service` may add a member. They may not give it another image, or choose among
    /// the members of a file.
    fn refuse_weakening_variables(&self, files: &ReleaseFiles) -> Result<(), Problem> {
        let variables = &self.asked.variables;
        let has_image = |members: &[MemberFlag]| members.iter().any(|member| member.image.is_some());
        let named: BTreeSet<_> = names_of(&self.services).into_iter().collect();
        let is_left_out = |name: &str| !named.contains(name);
        for (flag, members) in [("worker-pool", &self.worker_pools), ("scheduled-job", &self.scheduled_jobs)]
        {
            if variables.gave(flag) && has_image(members) {
                return Err(Variables::refuse_weakening(flag));
            }
        }
        let intents = match &files.job {
            Some(ReviewedJobs::Manifests(manifests)) => {
                manifests.services.iter().map(|it| &it.value.id.name).collect()
            }
            _ => Vec::new(),
        };
        let leaves_a_service_out = || {
            intents.iter().any(|name| is_left_out(name))
                || files
                    .services
                    .iter()
                    .flat_map(|file| names_in(file, Kind::Service))
                    .any(|name| is_left_out(&name))
        };
        if variables.gave("service") && (has_image(&self.services) || leaves_a_service_out()) {
            return Err(Variables::refuse_weakening("service"));
        }
        // A Job that is named makes the manifests' services wait to be named too.
        if variables.gave("job") && (has_image(&self.jobs) || (named.is_empty() && !intents.is_empty())) {
            return Err(Variables::refuse_weakening("job"));
        }
        Ok(())
    }
}

/// One file may hold a Job and a service, but each flag reads only its own kind.
fn refuse_members_passed_over(files: &ReleaseFiles) -> Result<(), Problem> {
    let job_file = match &files.job {
        Some(ReviewedJobs::File(bytes)) => Some(bytes),
        _ => None,
    };
    let refuse = |file: &[u8], flag: &str, kind: Kind, what: &str, other_flag: &str| {
        match names_in(file, kind).first() {
        Some(name) => Err(InvalidOption.at(format!(
            "{flag}: the file also has the {what} {}, which would not be checked. Give the file to {other_flag} too",
            shown(name)
        ))),
        None => Ok(()),
    }
    };
    for file in files.services.iter().filter(|file| Some(*file) != job_file) {
        refuse(file, "--service-file", Kind::Job, "Job", "--job-file")?;
    }
    match job_file.filter(|file| !files.services.contains(file)) {
        Some(file) => refuse(file, "--job-file", Kind::Service, "service", "--service-file"),
        None => Ok(()),
    }
}

fn as_flags(unfit: Unfit) -> Problem {
    InvalidOption.at(match unfit {
        Unfit::NoMember => "give at least one of --job, --service, --worker-pool and --scheduled-job",
        Unfit::NoImage => "--image is needed, since Cloud Run knows a release only by its image. A placeholder or a sensitive value in a file does not count. \
            After a deploy with --source, give the image that gcloud run services describe shows. That proves that it serves, and not what it was built from",
        Unfit::LatestWithoutNotBefore => {
            "--image: with the tag latest, or with no tag, an old build would pass. Give the digest, or add --execution or --not-before"
        }
    })
}
