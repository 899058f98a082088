//! Keeps a listing current: whenever something changes, it is read afresh.

use std::time::{Duration, Instant};

use futures::future::select_all;

use super::session::Session;
use crate::advice::{Exit, Result};
use crate::load::Bookmark;
use crate::store::timeouts;

const SHORTEST_PAUSE: Duration = Duration::from_millis(300);
/// After an error, and where watching is not permitted.
const POLL_INTERVAL: Duration = Duration::from_secs(3);

/// Runs `refresh`, which returns the lists that it made, until nobody reads the output. Only the
/// first run's error ends the command.
pub async fn repeat(
    session: &Session<'_>,
    mut refresh: impl AsyncFnMut() -> Result<Vec<Bookmark>>,
) -> Result<Exit> {
    let mut started = Instant::now();
    let mut bookmarks = refresh().await?;
    let Some(api) = &session.api else { return Ok(Exit::Done) };
    while !session.ui.is_closed() {
        // A large fleet takes long to read, and so is read less often.
        let pause = SHORTEST_PAUSE.max(started.elapsed() * 2);
        let watches = bookmarks.iter().map(|mark| {
            Box::pin(api.changed(&mark.kind, mark.namespace.as_deref().unwrap_or_default(), &mark.version))
        });
        let has_changed = !bookmarks.is_empty() && select_all(watches).await.0.is_ok();
        tokio::time::sleep(if has_changed { pause } else { pause.max(timeouts::scaled(POLL_INTERVAL)) })
            .await;
        started = Instant::now();
        bookmarks = refresh().await.unwrap_or_else(|failure| {
            session.ui.say(format!("Not current, and trying again: {failure}"));
            Vec::new()
        });
    }
    Ok(Exit::Done)
}
