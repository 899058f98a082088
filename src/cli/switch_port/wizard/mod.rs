//! The prompts of `switch-port set` and `clear`, which fill in the same request as their flags.

mod cabling;
mod vlans;

use std::collections::BTreeSet;

use super::change::Action;
use crate::advice::{Result, refusal, words};
use crate::inventory::switching::{NicId, PortView, UpDown};
use crate::object::Key;
use crate::plan::ports::{PortPlanner, PortRequest, PortSpec, PortTarget};
use crate::providers::switching::SwitchApi;
use crate::ui::{Table, Ui, prompt};

pub struct Wizard<'w, 'f, 'a> {
    ui: &'w Ui,
    planner: &'w PortPlanner<'f, 'a>,
    chosen: Vec<Chosen<'f, 'a>>,
}

/// A host or port, with the answers about it so far.
struct Chosen<'f, 'a> {
    target: PortTarget<'f, 'a>,
    request: PortRequest,
}

/// A port of a chosen host, with the API that will set it.
struct ChosenPort<'c, 'f, 'a> {
    chosen: &'c Chosen<'f, 'a>,
    view: PortView<'a>,
    api: &'static dyn SwitchApi,
}

enum Task {
    SetVlans,
    Clear,
    Admin(UpDown),
    RecordCabling,
}

impl<'w, 'f, 'a> Wizard<'w, 'f, 'a> {
    pub fn new(
        ui: &'w Ui,
        planner: &'w PortPlanner<'f, 'a>,
        targets: impl IntoIterator<Item = PortTarget<'f, 'a>>,
        request: &PortRequest,
    ) -> Self {
        let chosen = targets.into_iter().map(|target| Chosen { target, request: request.clone() }).collect();
        Self { ui, planner, chosen }
    }

    pub fn ask_for_hosts(
        ui: &'w Ui,
        planner: &'w PortPlanner<'f, 'a>,
        request: &PortRequest,
    ) -> Result<Self> {
        let options = host_options(planner);
        if options.is_empty() {
            return Err(refusal!("there is no BareMetalHost or switch port {}", planner.scope.place())
                .hint("Choose another namespace with -n, or all namespaces with -A."));
        }
        let one = options.iter().map(|(label, target)| (label.clone(), Some(*target)));
        let several = (options.len() > 1).then(|| ("Several hosts…".to_owned(), None));
        let targets = match ui.select("Which host?", one.chain(several).collect())? {
            Some(target) => vec![target],
            None => ui.select_many("Which hosts?", options)?,
        };
        Ok(Self::new(ui, planner, targets, request))
    }

    pub fn into_targets(self) -> Vec<(Key, PortRequest)> {
        self.chosen.into_iter().map(|chosen| (chosen.target.key().clone(), chosen.request)).collect()
    }

