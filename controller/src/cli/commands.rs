//! Every command: its name, its flags, and how it runs.

use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::{
    cluster::{bind, doctor, export, history, run, status, wait},
    files::{describe, diff, info, render, set, validate, verify_receipt},
    google::{adopt, audit, observe, plan, prove, resolve, verify},
    output::{Outcome, Output},
    process::{block_on, interruptible},
    variables::with_variable,
};

pub struct Entry {
    pub name: &'static str,
    about: &'static str,
    flags: fn(Command) -> Command,
    pub run: fn(&ArgMatches, &'static Output) -> Outcome,
}

impl Entry {
    pub fn parser(&self) -> Command {
        (self.flags)(Command::new(self.name))
            .about(self.about)
            .long_about(None)
            .mut_args(|flag| with_variable(self.name, flag))
    }
}

/// They last as long as the process, since work that runs aside may outlive the command.
fn args<A: FromArgMatches>(line: &ArgMatches) -> &'static A {
    Box::leak(Box::new(A::from_arg_matches(line).unwrap_or_else(|error| error.exit())))
}

pub const COMMANDS: &[Entry] = &[
    Entry {
        name: "audit",
        about: "Show what a region serves and runs, and what stands out",
        flags: audit::Args::augment_args,
        run: |line, out| block_on(interruptible(audit::run(args(line), out))),
    },
    Entry {
        name: "prove",
        about: "Prove that an image was migrated first, and is serving",
        flags: prove::Args::augment_args,
        run: |line, out| block_on(prove::run(args(line), out)),
    },
    Entry {
        name: "run",
        about: "Run the controller",
        flags: run::Args::augment_args,
        run: |line, _| block_on(run::run(args(line))),
    },
    Entry {
        name: "validate",
        about: "Check manifests offline, and report every problem",
        flags: validate::Args::augment_args,
        run: |line, out| validate::run(args(line), out),
    },
    Entry {
        name: "set",
        about: "Stamp a revision and images into manifests, in place",
        flags: set::Args::augment_args,
        run: |line, out| set::run(args(line), out),
    },
    Entry {
        name: "diff",
        about: "Say what a change to manifests would do, offline",
        flags: diff::Args::augment_args,
        run: |line, out| diff::run(args(line), out),
    },
    Entry {
        name: "render",
        about: "Render one bundle of the jobs given, without a cluster",
        flags: render::Args::augment_args,
        run: |line, out| render::run(args(line), out),
    },
    Entry {
        name: "export",
        about: "Write an object's current bundle from the cluster to a folder",
        flags: export::Args::augment_args,
        run: |line, out| block_on(interruptible(export::run(args(line), out))),
    },
    Entry {
        name: "bind",
        about: "Name the execution that an observation is to follow",
        flags: bind::Args::augment_args,
        run: |line, out| block_on(interruptible(bind::run(args(line), out))),
    },
    Entry {
        name: "verify",
        about: "Compare the deployed Job with what was reviewed",
        flags: verify::Args::augment_args,
        run: |line, out| block_on(interruptible(verify::run(args(line), out))),
    },
    Entry {
        name: "observe-execution",
        about: "Follow one execution to a verdict, without a cluster",
        flags: observe::Args::augment_args,
        run: |line, out| block_on(observe::run(args(line), out)),
    },
    Entry {
        name: "wait",
        about: "Follow an object until it is Ready or Stalled",
        flags: wait::Args::augment_args,
        run: |line, out| block_on(interruptible(wait::run(args(line), out))),
    },
    Entry {
        name: "status",
        about: "List every release, migration, service and preview, and what is wrong with it",
        flags: status::Args::augment_args,
        run: |line, out| block_on(interruptible(status::run(args(line), out))),
    },
    Entry {
        name: "history",
        about: "List or write the receipts in a cluster or a folder",
        flags: history::Args::augment_args,
        run: |line, out| block_on(interruptible(history::run(args(line), out))),
    },
    Entry {
        name: "verify-receipt",
        about: "Check a signed receipt, to gate the next environment",
        flags: verify_receipt::Args::augment_args,
        run: |line, out| verify_receipt::run(args(line), out),
    },
    Entry {
        name: "adopt",
        about: "Print the manifests that match an existing Job or service",
        flags: adopt::Args::augment_args,
        run: |line, out| block_on(interruptible(adopt::run(args(line), out))),
    },
    Entry {
        name: "resolve",
        about: "Print one stage of a runway.yaml as a ServiceIntent",
        flags: resolve::Args::augment_args,
        run: |line, out| block_on(interruptible(resolve::run(args(line), out))),
    },
    Entry {
        name: "plan",
        about: "Plan each service and preview, without a cluster",
        flags: plan::Args::augment_args,
        run: |line, out| block_on(interruptible(plan::run(args(line), out))),
    },
    Entry {
        name: "describe",
        about: "Draw and explain a stack, offline",
        flags: describe::Args::augment_args,
        run: |line, out| describe::run(args(line), out),
    },
    Entry {
        name: "doctor",
        about: "Check the CRDs, RBAC, credentials, read access and the controller",
        flags: doctor::Args::augment_args,
        run: |line, out| block_on(interruptible(doctor::run(args(line), out))),
    },
    Entry {
        name: "explain",
        about: "Explain a diagnostic code",
        flags: info::Explain::augment_args,
        run: |line, out| info::Explain::run(args(line), out),
    },
    Entry {
        name: "crds",
        about: "Print the CustomResourceDefinitions",
        flags: info::Crds::augment_args,
        run: |line, out| info::Crds::run(args(line), out),
    },
    Entry {
        name: "completions",
        about: "Print a shell's completion script",
        flags: info::Completions::augment_args,
        run: |line, out| info::Completions::run(args(line), out),
    },
];
