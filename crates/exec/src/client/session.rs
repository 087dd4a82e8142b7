//! The conversation with an agent, under every way of running a command.

use std::convert::Infallible;

use sandwire_exec_proto::{Channel, Frame, MAX_LINE_BYTES};
use sandwire_transport::{Buffer, Printable, Stream};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::{Error, ExitStatus};
use crate::wire::{self, Incoming, Outgoing};

pub(super) struct Session {
    incoming: Incoming,
    outgoing: Outgoing,
}

impl Session {
    /// Nothing is sent until the session runs.
    pub(super) fn open(stream: Stream, request: Frame) -> Result<Self, Error> {
        let (incoming, mut outgoing, _) = wire::split(stream);
        match outgoing.queue(&request) {
            Ok(..=MAX_LINE_BYTES) => Ok(Self { incoming, outgoing }),
            _ => Err(Error::TooLarge),
        }
    }

    /// Runs to the terminal frame. `started` is called at the first sign that the command runs.
    pub(super) async fn run(
        mut self,
        stdin: Option<impl AsyncRead + Unpin>,
        stdout: impl AsyncWrite + Unpin,
        stderr: impl AsyncWrite + Unpin,
        started: impl FnOnce(Option<u32>),
    ) -> Result<ExitStatus, Error> {
        tokio::select! {
            Err(error) = send(&mut self.outgoing, stdin) => Err(error),
            ended = receive(&mut self.incoming, stdout, stderr, started) => ended,
        }
    }
}

/// A failed write is no error here: the agent's last frame may still be on its way.
async fn send(
    outgoing: &mut Outgoing,
    stdin: Option<impl AsyncRead + Unpin>,
) -> Result<Infallible, Error> {
    if let Some(mut stdin) = stdin {
        let mut buffer = Buffer::default();
        let failed = |cause| Error::Local { channel: Channel::Stdin, cause };
        while outgoing.flush().await.is_ok() && buffer.fill(&mut stdin).await.map_err(failed)? > 0 {
            _ = outgoing.queue_data(Channel::Stdin, &mut buffer);
        }
    }
    _ = outgoing.send(&Frame::StdinClose).await;
    std::future::pending().await
}

async fn receive(
    incoming: &mut Incoming,
    mut stdout: impl AsyncWrite + Unpin,
    mut stderr: impl AsyncWrite + Unpin,
    started: impl FnOnce(Option<u32>),
) -> Result<ExitStatus, Error> {
    let mut started = Some(started);
    loop {
        let first = started.is_some();
        let frame = incoming.next().await.map_err(|error| Error::undecodable(error, first))?;
        let frame = frame.ok_or(Error::Lost(None))?;
        // Upstream's output can overtake its `started`.
        if matches!(
            frame,
            Frame::Started { .. } | Frame::Stdout(_) | Frame::Stderr(_) | Frame::Exit { .. }
        ) && let Some(started) = started.take()
        {
            started(if let Frame::Started { pid } = frame { pid.try_into().ok() } else { None });
        }
        match frame {
            Frame::Started { .. } => {}
            Frame::Stdout(bytes) => deliver(Channel::Stdout, &bytes, &mut stdout).await?,
            Frame::Stderr(bytes) => deliver(Channel::Stderr, &bytes, &mut stderr).await?,
            Frame::Exit { code } => return Ok(ExitStatus::from_wire(code)),
            Frame::Error { message } => return Err(Error::reported(message, first)),
            other => {
                tracing::debug!("ignoring a frame of type {:.64}", Printable(other.type_name()))
            }
        }
    }
}

async fn deliver(
    channel: Channel,
    bytes: &[u8],
    to: &mut (impl AsyncWrite + Unpin),
) -> Result<(), Error> {
    let delivered = async {
        to.write_all(bytes).await?;
        to.flush().await
    };
    delivered.await.map_err(|cause| Error::Local { channel, cause })
}
