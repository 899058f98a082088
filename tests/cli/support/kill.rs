//! Kills the plugin at a chosen point of its work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;

impl Site {
    /// Lets a number of writes reach the server, and kills the process before it sees the reply to the
    /// last. The reads between two writes all leave the same state. Gives `None` if it was killed.
    pub fn kill_after_writes(&self, run: Run, count: usize) -> Option<Outcome> {
        let writes = AtomicUsize::new(0);
        let is_due = Arc::new(AtomicBool::new(false));
        let due = is_due.clone();
        let proxy = self.proxy(move |request| {
            match (writes.fetch_add(request.is_write().into(), Ordering::SeqCst), request.is_write()) {
                (earlier, _) if earlier >= count => {
                    due.store(true, Ordering::SeqCst);
                    Fault::Stall
                }
                (earlier, true) if earlier + 1 == count => Fault::LoseReply,
                _ => Fault::Pass,
            }
        });
        let mut process = run.kubeconfig(&proxy.kubeconfig).spawn();
        eventually("it is stopped or ends", || is_due.load(Ordering::SeqCst) || !process.is_running());
        (!process.is_running()).then(|| process.wait())
    }
}
