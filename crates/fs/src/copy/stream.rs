//! Copying a stream of unknown length into a file.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::{BufMut, BytesMut};
use sandwire_fs_proto::{Basis, ErrorKind, Node, NodeKind, Role};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::ends::{Attempt, Direction, Ends};
use super::flow::{Flow, OnChange, PIECE_BYTES, Work};
use super::plan::{SETGID, SETUID};
use super::scan::Scan;
use super::tally::Tally;
use super::{Change, CopyOptions, Report};
use crate::path::split;
use crate::tree::{Edit, Selection};
use crate::{Client, Error};

const NEW_FILE_MODE: u32 = 0o644;

/// What errors call the stream.
const STREAM: &str = "-";

pub(super) async fn put(
    client: &Client,
    reader: impl AsyncRead + Unpin,
    to: &str,
    options: &CopyOptions,
) -> Result<Report, Error> {
    let tally = Tally::new(options);
    let connected = async {
        client.connected().await?.is_extended().await?;
        Ok::<_, Error>(Ends::new(client, Direction::Put, Attempt::First).await)
    };
    let ends = options.stop.run_until_cancelled(connected).await.ok_or(Error::Interrupted)??;
    let written = tokio::select! {
        biased;
        () = options.stop.cancelled() => Err(Error::Interrupted),
        written = write(&ends, reader, to, options, &tally) => written,
    };
    if written.is_err() {
        // No later copy could go on from it.
        drop(ends.sink().apply(Edit::Discard(String::new())));
        _ = ends.sink().close().await;
    }
    tally.conclude(written)
}

async fn write(
    ends: &Ends,
    reader: impl AsyncRead + Unpin,
    to: &str,
    options: &CopyOptions,
    tally: &Tally<'_>,
) -> Result<(), Error> {
    let mode = prepare(ends, to, options).await?;
    tally.begin(STREAM, to);
    if options.dry_run {
        tally.changed(Change::Copy, "");
        return Ok(());
    }
    let (flow, queue) = Flow::new(ends, options, tally, OnChange::Fail);
    let work = Work::on(Node { kind: NodeKind::File, mode, size: u64::MAX, ..Node::default() });
    tokio::try_join!(send(&flow, &work, reader, tally), flow.run(queue, || false))?;
    Ok(())
}

/// Opens the destination, and returns the mode that the file gets.
async fn prepare(ends: &Ends, to: &str, options: &CopyOptions) -> Result<u32, Error> {
    let is_no_file =
        || Error::file(to, ErrorKind::Invalid, "a stream needs the name of a regular file");
    let (parent, _) = split(to).filter(|_| !to.ends_with('/')).ok_or_else(is_no_file)?;
    let root = [String::new()];
    let open = || Scan::open(ends.sink(), Selection::shallow(to.into()), Role::Destination, &root);
    let scan = match open().await {
        Err(error) if error.kind() == Some(ErrorKind::NotFound) => {
            if options.dry_run {
                return Ok(NEW_FILE_MODE);
            }
            ends.sink().make_dirs(parent).await.map_err(|error| error.at(parent))?;
            open().await?
        }
        scan => scan?,
    };
    match scan.root() {
        None => Ok(NEW_FILE_MODE),
        Some(old) if old.kind == NodeKind::File => Ok(old.permissions() & !(SETUID | SETGID)),
        Some(_) => Err(is_no_file()),
    }
}

async fn send(
    flow: &Flow<'_>,
    work: &Arc<Work>,
    mut reader: impl AsyncRead + Unpin,
    tally: &Tally<'_>,
) -> Result<(), Error> {
    flow.edit_file(work, Edit::Create { path: String::new(), basis: Basis::None }, None).await;
    let mut size = 0;
    let mut buffer = BytesMut::new();
    while !work.has_failed() {
        if buffer.capacity() < PIECE_BYTES as usize / 4 {
            buffer.reserve(PIECE_BYTES as usize);
        }
        let mut room = (&mut buffer).limit(PIECE_BYTES as usize);
        let len =
            reader.read_buf(&mut room).await.map_err(|error| Error::io(STREAM, error))? as u64;
        if len == 0 {
            break;
        }
        tally.found(len);
        flow.store(work, size, buffer.split().freeze()).await;
        size += len;
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let node = Node {
        size,
        mtime: now.as_secs() as i64,
        mtime_nanos: now.subsec_nanos(),
        ..work.node.clone()
    };
    flow.edit_file(work, Edit::Finish(node), Some(Change::Copy)).await;
    flow.end();
    Ok(())
}
