//! What holds a bare-metal machine, besides a claim that has no answer.

use crate::advice::{Command, Hint, words};
use crate::diagnose::{Code, Finding};
use crate::inventory::switching::BareMetalHost;
use crate::inventory::{Claim, Fleet, Inventory, LinkKind, MacSource, MachineView, Server, claim_user};
use crate::model::servers::ServerHold;
use crate::providers::{self, KindGroup};

pub(super) fn finding(fleet: &Fleet, view: &MachineView, hold: &ServerHold) -> Finding {
    let finding = |code, cause: &str| Finding::new(code, view.key(), hold).cause(cause).machine(view, None);
    match *hold {
        ServerHold::NoHost(ref why) => {
            let kinds = providers::kinds_of(KindGroup::Hosts);
            let list =
                kinds.map(|kind| Command::kubectl_list(kind, &view.key().namespace).flag("--show-labels"));
            finding(Code::NoHost, "no matching host")
                .detail(why)
                .hints(list.map(|list| Hint::run("Add a host, free one or label one. To see them", list)))
        }
        ServerHold::InvalidInterfaces(host, problem) => invalid_interfaces(
            finding(Code::HostBlocked, "its host's attachment is invalid").detail(problem),
            host,
            problem,
        ),
        ServerHold::HostError(host, error) => finding(Code::HostBlocked, "its host has an error")
            .detail(error)
            .suggest("See what its controller reports", Command::kubectl("describe", &host.object.key)),
        ServerHold::TemplateMissing(key) => {
            finding(Code::DataError, &format!("no data template {}", key.name))
                .hint(format!("Create {key}, or replace the machine with one that names another."))
        }
        ServerHold::DataError(link, error) => {
            let finding = finding(Code::DataError, "its data cannot be rendered");
            let explained = view.server.as_deref().and_then(|server| {
                missing_annotation(&finding, server, error)
                    .or_else(|| missing_nic(&finding, fleet.inventory, server, error))
            });
            explained.unwrap_or_else(|| match error.split_once("failed calling webhook ") {
                Some((_, webhook)) => finding
                    .cause("a webhook is down")
                    .detail(webhook)
                    .hint("Start the manager behind that webhook. The data is then rendered by itself."),
                None => finding.detail(error).suggest(
                    "See what its controller reports",
                    Command::kubectl("describe", &link.object.key),
                ),
            })
        }
        ServerHold::StaleClaim(claim, _) => {
            stale_claim(finding(Code::ClaimStale, "an old claim is in the way"), fleet, view, claim)
        }
    }
}

fn invalid_interfaces(finding: Finding, host: &BareMetalHost, problem: &str) -> Finding {
    let nics = host.interfaces.iter().map(|interface| interface.nic.to_string());
    let is_named = |nic: &String| problem.split([' ', '(', ')', ',', '"']).any(|word| word == nic);
    let nic = nics.clone().find(is_named).or(nics.clone().next().filter(|_| nics.count() == 1));
    let set =
        Command::on("switch-port set", &host.object.key).option("--nic", nic.as_deref().unwrap_or("NIC"));
    finding.link(nic.as_deref()).suggest(
        "Create or mend the attachment, or give the port the VLANs of the machine's data template",
        set.flag("--from-template").option("--native", "VLAN"),
    )
}

fn missing_annotation(finding: &Finding, server: &Server, error: &str) -> Option<Finding> {
    let template = server.template?;
    let mut unnamed = template.pools.iter().filter(|source| server.pool_of(source).is_none());
    let source =
        unnamed.find(|it| it.annotation.as_ref().is_some_and(|it| error.contains(&it.annotation)))?;
    let annotation = source.annotation.as_ref()?;
    let annotate = Command::kubectl("annotate", &annotation.bearer(&server.objects)?.key);
    let network = template.networks.iter().find(|network| network.pool.as_ref() == Some(source));
    let finding = finding.clone().cause("no annotation names its pool").link(network.map(|it| &*it.link));
    Some(finding.suggest("Name the pool", annotate.flag(format!("{}=POOL", annotation.annotation))))
}

fn missing_nic(finding: &Finding, inventory: &Inventory, server: &Server, error: &str) -> Option<Finding> {
    let template = server.template?;
    let (link, name) = template.links.iter().find_map(|link| match &link.kind {
        LinkKind::Ethernet(MacSource::Nic(nic)) => {
            Some((link, nic.name.as_ref().filter(|name| error.rsplit(' ').next() == Some(name))?))
        }
        _ => None,
    })?;
    let nics = server.host.iter().flat_map(|host| inventory.switching.nics_of(host));
    let names = std::collections::BTreeSet::from_iter(nics.filter_map(|nic| nic.id.name.as_ref()));
    let has =
        if names.is_empty() { String::new() } else { format!("The host has {}. ", words::some_of(names, 8)) };
    let finding = finding.clone().cause(format!("its host has no NIC {name}")).link(Some(&link.id));
    Some(finding.hint(format!(
        "{has}{} cannot be changed: copy it with the right name, and replace the machine with one that uses the copy.",
        template.object.key
    )))
}

fn stale_claim(finding: Finding, fleet: &Fleet, view: &MachineView, claim: &Claim) -> Finding {
    let key = &claim.object.key;
    let finding = finding.pool(&claim.pool).link(view.link_on(&claim.pool));
    if claim.object.is_deleting() {
        let names = words::join(&claim.object.finalizers, " and ");
        return finding
            .hint(format!("It goes once its finalizers do: {names}. See that their controllers run."));
    }
    if fleet.is_leaving(key) {
        return finding.hint("It goes with the data that owns it, within about a minute.");
    }
    // The machine's controller then lets go of it, and makes its own.
    let delete = Command::kubectl("delete", key).flag("--wait=false");
    // A host that waits for its data runs nothing, but an index has passed from host to host.
    match claim.answer.is_none() || claim_user(&key.name, &claim.pool) == view.host_name() {
        true => finding.fixes([delete]),
        false => finding.suggest("If no host still runs on its address, delete it", delete),
    }
    .hint("The data is rendered within about a minute of that.")
}
