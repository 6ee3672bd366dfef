//! The ways in which a gate could be wrongly green, each beside its honest twin.

mod reviewed;

use crate::prelude::*;
