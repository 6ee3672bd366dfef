//! The commands that need a cluster.

mod absence;
pub mod bind;
pub mod doctor;
pub mod export;
mod follow;
pub mod history;
pub mod run;
pub mod status;
pub mod wait;