    /// Asks once for all hosts, and offers the NICs that all of them have.
    pub fn ask_for_nics(&mut self) -> Result<()> {
        let Self { ui, planner, .. } = *self;
        let lacks_nics = |chosen: &Chosen| chosen.target.port.is_none() && chosen.request.nics.is_empty();
        let hosts =
            Vec::from_iter(self.chosen.iter().filter(|it| lacks_nics(it)).filter_map(|it| it.target.host));
        let inspected = Vec::from_iter(hosts.iter().filter(|host| host.is_inspected));
        let nics = match inspected[..] {
            _ if hosts.is_empty() => return Ok(()),
            [] => {
                let help =
                    "The NICs are unknown until the host is inspected. Enter a NIC's name or MAC address";
                vec![ui.input("Which NIC?", help, "", str::parse::<NicId>)?]
            }
            [first, ..] => {
                let option = |port: &PortView| {
                    let nic = if hosts.len() == 1 {
                        port.nic.clone()
                    } else {
                        NicId::new(port.nic.name.as_ref()?, "")
                    };
                    let all: Vec<_> = inspected.iter().map(|host| host.port(&nic)).collect::<Option<_>>()?;
                    let name =
                        format!("{nic}{}", if all.iter().any(|it| it.is_boot) { " (boot)" } else { "" });
                    let places = common(all.iter().map(|port| place(port)), "several ports");
                    let settings =
                        common(all.iter().map(|port| present(planner, port)), "different settings");
                    Some(([name, places, settings], nic))
                };
                let options = aligned(first.ports.iter().filter_map(option));
                if options.is_empty() {
                    return Err(refusal!("the chosen hosts have no NIC name in common")
                        .hint("Run the command once for each kind of host."));
                }
                ui.select_many("Which NICs?", options)?
            }
        };
        let mut added = BTreeSet::new();
        for chosen in self.chosen.iter_mut().filter(|chosen| lacks_nics(chosen)) {
            chosen.request.nics = nics.iter().map(|nic| (nic.clone(), None)).collect();
            let bonded = planner.bonded_with(&planner.named_ports(chosen.target, &chosen.request)?);
            added.extend(bonded.iter().map(ToString::to_string));
            chosen.request.nics.extend(bonded.into_iter().map(|nic| (nic, None)));
        }
        if !added.is_empty() {
            ui.say(format!(
                "All NICs of a bond must change together, so the change also applies to {}.",
                words::join(added, ", ")
            ));
        }
        Ok(())
    }

    /// Asks for all that the change still needs, once the NICs are known.
    pub fn ask_for_change(&mut self, mut wanted: PortSpec, lacks_setting: bool) -> Result<Action> {
        self.ask_for_cabling()?;
        self.ask_for_api()?;
        let task = if lacks_setting && wanted.mtu.is_none() { self.ask_for_task()? } else { Task::SetVlans };
        if !matches!(task, Task::RecordCabling) {
            self.ask_to_stage()?;
        }
        match task {
            Task::Clear => return Ok(Action::Clear),
            Task::RecordCabling => return Ok(Action::RecordCabling),
            Task::Admin(admin) => wanted.admin = Some(admin),
            Task::SetVlans if lacks_setting => self.ask_for_vlans(&mut wanted)?,
            Task::SetVlans => {}
        }
        Ok(Action::Set(wanted))
    }

    fn ports(&self) -> Result<Vec<ChosenPort<'_, 'f, 'a>>> {
        let mut ports = Vec::new();
        for chosen in &self.chosen {
            for view in self.planner.named_ports(chosen.target, &chosen.request)? {
                let api = self.planner.api_for(chosen.target, &view, &chosen.request)?;
                ports.push(ChosenPort { chosen, view, api });
            }
        }
        Ok(ports)
    }

    fn ask_for_api(&mut self) -> Result<()> {
        let mut answer = None;
        for chosen in self.chosen.iter_mut().filter(|it| it.request.api.is_none() && it.target.port.is_none())
        {
            let ports = self.planner.named_ports(chosen.target, &chosen.request)?;
            let mut candidates = ports.iter().map(|port| self.planner.candidate_apis(port, &chosen.request));
            let Some(apis) = candidates.find(|apis| apis.len() > 1) else { continue };
            if answer.is_none() {
                let options = apis.into_iter().map(|api| (api.capabilities().controller.into(), api));
                answer =
                    Some(self.ui.select("Which controller should configure the port?", options.collect())?);
            }
            chosen.request.api = answer;
        }
        Ok(())
    }

    /// Offers only what can be done to the chosen ports, and does not ask if that is one thing.
    fn ask_for_task(&self) -> Result<Task> {
        let ports = self.ports()?;
        let can_become = |admin| {
            ports.iter().all(|port| port.api.capabilities().shuts_ports)
                && ports.iter().any(|port| port.view.config().is_some_and(|config| config.admin != admin))
        };
        let has_new_cabling =
            self.chosen.iter().flat_map(|it| &it.request.nics).any(|(_, typed)| typed.is_some());
        let tasks = [
            (true, "Set the VLANs", Task::SetVlans),
            (ports.iter().any(|port| port.view.is_attached()), "Clear the VLANs", Task::Clear),
            (can_become(UpDown::Down), "Shut the port down", Task::Admin(UpDown::Down)),
            (can_become(UpDown::Up), "Bring the port up", Task::Admin(UpDown::Up)),
            (has_new_cabling, "Only record the cabling", Task::RecordCabling),
        ];
        let possible = tasks.into_iter().filter(|(is_possible, ..)| *is_possible);
        match Vec::from_iter(possible.map(|(_, label, task)| (label.to_owned(), task))) {
            options if options.len() == 1 => Ok(Task::SetVlans),
            options => self.ui.select("What do you want to do?", options),
        }
    }

    pub fn ask_to_stage(&mut self) -> Result<()> {
        let planner = self.planner;
        let must_stage = |chosen: &&mut Chosen<'f, 'a>| {
            let Chosen { target, request } = &**chosen;
            let ports = planner.named_ports(*target, request).unwrap_or_default();
            let mut apis = ports.iter().flat_map(|port| planner.api_for(*target, port, request));
            !request.stage
                && target.host.is_some_and(|view| view.host.is_in_use())
                && apis.any(|api| !api.capabilities().is_immediate)
        };
        let provisioned = Vec::from_iter(self.chosen.iter_mut().filter(must_stage));
        let names = words::some_of(provisioned.iter().map(|chosen| &chosen.target.key().name), 3);
        let question = format!(
            "The ports of a provisioned host ({names}) cannot change now. Store the change for its next provisioning?"
        );
        if !provisioned.is_empty() && !self.ui.confirm(&question)? {
            return Err(prompt::declined());
        }
        provisioned.into_iter().for_each(|chosen| chosen.request.stage = true);
        Ok(())
    }
}

