//! The sockets that wait for connections, found through `/proc`.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::net::{IpAddr, SocketAddr};

/// Where a socket listens.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    /// On a TCP port.
    Tcp(SocketAddr),
    /// On a UDP port, with no peer.
    Udp(SocketAddr),
    /// On a Unix socket. An abstract name starts with `@`.
    Unix(String),
}

/// A listening socket.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Socket {
    /// Where.
    pub address: Address,
    /// What `/proc/PID/fd` calls it.
    pub inode: u64,
}

/// The kernel's numbers for `TCP_LISTEN` and `TCP_CLOSE`, which is also an unconnected UDP socket's.
const LISTENING: &str = "0A";
const UNCONNECTED: &str = "07";

/// `__SO_ACCEPTCON`, among a Unix socket's flags.
const ACCEPTS: &str = "00010000";

/// Those on TCP ports, in this network namespace.
pub fn tcp() -> io::Result<Vec<Socket>> {
    // A kernel may lack IPv6, but without this file nothing can be known.
    let tables = fs::read_to_string("/proc/net/tcp")? + &read("/proc/net/tcp6");
    Ok(internet(&tables, LISTENING, Address::Tcp).collect())
}

/// All of them, in this network namespace.
pub fn all() -> io::Result<Vec<Socket>> {
    let mut sockets = tcp()?;
    sockets.extend(internet(
        &(read("/proc/net/udp") + &read("/proc/net/udp6")),
        UNCONNECTED,
        Address::Udp,
    ));
    sockets.extend(read("/proc/net/unix").lines().filter_map(unix));
    Ok(sockets)
}

/// A text that changes when the number of TCP sockets does. It costs a hundredth of [`tcp`], which
/// walks the kernel's whole hash table.
pub fn tcp_count() -> String {
    let counts = read("/proc/net/sockstat") + &read("/proc/net/sockstat6");
    counts.lines().filter(|line| line.starts_with("TCP")).collect()
}

/// The lowest pid that holds each socket, by inode, among the processes that may be inspected.
pub fn owners() -> HashMap<u64, u32> {
    let entries = |path: &str| fs::read_dir(path).into_iter().flatten().flatten();
    let mut owners = HashMap::new();
    for pid in entries("/proc").filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok())
    {
        let inode = |descriptor: fs::DirEntry| {
            let target = fs::read_link(descriptor.path()).ok()?;
            target.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
        };
        for inode in entries(&format!("/proc/{pid}/fd")).filter_map(inode) {
            owners.entry(inode).or_insert(pid);
        }
    }
    owners
}

/// The name of a process's program, as `ps` shows it. Its arguments may hold secrets.
pub fn program(pid: u32) -> String {
    read(&format!("/proc/{pid}/comm")).trim_end_matches('\n').into()
}

fn read(path: &str) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn internet(
    table: &str,
    state: &str,
    kind: fn(SocketAddr) -> Address,
) -> impl Iterator<Item = Socket> {
    table.lines().filter_map(move |line| {
        let mut columns = line.split_ascii_whitespace();
        let (host, port) = columns.nth(1)?.split_once(':')?;
        if columns.nth(1)? != state {
            return None;
        }
        // It is printed as 32-bit words, each in this machine's byte order.
        let mut bytes = Vec::new();
        for start in (0..host.len()).step_by(8) {
            bytes.extend(u32::from_str_radix(host.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
        }
        let host = match <[u8; 4]>::try_from(bytes) {
            Ok(short) => IpAddr::from(short),
            Err(long) => IpAddr::from(<[u8; 16]>::try_from(long).ok()?),
        };
        let address = SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?);
        Some(Socket { address: kind(address), inode: columns.nth(5)?.parse().ok()? })
    })
}

fn unix(line: &str) -> Option<Socket> {
    // The name comes after seven columns, and may hold spaces.
    let mut columns = [""; 7];
    let mut rest = line;
    for column in &mut columns {
        (*column, rest) = rest.trim_start().split_once(' ')?;
    }
    let inode = columns[6].parse().ok()?;
    (columns[3] == ACCEPTS).then(|| Socket { address: Address::Unix(rest.into()), inode })
}
