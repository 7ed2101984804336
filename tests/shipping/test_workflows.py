"""The workflows' `run:` steps are run here as GitHub would run them. Its own actions and triggers are only read."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
import yaml

from tests.support.mirror import create_items

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "examples/pipelines-repository"
VERSION = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]


def workflows(root):
    return {path.stem: yaml.safe_load(path.read_text()) for path in (root / ".github/workflows").iterdir()}


OURS, THEIRS = workflows(CHECKOUT), workflows(EXAMPLE)


def run_steps(job):
    return [step for step in job.get("steps", []) if "run" in step]


def run_step(step, folder, env, context):
    own = {name: context[re.fullmatch(r"\$\{\{ (\S+) \}\}", value)[1]] for name, value in step.get("env", {}).items()}
    # GitHub's default shell, which has no pipefail.
    command = ["bash", "-e", "-c", step["run"]]
    done = subprocess.run(command, cwd=folder, env=env | own, capture_output=True, text=True, timeout=300)
    print("$", step["run"], f"\n{done.stdout}{done.stderr}")
    return done


def run_job(job, folder, env, context):
    """Returns the first step that failed, or the last."""
    for step in run_steps(job):
        if (done := run_step(step, folder, env, context)).returncode:
            break
    return done


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Runs the job that builds a tag, in a copy of the checkout that borrows this environment."""
    copy = tmp_path_factory.mktemp("release") / "checkout"
    shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "dist"))
    tools = Path(sys.executable).parent
    (copy / ".venv").mkdir()
    (copy / ".venv/.dev").touch()
    env = os.environ | {"MAKEFLAGS": f"BIN={tools} PYTHON={sys.executable}"}
    return lambda tag: (run_job(OURS["publish"]["jobs"]["build"], copy, env, {"github.ref_name": tag}), copy / "dist")


@pytest.fixture(scope="module")
def dist(build):
    done, folder = build(f"v{VERSION}")
    assert done.returncode == 0
    assert done.stdout.count("PASSED") == 2
    return folder


def test_a_tag_of_the_version_builds_a_wheel_and_its_source(dist):
    name = f"airflow_provider_flinkcdc-{VERSION}"
    assert {path.name for path in dist.iterdir()} == {f"{name}-py3-none-any.whl", f"{name}.tar.gz"}
    assert f"COPY dist/{name}-py3-none-any.whl" in (CHECKOUT / "docs/guides/install.md").read_text()


@pytest.mark.parametrize("tag", [f"v{VERSION}.1", VERSION, "v$(MAKE)'"])
def test_any_other_tag_builds_nothing(build, tag):
    done, _ = build(tag)

    assert (done.args[-1], done.returncode) == ("make check-tag", 2)
    assert f"TAG is {tag!r}, and the version in pyproject.toml needs 'v{VERSION}'" in done.stderr


def test_our_workflows_call_only_make_targets_that_are_run_here_or_by_ci():
    called = {step["run"] for flow in OURS.values() for job in flow["jobs"].values() for step in run_steps(job)}
    run_here = {step["run"] for step in run_steps(OURS["publish"]["jobs"]["build"])}
    goals = " ".join(re.findall(r"(?m)^make (?:--jobs \d )?(.*)", (CHECKOUT / ".ci/run").read_text())).split()
    run_by_ci = {f"make {goal}" for goal in goals if goal != "warm"}
    targets = " ".join(re.findall(r"(?m)^([\w -]+):", (CHECKOUT / "Makefile").read_text())).split()

    assert called == run_here | run_by_ci
    assert called <= {f"make {target}" for target in targets}


def test_only_publishing_may_write_and_it_comes_after_the_tests():
    flows = [*OURS.values(), *THEIRS.values()]
    publish = OURS["publish"]["jobs"]["publish"]

    assert all(flow["permissions"] == {"contents": "read"} for flow in flows)
    assert [job for flow in flows for job in flow["jobs"].values() if "permissions" in job] == [publish]
    assert (publish["permissions"], run_steps(publish)) == ({"id-token": "write"}, [])
    assert set(publish["needs"]) == {"build", "test"}


def test_a_fork_gets_no_secret_and_deploys_take_turns():
    (flow,) = THEIRS.values()
    validate, plan, deploy = flow["jobs"].values()

    # YAML reads the key `on` as true.
    assert flow[True] == {"pull_request": None, "push": {"branches": ["main"]}}
    assert "secrets." not in yaml.dump(flow | {"jobs": validate})
    assert plan["if"].endswith("&& github.event.pull_request.head.repo.full_name == github.repository")
    assert deploy["if"] == "github.event_name == 'push'"
    assert deploy["concurrency"] == {"group": "deploy", "cancel-in-progress": False}


@pytest.fixture
def runner(dist, tmp_path):
    """The variables of a machine that has our dependencies, but finds the package itself only in `dist`."""
    home = tmp_path / "python"
    venv.create(home, symlinks=True)
    (site_packages,) = home.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "flinkcdc" not in entry.name:
            (site_packages / entry.name).symlink_to(entry)
    return {
        "PATH": f"{home / 'bin'}:{os.defpath}",
        "HOME": str(tmp_path),
        "PIP_NO_INDEX": "1",
        "PIP_QUIET": "1",
        "PIP_FIND_LINKS": str(dist),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }


def test_the_example_plans_a_pull_request_and_deploys_its_merge(mirror, runner, source, target, tmp_path):
    repository = Path(shutil.copytree(EXAMPLE, tmp_path / "repository"))
    declaration, summary = repository / "pipelines/shop.yaml", Path(runner["GITHUB_STEP_SUMMARY"])
    declaration.write_text(declaration.read_text().replace("name: shop", f"name: {mirror.name}"))
    names = {"FLINKCDC_LEDGER": "FLINKCDC_LEDGER", "FLINK_REALTIME": "FLINK"}
    names |= {"MYSQL_SHOP": "SOURCE", "MYSQL_WAREHOUSE": "TARGET"}
    secrets = {f"secrets.{secret}": os.environ[f"AIRFLOW_CONN_{conn_id}"] for secret, conn_id in names.items()}
    validate, plan, deploy = THEIRS["pipelines"]["jobs"].values()
    # The jobs share one machine here, so one installation serves them all.
    assert run_steps(validate)[:-1] == run_steps(plan)[:-1] == run_steps(deploy)[:-1]

    assert run_job(validate, repository, runner, {}).returncode == 0

    assert run_step(run_steps(plan)[-1], repository, runner, secrets).returncode == 2
    assert "has no table `items`" in summary.read_text()

    summary.unlink()
    create_items(source, rows=20)
    assert run_step(run_steps(plan)[-1], repository, runner, secrets).returncode == 0
    assert "CREATE TABLE IF NOT EXISTS `items`" in summary.read_text()
    assert source.password not in summary.read_text()
    assert (mirror.live_jobs(), target.rows("SHOW TABLES")) == ([], [])

    assert run_step(run_steps(deploy)[-1], repository, runner, secrets).returncode == 0
    with pytest.MonkeyPatch.context() as patch:
        for secret in names:
            patch.setenv(f"AIRFLOW_CONN_{secret}", secrets[f"secrets.{secret}"])
        mirror.assert_converged()
