//! The demo's picture: a synthetic week of two apps, in a region of its own.

use std::time::Duration;

use runwitness_testbed::{fixtures::*, simulator::Outcome, *};
use serde_json::json;

pub const REGION_OF_WEEK: &str = "europe-west1";

pub fn stage(desk: &Desk) {
    let (google, place) = (&desk.google, PLACE.replace(REGION, REGION_OF_WEEK));
    let minutes = |count: u64| google.pass(Duration::from_secs(60 * count));
    let build = |app: &str, number: u32| {
        google
            .push(&format!("{}:week-{number}", REPOSITORY.replace("orders", app)), &format!("{app} {number}"))
    };
    let update = |name: &str, image: &str| {
        google.deploy(&format!("{place}/jobs/{name}"), job().with(&format!("{CONTAINER}/image"), image))
    };
    let run = |name: &str, length: u64, outcome| {
        let execution = google.execute(&format!("{place}/jobs/{name}"));
        minutes(length);
        google.finish(&execution, outcome);
        minutes(1);
    };
    let deploy = |name: &str, image: &str| {
        let template =
            json!({"labels": {"commit-sha": &digest(image)[31..]}, "containers": [{"image": image}]});
        google.put_service(&format!("{place}/services/{name}"), json!({"template": template}));
        minutes(1);
    };
    let settled_at_once = std::mem::replace(&mut google.state().settles_at_once, true);
    update("orders-report", &build("orders", 0));
    for day in 0..6 {
        if day % 2 == 0 {
            let image = build("orders", day);
            update("orders-schema", &image);
            if day == 2 {
                run("orders-schema", 4, Outcome::Failed);
                minutes(330);
            }
            run("orders-schema", 4, Outcome::Succeeded);
            deploy("orders-web", &image);
        }
        if day % 3 == 0 {
            let image = build("billing", day);
            update("billing-invoices", &image);
            deploy("billing-api", &image);
        }
        minutes(11 * 60);
        run("orders-report", 50, Outcome::Succeeded);
        run("billing-invoices", 90, if day == 5 { Outcome::Failed } else { Outcome::Succeeded });
        minutes(9 * 60);
    }
    google.state().settles_at_once = settled_at_once;
}
