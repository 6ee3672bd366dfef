//! Finds the real programs, and starts them so that none outlives its test, even a killed one.

use std::{
    env,
    fs::File,
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU16, Ordering},
    },
};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process, kill_process_group};

use crate::{binary, eventually, read, repository};

fn search_path() -> Vec<PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let pinned = [binary::path().parent().map(Path::to_owned), assets, Some(repository(".tools/bin"))];
    pinned.into_iter().flatten().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())).collect()
}

pub fn find(program: &str) -> PathBuf {
    (search_path().iter().map(|folder| folder.join(program)).find(|path| path.is_file()))
        .unwrap_or_else(|| panic!("{program} is missing: run this through make"))
}

/// A command that inherits nothing from the user's environment.
pub fn hermetic(program: &str, home: &Path) -> Command {
    // A test may wrap a program with a script of its own.
    let own = home.join("bin").join(program);
    let mut command = Command::new(if own.is_file() { own } else { find(program) });
    let own_programs = std::iter::once(home.join("bin"));
    command.env_clear().env("PATH", env::join_paths(own_programs.chain(search_path())).unwrap());
    command.env("HOME", home).env("TMPDIR", home).current_dir(home).stdin(Stdio::null());
    // Most of the tools are in Go, and are quicker if they collect garbage less often. Benchmarks run them as users do.
    if cfg!(debug_assertions) {
        command.env("GOGC", "400");
    }
    command
}

/// A port below the range that the kernel hands out, so that no connection takes it meanwhile.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(20_000..31_000)));
    eventually("a free port", || {
        Some(NEXT.fetch_add(1, Ordering::Relaxed))
            .filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
    })
}

/// Runs the current test again in a network namespace of its own, where loopback is the only interface.
pub fn with_only_loopback(test: fn()) {
    const INSIDE: &str = "TESTBED_ONLY_LOOPBACK";
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let mut command = Command::new(find("bwrap"));
    command
        .args(["--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"])
        .arg(env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(INSIDE, "1");
    crate::Ran::of(&mut command).exits(0, "1 passed");
}

/// Runs a shell command if this process ends before the guard is dropped. Its pipe closes however we end.
struct OnExit(Child);

impl OnExit {
    fn new(script: &str, argument: &str) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("read -r _; {script}"), argument]).process_group(0);
        Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for OnExit {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A temporary folder, by its physical path.
pub struct Scratch {
    pub path: PathBuf,
    _folder: tempfile::TempDir,
    _guard: OnExit,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = tempfile::Builder::new().prefix("runwitness-").tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        Self { _guard: OnExit::new(r#"sleep 1; rm -rf "$0""#, path.to_str().unwrap()), path, _folder: folder }
    }
}

/// A running program, and its output in a file. Dropping it kills its process group.
pub struct Daemon {
    child: Child,
    log: PathBuf,
    guard: Option<OnExit>,
}

impl Daemon {
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        let child = command.process_group(0).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { guard: Some(OnExit::new(r#"kill -KILL "-$0""#, &child.id().to_string())), child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `VmRSS` or `VmHWM`, in MiB. It is 0 once the program has ended.
    pub fn memory(&self, field: &str) -> f64 {
        let status = read(format!("/proc/{}/status", self.id()));
        let Some(line) = status.lines().find(|line| line.starts_with(field)) else { return 0.0 };
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }

    /// The time that its threads have spent on a CPU.
    pub fn cpu_seconds(&self) -> f64 {
        let nanoseconds = |thread: std::fs::DirEntry| {
            read(thread.path().join("schedstat")).split(' ').next().unwrap().parse::<f64>().unwrap()
        };
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.id())).unwrap();
        threads.map(|thread| nanoseconds(thread.unwrap())).sum::<f64>() / 1e9
    }

    pub fn log(&self) -> String {
        read(&self.log)
    }

    /// Waits until a command has said what it is waiting for, and so has looked.
    #[track_caller]
    pub fn is_waiting(&mut self) {
        self.until("a word of progress", |it| it.log().contains("waiting").then_some(()));
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.guard.is_some(), "it has ended, and its id may be another's");
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The exit code once it has ended, or -1 after a fatal signal.
    pub fn ended(&mut self) -> Option<i32> {
        let status = self.child.try_wait().unwrap()?;
        self.guard = None;
        Some(status.code().unwrap_or(-1))
    }

    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        eventually("a program to end", || self.ended())
    }

    /// Waits for `ready`, and fails with the log if the program ends first.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut ready: impl FnMut(&Self) -> Option<T>) -> T {
        eventually(what, || {
            assert!(self.ended().is_none(), "ended before {what}:\n{}", self.log());
            ready(self)
        })
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if self.guard.is_some() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
