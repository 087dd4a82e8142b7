//! Reading a file. Each Read names the file anew, so a whole read checks that it has stayed the same.

use std::collections::VecDeque;
use std::hash::Hasher;
use std::path::Path;

use bytes::{Bytes, BytesMut};
use futures::{Stream, StreamExt, TryStreamExt};
use sandwire_fs_proto::{Entry, ErrorKind, Reply, Request, Unit, Version};
use twox_hash::XxHash3_64;

use super::excerpt::{self, ExcerptOptions, Range};
use super::pipeline::{Answer, Pipeline};
use crate::path::to_wire;
use crate::{Client, Error};

/// Of each Read of a long file, and how many are under way.
const READ_BYTES: u32 = 512 << 10;
const READS_AHEAD: usize = 16;

/// How often a read begins anew when the file changes before anything has been handed out.
const ATTEMPTS: usize = 5;

pub(crate) const CHANGED_WHILE_READ: &str = "it changed while it was being read";

impl Client {
    /// Up to `len` bytes from `offset`, and whether the file ends there.
    pub async fn read(
        &self,
        path: impl AsRef<Path>,
        offset: u64,
        len: u32,
    ) -> Result<(Bytes, bool), Error> {
        let path = to_wire(path);
        let request = Request::Read { path: path.clone(), offset, len };
        data_of(&path, self.repeating(|pipeline| pipeline.send(request.clone())).await?, len)
    }

    /// A whole file, in pieces that are asked for ahead.
    ///
    /// If the stream ends without an error, its pieces are one version of the file. Appending to
    /// the file meanwhile is fine. Any other change of what has been read gives an error.
    pub fn read_pieces<'a>(
        &'a self,
        path: &'a Path,
    ) -> impl Stream<Item = Result<Bytes, Error>> + Send + 'a {
        self.read_range(path, Range::ALL)
    }

    /// Like [`read_pieces`](Self::read_pieces), for a range of any length. Only that range is
    /// transferred.
    pub fn read_range<P: AsRef<Path>>(
        &self,
        path: P,
        range: Range,
    ) -> impl Stream<Item = Result<Bytes, Error>> + Send + use<P> {
        self.pieces(to_wire(path), range, ATTEMPTS)
    }

    /// One version of a whole file, unless it has more than `limit` bytes. If the file changes
    /// meanwhile, the read begins anew, a few times.
    pub async fn read_to_end(&self, path: impl AsRef<Path>, limit: usize) -> Result<Bytes, Error> {
        let path = to_wire(path);
        let mut attempts_left = ATTEMPTS;
        loop {
            attempts_left -= 1;
            match self.read_once(&path, limit).await {
                Err(error) if is_change(&error) && attempts_left > 0 => {}
                read => return read,
            }
        }
    }

    async fn read_once(&self, path: &str, limit: usize) -> Result<Bytes, Error> {
        let mut pieces = std::pin::pin!(self.pieces(path.into(), Range::ALL, 1));
        let mut whole = BytesMut::new();
        while let Some(piece) = pieces.try_next().await? {
            if piece.len() > limit - whole.len() {
                let message = format!("it has more than {limit} bytes");
                return Err(Error::file(path, ErrorKind::TooLarge, message));
            }
            whole.extend_from_slice(&piece);
        }
        Ok(whole.freeze())
    }

    fn pieces(
        &self,
        path: String,
        range: Range,
        attempts: usize,
    ) -> impl Stream<Item = Result<Bytes, Error>> + Send + use<> {
        let client = self.clone();
        let begun = futures::stream::once(async move {
            client.repeating(|pipeline| Reading::begin(pipeline, &path, range, attempts)).await
        });
        let pieces = begun.map_ok(|(first, reading)| {
            let rest = futures::stream::try_unfold(reading, async |mut reading| {
                Ok(reading.next().await?.map(|piece| (piece, reading)))
            });
            futures::stream::iter([Ok(first)]).chain(rest)
        });
        pieces.try_flatten()
    }
}

