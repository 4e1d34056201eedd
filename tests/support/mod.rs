//! Running the built program: as a command, in the background, and in a pseudo-terminal.
#![allow(dead_code, clippy::unwrap_used, reason = "shared by test programs that each use a part")]

pub mod far;
pub mod proxy;
pub mod sample;
pub mod samples;
pub mod server;
pub mod terminal;
pub mod tls;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
pub use server::{Server, eventually};

pub const BINARY: &str = env!("CARGO_BIN_EXE_rollscope");

pub fn asset(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("assets").join(name)
}

/// A server with the CRDs of the API groups whose names contain one of `groups`.
pub fn server_with(groups: &[&str]) -> Server {
    Server::with_crds(groups, &Rollscope::offline().run("crds").ok())
}

/// Gives one of the server's users exactly these roles from `assets/deploy`.
pub fn grant_roles(server: &Server, user: &str, files: &[&str]) {
    let roles =
        files.iter().flat_map(|file| server::documents(&fs::read_to_string(asset("deploy").join(file)).unwrap()));
    roles.filter(|role| role["kind"] == "ClusterRole").for_each(|role| server.grant(user, &role["rules"]));
}

/// The program in an empty environment, so that it can reach no cluster but the one it is given.
#[derive(Clone, Default)]
pub struct Rollscope {
    pub env: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Rollscope {
    pub fn offline() -> Self {
        Self::default().with("HOME", "/nonexistent").with("PATH", std::env::var("PATH").unwrap())
    }

    pub fn using(kubeconfig: &Path) -> Self {
        // kubectl would otherwise create the home folder, for its cache.
        let cache = kubeconfig.with_file_name("kubectl-cache");
        Self::offline().with("KUBECONFIG", kubeconfig.display()).with("KUBECACHEDIR", cache.display())
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.to_owned(), value.to_string()));
        self
    }

    /// `arguments` are split as a shell would split them.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.args(shell_words::split(arguments).unwrap()).env_clear().envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.feed(arguments, b"")
    }

    pub fn feed(&self, arguments: &str, stdin: &[u8]) -> Outcome {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = child.stdin.take().unwrap().write_all(stdin);
        child.wait_with_output().unwrap().into()
    }

    /// The first item of `arguments -o json`.
    #[track_caller]
    pub fn item(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} -o json")).json()["items"][0].take()
    }

    pub fn spawn(&self, arguments: &str) -> Background {
        Background::start(&mut self.command(arguments))
    }

    pub fn in_terminal(&self, arguments: &str, columns: u16, rows: u16) -> terminal::Terminal {
        terminal::Terminal::start(Path::new(BINARY), &shell_words::split(arguments).unwrap(), &self.env, columns, rows)
    }
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// A refusal: exit 1, with these words, a next step and no backtrace.
    #[track_caller]
    pub fn refused(self, words: &str) -> String {
        assert!(
            self.code == 1
                && self.stderr.contains(words)
                && self.stderr.contains("next: ")
                && !self.stderr.contains("panicked"),
            "wanted {words:?} in {self:#?}"
        );
        self.stderr
    }
}

/// Killed when dropped. Its output is shown if the test is failing.
pub struct Background {
    pub child: Child,
    log: tempfile::NamedTempFile,
    is_quiet: bool,
}

pub fn signal(pid: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success());
}

impl Background {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let append = || fs::File::options().append(true).open(log.path()).unwrap();
        Self {
            child: command.stdin(Stdio::null()).stdout(append()).stderr(append()).spawn().unwrap(),
            log,
            is_quiet: false,
        }
    }

    /// For output that is too long to show when a test fails.
    pub fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    /// Its stdout and stderr so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        eventually(words, || self.log().contains(words).then_some(()));
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> i32 {
        eventually("the program to exit", || self.child.try_wait().unwrap()).code().unwrap_or(-1)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() && !self.is_quiet {
            eprintln!("--- output of process {} ---\n{}", self.child.id(), self.log());
        }
    }
}
