//! The objects of one kind, and which of them a reference means.

use std::collections::HashMap;

/// Where an object came from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub file: String,
    /// `Kind/name`, or empty for a problem with the whole file.
    pub object: String,
    pub scope: Scope,
    pub name: String,
    /// About how many bytes the object has.
    pub size: usize,
    /// The revision that a preview's annotation approves.
    pub approved: Option<String>,
    pub acknowledged: Option<String>,
    /// The annotation that asks for a check.
    pub requested_at: Option<String>,
}

/// The objects among which a name is unique.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scope {
    Namespace(String),
    /// The folder of a kustomization, which gives its objects their namespace.
    Overlay(String),
    /// Wherever the file is applied.
    #[default]
    Unstated,
}

pub struct Located<T> {
    pub origin: Origin,
    pub value: T,
}

pub struct Objects<T> {
    all: Vec<Located<T>>,
    by_name: HashMap<String, Namesakes>,
}

/// The objects with one name, as positions in `all`.
#[derive(Default)]
struct Namesakes {
    by_scope: HashMap<Scope, usize>,
    without_namespace: Vec<usize>,
}

impl<T> Default for Objects<T> {
    fn default() -> Self {
        Self { all: Vec::new(), by_name: HashMap::new() }
    }
}

impl<T> Objects<T> {
    pub(super) fn add(&mut self, origin: &Origin, value: T) {
        let namesakes = self.by_name.entry(origin.name.clone()).or_default();
        namesakes.by_scope.insert(origin.scope.clone(), self.all.len());
        if !matches!(origin.scope, Scope::Namespace(_)) {
            namesakes.without_namespace.push(self.all.len());
        }
        self.all.push(Located { origin: origin.clone(), value });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Located<T>> {
        self.all.iter()
    }

    pub fn find(&self, from: &Origin, name: &str) -> Option<&T> {
        Some(&self.find_located(from, name)?.value)
    }

    /// An object without a namespace may land beside any other. Where several could be meant, none is taken.
    pub fn find_located(&self, from: &Origin, name: &str) -> Option<&Located<T>> {
        let Namesakes { by_scope, without_namespace } = self.by_name.get(name)?;
        let position = match (by_scope.get(&from.scope), &from.scope) {
            (Some(beside), _) => beside,
            (None, Scope::Namespace(_)) if without_namespace.len() == 1 => without_namespace.first()?,
            (None, Scope::Overlay(_) | Scope::Unstated) if by_scope.len() == 1 => by_scope.values().next()?,
            (None, _) => return None,
        };
        self.all.get(*position)
    }
}

/// Keeps the first few of what may be very many.
pub struct Bounded<T> {
    pub first: Vec<Located<T>>,
    pub left_out: usize,
}

impl<T> Default for Bounded<T> {
    fn default() -> Self {
        Self { first: Vec::new(), left_out: 0 }
    }
}

impl<T> Bounded<T> {
    const KEPT: usize = 100;

    pub(super) fn add(&mut self, origin: &Origin, value: T) {
        if self.first.len() < Self::KEPT {
            self.first.push(Located { origin: origin.clone(), value });
        } else {
            self.left_out += 1;
        }
    }
}
