//! Machines and templates whose guests get no working network, no route to the endpoint, competing default
//! routes, a route that is never installed, or no name server.

use std::collections::{HashMap, HashSet};

use super::{Audit, templates};
use crate::diagnose::{Code, Finding, Severity};
use crate::inventory::{CLUSTER_LABEL, GuestSystem, MachineGroup, MachineView, Template};
use crate::model::guest::{GuestNetwork, Problem, ProblemKind};
use crate::model::templates::FailureDomainNics;
use crate::object::{Key, Object};
use crate::providers::cluster_class::member::TopologyEntry;

struct NetworkAuditor<'j, 'a> {
    audit: &'j Audit<'a>,
    /// The apparent problems of Machines that have joined their cluster anyway, by namespace and cluster.
    disproved: HashMap<(&'a str, Option<&'a str>), HashSet<Problem>>,
    /// For each template, the kinds of apparent problem with which its Machines have joined their cluster.
    disproved_kinds: HashSet<(&'a Key, ProblemKind)>,
    /// The problems that have been reported for each template.
    reported: HashSet<(Key, Problem)>,
}

pub(super) fn findings<'a>(audit: &Audit<'a>) -> Vec<Finding> {
    let mut judge = NetworkAuditor {
        audit,
        disproved: HashMap::new(),
        disproved_kinds: HashSet::new(),
        reported: HashSet::new(),
    };
    let views = audit.fleet.views().filter(|view| audit.scope.has_namespace(&view.key().namespace));
    let (joined, others): (Vec<_>, Vec<_>) = views.partition(|view| view.has_joined());

    let mut found = Vec::from_iter(joined.into_iter().flat_map(|view| judge.of_machine(view)));
    found.extend(judge.of_groups());
    for member in audit.inventory.clusters_in(audit.scope).flat_map(TopologyEntry::all) {
        found.extend(judge.of_member(&member).into_iter().flatten());
    }
    found.extend(judge.of_unused_templates());
    found.extend(others.into_iter().flat_map(|view| judge.of_machine(view)));
    found
}

/// Whether a Node that has joined proves that the problem is not real, whatever the objects say.
fn is_disproved_by_joining(kind: ProblemKind) -> bool {
    !matches!(kind, ProblemKind::TiedDefaultRoutes | ProblemKind::DeadRoute | ProblemKind::NoNameServer)
}

/// The template that has a machine's networks.
fn template_of<'a>(view: &MachineView<'a>) -> Option<&'a Key> {
    view.metal_machine
        .as_ref()
        .map_or(view.infra.template.as_ref(), |metal_machine| metal_machine.template_key)
}

