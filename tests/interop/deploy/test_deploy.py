"""The files in deploy/, checked by the programs that will read them. No container is run."""

import os
import re
import secrets
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
import yaml

from support.backend import eventually
from support.collector import AGENTCOL
from support.installed import assert_it_does_its_job
from support.shipped import ROOT

DEPLOY = ROOT / "deploy"


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


@needs("systemd-analyze")
def test_the_systemd_unit(tmp_path, backend):
    env = {"PATH": os.defpath, "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    config = shutil.copy(ROOT / "config/default.yaml", tmp_path / "my agentcol.yaml")
    assert run(AGENTCOL, "service", "install", "--no-start", "--config", config, env=env).returncode == 0
    unit = tmp_path / ".config/systemd/user/agentcol.service"
    unit.chmod(0o644)  # The check remarks on a private file.
    checked = run("systemd-analyze", "--user", "verify", unit, env=env)
    assert (checked.returncode, "agentcol.service" in checked.stderr) == (0, False), checked.stderr
    command = re.search(r"^ExecStart=(.*)", unit.read_text(), re.MULTILINE)[1]
    assert_it_does_its_job(shlex.split(command), tmp_path, backend)


@needs("docker-compose")
def test_the_compose_file_and_the_images_commands(tmp_path):
    token = {"AGENTCOL_TOKEN": secrets.token_hex(16)}
    resolved = run("docker-compose", "-f", DEPLOY / "docker/compose.yaml", "config", env=os.environ | token)
    assert resolved.returncode == 0, resolved.stderr
    dockerfile = (DEPLOY / "docker/Dockerfile").read_text()
    assert all(
        (ROOT / path).exists() for paths in re.findall(r"^COPY (\w.*) \S+$", dockerfile, re.M) for path in paths.split()
    )
    command = yaml.safe_load(resolved.stdout)["services"]["agentcol"]["command"]
    # Outside Compose, the backend's name means nothing.
    arguments = [
        word.replace("/etc/agentcol", str(DEPLOY / "docker")).replace("jaeger:4317", "127.0.0.1:9") for word in command
    ]
    check = yaml.safe_load(re.search(r"^HEALTHCHECK CMD (.*)", dockerfile, re.M)[1])
    with subprocess.Popen([AGENTCOL, *arguments], env=token | {"AGENTCOL_DATA_DIR": str(tmp_path)}) as process:
        try:
            eventually(lambda: run(AGENTCOL.with_name(check[0]), *check[1:]).returncode == 0)
        finally:
            process.terminate()
    assert process.returncode == 0


@needs("docker-compose")
def test_the_cluster_s_compose_file(tmp_path):
    """tests/interop/kafka runs the same configurations with a broker."""
    secret = {name: secrets.token_hex(32) for name in ("AGENTCOL_TOKEN", "AGENTCOL_PSEUDONYM_KEY")}
    resolved = run("docker-compose", "-f", DEPLOY / "cluster/compose.yaml", "config", env=os.environ | secret)
    assert resolved.returncode == 0, resolved.stderr
    services = yaml.safe_load(resolved.stdout)["services"]
    for service in (services["member"], services["dashboard"]):
        assert service["build"]["args"] == {"EXTRAS": "[kafka]"}
        assert "ARG EXTRAS" in (Path(service["build"]["context"]) / service["build"]["dockerfile"]).read_text()
        mounted = {each["target"]: each["source"] for each in service["volumes"]}
        env = service["environment"] | {"AGENTCOL_DATA_DIR": str(tmp_path)}
        checked = run(AGENTCOL, "validate", "--config", mounted[service["command"][-1]], env=env)
        assert (checked.returncode, "warning" in checked.stdout + checked.stderr) == (0, False), checked


@needs("kube-apiserver", "kubectl", "etcd")
def test_a_kubernetes_api_server_takes_the_manifests(tmp_path):
    token, key = secrets.token_hex(16), tmp_path / "key.pem"
    trustme.CA().private_key_pem.write_to_path(key)
    (tmp_path / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    server = [
        *("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--bind-address=127.0.0.1"),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", f"--cert-dir={tmp_path}"),
        *(f"--token-auth-file={tmp_path}/tokens.csv", "--service-account-issuer=https://127.0.0.1"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
    ]
    kubectl = ["kubectl", "--server=https://127.0.0.1:6443", f"--token={token}", "--insecure-skip-tls-verify"]
    quiet = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}}
    with ExitStack() as stack:
        for command in (
            ["etcd", "--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379"],
            server,
        ):
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, **quiet))
            stack.callback(process.kill)
        eventually(lambda: run(*kubectl, "get", "namespace", "default", **quiet).returncode == 0, 120)
        for folder in ("kubernetes", "cluster"):
            applied = run(
                *kubectl, "apply", "--validate=strict", "--warnings-as-errors", "-k", DEPLOY / folder, **quiet
            )
            assert (applied.returncode, applied.stdout.count("created")) == (0, 3), applied.stderr
