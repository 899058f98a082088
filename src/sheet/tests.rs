use std::net::IpAddr;

use proptest::prelude::*;

use super::*;

fn sheet(text: &str) -> Sheet {
    parse::<Row>("plan.csv".into(), text).unwrap()
}

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[test]
fn a_european_export_is_read_with_its_true_lines() {
    for newline in ["\n", "\r\n", "\r"] {
        let text = "sep=;\n\"Plan, draft\n\nNotes;IP Address;HOSTNAME;Subnet mask;Gateway;DNS;NIC\n;;;;;;\n\n\
            \"two\nlines\"; 10.0.0.5\u{a0};WEB-1;255.255.255.0;10.0.0.1; \"10.0.0.2; 10.0.0.3\";1\n;DHCP;web-2";
        let sheet = sheet(&text.replace('\n', newline));
        assert_eq!(sheet.bad_rows, []);
        let first = Row {
            line: 7,
            name: "web-1".into(),
            namespace: None,
            nic: Some("1".into()),
            address: AddressCell::Fixed { address: ip("10.0.0.5"), prefix: Some(24) },
            gateways: vec![ip("10.0.0.1")],
            dns: vec![ip("10.0.0.2"), ip("10.0.0.3")],
            pool: None,
        };
        assert_eq!(sheet.rows[0], first);
        assert_eq!((sheet.rows[1].line, sheet.rows[1].address), (9, AddressCell::Dhcp));
    }
}

#[test]
fn every_form_of_address_is_understood() {
    let sheet =
        sheet("machine\taddress\tprefix\tpool\na\tnone\nb\t\t\tp\nc\t10.0.0.5\t\tp\nd\tfd00::5/64\t/64\n");
    let found: Vec<_> = sheet.rows.iter().map(|row| row.address).collect();
    let fixed = |address, prefix| AddressCell::Fixed { address: ip(address), prefix };
    assert_eq!(
        found,
        [AddressCell::NoIp, AddressCell::NextFree, fixed("10.0.0.5", None), fixed("fd00::5", Some(64))]
    );
}

#[test]
fn doubtful_rows_are_named() {
    for (row, problem) in [
        ("a,10.0.0.010,24", "leading zeros"),
        ("a,1.92168E+11,24", "is a number"),
        ("a,10.0.0.5/24,25", "two prefix lengths for 10.0.0.5, /24 and /25"),
        ("a,10.0.0.5", "no prefix"),
        ("a,10.0.0.5,255.0.255.0", "not a netmask"),
        ("a,10.0.0.5,33", "out of range"),
        ("a,,24", "address cell is empty"),
        (",10.0.0.5,24", "machine cell is empty"),
        ("a,dhcp,,p", "also names a pool"),
        ("a,10.0.0.5,24,,x,y", "beyond the header"),
        ("a,10.0.0.5,24,,\"rack\nb,10.0.0.6,24,,", "never closed"),
        ("a,10.0.0.5,24,,\"rack\nb,10.0.0.6,24,,19\"", "never closed"),
    ] {
        let sheet = sheet(&format!("machine,address,prefix,pool,notes\n{row}\n"));
        assert_eq!(sheet.rows, [], "{row}");
        assert_eq!(sheet.bad_rows[0].line, 2, "{row}");
        assert!(sheet.bad_rows[0].problem.contains(problem), "{row}: {sheet:?}");
    }
}

#[test]
fn unusable_sheets_are_refused() {
    let error = |text| parse::<Row>("plan.csv".into(), text).unwrap_err();
    assert!(matches!(error(""), SheetError::NoHeader { .. }));
    assert!(matches!(error("a,10.0.0.5/24"), SheetError::NoHeader { .. }));
    assert!(matches!(error("machine,address\n,\n"), SheetError::NoRows { .. }));
    assert!(matches!(error("machine,IP,address\na,b,c"), SheetError::DuplicateColumn { .. }));
}