fn is_change(error: &Error) -> bool {
    matches!(error, Error::File { message, .. } if message == CHANGED_WHILE_READ)
}

fn data_of(path: &str, reply: Reply, len: u32) -> Result<(Bytes, bool), Error> {
    match reply {
        Reply::Read { data, .. } if data.len() > len as usize => {
            Err(Error::protocol("more data than was asked for"))
        }
        Reply::Read { data, eof } => Ok((data, eof)),
        other => Err(Error::unexpected(path, other)),
    }
}

/// What a plain server can tell of a file's state.
pub(crate) fn plain_stamp(entry: &Entry) -> u64 {
    XxHash3_64::oneshot([entry.size, entry.mtime_ms as u64].map(u64::to_be_bytes).as_flattened())
}

#[derive(Clone)]
struct RemoteFile {
    pipeline: Pipeline,
    path: String,
    /// The range that is read. Its end is `u64::MAX` if it is the file's.
    start: u64,
    end: u64,
}

impl RemoteFile {
    fn ask_version(&self) -> Answer {
        let path = self.path.clone();
        self.pipeline.send(if self.pipeline.is_known_plain() {
            Request::Stat { path }
        } else {
            Request::Version { path }
        })
    }

    async fn version(&self, answer: Answer) -> Result<Version, Error> {
        match answer.await? {
            Reply::Version { version } => Ok(version),
            Reply::Stat { entry } => {
                Ok(Version { inode: 0, size: entry.size, stamp: plain_stamp(&entry) })
            }
            other => Err(Error::unexpected(&self.path, other)),
        }
    }

    /// The offset and the length of the range's piece with this number.
    fn extent(&self, number: u64) -> (u64, u32) {
        let offset = self.start.saturating_add(number * u64::from(READ_BYTES));
        (offset, self.end.saturating_sub(offset).min(READ_BYTES.into()) as u32)
    }

    fn ask_piece(&self, number: u64) -> Piece {
        let (offset, len) = self.extent(number);
        let answer = self.pipeline.send(Request::Read { path: self.path.clone(), offset, len });
        Piece { answer, len, ends_range: offset + u64::from(len) >= self.end }
    }

    /// The bytes, and whether the range or the file ends there.
    async fn piece(&self, piece: Piece) -> Result<(Bytes, bool), Error> {
        match data_of(&self.path, piece.answer.await?, piece.len)? {
            (data, false) if data.len() < piece.len as usize => {
                Err(Error::protocol("a short read"))
            }
            (data, ends_file) => Ok((data, ends_file || piece.ends_range)),
        }
    }

    /// The checksum of the range's first `len` bytes, as they are now.
    async fn checksum(&self, len: u64) -> Result<u64, Error> {
        let numbers = futures::stream::iter(0..len.div_ceil(READ_BYTES.into()));
        let mut pieces =
            numbers.map(|number| self.piece(self.ask_piece(number))).buffered(READS_AHEAD);
        let mut checksum = XxHash3_64::new();
        let mut left = len;
        while let Some((data, _)) = pieces.try_next().await? {
            let taken = left.min(data.len() as u64);
            checksum.write(&data[..taken as usize]);
            left -= taken;
        }
        Ok(checksum.finish())
    }

    fn changed(&self) -> Error {
        Error::file(&self.path, ErrorKind::Other, CHANGED_WHILE_READ)
    }
}

/// A Read that is under way.
struct Piece {
    answer: Answer,
    len: u32,
    ends_range: bool,
}

struct Reading {
    file: RemoteFile,
    /// Each piece that has been asked for, and the file's version right after it.
    ahead: VecDeque<(Piece, Answer)>,
    pieces_asked: u64,
    /// Of the bytes so far.
    len: u64,
    checksum: XxHash3_64,
    version: Version,
    /// Whether the file has grown. Only a second read can tell that from a rewrite.
    has_grown: bool,
    has_ended: bool,
}

