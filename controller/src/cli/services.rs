//! The flags that say which services belong to a release, and what is asked of them.

use std::path::PathBuf;

use runwitness_core::{
    Diagnostic::InvalidServiceFile,
    Problem,
    base::names::ResourceName,
    source::{asked::Asked, kept_file::MAX_JOB_FILE_BYTES},
};

use super::jobs::{given_images, parsed};
use crate::disk;

#[derive(clap::Args)]
#[group(skip)]
pub struct ServiceArgs {
    /// A service that must serve the image. It can be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    service: Vec<String>,
    /// The service's service.yaml, description or OpenTofu plan
    #[arg(long, value_name = "FILE")]
    service_file: Vec<PathBuf>,
    /// The Job's image, if the migration has one of its own
    #[arg(long, value_name = "IMAGE", value_delimiter = ',')]
    job_image: Vec<String>,
    /// The least share of the traffic that must have the image, for a canary [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100))]
    percent: Option<u32>,
    /// any lets a service have the image before the migration
    #[arg(long, value_name = "ORDER", default_value = "migration-first", value_parser = ["migration-first", "any"])]
    order: String,
}

pub fn service_names(texts: &[String]) -> Result<Vec<ResourceName>, Problem> {
    texts
        .iter()
        .filter_map(|text| parsed(Some(text), ResourceName::parse, "service", "a service's name").transpose())
        .collect()
}

impl ServiceArgs {
    pub fn add_to(&self, asked: &mut Asked) -> Result<(), Problem> {
        asked.services = service_names(&self.service)?;
        asked.job_images = given_images(&self.job_image, "job-image")?;
        asked.rules.percent = self.percent;
        asked.rules.any_order = self.order == "any";
        Ok(())
    }

    pub fn read_files(&self) -> Result<Vec<Vec<u8>>, Problem> {
        let read = |path: &PathBuf| {
            disk::read(path, MAX_JOB_FILE_BYTES)
                .map_err(|error| InvalidServiceFile.at(error.kind().to_string()))
        };
        self.service_file.iter().map(read).collect()
    }
}
