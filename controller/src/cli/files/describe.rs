//! `describe`: a stack, drawn and explained offline.

use runwitness_core::offline::describe;
use serde_json::json;

use super::validate;
use crate::cli::{Exit, Outcome, Output, manifests};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Mermaid,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    manifests: validate::Args,
    /// A tree with explanations, or a Mermaid flowchart
    #[arg(long, default_value = "text")]
    format: Format,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let parts = describe::parts(&manifests::load(&args.manifests.filename, None, out)?);
    let drawing = match args.format {
        Format::Text => describe::text(&parts),
        Format::Mermaid => describe::mermaid(&parts),
    };
    out.result(&drawing, json!({"parts": parts, "drawing": drawing}))?;
    Ok(Exit::Yes)
}
