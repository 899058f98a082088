//! The flags that say which cluster to reach, and as whom. They are kubectl's.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use kube::config::{AuthInfo, Cluster};

use super::flags::duration;
use crate::store::{Connection, Overrides};

/// Stands for a secret in a printed command. Leaving the flag out would run the command as somebody else.
const HIDDEN: &str = "REDACTED";

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Connection flags", next_display_order = 100)]
pub struct Global {
    /// The namespace to work in [default: the namespace of the kubeconfig context]
    #[arg(short, long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, alias = "kubeconfig-context", value_name = "NAME")]
    context: Option<String>,
    /// Also treat the addresses in this kubeconfig context as in use. The plugin only reads that
    /// management cluster (repeatable)
    #[arg(long = "with-context", global = true, value_name = "NAME")]
    pub peers: Vec<String>,
    /// The kubeconfig cluster to use. To select a Cluster API Cluster, use -c instead
    #[arg(long, global = true, value_name = "NAME", id = "kubeconfig_cluster")]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate (repeatable)
    #[arg(long = "as-group", global = true, value_name = "GROUP", requires = "impersonate")]
    impersonate_groups: Vec<String>,
    /// The UID to impersonate
    #[arg(long = "as-uid", global = true, value_name = "UID", requires = "impersonate")]
    impersonate_uid: Option<String>,
    /// The address of the API server
    #[arg(long, global = true, short, value_name = "URL")]
    server: Option<String>,
    /// The name to expect in the API server's certificate
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// The certificate file of the certificate authority to trust
    #[arg(long, global = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// Do not verify the API server's certificate
    #[arg(long, global = true,  value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The client certificate file for TLS
    #[arg(long, global = true, value_name = "FILE")]
    client_certificate: Option<String>,
    /// The client key file for TLS
    #[arg(long, global = true, value_name = "FILE")]
    client_key: Option<String>,
    /// The bearer token for authentication to the API server
    #[arg(long, global = true, hide_short_help = true)]
    token: Option<String>,
    /// The user name for basic authentication
    #[arg(long, global = true, value_name = "NAME")]
    username: Option<String>,
    /// The password for basic authentication
    #[arg(long, global = true, hide_short_help = true)]
    password: Option<String>,
    /// Do not ask the API server for compressed responses
    #[arg(long, global = true,  value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    disable_compression: Option<bool>,
    /// Accepted because kubectl has this flag. The plugin caches nothing
    #[arg(long, global = true, hide = true, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// How long to wait for the next data from the API server [default: 30s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    request_timeout: Option<Duration>,
    /// The log level. At level 6 and above, or without a level, the plugin logs every request
    #[arg(short, long = "v", global = true, value_name = "LEVEL", num_args = 0..=1, default_missing_value = "6")]
    verbosity: Option<u8>,
}

impl Global {
    pub fn connection(&self) -> Connection {
        let own = self.clone();
        let cluster = Cluster {
            server: own.server,
            tls_server_name: own.tls_server_name,
            certificate_authority: own.certificate_authority,
            insecure_skip_tls_verify: own.insecure_skip_tls_verify,
            disable_compression: own.disable_compression,
            ..Cluster::default()
        };
        let user = AuthInfo {
            client_certificate: own.client_certificate,
            client_key: own.client_key,
            token: own.token.filter(|token| !token.is_empty()).map(Into::into),
            username: own.username,
            password: own.password.map(Into::into),
            ..AuthInfo::default()
        };
        Connection {
            kubeconfig: own.kubeconfig,
            context: own.context,
            overrides: Overrides { cluster_entry: own.cluster, user_entry: own.user, cluster, user },
            impersonate: own.impersonate,
            impersonate_groups: own.impersonate_groups,
            impersonate_uid: own.impersonate_uid,
            request_timeout: own.request_timeout,
            is_unattended: false,
        }
    }

    /// The connection to another management cluster. Flags for servers and credentials apply only to the main context.
    pub fn connection_to(&self, peer: &str) -> Connection {
        Connection { context: Some(peer.to_owned()), overrides: Overrides::default(), ..self.connection() }
    }

    pub fn logs_requests(&self) -> bool {
        self.verbosity.is_some_and(|level| level >= 6)
    }

    /// The flags that make another command reach the same cluster as the same user.
    pub fn connection_flags(&self) -> Vec<String> {
        let kubeconfig = self.kubeconfig.as_ref().map(|path| path.display().to_string());
        let hidden = |secret: &Option<String>| secret.as_ref().map(|_| HIDDEN.to_owned());
        let single = [
            ("--kubeconfig", &kubeconfig),
            ("--context", &self.context),
            ("--cluster", &self.cluster),
            ("--user", &self.user),
            ("--server", &self.server),
            ("--tls-server-name", &self.tls_server_name),
            ("--certificate-authority", &self.certificate_authority),
            ("--client-certificate", &self.client_certificate),
            ("--client-key", &self.client_key),
            ("--token", &hidden(&self.token)),
            ("--username", &self.username),
            ("--password", &hidden(&self.password)),
            ("--as", &self.impersonate),
            ("--as-uid", &self.impersonate_uid),
        ];
        let single = single.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
        let groups = self.impersonate_groups.iter().map(|group| ("--as-group", group));
        let unverified = self.insecure_skip_tls_verify.map(|it| format!("--insecure-skip-tls-verify={it}"));
        single
            .chain(groups)
            .flat_map(|(flag, value)| [flag.to_owned(), value.clone()])
            .chain(unverified)
            .collect()
    }
}
