"""etcd, the API server, the controller manager, the Flink operator, and the kubelet's stand-in."""

from __future__ import annotations

import json
import os
import secrets
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import requests
import yaml
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sandbox import conda
from sandbox.certificates import sandbox_authority
from sandbox.errors import SandboxError
from sandbox.flink import BRIEF_JVM, CONSOLE_LOGGING, module_access
from sandbox.java import jars, java_home
from sandbox.k8s.address import KubernetesAddress
from sandbox.k8s.pod_network import resolver_options, tunnel_socket
from sandbox.ports import HOST, free_port, is_free
from sandbox.process import Command
from sandbox.server import Server, Service, start_together

_CONTROLLERS = "deployment,replicaset,garbagecollector,endpoint,endpointslice,resourcequota,serviceaccount,namespace"
_OPERATOR = "org.apache.flink:flink-kubernetes-operator:1.7.0"


class _Part(Server):
    def __init__(self, name: str, log_dir: Path, command: Callable[[], Command], ready: Callable[[], object]) -> None:
        super().__init__(name, log_dir / f"{name}.log")
        self._command, self._ready = command, ready

    def prepare(self) -> Command:
        return self._command()

    def is_ready(self) -> bool:
        with suppress(requests.RequestException, SandboxError):
            return bool(self._ready())
        return False


