//! Asks gcloud for a token: no shell, bounded in time and output, and nothing left running.

use std::{process::Stdio, time::Duration};

use runwitness_core::google::reply::ReadError;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncReadExt, process::Command, time::timeout};

const MAX_OUTPUT: u64 = 16 << 10;
const CLEANUP_LIMIT: Duration = Duration::from_secs(2);

/// gcloud is a script that starts Python, so ending it means ending its whole group, on cancellation too.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        // The group is usually gone already.
        let _ = self.0.map(|group| kill_process_group(group, Signal::KILL));
    }
}

pub async fn print_access_token(limit: Duration) -> Result<String, ReadError> {
    let mut child = Command::new("gcloud")
        .args(["auth", "print-access-token", "--quiet"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .map_err(|_| ReadError::GcloudMissing)?;
    let group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
    let mut stdout = child.stdout.take().ok_or(ReadError::NoToken)?.take(MAX_OUTPUT);

    // The output is far smaller than a pipe's buffer, so it can wait until gcloud has ended.
    let ended = timeout(limit, child.wait()).await;
    drop(group);
    let mut output = Vec::new();
    let closed = async { child.wait().await.and(stdout.read_to_end(&mut output).await) };
    let length = timeout(CLEANUP_LIMIT, closed).await.map_err(|_| ReadError::CleanupUnconfirmed)?;
    match (ended, length) {
        (Ok(Ok(status)), Ok(length)) if status.success() && (length as u64) < MAX_OUTPUT => {
            String::from_utf8(output).map_err(|_| ReadError::NoToken)
        }
        _ => Err(ReadError::NoToken),
    }
}
