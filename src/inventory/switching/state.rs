//! How far a port's setting has come, going only by what its controller has reported.

use super::{Api, Fabric, Host, PortView, Setting, SwitchPort};

/// What the installed baremetal-operator does with a host's interfaces, going by its schema.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reconciler {
    /// The schema was not read.
    #[default]
    Unknown,
    /// Hosts have no such field.
    Absent,
    /// The field is stored, and nothing reads it.
    Inert,
    Present,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Unattached,
    Applied,
    Staged,
    Failed,
    Inert,
    Unverified,
}

impl Reconciler {
    pub const INERT: &str = "this release of baremetal-operator stores the setting and does nothing; v0.15 is the first to apply it";
}

impl Fabric<'_> {
    /// With the reason, where the state alone does not say it all.
    pub fn state(&self, port: &PortView) -> (State, Option<String>) {
        let (api, wanted) = (port.api(), self.setting(port));
        let missing = api.and_then(|api| port.reference(api)).filter(|_| wanted.is_none());
        let reported = match (port.switch_port(), port.host) {
            (Some(switch_port), _) if api != Some(Api::Bmo) => of_switch_port(switch_port, wanted),
            (_, Some(host)) => self.of_interface(host, port, wanted),
            _ => (State::Unattached, None),
        };
        match missing {
            Some(_) if matches!(reported.0, State::Failed | State::Inert) => reported,
            Some(key) if self.inventory.coverage.is_live && self.inventory.is_missing(key) => {
                (State::Failed, Some(format!("{key} does not exist")))
            }
            Some(key) => (State::Unverified, Some(format!("{key} could not be read"))),
            None => reported,
        }
    }

    fn of_interface(
        &self,
        host: &Host,
        port: &PortView,
        wanted: Option<&Setting>,
    ) -> (State, Option<String>) {
        let applied = host.applied_to(&port.nic);
        let meanwhile = applied.map(|setting| format!("; until then it has {setting}")).unwrap_or_default();
        let (state, reason) = match (&host.verdict, self.switching().reconciler) {
            _ if port.api().is_none() && applied.is_none() => return (State::Unattached, None),
            (None, Reconciler::Inert | Reconciler::Absent) => (State::Inert, Reconciler::INERT.to_owned()),
            (Some(Err(message)), _) => (State::Failed, message.clone()),
            _ if applied.is_some() && applied == wanted => return (State::Applied, None),
            (None, Reconciler::Unknown) if applied.is_none() => {
                (State::Unverified, "no controller has reported on it, and not every release has one".into())
            }
            _ if host.is_in_use() => {
                (State::Staged, format!("waits until the host is next available{meanwhile}"))
            }
            (None, _) if applied.is_none() => {
                (State::Staged, "waits for baremetal-operator, whose IronicNetworking gate must be on".into())
            }
            _ => (State::Staged, format!("waits for baremetal-operator{meanwhile}")),
        };
        (state, Some(reason))
    }
}

fn of_switch_port(port: &SwitchPort, wanted: Option<&Setting>) -> (State, Option<String>) {
    match &port.error {
        Some(message) => (State::Failed, Some(message.clone())),
        None if port.attachment.is_none() && port.is_idle => (State::Unattached, None),
        None if wanted.is_some() && port.applied.as_ref() == wanted => (State::Applied, None),
        None => (State::Staged, Some("waits for the network-operator".into())),
    }
}
