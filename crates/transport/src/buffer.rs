use std::future::poll_fn;
use std::io;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, ready};

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

/// Enough for one read to empty a busy pipe or socket, and small enough to stay in cache.
const CAPACITY: usize = 256 << 10;

/// A buffer that has grown past this held an unusual frame, and is freed rather than kept.
const KEEP_BELOW: usize = 8 * CAPACITY;

/// As many as a few busy connections use at one moment.
const SPARES: usize = 8;

static POOL: Mutex<Vec<BytesMut>> = Mutex::new(Vec::new());

/// A byte buffer that holds memory only while it holds bytes. Between bursts its memory serves
/// other connections, so an idle one costs next to nothing and a busy one never allocates.
#[derive(Debug, Default)]
pub struct Buffer(Option<BytesMut>);

impl Buffer {
    /// Appends what `reader` has, and says how much that was: 0 at its end.
    pub fn poll_fill<R>(&mut self, cx: &mut Context, reader: &mut R) -> Poll<io::Result<usize>>
    where
        R: AsyncRead + Unpin + ?Sized,
    {
        let bytes = &mut **self;
        if bytes.capacity() - bytes.len() < CAPACITY / 2 {
            bytes.reserve(CAPACITY);
        }
        let read = tokio_util::io::poll_read_buf(Pin::new(reader), cx, bytes);
        self.release_if_empty();
        read
    }

    /// [`poll_fill`](Self::poll_fill) as a future, which loses nothing when dropped.
    pub async fn fill<R>(&mut self, reader: &mut R) -> io::Result<usize>
    where
        R: AsyncRead + Unpin + ?Sized,
    {
        poll_fn(|cx| self.poll_fill(cx, reader)).await
    }

    /// Writes everything out. If the future is dropped, the rest stays here.
    pub async fn drain<W>(&mut self, writer: &mut W) -> io::Result<()>
    where
        W: AsyncWrite + Unpin + ?Sized,
    {
        poll_fn(|cx| {
            while let Some(bytes) = self.0.as_mut().filter(|bytes| !bytes.is_empty()) {
                if ready!(tokio_util::io::poll_write_buf(Pin::new(&mut *writer), cx, bytes))? == 0 {
                    return Poll::Ready(Err(io::Error::from(io::ErrorKind::WriteZero)));
                }
            }
            Poll::Ready(Ok(()))
        })
        .await?;
        self.release_if_empty();
        writer.flush().await
    }

    /// Forgets the bytes and gives the memory back.
    pub fn clear(&mut self) {
        let Some(mut bytes) = self.0.take() else { return };
        bytes.clear();
        if !bytes.try_reclaim(KEEP_BELOW) && bytes.try_reclaim(CAPACITY) {
            let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
            if pool.len() < SPARES {
                pool.push(bytes);
            }
        }
    }

    fn release_if_empty(&mut self) {
        if self.is_empty() {
            self.clear();
        }
    }
}

impl Deref for Buffer {
    type Target = BytesMut;

    fn deref(&self) -> &BytesMut {
        static EMPTY: std::sync::LazyLock<BytesMut> = std::sync::LazyLock::new(BytesMut::new);
        self.0.as_ref().unwrap_or(&EMPTY)
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut BytesMut {
        self.0.get_or_insert_with(|| {
            let spare = POOL.lock().unwrap_or_else(PoisonError::into_inner).pop();
            spare.unwrap_or_else(|| BytesMut::with_capacity(CAPACITY))
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.clear();
    }
}
