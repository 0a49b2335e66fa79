//! An HTTP proxy that rewrites or refuses each request's head, and opens tunnels.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

/// Returns its port. All goes to `port` on loopback, whichever host is asked for. `rewrite` gives
/// the head to pass on, or the status and text to refuse with. A client's leaving is not passed on.
pub(crate) fn gateway(
    port: u16,
    rewrite: impl Fn(&str) -> Result<String, (u16, String)> + Send + Sync + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let rewrite = Arc::new(rewrite);
    let own = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let rewrite = rewrite.clone();
            thread::spawn(move || relay(client, port, &*rewrite));
        }
    });
    own
}

fn relay(
    mut client: TcpStream,
    port: u16,
    rewrite: impl Fn(&str) -> Result<String, (u16, String)>,
) -> io::Result<()> {
    let mut request = BufReader::new(client.try_clone()?);
    let mut head = String::new();
    while request.read_line(&mut head)? > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    request.read_exact(&mut body)?;
    let head = match rewrite(&head) {
        Ok(head) => head,
        Err((status, text)) => {
            return write!(client, "HTTP/1.1 {status} No\r\nConnection: close\r\n\r\n{text}");
        }
    };
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    if head.starts_with("CONNECT") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let mut server = server.try_clone()?;
        thread::spawn(move || io::copy(&mut request, &mut server));
    } else {
        let head = head.replacen("\r\n", "\r\nConnection: close\r\n", 1);
        server.write_all(&[head.as_bytes(), &body].concat())?;
    }
    io::copy(&mut server, &mut client)?;
    client.shutdown(Shutdown::Both)
}
