//! `claim` on a terminal: prompts fill in the same requests that flags do.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use ipnet::IpNet;

use super::{Args, Claims};
use crate::advice::{Command, Exit, FailureKind, Result, words};
use crate::cli::flags::Writing;
use crate::cli::session::Session;
use crate::cli::template::SetTemplate;
use crate::cli::write;
use crate::diagnose;
use crate::diagnose::{Code, Finding};
use crate::inventory::{KnownAddresses, MachineView, Nic, Pool};
use crate::model::nic::no_ip;
use crate::model::pool_argument;
use crate::net::{AddressSpec, check_gateway, check_host, check_on_link, parse_address};
use crate::object::{Key, Name, Scope};
use crate::plan::claim::{
    self, ClaimRequest, ClaimTarget, Dhcp, Intent, IpConfiguration, NicName, WaitReason,
};
use crate::plan::template::TemplateRequest;
use crate::plan::{Allocator, Consumer};
use crate::providers;
use crate::ui::table::cell;
use crate::ui::{CYAN, Table, styled};

/// Machines whose NIC at one index is waiting in the same way. They share one prompt.
struct Batch<'a> {
    views: Vec<&'a MachineView<'a>>,
    nic: usize,
    /// `None` if the NIC keeps its pools, and only its pending claims get an IPAddress.
    intent: Option<Intent>,
}

enum Choice {
    FulfilClaim,
    Pool(Name),
    Static,
    Dhcp,
    NoIp,
}

impl Choice {
    /// `None` if the IP configuration stays as it is, or requires more prompts.
    fn intent(&self) -> Option<Intent> {
        match self {
            Self::FulfilClaim | Self::Static => None,
            Self::Pool(name) => Some(IpConfiguration::Pools(vec![name.clone()], Vec::new()).into()),
            Self::Dhcp => Some(IpConfiguration::Dhcp(Dhcp::V4).into()),
            Self::NoIp => Some(IpConfiguration::NoIp.into()),
        }
    }
}

pub(super) async fn run(
    session: &Session<'_>,
    allocator: &Allocator<'_>,
    mut command: Claims<'_>,
) -> Result<Exit> {
    let ui = session.ui;
    let args = command.args;
    let named = std::mem::take(&mut command.requests);
    let findings = diagnose::waiting::findings(allocator.known_addresses, &session.scope);
    let picked = if named.is_empty() { pick(session, allocator, &findings)? } else { named };
    if picked.is_empty() {
        session.require_namespace(allocator.inventory)?;
        session.warn_of_gaps(allocator.inventory);
        ui.say(format!(
            "Nothing that `claim` can fix is waiting for an IP address {}.",
            session.scope.place()
        ));
        return Ok(Exit::Done);
    }
    let (mut batches, mut requests) = group(allocator, picked, args.nic.as_ref());
    let mut commands: Vec<_> = requests.iter().map(|request| claim_command_for(allocator, request)).collect();
    for batch in &mut batches {
        batch.intent = ask(session, allocator, batch, &findings)?;
        let nic = Some(NicName::Index(batch.nic));
        let targets = batch.views.iter().map(|view| ClaimTarget::Machine {
            infra: view.key().clone(),
            nic: nic.clone(),
            intent: batch.intent.clone(),
        });
        requests.extend(targets.map(|target| ClaimRequest { target, line: None }));
        let command = batch.views.iter().fold(Command::new("claim"), |command, view| {
            command.target(view.argument()).namespace(&view.key().namespace)
        });
        let command = command.option("--nic", batch.nic);
        commands.push(batch.intent.iter().fold(command, |command, intent| intent.as_flags(command)));
    }
    command.requests = requests;
    command.pools.extend(batches.iter().flat_map(|batch| &batch.intent).flat_map(Intent::pools).cloned());
    ui.show("\n");
    let exit = write::run_on(session, allocator.inventory, &command).await?;
    ui.show("\nTo do the same without prompts, run:\n");
    commands.iter().for_each(|command| ui.show(&format!("  {}\n", styled(CYAN, ui.command_line(command)))));
    if exit != Exit::Done || args.writing.is_dry_run() || session.manifests.is_some() {
        return Ok(exit);
    }
    offer_templates(session, allocator.known_addresses, &batches, args).await
}

