//! Hosts joined to their NICs, ports and settings.

use std::collections::HashMap;

use super::{
    ApiName, Attachment, BareMetalHost, Cabling, HostNeeds, Interface, NicId, PhysicalNic, PortConfig,
    PortSetting, SwitchFinder, SwitchPort, Switching,
};
use crate::inventory::{CLUSTER_LABEL, Inventory};
use crate::net::mac::Mac;
use crate::net::vlan::VlanSet;
use crate::object::{Key, Object, Scope};

pub struct Fabric<'a> {
    pub inventory: &'a Inventory,
    pub switches: SwitchFinder<'a>,
    pub hosts: Vec<HostView<'a>>,
    /// SwitchPorts that no host is known to be cabled to.
    pub ports_without_host: Vec<PortView<'a>>,
    /// Bonds, loopbacks and the like, to which nothing can be cabled.
    logical: Vec<PortView<'a>>,
    /// Where the view of each SwitchPort is: the host's position, if it has a host, and the port's position.
    positions: HashMap<&'a Key, (Option<usize>, usize)>,
    /// The positions of the hosts' ports, by [`Cabling::port_digits`].
    by_digits: HashMap<String, Vec<(usize, usize)>>,
    /// The name that each switch announces over LLDP, by the switch's MAC.
    switch_names: HashMap<Mac, &'a str>,
}

pub struct HostView<'a> {
    pub host: &'a BareMetalHost,
    pub infra: Option<&'a Object>,
    pub machine: Option<&'a Object>,
    infra_owner: Option<&'a str>,
    /// The data template of the Machine that uses the host.
    pub template: Option<&'a Key>,
    /// Whether inspection has reported the host's NICs. Otherwise only the NICs in its spec are known.
    pub is_inspected: bool,
    pub ports: Vec<PortView<'a>>,
}

/// A NIC with its switch port. Either end may be unknown.
#[derive(Clone, Default)]
pub struct PortView<'a> {
    pub host: Option<&'a BareMetalHost>,
    pub nic: NicId,
    pub is_boot: bool,
    pub interface: Option<&'a Interface>,
    pub cabling: Option<Cabling<'a>>,
}

