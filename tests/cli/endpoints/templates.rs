//! Whole cluster templates go through the filter, and the API server must accept the result.
//!
//! `NETPLAN_TEST_TEMPLATES` names another folder of them, such as the providers' own.

use std::{env, fs};

use super::*;

/// Fills in `${NAME}` and `${NAME:=default}` as clusterctl does, innermost first.
fn filled(template: &str, site: &Site) -> String {
    let mut text = template.to_owned();
    while let Some(start) = text.rfind("${") {
        let end = start + text[start..].find('}').unwrap();
        let variable = &text[start + 2..end];
        let value = match variable.split_once(":=").or(variable.split_once(":-")) {
            Some((_, default)) => default.to_owned(),
            None => match variable {
                "NAMESPACE" => site.namespace.clone(),
                "KUBERNETES_VERSION" => "v1.34.1".into(),
                "IMAGE_CHECKSUM_TYPE" => "sha256".into(),
                "IMAGE_FORMAT" => "raw".into(),
                name if name.ends_with("_EXTRA_CONFIG") => String::new(),
                name if name.ends_with("_COUNT") => "3".into(),
                name if name.ends_with("_PORT") => "6443".into(),
                name if name.ends_with("_B64") => "eA==".into(),
                name if name.ends_with("_ID") => "00000000-0000-4000-8000-000000000000".into(),
                name if name.ends_with("_IP") || name.ends_with("_NAMESERVERS") => site.ip(9, 9),
                _ => "example".into(),
            },
        };
        text.replace_range(start..=end, &value);
    }
    text
}

/// Nothing if the server does not serve the document's kind in its version.
fn try_strictly(site: &Site, document: &Value) -> Option<Result<Value, ApiError>> {
    let root = format!("/apis/{}", text(&document["apiVersion"]));
    let served = site.request("GET", &root, None).ok()?;
    let resource =
        items(&served["resources"]).iter().find(|resource| resource["kind"] == document["kind"])?;
    let path = format!(
        "{root}/namespaces/{}/{}?dryRun=All&fieldValidation=Strict",
        site.namespace,
        text(&resource["name"])
    );
    Some(site.request(
        "POST",
        &path,
        Some(&merged(document.clone(), json!({"metadata": {"namespace": null}}))),
    ))
}

#[test]
fn the_api_server_accepts_every_filtered_template() {
    let site = Site::new();
    let folder = env::var("NETPLAN_TEST_TEMPLATES").unwrap_or_else(|_| EXAMPLES.into());
    let (address, mut accepted) = (site.ip(0, 9), 0);
    for file in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        let input = filled(&fs::read_to_string(&file).unwrap(), &site);
        let full = format!("--host api.example.com --address {address} --advertise --port 8443");
        let ways = if input.contains("kind: AzureCluster") {
            vec![format!("{full} --public-ip-name api"), "--mode internal --address 10.0.0.77".into()]
        } else if input.contains("kind: OpenStackCluster") {
            let modes =
                ["vip", "floating-ip", "octavia"].map(|mode| format!("--mode {mode} --address {address}"));
            modes.into_iter().chain([full]).collect()
        } else if input.contains("  topology:") {
            vec![format!("--address {address}")]
        } else {
            vec![format!("--address {address}"), full]
        };
        let originals: Vec<Value> = serde_saphyr::from_multiple(&input).unwrap();
        for flags in ways {
            let outcome = offline(&input, &flags);
            offline(&outcome.success().stdout, &flags).success().stdout_is(&outcome.stdout);
            assert_ne!(outcome.stdout, input);
            for document in outcome.yaml() {
                let about = format!("{} in {} after {flags}", document["kind"], file.display());
                match try_strictly(&site, &document) {
                    Some(Ok(_)) => accepted += 1,
                    Some(Err(error)) => panic!("{about}: {error:?}"),
                    // A set of CRDs may lack a machine template, and an older generation a whole version.
                    None => assert!(
                        originals.contains(&document)
                            || text(&document["kind"]).ends_with("MachineTemplate")
                            || site.is_v1beta1("Cluster"),
                        "{about} is not served"
                    ),
                }
            }
        }
    }
    assert!(accepted > 0);
}
