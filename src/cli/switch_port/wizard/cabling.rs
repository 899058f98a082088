//! Asks where a NIC is cabled, and accepts only answers that the plan will accept.

use std::collections::BTreeSet;

use super::{Chosen, Wizard};
use crate::advice::Result;
use crate::cli::switch_port::set::word;
use crate::inventory::switching::{NicId, PortView, Typed};
use crate::net::mac::Mac;
use crate::plan::ports::{PortRequest, check_is_alone};
use crate::ui::ports::natural;

impl<'f, 'a> Wizard<'_, 'f, 'a> {
    pub(super) fn ask_for_cabling(&mut self) -> Result<()> {
        for position in 0..self.chosen.len() {
            let Chosen { target, request } = &self.chosen[position];
            let ports = self.planner.named_ports(*target, request)?;
            for port in ports.iter().filter(|port| port.cabling.is_none()) {
                let typed = self.ask_for_port(&self.chosen[position], &port.nic)?;
                let entries =
                    self.chosen[position].request.nics.iter_mut().filter(|(nic, _)| nic.is(&port.nic));
                entries.for_each(|(_, cabling)| *cabling = Some(typed.clone()));
            }
        }
        Ok(())
    }

    fn ask_for_port(&self, chosen: &Chosen<'f, 'a>, nic: &NicId) -> Result<Typed> {
        let host = chosen.target.key();
        let switch = self.ask_for_switch(&format!("Which switch is {nic} of {} cabled to?", host.name))?;
        let checked = |port: &str| {
            let typed = Typed { switch: switch.clone(), port: word(port)? };
            self.check(chosen, nic, &typed).map(|()| typed).map_err(|failure| failure.to_string())
        };
        let question = "Which port of that switch?";
        let listed = self.planner.fabric.switches.switch(&host.namespace, &switch);
        let names = listed.iter().flat_map(|switch| switch.ports.values()).map(|port| &port.physical_name);
        let mut free = Vec::from_iter(names.filter_map(|name| Some((name.clone(), checked(name).ok()?))));
        free.sort_by_cached_key(|(name, _)| natural(name));
        if free.is_empty() {
            let help = "Enter the name that the switch's configuration uses, such as Ethernet1/8";
            return self.ui.input(question, help, "", checked);
        }
        self.ui.select(question, free)
    }

    fn ask_for_switch(&self, question: &str) -> Result<String> {
        let switching = self.planner.fabric.switching();
        let mut options =
            Vec::from_iter(self.planner.known_switches().into_iter().map(|it| (it.clone(), Some(it))));
        // LLDP on other NICs shows switches that have no object. Only their MAC address identifies them.
        let has_object = |mac, name: &str| {
            switching.chassis.iter().any(|switch| switch.mac == Some(mac))
                || options.iter().any(|(known, _)| known == name)
        };
        let fabric = self.planner.fabric;
        let hosts_in_scope = fabric.hosts.iter().filter(|host| host.is_in(self.planner.scope));
        let cablings = hosts_in_scope.flat_map(|host| &host.ports).filter_map(|port| port.cabling.as_ref());
        let reported = BTreeSet::from_iter(cablings.filter_map(|cabling| {
            let name = fabric.switch_name(cabling);
            let mac = cabling.chassis.filter(|mac| cabling.switches.is_empty() && !has_object(*mac, name))?;
            Some((format!("{name} ({mac})"), Some(mac.to_string())))
        }));
        options.extend(reported);
        if !options.is_empty() {
            options.push(("Another switch, by its MAC address…".into(), None));
            if let Some(switch) = self.ui.select(question, options)? {
                return Ok(switch);
            }
        }
        let as_mac = |text: &str| text.parse::<Mac>().map(|mac| mac.to_string()).map_err(String::from);
        self.ui.input(question, "Enter the switch's MAC address", "", as_mac)
    }

    fn check(&self, chosen: &Chosen<'f, 'a>, nic: &NicId, typed: &Typed) -> Result<()> {
        let request =
            PortRequest { nics: vec![(nic.clone(), Some(typed.clone()))], ..chosen.request.clone() };
        let mut answered: Vec<PortView> = Vec::new();
        for other in &self.chosen {
            answered.extend(self.planner.named_ports(other.target, &other.request)?);
        }
        for port in self.planner.named_ports(chosen.target, &request)? {
            self.planner.check_cabling(&port, &request)?;
            self.planner.check_no_other_nic_on_port(&port, |_| false)?;
            check_is_alone(&port, answered.iter())?;
        }
        Ok(())
    }
}