impl<'a> Fabric<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let switching = &inventory.switching;
        let switches = SwitchFinder::new(switching);
        let machines =
            if switching.hosts.is_empty() { HashMap::new() } else { inventory.machines_by_infra() };
        let view = |host: &'a BareMetalHost| {
            let infra = host.consumer.as_ref().and_then(|key| inventory.infra_machines.get(key));
            let nics = switching.nics_of(host);
            HostView {
                host,
                infra: infra.map(|infra| &infra.object),
                machine: host.consumer.as_ref().and_then(|key| Some(&machines.get(key)?.object)),
                template: infra.and_then(|infra| infra.bare_metal.as_ref()?.placement.data_template.as_ref()),
                infra_owner: infra.and_then(|infra| infra.owner.as_deref()),
                is_inspected: !nics.is_empty(),
                ports: ports_of(&switches, host, nics),
            }
        };
        let hosts: Vec<_> = switching.hosts.iter().map(view).collect();
        let mut positions = HashMap::new();
        let mut by_digits: HashMap<_, Vec<_>> = HashMap::new();
        for (host, view) in hosts.iter().enumerate() {
            for (position, port) in view.ports.iter().enumerate() {
                let Some(cabling) = &port.cabling else { continue };
                by_digits.entry(cabling.port_digits()).or_default().push((host, position));
                if let Some(port) = cabling.switch_port {
                    positions.entry(&port.object.key).or_insert((Some(host), position));
                }
            }
        }
        let (ports_without_host, logical): (Vec<_>, Vec<_>) = (switching.ports.iter())
            .filter(|port| !positions.contains_key(&port.object.key))
            .map(|port| PortView { cabling: Some(switching.cabling_of_port(port)), ..PortView::default() })
            .partition(|view| view.config().is_none_or(|config| config.is_physical));
        for (position, view) in ports_without_host.iter().chain(&logical).enumerate() {
            positions.extend(view.switch_port().map(|port| (&port.object.key, (None, position))));
        }
        let nics = switching.hosts.iter().flat_map(|host| switching.nics_of(host));
        let named = nics.filter_map(|nic| nic.neighbour.as_ref()).filter(|it| !it.system_name.is_empty());
        let switch_names =
            named.filter_map(|it| Some((it.chassis.parse().ok()?, &*it.system_name))).collect();
        Self { inventory, switches, hosts, ports_without_host, logical, positions, by_digits, switch_names }
    }

    /// The switch's name, also for a port that knows the switch only by its MAC.
    pub fn switch_name<'w>(&self, cabling: &'w Cabling) -> &'w str
    where
        'a: 'w,
    {
        let name = cabling.switch.parse().ok().and_then(|mac| self.switch_names.get(&mac).copied());
        name.unwrap_or(&cabling.switch)
    }

    pub fn switching(&self) -> &'a Switching {
        &self.inventory.switching
    }

    pub fn ports(&self) -> impl Iterator<Item = &PortView<'a>> {
        self.hosts.iter().flat_map(|host| &host.ports).chain(&self.ports_without_host)
    }

    pub fn port(&self, key: &Key) -> Option<&PortView<'a>> {
        match *self.positions.get(key)? {
            (Some(host), position) => self.hosts.get(host)?.ports.get(position),
            (None, position) => self.ports_without_host.iter().chain(&self.logical).nth(position),
        }
    }

    /// The hosts' ports that could be this port under another spelling.
    pub fn ports_like(&self, cabling: &Cabling) -> impl Iterator<Item = &PortView<'a>> + use<'_, 'a> {
        let positions = self.by_digits.get(&cabling.port_digits()).into_iter().flatten();
        positions.filter_map(|(host, position)| self.hosts.get(*host)?.ports.get(*position))
    }

    pub fn host(&self, key: &Key) -> Option<&HostView<'a>> {
        self.hosts.get(self.hosts.binary_search_by_key(&key, |view| &view.host.object.key).ok()?)
    }

    pub fn attachment(&self, port: &PortView, api: ApiName) -> Option<&'a Attachment> {
        self.switching().attachments.get(port.reference(api)?)
    }

    /// The setting that is requested for the port. The switch may not have it yet.
    pub fn setting(&self, port: &PortView<'a>) -> Option<&'a PortSetting> {
        self.setting_under(port, port.api()?).filter(|it| it.has_vlans() || port.config().is_none())
    }

    /// Like [`Self::setting`], but absent for a port in the idle VLAN.
    pub fn attached_setting(&self, port: &PortView<'a>) -> Option<&'a PortSetting> {
        self.setting(port).filter(|_| port.is_attached())
    }

    pub fn setting_under(&self, port: &PortView<'a>, api: ApiName) -> Option<&'a PortSetting> {
        let own = port.switch_port().filter(|it| it.api == api).and_then(|it| it.config.as_ref());
        own.map(|config| &config.setting).or_else(|| Some(&self.attachment(port, api)?.setting))
    }

    /// The VLANs that a port is set to under any API, apart from the idle VLAN of an unused port.
    pub fn vlans_in_use(&self, port: &PortView<'a>) -> VlanSet {
        let own = port.config().map(PortConfig::vlans_in_use).unwrap_or_default();
        let attachments = port.apis().filter_map(|api| self.attachment(port, api));
        attachments.fold(own, |all, attachment| all.union(&attachment.setting.vlans()))
    }

    pub fn needs(&self, host: &HostView) -> Option<HostNeeds> {
        Some(HostNeeds::new(self.inventory.data_templates.get(host.template?)?, host))
    }
}

impl<'a> HostView<'a> {
    pub fn port(&self, nic: &NicId) -> Option<&PortView<'a>> {
        self.ports.iter().find(|port| port.nic.is(nic))
    }

    pub fn machine_name(&self) -> Option<&'a str> {
        let consumer = self.host.consumer.as_ref().map(|key| key.name.as_str());
        self.machine.map(Object::name).or(self.infra_owner).or(consumer)
    }

    pub fn cluster(&self) -> Option<&'a str> {
        let mut objects = [self.machine, self.infra, Some(&self.host.object)].into_iter().flatten();
        objects.find_map(|object| object.label(CLUSTER_LABEL))
    }

    pub fn is_in(&self, scope: &Scope) -> bool {
        scope.admits(&self.host.object, self.cluster())
    }
}

