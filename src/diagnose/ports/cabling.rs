//! `port-shared`: two hosts on one switch port.

use std::collections::BTreeMap;

use crate::diagnose::{Code, Finding};
use crate::inventory::switching::{Cabling, Fabric, HostView, PortView};
use crate::object::Scope;

type End<'f, 'a> = (&'f HostView<'a>, &'f PortView<'a>, Cabling<'a>);

pub(super) fn shared_ports(fabric: &Fabric, scope: &Scope) -> Vec<Finding> {
    let mut alike: BTreeMap<_, Vec<End>> = BTreeMap::new();
    for host in fabric.hosts.iter().filter(|host| !host.host.object.is_deleting()) {
        for (port, cabling) in host.ports.iter().filter_map(|port| Some((port, port.cabling.as_ref()?))) {
            let cabling = Cabling { switch: fabric.switch_name(cabling).to_owned(), ..cabling.clone() };
            alike.entry(cabling.port_digits()).or_default().push((host, port, cabling));
        }
    }
    let mut found = Vec::new();
    for ends in alike.values() {
        for (position, end) in ends.iter().enumerate() {
            let is_rival = |other: &&End| {
                !std::ptr::eq(other.0, end.0)
                    && other.2.is(&end.2)
                    && (end.0.is_in(scope) || other.0.is_in(scope))
            };
            found.extend(ends.iter().take(position).find(is_rival).map(|other| finding(other, end, scope)));
        }
    }
    found
}

fn finding(one: &End, other: &End, scope: &Scope) -> Finding {
    let describe = |(host, port, cabling): &End| {
        format!("{} of {} ({})", port.nic, host.host.object.key, cabling.evidence())
    };
    let message = format!(
        "two hosts appear to be cabled to switch port {}: {} and {}",
        one.2,
        describe(one),
        describe(other)
    );
    let subject = if one.0.is_in(scope) { one.0 } else { other.0 };
    let finding = Finding::new(Code::PortShared, &subject.host.object.key, message).warning();
    finding.cluster(subject.cluster()).host(Some(subject.host.object.name())).hint(
        "Changing the port for one host also changes it for the other. Check the cables. Then \
         correct the wrong host by running `switch-port set` with --switch, --port and the port's \
         VLANs, or inspect that host again to refresh its LLDP data.",
    )
}
