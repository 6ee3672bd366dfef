//! Refuses a flag that would have no effect, and a member that is named twice.

use std::collections::BTreeSet;

use runwitness_crds::EvidencePolicy;

use super::{Resolver, needs};
use crate::{
    Diagnostic::InvalidOption,
    Problem,
    base::image::in_one_spelling,
    offline::release::MemberFlag,
    source::{
        asked::Asked,
        release::{Migration, ReleasedService, ScheduledJob},
    },
};

impl Resolver<'_> {
    pub(super) fn refuse_idle_flags(
        &self,
        migrations: &[Migration],
        services: &[ReleasedService],
        scheduled_jobs: &[ScheduledJob],
    ) -> Result<(), Problem> {
        let (flags, Asked { overrides, allowed, rules, .. }) = (self.flags, &self.asked);
        let is_of_a_service =
            |name: &String| services.iter().any(|service| service.variables.contains_key(name));
        let of_jobs = [
            ("--job-image", !flags.job_images.is_empty()),
            ("--started-by", !rules.allows_starter("")),
            ("--args", overrides.args.is_some()),
            ("--tasks", overrides.tasks.is_some()),
            ("--task-timeout", overrides.timeout.is_some()),
            (
                "--update-env-vars, for a variable that no service file has,",
                !overrides.variables.keys().all(is_of_a_service),
            ),
            ("--allow-args", !allowed.args.is_empty()),
            ("--allow-env", !allowed.variables.is_empty()),
            ("--reuse", self.asked.reuse.is_some()),
            ("--strict", rules.evidence == EvidencePolicy::Strict),
        ];
        let of_services =
            [("--percent", flags.percent.is_some()), ("--before-traffic", flags.before_traffic)];
        if migrations.is_empty() && services.is_empty() && scheduled_jobs.is_empty() {
            return Ok(());
        }
        if let Some((flag, _)) = of_jobs.iter().find(|(_, is_given)| *is_given && migrations.is_empty()) {
            return Err(needs(flag, "--job"));
        }
        if let Some((flag, _)) = of_services.iter().find(|(_, is_given)| *is_given && services.is_empty()) {
            return Err(needs(flag, "--service"));
        }
        if flags.before_traffic && flags.percent.is_some() {
            return Err(self.asked.refuse("percent", "--before-traffic asks for no traffic"));
        }
        let of_members = migrations.iter().map(|it| &it.images).chain(services.iter().map(|it| &it.images));
        let of_members = of_members.chain(scheduled_jobs.iter().map(|it| &it.images));
        let used: BTreeSet<_> = of_members.flatten().map(|given| in_one_spelling(&given.image)).collect();
        let own_images =
            |members: &[MemberFlag]| members.iter().filter_map(|it| it.image.clone()).collect::<Vec<_>>();
        for (flag, images) in [
            ("image", &self.asked.images),
            ("job-image", &flags.job_images),
            ("job", &own_images(&flags.jobs)),
            ("service", &own_images(&flags.services)),
        ] {
            if let Some(idle) = images.iter().find(|given| !used.contains(&in_one_spelling(&given.image))) {
                let why = format!(
                    "no Job or service is to have {}, since each names or declares other images",
                    idle.image
                );
                return Err(self.asked.refuse(flag, &why));
            }
        }
        Ok(())
    }
}

pub(super) fn refuse_repeats(
    migrations: &[Migration],
    services: &[ReleasedService],
    scheduled_jobs: &[ScheduledJob],
) -> Result<(), Problem> {
    let jobs =
        migrations.iter().map(Migration::full_name).chain(scheduled_jobs.iter().map(ScheduledJob::full_name));
    let mut seen = BTreeSet::new();
    match jobs
        .chain(services.iter().map(|service| service.id.full_name()))
        .find(|name| !seen.insert(name.clone()))
    {
        Some(name) => Err(InvalidOption.at(format!("{name} is named twice, by the flags or the files"))),
        None => Ok(()),
    }
}
