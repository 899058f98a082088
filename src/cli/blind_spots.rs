//! Tells the user what a command did not see.

use std::collections::{BTreeMap, BTreeSet};

use super::flags::Files;
use super::session::Session;
use crate::advice::words;
use crate::inventory::{Inventory, Peer};
use crate::manifest::{self, Manifests, Problem};
use crate::object::Kind;
use crate::ui::{DIM, Ui};

impl Session<'_> {
    /// Says why the view is partial, if it is, and whether `-c` names no cluster.
    pub fn warn_of_blind_spots(&self, inventory: &Inventory) {
        self.warn_of_unread(inventory);
        if !inventory.files.conflicts.is_empty() {
            let keys = words::some_of(&inventory.files.conflicts, 3);
            self.ui.warn(format!(
                "The files define {keys} in more than one way, and the last counts. `check` says where."
            ));
        }
    }

    /// The same, less what `check` has findings for.
    pub fn warn_of_unread(&self, inventory: &Inventory) {
        self.warn_of_gaps(inventory);
        self.warn_of_unknown_cluster(inventory);
        let unread =
            inventory.malformed.iter().filter(|(_, it)| it.is_unread && !it.may_be_valid).map(|(key, _)| key);
        if unread.clone().next().is_some() {
            self.ui.warn(format!("Malformed objects were not checked: {}", words::some_of(unread, 3)));
        }
    }

    /// Says what could not be read, in a line for each reason.
    pub fn warn_of_gaps(&self, inventory: &Inventory) {
        if let Some(name) = &inventory.coverage.missing_namespace {
            self.ui.warn(format!("namespace {name} does not exist; name another with -n."));
        }
        if let Some(place) = self.manifests.as_ref().and_then(|it| it.borrow().first_unfilled().cloned()) {
            self.ui.warn(format!("{place}: {}", Problem::Unfilled));
        }
        let (encrypted, unfilled): (Vec<_>, Vec<_>) =
            inventory.unfilled.iter().partition(|key| inventory.files.has_encrypted_values.contains(key));
        if !encrypted.is_empty() {
            let keys = words::some_of(encrypted, 3);
            self.ui.warn(format!(
                "Parts of {keys} are encrypted, and were not checked. `sops -d` decrypts them."
            ));
        }
        if !unfilled.is_empty() {
            let keys = words::some_of(unfilled, 3);
            self.ui.warn(match self.manifests.as_ref().is_some_and(|it| it.borrow().has_patches()) {
                true => format!("Parts of {keys} are patched or still variables, and were not checked."),
                false => format!("Parts of {keys} are still variables, and were not checked. `clusterctl generate` or `flux envsubst` fills them in."),
            });
        }
        if !inventory.files.encrypted.is_empty() {
            let places =
                words::some_of(inventory.files.encrypted.iter().map(|place| format!("({place})")), 3);
            self.ui.warn(format!("Encrypted documents were not checked: {places}. `sops -d` decrypts them."));
        }
        let unknown = inventory.coverage.unknown_versions.iter();
        let versions =
            BTreeSet::from_iter(unknown.map(|(key, version)| format!("{} in {version}", key.kind)));
        if !versions.is_empty() {
            let versions = words::some_of(versions, 3);
            self.ui.warn(format!("This release of the plugin does not know {versions}, so those objects were not checked. Upgrade the plugin."));
        }
        inventory.peers.iter().filter_map(Peer::gap).for_each(|gap| self.ui.warn(gap));
        let passed_over =
            inventory.coverage.passed_over.iter().filter(|it| inventory.coverage.gap(it).is_none());
        if passed_over.clone().next().is_some() {
            let kinds = words::some_of(passed_over.map(Kind::qualified), 3);
            self.ui.warn(format!("Addresses that only {kinds} would show are unknown: you may not read those everywhere. The role netplan-viewer allows it."));
        }
        let mut failed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut forbidden: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for gap in &inventory.coverage.gaps {
            if gap.is_forbidden {
                let resource = self.api.as_ref().and_then(|api| api.catalog.resource(&gap.kind));
                forbidden.entry(&gap.read_only_in).or_default().extend(resource.map(|it| it.qualified()));
            } else {
                failed.entry(&gap.reason).or_default().push(gap.kind.qualified());
            }
        }
        for (reason, kinds) in failed {
            let verb = if kinds.len() == 1 { "was" } else { "were" };
            self.ui.warn(format!("{} {verb} not checked: {reason}", words::some_of(kinds, 3)));
        }
        for (namespace, resources) in forbidden {
            let resources = words::some_of(resources, 4);
            self.ui.warn(match namespace {
                Some(namespace) => format!("Other namespaces than {namespace} were not checked: you may not list {resources} there. The role netplan-viewer, bound cluster-wide, allows it."),
                None => format!("Some objects were not checked: you may not list {resources}. The role netplan-viewer allows it."),
            });
        }
    }

    /// A slip in `-c` would otherwise look like a healthy cluster.
    pub fn warn_of_unknown_cluster(&self, inventory: &Inventory) {
        let clusters = inventory.clusters.iter().filter(|it| self.scope.has_namespace(it.object.namespace()));
        let names: Vec<_> = clusters.map(|cluster| cluster.object.name()).collect();
        if let Some(name) = self.scope.cluster.as_deref().filter(|name| !names.contains(name)) {
            self.ui.warn(format!("no Cluster is named {name} here{}", words::did_you_mean(name, names)));
        }
    }
}

pub fn warn_of_subdirectories(ui: &Ui, files: &Files) {
    for path in files.files.iter().filter(|path| !files.recursive && manifest::has_deeper_files(path)) {
        ui.warn(format!("The subdirectories of {} were not read; -R reads them.", path.display()));
    }
}

pub fn note_skipped(ui: &Ui, manifests: &Manifests) {
    let patches =
        |wanted| Vec::from_iter(manifests.patch_files.iter().filter(|it| it.1 == wanted).map(|it| &it.0));
    let skipped = Vec::from_iter(manifests.skipped.iter().chain(patches(false)));
    let skipped = (!skipped.is_empty()).then(|| {
        format!(
            "Skipped {}, as templates, patches or not manifests: {}.",
            words::count(skipped.len(), "file"),
            words::some_of(skipped, 5)
        )
    });
    let patched = manifests
        .has_patches()
        .then(|| "What kustomizations patch is unknown here; -k DIR reads a whole build.".into());
    let note = words::join(skipped.into_iter().chain(patched), " ");
    if !note.is_empty() {
        ui.show(&ui.paragraph("Note: ", DIM, note));
    }
    for name in patches(true) {
        ui.warn(format!(
            "{name} is a kustomize patch, and is read as if it were whole; -k DIR reads the build."
        ));
    }
}
