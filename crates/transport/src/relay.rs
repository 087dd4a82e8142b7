use std::io;

use tokio::io::AsyncWriteExt;

use crate::{Buffer, Reader, Writer};

/// Passes every byte from `reader` to `writer`, and then its end.
pub async fn relay(mut reader: Reader, mut writer: Writer) -> io::Result<()> {
    let mut buffer = Buffer::default();
    while buffer.fill(&mut reader).await? > 0 {
        buffer.drain(&mut writer).await?;
    }
    writer.shutdown().await
}
