//! Leaving nothing behind when a signal ends the process.
//!
//! All temporary files go into one folder, which is removed on the way out. An output that is being replaced
//! is finished first.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

static FOLDER: Mutex<Option<TempDir>> = Mutex::new(None);

/// Holds signals off until it is dropped.
pub fn uninterrupted() -> MutexGuard<'static, Option<TempDir>> {
    FOLDER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A bit for each signal that the process was told to ignore, as by `nohup`.
fn ignored_signals() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(), 16).ok()
}

/// Runs `work`, and removes its temporary files however it ends.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let ignored = ignored_signals().unwrap_or(0);
    let mut signals = Signals::new(
        [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0),
    )?;
    // Where there is no room for one, the work that needs a temporary file says so itself.
    *uninterrupted() =
        tempfile::tempdir().ok().filter(|folder| tempfile::env::override_temp_dir(folder.path()).is_ok());
    std::thread::spawn(move || {
        for signal in &mut signals {
            let mut folder = uninterrupted();
            folder.take();
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    uninterrupted().take();
    result.unwrap_or_else(|fault| std::panic::resume_unwind(fault))
}
