//! What can go wrong with a request, and the advice that goes with it.

use std::time::Duration;

use crate::advice::Failure;
use crate::object::Kind;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Status { code: u16, reason: String, message: String, retry_after: Option<Duration> },
    /// RBAC does not allow the request.
    #[error("you do not have permission to {} {}{}", .0.verb, .0.resource, .0.place())]
    Forbidden(RbacRequest),
    #[error("{0}")]
    Unreachable(String),
    /// The connection broke; a write may or may not have happened.
    #[error("the connection to the API server was lost: {0}")]
    Broken(String),
    #[error("the API server did not respond within {}s", .0.as_secs_f32())]
    Stalled(Duration),
    #[error("the credentials could not be obtained: {0}")]
    Credentials(String),
    /// The client cannot be made from the kubeconfig.
    #[error("{0}")]
    Setup(String),
    #[error("the API server's response cannot be read: {0}")]
    Garbled(String),
    #[error("the cluster does not have the kind {}; check that its provider is installed", .0.qualified())]
    NotServed(Kind),
    #[error("the kinds of API group {group} could not be discovered: {cause}")]
    Undiscovered { group: String, cause: String },
    #[error("the cluster serves {kind} as {api_version}, which this version of the plugin does not support")]
    UnknownVersion { kind: Kind, api_version: String },
    #[error("{0:?} is not a valid Kubernetes name")]
    BadName(String),
}

#[derive(Clone, Debug)]
pub struct RbacRequest {
    pub verb: &'static str,
    pub resource: String,
    pub namespace: Option<String>,
}

impl RbacRequest {
    fn place(&self) -> String {
        self.namespace.as_ref().map_or(" cluster-wide".into(), |name| format!(" in namespace {name}"))
    }

    /// The least privileged role in plugin-manifest/ that allows the request.
    pub fn role(&self) -> &'static str {
        let is_administrative = self.resource.contains("pools.")
            || self.resource.starts_with("clusterclasses.")
            || self.resource == "namespaces";
        match self.verb {
            "get" | "list" | "watch" => "netplan-viewer",
            _ if is_administrative => "netplan-admin",
            _ => "netplan-operator",
        }
    }
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::Forbidden(_) => Some(403),
            _ => None,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Forbidden(_))
    }

    pub fn already_exists(&self) -> bool {
        matches!(self, Self::Status { reason, .. } if reason == "AlreadyExists")
    }

    pub(super) fn is_uid_mismatch(&self) -> bool {
        matches!(self, Self::Status { code: 409, message, .. } if message.contains("UID"))
    }

    pub fn is_webhook_down(&self) -> bool {
        matches!(self, Self::Status { message, .. }
            if message.contains("failed calling webhook") || message.contains("conversion webhook"))
    }

    pub(super) fn is_cache_cold(&self) -> bool {
        matches!(self, Self::Status { code: 429, message, .. } if message.contains("initializing"))
    }

    pub(super) fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Broken(_) | Self::Stalled(_))
            || matches!(self.code(), Some(429 | 500 | 502 | 503 | 504))
    }

    pub(super) fn on_connecting(self, context: &str, server: &str, proxy: Option<&http::Uri>) -> Failure {
        let through = proxy
            .and_then(http::Uri::host)
            .map(|host| format!(" through the proxy {host}"))
            .unwrap_or_default();
        let unreachable = format!("cannot reach {server} (context {context}){through}: {self}");
        let (message, hint) = match &self {
            Self::Status { code: 401, .. } => (
                format!("{server} rejected the credentials of context {context}"),
                "The token or certificate may have expired. Log in again, or choose another context with \
                 --context.",
            ),
            Self::Credentials(cause) => (
                format!("the credentials of context {context} could not be obtained: {cause}"),
                "Log in again, or check the context's user entry in the kubeconfig.",
            ),
            Self::Setup(cause) if cause.contains("UnsupportedCertVersion") => (
                format!(
                    "the client certificate of context {context} is X.509 version 1, which kubectl accepts \
                 but this plugin's TLS library does not"
                ),
                "Have the certificate issued again as version 3, through a CertificateSigningRequest or \
                 with `openssl x509 -req` and any -extfile.",
            ),
            Self::Setup(cause) => (
                format!("cannot set up the connection to {server}: {cause}"),
                "Check that `kubectl get namespaces` works with this kubeconfig.",
            ),
            Self::Unreachable(cause)
                if cause.contains("tunnel error") && cause.contains("invalid peer certificate") =>
            {
                (
                    unreachable,
                    "As in kubectl, an https:// proxy is verified against the cluster's certificate \
                 authority. Add the proxy's certificate authority to the cluster's in the kubeconfig, or \
                 use the proxy's http:// address.",
                )
            }
            Self::Unreachable(cause) if cause.contains("invalid peer certificate") => (
                format!("cannot verify the certificate of {server} (context {context}){through}: {self}"),
                "Check the server's address and its certificate authority in the kubeconfig.",
            ),
            _ if proxy.is_some() => (
                unreachable,
                "Check that the proxy works and can reach the management cluster. The proxy comes from \
                 proxy-url in the kubeconfig, or else from HTTPS_PROXY. NO_PROXY exempts a server from HTTPS_PROXY.",
            ),
            _ => (
                unreachable,
                "Check that the management cluster is running, and that --context names the right cluster.",
            ),
        };
        Failure::unusable(message).hint(hint)
    }
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let failure = Failure::refused(&error);
        match &error {
            ApiError::Forbidden(action) => failure.hint(format!(
                "Ask an administrator to bind the role {} to you{}.",
                action.role(),
                action.place()
            )),
            ApiError::Status { code: 401, .. } | ApiError::Credentials(_) => {
                failure.hint("The credentials have expired. Log in again.")
            }
            ApiError::UnknownVersion { .. } => {
                failure.hint("Upgrade the plugin, or make the change with kubectl.")
            }
            _ if error.is_webhook_down() => failure.hint(
                "An admission webhook is not responding. Start the controller that serves the webhook, and \
                 run the command again. For a Cluster API object, that is its provider's controller manager.",
            ),
            ApiError::Status { message, .. } if message.contains("denied the request") => failure.hint(
                "An admission webhook of your cluster refuses this change. If its reason above does not say \
                 what to correct, ask the webhook's owner.",
            ),
            _ if error.is_transient() => {
                failure.hint("Run the command again when the API server is healthy.")
            }
            _ => failure,
        }
    }
}

/// Turns an RBAC refusal into `None`, for a read that users do not need permission for. Other errors remain
/// errors.
pub fn unless_forbidden<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.is_forbidden() => Ok(None),
        result => result.map(Some),
    }
}

/// An error with its causes, each said once.
pub(super) fn chain(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_administrator_changes_a_cluster_class() {
        let role =
            |verb, resource: &str| RbacRequest { verb, resource: resource.into(), namespace: None }.role();
        assert_eq!(role("patch", "clusterclasses.cluster.x-k8s.io"), "netplan-admin");
        assert_eq!(role("list", "clusterclasses.cluster.x-k8s.io"), "netplan-viewer");
        assert_eq!(role("patch", "clusters.cluster.x-k8s.io"), "netplan-operator");
    }
}
