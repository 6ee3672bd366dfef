//! Spells a worker pool as a service, so that one reader serves both. It follows Google's API description, since no
//! recording shows a pool.

use serde_json::{Value, json};

use crate::base::json;

pub fn as_service(pool: &Value) -> Value {
    let mut service = pool.clone();
    let Some(members) = service.as_object_mut() else { return service };
    // A pool's reply has no traffic, and one that did must not stand in for its split.
    for (of_pool, of_service) in [("instanceSplits", "traffic"), ("instanceSplitStatuses", "trafficStatuses")]
    {
        let split = members.shift_remove(of_pool).unwrap_or(json!([]));
        members.insert(of_service.into(), split);
    }
    if let Some(scaling) = members.get_mut("scaling").filter(|scaling| scaling.is_object()) {
        let has_bounds =
            ["minInstanceCount", "maxInstanceCount"].iter().any(|key| scaling.get(key).is_some());
        let has_target = !json::take(scaling, "cpuScaling").is_null();
        // A pool that names no mode is scaled by hand, and Google leaves a count of zero out.
        if !has_bounds && !has_target && scaling["scalingMode"] != super::AUTOMATIC {
            scaling["scalingMode"] = "MANUAL".into();
        }
    }
    service
}
