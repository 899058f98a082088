//! How long the plugin waits, for the API server and for controllers.

use std::time::Duration;

/// How long to wait for the next data of a response, unless `--request-timeout` is given.
pub const RESPONSE: Duration = Duration::from_secs(30);
/// How long a server that has stopped answering is not asked again.
pub const DEAD_SERVER: Duration = Duration::from_secs(5);
/// How long requests in flight may go on after Ctrl-C.
pub const INTERRUPT_GRACE: Duration = Duration::from_secs(3);

/// The waits of one writing command.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// How long the IPAM controller has to allocate an IPAddress for at least one claim.
    pub allocation: Duration,
    /// How long a controller has to copy a change or finish a deletion.
    pub step: Duration,
    /// How long `--wait` waits.
    pub follow: Duration,
    /// How long to wait for a deletion that nothing depends on.
    pub glance: Duration,
    /// How long a controller has to reconcile a pool that was just created.
    pub second_look: Duration,
}

impl Timeouts {
    /// `chosen` is the value of `--timeout`.
    pub fn new(chosen: Option<Duration>, without_controller: bool) -> Self {
        let or_seconds = |default| chosen.unwrap_or(Duration::from_secs(default));
        let brief = |seconds| scaled(Duration::from_secs(seconds));
        Self {
            // With `--without-controller`, a controller that does run still gets a moment to allocate.
            allocation: if without_controller { brief(2) } else { or_seconds(15) },
            step: or_seconds(30),
            follow: or_seconds(600),
            glance: brief(3).min(or_seconds(30)),
            second_look: brief(2),
        }
    }
}

/// How long a claim may be pending before `status` reports that the IPAM controller is not responding.
pub fn patience() -> Duration {
    scaled(Duration::from_secs(15))
}

/// The pause between two touches of an object whose controller reconciles it only when it changes.
pub fn nudge() -> Duration {
    scaled(Duration::from_secs(5))
}

/// Scales a pause that usually runs to its end. Debug builds divide it by `NETPLAN_TEST_SPEEDUP`.
/// Deadlines are never scaled: a slow machine would miss them.
pub fn scaled(pause: Duration) -> Duration {
    if !cfg!(debug_assertions) {
        return pause;
    }
    let speedup = std::env::var("NETPLAN_TEST_SPEEDUP").ok();
    pause / speedup.and_then(|text| text.parse().ok()).unwrap_or(1).max(1)
}