impl<'a> PortView<'a> {
    /// A NIC that inspection has not reported.
    pub fn uninspected(switches: &SwitchFinder<'a>, host: &'a BareMetalHost, nic: NicId) -> Self {
        let interface = host.interfaces.iter().find(|interface| interface.nic.is(&nic));
        let typed = interface.and_then(|interface| interface.cabling.as_ref());
        let typed = typed.or_else(|| nic.keys().find_map(|key| host.stored_cabling.get(&key)));
        Self {
            host: Some(host),
            is_boot: nic.mac.is_some() && nic.mac == host.boot_mac,
            interface,
            cabling: typed.map(|typed| switches.entered_cabling(host.object.namespace(), typed)),
            nic,
        }
    }

    pub fn switch_port(&self) -> Option<&'a SwitchPort> {
        self.cabling.as_ref()?.switch_port
    }

    pub fn is_on(&self, port: &Key) -> bool {
        self.switch_port().is_some_and(|own| own.object.key == *port)
    }

    pub fn config(&self) -> Option<&'a PortConfig> {
        self.switch_port()?.config.as_ref()
    }

    pub fn is_attached(&self) -> bool {
        self.apis().any(|api| self.reference(api).is_some())
            || self.config().is_some_and(PortConfig::is_attached)
    }

    /// Whether the API decides what the port carries. A port's own object always does, even if it names no
    /// VLAN.
    pub fn is_managed_by(&self, api: ApiName) -> bool {
        self.reference(api).is_some()
            || self.switch_port().is_some_and(|it| it.api == api && it.config.is_some())
    }

    pub fn reference(&self, api: ApiName) -> Option<&'a Key> {
        match self.switch_port().filter(|port| port.api == api) {
            Some(port) => port.attachment.as_ref(),
            None if self.is_set_on_host(api) => self.interface?.attachment.as_ref(),
            None => None,
        }
    }

    pub fn is_set_on_host(&self, api: ApiName) -> bool {
        self.host.is_some_and(|host| host.api == api)
    }

    /// The APIs that manage the port. More than one is a misconfiguration.
    pub fn apis(&self) -> impl Iterator<Item = ApiName> {
        let ends = [self.host.map(|host| host.api), self.switch_port().map(|port| port.api)];
        ends.into_iter().flatten().filter(|api| self.is_managed_by(*api))
    }

    pub fn api(&self) -> Option<ApiName> {
        self.apis().next()
    }

    /// The NIC's name, or the SwitchPort's where there is no NIC.
    pub fn name(&self) -> String {
        match (self.host, self.switch_port()) {
            (None, Some(port)) => port.object.name().to_owned(),
            _ => self.nic.to_string(),
        }
    }
}

fn ports_of<'a>(
    switches: &SwitchFinder<'a>,
    host: &'a BareMetalHost,
    nics: &[PhysicalNic],
) -> Vec<PortView<'a>> {
    let mut ports: Vec<PortView> = Vec::new();
    for nic in nics {
        // A NIC is listed once for each address family.
        if !ports.iter().any(|port| port.nic.is(&nic.id)) {
            ports.push(PortView::uninspected(switches, host, nic.id.clone()));
        }
        let Some(port) = ports.iter_mut().find(|port| port.nic.is(&nic.id)) else { continue };
        port.is_boot |= nic.is_pxe && host.boot_mac.is_none();
        if port.cabling.is_none() {
            port.cabling =
                nic.neighbour.as_ref().and_then(|it| switches.lldp_cabling(host.object.namespace(), it));
        }
    }
    let asked = host.interfaces.iter().map(|interface| interface.nic.clone());
    let stored_cabling = host.stored_cabling.keys().filter_map(|key| key.parse().ok());
    let uninspected_boot_mac = if nics.is_empty() { host.boot_mac } else { None };
    let boot = uninspected_boot_mac.map(|mac| NicId { name: None, mac: Some(mac) });
    for nic in asked.chain(stored_cabling).chain(boot).filter(|nic| *nic != NicId::default()) {
        if !ports.iter().any(|port| port.nic.is(&nic)) {
            ports.push(PortView::uninspected(switches, host, nic));
        }
    }
    ports
}
