//! Why a bare-metal machine is waiting, apart from a pending claim.

use crate::advice::{Command, Hint, words};
use crate::diagnose::{Code, Finding};
use crate::inventory::switching::BareMetalHost;
use crate::inventory::{
    BareMetalMachine, Claim, Fleet, Inventory, LinkKind, MacSource, MachineView, claim_user,
};
use crate::model::bare_metal::BareMetalBlocker;
use crate::providers::{self, KindGroup};

pub(super) fn finding(fleet: &Fleet, view: &MachineView, blocker: &BareMetalBlocker) -> Finding {
    let finding =
        |code, cause: &str| Finding::new(code, view.key(), blocker).cause(cause).machine(view, None);
    match *blocker {
        BareMetalBlocker::NoHost(ref why) => {
            let kinds = providers::kinds_of(KindGroup::Hosts);
            let list =
                kinds.map(|kind| Command::kubectl_list(kind, &view.key().namespace).flag("--show-labels"));
            let advice = "Add a BareMetalHost, make one available, or label one to match. To list the hosts \
                          and their labels, run";
            finding(Code::NoHost, "no matching BareMetalHost is available")
                .detail(why)
                .hints(list.map(|list| Hint::run(advice, list)))
        }
        BareMetalBlocker::InvalidInterfaces(host, problem) => invalid_interfaces(
            finding(Code::HostBlocked, "BareMetalHost has invalid interfaces").detail(problem),
            host,
            problem,
        ),
        BareMetalBlocker::HostError(host, error) => {
            finding(Code::HostBlocked, "BareMetalHost has an error").detail(error).suggest(
                "To see the host's status and events, run",
                Command::kubectl("describe", &host.object.key),
            )
        }
        BareMetalBlocker::TemplateMissing(key) => {
            finding(Code::DataError, &format!("{} {} does not exist", key.kind, key.name)).hint(format!(
                "Create {key}, or replace the Machine with one that refers to an existing {}.",
                key.kind
            ))
        }
        BareMetalBlocker::DataError(link, error) => {
            let finding = finding(Code::DataError, "network data cannot be rendered");
            let explained = view.metal_machine.as_deref().and_then(|metal_machine| {
                missing_annotation(&finding, metal_machine, error)
                    .or_else(|| missing_nic(&finding, fleet.inventory, metal_machine, error))
            });
            explained.unwrap_or_else(|| match error.split_once("failed calling webhook ") {
                Some((_, webhook)) => finding.cause("a webhook is down").detail(webhook).hint(
                    "Start the controller that serves this webhook. The infrastructure provider then \
                         renders the Machine's network data without further action.",
                ),
                None => finding.detail(error).suggest(
                    format!("To see the status and events of the {}, run", link.object.key.kind),
                    Command::kubectl("describe", &link.object.key),
                ),
            })
        }
        BareMetalBlocker::StaleClaim(claim, _) => {
            stale_claim(finding(Code::ClaimStale, "an old claim has the same name"), fleet, view, claim)
        }
    }
}

fn invalid_interfaces(finding: Finding, host: &BareMetalHost, problem: &str) -> Finding {
    let nics = host.interfaces.iter().map(|interface| interface.nic.to_string());
    let is_named = |nic: &String| problem.split([' ', '(', ')', ',', '"']).any(|word| word == nic);
    let only_nic = if host.interfaces.len() == 1 { nics.clone().next() } else { None };
    let nic = nics.clone().find(is_named).or(only_nic);
    let set =
        Command::on("switch-port set", &host.object.key).option("--nic", nic.as_deref().unwrap_or("NIC"));
    let placeholders =
        if nic.is_some() { "VLAN with the native VLAN" } else { "NIC, and VLAN with the native VLAN," };
    let advice = format!(
        "Create or correct the HostNetworkAttachment that the host refers to. Or, to give the switch port the \
         VLANs that the Machine's network data uses, replace {placeholders} and run"
    );
    finding.link(nic.as_deref()).suggest(advice, set.flag("--from-template").option("--native", "VLAN"))
}

fn missing_annotation(finding: &Finding, metal_machine: &BareMetalMachine, error: &str) -> Option<Finding> {
    let template = metal_machine.template?;
    let mut unnamed = template.pools.iter().filter(|source| metal_machine.pool_of(source).is_none());
    let source =
        unnamed.find(|it| it.annotation.as_ref().is_some_and(|it| error.contains(&it.annotation)))?;
    let annotation = source.annotation.as_ref()?;
    let annotate = Command::kubectl("annotate", &annotation.annotated_object(&metal_machine.objects)?.key);
    let network = template.networks.iter().find(|network| network.pool.as_ref() == Some(source));
    let finding = finding.clone().cause("pool annotation is missing").link(network.map(|it| &*it.link));
    Some(finding.suggest(
        "To add the annotation that names the pool, replace POOL and run",
        annotate.flag(format!("{}=POOL", annotation.annotation)),
    ))
}

fn missing_nic(
    finding: &Finding,
    inventory: &Inventory,
    metal_machine: &BareMetalMachine,
    error: &str,
) -> Option<Finding> {
    let template = metal_machine.template?;
    let (link, name) = template.links.iter().find_map(|link| match &link.kind {
        LinkKind::Ethernet(MacSource::Nic(nic)) => {
            Some((link, nic.name.as_ref().filter(|name| error.rsplit(' ').next() == Some(name))?))
        }
        _ => None,
    })?;
    let nics = metal_machine.host.iter().flat_map(|host| inventory.switching.nics_of(host));
    let names = std::collections::BTreeSet::from_iter(nics.filter_map(|nic| nic.id.name.as_ref()));
    let has = if names.is_empty() {
        String::new()
    } else {
        format!("The host has these NICs: {}. ", words::some_of(names, 8))
    };
    let finding = finding.clone().cause(format!("BareMetalHost has no NIC {name}")).link(Some(&link.id));
    Some(finding.hint(format!(
        "{has}{} cannot be changed. Make a copy with the correct NIC name, and replace the Machine with one \
         that uses the copy.",
        template.object.key
    )))
}

fn stale_claim(finding: Finding, fleet: &Fleet, view: &MachineView, claim: &Claim) -> Finding {
    let key = &claim.object.key;
    let finding = finding.pool(&claim.pool).link(view.link_on(&claim.pool));
    if claim.object.is_deleting() {
        let names = words::join(&claim.object.finalizers, " and ");
        return finding.hint(format!(
            "The old claim is waiting for its finalizers to be removed: {names}. Check that the controllers \
             that own those finalizers are running."
        ));
    }
    if fleet.is_being_garbage_collected(key) {
        return finding
            .hint("Wait about a minute. The old claim's owner is being deleted, and the claim will be too.");
    }
    // The infrastructure provider then removes its finalizer from the old claim, and creates a new claim.
    let delete = Command::kubectl("delete", key).flag("--wait=false");
    // A claim that is named after this host is unused, because a host that waits for its data runs nothing. A
    // claim that is named after an index may have served another host.
    match claim.address_ref.is_none() || claim_user(&key.name, &claim.pool) == view.host_name() {
        true => finding.fixes([delete]),
        false => finding.suggest(
            "Make sure that no host still uses the old claim's address, and then delete the claim",
            delete,
        ),
    }
    .hint("The Machine's network data is rendered within about a minute after the old claim is deleted.")
}
