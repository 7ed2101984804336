"""The package as a user gets it: built, and installed far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]

ASK_AIRFLOW = """
import json, airflow_provider_flinkcdc
from airflow.providers_manager import ProvidersManager
manager = ProvidersManager()
print(json.dumps({
    "file": airflow_provider_flinkcdc.__file__,
    "hook": manager.hooks["flinkcdc"].hook_class_name,
    "links": manager.extra_links_class_names,
}))
"""


def run(*command, cwd, env=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True, timeout=360)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed in a repository of its own."""
    copy = tmp_path_factory.mktemp("source") / "repository"
    made = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "*.jar", "target")
    shutil.copytree(CHECKOUT, copy, ignore=made)
    run("git", "init", "-q", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", *identity, "commit", "-qm", "Snapshot", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "uv", "build", "--wheel", "--python", sys.executable, "-o", folder, cwd=repository)
    (built,) = folder.glob("*.whl")
    return built


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel, repository):
    names = zipfile.ZipFile(wheel).namelist()
    sources = (repository / "airflow_provider_flinkcdc").rglob("*")

    assert {name for name in names if ".dist-info/" not in name} == {
        str(path.relative_to(repository)) for path in sources if path.is_file()
    }
    assert any(name.endswith("licenses/LICENSE") for name in names)


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git URL", marks=pytest.mark.slow)])
def test_an_installation_gives_the_provider_its_connection_type_and_the_command(origin, wheel, repository, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    requirement = wheel if origin == "wheel" else f"git+{repository.as_uri()}"
    run(sys.executable, "-m", "uv", "pip", "install", "--python", python, "--no-deps", requirement, cwd=tmp_path)
    # The dependencies are borrowed. Our own editable install is left out, so it cannot stand in for the new one.
    (site_packages,) = home.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "flinkcdc" not in entry.name and not (site_packages / entry.name).exists():
            (site_packages / entry.name).symlink_to(entry)
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}

    providers = run(python, "-m", "airflow", "providers", "list", "-o", "plain", cwd=tmp_path, env=env)
    seen = json.loads(run(python, "-c", ASK_AIRFLOW, cwd=tmp_path, env=env).splitlines()[-1])
    usage = run(home / "bin" / "flinkcdc", "--help", cwd=tmp_path, env=env)

    assert "airflow-provider-flinkcdc" in providers
    assert Path(seen["file"]).is_relative_to(site_packages)
    jar = zipfile.ZipFile(site_packages / "airflow_provider_flinkcdc/flink/flinkcdc.jar")
    assert "flinkcdc/Main.class" in jar.namelist()
    assert seen["hook"].endswith(".FlinkCdcRestHook")
    assert "airflow_provider_flinkcdc.links.FlinkJobLink" in seen["links"]
    assert "backfill" in usage
