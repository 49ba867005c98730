//! A progress bar on standard error, for long work at a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

/// `items`, with a bar that counts them as functions if it `is_wanted`.
pub fn over<T>(items: Vec<T>, is_wanted: bool) -> impl Iterator<Item = T> {
    let style =
        ProgressStyle::with_template("{bar:40} {pos}/{len} functions").expect("the template is valid");
    let bar = ProgressBar::with_draw_target(Some(items.len() as u64), ProgressDrawTarget::hidden());
    let (bar, mut is_due) = (bar.with_style(style).with_finish(ProgressFinish::AndClear), is_wanted);
    items.into_iter().inspect(move |_| {
        if is_due && bar.elapsed() > PATIENCE {
            bar.set_draw_target(ProgressDrawTarget::stderr());
            is_due = false;
        }
        bar.inc(1);
    })
}
