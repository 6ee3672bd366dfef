//! What a command line asks for, by its flags and their variables.

use std::{collections::BTreeSet, fmt::Display};

use runwitness_crds::ReusePolicy;

use super::{
    images::GivenImage,
    overrides::{AllowedOverrides, Overrides},
    rules::Rules,
};
use crate::{
    Diagnostic::{InvalidJobFile, InvalidOption},
    Problem,
    base::names::{Environment, Number, Place, ProjectId, Region, ResourceName, SourceRevision},
};

/// The flags whose values came from their `RUNWITNESS_*` variables.
#[derive(Clone, Debug, Default)]
pub struct Variables(BTreeSet<String>);

impl Variables {
    pub fn of<'a>(flags: impl IntoIterator<Item = &'a str>) -> Self {
        Self(flags.into_iter().map(str::to_owned).collect())
    }

    /// From now on, the flag counts as one that no variable gave.
    pub fn forget(&mut self, flag: &str) {
        self.0.remove(flag);
    }

    pub fn variable_of(flag: &str) -> String {
        format!("RUNWITNESS_{}", flag.to_uppercase().replace('-', "_"))
    }

    pub fn refuse_weakening(flag: &str) -> Problem {
        let variable = Self::variable_of(flag);
        InvalidOption.at(format!(
            "{variable} is set, and would make this check weaker. Unset it, and pass --{flag} if you mean it"
        ))
    }

    pub fn gave(&self, flag: &str) -> bool {
        self.0.contains(flag)
    }

    /// The flag or its variable, whichever the user set.
    pub fn name(&self, flag: &str) -> String {
        if self.gave(flag) { Self::variable_of(flag) } else { format!("--{flag}") }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Asked {
    /// The Job's logical id, its name or its OpenTofu address.
    pub job: Option<String>,
    pub project: Option<ProjectId>,
    pub region: Option<Region>,
    pub number: Option<Number>,
    pub images: Vec<GivenImage>,
    pub services: Vec<ResourceName>,
    pub overrides: Overrides,
    pub allowed: AllowedOverrides,
    /// gcloud's own settings, which count only where nothing else says.
    pub default_project: Option<ProjectId>,
    pub default_region: Option<Region>,
    pub source_revision: Option<SourceRevision>,
    pub environment: Option<Environment>,
    /// `None` leaves it to an observation, and then to the default.
    pub reuse: Option<ReusePolicy>,
    pub rules: Rules,
    pub variables: Variables,
}

impl Asked {
    /// Refuses the value of a flag, or of its variable.
    pub fn refuse(&self, flag: &str, why: &str) -> Problem {
        InvalidOption.at(format!("{}: {why}", self.variables.name(flag)))
    }

    /// The value that a file and a flag agree on, or that only one of them gives.
    pub fn agreed<T: Clone + PartialEq + Display>(
        &self,
        flag: &str,
        given: &Option<T>,
        written: Option<T>,
    ) -> Result<Option<T>, Problem> {
        match (given, written) {
            (Some(given), Some(written)) if *given != written => {
                Err(self.refuse(flag, &format!("it is {given}, and what was reviewed has {written}")))
            }
            (given, written) => Ok(written.or_else(|| given.clone())),
        }
    }

    /// Where a resource is, from its file and the command line together. `project` is an id, a number or empty.
    pub fn locate(&self, project: &str, region: &str) -> Result<Place, Problem> {
        let (id, number) = (ProjectId::parse(project), Number::parse(project));
        if !project.is_empty() && id.is_none() && number.is_none() {
            return Err(InvalidJobFile.at("the project is not an id or a number"));
        }
        if !region.is_empty() && Region::parse(region).is_none() {
            return Err(InvalidJobFile.at("the region is not valid"));
        }
        let needed = |flag: &str| InvalidOption.at(format!("{flag} is needed, since no file gives it"));
        let project = self.agreed("project", &self.project, id)?;
        let region = self.agreed("region", &self.region, Region::parse(region))?;
        Ok(Place {
            project: project.or_else(|| self.default_project.clone()).ok_or_else(|| needed("--project"))?,
            region: region.or_else(|| self.default_region.clone()).ok_or_else(|| needed("--region"))?,
            number: self.agreed("project-number", &self.number, number)?,
        })
    }
}
