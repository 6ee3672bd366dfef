//! Real Kubernetes and real tools on loopback, around a simulated Google. It is never shipped.
//!
//! A [`Desk`] is a folder and a simulator: enough for the offline commands. A [`World`] adds a namespace
//! on a real API server, and ends every test with the shared [`checks`].

pub mod argo_cd;
pub mod binary;
pub mod checks;
mod control_plane;
mod controller;
mod desk;
mod kube;
pub mod process;
pub mod proxy;
mod ran;
pub mod release;
pub mod simulator;
mod world;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use control_plane::{ControlPlane, SYSTEM_NAMESPACE};
pub use controller::{Controller, http_get};
pub use desk::Desk;
pub use kube::{Answer, Kube, object_path};
pub use ran::Ran;
pub use runwitness_samples::{
    Edit, condition, items, leaves, objects as fixtures, read, repository, text, yaml,
};
pub use serde_json::{Value, json};
pub use world::World;

pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    &RUNTIME
}

/// Polls until there is an answer. The limit only ends a test that would hang: it measures nothing.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let limit = std::env::var("TEST_PATIENCE_SECONDS").map_or(120, |seconds| seconds.parse().unwrap());
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(limit), "gave up waiting for {what}");
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(200)),
        );
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Lets the clock move on. To show that nothing happened, wait for proof that the program has looked instead.
pub fn pause(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

/// Serves one handler on a free loopback port, until the handle is aborted.
fn serve<F: Future<Output = axum::response::Response> + Send + 'static>(
    handler: impl Fn(axum::extract::Request) -> F + Clone + Send + Sync + 'static,
) -> (std::net::SocketAddr, tokio::task::AbortHandle) {
    use axum::{handler::HandlerWithoutStateExt, serve::ListenerExt};

    let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    (
        address,
        runtime().spawn(axum::serve(listener, handler.into_make_service()).into_future()).abort_handle(),
    )
}
