//! Asks the claim `order` of each service, against every migration.

use std::collections::BTreeSet;

use super::Look;
use crate::{
    Diagnostic::Internal,
    base::image::in_one_spelling,
    google::recording::{NotRead, Recording, concluded},
    source::release::{ClaimOn, Migration},
    witness::{
        claims::{
            Conclusion, Finding,
            order::{self, Order},
            ran::Ran,
        },
        history::ServiceHistory,
    },
};

impl<'a> Look<'a> {
    /// The claim `order` of each service.
    pub(super) fn order(
        &mut self,
        ran: &[Ran],
        traffic: &[Finding],
        recording: &mut Recording,
    ) -> Result<Vec<Finding>, NotRead> {
        let obstacles = (0..traffic.len()).map(|at| self.obstacle_to_order(at, ran, &traffic[at], recording));
        let obstacles = NotRead::of_all(obstacles.collect::<Vec<_>>())?;

        let Self { release, jobs, services, .. } = self;
        let served: BTreeSet<_> =
            release.services.iter().flat_map(|it| &it.images).map(|it| in_one_spelling(&it.image)).collect();
        let orders_of = |at: usize| -> Vec<Order<'_>> {
            let (None, Some(Ok(reader))) = (&obstacles[at], &services[at]) else { return Vec::new() };
            let order_of = |(migration, ran): (&'a Migration, &Ran)| {
                let migrated_image =
                    &migration.images[ran.migration.as_ref()?.comparison.images.main_image()?];
                Some(Order {
                    is_image_constant: !served.contains(&in_one_spelling(&migrated_image.image)),
                    migration,
                    migrated_image,
                    service: &release.services[at],
                    revisions: &reader.history,
                })
            };
            release.migrations.iter().zip(ran).map(order_of).collect::<Option<_>>().unwrap_or_default()
        };
        let all: Vec<_> = (0..traffic.len()).map(orders_of).collect();
        let is_unchanged = |orders: &Vec<Order<'_>>| orders.iter().all(Order::is_service_unchanged);
        // If no service has changed, the time that was given cannot be when this release began.
        let has_any_changed = !all.iter().all(is_unchanged);

        let mut findings = Vec::new();
        for (orders, obstacle) in all.iter().zip(&obstacles) {
            let mut of_each = Vec::from_iter(obstacle.clone().map(Ok));
            if obstacle.is_none() && has_any_changed && !orders.is_empty() && is_unchanged(orders) {
                of_each.push(Ok(Order::of_unchanged_service()));
            } else {
                for (order, reader) in orders.iter().zip(jobs.iter_mut().flatten().flatten()) {
                    let answer = concluded(reader.answer(recording, |runs| order.judge(runs)));
                    of_each.push(answer.map(|answer| answer.unwrap_or_else(Finding::of_problem)));
                }
            }
            let finding = NotRead::of_all(of_each).map(order::of_every_migration);
            findings
                .push(finding.map(|finding| finding.unwrap_or_else(|| Finding::of_problem(Internal.into()))));
        }
        NotRead::of_all(findings)
    }

    /// What keeps a service's order from being judged. If nothing does, its whole history has been read.
    fn obstacle_to_order(
        &mut self,
        at: usize,
        ran: &[Ran],
        traffic: &Finding,
        recording: &mut Recording,
    ) -> Result<Option<Finding>, NotRead> {
        let not_asked =
            self.release.why_not_asked(ClaimOn::Order(at)).map(|why| Finding::new(Conclusion::NotAsked, why));
        let of_service = if self.release.services[at].is_before_traffic { "be deployed" } else { "serve" };
        let obstacle = not_asked
            .or_else(|| ran.iter().find_map(|ran| ran.finding.hold_back("The migration is not proven")))
            .or_else(|| traffic.hold_back(&format!("The image is not proven to {of_service}")));
        let (None, Some(Ok(reader))) = (&obstacle, &mut self.services[at]) else { return Ok(obstacle) };
        Ok(concluded(reader.answer(recording, ServiceHistory::require_whole))?.err().map(Finding::of_problem))
    }
}
