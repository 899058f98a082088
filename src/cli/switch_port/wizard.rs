//! The prompts of `switch-port set`, which fill in the same request as its flags.

use super::set::word;
use crate::advice::{Result, refusal, words};
use crate::inventory::switching::{NicId, PortSetting, PortView, Typed};
use crate::net::vlan::{Vlan, VlanSet};
use crate::object::Key;
use crate::plan::ports::{PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::ui::{Table, Ui, prompt};

pub fn target<'f, 'a>(ui: &Ui, planner: &PortPlanner<'f, 'a>) -> Result<PortTarget<'f, 'a>> {
    let fabric = planner.fabric;
    let scope = planner.scope;
    let name = |key: &Key| if scope.namespace.is_some() { key.name.clone() } else { key.path() };
    let hosts = fabric.hosts.iter().filter(|view| view.is_in(scope)).map(|view| {
        let machine = view.machine_name().unwrap_or_default().to_owned();
        ([name(&view.host.object.key), view.host.state.clone(), machine], PortTarget::host(view))
    });
    let ports = fabric.ports_without_host.iter().filter_map(|view| {
        let port = view.switch_port().filter(|port| scope.admits(&port.object, None))?;
        if view.config().is_some_and(|config| config.restriction.is_some()) {
            return None;
        }
        let key = view.config().and_then(|config| config.bond.as_ref()).unwrap_or(&port.object.key);
        let cells = [format!("port/{}", name(key)), place(view), present(planner, view)];
        Some((cells, planner.find_again(key).ok()?))
    });
    match aligned(hosts.chain(ports)) {
        options if options.is_empty() => {
            Err(refusal!("there is no BareMetalHost or switch port {}", scope.place())
                .hint("Choose another namespace with -n, or all namespaces with -A."))
        }
        options => ui.select("Which host?", options),
    }
}

/// Prompts for the NICs and, where needed, for their cabling, the API and `--stage`.
pub fn ports<'a>(
    ui: &Ui,
    planner: &PortPlanner<'_, 'a>,
    target: PortTarget<'_, 'a>,
    request: &mut PortRequest,
) -> Result<Vec<PortView<'a>>> {
    let PortTarget { host: Some(host), port: None, .. } = target else {
        return planner.named_ports(target, request);
    };
    if request.nics.is_empty() && !host.is_inspected {
        let help =
            "The host has not been inspected, so its NICs are unknown. Enter a NIC's name or MAC address";
        request.nics.push((ui.input("Which NIC?", help, "", str::parse::<NicId>)?, None));
    } else if request.nics.is_empty() {
        let options = host.ports.iter().map(|port| {
            let name = format!("{}{}", port.nic, if port.is_boot { " (boot)" } else { "" });
            ([name, place(port), present(planner, port)], (port.nic.clone(), None))
        });
        request.nics = ui.select_many("Which NICs?", aligned(options))?;
        let bonded = planner.bonded_with(&planner.named_ports(target, request)?);
        if !bonded.is_empty() {
            ui.say(format!(
                "All NICs of a bond must change together, so the change also applies to {}.",
                words::join(&bonded, ", ")
            ));
        }
        request.nics.extend(bonded.into_iter().map(|nic| (nic, None)));
    }
    for port in planner.named_ports(target, request)?.iter().filter(|port| port.cabling.is_none()) {
        let nic = &port.nic;
        let help = "LLDP does not report the switch. Enter its name or MAC address";
        let switch = ui.input(&format!("Which switch is {nic} cabled to?"), help, "", word)?;
        let port = ui.input(
            "Which port of that switch?",
            "Enter the name that the switch's configuration uses, such as Ethernet1/8",
            "",
            word,
        )?;
        let entries = request.nics.iter_mut().filter(|(id, _)| id.is(nic));
        entries
            .for_each(|(_, cabling)| *cabling = Some(Typed { switch: switch.clone(), port: port.clone() }));
    }
    let ports = planner.named_ports(target, request)?;
    let several = ports.iter().map(|port| planner.candidate_apis(port, request)).find(|apis| apis.len() > 1);
    if request.api.is_none()
        && let Some(apis) = several
    {
        let options = apis.into_iter().map(|api| (api.capabilities().controller.into(), api));
        request.api = Some(ui.select("Which controller should configure the port?", options.collect())?);
    }
    let mut apis = ports.iter().flat_map(|port| planner.api_for(target, port, request));
    let must_stage = apis.any(|api| !api.capabilities().is_immediate);
    if must_stage && host.host.is_in_use() && !request.stage {
        request.stage = ui.confirm(
            "The host is provisioned, so its ports cannot change now. Store the change for its next \
             provisioning?",
        )?;
        request.stage.then_some(()).ok_or_else(prompt::declined)?;
    }
    Ok(ports)
}

