use std::path::Path;

use sandwire_transport::{ListenAddress, Listener};

/// Serves commands on `socket`, from a thread of this process.
pub fn start_agent(socket: &Path) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener =
        runtime.block_on(async { Listener::bind(&ListenAddress::Unix(socket.into())).unwrap() });
    std::thread::spawn(move || {
        runtime.block_on(sandwire_exec::Server::new().serve(listener, std::future::pending()))
    });
}
