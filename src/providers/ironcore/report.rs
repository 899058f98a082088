//! What the controller's conditions say of an object.

use serde::Deserialize;

use crate::inventory::Progress;
use crate::inventory::switching::UpDown;
use crate::object::{Body, Key};
use crate::providers::contract::Condition;

pub struct Report {
    generation: Option<i64>,
    conditions: Vec<Condition>,
}

/// The better the less.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The switch has accepted the write.
    Accepted,
    Pending(String),
    /// The manager's provider lacks the kind.
    NotImplemented,
    Rejected(String),
}

pub const UNIMPLEMENTED: &str = "the manager's provider does not implement the kind";
/// An EVPNInstance is tried again once its VLAN is on the switch.
const PASSING: [&str; 2] = ["VLANNotFound", "FailedPrecondition"];

impl Verdict {
    pub fn waiting() -> Self {
        Self::Pending("waits for the network-operator".into())
    }

    pub fn progress(self, key: &Key) -> Progress {
        match self {
            Self::Accepted => Progress::Done,
            Self::Pending(why) => Progress::Pending(why),
            Self::NotImplemented => Progress::Failed(format!("{key} is only stored: {UNIMPLEMENTED}")),
            Self::Rejected(error) => {
                Progress::Failed(format!("the switch has not taken {key}, which may be tried again: {error}"))
            }
        }
    }
}

impl Report {
    pub fn read(body: Body) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Whole {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            generation: Option<i64>,
        }
        let generation = body.whole::<Whole>()?.metadata.generation;
        Ok(Self { generation, conditions: body.field("status.conditions")? })
    }

    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == name)
    }

    pub fn pause(&self) -> Option<&str> {
        self.condition("Paused").filter(|it| it.status == "True").map(|it| it.message.as_str())
    }

    /// By `Configured`, since `Ready` includes the link; an EVPNInstance has only `Ready`.
    pub fn verdict(&self, name: &str) -> Verdict {
        let current = self.condition(name).filter(|it| it.generation == self.generation);
        let said =
            |it: &Condition| format!("{}: {}", it.reason, it.message).trim_matches([':', ' ']).to_owned();
        match current.map(|it| (it, it.status.as_str())) {
            _ if self.is_unimplemented() => Verdict::NotImplemented,
            Some((_, "True")) => Verdict::Accepted,
            Some((it, "False")) if PASSING.contains(&it.reason.as_str()) => Verdict::Pending(said(it)),
            Some((it, "False")) => Verdict::Rejected(said(it)),
            _ => self
                .pause()
                .map_or_else(Verdict::waiting, |why| Verdict::Pending(format!("is paused: {why}"))),
        }
    }

    pub fn is_unimplemented(&self) -> bool {
        self.condition("Ready").is_some_and(|it| it.reason == "NotImplemented")
    }

    pub fn link(&self) -> Option<UpDown> {
        match self.condition("Operational")?.status.as_str() {
            "True" => Some(UpDown::Up),
            "False" => Some(UpDown::Down),
            _ => None,
        }
    }

    /// The link keeps its old state when the switch could not be read after a write.
    pub fn is_link_current(&self) -> bool {
        self.condition("Operational")
            .is_some_and(|it| it.generation.is_none() || it.generation == self.generation)
    }
}
