//! Which switch port a NIC is cabled to.

use std::collections::HashMap;

use derive_more::Display;
use serde::Serialize;

use super::{Neighbour, PortRules, Switch, SwitchPort, Switching, Typed};
use crate::inventory::Item;
use crate::net::is_same_host;
use crate::net::mac::Mac;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CablingSource {
    Lldp,
    Typed,
    /// A SwitchPort that no host is known to be cabled to.
    Switch,
}

#[derive(Clone, Display)]
#[display("{switch} {port}")]
pub struct Cabling<'a> {
    pub switch: String,
    pub port: String,
    pub source: CablingSource,
    /// The switch's MAC, by which baremetal-operator identifies the switch.
    pub chassis: Option<Mac>,
    /// The objects that the switch's name could mean.
    pub switches: Vec<&'a Switch>,
    /// The port's object, under an API that has one for each port.
    pub switch_port: Option<&'a SwitchPort>,
}

impl Cabling<'_> {
    /// Where the cabling is known from, for a remark in parentheses.
    pub fn evidence(&self) -> &'static str {
        if self.source == CablingSource::Lldp {
            "according to LLDP"
        } else {
            "as entered with --switch and --port"
        }
    }

    /// What every spelling of the port's name has in common.
    pub fn port_digits(&self) -> String {
        self.port.replace(|letter: char| !letter.is_ascii_digit(), "")
    }

    pub fn is(&self, other: &Self) -> bool {
        if let Some((own, theirs)) = self.switch_port.zip(other.switch_port) {
            return own.object.key == theirs.object.key;
        }
        if let Some((own, theirs)) = sole(&self.switches).zip(sole(&other.switches))
            && own.api == theirs.api
            && own.hostname.is_some()
            && own.object.key != theirs.object.key
        {
            // Switches that are found by their hostnames may have one object name in two namespaces.
            return false;
        }
        let is_same_switch = match self.chassis.zip(other.chassis) {
            Some((own, theirs)) if own == theirs => true,
            // Two switches may share a name, so different MACs tell them apart. But a MAC that a user
            // entered can differ from the MAC that LLDP gives for the same switch.
            Some(_) if self.source == other.source => false,
            _ => self.switch.eq_ignore_ascii_case(&other.switch),
        };
        let is_typed = self.source == CablingSource::Typed || other.source == CablingSource::Typed;
        is_same_switch
            && (self.port.eq_ignore_ascii_case(&other.port)
                || is_typed && are_same_abbreviated_port(&self.port, &other.port))
    }
}

/// Whether a port's name is that of a switch's management port, through which the switch is configured.
pub fn is_management_port(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("mgmt") || name.starts_with("management")
}

/// Whether two names abbreviate the same port. Switches accept `Eth1/8` for `Ethernet1/8`, and `Gi0/1` for
/// `GigabitEthernet 0/1`.
fn are_same_abbreviated_port(one: &str, other: &str) -> bool {
    let split = |name: &str| {
        let (word, number) = name.split_at_checked(name.find(|letter: char| letter.is_ascii_digit())?)?;
        Some((word.trim().to_ascii_lowercase(), number.to_owned())).filter(|(word, _)| !word.is_empty())
    };
    split(one).zip(split(other)).is_some_and(|((word, number), (other_word, other_number))| {
        number == other_number && (word.starts_with(&other_word) || other_word.starts_with(&word))
    })
}

/// Finds the switch that a NIC's cabling names, without a search of all switches for each NIC.
pub struct SwitchFinder<'a> {
    switching: &'a Switching,
    by_name: HashMap<&'a str, Vec<&'a Switch>>,
    /// The switches that report a hostname, by its first label in lower case.
    by_hostname: HashMap<String, Vec<&'a Switch>>,
    names_by_mac: HashMap<Mac, &'a str>,
}

fn first_label(hostname: &str) -> String {
    hostname.split('.').next().unwrap_or_default().to_ascii_lowercase()
}

impl<'a> SwitchFinder<'a> {
    pub(super) fn new(switching: &'a Switching) -> Self {
        let mut finder = Self {
            switching,
            by_name: HashMap::new(),
            by_hostname: HashMap::new(),
            names_by_mac: HashMap::new(),
        };
        for switch in switching.switches.iter() {
            finder.by_name.entry(switch.object.name()).or_default().push(switch);
            if let Some(hostname) = &switch.hostname {
                finder.by_hostname.entry(first_label(hostname)).or_default().push(switch);
            }
        }
        for chassis in switching.chassis.iter() {
            if let Some(mac) = chassis.mac {
                finder.names_by_mac.entry(mac).or_insert(chassis.object.name());
            }
        }
        finder
    }

