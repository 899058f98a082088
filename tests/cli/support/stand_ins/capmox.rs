//! A stand-in for the Proxmox provider's controllers, in v1alpha2, for the cluster `pve`.

use super::*;

impl Site {
    /// Passes the cluster's ranges on to its pool, claims machines' addresses and provisions them.
    pub fn capmox_stand_in(&self) -> StandIn {
        StandIn::start(self, |site| {
            let ranges = &site.get("ProxmoxCluster", "pve")["spec"]["ipv4Config"]["addresses"];
            let pool = site.get("InClusterIPPool", "pve-v4-icip");
            tolerate_races(update(site, &pool, json!({"spec": {"addresses": ranges}})).map(drop));
            for machine in
                site.list("ProxmoxMachine").iter().filter(|it| it["status"]["ipAddresses"].is_null())
            {
                tolerate_races(reconcile(site, machine, &pool));
            }
        })
    }
}

fn reconcile(site: &Site, machine: &Value, generated: &Value) -> Step {
    let mut taken = Vec::new();
    let mut is_complete = true;
    for nic in items(&machine["spec"]["network"]["networkDevices"]) {
        let first = (nic["defaultIPv4"] == true).then(|| pool_ref(generated));
        let mut addresses = Vec::new();
        for (number, reference) in first.iter().chain(items(&nic["ipPoolRef"])).enumerate() {
            let Some(pool) = site.find(text(&reference["kind"]), text(&reference["name"])) else {
                return Ok(());
            };
            let name = format!("{}-{}-{number:02}-inet", name(machine), text(&nic["name"]));
            let wanted = site.claim(&name, &pool).in_cluster("pve").controller(machine).object;
            let claim = site.find("IPAddressClaim", &name).map_or_else(|| site.try_create(wanted), Ok)?;
            let is_its = is_owned_by(&claim, machine) && claim["spec"]["poolRef"] == *reference;
            let address = site.claimed_ip(&name).filter(|_| is_its);
            is_complete &= address.is_some();
            addresses.extend(address);
        }
        taken.push(json!({"net": nic["name"], "ipv4": addresses}));
    }
    let status = json!({"ipAddresses": taken, "conditions": null, "initialization": {"provisioned": true}});
    if is_complete { update_status(site, machine, status) } else { Ok(()) }
}
