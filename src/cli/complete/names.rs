//! The names that complete an argument, from the cluster, the files or the kubeconfig.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use clap::{Arg, Args, Command, FromArgMatches};
use kube::config::Kubeconfig;

use super::Candidates;
use crate::cli::Context;
use crate::cli::argv::Line;
use crate::cli::connection::Global;
use crate::cli::flags::{Files, Selection};
use crate::cli::session::Session;
use crate::ui::Ui;

use crate::diagnose::{Code, waiting};
use crate::inventory::switching::Fabric;
use crate::inventory::{Fleet, Inventory, KnownAddresses, MachineGroup, Nic};
use crate::load::{Access, Need};
use crate::model::lookup;
use crate::object::{Name, Object, Scope};
use crate::providers::{self, KindGroup};

/// The shell is frozen for this long at most, unless `--request-timeout` has been typed.
const DEADLINE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
enum Subject {
    Waiting,
    Described,
    Pools,
    Clusters,
    Groups,
    Nics,
    Hosts,
    HostNics,
    Namespaces,
    Contexts,
    KubeconfigClusters,
    KubeconfigUsers,
}

impl Subject {
    /// Finds the subject from the argument's id or its value's name, so that a new command needs no code here.
    fn of(command: &Command, argument: &Arg) -> Option<Self> {
        let has_host =
            || command.get_positionals().any(|operand| matches!(Self::named(operand), Some(Self::Hosts)));
        match Self::named(argument)? {
            Self::Nics if has_host() => Some(Self::HostNics),
            // As a flag, a host is a DNS name.
            Self::Hosts if !argument.is_positional() => None,
            subject => Some(subject),
        }
    }

    fn named(argument: &Arg) -> Option<Self> {
        let value_names = argument.get_value_names().unwrap_or_default().iter().map(|name| name.as_str());
        [argument.get_id().as_str()].into_iter().chain(value_names).find_map(|name| {
            Some(match name.split('|').next()?.to_lowercase().as_str() {
                "host" | "hosts" => Self::Hosts,
                "machine" => Self::Waiting,
                "described" => Self::Described,
                "pool" => Self::Pools,
                "cluster" | "cluster_name" => Self::Clusters,
                "group" if argument.is_positional() => Self::Groups,
                "nic" | "nics" => Self::Nics,
                "namespace" => Self::Namespaces,
                "context" | "peers" => Self::Contexts,
                "kubeconfig_cluster" => Self::KubeconfigClusters,
                "user" if !argument.get_id().as_str().starts_with("impersonate") => Self::KubeconfigUsers,
                _ => return None,
            })
        })
    }
}

struct Search {
    subject: Subject,
    global: Global,
    selection: Selection,
    files: Files,
    operands: Vec<Name>,
}

/// The names that complete the argument. If anything fails or takes too long, it returns none and prints nothing.
pub async fn find(line: &Line<'_>, argument: &Arg) -> Candidates {
    let Some(search) = Search::new(line, argument) else { return Candidates::new() };
    let deadline = search.global.connection().request_timeout.unwrap_or(DEADLINE);
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // A credential plugin or a name lookup can block, so the search has a thread that can be left behind.
    let _ = std::thread::Builder::new().spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
        sender.send(runtime.block_on(search.run())?).ok()
    });
    tokio::time::timeout(deadline, receiver).await.ok().and_then(Result::ok).unwrap_or_default()
}

impl Search {
    fn new(line: &Line, argument: &Arg) -> Option<Self> {
        let typed = line.flags.iter().filter(|(flag, _)| flag.is_global_set());
        let typed = typed.filter_map(|(flag, value)| {
            let value = value.as_deref().or(flag.is_require_equals_set().then_some("true"))?;
            Some(format!("--{}={value}", flag.get_long()?))
        });
        let parser = Global::augment_args(Command::new("").no_binary_name(true).args_override_self(true));
        let global = Global::from_arg_matches(&parser.try_get_matches_from(typed).ok()?).ok()?;
        let cluster_name = line.values("cluster_name").last().map(str::to_owned);
        // Standard input is the user's terminal.
        let files = line.values("files").filter(|file| *file != "-").map(PathBuf::from).collect();
        Some(Self {
            subject: Subject::of(line.command, argument)?,
            global,
            selection: Selection { all_namespaces: line.has("all_namespaces"), cluster_name, selector: None },
            files: Files {
                files,
                kustomize: line.values("kustomize").last().map(PathBuf::from),
                recursive: line.has("recursive"),
                local: line.has("local"),
            },
            operands: line.operands.iter().filter_map(|operand| operand.parse().ok()).collect(),
        })
    }

