"""How to start Copilot CLI, Qwen Code, OpenCode and a program of the Claude Agent SDK against a scripted API."""

import json
import platform
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"
MODEL = "claude-sonnet-4-5"


class Agent:
    """`configure` writes its settings and returns its environment. `command` is for one turn."""

    def shell(self, command):
        return {"tool": self.shell_tool, "arguments": {"command": command, "description": "Run it"}}

    def delegate(self):
        return {"tool": self.task_tool, "arguments": {"description": "Look", "prompt": "Look round.", **self.task}}


class Copilot(Agent):
    name, shell_tool, task_tool, subagent = "copilot-cli", "bash", "task", "general-purpose"

    @property
    def task(self):
        return {"agent_type": self.subagent, "name": "look", "mode": "sync"}

    def command(self, prompt, *, resume=False):
        program = TOOLS / "copilot-cli/node_modules/.bin/copilot"
        return [program, "--allow-all", "--silent", *["--continue"] * resume, "-p", prompt]

    def configure(self, home, url):
        provider = {"BASE_URL": url, "TYPE": "anthropic", "API_KEY": "dummy"}
        return {f"COPILOT_PROVIDER_{key}": value for key, value in provider.items()} | {
            "COPILOT_MODEL": MODEL,
            "COPILOT_OFFLINE": "true",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true",
        }


class Qwen(Agent):
    name, shell_tool, task_tool, subagent = "qwen-code", "run_shell_command", "agent", "general-purpose"

    @property
    def task(self):
        return {"subagent_type": self.subagent, "run_in_background": False}

    def command(self, prompt, *, resume=False):
        return [TOOLS / "qwen-code/node_modules/.bin/qwen", "--yolo", *["--continue"] * resume, "-p", prompt]

    def configure(self, home, url):
        path = home / ".qwen/settings.json"
        if not path.exists():
            path.parent.mkdir()
            settings = {
                "security": {"auth": {"selectedType": "anthropic"}},
                "privacy": {"usageStatisticsEnabled": False},
                "memory": {"enableManagedAutoMemory": False},
                # What `exec` and `setup --install` must override.
                "telemetry": {"enabled": False, "outfile": str(home / "telemetry.log")},
            }
            path.write_text(json.dumps(settings))
        return {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url, "ANTHROPIC_MODEL": MODEL}


class OpenCode(Agent):
    name, shell_tool, task_tool, subagent = "opencode", "bash", "task", "general"

    @property
    def task(self):
        return {"subagent_type": self.subagent}

    def command(self, prompt, *, resume=False):
        build = "arm64" if platform.machine() == "aarch64" else "x64"
        program = TOOLS / f"opencode/node_modules/opencode-linux-{build}/bin/opencode"
        return [program, "run", "--title", "A test", *["--continue"] * resume, prompt]

    def configure(self, home, url):
        # So that it does not try to install its plugins' package, which cannot be reached.
        folder, wanted = home / ".config/opencode", {"dependencies": {"@opencode-ai/plugin": "*"}}
        (folder / "node_modules").mkdir(parents=True, exist_ok=True)
        (folder / "package-lock.json").write_text(json.dumps({"packages": {"": wanted}}))
        config = {
            "model": f"anthropic/{MODEL}",
            "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": "dummy"}}},
            "enabled_providers": ["anthropic"],
            "permission": "allow",
        }
        (folder / "opencode.json").write_text(json.dumps(config))
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return {f"OPENCODE_DISABLE_{each}": "1" for each in off}


class AgentSdk(Agent):
    name, shell_tool, task_tool, subagent = "claude-agent-sdk", "Bash", "Agent", "general-purpose"

    @property
    def task(self):
        return {"subagent_type": self.subagent, "run_in_background": False}

    def command(self, prompt, *, resume=False):
        options = json.dumps({"model": MODEL, "allowedTools": ["Bash", "Agent"], "continue": resume})
        program = f"""
            import {{ query }} from "{TOOLS}/claude-agent-sdk/node_modules/@anthropic-ai/claude-agent-sdk/sdk.mjs";
            for await (const message of query({{ prompt: process.argv[1], options: {options} }})) {{}}
        """
        return [TOOLS / "node/bin/node", "--input-type=module", "-e", program, prompt]

    def configure(self, home, url):
        return {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "OTEL_LOG_USER_PROMPTS": "1",
        }
