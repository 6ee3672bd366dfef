//! The objects of one kind, and which of them a reference means.

use std::collections::HashMap;

/// Where an object came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub file: String,
    /// `Kind/name`, or empty for a problem with the whole file.
    pub object: String,
    pub namespace: Option<String>,
    pub name: String,
    /// The revision that a preview's annotation approves.
    pub approved: Option<String>,
}

pub struct Located<T> {
    pub origin: Origin,
    pub value: T,
}

pub struct Objects<T> {
    all: Vec<Located<T>>,
    /// Positions in `all`.
    by_name: HashMap<String, Vec<usize>>,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { all: Vec::new(), by_name: HashMap::new() }
    }
}

impl<T> Objects<T> {
    pub(super) fn add(&mut self, origin: &Origin, value: T) {
        self.by_name.entry(origin.name.clone()).or_default().push(self.all.len());
        self.all.push(Located { origin: origin.clone(), value });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Located<T>> {
        self.all.iter()
    }

    /// An object without a namespace lands wherever it is applied, so it may be any namespace's neighbour.
    pub fn find(&self, from: &Origin, name: &str) -> Option<&T> {
        let named =
            || self.by_name.get(name).into_iter().flatten().filter_map(|position| self.all.get(*position));
        let beside = named().find(|object| object.origin.namespace == from.namespace);
        let anywhere =
            || named().find(|object| object.origin.namespace.is_none() || from.namespace.is_none());
        beside.or_else(anywhere).map(|object| &object.value)
    }
}
