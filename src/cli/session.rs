//! What a command works on: a cluster, files, or both.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join, join_all};
use jiff::Timestamp;

use super::Context;
use super::flags::{Files, Selection};
use crate::advice::{Failure, Invocation, Result, refusal, unusable, words};
use crate::apply::Interrupt;
use crate::inventory::{Inventory, Peer};
use crate::load::{Access, Loader, Need};
use crate::manifest::{self, Manifests, Problem, Sources};
use crate::object::{Kind, Scope};
use crate::providers::{self, KindGroup, capi, is_of};
use crate::store::timeouts;
use crate::store::{Api, Connection, Notice};
use crate::ui::{DIM, Ui};

pub struct Session<'a> {
    pub ui: &'a Ui,
    pub interrupt: &'a Interrupt,
    /// Absent with `--local`.
    pub api: Option<Api>,
    pub manifests: Option<RefCell<Manifests>>,
    /// Edits go back to the files.
    pub is_in_place: bool,
    pub scope: Scope,
    /// The namespace of whatever names none.
    pub home: String,
    /// Ages are counted from here, so that a plan made after a question words its notes as before.
    opened: Timestamp,
    context: &'a Context,
}

impl<'a> Session<'a> {
    /// Refuses a cluster that has neither Cluster API nor claims.
    pub async fn open(context: &'a Context, files: &Files, selection: &Selection) -> Result<Self> {
        let session = Self::open_any(context, files, selection).await?;
        session.api.iter().try_for_each(require_cluster_api)?;
        Ok(session)
    }

    pub async fn open_any(context: &'a Context, files: &Files, selection: &Selection) -> Result<Self> {
        let global = &context.global;
        let file_flags = files.words();
        let connection_flags = global.connection_flags();
        let (program, peers) = (context.program, global.peers.clone());
        if files.local && !peers.is_empty() {
            return Err(unusable!("--local contacts no cluster, so it cannot read --with-context")
                .hint("leave one out, or add an export of that cluster with -f"));
        }
        context.ui.invocation.replace(Invocation { program, connection_flags, file_flags, peers });

        let manifests = read(&context.ui, files)?;
        let api = if files.local { None } else { Some(connect(context, &global.connection()).await?) };
        let named = global.namespace.clone().filter(|namespace| !namespace.is_empty());
        let default = api.as_ref().map_or("default", |api| &api.default_namespace);
        let home = named.clone().unwrap_or(default.into());
        let is_everywhere = selection.all_namespaces || manifests.is_some() && named.is_none();
        let scope = Scope {
            namespace: (!is_everywhere).then(|| home.clone()),
            cluster: selection.cluster_name.clone(),
            selector: selection.selector.clone(),
            files_only: manifests.is_some(),
        };
        Ok(Self {
            ui: &context.ui,
            interrupt: &context.interrupt,
            api,
            manifests: manifests.map(RefCell::new),
            is_in_place: false,
            scope,
            home,
            opened: Timestamp::now(),
            context,
        })
    }

    pub fn in_place(self, is_in_place: bool) -> Result<Self> {
        let mut manifests = self.manifests.iter().filter(|_| is_in_place);
        manifests.try_for_each(|it| it.borrow().check_are_files()).map_err(Failure::unusable)?;
        Ok(Self { is_in_place, ..self })
    }

