use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{Buffer, Reader, Writer};

/// One read of this size shows a bulk flow, which is worth a pipe of its own.
const BULK_BYTES: usize = 32 << 10;

/// Bytes on their way from a [`Reader`] to a [`Writer`], in order. In a bulk flow between
/// descriptors they stay in the kernel, and are never copied.
///
/// No future of it loses anything when dropped.
#[derive(Debug, Default)]
pub struct Parcel {
    memory: Buffer,
    /// What is here comes after what is in memory.
    kernel: Option<KernelPipe>,
    mode: Mode,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Trickle,
    Bulk,
    /// One of the descriptors cannot splice.
    Copying,
}

#[derive(Debug)]
struct KernelPipe {
    out: io::PipeReader,
    into: io::PipeWriter,
    len: usize,
}

impl KernelPipe {
    fn open() -> io::Result<Self> {
        let (out, into) = io::pipe()?;
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(&into, crate::descriptor::KERNEL_BUFFER_BYTES)?;
        Ok(Self { out, into, len: 0 })
    }
}

impl Parcel {
    /// How many bytes it holds.
    pub fn len(&self) -> usize {
        self.memory.len() + self.in_kernel()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many of them were spliced.
    pub fn in_kernel(&self) -> usize {
        self.kernel.as_ref().map_or(0, |kernel_pipe| kernel_pipe.len)
    }

    /// All its bytes, brought into memory. More may be added there.
    pub fn bytes(&mut self) -> io::Result<&mut Buffer> {
        if let Some(kernel_pipe) = self.kernel.as_mut().filter(|kernel_pipe| kernel_pipe.len > 0) {
            let start = self.memory.len();
            self.memory.resize(start + std::mem::take(&mut kernel_pipe.len), 0);
            io::Read::read_exact(&mut kernel_pipe.out, &mut self.memory[start..])?;
        }
        Ok(&mut self.memory)
    }

    /// Keeps all further bytes in memory, for a caller that has to look at them.
    pub fn never_splice(&mut self) {
        self.mode = Mode::Copying;
    }

    /// Adds up to `most` bytes of `reader`'s, and says how many: 0 at its end.
    pub fn poll_fill(
        &mut self,
        cx: &mut Context,
        reader: &mut Reader,
        most: usize,
    ) -> Poll<io::Result<usize>> {
        if self.mode == Mode::Bulk && self.is_empty() {
            if self.kernel.is_none() {
                self.kernel = KernelPipe::open().ok();
            }
            let spliced = match &mut self.kernel {
                Some(kernel_pipe) => {
                    ready!(reader.half.poll_splice_to(cx, &kernel_pipe.into, most))
                        .inspect(|len| kernel_pipe.len = *len)
                }
                None => Err(io::ErrorKind::Unsupported.into()),
            };
            match spliced {
                Ok(len @ 1..) => return Poll::Ready(Ok(len)),
                Err(error) if !cannot_splice(&error) => return Poll::Ready(Err(error)),
                // A plain read knows what an end means.
                Ok(0) => {}
                Err(_) => self.mode = Mode::Copying,
            }
        }
        let len = ready!(self.bytes()?.poll_fill(cx, &mut reader.take(most as u64)))?;
        if len >= BULK_BYTES && self.mode == Mode::Trickle {
            self.mode = Mode::Bulk;
        }
        Poll::Ready(Ok(len))
    }

    /// [`poll_fill`](Self::poll_fill) as a future.
    pub async fn fill(&mut self, reader: &mut Reader, most: usize) -> io::Result<usize> {
        poll_fn(|cx| self.poll_fill(cx, reader, most)).await
    }

    /// Writes as much as `writer` takes at once.
    pub async fn pour(&mut self, writer: &mut Writer) -> io::Result<()> {
        if let Some(kernel_pipe) =
            self.kernel.as_mut().filter(|kernel_pipe| kernel_pipe.len > 0 && self.memory.is_empty())
        {
            match poll_fn(|cx| writer.0.poll_splice_from(cx, &kernel_pipe.out, kernel_pipe.len))
                .await
            {
                Err(error) if cannot_splice(&error) => self.mode = Mode::Copying,
                spliced => return spliced.map(|len| kernel_pipe.len -= len),
            }
        }
        let memory = self.bytes()?;
        if !memory.is_empty() && writer.write_buf(&mut **memory).await? == 0 {
            return Err(io::ErrorKind::WriteZero.into());
        }
        if memory.is_empty() {
            memory.clear();
        }
        Ok(())
    }

    /// Writes everything out.
    pub async fn drain(&mut self, writer: &mut Writer) -> io::Result<()> {
        while !self.is_empty() {
            self.pour(writer).await?;
        }
        writer.flush().await
    }

    /// Forgets its bytes.
    pub fn clear(&mut self) {
        _ = self.bytes();
        self.memory.clear();
    }
}

fn cannot_splice(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::Unsupported | io::ErrorKind::InvalidInput)
}
