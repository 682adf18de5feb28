"""The layout `function-1`: the message in which the large model reads one function, and the two questions."""

import re
from dataclasses import dataclass
from functools import cached_property

from caveat.core.context.snippets import definitions_for
from caveat.core.context.sources import Project, Sources, sources_at
from caveat.core.prompt.window import import_statements
from caveat.core.syntax.functions import Function
from caveat.core.syntax.languages import Language
from caveat.core.syntax.scan import state_at_end

IS_IT_CORRECT = "Is this code correct? Answer Yes or No."
WHICH_LINE = "Which line has the bug? Quote it."
_IMPORTS = 200  # characters
_WORD = re.compile(r"[\w$]+")
_IN_ANY_IMPORT = {"import", "from", "as", "const", "let", "var", "require", "type", "static", "use", "pub"}


@dataclass(frozen=True)
class FunctionPrompt:
    function: Function
    language: Language
    preface: str  # all of the message before the function's code block has any code
    above: str  # the code in that block before the function
    sources: Sources  # the rest of the file, and the project
    is_self_contained: bool  # It is no method, and uses nothing that the project defines.

    @cached_property
    def code(self) -> str:
        function = self.function
        lines = (*(line.text for line in (*function.heading, *function.body)), *function.tail)
        code = self.above + "".join(f"{line}\n" for line in lines)
        # A class that is left open would count as a mistake.
        return code + "".join(
            f"{mark}\n" for mark in state_at_end(code, self.language).closers if mark == "}"
        )

    def asking(self, question: str) -> str:
        return f"{self.preface}{self.code}```\n{question}"


def _imports(above: str, code: str, language: Language) -> str:
    """Those that the code may use; or none where they are many, since a part would seem to lack the rest."""
    used, every = {*_WORD.findall(code)} - _IN_ANY_IMPORT, import_statements(above, language)
    found = "".join(
        statement for statement in every if used & {*_WORD.findall(statement)} or "*" in statement
    )
    return found if len(found) <= _IMPORTS else ""


def function_prompt(
    text: str, function: Function, language: Language, project: Project = ()
) -> FunctionPrompt:
    code = "\n".join(line.code for line in (*function.heading, *function.body))
    sources = sources_at(text[: function.start] + text[function.end :], function.start, project)
    lead, fence = "".join(f"{line}\n" for line in function.lead), f"```{language.name}\n"
    # Definitions are cut short, so they stand apart from the code that is judged.
    defined = definitions_for(code, lead + code, sources, language) if function.body else []
    preface = f"Defined elsewhere:\n{fence}{''.join(one.text for one in defined)}```\n\n" if defined else ""
    imports = _imports(text[: function.start], lead + code, language)
    return FunctionPrompt(function, language, preface + fence, imports + lead, sources, not (lead or defined))
