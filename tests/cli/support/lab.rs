//! A real API server with CRDs installed.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::api::{Api, must};
use super::crds::Crds;
use super::object::{items, name, text};
use super::servers::Servers;
use super::wait::{PATIENCE, concurrently, eventually, poll};

/// etcd and kube-apiserver on loopback, with RBAC. As an [`Api`], it spans all namespaces.
#[derive(Clone)]
pub struct Lab {
    servers: Arc<Servers>,
    api: Api,
}

impl Lab {
    /// The lab with every CRD, started once for all tests.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Lab> = OnceLock::new();
        SHARED.get_or_init(|| Self::private(Crds::all()))
    }

    /// A second shared lab, for tests that nothing cluster-wide may disturb: it has no global pool, and
    /// nothing malformed. Its hosts can have network settings.
    pub fn tidy() -> &'static Self {
        static TIDY: OnceLock<Lab> = OnceLock::new();
        TIDY.get_or_init(|| Self::private(Crds::all().with_host_field("networkInterfaces")))
    }

    /// A lab for one test, stopped when its last user is dropped. It takes seconds to start.
    pub fn private(crds: Crds) -> Self {
        let mut lab = (0..3).find_map(|_| Self::start()).expect("free ports on loopback");
        lab.install(&crds.0);
        lab
    }

    /// Whether the lab stops when this handle is dropped.
    pub(super) fn is_last_user(&self) -> bool {
        Arc::strong_count(&self.servers) == 1
    }

    pub fn url(&self) -> &str {
        &self.servers.url
    }

    /// For the benchmark, which fills the store directly.
    #[allow(dead_code)]
    pub fn etcd_port(&self) -> u16 {
        self.servers.etcd_port
    }

    /// A folder that is removed with the lab.
    pub fn dir(&self) -> PathBuf {
        self.servers.dir.clone()
    }

    /// The administrator's kubeconfig, to be varied and then saved with [`Self::save_kubeconfig`].
    pub fn kubeconfig(&self, namespace: &str) -> Value {
        kubeconfig(&self.servers, namespace)
    }

    pub fn save_kubeconfig(&self, kubeconfig: &Value) -> PathBuf {
        save(&self.servers, kubeconfig)
    }

    /// Gives `None` if another process took one of its ports.
    fn start() -> Option<Self> {
        let servers = Servers::spawn();
        let kubeconfig = save(&servers, &kubeconfig(&servers, "default"));
        let started = poll(2 * PATIENCE, || {
            if servers.lost_a_port() {
                return Some(None);
            }
            let api = Api::connect(&kubeconfig)?;
            api.request("GET", "/readyz", None).is_ok().then_some(Some(api))
        });
        let api = started.unwrap_or_else(|| panic!("the API server did not start\n{}", servers.logs()))?;
        Some(Self { servers: Arc::new(servers), api })
    }

    fn install(&mut self, crds: &[Value]) {
        const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        concurrently(crds, |crd| must(self.request("POST", CRDS, Some(crd))));
        concurrently(crds, |crd| {
            eventually("a CRD is established", || self.backdate(&format!("{CRDS}/{}", name(crd))));
        });
        eventually("discovery lists every CRD", || {
            self.api.discover();
            crds.iter().all(|crd| {
                let mut served =
                    items(&crd["spec"]["versions"]).iter().filter(|version| version["served"] == true);
                served.all(|version| self.serves_version(&defined_kind(crd), text(&version["name"])))
            })
        });
        // A watch cache starts at first use, and answers 429 until it is ready.
        concurrently(crds, |crd| {
            let list = format!("{}?resourceVersion=0", self.path(&defined_kind(crd), ""));
            eventually("a watch cache is ready", || self.request("GET", &list, None).is_ok());
        });
    }

    /// The server delays every create by two seconds while a CRD is under five seconds old.
    /// Gives false until the CRD is established.
    fn backdate(&self, path: &str) -> bool {
        let crd = must(self.request("GET", path, None));
        let mut conditions = items(&crd["status"]["conditions"]).to_vec();
        let Some(established) =
            conditions.iter_mut().find(|it| it["type"] == "Established" && it["status"] == "True")
        else {
            return false;
        };
        established["lastTransitionTime"] = "2020-01-01T00:00:00Z".into();
        let patch = json!({"status": {"conditions": conditions}});
        self.request("PATCH", &format!("{path}/status"), Some(&patch)).is_ok()
    }
}

impl Deref for Lab {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

fn defined_kind(crd: &Value) -> String {
    format!("{}.{}", text(&crd["spec"]["names"]["kind"]), text(&crd["spec"]["group"]))
}

fn kubeconfig(servers: &Servers, namespace: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": {"server": servers.url, "certificate-authority": servers.certificate()}}],
        "users": [{"name": "lab", "user": {"token": servers.token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": namespace}}],
    })
}

fn save(servers: &Servers, kubeconfig: &Value) -> PathBuf {
    let file = servers.dir.join(format!("kubeconfig-{:016x}", fastrand::u64(..)));
    fs::write(&file, kubeconfig.to_string()).unwrap();
    file
}
