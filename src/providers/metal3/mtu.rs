//! Sets the MTU of a data template's link. A VLAN or bond cannot have a larger MTU than its parent links.

use serde_json::Value;

use crate::advice::{Result, refusal, words};
use crate::inventory::{DataLink, DataTemplate};
use crate::object::json;

const DEFAULT: u32 = 1500;
const LARGEST: u32 = 9000;

/// Sets the MTU of link `id`, and returns warnings about the side effects.
pub(super) fn set(template: &DataTemplate, document: &mut Value, id: &str, mtu: u32) -> Result<Vec<String>> {
    if mtu > LARGEST {
        return Err(refusal!("the MTU of a link in a Metal3DataTemplate cannot be larger than {LARGEST}")
            .hint("Give a smaller value with --mtu."));
    }
    let Some(link) = template.link(id) else { return Ok(Vec::new()) };
    let present = |link: &DataLink| link.mtu.unwrap_or(DEFAULT);
    let mut above = template.links.iter().filter(|it| it.id != id && template.below(it).0.contains(id));
    if let Some(upper) = above.find(|it| present(it) > mtu) {
        return Err(refusal!(
            "link {} is built on link {id} and has MTU {}, so {id} cannot have a smaller MTU",
            upper.id,
            present(upper)
        )
        .hint(format!(
            "Lower both in the same command: put --nic {} --mtu {mtu} before --nic {id}.",
            upper.id
        )));
    }
    let below = template.below(link).0.into_iter().filter_map(|id| template.link(id));
    let raised = Vec::from_iter(below.filter(|it| it.id != id && present(it) < mtu).map(|it| it.id.as_str()));
    let lists = document.pointer_mut("/spec/networkData/links").and_then(Value::as_object_mut);
    for entry in lists.into_iter().flatten().filter_map(|(_, list)| list.as_array_mut()).flatten() {
        if json::text(entry, "/id")
            .is_some_and(|it| it == id && link.mtu != Some(mtu) || raised.contains(&it))
        {
            json::set(entry, &["mtu"], mtu);
        }
    }
    let raised = (!raised.is_empty())
        .then(|| format!("The parent links of {id} get MTU {mtu} too: {}.", words::join(raised, ", ")));
    let ports = (mtu > present(link).max(DEFAULT)).then(|| {
        format!(
            "The hosts' switch ports must also allow MTU {mtu}. You can set their MTU with \
             `switch-port set --mtu {mtu}`."
        )
    });
    Ok(raised.into_iter().chain(ports).collect())
}
