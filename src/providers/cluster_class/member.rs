//! An entry of a Cluster's topology: a MachineDeployment or the control plane.

use std::rc::Rc;

use serde_json::{Value, json};

use crate::inventory::{Cluster, Inventory, MachineGroup};
use crate::object::{Key, json};
use crate::providers::{capi, decode};

const WORKERS: &str = "/spec/topology/workers/machineDeployments";

#[derive(Clone)]
pub struct TopologyEntry<'a> {
    pub cluster: &'a Cluster,
    /// The MachineDeployment's name in the topology. Absent for the control plane.
    pub name: Option<String>,
    pub place: TopologyPointer,
    document: Rc<Value>,
}

/// The JSON Pointer to a topology entry in its Cluster.
#[derive(Clone)]
pub struct TopologyPointer(String);

impl<'a> TopologyEntry<'a> {
    /// The entries of a Cluster's topology. Empty for a Cluster that has no class, or was not read in full.
    pub fn all(cluster: &'a Cluster) -> Vec<Self> {
        let document = cluster.class.as_ref().and_then(|_| cluster.object.document().ok());
        let Some(document) = document.map(Rc::new) else { return Vec::new() };
        let workers = json::items(&document, WORKERS).iter().enumerate().filter_map(|(index, entry)| {
            Some((Some(json::text(entry, "/name")?.to_owned()), format!("{WORKERS}/{index}")))
        });
        let places = [(None, "/spec/topology/controlPlane".to_owned())].into_iter().chain(workers);
        places
            .map(|(name, it)| Self { cluster, name, place: TopologyPointer(it), document: document.clone() })
            .collect()
    }

    fn field(&self, pointer: &str) -> Option<&Value> {
        self.document.pointer(&self.place.0)?.pointer(pointer)
    }

    /// The MachineDeployment's worker class. Absent for the control plane.
    pub fn worker_class(&self) -> Option<&str> {
        self.name.as_ref().map(|_| self.field("/class").and_then(Value::as_str).unwrap_or_default())
    }

    /// The entry's Kubernetes version, or else the Cluster's.
    pub fn version(&self) -> Option<&str> {
        let own = self.field("/version").and_then(Value::as_str);
        own.or_else(|| json::text(&self.document, "/spec/topology/version"))
    }

    /// The entry's override of a variable, or else the Cluster's value.
    pub fn variable(&self, name: &str) -> Option<&Value> {
        let lists = [self.field("/variables/overrides"), self.document.pointer("/spec/topology/variables")];
        let mut all = lists.into_iter().flatten().filter_map(Value::as_array).flatten();
        all.find(|item| json::text(item, "/name") == Some(name))?.get("value")
    }

    /// The argument that names the entry for `template`, together with `-c`.
    pub fn argument(&self) -> String {
        self.name.as_ref().map_or(format!("kcp/{}", self.cluster.object.name()), |name| format!("md/{name}"))
    }

    /// The MachineDeployment or control plane that Cluster API has generated from the entry.
    pub fn generated<'i>(&self, inventory: &'i Inventory) -> Option<&'i MachineGroup> {
        let key = &self.cluster.object.key;
        let Some(name) = &self.name else {
            return inventory.groups.get(inventory.clusters.get_live(key)?.control_plane.as_ref()?);
        };
        inventory.groups.in_namespace(&key.namespace).find(|group| {
            group.cluster.as_ref() == Some(&key.name)
                && group.object.label(capi::TOPOLOGY_NAME_LABEL) == Some(name)
        })
    }

    /// A key that identifies the entry. No real object can have this name.
    pub fn key(&self) -> Key {
        let cluster = &self.cluster.object.key;
        cluster.sibling(capi::MACHINE_DEPLOYMENT, format!("{}:{}", cluster.name, self.argument()))
    }

    /// An inventory with only the object that Cluster API will generate from the entry, as far as the
    /// topology determines it.
    pub fn foreseen(&self) -> Inventory {
        let Key { namespace, name: cluster, .. } = &self.cluster.object.key;
        let mut spec = self.field("").cloned().unwrap_or_default();
        json::set(&mut spec, &["clusterName"], cluster.as_str());
        json::set(&mut spec, &["template", "spec", "failureDomain"], self.field("/failureDomain").cloned());
        let key = self.key();
        decode::single(
            &key,
            Some(&json!({"metadata": {"name": key.name, "namespace": namespace}, "spec": spec})),
        )
    }
}

impl std::fmt::Display for TopologyEntry<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.name {
            Some(name) => write!(f, "MachineDeployment {name} of {}", self.cluster.object.key),
            None => write!(f, "the control plane of {}", self.cluster.object.key),
        }
    }
}

impl TopologyPointer {
    fn entry<'v>(&self, cluster: &'v mut Value) -> Option<&'v mut Value> {
        if cluster.pointer(&self.0).is_none() && !self.0.starts_with(WORKERS) {
            json::set(cluster, &["spec", "topology", "controlPlane"], json!({}));
        }
        cluster.pointer_mut(&self.0)
    }

    /// An override replaces the variable's whole value.
    pub fn set_override(&self, cluster: &mut Value, name: &str, value: &Value) {
        let Some(entry) = self.entry(cluster) else { return };
        let mut overrides = json::items(entry, "/variables/overrides").to_vec();
        match overrides.iter_mut().find(|item| json::text(item, "/name") == Some(name)) {
            Some(item) => json::set(item, &["value"], value.clone()),
            None => overrides.push(json!({"name": name, "value": value})),
        }
        json::set(entry, &["variables", "overrides"], overrides);
    }

    pub fn set_worker_class(&self, cluster: &mut Value, name: &str) {
        self.entry(cluster).into_iter().for_each(|entry| json::set(entry, &["class"], name));
    }
}

pub fn set_class(cluster: &mut Value, name: &str) {
    match cluster.pointer_mut("/spec/topology/classRef") {
        Some(reference) => json::set(reference, &["name"], name),
        None => json::set(cluster, &["spec", "topology", "class"], name),
    }
}
