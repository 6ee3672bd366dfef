//! The `RUNWITNESS_*` variable of each flag.
//!
//! A variable is easily left over from another step. So a setting that makes a gate demand less, or lets a value be
//! shown, can only be a flag.

use std::sync::OnceLock;

use clap::{Arg, ArgAction, ArgMatches, builder::BoolishValueParser, parser::ValueSource};
use runwitness_core::{Problem, source::asked::Variables};

static IN_USE: OnceLock<Variables> = OnceLock::new();

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// It says what to check or how to read, or it demands more.
    MayBeVariable,
    /// Its variable is refused, unless that has one of these values, which demand no less than the default.
    FlagOnly(&'static [&'static str]),
}

/// `None` for a flag that nobody has classed. Such a flag has no variable, and fails a test.
pub fn class_of(command: &str, flag: &str) -> Option<Class> {
    const OFF: &[&str] = &["false", "0", "no", "off"];
    Some(match (command, flag) {
        (_, "percent") => Class::FlagOnly(&["100"]),
        (_, "order") => Class::FlagOnly(&["migration-first"]),
        (_, "reuse") => Class::FlagOnly(&["Forbid"]),
        (_, "for") => Class::FlagOnly(&["Ready"]),
        (_, "before-traffic" | "show-values" | "import") => Class::FlagOnly(OFF),
        (
            _,
            "evidence"
            | "job-image"
            | "revision"
            | "allow-args"
            | "allow-env"
            | "args"
            | "update-env-vars"
            | "tasks"
            | "task-timeout"
            | "ignore-evidence-field"
            | "proof"
            | "not-secret",
        ) => Class::FlagOnly(&[]),
        // An old one lets the tag latest pass on an old build, and makes the claim order leave revisions out.
        ("prove" | "verify-receipt", "execution" | "not-before") | ("set", "not-before") => {
            Class::FlagOnly(&[])
        }
        // These leave a part of the region, or of the manifests, unchecked.
        ("audit", "job" | "service" | "worker-pool" | "scheduled-job" | "since")
        | ("plan", "service" | "remove-tag") => Class::FlagOnly(&[]),
        (
            _,
            "access-policy"
            | "access-token-file"
            | "all-namespaces"
            | "api-timeout"
            | "audit"
            | "audit-interval"
            | "await-creation"
            | "base"
            | "bundle-digest"
            | "bundle-dir"
            | "cloud-run-endpoint"
            | "connection-variable"
            | "context"
            | "credentials"
            | "discover"
            | "environment"
            | "execution"
            | "filename"
            | "form"
            | "format"
            | "from"
            | "google-api-endpoint"
            | "http-address"
            | "image"
            | "image-index"
            | "job"
            | "job-file"
            | "json"
            | "key"
            | "leader-elect"
            | "lease-duration"
            | "lease-namespace"
            | "log-format"
            | "log-level"
            | "max-age"
            | "namespace"
            | "no-cluster"
            | "no-object-metrics"
            | "not-before"
            | "oauth-scope"
            | "out"
            | "parity"
            | "poll-interval"
            | "profile"
            | "project"
            | "project-number"
            | "read-timeout"
            | "reads-per-minute"
            | "receipt"
            | "region"
            | "registry-endpoint"
            | "role"
            | "service"
            | "service-file"
            | "signing-key"
            | "since"
            | "source-revision"
            | "stage"
            | "started-by"
            | "strict"
            | "timeout"
            | "trusted-root"
            | "until"
            | "watch-label-selector"
            | "watch-namespace"
            | "worker-pool"
            | "scheduled-job",
        ) => Class::MayBeVariable,
        _ => return None,
    })
}

/// Gives a flag its `RUNWITNESS_*` variable, if it may have one.
pub fn with_variable(command: &str, arg: Arg) -> Arg {
    let Some(long) = arg.get_long().filter(|long| class_of(command, long) == Some(Class::MayBeVariable))
    else {
        return arg;
    };
    let variable = Variables::variable_of(long);
    let arg = arg.env(variable).hide_env_values(true);
    if matches!(arg.get_action(), ArgAction::SetTrue) {
        arg.value_parser(BoolishValueParser::new())
    } else {
        arg
    }
}

/// Notes which flags of the command line got their values from variables.
pub fn note(command: &clap::Command, matches: &ArgMatches) {
    let Some((name, matches)) = matches.subcommand() else { return };
    let flags = command.find_subcommand(name).into_iter().flat_map(clap::Command::get_arguments);
    let given =
        flags.filter(|flag| matches.value_source(flag.get_id().as_str()) == Some(ValueSource::EnvVariable));
    IN_USE.get_or_init(|| Variables::of(given.filter_map(Arg::get_long)));
}

pub fn variables() -> &'static Variables {
    IN_USE.get_or_init(Variables::default)
}

/// Refuses the variable of a flag that has none, so that it is not dropped in silence. The flag itself overrules it.
pub fn refuse_those_that_weaken(
    parser: &clap::Command,
    command: &str,
    line: &ArgMatches,
) -> Result<(), Problem> {
    for flag in parser.find_subcommand(command).into_iter().flat_map(clap::Command::get_arguments) {
        let Some(long) = flag.get_long() else { continue };
        let Some(Class::FlagOnly(harmless)) = class_of(command, long) else { continue };
        let value = std::env::var_os(Variables::variable_of(long)).unwrap_or_default();
        let is_harmless =
            value.is_empty() || harmless.iter().any(|harmless| value.eq_ignore_ascii_case(harmless));
        if !is_harmless && line.value_source(flag.get_id().as_str()) != Some(ValueSource::CommandLine) {
            return Err(Variables::refuse_weakening(long));
        }
    }
    Ok(())
}
