"""The three places where a job can run, each seen from behind the provider's back."""

import json
import os
import shutil
import signal
import uuid
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import requests
import yaml

from airflow_provider_flinkcdc.hooks.connections import AirflowConnections
from airflow_provider_flinkcdc.runtimes.application.platform import family_of
from airflow_provider_flinkcdc.runtimes.registry import open_runtime
from sandbox.examples import build_image
from sandbox.flink_install import s3_plugin
from sandbox.k8s.kubelet import PID
from sandbox.zookeeper import ZooKeeper
from tests.support.clusters import logs_of
from tests.support.examples import wired_examples
from tests.support.mirror import create_items, wired_mirror
from tests.support.waiting import wait_until

SLOW = pytest.mark.slow
on_each_runtime = pytest.mark.parametrize(
    "site", ["session", pytest.param("kubernetes", marks=SLOW), pytest.param("yarn", marks=SLOW)], indirect=True
)
on_own_clusters = pytest.mark.parametrize("site", ["kubernetes", "yarn"], indirect=True)


def on(name):
    return pytest.mark.parametrize("site", [name], indirect=True)


class Site:
    """Connection `flink` leads there, unless another is named."""

    def __init__(self, address, directory, patch, conn_id="flink"):
        self.address, self.directory, self.patch, self.conn_id = address, directory, patch, conn_id
        self.state_dir = (directory / "state").as_uri()
        self.extras = {}

    def connect(self, **extras):
        self.patch.setenv(f"AIRFLOW_CONN_{self.conn_id.upper()}", self.connection(**self.extras | extras))

    @contextmanager
    def runtime(self):
        with closing(open_runtime(AirflowConnections().cluster(self.conn_id))) as runtime:
            yield runtime

    def assert_holds(self, *job_ids):
        """No other cluster stays. A workbench may be on its way out."""
        wait_until(lambda: sorted(self.clusters()) == sorted(job_ids), timeout=60, what=f"only the clusters {job_ids}")

    def logs(self):
        return logs_of(self.address)


class Session(Site):
    """With no gateway."""

    def connection(self):
        return replace(self.address, gateway_url="").airflow_json

    def assert_holds(self, *job_ids):
        pass

    def jobs_of(self, pipeline):
        jobs = requests.get(f"{self.address.rest_url}/jobs/overview").json()["jobs"]
        return {job["jid"] for job in jobs if job["name"].startswith(pipeline) and job["end-time"] < 0}

    def remove_all(self):
        pass


class Kubernetes(Site):
    def __init__(self, address, directory, patch, conn_id="flink"):
        super().__init__(address, directory, patch, conn_id)
        self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        self.image = self.build_image()
        patch.setenv("AIRFLOW_CONN_KUBERNETES_DEFAULT", address.new_namespace(self.namespace))

    def build_image(self, fill=lambda jars: None):
        name = f"pipelines:{uuid.uuid4().hex[:8]}"
        (self.directory / name / "jars/jobs").mkdir(parents=True)
        fill(self.directory / name / "jars")
        build_image(self.address, name, self.directory / name, ["postgres"])
        return name

    def connection(self, **extras):
        return self.address.airflow_json(**{"image": self.image, "state_dir": self.state_dir} | extras)

    def path(self, kind):
        group = {"flinkdeployments": "apis/flink.apache.org/v1beta1", "deployments": "apis/apps/v1"}.get(kind, "api/v1")
        group = "apis/rbac.authorization.k8s.io/v1" if kind == "roles" else group
        return f"/{group}/namespaces/{self.namespace}/{kind}"

    def all(self, kind):
        return self.address.request("GET", self.path(kind))["items"]

    def clusters(self):
        """The job of whatever is left of one."""
        kinds = ("flinkdeployments", "deployments", "pods", "services", "secrets")
        names = (each["metadata"]["name"] for kind in kinds for each in self.all(kind))
        return {name.split("-")[1] for name in names if name.startswith("flinkcdc-")}

    def jobs_of(self, pipeline):
        """Those that have a pod, whether or not they have ended."""
        labels = [pod["metadata"]["labels"] for pod in self.all("pods")]
        return {each["flinkcdc/job-id"] for each in labels if each["flinkcdc/family"] == family_of(pipeline)}

    def job_manager(self, job_id):
        (pod,) = (
            pod["metadata"]
            for pod in self.all("pods")
            if job_id in pod["metadata"]["name"] and pod["metadata"]["labels"]["component"] == "jobmanager"
        )
        return pod

    def kill_job_manager(self, job_id):
        os.kill(int(self.job_manager(job_id)["annotations"][PID]), signal.SIGKILL)

    def with_s3_login(self, s3):
        login = {"AWS_ACCESS_KEY_ID": s3.access_key, "AWS_SECRET_ACCESS_KEY": s3.secret_key}
        self.create("Secret", "s3", stringData=login)
        container = {"name": "flink-main-container", "envFrom": [{"secretRef": {"name": "s3"}}]}
        return {"pod_template": {"spec": {"containers": [container]}}}

    def without_right(self, role, resource, verb):
        """Gives a function that grants it again."""
        path = f"{self.path('roles')}/{role}"
        rules = self.address.request("GET", path)["rules"]
        fewer = [
            rule | {"verbs": [v for v in rule["verbs"] if (rule["resources"], v) != ([resource], verb)]}
            for rule in rules
        ]
        self.address.request("PATCH", path, {"rules": [rule for rule in fewer if rule["verbs"]]})
        return lambda: self.address.request("PATCH", path, {"rules": rules})

    def create(self, kind, name, **fields):
        self.address.create(self.namespace, {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields})

    @contextmanager
    def high_availability(self, directory):
        lease = {"lease-duration": "5 s", "renew-deadline": "4 s", "retry-period": "1 s"}
        election = {f"high-availability.kubernetes.leader-election.{key}": value for key, value in lease.items()}
        yield {"high-availability.type": "kubernetes", "heartbeat.timeout": "15 s", **election}

    def move_job_manager(self, job_id):
        self.address.request("DELETE", f"{self.path('pods')}/{self.job_manager(job_id)['name']}")

    def remove_all(self):
        self.address.request("DELETE", self.path("flinkdeployments"))
        wait_until(lambda: not self.all("pods"), what="the pods to go")

    def logs(self):
        return super().logs() + json.dumps([self.all(kind) for kind in ("flinkdeployments", "pods", "configmaps")])


