//! Why an object is not where a command looks for it.

use runwitness_core::{
    Diagnostic::{KindNotInstalled, NamespaceAbsent, ObjectAbsent},
    Problem,
    base::suggest::nearest,
};

use crate::cluster::{Cluster, Key};

pub enum Absence {
    /// No sync can create it.
    Hopeless(Problem),
    /// A sync may yet create it. This says what there is in its place.
    SoFar(String),
}

/// A pipeline's role may not allow these reads. Each one that fails only makes the answer shorter.
pub async fn explain(cluster: &Cluster, key: &Key) -> Absence {
    if cluster.installed_kinds().await.is_ok_and(|installed| !installed.contains(&key.kind)) {
        return Absence::Hopeless(KindNotInstalled.at(key.kind.name()));
    }
    let namespaces = cluster.namespaces_with(key.kind, &key.name).await.unwrap_or_default();
    let elsewhere =
        (!namespaces.is_empty()).then(|| format!("one of this name is in {}", first_few(&namespaces)));
    if cluster.has_namespace(&key.namespace).await == Ok(false) {
        return Absence::Hopeless(NamespaceAbsent.at_each(elsewhere));
    }

    let siblings = cluster.list(key.kind, Some(&key.namespace)).await.unwrap_or_default();
    let names: Vec<_> = siblings.iter().map(|sibling| sibling.key.name.to_string()).collect();
    let instead = match nearest(&key.name, names.iter().map(String::as_str)) {
        Some(name) => Some(format!("did you mean {name}?")),
        None => elsewhere
            .or_else(|| (!names.is_empty()).then(|| format!("the namespace has {}", first_few(&names)))),
    };
    Absence::SoFar(
        instead.map_or("it does not exist".into(), |instead| format!("it does not exist; {instead}")),
    )
}

impl Absence {
    /// For a command that does not wait.
    pub fn into_problem(self) -> Problem {
        match self {
            Self::Hopeless(problem) => problem,
            Self::SoFar(found) => ObjectAbsent.at(found),
        }
    }
}

fn first_few(names: &[String]) -> String {
    const MOST: usize = 5;
    let more = if names.len() > MOST { ", and more" } else { "" };
    format!("{}{more}", names[..names.len().min(MOST)].join(", "))
}
