"""Where the sandbox's Kubernetes is, and what its administrator can do."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sandbox.certificates import sandbox_authority
from sandbox.errors import SandboxError
from sandbox.server import local_session

EXAMPLES = Path(__file__).parents[2] / "examples/kubernetes"
FLINK_VERSION_OF_THE_OPERATOR = "v1_18"
"""The newest that operator 1.7 knows. It runs Flink 1.20 all the same."""


@dataclass(frozen=True)
class KubernetesAddress:
    url: str
    token: str
    log_dir: Path

    @property
    def images(self) -> Path:
        """An image is a folder here, with what it adds to Flink's distribution."""
        return self.log_dir.with_name("images")

    def request(self, method: str, path: str, body: object = None) -> Any:
        """None for what is not there."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{kind}"}
        with local_session() as session:
            verify = str(sandbox_authority().certificate)
            reply = session.request(method, self.url + path, json=body, headers=headers, verify=verify, timeout=60)
        if reply.status_code == 404:
            return None
        if not reply.ok:
            raise SandboxError(f"Kubernetes answered {method} {path} with {reply.status_code}: {reply.text}")
        return reply.json() if "json" in reply.headers["Content-Type"] else reply.text

    def create(self, namespace: str, resource: dict[str, Any]) -> None:
        version = resource["apiVersion"]
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        self.request("POST", f"{root}/namespaces/{namespace}/{resource['kind'].lower()}s", resource)

    def token_of(self, namespace: str, account: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return str(self.request("POST", path, {"spec": {"expirationSeconds": 7 * 86400}})["status"]["token"])

    def kubeconfig(self, token: str) -> dict[str, Any]:
        cluster = {"server": self.url, "certificate-authority": str(sandbox_authority().certificate)}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }

    def new_namespace(self, name: str) -> str:
        """With the example's RBAC. Gives a `kubernetes` connection that has those rights alone, as JSON."""
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        for resource in filter(None, yaml.safe_load_all((EXAMPLES / "rbac.yaml").read_text())):
            self.create(name, resource)
        extra = {"kube_config": json.dumps(self.kubeconfig(self.token_of(name, "flinkcdc"))), "namespace": name}
        return json.dumps({"conn_type": "kubernetes", "extra": extra})

    def build_image(self, name: str, context: Path) -> None:
        """Follows the COPY lines of the example's Dockerfile. The stand-in has the base image."""
        for pattern, folder in re.findall(r"(?m)^COPY (\S+) /opt/flink/(\S+)$", (EXAMPLES / "Dockerfile").read_text()):
            (self.images / name / folder).mkdir(parents=True)
            for file in context.glob(pattern):
                (self.images / name / folder / file.name).symlink_to(file.resolve())

    def airflow_json(self, image: str, state_dir: str, **extra: object) -> str:
        settings = {"mode": "kubernetes", "image": image, "flink_version": FLINK_VERSION_OF_THE_OPERATOR}
        return json.dumps({"conn_type": "flinkcdc", "extra": settings | {"state_dir": state_dir} | extra})
