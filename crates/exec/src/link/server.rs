use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use sandwire_exec_proto::extension;
use sandwire_transport::{Reader, Stream, Writer};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::watch;

use super::{
    FRAME_BYTES, LINK_WINDOW_BYTES, SMALL_FRAME_BUDGET_BYTES, STREAM_WINDOW_BYTES, stream,
};

/// Each command keeps its own limit on silence. The link outlasts it by this factor, because a
/// library's runtime may lie still between two calls.
const SILENCE_FACTOR: u32 = 10;

/// Gives each stream of a link to `accept`, until the link ends.
pub(crate) async fn serve(
    request: extension::Link,
    reader: Reader,
    writer: Writer,
    mut accept: impl FnMut(Stream),
) -> Result<(), h2::Error> {
    let (heard, mut hearing) = watch::channel(());
    let silence = request.silence_ms.map_or(Duration::MAX, Duration::from_millis);
    let silent = async {
        let limit = silence.saturating_mul(SILENCE_FACTOR);
        while let Ok(Ok(())) = tokio::time::timeout(limit, hearing.changed()).await {}
    };
    let served = async {
        let mut connection = h2::server::Builder::new()
            .initial_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(LINK_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .data_frame_budget(SMALL_FRAME_BUDGET_BYTES)
            // A client may give up on a thousand commands at once.
            .max_pending_accept_reset_streams(usize::MAX)
            .max_concurrent_reset_streams(4096)
            .max_local_error_reset_streams(None)
            .handshake::<_, Bytes>(tokio::io::join(ActivityReader { reader, heard }, writer))
            .await?;
        while let Some((request, mut respond)) = connection.accept().await.transpose()? {
            if let Ok(send) = respond.send_response(http::Response::new(()), false) {
                let receive = std::future::ready(Ok(request.into_body()));
                accept(stream::join(send, receive, io::Error::other));
            }
        }
        Ok(())
    };
    tokio::select! {
        served = served => served,
        () = silent => Ok(()),
    }
}

struct ActivityReader {
    reader: Reader,
    heard: watch::Sender<()>,
}

impl AsyncRead for ActivityReader {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, to: &mut ReadBuf) -> Poll<io::Result<()>> {
        let Self { reader, heard } = self.get_mut();
        let read = Pin::new(reader).poll_read(cx, to);
        if read.is_ready() {
            heard.send_replace(());
        }
        read
    }
}