    pub async fn load(&self, access: Access, needs: &[Need<'_>]) -> Result<Inventory> {
        self.ui.begin("Reading the cluster", 1);
        let inventory = self.load_in(&self.scope, access, needs).await;
        self.ui.end();
        inventory
    }

    /// Shows no progress.
    pub async fn load_in(&self, scope: &Scope, access: Access, needs: &[Need<'_>]) -> Result<Inventory> {
        let (api, manifests) = (self.api.as_ref(), self.manifests.as_ref());
        let now = if access == Access::Write { self.opened } else { Timestamp::now() };
        let patience_seconds = timeouts::patience().as_secs().try_into().unwrap_or_default();
        let inventory = Inventory { now, patience_seconds, ..Inventory::default() };
        let own = Loader { api, manifests, scope, home: &self.home, access, inventory }.load(needs);
        let has_ledger = needs.iter().any(|need| matches!(need, Need::Ledger));
        let contexts = BTreeSet::from_iter(self.context.global.peers.iter().filter(|_| has_ledger));
        let (own, peers) =
            join(own, join_all(contexts.into_iter().map(|it| self.load_peer(it, access)))).await;
        let inventory = Inventory { peers, ..own? };
        match inventory.peer_gap().filter(|_| access == Access::Write) {
            Some(gap) => Err(unusable!("{gap}").hint(
                "what it holds is unknown, so nothing was written; mend that, or leave out --with-context",
            )),
            None => Ok(inventory),
        }
    }

    async fn load_peer(&self, context: &str, access: Access) -> Peer {
        let read = async {
            let api = connect(self.context, &self.context.global.connection_to(context)).await?;
            require_cluster_api(&api)?;
            let (scope, home, inventory) = (&Scope::default(), &api.default_namespace, Inventory::default());
            Loader { api: Some(&api), manifests: None, scope, home, access, inventory }
                .load(&[Need::Ledger])
                .await
        };
        let read = read.await;
        let failure = read.as_ref().err().map(ToString::to_string);
        Peer { context: context.to_owned(), inventory: read.unwrap_or_default(), failure }
    }

    /// Refuses to find nothing to do in a namespace that is not there.
    pub fn require_namespace(&self, inventory: &Inventory) -> Result<()> {
        inventory.coverage.missing_namespace.as_ref().map_or(Ok(()), |name| {
            Err(refusal!("namespace {name} does not exist").hint("name another with -n"))
        })
    }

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
            inventory.malformed.iter().filter(|(_, it)| it.is_unread && !it.is_variable).map(|(key, _)| key);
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
        if !inventory.unfilled.is_empty() {
            let keys = words::some_of(&inventory.unfilled, 3);
            self.ui.warn(match self.manifests.as_ref().is_some_and(|it| it.borrow().has_patches()) {
                true => format!("Parts of {keys} are patched or still variables, and were not checked."),
                false => format!("Parts of {keys} are still variables, and were not checked. `clusterctl generate` or `flux envsubst` fills them in."),
            });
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

/// Says what was left out.
fn read(ui: &Ui, files: &Files) -> Result<Option<Manifests>> {
    if files.files.is_empty() && files.kustomize.is_none() {
        return Ok(None);
    }
    for path in files.files.iter().filter(|path| !files.recursive && manifest::has_deeper_files(path)) {
        ui.warn(format!("The subdirectories of {} were not read; -R reads them.", path.display()));
    }
    let (paths, kustomizations) = (files.files.as_slice(), files.kustomize.as_slice());
    let sources =
        Sources { paths, is_recursive: files.recursive, kustomizations, is_ours: providers::is_ours };
    let manifests = Manifests::read(&sources).map_err(Failure::unusable)?;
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
    Ok(Some(manifests))
}

async fn connect(context: &Context, connection: &Connection) -> Result<Api> {
    let (ui, logs_requests) = (context.ui.clone(), context.global.logs_requests());
    let notify = move |notice| match notice {
        Notice::Warning(text) => ui.warn(&text),
        Notice::Trace(text) if logs_requests => ui.show(&format!("{}\n", crate::ui::plain(text))),
        Notice::Trace(_) => {}
    };
    Api::connect(connection, notify).await
}

fn require_cluster_api(Api { catalog, context, .. }: &Api) -> Result<()> {
    if catalog.may_serve(&capi::CLUSTER) || catalog.iter().any(|(kind, _)| is_of(kind, &[KindGroup::Claims]))
    {
        return Ok(());
    }
    Err(unusable!("the cluster of context {context} has no Cluster API")
        .hint("choose the management cluster with --context, or set one up with `clusterctl init`"))
}
