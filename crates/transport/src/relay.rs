use std::io;

use tokio::io::AsyncWriteExt;

use crate::{Parcel, Reader, Writer};

/// Passes every byte from `reader` to `writer`, and then its end.
pub async fn relay(mut reader: Reader, mut writer: Writer) -> io::Result<()> {
    let mut parcel = Parcel::default();
    while parcel.fill(&mut reader, usize::MAX).await? > 0 {
        parcel.drain(&mut writer).await?;
    }
    writer.shutdown().await
}
