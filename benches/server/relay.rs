//! The least that any server in front of ClickHouse must do: copy bytes both ways, on one thread.

use tokio::{
    io::copy_bidirectional_with_sizes,
    net::{TcpListener, TcpStream},
};

/// Holds any reply of the benchmark's whole.
const BUFFER_BYTES: usize = 128 << 10;

/// Returns its address. It runs until the process ends.
pub(crate) fn start(target: String) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let relaying = async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(&target).await.unwrap();
            client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
            tokio::spawn(async move {
                copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES)
                    .await
            });
        }
    };
    std::thread::spawn(move || runtime.block_on(relaying));
    address
}
