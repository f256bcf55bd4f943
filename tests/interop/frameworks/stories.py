"""`stories.py RUNTIME [private]`: an agent that goes through the stories of test_live_stories.py.

Each runtime's function turns its telemetry on as docs/sources.md says, and returns `converse(conversation, prompts,
stream)`. The agent `clerk` has the tools `lookup` and `charge`, which always fails. The scripted API does the rest.
"""

import asyncio
import json
import os
import sys
import time
from contextlib import nullcontext, suppress

MODEL, INSTRUCTIONS = "gpt-4o-mini", "Help with orders."
PRIVATE = "private" in sys.argv


def lookup(order: str) -> str:
    """Find an order.

    Args:
        order: Its number.
    """
    return f"{order} left the walrus depot"


def charge(order: str) -> str:
    """Charge for an order.

    Args:
        order: Its number.
    """
    raise PermissionError("the card was declined")


def providers():
    from opentelemetry import _logs, trace
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    traces, logs = TracerProvider(), LoggerProvider()
    traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    trace.set_tracer_provider(traces)
    _logs.set_logger_provider(logs)


def openinference(*instrumentors):
    from openinference.instrumentation import using_attributes

    os.environ.update(dict.fromkeys(("OPENINFERENCE_HIDE_INPUTS", "OPENINFERENCE_HIDE_OUTPUTS"), str(PRIVATE)))
    providers()
    for instrumentor in instrumentors:
        instrumentor().instrument()
    return using_attributes


def loop(create, prompt, stream, tools=None):
    """A hand-written agent on the chat-completions API."""
    tools = tools or {"lookup": lookup, "charge": charge}
    schema = {"type": "object", "properties": {"order": {"type": "string"}}}
    offered = [{"type": "function", "function": {"name": name, "parameters": schema}} for name in tools]
    history = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]
    options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    while True:
        reply = create(model=MODEL, messages=history, tools=offered, **options)
        pieces = [each.choices[0].delta for each in reply if each.choices] if stream else [reply.choices[0].message]
        calls = [call for piece in pieces for call in piece.tool_calls or ()]
        if not calls:
            return "".join(piece.content or "" for piece in pieces)
        asked = [{"id": c.id, "type": "function", "function": c.function.model_dump()} for c in calls]
        history.append({"role": "assistant", "tool_calls": asked})
        for call in calls:
            try:
                result = tools[call.function.name](**json.loads(call.function.arguments))
            except PermissionError as error:
                result = str(error)
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def each_turn(turn, around=lambda conversation: nullcontext()):
    def converse(conversation, prompts, stream):
        with around(conversation):
            for prompt in prompts:
                turn(conversation, prompt, stream)

    return converse


def adk():
    from google.adk.agents import Agent, RunConfig
    from google.adk.agents.run_config import StreamingMode
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Content, Part

    providers()

    async def converse(conversation, prompts, stream):
        agent = Agent(
            name="clerk",
            model="gemini-2.5-flash",
            instruction=INSTRUCTIONS,
            tools=[lookup, charge],
            on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
        )
        runner = InMemoryRunner(agent, app_name="shop")
        await runner.session_service.create_session(app_name="shop", user_id="u1", session_id=conversation)
        config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
        for prompt in prompts:
            message = Content(role="user", parts=[Part(text=prompt)])
            async for _ in runner.run_async(
                user_id="u1", session_id=conversation, new_message=message, run_config=config
            ):
                pass

    return converse


def adk_schema1():
    os.environ |= {"ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1", "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": str(not PRIVATE)}
    os.environ.pop("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", None)
    return adk()


def microsoft():
    from agent_framework import Agent
    from agent_framework.observability import enable_instrumentation
    from agent_framework.openai import OpenAIChatCompletionClient

    providers()
    enable_instrumentation(enable_sensitive_data=not PRIVATE)

    async def converse(conversation, prompts, stream):
        limits = {"max_consecutive_errors_per_request": 10}
        client = OpenAIChatCompletionClient(model=MODEL, function_invocation_configuration=limits)
        agent = Agent(client, INSTRUCTIONS, name="clerk", tools=[lookup, charge])
        session = agent.create_session(session_id=conversation)
        for prompt in prompts:
            if stream:
                [_ async for _ in agent.run(prompt, session=session, stream=True)]
            else:
                await agent.run(prompt, session=session)

    return converse


