//! Ctrl-C. Until a command starts writing, it ends the process at once; after that, the command
//! stops between two steps and says what was done.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::failure::{Exit, Failure, Result};

static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static IS_REQUESTED: AtomicBool = AtomicBool::new(false);
static REQUEST: Notify = Notify::const_new();

pub fn listen() {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let Ok(mut signals) = signal(kind) else { continue };
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if !IS_DEFERRED.load(Ordering::SeqCst) || IS_REQUESTED.swap(true, Ordering::SeqCst) {
                    std::process::exit(Exit::Interrupted as i32);
                }
                REQUEST.notify_waiters();
            }
        });
    }
}

/// From now on, only a second Ctrl-C ends the process.
pub fn defer(is_deferred: bool) {
    IS_DEFERRED.store(is_deferred, Ordering::SeqCst);
}

pub fn check() -> Result<()> {
    if IS_REQUESTED.load(Ordering::SeqCst) { Err(Failure::interrupted()) } else { Ok(()) }
}

pub async fn requested() {
    let notified = REQUEST.notified();
    if check().is_ok() {
        notified.await;
    }
}
