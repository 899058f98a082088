//! The NICs that new Machines will get from their template, ClusterClass patches and failure domains.

use std::collections::BTreeMap;

use super::nic::limits::ip_configuration_flags;
use super::{hosts, lookup};
use crate::advice::{Command, Hint, Result, refusal};
use crate::inventory::{ClusterClass, Fleet, Inventory, MachineGroup, Nic, NicOverride, Template};
use crate::object::Key;
use crate::providers::cluster_class::member::TopologyEntry;
use crate::providers::cluster_class::patches::ClassInputs;
use crate::providers::cluster_class::slot;
use crate::providers::{self, decode};

/// One failure domain of a MachineDeployment or control plane, or the lack of one.
#[derive(Clone)]
pub struct FailureDomainNics {
    pub failure_domain: Option<String>,
    pub overrides: Vec<NicOverride>,
}

impl FailureDomainNics {
    /// The sites of the Machines. Empty if a failure domain could not be read, or is yet to be chosen.
    pub fn all(fleet: &Fleet, group: &MachineGroup) -> Vec<Self> {
        let inventory = fleet.inventory;
        let of_members =
            hosts::members(fleet, group).map(|view| (view.failure_domain(), view.overrides.clone()));
        let own = group.failure_domain.as_deref();
        let own =
            own.and_then(|name| Some((Some(name), inventory.overrides_in(name, group.object.namespace())?)));
        let mut all: BTreeMap<_, _> = own.map_or_else(|| of_members.collect(), |own| [own].into());
        let may_be_spread = group.control_plane.is_some() && !inventory.zones.is_empty();
        if all.is_empty() && group.failure_domain.is_none() && !may_be_spread {
            all.insert(None, Vec::new());
        }
        all.into_iter()
            .map(|(name, overrides)| Self { failure_domain: name.map(Into::into), overrides })
            .collect()
    }
}

/// A template's NICs, and those that the overrides append.
pub fn effective(nics: &[Nic], overrides: &[NicOverride]) -> Vec<Nic> {
    let nic = |index| {
        let own: Nic = nics.get(index).cloned().unwrap_or_default();
        overrides.get(index).into_iter().fold(own, Nic::overridden)
    };
    (0..nics.len().max(overrides.len())).map(nic).collect()
}

/// The NICs for which a new Machine would wait for an IP address, with their networks.
pub fn unaddressed(nics: &[Nic], sites: &[FailureDomainNics]) -> BTreeMap<usize, String> {
    let all = sites.iter().flat_map(|site| effective(nics, &site.overrides).into_iter().enumerate());
    all.filter(|(_, nic)| nic.is_unaddressed()).map(|(index, nic)| (index, nic.network)).collect()
}

/// The inputs of the ClusterClass's patches, and the template that the class names for the member.
pub fn inputs<'a>(
    inventory: &'a Inventory,
    member: &TopologyEntry<'a>,
) -> Result<(ClassInputs<'a>, &'a Template)> {
    let key = member.cluster.class.clone().unwrap_or_default();
    let class: &ClusterClass = lookup::referred(inventory, &key)?;
    let document = class.object.document()?;
    if slot::is_inline(&document, member.worker_class()) {
        return Err(refusal!(
            "{key} defines the machine template of {member} inline, but the plugin can change only a \
             template that a ClusterClass refers to with templateRef"
        )
        .hint("Edit the inline template, its patches or their variables by hand."));
    }
    let template = slot::template(&document, &key.namespace, member.worker_class()).ok_or_else(|| {
        refusal!("{key} has no machine template for {member}").hint("Check that the ClusterClass defines the class that the \
                                                                     Cluster's topology names, and gives it a machine template.")
    })?;
    let template = editable(inventory, &template)?;
    let member = member.clone();
    let overrides = BTreeMap::new();
    Ok((ClassInputs { member, class, template: template.object.document()?, overrides }, template))
}

/// An inventory of just the template that the inputs make.
pub fn rendered(inputs: &ClassInputs, template: &Key) -> Result<Inventory> {
    let document = match providers::bare_metal(&template.kind) {
        Some(provider) => inputs.rendered_for_bare_metal(provider)?,
        None => inputs.rendered(providers::machines(&template.kind))?,
    };
    Ok(decode::single(template, Some(&document)))
}

pub fn editable<'a>(inventory: &'a Inventory, key: &Key) -> Result<&'a Template> {
    if providers::machines(&key.kind).is_none() && providers::bare_metal(&key.kind).is_none() {
        return Err(refusal!(
            "the machine template has the kind {}, whose NICs this plugin does not manage",
            key.kind.qualified()
        )
        .hint("Copy and edit that template by hand."));
    }
    lookup::referred(inventory, key)
}

pub fn template_command(group: &Key) -> Command {
    Command::new("template").target(group.kind_and_name()).namespace(&group.namespace)
}

pub fn member_command(member: &TopologyEntry) -> Command {
    let cluster = &member.cluster.object;
    Command::new("template")
        .target(member.argument())
        .namespace(cluster.namespace())
        .option("-c", cluster.name())
}

/// How to give these NICs of a template an IP configuration. One command covers all of them, because `template`
/// refuses to replace Machines with new ones that would wait for another NIC.
pub fn configure_nics_hint(
    template: &Key,
    nics: impl ExactSizeIterator<Item = usize>,
    template_command: Command,
) -> Hint {
    let flags = ip_configuration_flags(&template.kind);
    let addition = match nics.len() {
        1 => format!("add {flags} to the following command"),
        _ => format!("add {flags} after each NIC number in the following command"),
    };
    let text =
        format!("To fix the template and replace its Machines in a rolling update, {addition} and run it");
    Hint::run(text, template_command.options("--nic", nics))
}

/// How to complete a refused `template` command, so that this NIC has an IP configuration too.
pub fn complete_command_hint(template: &Key, nic: usize) -> Hint {
    let flags = ip_configuration_flags(&template.kind);
    format!(
        "Give NIC {nic} an IP configuration in the same command, with --nic {nic} followed by {flags}. A \
         command can have several --nic flags."
    )
    .into()
}
