//! The `runwitness` binary under test.
//!
//! Cargo does not rebuild another package's binary before it runs this package's tests. So the testbed asks
//! Cargo for the binary itself, and no way of starting a test can get a stale one.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use serde_json::Value;

static BINARY: OnceLock<PathBuf> = OnceLock::new();

pub fn path() -> &'static Path {
    BINARY.get_or_init(build)
}

/// Uses a released binary in place of the checkout's. That is to record a release, or to time one.
pub fn use_released(path: &Path) {
    BINARY.set(path.canonicalize().unwrap()).expect("no binary was used yet");
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.args([
        "build",
        "--workspace",
        "--bin",
        "runwitness",
        "--message-format",
        "json-render-diagnostics",
    ]);
    if !cfg!(debug_assertions) {
        cargo.arg("--release");
    }
    // Cargo set these for the test. Build scripts that watch them would otherwise run again.
    for (name, _) in env::vars() {
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output().expect("cargo runs");
    assert!(
        output.status.success(),
        "runwitness does not build:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );

    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        if let Some(executable) = message["executable"].as_str() {
            return executable.into();
        }
    }
    panic!("cargo named no executable");
}