def kernel():
    import logging

    os.environ["SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS" + ("" if PRIVATE else "_SENSITIVE")] = "true"
    from opentelemetry.sdk._logs import LoggingHandler
    from semantic_kernel.agents import ChatCompletionAgent
    from semantic_kernel.connectors.ai import FunctionChoiceBehavior
    from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
    from semantic_kernel.functions import KernelPlugin, kernel_function

    providers()
    logging.getLogger("semantic_kernel").addHandler(LoggingHandler())
    logging.getLogger("semantic_kernel").setLevel(logging.WARNING if PRIVATE else logging.INFO)

    async def converse(conversation, prompts, stream):
        agent = ChatCompletionAgent(
            service=OpenAIChatCompletion(ai_model_id=MODEL),
            name="clerk",
            instructions=INSTRUCTIONS,
            plugins=[KernelPlugin(name="desk", functions=[kernel_function(lookup), kernel_function(charge)])],
            function_choice_behavior=FunctionChoiceBehavior.Auto(maximum_auto_invoke_attempts=10),
        )
        for prompt in prompts:
            [_ async for _ in (agent.invoke_stream if stream else agent.invoke)(prompt)]

    return converse


def autogen():
    from autogen_agentchat.agents import AssistantAgent
    from autogen_ext.models.openai import OpenAIChatCompletionClient
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    os.environ["TRACELOOP_TRACE_CONTENT"] = str(not PRIVATE)
    providers()
    OpenAIInstrumentor().instrument()

    async def converse(conversation, prompts, stream):
        client = OpenAIChatCompletionClient(
            model=MODEL, **{"stream_options": {"include_usage": True}} if stream else {}
        )
        agent = AssistantAgent(
            "clerk", client, tools=[lookup, charge], model_client_stream=stream, max_tool_iterations=10
        )
        for prompt in prompts:
            await agent.run(task=prompt)

    return converse


