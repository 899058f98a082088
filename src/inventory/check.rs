//! A condition on one object, which is checked on a fresh read just before or after a write.

use std::rc::Rc;

use super::Inventory;
use crate::object::{Key, Kind};

#[derive(Clone)]
pub struct Check {
    pub key: Key,
    /// Completes "waiting until …".
    pub goal: String,
    /// Gets an inventory of that one object, which is empty if it does not exist.
    pub progress: Rc<dyn Fn(&Inventory) -> Progress>,
}

pub enum Progress {
    Done,
    Pending(String),
    /// Pending, and the controller does not try again until the object changes.
    Stale(String),
    /// Waiting longer is of no use.
    Failed(String),
}

impl Check {
    pub fn new(
        key: &Key,
        goal: impl Into<String>,
        objection: impl Fn(&Inventory) -> Option<String> + 'static,
    ) -> Self {
        let progress =
            Rc::new(move |seen: &Inventory| objection(seen).map_or(Progress::Done, Progress::Pending));
        Self { key: key.clone(), goal: goal.into(), progress }
    }

    /// A check that gets an inventory of all objects of a kind in a namespace.
    pub fn of_all(
        kind: &Kind,
        namespace: &str,
        goal: impl Into<String>,
        objection: impl Fn(&Inventory) -> Option<String> + 'static,
    ) -> Self {
        Self::new(&Key::new(kind.clone(), namespace, ""), goal, objection)
    }

    pub fn objection(&self, seen: &Inventory) -> Option<String> {
        match (self.progress)(seen) {
            Progress::Done => None,
            Progress::Pending(why) | Progress::Stale(why) | Progress::Failed(why) => Some(why),
        }
    }
}

/// A condition on several objects, which is checked on a fresh read after a write. Of two runs that write at
/// once, at least the second to read sees the write of the other.
#[derive(Clone)]
pub struct Verification {
    /// The objects to read. A key without a name stands for all objects of its kind and namespace.
    pub keys: Vec<Key>,
    pub objection: Rc<Objection>,
}

type Objection = dyn Fn(&Inventory) -> Option<String>;

impl Verification {
    pub fn new(keys: Vec<Key>, objection: impl Fn(&Inventory) -> Option<String> + 'static) -> Self {
        Self { keys, objection: Rc::new(objection) }
    }
}
