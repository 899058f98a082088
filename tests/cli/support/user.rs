//! Users with limited rights.

use std::path::PathBuf;

use serde_json::json;

use super::api::must;
use super::object::name;
use super::site::Site;
use super::wait::eventually;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A service account, which at first may only use discovery.
pub struct User {
    /// The name by which the server knows it, and `--as` takes it.
    pub name: String,
    pub kubeconfig: PathBuf,
    site: Site,
}

impl Site {
    pub fn user(&self, name: &str) -> User {
        self.create(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}));
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
        let issued = must(self.request(
            "POST",
            &format!("{}/token", self.path("ServiceAccount", name)),
            Some(&request),
        ));
        let mut kubeconfig = self.lab.kubeconfig(&self.namespace);
        kubeconfig["users"][0]["user"] = json!({"token": issued["status"]["token"]});
        User {
            name: format!("system:serviceaccount:{}:{name}", self.namespace),
            kubeconfig: self.lab.save_kubeconfig(&kubeconfig),
            site: self.clone(),
        }
    }
}

impl User {
    /// Grants verbs in the site's namespace on resources such as `"machines"` or `"*"`, in any group.
    pub fn allow(self, verbs: &[&str], resources: &[&str]) -> Self {
        self.grant("Role", &self.site.namespace, verbs, resources);
        self
    }

    /// Like [`Self::allow`], in every namespace and on cluster-scoped kinds.
    pub fn allow_everywhere(self, verbs: &[&str], resources: &[&str]) -> Self {
        self.grant("ClusterRole", "", verbs, resources);
        self
    }

    fn grant(&self, kind: &str, namespace: &str, verbs: &[&str], resources: &[&str]) {
        let metadata = json!({"generateName": self.site.global_name("")});
        let role = self.site.create(json!({
            "apiVersion": RBAC, "kind": kind, "metadata": metadata,
            "rules": [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}],
        }));
        self.site.create(json!({
            "apiVersion": RBAC, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"kind": kind, "name": name(&role)},
            "subjects": [{"kind": "User", "name": self.name}],
        }));
        // The authorizer has a cache of its own.
        let review = json!({"spec": {
            "user": self.name,
            "resourceAttributes": {"namespace": namespace, "verb": verbs[0], "resource": resources[0]},
        }});
        let path = self.site.path("SubjectAccessReview", "");
        eventually("a grant takes effect", || {
            must(self.site.request("POST", &path, Some(&review)))["status"]["allowed"] == true
        });
    }
}
