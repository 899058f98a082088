//! What the controller's conditions say about an object.

use serde::Deserialize;

use crate::advice::words;
use crate::inventory::Progress;
use crate::inventory::switching::UpDown;
use crate::object::{Body, Key};
use crate::providers::contract::Condition;

pub struct Report {
    generation: Option<i64>,
    conditions: Vec<Condition>,
}

/// Whether the switch has an object's setting. The variants are ordered from best to worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The switch has accepted the write.
    Accepted,
    Pending(String),
    /// The switch provider that the controller runs with does not implement the kind.
    NotImplemented,
    Rejected(String),
}

pub const UNIMPLEMENTED: &str =
    "the switch provider that IronCore's network-operator runs with does not support this kind of object";
/// The reasons of failures that clear by themselves. An EVPNInstance is retried once its VLAN is on the
/// switch.
const TRANSIENT_REASONS: [&str; 2] = ["VLANNotFound", "FailedPrecondition"];

impl Verdict {
    pub fn waiting() -> Self {
        Self::Pending("waiting for IronCore's network-operator".into())
    }

    pub fn progress(self, key: &Key) -> Progress {
        match self {
            Self::Accepted => Progress::Done,
            Self::Pending(why) => Progress::Pending(why),
            Self::NotImplemented => Progress::Failed(format!(
                "{key} is stored but will never reach the switch, because {UNIMPLEMENTED}; ask the switch's \
                 administrator how to make this change"
            )),
            Self::Rejected(error) => Progress::Failed(format!(
                "{key} could not be applied to the switch, and the controller may retry until you undo \
                 the change. The controller reports: {error}"
            )),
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

    /// The verdict in the named condition. Use `Configured` for an Interface, because its `Ready` also
    /// depends on the link. An EVPNInstance has only `Ready`.
    pub fn verdict(&self, name: &str) -> Verdict {
        let current = self.condition(name).filter(|it| it.generation == self.generation);
        let said = |it: &Condition| {
            words::one_line(format!("{}: {}", it.reason, it.message).trim_matches([':', ' ']))
        };
        match current.map(|it| (it, it.status.as_str())) {
            _ if self.is_unimplemented() => Verdict::NotImplemented,
            Some((_, "True")) => Verdict::Accepted,
            Some((it, "False")) if TRANSIENT_REASONS.contains(&it.reason.as_str()) => {
                Verdict::Pending(said(it))
            }
            Some((it, "False")) => Verdict::Rejected(said(it)),
            _ => self.pause().map_or_else(Verdict::waiting, |why| {
                Verdict::Pending(format!("reconciliation is paused: {why}"))
            }),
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

    /// Whether the link state is about the current generation. The old state remains if the switch could
    /// not be read after a write.
    pub fn is_link_current(&self) -> bool {
        self.condition("Operational")
            .is_some_and(|it| it.generation.is_none() || it.generation == self.generation)
    }
}
