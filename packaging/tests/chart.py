"""Renders the chart, and works out what a kubelet would give its container."""

import base64
import json
import re
from pathlib import Path
from typing import Any

import yaml
from support import ROOT, run

CHART = ROOT / "packaging/helm"
Values = dict[str, Any]
LEAST: Values = {
    "image": "registry.example.com/mcp:1",
    "clickhouse": {"url": "http://clickhouse:8123"},
    "auth": {"token": {"value": "a-token"}},
}
# `$(NAME)` is an earlier variable, and `$$` is `$`.
REFERENCE = re.compile(r"\$\$|\$\((\w+)\)")
POD_FIELDS = {"status.podIP": "10.1.2.3", "metadata.name": "pod-0"}


def render(values: Values) -> list[Any]:
    command = ["helm", "template", "demo", str(CHART), "--namespace=data", "--values=-"]
    return [it for it in yaml.safe_load_all(run(*command, input=json.dumps(values))) if it]


def of_kind(kind: str, resources: list[Any]) -> Any:
    [found] = (it for it in resources if it["kind"] == kind)
    return found


class Pod:
    def __init__(self, values: Values, existing: dict[str, dict[str, str]]) -> None:
        """`existing` holds the Secrets that the chart does not make."""
        resources = render(values)
        self.spec = of_kind("Deployment", resources)["spec"]["template"]["spec"]
        [self.container] = self.spec["containers"]
        self.secrets = existing | {
            it["metadata"]["name"]: {k: base64.b64decode(v).decode() for k, v in it["data"].items()}
            for it in resources
            if it["kind"] == "Secret"
        }

    def environment(self) -> dict[str, str]:
        env: dict[str, str] = {}
        for variable in self.container["env"]:
            match variable:
                case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                    value = self.secrets[name][key]
                case {"valueFrom": {"fieldRef": {"fieldPath": field}}}:
                    value = POD_FIELDS[field]
                case _:
                    value = REFERENCE.sub(
                        lambda it: env[it[1]] if it[1] else "$", variable["value"]
                    )
            env[variable["name"]] = value
        return env

    def mount(self, root: Path) -> None:
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            place = root / mount["mountPath"].lstrip("/")
            place.mkdir(parents=True, exist_ok=True)
            for source in volumes[mount["name"]].get("projected", {}).get("sources", []):
                secret = self.secrets[source["secret"]["name"]]
                for item in source["secret"]["items"]:
                    (place / item["path"]).write_text(secret[item["key"]])

    def probe_url(self, name: str) -> str:
        probe = self.container[f"{name}Probe"]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self.container["ports"]}
        return f"http://127.0.0.1:{ports[probe['port']]}{probe['path']}"
