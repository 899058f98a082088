//! `byo-endpoint`: reserve and set a control-plane endpoint that you bring.

mod args;
mod gather;
mod variables;
mod wizard;

pub use self::args::Args;
use super::flags::Selection;
use super::session::Session;
use super::{Context, write};
use crate::advice::{Command, Exit, Failure, Result, unusable, words};
use crate::inventory::{Cluster, Inventory, Ledger};
use crate::model::lookup;
use crate::object::Key;
use crate::plan::endpoint::{self, Plan, Request};
use crate::plan::{Allocator, Job};
use crate::providers::{Topic, capi};
use crate::ui::results::Report;

const TOPICS: [Topic; 2] = [Topic::Groups, Topic::ResourceGroups];

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    let mut request = args.request()?;
    if !request.names_endpoint() && !context.ui.can_prompt() {
        return Err(Failure::unusable("no endpoint is given, and there is no terminal to ask on")
            .hint("give --address IP, --host NAME or --pool POOL"));
    }
    let session = Session::open(context, &args.files, &Selection::default()).await?;
    let inventory = session.load_for_write(&TOPICS, request.pool.as_slice()).await?;
    let ledger = Ledger::new(&inventory);
    let mut allocator = Allocator::new(&ledger, args.recording.without_controller);
    let options = write::Options { recording: args.recording, ..Default::default() };

    if let Some(name) = args.name.as_ref().filter(|_| args.reserve_only) {
        let key = Key::new(capi::CLUSTER, &session.home, &name.name);
        if !request.names_endpoint() {
            wizard::ask(session.ui, &ledger, &key, None, &mut request)?;
        }
        let Plan { job, address, port, .. } = endpoint::reserve(&mut allocator, &key, &request)?;
        let plan_again = async || {
            let inventory = session.load_for_write(&TOPICS, request.pool.as_slice()).await?;
            let ledger = Ledger::new(&inventory);
            let mut allocator = Allocator::new(&ledger, args.recording.without_controller);
            Ok(vec![endpoint::reserve(&mut allocator, &key, &request)?.job])
        };
        let runs =
            write::carry_out(&session, &inventory, vec![job], plan_again, &args.writing, options).await?;
        let report = Report::new(&runs, args.writing.is_dry_run());
        session.ui.show(&report.lines());
        report.explain(session.ui);
        let address = runs.first().and_then(|run| address.given(&run.leases));
        if let Some(address) = address.filter(|_| report.exit() == Exit::Done && !args.writing.is_dry_run()) {
            variables::print(session.ui, &args, inventory.clusters.get(&key), request.name, address, port);
        }
        return Ok(report.exit());
    }

    let cluster = find_cluster(&session, &inventory, &args, &request)?;
    let target = gather::target(&session, cluster, request.mode).await?;
    let target = if request.names_endpoint() {
        target
    } else {
        wizard::ask(session.ui, &ledger, &cluster.object.key, Some(&target), &mut request)?;
        gather::target(&session, cluster, request.mode).await?
    };
    let job = endpoint::plan(&mut allocator, target, &request)?.job;
    let plan_again = async || plan_again(&session, &cluster.object.key, &request, &args).await;
    write::execute(&session, &inventory, vec![job], plan_again, &args.writing, options).await
}

async fn plan_again(session: &Session<'_>, key: &Key, request: &Request, args: &Args) -> Result<Vec<Job>> {
    let inventory = session.load_for_write(&TOPICS, request.pool.as_slice()).await?;
    let Some(cluster) = inventory.clusters.get(key) else { return Ok(Vec::new()) };
    let target = gather::target(session, cluster, request.mode).await?;
    let ledger = Ledger::new(&inventory);
    let mut allocator = Allocator::new(&ledger, args.recording.without_controller);
    Ok(vec![endpoint::plan(&mut allocator, target, request)?.job])
}

fn find_cluster<'a>(
    session: &Session,
    inventory: &'a Inventory,
    args: &Args,
    request: &Request,
) -> Result<&'a Cluster> {
    let (scope, is_filter) = (&session.scope, session.manifests.is_some());
    if let Some(name) = &args.name {
        let found =
            lookup::one(inventory, scope, ("cluster", Topic::Clusters), name, inventory.clusters.iter());
        let reserve =
            Command::new("byo-endpoint").target(name).namespace(&session.home).flag("--reserve-only");
        return found.map_err(|failure| match is_filter {
            true => failure,
            false => failure.suggest("before it exists, pass its manifests through -f, or run", reserve),
        });
    }
    let clusters: Vec<_> =
        inventory.clusters.iter().filter(|cluster| scope.reaches(&cluster.object)).collect();
    match clusters[..] {
        [] => {
            let malformed = inventory
                .malformed
                .iter()
                .find(|(key, _)| key.kind == capi::CLUSTER && scope.has_namespace(&key.namespace));
            Err(match malformed {
                Some((key, malformed)) => {
                    unusable!("{key} is malformed: {}", malformed.problem).hint("mend it first")
                }
                None => unusable!("there is no Cluster {}", scope.place())
                    .hint("give the cluster's manifests with -f, or its namespace with -n"),
            })
        }
        [cluster] if is_filter => Ok(cluster),
        _ if !request.names_endpoint() => wizard::choose_cluster(session.ui, clusters),
        _ => {
            let names = words::some_of(clusters.iter().map(|cluster| cluster.object.name()), 8);
            Err(Failure::unusable("name the cluster").hint(format!("there are: {names}")))
        }
    }
}
