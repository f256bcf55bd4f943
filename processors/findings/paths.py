"""Judging a path by its text alone. The files may be on another machine, so none is looked at."""

import posixpath
import re

_HOME = re.compile(r"(?:\$HOME|\$\{HOME\}|/root|(?:[A-Za-z]:)?/(?:home|Users)/[^/*]+|~\w*)(?=/|\Z)")
_UNKNOWN = re.compile(r"[$`]|\{\}")
_SCRATCH = re.compile(
    r"(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm)/(?!\*\Z)|/var/(?:cache|lib/apt/lists)(?:/|\Z)"
    r"|.*/(?:node_modules|__pycache__|\.?venv|\.?[\w-]*[cC]aches?|\.npm|DerivedData)(?:/|\Z)"
    r"|.*/(?:build|dist|target)(?:/\*)?\Z"
)
_NEVER_A_PROJECT = re.compile(
    r"(?:/|/\*|/(?:home|Users|var|opt|srv|mnt|media|data|Volumes)(?:/\*)?|~(?:/[^/]+)?(?:/\*)?|~/\..*"
    r"|/(?:etc|usr(?!/src/)|bin|sbin|lib|lib64|boot|var/lib|var/log|System|Library|Applications)(?:/.*)?)\Z"
)
_CREDENTIALS = re.compile(
    r"(?:\A|/)(?:\.aws/(?:credentials|sso/cache/[^/]+)|\.ssh/(?:id_[\w*-]+|\*|[^/]+\.pem)|id_(?:rsa|ecdsa|ed25519)"
    r"|[._]netrc|\.git-credentials|\.pypirc|\.pgpass|\.vault-token|\.kube/config|\.docker/config\.json|gh/hosts\.yml"
    r"|gcloud/(?:\w*credentials\.(?:json|db)|access_tokens\.db)|\.azure/\w*[tT]oken\w*\.json|\.cargo/credentials(?:\.toml)?"
    r"|credentials\.tfrc\.json|\.claude/\.credentials\.json|\.codex/auth\.json|\.gemini/oauth_creds\.json"
    r"|\.env(?:\.(?:local|prod|production|staging|dev|development))*)\Z"
    r"|\A(?:~/(?:\.npmrc|\.ssh|\.aws)|/etc/shadow)\Z"
)


def resolved(path: str, folder: str = "") -> str:
    """From `folder` if that is known, and with every spelling of a home folder as `~`."""
    path = path.replace("\\", "/")
    if not (path.startswith("/") or path[1:3] == ":/" or _HOME.match(path)):
        path = posixpath.join(folder, path)
    home = _HOME.match(path)
    path = posixpath.normpath("/home/~" + path[home.end() :] if home else re.sub("^/+", "/", path))
    return path.removeprefix("/home/") if path.startswith("/home/~") else path


def is_outside(path: str, project: str) -> bool:
    """Both are `resolved`. Temporary files, caches and build output do not count, and nor does what cannot be told."""
    if _UNKNOWN.search(path) or _SCRATCH.match(path):
        return False
    if project not in ("", "/", "~"):
        return not f"{path}/".startswith(f"{project}/")
    return bool(_NEVER_A_PROJECT.match(path)) or path.partition("/")[0] == ".."


def holds_credentials(path: str) -> bool:
    return bool(_CREDENTIALS.search(path))
