//! `reserve` for a range, and the map of a pool.

use super::*;
use crate::machines::{recorded, run, without_writes};

#[test]
fn a_range_is_reserved_whole_or_not_at_all() {
    let site = Site::new();
    site.pool("nodes", 0, 10, 20).create();
    site.machine("edge", "static", &[static_nic(&site.cidr(0, 18))]).create();
    let reserve = |range: String| format!("reserve --pool nodes --reason ingress -y --address {range}");
    without_writes(&site, &reserve(site.range(0, 16, 19))).code(1).stderr_has("static address");
    without_writes(&site, &reserve(site.cidr(0, 12))).code(2).stderr_has("for the whole subnet");
    without_writes(&site, &reserve(site.range(0, 30, 40))).code(1).stderr_has("contains no address that");
    let block = reserve(format!("{}/29", site.ip(0, 8)));
    run(&site, &block).success().stderr_has(&format!("the pool never assigns them: {}", site.range(0, 8, 9)));
    assert_eq!(recorded(&site), [10, 11, 12, 13, 14, 15].map(|host| site.ip(0, host)));
    without_writes(&site, &block).success().stdout_lacks("done");
    site.pool6("six", 1, 0, 0xffff).create();
    let huge = format!("reserve --pool six --reason x -y --address {}", site.range6(1, 0, 0xffff));
    without_writes(&site, &huge).code(1).stderr_has("at most 1024");
}

#[test]
fn a_range_is_released_whole_or_not_at_all() {
    let site = Site::new();
    site.pool("nodes", 0, 10, 20).create();
    run(&site, &format!("reserve --pool nodes --reason x -y --address {}", site.range(0, 12, 17))).success();
    site.machine("edge", "static", &[static_nic(&site.cidr(0, 17))]).create();
    let release = |range: String| format!("release {range} -y");
    without_writes(&site, &release(site.range(0, 10, 20))).code(1).stderr_has("is in use");
    without_writes(&site, &release(site.cidr(0, 12))).code(2).stderr_has("for the whole subnet");
    without_writes(&site, "release edge-0").code(2).stderr_has("claim/NAME");
    let block = release(format!("{}/29", site.ip(0, 8)));
    run(&site, &block).success();
    assert_eq!(recorded(&site), [16, 17].map(|host| site.ip(0, host)));
    without_writes(&site, &block).success().stdout_has("has no allocated addresses");
    site.machine("edge", "other", &[static_nic(&site.cidr(0, 16))]).create();
    let mixed = release(format!("{} {}", site.range(0, 16, 17), site.ip(0, 17)));
    without_writes(&site, &mixed).code(1).stderr_has(&format!("{} is in use", site.ip(0, 16)));
}

#[test]
fn a_range_that_takes_more_than_one_block_of_reservations_is_a_risk() {
    let site = Site::new();
    let pool = site.pool("nodes", 0, 10, 20).create();
    run(&site, &format!("reserve --pool nodes --reason nfs -y --address {}", site.range(0, 12, 13)))
        .success();
    run(&site, &format!("reserve --pool nodes --reason printer -y --address {}", site.ip(0, 14))).success();
    run(&site, &format!("byo-endpoint soon --address {} --reserve-only -y", site.ip(0, 16))).success();
    let kept = site.claim("kept", &pool).annotate("kubectl-netplan/keep", "true").create();
    site.bind(&kept, &pool, &site.ip(0, 18));
    let release = |first, last| format!("release {} -y", site.range(0, first, last));
    for (first, last, lost) in
        [(12, 14, "printer"), (15, 16, "the endpoint of Cluster soon"), (17, 18, "keep")]
    {
        without_writes(&site, &release(first, last))
            .code(1)
            .stderr_has(lost)
            .stderr_has("--allow reservation-lost");
    }
    run(&site, &(release(12, 16) + " --allow reservation-lost")).success();
    assert_eq!(recorded(&site), [site.ip(0, 18)]);
}

#[test]
fn the_map_tells_every_state_without_colour() {
    let site = Site::new();
    let pool = site.pool("nodes", 0, 10, 20).spec(json!({"excludedAddresses": [site.ip(0, 14)]})).create();
    site.bind(&site.claim("c", &pool).create(), &pool, &site.ip(0, 10));
    site.machine("edge", "static", &[static_nic(&site.cidr(0, 12))]).create();
    run(&site, "reserve --pool nodes --reason printer -y").success();
    run(&site, "pools nodes").success().stdout_has(&format!("{}   #.!.x... ..R\n", site.ip(0, 10)));
}

#[test]
fn a_whole_ipv6_subnet_is_scaled_to_a_screen() {
    let site = Site::new();
    let pool = site.pool6("six", 1, 0, 1).spec(json!({"addresses": [site.cidr6(1, 0)]})).create();
    site.bind(&site.claim("c", &pool).create(), &pool, &site.ip6(1, 9));
    let outcome = run(&site, "pools six");
    outcome.success().stdout_has("+....... ........").stdout_has("stands for 2^55 addresses");
    assert!(outcome.stdout.lines().count() < 32, "{outcome}");
}
