//! Chooses the attachment that a port will refer to. Ports share attachments, so an existing attachment is
//! never edited.

use super::PortPlanner;
use crate::advice::{Result, refusal, words};
use crate::inventory::Check;
use crate::inventory::switching::{Attachment, PortSetting};
use crate::object::{Key, marks};
use crate::plan::Step;
use crate::providers::switching::{PROVISIONING_ATTACHMENT, SwitchApi};

/// Whether the attachment has exactly this setting, and is not being deleted.
pub(super) fn has_exactly(attachment: &Attachment, setting: &PortSetting) -> bool {
    attachment.setting == *setting && attachment.ignored.is_empty() && !attachment.object.is_deleting()
}

/// The digest in the name of a trunk's attachment. Clusters store these names, so the text must not change.
fn trunk_digest(setting: &PortSetting) -> String {
    let mut text = match setting.native {
        Some(native) => format!("native {native}, tagged {}", setting.tagged),
        None => format!("tagged {}", setting.tagged),
    };
    text.extend(setting.mtu.map(|mtu| format!(", MTU {mtu}")));
    marks::digest(&text)
}

impl<'a> PortPlanner<'_, 'a> {
    /// The key of an attachment with this setting, or a key for a new attachment. The name is derived from
    /// the setting, so that all jobs and reruns choose the same name.
    pub(super) fn attachment_for(
        &self,
        api: &'static dyn SwitchApi,
        namespace: &str,
        setting: &PortSetting,
    ) -> Key {
        let inventory = self.fabric.inventory;
        let attachments = &self.fabric.switching().attachments;
        let mut known = attachments.in_namespace(namespace).filter(|it| self.is_usable(it));
        if let Some(equal) = known.find(|it| it.api == api.capabilities().name && has_exactly(it, setting)) {
            return equal.object.key.clone();
        }
        let mut base = match setting.native {
            Some(native) if self.tenancy.is_for_provisioning(setting) => {
                format!("{PROVISIONING_ATTACHMENT}{native}")
            }
            Some(native) if setting.tagged.is_empty() => format!("vlan-{native}"),
            _ => format!("trunk-{}", trunk_digest(setting)),
        };
        base.extend(setting.mtu.map(|mtu| format!("-mtu-{mtu}")));
        let mut key = Key::new(api.capabilities().kind.clone(), namespace, &base);
        for number in 2.. {
            if attachments.get(&key).is_none_or(|it| has_exactly(it, setting))
                && !inventory.malformed.contains_key(&key)
            {
                break;
            }
            key.name = format!("{base}-{number}");
        }
        key
    }

    /// Edited files must not come to depend on an object that only the cluster has.
    fn is_usable(&self, attachment: &Attachment) -> bool {
        !self.scope.files_only || attachment.object.is_from_file()
    }

    pub(super) fn named_attachment(
        &self,
        api: &'static dyn SwitchApi,
        namespace: &str,
        name: &str,
    ) -> Result<&'a Attachment> {
        let (namespace, name) = name.split_once('/').unwrap_or((namespace, name));
        let key = Key::new(api.capabilities().kind.clone(), namespace, name);
        let attachments = &self.fabric.switching().attachments;
        attachments.get(&key).filter(|it| !it.object.is_deleting()).ok_or_else(|| {
            let of_api = attachments.in_namespace(namespace).filter(|it| it.api == api.capabilities().name);
            let names = of_api.map(|it| it.object.name());
            refusal!("cannot find {key}{}", words::did_you_mean(name, names))
                .hint("Correct --attachment, or give the VLANs with --vlan or with --native and --tagged.")
        })
    }

    /// The steps that create the attachment if it is new, and verify that it has not changed since the
    /// preview.
    pub(super) fn ensure_attachment(
        &mut self,
        api: &'static dyn SwitchApi,
        key: &Key,
        setting: &PortSetting,
    ) -> Vec<Step> {
        let exists = self.fabric.switching().attachments.get(key).is_some_and(|it| self.is_usable(it));
        let mut steps = Vec::new();
        if !exists && self.is_first_draft(key) {
            steps.extend(api.capabilities().draft(self.fabric.inventory, key, setting).map(Step::Create));
        }
        // Files cannot change between the preview and the write.
        if self.scope.files_only {
            return steps;
        }
        let name = key.to_string();
        let setting = setting.clone();
        steps.push(Step::Require(Check::new(
            key,
            format!("{key} is unchanged since the preview"),
            move |seen| {
                let is_unchanged =
                    seen.switching.attachments.iter().next().map_or(!exists, |it| has_exactly(it, &setting));
                (!is_unchanged)
                    .then(|| format!("{name} has changed since the preview; run the command again"))
            },
        )));
        steps
    }
}