#[test]
fn ignored_columns_are_named_and_those_with_addresses_come_first() {
    let names =
        sheet("machine,Adapter,address,Default GW,Empty\na,0,10.0.0.5/24,10.0.0.1,\n").ignored_names();
    assert_eq!(names, [r#""Default GW" (contains addresses)"#, r#""Adapter""#]);
    assert_eq!(sheet("machine,address\na,dhcp\n").ignored_names(), [""; 0]);
}

#[test]
fn a_header_may_repeat_but_not_change() {
    let first = "machine,address,gateway,dns";
    let other = "machine,address,dns,gateway";
    let row = "a,10.0.0.5/24,10.0.0.1,10.0.0.53";
    let changed = parse::<Row>(String::new(), &format!("{first}\n{row}\n{other}\n{row}\n"));
    assert!(matches!(changed, Err(SheetError::ChangedHeader { line: 3, first: 1, .. })));
    assert_eq!(sheet(&format!("{first}\n{row}\n{first}\n{row}\n")).rows.len(), 2);
    for text in [format!("# {other}\n{first}\n{row}\n"), format!("{first}\n# {other}\n{row}\n")] {
        assert_eq!(sheet(&text).rows[0].gateways, [ip("10.0.0.1")]);
    }
}

#[test]
fn a_row_that_is_commented_out_is_not_applied() {
    let sheet = sheet("rack,machine,address\n7,a,dhcp\n# 7,b,dhcp\n#7,c,dhcp\n");
    assert_eq!((sheet.rows.len(), sheet.bad_rows.len(), sheet.bad_rows[0].line), (1, 1, 4));
}

#[test]
fn a_line_of_megabytes_is_refused_unparsed() {
    let text = format!("machine,address\n{}", ",".repeat(2 << 20));
    assert!(matches!(parse::<Row>(String::new(), &text), Err(SheetError::LongLine { line: 2, .. })));
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn no_input_panics(bytes: Vec<u8>, rows in "([,;\"\n\r /é=']|10\\.0\\.0\\.5|dhcp|24|a){0,60}") {
        if let Ok(text) = text::decode(&bytes) {
            let _ = parse::<Row>(String::new(), &text.content);
        }
        let _ = parse::<Row>(String::new(), &format!("machine,address,prefix,dns\n{rows}"));
    }
}

#[test]
fn a_windows_code_page_matters_only_in_the_cells_that_are_read() {
    let bytes = b"machine,IP\xa0address,Ger\xe4t\n# \xe9\na,10.0.0.5/24,B\xfcro\nb\xe9,10.0.0.6/24,\n";
    let sheet = sheet(&text::decode(bytes).unwrap().content);
    assert_eq!(Vec::from_iter(sheet.rows.iter().map(|row| row.name.as_str())), ["a"]);
    assert!(matches!(&sheet.bad_rows[..], [BadRow { line: 4, problem }] if problem.contains("not UTF-8")));
}

#[test]
fn a_host_column_counts_only_where_no_machine_is_named() {
    let hosts = sheet("Host;IP Address;Gateway;Pool\nR1-01;10.0.0.5;10.0.0.1;NODES\nr1-02;;\nr1-03;dhcp;\n");
    let fixed = AddressCell::Fixed { address: ip("10.0.0.5"), prefix: None };
    let rows = Vec::from_iter(hosts.rows.iter().map(|row| (row.name.as_str(), &row.address)));
    assert_eq!((hosts.is_of_hosts, rows), (true, vec![("r1-01", &fixed), ("r1-02", &AddressCell::NextFree)]));
    assert_eq!(hosts.rows[0].pool.as_deref(), Some("nodes"));
    assert!(matches!(&hosts.bad_rows[..], [BadRow { line: 4, .. }]));

    let machines = sheet("host,vm,address\nesx-1,a,dhcp\n");
    assert_eq!((machines.is_of_hosts, machines.rows[0].name.as_str()), (false, "a"));
}

#[test]
fn a_cabling_sheet_may_be_the_listing_of_the_ports() {
    let text =
        "NAMESPACE,HOST,NIC,MAC,SWITCH,PORT,SWITCHPORT\nt,h1,eno1,,,,\nt,h1,,00:00:5e:00:53:01,tor,8.0,t/p\n";
    let sheet = parse::<CablingRow>(String::new(), text).unwrap();
    let rows = Vec::from_iter(sheet.rows.iter().map(|row| (row.line, &*row.nic, &*row.port)));
    assert_eq!((rows, sheet.bad_rows), (vec![(3, "00:00:5e:00:53:01", "8")], vec![]));
    assert!(parse::<CablingRow>(String::new(), "host,address\nh1,10.0.0.5").is_err());
}