impl Reading {
    fn new(file: RemoteFile, version: Version) -> Self {
        Self {
            file,
            ahead: VecDeque::new(),
            pieces_asked: 1,
            len: 0,
            checksum: XxHash3_64::new(),
            version,
            has_grown: false,
            has_ended: false,
        }
    }

    /// Returns with the first piece, which is the whole of most files.
    async fn begin(
        pipeline: Pipeline,
        path: &str,
        range: Range,
        attempts: usize,
    ) -> Result<(Bytes, Self), Error> {
        match range.unit {
            Unit::Lines => Self::begin_lines(pipeline, path, range).await,
            Unit::Bytes => {
                let start = range.skip;
                let end = range.take.map_or(u64::MAX, |take| start.saturating_add(take));
                let file = RemoteFile { pipeline, path: path.into(), start, end };
                Self::begin_bytes(file, attempts).await
            }
        }
    }

    async fn begin_lines(
        pipeline: Pipeline,
        path: &str,
        range: Range,
    ) -> Result<(Bytes, Self), Error> {
        let mut options = ExcerptOptions::new(range);
        options.max_bytes(READ_BYTES).describe_file(false);
        let first = excerpt::ask(pipeline.clone(), path, &options).await?;
        if first.is_cut && first.data.len() < READ_BYTES as usize {
            return Err(Error::protocol("a short read"));
        }
        let end = first.end.unwrap_or(u64::MAX);
        let file = RemoteFile { pipeline, path: path.into(), start: first.offset, end };
        let mut reading = Self::new(file, first.version);
        reading.len = first.data.len() as u64;
        reading.checksum.write(&first.data);
        reading.has_ended = !first.is_cut;
        Ok((first.data, reading))
    }

    async fn begin_bytes(
        file: RemoteFile,
        mut attempts_left: usize,
    ) -> Result<(Bytes, Self), Error> {
        loop {
            let was_known_plain = file.pipeline.is_known_plain();
            let before = file.ask_version();
            let first = (file.ask_piece(0), file.ask_version());
            if !file.pipeline.is_extended().await? && !was_known_plain {
                continue;
            }
            let mut reading = Self::new(file.clone(), file.version(before).await?);
            reading.ahead.push_back(first);
            attempts_left -= 1;
            match reading.next().await {
                Err(error) if is_change(&error) && attempts_left > 0 => {}
                piece => return Ok((piece?.unwrap_or_default(), reading)),
            }
        }
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        if self.has_ended {
            return Ok(None);
        }
        while self.len > 0
            && self.ahead.len() < READS_AHEAD
            && self.file.extent(self.pieces_asked).1 > 0
        {
            self.ahead.push_back((self.file.ask_piece(self.pieces_asked), self.file.ask_version()));
            self.pieces_asked += 1;
        }
        let Some((piece, version)) = self.ahead.pop_front() else { return Ok(None) };
        let (data, is_last) = self.file.piece(piece).await?;
        let version = self.file.version(version).await?;
        self.len += data.len() as u64;
        self.checksum.write(&data);
        self.has_ended = is_last;
        let grows = version.inode == self.version.inode && version.size > self.version.size;
        let is_in_doubt = version != self.version && !grows;
        self.has_grown |= grows;
        self.version = version;
        if is_in_doubt || (is_last && self.has_grown) {
            self.verify().await?;
        }
        Ok(Some(data))
    }

    /// Checks that the file still begins with all that has been read.
    async fn verify(&mut self) -> Result<(), Error> {
        let checksum = self.file.checksum(self.len).await?;
        let after = self.file.version(self.file.ask_version()).await?;
        let has_only_grown = after.inode == self.version.inode && after.size > self.version.size;
        if checksum != self.checksum.finish() || (after != self.version && !has_only_grown) {
            return Err(self.file.changed());
        }
        Ok(())
    }
}
