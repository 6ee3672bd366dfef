//! What was reviewed, wherever it is kept, and what a gate expects because of it.

pub mod job_file;
pub mod wanted_job;
