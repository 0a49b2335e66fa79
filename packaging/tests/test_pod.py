"""The real program, with the arguments, environment and files that the chart renders."""

import json
import re
import ssl
import subprocess
from http.client import HTTPConnection, HTTPSConnection
from typing import Any
from unittest import TestCase
from urllib.parse import urlsplit

from chart import LEAST, Pod
from support import (
    BINARY,
    INITIALIZE,
    PASSWORD,
    clickhouse,
    eventually,
    folder,
    free_port,
    query_message,
    run,
    tool_result,
)

SERVICE = "demo-clickhouse-mcp"
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    " -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt"
)


class RunningPod(TestCase):
    def setUp(self) -> None:
        self.root = self.enterContext(folder())
        self.port, self.clickhouse_port = free_port(), free_port()
        run(*CERTIFICATE.split(), cwd=self.root)
        tls = {name: (self.root / name).read_text() for name in ("tls.crt", "tls.key")}
        self.keys = {"mine": json.dumps({"old-key": {"maxExportRows": 10}})}
        values = LEAST | {
            "bindHost": "127.0.0.1",
            "ports": {"mcp": self.port, "monitoring": free_port()},
            "clickhouse": {
                "url": f"http://127.0.0.1:{self.clickhouse_port}",
                "user": "reader",
                "password": {"value": PASSWORD},
                "caCert": {"value": tls["tls.crt"]},
            },
            "auth": LEAST["auth"] | {"scopes": {"existingSecret": "keys", "key": "mine"}},
            "config": {"value": '[connections.default]\ndescription = "Production"'},
            "tls": {"existingSecret": "tls"},
            "reloadInterval": 1,
            "exports": {"enabled": True},
            "audit": {"existingClaim": "audit"},
            "ingress": {"host": "mcp.example.com"},
        }
        self.pod = Pod(values, {"tls": tls, "keys": self.keys})
        self.pod.mount(self.root)
        # The one change: paths start in a folder of the test's.
        env = {k: re.sub("^/", f"{self.root}/", v) for k, v in self.pod.environment().items()}
        log = self.enterContext((self.root / "log").open("w"))
        command = [BINARY, *self.pod.container["args"]]
        self.server = subprocess.Popen(command, env=env, cwd=self.root, stderr=log)
        self.enterContext(self.server)
        self.addCleanup(self.server.kill)

    def probe(self, name: str) -> int:
        self.assertIsNone(self.server.poll(), (self.root / "log").read_text())
        url = urlsplit(self.pod.probe_url(name))
        connection = HTTPConnection(url.netloc)
        self.addCleanup(connection.close)
        # A kubelet names the pod by its address.
        connection.request("GET", url.path, headers={"Host": f"10.1.2.3:{url.port}"})
        return connection.getresponse().status

    def post(self, message: object, key: str, host: str = SERVICE, session: str = "") -> Any:
        context = ssl.create_default_context(cafile=self.root / "tls.crt")
        connection = HTTPSConnection("127.0.0.1", self.port, context=context)
        self.addCleanup(connection.close)
        headers = {"Host": f"{host}:{self.port}", "Authorization": f"Bearer {key}"}
        headers |= {"Content-Type": "application/json"}
        headers |= {"Mcp-Session-Id": session} if session else {}
        connection.request("POST", "/mcp", json.dumps(message), headers)
        return connection.getresponse()

    def test_it_lives_without_clickhouse_and_serves_with_it(self) -> None:
        eventually("started", lambda: self.probe("startup") == 200)
        self.assertEqual((self.probe("liveness"), self.probe("readiness")), (200, 503))

        names = [SERVICE + end for end in ("", ".data", ".data.svc", ".data.svc.cluster.local")]
        for host in [*names, "10.1.2.3", "localhost", "mcp.example.com"]:
            self.assertEqual(self.post(INITIALIZE, "a-token", host).status, 200, host)
        self.assertEqual(self.post(INITIALIZE, "a-token", "other.example.com").status, 403)
        self.assertEqual(self.post(INITIALIZE, "new-key").status, 401)

        with clickhouse(self.clickhouse_port):
            eventually("ready", lambda: self.probe("readiness") == 200)
            session = self.post(INITIALIZE, "old-key").headers["Mcp-Session-Id"]
            message = query_message("SELECT currentUser()", export="csv")
            result = tool_result(self.post(message, "old-key", session=session).read())
        self.assertEqual(result["rows"], [["reader"]])
        self.assertEqual(len(list(self.root.glob("var/lib/clickhouse-mcp/exports/*.csv"))), 1)
        self.assertIn("currentUser", (self.root / "var/log/clickhouse-mcp/pod-0.jsonl").read_text())

        self.keys["mine"] = json.dumps({"new-key": {}})
        self.pod.mount(self.root)
        eventually("reloaded", lambda: self.post(INITIALIZE, "new-key").status == 200)
        self.assertEqual(self.post(INITIALIZE, "old-key").status, 401)

        self.server.terminate()
        self.assertEqual(self.server.wait(), 0)
        # Such as that one of the chart's variables is not a setting.
        self.assertNotIn('"event":"config"', (self.root / "log").read_text())
