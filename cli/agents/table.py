"""The table of agents. Each row follows that agent's own documentation of its hooks."""

from dataclasses import dataclass
from typing import Any

SECONDS = 120  # that an agent gives the hook
AIDER = "aider"  # It has no hooks, but runs a linter after each edit.
AIDER_SETTINGS = ".aider.conf.yml"


@dataclass(frozen=True)
class Agent:
    name: str
    settings: str  # the file, from the project's root
    start_of_turn: str  # the names of its events
    after_edit: str
    end_of_turn: str
    tools: str  # a pattern for those that edit
    units_per_second: int = 1  # of a time-out
    nested: bool = True  # An entry is a matcher with a list of commands, and an answer has an envelope.
    reads_comments: bool = False  # in its settings
    other_settings: tuple[str, ...] = ()  # files that the user may have moved the hook to
    trusting: str = ""  # what the user must do before the agent runs a new hook
    takes_advice: bool = False  # At the end of a turn it reads a hook's context, without being blocked.

    @property
    def events(self) -> tuple[str, str, str]:
        return self.start_of_turn, self.after_edit, self.end_of_turn

    def entry(self, event: str, command: str) -> dict[str, Any]:
        matcher = {"matcher": self.tools} if event == self.after_edit else {}
        hook = {"command": command, "timeout": SECONDS * self.units_per_second}
        return matcher | ({"hooks": [{"type": "command"} | hook]} if self.nested else hook)

    def answer(self, event: str, findings: str, advice: str, note: str) -> dict[str, Any]:
        """Findings and advice are for the model, and the note for its user. Any may be empty.

        Advice alone never blocks the end of a turn. Where nothing else would carry it, the user gets it.
        """
        said, is_end = "\n".join(filter(None, (findings, advice))), event == self.end_of_turn
        if is_end and not (findings or self.takes_advice):
            said, note = "", "\n".join(filter(None, (note, advice)))
        answer: dict[str, Any] = {"systemMessage": note} if note and self.nested else {}
        if not said:
            return answer
        if is_end and findings:  # The agent goes on, with this as its next prompt.
            return answer | (
                {"decision": "block", "reason": said} if self.nested else {"followup_message": said}
            )
        context = {"hookEventName": event, "additionalContext": said}
        return answer | ({"hookSpecificOutput": context} if self.nested else {"additional_context": said})


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude",
            ".claude/settings.json",
            "UserPromptSubmit",
            "PostToolUse",
            "Stop",
            "Edit|Write|MultiEdit|NotebookEdit",
            other_settings=(".claude/settings.local.json",),
            takes_advice=True,
        ),
        Agent(
            "codex",
            ".codex/hooks.json",
            "UserPromptSubmit",
            "PostToolUse",
            "Stop",
            "apply_patch",
            trusting="Codex skips the hook until you trust it: trust the project, then approve it in /hooks.",
        ),
        Agent(
            "gemini",
            ".gemini/settings.json",
            "BeforeAgent",
            "AfterTool",
            "AfterAgent",
            "write_file|replace",
            units_per_second=1000,
            reads_comments=True,
            trusting="Gemini CLI skips the hook until you trust this folder, which it asks when it starts.",
        ),
        Agent(
            "cursor",
            ".cursor/hooks.json",
            "beforeSubmitPrompt",
            "postToolUse",
            "stop",
            "Write",
            nested=False,
            reads_comments=True,
        ),
    )
}
NAMES = (*AGENTS, AIDER)


def agent_with(event: str) -> Agent | None:
    """The event tells the format. Cursor also runs the hooks that were installed for Claude Code."""
    return next((agent for agent in AGENTS.values() if event in agent.events), None)
