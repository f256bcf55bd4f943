"""Where knowledge of a runtime meets memory: adapters attach facts, `assemble` joins them, `health` counts them.

A fact holds only enums, numbers and keyed hashes, so it is safe to store. Text is read from the record, once
redacted. Times are nanoseconds since the epoch, on the sender's clock.
"""

from enum import IntFlag, StrEnum

import msgspec

from .hashing import Key


class Kind(StrEnum):
    TURN = "turn"
    """A whole turn in one span. `assemble` passes it on as its start and its end."""
    TURN_START = "turn.start"
    TURN_END = "turn.end"
    MODEL = "model"
    TOOL = "tool"
    APPROVAL = "approval"
    """A person was asked, or the call was refused. Its keys are the tool call's."""
    CONTACT = "contact"
    """The run is alive, and no more. It is what a record is that its adapter gives no fact."""
    HOUSEKEEPING = "housekeeping"
    """The runtime's own business, which says nothing of any run."""
    DELEGATION = "delegation"
    """The tool calls with its keys are about to start a subagent. A contact span with such a key is its turn."""
    SUBAGENT_NAME = "subagent.name"
    """The event names the subagent in whose span it was sent."""
    PROGRESS = "progress"
    WAIT = "wait"
    RESUME = "resume"
    DONE = "done"
    OUTCOME = "outcome"
    EXIT = "exit"
    STOPPING = "stopping"
    """The agent waits to hear whether it may stop. The key is the ticket of its `ReturnAddress`."""


class Role(StrEnum):
    IS = "is"
    """The record is the call's span."""
    BUILDS = "builds"
    """The call's span is made from this record, and ends at its time, unless a real span joins it.
    On a turn's start or end it makes the turn's root, which such an end emits at once."""
    ADDS = "adds"
    """The record only fills in a span: a hook, a content log. Such records alone make no span.
    After such an end, a turn's root waits 10 seconds for records that the end has overtaken."""


class Part(IntFlag):
    """The parts of a call. It is complete once every part that a record awaits has been brought by some record.

    The names are labels for an adapter to choose from. Only `SPAN`, `REPORT`, `USAGE` and `MESSAGE` have a meaning.
    """

    NONE = 0
    SPAN = 1
    """The runtime's own span of the call."""
    REPORT = 2
    """The event that reports the finished call."""
    USAGE = 4
    """Its token counts replace those of the span."""
    INPUT = 8
    OUTPUT = 16
    OUTCOME = 32
    MESSAGE = 64
    """One of the call's messages, which come one a record and are put together in the order of their times."""


class Decision(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"


class Unanswered(StrEnum):
    """What it means when a tool call was asked for and is never reported."""

    NOTHING = "nothing"
    FAILED = "failed"
    """On a model call: the runtime hides calls that fail validation."""
    WAIT = "wait"
    """On a turn: it ended to let a person answer."""


class Dependency(StrEnum):
    """A wait that a runtime shows. Unlike one that the application reports, a new turn closes it."""

    APPROVAL = "approval"
    QUESTION = "question"
    PAUSED = "paused"
    SLEEP = "sleep"
    SIGN_IN = "sign_in"
    SUBAGENT = "subagent"


class Fact(msgspec.Struct, omit_defaults=True, gc=False):
    # What happened
    kind: Kind
    time: int
    """When it happened; of a call, when it ended."""
    start: int = 0
    """When the call began, if known."""
    id: Key | None = None
    """The record's own id, by which a retry is dropped. It is read from a record's first fact. A span needs none."""
    failed: bool = False
    aside: bool = False
    """It is not the agent's work: a suggestion, a command, a background task, an approval that no person gave."""
    decision: Decision | None = None
    dependency: Dependency | None = None
    """Of a wait: its reason. Without one, the reason and owner are the record's `agent.reason` and `agent.owner`."""
    due: int | None = None
    value: float | None = None
    """The progress counter, or the exit code. Progress without a value is one action that moved the task on."""

    # Whose it is
    thread: Key | None = None
    """The hash of the session, which is then the record's group: keys and turns are looked up there.
    By default the group is the trace, or without one the run. A session's records wait for no ancestor."""
    instance: Key | None = None
    """The instance that sent it. All of its groups are one run, and so are the traces that it appears in."""
    subagent: bool = False
    """A subagent's work, which counts toward the run that called it. Its turns are not the run's turns."""
    provisional_name: bool = False
    """The record may know its run under another name than other records do. Theirs wins."""
    keeps_identity: bool = False
    """Another agentcol has handed identity down to this span already."""

    # Which call it is a fragment of
    role: Role = Role.IS
    keys: tuple[Key, ...] = ()
    """Facts of one kind in one group that share a key are one call. A tool call's key is the hash of its id alone,
    which is also how an answer finds its wait."""
    by_order: bool = False
    """Its keys are not unique, so it joins the latest such call that still lacks what it brings.
    A turn's start or end that names no known turn joins the one under way."""
    brings: Part = Part.NONE
    """The parts of its call that the record has.
    Of a turn's start: which feed this is, where several report the start and share no id."""
    awaits: Part = Part.NONE
    """The parts that must have come before the call's span is emitted.
    A built turn may await its instance's `SPAN` of it, which then stands alone, or an `OUTCOME` that takes hours."""
    announces: bool = False
    """The call has only begun, so the rest of it may take as long as a call does."""
    tell_at_once: bool = False
    """This record has all that `health` needs of a tool call, so it is observed while the span awaits the rest."""
    expects_twin: bool = False
    """Another library may make a fuller span of this call. This one waits for its parent, by when that has come."""

    # Where its span goes
    turn: Key | None = None
    """The turn that a built span goes into; by default the group's latest. A real span that names one moves there."""
    moves_to_turn: bool = False
    """The source's own traces are not its turns: this goes into the group's turn, whatever trace it names."""
    outer_turn: Key | None = None
    """Of a subagent's turn: the turn that called it."""
    parent: Key | None = None
    """The key of the tool call that a built span goes under."""

    # What shows a loop
    arguments: Key | None = None
    result: Key | None = None
    likeness: Key | None = None
    """A fallback fingerprint for a failed call whose arguments are withheld: the input's size, the kind of error."""
    fingerprint: Key | None = None
    """Made by `assemble`. A call without one is never a repeat."""

    # How a turn ended
    requests: tuple[Key, ...] = ()
    """The keys of the tool calls that were asked for."""
    unanswered: Unanswered = Unanswered.NOTHING
    inferred: bool = False
    """It was cancelled, cut off or only guessed from silence, so the agent has not said that it is finished."""
    outcome_implied: bool = False
    """The runtime says nothing true of failure, so the turn failed if its last model call did.
    Such an end is reported once the turn's calls are in, and a call that begins soon after it takes it back."""

    # Added since 0.1.0. They come last, so that no field's position changes.
    forwarded: bool = False
    """Another agentcol has normalized the record. `health` then counts only what that one observed."""
    two_feeds: bool = False
    """The runtime may report this call or turn both in spans and in events, which share no id. Its time pairs them."""


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """One task of one agent. The text is redacted."""

    agent: str
    id: str
    """`agentcol.run.id` if given, else the conversation, else the trace, else the agent's name and id."""
    agent_id: str = ""
    conversation: str = ""

    @property
    def key(self) -> str:
        """Two agents that use the same id are two runs."""
        return f"{len(self.agent)}:{self.agent}:{self.id}"
