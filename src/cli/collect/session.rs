//! The command's side of a service: writing as the flags say, and telling the user each thing once.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::cli::merge::Writer;
use crate::cli::{advice, messages};
use crate::collect::{Event, Handler, Publication};
use crate::diagnostic::{Error, ErrorKind, Result, Warning};
use crate::fleet::Report;
use crate::system::Written;

/// A collector may run for months, so it forgets the warnings that it has printed after this long, or when they are
/// many.
const REMEMBERED_FOR: Duration = Duration::from_secs(86_400);
const MOST_REMEMBERED: usize = 100_000;

/// How soon a waiting collector notices a signal.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

pub(super) struct Session {
    pub has_written: bool,
    pub has_failed: bool,
    writer: Writer,
    on_publish: Option<OsString>,
    rejected_folder: PathBuf,
    stopping: Arc<AtomicBool>,
    told: HashSet<String>,
    told_since: Instant,
}

impl Session {
    pub fn new(
        writer: Writer,
        on_publish: Option<OsString>,
        rejected_folder: PathBuf,
        stopping: Arc<AtomicBool>,
    ) -> Self {
        let told = HashSet::new();
        let told_since = Instant::now();
        Self { has_written: false, has_failed: false, writer, on_publish, rejected_folder, stopping, told, told_since }
    }

    /// Has SIGINT and SIGTERM set `stopping`, so that the batch in hand is finished.
    pub fn catch_signals(stopping: &Arc<AtomicBool>) -> Result<()> {
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(stopping))?;
        }
        Ok(())
    }

    /// Sleeps for `length`, and returns false if a signal cut that short.
    pub fn pause(&self, length: Duration) -> bool {
        let start = Instant::now();
        while !self.is_stopping() {
            let Some(rest) = length.checked_sub(start.elapsed()) else { return true };
            std::thread::sleep(rest.min(SIGNAL_CHECK));
        }
        false
    }

    fn report(&mut self, report: &Report) {
        messages::rejections(&report.rejected, false);
        if !report.rejected.is_empty() {
            let rejected = report.rejected.len();
            let total = report.total();
            let folder = self.rejected_folder.display();
            messages::warning(format_args!("{rejected} of {total} inputs rejected, and kept in {folder}"));
        }
        self.warn_once(&report.warnings, Warning::to_string);
    }

    /// Prints the warnings that have not been printed yet. Each scan of the spool would otherwise repeat them.
    fn warn_once(&mut self, warnings: &[Warning], key: impl Fn(&Warning) -> String) {
        let news: Vec<_> = warnings.iter().filter(|warning| self.is_news(key(warning))).collect();
        messages::warnings(news);
    }

    fn is_news(&mut self, key: String) -> bool {
        if self.told.len() > MOST_REMEMBERED || self.told_since.elapsed() > REMEMBERED_FOR {
            self.told = HashSet::new();
            self.told_since = Instant::now();
        }
        self.told.insert(key)
    }
}

impl Handler for Session {
    fn write(
        &mut self,
        Publication { mut profile, oldest_release, default_release, output, .. }: Publication<'_>,
    ) -> Result<Written> {
        self.warn_once(self.writer.check_flags(profile.kind()).as_slice(), Warning::to_string);
        // The profile is a sum of stored results, whose own format says nothing of the inputs.
        let release = self.writer.release(oldest_release, default_release);
        self.writer.write_silently(&mut profile, release, output)
    }

    /// Runs the `--on-publish` command. Whoever uploads a profile chooses the name of its route, so names reach the
    /// command only as environment variables, and never as shell text.
    fn pass_on(&mut self, route: &str, output: &Path) -> Result<()> {
        let Some(line) = &self.on_publish else { return Ok(()) };
        let mut command = shell(line);
        command.env("PROFWELD_OUTPUT", output).env("PROFWELD_ROUTE", route).stdin(Stdio::null());
        let status = command.status().map_err(|error| Error::from(error).context("cannot run --on-publish"))?;
        if !status.success() {
            return Err(Error::new(ErrorKind::Io, format_args!("written, but --on-publish failed with {status}")));
        }
        Ok(())
    }

    fn notice(&mut self, event: Event<'_>) {
        match event {
            Event::Batch(report) => self.report(report),
            Event::Warnings(warnings) => self.warn_once(warnings, Warning::to_string),
            Event::Published { path, findings, written } => {
                self.has_written = true;
                // The numbers and the segment in a warning change from one write to the next, so warnings are compared
                // without them.
                let gist = |warning: &Warning| {
                    let words = warning.message().replace(|letter: char| !letter.is_alphabetic(), "");
                    format!("{}: {}: {words}", path.display(), warning.function().unwrap_or_default())
                };
                self.warn_once(findings, gist);
                self.warn_once(&written.warnings, gist);
            }
            Event::Failed(error) => {
                self.has_failed = true;
                if self.is_news(error.to_string()) {
                    messages::error(advice::of_error(error));
                }
            }
        }
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }
}

#[cfg(not(windows))]
fn shell(line: &OsStr) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(line);
    command
}

/// `cmd` does not follow the usual rules of quoting, so the line goes to it as it is.
#[cfg(windows)]
fn shell(line: &OsStr) -> Command {
    use std::os::windows::process::CommandExt;
    let mut quoted = OsString::from("\"");
    quoted.extend([line, OsStr::new("\"")]);
    let mut command = Command::new("cmd");
    command.args(["/D", "/S", "/C"]).raw_arg(quoted);
    command
}
