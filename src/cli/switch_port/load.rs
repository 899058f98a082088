//! Reads what `switch-port` needs, which does not include Cluster API.

use std::collections::BTreeSet;

use crate::advice::{Result, unusable};
use crate::cli::session::Session;
use crate::inventory::Inventory;
use crate::inventory::switching::{Api, Reconciler};
use crate::load::Access;
use crate::object::Key;
use crate::plan::ports::serves;
use crate::providers::{Topic, switching};
use crate::store::unless_forbidden;

/// Every namespace is read, because switches are shared: their ports may be claimed from anywhere.
pub async fn fabric(session: &Session<'_>, access: Access, api: Option<Api>) -> Result<Inventory> {
    session.ui.begin("Reading the cluster", 1);
    let mut loader = session.loader(access)?;
    loader.inventory.switching.reconciler = reconciler(session).await?;
    require(&loader.inventory, api)?;
    // A tenant may be allowed its own Namespace but no list of them, which is no gap.
    let readers = loader.readers(&[Topic::Hosts, Topic::Switching]).into_iter();
    let (namespaces, readers): (Vec<_>, Vec<_>) = readers.partition(|it| it.kind == switching::NAMESPACE);
    loader.add_lists(readers.into_iter().map(|reader| (reader, None))).await?;

    let hosts = loader.inventory.switching.hosts.iter();
    let consumers: BTreeSet<_> =
        hosts.filter_map(|host| Some(host.consumer.as_ref()?.kind.clone())).collect();
    let mut readers = loader.readers(&[Topic::InfraMachines]);
    readers.retain(|reader| consumers.contains(&reader.kind));
    if !readers.is_empty() {
        readers.extend(loader.readers(&[Topic::Machines]));
    }
    loader.add_lists(readers.into_iter().map(|reader| (reader, None))).await?;

    loader.add_lists(namespaces.into_iter().map(|reader| (reader, None))).await?;
    loader.look_for_namespace(session.scope.namespace.as_deref()).await?;
    let mut inventory = loader.inventory;
    if inventory.coverage.gap(&switching::NAMESPACE).is_some_and(|gap| gap.is_forbidden) {
        inventory.coverage.gaps.retain(|gap| gap.kind != switching::NAMESPACE);
        add_tenant(session, &mut inventory, &session.home).await?;
    }
    session.ui.end();
    Ok(inventory)
}

/// Reads one Namespace by name, unless it is known or that too is forbidden.
pub async fn add_tenant(session: &Session<'_>, inventory: &mut Inventory, name: &str) -> Result<()> {
    let key = Key::new(switching::NAMESPACE, "", name);
    let Some(api) = session.api.as_ref().filter(|_| inventory.switching.tenants.get(&key).is_none()) else {
        return Ok(());
    };
    let document = unless_forbidden(api.get(&key).await)?.flatten();
    crate::load::add_document(&key, document.as_ref(), inventory);
    Ok(())
}

async fn reconciler(session: &Session<'_>) -> Result<Reconciler> {
    let Some(api) = &session.api else { return Ok(Reconciler::Unknown) };
    if !api.catalog.may_serve(&switching::HOST) {
        return Ok(Reconciler::Absent);
    }
    let (kind, name) = switching::HOST_DEFINITION;
    let definition = unless_forbidden(api.get(&Key::new(kind, "", name)).await)
        .map_err(|error| unusable!("cannot read the schema of hosts: {error}"))?;
    Ok(definition.flatten().as_ref().map_or(Reconciler::Unknown, switching::reconciler))
}

fn require(inventory: &Inventory, api: Option<Api>) -> Result<()> {
    let mut wanted =
        [Api::Bmo, Api::NetworkOperator].into_iter().filter(|it| api.is_none_or(|api| api == *it));
    if wanted.any(|api| serves(inventory, api))
        || inventory.coverage.undiscovered.contains(switching::HOST.group())
    {
        return Ok(());
    }
    let message = api.map_or("no switch-port API".into(), |api| format!("no switch-port API of {api}"));
    Err(unusable!("this cluster has {message}")
        .hint("baremetal-operator has HostNetworkAttachment from v0.14, and applies it from v0.15 with the IronicNetworking feature gate")
        .hint("the Metal3 network-operator prototype has SwitchPort, in its last revision (January 2022)"))
}