    async fn run(&self) -> Option<Candidates> {
        let kubeconfig =
            || self.global.connection().kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok();
        let need = match self.subject {
            Subject::Contexts => return Some(bare(kubeconfig()?.contexts.iter().map(|it| &it.name))),
            Subject::KubeconfigClusters => {
                return Some(bare(kubeconfig()?.clusters.iter().map(|it| &it.name)));
            }
            Subject::KubeconfigUsers => {
                return Some(bare(kubeconfig()?.auth_infos.iter().map(|it| &it.name)));
            }
            Subject::Namespaces => Need::Everywhere(&[KindGroup::Namespaces]),
            Subject::Waiting => Need::Waiting,
            Subject::Described => {
                Need::InScope(&[KindGroup::Machines, KindGroup::Clusters, KindGroup::Hosts])
            }
            Subject::Pools => Need::InScope(&[KindGroup::Pools]),
            Subject::Clusters => Need::InScope(&[KindGroup::Clusters]),
            Subject::Groups => Need::InScope(&[KindGroup::Deployments, KindGroup::ControlPlanes]),
            Subject::Nics => Need::InScope(&[
                KindGroup::Machines,
                KindGroup::InfraMachines,
                KindGroup::FailureDomains,
                KindGroup::Deployments,
                KindGroup::ControlPlanes,
                KindGroup::Templates,
                KindGroup::DataTemplates,
            ]),
            Subject::Hosts | Subject::HostNics => Need::InScope(&[KindGroup::Hosts, KindGroup::Hardware]),
        };
        let context =
            Context { ui: Rc::new(Ui::silent()), global: self.global.clone(), ..Context::default() };
        let session = Session::open_any(&context, &self.files, &self.selection).await.ok()?;
        Some(self.names(&session.load_in(&session.scope, Access::Read, &[need]).await.ok()?, &session.scope))
    }

    fn names(&self, inventory: &Inventory, scope: &Scope) -> Candidates {
        match self.subject {
            Subject::Waiting => waiting(inventory, scope),
            Subject::Described => {
                let machines = inventory.machines.iter().map(|it| ("", &it.object));
                let clusters = inventory.clusters.iter().map(|it| ("cluster/", &it.object));
                let hosts = inventory.switching.hosts.iter().map(|it| ("host/", &it.object));
                let all = machines.chain(clusters).chain(hosts).filter(|(_, it)| scope.reaches(it));
                bare(all.map(|(kind, object)| format!("{kind}{}", object.name())))
            }
            Subject::Pools => {
                let pools = inventory.pools.iter().map(|pool| pool.key());
                let usable = pools.filter(|pool| scope.has_namespace(&pool.namespace));
                usable.map(|pool| (pool.name.clone(), pool.kind.to_string())).collect()
            }
            Subject::Clusters => {
                let clusters = inventory.clusters.iter().map(|cluster| &cluster.object);
                bare(clusters.filter(|cluster| scope.reaches(cluster)).map(Object::name))
            }
            Subject::Groups => {
                let groups = inventory.groups.iter().map(|group| &group.object);
                bare(groups.filter(|group| scope.reaches(group)).map(group_name))
            }
            Subject::Nics => {
                self.operands.first().map(|name| nics(inventory, scope, name)).unwrap_or_default()
            }
            Subject::Hosts => hosts(inventory, scope, None),
            Subject::HostNics => {
                self.operands.first().map(|host| hosts(inventory, scope, Some(host))).unwrap_or_default()
            }
            Subject::Namespaces => bare(inventory.switching.tenants.iter().map(|it| it.object.name())),
            _ => Candidates::new(),
        }
    }
}

fn bare(names: impl Iterator<Item: ToString>) -> Candidates {
    names.map(|name| (name.to_string(), String::new())).collect()
}

/// What `status` lists and has not booted, described by its cause.
fn waiting(inventory: &Inventory, scope: &Scope) -> Candidates {
    let mut names = Candidates::new();
    let findings = waiting::findings(&KnownAddresses::new(inventory), scope).into_iter();
    for finding in findings.filter(|finding| finding.code != Code::GuestSilent) {
        let claim = inventory.claims.get(&finding.object).map(|_| format!("claim/{}", finding.object.name));
        names.extend(finding.machine.into_iter().chain(claim).map(|name| (name, finding.cause.clone())));
    }
    names
}

fn group_name(group: &Object) -> String {
    let short = providers::reader(&group.key.kind).and_then(|reader| reader.short_name);
    short.map_or(group.key.kind_and_name(), |short| format!("{short}/{}", group.name()))
}

/// The NICs of a machine, or of a group's template.
fn nics(inventory: &Inventory, scope: &Scope, name: &Name) -> Candidates {
    let fleet = Fleet::new(inventory);
    let group = lookup::one::<MachineGroup>(inventory, scope, name).ok();
    if let Some(template) = group.and_then(|group| inventory.data_template_of(group)) {
        return bare(template.links.iter().map(|link| &link.id));
    }
    let of_group = || Some(&inventory.templates.get(group?.template.as_ref()?)?.nics);
    let nics = lookup::machine(&fleet, scope, name).ok().map(|view| &view.nics).or_else(of_group);
    let describe = |(index, nic): (usize, &Nic)| {
        (index.to_string(), format!("{} on {}", nic.device_name(index), nic.network))
    };
    nics.into_iter().flatten().enumerate().map(describe).collect()
}

/// The bare-metal hosts in scope or, given one, its NICs.
fn hosts(inventory: &Inventory, scope: &Scope, nics_of: Option<&Name>) -> Candidates {
    let fabric = Fabric::new(inventory);
    let hosts = fabric.hosts.iter().filter(|view| scope.reaches(&view.host.object));
    match nics_of {
        None => bare(hosts.map(|view| view.host.object.name())),
        Some(name) => {
            let ports =
                hosts.filter(|view| view.host.object.name() == name.name).flat_map(|view| &view.ports);
            bare(ports.map(|port| port.nic.to_string()))
        }
    }
}
