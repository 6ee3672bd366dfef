//! How the controller's cost grows with services and previews in one namespace.

use runwitness_testbed::{fixtures::*, *};

use crate::{
    bench::Report,
    fleet_bench::{UNLIMITED, create, start, world},
};

struct Measured {
    cpu_seconds: f64,
    reconciles_of_an_edit: f64,
    peak_mebibytes: f64,
    kept_the_lease: bool,
}

fn measure(count: usize) -> Measured {
    let world = world();
    world.google.can(ACCOUNT, "{}");
    let stage = |index: usize| {
        service()
            .with("/metadata/name", format!("app{index}-staging"))
            .with("/spec/app", format!("app{index}"))
    };
    let preview =
        |index: usize| preview(&format!("pr-{index}")).with("/spec/service", format!("app{index}-staging"));
    let objects: Vec<_> = (0..count).flat_map(|index| [stage(index), preview(index)]).collect();
    // A service's first request, then a preview's two. After those, every object is as declared.
    world.write_manifests("all.yaml", &objects);
    for folder_kind in ["svi", "prv", "prv"] {
        world.run(&format!("runwitness plan -f all.yaml --out plans {UNLIMITED}"));
        for index in 0..count {
            let name =
                if folder_kind == "svi" { format!("app{index}-staging") } else { format!("pr-{index}") };
            let body =
                world.read_json(&format!("plans/{folder_kind}-{name}/next-request.json"))["body"].take();
            world.google.put_service(&format!("{PLACE}/services/app{index}-staging"), body);
        }
    }
    create(&world, objects);

    let flags = format!("{UNLIMITED} --leader-elect --lease-namespace {SYSTEM_NAMESPACE}");
    let mut controller = start(&world, &world.plane.admin.url, &flags);
    while controller.log().matches(r#""state":"Matched""#).count() < 2 * count && controller.ended().is_none()
    {
        pause(0.25);
    }
    let cpu_seconds = controller.cpu_seconds();
    pause(3.0);

    let before = controller.metric(&["reconcile_total"]);
    world.edit("prv/pr-0", json!({"image": image("edited")}));
    world.reaches("prv/pr-0", "Changed");
    pause(3.0);
    let lease = world.plane.admin.get(&object_path(SYSTEM_NAMESPACE, "Lease/runwitness")).unwrap();
    Measured {
        cpu_seconds,
        reconciles_of_an_edit: controller.metric(&["reconcile_total"]) - before,
        peak_mebibytes: controller.memory("VmHWM"),
        kept_the_lease: controller.ended().is_none() && lease["spec"]["holderIdentity"].is_string(),
    }
}

pub fn services(report: &mut Report) {
    let [few, many] = [200, 2000].map(measure);
    let growth = many.cpu_seconds / few.cpu_seconds;
    let measured = format!("{:.2} CPU-s, then {:.2}: {growth:.1}×", few.cpu_seconds, many.cpu_seconds);
    report.row(
        "Start-up with 200, then 2,000, services and as many previews",
        measured,
        "12×",
        growth <= 12.0,
    );
    let reconciles = few.reconciles_of_an_edit.max(many.reconciles_of_an_edit);
    report.row("One edit of a preview", format!("{reconciles} reconciles"), "10", reconciles <= 10.0);
    let is_kept = few.kept_the_lease && many.kept_the_lease;
    report.row("The Lease meanwhile", if is_kept { "kept" } else { "lost" }.into(), "kept", is_kept);
    println!("(the peaks are {:.0} and {:.0} MiB)", few.peak_mebibytes, many.peak_mebibytes);
}
