"""What the chart renders, and what it refuses to."""

import json
import re
from unittest import TestCase

import yaml
from chart import CHART, LEAST, Pod, Values, of_kind, render
from support import ROOT, folder, run

EXISTING: Values = {
    **LEAST,
    "clickhouse": {
        "url": "https://clickhouse:8443",
        "password": {"existingSecret": "login", "key": "pw"},
        "caCert": {"existingSecret": "login"},
    },
    "auth": {"token": {"existingSecret": "keys"}, "scopes": {"existingSecret": "keys"}},
    "config": {"existingSecret": "keys"},
    "tls": {"existingSecret": "certificate"},
    "exports": {"enabled": True},
}
EVERYTHING: Values = {
    **LEAST,
    "replicas": 3,
    "auth": {
        "scopes": {"value": {"reader": {"maxBytesToRead": 10_000_000_000}}},
        "oidc": {"issuer": "https://id.example.com", "audience": "https://mcp.example.com/mcp"},
    },
    "exports": {"enabled": True, "existingClaim": "exports"},
    "audit": {"existingClaim": "audit"},
    "env": {"CACHE_TTL_MS": 0, "CLICKHOUSE_MCP_MAX_EXPORT_BYTES": 3_000_000_000, "A": "$(B) $$"},
    "envFrom": [{"secretRef": {"name": "more"}}],
    "extraVolumes": [{"name": "more", "secret": {"secretName": "more"}}],
    "extraVolumeMounts": [{"name": "more", "mountPath": "/more"}],
    "imagePullSecrets": [{"name": "registry"}],
    "nodeSelector": {"disk": "ssd"},
    "podLabels": {"team": "data"},
    "ingress": {"host": "mcp.example.com", "className": "traefik", "tlsSecret": "certificate"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "dashboard": {"enabled": True},
}


class Chart(TestCase):
    def test_it_is_valid_for_an_old_and_a_new_kubernetes(self) -> None:
        built_in = []
        for values in (LEAST, EXISTING, EVERYTHING):
            file = self.enterContext(folder()) / "values.json"
            file.write_text(json.dumps(values))
            run("helm", "lint", "--strict", CHART, "--values", file)
            # The validator has no schema for the Prometheus Operator's resources.
            built_in += [it for it in render(values) if "coreos" not in it["apiVersion"]]
        file.write_text(yaml.safe_dump_all(built_in))
        for version in ("1.30", "1.37"):
            said = run("kubernetes-validate", "--strict", "-k", version, file)
            self.assertEqual(said.count("passed for"), len(built_in), said)

    def test_it_refuses_an_open_or_a_broken_server(self) -> None:
        cases: list[tuple[Values, str]] = [
            ({"auth": {}}, "No authentication"),
            ({"auth": {"scopes": {"value": {}}}}, "No authentication"),
            ({"auth": {"oidc": {"issuer": "https://a", "audience": "b"}}}, "`auth.scopes`"),
            ({"auth": {"token": {"value": "a", "existingSecret": "b"}}}, "Keep one"),
            ({"auth": {"token": {"value": "a"}, "scope": {}}}, "'scope' not allowed"),
            ({"image": ""}, "No image is published"),
            ({"clickhouse": {}}, "Set `clickhouse.url`"),
            ({"clickhouse": {"url": "http://a:b@c"}}, "not kept secret"),
            ({"replicas": 2, "exports": {"enabled": True}}, "ReadWriteMany"),
            ({"env": {"CLICKHOUSE_MCP_AUTH_TOKEN": "a"}}, "sets CLICKHOUSE_MCP_AUTH_TOKEN"),
        ]
        for change, message in cases:
            with self.subTest(change), self.assertRaisesRegex(AssertionError, message):
                render(LEAST | change)

    def test_the_pod_is_restricted_and_outlasts_its_drain(self) -> None:
        pod = Pod({**LEAST, "shutdown": {"delaySeconds": 7, "drainSeconds": 100}}, {})
        self.assertFalse(pod.spec["automountServiceAccountToken"] or pod.spec["enableServiceLinks"])
        self.assertTrue(pod.spec["securityContext"]["runAsNonRoot"])
        self.assertTrue(pod.container["securityContext"]["readOnlyRootFilesystem"])
        self.assertEqual(pod.environment()["CLICKHOUSE_MCP_SHUTDOWN_TIMEOUT"], "100")
        self.assertGreater(pod.spec["terminationGracePeriodSeconds"], 107)
        self.assertNotIn("a-token", json.dumps(pod.spec))

    def test_existing_secrets_are_used_and_none_is_made(self) -> None:
        pod = Pod(EXISTING, {"login": {"pw": "first"}, "keys": {"token": "second"}})
        self.assertEqual(set(pod.secrets), {"login", "keys"})
        env = pod.environment()
        self.assertEqual(env["CLICKHOUSE_PASSWORD"], "first")
        self.assertEqual(env["CLICKHOUSE_MCP_AUTH_TOKEN"], "second")

    def test_values_reach_the_server_as_written(self) -> None:
        pod = Pod(EVERYTHING, {})
        expected = {name: str(value) for name, value in EVERYTHING["env"].items()}
        self.assertEqual({name: pod.environment()[name] for name in expected}, expected)
        self.assertIn(":10000000000}", pod.secrets["demo-clickhouse-mcp"]["scopes.json"])

    def test_pods_restart_only_for_what_they_cannot_reload(self) -> None:
        def template(change: Values) -> object:
            values = EVERYTHING | {"config": {"value": "[tools.a]"}} | change
            return of_kind("Deployment", render(values))["spec"]["template"]

        before = template({})
        scopes = EVERYTHING["auth"] | {"scopes": {"value": {"other": {}}}}
        self.assertEqual(before, template({"auth": scopes, "config": {"value": "[tools.b]"}}))
        self.assertNotEqual(before, template({"config": {"value": "[connections.b]"}}))

    def test_monitoring_is_grafanas_files_and_stays_off_the_ingress(self) -> None:
        resources = render(EVERYTHING)
        dashboard = of_kind("ConfigMap", resources)["data"]["clickhouse-mcp.json"]
        self.assertEqual(dashboard, (ROOT / "grafana/dashboards/clickhouse-mcp.json").read_text())
        alerts = (ROOT / "grafana/alerts.yml").read_text()
        self.assertEqual(of_kind("PrometheusRule", resources)["spec"], yaml.safe_load(alerts))

        monitor = of_kind("ServiceMonitor", resources)["spec"]
        [endpoint] = monitor["endpoints"]
        jobs = set(re.findall('job="(.*?)"', alerts))
        self.assertEqual({endpoint["relabelings"][0]["replacement"]}, jobs)
        scraped = [
            port["targetPort"]
            for it in resources
            if it["kind"] == "Service"
            and monitor["selector"]["matchLabels"].items() <= it["metadata"]["labels"].items()
            for port in it["spec"]["ports"]
            if port["name"] == endpoint["port"]
        ]
        self.assertEqual(scraped, ["monitoring"])

        paths = of_kind("Ingress", resources)["spec"]["rules"][0]["http"]["paths"]
        expected = {"/mcp", "/exports", "/.well-known/oauth-protected-resource"}
        self.assertEqual({it["path"] for it in paths}, expected)