fn host_options<'f, 'a>(planner: &PortPlanner<'f, 'a>) -> Vec<(String, PortTarget<'f, 'a>)> {
    let fabric = planner.fabric;
    let scope = planner.scope;
    let name = |key: &Key| if scope.namespace.is_some() { key.name.clone() } else { key.path() };
    let hosts = fabric.hosts.iter().filter(|view| view.is_in(scope)).map(|view| {
        let machine = view.machine_name().unwrap_or_default().to_owned();
        ([name(&view.host.object.key), view.host.state.clone(), machine], PortTarget::host(view))
    });
    let ports = fabric.ports_without_host.iter().filter_map(|view| {
        let port = view.switch_port().filter(|port| scope.admits(&port.object, None))?;
        if view.config().is_some_and(|config| config.restriction.is_some()) {
            return None;
        }
        let key = view.config().and_then(|config| config.bond.as_ref()).unwrap_or(&port.object.key);
        let cells = [format!("port/{}", name(key)), place(view), present(planner, view)];
        Some((cells, planner.find_again(key).ok()?))
    });
    aligned(hosts.chain(ports))
}

/// The value that all have, or else `otherwise`.
fn common(mut values: impl Iterator<Item = String>, otherwise: &str) -> String {
    let first = values.next().unwrap_or_default();
    if values.all(|value| value == first) { first } else { otherwise.to_owned() }
}

fn place(port: &PortView) -> String {
    port.cabling.as_ref().map_or("switch port unknown".into(), ToString::to_string)
}

fn present(planner: &PortPlanner, port: &PortView) -> String {
    let setting = planner.fabric.setting(port).map_or("no VLANs set".into(), ToString::to_string);
    let Some(config) = port.config() else { return setting };
    let marks = config.marks().into_iter().map(str::to_owned);
    let bond = config.bond.as_ref().map(|bond| format!("bond {}", bond.name));
    words::join([setting].into_iter().chain(marks).chain(bond), ", ")
}

fn aligned<T>(options: impl Iterator<Item = ([String; 3], T)>) -> Vec<(String, T)> {
    let mut table = Table::new([]);
    let (rows, values) = options.unzip::<_, _, Vec<_>, Vec<_>>();
    rows.iter().for_each(|cells| table.row(cells));
    table.render(false).lines().map(str::to_owned).zip(values).collect()
}
