//! The access policy: which namespaces may have which projects read, and as whom.

use serde::Deserialize;

use crate::{
    Diagnostic::{AccountNotAllowed, InvalidOption, ProjectNotAllowed},
    Problem,
    base::{json, names::ServiceAccount, yaml},
};

/// Who reads for `run --audit`. No namespace can have this name.
pub const OPERATOR: &str = "(operator)";

#[derive(Debug)]
pub struct AccessPolicy(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    namespaces: Vec<String>,
    projects: Vec<String>,
    /// Patterns of the accounts that a Job or a service may run as. Without them, any.
    service_accounts: Option<Vec<String>>,
    identity: Identity,
}

/// Whose token a read carries.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Own,
    Impersonated(ServiceAccount),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WrittenEntry {
    namespaces: Vec<String>,
    projects: Vec<String>,
    service_accounts: Option<Vec<String>>,
    impersonate: Option<String>,
}

impl AccessPolicy {
    pub fn allow_nothing() -> Self {
        Self(Vec::new())
    }

    pub fn allow_all() -> Self {
        Self(vec![Entry {
            namespaces: vec!["*".into()],
            projects: vec!["*".into()],
            service_accounts: None,
            identity: Identity::Own,
        }])
    }

    /// A file with no entry allows nothing.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        let invalid = |why: &dyn std::fmt::Display| InvalidOption.at(format!("--access-policy: {why}"));
        let mut entries = Vec::new();
        for document in yaml::documents(bytes, json::MAX_FILE_BYTES).map_err(|why| invalid(&why))? {
            let written: Vec<WrittenEntry> = json::typed(&document, "").map_err(|why| invalid(&why))?;
            for (index, WrittenEntry { namespaces, projects, service_accounts, impersonate }) in
                written.into_iter().enumerate()
            {
                let identity = match impersonate {
                    None => Identity::Own,
                    Some(email) => {
                        ServiceAccount::parse(&email).map(Identity::Impersonated).ok_or_else(|| {
                            invalid(&format!("[{index}].impersonate: expected a service account's email"))
                        })?
                    }
                };
                entries.push(Entry { namespaces, projects, service_accounts, identity });
            }
        }
        Ok(Self(entries))
    }

    /// The operator has named the project, so it is read: as the first entry that lists it says, or else as ourselves.
    pub fn allow_audit_of(&mut self, project: &str) {
        let listing = self.0.iter().find(|entry| matches_any(&entry.projects, project));
        let identity = listing.map_or(Identity::Own, |entry| entry.identity.clone());
        let (namespaces, projects) = (vec![OPERATOR.into()], vec![project.into()]);
        self.0.insert(0, Entry { namespaces, projects, service_accounts: None, identity });
    }

    /// The identity to read with, or `None` if the read is not allowed.
    pub fn identity(&self, namespace: &str, project: &str) -> Option<&Identity> {
        Some(&self.entry(namespace, project)?.identity)
    }

    /// Whether a namespace may declare something in the project that runs as `account`, which stands at `field`.
    pub fn check_account(
        &self,
        namespace: &str,
        project: &str,
        account: &str,
        field: &str,
    ) -> Result<(), Problem> {
        match &self
            .entry(namespace, project)
            .ok_or_else(|| ProjectNotAllowed.at(entry_for(namespace, project)))?
            .service_accounts
        {
            Some(patterns) if !matches_any(patterns, account) => Err(AccountNotAllowed.at(field)),
            Some(_) | None => Ok(()),
        }
    }

    /// The first entry that lists both.
    fn entry(&self, namespace: &str, project: &str) -> Option<&Entry> {
        self.0
            .iter()
            .find(|entry| matches_any(&entry.namespaces, namespace) && matches_any(&entry.projects, project))
    }
}

/// The line that would allow a read. Both names are validated, so they are safe to show.
pub fn entry_for(namespace: &str, project: &str) -> String {
    format!("- {{namespaces: [\"{namespace}\"], projects: [{project}]}}")
}

pub fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

/// `*` stands for any run of characters.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut unmatched) = name.strip_prefix(first).and_then(|name| name.strip_suffix(last)) else {
        return false;
    };
    for part in middle.split('*') {
        match unmatched.split_once(part) {
            Some((_, after)) => unmatched = after,
            None => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_are_anchored() {
        for (pattern, name, expected) in [
            ("*", "a", true),
            ("team-*", "team-a", true),
            ("team-*", "my-team-a", false),
            ("*-prod", "a-prod-x", false),
            ("a*a", "a", false),
            ("a*b*c", "a-b-c", true),
            ("a*b*c", "a-c", false),
            ("team", "team-a", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
    }

    #[test]
    fn a_misspelt_key_is_refused_and_an_empty_file_allows_nothing() {
        assert!(AccessPolicy::parse(b"- {namespaces: [a], projects: [b], impersonat: c}").is_err());
        assert_eq!(AccessPolicy::parse(b"# none\n").unwrap().identity("a", "b"), None);
    }
}
