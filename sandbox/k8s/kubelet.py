"""Stands in for the scheduler and the kubelet of one node: runs each pod, reports on it, and serves its log."""

from __future__ import annotations

import json
import random
import socket
import ssl
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from sandbox.errors import SandboxError
from sandbox.k8s.address import KubernetesAddress
from sandbox.k8s.container import Pod, Waiting, command_for
from sandbox.k8s.pod_network import Tunnel, hosts_file, on_loopback
from sandbox.ports import HOST
from sandbox.process import Process
from sandbox.server import probe

PID = "sandbox/pid"
"""An annotation, for whoever wants to crash a container."""
_NODE = "sandbox"
_BACK_OFF_SECONDS = 10


@dataclass
class _Running:
    address: str
    names: list[str]
    process: Process | None = None
    restarts: int = 0
    next_start: float = 0
    is_ready: bool = False
    ended: dict[str, Any] = field(default_factory=dict)
    reported: object = None


class Kubelet:
    def __init__(self, api: KubernetesAddress, addresses: Iterator[str]) -> None:
        self._api = api
        self._directory = api.log_dir.parent
        self._addresses = addresses
        self._pods: dict[str, _Running] = {}
        self._write_hosts()

    def synchronise(self) -> None:
        pods = {pod["metadata"]["uid"]: pod for pod in self._api.request("GET", "/api/v1/pods")["items"]}
        for uid in self._pods.keys() - pods.keys():
            self._kill(self._pods.pop(uid))
        for uid, pod in pods.items():
            metadata = pod["metadata"]
            path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
            if metadata.get("deletionTimestamp"):
                self._kill(self._pods.pop(uid, None))
                self._api.request("DELETE", path, {"gracePeriodSeconds": 0})
            elif pod["spec"].get("nodeSelector"):
                condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
                self._api.request("PATCH", f"{path}/status", {"status": {"conditions": [condition]}})
            elif not pod["spec"].get("nodeName"):
                self._api.request(
                    "POST", f"{path}/binding", {"metadata": {"name": metadata["name"]}, "target": {"name": _NODE}}
                )
            else:
                self._run(pod, path, self._pods.get(uid) or self._admit(pod))

    def _admit(self, pod: Pod) -> _Running:
        metadata = pod["metadata"]
        services = ("", "-rest") if metadata["labels"].get("component") == "jobmanager" else ()
        names = [f"{metadata['labels']['app']}{suffix}.{metadata['namespace']}" for suffix in services]
        self._pods[metadata["uid"]] = running = _Running(next(self._addresses), [metadata["name"], *names])
        self._write_hosts()
        return running

    def _write_hosts(self) -> None:
        lines = [f"{on_loopback(pod.address)} {' '.join(pod.names)}" for pod in reversed(self._pods.values())]
        for name, address in {
            "operator": HOST,
            **{p.names[0]: on_loopback(p.address) for p in self._pods.values()},
        }.items():
            file, draft = hosts_file(self._directory, name), self._directory / "hosts.tmp"
            file.parent.mkdir(exist_ok=True)
            draft.write_text("\n".join([f"{address} localhost {socket.gethostname()}", *lines, ""]))
            draft.replace(file)

    def _run(self, pod: Pod, path: str, running: _Running) -> None:
        container, phase = pod["spec"]["containers"][0], "Running"
        if running.process and (code := running.process.exit_code) is not None:
            self._kill(running)
            running.ended = {"terminated": {"exitCode": code % 256, "reason": "Error"}}
            running.next_start = time.monotonic() + _BACK_OFF_SECONDS * running.restarts
        if running.ended and pod["spec"]["restartPolicy"] == "Never":
            state, phase = running.ended, "Failed"
        else:
            try:
                state = self._state(pod, path, running)
            except Waiting as waiting:
                state, phase = {"waiting": dict(zip(("reason", "message"), waiting.args, strict=True))}, "Pending"
        if running.process and not running.is_ready:
            asked = container.get("startupProbe", {}).get("httpGet")
            running.is_ready = not asked or bool(probe(f"http://{on_loopback(running.address)}:8081{asked['path']}"))
        own = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": running.restarts}
        status = {
            "phase": phase,
            "podIP": running.address,
            "podIPs": [{"ip": running.address}],
            "conditions": [{"type": "Ready", "status": str(running.is_ready)}],
            "containerStatuses": [own | {"ready": running.is_ready, "state": state, "lastState": running.ended}],
        }
        if status != running.reported:
            self._api.request("PATCH", f"{path}/status", {"status": status})
            running.reported = status

    def _state(self, pod: Pod, path: str, running: _Running) -> dict[str, Any]:
        if running.process is None:
            if time.monotonic() < running.next_start:
                return {"waiting": {"reason": "CrashLoopBackOff"}}
            name = pod["metadata"]["name"]
            command = command_for(self._api, pod, running.address, self._directory / "pods" / name)
            log = self._api.log_dir / f"{name}.log"
            if running.ended:
                running.restarts += 1
                log.replace(log.with_suffix(".previous.log"))
            running.process = Process(command, log)
            self._api.request("PATCH", path, {"metadata": {"annotations": {PID: str(running.process.pid)}}})
        return {"running": {}}

    @staticmethod
    def _kill(running: _Running | None) -> None:
        if running and running.process:
            running.process.kill()
            running.process, running.is_ready = None, False


def _log_server(api: KubernetesAddress, address: str) -> ThreadingHTTPServer:
    class Logs(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            query, name = parse_qs(url.query), url.path.split("/")[-2]
            log = api.log_dir / f"{name}{'.previous' if query.get('previous') == ['true'] else ''}.log"
            lines = log.read_bytes().splitlines(keepends=True) if log.exists() else []
            self.send_response(200)
            self.end_headers()
            self.wfile.writelines(lines[-int(query.get("tailLines", [0])[0]) :])

    server, tls = ThreadingHTTPServer((on_loopback(address), 0), Logs), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(api.log_dir.with_name("server.pem"))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    return server


def main(directory: Path) -> None:
    login = json.loads((directory / "kubeconfig").read_text())
    api = KubernetesAddress(
        login["clusters"][0]["cluster"]["server"], login["users"][0]["user"]["token"], directory / "log"
    )
    # Several sandboxes may share a machine.
    network = random.SystemRandom().randrange(100, 250)
    addresses = (f"10.{network}.{high}.{low}" for high, low in product(range(256), range(1, 255)))
    own = next(addresses)
    logs, kubelet = _log_server(api, own), Kubelet(api, addresses)
    for server in (logs, Tunnel(directory)):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    status = {
        "addresses": [{"type": "InternalIP", "address": own}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": logs.server_port}},
    }
    api.request("DELETE", f"/api/v1/nodes/{_NODE}")
    api.request("POST", "/api/v1/nodes", {"metadata": {"name": _NODE}, "status": status})
    while True:
        try:
            kubelet.synchronise()
        except SandboxError:
            # A pod has changed meanwhile.
            traceback.print_exc()
        time.sleep(0.4)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
