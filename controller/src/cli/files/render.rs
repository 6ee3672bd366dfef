//! `render`: the controller's bundle, without a cluster.

use std::path::PathBuf;

use super::validate;
use crate::{
    cli::{Outcome, Output, manifests, options::Destination},
    disk,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    manifests: validate::Args,
    /// A bare JSON profile, to use in place of the BindingProfile that the jobs name
    #[arg(long, value_name = "JSON")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let profile = args
        .profile
        .as_ref()
        .map(|path| disk::load_profile(path, args.destination.root.get()))
        .transpose()?;
    let release = manifests::load_to_render(&args.manifests.filename, profile.as_ref(), out)?
        .release(profile.as_ref())?;
    args.destination.write_jobs(&release, out)
}
