//! Finds the objects that a user names.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::advice::{Failure, Result, refusal, unusable, words};
use crate::inventory::switching::{BareMetalHost, SwitchPort, Tenant};
use crate::inventory::{
    Claim, Cluster, ClusterClass, DataTemplate, Fleet, Inventory, Item, MachineGroup, MachineView, Pool,
    Template,
};
use crate::object::{Key, Kind, Name, Object, Scope};
use crate::providers::{self, KindGroup, capi, is_of};

pub trait Named: Item {
    /// What messages call such an object, and the kinds that it can have.
    const NOUN: (&str, &[KindGroup]);
}

macro_rules! named {
    ($($type:ty: $noun:literal in $($kind_group:ident)|+),*) => {
        $(impl Named for $type { const NOUN: (&str, &[KindGroup]) = ($noun, &[$(KindGroup::$kind_group),+]); })*
    };
}
named!(
    Claim: "IPAddressClaim or IPClaim" in Claims,
    Cluster: "Cluster" in Clusters,
    MachineGroup: "MachineDeployment or control plane" in Deployments | ControlPlanes,
    BareMetalHost: "BareMetalHost" in Hosts,
    Pool: "pool" in Pools,
    SwitchPort: "switch port" in Switching | SharedSwitches,
    Template: "machine template" in Templates,
    DataTemplate: "data template" in DataTemplates,
    ClusterClass: "ClusterClass" in Classes,
    Tenant: "namespace" in Namespaces
);

/// The one object of a name, or a refusal that says what else there is.
pub fn one<'a, T: Named>(inventory: &'a Inventory, scope: &Scope, name: &Name) -> Result<&'a T> {
    let name = &with_full_kind(name);
    let all: Vec<_> = T::all(inventory).iter().collect();
    let found =
        all.iter().copied().filter(|item| name.matches(&item.object().key) && scope.reaches(item.object()));
    match found.collect::<Vec<_>>()[..] {
        [] => Err(not_found(inventory, scope, T::NOUN, name, all.iter().map(|item| item.object()).collect())),
        [item] => Ok(item),
        ref several => Err(ambiguous(name, several.iter().map(|item| &item.object().key))),
    }
}

/// The name, with a short kind such as `md` replaced by the full kind.
pub fn with_full_kind(name: &Name) -> Name {
    let short = name.kind.as_ref().map(|kind| kind.to_lowercase());
    let meant = providers::named_readers().find(|it| short.is_some() && it.short_name == short.as_deref());
    Name { kind: meant.map(|it| it.kind.qualified()).or(name.kind.clone()), ..name.clone() }
}

/// Finds a MachineDeployment or control plane by its own name, or else by its name in its Cluster's topology.
pub fn group<'a>(inventory: &'a Inventory, scope: &Scope, name: &Name) -> Result<&'a MachineGroup> {
    one(inventory, scope, name).or_else(|failure| {
        let name = with_full_kind(name);
        let is_meant = |group: &&MachineGroup| {
            // A topology's control plane is named after its Cluster.
            let is_managed_plane = group.is_class_managed && group.control_plane.is_some();
            let of_plane = if is_managed_plane { group.cluster.as_deref() } else { None };
            group.object.label(capi::TOPOLOGY_NAME_LABEL).or(of_plane) == Some(&name.name)
                && name.has_kind(&group.object.key.kind)
                && scope.reaches(&group.object)
                && scope.has_cluster(group.cluster.as_deref())
        };
        match Vec::from_iter(inventory.groups.iter().filter(is_meant))[..] {
            [] => Err(failure),
            [group] => Ok(group),
            ref several => {
                Err(in_several_clusters(&name, several.iter().filter_map(|it| it.cluster.as_ref())))
            }
        }
    })
}

pub fn in_several_clusters(name: &Name, clusters: impl IntoIterator<Item: Display>) -> Failure {
    unusable!(
        "several Clusters have a MachineDeployment or control plane named {}: {}",
        name.name,
        words::some_of(clusters, 6)
    )
    .hint("Choose one of the Clusters with -c.")
}

/// The object that another refers to.
pub fn referred<'a, T: Named>(inventory: &'a Inventory, key: &Key) -> Result<&'a T> {
    one(
        inventory,
        &Scope::of(&key.namespace),
        &Name { kind: Some(key.kind.qualified()), name: key.name.clone() },
    )
}

fn ambiguous<'a>(name: &Name, keys: impl Iterator<Item = &'a Key>) -> Failure {
    unusable!("{name} is ambiguous, because it matches {}", words::some_of(keys, 6))
        .hint("Write the name as KIND/NAME, or select a namespace with -n.")
}