fn pick<'a>(session: &Session, allocator: &Allocator<'a>, findings: &[Finding]) -> Result<Vec<ClaimRequest>> {
    let fleet = allocator.fleet;
    let scope = &session.scope;
    let mut table = Table::new([]);
    let mut targets = Vec::new();
    let label = |key: &Key, name: String| {
        if scope.namespace.is_some() { name } else { format!("{}/{name}", key.namespace) }
    };
    for view in
        fleet.views().filter(|view| view.is_in(scope) && !claim::wait_reasons(allocator, view).is_empty())
    {
        let own = findings.iter().filter(|finding| finding.is_of(view));
        if let Some((nic, cause)) = own.filter_map(|finding| Some((finding.nic?, &finding.cause))).next() {
            table.row([label(view.key(), view.name().to_owned()), format!("NIC {nic}: {cause}")]);
            targets.push(ClaimTarget::Machine { infra: view.key().clone(), nic: None, intent: None });
        }
    }
    let can_be_fixed =
        |it: &&Finding| it.nic.is_none() && !it.fixes.is_empty() && it.code != Code::ClaimStranded;
    for finding in findings.iter().filter(can_be_fixed) {
        if let Some(claim) = fleet.inventory.claims.get(&finding.object) {
            let name = format!("claim/{}", finding.object.name);
            table.row([label(&finding.object, name), finding.cause.clone()]);
            targets.push(ClaimTarget::Claim { claim: claim.object.key.clone(), address: None });
        }
    }
    if targets.len() > 1 {
        let options = table.render(false).lines().map(str::to_owned).zip(targets).collect();
        targets = session.ui.select_many("Which Machines or claims do you want to fix?", options)?;
    }
    Ok(targets.into_iter().map(|target| ClaimRequest { target, line: None }).collect())
}

/// The NICs to ask about, and the requests that need no question.
fn group<'a>(
    allocator: &Allocator<'a>,
    picked: Vec<ClaimRequest>,
    only: Option<&NicName>,
) -> (Vec<Batch<'a>>, Vec<ClaimRequest>) {
    let mut batches = BTreeMap::new();
    let mut settled = Vec::new();
    for request in picked {
        let Some(view) = request.machine(allocator.fleet) else {
            settled.push(request);
            continue;
        };
        let mut wait_reasons = claim::wait_reasons(allocator, view);
        wait_reasons.retain(|(index, _)| {
            only.is_none_or(|only| only.find(&view.nics).is_ok_and(|named| named == *index))
        });
        // A NIC that waits only because another NIC is stuck needs no prompt.
        if wait_reasons.iter().any(|(_, wait_reason)| *wait_reason != WaitReason::Waiting) {
            wait_reasons.retain(|(_, wait_reason)| *wait_reason != WaitReason::Waiting);
        }
        settled.extend(wait_reasons.is_empty().then_some(request));
        for (index, nic) in
            wait_reasons.iter().filter_map(|(index, _)| Some((*index, view.nics.get(*index)?)))
        {
            let key = (&view.key().namespace, index, &nic.network, &nic.pools);
            let new = || Batch { views: Vec::new(), nic: index, intent: None };
            batches.entry(key).or_insert_with(new).views.push(view);
        }
    }
    (batches.into_values().collect(), settled)
}

fn claim_command_for(allocator: &Allocator, request: &ClaimRequest) -> Command {
    let (ClaimTarget::Claim { claim: key, .. }
    | ClaimTarget::Machine { infra: key, .. }
    | ClaimTarget::Leftovers(key)) = &request.target;
    let name = allocator.fleet.view(key).map_or(format!("claim/{}", key.name), |view| view.name().into());
    Command::new("claim").target(name).namespace(&key.namespace)
}

fn ask(
    session: &Session,
    allocator: &Allocator,
    batch: &Batch,
    findings: &[Finding],
) -> Result<Option<Intent>> {
    let Some((view, nic)) = batch.views.first().and_then(|view| Some((view, view.nics.get(batch.nic)?)))
    else {
        return Ok(None);
    };
    let namespace = &view.key().namespace;
    let is_waiting = claim::wait_reasons(allocator, view).contains(&(batch.nic, WaitReason::Waiting));
    let own = words::join(nic.pools.iter().map(|pool| &pool.name), " and ");
    let mut options = Vec::from_iter(is_waiting.then(|| {
        (format!("Allocate an address for the pending claim from pool {own}"), Choice::FulfilClaim)
    }));
    let pools = allocator.pools.ranked(view, batch.nic).into_iter().map(|(pool, _)| pool);
    for pool in pools.filter(|pool| !is_waiting || !nic.pools.contains(pool.key())) {
        let argument = pool_argument(allocator.inventory, namespace, pool.key());
        let name = argument.parse().unwrap_or_else(|_| Name::bare(&argument));
        options.push((format!("Pool {argument} ({})", describe(allocator, pool)), Choice::Pool(name)));
    }
    let provider = providers::machines(&view.key().kind);
    if !providers::takes_only_pools(&view.key().kind) {
        let typed =
            if batch.views.len() == 1 { "Type a static address" } else { "Type a range of static addresses" };
        options.extend([(typed.into(), Choice::Static), ("DHCP".into(), Choice::Dhcp)]);
    }
    if view.nics.iter().enumerate().any(|(index, other)| index != batch.nic && !other.has_no_ip())
        && provider.is_none_or(|it| it.check(nic, &no_ip(nic)).is_ok())
    {
        options.push(("No IP".into(), Choice::NoIp));
    }
    if options.is_empty() {
        return Ok(None);
    }
    // The default is the fix that `status` prints first.
    let own = findings.iter().filter(|finding| finding.is_of(view) && finding.nic == Some(batch.nic));
    let mut fix_and_advice = own.flat_map(Finding::commands);
    let first = fix_and_advice
        .find(|it| it.room.is_none_or(|room| room >= batch.views.len() as u128))
        .map(Command::shape);
    let claim = || Command::new("claim").option("--nic", batch.nic);
    options.sort_by_key(|(_, choice)| {
        first.is_none() || choice.intent().map(|it| it.as_flags(claim())) != first
    });
    let who = words::some_of(batch.views.iter().map(|view| view.name()), 2);
    Ok(
        match session
            .ui
            .select(&format!("IP configuration for {who}, NIC {} ({}):", batch.nic, nic.network), options)?
        {
            Choice::Static => Some(ask_static(session, allocator, batch, view, nic)?),
            choice => choice.intent(),
        },
    )
}

