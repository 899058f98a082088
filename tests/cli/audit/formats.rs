//! Listings for spreadsheets, for `xargs` and for narrow terminals.

use super::*;
use crate::machines::{edge, edge_on, line, run, without_writes};

#[test]
fn every_listing_is_even_csv_with_a_header_and_no_formula() {
    let site = edge();
    let listings = ["status", "check", "pools", "addresses", "switch-port list", "switch-port limit"];
    let rows = |listing: &str| {
        let outcome = run(&site, &format!("{listing} -o csv"));
        let mut reader = csv::Reader::from_reader(outcome.stdout.as_bytes());
        assert!(reader.headers().unwrap().iter().any(|header| header == "NAMESPACE"), "{outcome}");
        Vec::from_iter(reader.records().map(Result::unwrap))
    };
    assert!(rows("status").is_empty() && rows("pools").is_empty());
    site.pool("nodes", 0, 10, 20).annotate(NETWORK, "=1+1").create();
    site.machines("edge", "m", 20, &[nic_without_ip()]);
    let cells =
        listings.iter().flat_map(|it| rows(it)).flat_map(|row| Vec::from_iter(row.iter().map(str::to_owned)));
    let cells = Vec::from_iter(cells);
    assert!(cells.contains(&"'=1+1".into()) && !cells.iter().any(|it| it.starts_with(['=', '+', '-', '@'])));
    assert_eq!(rows("status").len(), 20);
    without_writes(&site, "claim m-000 --dhcp -o csv").code(2);
}

#[test]
fn csv_keeps_its_headers_and_keywords_where_tables_use_other_words() {
    let pools = "NAMESPACE,NAME,TOTAL,USED,FREE,WAITING,HEADROOM,KIND,NETWORK,RANGES\n\
                 prod,nodes,4,3,1,0,short,InClusterIPPool,,192.0.2.10-192.0.2.13\n";
    on_example(&["pools", "-o", "csv"]).success().stdout_is(pools);
    on_example(&["pools"]).success().stdout_has("ROLLOUT").stdout_has("blocked");

    let preallocating = "apiVersion: ipam.metal3.io/v1alpha1
kind: IPPool
metadata: {name: metal, namespace: prod}
spec:
  namePrefix: metal
  prefix: 24
  pools: [{start: 198.51.100.10, end: 198.51.100.20}]
  preAllocations: {r1-01-metal: 198.51.100.10}
";
    let example = std::fs::read_to_string(EXAMPLE[1]).unwrap();
    let repository = Repository::of(&[("site.yaml", &example), ("metal.yaml", preallocating)]);
    repository.run("addresses -f . -o csv").matches_snapshot("addresses_as_csv");
    repository.run("addresses -f .").matches_snapshot("addresses_as_table");
}

#[test]
fn names_come_once_each_and_tables_fit_the_terminal() {
    let site = edge();
    let long = "edge-workers-with-a-long-name-7d9f8c6b5-x2k4p";
    site.machine("edge", long, &[nic_without_ip(), nic_without_ip()]).create();
    site.machine("edge", "b", &[nic_without_ip()]).create();
    site.machine("edge", &format!("{long}2"), &[static_nic(&site.cidr(0, 5))]).create();
    site.claim("of-no-machine", &site.pool("gone", 0, 10, 20).object).create();
    run(&site, "status -o name").success().stdout_is(&format!("b\n{long}\n"));
    for listing in ["status", "addresses"] {
        let mut terminal = line(&site, listing).pty();
        terminal.wait().success();
        let screen = terminal.transcript();
        let mut rows =
            screen.lines().filter(|line| line.contains(long) && !line.contains("kubectl")).peekable();
        assert!(rows.peek().is_some() && rows.all(|row| row.trim_end().chars().count() <= 80), "{screen}");
    }
}

#[test]
fn an_idle_namespace_tells_of_the_others_only_to_a_person_who_may_look() {
    let lab = Lab::private(Crds::all());
    let site = edge_on(&lab);
    let other = edge_on(&lab);
    run(&site, "status").success().stderr_lacks("other namespace");
    other.machines("edge", "m", 2, &[nic_without_ip(), nic_without_ip()]);
    let pointer = "2 Machines or other objects are waiting in other namespaces. To see them, run: \
                   kubectl netplan status -A";
    run(&site, "status").success().stderr_has(pointer);
    assert_eq!(run(&site, "status -o name").success().stdout_is("").stderr, "");
    let tenant = site.user("tenant").allow(&["get", "list"], &["*"]);
    assert_eq!(line(&site, "status").kubeconfig(&tenant.kubeconfig).run().success().stderr, "");
}
