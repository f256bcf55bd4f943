"""Attribute names and values. The `gen_ai.*` ones follow the semantic conventions of `CONVENTIONS_VERSION`."""

from enum import StrEnum

CONVENTIONS_VERSION = "1.41.1"


class Operation(StrEnum):
    CHAT = "chat"
    TEXT_COMPLETION = "text_completion"
    GENERATE_CONTENT = "generate_content"
    EMBEDDINGS = "embeddings"
    EXECUTE_TOOL = "execute_tool"
    TOOL_APPROVAL = "tool_approval"
    INVOKE_AGENT = "invoke_agent"
    INVOKE_WORKFLOW = "invoke_workflow"


MODEL_OPERATIONS = frozenset(
    {Operation.CHAT, Operation.TEXT_COMPLETION, Operation.GENERATE_CONTENT, Operation.EMBEDDINGS}
)

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
REQUEST_MODEL = "gen_ai.request.model"
RESPONSE_MODEL = "gen_ai.response.model"
RESPONSE_ID = "gen_ai.response.id"
FINISH_REASONS = "gen_ai.response.finish_reasons"
TIME_TO_FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
WORKFLOW_NAME = "gen_ai.workflow.name"
TOOL_NAME = "gen_ai.tool.name"
TOOL_CALL_ID = "gen_ai.tool.call.id"
MCP_METHOD = "mcp.method.name"
ERROR_TYPE = "error.type"
ERROR_MESSAGE = "error.message"

AGENT_NAME = "gen_ai.agent.name"
AGENT_ID = "gen_ai.agent.id"
CONVERSATION_ID = "gen_ai.conversation.id"
OWN_CONVERSATION_ID = "agentcol.subagent.conversation.id"
RUN_ID = "agentcol.run.id"
SESSION_ID = "session.id"
USER_ID = "user.id"
SERVICE_NAME = "service.name"
WORKING_DIRECTORY = "process.working_directory"
PROJECT_DIRECTORY = "agentcol.project.directory"

TEAM = "team"
HOST = "host.name"
REPOSITORY = "vcs.repository.name"
REPOSITORY_URL = "vcs.repository.url.full"
BRANCH = "vcs.ref.head.name"
WHO = (USER_ID, TEAM, HOST, REPOSITORY)
"""Who did something, and where. Each is on the record or else on its resource."""

INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_CREATION_TOKENS = "gen_ai.usage.cache_creation.input_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
AUDIO_INPUT_TOKENS = "gen_ai.usage.audio.input_tokens"
AUDIO_OUTPUT_TOKENS = "gen_ai.usage.audio.output_tokens"
AUDIO_CACHE_READ_TOKENS = "gen_ai.usage.audio.cache_read.input_tokens"
IMAGE_INPUT_TOKENS = "gen_ai.usage.image.input_tokens"
IMAGE_OUTPUT_TOKENS = "gen_ai.usage.image.output_tokens"
IMAGE_CACHE_READ_TOKENS = "gen_ai.usage.image.cache_read.input_tokens"
CACHE_CREATION_1H_TOKENS = "agentcol.usage.cache_creation_1h.input_tokens"
SERVICE_TIER = "agentcol.service_tier"
COST = "agentcol.cost.usd"
USAGE = (INPUT_TOKENS, OUTPUT_TOKENS, CACHE_READ_TOKENS, CACHE_CREATION_TOKENS, REASONING_TOKENS, COST)
COST_ESTIMATED = "agentcol.cost.estimated"
# Every spelling of usage and cost that some backend adds up.
USAGE_PREFIXES = (
    *("gen_ai.usage.", "gen_ai.aggregated_usage.", "agentcol.cost.", CACHE_CREATION_1H_TOKENS),
    *("llm.token_count.", "llm.usage.", "llm.cost.", "operation.cost"),
)

# A turn's totals have names of their own, so that a sum over a trace counts each call once.
TOTAL_INPUT_TOKENS = "agentcol.usage.input_tokens"
TOTAL_OUTPUT_TOKENS = "agentcol.usage.output_tokens"
TOTAL_COST = "agentcol.usage.cost.usd"
TOTAL_COST_ESTIMATED = "agentcol.usage.cost.estimated"
TOTALS = {key: TOTAL_COST if key == COST else key.replace("gen_ai.", "agentcol.") for key in USAGE}

INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"
TOOL_DEFINITIONS = "gen_ai.tool.definitions"
TOOL_ARGUMENTS = "gen_ai.tool.call.arguments"
TOOL_RESULT = "gen_ai.tool.call.result"
CONTENT = (INPUT_MESSAGES, OUTPUT_MESSAGES, SYSTEM_INSTRUCTIONS, TOOL_DEFINITIONS, TOOL_ARGUMENTS, TOOL_RESULT)

SOURCE = "agentcol.source"
TOOL_FINGERPRINT = "agentcol.tool.fingerprint"
APPROVAL_DECISION = "agentcol.approval.decision"
ASIDE = "agentcol.aside"
MCP_SERVER = "agentcol.mcp.server"
TASK_NAME = "agentcol.task.name"
NOTES = "agentcol.notes"
PERMISSIONS_BYPASSED = "agentcol.permissions.bypassed"
OBSERVATIONS = "agentcol.observations"
DUPLICATE_OF = "agentcol.duplicate_of"
REDACTED = "agentcol.redacted"
SERIES = "agentcol.series"
STAMPED = "agentcol.stamped"
TRUNCATED = "agentcol.truncated"

FINDING_EVENT = "agent.finding"
HEALTH_EVENT = "agent.health"
WAIT_REASON = "agent.reason"
WAIT_OWNER = "agent.owner"
OUTCOME_EVIDENCE = "agent.evidence"
