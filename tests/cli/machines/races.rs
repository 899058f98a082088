//! No address is assigned twice, whoever else is allocating.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;

/// The pool has exactly as many addresses as are wanted, so the last ones are fought over.
fn eight_processes_share(pool: fn(&Site, u8) -> Draft<'_>) {
    let lab = Lab::private(Crds::all());
    for (is_served, each) in [(true, 4), (false, 8)] {
        let site = edge_on(&lab);
        let count = 8 * each;
        let pool = pool(&site, 9 + count as u8);
        if is_served { pool.touched() } else { pool }.create();
        site.machines("edge", "m", count, &[nic_without_ip()]);
        let _ipam = is_served.then(|| site.pool_stand_in());
        let claim = |process: usize| {
            let machines: Vec<_> =
                (0..each).map(|index| format!("m-{:03}", process * each + index)).collect();
            line(&site, &format!("claim {} --pool nodes --timeout 4m -y", machines.join(" ")))
                .timeout(Duration::from_secs(600))
                .spawn()
        };
        for process in (0..8).map(claim).collect::<Vec<_>>() {
            process.wait().success();
        }
        let claimed: BTreeSet<_> =
            (0..count).map(|index| site.claimed_ip(&format!("m-{index:03}-0-0")).unwrap()).collect();
        assert_eq!([claimed.len(), recorded(&site).len(), names(&site, "IPAddressClaim").len()], [count; 3]);
        assert!(causes(&site).is_empty());
        let answers = site.list("IPAddressClaim").into_iter().filter(|claim| !finalizers(claim).is_empty());
        assert!(!is_served || answers.count() == count, "the stand-in did not take part");
        // The lab stops with its last site, which is cheaper than emptying it.
        if !is_served {
            return drop(lab);
        }
    }
}

#[test]
fn eight_processes_share_an_in_cluster_pool() {
    eight_processes_share(|site, last| site.pool("nodes", 0, 10, last));
}

#[test]
fn eight_processes_share_a_metal3_pool() {
    eight_processes_share(|site, last| site.metal3_pool("nodes", 0, 10, last));
}

#[test]
fn processes_and_a_stand_in_controller_share_a_pool() {
    for is_metal3 in [false, true] {
        let site = edge();
        let pool =
            if is_metal3 { site.metal3_pool("nodes", 0, 10, 29) } else { site.pool("nodes", 0, 10, 29) }
                .touched()
                .create();
        site.machines("edge", "m", 12, &[nic_without_ip()]);
        let _ipam = site.pool_stand_in();
        let claim = |first: usize| {
            line(
                &site,
                &format!(
                    "claim m-{first:03} m-{:03} m-{:03} m-{:03} --pool nodes -y",
                    first + 1,
                    first + 2,
                    first + 3
                ),
            )
            .spawn()
        };
        let processes = [0, 4, 8].map(claim);
        (0..8).for_each(|index| drop(site.claim(&format!("other-{index}"), &pool).create()));
        for process in processes {
            process.wait().success();
        }
        eventually("all are served", || recorded(&site).len() == 20);
        assert_eq!(recorded(&site).into_iter().collect::<BTreeSet<_>>().len(), 20);
    }
}

/// A proxy that lets another claim get `address` just before the plugin's first write.
fn overtaken(site: &Site, pool: &Value, address: String) -> Proxy {
    let rival = site.clone();
    let pool = pool.clone();
    let is_done = AtomicBool::new(false);
    site.proxy(move |request| {
        if request.is_write() && !is_done.swap(true, Ordering::SeqCst) {
            rival.bind(&rival.claim("rival", &pool).create(), &pool, &address);
        }
        Fault::Pass
    })
}

#[test]
fn the_next_free_address_yields_and_a_named_one_fails() {
    for (is_metal3, is_named) in [(false, false), (false, true), (true, false), (true, true)] {
        let site = edge();
        let pool =
            if is_metal3 { site.metal3_pool("nodes", 0, 19, 20) } else { site.pool("nodes", 0, 19, 20) }
                .create();
        site.machine("edge", "m", &[nic_without_ip()]).create();
        let proxy = overtaken(&site, &pool, site.ip(0, 20));
        let flags = if is_named { format!("--address {}", site.ip(0, 20)) } else { String::new() };
        let outcome =
            line(&site, &format!("claim m --pool nodes {flags} -y")).kubeconfig(&proxy.kubeconfig).run();
        if is_named {
            outcome.code(1).stderr_has("rival");
            assert_eq!(
                (site.devices("m"), names(&site, "IPAddressClaim")),
                (json!([nic_without_ip()]), vec!["rival".to_owned()])
            );
            assert_eq!(recorded(&site), [site.ip(0, 20)]);
        } else {
            outcome.success().stdout_has(&site.ip(0, 19));
            assert_eq!(recorded(&site), [site.ip(0, 19), site.ip(0, 20)]);
        }
    }
}
