//! The commands that read Google, and need no cluster.

pub mod adopt;
mod adopt_service;
pub mod audit;
mod follow;
pub mod observe;
pub mod plan;
pub mod prove;
mod prove_report;
pub mod resolve;
pub mod verify;