fn not_found(
    inventory: &Inventory,
    scope: &Scope,
    (noun, kind_groups): (&str, &[KindGroup]),
    name: &Name,
    all: Vec<&Object>,
) -> Failure {
    let is_of_group = |kind: &Kind| name.has_kind(kind) && is_of(kind, kind_groups);
    let is_meant =
        |key: &Key| name.matches(key) && scope.has_namespace(&key.namespace) && is_of_group(&key.kind);
    if let Some((key, malformed)) = inventory.malformed.iter().find(|(key, _)| is_meant(key)) {
        if malformed.may_be_valid {
            return refusal!("{key} cannot be read: {}", malformed.problem).hint(
                "If the object has variables, substitute them first. If its API version is new, upgrade \
                 the plugin.",
            );
        }
        return refusal!("{key} is malformed: {}", malformed.problem)
            .hint("Correct the object, and run the command again.");
    }
    if let Some(namespace) =
        inventory.coverage.missing_namespace.as_ref().filter(|it| Some(*it) == scope.namespace.as_ref())
    {
        return refusal!("there is no {noun} {name}, because namespace {namespace} does not exist")
            .hint("Select another namespace with -n.");
    }
    let (near, far): (Vec<_>, Vec<_>) = all.into_iter().partition(|object| scope.reaches(object));
    let is_cluster_scoped = !near.is_empty() && near.iter().all(|object| object.namespace().is_empty());
    let place = match (Scope { cluster: None, selector: None, ..scope.clone() }) {
        Scope { namespace: None, files_only: false, .. } if is_cluster_scoped => String::new(),
        scope => format!(" {}", scope.place()),
    };
    // If only the kind is wrong, the name alone would repeat what the user typed.
    let guess = match near.iter().find(|object| object.name() == name.name) {
        Some(object) => format!("; did you mean {}?", object.key.kind_and_name()),
        None => words::did_you_mean(&name.name, near.iter().map(|object| object.name())),
    };
    let mut failure = refusal!("there is no {noun} {name}{place}{guess}");
    let namesakes = far.iter().filter(|it| it.name() == name.name && !scope.has_namespace(it.namespace()));
    let elsewhere: BTreeSet<_> = namesakes.map(|object| object.namespace()).collect();
    if !elsewhere.is_empty() {
        failure = failure.hint(format!(
            "The name {} exists in namespace {}. Select the namespace with -n.",
            name.name,
            words::some_of(elsewhere, 3)
        ));
    }
    let mut gaps = inventory.coverage.gaps.iter().filter(|gap| is_of_group(&gap.kind));
    if let Some(gap) = gaps.find(|gap| gap.read_only_in.is_none() || gap.read_only_in != scope.namespace) {
        let hints = failure.hints;
        failure = refusal!("cannot find {noun} {name}{place}{guess}: {}", gap.reason);
        failure.hints = hints;
        failure.hints.extend(gap.is_forbidden.then(|| {
            "Ask an administrator for the role netplan-viewer, which grants this permission.".into()
        }));
    }
    if !failure.hints.is_empty() || !guess.is_empty() {
        return failure;
    }
    if near.is_empty() {
        return failure.hint(format!(
            "No {noun} was found at all. Check -n and --context, or if you work on files, add the file that \
             defines {} with -f.",
            name.name
        ));
    }
    let names: BTreeSet<_> = near.iter().map(|object| object.name()).collect();
    failure.hint(format!("Choose an existing {noun}: {}.", words::some_of(names, 8)))
}

/// Finds a machine by the name of its Machine, or else by the name of its infrastructure machine.
pub fn machine<'f, 'a>(fleet: &'f Fleet<'a>, scope: &Scope, name: &Name) -> Result<&'f MachineView<'a>> {
    let inventory = fleet.inventory;
    let in_scope =
        |view: &&MachineView| scope.reaches(&view.infra.object) && scope.has_cluster(view.cluster_name());
    let mut found: Vec<_> = fleet
        .named(&name.name)
        .filter(|view| name.matches(&view.machine_or_infra().key))
        .filter(in_scope)
        .collect();
    if found.is_empty() {
        found.extend(fleet.named(&name.name).filter(|view| name.matches(view.key())).filter(in_scope));
    }
    match found[..] {
        [view] => return Ok(view),
        [] => {}
        _ => return Err(ambiguous(name, found.iter().map(|view| &view.machine_or_infra().key))),
    }
    let core = inventory.machines.iter().find(|it| name.matches(&it.object.key) && scope.reaches(&it.object));
    let absent = |noun: &str, name: &Name, all| {
        not_found(inventory, scope, (noun, &[KindGroup::InfraMachines]), name, all)
    };
    match core.and_then(|machine| Some((machine, machine.infrastructure.as_ref()?))) {
        Some((machine, _)) if !scope.has_cluster(Some(&machine.cluster)) => Err(refusal!(
            "{} belongs to Cluster {}, not to the Cluster given with -c",
            machine.object.key,
            machine.cluster
        )
        .hint("Run the command again without -c.")),
        Some((machine, infra)) if !providers::understands(&infra.kind) => Err(refusal!(
            "{} is backed by the kind {}, whose NICs this plugin does not manage",
            machine.object.key,
            infra.kind
        )
        .hint("Change the NICs in its machine template by hand instead.")),
        Some((_, infra)) => Err(absent(infra.kind.name(), &Name::bare(&infra.name), Vec::new())),
        None => Err(absent("Machine", name, fleet.views().map(MachineView::machine_or_infra).collect())),
    }
}

/// A pool that claims in the namespace can get addresses from. The live object is preferred to a manifest.
pub fn pool<'a>(inventory: &'a Inventory, namespace: &str, name: &Name) -> Result<&'a Pool> {
    let pool = one::<Pool>(inventory, &Scope::of(namespace), name)?;
    check_gives_addresses(pool)?;
    Ok(inventory.pools.get_live(pool.key()).unwrap_or(pool))
}

pub fn pools<'a>(inventory: &'a Inventory, namespace: &str, names: &[Name]) -> Result<Vec<&'a Pool>> {
    names.iter().map(|name| pool(inventory, namespace, name)).collect()
}

pub fn check_gives_addresses(pool: &Pool) -> Result<()> {
    let refusal = || refusal!("{} assigns whole prefixes, not single addresses", pool.key());
    if pool.delegates {
        Err(refusal().hint("Choose another pool. The `pools` command lists them."))
    } else {
        Ok(())
    }
}
