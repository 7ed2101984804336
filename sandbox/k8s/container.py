"""A pod's one container, as a process with mounts of its own. The base of every image is Flink's distribution."""

from __future__ import annotations

import base64
import os
import shutil
from pathlib import Path
from typing import Any

from sandbox import conda
from sandbox.certificates import sandbox_authority
from sandbox.flink import BRIEF_JVM
from sandbox.flink_install import flink_home, s3_plugin
from sandbox.java import java_home
from sandbox.k8s.address import KubernetesAddress
from sandbox.k8s.pod_network import on_loopback, resolver_options
from sandbox.ports import HOST
from sandbox.process import Command

Pod = dict[str, Any]
_BOUND = ("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host", "taskmanager.host")


class Waiting(Exception):
    """Why it cannot start yet: a reason, and a message."""


def command_for(api: KubernetesAddress, pod: Pod, address: str, folder: Path) -> Command:
    container, namespace = pod["spec"]["containers"][0], pod["metadata"]["namespace"]
    if not (api.images / container["image"]).is_dir():
        raise Waiting("ImagePullBackOff", f'Back-off pulling image "{container["image"]}"')
    variables = _variables(api, namespace, container, on_loopback(address))
    shutil.rmtree(folder, ignore_errors=True)
    _unpack(api.images / container["image"], folder / "flink")
    # Other programs of this machine may lie in /opt.
    kept = [part for path in Path("/opt").glob("*") if path.name != "flink" for part in ("--bind", path, path)]
    mounts: list[str | Path] = ["--tmpfs", "/opt", *kept, "--bind", folder / "flink", "/opt/flink", "--tmpfs", "/run"]
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        (volume := folder / "volumes" / mount["name"]).mkdir(parents=True)
        for name, content in _files(api, pod, volumes[mount["name"]]).items():
            own = "".join(f"\n{key}: {on_loopback(address)}" for key in _BOUND) if name == "flink-conf.yaml" else ""
            (volume / name).write_bytes(content + own.encode())
        mounts += ["--ro-bind", volume, mount["mountPath"].replace("/var/run", "/run")]
    (folder / "tmp").mkdir()
    jvm = [
        *BRIEF_JVM,
        *resolver_options(api.log_dir.parent, pod["metadata"]["name"]),
        f"-Djava.io.tmpdir={folder / 'tmp'}",
    ]
    variables |= {
        "PATH": f"/opt/flink/bin:{java_home()}/bin:{os.defpath}",
        "JAVA_HOME": str(java_home()),
        "FLINK_HOME": "/opt/flink",
        "FLINK_PID_DIR": str(folder / "tmp"),
        "JDK_JAVA_OPTIONS": " ".join(jvm),
        "KUBERNETES_SERVICE_HOST": HOST,
        "KUBERNETES_SERVICE_PORT": api.url.rpartition(":")[2],
        # Or the AWS SDK would ask the cloud's metadata service for a login that it lacks.
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    bubblewrap = conda.environment("bubblewrap", "bubblewrap") / "bin/bwrap"
    # The official image's entry point runs these arguments as they are.
    return Command(
        [bubblewrap, "--dev-bind", "/", "/", *mounts, "--chdir", "/opt/flink", *container["args"]], variables
    )


def _unpack(image: Path, home: Path) -> None:
    base = flink_home()
    shutil.copytree(base / "bin", home / "bin")
    for name in ("lib", "jobs", "log", "conf", "plugins/s3"):
        (home / name).mkdir(parents=True)
    (home / "plugins/s3" / s3_plugin().name).symlink_to(s3_plugin())
    for root in (base, image):
        for jar in (*root.glob("lib/*.jar"), *root.glob("jobs/*.jar")):
            (home / jar.relative_to(root)).symlink_to(jar.resolve())


def _secret(api: KubernetesAddress, namespace: str, name: str, reason: str) -> dict[str, bytes]:
    if not (found := api.request("GET", f"/api/v1/namespaces/{namespace}/secrets/{name}")):
        raise Waiting(reason, f'secret "{name}" not found')
    return {key: base64.b64decode(value) for key, value in found["data"].items()}


def _variables(api: KubernetesAddress, namespace: str, container: dict[str, Any], address: str) -> dict[str, str]:
    variables: dict[str, str] = {}
    for source in container.get("envFrom", ()):
        found = _secret(api, namespace, source["secretRef"]["name"], "CreateContainerConfigError")
        variables |= {key: value.decode() for key, value in found.items()}
    for variable in container.get("env", ()):
        field = variable.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
        variables[variable["name"]] = address if field == "status.podIP" else variable.get("value", "")
    return variables


def _files(api: KubernetesAddress, pod: Pod, volume: dict[str, Any]) -> dict[str, bytes]:
    namespace = pod["metadata"]["namespace"]
    if "secret" in volume:
        return _secret(api, namespace, volume["secret"]["secretName"], "ContainerCreating")
    if "configMap" in volume:
        if not (
            found := api.request("GET", f"/api/v1/namespaces/{namespace}/configmaps/{volume['configMap']['name']}")
        ):
            raise Waiting("ContainerCreating", "")
        return {key: text.encode() for key, text in found["data"].items()}
    if "projected" in volume:
        token = api.token_of(namespace, pod["spec"]["serviceAccountName"])
        authority = sandbox_authority().certificate.read_bytes()
        return {"token": token.encode(), "namespace": namespace.encode(), "ca.crt": authority}
    return {}
