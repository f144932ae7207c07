//! A progress bar for long runs on a terminal.

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::system::Progress;

/// The bar appears only after this long, so short runs show none.
const DELAY: Duration = Duration::from_millis(500);
const REFRESH: Duration = Duration::from_millis(100);

/// Runs `work`, and shows its `progress` meanwhile if standard error is a terminal.
pub(super) fn show_during<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel();
        // If no thread can be started for the bar, the work goes on without one.
        _ = std::thread::Builder::new().spawn_scoped(scope, move || draw(progress, &ended));
        work()
    })
}

fn draw(progress: &Progress, ended: &Receiver<()>) {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} {msg}, {elapsed}");
    let bar = ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let mut wait = DELAY;
    while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
        if progress.steps() == 0 {
            bar.set_length(progress.files());
            bar.set_position(progress.files_done());
            bar.set_message(format!("files, {} profiles", indicatif::HumanCount(progress.inputs_done())));
        } else {
            bar.set_length(progress.steps());
            bar.set_position(progress.steps_done());
            bar.set_message("slices of the result");
        }
        wait = REFRESH;
    }
    bar.finish_and_clear();
}