def crewai():
    os.environ |= {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false", "CREWAI_TESTING": "true"}
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool
    from openinference.instrumentation.crewai import CrewAIInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    using = openinference(CrewAIInstrumentor, OpenAIInstrumentor)

    def turn(conversation, prompt, stream):
        llm, tools = LLM(MODEL, stream=stream), [tool(lookup), tool(charge)]
        agent = Agent(role="clerk", goal="Help", backstory=INSTRUCTIONS, llm=llm, tools=tools, max_retry_limit=0)
        Crew(
            name="desk", agents=[agent], tasks=[Task(description=prompt, expected_output="An answer", agent=agent)]
        ).kickoff()

    return each_turn(turn, lambda conversation: using(session_id=conversation))


def llamaindex():
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI
    from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

    using = openinference(LlamaIndexInstrumentor)

    async def converse(conversation, prompts, stream):
        llm = OpenAI(MODEL, additional_kwargs={"stream_options": {"include_usage": True}} if stream else {})
        agent = FunctionAgent(name="clerk", llm=llm, tools=[lookup, charge], streaming=stream)
        with using(session_id=conversation):
            for prompt in prompts:
                await agent.run(prompt)

    return converse


def agno():
    from agno.agent import Agent
    from agno.models.openai import OpenAIChat
    from openinference.instrumentation.agno import AgnoInstrumentor

    openinference(AgnoInstrumentor)

    def turn(conversation, prompt, stream):
        agent = Agent(name="clerk", model=OpenAIChat(MODEL), tools=[lookup, charge], telemetry=False)
        reply = agent.run(prompt, session_id=conversation, stream=stream)
        list(reply if stream else ())

    return each_turn(turn)


def smolagents():
    from openinference.instrumentation.smolagents import SmolagentsInstrumentor
    from smolagents import OpenAIModel, ToolCallingAgent, tool

    using = openinference(SmolagentsInstrumentor)

    def turn(conversation, prompt, stream):
        tools = [tool(lookup), tool(charge)]
        ToolCallingAgent(tools, OpenAIModel(MODEL), name="clerk", stream_outputs=stream, verbosity_level=-1).run(prompt)

    return each_turn(turn, lambda conversation: using(session_id=conversation))


def litellm():
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    import litellm

    litellm.callbacks, litellm.turn_off_message_logging = ["otel"], PRIVATE

    def turn(conversation, prompt, stream):
        try:
            loop(lambda **request: litellm.completion(**request, litellm_session_id=conversation), prompt, stream)
        finally:
            time.sleep(1)  # It logs on another thread.

    return each_turn(turn)


def litellm_in_a_span():
    from opentelemetry import trace

    os.environ["USE_OTEL_LITELLM_REQUEST_SPAN"] = "true"
    providers()
    converse = litellm()
    return lambda *story: trace.get_tracer("shop").start_as_current_span("handle")(converse)(*story)


def langfuse():
    from langfuse import observe, propagate_attributes
    from langfuse.openai import OpenAI

    options = {"capture_input": not PRIVATE, "capture_output": not PRIVATE}
    tools = {each.__name__: observe(each, as_type="tool", **options) for each in (lookup, charge)}

    def turn(conversation, prompt, stream):
        run = observe(name="clerk", as_type="agent", **options)
        run(lambda prompt: loop(OpenAI().chat.completions.create, prompt, stream, tools))(prompt)

    return each_turn(turn, lambda conversation: propagate_attributes(session_id=conversation))


def graph(callbacks=()):
    """A graph of the user's own, with a node that is called `agent`."""
    from langchain_openai import ChatOpenAI
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    model = ChatOpenAI(model=MODEL, stream_usage=True).bind_tools([lookup, charge])
    nodes = StateGraph(MessagesState)
    nodes.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    nodes.add_node("tools", ToolNode([lookup, charge], handle_tool_errors=True))
    nodes.set_entry_point("agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    clerk = nodes.compile(name="clerk")

    def turn(conversation, prompt, stream):
        config = {"configurable": {"thread_id": conversation}, "callbacks": list(callbacks)}
        list(clerk.stream({"messages": [("user", prompt)]}, config, stream_mode="messages" if stream else "values"))

    return each_turn(turn)


def langfuse_graph():
    from langfuse.langchain import CallbackHandler

    return graph([CallbackHandler()])


def langsmith():
    import atexit

    os.environ.update(dict.fromkeys(("LANGSMITH_TRACING", "LANGSMITH_OTEL_ENABLED", "LANGSMITH_OTEL_ONLY"), "true"))
    os.environ.update(dict.fromkeys(("LANGSMITH_HIDE_INPUTS", "LANGSMITH_HIDE_OUTPUTS"), str(PRIVATE).lower()))
    from langchain_core.tracers.langchain import wait_for_all_tracers

    providers()
    atexit.register(wait_for_all_tracers)
    return graph()


def logfire():
    import logfire
    from openai import OpenAI

    logfire.configure(send_to_logfire=False, console=False)
    logfire.instrument_openai()

    def turn(conversation, prompt, stream):
        with logfire.span("handle turn"):
            loop(OpenAI().chat.completions.create, prompt, stream)

    return each_turn(turn, lambda conversation: logfire.set_baggage(**{"gen_ai.conversation.id": conversation}))


def logfire_agents():
    import logfire
    from agents import (
        Agent,
        ModelSettings,
        RunConfig,
        Runner,
        function_tool,
        set_default_openai_api,
        set_trace_processors,
    )

    set_trace_processors([])
    set_default_openai_api("chat_completions")
    logfire.configure(send_to_logfire=False, console=False)
    logfire.instrument_openai_agents()

    async def converse(conversation, prompts, stream):
        tools, settings = [function_tool(lookup), function_tool(charge)], ModelSettings(include_usage=True)
        agent = Agent("clerk", instructions=INSTRUCTIONS, model=MODEL, tools=tools, model_settings=settings)
        config = RunConfig(group_id=conversation, trace_include_sensitive_data=not PRIVATE)
        for prompt in prompts:
            if stream:
                [_ async for _ in Runner.run_streamed(agent, prompt, run_config=config).stream_events()]
            else:
                await Runner.run(agent, prompt, run_config=config)

    return converse


def openlit():
    from pathlib import Path

    import openlit
    from openai import OpenAI

    os.environ.pop("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", None)  # It reads `SPAN_ONLY` as false.
    (prices := Path.home() / "prices.json").write_text("{}")
    openlit.init(application_name="shop", pricing_json=str(prices), capture_message_content=not PRIVATE)

    def turn(conversation, prompt, stream):
        with openlit.start_trace("handle_turn") as trace:
            trace.set_metadata({"session.id": conversation})
            loop(OpenAI().chat.completions.create, prompt, stream)

    return each_turn(turn)


def mlflow():
    os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces"
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    import mlflow
    from openai import OpenAI

    mlflow.openai.autolog()
    tools = {each.__name__: mlflow.trace(each, span_type="TOOL") for each in (lookup, charge)}

    def turn(conversation, prompt, stream):
        run = mlflow.trace(name="clerk", span_type="AGENT", attributes={"session.id": conversation})
        run(lambda prompt: loop(OpenAI().chat.completions.create, prompt, stream, tools))(prompt)

    return each_turn(turn)


def mcp():
    from fastmcp import FastMCP
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.mcp import MCPToolset

    providers()
    Agent.instrument_all(InstrumentationSettings(include_content=not PRIVATE))

    async def converse(conversation, prompts, stream):
        server = FastMCP("desk", tools=[lookup, charge])
        agent = Agent(f"openai-chat:{MODEL}", name="clerk", toolsets=[MCPToolset(server)], retries=10)

        async def follow(context, events):
            [_ async for _ in events]

        for prompt in prompts:
            await agent.run(prompt, conversation_id=conversation, event_stream_handler=follow if stream else None)

    return converse


if __name__ == "__main__":
    converse = globals()[sys.argv[1]]()
    for conversation, story in json.loads(os.environ["STORIES"]).items():
        print(f"\nstory {conversation} {time.time_ns()}", flush=True)
        with suppress(Exception) if story["raises"] else nullcontext():
            if asyncio.iscoroutine(running := converse(conversation, story["prompts"], story["stream"])):
                asyncio.run(running)
