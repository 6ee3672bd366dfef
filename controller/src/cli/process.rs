//! How a command runs: its runtime, its signals and its time limit.

use std::{
    pin::Pin,
    time::{Duration, Instant},
};

use runwitness_core::Diagnostic::{Internal, Interrupted};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use super::output::Failure;

pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    // Two libraries would otherwise each choose a provider of their own.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|_| Internal)?;
    let result = runtime.block_on(work);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Ready at the first SIGINT or SIGTERM.
pub fn stop_signal() -> Result<impl Future<Output = ()>, Failure> {
    let listen = |kind| signal(kind).map_err(|_| Internal);
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// A signal drops the work, which ends any process that it started.
pub async fn interruptible<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let stop = stop_signal()?;
    tokio::select! {
        () = stop => Err(Interrupted.into()),
        result = work => result,
    }
}

/// Runs work that reads the user's files. A pipe can stall, and signals and time limits must be obeyed meanwhile.
pub async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Internal)?
}

/// Why work was cut short.
pub enum Cut {
    Interrupted,
    TimedOut,
}

/// The signals and the time limit of a command that reports what it knows, however it ends.
pub struct Limit {
    started: Instant,
    pub timeout: Duration,
    stop: Pin<Box<dyn Future<Output = ()>>>,
}

impl Limit {
    pub fn start(timeout: Duration) -> Result<Self, Failure> {
        Ok(Self { started: Instant::now(), timeout, stop: Box::pin(stop_signal()?) })
    }

    /// It must not be called again once it has given `Interrupted`.
    pub async fn run<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Cut> {
        tokio::select! {
            biased;
            () = &mut self.stop => Err(Cut::Interrupted),
            result = work => Ok(result),
            () = sleep(self.timeout.saturating_sub(self.started.elapsed())) => Err(Cut::TimedOut),
        }
    }
}
