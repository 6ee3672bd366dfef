//! Which objects this shard writes the status of.
//!
//! A shard sees only its own objects, but for profiles: it reads all of those, since any intent may name one.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;
use runwitness_crds::Kind;

use crate::{
    cluster::Key,
    runtime::queue::{Priority, Queue},
};

pub struct Shard {
    is_one_of_several: bool,
    own_profiles: Mutex<HashSet<Key>>,
    queue: Arc<Queue>,
}

impl Shard {
    pub fn new(queue: Arc<Queue>, is_one_of_several: bool) -> Self {
        Self { is_one_of_several, own_profiles: Mutex::default(), queue }
    }

    pub fn owns(&self, key: &Key) -> bool {
        !self.is_one_of_several || key.kind != Kind::BindingProfile || self.own_profiles.lock().contains(key)
    }

    pub fn profiles(&self) -> Vec<Key> {
        self.own_profiles.lock().iter().cloned().collect()
    }

    pub fn claim(&self, profile: &Key) {
        if self.own_profiles.lock().insert(profile.clone()) {
            self.queue.wake(profile, Priority::Routine);
        }
    }

    pub fn release(&self, profile: &Key) {
        if self.own_profiles.lock().remove(profile) {
            self.queue.wake(profile, Priority::Routine);
        }
    }
}
