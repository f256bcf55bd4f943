"""Where a command runs: its host, repository and branch, as resource attributes."""

import re
import socket
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePath

from ..agents import names

# What follows a remote's credentials: a host and a path, as in a URL or in git's `host:path`.
_REMOTE = re.compile(r"(?P<host>[\w.-]+)(?:(?P<port>:\d+)/|[:/]/?)(?P<path>[^?#\s]+?)(?:\.git)?/*(?:[?#].*)?")
# A CI job checks out a commit, and names its branch in one of these.
_CI_BRANCHES = ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME")
# The JavaScript SDK refuses a longer value.
_LONGEST = 255


def detect(environ: Mapping[str, str]) -> dict[str, str]:
    found = {names.HOST: socket.gethostname()}
    # The folder may be gone, or closed to this user.
    with suppress(OSError):
        found |= _repository(Path.cwd(), environ)
    return {key: value for key, value in found.items() if 0 < len(value) <= _LONGEST}


def repository_url(remote: str) -> str:
    """The address at which a browser finds a remote, without its credentials. Empty for a folder."""
    scheme, rest = remote.split("://", 1) if "://" in remote else ("", remote)
    if scheme == "file" or not (scheme or ":" in rest.partition("/")[0]):
        return ""
    # A password may hold any character, so all up to the last `@` goes.
    if not (match := _REMOTE.fullmatch(rest.rpartition("@")[2])):
        return ""
    if scheme in ("http", "https"):
        return f"{scheme}://{match['host']}{match['port'] or ''}/{match['path']}"
    return f"https://{match['host']}/{match['path']}"


def _repository(folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    # Asking git only inside a repository spares a Mac without it the offer to install it.
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    if root is None:
        return {}
    listed = _git(root, "config", "--get-regexp", r"^remote\..*\.url$")
    remotes = {key: value for key, _, value in (line.partition(" ") for line in listed.splitlines())}
    url = repository_url(remotes.get("remote.origin.url") or next(iter(remotes.values()), ""))
    branches = (_git(root, "symbolic-ref", "--short", "HEAD"), *map(environ.get, _CI_BRANCHES))
    return {
        names.REPOSITORY: PurePath(url or root).name,
        names.REPOSITORY_URL: url,
        names.BRANCH: next(filter(None, branches), ""),
    }


def _git(root: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=root, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=5
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip()