    pub fn entered_cabling(&self, namespace: &str, typed: &Typed) -> Cabling<'a> {
        let switching = self.switching;
        let of_name = || find(switching.chassis.iter(), namespace, &typed.switch)?.mac;
        let chassis = typed.switch.parse().ok().or_else(of_name);
        let name = self.chassis_name(chassis).unwrap_or(&typed.switch);
        let named = self.switch(namespace, &typed.switch).or_else(|| self.switch(namespace, name));
        let switches = named.map_or_else(|| self.with_hostname(name).collect(), |switch| vec![switch]);
        let port = sole(&switches).and_then(|switch| {
            switching.physical_port(switch, &typed.port).or_else(|| switching.port_of(switch, &typed.port))
        });
        let switch = name.to_owned();
        let source = CablingSource::Typed;
        match port {
            Some(port) => Cabling { source, chassis, ..switching.cabling_of_port(port) },
            None => {
                Cabling { switch, port: typed.port.clone(), source, chassis, switches, switch_port: None }
            }
        }
    }

    pub(super) fn lldp_cabling(&self, namespace: &str, neighbour: &Neighbour) -> Option<Cabling<'a>> {
        let chassis = neighbour.chassis.parse().ok();
        let called = &neighbour.system_name;
        let object_name = called.to_lowercase();
        let named =
            find(self.named(&object_name).filter(|it| it.hostname.is_none()), namespace, &object_name);
        let switches = Vec::from_iter(named.into_iter().chain(self.with_hostname(called)));
        let switch_port =
            sole(&switches).and_then(|switch| self.switching.physical_port(switch, &neighbour.port));
        // A hostname has many spellings, so the objects' own names keep a switch's ports together.
        let known = sole(&switches).filter(|switch| switch.hostname.is_some());
        let own_name = known.map_or("", |switch| switch.object.name());
        let names = [own_name, self.chassis_name(chassis).unwrap_or_default(), called, &neighbour.chassis];
        Some(Cabling {
            switch: names.into_iter().find(|name| !name.is_empty())?.to_owned(),
            port: known
                .and(switch_port)
                .and_then(|it| it.physical_name.as_ref())
                .unwrap_or(&neighbour.port)
                .clone(),
            source: CablingSource::Lldp,
            chassis,
            switches,
            switch_port,
        })
    }

    /// The switch that a user means by `NAME` or `NAMESPACE/NAME`.
    pub fn switch(&self, namespace: &str, name: &str) -> Option<&'a Switch> {
        find(self.named(name), namespace, name)
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &'a Switch> {
        let bare = name.split_once('/').map_or(name, |(_, bare)| bare);
        self.by_name.get(bare).into_iter().flatten().copied()
    }

    fn with_hostname(&self, name: &str) -> impl Iterator<Item = &'a Switch> {
        let alike = self.by_hostname.get(&first_label(name)).into_iter().flatten().copied();
        alike.filter(move |it| it.hostname.as_ref().is_some_and(|own| is_same_host(own, name)))
    }

    fn chassis_name(&self, mac: Option<Mac>) -> Option<&'a str> {
        self.names_by_mac.get(&mac?).copied()
    }
}

impl Switching {
    pub(super) fn cabling_of_port<'a>(&'a self, port: &'a SwitchPort) -> Cabling<'a> {
        let rules = self.rules(port);
        let switch = rules.map(|(switch, _)| &switch.object.key).or(port.switch.as_ref());
        let physical = rules.map(|(_, rules)| &rules.physical_name).or(port.physical_name.as_ref());
        Cabling {
            switch: switch.map(|key| key.name.clone()).unwrap_or_default(),
            port: physical.unwrap_or(&port.object.key.name).clone(),
            source: CablingSource::Switch,
            chassis: None,
            switches: rules.map(|(switch, _)| switch).into_iter().collect(),
            switch_port: Some(port),
        }
    }

    /// The port's switch and rules. Two switches may list the same port name, and then only the entry of
    /// the port's owner counts.
    pub fn rules(&self, port: &SwitchPort) -> Option<(&Switch, &PortRules)> {
        let name = port.object.name();
        let switch = match &port.switch {
            Some(owner) => self.switches.get(owner)?,
            None => {
                self.switches.in_namespace(port.object.namespace()).find(|it| it.ports.contains_key(name))?
            }
        };
        Some((switch, switch.ports.get(name)?))
    }

    fn physical_port(&self, switch: &Switch, physical: &str) -> Option<&SwitchPort> {
        let mut ports = switch.ports.iter();
        let wanted = (switch.spelling)(physical);
        self.port_of(switch, ports.find(|(_, rules)| (switch.spelling)(&rules.physical_name) == wanted)?.0)
    }

    fn port_of(&self, switch: &Switch, name: &str) -> Option<&SwitchPort> {
        let is_own =
            |port: &&SwitchPort| self.rules(port).is_some_and(|(it, _)| it.object.key == switch.object.key);
        self.ports.named(switch.object.namespace(), name).find(is_own)
    }
}

fn sole<'a, T>(items: &[&'a T]) -> Option<&'a T> {
    match items {
        [only] => Some(only),
        _ => None,
    }
}

/// Finds an object by `NAMESPACE/NAME`. A bare name is looked up in the given namespace, or else in the
/// only namespace that has it.
fn find<'a, T: Item>(items: impl Iterator<Item = &'a T>, namespace: &str, name: &str) -> Option<&'a T> {
    let qualified = name.split_once('/');
    let (namespace, name) = qualified.unwrap_or((namespace, name));
    let named = Vec::from_iter(items.filter(|item| item.object().name() == name));
    let own = named.iter().copied().find(|item| item.object().namespace() == namespace);
    own.or(sole(&named).filter(|_| qualified.is_none()))
}
