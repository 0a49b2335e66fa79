//! The configs of clusters, and a real one: two shards, a node that holds no shard, and ZooKeeper.

use std::{
    fs,
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
};

use super::{CUSTOM_SETTINGS, ClickHouse, ENGINE, Engine, eventually, free_port, unique};

/// From Debian's `libzookeeper-java`, which starts no service. Its manifest names what else it needs.
const ZOOKEEPER_JAR: &str = "/usr/share/java/zookeeper.jar";

/// The XML of a shard that has a replica at each of these native ports.
pub(crate) fn shard_xml(ports: &[u16]) -> String {
    let replica = |port| format!("<replica><host>127.0.0.1</host><port>{port}</port></replica>");
    format!("<shard>{}</shard>", ports.iter().map(replica).collect::<String>())
}

/// The config of a node that listens on the native `port`, and knows the XML of `clusters`.
pub(crate) fn node_config(port: u16, clusters: &str) -> String {
    format!(
        "<clickhouse><tcp_port>{port}</tcp_port><remote_servers>{clusters}</remote_servers></clickhouse>"
    )
}

/// The config of the cluster `own`, whose shards are all the server itself. Such a shard is read in
/// process, so it works on the embedded engine too.
pub(crate) fn own_cluster(shards: usize) -> String {
    let port = free_port();
    node_config(port, &format!("<own>{}</own>", shard_xml(&[port]).repeat(shards)))
}

/// The nodes of the cluster `two`, with no ZooKeeper.
pub(crate) fn two_shards() -> [ClickHouse; 2] {
    // The embedded engine takes no connection from another node.
    let engine = if matches!(*ENGINE, Engine::V24_8) { Engine::V24_8 } else { Engine::V25_8 };
    let ports = [free_port(), free_port()];
    let two = format!("<two>{}</two>", ports.map(|port| shard_xml(&[port])).concat());
    ports.map(|port| ClickHouse::empty(engine, &[&node_config(port, &two)]))
}

/// Its name in ClickHouse is `two`. Each query runs on the shards as the user who sent it.
pub(crate) struct Cluster {
    pub(crate) shards: [ClickHouse; 2],
    pub(crate) gateway: ClickHouse,
    #[allow(dead_code, reason = "it runs until it is dropped")]
    pub(crate) zookeeper: ZooKeeper,
}

pub(crate) struct ZooKeeper(Child);

impl Cluster {
    pub(crate) fn start() -> Self {
        let keeper_port = free_port();
        let secret = unique();
        let zookeeper = ZooKeeper(start_zookeeper(keeper_port));
        let ports = [free_port(), free_port(), free_port()];
        let shards = shard_xml(&[ports[0]]) + &shard_xml(&[ports[1]]);
        let two = format!("<two><secret>{secret}</secret>{shards}</two>");
        let node = |index: usize| {
            let replication = format!(
                "<clickhouse><interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>{}</interserver_http_port>\
                 <zookeeper><node><host>127.0.0.1</host><port>{keeper_port}</port></node></zookeeper>\
                 <macros><shard>{index}</shard><replica>n{index}</replica></macros></clickhouse>",
                free_port(),
            );
            let config = node_config(ports[index], &two);
            ClickHouse::empty(Engine::V25_8, &[&config, &replication, CUSTOM_SETTINGS])
        };
        let cluster = Self { shards: [node(0), node(1)], gateway: node(2), zookeeper };
        eventually("ZooKeeper", || TcpStream::connect(("127.0.0.1", keeper_port)).is_ok());
        cluster
    }

    pub(crate) fn nodes(&self) -> [&ClickHouse; 3] {
        [&self.shards[0], &self.shards[1], &self.gateway]
    }

    /// Runs one statement a line on each node.
    #[track_caller]
    pub(crate) fn run(&self, statements: &str) {
        for node in self.nodes() {
            node.run(statements);
        }
    }
}

impl Drop for ZooKeeper {
    fn drop(&mut self) {
        // Closes its stdin first.
        let _ = self.0.wait();
    }
}

/// It stops, and its folder goes, when its stdin ends, so it never outlives the tests.
fn start_zookeeper(port: u16) -> Child {
    assert!(
        Path::new(ZOOKEEPER_JAR).exists(),
        "install libzookeeper-java and default-jre-headless"
    );
    let folder = tempfile::tempdir().unwrap().keep();
    let config = format!(
        "dataDir={}\nclientPortAddress=127.0.0.1\nclientPort={port}\nadmin.enableServer=false\nforceSync=no\n",
        folder.display()
    );
    fs::write(folder.join("zoo.cfg"), config).unwrap();
    let script = r#"java -Xmx256m -cp "$1" org.apache.zookeeper.server.ZooKeeperServerMain "$2/zoo.cfg" &
        cat; kill $!; wait; rm -r "$2""#;
    let mut command = Command::new("sh");
    command.args(["-c", script, "sh", ZOOKEEPER_JAR]).arg(folder);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}
