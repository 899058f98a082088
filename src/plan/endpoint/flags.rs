//! Refuses flags that do not suit the cluster.

use super::publish::Publisher;
use crate::advice::{Failure, Result, refusal, unusable, words};
use crate::inventory::{Role, Variable};
use crate::object::Key;
use crate::providers;
use crate::providers::endpoint::{DEFAULT_PORT, EndpointMode};

impl Publisher {
    pub fn check_flags(&self) -> Result<()> {
        let request = &self.request;
        let target = &self.target;
        let modes = self.provider.modes();
        let extras = [("--advertise", request.advertise), ("--san", !request.sans.is_empty())];
        if target.is_class_managed() {
            let direct =
                [("--mode", request.mode.is_some()), ("--public-ip-name", request.public_ip_name.is_some())];
            return match direct.into_iter().chain(extras).find(|(_, is_given)| *is_given) {
                Some((flag, _)) => Err(refusal!("{flag} sets fields that the cluster's ClusterClass owns, and would revert")
                    .hint("give the class a patch and a variable for them; --variable address=NAME then fills it in")),
                None => self.check_variables(),
            };
        }
        let kind =
            target.infra_key.as_ref().map_or("a cluster without infrastructure", |key| key.kind.name());
        if !request.variables.is_empty() {
            return Err(unusable!("--variable is for clusters that have a ClusterClass").hint("leave it out"));
        }
        if let Some(mode) = request.mode.filter(|mode| !modes.contains(mode)) {
            let listed = format!("its modes are {}", words::join(modes, ", "));
            let hint = if modes.is_empty() { "leave it out" } else { &listed };
            return Err(unusable!("--mode {mode} does not apply to {kind}").hint(hint));
        }
        if request.public_ip_name.is_some() && !modes.contains(&EndpointMode::Public) {
            return Err(unusable!("--public-ip-name does not apply to {kind}").hint("leave it out"));
        }
        if request.public_ip_name.is_some() && request.pool.is_some() && request.address.is_none() {
            return Err(unusable!("a public IP has its address from its cloud, so a pool cannot choose it")
                .hint("give that address with --address"));
        }
        if let Some(key) = target.infra_key.as_ref().filter(|_| target.infra.is_none() && !self.only_protects)
        {
            return Err(self.absent(key));
        }
        match (extras.into_iter().find(|(_, is_given)| *is_given), &target.plane, &target.plane_key) {
            (Some(_), None, Some(key)) if providers::control_plane(&key.kind).is_some() => {
                Err(self.absent(key))
            }
            (Some((flag, _)), None, _) => {
                Err(refusal!("{flag} needs a control plane of a known kind, and the cluster has none")
                    .hint("leave it out, and make the setting in the control plane's own terms"))
            }
            _ => Ok(()),
        }
    }

    fn check_variables(&self) -> Result<()> {
        let class = self.target.class.as_ref();
        let is_named =
            |variable: &Variable| self.request.variables.iter().any(|it| it.name() == variable.name());
        let is_undeclared = |variable: &&Variable| {
            is_named(variable) && class.is_some_and(|class| !variable.is_allowed_by(class))
        };
        if let Some(variable) = self.variables.iter().chain(&self.request.variables).find(is_undeclared) {
            return Err(refusal!("the ClusterClass declares no variable {variable}")
                .hint("see its variables for the names, and give one with --variable NAME or NAME.FIELD"));
        }
        if !self.only_protects && self.variables.iter().all(|variable| variable.role == Role::Port) {
            let why = if class.is_some() {
                "no patch of its ClusterClass shows"
            } else {
                "its ClusterClass was not found, and no stock name shows"
            };
            return Err(refusal!("{why} which variable takes the endpoint")
                .hint("name it with --variable NAME, and the port's with --variable port=NAME"));
        }
        let of_role = |role| self.variables.iter().find(|variable| variable.role == role);
        if let Some((name, variable)) = self.request.name.as_ref().zip(of_role(Role::Address)) {
            if of_role(Role::Host).is_none() {
                return Err(refusal!("variable {variable} takes an IP address, which becomes the endpoint, so {name} would be written nowhere")
                    .hint("give --address without --host, or name a variable for the host with --variable NAME"));
            } else if self.request.address.is_none() && self.request.pool.is_none() {
                return Err(refusal!("variable {variable} takes an IP address, not a name")
                    .hint("add --address or --pool"));
            }
        }
        let has_port = of_role(Role::Port).is_some();
        if !self.only_protects && !has_port && self.request.port.is_some_and(|port| port != DEFAULT_PORT) {
            return Err(
                refusal!("no variable is known to take the port").hint("name it with --variable port=NAME")
            );
        }
        Ok(())
    }

    fn absent(&self, key: &Key) -> Failure {
        match self.target.cluster.is_from_file() {
            true => refusal!("{key} must change too, but is not in the files").hint("add it with another -f"),
            false => refusal!("{key} does not exist")
                .hint("create it first, or pass the manifests through `byo-endpoint -f -`"),
        }
    }
}
