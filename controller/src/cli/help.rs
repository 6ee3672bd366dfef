//! Arranges the help: commands by task, and for each a short page with an example. `--help` has every flag.

use clap::{Arg, Command};

/// A command, an example of it, the flags of its short page, and its exit codes if they are not just 0 and 2.
type Page = (&'static str, &'static str, &'static str, &'static str);

const VERDICT: &str = "0 succeeded; 1 failed or cancelled; 2 unknown; 3 still running";

#[rustfmt::skip]
const TASKS: [(&str, &[Page]); 5] = [
    ("Start here", &[
        ("audit", "--project P --region R", "project region job service since format",
            "0 no finding; 1 a finding; 2 something could not be read"),
        ("prove", "--project P --region R --image \"$IMAGE\" --job migrate --service orders",
            "project region image job service job-file service-file receipt credentials",
            "0 proven; 1 refuted; 2 unknown; 3 still under way"),
        ("verify-receipt", "staging.json --key receipts.pub --project P --region R --job migrate --image \"$IMAGE\"",
            "key project region image job service", "0 proven; 1 not proven; 2 unreadable"),
    ]),
    ("Check one thing in Cloud Run", &[
        ("observe-execution", "--job-file job.yaml --project P --region R --execution \"$RUN\" --timeout 30m",
            "job-file filename project region image execution timeout receipt", VERDICT),
        ("verify", "--job-file job.yaml --project P --region R", "job-file filename project region image",
            "0 match; 1 drift, missing or public; 2 unknown"),
        ("plan", "-f deploy --out plan", "filename out proof key", "0 no change; 1 changes; 2 unknown or refused"),
    ]),
    ("Write manifests", &[
        ("adopt", "projects/P/locations/R/jobs/migrate --source-revision \"$SHA\"", "job-file service-file source-revision not-secret", ""),
        ("validate", "-f deploy", "filename", ""),
        ("set", "-f deploy --source-revision \"$SHA\" --image \"$IMAGE\"", "filename source-revision image", ""),
        ("diff", "--base before/deploy -f deploy", "filename base format", "0 same; 1 differs; 2 unreadable"),
        ("render", "-f deploy --out bundle", "filename out format", ""),
        ("describe", "-f deploy", "filename format", ""),
        ("resolve", "runway.yaml --stage staging", "stage image source-revision", ""),
    ]),
    ("Work with a cluster", &[
        ("status", "-A", "all-namespaces namespace", ""),
        ("history", "-A --since 7d", "all-namespaces namespace since until key from format", "0 listed; 1 a signature is wrong; 2 a receipt could not be read"),
        ("wait", "exo/migrate --source-revision \"$SHA\"", "source-revision timeout receipt namespace", VERDICT),
        ("export", "mji/migrate --source-revision \"$SHA\" --out bundle", "source-revision out format namespace", ""),
        ("bind", "migrate --source-revision \"$SHA\" --execution \"$RUN\"", "source-revision execution namespace", ""),
        ("doctor", "--namespace orders", "role no-cluster namespace", ""),
        ("run", "--access-policy policy.yaml --leader-elect", "access-policy watch-namespace leader-elect signing-key", ""),
    ]),
    ("Look something up", &[
        ("explain", "RW154", "", ""),
        ("crds", "| kubectl apply -f -", "", ""),
        ("completions", "bash", "", ""),
    ]),
];

pub fn arranged(mut all: Command) -> Command {
    let mut overview = String::new();
    for (task, pages) in TASKS {
        overview += &format!("{task}:\n");
        for page @ (name, ..) in pages {
            let about = all.find_subcommand(name).and_then(Command::get_about).map(ToString::to_string);
            overview += &format!("  {name:<19}{}\n", about.unwrap_or_default());
            all = all.mut_subcommand(name, |command| with_page(command, page));
        }
        overview.push('\n');
    }
    all.help_template(format!("{{about}}\n\nUsage: runwitness COMMAND [--json]\n\n{overview}runwitness COMMAND -h shows an example, and --help every flag.\n"))
}

fn with_page(command: Command, (name, example, flags, exits): &Page) -> Command {
    let exits = if exits.is_empty() { String::new() } else { format!("\nExit: {exits}; 130 interrupted") };
    let ending = format!("Example: runwitness {name} {example}{exits}");
    let is_short = |flag: &str| flags.split(' ').any(|short| short == flag);
    command
        .mut_args(|arg| {
            let is_left_out = arg.get_long().is_some_and(|long| !is_short(long));
            with_variable_in_long_help(arg.hide_short_help(is_left_out))
        })
        .after_help(ending)
}

/// clap would name a flag's variable on the short page too, which has no room for it.
fn with_variable_in_long_help(arg: Arg) -> Arg {
    let (Some(help), Some(variable)) = (arg.get_long_help().or(arg.get_help()), arg.get_env()) else {
        return arg;
    };
    let long_help = format!("{help}\n\n[env: {}]", variable.display());
    arg.hide_env(true).long_help(long_help)
}
