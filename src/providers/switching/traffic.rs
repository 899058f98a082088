//! Whether a change of a port interrupts the traffic on it.

use super::SwitchCapabilities;
use crate::inventory::switching::{NicNeeds, PortSetting, PortView};
use crate::net::vlan::VlanSet;

/// A port that goes from one setting to another. An absent setting is that of a detached port.
pub struct Transition<'t> {
    pub capabilities: &'t SwitchCapabilities,
    pub port: &'t PortView<'t>,
    pub from: Option<&'t PortSetting>,
    pub to: Option<&'t PortSetting>,
    pub shuts_port: bool,
    /// What the host's network data requires of the port, if that is known.
    pub need: Option<&'t NicNeeds>,
}

impl Transition<'_> {
    /// What a running host loses, as the end of a sentence that begins with the port's name.
    ///
    /// Every VLAN of the port counts, since pods can use VLANs that the host's network data does not name.
    pub fn cut(&self) -> Option<String> {
        if !self.capabilities.is_immediate {
            return None;
        }
        if self.shuts_port {
            return Some("would be shut down".into());
        }
        let is_still_unused = !self.port.is_boot && self.port.host.is_some_and(|host| !host.has_booted);
        if is_still_unused && !self.port.is_attached() {
            return None;
        }
        let loss = self.lost_vlans().or_else(|| self.lost_frames());
        let reset = || format!("would lose its link while {} resets the port", self.capabilities.controller);
        loss.or_else(|| self.capabilities.resets_ports.then(reset))
    }

    fn lost_vlans(&self) -> Option<String> {
        let idle_vlan = self.port.config().and_then(|config| config.idle_vlan);
        let idle = idle_vlan.map(PortSetting::access);
        let from = self.from.or(idle.as_ref())?;
        let to = self.to.or(idle.as_ref()).cloned().unwrap_or_default();
        // The idle VLAN leads nowhere, or only to provisioning.
        let is_idle = self.port.config().is_some_and(|config| config.is_idle_with(from));
        if is_idle && !self.port.is_boot {
            return None;
        }
        if !from.has_vlans() {
            return to.has_vlans().then(|| "would leave the switch's default VLAN".into());
        }
        let tagged = |setting: &PortSetting| setting.tagged.without(&setting.native.into_iter().collect());
        let native = VlanSet::from_iter(from.native.filter(|vlan| to.native != Some(*vlan)));
        let lost = tagged(from).without(&tagged(&to)).union(&native);
        (!lost.is_empty()).then(|| format!("would lose {}", lost.phrase()))
    }

    fn lost_frames(&self) -> Option<String> {
        let to = self.to?;
        let mtu = to.mtu?;
        let is_lowered = self.from.and_then(|from| from.mtu).is_none_or(|old| mtu < old);
        let is_too_small = self.need?.mtu_conflict(to).is_some();
        (is_lowered && is_too_small)
            .then(|| format!("would drop the host's frames that are larger than MTU {mtu}"))
    }
}