class Yarn(Site):
    def __init__(self, address, directory, patch, conn_id="flink"):
        super().__init__(address, directory, patch, conn_id)
        self.user = f"test{uuid.uuid4().hex[:8]}"

    def connection(self, **extras):
        return json.dumps(
            json.loads(self.address.airflow_json(**{"state_dir": self.state_dir} | extras)) | {"login": self.user}
        )

    def applications(self, states="NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"):
        answer = requests.get(f"{self.address.url}/ws/v1/cluster/apps", {"user": self.user, "states": states}).json()
        return (answer["apps"] or {}).get("app", [])

    def clusters(self, name=""):
        own = (each for each in self.applications() if each["name"].startswith(name))
        return [each["applicationTags"].partition("flinkcdc-job-")[2][:32] for each in own]

    def jobs_of(self, pipeline):
        return set(self.clusters(pipeline))

    def staged(self):
        """Of its applications, those whose files are in the staging folder."""
        own = {each["id"] for each in self.applications(states=None)}
        return {folder.name for folder in (self.address.log_dir / "staging").glob("**/.flink/*")} & own

    def kill_job_manager(self, job_id):
        (application,) = (each for each in self.applications() if job_id in each["applicationTags"])
        container = application["amContainerLogs"].split("/")[-2]
        (pid_file,) = (file for file in self._files() if file.name == f"{container}.pid")
        shell = psutil.Process(int(pid_file.read_text()))
        for process in (*shell.children(), shell):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    move_job_manager = kill_job_manager

    def with_s3_login(self, s3):
        """In a distribution of its own."""
        home = shutil.copytree(self.address.log_dir / "flink", self.directory / "flink", symlinks=True)
        (home / "plugins/s3").mkdir(parents=True)
        shutil.copy(s3_plugin(), home / "plugins/s3")
        config = yaml.safe_load((home / "conf/config.yaml").read_text())
        login = {"s3.access-key": s3.access_key, "s3.secret-key": s3.secret_key}
        (home / "conf/config.yaml").write_text(yaml.safe_dump(config | login))
        return {"flink_home": str(home)}

    @contextmanager
    def high_availability(self, directory):
        with ZooKeeper(directory / "zookeeper") as server:
            yield {
                "high-availability.type": "zookeeper",
                "high-availability.zookeeper.quorum": server.quorum,
                "high-availability.zookeeper.client.session-timeout": "6 s",
                "heartbeat.timeout": "15 s",
            }

    def remove_all(self):
        for application in self.applications():
            url = f"{self.address.url}/ws/v1/cluster/apps/{application['id']}/state"
            requests.put(url, params={"user.name": self.user}, json={"state": "KILLED"}).raise_for_status()

    def logs(self):
        return super().logs() + "".join(f.read_text(errors="replace") for f in self._files() if "logDir" in str(f))

    def _files(self):
        """Unlike a glob, this passes over a folder that YARN is just removing."""
        return (Path(folder, name) for folder, _, names in os.walk(self.address.log_dir) for name in names)


@contextmanager
def opened_site(name, shared_server, directory, conn_id="flink"):
    kind = {"session": Session, "kubernetes": Kubernetes, "yarn": Yarn}[name]
    with pytest.MonkeyPatch.context() as patch:
        site = kind(shared_server("flink" if name == "session" else name), directory, patch, conn_id)
        site.name = name
        site.connect()
        try:
            yield site
        finally:
            site.remove_all()


@pytest.fixture
def site(request, shared_server, tmp_path):
    with opened_site(request.param, shared_server, tmp_path) as opened:
        yield opened


@pytest.fixture
def shop(source, target, site, make_database, tmp_path):
    """A mirror at the site. Asks for `make_database` so that its jobs end before those databases are dropped."""
    create_items(source)
    with wired_mirror(source, target, SimpleNamespace(airflow_json=site.connection()), tmp_path) as wired:
        yield wired


@pytest.fixture
def from_postgres(make_database, target, site, tmp_path):
    """A mirror at the site, whose source cannot replay its log."""
    source = make_database("postgres")
    source.run("CREATE TABLE items (id INT PRIMARY KEY, label TEXT); INSERT INTO items VALUES (1, 'a'), (2, 'b')")
    with wired_mirror(source, target, SimpleNamespace(airflow_json=site.connection()), tmp_path) as wired:
        yield wired


@pytest.fixture
def scripts(source, target, site, tmp_path):
    """The examples, at the site."""
    with wired_examples(source, target, None, tmp_path, flink=site.connection()) as wired:
        yield wired
