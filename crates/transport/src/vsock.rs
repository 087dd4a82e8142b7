//! `AF_VSOCK`, between a virtual machine and its host.

use std::io;

use tokio_vsock::{VMADDR_CID_ANY, VMADDR_CID_HOST, VsockAddr, VsockListener, VsockStream};

use crate::{Origin, Stream};

/// Connects to `port` of the machine `cid`.
pub async fn connect(cid: u32, port: u32) -> io::Result<Stream> {
    Stream::socket(VsockStream::connect(VsockAddr::new(cid, port)).await?.into(), Origin::Vsock)
}

#[derive(Debug)]
pub(crate) struct Bound(VsockListener);

impl Bound {
    pub(crate) fn new(port: u32) -> io::Result<Self> {
        VsockListener::bind(VsockAddr::new(VMADDR_CID_ANY, port)).map(Self)
    }

    /// The next connection, or `None` if it was not the host's: any user of the guest could
    /// otherwise act as the server's.
    pub(crate) async fn accept(&self) -> io::Result<Option<Stream>> {
        let (socket, peer) = self.0.accept().await?;
        if peer.cid() != VMADDR_CID_HOST {
            tracing::warn!("refused a connection from CID {}, which is not the host", peer.cid());
            return Ok(None);
        }
        Stream::socket(socket.into(), Origin::Vsock).map(Some)
    }
}
