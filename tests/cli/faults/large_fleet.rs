//! In a large fleet a write leaves out the lists that repeat others, and must still see every holder.

use crate::machines::{edge_on, line, run};
use crate::support::*;

#[test]
fn no_holder_in_another_namespace_is_missed() {
    let lab = Lab::private(Crds::all());
    let (site, far) = (edge_on(&lab), edge_on(&lab));
    let numbers = Vec::from_iter(0..501u16);
    concurrently(&numbers, |number| {
        far.machine("edge", &format!("m{number}"), &[dhcp_nic()]).booted(&[&far.ip6(1, number + 1)]).create()
    });
    site.machine("edge", "m", &[held_nic()]).create();
    // Whether the address is refused, and which kinds were listed whole in every namespace.
    let attempt = |host: u8| {
        let proxy = site.proxy(|_| Fault::Pass);
        let words = format!("claim m --address {} --dry-run", site.cidr(0, host));
        let outcome = line(&site, &words).kubeconfig(&proxy.kubeconfig).run();
        let is_listed = |plural: &&str| {
            proxy.requests().iter().any(|it| {
                it.is("GET", &format!("/{plural}?"))
                    && !it.is("GET", "/namespaces/")
                    && !it.is("GET", "limit=1")
                    && !it.header("accept").is_some_and(|accept| accept.contains("as="))
            })
        };
        let listed = Vec::from_iter(["machines", "vspherevms"].into_iter().filter(is_listed));
        (outcome.stderr.contains(&format!("{} is ", site.ip(0, host))), listed)
    };
    let refuses = |host: u8, listed: &[&str]| {
        eventually("the caches have the holder", || attempt(host).0);
        assert_eq!(attempt(host), (true, listed.to_vec()));
    };
    eventually("the caches have the fleet", || attempt(5) == (false, vec![]));

    far.machine("edge", "static", &[static_nic(&site.cidr(0, 5))]).create();
    refuses(5, &[]);
    far.machine("edge", "leased", &[dhcp_nic()]).booted(&[&site.ip(0, 6)]).create();
    refuses(6, &[]);
    far.machine("edge", "early", &[dhcp_nic()]).powered_on().create();
    far.patch_status("VSphereVM", "early", json!({"addresses": [site.ip(0, 7)]}));
    refuses(7, &[]);
    far.machine("edge", "orphan", &[static_nic(&site.cidr(0, 8))]).booted(&[&site.ip(0, 8)]).create();
    far.patch("VSphereMachine", "orphan", json!({"metadata": {"finalizers": null}}));
    far.delete("VSphereMachine", "orphan");
    refuses(8, &["machines", "vspherevms"]);

    run(&site, "describe m").success().stderr_has("Other namespaces were not searched");
    let report = run(&site, "status -A -o json").success().json();
    assert!(
        items(&report["findings"]).iter().any(|it| it["machine"] == "m" && it["code"] == "nic-unaddressed")
    );
}