impl<'a> NetworkAuditor<'_, 'a> {
    fn of_machine(&mut self, view: &'a MachineView<'a>) -> Vec<Finding> {
        let Some(guest) = GuestNetwork::of_machine(self.audit.fleet, view) else { return Vec::new() };
        let cluster = (view.key().namespace.as_str(), view.cluster_name());
        let mut problems = guest.problems();
        if view.is_configured() {
            // A running Machine's name servers cannot be changed, and the template's warning covers all its
            // Machines.
            problems.retain(|problem| problem.kind != ProblemKind::NoNameServer);
        }
        if view.has_joined() {
            for problem in problems.extract_if(.., |problem| is_disproved_by_joining(problem.kind)) {
                self.disproved_kinds.extend(template_of(view).map(|template| (template, problem.kind)));
                self.disproved.entry(cluster).or_default().insert(problem);
            }
        } else {
            let is_of_template = |problem: &Problem| {
                matches!(problem.kind, ProblemKind::NoRouteToEndpoint | ProblemKind::NoNameServer)
                    && template_of(view)
                        .is_some_and(|key| self.reported.contains(&(key.clone(), problem.clone())))
            };
            problems.retain(|problem| !self.is_disproved(cluster, problem) && !is_of_template(problem));
        }
        if problems.is_empty() || view.is_deleting() || !view.is_in(self.audit.scope) {
            return Vec::new();
        }
        let who = format!("Machine {}", view.machine_or_infra().key.path());
        let of_problem = |problem: &Problem| {
            let finding = finding(view.key(), &who, &guest, problem);
            let nic = finding.nic;
            let is_too_late = view.is_configured() && finding.severity == Severity::Error;
            let advice = is_too_late.then(|| {
                "The guest OS has already received this configuration. After you fix the cause, delete the \
                 Machine to replace it."
                    .into()
            });
            finding.machine(view, nic).hints(advice)
        };
        problems.iter().map(of_problem).collect()
    }

    fn is_disproved(&self, cluster: (&str, Option<&str>), problem: &Problem) -> bool {
        // The map's keys have a longer lifetime than the names that are looked up, so this shortens it.
        let disproved: &HashMap<(&str, Option<&str>), _> = &self.disproved;
        disproved.get(&cluster).is_some_and(|problems| problems.contains(problem))
    }

    fn of_groups(&mut self) -> Vec<Finding> {
        let Audit { inventory, scope, .. } = *self.audit;
        let mut found = Vec::new();
        for group in inventory.groups.iter().filter(|group| !group.object.is_deleting()) {
            let Some(template) = group.template.as_ref().and_then(|key| inventory.templates.get(key)) else {
                continue;
            };
            let object = inventory.data_template_of(group).map_or(&template.object, |data| &data.object);
            if [&group.object, object].iter().any(|object| scope.admits(object, group.cluster.as_deref())) {
                found.extend(self.of_template(&object.key, template, group));
            }
        }
        found
    }

    /// The findings for an entry of a Cluster's topology, from the template that its class's patches produce.
    fn of_member(&mut self, member: &TopologyEntry<'a>) -> Option<Vec<Finding>> {
        let inventory = self.audit.inventory;
        let (class_template, rendered) = templates::foreseen(self.audit, member)?;
        let template = rendered.templates.iter().next()?;
        let data_template = |template: &Template| template.placement.as_ref()?.data_template.clone();
        let generated = member.generated(inventory);
        // The generated MachineDeployment or control plane has the same findings, until the topology changes.
        let present = generated.and_then(|group| inventory.templates.get(group.template.as_ref()?));
        if present.is_some_and(|it| it.nics == template.nics && data_template(it) == data_template(template))
        {
            return None;
        }
        let future = member.foreseen();
        let group = generated.or(future.groups.iter().next())?;
        let key = data_template(template).unwrap_or_else(|| class_template.clone());
        // Topology entries share their class's template, but each has its own variables and so its own
        // problems.
        self.reported.retain(|(template, _)| *template != key);
        let found = self.of_template(&key, template, group);
        Some(found.into_iter().map(|finding| finding.affecting([&member.key()])).collect())
    }

    /// The findings for a machine template, reported on the object `key`.
    fn of_template(&mut self, key: &Key, template: &Template, group: &MachineGroup) -> Vec<Finding> {
        let cluster = (group.object.namespace(), group.cluster.as_deref());
        let inventory = self.audit.inventory;
        let sites = FailureDomainNics::all(self.audit.fleet, group);
        let of_site = |site: &FailureDomainNics| {
            GuestNetwork::of_template_by_range(inventory, template, group, &site.overrides)
        };
        let guests = Vec::from_iter(sites.iter().flat_map(of_site));
        let problems = Vec::from_iter(guests.iter().map(GuestNetwork::problems));
        let mut found = Vec::new();
        for (guest, own_problems) in guests.iter().zip(&problems) {
            for problem in own_problems {
                let which = if problems.iter().all(|others| others.contains(problem)) { "each" } else { "a" };
                let who = format!("{which} Machine created from {key}");
                let disproved_kinds: &HashSet<(&Key, _)> = &self.disproved_kinds;
                let is_disproved =
                    self.is_disproved(cluster, problem) || disproved_kinds.contains(&(key, problem.kind));
                if !is_disproved && self.reported.insert((key.clone(), problem.clone())) {
                    found.push(finding(key, &who, guest, problem).cluster(group.cluster.as_deref()));
                }
            }
        }
        found
    }

    /// The findings for templates in files that nothing uses. If the files have a MachineDeployment or a
    /// class, an unused template is an old one that a copy has replaced, and is skipped.
    fn of_unused_templates(&self) -> Vec<Finding> {
        let Audit { inventory, scope, fleet, .. } = *self.audit;
        if inventory.groups.iter().any(|group| group.object.is_from_file()) || !inventory.classes.is_empty() {
            return Vec::new();
        }
        let of_groups = inventory.groups.iter().flat_map(|group| {
            group.template.iter().chain(inventory.data_template_of(group).map(|data| &data.object.key))
        });
        let of_servers = fleet.views().filter_map(|view| view.metal_machine.as_ref()?.template_key);
        let used = HashSet::<_>::from_iter(of_groups.chain(of_servers));
        let is_lone = |object: &Object| {
            object.is_from_file()
                && !used.contains(&object.key)
                && scope.admits(object, object.label(CLUSTER_LABEL))
        };
        let mut guests = Vec::new();
        for template in inventory.templates.iter().filter(|it| is_lone(&it.object) && it.placement.is_none())
        {
            guests.push((&template.object.key, GuestNetwork::of_template(inventory, template, None, &[])));
        }
        for template in inventory.data_templates.iter().filter(|template| is_lone(&template.object)) {
            guests.push((&template.object.key, GuestNetwork::of_data_template(inventory, template)));
        }
        let mut found = Vec::new();
        for (key, guest) in guests {
            let Some(guest) = guest else { continue };
            let who = format!("each Machine created from {key}");
            found.extend(guest.problems().iter().map(|problem| finding(key, &who, &guest, problem)));
        }
        found
    }
}

fn finding(key: &Key, who: &str, guest: &GuestNetwork, problem: &Problem) -> Finding {
    let code = match problem.kind {
        ProblemKind::Invalid | ProblemKind::NoAddress => Code::NetworkInvalid,
        ProblemKind::NoRouteToEndpoint => Code::NoRouteToEndpoint,
        ProblemKind::TiedDefaultRoutes | ProblemKind::DefaultRouteTaken => Code::MultipleDefaultRoutes,
        ProblemKind::DeadRoute => Code::GatewayOutsideSubnet,
        ProblemKind::IgnoredSetting => Code::SettingIgnored,
        ProblemKind::NoNameServer => Code::NoNameServer,
    };
    // No guest boots while a NIC has no IP configuration. The change that lets the guest boot makes this an
    // error.
    let is_certain = guest.system == GuestSystem::Netplan && !guest.is_waiting();
    let severity =
        if problem.kind == ProblemKind::Invalid && is_certain { Severity::Error } else { Severity::Warning };
    let link = problem.link.and_then(|position| guest.links.get(position));
    let is_assumed = problem.kind == ProblemKind::Invalid && guest.system == GuestSystem::Unknown;
    let caveat = is_assumed
        .then(|| "This applies only if the guest OS uses cloud-init and netplan, which is not known.".into());
    Finding {
        nic: link.and_then(|link| link.nic),
        link: link.filter(|link| link.nic.is_none()).map(|link| link.name.clone()),
        address: problem.address,
        may_be_intended: problem.kind == ProblemKind::DefaultRouteTaken,
        ..Finding::new(code, key, problem.message(who))
            .severity(severity)
            .hint(problem.advice.as_str())
            .hints(caveat)
    }
}
