//! Names that are valid by construction, and so are safe in a URL, a label or a Terraform file.

use std::{fmt, ops::Deref, sync::LazyLock};

use regex::bytes::{Regex, RegexBuilder};
use regex_automata::{meta, util::syntax};
use runwitness_crds::{Scalar, rules};
use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// Tests text against a constant pattern, which is compiled once.
macro_rules! is_match {
    ($pattern:expr, $text:expr) => {{
        static REGEX: std::sync::LazyLock<regex_automata::meta::Regex> =
            std::sync::LazyLock::new(|| $crate::base::names::compile_for_names($pattern));
        REGEX.is_match(str::as_bytes($text))
    }};
}
pub(crate) use is_match;

/// Classes such as `\w` are ASCII, so no other script's letters or digits pass for a name.
pub(crate) fn compile(pattern: &'static str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("patterns are constants, and the tests use each")
}

/// The same syntax, with no automaton for long texts. Building those was a tenth of a quick command's time.
pub(crate) fn compile_for_names(pattern: &'static str) -> meta::Regex {
    meta::Builder::new()
        .syntax(syntax::Config::new().unicode(false).utf8(false))
        .configure(meta::Config::new().utf8_empty(false).hybrid(false).onepass(false))
        .build(pattern)
        .expect("patterns are constants, and the tests use each")
}

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident = $pattern:expr;)*) => {
        names! { $($(#[$doc])* $name if |text| is_match!($pattern, text);)* }
    };
    ($($(#[$doc:meta])* $name:ident if $is_valid:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub struct $name(String);

        impl $name {
            pub fn parse(text: &str) -> Option<Self> {
                ($is_valid)(text).then(|| Self(text.to_owned()))
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}

names! {
    LogicalId = rules::LOGICAL_ID;
    /// The name of a Kubernetes object.
    ObjectName = rules::OBJECT_NAME;
    Environment = rules::ENVIRONMENT;
    SourceRevision = rules::SOURCE_REVISION;
    /// An image pinned by digest.
    Image = rules::IMAGE;
    Variable = rules::VARIABLE;
    ProjectId = rules::PROJECT;
    Region = rules::REGION;
    /// The last segment of a Job, a service, a revision or a network tag.
    ResourceName = rules::RESOURCE_NAME;
    CloudSqlName = rules::CLOUD_SQL;
    NetworkPath = rules::NETWORK;
    SubnetworkPath = rules::SUBNETWORK;
    ConnectorPath = rules::CONNECTOR;
    ServiceAccount = rules::SERVICE_ACCOUNT;
    SecretId = rules::SECRET_ID;
}

// Every command reads these two, and their patterns are the slowest to compile. A test holds them to the patterns.
names! {
    /// `sha256:` and 64 hexadecimal digits.
    Digest if is_digest;
    /// `projects/{id or number}/locations/{region}/jobs/{job}/executions/{name}`.
    ExecutionName if is_execution_name;
}

fn is_digest(text: &str) -> bool {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_digit))
}

fn is_execution_name(text: &str) -> bool {
    let ["projects", project, "locations", region, "jobs", job, "executions", name] =
        text.splitn(8, '/').collect::<Vec<_>>()[..]
    else {
        return false;
    };
    (ProjectId::parse(project).is_some() || is_match!(rules::POSITIVE_NUMBER, project))
        && Region::parse(region).is_some()
        && ResourceName::parse(job).is_some()
        && is_short_execution_name(name)
}

/// The last segment of an execution's name.
pub(crate) fn is_short_execution_name(text: &str) -> bool {
    text.len() <= 128 && is_match!("^[a-z]([a-z0-9-]*[a-z0-9])?$", text)
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("sha256:{}", sha256_hex(bytes)))
    }

    pub fn hex(&self) -> &str {
        self.0.trim_start_matches("sha256:")
    }
}

impl From<&ResourceName> for LogicalId {
    /// Every name of a resource is also a logical id.
    fn from(name: &ResourceName) -> Self {
        Self(name.to_string())
    }
}

impl ExecutionName {
    fn segment(&self, index: usize) -> &str {
        self.0.split('/').nth(index).unwrap_or_default()
    }

    pub fn project(&self) -> &str {
        self.segment(1)
    }

    pub fn region(&self) -> &str {
        self.segment(3)
    }

    pub fn job(&self) -> &str {
        self.segment(5)
    }

    /// The full name of its Job.
    pub fn job_name(&self) -> &str {
        self.0.rsplit_once("/executions/").map_or("", |(job, _)| job)
    }

    pub fn short(&self) -> &str {
        self.segment(7)
    }
}

/// A project number or a secret's version: positive, within 64 signed bits, and with no leading zero.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Number(String);

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        (is_match!(rules::POSITIVE_NUMBER, text) && text.parse::<i64>().is_ok())
            .then(|| Self(text.to_owned()))
    }

    pub fn from_scalar(scalar: &Scalar) -> Option<Self> {
        Self::parse(&scalar.to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where a resource lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub project: ProjectId,
    pub number: Option<Number>,
    pub region: Region,
}

impl Place {
    /// Reads `projects/ID/locations/REGION/COLLECTION/NAME`.
    pub fn of_full_name(text: &str, collection: &str) -> Option<(Self, ResourceName)> {
        let ["projects", project, "locations", region, found, name] = text.split('/').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let place =
            Self { project: ProjectId::parse(project)?, number: None, region: Region::parse(region)? };
        if found == collection { Some((place, ResourceName::parse(name)?)) } else { None }
    }

    /// Whether both are the same project and region, whether or not each knows the project's number.
    pub fn is(&self, other: &Self) -> bool {
        (&self.project, &self.region) == (&other.project, &other.region)
    }

    /// Whether `name` is the id or the configured number. No other alias is resolved.
    pub fn is_project(&self, name: &str) -> bool {
        name == &*self.project || self.number.as_ref().is_some_and(|number| number.as_str() == name)
    }

    /// The full path of a resource that may be given by its short name, with the project spelt as its id.
    /// `collection` is what stands between the project and the name.
    pub fn expand(&self, name: &str, collection: &str) -> String {
        match name.strip_prefix("projects/").and_then(|rest| rest.split_once('/')) {
            Some((project, rest)) if self.is_project(project) => format!("projects/{}/{rest}", self.project),
            Some(_) => name.to_owned(),
            None => format!("projects/{}/{collection}/{name}", self.project),
        }
    }

    /// Whether `name` is the full name of `path`, such as `jobs/x`, in this place.
    pub fn names(&self, name: &str, path: &str) -> bool {
        name.starts_with("projects/") && self.expand(name, "") == self.resource(path)
    }

    pub fn resource(&self, path: &str) -> String {
        format!("projects/{}/locations/{}/{path}", self.project, self.region)
    }
}

pub fn is_secret_shaped(name: &str) -> bool {
    static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| rules::SECRET_SHAPED.split('|').collect());
    let bare: String =
        name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    WORDS.iter().any(|word| bare.contains(word))
}

pub fn is_reserved_variable(name: &str) -> bool {
    is_match!(rules::RESERVED_VARIABLE, name)
}

pub fn camel_case(snake_case: &str) -> String {
    let mut words = snake_case.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}

/// Text as one word of a command. Within single quotes, a shell gives no other character a meaning.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text, and each that has one piece put in at some place, in front of a character or in its stead.
    fn near(text: &str) -> Vec<String> {
        let mut all = vec![text.to_owned()];
        for piece in ["", "a", "g", "F", "0", "9", "-", "/", ":", "\n", "é"] {
            for at in 0..=text.len() {
                let rests = [text.get(at..), text.get(at + 1..)].into_iter().flatten();
                all.extend(rests.map(|rest| format!("{}{piece}{rest}", &text[..at])));
            }
        }
        all
    }

    #[test]
    fn digests_and_execution_names_are_what_the_api_server_admits() {
        for text in near(&Digest::of(b"")) {
            assert_eq!(is_digest(&text), is_match!(rules::DIGEST, &text), "{text}");
        }
        let longest = ["p".repeat(30), "j".repeat(63), "e".repeat(128)];
        let shortest = ["p".repeat(6), "j".into(), "e".into()];
        let numbered = ["9".repeat(19), "job".into(), "job-a1b2c".into()];
        for [project, job, name] in [longest, shortest, numbered] {
            let valid = format!("projects/{project}/locations/us-central1/jobs/{job}/executions/{name}");
            assert!(is_execution_name(&valid));
            for text in near(&valid) {
                assert_eq!(is_execution_name(&text), is_match!(rules::EXECUTION, &text), "{text}");
            }
        }
    }
}
