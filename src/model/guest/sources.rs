//! Gathers the objects that a guest's network comes from, and has their provider render them.

use std::cell::Cell;

use super::{ClusterEndpoint, GuestNetwork, system};
use crate::inventory::{
    CLUSTER_LABEL, Cluster, ClusterContext, DataTemplate, Fleet, GuestSystem, Inventory, MachineGroup,
    MachineView, Nic, NicOverride, Placement, PoolAllocation, Rendering, Template,
};
use crate::model::templates;
use crate::object::Key;
use crate::providers;

/// Each constructor returns `None` if the guest's network is not known, as with an unsupported provider.
impl GuestNetwork {
    pub fn of_machine(fleet: &Fleet, view: &MachineView) -> Option<Self> {
        Self::with_nics(fleet, view, &view.nics)
    }

    /// The network of a machine if it had these NICs.
    pub fn with_nics(fleet: &Fleet, view: &MachineView, nics: &[Nic]) -> Option<Self> {
        let inventory = fleet.inventory;
        let metal_machine = view.metal_machine.as_deref();
        let slots = fleet.slots(view);
        let allotment = |nic: Option<usize>, pool: &Key| {
            let claim = match metal_machine {
                Some(metal_machine) => {
                    metal_machine.use_of_pool(pool).and_then(|pool_use| inventory.claims.get(&pool_use.claim))
                }
                None => {
                    slots.iter().find(|it| Some(it.nic) == nic && it.pool == *pool).and_then(|it| it.claim)
                }
            };
            let claim = claim.filter(|claim| claim.pool.name == pool.name);
            let ip_address = claim
                .and_then(|claim| fleet.bound_ip_address(claim))
                .filter(|it| it.object.variables.is_empty());
            let Some(mut assignment) = ip_address.and_then(|ip_address| ip_address.assignment()) else {
                return expected(inventory, pool);
            };
            // An IPAddress has the name servers that its pool has for it.
            let of_pool = inventory.pool(pool).and_then(|pool| pool.assignment(assignment.address()));
            assignment.nameservers = of_pool.map(|of_pool| of_pool.nameservers).unwrap_or_default();
            Some(PoolAllocation::given(pool, assignment))
        };
        let is_unread = |name| inventory.overrides_in(name, &view.key().namespace).is_none();
        let render = |system| {
            let rendering = Rendering {
                setting: view.setting(inventory),
                nics,
                rules: view.infra.rules.as_deref(),
                has_unread_overrides: view.failure_domain().is_some_and(is_unread),
                data_template: metal_machine
                    .filter(|it| !it.own.placement.has_own_networks)
                    .and_then(|it| it.template),
                metal_machine,
                is_netplan: system == GuestSystem::Netplan,
                allotment: &allotment,
            };
            let config = providers::render(&view.key().kind, &rendering)?;
            Some(Self::new(config, system, endpoint(inventory, view.cluster)))
        };
        let guest = render(system::of_machine(inventory, view))?;
        // A Node that has joined shows that something other than netplan has configured it.
        if guest.is_rejected() && view.has_joined() { render(GuestSystem::Unknown) } else { Some(guest) }
    }

    /// The network of each machine that is made from a template. `group` is the MachineDeployment or control
    /// plane that uses the template, and `overrides` are those of the machine's failure domain.
    pub fn of_template(
        inventory: &Inventory,
        template: &Template,
        group: Option<&MachineGroup>,
        overrides: &[NicOverride],
    ) -> Option<Self> {
        Self::of_template_given(inventory, template, group, overrides, &|_, pool| expected(inventory, pool))
    }

    /// Like [`Self::of_template`], once for each range of a pool whose ranges differ in their subnet, gateway
    /// or name servers.
    pub fn of_template_by_range(
        inventory: &Inventory,
        template: &Template,
        group: &MachineGroup,
        overrides: &[NicOverride],
    ) -> Vec<Self> {
        // Only rendering tells which pools are used, and so how many ranges there are.
        let most_ranges = Cell::new(1);
        let of_range = |position: usize| {
            let allotment = |_, pool: &Key| {
                let ranges = PoolAllocation::of_each_range(inventory.pool(pool)?);
                most_ranges.set(most_ranges.get().max(ranges.len()));
                ranges.get(position).or(ranges.last()).cloned()
            };
            Self::of_template_given(inventory, template, Some(group), overrides, &allotment)
        };
        (0..).take_while(|position| *position < most_ranges.get()).map_while(of_range).collect()
    }

    fn of_template_given(
        inventory: &Inventory,
        template: &Template,
        group: Option<&MachineGroup>,
        overrides: &[NicOverride],
        allotment: &dyn Fn(Option<usize>, &Key) -> Option<PoolAllocation>,
    ) -> Option<Self> {
        let object = group.map_or(&template.object, |group| &group.object);
        let cluster_name = group.map_or(object.label(CLUSTER_LABEL), |group| group.cluster.as_deref());
        let cluster = cluster_name.and_then(|name| inventory.cluster(object.namespace(), name));
        let system = match group {
            Some(group) => system::of_group(inventory, group, cluster),
            None => system::of_cluster(inventory, cluster),
        };
        let setting = ClusterContext::of(inventory, object.namespace(), cluster_name);
        let failure_domain = group.and_then(|group| group.failure_domain.as_deref());
        let rendering = Rendering {
            setting,
            nics: &templates::effective(&template.nics_in(&setting), overrides),
            rules: template.rules.as_deref(),
            has_unread_overrides: failure_domain
                .is_some_and(|name| inventory.overrides_in(name, object.namespace()).is_none()),
            data_template: template.placement.as_ref().and_then(|it| data_template(inventory, it)),
            metal_machine: None,
            is_netplan: system == GuestSystem::Netplan,
            allotment,
        };
        let config = providers::render(&template.object.key.kind, &rendering)?;
        Some(Self::new(config, system, endpoint(inventory, cluster)))
    }

    /// The network from a data template that no machine template uses yet.
    pub fn of_data_template(inventory: &Inventory, template: &DataTemplate) -> Option<Self> {
        let object = &template.object;
        let system = system::of_cluster(inventory, inventory.cluster_of(object));
        let rendering = Rendering {
            setting: ClusterContext::of(inventory, object.namespace(), None),
            nics: &[],
            rules: None,
            has_unread_overrides: false,
            data_template: Some(template),
            metal_machine: None,
            is_netplan: system == GuestSystem::Netplan,
            allotment: &|_, pool| expected(inventory, pool),
        };
        Some(Self::new(providers::render(&object.key.kind, &rendering)?, system, None))
    }
}

fn expected(inventory: &Inventory, pool: &Key) -> Option<PoolAllocation> {
    PoolAllocation::expected(inventory.pool(pool)?)
}

fn data_template<'a>(inventory: &'a Inventory, placement: &Placement) -> Option<&'a DataTemplate> {
    if placement.has_own_networks {
        return None;
    }
    inventory.data_templates.get(placement.data_template.as_ref()?)
}

fn endpoint(inventory: &Inventory, cluster: Option<&Cluster>) -> Option<ClusterEndpoint> {
    let cluster = cluster?;
    Some(ClusterEndpoint {
        cluster: cluster.object.key.clone(),
        address: inventory.endpoint_address(cluster)?,
        is_name: cluster.endpoint.as_ref().is_some_and(|endpoint| endpoint.address().is_none()),
    })
}