fn describe(allocator: &Allocator, pool: &Pool) -> String {
    let first = pool.layout.as_ref().and_then(|layout| pool.assignment(layout.allocatable.lowest()?));
    let subnet = first.map(|it| it.host.trunc());
    match allocator.pools.free_count(pool).zip(subnet) {
        Some((free, subnet)) => format!("{subnet}, {} free", words::amount(free)),
        None => pool.key().kind.to_string(),
    }
}

fn ask_static(
    session: &Session,
    allocator: &Allocator,
    batch: &Batch,
    view: &MachineView,
    nic: &Nic,
) -> Result<Intent> {
    let consumer = Consumer { nic: Some(batch.nic), ..Consumer::new(view.key(), None, view.cluster_name()) };
    let is_single = batch.views.len() == 1;
    let read = |text: &str| {
        let spec: AddressSpec = text.parse()?;
        let host = spec.prefix().and_then(|prefix| IpNet::new(spec.range().first(), prefix).ok());
        let host = host.ok_or("add the prefix length, such as /24")?;
        match spec {
            AddressSpec::Range(..) => {}
            _ if !is_single => {
                return Err("several Machines require a range, such as 192.0.2.10-192.0.2.50/24".to_owned());
            }
            _ => {
                check_host(host)?;
                allocator.check(host.addr(), &consumer, None).map_err(|failure| failure.to_string())?;
            }
        }
        Ok((spec, host))
    };
    let (question, help) = if is_single {
        ("Address:", "such as 192.0.2.10/24")
    } else {
        ("Range:", "such as 192.0.2.10-192.0.2.50/24; addresses that are in use are skipped")
    };
    let (spec, host) = session.ui.input(question, help, "", read)?;

    let of_pools = allocator.inventory.pools_for(&view.key().namespace).flat_map(Pool::gateways);
    let check = if is_single { check_gateway } else { check_on_link };
    let known = nic.gateway_addresses().chain(of_pools).find(|it| check(*it, &[host]).is_ok());
    let gateways = session.ui.input("Gateway:", "leave empty for none", &cell(known), |text| {
        let gateways = addresses(text)?;
        gateways.iter().try_for_each(|gateway| check(*gateway, &[host]))?;
        Ok(gateways)
    })?;
    let help = "separated by commas; leave empty to keep the NIC's current name servers";
    let nameservers = session.ui.input("Name servers:", help, "", addresses)?;
    Ok(Intent { gateways, nameservers, ..IpConfiguration::Static(vec![spec]).into() })
}

fn addresses(text: &str) -> Result<Vec<IpAddr>, String> {
    text.split([',', ' ']).filter(|word| !word.is_empty()).map(|word| Ok(parse_address(word)?)).collect()
}

/// Offers to put each setting in the machine template, if new Machines would otherwise wait too.
async fn offer_templates(
    session: &Session<'_>,
    known_addresses: &KnownAddresses<'_>,
    batches: &[Batch<'_>],
    args: &Args,
) -> Result<Exit> {
    let inventory = known_addresses.inventory();
    for batch in batches {
        let Some(intent) =
            batch.intent.as_ref().filter(|intent| !matches!(intent.source, IpConfiguration::Static(_)))
        else {
            continue;
        };
        let waits_again = batch.views.iter().filter(|view| {
            claim::waiting_nics_of_template(inventory, view)
                .is_some_and(|(_, nics)| nics.contains(&batch.nic))
        });
        let groups = waits_again.filter_map(|view| claim::group_of(inventory, view));
        let keys: BTreeSet<_> = groups.map(|it| &it.object.key).collect();
        for key in keys {
            session.ui.show("\n");
            // The Machines are already fixed, so Esc here only means "no".
            let question = format!(
                "New Machines of {} {} will wait too. Preview the same fix for its template?",
                key.kind, key.name
            );
            match session.ui.confirm(&question) {
                Ok(true) => {}
                Err(failure) if failure.kind != FailureKind::Refused => return Err(failure),
                _ => continue,
            }
            let request = TemplateRequest {
                group: Name { kind: Some(key.kind.qualified()), name: key.name.clone() },
                settings: vec![(Some(NicName::Index(batch.nic)), intent.clone())],
                whole_class: false,
                from_machines: false,
            };
            // A rolling update is confirmed even after -y.
            let writing = Writing { yes: false, ..args.writing.clone() };
            let command = SetTemplate::new(Scope::of(&key.namespace), request, writing, false);
            let exit = write::run(session, &command).await?;
            if exit != Exit::Done {
                return Ok(exit);
            }
        }
    }
    Ok(Exit::Done)
}
