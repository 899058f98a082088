//! Tools that put an object back as its manifest has it.

use crate::object::{Object, marks};

/// Names the tool, and where it takes the object from.
pub fn manager(object: &Object) -> Option<String> {
    let is_off = |annotation, values: &[&str]| {
        object.annotation(annotation).is_some_and(|it| values.contains(&it.to_lowercase().as_str()))
    };
    let is_let_be = is_off("kustomize.toolkit.fluxcd.io/reconcile", &["disabled"])
        || is_off("kustomize.toolkit.fluxcd.io/ssa", &["ignore", "ifnotpresent"]);
    let tracked = object.annotation("argocd.argoproj.io/tracking-id").and_then(|id| id.split(':').next());
    let instance = object.label("app.kubernetes.io/instance");
    let is_helms = object.label(marks::MANAGED_BY) == Some("Helm");
    let release = object.annotation("meta.helm.sh/release-name");
    let sources = [
        ("Flux (Kustomization", object.label("kustomize.toolkit.fluxcd.io/name").filter(|_| !is_let_be)),
        ("Flux (HelmRelease", object.label("helm.toolkit.fluxcd.io/name")),
        ("Argo CD (Application", tracked.or(object.label("argocd.argoproj.io/instance"))),
        ("Helm (release", release.or(instance.filter(|_| is_helms))),
        // Argo CD's default before v3, which other tools set too.
        ("Argo CD or a like tool (instance", instance),
    ];
    let named = sources.into_iter().find_map(|(tool, name)| Some(format!("{tool} {})", name?)));
    named.or(is_helms.then(|| "Helm".into()))
}
