//! How long the plugin waits, for the API server and for controllers.

use std::time::Duration;

/// For a response that stays silent, unless `--request-timeout` is given.
pub const RESPONSE: Duration = Duration::from_secs(30);
/// How long a server that has stopped answering is not asked again.
pub const DEAD_SERVER: Duration = Duration::from_secs(5);
/// After Ctrl-C, for requests in flight.
pub const INTERRUPT_GRACE: Duration = Duration::from_secs(3);

/// The waits of one writing command.
#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For a pool's controller to answer any claim at all.
    pub answer: Duration,
    /// For a controller to copy a change or finish a deletion.
    pub step: Duration,
    /// For what `--wait` follows.
    pub follow: Duration,
    /// For a deletion that nothing depends on.
    pub glance: Duration,
    /// For a controller to reach a pool that was just created.
    pub second_look: Duration,
}

impl Timeouts {
    /// `chosen` is the value of `--timeout`.
    pub fn new(chosen: Option<Duration>, without_controller: bool) -> Self {
        let or_seconds = |default| chosen.unwrap_or(Duration::from_secs(default));
        let brief = |seconds| scaled(Duration::from_secs(seconds));
        Self {
            // A controller that runs after all still gets its say.
            answer: if without_controller { brief(2) } else { or_seconds(15) },
            step: or_seconds(30),
            follow: or_seconds(600),
            glance: brief(3).min(or_seconds(30)),
            second_look: brief(2),
        }
    }
}

/// For how long `status` lets a claim wait before it calls the controller silent.
pub fn patience() -> Duration {
    scaled(Duration::from_secs(15))
}

/// Between two touches of an object whose controller looks again only when it changes.
pub fn nudge() -> Duration {
    scaled(Duration::from_secs(5))
}

/// For a pause that usually runs to its end. Debug builds divide it by `NETPLAN_TEST_SPEEDUP`.
/// Deadlines are never scaled: a slow machine would miss them.
pub fn scaled(pause: Duration) -> Duration {
    let speedup = std::env::var("NETPLAN_TEST_SPEEDUP").ok().filter(|_| cfg!(debug_assertions));
    pause / speedup.and_then(|text| text.parse().ok()).unwrap_or(1).max(1)
}