pub fn vlans(
    ui: &Ui,
    planner: &PortPlanner,
    target: PortTarget,
    ports: &[PortView],
    request: &PortRequest,
    wanted: &mut PortSpec,
) -> Result<()> {
    let switching = planner.fabric.switching();
    let mut permitted = VlanSet::all();
    let mut may_tag = true;
    for port in ports {
        let api = planner.api_for(target, port, request)?;
        let tenant = wanted.tenant.clone().unwrap_or_else(|| planner.tenant_of(port, api));
        let rules = port.switch_port().and_then(|port| switching.rules(port)).map(|(_, rules)| rules);
        let ranges =
            switching.permitted(&tenant).into_iter().chain(rules.and_then(|it| it.range.clone().ok()));
        permitted = ranges.fold(permitted, |all, range| all.intersection(&range));
        may_tag &= (!port.is_boot || api.capabilities().tags_boot_nic)
            && rules.is_none_or(|rules| !rules.forbids_tags);
    }
    if permitted.is_empty() {
        return Err(refusal!(
            "no VLAN is allowed by both the namespace's VLAN limit and the rules of the ports"
        )
        .hint("`switch-port limit` shows the VLANs that each namespace may use."));
    }
    let within = |vlans: &VlanSet| match vlans.without(&permitted) {
        outside if outside.is_empty() => Ok(()),
        outside => Err(format!("Outside the allowed VLANs: {outside}")),
    };
    let PortSetting { native, tagged, .. } = ports
        .iter()
        .filter(|port| port.is_attached())
        .find_map(|port| planner.fabric.setting(port))
        .cloned()
        .unwrap_or_default();
    let initial = native.map(|vlan| vlan.to_string()).unwrap_or_default();
    wanted.native = Some(ui.input(
        "Untagged (native) VLAN:",
        &format!("Allowed VLANs: {permitted}"),
        &initial,
        |text| {
            let vlan: Vlan = text.parse()?;
            within(&VlanSet::from_iter([vlan])).map(|()| Some(vlan))
        },
    )?);
    let tagged_vlans = wanted.tagged.insert(VlanSet::default());
    if may_tag {
        let needs = target.host.and_then(|host| planner.fabric.needs(host)).unwrap_or_default();
        let needed = ports.iter().filter_map(|port| needs.of(&port.nic));
        let initial = needed.fold(tagged, |all, need| all.union(&need.tagged)).to_string();
        let help = format!("Allowed VLANs: {permitted}. Leave the list empty for an access port");
        *tagged_vlans = ui.input("Tagged VLANs:", &help, &initial, |text| {
            let vlans = VlanSet::read(text)?;
            within(&vlans).map(|()| vlans)
        })?;
    }
    Ok(())
}

fn place(port: &PortView) -> String {
    port.cabling.as_ref().map_or("switch port unknown".into(), ToString::to_string)
}

fn present(planner: &PortPlanner, port: &PortView) -> String {
    let setting = planner.fabric.setting(port).map_or("no VLANs set".into(), ToString::to_string);
    let Some(config) = port.config() else { return setting };
    let marks = config.marks().into_iter().map(str::to_owned);
    let bond = config.bond.as_ref().map(|bond| format!("bond {}", bond.name));
    words::join([setting].into_iter().chain(marks).chain(bond), ", ")
}

fn aligned<T>(options: impl Iterator<Item = ([String; 3], T)>) -> Vec<(String, T)> {
    let mut table = Table::new([]);
    let (rows, values) = options.unzip::<_, _, Vec<_>, Vec<_>>();
    rows.iter().for_each(|cells| table.row(cells));
    table.render(false).lines().map(str::to_owned).zip(values).collect()
}
