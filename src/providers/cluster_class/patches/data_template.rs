//! Which data template a class's patches give a bare-metal machine template, and where to name another.

use serde_json::Value;

use super::{ClassInputs, Operation, ValueOrigin, below, split_variable, tested_variable};
use crate::advice::{Result, refusal};
use crate::object::json;
use crate::providers::BareMetalProvider;
use crate::providers::cluster_class::slot;

/// A machine template after the patches of its networks.
struct Patched {
    template: Value,
    /// Where the name of the data template comes from.
    name_origin: ValueOrigin,
}

impl ClassInputs<'_> {
    /// The template with the patches of its networks applied.
    pub fn rendered_for_bare_metal(&self, provider: &dyn BareMetalProvider) -> Result<Value> {
        Ok(self.patched(provider)?.template)
    }

    /// The inputs that give the member the data template which the machine template `wanted` names.
    pub fn with_data_template_of(&self, provider: &dyn BareMetalProvider, wanted: &Value) -> Result<Self> {
        let pointer = provider.data_template_name();
        let name = wanted.pointer(pointer).cloned().unwrap_or_default();
        for variable in self.unset_variables_only_for(pointer) {
            let mut seeded = self.clone();
            let origin = ValueOrigin::Variable(variable.clone(), String::new());
            if seeded.write(&origin, Some(&name)).is_ok()
                && seeded.patched(provider).is_ok_and(|it| it.template.pointer(pointer) == Some(&name))
                && seeded.other_patch_reading(variable, "", pointer)?.is_none()
            {
                return Ok(seeded);
            }
        }
        let origin = self.patched(provider)?.name_origin;
        if let ValueOrigin::Variable(variable, field) = &origin
            && let Some(patch) = self.other_patch_reading(variable, field, pointer)?
        {
            return Err(refusal!(
                "{} takes the name of the Metal3DataTemplate from variable {variable}, which patch {patch} \
                 also uses for something else",
                self.class.object.key
            )
            .hint(
                "Change the ClusterClass to use a separate variable for the name of the Metal3DataTemplate.",
            ));
        }
        let mut changed = self.clone();
        changed.write(&origin, Some(&name))?;
        Ok(changed)
    }

    fn patched(&self, provider: &dyn BareMetalProvider) -> Result<Patched> {
        let name_pointer = provider.data_template_name();
        let mut patched = Patched {
            template: self.rendered(None)?,
            name_origin: ValueOrigin::Template(name_pointer.into()),
        };
        for field in provider.network_fields() {
            let operations = self.operations(field)?;
            // An operation that replaces the whole field makes the earlier ones irrelevant.
            let last_whole = operations.iter().rposition(|operation| below(&operation.path, field).is_some());
            for operation in operations.iter().skip(last_whole.unwrap_or(0)) {
                let value = self.value_of(operation)?;
                match below(&operation.path, field) {
                    Some(rest) => json::write(&mut patched.template, field, value.pointer(rest)),
                    None => json::set_at(&mut patched.template, &operation.path, value.clone()),
                }
                if let Some(rest) = below(&operation.path, name_pointer)
                    && below(field, name_pointer).is_some()
                {
                    patched.name_origin = operation.origin.join(rest);
                }
            }
        }
        Ok(patched)
    }

    fn value_of<'o>(&self, operation: &'o Operation) -> Result<&'o Value> {
        operation.value.as_ref().ok_or_else(|| match &operation.origin {
            ValueOrigin::Variable(name, _) if name != "builtin" => refusal!(
                "patch {} of {} reads variable {name}, which has no value for {}",
                operation.patch,
                self.class.object.key,
                self.member
            )
            .hint("Set the variable in the Cluster's topology."),
            _ => self.obstacle(&operation.patch),
        })
    }

    /// The first patch of the member that uses a field of a variable for more than the value at `pointer`.
    fn other_patch_reading(&self, variable: &str, field: &str, pointer: &str) -> Result<Option<String>> {
        let is_field = |path: &str| {
            let (name, inner) = split_variable(path);
            name == variable && below(&inner, field).or(below(field, &inner)).is_some()
        };
        let is_in_go_template = |text: &str| paths_in(text).any(is_field);
        let reads_field = |step: &Value| {
            let path = json::text(step, "/path").unwrap_or_default();
            let is_read = json::text(step, "/valueFrom/variable").is_some_and(is_field)
                || json::text(step, "/valueFrom/template").is_some_and(is_in_go_template);
            is_read && below(path, pointer).is_none()
        };
        let class = self.class.object.document()?;
        for patch in json::items(&class, "/spec/patches") {
            let mut definitions = Vec::from_iter(json::items(patch, "/definitions"));
            definitions.retain(|definition| slot::selects(definition, self.member.worker_class()));
            let mut steps = definitions.iter().flat_map(|definition| json::items(definition, "/jsonPatches"));
            // A test of whether the variable is set has the same result for every name.
            let condition = json::text(patch, "/enabledIf").filter(|it| tested_variable(it).is_none());
            if steps.any(reads_field) || !definitions.is_empty() && condition.is_some_and(is_in_go_template) {
                return Ok(Some(json::text(patch, "/name").unwrap_or_default().to_owned()));
            }
        }
        Ok(None)
    }
}

/// The paths of the variables in a Go template, such as `a.b` in `{{ .a.b | quote }}`.
fn paths_in(template: &str) -> impl Iterator<Item = &str> {
    let words = template.split(|it: char| !it.is_alphanumeric() && !"._".contains(it));
    words.filter_map(|word| word.strip_prefix('.'))
}