class Kubernetes(Service):
    """It has one node, and no containers: a pod is a process with mounts of its own."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        self._port, self._etcd_port, self._peer_port = free_port(), free_port(), free_port()
        logs = self._directory / "log"
        self.address = address = KubernetesAddress(f"https://{HOST}:{self._port}", secrets.token_hex(16), logs)
        self._etcd = _Part("etcd", logs, self._etcd_command, lambda: not is_free(self._etcd_port))
        self._api = _Part("kube-apiserver", logs, self._api_command, lambda: address.request("GET", "/readyz"))
        self._controllers = _Part("kube-controller-manager", logs, self._controllers_command, self._has_accounts)
        self._kubelet = _Part(
            "kubelet", logs, self._kubelet_command, lambda: address.request("GET", "/api/v1/nodes")["items"]
        )
        self.operator: Server = _Part("operator", logs, self._operator_command, self._operator_has_started)

    def start(self) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        kubeconfig = self._directory / "kubeconfig"
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(json.dumps(self.address.kubeconfig(self.address.token)))
        try:
            self._etcd.start()
            self._api.start()
            # First, since the garbage collector looks for new kinds only twice a minute.
            self._install_definitions()
            start_together(self._kubelet, self._controllers, self.operator)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        self.kill()

    def kill(self) -> None:
        for part in (self.operator, self._kubelet, self._controllers, self._api, self._etcd):
            part.kill()

    def _program(self, name: str, options: dict[str, object]) -> Command:
        prefix = conda.environment("kubernetes-1.34", "kubernetes-server=1.34", "etcd=3.4")
        return Command([prefix / "bin" / name, *(f"--{key}={value}" for key, value in options.items())], env={})

    def _etcd_command(self) -> Command:
        client, peer = f"http://{HOST}:{self._etcd_port}", f"http://{HOST}:{self._peer_port}"
        options = {
            "data-dir": self._directory / "etcd",
            "listen-client-urls": client,
            "advertise-client-urls": client,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
        }
        return self._program("etcd", options)

    def _api_command(self) -> Command:
        tokens, key, egress = (self._directory / name for name in ("tokens.csv", "accounts.pem", "egress.json"))
        for file in (tokens, key):
            file.touch(mode=0o600)
        tokens.write_text(f"{self.address.token},admin,admin,system:masters\n")
        if not key.read_bytes():
            private = ec.generate_private_key(ec.SECP256R1())
            key.write_bytes(private.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))
        tunnel = {
            "proxyProtocol": "HTTPConnect",
            "transport": {"uds": {"udsName": str(tunnel_socket(self._directory))}},
        }
        kind = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
        egress.write_text(json.dumps(kind | {"egressSelections": [{"name": "cluster", "connection": tunnel}]}))
        certificate = sandbox_authority().issue(self._directory / "server.pem", HOST)
        options = {
            "etcd-servers": f"http://{HOST}:{self._etcd_port}",
            "bind-address": HOST,
            "advertise-address": HOST,
            "endpoint-reconciler-type": "none",
            "secure-port": self._port,
            "tls-cert-file": certificate,
            "tls-private-key-file": certificate,
            "token-auth-file": tokens,
            "authorization-mode": "RBAC",
            # As OpenShift has it, which asks the most of an account.
            "enable-admission-plugins": "OwnerReferencesPermissionEnforcement",
            "service-account-issuer": "https://sandbox.invalid",
            "service-account-key-file": key,
            "service-account-signing-key-file": key,
            "service-cluster-ip-range": "10.96.0.0/16",
            "egress-selector-config-file": egress,
            "enable-priority-and-fairness": "false",
            # This release of etcd cannot serve it.
            "feature-gates": "WatchList=false",
        }
        return self._program("kube-apiserver", options)

    def _controllers_command(self) -> Command:
        options = {"kubeconfig": self._directory / "kubeconfig", "controllers": _CONTROLLERS, "secure-port": 0}
        return self._program("kube-controller-manager", options | {"leader-elect": "false"})

    def _has_accounts(self) -> object:
        return self.address.request("GET", "/api/v1/namespaces/default/serviceaccounts/default")

    def _kubelet_command(self) -> Command:
        variables = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
        return Command([sys.executable, "-m", "sandbox.k8s.kubelet", self._directory], variables)

    def _install_definitions(self) -> None:
        (api,) = (jar for jar in _operator_jars() if "operator-api" in jar.name)
        path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        for plural in ("flinkdeployments", "flinksessionjobs"):
            text = zipfile.Path(api, f"META-INF/fabric8/{plural}.flink.apache.org-v1.yml").read_text()
            if not self.address.request("GET", f"{path}/{plural}.flink.apache.org"):
                self.address.request("POST", path, yaml.load(text, yaml.CSafeLoader))
            while not self.address.request("GET", f"/apis/flink.apache.org/v1beta1/{plural}"):
                time.sleep(0.1)

    def _operator_command(self) -> Command:
        conf = self._directory / "operator"
        conf.mkdir(exist_ok=True)
        defaults = {
            "$internal.deployment.config-dir": conf,
            "env.java.opts.all": module_access(),
            "kubernetes.operator.health.probe.enabled": "false",
            "kubernetes.operator.observer.progress-check.interval": "5 s",
            "kubernetes.operator.observer.rest-ready.delay": "1 s",
            "cluster.registration.error-delay": "500 ms",
        }
        (conf / "flink-conf.yaml").write_text("".join(f"{key}: {value}\n" for key, value in defaults.items()))
        (conf / "log4j-console.properties").write_text(CONSOLE_LOGGING)
        self._logged_before = self.operator.log.stat().st_size if self.operator.log.exists() else 0
        java = [
            f"{java_home()}/bin/java",
            "-Xmx512m",
            *BRIEF_JVM,
            *resolver_options(self._directory, "operator"),
            *module_access().split(),
        ]
        logging = f"-Dlog4j.configurationFile={conf / 'log4j-console.properties'}"
        classpath = os.pathsep.join(map(str, _operator_jars()))
        variables = {
            "FLINK_CONF_DIR": str(conf),
            "KUBECONFIG": str(self._directory / "kubeconfig"),
            # Unless it takes itself for a pod, it looks for every JobManager on localhost.
            "KUBERNETES_SERVICE_HOST": HOST,
        }
        main = "org.apache.flink.kubernetes.operator.FlinkOperator"
        return Command([*java, f"-Djava.io.tmpdir={conf}", logging, "-cp", classpath, main], variables)

    def _operator_has_started(self) -> bool:
        return self.operator.log.read_bytes()[self._logged_before :].count(b"controller started") >= 2


def _operator_jars() -> list[Path]:
    found = jars("flink-kubernetes-operator", _OPERATOR, transitive=True)
    # Its own jar replaces some of Flink's classes.
    return sorted(found, key=lambda jar: not jar.name.startswith("flink-kubernetes-operator"))
