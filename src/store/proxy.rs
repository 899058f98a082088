//! Chooses a proxy by kubectl's rules, which are Go's.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// Chooses the proxy for a server. A proxy in the kubeconfig is used whatever the environment says.
pub(super) fn choose(
    server: &Uri,
    own: Option<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, String> {
    let either =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|it| !it.is_empty());
    let is_plain = server.scheme_str() == Some("http");
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
    let is_direct = host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        || either("NO_PROXY")
            .is_some_and(|list| list.to_lowercase().split(',').any(|it| exempts(it.trim(), &host, port)));
    let variable = if is_plain { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let of_environment = if is_direct { None } else { either(variable) };
    let parse = |text: String| {
        let url = if text.contains("://") { text } else { format!("http://{text}") };
        // The URL may contain a password, so the error does not quote it.
        url.parse().map_err(|error| format!("the proxy's address is not a URL: {error}"))
    };
    own.filter(|it| !it.is_empty()).or(of_environment).map(parse).transpose()
}

/// An entry is `*`, a CIDR, an address or a domain. The last two may have a port, and `.domain` leaves out the domain itself.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(subnet) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| subnet.contains(&address));
    }
    let is_address = entry.parse::<IpAddr>().is_ok();
    let with_port = if is_address { None } else { entry.rsplit_once(':') };
    let name = match with_port {
        Some((name, own)) if own == port.to_string() => name.trim_matches(['[', ']']),
        Some(_) => return false,
        None => entry,
    };
    match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        _ if entry == "*" => true,
        (Some(address), _) => name.parse() == Ok(address),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, own: Option<&str>, no_proxy: &str) -> Option<String> {
        let variable = |name: &str| match name {
            "HTTPS_PROXY" => Some(String::new()),
            "https_proxy" => Some("proxy.example:3128".into()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        choose(&server.parse().unwrap(), own.map(Into::into), variable).unwrap().map(|it| it.to_string())
    }

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, exempting, others) in [
            (
                "https://api.example.com:6443",
                "*|Example.com|x, .example.com,|*.example.com|api.example.com:6443",
                "|,|ample.com|.api.example.com|api.example.com:443|a b/c",
            ),
            (
                "https://192.0.2.5",
                "192.0.2.0/24|192.0.2.5|192.0.2.5:443",
                "2.5|192.0.2.0/30|192.0.2.5:6443|2001:db8::/32",
            ),
            (
                "https://[2001:db8::5]:6443",
                "2001:DB8:0::5|[2001:db8::5]:6443|2001:db8::/32",
                "2001:db8::6|[2001:db8::5]:1",
            ),
        ] {
            exempting.split('|').for_each(|list| assert_eq!(chosen(server, None, list), None, "{list}"));
            for list in others.split('|') {
                assert_eq!(
                    chosen(server, None, list).as_deref(),
                    Some("http://proxy.example:3128/"),
                    "{list}"
                );
            }
        }
    }

    #[test]
    fn only_the_kubeconfigs_own_proxy_is_used_for_everything() {
        for server in ["https://localhost:1", "https://127.0.0.2", "https://[::1]", "http://192.0.2.5"] {
            assert_eq!(chosen(server, None, ""), None);
            assert_eq!(
                chosen(server, Some("socks5://bastion:1"), "*").as_deref(),
                Some("socks5://bastion:1/")
            );
        }
    }
}
