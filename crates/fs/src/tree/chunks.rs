//! Cutting a file's data into chunks. The content decides where the cuts fall (FastCDC), so the
//! chunks after an insertion are the same as before it.

use std::fs::File;
use std::io;
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;

use fastcdc::v2020::FastCDC;
use rustix::fs::SeekFrom;
use rustix::io::Errno;
use sandwire_fs_proto::Span;

use crate::error::invalid;

/// The average size of a file's chunks. The longest is four times that.
const CHUNK_BYTES: RangeInclusive<u32> = 4 << 10..=128 << 10;

/// Of one answer.
pub(crate) const MAX_SPANS: usize = 4096;

/// Of a span that is not hashed.
const MAX_EXTENT_BYTES: u64 = 1 << 30;

/// Holds two of the longest chunks, and stays in the processor's cache.
const BUFFER_BYTES: u64 = 1 << 20;

/// Which part of a file to describe.
#[derive(Debug, Clone, Copy)]
pub(crate) struct MapRequest {
    pub(crate) offset: u64,
    /// The map ends with the span that reaches this many bytes of data.
    pub(crate) len: u64,
    /// Where the file is taken to end, if not where it does.
    pub(crate) size: Option<u64>,
    /// `None` asks only where the data is.
    pub(crate) chunk_bytes: Option<u32>,
}

/// A file's data up to `end`. What lies between the spans is a hole.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FileMap {
    pub(crate) end: u64,
    pub(crate) spans: Vec<Span>,
}

/// The square root keeps the list of chunks about as long as a few changed chunks are.
pub(crate) fn chunk_bytes_for(file_bytes: u64) -> u32 {
    let ideal = (2 * file_bytes.isqrt()).min((*CHUNK_BYTES.end()).into()) as u32;
    1 << ideal.max(*CHUNK_BYTES.start()).ilog2()
}

pub(super) fn hash(data: &[u8]) -> u128 {
    let mut first = [0; 16];
    first.copy_from_slice(&blake3::hash(data).as_bytes()[..16]);
    u128::from_be_bytes(first)
}

/// The first stretch of data in `range`.
pub(super) fn extent(file: &File, range: Range<u64>) -> io::Result<Option<Range<u64>>> {
    if range.is_empty() {
        return Ok(None);
    }
    match rustix::fs::seek(file, SeekFrom::Data(range.start)) {
        Ok(start) if start < range.end => {
            let end = rustix::fs::seek(file, SeekFrom::Hole(start))?;
            Ok(Some(start..end.clamp(start + 1, range.end)))
        }
        Ok(_) | Err(Errno::NXIO) => Ok(None),
        // The file system knows no holes.
        Err(Errno::INVAL | Errno::NOTSUP) => Ok(Some(range)),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn map(file: &File, size: u64, request: MapRequest) -> io::Result<FileMap> {
    if request.chunk_bytes.is_some_and(|it| !CHUNK_BYTES.contains(&it) || !it.is_power_of_two()) {
        return Err(invalid("no such size of chunks"));
    }
    let mut map = FileMap { end: request.offset, spans: Vec::new() };
    let mut buffer = Vec::new();
    let mut described = 0;
    while let Some(mut data) = extent(file, map.end..size)? {
        while !data.is_empty() {
            let spans = match request.chunk_bytes {
                Some(average) => first_chunks(file, &data, average as usize, &mut buffer)?,
                None => {
                    let len = (data.end - data.start).min(MAX_EXTENT_BYTES) as u32;
                    vec![Span { offset: data.start, len, hash: 0 }]
                }
            };
            for span in spans {
                described += u64::from(span.len);
                map.end = span.offset + u64::from(span.len);
                map.spans.push(span);
                if described >= request.len || map.spans.len() == MAX_SPANS {
                    return Ok(map);
                }
            }
            data.start = map.end;
        }
    }
    map.end = size;
    Ok(map)
}

/// The chunks of `data` that one read shows whole. There is at least one.
fn first_chunks(
    file: &File,
    data: &Range<u64>,
    average: usize,
    buffer: &mut Vec<u8>,
) -> io::Result<Vec<Span>> {
    let len = (data.end - data.start).min(BUFFER_BYTES);
    buffer.resize(len as usize, 0);
    file.read_exact_at(buffer, data.start)?;
    let is_all = data.start + len == data.end;
    let chunks = FastCDC::new(buffer, average / 2, average, average * 4);
    let whole = chunks.filter(|chunk| is_all || chunk.offset + chunk.length < buffer.len());
    let spans = whole.map(|chunk| Span {
        offset: data.start + chunk.offset as u64,
        len: chunk.length as u32,
        hash: hash(&buffer[chunk.offset..][..chunk.length]),
    });
    Ok(spans.collect())
}
