//! A bar for batches and a spinner for single waits, shown only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

impl super::Ui {
    pub fn begin(&self, activity: &str, total: usize) {
        self.end();
        // A long message wraps instead of being cut off, because its end has the present state.
        let template = if total > 1 { "{msg} [{bar:24}] {pos}/{len}" } else { "{spinner} {msg}" };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new(total as u64).with_style(style.progress_chars("=> ").tick_chars("|/-\\ "));
        if !bar.is_hidden() {
            bar.set_message(super::plain(activity));
            bar.enable_steady_tick(Duration::from_millis(120));
            self.bar.replace(Some(bar));
        }
    }

    pub fn advance(&self) {
        self.bar.borrow().iter().for_each(|bar| bar.inc(1));
    }

    pub fn end(&self) {
        self.bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }

    pub(super) fn suspend(&self, print: impl FnOnce()) {
        match &*self.bar.borrow() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}
