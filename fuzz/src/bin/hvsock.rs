//! Whatever a VMM answers, the bytes behind its line are the guest's.

#![no_main]

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

libfuzzer_sys::fuzz_target!(|answer: &[u8]| {
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let path = folder.path().join("vmm");
    let vmm = async {
        let (mut client, _) = tokio::net::UnixListener::bind(&path)?.accept().await?;
        client.read_exact(&mut [0; "CONNECT 1\n".len()]).await?;
        client.write_all(answer).await
    };
    let host = async {
        if let Ok(mut guest) = sandwire_transport::hvsock::connect(&path, 1, Duration::MAX).await {
            let mut rest = Vec::new();
            guest.read_to_end(&mut rest).await?;
            let line = answer.strip_suffix(&rest[..]).expect("the rest is unchanged");
            assert!(line.starts_with(b"OK ") && line.ends_with(b"\n"));
        }
        Ok(())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::try_join!(biased; vmm, host) }).unwrap();
});
