//! Finds the cluster and the credentials by kubectl's rules.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::error::chain;
use crate::advice::{Failure, Result, unusable, words};
use crate::object::json;

#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub impersonate: Option<String>,
    pub impersonate_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
}

impl Connection {
    /// The client's configuration, and the name of the context that it comes from.
    pub(super) async fn resolve(&self) -> Result<(Config, String)> {
        let kubeconfig = self.merged_kubeconfig()?;
        let context = self.context.clone().or_else(|| kubeconfig.current_context.clone());
        let (mut config, context) = match context {
            Some(context) => (self.config_of(kubeconfig, &context).await?, context),
            None => (Config::incluster().map_err(|_| no_context(&kubeconfig))?, "in-cluster".to_owned()),
        };
        if self.impersonate.is_some() {
            config.auth_info.impersonate = self.impersonate.clone();
        }
        if !self.impersonate_groups.is_empty() {
            config.auth_info.impersonate_groups = Some(self.impersonate_groups.clone());
        }
        Ok((config, context))
    }

    fn merged_kubeconfig(&self) -> Result<Kubeconfig> {
        let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let paths: Vec<PathBuf> = match (&self.kubeconfig, listed) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(paths)) => std::env::split_paths(&paths).collect(),
            (None, None) => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        // Like kubectl, skip a missing file unless the flag names it.
        let mut present = paths.into_iter().filter(|path| self.kubeconfig.is_some() || path.exists());
        present.try_fold(Kubeconfig::default(), |merged, path| {
            let unreadable = |error: kube::config::KubeconfigError| {
                // A parser's later lines quote the file, which holds credentials.
                let cause = chain(&error).lines().next().unwrap_or_default().to_owned();
                unusable!("cannot read kubeconfig {}: {cause}", path.display())
                    .hint("mend the file, or name another with --kubeconfig")
            };
            let mut next = Kubeconfig::read_from(&path).map_err(unreadable)?;
            next.current_context.take_if(|context| context.is_empty());
            merged.merge(next).map_err(unreadable)
        })
    }

    async fn config_of(&self, mut kubeconfig: Kubeconfig, context: &str) -> Result<Config> {
        require("context", Some(context), kubeconfig.contexts.iter().map(|entry| entry.name.as_str()))?;
        require("user", self.user.as_deref(), kubeconfig.auth_infos.iter().map(|entry| entry.name.as_str()))?;
        let clusters = kubeconfig.clusters.iter().map(|entry| entry.name.as_str());
        require("cluster", self.cluster.as_deref(), clusters).map_err(|failure| {
            failure.hint("--cluster names a kubeconfig entry; for a Cluster API cluster use -c")
        })?;
        let mut explicit_proxies: Vec<http::Uri> = Vec::new();
        for cluster in kubeconfig.clusters.iter_mut().filter_map(|entry| entry.cluster.as_mut()) {
            explicit_proxies.extend(cluster.proxy_url.iter().flat_map(|proxy| proxy.parse()));
            // kubectl takes a bare HOST:PORT too.
            if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
                server.insert_str(0, "https://");
            }
        }

        let options = KubeConfigOptions {
            context: Some(context.to_owned()),
            cluster: self.cluster.clone(),
            user: self.user.clone(),
        };
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| {
            unusable!("cannot use kubeconfig context {context}: {}", chain(&error))
                .hint("see whether `kubectl get namespaces` works with it")
        })?;
        // The client panics on a token that no header can carry.
        let credentials = serde_json::to_value(&config.auth_info).unwrap_or_default();
        if json::text(&credentials, "/token").is_some_and(|token| http::HeaderValue::from_str(token).is_err())
        {
            return Err(unusable!("the token of context {context} has a line break or a control character")
                .hint("put it on one line in the kubeconfig"));
        }
        // Like kubectl, never reach loopback through a proxy from the environment.
        if is_loopback(&config.cluster_url) {
            config.proxy_url.take_if(|proxy| !explicit_proxies.contains(proxy));
        }
        Ok(config)
    }
}

fn require<'a>(what: &str, wanted: Option<&str>, names: impl Iterator<Item = &'a str> + Clone) -> Result<()> {
    match wanted {
        Some(wanted) if !names.clone().any(|name| name == wanted) => {
            Err(unusable!("the kubeconfig has no {what} {wanted:?}{}", words::did_you_mean(wanted, names))
                .hint(format!("`kubectl config get-{what}s` lists them")))
        }
        _ => Ok(()),
    }
}

fn no_context(kubeconfig: &Kubeconfig) -> Failure {
    if kubeconfig.contexts.is_empty() {
        unusable!("no kubeconfig was found")
            .hint("set KUBECONFIG or pass --kubeconfig; to work on files alone, use -f FILE --local")
    } else {
        unusable!("the kubeconfig has no current context")
            .hint("pass --context, or run `kubectl config use-context NAME`")
    }
}

fn is_loopback(url: &http::Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
