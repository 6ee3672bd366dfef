//! What may be asked of Google, what its replies say, and how they compare with what was declared.

pub mod access;
pub mod compare;
pub mod evidence;
pub mod iam;
pub mod image_index;
pub mod pages;
pub mod permission;
pub mod recording;
pub mod reply;
pub mod request;
pub mod service;
pub mod size;
