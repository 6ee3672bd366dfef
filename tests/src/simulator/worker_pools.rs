//! Worker pools, by Google's API description. One is stored as a service, and spelt as a pool on the wire.

use serde_json::{Value, json};

use super::{Call, State};
use crate::{Edit, items, text};

const OF_A_SERVICE: &str = "TRAFFIC_TARGET_ALLOCATION_TYPE_";
const OF_A_POOL: &str = "INSTANCE_SPLIT_ALLOCATION_TYPE_";

pub fn is_pool(name: &str) -> bool {
    name.rsplit('/').nth(1) == Some("workerPools")
}

fn respelt(splits: &Value, from: &str, to: &str) -> Value {
    let respell = |split: &Value| split.clone().with("/type", text(&split["type"]).replace(from, to));
    items(splits).iter().map(respell).collect()
}

/// Any other resource stays as it is.
pub fn on_the_wire(mut stored: Value) -> Value {
    if is_pool(text(&stored["name"])) {
        for (of_service, of_pool) in
            [("traffic", "instanceSplits"), ("trafficStatuses", "instanceSplitStatuses")]
        {
            stored[of_pool] = respelt(&stored[of_service], OF_A_SERVICE, OF_A_POOL);
            stored = stored.without(&format!("/{of_service}"));
        }
        // A pool has no route.
        stored = stored.without("/conditions").without("/sshEnabled");
    }
    stored
}

impl State {
    /// gcloud sends the whole pool, whether or not it exists yet.
    pub(super) fn put_pool(&mut self, call: &Call, name: &str, sent: &Value) -> Result<Value, u16> {
        let mut pool =
            json!({"labels": sent["labels"], "scaling": sent["scaling"], "template": sent["template"]});
        pool["traffic"] = respelt(&sent["instanceSplits"], OF_A_POOL, OF_A_SERVICE);
        if call.parameter("forceNewRevision") == "true" {
            pool.set("/template/labels/nonce", self.serial.to_string());
        }
        match self.resources.contains_key(name) {
            true => self.patch_service(name, "labels,scaling,template,traffic", pool)?,
            false => self.create_service(name, pool)?,
        };
        self.settle(name);
        Ok(on_the_wire(self.resources[name].clone()))
    }
}
