//! Where a thing that is reported lives.

use std::fmt;

use serde::Serialize;

use crate::{base::names::Place, source::scope::Area};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    pub project: String,
    /// It is `all` for the list of a project's regions.
    pub region: String,
}

impl Location {
    pub fn of(place: &Place) -> Self {
        Self { project: place.project.to_string(), region: place.region.to_string() }
    }

    pub fn of_area(area: &Area) -> Self {
        Self { project: area.project.to_string(), region: area.region_name().to_owned() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.project, self.region)
    }
}
