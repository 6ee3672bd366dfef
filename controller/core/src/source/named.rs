//! A Job, a service or a worker pool, by its name or its full name.

use super::asked::Asked;
use crate::{
    Problem,
    base::names::{Place, ResourceName},
};

/// A member as its flag names it.
pub struct Named {
    /// `None` unless the name is a full one.
    pub place: Option<Place>,
    pub name: ResourceName,
}

impl Named {
    pub fn parse(text: &str, collection: &str, flag: &str, asked: &Asked) -> Result<Self, Problem> {
        let full =
            Place::of_full_name(text, collection).map(|(place, name)| Self { place: Some(place), name });
        let expected = format!("expected a name, or projects/PROJECT/locations/REGION/{collection}/NAME");
        full.or_else(|| Some(Self { place: None, name: ResourceName::parse(text)? }))
            .ok_or_else(|| asked.refuse(flag, &expected))
    }
}
