//! The guard that keeps a URL which anyone can register from reaching this machine's own network.
//!
//! A host name is resolved here and only its public addresses are passed on, so a name cannot
//! change its address between the check and the connection.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

/// Why such a URL is refused.
pub const NOT_PUBLIC: &str = "its address is loopback, link-local or private";

/// Hands the connector only public addresses, so the address that was checked is the one that is
/// connected to.
pub struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<_> = found.filter(|address| is_public(address.ip())).collect();
            if public.is_empty() {
                Err(NOT_PUBLIC.into())
            } else {
                Ok(Box::new(public.into_iter()) as Addrs)
            }
        })
    }
}

/// Follows IANA's special-purpose registries, as the unstable `IpAddr::is_global` does.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    match address.octets() {
        // "This network", multicast and the reserved block above it.
        [0 | 224.., ..] => false,
        // Carrier-grade NAT.
        [100, 64..128, ..] => false,
        // Protocol assignments and benchmarking.
        [192, 0, 0, _] | [198, 18..20, ..] => false,
        _ => {
            let is_local = address.is_loopback() || address.is_private() || address.is_link_local();
            !is_local && !address.is_documentation()
        }
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // Protocol assignments, such as Teredo, and documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] => false,
        // 6to4. Like Teredo, it holds an IPv4 address, which could be any.
        [0x2002, ..] => false,
        // The rest of global unicast.
        [0x2000..0x4000, ..] => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn only_globally_routed_addresses_are_public() {
        let hidden = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.0.1 169.254.169.254 100.64.0.1 \
                      0.0.0.0 224.0.0.1 255.255.255.255 198.18.0.1 :: ::1 fe80::1 fd00:ec2::254 \
                      ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        for address in hidden.split(' ') {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in [
            "1.1.1.1",
            "172.32.0.1",
            "100.128.0.1",
            "2606:4700::1",
            "::ffff:1.1.1.1",
        ] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
