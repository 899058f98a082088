//! Sets the MTU of a data template's link. No link can carry more than those that it rests on.

use serde_json::Value;

use crate::advice::{Result, refusal, words};
use crate::inventory::{DataLink, DataTemplate};
use crate::object::json;

const DEFAULT: u32 = 1500;
const LARGEST: u32 = 9000;

/// Gives warnings of what else follows.
pub(super) fn set(template: &DataTemplate, document: &mut Value, id: &str, mtu: u32) -> Result<Vec<String>> {
    if mtu > LARGEST {
        return Err(refusal!("a link's MTU is at most {LARGEST}").hint("give a smaller --mtu"));
    }
    let Some(link) = template.link(id) else { return Ok(Vec::new()) };
    let present = |link: &DataLink| link.mtu.unwrap_or(DEFAULT);
    let mut above = template.links.iter().filter(|it| it.id != id && template.below(it).0.contains(id));
    if let Some(upper) = above.find(|it| present(it) > mtu) {
        return Err(refusal!("link {} rests on {id}, and has MTU {}", upper.id, present(upper))
            .hint(format!("lower that first, in the same command: --nic {} --mtu {mtu}", upper.id)));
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
        .then(|| format!("What {id} rests on gets MTU {mtu} too: {}.", words::join(raised, ", ")));
    let ports = (mtu > present(link).max(DEFAULT))
        .then(|| format!("The hosts' switch ports must carry MTU {mtu}; `switch-port set --mtu` sets that."));
    Ok(raised.into_iter().chain(ports).collect())
}
