//! Keeps a listing current: whenever something changes, it is read afresh.

use std::time::{Duration, Instant};

use futures::future::select_all;

use super::session::Session;
use crate::advice::{Exit, Result};
use crate::inventory::Coverage;
use crate::store::timeouts;

const SHORTEST_PAUSE: Duration = Duration::from_millis(300);
/// How often to read again after an error, and where watching is not permitted.
const POLL_INTERVAL: Duration = Duration::from_secs(3);

/// Runs `refresh`, which returns what it has read, until nobody reads the output. Only the
/// first run's error ends the command.
pub async fn repeat(
    session: &Session<'_>,
    mut refresh: impl AsyncFnMut() -> Result<Coverage>,
) -> Result<Exit> {
    let mut started = Instant::now();
    let mut coverage = refresh().await?;
    let Some(api) = &session.api else { return Ok(Exit::Done) };
    while !session.ui.is_closed() {
        // A large fleet takes long to read, and so is read less often.
        let pause = SHORTEST_PAUSE.max(started.elapsed() * 2);
        let lists =
            coverage.listed.iter().flat_map(|(kind, lists)| lists.iter().map(move |list| (kind, list)));
        let watches =
            lists.map(|(kind, (namespace, version))| Box::pin(api.changed(kind, namespace, version)));
        let has_changed = !coverage.listed.is_empty() && select_all(watches).await.0.is_ok();
        tokio::time::sleep(if has_changed { pause } else { pause.max(timeouts::scaled(POLL_INTERVAL)) })
            .await;
        started = Instant::now();
        coverage = refresh().await.unwrap_or_else(|failure| {
            session.ui.say(format!(
                "The output is out of date, because the cluster could not be read: {failure}. Trying again."
            ));
            Coverage::default()
        });
    }
    Ok(Exit::Done)
}
