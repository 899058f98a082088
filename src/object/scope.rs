//! Which objects a command is about. The search for addresses in use ignores the scope.

use super::{Object, Selector};

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The namespace, or `None` for all namespaces.
    pub namespace: Option<String>,
    pub cluster: Option<String>,
    pub selector: Option<Selector>,
    /// Only objects from `-f` are targets.
    pub files_only: bool,
}

impl Scope {
    /// A whole namespace, or all of them for an empty name.
    pub fn of(namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()).filter(|name| !name.is_empty()), ..Self::default() }
    }

    /// Cluster-scoped objects are in every namespace.
    pub fn has_namespace(&self, namespace: &str) -> bool {
        namespace.is_empty() || self.namespace.as_ref().is_none_or(|own| own == namespace)
    }

    pub fn has_cluster(&self, cluster: Option<&str>) -> bool {
        self.cluster.is_none() || self.cluster.as_deref() == cluster
    }

    /// Whether the object can be named, whatever `-c` and `-l` say.
    pub fn reaches(&self, object: &Object) -> bool {
        self.has_namespace(object.namespace()) && (!self.files_only || object.is_from_file())
    }

    pub fn selects(&self, object: &Object) -> bool {
        self.selector.as_ref().is_none_or(|selector| selector.matches(&object.labels))
    }

    pub fn admits(&self, object: &Object, cluster: Option<&str>) -> bool {
        self.reaches(object) && self.has_cluster(cluster) && self.selects(object)
    }

    /// The scope in words, to complete a sentence such as "No Machine is waiting …".
    pub fn place(&self) -> String {
        let mut place = match (&self.namespace, self.files_only) {
            (Some(namespace), false) => format!("in namespace {namespace}"),
            (Some(namespace), true) => format!("in the files for namespace {namespace}"),
            (None, false) => "in any namespace".into(),
            (None, true) => "in the files".into(),
        };
        place.extend(self.cluster.iter().map(|cluster| format!(" for Cluster {cluster}")));
        place.extend(self.selector.iter().map(|selector| format!(" with labels {selector}")));
        place
    }
}
