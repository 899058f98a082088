//! Takes back the edits of a failed job that must be made together or not at all.

use serde_json::Value;

use super::Run;
use super::writer::{Writer, infallible};
use crate::advice::Result;
use crate::object::{Edit, json};
use crate::plan::Step;
use crate::store::Commit;

/// Does nothing if another run has overwritten any of the edits, because that run relies on the rest.
pub async fn revert(writer: &Writer<'_>, run: &mut Run) -> Result<()> {
    let mut made = Vec::new();
    for step in &run.job.steps {
        let Step::Edit(edit) = step else { continue };
        let written = run.patched.get(&edit.key).filter(|_| run.job.all_or_none.contains(&edit.key));
        let Some(written) = written else { continue };
        match writer.api.get(&edit.key).await? {
            Some(current) if is_intact(edit, written, &current) => made.push((edit, written, current)),
            _ => return Ok(()),
        }
    }
    for (edit, written, current) in made.into_iter().rev() {
        let restore = infallible(|current| {
            if is_intact(edit, written, current) {
                edit.basis.iter().for_each(|pointer| json::restore(current, &edit.before, pointer));
            }
        });
        writer.try_modify(&edit.key, edit.part, &current, Commit::Real, restore).await?;
        let patched = format!("patched {}", edit.key);
        run.done.retain(|done| *done != patched);
    }
    Ok(())
}

fn is_intact(edit: &Edit, written: &Value, current: &Value) -> bool {
    edit.basis.iter().all(|pointer| written.pointer(pointer) == current.pointer(pointer))
}
