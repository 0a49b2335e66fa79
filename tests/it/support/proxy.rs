//! A TCP proxy that can end TLS, and cause the network faults that ClickHouse itself cannot.

use std::sync::{
    Arc, LazyLock, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
    sync::watch,
};
use tokio_rustls::TlsAcceptor;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    None,
    /// Closes every connection, new or old.
    Down,
    /// Holds requests back until the fault is lifted.
    Hang,
    /// Closes a connection once this many bytes of reply have passed.
    CutAfter(usize),
    /// Connections opened before this moment close on their next request.
    StaleBefore(std::time::Instant),
    /// Answers with this instead of passing the request on.
    Answer(&'static str),
    /// Where a reply has the first text, it gets the second, which is as long.
    Replace(&'static str, &'static str),
}

pub(crate) struct Proxy {
    pub(crate) port: u16,
    fault: watch::Sender<Fault>,
    pub(crate) connections: Arc<AtomicUsize>,
    /// All that clients have sent.
    pub(crate) sent: Arc<Mutex<Vec<u8>>>,
}

impl Proxy {
    pub(crate) fn to(port: u16) -> Self {
        Self::start(vec![port], None)
    }

    /// Connections go to each of `ports` in turn.
    pub(crate) fn start(ports: Vec<u16>, tls: Option<TlsAcceptor>) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (fault, faults) = watch::channel(Fault::None);
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            fault,
            connections: Arc::default(),
            sent: Arc::default(),
        };
        let count = proxy.connections.clone();
        let sent = proxy.sent.clone();
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let port = ports[count.fetch_add(1, Ordering::Relaxed) % ports.len()];
                let tls = tls.clone();
                let faults = faults.clone();
                let sent = sent.clone();
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => relay(tls.accept(client).await?, port, faults, sent).await,
                        None => relay(client, port, faults, sent).await,
                    }
                });
            }
        });
        proxy
    }

    pub(crate) fn set(&self, fault: Fault) {
        self.fault.send_replace(fault);
    }

    /// The URL of the shared ClickHouse by way of this proxy.
    pub(crate) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}", self.port, super::CLICKHOUSE.path)
    }
}

async fn relay(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    port: u16,
    mut faults: watch::Receiver<Fault>,
    sent: Arc<Mutex<Vec<u8>>>,
) -> std::io::Result<()> {
    let opened = std::time::Instant::now();
    let mut passed = 0;
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    server.set_nodelay(true)?;
    let mut up = vec![0; 16384];
    let mut down = vec![0; 16384];
    while *faults.borrow() != Fault::Down {
        tokio::select! {
            read = client.read(&mut up) => {
                let bytes @ [_, ..] = &up[..read?] else { break };
                sent.lock().unwrap().extend(bytes);
                passed = 0;
                match faults.wait_for(|fault| *fault != Fault::Hang).await.map_or(Fault::Down, |fault| *fault) {
                    Fault::StaleBefore(moment) if opened < moment => break,
                    Fault::Answer(text) => client.write_all(text.as_bytes()).await?,
                    _ => server.write_all(bytes).await?,
                }
            }
            read = server.read(&mut down) => {
                let bytes @ [_, ..] = &mut down[..read?] else { break };
                if let Fault::Replace(old, new) = *faults.borrow()
                    && let Some(at) = memchr::memmem::find(bytes, old.as_bytes())
                {
                    bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
                }
                let room = if let Fault::CutAfter(limit) = *faults.borrow() { limit.saturating_sub(passed) } else { usize::MAX };
                client.write_all(&bytes[..bytes.len().min(room)]).await?;
                client.flush().await?;
                passed += bytes.len();
                if bytes.len() >= room {
                    break;
                }
            }
            changed = faults.changed() => if changed.is_err() { break },
        }
    }
    Ok(())
}
