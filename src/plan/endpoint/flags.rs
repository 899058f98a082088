//! Refuses flags that do not suit the cluster.

use super::publish::EndpointWriter;
use crate::advice::{Failure, Result, refusal, unusable, words};
use crate::inventory::{Role, Variable};
use crate::object::Key;
use crate::providers;
use crate::providers::endpoint::{DEFAULT_PORT, EndpointMode};

impl EndpointWriter {
    pub fn check_flags(&self) -> Result<()> {
        let request = &self.request;
        let target = &self.target;
        let modes = self.provider.modes();
        let extras = [("--advertise", request.advertise), ("--san", !request.sans.is_empty())];
        if target.is_class_managed() {
            self.check_flags_against_class()?;
            return self.check_variables();
        }
        let kind =
            target.infra_key.as_ref().map_or("a Cluster without an infrastructureRef", |key| key.kind.name());
        if !request.variables.is_empty() {
            return Err(unusable!("--variable applies only to a Cluster that uses a ClusterClass")
                .hint("Remove --variable."));
        }
        if let Some(mode) = request.mode.filter(|mode| !modes.contains(mode)) {
            let listed = format!("Use one of these modes: {}.", words::join(modes, ", "));
            let hint = if modes.is_empty() { "Remove --mode." } else { &listed };
            return Err(unusable!("--mode {mode} does not apply to {kind}").hint(hint));
        }
        if request.public_ip_name.is_some() && !modes.contains(&EndpointMode::Public) {
            return Err(
                unusable!("--public-ip-name does not apply to {kind}").hint("Remove --public-ip-name.")
            );
        }
        if request.public_ip_name.is_some() && request.pool.is_some() && request.address.is_none() {
            return Err(unusable!(
                "a pool cannot choose the address of a public IP, because the cloud assigns that address"
            )
            .hint("Pass the address of the public IP with --address."));
        }
        if let Some(key) = &target.infra_key
            && target.infra.is_none()
            && !self.only_protects
        {
            return Err(self.absent(key));
        }
        match (extras.into_iter().find(|(_, is_given)| *is_given), &target.plane, &target.plane_key) {
            (Some(_), None, Some(key)) if providers::control_plane(&key.kind).is_some() => {
                Err(self.absent(key))
            }
            (Some((flag, _)), None, _) => Err(refusal!(
                "{flag} cannot be used, because the Cluster has no control plane of a kind that the \
                 plugin supports"
            )
            .hint(format!("Remove {flag}, and edit that setting in the control plane yourself."))),
            _ => Ok(()),
        }
    }

    /// Refuses the flags that edit objects which a ClusterClass generates.
    fn check_flags_against_class(&self) -> Result<()> {
        let request = &self.request;
        let (flag, setting) = if request.mode.is_some() {
            ("--mode", "the infrastructure cluster's load balancer and API server IP")
        } else if request.public_ip_name.is_some() {
            ("--public-ip-name", "the public IP of the infrastructure cluster's load balancer")
        } else if request.advertise {
            ("--advertise", "the API server's advertise-address argument in the control plane")
        } else if !request.sans.is_empty() {
            ("--san", "the API server's certificate SANs in the control plane")
        } else {
            return Ok(());
        };
        Err(refusal!(
            "{flag} cannot be used, because it sets {setting}. The Cluster's ClusterClass manages that object, \
             and would revert the change"
        )
        .hint(format!(
            "Remove {flag}, and add a patch to the ClusterClass that sets {setting}. If the patch reads the \
             endpoint's address from a variable NAME, pass --variable address=NAME."
        )))
    }

    fn check_variables(&self) -> Result<()> {
        let class = self.target.class.as_ref();
        let is_named =
            |variable: &Variable| self.request.variables.iter().any(|it| it.name() == variable.name());
        let is_undeclared = |variable: &&Variable| {
            is_named(variable) && class.is_some_and(|class| !variable.is_allowed_by(class))
        };
        if let Some(variable) = self.variables.iter().chain(&self.request.variables).find(is_undeclared) {
            return Err(refusal!("the ClusterClass does not declare the variable {variable}").hint(
                "Look up the variable's name in the ClusterClass, and pass it with --variable NAME or \
                 --variable NAME.FIELD.",
            ));
        }
        if !self.only_protects && self.variables.iter().all(|variable| variable.role == Role::Port) {
            let why = if class.is_some() {
                "the patches of the ClusterClass do not show it"
            } else {
                "the ClusterClass was not found, and the Cluster has no variable with a well-known name"
            };
            return Err(refusal!("cannot tell which topology variable sets the endpoint: {why}").hint(
                "Name the variable for the host with --variable NAME, and the variable for the port with \
                 --variable port=NAME.",
            ));
        }
        let of_role = |role| self.variables.iter().find(|variable| variable.role == role);
        if let Some((name, variable)) = self.request.name.as_ref().zip(of_role(Role::Address)) {
            if of_role(Role::Host).is_none() {
                return Err(refusal!(
                    "the ClusterClass has no variable for the DNS name {name}: it uses the IP address in \
                     variable {variable} as the endpoint"
                )
                .hint(
                    "Use --address without --host, or name the variable for the DNS name with --variable \
                     NAME.",
                ));
            } else if self.request.address.is_none() && self.request.pool.is_none() {
                return Err(refusal!(
                    "variable {variable} requires an IP address, but only a DNS name was given"
                )
                .hint("Add --address or --pool."));
            }
        }
        let has_port = of_role(Role::Port).is_some();
        if !self.only_protects && !has_port && self.request.port.is_some_and(|port| port != DEFAULT_PORT) {
            return Err(refusal!("cannot tell which topology variable sets the endpoint's port")
                .hint("Name the variable with --variable port=NAME."));
        }
        Ok(())
    }

    fn absent(&self, key: &Key) -> Failure {
        match self.target.cluster.is_from_file() {
            true => refusal!("{key} must also be changed, but it is not in the files")
                .hint("Add its manifest with another -f."),
            false => refusal!("{key} does not exist").hint(
                "Create the missing object first, or pipe the cluster's manifests through `byo-endpoint \
                 -f -` before you apply them.",
            ),
        }
    }
}
