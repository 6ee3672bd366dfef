//! The loop of a command that looks at Google until it has a verdict, or its time is up.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    cli::{
        Output,
        process::{Cut, Limit},
    },
    google::Reader,
};

/// What a look could not settle yet.
pub struct Awaited {
    pub what: String,
    pub look_again_in: Duration,
    /// The time limit is raised to this, counted from the command's start.
    pub may_take: Duration,
}

/// `look` keeps what it finds, so that the command can report that however this ends.
pub async fn follow(
    limit: &mut Limit,
    reader: &Reader,
    out: &Output,
    mut look: impl AsyncFnMut() -> Option<Awaited>,
) -> Result<(), Cut> {
    while let Some(awaited) = limit.run(look()).await? {
        if reader.is_locked_out() {
            break;
        }
        out.progress(&awaited.what);
        limit.timeout = limit.timeout.max(awaited.may_take);
        limit.run(sleep(awaited.look_again_in)).await?;
    }
    Ok(())
}
