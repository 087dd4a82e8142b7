//! One TCP connection on the sandbox's loopback, as if it were a command's stdin and stdout.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use sandwire_exec_proto::extension::Forward;
use sandwire_exec_proto::{Channel, Frame};
use sandwire_transport::{Parcel, Stream};
use tokio::net::TcpStream;
use tokio::sync::watch;

use super::input::{self, Progress, Sink};
use super::output::{Speaker, TURN_BYTES};
use super::refusal::Refusal;
use super::{Client, Verdict};

pub(super) async fn run(request: Forward, client: &mut Client) -> Verdict {
    client.agree(&request.options);
    let (mut reader, writer, _) =
        match client.stop.run_until_cancelled(connect(request.port)).await? {
            Ok(stream) => stream.split(),
            Err(cause) => return Some(Err(Refusal::Connect(request.port, cause))),
        };
    let (terms, (progress, mut heard)) = (client.terms, watch::channel(Progress::default()));
    _ = client.outgoing.queue(&Frame::Started { pid: 0, granted: terms.granted() });
    let output = async {
        let (mut speaker, mut parcel) = (
            Speaker::new(&mut client.outgoing, terms, heard.clone()).await.ok()?,
            Parcel::default(),
        );
        loop {
            match speaker.during(parcel.fill(&mut reader, TURN_BYTES)).await.ok()? {
                Ok(0) => break,
                Ok(_) => speaker.send(Channel::Stdout, &mut parcel).await.ok()?,
                Err(cause) => return Some(Err(Refusal::Reset(cause))),
            }
        }
        speaker.outgoing.send(&Frame::StdoutClose).await.ok()?;
        speaker.during(async { _ = heard.wait_for(|input| input.closed).await }).await.ok()?;
        Some(Ok(Frame::exit(0)))
    };
    tokio::select! {
        verdict = output => verdict,
        verdict = input::feed(&mut client.incoming, &client.hangup, terms, Sink::Stream(writer), &progress, drop) => verdict,
        () = client.stop.cancelled() => None,
    }
}

async fn connect(port: u16) -> io::Result<Stream> {
    let dial = |address: IpAddr| TcpStream::connect((address, port));
    // A server that was told `localhost` may have taken either.
    let socket = match dial(Ipv4Addr::LOCALHOST.into()).await {
        Err(error) => dial(Ipv6Addr::LOCALHOST.into()).await.map_err(|_| error)?,
        Ok(socket) => socket,
    };
    Stream::tcp(socket)
}
